//! float64 between two casts, as exporters write it around a single operator.
//!
//! TOSA has no such type. But a sum, product or quotient of floats is the same whether it is rounded
//! to 32 bits at once or by way of 64. So one such operator is exact in `F32`, and a second one is refused.

use anyhow::{Result, ensure};
use melior_tosa::{ElementType, Tensor};

use crate::scope::{Form, Value};

/// They round their result.
const ROUNDING: [&str; 6] = ["Add", "Div", "Mul", "Reciprocal", "Sqrt", "Sub"];

/// They give the same whether their input has been rounded or not.
const MOVING: [&str; 15] = [
    "Abs",
    "Cast",
    "Concat",
    "Expand",
    "Flatten",
    "Gather",
    "Identity",
    "Neg",
    "Reshape",
    "Shape",
    "Slice",
    "Split",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
];

/// They are exact, but a rounding before them could change their result.
const DECIDING: [&str; 10] =
    ["Ceil", "Equal", "Floor", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "Where"];

const REFUSAL: &str = "TOSA has no float64, and float32 would give another result here";

pub fn require_taken_by(operator: &str, is_exact: bool) -> Result<()> {
    let needs_exact = ROUNDING.contains(&operator) || DECIDING.contains(&operator);
    ensure!(MOVING.contains(&operator) || needs_exact && is_exact, REFUSAL);
    Ok(())
}

/// None unless a cast to `to` starts or ends a stretch of float64.
pub fn cast<'c>(input: &Value<'c>, to: ElementType) -> Result<Option<Value<'c>>> {
    let from = input.tensor.element_type();
    Ok(match (&input.form, to) {
        (Form::Doubles { .. }, ElementType::F64) => Some(input.clone()),
        (Form::Doubles { is_exact }, _) => {
            ensure!(*is_exact || to == ElementType::F32, REFUSAL);
            Some(input.tensor.cast(to)?.into())
        }
        (_, ElementType::F64) if !input.tensor.is_known() && (from.is_float() || from.bits() <= 16) => {
            Some(Value {
                tensor: input.tensor.cast(ElementType::F32)?,
                form: Form::Doubles { is_exact: true },
            })
        }
        _ => None,
    })
}

/// Where an operator has such an input, its constants of float64 must be floats too.
pub fn narrow_constants(inputs: &mut [Option<Value>]) -> Result<()> {
    if inputs.iter().flatten().any(|input| matches!(input.form, Form::Doubles { .. })) {
        for input in
            inputs.iter_mut().flatten().filter(|input| input.tensor.element_type() == ElementType::F64)
        {
            let narrow = input.tensor.cast(ElementType::F32)?;
            let values = |tensor: &Tensor| tensor.as_constant()?.to_vec::<f64>().ok();
            ensure!(values(&narrow.cast(ElementType::F64)?) == values(&input.tensor), REFUSAL);
            input.tensor = narrow;
        }
    }
    Ok(())
}

/// Marks the results of an operator that has such an input.
pub fn mark_results<'a, 'c: 'a>(
    operator: &str,
    inputs: impl Iterator<Item = &'a Value<'c>>,
    results: &mut [Value],
) {
    let exactness = inputs
        .filter_map(|input| if let Form::Doubles { is_exact } = input.form { Some(is_exact) } else { None });
    if let Some(is_exact) = exactness.reduce(|all, one| all && one).filter(|_| operator != "Cast") {
        for result in results.iter_mut().filter(|result| result.tensor.element_type().is_float()) {
            result.form = Form::Doubles { is_exact: is_exact && !ROUNDING.contains(&operator) };
        }
    }
}
