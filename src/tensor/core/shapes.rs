//! Sizes as `!tosa.shape` values.

use melior::ir::{Operation, Value};

use super::graph::{Graph, Key, Scope};
use super::size::{Operator, Size, Step, all_known};
use crate::Result;
use crate::ops::*;
use crate::types::DYNAMIC;
use crate::types::sizes::Sizes;

impl<'c> Graph<'c> {
    /// Returns a `!tosa.shape` of these values, as an operand for a generated builder.
    #[track_caller]
    pub fn shape(&self, values: &[i64]) -> Result<Value<'c, '_>> {
        self.call("shape", || self.inferring_shape(values))
    }

    /// With -1 for a dynamic size.
    pub(crate) fn inferring_shape(&self, values: &[i64]) -> Result<Value<'c, 'c>> {
        self.known_shape(values.iter().map(|&value| if value == DYNAMIC { -1 } else { value }).collect())
    }

    /// Like [`shape`](Self::shape), for sizes that may be symbolic.
    #[track_caller]
    pub fn symbolic_shape(&self, sizes: &[Size]) -> Result<Value<'c, '_>> {
        self.call("symbolic_shape", || self.shape_here(&self.admit_sizes(sizes)?))
    }

    pub(crate) fn shape_here(&self, sizes: &[Size]) -> Result<Value<'c, 'c>> {
        self.shape_in(&self.scope(), sizes)
    }

    /// A body cannot take a shape from outside, so each works out its own.
    pub(crate) fn shape_in(&self, scope: &Scope<'c>, sizes: &[Size]) -> Result<Value<'c, 'c>> {
        if let Some(values) = all_known(sizes) {
            return self.known_shape(values);
        }
        let context = self.context();
        let location = self.location();
        self.share(Key::ComputedShape(sizes.into()), scope, || {
            let &[size] = sizes else {
                // MLIR joins only shapes of one length.
                let parts =
                    sizes.iter().map(|&size| self.shape_in(scope, &[size])).collect::<Result<Vec<_>>>()?;
                return Ok(ConcatShapeOperation::builder(context, location)
                    .input(&parts)
                    .try_build()?
                    .into());
            };
            match size.step() {
                Step::Binary(operator, left, right) => self.shape_operation(scope, operator, left, right),
                Step::Symbol(symbol) => {
                    let origin = self.origin(symbol);
                    let builder = DimOperation::builder(context, location).input_1(origin.value);
                    Ok(builder.with_axis(origin.axis as i32).try_build()?.into())
                }
                Step::Number(_) => unreachable!("a number is a known shape"),
            }
        })
    }

    fn known_shape(&self, values: Sizes) -> Result<Value<'c, 'c>> {
        let make = || Ok(ConstShapeOperation::from_slice(self.context(), self.location(), &values)?.into());
        self.share(Key::KnownShape(values.clone()), &self.0.root, make)
    }

    fn shape_operation(
        &self,
        scope: &Scope<'c>,
        operator: Operator,
        left: Size,
        right: Size,
    ) -> Result<Operation<'c>> {
        let value = |size| self.shape_in(scope, &[size]);
        macro_rules! make {
            ($operation:ident, $left:expr, $right:expr) => {
                Operation::from(
                    $operation::builder(self.context(), self.location())
                        .input_1($left)
                        .input_2($right)
                        .try_build()?,
                )
            };
        }
        Ok(match operator {
            Operator::Add => make!(AddShapeOperation, value(left)?, value(right)?),
            Operator::Sub => make!(SubShapeOperation, value(left)?, value(right)?),
            Operator::Mul => make!(MulShapeOperation, value(left)?, value(right)?),
            Operator::Min => make!(MinShapeOperation, value(left)?, value(right)?),
            Operator::Max => make!(MaxShapeOperation, value(left)?, value(right)?),
            // The larger one, unless the other is 0.
            Operator::Broadcast => {
                make!(MulShapeOperation, value(left.max(right))?, value(left.min(right).min(1))?)
            }
            Operator::Div if left.least() >= 0 => make!(DivFloorShapeOperation, value(left)?, value(right)?),
            // TOSA divides only what is not negative.
            Operator::Div => {
                let above = scope.add_one(make!(DivFloorShapeOperation, value(left.max(0))?, value(right)?));
                let below =
                    scope.add_one(make!(DivCeilShapeOperation, value((-left).max(0))?, value(right)?));
                make!(SubShapeOperation, above, below)
            }
        })
    }
}
