//! All of MLIR's dialects and passes. Only a program that reaches this file has to link them.

use std::sync::Once;

use melior::Context;
use melior::dialect::DialectRegistry;

/// Lets [`read_module`](crate::read_module) read any of MLIR's dialects, such as those of a lowered module.
///
/// It makes a program about 150 MB larger, as `run_pipeline` and the lowerings do.
// Inlined, so that a program which never calls it has no reference that would bring in MLIR's libraries.
#[inline]
pub fn register_all_dialects(context: &Context) {
    let registry = DialectRegistry::new();
    // SAFETY: the registry is live.
    unsafe { mlir_sys::mlirRegisterAllDialects(registry.to_raw()) };
    context.append_dialect_registry(&registry);
}

#[inline]
pub fn register_all_dialects_and_passes(context: &Context) {
    static PASSES: Once = Once::new();
    // SAFETY: `registering` keeps other threads away from the global list of passes.
    PASSES.call_once(|| super::passes::registering(|| unsafe { mlir_sys::mlirRegisterAllPasses() }));
    register_all_dialects(context);
}
