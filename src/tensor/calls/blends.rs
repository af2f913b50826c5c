//! Finds the linear resizes of integers behind a tensor, so that their rounding can be put off or counted.

use melior::ir::Value;

use crate::Result;
use crate::attributes::ResizeMode;
use crate::mlir::ir;
use crate::ops::{ConstShapeOperationRef, RescaleOperationRef, ResizeOperationRef};
use crate::tensor::Tensor;
use crate::tensor::core::handle::Source;
use crate::tensor::core::layout::inverse;
use crate::types::TensorType;

pub enum Blends<'c> {
    /// There is one, and the tensor is its `sums` over its `weights`, rounded.
    Last { sums: Tensor<'c>, weights: f64 },
    /// There are this many, and each has rounded.
    Rounded(usize),
}

impl<'c> Tensor<'c> {
    /// Follows the first operands back to `input`.
    pub(crate) fn blends_since(&self, input: &Self) -> Result<Blends<'c>> {
        let order = self.waiting_order().map_or_else(|| (0..self.rank()).collect(), <[_]>::to_vec);
        let stored = self.transposed(&inverse(&order))?;
        let (Some(last), Some(first)) = (stored.underlying_value(), input.underlying_value()) else {
            return Ok(Blends::Rounded(0));
        };
        let earlier = |value: &Value<'c, 'c>| ir::operands(ir::defining_operation(*value)?).next();
        let since = std::iter::successors(Some(last), earlier).take_while(|&value| value != first);
        let count = since.filter_map(blend).count();
        Ok(match (blend(last), stored.source()) {
            (Some((sums, weights)), Source::Emitted(_)) if count == 1 => {
                let element = TensorType::try_from(ir::type_of(sums))?.element_type();
                let sums = Self::new(
                    self.graph(),
                    &self.graph().scope(),
                    element,
                    stored.dimensions(),
                    Source::Emitted(sums),
                );
                Blends::Last { sums: sums.transposed(&order)?, weights }
            }
            _ => Blends::Rounded(count),
        })
    }

    fn underlying_value(&self) -> Option<Value<'c, 'c>> {
        match self.source() {
            Source::Emitted(value) | Source::Transposed(value, _) | Source::Reshaped(value) => Some(*value),
            Source::ReshapedTranspose(input) => input.underlying_value(),
            Source::Constant(_) => Some(self.emitted()),
            Source::Sizes(_) | Source::Empty => None,
        }
    }
}

/// The sums and their total weight, if `value` is their quotient.
fn blend<'c>(value: Value<'c, 'c>) -> Option<(Value<'c, 'c>, f64)> {
    let sums = RescaleOperationRef::new(ir::defining_operation(value)?)?.input().ok()?;
    let resize = ResizeOperationRef::new(ir::defining_operation(sums)?)?;
    let scale =
        ConstShapeOperationRef::new(ir::defining_operation(resize.scale().ok()?)?)?.properties().ok()?.values;
    (resize.properties().ok()?.mode == ResizeMode::Bilinear).then(|| (sums, (scale[0] * scale[2]) as f64))
}
