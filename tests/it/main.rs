//! One test binary, because each link of MLIR is about 200 MB.

mod api;
mod builders;
mod cases;
mod conformance;
mod constants;
mod every_op;
mod fields;
mod jit;
mod modules;
#[path = "../../examples/support/npy.rs"]
#[allow(dead_code, reason = "only the example writes")]
mod npy;
mod regions;
mod support;
mod table;
mod tensor;
mod windows;
