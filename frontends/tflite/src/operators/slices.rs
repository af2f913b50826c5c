//! Parts of tensors, and positions.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{ElementType, Size, Tensor};

use super::layout::{moved, rearranged};
use super::{Outputs, plain};
use crate::node::Node;

/// Known integers, in the type of the output.
pub fn numbers<'c>(node: &Node<'c, '_>, shape: &[i64], values: &[Size]) -> Outputs<'c> {
    plain(node.graph().tensor_of_wide_sizes(values)?.reshape(shape)?.cast(node.output().element_type()?))
}

pub fn range<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (start, limit, step) = (node.tensor(0)?, node.tensor(1)?, node.tensor(2)?);
    let known = |tensor: &Tensor<'c>| -> Result<_> {
        Ok(tensor.reshape(&[])?.as_sizes().context("its length must follow from constants and sizes")?[0])
    };
    ensure!(known(&step.equal(0)?)? == 0, "its step is 0");
    let count = match step.element_type().is_float() {
        true => known(&limit.sub(&start)?.div(&step)?.ceil()?.cast(ElementType::I32)?)?,
        false => (known(&limit)? - known(&start)?).div_ceil(known(&step)?),
    };
    plain(node.graph().range(0, count, 1)?.cast(start.element_type())?.mul(step)?.add(start))
}

pub fn one_hot<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let indices = node.tensor(0)?;
    let depth = Size::from(node.integer(1)?);
    let is_hot = indices.greater_or_equal(0)?.select(&indices, depth)?.one_hot(depth, node.int(0)?)?;
    plain(is_hot.select(&node.raw(2)?, node.raw(3)?))
}

pub fn gather<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (indices, axis, batches) = (node.tensor(1)?, node.int(0)?, node.int(1)?);
    let (rank, index_rank) = (node.sizes(0)?.len() as i64, indices.rank() as i64);
    let [axis, batches] =
        [(axis, rank), (batches, index_rank)].map(|(own, rank)| if own < 0 { own + rank } else { own });
    if batches == 0 {
        return moved(node, 0, &|x| Ok(x.gather(&indices, axis)?));
    }
    ensure!(
        (0..=axis.min(index_rank)).contains(&batches) && axis < rank,
        "{batches} batch axes do not fit axis {axis}"
    );
    // The axes between the batches and `axis` wait behind the picked ones.
    let there: Vec<_> = (0..batches).chain([axis]).chain(batches..axis).chain(axis + 1..rank).collect();
    let (waiting, end) = (index_rank..index_rank + axis - batches, rank - 1 + index_rank - batches);
    let back: Vec<_> =
        (0..batches).chain(waiting.clone()).chain(batches..index_rank).chain(waiting.end..end).collect();
    moved(node, 0, &|x| {
        Ok(x.transpose(&there)?.gather_nd(&indices.unsqueeze(&[-1])?, batches as usize)?.transpose(&back)?)
    })
}

pub fn embedding_lookup<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    if node.output().is_quantized() {
        return moved(node, 1, &|table| Ok(table.gather(&node.tensor(0)?, 0)?));
    }
    plain(node.floats(1)?.gather(&node.tensor(0)?, 0))
}

pub fn reversed<'c>(tensor: &Tensor<'c>, axes: &[i64]) -> melior_tosa::Result<Tensor<'c>> {
    let each = |value| vec![value; axes.len()];
    tensor.slice().starts(&each(-1)).ends(&each(i64::MIN)).steps(&each(-1)).axes(axes).call()
}

pub fn reverse<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    moved(node, 0, &|x| Ok(reversed(x, &node.integers(1)?)?))
}

pub fn slice<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let Some(starts) = node.maybe_size_list(1)? else { return super::run_time_slices::slice(node) };
    let lengths = node.size_list(2)?;
    ensure!(
        starts.len() == lengths.len()
            && starts.iter().filter_map(|start| start.known()).all(|start| start >= 0),
        "it cannot take {lengths:?} from {starts:?}"
    );
    moved(node, 0, &|x| {
        (0..).zip(starts.iter().zip(&lengths)).try_fold(x.clone(), |part, (axis, (&start, &length))| {
            Ok(part.narrow(axis, start, if length == -1 { part.size(axis)? - start } else { length })?)
        })
    })
}

