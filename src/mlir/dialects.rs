//! The few dialects that every program links.

use melior::Context;
use mlir_sys::*;

/// By their handles, which takes a tenth of the time that the registry of all dialects does.
pub fn load_dialects(context: &Context) {
    // SAFETY: the handles are static, and the context is live.
    unsafe {
        mlirDialectHandleLoadDialect(mlirGetDialectHandle__tosa__(), context.to_raw());
        mlirDialectHandleLoadDialect(mlirGetDialectHandle__func__(), context.to_raw());
    }
}

/// Lets the parser load those that other tools' TOSA modules have: `arith`, `linalg`, `quant` and `tensor`.
pub fn offer_usual_dialects(context: &Context) {
    // SAFETY: the handles are static, and the context is live.
    unsafe {
        for handle in [
            mlirGetDialectHandle__arith__(),
            mlirGetDialectHandle__linalg__(),
            mlirGetDialectHandle__quant__(),
            mlirGetDialectHandle__tensor__(),
        ] {
            mlirDialectHandleRegisterDialect(handle, context.to_raw());
        }
    }
}
