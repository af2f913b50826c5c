//! Small tensors whose elements are sizes. Calls work on the expressions, so that a shape which
//! passes through tensors, as in ONNX, can still be used as one.

use std::rc::Rc;

use melior::ir::Value;

use super::graph::{Graph, Key};
use super::handle::{Source, Tensor};
use super::size::{Operator, Size, Step, numbers};
use crate::error::ensure;
use crate::tensor::Reduction;
use crate::{Constant, ElementType, Result, sizes};

/// The most elements that are kept as expressions.
pub const MOST_SIZES: i64 = 256;

/// Only an element of a float tensor has a denominator other than 1.
#[derive(Clone, Copy)]
pub struct Fraction {
    pub numerator: Size,
    pub denominator: i64,
}

impl Fraction {
    pub fn whole(self) -> Option<Size> {
        (self.denominator == 1).then_some(self.numerator)
    }

    /// A short binary fraction, with which floats compute exactly.
    fn of_float(value: f64) -> Option<Self> {
        let denominator = (0..=10).map(|bits| 1i64 << bits).find(|&by| (value * by as f64).fract() == 0.0)?;
        let numerator = value * denominator as f64;
        (numerator.abs() <= f64::from(1 << 24))
            .then(|| Self { numerator: (numerator as i64).into(), denominator })
    }

    pub fn times(self, other: Self) -> Option<Self> {
        let is_exact = |fraction: Self| fraction.denominator.count_ones() == 1;
        let denominator = self.denominator.checked_mul(other.denominator).filter(|&by| by <= 1 << 24)?;
        (is_exact(self) && is_exact(other))
            .then(|| Self { numerator: self.numerator * other.numerator, denominator })
    }

    pub fn over(self, other: Self) -> Option<Self> {
        let divisor = other.numerator.known().filter(|&divisor| divisor > 0)?;
        let scaled = self.times(Size::from(other.denominator).into())?;
        Some(Self {
            denominator: scaled.denominator.checked_mul(divisor).filter(|&by| by <= 1 << 24)?,
            ..scaled
        })
    }
}

impl From<Size> for Fraction {
    fn from(numerator: Size) -> Self {
        Self { numerator, denominator: 1 }
    }
}

