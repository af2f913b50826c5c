//! What the specification forbids, Arm's tools refuse, and MLIR's validation lets through.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use melior::ir::{OperationRef, Value};

use crate::check::{constant_attribute, known_values, refuse_unsigned_arithmetic};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::{function, ir};
use crate::ops::{self, TosaOperationRef};
use crate::types::TensorType;
use crate::{Constant, Result};

pub type Rule = fn(OperationRef) -> Result<()>;

pub const ALL: &[Rule] = &[check_kind, check_attribute_names, check_open_sizes, check_constants];

/// Those that writing a flatbuffer does not settle. It fixes sizes, drops unknown attributes, and
/// writes an `arith.constant` as a `const`.
pub const LASTING: &[Rule] = &[refuse_unsigned_arithmetic, check_constants];

fn check_open_sizes(operation: OperationRef) -> Result<()> {
    if [ops::ReshapeOperation::NAME, ops::SliceOperation::NAME].contains(&ir::name_of(operation))
        && let Some(sizes) = ir::operands(operation).last()
    {
        ensure!(
            !known_values(&Cache::of_operation(operation), sizes)?.unwrap_or_default().contains(&-1),
            "has a size of -1, which only MLIR takes; `specialize` works it out"
        );
    }
    Ok(())
}

fn check_kind(operation: OperationRef) -> Result<()> {
    match ir::name_of(operation) {
        "builtin.module" | "func.return" => {}
        "func.func" if ir::children(operation).next().is_some() => {
            for r#type in ir::arguments(function::body(operation)).map(ir::type_of) {
                ensure!(melior::ir::TypeLike::is_tensor(&r#type), "takes {type}, which is not a tensor");
            }
        }
        ops::ApplyScaleOperation::NAME => {
            return Err(error!(Invalid, "is MLIR's own, and not in the specification"));
        }
        name => {
            ensure!(ops::definition(name).is_some(), "is not TOSA");
        }
    }
    Ok(())
}

/// A name with a dot belongs to a dialect, which may put it on any op.
fn check_attribute_names(operation: OperationRef) -> Result<()> {
    let Some(definition) = ops::definition(ir::name_of(operation)) else { return Ok(()) };
    let own: Vec<_> = definition.attributes.iter().map(|field| field.name.text).collect();
    match ir::discardable_names(operation).into_iter().find(|name| !name.contains('.')) {
        Some(name) => Err(error!(Invalid, "has no attribute {name:?}; its own are {own:?}")),
        None => Ok(()),
    }
}

/// Every stored element of a constant: one for a splat.
fn stored(value: Value) -> Option<Constant> {
    let constant = Constant::from_attribute(constant_attribute(value)?).ok()?;
    Some(if constant.is_splat() { constant.element_at(0) } else { constant })
}

fn integers(value: Value) -> Vec<i64> {
    stored(value).and_then(|constant| constant.integers()).unwrap_or_default()
}

fn require_within(what: &str, value: Value, range: RangeInclusive<i64>) -> Result<()> {
    match integers(value).into_iter().find(|number| !range.contains(number)) {
        Some(number) => {
            Err(error!(Invalid, "has {what} of {number}, and requires {} to {}", range.start(), range.end()))
        }
        None => Ok(()),
    }
}

/// The specification's `REQUIRE`s, where a constant settles them.
fn check_constants(operation: OperationRef) -> Result<()> {
    use TosaOperationRef::*;
    let Some(view) = TosaOperationRef::new(operation) else { return Ok(()) };
    let operands: Vec<_> = ir::operands(operation).collect();
    let type_of = |operand: usize| TensorType::try_from(ir::type_of(operands[operand])).ok();
    let size = |operand, axis| {
        type_of(operand).and_then(|own| own.shape()?.get(axis).copied()).filter(|&size| size > 0)
    };
    match view {
        IntDiv(_) => {
            ensure!(!integers(operands[1]).contains(&0), "divides by 0");
        }
        Mul(_) => require_within("a shift", operands[2], 0..=63)?,
        Rescale(_) => {
            require_within("a multiplier", operands[1], 0..=i32::MAX.into())?;
            require_within("a shift", operands[2], 2..=62)?;
        }
        ArithmeticRightShift(_) | LogicalLeftShift(_) | LogicalRightShift(_) => {
            require_within(
                "a shift",
                operands[1],
                0..=type_of(0).map_or(64, |own| own.element_type().bits().into()) - 1,
            )?;
        }
        Gather(_) | Scatter(_) => {
            require_within("an index", operands[1], 0..=size(0, 1).unwrap_or(i64::MAX) - 1)?;
            if let (Scatter(_), Some(width)) = (view, size(1, 1)) {
                let repeats = |row: &[i64]| (row.iter().collect::<HashSet<_>>().len() as i64) < width;
                ensure!(
                    !integers(operands[1]).chunks(width as usize).any(repeats),
                    "writes to one index twice"
                );
            }
        }
        Table(_) => {
            let is_steep = |pair: &[i64]| i16::try_from(pair[1] - pair[0]).is_err();
            ensure!(
                !integers(operands[1]).windows(2).any(is_steep),
                "has neighbouring entries that differ by more than 16 bits hold"
            );
        }
        Pow(_) => {
            let floats = |operand: usize| {
                stored(operands[operand]).and_then(|constant| constant.floats()).unwrap_or_default()
            };
            ensure!(floats(0).iter().all(|&base| base >= 0.0), "has a base that is negative or NaN");
            ensure!(
                floats(0).iter().chain(&floats(1)).all(|value| value.is_finite()),
                "has an operand that is not finite"
            );
        }
        _ => {}
    }
    Ok(())
}
