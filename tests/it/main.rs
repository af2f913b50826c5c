//! One test binary, because each link of MLIR is about 200 MB.

mod builders;
mod cases;
mod conformance;
mod constants;
mod every_op;
mod fields;
mod jit;
mod modules;
mod regions;
mod stored;
mod support;
mod symbolic;
mod table;
mod tensor;
mod windows;
