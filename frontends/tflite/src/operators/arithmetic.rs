//! Element by element.

use anyhow::{Result, bail};
use melior_tosa::quantized::{Quantization, Quantized};
use melior_tosa::{ElementType, Tensor};

use super::{Outputs, one, plain, real};
use crate::node::{Node, Value};

type Binary<T> = fn(&T, &T) -> melior_tosa::Result<T>;

fn applied<'c>(
    value: Value<'c>,
    function: &dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    match value {
        Value::Plain(tensor) => plain(function(&tensor)),
        Value::Real(input) => real(input.map(function)),
    }
}

pub fn unary<'c>(
    node: &Node<'c, '_>,
    function: &dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    applied(node.value(0)?, function)
}

pub fn gelu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    super::tables::tabulated(node, if node.flag(0)? { &Tensor::gelu_tanh } else { &Tensor::gelu }, None)
}

pub fn leaky_relu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let alpha = node.option(0, 0.0)?;
    unary(node, &|x| x.leaky_relu(alpha))
}

pub fn clamped(value: Value<'_>, min: f64, max: f64) -> Outputs<'_> {
    match value {
        Value::Plain(tensor) => plain(tensor.clamp(min, max)),
        Value::Real(input) => real(input.clamp(min, max)),
    }
}

/// Applies the activation that option `field` names.
pub fn activated<'c>(node: &Node<'c, '_>, field: u16, value: Value<'c>) -> Outputs<'c> {
    let activation = node.option(field, 0u8)?;
    match activation {
        0 => one(value),
        1 => clamped(value, 0.0, f64::INFINITY),
        2 => clamped(value, -1.0, 1.0),
        3 => clamped(value, 0.0, 6.0),
        _ => bail!("its fused activation {activation} is not supported"),
    }
}

pub fn binary<'c>(
    node: &Node<'c, '_>,
    on_tensors: Binary<Tensor<'c>>,
    on_reals: Binary<Quantized<'c>>,
) -> Result<Value<'c>> {
    Ok(match node.value(0)? {
        Value::Plain(left) => Value::Plain(on_tensors(&left, &node.tensor(1)?)?),
        Value::Real(left) => Value::Real(on_reals(&left, &node.real(1)?)?),
    })
}

/// LiteRT compares integers, whatever they stand for.
pub fn chosen<'c>(
    node: &Node<'c, '_>,
    on_tensors: Binary<Tensor<'c>>,
    on_reals: Binary<Quantized<'c>>,
) -> Outputs<'c> {
    if !node.is_quantized(0)? {
        return plain(on_tensors(&node.tensor(0)?, &node.tensor(1)?));
    }
    let integers = |input| anyhow::Ok(node.real(input)?.reinterpret(node.output().quantization()?)?);
    real(on_reals(&integers(0)?, &integers(1)?))
}

pub fn squared_difference<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    match binary(node, |left, right| left.sub(right), Quantized::sub)? {
        Value::Plain(difference) => plain(difference.pow(2)),
        Value::Real(difference) => real(difference.mul(&difference)),
    }
}

pub fn add_all<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let mut others = 1..node.operator.inputs.len();
    one(match node.value(0)? {
        Value::Plain(first) => {
            Value::Plain(others.try_fold(first, |sum, input| anyhow::Ok(sum.add(node.tensor(input)?)?))?)
        }
        Value::Real(first) => {
            Value::Real(others.try_fold(first, |sum, input| anyhow::Ok(sum.add(&node.real(input)?)?))?)
        }
    })
}

pub fn floor_div<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (left, right) = (node.raw(0)?, node.raw(1)?);
    plain(if left.element_type().is_float() {
        left.div(right)?.floor()
    } else {
        // The two remainders differ where a division towards zero rounds up.
        let is_rounded_up = left.fmod(&right)?.equal(left.modulo(&right)?)?.not()?;
        left.div(right)?.sub(is_rounded_up.cast(left.element_type())?)
    })
}

pub fn compared<'c>(node: &Node<'c, '_>, compare: Binary<Tensor<'c>>) -> Outputs<'c> {
    let Value::Real(left) = node.value(0)? else { return plain(compare(&node.tensor(0)?, &node.tensor(1)?)) };
    // Integers so fine that only a difference of nothing becomes 0.
    let finest = left.quantization()?.scale().min(node.real(1)?.quantization()?.scale()) / 256.0;
    let difference =
        left.sub(&node.real(1)?)?.requantize(Quantization::new(ElementType::I8, finest, 0)?)?.levels()?;
    plain(compare(&difference, &node.graph().constant(&[], &[0i8])?))
}

pub fn select<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let mut condition = node.tensor(0)?;
    let rank = node.sizes(1)?.len() as i64;
    if node.operator.name == "SELECT" && condition.rank() == 1 {
        condition = condition.unsqueeze(&(1..rank).collect::<Vec<_>>())?;
    }
    plain(condition.select(&node.raw(1)?, node.raw(2)?))
}

pub fn zeros_like<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    plain(node.graph().constant(&[], &[0])?.cast(node.output().element_type()?)?.expand_to(&node.sizes(0)?))
}

pub fn cast<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    plain(node.raw(0)?.cast(node.output().element_type()?))
}
