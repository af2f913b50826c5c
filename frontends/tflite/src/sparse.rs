//! Sparse constants. TOSA has none, so every element is stored.
//!
//! The values are the leaves of a tree, which has a *level* for each axis and one for each axis that is
//! split into blocks. A level has all its positions, or lists those that are present.

use anyhow::{Context, Result, ensure};
use melior_tosa_flatbuffer::Table;

/// A short file could otherwise stand for any amount of zeros.
const MOST_BYTES: usize = 1 << 28;

const DAMAGED: &str = "the indices of a sparse tensor do not fit it";

struct Level {
    size: usize,
    /// How many elements apart its positions are.
    stride: usize,
    /// Where the positions of each parent begin, and the positions. None if all are present.
    listed: Option<[Vec<usize>; 2]>,
}

/// `data` has the present elements, of `width` bytes each.
pub fn dense(sparsity: Table, shape: &[i64], data: &[u8], width: usize) -> Result<Vec<u8>> {
    let shape =
        shape.iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>().context(DAMAGED)?;
    let length = shape.iter().fold(width, |length, &size| length.saturating_mul(size.max(1)));
    ensure!(
        length <= MOST_BYTES,
        "a sparse tensor stands for {length} bytes, beyond the limit of {MOST_BYTES}"
    );
    ensure!(!shape.contains(&0), DAMAGED);

    // The offset of each node of a level, in the order in which they are stored.
    let mut offsets = vec![0];
    for Level { size, stride, listed } in levels(sparsity, &shape)? {
        let mut next = Vec::new();
        for (parent, offset) in offsets.into_iter().enumerate() {
            let Some([starts, positions]) = &listed else {
                next.extend((0..size).map(|position| offset + position * stride));
                continue;
            };
            let own = starts.get(parent..parent + 2).and_then(|ends| positions.get(ends[0]..ends[1]));
            let own = own.filter(|own| own.len() <= size && own.iter().all(|&position| position < size));
            next.extend(own.context(DAMAGED)?.iter().map(|position| offset + position * stride));
        }
        offsets = next;
    }
    ensure!(offsets.len() * width == data.len(), DAMAGED);
    let mut bytes = vec![0; length];
    for (offset, element) in offsets.into_iter().zip(data.chunks(width)) {
        bytes[offset * width..][..width].copy_from_slice(element);
    }
    Ok(bytes)
}

fn levels(sparsity: Table, shape: &[usize]) -> Result<Vec<Level>> {
    let positions = |field| {
        Ok::<Vec<_>, anyhow::Error>(
            sparsity.scalars::<u32>(field)?.into_iter().map(|own| own as usize).collect(),
        )
    };
    let (order, blocked, tables) = (positions(0)?, positions(1)?, sparsity.tables(2)?);
    let count = shape.len() + blocked.len();
    let is_order = count <= 64 && order.len() == count && (0..count).all(|axis| order.contains(&axis));
    ensure!(is_order && tables.len() == count, DAMAGED);

    // The size and the stride of each axis, and then of each block.
    let mut axes: Vec<_> =
        (0..shape.len()).map(|axis| (shape[axis], shape[axis + 1..].iter().product::<usize>())).collect();
    for (block, &axis) in (shape.len()..).zip(&blocked) {
        let level = order.iter().position(|&own| own == block).context(DAMAGED)?;
        let size = tables[level].scalar(1, 0u32)? as usize;
        let &(whole, stride) =
            axes.get(axis).filter(|(whole, _)| size > 0 && whole % size == 0).context(DAMAGED)?;
        axes[axis] = (whole / size, stride * size);
        axes.push((size, stride));
    }
    let level = |(&axis, table): (&usize, Table)| {
        let listed = if table.flag(0)? { Some([indices(table, 2)?, indices(table, 4)?]) } else { None };
        Ok(Level { size: axes[axis].0, stride: axes[axis].1, listed })
    };
    order.iter().zip(tables).map(level).collect()
}

/// `field` says how wide they are, and the next one has them.
fn indices(level: Table, field: u16) -> Result<Vec<usize>> {
    let list = level.table(field + 1)?.context(DAMAGED)?;
    Ok(match level.scalar(field, 0u8)? {
        1 => list.scalars::<u32>(0)?.into_iter().map(|index| index as usize).collect(),
        2 => list.scalars::<u16>(0)?.into_iter().map(usize::from).collect(),
        _ => list.scalars::<u8>(0)?.into_iter().map(usize::from).collect(),
    })
}
