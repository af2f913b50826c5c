//! What the ops before a float tensor prove about its values, so that a call can leave out a guard.

use std::cell::Cell;

use melior::ir::{OperationRef, Value};

use super::handle::{Source, Tensor};
use crate::attributes::Number;
use crate::check::constant_attribute;
use crate::mlir::ir;
use crate::ops::{ExpOperationRef, ReduceMaxOperationRef, SubOperationRef, TosaOperationRef};
use crate::types::{TensorType, sizes};
use crate::{Constant, ElementType};

/// How many ops are looked at for one tensor, and the most elements of a constant among them.
const MOST_OPERATIONS: u32 = 64;
const MOST_ELEMENTS: i64 = 1 << 16;

/// A sum that is not 0 is at least this share of a term that is not 0.
const CANCELLATION: f64 = 1.0 / (1 << 25) as f64;

/// These say nothing about NaN.
#[derive(Clone, Copy)]
pub struct FloatFacts {
    /// No magnitude lies between 0 and this.
    pub least: f64,
    pub may_be_zero: bool,
    /// -0 counts as negative.
    pub may_be_negative: bool,
}

impl Tensor<'_> {
    pub(crate) fn float_facts(&self) -> FloatFacts {
        let facts = match self.source() {
            Source::Constant(constant) => FloatFacts::of_constant(constant),
            Source::ReshapedTranspose(input) => input.float_facts(),
            Source::Emitted(value) | Source::Transposed(value, _) | Source::Reshaped(value) => {
                FloatFacts::of_value(*value, &Cell::new(MOST_OPERATIONS))
            }
            Source::Sizes(_) | Source::Empty => FloatFacts { least: CANCELLATION, ..FloatFacts::NONE },
        };
        facts.rounded_to(self.element_type())
    }
}

impl FloatFacts {
    const NONE: Self = Self { least: 0.0, may_be_zero: true, may_be_negative: true };

    fn of_constant(constant: &Constant) -> Self {
        let stored = if constant.is_splat() { constant.element_at(0) } else { constant.clone() };
        let each = stored.floats().into_iter().flatten().filter(|value| !value.is_nan()).map(Self::of_number);
        each.reduce(Self::or).unwrap_or(Self::NONE)
    }

    fn of_number(value: f64) -> Self {
        let least = if value == 0.0 { f64::INFINITY } else { value.abs() };
        Self { least, may_be_zero: value == 0.0, may_be_negative: value.is_sign_negative() }
    }

