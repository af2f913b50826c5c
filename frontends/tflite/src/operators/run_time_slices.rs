//! Slices that begin where only a run knows. TOSA's `slice` needs to know, so these gather.

use anyhow::{Result, ensure};
use melior_tosa::{ElementType, Tensor};

use super::layout::moved;
use super::{Outputs, plain};
use crate::node::Node;

fn start<'c>(starts: &Tensor<'c>, axis: i64) -> Result<Tensor<'c>> {
    Ok(starts.narrow(0, axis, 1)?.cast(ElementType::I32)?)
}

pub fn slice<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (starts, lengths) = (node.tensor(1)?, node.size_list(2)?);
    // The converter has worked out where "all the rest" is the whole axis.
    let is_fixed = |axis: usize| node.output().signature.get(axis) != Some(&-1);
    moved(node, 0, &|x| {
        ensure!(lengths.len() == x.rank(), "it has {} lengths for {} axes", lengths.len(), x.rank());
        (0..x.rank()).try_fold(x.clone(), |part, axis| {
            let stated = node.output().shape.get(axis).filter(|_| lengths[axis] == -1 && is_fixed(axis));
            let length = stated.map_or(lengths[axis], |&size| size.into());
            ensure!(length != -1, "the size of its result along axis {axis} is known only in a run");
            if length == x.size(axis as i64)? {
                return Ok(part);
            }
            let positions = node.graph().range(0, length, 1)?.cast(ElementType::I32)?;
            Ok(part.gather(&positions.add(start(&starts, axis as i64)?)?, axis as i64)?)
        })
    })
}

/// A start is moved until the update fits.
pub fn update<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (whole, mut update, starts) = (node.raw(0)?, node.raw(1)?, node.tensor(2)?);
    let rank = whole.rank() as i64;
    ensure!(update.rank() == whole.rank(), "its update has {} axes, not {rank}", update.rank());
    let mut is_inside = node.graph().constant(&[], &[true])?;
    for axis in 0..rank {
        let (size, length) = (whole.size(axis)?, update.size(axis)?);
        if size == length {
            continue;
        }
        ensure!((size - length).known().is_none_or(|room| room > 0), "its update is larger than its input");
        let first = starts.narrow(0, axis, 1)?.maximum(0)?.minimum(size - length)?.cast(ElementType::I32)?;
        let positions = node.graph().range(0, size, 1)?.cast(ElementType::I32)?.sub(first)?;
        let within = positions.maximum(0)?.minimum(length - 1)?;
        if length != 1 {
            update = update.gather(&within, axis)?;
        }
        is_inside =
            is_inside.and(within.equal(&positions)?.unsqueeze(&(1..rank - axis).collect::<Vec<_>>())?)?;
    }
    plain(is_inside.select(&update, whole))
}
