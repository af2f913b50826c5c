//! Shape ops as sizes.

use melior::ir::{OperationRef, Value};

use super::import::Importer;
use crate::check::known_values;
use crate::error::error;
use crate::mlir::attribute::FromAttribute;
use crate::mlir::cache::Cache;
use crate::mlir::ir;
use crate::tensor::core::size::{Shape, numbers};
use crate::{Result, Size};

impl<'c, 'm> Importer<'c, 'm> {
    pub fn sizes(&self, shape: Value) -> Result<Shape> {
        self.shapes.get(&ir::id(shape)).cloned().ok_or_else(needs_fixed_sizes)
    }

    pub fn shape(&mut self, operation: OperationRef<'c, 'm>) -> Result<()> {
        let result = ir::first_result(operation);
        let operands: Vec<_> = ir::operands(operation).collect();
        let pairwise = |combine: fn(Size, Size) -> Size| -> Result<Shape> {
            let pairs = self.sizes(operands[0])?.into_iter().zip(self.sizes(operands[1])?);
            Ok(pairs.map(|(left, right)| combine(left, right)).collect())
        };
        let sizes = match ir::name_of(operation) {
            "tosa.dim" => {
                let axis = ir::attribute(operation, "axis").and_then(i64::from_attribute).unwrap_or_default();
                Shape::from_elem(self.network[self.node(operands[0])?].tensor.size(axis)?, 1)
            }
            "tosa.concat_shape" => {
                let parts = operands.iter().map(|&part| self.sizes(part)).collect::<Result<Vec<_>>>()?;
                parts.into_iter().flatten().collect()
            }
            "tosa.add_shape" => pairwise(|left, right| left + right)?,
            "tosa.sub_shape" => pairwise(|left, right| left - right)?,
            "tosa.mul_shape" => pairwise(|left, right| left * right)?,
            "tosa.div_floor_shape" => pairwise(|left, right| left / right)?,
            "tosa.div_ceil_shape" => pairwise(Size::div_ceil)?,
            "tosa.mod_shape" => pairwise(|left, right| left % right)?,
            "tosa.min_shape" => pairwise(Size::min)?,
            "tosa.max_shape" => pairwise(Size::max)?,
            _ => {
                let known = known_values(&Cache::of_operation(operation), result)?;
                numbers(
                    &known
                        .filter(|sizes| !sizes.contains(&crate::types::DYNAMIC))
                        .ok_or_else(needs_fixed_sizes)?,
                )
            }
        };
        self.shapes.insert(ir::id(result), sizes);
        Ok(())
    }
}

pub fn needs_fixed_sizes() -> crate::Error {
    error!(Unsupported, "in integers, this needs fixed sizes")
}
