//! Gather and scatter.

use melior_tosa_kernels::{Gather, Rows, Scatter};

use crate::jit::plan::planner::{Held, Planner, Work};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, to_shape};
use crate::{ElementType, Result};

/// Describes the transfer between `table` and the dense `picked`, and returns the indices that it reads.
fn transfer(planner: &mut Planner, table: &View, indices: &View, picked: &View) -> Result<(Gather, View)> {
    let indices = planner.cast(indices, ElementType::I64)?;
    let distinct = planner.dense(&indices.shrunk(|axis| axis == 0))?;
    let (rows, picks) = (table.axes[1].size, indices.axes[1].size);
    let gather = Gather {
        table: table.address(),
        layout: Rows::Strided {
            batch: table.axes[0].stride,
            row: table.axes[1].stride,
            channel: table.axes[2].stride,
        },
        indices: distinct.address(),
        index_pitch: if distinct.axes[0].size > 1 { picks } else { 0 },
        picked: picked.address(),
        width: table.element.width(),
        batches: table.axes[0].size,
        rows,
        picks,
        channels: table.axes[2].size,
        fault: planner.fault(&format!("an index is outside 0..{rows}")),
    };
    Ok((gather, distinct))
}

/// `layout` is that of the table, if its strides do not tell.
pub fn pick_rows(planner: &mut Planner, table: &View, layout: Option<Rows>, indices: &View) -> Result<View> {
    let picked =
        planner.allocate(table.element, &[table.axes[0].size, indices.axes[1].size, table.axes[2].size])?;
    let (gather, indices) = transfer(planner, table, indices, &picked)?;
    let gather = Gather { layout: layout.unwrap_or(gather.layout), ..gather };
    planner.push(Work::Kernel(Box::new(gather)), None, &[table, &indices], &[&picked]);
    Ok(picked)
}

pub fn gather(planner: &mut Planner, site: &Site) -> Result<View> {
    match &site.operands[0] {
        Held::Packed(packed, buffer) => {
            let table = View::dense(*buffer, packed.element, &to_shape(&packed.shape));
            pick_rows(planner, &table, Some(Rows::Packed), site.view(1)?)
        }
        _ => pick_rows(planner, site.view(0)?, None, site.view(1)?),
    }
}

pub fn scatter(planner: &mut Planner, site: &Site) -> Result<View> {
    let (values, indices) = (site.view(0)?, site.view(1)?);
    if indices.count() == 0 {
        return Ok(values.clone());
    }
    // In place where it can be, so that a loop that fills a tensor row by row takes linear time.
    let table =
        if values.is_sole && planner.is_whole(values) { values.clone() } else { planner.copy_of(values)? };
    let updates = planner.dense(site.view(2)?)?;
    let (gather, indices) = transfer(planner, &table, indices, &updates)?;
    planner.push(Work::Kernel(Box::new(Scatter(gather))), None, &[&table, &indices, &updates], &[&table]);
    Ok(table)
}
