//! The forms of int64 ops that TOSA lacks. Calls emit them all the same, since most are narrowed away.

use melior::ir::Value;

use crate::edit::{Cursor, Editor, add};
use crate::mlir::ir;
use crate::ops::TosaOperationRef::{Cast, Gather, Scatter};
use crate::types::TensorType;
use crate::{ElementType, Result, Tensor};

/// Replaces each by ops that the `int64` extension has.
pub fn spell_out(editor: &Editor) -> Result<()> {
    use ElementType::{F32, I32, I64};
    let element = |value: Value| TensorType::try_from(ir::type_of(value)).ok().map(|own| own.element_type());
    for view in editor.operations() {
        let cursor = Cursor::before(editor, view.as_operation());
        let operands: Vec<_> = ir::operands(cursor.anchor).collect();
        match view {
            Gather(_) | Scatter(_) if [operands[0], operands[1]].map(element) == [Some(I64), Some(I32)] => {
                cursor.set_operand(
                    1,
                    add!(cursor, CastOperation.input(operands[1]).result_element_type(I64))?,
                )?;
            }
            Cast(_) => {
                let convert = match [operands[0], cursor.result()].map(element) {
                    [Some(I64), Some(F32)] => to_float,
                    [Some(F32), Some(I64)] => from_float,
                    _ => continue,
                };
                let results = editor.build_before(cursor.anchor, &operands, |graph, inputs| {
                    graph.allow_int64();
                    Ok(vec![convert(&inputs[0])?])
                })?;
                editor.replace(cursor.anchor, &results)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Two parts that an `f32` holds exactly, so that only their sum rounds.
fn to_float<'c>(wide: &Tensor<'c>) -> Result<Tensor<'c>> {
    const TWO_PARTS: f64 = (1u64 << 48) as f64;
    let is_short = wide.less(TWO_PARTS)?.and(wide.greater(-TWO_PARTS)?)?;
    // A longer number loses 16 bits. The lowest that stays says whether any was set, which rounds alike.
    let shortened = wide.shift_right(16)?.or(wide.and(0xffff)?.minimum(1)?)?;
    let value = is_short.select(wide, shortened)?;
    let part = |bits: Tensor<'c>| bits.cast(ElementType::I32)?.cast(ElementType::F32);
    let sum = part(value.shift_right(24)?)?.mul(1 << 24)?.add(part(value.and((1 << 24) - 1)?)?)?;
    is_short.select(&sum, sum.mul(65536)?)
}

/// Of whole floats. Those beyond the range saturate.
fn from_float<'c>(whole: &Tensor<'c>) -> Result<Tensor<'c>> {
    const BEYOND: f32 = -(i64::MIN as f32);
    let mut rest = whole.clamp(-BEYOND, BEYOND.next_down())?;
    let mut total = whole.graph().constant(&[], &[0i64])?;
    for unit in [1u64 << 48, 1 << 24, 1].map(|unit| unit as f64) {
        let part = rest.div(unit)?.truncated()?;
        rest = rest.sub(part.mul(unit)?)?;
        total = part.nearest_integers()?.cast(ElementType::I64)?.mul(unit)?.add(total)?;
    }
    whole.greater_or_equal(BEYOND)?.select(&whole.graph().constant(&[], &[i64::MAX])?, total)
}
