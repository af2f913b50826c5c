//! Ops on data that shares one scale for each block along its last axis.

use smallvec::smallvec;

use super::node::agree;
use super::{Element, Inferred, Node, Outcome, Tensor, one, ranked};
use crate::Result;
use crate::error::ensure;
use crate::types::sizes;
use crate::types::{DYNAMIC, ElementType};

/// The only case of `BlockSize`.
const BLOCK: i64 = 32;

pub fn cast_from(node: &dyn Node) -> Outcome {
    one(Element::Chosen, scaled(node, 0)?.shape)
}

pub fn cast_to(node: &dyn Node) -> Outcome {
    let data = node.tensor(0)?;
    let scale = Inferred::Tensor(Element::Exactly(ElementType::F8E8M0), scale_for(&data)?.shape);
    Ok(Some(smallvec![Inferred::Tensor(Element::Chosen, data.shape), scale]))
}

pub fn matmul_t(node: &dyn Node) -> Outcome {
    let [batch, rows, depth] = node.sizes_of(0, &scaled(node, 0)?)?;
    let [other_batch, columns, other_depth] = node.sizes_of(2, &scaled(node, 2)?)?;
    agree("the last sizes of a_data and b_data", depth, other_depth)?;
    let batch = if other_batch == 1 {
        batch
    } else {
        agree("the batch sizes of a_data and b_data", batch, other_batch)?
    };
    ranked(Element::Usually(ElementType::F32), &[batch, rows, columns])
}

/// The data at `operand`, checked against and refined by the scales that follow it.
fn scaled(node: &dyn Node, operand: usize) -> Result<Tensor> {
    let (mut data, scale) = (node.tensor(operand)?, node.tensor(operand + 1)?);
    let wanted = scale_for(&data)?;
    let Some(shape) = wanted.unify(&scale) else {
        return Err(crate::error::error!(
            Invalid,
            "{} is {scale}, and must be {wanted}",
            node.operand_name(operand + 1)
        ));
    };
    data.shape = shape;
    if let Some(last) = data.shape.as_mut().and_then(|shape| shape.last_mut()) {
        *last = sizes::map(*last, |blocks| blocks * i128::from(BLOCK))?;
    }
    Ok(data)
}

fn scale_for(data: &Tensor) -> Result<Tensor> {
    let mut scale = data.clone();
    if let Some(shape) = &mut scale.shape {
        let whole = shape.last().is_some_and(|&last| last == DYNAMIC || last % BLOCK == 0);
        ensure!(whole, "the data is {data}, and its last size must be a multiple of {BLOCK}");
        let last = shape.len() - 1;
        shape[last] = sizes::map(shape[last], |size| size / i128::from(BLOCK))?;
    }
    Ok(scale)
}