pub fn strided_slice<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (starts, ends, steps) = (node.maybe_size_list(1)?, node.maybe_size_list(2)?, node.integers(3)?);
    ensure!(
        steps.len() < 32 && starts.iter().chain(&ends).all(|list| list.len() == steps.len()),
        "its starts, ends and steps must be equally long"
    );
    let [open_starts, open_ends, ellipses, added, dropped] =
        [node.int(0)?, node.int(1)?, node.int(2)?, node.int(3)?, node.int(4)?];
    let are_lengths = node.flag(5)?;
    moved(node, 0, &|x| {
        let mut part = x.clone();
        let mut axis = 0;
        for (index, &step) in steps.iter().enumerate() {
            let known = |list: &Option<Vec<Size>>| {
                list.as_ref()
                    .map(|list| list[index])
                    .context("its bounds must follow from constants and sizes")
            };
            let has = |mask: i64, index: usize| mask >> index & 1 == 1;
            if has(ellipses, index) {
                axis = part.rank() as i64
                    - (index + 1..steps.len()).filter(|&later| !has(added, later)).count() as i64;
            } else if has(added, index) {
                part = part.unsqueeze(&[axis])?;
                axis += 1;
            } else if has(dropped, index) && starts.is_none() && !has(open_starts, index) {
                part = part.gather(&node.tensor(1)?.narrow(0, index, 1)?.reshape(&[])?, axis)?;
            } else if has(dropped, index) {
                let start = if has(open_starts, index) { 0.into() } else { known(&starts)? };
                part = part.narrow(axis, start, 1)?.squeeze(&[axis])?;
            } else {
                let [first, beyond] = if step > 0 { [0, i64::MAX] } else { [-1, i64::MIN] }.map(Size::from);
                let start = if has(open_starts, index) { first } else { known(&starts)? };
                let end = match (has(open_ends, index), are_lengths) {
                    (true, _) => beyond,
                    (_, true) => end_after([start, known(&ends)?, part.size(axis)?], step)?.into(),
                    _ => known(&ends)?,
                };
                let range = [start, end];
                part = part
                    .slice_by()
                    .starts(&range[..1])
                    .ends(&range[1..])
                    .steps(&[step])
                    .axes(&[axis])
                    .call()?;
                axis += 1;
            }
        }
        Ok(part)
    })
}

/// LiteRT adds a length to the start once that is within the axis, and only then wraps the sum.
fn end_after(sizes: [Size; 3], step: i64) -> Result<i64> {
    let [Some(start), Some(length), Some(size)] = sizes.map(Size::known) else {
        bail!("its sizes must be known")
    };
    let start = if start < 0 { start + size } else { start };
    let within = if step > 0 { start.clamp(0, size) } else { start.clamp(-1, size - 1) };
    Ok(within.saturating_add(length))
}

fn parts<'c>(
    node: &Node<'c, '_>,
    input: usize,
    part: &dyn Fn(&Tensor<'c>, usize) -> Result<Tensor<'c>>,
) -> Outputs<'c> {
    (0..node.operator.outputs.len()).map(|index| rearranged(node, input, &|x, _| part(x, index))).collect()
}

pub fn split<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let axis = node.integer(0)?;
    let count = node.operator.outputs.len();
    parts(node, 1, &|x, index| {
        let size = x.size(axis)?;
        ensure!(size % count == 0, "size {size} cannot be cut into {count} equal parts");
        Ok(x.narrow(axis, size / count * index, size / count)?)
    })
}

pub fn split_by_sizes<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let given = node.integers(1)?;
    let axis = node.integer(2)?;
    ensure!(given.len() == node.operator.outputs.len(), "it has {} sizes for its outputs", given.len());
    parts(node, 0, &|x, index| {
        let rest = x.size(axis)? - given.iter().map(|&size| Size::from(size.max(0))).sum::<Size>();
        let size = |&size: &i64| if size == -1 { rest } else { size.into() };
        Ok(x.narrow(axis, given[..index].iter().map(size).sum::<Size>(), size(&given[index]))?)
    })
}

pub fn unpack<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let axis = node.int(1)?;
    parts(node, 0, &|x, index| Ok(x.narrow(axis, index, 1)?.squeeze(&[axis])?))
}
