//! Parsing and writing whole modules.

use std::io::Write;

use melior::ir::{Module, OperationRef};
use mlir_sys::*;

use super::cache::Cache;
use super::{bytecode, diagnostics, shim, string};
use crate::error::error;
use crate::{ErrorKind, Result};

/// Bytecode names the alignment of its resources, and MLIR holds the buffer to it.
const ALIGNMENT: usize = 4096;

/// Parses text or bytecode. The module may be malformed in any way that its syntax allows.
pub fn parse_unverified<'c>(cache: &Cache<'c>, source: &[u8]) -> Result<Module<'c>> {
    super::dialects::offer_usual_dialects(cache.context());
    let mut buffer = Vec::<u8>::new();
    let source = string::to_raw(if bytecode::is_aligned(source) {
        source
    } else {
        let length = source.len() + ALIGNMENT;
        buffer
            .try_reserve_exact(length)
            .map_err(|_| error!(Limit, "there is no memory for {length} bytes"))?;
        let start = buffer.as_ptr().align_offset(ALIGNMENT);
        buffer.resize(start, 0);
        buffer.extend_from_slice(source);
        buffer.push(0);
        &buffer[start..start + source.len()]
    });
    // SAFETY: a NUL follows text, as the lexer expects. MLIR copies what it keeps.
    let (module, errors) = diagnostics::capture(cache, || unsafe {
        Module::from_option_raw(shim::meliorTosaParseUnverified(cache.raw(), source))
    });
    module.ok_or_else(|| diagnostics::to_error(ErrorKind::Parse, &errors))
}

pub fn write_bytecode(operation: OperationRef, out: &mut dyn Write) -> Result<()> {
    // SAFETY: writes a live op.
    write(out, |sink, data| unsafe { mlirOperationWriteBytecode(operation.to_raw(), sink, data) })
}

/// How text is printed.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TextOptions {
    /// MLIR's generic form, which changes less from one version to the next.
    pub generic: bool,
    /// Each op's location, which in a converted model is the name of its layer.
    pub locations: bool,
}

pub fn write_text(operation: OperationRef, options: TextOptions, out: &mut dyn Write) -> Result<()> {
    // SAFETY: prints a live op, and destroys the flags after their last use.
    write(out, |sink, data| unsafe {
        let flags = mlirOpPrintingFlagsCreate();
        if options.locations {
            mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
        }
        if options.generic {
            mlirOpPrintingFlagsPrintGenericOpForm(flags);
        }
        mlirOperationPrintWithFlags(operation.to_raw(), flags, sink, data);
        mlirOpPrintingFlagsDestroy(flags);
    })
}

fn write(out: &mut dyn Write, call: impl FnOnce(MlirStringCallback, *mut std::ffi::c_void)) -> Result<()> {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
    // MLIR cannot be stopped or unwound through, so the first failure waits until it returns.
    let mut outcome = Ok(Ok(()));
    let sink = |piece: &[u8]| {
        if matches!(outcome, Ok(Ok(()))) {
            outcome = catch_unwind(AssertUnwindSafe(|| out.write_all(piece)));
        }
    };
    string::stream(sink, call);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
    Ok(out.flush()?)
}
