//! Running MLIR's passes.

use std::sync::Once;

use melior::ir::OperationRef;
use mlir_sys::*;

use super::cache::{self, Cache};
use super::diagnostics::{self, Diagnostic};
use super::string;

/// Runs a pipeline on a module.
pub fn run(module: OperationRef, pipeline: &str) -> Result<(), Vec<Diagnostic>> {
    static REGISTER: Once = Once::new();
    // SAFETY: the registry is global, and filled once.
    REGISTER.call_once(|| unsafe { mlirRegisterAllPasses() });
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
