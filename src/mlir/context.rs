//! Contexts with TOSA loaded.

use melior::Context;

use crate::mlir::cache::Cache;

/// Creates a context with the `tosa` and `func` dialects loaded.
pub fn context() -> Context {
    let context = Context::new();
    load_dialect(&context);
    context
}

/// Loads the `tosa` and `func` dialects into a context. The builders do so too, if need be.
pub fn load_dialect(context: &Context) {
    Cache::of(context);
}