impl<'c> Graph<'c> {
    /// Returns a vector of `I32` with these values. Arithmetic, comparisons and moves on it are
    /// worked out on the sizes, and [`Tensor::as_sizes`] gives them back.
    ///
    #[doc = crate::tensor::example! {
        "let x = symbolic_f32s(&sizes![\"length\", 1], &[3, 1], &[1.0, 2.0, 3.0]);"
        "let twice = graph.tensor_of_sizes(&x.sizes())?.mul(2)?;"
        "assert_eq!(twice.as_sizes().unwrap(), sizes![x.size(0)? * 2, 2]);"
        "assert_eq!(values(&twice), [6.0, 2.0]);"
        "assert_eq!(values(&x.mul(x.size(0)?)?), [3.0, 6.0, 9.0]);"
    }]
    #[track_caller]
    pub fn tensor_of_sizes(&self, sizes: &[Size]) -> Result<Tensor<'c>> {
        self.call("tensor_of_sizes", || {
            for number in sizes.iter().filter_map(|size| size.known()) {
                ensure!(
                    kind = Unsupported,
                    i32::try_from(number).is_ok(),
                    "the size {number} does not fit 32 bits"
                );
            }
            self.tensor_of_wide_sizes(sizes)?.cast(ElementType::I32)
        })
    }

    /// Like [`tensor_of_sizes`](Self::tensor_of_sizes), of `I64`. As with a constant of that type,
    /// it must be cast before it meets a tensor that is computed at run time.
    #[track_caller]
    pub fn tensor_of_wide_sizes(&self, sizes: &[Size]) -> Result<Tensor<'c>> {
        self.call("tensor_of_wide_sizes", || {
            let values = self.admit_sizes(sizes)?.into_iter().map(Fraction::from).collect();
            self.holding(ElementType::I64, &[sizes.len() as i64], values)
        })
    }

    /// One size as a tensor of rank 0.
    pub(crate) fn scalar_of_size(&self, size: Size, element: ElementType) -> Result<Tensor<'c>> {
        self.tensor_of_wide_sizes(&[size])?.reshaped(&[])?.cast(element)
    }

    pub(crate) fn holding(
        &self,
        element: ElementType,
        shape: &[i64],
        values: Vec<Fraction>,
    ) -> Result<Tensor<'c>> {
        if let Some(known) = values.iter().map(|value| value.numerator.known()).collect::<Option<Vec<_>>>() {
            return self.constant_from(if element.is_float() {
                let quotients =
                    known.iter().zip(&values).map(|(&top, value)| top as f64 / value.denominator as f64);
                Constant::from_floats(element, shape, &quotients.collect::<Vec<_>>())?
            } else {
                Constant::from_integers(element, shape, &known)?
            });
        }
        let fits = |leaf| !matches!(leaf, Step::Number(number) if i32::try_from(number).is_err());
        if element != ElementType::I64 && !element.is_float() {
            for Fraction { numerator: size, .. } in &values {
                ensure!(kind = Unsupported, size.all_leaves(&fits), "the size {size} does not fit 32 bits");
            }
        }
        Ok(Tensor::new(self, &self.scope(), element, &numbers(shape), Source::Sizes(values.into())))
    }

    /// `size` as a vector of one number that ops compute.
    fn value_of(&self, size: Size, element: ElementType) -> Result<Tensor<'c>> {
        let scope = self.scope();
        let key = Key::SizeValue(size, element);
        if let Some(value) = self.shared(&key, &scope) {
            return Ok(Tensor::new(self, &scope, element, &sizes![1], Source::Emitted(value)));
        }
        let is_small = |leaf| !matches!(leaf, Step::Number(number) if number.unsigned_abs() > 128);
        let result = match size.step() {
            Step::Number(number) => return self.holding(element, &[1], vec![Size::from(number).into()]),
            Step::Symbol(_) => self.counted(size)?.cast(element)?,
            // Shapes have 64 bits, where a dividend with a large factor could pass 32.
            Step::Binary(Operator::Div, left, _)
                if element != ElementType::I64 && size.least() >= 0 && !left.all_leaves(&is_small) =>
            {
                self.counted(size)?.cast(element)?
            }
            Step::Binary(Operator::Div, ..) if element.is_float() => {
                self.value_of(size, ElementType::I32)?.cast(element)?
            }
            Step::Binary(operator, left, right) => {
                let is_positive = left.least() >= 0 && right.least() >= 0;
                let (left, right) = (self.value_of(left, element)?, self.value_of(right, element)?);
                match operator {
                    Operator::Add => left.add(right),
                    Operator::Sub => left.sub(right),
                    Operator::Mul => left.mul(right),
                    Operator::Div if is_positive => left.div(right),
                    Operator::Div => left.sub(left.modulo(&right)?)?.div(right),
                    Operator::Min => left.minimum(right),
                    Operator::Max => left.maximum(right),
                    Operator::Broadcast => left.equal(1)?.select(&right, left),
                }?
            }
        };
        self.remember(key, &scope, result.emitted());
        Ok(result)
    }

    /// TOSA has no op from a shape to a tensor. One more 1 keeps the tile from being empty.
    fn counted(&self, size: Size) -> Result<Tensor<'c>> {
        self.constant(&[1], &[1])?.tiled(&[size + 1])?.reduce(Reduction::Sum).call()?.sub(1)
    }
}

impl<'c> Tensor<'c> {
    /// Returns the elements as sizes, if it is an integer constant, or made of constants and
    /// [`Graph::tensor_of_sizes`] alone.
    pub fn as_sizes(&self) -> Option<Vec<Size>> {
        match self.source() {
            _ if self.element_type().is_float() => None,
            Source::Constant(constant) => Some(numbers(&constant.integers()?).into_vec()),
            Source::Sizes(values) => {
                values.iter().map(|value| Some(self.graph().resolved(value.whole()?))).collect()
            }
            _ => None,
        }
    }

