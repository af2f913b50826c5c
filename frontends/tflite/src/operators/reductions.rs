//! Along axes.

use anyhow::bail;
use melior_tosa::tensor::Reduction;

use super::{Outputs, plain, real};
use crate::converter::Value;
use crate::node::Node;

pub fn reduce<'c>(node: &Node<'c, '_>, reduction: Reduction) -> Outputs<'c> {
    let rank = node.sizes(0)?.len() as i64;
    let keeps_axes = node.flag(0)?;
    let mut axes: Vec<_> =
        node.integers(1)?.into_iter().map(|axis| if axis < 0 { axis + rank } else { axis }).collect();
    axes.sort_unstable();
    axes.dedup();
    let input = match node.value(0)? {
        Value::Plain(tensor) => {
            return plain(tensor.reduce(reduction).axes(&axes).keepdims(keeps_axes).call());
        }
        Value::Real(input) => input,
    };
    let kept = match reduction {
        Reduction::Mean => input.reduce_mean(&axes)?,
        Reduction::Sum => input.reduce_sum(&axes)?,
        Reduction::Max => input.reduce_max(&axes)?,
        Reduction::Min => input.rearrange(|levels, _| levels.reduce_min().axes(&axes).call())?,
        _ => bail!("it is not supported on quantized tensors"),
    };
    let sizes = (0..).zip(kept.sizes()).filter(|(axis, _)| keeps_axes || !axes.contains(axis));
    real(kept.reshape_to(&sizes.map(|(_, size)| size).collect::<Vec<_>>()))
}

pub fn search<'c>(node: &Node<'c, '_>, is_for_maximum: bool) -> Outputs<'c> {
    let input = if node.is_quantized(0)? { node.real(0)?.levels()? } else { node.tensor(0)? };
    let axis = node.integer(1)?;
    let found = if is_for_maximum {
        input.argmax().axis(axis).keepdims(false).call()
    } else {
        input.argmin().axis(axis).keepdims(false).call()
    };
    plain(found?.cast(node.output().element_type()?))
}

pub fn top_k<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = if node.is_quantized(0)? { node.real(0)?.levels()? } else { node.tensor(0)? };
    let best = input.top_k(node.integer(1)?).call()?;
    Ok(vec![Value::Plain(best.values), Value::Plain(best.positions)])
}

pub fn running_sum<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    plain(
        node.tensor(0)?
            .accumulate(Reduction::Sum)
            .axis(node.integer(1)?)
            .exclusive(node.flag(0)?)
            .reverse(node.flag(1)?)
            .call(),
    )
}

pub fn softmax<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let beta = node.option(0, 0f32)?;
    match node.value(0)? {
        Value::Plain(tensor) => plain(tensor.mul(beta)?.softmax(-1)),
        Value::Real(input) => real(input.softmax(-1, beta.into())),
    }
}

pub fn l2_normalization<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    const LEAST_NORM: f32 = 1e-6;
    let input = node.tensor(0)?;
    let result = input.div(input.reduce(Reduction::L2).axes(&[-1]).call()?.maximum(LEAST_NORM)?)?;
    super::arithmetic::activated(node, 0, Value::Plain(result))
}
