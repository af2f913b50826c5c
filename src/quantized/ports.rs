//! Quantized inputs and outputs.

use super::{Quantization, Quantized};
use crate::mlir::function::Marks;
use crate::{Graph, Output, Result, Size};

/// What the model has in the place of a quantized input or output. The module records it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// The same integers.
    Levels,
    /// Floats, so that the module's caller must quantize or dequantize them.
    Floats,
}

impl<'c> Graph<'c> {
    /// Adds an input of integers, whose scale and zero point the module records.
    #[track_caller]
    pub fn quantized_input(
        &self,
        name: &str,
        quantization: Quantization,
        sizes: &[Size],
        origin: Origin,
    ) -> Result<Quantized<'c>> {
        self.call("quantized_input", || {
            let integers = self.symbolic_input(name, quantization.element_type(), sizes)?;
            if let Some(input) = self.0.inputs.borrow_mut().last_mut() {
                input.marks = Marks {
                    quantization: Some((quantization.scale(), quantization.zero_point())),
                    stands_for_floats: origin == Origin::Floats,
                    ..input.marks.clone()
                };
            }
            Quantized::new(&integers, quantization)
        })
    }
}

impl<'c> Output<'c> {
    /// An output of integers, whose scale and zero point the module records.
    #[track_caller]
    pub fn quantized(name: &str, value: &Quantized<'c>, origin: Origin) -> Result<Self> {
        let (quantization, integers) =
            value.call("output", &[], || Ok((value.quantization()?, value.levels()?)))?;
        let plain = Self::new(name, &integers);
        let quantization = Some((quantization.scale(), quantization.zero_point()));
        Ok(Self {
            marks: Marks { quantization, stands_for_floats: origin == Origin::Floats, ..plain.marks },
            ..plain
        })
    }
}
