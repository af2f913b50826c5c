//! Data movement.

use anyhow::{Result, ensure};
use melior_tosa::quantized::Quantized;
use melior_tosa::tensor::{DepthToSpaceMode, PadMode};
use melior_tosa::{Size, Tensor};
use tosa_frontend::problems::library_error;

use super::{Outputs, arithmetic, one, plain, real};
use crate::converter::Held;
use crate::node::{Node, Value};

pub const TO_CHANNELS_FIRST: [i64; 4] = [0, 3, 1, 2];
pub const TO_CHANNELS_LAST: [i64; 4] = [0, 2, 3, 1];

/// Applies a call that keeps the meaning of integers. It also gets the one that stands for 0.
pub fn rearranged<'c>(
    node: &Node<'c, '_>,
    input: usize,
    work: &dyn Fn(&Tensor<'c>, i32) -> Result<Tensor<'c>>,
) -> Result<Held<'c>> {
    let value = match node.held(input)? {
        Held::Real(value) if node.is_quantized(input)? => value,
        Held::Complex([real, imaginary]) => {
            return Ok(Held::Complex([work(&real, 0)?, work(&imaginary, 0)?]));
        }
        _ => {
            let zero_point = node.declaration(input)?.zero_points.first().filter(|_| node.output().is_wide());
            return Ok(Held::Plain(work(&node.raw(input)?, zero_point.map_or(0, |&zero| zero as i32))?));
        }
    };
    let result = value.rearrange(|integers, zero| work(integers, zero).map_err(library_error))?;
    // LiteRT copies the integers, whatever the output says that they stand for.
    Ok(Held::Real(if node.operator.outputs.len() == 1 {
        result.reinterpret(node.output().quantization()?)?
    } else {
        result
    }))
}

pub fn moved<'c>(
    node: &Node<'c, '_>,
    input: usize,
    work: &dyn Fn(&Tensor<'c>) -> Result<Tensor<'c>>,
) -> Outputs<'c> {
    Ok(vec![rearranged(node, input, &|tensor, _| work(tensor))?])
}

fn sizes(values: &[i64]) -> Vec<Size> {
    values.iter().map(|&value| value.into()).collect()
}

pub fn reshape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let is_given = node.has(1) && node.sizes(1)?.len() == 1;
    let mut shape = if is_given { node.size_list(1)? } else { sizes(&node.ints(0)?) };
    // Old converters write this for a scalar.
    if !is_given && shape == [0] {
        shape.clear();
    }
    moved(node, 0, &|x| Ok(x.reshape_to(&shape)?))
}

fn joined<'c>(node: &Node<'c, '_>, axis: i64, is_new: bool) -> Result<Value<'c>> {
    let inputs = 0..node.operator.inputs.len();
    let lifted = |tensor: &Tensor<'c>| if is_new { tensor.unsqueeze(&[axis]) } else { Ok(tensor.clone()) };
    if node.is_quantized(0)? {
        let parts = inputs
            .map(|input| Ok(node.real(input)?.rearrange(|integers, _| lifted(integers))?))
            .collect::<Result<Vec<_>>>()?;
        return Ok(Value::Real(Quantized::concat(&parts.iter().collect::<Vec<_>>(), axis)?));
    }
    let parts = inputs.map(|input| Ok(lifted(&node.tensor(input)?)?)).collect::<Result<Vec<_>>>()?;
    Ok(Value::Plain(Tensor::concat(&parts, axis)?))
}

pub fn concatenation<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    arithmetic::activated(node, 1, joined(node, node.int(0)?, false)?)
}

pub fn pack<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(joined(node, node.int(1)?, true)?)
}

/// From a pair for each axis to all that come before, then all that come after.
fn amounts(node: &Node, input: usize) -> Result<Vec<i64>> {
    let pairs = node.integers(input)?;
    ensure!(
        pairs.len() % 2 == 0 && pairs.iter().all(|&amount| amount >= 0),
        "its amounts must be pairs that are not negative"
    );
    Ok(pairs.iter().step_by(2).chain(pairs.iter().skip(1).step_by(2)).copied().collect())
}

