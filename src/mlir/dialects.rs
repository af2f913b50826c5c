//! Loading the dialects that every context needs.

use melior::Context;
use mlir_sys::{mlirDialectHandleLoadDialect, mlirGetDialectHandle__func__, mlirGetDialectHandle__tosa__};

/// By their handles, which takes a tenth of the time that the registry of all dialects does.
pub fn load_dialects(context: &Context) {
    // SAFETY: the handles are static, and the context is live.
    unsafe {
        mlirDialectHandleLoadDialect(mlirGetDialectHandle__tosa__(), context.to_raw());
        mlirDialectHandleLoadDialect(mlirGetDialectHandle__func__(), context.to_raw());
    }
}
