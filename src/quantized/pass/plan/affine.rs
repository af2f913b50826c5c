//! Products with a constant weight. The factors and terms after one, such as a batch norm's, fold into it.

use super::Plan;
use crate::quantized::pass::network::{Convolution, Id, Move, Op, Pointwise, Unary, Window};
use crate::tensor::core::size::product;
use crate::{Constant, Result, Size};

pub struct Product {
    /// The convolution or the matrix product, or else the last node.
    pub node: Id,
    pub kind: Convolution,
    pub window: Window,
    pub view: View,
    /// A position in the plan's list.
    pub weights: usize,
}

/// How the input becomes an image whose channels are last.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Image,
    /// Each row of a matrix is a pixel.
    Rows,
    /// It only has a factor and a term for each index of this axis.
    Channels(usize),
}

pub struct Weights {
    /// `F32`, as `[output channels, kernel..., input channels of each]`.
    pub filters: Constant,
    /// For each output channel.
    pub factors: Vec<f64>,
    pub bias: Vec<f64>,
    /// The node of the constant.
    source: Option<Id>,
    /// How many steps have them.
    pub uses: usize,
}

impl Weights {
    /// The slope and the offset of each channel, where the filters are all 1.
    pub fn lines(&self) -> Vec<[f64; 2]> {
        self.factors.iter().zip(&self.bias).map(|(&factor, &term)| [factor, term]).collect()
    }
}

/// `input * factors + terms`. Each has one value, or one for each channel.
#[derive(Clone)]
struct Affine {
    input: Id,
    factors: Vec<f64>,
    terms: Vec<f64>,
    /// How many channels there are, and how many neighbouring elements belong to each.
    channels: Option<[Size; 2]>,
}

impl Plan<'_, '_> {
    /// The input, and the product that gives `id` but for its sizes.
    pub(super) fn as_product(&mut self, id: Id) -> Result<Option<(Id, Product)>> {
        let mut affine = Affine { input: id, factors: vec![1.0], terms: vec![0.0], channels: None };
        let mut by_channel = None;
        while self.network[id].is_float() && (affine.input == id || self.uses[affine.input] == 1) {
            if let Some(found) = self.product_before(&affine)? {
                return Ok(Some(found));
            }
            // A reshape at the end is a step of its own.
            let is_last_move = affine.input == id && matches!(self.network[id].op, Op::Move(_));
            let Some((earlier, axis)) = self.extended(&affine).filter(|_| !is_last_move) else { break };
            by_channel = axis.map(|axis| (earlier.clone(), axis)).or(by_channel);
            affine = earlier;
        }
        let Some((affine, axis)) = by_channel else { return Ok(None) };
        let count = affine.factors.len().max(affine.terms.len());
        let ones = Constant::splat(&[count as i64, 1, 1, 1], 1.0f32)?;
        let weights = self.weights_for(None, || Ok(ones), count, &affine, &[0.0])?;
        let (kind, window, view) = (Convolution::Depthwise, Window::pixel(), View::Channels(axis));
        Ok(Some((affine.input, Product { node: id, kind, window, view, weights })))
    }

    fn product_before(&mut self, affine: &Affine) -> Result<Option<(Id, Product)>> {
        let node = &self.network[affine.input];
        let (kind, window, view) = match &node.op {
            Op::Convolve(kind, window) => (*kind, window.clone(), View::Image),
            Op::MatMul if node.tensor.shape()[0] == 1 => (Convolution::Dense, Window::pixel(), View::Rows),
            _ => return Ok(None),
        };
        let (input, source, count) = (node.inputs[0], node.inputs[1], node.tensor.size(-1)?);
        let bias = match node.inputs.get(2) {
            Some(&bias) => self.network[bias].tensor.as_constant().and_then(Constant::floats),
            None => Some(vec![0.0]),
        };
        let is_foldable =
            self.network[source].is_constant() && affine.channels.is_none_or(|own| own == [count, 1.into()]);
        let (Some(bias), Some(count), true) = (bias, count.known(), is_foldable) else { return Ok(None) };
        let weight = self.network[source].tensor.clone();
        let filters = || {
            let filters = match view {
                View::Rows => weight.transposed(&[2, 0, 1])?.unsqueeze(&[1])?,
                _ => kind.filters(&weight)?,
            };
            Ok(filters.as_constant().expect("moves of a constant fold").clone())
        };
        let weights = self.weights_for(Some(source), filters, count as usize, affine, &bias)?;
        Ok(Some((input, Product { node: affine.input, kind, window, view, weights })))
    }