    fn of_value(value: Value, budget: &Cell<u32>) -> Self {
        let Ok(r#type) = TensorType::try_from(ir::type_of(value)) else { return Self::NONE };
        let is_small = r#type.shape().is_some_and(|shape| sizes::product(shape) <= MOST_ELEMENTS);
        let facts = match (constant_attribute(value), ir::defining_operation(value)) {
            _ if !r#type.element_type().is_float() || budget.get() == 0 => Self::NONE,
            (Some(values), _) if is_small || Constant::is_splat_attribute(values) => {
                Constant::from_attribute(values).map_or(Self::NONE, |constant| Self::of_constant(&constant))
            }
            (None, Some(operation)) => {
                budget.set(budget.get() - 1);
                Self::of_operation(operation, budget)
            }
            _ => Self::NONE,
        };
        facts.rounded_to(r#type.element_type())
    }

    fn of_operation(operation: OperationRef, budget: &Cell<u32>) -> Self {
        use TosaOperationRef::*;
        let Some(view) = TosaOperationRef::new(operation) else { return Self::NONE };
        let operands: Vec<_> = ir::operands(operation).collect();
        let of = |index: usize| Self::of_value(operands[index], budget);
        let signed = |facts| Self { may_be_negative: true, ..facts };
        let unsigned = |facts| Self { may_be_negative: false, ..facts };
        match view {
            Cast(_) | Gather(_) | Identity(_) | ReduceMax(_) | ReduceMin(_) | Reshape(_) | Reverse(_)
            | Slice(_) | Tile(_) | Transpose(_) => of(0),
            Concat(_) => (0..operands.len()).map(of).reduce(Self::or).unwrap_or(Self::NONE),
            Minimum(_) => of(0).or(of(1)),
            Select(_) => of(1).or(of(2)),
            Pad(_) => of(0).or(of(2)),
            Abs(_) => unsigned(of(0)),
            Negate(_) => signed(of(0)),
            Maximum(_) => of(1).larger(of(0)),
            Clamp(clamp) => clamp.properties().map_or(Self::NONE, |bounds| {
                let [min, max] = [bounds.min_val, bounds.max_val].map(|bound| match bound {
                    Number::Float(bound) => Self::of_number(bound),
                    Number::Integer(_) => Self::NONE,
                });
                min.larger(of(0)).or(max)
            }),
            Add(_) => of(1).plus(of(0)),
            Sub(_) => signed(of(1)).plus(of(0)),
            ReduceSum(_) if sums_exponentials_below_their_maximum(operation) => Self::of_number(1.0),
            ReduceSum(_) => {
                let terms = of(0);
                terms.plus(terms)
            }
            AvgPool2d(_) => {
                let terms = of(0);
                terms.plus(terms).times(Self::of_number(0.5f64.powi(32)))
            }
            Mul(_) if operands[0] == operands[1] => {
                let root = of(0);
                unsigned(root.times(root))
            }
            Mul(_) => of(1).times(of(0)),
            Exp(_) | Sigmoid(_) => unsigned(Self::NONE),
            Ceil(_) | Floor(_) => Self { least: 1.0, ..Self::NONE },
            Cos(_) | Log(_) => Self { least: 0.5f64.powi(64), ..Self::NONE },
            Rsqrt(_) => Self { least: 0.5f64.powi(65), may_be_zero: true, ..of(0) },
            Reciprocal(_) => match ir::defining_operation(operands[0]).and_then(TosaOperationRef::new) {
                Some(Rsqrt(inverse)) => inverse.input_1().map_or(Self::NONE, |square| {
                    let square = Self::of_value(square, budget);
                    Self { least: square.least.sqrt() / 2.0, ..square }
                }),
                _ => Self { may_be_negative: of(0).may_be_negative, ..Self::NONE },
            },
            _ => Self::NONE,
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            least: self.least.min(other.least),
            may_be_zero: self.may_be_zero || other.may_be_zero,
            may_be_negative: self.may_be_negative || other.may_be_negative,
        }
    }

    fn is_positive(self) -> bool {
        !self.may_be_zero && !self.may_be_negative
    }

    fn larger(self, other: Self) -> Self {
        [self, other].into_iter().find(|facts| facts.is_positive()).unwrap_or(self.or(other))
    }

    fn plus(self, other: Self) -> Self {
        let terms = self.or(other);
        // A term that is never 0 bounds the sum, however small the other is.
        let bounds = [self, other].into_iter().filter(|term| !term.may_be_zero).map(|term| term.least);
        let least = bounds.fold(terms.least, f64::max);
        match terms.may_be_negative {
            true => Self { least: least * CANCELLATION, ..Self::NONE },
            false => Self { least, may_be_zero: self.may_be_zero && other.may_be_zero, ..terms },
        }
    }

    fn times(self, other: Self) -> Self {
        Self { least: self.least * other.least / 2.0, ..self.or(other) }
    }

    /// A magnitude below the least of the type becomes that, or 0.
    fn rounded_to(self, element: ElementType) -> Self {
        let least = match element {
            ElementType::F16 => 0.5f64.powi(24),
            ElementType::BF16 => 0.5f64.powi(133),
            _ if element.is_float() => 0.5f64.powi(149),
            _ => 1.0,
        };
        if self.least >= least { self } else { Self { least, may_be_zero: true, ..self } }
    }
}

/// The divisor of a softmax, in which one term is 1.
fn sums_exponentials_below_their_maximum(sum: OperationRef) -> bool {
    let holds = || {
        let exp = ExpOperationRef::new(ir::defining_operation(ir::operands(sum).next()?)?)?;
        let sub = SubOperationRef::new(ir::defining_operation(exp.input_1().ok()?)?)?;
        let maximum = ReduceMaxOperationRef::new(ir::defining_operation(sub.input_2().ok()?)?)?;
        Some(
            maximum.input().ok()? == sub.input_1().ok()? && maximum.axis().ok() == ir::attribute(sum, "axis"),
        )
    };
    holds() == Some(true)
}
