//! Ops that move elements without changing them.

use super::{Element, LIKE_INPUT, Node, Outcome, Source, Tensor, one, ranked};
use crate::Result;
use crate::error::{ensure, error};
use crate::types::DYNAMIC;
use crate::types::sizes::{self, Shown, Sizes};

pub fn constant(node: &dyn Node) -> Outcome {
    let values = node.tensor_at(Source::Values)?;
    // The result may be a `!quant` type over the values' integers.
    one(Element::UsuallyLike(Source::Values), values.shape)
}

pub fn reverse(node: &dyn Node) -> Outcome {
    let input = node.tensor(0)?;
    node.axis(&input)?;
    one(LIKE_INPUT, input.shape)
}

pub fn concat(node: &dyn Node) -> Outcome {
    ensure!(node.operand_count() > 0, "there are no inputs");
    let first = node.tensor(0)?;
    let (mut joined, mut length) = (Tensor { element: None, shape: None }, 0);
    for operand in 0..node.operand_count() {
        let mut input = node.tensor(operand)?;
        let axis = node.axis(&input)?;
        let whole = input.clone();
        node.same_element((0, &first), (operand, &input))?;
        let size = input.shape.as_mut().map_or(DYNAMIC, |shape| std::mem::replace(&mut shape[axis], DYNAMIC));
        length =
            if size == DYNAMIC { DYNAMIC } else { sizes::map(length, |length| length + i128::from(size))? };
        joined.shape = joined.unify(&input).ok_or_else(|| {
            error!(
                Invalid,
                "{} is {whole}, which does not join {first} along axis {axis}",
                node.operand_name(operand)
            )
        })?;
    }
    let axis = node.axis(&joined)?;
    if let Some(shape) = &mut joined.shape {
        shape[axis] = length;
    }
    one(LIKE_INPUT, joined.shape)
}

/// The input's sizes, and a shape operand with `per_axis` values for each of them.
fn input_and_shape(node: &dyn Node, per_axis: usize) -> Result<(Sizes, Sizes)> {
    let input = match node.tensor(0)?.shape {
        Some(shape) => shape,
        None => Sizes::from_elem(DYNAMIC, node.shape(1)?.len() / per_axis),
    };
    let values = node.shape_of_length(1, input.len() * per_axis)?;
    Ok((input, values))
}

pub fn pad(node: &dyn Node) -> Outcome {
    let (mut shape, padding) = input_and_shape(node, 2)?;
    node.same_element((0, &node.tensor(0)?), (2, &node.tensor(2)?))?;
    for (size, pads) in shape.iter_mut().zip(padding.chunks(2)) {
        ensure!(
            pads.iter().all(|&pad| pad >= 0 || pad == DYNAMIC),
            "padding is {padding:?}, and cannot be negative"
        );
        *size = match sizes::is_static(pads) {
            true => sizes::map(*size, |size| size + i128::from(pads[0]) + i128::from(pads[1]))?,
            false => DYNAMIC,
        };
    }
    ranked(LIKE_INPUT, &shape)
}

pub fn tile(node: &dyn Node) -> Outcome {
    let (mut shape, multiples) = input_and_shape(node, 1)?;
    for (size, &multiple) in shape.iter_mut().zip(&multiples) {
        ensure!(
            multiple >= node.least_size() || multiple == DYNAMIC,
            "multiples is {multiples:?}, but each must be at least 1"
        );
        *size = if multiple == DYNAMIC {
            DYNAMIC
        } else {
            sizes::map(*size, |size| size * i128::from(multiple))?
        };
    }
    ranked(LIKE_INPUT, &shape)
}

pub fn slice(node: &dyn Node) -> Outcome {
    let (input, starts) = input_and_shape(node, 1)?;
    let mut shape = node.shape_of_length(2, input.len())?;
    for (axis, size) in shape.iter_mut().enumerate() {
        let (available, start) = (input[axis], starts[axis]);
        // MLIR's way to say "to the end" where that is an unknown way off.
        if *size == -1 && (available == DYNAMIC || start == DYNAMIC) {
            *size = DYNAMIC;
        } else if *size == -1 && node.has_real_sizes() {
            *size = available.saturating_sub(start).max(0);
        }
        ensure!(start >= 0 || start == DYNAMIC, "start is {start} on axis {axis}, and cannot be negative");
        ensure!(
            *size >= node.least_size() || *size == DYNAMIC,
            "size is {size} on axis {axis}, and must be at least 1"
        );
        let end = start.max(0).saturating_add((*size).max(node.least_size()));
        ensure!(
            end <= available || available == DYNAMIC,
            "the slice ends at {end} on axis {axis}, whose size is {available}"
        );
    }
    ranked(LIKE_INPUT, &shape)
}

pub fn reshape(node: &dyn Node) -> Outcome {
    let input = node.tensor(0)?;
    let wanted = node.shape(1)?;
    let valid = wanted.iter().all(|&size| size >= node.least_size() || size == -1 || size == DYNAMIC);
    ensure!(
        valid && wanted.iter().filter(|&&size| size == -1).count() < 2,
        "shape is {wanted:?}, but sizes must be positive, with at most one -1"
    );
    let mut shape: Sizes = wanted.iter().map(|&size| if size == -1 { DYNAMIC } else { size }).collect();
    sizes::check(&shape)?;

    let known = |shape: &[i64]| shape.iter().filter(|&&size| size != DYNAMIC).product::<i64>();
    let unknown = shape.iter().filter(|&&size| size == DYNAMIC).count();
    if let Some(source) = &input.shape {
        let (have, want) = (known(source), known(&shape));
        let fits = match (sizes::is_static(source), unknown) {
            (true, 0) => have == want,
            (true, _) => want > 0 && have % want == 0,
            (false, 0) => have > 0 && want % have == 0,
            (false, _) => true,
        };
        ensure!(fits, "the {have} elements of {input} do not fill {}", Shown(&shape));
        if sizes::is_static(source) && unknown == 1 {
            shape.iter_mut().filter(|size| **size == DYNAMIC).for_each(|size| *size = have / want);
        }
    }
    ranked(LIKE_INPUT, &shape)
}

pub fn transpose(node: &dyn Node) -> Outcome {
    let perms = node.integers("perms");
    let input = node.tensor(0)?.shape.unwrap_or_else(|| Sizes::from_elem(DYNAMIC, perms.len()));
    sizes::check(&input)?;
    one(LIKE_INPUT, Some(sizes::permuted(&input, &sizes::permutation(&perms, input.len())?)))
}
