//! The integer form of each op that is a step by itself.

use super::{Emitter, Value};
use crate::error::{ensure, error};
use crate::quantized::Quantized;
use crate::quantized::choices::Relation;
use crate::quantized::pass::network::{Id, MASK_UNIT, Move, Op, Pointwise, Reduction};
use crate::{Result, Size, Tensor};

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn own(&self, id: Id) -> Result<Value<'c>> {
        let network = &self.plan.network;
        let inputs = &network[id].inputs;
        Ok(match self.op(id) {
            Op::Input(index) => self.input(id, index)?,
            Op::Constant => {
                let constant = network[id].tensor.as_constant().expect("the node is a constant");
                let tensor = self.graph.constant_from(constant.clone())?;
                match self.measured(id) {
                    Some(own) => Value::Real(Quantized::exact(own.rounded_constant(&tensor)?, own)),
                    None => Value::Plain(tensor),
                }
            }
            _ if !inputs.iter().any(|&input| network[input].is_float()) => self.on_integers(id)?,
            Op::Pointwise(Pointwise::Compare(relation)) => {
                Value::Plain(self.comparison(relation, [inputs[0], inputs[1]])?)
            }
            Op::Pointwise(Pointwise::Cast(element)) => {
                Value::Plain(self.rounded_to_integers(inputs[0], element)?)
            }
            Op::ArgMax(axis) => {
                Value::Plain(self.real(inputs[0])?.ranking(axis)?.argmax().axis(axis).keepdims(false).call()?)
            }
            op => Value::Real(self.on_floats(id, op)?),
        })
    }

    fn on_floats(&self, id: Id, op: Op<'c, '_>) -> Result<Quantized<'c>> {
        let network = &self.plan.network;
        let inputs = &network[id].inputs;
        let real = |position: usize| self.real(inputs[position]);
        let picked = |position: usize| self.picked(inputs[position]);
        match op {
            Op::Pointwise(op) => self.pointwise(id, op),
            Op::Move(motion) => self.moved(&real(0)?, &motion, inputs.get(1)),
            Op::Pad(pads) => {
                let fill = network[inputs[1]]
                    .number
                    .ok_or_else(|| error!(Unsupported, "its padding must be a constant"))?;
                let amounts: Vec<_> =
                    [0, 1].iter().flat_map(|&side| pads.iter().map(move |pair| pair[side])).collect();
                // The least float stands for minus infinity, beside a maximum.
                real(0)?.pad(&amounts, if fill.abs() < 1e30 { fill } else { fill * f64::INFINITY })
            }
            Op::Concat(axis) => {
                let parts = (0..inputs.len()).map(picked).collect::<Result<Vec<_>>>()?;
                Quantized::concat(&parts.iter().collect::<Vec<_>>(), axis as i64)
            }
            Op::Scatter => {
                let indices = self.plain(inputs[1])?;
                Quantized::picking(&[&picked(0)?, &picked(2)?], move |both| {
                    both[0].with_rows_at(&indices, &both[1])
                })
            }
            Op::Blend(resize) => real(0)?.rearrange(|integers, _| {
                let share = [resize.weights().recip()];
                resize.apply(integers)?.rescale().scale(&share).output_type(integers.element_type()).call()
            }),
            Op::AvgPool(window) => {
                let image = real(0)?.transpose(&[0, 3, 1, 2])?;
                let pool =
                    image.avg_pool().kernel_shape(&window.kernel).pads(&window.pads).strides(&window.strides);
                pool.call()?.transpose(&[0, 2, 3, 1])
            }
            Op::Reduce(Reduction::Mean, axes) => real(0)?.reduce_mean(&axes),
            Op::Reduce(Reduction::Max, axes) => real(0)?.reduce_max(&axes),
            Op::Reduce(Reduction::Min, axes) => {
                real(0)?.rearrange(|integers, _| integers.reduce_min().axes(&axes).call())
            }
            Op::Reduce(Reduction::Sum, axes) => self.bounded(id, real(0)?.reduce_sum(&axes)?, || {
                let count = known(network.count_along(inputs[0], &axes))? as f64;
                Ok(real(0)?.range()?.map(|end| end * count))
            }),
            Op::MatMul => self.bounded(id, real(0)?.matmul(&real(1)?)?, || {
                let count = known(network.count_along(inputs[0], &[2]))? as f64;
                let largest = count * real(0)?.magnitude()? * real(1)?.magnitude()?;
                Ok([-largest, largest])
            }),
            Op::Softmax(axis) => {
                let is_hidden = inputs.get(1).map(|&mask| self.plain(mask)).transpose()?;
                // With samples, the report shows what such scores do.
                ensure!(
                    kind = Unsupported,
                    is_hidden.is_none() || self.has_samples() || real(0)?.magnitude()? < MASK_UNIT / 2.0,
                    "the softmax's input can be as large as its mask, so the mask cannot be told apart"
                );
                real(0)?.masked_softmax(axis, 1.0, is_hidden.as_ref())
            }
            Op::Normalize { axes, factor, epsilon } => {
                real(0)?.normalized(&axes, known(network.count_along(inputs[0], &axes))?, factor, epsilon)
            }
            Op::Prelu => real(0)?.prelu(&real(1)?),
            _ => Err(error!(Unsupported, "it has no integer form")),
        }
    }

    fn pointwise(&self, id: Id, op: Pointwise) -> Result<Quantized<'c>> {
        let inputs = &self.plan.network[id].inputs;
        let real = |position: usize| self.real(inputs[position]);
        let picked = |position: usize| self.picked(inputs[position]);
        match op {
            Pointwise::Add => real(0)?.add(&real(1)?),
            Pointwise::Sub => real(0)?.sub(&real(1)?),
            Pointwise::Mul => real(0)?.mul(&real(1)?),
            Pointwise::Div if let Value::Plain(divisor) = self.value(inputs[1]) => {
                real(0)?.mul(&Quantized::from_floats(&divisor.reciprocal()?)?)
            }
            Pointwise::Div => self.bounded(id, real(0)?.div(&real(1)?)?, || {
                let (dividend, [least, greatest]) = (real(0)?.magnitude()?, real(1)?.range()?);
                let largest = dividend / least.max(-greatest).max(real(1)?.finest()?.scale());
                Ok([-largest, largest])
            }),
            Pointwise::Maximum => picked(0)?.maximum(&picked(1)?),
            Pointwise::Minimum => picked(0)?.minimum(&picked(1)?),
            Pointwise::Clamp(least, greatest) => real(0)?.clamp(least, greatest),
            Pointwise::Select => {
                let condition = self.plain(inputs[0])?;
                Quantized::picking(&[&picked(1)?, &picked(2)?], move |both| {
                    condition.select(&both[0], &both[1])
                })
            }
            _ => Err(error!(Unsupported, "it has no integer form")),
        }
    }

    pub(super) fn moved(
        &self,
        value: &Quantized<'c>,
        motion: &Move,
        indices: Option<&Id>,
    ) -> Result<Quantized<'c>> {
        match motion {
            Move::Reshape(sizes) => value.reshape_to(sizes),
            Move::Transpose(order) => {
                value.transpose(&order.iter().map(|&axis| axis as i64).collect::<Vec<_>>())
            }
            &Move::Reverse(axis) => value.moved(move |integers| integers.reversed(axis)),
            _ => {
                let indices = indices.map(|&indices| self.plain(indices)).transpose()?;
                value.rearrange(|integers, _| motion.apply(integers, indices.as_ref()))
            }
        }
    }

    fn comparison(&self, relation: Relation, inputs: [Id; 2]) -> Result<Tensor<'c>> {
        let real = |id: Id| {
            let value = self.real(id)?;
            ensure!(
                kind = Unsupported,
                self.has_samples() || value.is_exact(),
                "a rounding before this comparison could change its result; its inputs need scales of their own"
            );
            Ok(value)
        };
        match inputs.map(|id| self.value(id)) {
            [_, Value::Plain(bound)] => real(inputs[0])?.compared_with_constant(relation, bound, false),
            [Value::Plain(bound), _] => real(inputs[1])?.compared_with_constant(relation, bound, true),
            _ => real(inputs[0])?.compared(relation, &real(inputs[1])?),
        }
    }
}

fn known(count: Size) -> Result<i64> {
    count.known().ok_or_else(|| error!(Unsupported, "in integers, it needs the size {count} to be fixed"))
}
