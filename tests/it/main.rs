//! One test binary, because each link of MLIR is about 200 MB.

mod builders;
mod calls;
mod cases;
mod conformance;
mod constants;
mod edit;
mod every_op;
mod fields;
mod flatbuffer;
mod int64;
mod jit;
mod lifetimes;
mod llama;
mod magnitudes;
mod meaning;
mod modules;
mod plans;
mod quantized;
mod regions;
mod stored;
mod support;
mod symbolic;
mod table;
mod target;
mod tensor;
mod windows;
