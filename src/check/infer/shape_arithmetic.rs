//! Ops that compute a `!tosa.shape`. Their rules evaluate them, as far as the operands are known.

use smallvec::smallvec;

use super::{Described, Inferred, Node, Outcome, Rule, Source};
use crate::error::{ensure, error};
use crate::types::sizes::Sizes;
use crate::types::{DYNAMIC, ShapeType};

pub fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "const_shape" => constant,
        "dim" => dim,
        "concat_shape" => concat,
        "slice_shape" => slice,
        "add_shape" => |node| binary(node, i64::checked_add),
        "sub_shape" => |node| binary(node, i64::checked_sub),
        "mul_shape" => |node| binary(node, i64::checked_mul),
        "max_shape" => |node| binary(node, |left, right| Some(left.max(right))),
        "min_shape" => |node| binary(node, |left, right| Some(left.min(right))),
        "div_floor_shape" => |node| binary(node, |left, right| divides(left, right).then(|| left / right)),
        "div_ceil_shape" => {
            |node| binary(node, |left, right| divides(left, right).then(|| (left - 1).div_euclid(right) + 1))
        }
        "mod_shape" => |node| binary(node, |left, right| divides(left, right).then(|| left % right)),
        "exp2_shape" => |node| unary(node, |value| 2i64.checked_pow(value.try_into().ok()?)),
        "log2_floor_shape" => |node| unary(node, |value| value.checked_ilog2().map(i64::from)),
        "log2_ceil_shape" => {
            |node| unary(node, |value| (value > 0).then(|| (value as u64).next_power_of_two().ilog2().into()))
        }
        _ => return None,
    })
}

fn divides(left: i64, right: i64) -> bool {
    left >= 0 && right > 0
}

fn shape(values: Sizes) -> Outcome {
    ShapeType::new(values.len())?;
    Ok(Some(smallvec![Inferred::Shape(values)]))
}

fn constant(node: &dyn Node) -> Outcome {
    let Described::Tensor(tensor) = node.describe(Source::Values) else {
        return Err(error!(Invalid, "values must be a tensor"));
    };
    let Some(&[length]) = tensor.shape.as_deref() else {
        return Err(error!(Invalid, "values must have rank 1, but is {tensor}"));
    };
    ShapeType::new(length as usize)?;
    let values = node.integers("values");
    ensure!(
        !values.contains(&DYNAMIC),
        "values holds `types::DYNAMIC`; `reshape` and `slice` take -1 for an unknown size"
    );
    match node.given_result() {
        // MLIR spells the empty shape with one dummy value.
        Some(Described::Shape(0)) if length == 1 => shape(smallvec![]),
        _ => shape(values),
    }
}

fn dim(node: &dyn Node) -> Outcome {
    let input = node.tensor(0)?;
    let axis = node.axis(&input)?;
    shape(smallvec![input.shape.map_or(DYNAMIC, |shape| shape[axis])])
}

fn concat(node: &dyn Node) -> Outcome {
    ensure!(node.operand_count() > 0, "there are no inputs");
    let mut values = Sizes::new();
    for operand in 0..node.operand_count() {
        values.extend(node.shape(operand)?);
    }
    shape(values)
}

fn slice(node: &dyn Node) -> Outcome {
    let input = node.shape(0)?;
    let start = node.values(1)?;
    let size = node.values(2)?;
    let Some(&[size]) = size.as_deref() else { return Ok(None) };
    let known_start = start.and_then(|start| start.first().copied());
    let start = known_start.unwrap_or(0);
    let within = start >= 0 && size > 0 && start.saturating_add(size) <= input.len() as i64;
    ensure!(within, "{size} values from position {start} are not within the input's {}", input.len());
    match known_start {
        Some(_) => shape(input[start as usize..(start + size) as usize].into()),
        None => shape(Sizes::from_elem(DYNAMIC, size as usize)),
    }
}

fn unary(node: &dyn Node, compute: fn(i64) -> Option<i64>) -> Outcome {
    let mut values = node.shape(0)?;
    for value in values.iter_mut().filter(|value| **value != DYNAMIC) {
        *value = compute(*value).ok_or_else(|| error!(Invalid, "there is no result for {value}"))?;
    }
    shape(values)
}

fn binary(node: &dyn Node, compute: fn(i64, i64) -> Option<i64>) -> Outcome {
    let mut values = node.shape(0)?;
    let others = node.shape_of_length(1, values.len())?;
    for (value, other) in values.iter_mut().zip(others) {
        *value = match (*value, other) {
            (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
            (left, right) => compute(left, right)
                .ok_or_else(|| error!(Invalid, "there is no result for {left} and {right}"))?,
        };
    }
    shape(values)
}
