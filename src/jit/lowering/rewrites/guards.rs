//! Run-time checks where bad data would trap, touch foreign memory or give an undefined result.
//!
//! The op goes on with a harmless operand, and the run ends in an error.

use melior::ir::{Module, Value};

use crate::checked::constant_attribute;
use crate::error::error;
use crate::jit::engine::REPORT;
use crate::jit::lowering::rewriter::{Declared, Rewriter, element_of, emit, shape_of};
use crate::mlir::cache::Cache;
use crate::mlir::ir;
use crate::ops::TosaOperationRef;
use crate::{Constant, Error, Result};

/// Returns the error for each check, by its number.
pub fn insert(module: &Module) -> Result<Vec<Error>> {
    use TosaOperationRef::*;
    let cache = Cache::of_operation(module.as_operation());
    let (mut faults, mut declared) = (Vec::new(), Declared::new());
    for view in ir::descendants(module.as_operation()).into_iter().filter_map(TosaOperationRef::new) {
        let rewriter = Rewriter::before(&cache, view.as_operation());
        let operands: Vec<_> = ir::operands(view.as_operation()).collect();
        let (position, guard, cause) = match view {
            IntDiv(_) => (
                1,
                divisor(&rewriter, operands[0], operands[1])?,
                "division by zero, or of the least integer by -1".to_owned(),
            ),
            Gather(_) | Scatter(_) => {
                let rows = shape_of(operands[0])?[1];
                (1, within(&rewriter, operands[1], 0, rows - 1)?, format!("an index is outside 0..{rows}"))
            }
            ArithmeticRightShift(_) | LogicalLeftShift(_) | LogicalRightShift(_) => {
                let bits = i64::from(element_of(operands[1])?.bits());
                (1, within(&rewriter, operands[1], 0, bits - 1)?, format!("a shift is outside 0..{bits}"))
            }
            ApplyScale(_) => {
                (2, within(&rewriter, operands[2], 2, 62)?, "a shift is outside 2..=62".to_owned())
            }
            _ => continue,
        };
        let Some(Guard { harmless, holds }) = guard else { continue };
        rewriter.set_operand(position, harmless);
        let all = emit!(rewriter, ReduceAllOperation.input(rewriter.reshape(holds, &[-1])?).with_axis(0))?;
        let text = format!(
            "%zero = arith.constant 0 : index
             %all = tensor.extract %arg0[%zero] : tensor<1xi1>
             %held = arith.extui %all : i1 to i32
             %check = arith.constant {} : i32
             func.call @{REPORT}(%check, %held) : (i32, i32) -> ()",
            faults.len(),
        );
        rewriter.splice(
            &[all],
            None,
            &text,
            (&format!("func.func private @{REPORT}(i32, i32)"), &mut declared),
        )?;
        faults.push(ir::blame(view.as_operation(), error!(Runtime, "{cause}")));
    }
    Ok(faults)
}

struct Guard<'c, 'a> {
    harmless: Value<'c, 'a>,
    /// Whether each element was harmless to begin with.
    holds: Value<'c, 'a>,
}

fn is_constant_and(value: Value, test: impl Fn(&i64) -> bool) -> bool {
    let values =
        constant_attribute(value).and_then(|values| Constant::from_attribute(values).ok()?.integers());
    values.is_some_and(|values| values.iter().all(test))
}

fn within<'c: 'a, 'a>(
    rewriter: &Rewriter<'c, 'a>,
    value: Value<'c, 'a>,
    least: i64,
    greatest: i64,
) -> Result<Option<Guard<'c, 'a>>> {
    if is_constant_and(value, |value| (least..=greatest).contains(value)) {
        return Ok(None);
    }
    let greatest = greatest.min(element_of(value)?.range().1);
    let harmless = emit!(rewriter, ClampOperation.input(value).with_min_val(least).with_max_val(greatest))?;
    Ok(Some(Guard { harmless, holds: emit!(rewriter, EqualOperation.input_1(value).input_2(harmless))? }))
}

fn divisor<'c: 'a, 'a>(
    rewriter: &Rewriter<'c, 'a>,
    dividend: Value<'c, 'a>,
    divisor: Value<'c, 'a>,
) -> Result<Option<Guard<'c, 'a>>> {
    if is_constant_and(divisor, |value| ![0, -1].contains(value)) {
        return Ok(None);
    }
    let (element, rank) = (element_of(divisor)?, shape_of(divisor)?.len());
    let equals = |value, number| {
        emit!(rewriter, EqualOperation.input_1(value).input_2(rewriter.scalar(element, rank, number)?))
    };
    let overflows = emit!(
        rewriter,
        LogicalAndOperation.input_1(equals(dividend, element.range().0)?).input_2(equals(divisor, -1)?)
    )?;
    let traps = emit!(rewriter, LogicalOrOperation.input_1(overflows).input_2(equals(divisor, 0)?))?;
    let harmless = emit!(
        rewriter,
        SelectOperation.input_1(traps).input_2(rewriter.scalar(element, rank, 1)?).input_3(divisor)
    )?;
    Ok(Some(Guard { harmless, holds: emit!(rewriter, LogicalNotOperation.input_1(traps))? }))
}
