//! Ops that collapse one axis.

use super::{Element, LIKE_INPUT, Node, Outcome, one};
use crate::error::ensure;
use crate::types::ElementType;

pub fn reduce(node: &dyn Node) -> Outcome {
    let mut input = node.tensor(0)?;
    let axis = node.axis(&input)?;
    if let Some(shape) = &mut input.shape {
        shape[axis] = 1;
    }
    one(LIKE_INPUT, input.shape)
}

pub fn argmax(node: &dyn Node) -> Outcome {
    ensure!(
        matches!(node.given_element(), None | Some(ElementType::I32 | ElementType::I64)),
        "the output must hold i32 or i64"
    );
    let mut input = node.tensor(0)?;
    let axis = node.axis(&input)?;
    if let Some(shape) = &mut input.shape {
        shape.remove(axis);
    }
    one(Element::Usually(ElementType::I32), input.shape)
}
