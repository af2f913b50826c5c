//! Comparisons, logic and selection.

use crate::error::ensure;
use crate::passes::exact;
use crate::tensor::core::elementwise::{Fold, aligned, constants};
use crate::tensor::core::handle::Source;
use crate::tensor::core::size_tensors::Fraction;
use crate::tensor::{Operand, Tensor, emit, example};
use crate::{Constant, ElementType, Result};

/// A comparison of sizes holds where its `$margin` is positive.
macro_rules! comparisons {
    ($(
        $(#[$doc:meta])*
        $name:ident $symbol:tt |$left:ident, $right:ident| $operation:ident($first:ident, $second:ident), $margin:expr;
    )*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, other: impl Operand<'c>) -> Result<Self> {
            let fold = Fold {
                integers: |left, right| Some((left $symbol right).into()),
                floats: |left, right| (left $symbol right).into(),
                sizes: |$left, $right| Some($margin.max(0).min(1)),
            };
            self.call(stringify!($name), &[], || {
                self.compared(&other.to_tensor(self)?, fold, &|$left, $right| {
                    emit!([$left, $right], $operation.input_1($first.emitted()).input_2($second.emitted()))
                })
            })
        }
    )*};
}

macro_rules! logic {
    ($($(#[$doc:meta])* $name:ident $symbol:tt $logical:ident $bitwise:ident $on_bits:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, other: impl Operand<'c>) -> Result<Self> {
            self.call(stringify!($name), &[], || {
                let element = self.element_type();
                ensure!(!element.is_float(), "the input must hold bools or integers, not {element}");
                let fold = Fold {
                    integers: |left, right| Some(left $symbol right),
                    floats: |_, _| f64::NAN,
                    sizes: if element == ElementType::Bool { $on_bits } else { |_, _| None },
                };
                self.binary(&other.to_tensor(self)?, element, fold, &|left, right| match element {
                    ElementType::Bool => emit!([left, right], $logical.input_1(left.emitted()).input_2(right.emitted())),
                    _ => Ok(emit!([left, right], $bitwise.input_1(left.emitted()).input_2(right.emitted()))?.retyped(element)),
                })
            })
        }
    )*};
}