    /// The passes through an unrolled loop share theirs.
    fn weights_for(
        &mut self,
        source: Option<Id>,
        filters: impl FnOnce() -> Result<Constant>,
        count: usize,
        affine: &Affine,
        bias: &[f64],
    ) -> Result<usize> {
        let factors = affine.factors.iter().copied().cycle().take(count).collect();
        let bias = pairwise(
            &pairwise(bias, &affine.factors, |own, factor| own * factor),
            &affine.terms,
            |own, term| own + term,
        );
        let bias = bias.into_iter().cycle().take(count).collect();
        let is_same = |other: &Weights| {
            source.is_some() && other.source == source && other.factors == factors && other.bias == bias
        };
        let index = self.weights.iter().position(is_same).unwrap_or(self.weights.len());
        if index == self.weights.len() {
            self.weights.push(Weights { filters: filters()?, factors, bias, source, uses: 0 });
        }
        self.weights[index].uses += 1;
        Ok(index)
    }

    /// With one more node taken in, and the axis along which that node's constant varies.
    fn extended(&self, affine: &Affine) -> Option<(Affine, Option<usize>)> {
        use Pointwise::{Add, Div, Mul, Sub};
        let node = &self.network[affine.input];
        let input = *node.inputs.iter().find(|&&input| !self.network[input].is_constant())?;
        let negated: Vec<_> = affine.factors.iter().map(|factor| -factor).collect();
        let op = match node.op {
            Op::Move(Move::Reshape(_)) => return Some((Affine { input, ..affine.clone() }, None)),
            Op::Pointwise(Pointwise::Unary(Unary::Negate)) => {
                return Some((Affine { input, factors: negated, ..affine.clone() }, None));
            }
            Op::Pointwise(op @ (Add | Sub | Mul | Div)) if self.network[input].sizes() == node.sizes() => op,
            _ => return None,
        };
        let is_first = node.inputs[0] == input;
        let constant = &self.network[node.inputs[usize::from(is_first)]];
        let known = constant.tensor.as_constant()?;
        let (values, axis) = match constant.number {
            Some(number) => (vec![number], None),
            None => {
                let axis = known.shape().iter().position(|&size| size == known.count() as i64)?;
                (known.floats()?, Some(axis + node.tensor.rank() - known.shape().len()))
            }
        };
        let channels = axis.map(|axis| [node.sizes()[axis], product(&node.sizes()[axis + 1..])]);
        if channels.zip(affine.channels).is_some_and(|(own, earlier)| own != earlier) {
            return None;
        }
        let with_terms = |sign: f64| {
            pairwise(
                &affine.terms,
                &pairwise(&affine.factors, &values, |factor, own| factor * own),
                |term, own| term + sign * own,
            )
        };
        let (factors, terms) = match (op, is_first) {
            (Add, _) => (affine.factors.clone(), with_terms(1.0)),
            (Sub, true) => (affine.factors.clone(), with_terms(-1.0)),
            (Sub, false) => (negated, with_terms(1.0)),
            (Mul, _) => {
                (pairwise(&affine.factors, &values, |factor, own| factor * own), affine.terms.clone())
            }
            (_, true) => {
                (pairwise(&affine.factors, &values, |factor, own| factor / own), affine.terms.clone())
            }
            (_, false) => return None,
        };
        let is_finite = factors.iter().chain(&terms).all(|value| value.is_finite());
        is_finite.then(|| (Affine { input, factors, terms, channels: channels.or(affine.channels) }, axis))
    }
}

/// A list of one value stands for all.
fn pairwise(left: &[f64], right: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let pairs = left.iter().cycle().zip(right.iter().cycle()).take(left.len().max(right.len()));
    pairs.map(|(&left, &right)| combine(left, right)).collect()
}
