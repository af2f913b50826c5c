//! Changes of element type.

use crate::error::ensure;
use crate::tensor::core::elementwise::aligned;
use crate::tensor::core::graph::require_tosa_type;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result};

impl<'c> Tensor<'c> {
    /// Converts as ONNX does: floats are truncated to integers, and integers wrap.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.5, 2.5, 2.7, -1.7]);"
        "assert_eq!(values(&x.cast(ElementType::I32)?), [1.0, 2.0, 2.0, -1.0]);"
    }]
    #[track_caller]
    pub fn cast(&self, to: ElementType) -> Result<Self> {
        use ElementType::*;
        let from = self.element_type();
        let is_fp8 = |element| matches!(element, F8E4M3 | F8E5M2);
        self.call("cast", &[], || {
            if from == to {
                return Ok(self.clone());
            }
            if let Some(constant) = self.as_constant().filter(|_| !is_fp8(from) && !is_fp8(to)) {
                return self.folded(constant.converted(to));
            }
            require_tosa_type(to)?;
            let castable = |element: ElementType| {
                matches!(element, Bool | I8 | U8 | I16 | U16 | I32 | F16 | BF16 | F32) || is_fp8(element)
            };
            ensure!(
                kind = Unsupported,
                castable(from) && castable(to),
                "TOSA has no cast from {from} to {to}"
            );
            match (from, to) {
                _ if from.signless() == to.signless() => Ok(self.retyped(to)),
                (U8 | U16, _) => self.converted(I32)?.and(from.range().1 as i32)?.cast(to),
                (_, U8 | U16) => Ok(self.cast(I32)?.converted(to.signless())?.retyped(to)),
                (F16, BF16) | (BF16, F16) => self.converted(F32)?.converted(to),
                _ if is_fp8(from) && to != F32 || is_fp8(to) && from != F32 => self.cast(F32)?.cast(to),
                (Bool, _) if to.is_float() => self.converted(I8)?.converted(to),
                (_, Bool) if from.is_float() => self.equal(0.0)?.not(),
                // `tosa.cast` rounds to the nearest.
                _ if from.is_float() && to.is_integer() => {
                    let exact = self.exact_where_whole()?;
                    exact.less(0.0)?.select(&exact.ceil()?, exact.floor()?)?.converted(to)
                }
                _ => self.converted(to),
            }
        })
    }

    /// `tosa.cast` itself.
    pub(crate) fn converted(&self, to: ElementType) -> Result<Self> {
        aligned([self], &|[input]| emit!(input, CastOperation.input(input.value()).result_element_type(to)))
    }

    /// Moves `u8` by 128 into `i8`, or `i8` back into `u8`. The order of values is kept.
    pub(crate) fn flipped(&self) -> Result<Self> {
        let other = if self.element_type() == ElementType::U8 { ElementType::I8 } else { ElementType::U8 };
        Ok(self.retyped(ElementType::I8).xor(-128)?.retyped(other))
    }

    /// Runs `work`, which only compares and moves values, on a signed form of the tensor.
    pub(crate) fn in_order(&self, work: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        match self.element_type() {
            ElementType::U8 => work(&self.flipped()?)?.flipped(),
            ElementType::U16 => work(&self.widened()?)?.cast(ElementType::U16),
            _ => work(self),
        }
    }

    /// The tensor and its zero point as TOSA's convolutions take them: signed, and 0 unless 8-bit.
    pub(crate) fn with_zero_point(&self, name: &str, zero_point: i32) -> Result<(Self, f64)> {
        let element = self.element_type();
        let (least, greatest) =
            if matches!(element, ElementType::I8 | ElementType::U8) { element.range() } else { (0, 0) };
        ensure!(
            (least..=greatest).contains(&zero_point.into()),
            "{name} is {zero_point}, and must be within {least}..={greatest} for {element}"
        );
        if element == ElementType::U8 {
            Ok((self.flipped()?, f64::from(zero_point - 128)))
        } else {
            Ok((self.clone(), zero_point.into()))
        }
    }
}
