//! `resize`.

use super::{Element, LIKE_INPUT, Node, Outcome, ranked};
use crate::Result;
use crate::error::ensure;
use crate::types::{DYNAMIC, ElementType};

const MAX_SIZE: i64 = 16383;
const MAX_NUMERATOR: i64 = 1 << 11;

/// Output position `i` samples the input at `(i * denominator + offset) / numerator`.
#[derive(Clone, Copy)]
pub struct Axis {
    pub numerator: i64,
    pub denominator: i64,
    pub offset: i64,
    pub border: i64,
}

impl Axis {
    pub fn output_size(self, input: i64) -> Result<i64> {
        let Self { numerator, denominator, offset, border } = self;
        ensure!(numerator > 0 && denominator > 0, "scale is {numerator}/{denominator}, and must be positive");
        ensure!(numerator <= MAX_NUMERATOR, "the scale's numerator {numerator} exceeds {MAX_NUMERATOR}");
        let reach = 16 * numerator;
        ensure!(denominator < reach, "scale is {numerator}/{denominator}, and must be above 1/16");
        ensure!(
            (-numerator..reach).contains(&offset),
            "offset is {offset}, and must be within {}..{reach}",
            -numerator
        );
        ensure!(
            (-reach..numerator).contains(&border),
            "border is {border}, and must be within {}..{numerator}",
            -reach
        );
        if input == DYNAMIC {
            return Ok(DYNAMIC);
        }
        let span = (input - 1) * numerator - offset + border;
        ensure!(span >= 0, "offset {offset} and border {border} leave no output");
        ensure!(
            span % denominator == 0,
            "the scale's denominator {denominator} must divide the scaled extent {span} exactly"
        );
        let output = span / denominator + 1;
        ensure!(
            input.max(output) <= MAX_SIZE,
            "resizing {input} to {output} exceeds the largest size, {MAX_SIZE}"
        );
        Ok(output)
    }
}

pub fn resize(node: &dyn Node) -> Outcome {
    let input = node.tensor(0)?;
    let mut shape = node.sizes_of::<4>(0, &input)?;
    let scale = node.shape_of_length(1, 4)?;
    let offset = node.shape_of_length(2, 2)?;
    let border = node.shape_of_length(3, 2)?;
    for (index, size) in shape[1..3].iter_mut().enumerate() {
        let values @ [numerator, denominator, offset, border] =
            [scale[2 * index], scale[2 * index + 1], offset[index], border[index]];
        *size = match values.contains(&DYNAMIC) {
            true => DYNAMIC,
            false => Axis { numerator, denominator, offset, border }.output_size(*size)?,
        };
    }
    let element = match (input.element, node.is_case("mode", "BILINEAR")) {
        (Some(ElementType::I8), true) => Element::Exactly(ElementType::I32),
        (Some(ElementType::I16), true) => Element::Exactly(ElementType::I48),
        (None, true) => Element::Chosen,
        _ => LIKE_INPUT,
    };
    ranked(element, &shape)
}
