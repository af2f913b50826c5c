//! Whole-module verification.

use melior::ir::Module;

use crate::mlir::cache::Cache;
use crate::mlir::diagnostics;
use crate::{Result, check};

/// Checks the specification's `ERROR_IF` rules that MLIR misses, then runs MLIR's verifier.
///
/// Nothing is printed. For a hardware profile's rules, see [`Target`](crate::Target).
pub fn verify(module: &Module) -> Result<()> {
    let operation = module.as_operation();
    let cache = Cache::of_operation(operation);
    check::check_contents(&cache, operation)?;
    diagnostics::verify(&cache, operation)
}