    pub(crate) fn holds_sizes(&self) -> bool {
        matches!(self.source(), Source::Sizes(_))
    }

    /// The elements of a tensor of sizes, or of a constant that can be one.
    pub(crate) fn fractions(&self) -> Option<Vec<Fraction>> {
        match self.source() {
            Source::Sizes(values) => Some(values.to_vec()),
            Source::Constant(constant) if constant.count() as i64 > MOST_SIZES => None,
            Source::Constant(constant) if self.element_type().is_float() => {
                constant.floats()?.into_iter().map(Fraction::of_float).collect()
            }
            _ => Some(self.as_sizes()?.into_iter().map(Fraction::from).collect()),
        }
    }

    /// Moves the elements of a constant or a tensor of sizes. None for any other tensor.
    pub(crate) fn rearranged(
        &self,
        rearrange: &dyn Fn(&Constant) -> Result<Constant>,
    ) -> Option<Result<Self>> {
        match self.source() {
            Source::Constant(constant) => Some(self.folded(rearrange(constant))),
            Source::Sizes(_) => {
                Self::rearranged_sizes(std::slice::from_ref(self), &|parts| rearrange(&parts[0])).transpose()
            }
            _ => None,
        }
    }

    /// Moves the positions of the elements, and then looks each up.
    pub(crate) fn rearranged_sizes(
        parts: &[Self],
        rearrange: &dyn Fn(&[Constant]) -> Result<Constant>,
    ) -> Result<Option<Self>> {
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for part in parts {
            let Some(own) = part.fractions() else { return Ok(None) };
            positions
                .push(Constant::from_vec(part.shape(), (values.len() as i64..).take(own.len()).collect())?);
            values.extend(own);
        }
        let moved = rearrange(&positions)?;
        if moved.count() as i64 > MOST_SIZES {
            return Ok(None);
        }
        let picked = moved.to_vec::<i64>()?.into_iter().map(|position| values[position as usize]).collect();
        parts[0].graph().holding(parts[0].element_type(), moved.shape(), picked).map(Some)
    }

    /// Works element by element on sizes, if one operand holds some and the others can.
    pub(crate) fn mapped_sizes<const N: usize>(
        operands: [&Self; N],
        result: ElementType,
        work: &dyn Fn([Fraction; N]) -> Option<Fraction>,
    ) -> Result<Option<Self>> {
        if !operands.iter().any(|operand| operand.holds_sizes()) {
            return Ok(None);
        }
        let shape = Self::common_shape(&operands)?;
        let mut columns = Vec::new();
        for operand in operands {
            let full = operand.fractions().map(|_| operand.expanded(&shape)).transpose()?;
            let Some(values) = full.and_then(|full| full.fractions()) else { return Ok(None) };
            columns.push(values);
        }
        let graph = operands[0].graph();
        let element = |index: usize| {
            let resolved = |value: Fraction| Fraction { numerator: graph.resolved(value.numerator), ..value };
            work(std::array::from_fn(|operand| resolved(columns[operand][index])))
                .filter(|value| value.numerator.is_defined())
        };
        let values = (0..columns[0].len()).map(element).collect::<Option<Vec<_>>>();
        values.map(|values| graph.holding(result, &super::size::projected(&shape), values)).transpose()
    }

    pub(crate) fn compute_sizes(&self, values: &Rc<[Fraction]>) -> Result<Value<'c, 'c>> {
        let graph = self.graph();
        let element = self.element_type();
        let working =
            if matches!(element, ElementType::I64 | ElementType::F32) { element } else { ElementType::I32 };
        let one = |value: &Fraction| {
            let numerator = graph.value_of(value.numerator, working)?.cast(element)?;
            if value.denominator == 1 { Ok(numerator) } else { numerator.div(value.denominator as f64) }
        };
        let parts = values.iter().map(one).collect::<Result<Vec<_>>>()?;
        Ok(Self::joined(&parts, 0)?.reshaped(self.dimensions())?.emitted())
    }
}