impl<'c> Tensor<'c> {
    comparisons! {
        /// Compares with `==`, with broadcasting, and gives bools.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[1.0, 2.0, 3.0]);"
            "assert_eq!(values(&x.equal(2.0)?.not()?), [1.0, 0.0, 1.0]);"
            "assert_eq!(values(&(x.greater(1.0)? & x.less(3.0)?)?), [0.0, 1.0, 0.0]);"
            "assert_eq!(values(&x.greater_or_equal(2.0)?.xor(x.less_or_equal(2.0)?)?), [1.0, 0.0, 1.0]);"
            "assert_eq!(values(&x.less(2.0)?.or(false)?.select(&x, -1.0)?), [1.0, -1.0, -1.0]);"
        }]
        equal == |left, right| EqualOperation(left, right), (left - right + 1).min(right - left + 1);
        /// Compares with `>`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.greater(0.5)?), [0.0, 0.0, 1.0]);"
        }]
        greater > |left, right| GreaterOperation(left, right), left - right;
        /// Compares with `>=`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.greater_or_equal(0.5)?), [0.0, 1.0, 1.0]);"
        }]
        greater_or_equal >= |left, right| GreaterEqualOperation(left, right), left - right + 1;
        /// Compares with `<`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.less(0.5)?), [1.0, 0.0, 0.0]);"
        }]
        less < |left, right| GreaterOperation(right, left), right - left;
        /// Compares with `<=`.
        ///
        #[doc = example! {
            "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
            "assert_eq!(values(&x.less_or_equal(0.5)?), [1.0, 1.0, 0.0]);"
        }]
        less_or_equal <= |left, right| GreaterEqualOperation(right, left), right - left + 1;
    }

    logic! {
        /// And, of bools or of the bits of integers.
        and & LogicalAndOperation BitwiseAndOperation |left, right| Some(left.min(right));
        /// Or, of bools or of the bits of integers.
        ///
        #[doc = example! {
            "let x = i32s(&[2], &[12, 1]);"
            "assert_eq!(values(&x.or(6)?), [14.0, 7.0]);"
        }]
        or | LogicalOrOperation BitwiseOrOperation |left, right| Some(left.max(right));
        /// Exclusive or, of bools or of the bits of integers.
        ///
        #[doc = example! {
            "let x = i32s(&[2], &[12, 1]);"
            "assert_eq!(values(&x.xor(6)?), [10.0, 7.0]);"
        }]
        xor ^ LogicalXorOperation BitwiseXorOperation |left, right| Some((left + right) % 2);
    }

    fn compared(
        &self,
        other: &Self,
        fold: Fold,
        work: &dyn Fn(&Self, &Self) -> Result<Self>,
    ) -> Result<Self> {
        self.require_like("the other operand", other)?;
        let number =
            if self.element_type() == ElementType::Bool { ElementType::I32 } else { self.element_type() };
        self.cast(number)?.numeric("", other.cast(number)?, ElementType::Bool, fold, work)
    }

    /// Tells which elements are NaN.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[f32::NAN, f32::NEG_INFINITY, 1.0]);"
        "assert_eq!(values(&x.is_nan()?), [1.0, 0.0, 0.0]);"
        "assert_eq!(values(&x.is_infinite()?), [0.0, 1.0, 0.0]);"
    }]
    #[track_caller]
    pub fn is_nan(&self) -> Result<Self> {
        self.call("is_nan", &[], || {
            self.require_float()?;
            self.equal(self)?.with_any_last_bit().not()
        })
    }

    /// Tells which elements are infinite.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[1.0, f32::NEG_INFINITY, f32::NAN]);"
        "assert_eq!(values(&x.is_infinite()?), [0.0, 1.0, 0.0]);"
    }]
    #[track_caller]
    pub fn is_infinite(&self) -> Result<Self> {
        self.call("is_infinite", &[], || {
            self.require_float()?;
            Ok(self.abs()?.equal(f64::INFINITY)?.with_any_last_bit())
        })
    }

    /// `x < bound`, for a choice between two pieces of a function that meet there.
    pub(crate) fn is_below(&self, bound: f64) -> Result<Self> {
        Ok(self.less(bound)?.with_any_last_bit())
    }

    /// Says of a comparison that has just been made that its operands need not be exact.
    pub(crate) fn with_any_last_bit(self) -> Self {
        if let Source::Emitted(value) | Source::Transposed(value, _) = self.source() {
            exact::mark_tolerant(*value);
        }
        self
    }

    /// Not, of bools or of the bits of integers.
    ///
    #[doc = example! {
        "let x = bools(&[2], &[true, false]);"
        "assert_eq!(values(&x.not()?), [0.0, 1.0]);"
    }]
    #[track_caller]
    pub fn not(&self) -> Result<Self> {
        self.call("not", &[], || match self.element_type() {
            ElementType::Bool if !self.is_known() && !self.is_empty() => {
                aligned([self], &|[input]| emit!([input], LogicalNotOperation.input_1(input.emitted())))
            }
            element => self.xor(self.folded(Constant::from_integers(element, &[], &[-1]))?),
        })
    }

    /// ONNX's `Where`: `if_true` where this tensor of bools is true, else `if_false`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.greater(0.0)?.select(&x, 9.0)?), [9.0, 0.5, 2.0]);"
    }]
    #[track_caller]
    pub fn select(&self, if_true: &Self, if_false: impl Operand<'c>) -> Result<Self> {
        self.call("select", &[Some(if_true)], || {
            let if_false = if_false.to_tensor(if_true)?;
            let element = if_true.element_type();
            ensure!(
                self.element_type() == ElementType::Bool,
                "the condition must hold bools, not {}",
                self.element_type()
            );
            ensure!(
                element == if_false.element_type(),
                "if_true is {element}, but if_false is {}",
                if_false.element_type()
            );
            if let Some([condition, first, second]) = constants([self, if_true, &if_false])? {
                let count = condition.count() as i64;
                let picks = condition
                    .integers()
                    .unwrap_or_default()
                    .into_iter()
                    .zip(0..)
                    .map(|(holds, at)| at + (1 - holds) * count);
                let both = Constant::concatenated(&[first.reshaped(&[count]), second.reshaped(&[count])], 0)?;
                return self
                    .folded(Ok(both.taken(0, &picks.collect::<Vec<_>>())?.reshaped(condition.shape())));
            }
            let operands = [self, if_true, &if_false];
            let choose = |[holds, first, second]: [Fraction; 3]| match holds.numerator.known() {
                Some(holds) => Some(if holds == 1 { first } else { second }),
                None => Some((second.whole()? + holds.numerator * (first.whole()? - second.whole()?)).into()),
            };
            let is_for_sizes =
                matches!(element, ElementType::I32 | ElementType::I64 | ElementType::Bool | ElementType::F32);
            if is_for_sizes && let Some(sizes) = Self::mapped_sizes(operands, element, &choose)? {
                return Ok(sizes);
            }
            let shape = Self::common_shape(&operands)?;
            if shape.contains(&0.into()) {
                return if_true.empty(&shape);
            }
            aligned(operands, &|[condition, first, second]| {
                Ok(emit!(
                    [condition, first, second],
                    SelectOperation
                        .input_1(condition.emitted())
                        .input_2(first.emitted())
                        .input_3(second.emitted())
                )?
                .retyped(element))
            })
        })
    }
}
