//! Between floats and integers, on the host.

use super::Quantization;
use crate::error::{ensure, error};
use crate::jit::Array;
use crate::{Constant, ElementType, Result, Tensor};

impl Quantization {
    /// Returns the nearest integer to each float, as ONNX's `QuantizeLinear` does. A NaN is an error.
    pub fn quantize(self, floats: &Array) -> Result<Array> {
        let values = Constant::from(floats.clone()).floats().filter(|_| floats.element_type().is_float());
        let values = values
            .ok_or_else(|| error!(Invalid, "the array must hold floats, not {}", floats.element_type()))?;
        ensure!(!values.iter().any(|value| value.is_nan()), "no integer stands for NaN");
        let integer = |value: f64| {
            f64::from((value as f32 / self.scale() as f32).round_ties_even()) + f64::from(self.zero_point())
        };
        Constant::from_floats(
            self.element_type(),
            floats.shape(),
            &values.into_iter().map(integer).collect::<Vec<_>>(),
        )?
        .try_into()
    }

    /// The nearest signed integers to a constant of `F32`. NaN becomes 0.
    pub(super) fn rounded_constant<'c>(self, constant: &Tensor<'c>) -> Result<Tensor<'c>> {
        let known = constant.as_constant().ok_or_else(|| error!(Invalid, "the values must be a constant"))?;
        let (signed, all) = (self.signed(), known.expanded()?);
        let values = all.stored_as::<f32>().unwrap_or_default().iter();
        let integers = values.map(|&value| signed.nearest(if value.is_nan() { 0.0 } else { value.into() }));
        constant.folded(
            match signed.element_type() {
                ElementType::I8 => {
                    Constant::from_vec(known.shape(), integers.map(|integer| integer as i8).collect())
                }
                _ => Constant::from_vec(known.shape(), integers.map(|integer| integer as i16).collect()),
            }
            .map(Constant::for_a_copy),
        )
    }

    /// Returns the `f32` that each integer stands for.
    pub fn dequantize(self, integers: &Array) -> Result<Array> {
        ensure!(
            integers.element_type() == self.element_type(),
            "the array must hold {}, not {}",
            self.element_type(),
            integers.element_type()
        );
        let integers = Constant::from(integers.clone());
        let values =
            integers.floats().unwrap_or_default().into_iter().map(|integer| self.value(integer) as f32);
        Array::new(integers.shape(), values.collect())
    }
}
