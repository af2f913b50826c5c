//! Telling the user that a module still has 64-bit integers.

use melior_tosa::melior::ir::operation::{OperationLike, WalkOrder, WalkResult};
use melior_tosa::melior::ir::{Module, ValueLike};
use melior_tosa::types::TensorType;
use melior_tosa::{ElementType, Result, Signature};

pub fn note(module: &Module) -> Result<Option<String>> {
    let mut is_needed = false;
    module.as_operation().walk(WalkOrder::PreOrder, |operation| {
        let mut types =
            operation.operands().filter_map(|operand| TensorType::try_from(operand.r#type()).ok());
        is_needed |= types.any(|own| own.element_type() == ElementType::I64);
        if is_needed { WalkResult::Interrupt } else { WalkResult::Advance }
    });
    let has_open_sizes = !Signature::of(module, "main")?.dynamic_sizes().is_empty();
    let by_sizes = if has_open_sizes { "With sizes fixed by --dim it may not, and " } else { "" };
    Ok(is_needed.then(|| {
        format!(
            "note: some integers may need 64 bits, so the module needs TOSA's int64 extension. \
             {by_sizes}--int32 narrows them if you know that they fit"
        )
    }))
}
