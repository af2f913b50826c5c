//! Matrix products and Fourier transforms.

use smallvec::smallvec;

use super::node::agree;
use super::{Element, Inferred, LIKE_INPUT, Node, Outcome, Source, ranked};
use crate::error::{ensure, error};
use crate::types::sizes;
use crate::types::{DYNAMIC, ElementType};

pub fn matmul(node: &dyn Node) -> Outcome {
    let (a, b) = (node.tensor(0)?, node.tensor(1)?);
    let [batch, rows, columns] = node.sizes_of(0, &a)?;
    let [other_batch, depth, width] = node.sizes_of(1, &b)?;
    node.same_family(&a, &b)?;
    let batch = agree("the batch sizes of a and b", batch, other_batch)?;
    ensure!(sizes::unify(columns, depth).is_some(), "a has {columns} columns, b has {depth} rows");
    let element = match a.element {
        Some(ElementType::I8) | None => Element::Usually(ElementType::I32),
        Some(ElementType::I16) => Element::Usually(ElementType::I48),
        Some(ElementType::BF16) => Element::Usually(ElementType::F32),
        Some(ElementType::F8E4M3 | ElementType::F8E5M2) => Element::Usually(ElementType::F16),
        Some(_) => Element::UsuallyLike(Source::Operand(0)),
    };
    ranked(element, &[batch, rows, width])
}

pub fn fft2d(node: &dyn Node) -> Outcome {
    let (real, imaginary) = (node.tensor(0)?, node.tensor(1)?);
    node.same_element((0, &real), (1, &imaginary))?;
    let shape = sizes::unify_shapes(&node.sizes_of::<3>(0, &real)?, &node.sizes_of::<3>(1, &imaginary)?)
        .ok_or_else(|| error!(Invalid, "input_real is {real}, but input_imag is {imaginary}"))?;
    spectrum(&shape, shape[2])
}

pub fn rfft2d(node: &dyn Node) -> Outcome {
    let shape = node.sizes::<3>(0)?;
    spectrum(&shape, sizes::map(shape[2], |width| width / 2 + 1)?)
}

fn spectrum(input: &[i64], width: i64) -> Outcome {
    for &size in &input[1..] {
        ensure!(
            size == DYNAMIC || size.count_ones() == 1,
            "height and width must be powers of two, and {size} is not"
        );
    }
    let part = || Inferred::Tensor(LIKE_INPUT, Some(smallvec![input[0], input[1], width]));
    Ok(Some(smallvec![part(), part()]))
}
