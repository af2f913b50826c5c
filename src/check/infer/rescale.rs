//! Integer scaling.

use smallvec::smallvec;

use super::{Described, Element, Inferred, Node, Outcome, Source, one};
use crate::error::ensure;
use crate::types::sizes;
use crate::types::{DYNAMIC, ElementType};

pub fn rescale(node: &dyn Node) -> Outcome {
    let input = node.tensor(0)?;
    let output = node.given_element();
    ensure!(output.is_none_or(|output| output.bits() <= 32), "the output has at most 32 bits");
    let [scale32, input_unsigned, output_unsigned] =
        ["scale32", "input_unsigned", "output_unsigned"].map(|name| node.flag(name));
    let is_wide = |element: Option<ElementType>| element.is_some_and(|element| element.bits() >= 32);

    ensure!(!scale32 || input.element != Some(ElementType::I48), "an i48 input needs scale32 = false");
    ensure!(scale32 || !node.is_case("rounding_mode", "DOUBLE_ROUND"), "DOUBLE_ROUND needs scale32 = true");
    ensure!(!(input_unsigned && output_unsigned), "input and output cannot both be unsigned");
    ensure!(
        !((input_unsigned || output_unsigned) && (is_wide(input.element) || is_wide(output))),
        "input_unsigned and output_unsigned need 8-bit or 16-bit input and output"
    );

    let channels = match input.shape.as_deref() {
        _ if !node.flag("per_channel") => 1,
        Some(shape) => {
            ensure!(!shape.is_empty(), "per_channel needs an input of rank 1 or more");
            shape[shape.len() - 1]
        }
        None => DYNAMIC,
    };
    for operand in [1, 2] {
        let [length] = node.sizes(operand)?;
        ensure!(
            sizes::unify(length, channels).is_some(),
            "{} has {length} values, and needs {channels}",
            node.operand_name(operand)
        );
    }
    one(Element::Chosen, input.shape)
}

pub fn apply_scale(node: &dyn Node) -> Outcome {
    match node.describe(Source::Operand(0)) {
        Described::Tensor(_) => one(Element::Usually(ElementType::I32), node.tensor(0)?.shape),
        Described::Scalar => Ok(Some(smallvec![Inferred::Scalar(ElementType::I32)])),
        _ => Ok(None),
    }
}
