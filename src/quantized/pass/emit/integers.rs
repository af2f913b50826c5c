//! Between the model's floats and its own integers.

use super::{Emitter, Value};
use crate::error::ensure;
use crate::passes::ranges::Ranges;
use crate::quantized::accuracy::Accuracy;
use crate::quantized::pass::network::{Id, Move, Op, Pointwise};
use crate::quantized::pass::plan::{Integers, Stated};
use crate::quantized::{Quantization, Quantized};
use crate::{ElementType, Result, Tensor};

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn quantize(&self, input: Id, stated: Stated) -> Result<Quantized<'c>> {
        let (target, [least, greatest]) = (stated.quantization()?, stated.range());
        let mut value = self.picked(input)?;
        if stated.as_it_is().is_none() || stated.bounds != <[i64; 2]>::from(stated.integers.element.range()) {
            value = value.clamp(least, greatest)?;
        }
        if self.has_samples() { value.rounded_as_measured(target) } else { value.requantize(target) }
    }

    /// With a scale of 1.
    pub(super) fn dequantize(&self, input: Id, integers: Integers) -> Result<Quantized<'c>> {
        let Integers { element, zero_point } = integers;
        if let Value::Stated(value, stated) = self.value(input)
            && stated.integers == integers
        {
            return value
                .reinterpret(value.quantization.with_scale(value.quantization.scale() / stated.scale)?);
        }
        let tensor = self.plain(input)?.retyped(element);
        if let Ok(quantization) = Quantization::new(element, 1.0, zero_point) {
            return Quantized::new(&tensor, quantization);
        }
        let wide = tensor.cast(ElementType::I32)?;
        let wide = if zero_point == 0 { wide } else { wide.sub(zero_point)? };
        let bounds = Ranges::of_value(wide.emitted());
        let range = (bounds.magnitude() < 1 << 17).then_some([bounds.least as f64, bounds.greatest as f64]);
        if bounds.magnitude() < 1 << 15 {
            return Quantized::new(
                &wide.cast(ElementType::I16)?,
                Quantization::new(ElementType::I16, 1.0, 0)?,
            );
        }
        let like = Quantized::exact(wide.clone(), Quantization::new(ElementType::I16, 1.0, 0)?);
        like.of_sums(wide, 1.0, range, Accuracy::stated(like.quantization))
    }

    /// A node of integers or bools, which are signless.
    pub(super) fn plain(&self, id: Id) -> Result<Tensor<'c>> {
        let (value, stated) = match self.value(id) {
            Value::Plain(tensor) => return Ok(tensor.clone()),
            Value::Stated(value, stated) => (value, stated),
            Value::Real(_) => unreachable!("the node holds no floats"),
        };
        let element = stated.integers.element.signless();
        if stated.as_it_is().is_some() {
            return Ok(value.levels()?.retyped(element));
        }
        let integers =
            value.widened(value.quantization.scale() / stated.scale)?.add(stated.integers.zero_point)?;
        integers.clamp(stated.bounds[0] as f64, stated.bounds[1] as f64)?.cast(element)
    }

    /// An op whose inputs hold no floats. Moves keep what is known of stated integers.
    pub(super) fn on_integers(&self, id: Id) -> Result<Value<'c>> {
        let (node, op) = (&self.plan.network[id], self.op(id));
        let first = node.inputs.first().map(|&first| self.value(first));
        match (&op, first) {
            (Op::Move(motion), Some(Value::Stated(value, stated)))
                // The maximum of signless integers is that of signed ones.
                if !(matches!(motion, Move::MaxPool(_)) && stated.integers.element.is_unsigned()) =>
            {
                Ok(Value::Stated(self.moved(value, motion, node.inputs.get(1))?, *stated))
            }
            (Op::Pointwise(Pointwise::Xor), Some(Value::Stated(value, stated)))
                if stated.integers.element.bits() == 8
                    && self.plan.network.with_number(id, Pointwise::Xor).is_some_and(|(_, bits)| bits == -128.0) =>
            {
                let flipped = stated.flipped();
                Ok(Value::Stated(Quantized::exact(value.integers.clone(), flipped.quantization()?), flipped))
            }
            _ => {
                let inputs = node.inputs.iter().map(|&input| self.plain(input)).collect::<Result<Vec<_>>>()?;
                Ok(Value::Plain(op.apply(&self.graph, &inputs)?))
            }
        }
    }

    /// The nearest integers to floats.
    pub(super) fn rounded_to_integers(&self, input: Id, element: ElementType) -> Result<Tensor<'c>> {
        let value = self.real(input)?;
        ensure!(
            kind = Unsupported,
            self.has_samples()
                || value.is_exact()
                || value.table.as_ref().is_some_and(|table| table.doubt == 0.0),
            "a rounding before this cast could change its result; its input needs a scale of its own"
        );
        let value = value.operand()?;
        let (least, greatest) = element.range();
        let integers = value.widened(value.quantization.scale())?;
        if element.bits() < 32 { integers.clamp(least as f64, greatest as f64)? } else { integers }
            .cast(element)
    }
}
