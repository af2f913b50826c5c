//! Ops that work element by element.

use super::{Element, LIKE_INPUT, Node, Outcome, Source, Tensor, one};
use crate::Result;
use crate::error::{ensure, error};
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, ElementType};

pub fn unary(node: &dyn Node) -> Outcome {
    one(LIKE_INPUT, node.tensor(0)?.shape)
}

pub fn cast(node: &dyn Node) -> Outcome {
    one(Element::Chosen, node.tensor(0)?.shape)
}

pub fn binary(node: &dyn Node) -> Outcome {
    one(LIKE_INPUT, pair(node, 0)?.shape)
}

pub fn comparison(node: &dyn Node) -> Outcome {
    one(Element::Exactly(ElementType::Bool), pair(node, 0)?.shape)
}

pub fn mul(node: &dyn Node) -> Outcome {
    let product = pair(node, 0)?;
    if let Some(&[shift]) = node.values(2)?.as_deref() {
        ensure!((0..64).contains(&shift), "shift is {shift}, and must be within 0..=63");
        let shiftable = matches!(product.element, None | Some(ElementType::I32));
        ensure!(shift == 0 || shiftable, "shift is {shift}, but only i32 products can be shifted");
    }
    match product.element {
        Some(ElementType::I8 | ElementType::I16) => one(Element::Usually(ElementType::I32), product.shape),
        _ => one(Element::UsuallyLike(Source::Operand(0)), product.shape),
    }
}

pub fn select(node: &dyn Node) -> Outcome {
    let shape = broadcast(node, (0, &node.tensor(0)?), (1, &pair(node, 1)?))?;
    one(Element::Like(Source::Operand(1)), shape)
}

pub fn table(node: &dyn Node) -> Outcome {
    let (input, table) = (node.tensor(0)?, node.tensor(1)?);
    let [length] = node.sizes_of(1, &table)?;
    let (wanted, element) = match input.element {
        Some(ElementType::I8) => (256, Element::Exactly(ElementType::I8)),
        Some(ElementType::I16) => (513, Element::Exactly(ElementType::I32)),
        _ => (length, Element::UsuallyLike(Source::Operand(1))),
    };
    node.same_element((0, &input), (1, &table))?;
    ensure!(
        sizes::unify(length, wanted).is_some(),
        "table has {length} entries, and this input needs {wanted}"
    );
    one(element, input.shape)
}

/// Operands `first` and `first + 1`, of one element type, broadcast together.
#[inline(always)]
fn pair(node: &dyn Node, first: usize) -> Result<Tensor> {
    let (left, right) = (node.tensor(first)?, node.tensor(first + 1)?);
    node.same_element((first, &left), (first + 1, &right))?;
    Ok(Tensor { element: left.element, shape: broadcast(node, (first, &left), (first + 1, &right))? })
}

#[inline]
fn broadcast(
    node: &dyn Node,
    (first, left): (usize, &Tensor),
    (second, right): (usize, &Tensor),
) -> Result<Option<Sizes>> {
    let clash = |reason| {
        let (first, second) = (node.operand_name(first), node.operand_name(second));
        error!(Invalid, "{first} is {left} and {second} is {right}, {reason}")
    };
    match (&left.shape, &right.shape) {
        (Some(left), Some(right)) if left.len() != right.len() => {
            Err(clash("but TOSA broadcasts only between equal ranks"))
        }
        (Some(left), Some(right)) => {
            let mut shape = Sizes::from_slice(left);
            for (size, &other) in shape.iter_mut().zip(right) {
                *size = sizes::broadcast(*size, other).ok_or_else(|| clash("which do not broadcast"))?;
            }
            Ok(Some(shape))
        }
        (Some(known), None) | (None, Some(known)) => {
            Ok(Some(known.iter().map(|&size| if size == 1 { DYNAMIC } else { size }).collect()))
        }
        (None, None) => Ok(None),
    }
}