pub fn pad<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let pads = amounts(node, 1)?;
    let Value::Real(input) = node.value(0)? else {
        let value = node.has(2).then(|| node.tensor(2)).transpose()?;
        return plain(node.tensor(0)?.pad().pads(&pads).maybe_constant_value(value.as_ref()).call());
    };
    let quantization = input.quantization()?;
    let integer = if node.has(2) { node.integer(2)? - i64::from(quantization.zero_point()) } else { 0 };
    real(input.pad(&sizes(&pads), integer as f64 * quantization.scale()))
}

pub fn mirror_pad<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let pads = amounts(node, 1)?;
    if !node.flag(0)? {
        return moved(node, 0, &|x| Ok(x.pad().pads(&pads).mode(PadMode::Reflect).call()?));
    }
    moved(node, 0, &|x| {
        ensure!(pads.len() == 2 * x.rank(), "it has {} amounts for {} axes", pads.len(), x.rank());
        // This mirror repeats the outermost element.
        (0..x.rank()).try_fold(x.clone(), |inner, axis| {
            let before = pads[axis];
            let after = pads[x.rank() + axis];
            let axis = axis as i64;
            let mirrored = super::slices::reversed(&inner, &[axis])?;
            let parts = [
                mirrored.narrow(axis, inner.size(axis)? - before, before)?,
                inner,
                mirrored.narrow(axis, 0, after)?,
            ];
            Ok(Tensor::concat(&parts.each_ref(), axis)?)
        })
    })
}

pub fn blocks<'c>(
    node: &Node<'c, '_>,
    call: fn(&Tensor<'c>, usize, DepthToSpaceMode) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    moved(node, 0, &|x| {
        Ok(call(&x.transpose(&TO_CHANNELS_FIRST)?, node.count(0)?, DepthToSpaceMode::Dcr)?
            .transpose(&TO_CHANNELS_LAST)?)
    })
}

/// The block along each spatial axis, and the order that puts a block's axes before the batch.
fn block_layout(node: &Node) -> Result<(Vec<i64>, Vec<i64>)> {
    let block = node.integers(1)?;
    let rank = node.sizes(0)?.len();
    ensure!(
        block.len() + 2 == rank && block.iter().all(|&size| size > 0),
        "a block of {block:?} does not fit rank {rank}"
    );
    let spatial = 0..block.len() as i64;
    let order = spatial
        .clone()
        .map(|axis| 2 * axis + 2)
        .chain([0])
        .chain(spatial.map(|axis| 2 * axis + 1))
        .chain([2 * block.len() as i64 + 1]);
    let order = order.collect();
    Ok((block, order))
}

pub fn space_to_batch<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (block, order) = block_layout(node)?;
    let pads = amounts(node, 2)?;
    Ok(vec![rearranged(node, 0, &|x, zero| {
        let padded = x
            .pad()
            .pads(&pads)
            .axes(&(1..=block.len() as i64).collect::<Vec<_>>())
            .zero_point(zero)
            .call()?;
        let own = padded.sizes();
        let channels = padded.size(-1)?;
        let cells = own[1..].iter().zip(&block).map(|(&size, &step)| size / step);
        let split = cells.clone().zip(&block).flat_map(|(count, &step)| [count, step.into()]);
        let blocks =
            padded.reshape_to(&[own[0]].into_iter().chain(split).chain([channels]).collect::<Vec<_>>())?;
        Ok(blocks
            .transpose(&order)?
            .reshape_to(&[Size::from(-1)].into_iter().chain(cells).chain([channels]).collect::<Vec<_>>())?)
    })?])
}

pub fn batch_to_space<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (block, order) = block_layout(node)?;
    let crops = amounts(node, 2)?;
    moved(node, 0, &|x| {
        let own = x.sizes();
        let mut back: Vec<_> = (0..order.len() as i64).collect();
        back.sort_by_key(|&axis| order[axis as usize]);
        let blocks =
            x.reshape_to(&[&sizes(&block)[..], &sizes(&[-1]), &own[1..]].concat())?.transpose(&back)?;
        let spatial = own[1..].iter().zip(&block).map(|(&size, &step)| size * step);
        let whole = blocks.reshape_to(
            &[blocks.size(0)?].into_iter().chain(spatial).chain([x.size(-1)?]).collect::<Vec<_>>(),
        )?;
        let pads: Vec<_> = crops.iter().map(|crop| -crop).collect();
        Ok(whole.pad().pads(&pads).axes(&(1..=block.len() as i64).collect::<Vec<_>>()).call()?)
    })
}
