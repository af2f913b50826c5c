//! Running MLIR's passes.

use std::sync::Once;

use melior::ir::OperationRef;
use mlir_sys::*;

use super::cache::{self, Cache};
use super::diagnostics::{self, Diagnostic};
use super::string;

/// Runs a pipeline that the library wrote itself on a module.
pub fn run(module: OperationRef, pipeline: &str) -> Result<(), Vec<Diagnostic>> {
    static REGISTER: Once = Once::new();
    // SAFETY: the registry is global, and filled once.
    REGISTER.call_once(|| unsafe { mlirRegisterAllPasses() });
    let cache = Cache::of_operation(module);
    let pipeline = format!("builtin.module({pipeline})");
    // SAFETY: the manager is destroyed once, after its last use.
    let (succeeded, errors) = diagnostics::capture(&cache, || unsafe {
        let manager = mlirPassManagerCreate(cache.raw());
        let complaint = string::collect(|sink, data| {
            cache::parse(&pipeline, |text| {
                mlirParsePassPipeline(mlirPassManagerGetAsOpPassManager(manager), text, sink, data)
            });
        });
        assert!(complaint.is_empty(), "the linked MLIR lacks a pass: {complaint}");
        let outcome = mlirPassManagerRunOnOp(manager, module.to_raw());
        mlirPassManagerDestroy(manager);
        outcome.value != 0
    });
    if succeeded { Ok(()) } else { Err(errors) }
}
