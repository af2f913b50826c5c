//! The functions of `shim.cpp`, which `build.rs` compiles.

use mlir_sys::{MlirAttribute, MlirContext, MlirModule, MlirOperation, MlirStringRef};

unsafe extern "C" {
    /// Like `mlirModuleCreateParse`, without running the verifier.
    pub fn meliorTosaParseUnverified(context: MlirContext, source: MlirStringRef) -> MlirModule;

    /// Sets `bytes` and returns true, if the attribute is a resource that has its data.
    pub fn meliorTosaResourceBytes(attribute: MlirAttribute, bytes: *mut MlirStringRef) -> bool;

    /// Registers the passes that validate TOSA and inline calls.
    pub fn meliorTosaRegisterOwnPasses();

    /// Without this, the inliner aborts on a `func.call`.
    pub fn meliorTosaAllowInlining(context: MlirContext);

    /// Null for the first op of a block, and for one in no block.
    pub fn meliorTosaPreviousInBlock(operation: MlirOperation) -> MlirOperation;
}
