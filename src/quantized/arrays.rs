//! Between floats and levels, on the host.

use super::Quantization;
use crate::error::{ensure, error};
use crate::jit::Array;
use crate::{Constant, ElementType, Result, Tensor};

impl Quantization {
    /// Returns the nearest level to each float, as ONNX's `QuantizeLinear` does. A NaN is an error.
    pub fn quantize(self, floats: &Array) -> Result<Array> {
        let values = Constant::from(floats.clone()).floats().filter(|_| floats.element_type().is_float());
        let values = values
            .ok_or_else(|| error!(Invalid, "the array must hold floats, not {}", floats.element_type()))?;
        ensure!(!values.iter().any(|value| value.is_nan()), "no level stands for NaN");
        let level = |value: f64| {
            f64::from((value as f32 / self.scale() as f32).round_ties_even()) + f64::from(self.zero_point())
        };
        Constant::from_floats(
            self.element_type(),
            floats.shape(),
            &values.into_iter().map(level).collect::<Vec<_>>(),
        )?
        .try_into()
    }

    /// The nearest signed integers to a constant of `F32`. NaN becomes 0.
    pub(super) fn rounded_constant<'c>(self, constant: &Tensor<'c>) -> Result<Tensor<'c>> {
        let known = constant.as_constant().ok_or_else(|| error!(Invalid, "the values must be a constant"))?;
        let (signed, all) = (self.signed(), known.expanded()?);
        let values = all.stored_as::<f32>().unwrap_or_default().iter();
        let integers = values.map(|&value| signed.level(if value.is_nan() { 0.0 } else { value.into() }));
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

    /// Returns the `f32` that each level stands for.
    pub fn dequantize(self, levels: &Array) -> Result<Array> {
        ensure!(
            levels.element_type() == self.element_type(),
            "the array must hold {}, not {}",
            self.element_type(),
            levels.element_type()
        );
        let levels = Constant::from(levels.clone());
        let values = levels.floats().unwrap_or_default().into_iter().map(|level| self.value(level) as f32);
        Array::new(levels.shape(), values.collect())
    }
}
