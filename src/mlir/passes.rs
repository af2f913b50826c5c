//! Running MLIR's passes.

use std::sync::{Once, PoisonError, RwLock};

use melior::ir::OperationRef;
use mlir_sys::*;

use super::cache::{self, Cache};
use super::diagnostics::{self, Diagnostic};
use super::{shim, string};

/// Without the inliner's canonicalization: some of TOSA's patterns change results.
pub const INLINING: &str = "inline{default-pipeline=cse}";

/// MLIR's list of passes is global, and has no lock of its own.
static LIST: RwLock<()> = RwLock::new(());

pub fn registering(register: impl FnOnce()) {
    let _alone = LIST.write().unwrap_or_else(PoisonError::into_inner);
    register();
}

/// Runs a pipeline on a module. Unless all passes have been registered, it can only validate TOSA
/// and inline calls.
pub fn run(module: OperationRef, pipeline: &str) -> Result<(), Vec<Diagnostic>> {
    static OWN: Once = Once::new();
    // SAFETY: `registering` keeps other threads away from the list.
    OWN.call_once(|| registering(|| unsafe { shim::meliorTosaRegisterOwnPasses() }));
    let _unchanged = LIST.read().unwrap_or_else(PoisonError::into_inner);
    let cache = Cache::of_operation(module);
    let pipeline = format!("builtin.module({pipeline})");
    // SAFETY: the manager is destroyed once, after its last use.
    let ((succeeded, complaint), mut errors) = diagnostics::capture(&cache, || unsafe {
        let manager = mlirPassManagerCreate(cache.raw());
        let complaint = string::collect(|sink, data| {
            cache::parse(&pipeline, |text| {
                mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(manager), text, sink, data)
            });
        });
        let succeeded = complaint.is_empty() && mlirPassManagerRunOnOp(manager, module.to_raw()).value != 0;
        mlirPassManagerDestroy(manager);
        (succeeded, complaint)
    });
    if !complaint.is_empty() {
        let first = complaint.lines().next().unwrap_or_default();
        let message = first.split_once("error: ").map_or(first, |(_, message)| message).to_owned();
        errors.push(Diagnostic { message, location: None });
    }
    if succeeded { Ok(()) } else { Err(errors) }
}

/// Inlines every call that is not recursive, and removes the functions that are then unused.
pub fn inline_calls(module: OperationRef) -> Result<(), Vec<Diagnostic>> {
    // SAFETY: the context is live.
    unsafe { shim::meliorTosaAllowInlining(Cache::of_operation(module).raw()) };
    run(module, &format!("{INLINING},symbol-dce"))
}
