//! What this project's frontends and their programs share.
//!
//! Only the items that a frontend exports again are part of the released API.

mod flags;
pub mod output;
pub mod problems;
pub mod report;
pub mod sizes;

pub use flags::Flags;
use melior_tosa::melior::ir::Module;

/// How a model is converted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Fixes symbolic sizes, each by its name or as `INPUT:AXIS`.
    pub dimensions: Vec<(String, i64)>,
    /// Turns a quantized model into integer ops alone.
    pub integer: bool,
    /// Keeps 64-bit integers, which needs TOSA's `int64` extension.
    pub int64: bool,
}

/// A model as a module whose function is `main`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Conversion<'c> {
    pub module: Module<'c>,
    /// What the user should know about it, one line each.
    pub notes: Vec<String>,
}

impl<'c> Conversion<'c> {
    #[doc(hidden)]
    pub fn new(module: Module<'c>, notes: Vec<String>) -> melior_tosa::Result<Self> {
        melior_tosa::Target::validate_for_any(&module)?;
        Ok(Self { module, notes })
    }
}
