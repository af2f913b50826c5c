//! Sizes beyond which the answer is a quick [`ErrorKind::Limit`](crate::ErrorKind::Limit).
//!
//! They lie well above real models. A later release may raise them.

/// The most dimensions in a tensor.
pub const MAX_RANK: usize = 32;

/// The most elements in a tensor.
pub const MAX_ELEMENTS: i64 = 1 << 40;

/// The deepest nesting of brackets in text, and of regions in a module.
pub const MAX_NESTING: usize = 128;

/// The largest value of a symbolic size.
pub const MAX_SYMBOLIC_SIZE: i64 = i32::MAX as i64;

/// The most values in a range whose length is symbolic.
pub const MAX_SYMBOLIC_RANGE: i64 = 1 << 24;

/// The most bytes in a TOSA flatbuffer that is written.
pub const MAX_FLATBUFFER_BYTES: usize = 2_000_000_000;

/// The most ops in a module once its calls are inlined. Calls within calls multiply.
pub const MAX_INLINED_OPERATIONS: usize = 1 << 23;

/// The deepest nesting of calls and regions together.
pub const MAX_CALL_DEPTH: usize = 256;

/// The most ops in a module that is quantized, once its calls are inlined and its loops unrolled.
pub const MAX_UNROLLED_OPERATIONS: usize = 1 << 19;
