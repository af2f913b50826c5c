//! Changes of element type.

use crate::error::ensure;
use crate::tensor::core::elementwise::aligned;
use crate::tensor::core::size_tensors::Fraction;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result};

impl<'c> Tensor<'c> {
    /// Converts as ONNX does: floats are truncated to integers, and integers wrap.
    ///
    /// A float beyond a signed type saturates. For an unsigned type it becomes an `I32` first.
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
            if !is_fp8(from)
                && !is_fp8(to)
                && let Some(constant) = self.as_constant()
            {
                // As in a run, where TOSA's only unsigned cast is from the bits of an `I32`.
                let is_by_way_of_i32 = from.is_float() && to.is_unsigned();
                let constant = if is_by_way_of_i32 { &constant.converted(I32)? } else { constant };
                return self.folded(constant.converted(to));
            }
            if self.is_empty() {
                let like = self.folded(crate::Constant::from_bytes(to, &[0], []))?;
                return like.empty(self.dimensions());
            }
            if self.holds_sizes() {
                return self.sizes_as(to);
            }
            self.graph().require_tosa_type(to)?;
            let castable = |element: ElementType| {
                matches!(element, Bool | I8 | U8 | I16 | U16 | I32 | I64 | F16 | BF16 | F32)
                    || is_fp8(element)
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
                (I64, I32) | (I32, I64) => self.converted(to),
                (I64, Bool) => self.equal(0)?.not(),
                (I64, _) if to.is_float() => self.converted(F32)?.cast(to),
                (_, I64) if from.is_float() => self.cast(F32)?.truncated()?.converted(to),
                (I64, _) | (_, I64) => self.cast(I32)?.cast(to),
                (Bool, _) if to.is_float() => self.converted(I8)?.converted(to),
                (_, Bool) if from.is_float() => self.equal(0.0)?.not(),
                // `tosa.cast` rounds to the nearest.
                _ if from.is_float() && to.is_integer() => self.truncated()?.converted(to),
                _ => self.converted(to),
            }
        })
    }

    /// Reads the same bits as another type of the same width. TOSA can do that only between
    /// integers, so anything else must be a constant.
    ///
    #[doc = example! {
        "assert_eq!(values(&i8s(&[1], &[-1]).bit_cast(ElementType::U8)?), [255.0]);"
    }]
    #[track_caller]
    pub fn bit_cast(&self, to: ElementType) -> Result<Self> {
        self.call("bit_cast", &[], || {
            let from = self.element_type();
            let is_whole = |element: ElementType| element.bits() as usize == 8 * element.width();
            ensure!(
                from.width() == to.width() && is_whole(to) && (is_whole(from) || from == ElementType::Bool),
                "{from} and {to} differ in width"
            );
            match self.as_constant() {
                Some(constant) => self.folded(Ok(constant.reinterpreted(to))),
                None if from == to || !from.is_float() && !to.is_float() => self.cast(to),
                None => Err(crate::error::error!(Unsupported, "TOSA cannot read the bits of {from} as {to}")),
            }
        })
    }

    fn sizes_as(&self, to: ElementType) -> Result<Self> {
        let convert = |[value]: [Fraction; 1]| {
            let Fraction { numerator, denominator } = value;
            Some(match to {
                ElementType::F32 => value,
                ElementType::Bool => numerator.max(-numerator).min(1).into(),
                _ => (numerator.max(0) / denominator - (-numerator).max(0) / denominator).into(),
            })
        };
        if matches!(to, ElementType::F32 | ElementType::Bool | ElementType::I32 | ElementType::I64)
            && let Some(sizes) = Self::mapped_sizes([self], to, &convert)?
        {
            return Ok(sizes);
        }
        if self.element_type() == ElementType::I64 && to != ElementType::I32 {
            return self.cast(if to.is_float() { ElementType::F32 } else { ElementType::I32 })?.cast(to);
        }
        self.computed().cast(to)
    }

    /// Floats that fit an `I32` as one, with halves rounded to even.
    pub(crate) fn nearest_integers(&self) -> Result<Self> {
        if self.as_constant().is_some() {
            self.round()?.cast(ElementType::I32)
        } else {
            self.converted(ElementType::I32)
        }
    }

    /// `tosa.cast` itself.
    pub(crate) fn converted(&self, to: ElementType) -> Result<Self> {
        aligned([self], &|[input]| {
            emit!([input], CastOperation.input(input.emitted()).result_element_type(to))
        })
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
        require_zero_point(name, element, zero_point)?;
        if element == ElementType::U8 {
            Ok((self.flipped()?, f64::from(zero_point - 128)))
        } else {
            Ok((self.clone(), zero_point.into()))
        }
    }
}

pub(super) fn require_zero_point(name: &str, element: ElementType, zero_point: i32) -> Result<()> {
    let (least, greatest) =
        if matches!(element, ElementType::I8 | ElementType::U8) { element.range() } else { (0, 0) };
    ensure!(
        (least..=greatest).contains(&zero_point.into()),
        "{name} is {zero_point}, and must be within {least}..={greatest} for {element}"
    );
    Ok(())
}
