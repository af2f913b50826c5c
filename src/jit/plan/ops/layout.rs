//! Ops that move elements. Most are only a new view.

use melior_tosa_kernels::Axis;

use crate::Result;
use crate::check::infer::Node;
use crate::jit::plan::planner::{Held, Planner};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, to_shape};

pub fn transpose(site: &Site) -> Result<View> {
    Ok(site.view(0)?.permuted(&to_shape(&site.integers("perms"))))
}

pub fn reshape(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?;
    let operand = site.operation.operands[0];
    let buffer = &planner.buffers[input.buffer];
    // With no jump since the operand was made, its later users can all read this op's copy.
    let is_recent = !buffer.is_state && buffer.writer.is_some_and(|step| step >= planner.barrier);
    if is_recent && input.reshaped(&site.shape()).is_none() {
        let copy = planner.copy_of(input)?;
        planner.hold(operand, Held::Tensor(copy));
        let copy = planner.tensor(operand)?;
        return planner.reshape(&copy, &site.shape());
    }
    planner.reshape(input, &site.shape())
}

pub fn slice(site: &Site) -> Result<View> {
    let parts = to_shape(site.sizes_at(1)).into_iter().zip(site.shape()).enumerate();
    Ok(parts.fold(site.view(0)?.clone(), |view, (axis, (start, size))| view.sliced(axis, start, size)))
}

pub fn tile(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?.shrunk(|_| true);
    let mut repeated = View { axes: Default::default(), ..input.clone() };
    let mut shape = input.shape();
    for ((&axis, &multiple), size) in input.axes.iter().zip(site.sizes_at(1)).zip(&mut shape) {
        // One element is repeated by a stride of 0.
        if axis.size > 1 {
            *size *= multiple as usize;
            repeated.axes.extend([Axis { size: multiple as usize, stride: 0 }, axis]);
        }
    }
    let tiled = match repeated.reshaped(&shape) {
        Some(same) => same,
        None => {
            let tiled = planner.allocate(input.element, &shape)?;
            planner.copy(&View::dense(tiled.buffer, input.element, &repeated.shape()), &repeated);
            tiled
        }
    };
    tiled.broadcast(&site.shape())
}

pub fn concat(planner: &mut Planner, site: &Site) -> Result<View> {
    let axis = site.axis();
    let mut parts = site.views()?;
    parts.retain(|part| part.count() > 0);
    if let [only] = parts[..] {
        return Ok(only.clone());
    }
    let joined = planner.allocate(site.element(), &site.shape())?;
    let mut start = 0;
    for part in parts {
        planner.assign(&joined.sliced(axis, start, part.axes[axis].size), part);
        start += part.axes[axis].size;
    }
    Ok(joined)
}

pub fn pad(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?;
    let padding = to_shape(site.sizes_at(1));
    if padding.iter().all(|&pad| pad == 0) {
        return Ok(input.clone());
    }
    let padded = planner.allocate(site.element(), &site.shape())?;
    let mut inside = padded.clone();
    let mut borders = Vec::new();
    for (axis, pads) in padding.chunks(2).enumerate() {
        let size = input.axes[axis].size;
        borders.extend([inside.sliced(axis, 0, pads[0]), inside.sliced(axis, pads[0] + size, pads[1])]);
        inside = inside.sliced(axis, pads[0], size);
    }
    planner.assign(&inside, input);
    let value = site.view(2)?.broadcast(&[])?;
    borders.iter().try_for_each(|border| planner.fill(border, &value))?;
    Ok(padded)
}
