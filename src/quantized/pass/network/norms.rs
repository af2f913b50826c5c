//! Finds softmax and the norms by their structure.

use super::{Id, Move, Network, Op, Pointwise, Reduction, Unary};
use crate::tensor::core::layout::{along, with_size};
use crate::{Result, Size};

/// Sums of squares, on the way from a norm's root back to its input.
struct Squares {
    node: Id,
    /// By which the sums are multiplied.
    factor: f64,
}

impl Network<'_, '_> {
    /// `exp(x - max(x)) / sum(exp(x - max(x)))`, with or without the maximum.
    pub(super) fn as_softmax(&mut self, powers: Id, sums: Id) -> Result<Option<Id>> {
        let Some([exponents]) = self.operands(powers, Pointwise::Unary(Unary::Exp)) else { return Ok(None) };
        let reduced = |id: Id, reduction: Reduction, most_floor: f64| {
            let id = match self[id].op {
                Op::Pointwise(Pointwise::Clamp(floor, f64::INFINITY)) if floor <= most_floor => {
                    self[id].inputs[0]
                }
                _ => id,
            };
            match &self[id].op {
                Op::Reduce(own, axes) if *own == reduction && axes.len() == 1 => {
                    Some((self[id].inputs[0], axes[0]))
                }
                _ => None,
            }
        };
        let Some((_, axis)) = reduced(sums, Reduction::Sum, 1.0).filter(|&(terms, _)| terms == powers) else {
            return Ok(None);
        };
        let has_floor = matches!(self[sums].op, Op::Pointwise(_));
        let scores = match self.operands(exponents, Pointwise::Sub) {
            Some([scores, peaks])
                if reduced(peaks, Reduction::Max, f32::MIN.into()) == Some((scores, axis)) =>
            {
                scores
            }
            // Without the maximum, a sum can well be below its floor.
            _ if has_floor => return Ok(None),
            _ => exponents,
        };
        let inputs = self.without_masks(scores, axis)?.map_or(vec![scores], Vec::from);
        self.add(Op::Softmax(axis), &inputs).map(Some)
    }

    /// `values * rsqrt(mean(values * values) + epsilon)`. The mean may be over groups of channels, and
    /// `inverse` may have been multiplied by a constant.
    pub(super) fn as_norm(&mut self, values: Id, inverse: Id) -> Result<Option<Id>> {
        let scaled = self.before_reshape(inverse);
        let is_gain =
            |&[root, gain]: &[Id; 2]| self[gain].is_constant() && self[root].sizes() == self[scaled].sizes();
        let (root, gain) = match self.either_order(scaled, Pointwise::Mul).find(is_gain) {
            Some([root, gain]) => (self.before_reshape(root), Some(gain)),
            None => (scaled, None),
        };
        let Some([sum]) = self.operands(root, Pointwise::Unary(Unary::Rsqrt)) else { return Ok(None) };
        let (node, epsilon) = self.with_term(self.before_reshape(sum)).unwrap_or((sum, 0.0));
        let mut squares = Squares { node, factor: 1.0 };
        let group = self.take_groups(&mut squares);
        let summed = self.before_reshape(squares.node);
        let mut axes = self.take_reduction(&mut squares).unwrap_or_default();
        let sizes = self[values].sizes();
        if self[squares.node].sizes() != sizes {
            return Ok(None);
        }
        let kept = axes.iter().fold(sizes.clone(), |kept, &axis| with_size(&kept, axis as usize, 1));
        let is_norm = self.operands(self.before_reshape(squares.node), Pointwise::Mul)
            == Some([values, values])
            && self[inverse].sizes() == kept
            && self[summed].tensor.count() == self[inverse].tensor.count()
            && (group.is_some() || !axes.is_empty())
            && squares.factor > 0.0
            && epsilon >= 0.0;
        if !is_norm {
            return Ok(None);
        }
        let mut split = sizes.clone();
        if let Some(group) = group {
            let Some(channel) =
                kept.iter().rposition(|&size| size != 1).filter(|&axis| sizes[axis] % group == 0)
            else {
                return Ok(None);
            };
            split[channel] = group;
            split.insert(channel, sizes[channel] / group);
            axes.iter_mut().filter(|axis| **axis > channel as i64).for_each(|axis| *axis += 1);
            axes.push(channel as i64 + 1);
        }
        let grouped = self.reshaped(values, &split)?;
        let normalized = self.add(Op::Normalize { axes, factor: squares.factor, epsilon }, &[grouped])?;
        let normalized = self.reshaped(normalized, &sizes)?;
        let Some(gain) = gain else { return Ok(Some(normalized)) };
        let gain = self.gain_for(gain, scaled, &kept)?;
        self.pointwise(Pointwise::Mul, &[normalized, gain]).map(Some)
    }

    /// A constant that broadcasts over `product`, as one that broadcasts over its reshape to `sizes`.
    fn gain_for(&mut self, gain: Id, product: Id, sizes: &[Size]) -> Result<Id> {
        let last = |sizes: &[Size]| sizes.iter().rposition(|&size| size != 1);
        let (own, count) = (self[product].sizes(), self[gain].tensor.count());
        if let (Some(before), Some(after)) = (last(&own), last(sizes))
            && [own[before], sizes[after], self[gain].sizes()[before]] == [count; 3]
        {
            return self.reshaped(gain, &along(sizes.len(), after, count));
        }
        let whole = self.add(Op::Move(Move::Expand(own)), &[gain])?;
        self.reshaped(whole, sizes)
    }

    /// Passes a reduction over the last axis that is tiled back to its size, and returns that size.
    fn take_groups(&self, squares: &mut Squares) -> Option<Size> {
        let tiled = self.before_reshape(squares.node);
        let Op::Move(Move::Tile(_)) = self[tiled].op else { return None };
        let mut inner = Squares { node: self[tiled].inputs[0], factor: squares.factor };
        let axes = self.take_reduction(&mut inner)?;
        let sizes = self[tiled].sizes();
        (axes == [sizes.len() as i64 - 1] && self[inner.node].sizes() == sizes).then(|| {
            *squares = inner;
            sizes[sizes.len() - 1]
        })
    }

    /// Passes a sum or a mean of a known number of terms, and returns its axes.
    fn take_reduction(&self, squares: &mut Squares) -> Option<Vec<i64>> {
        let node = self.before_reshape(squares.node);
        let (node, factor) = self.with_factor(node).unwrap_or((node, 1.0));
        let Op::Reduce(reduction @ (Reduction::Sum | Reduction::Mean), axes) = &self[node].op else {
            return None;
        };
        let terms = self[node].inputs[0];
        let count = self.count_along(terms, axes).known()? as f64;
        let share = if *reduction == Reduction::Mean { factor / count } else { factor };
        *squares = Squares { node: terms, factor: squares.factor * share };
        Some(axes.clone())
    }
}
