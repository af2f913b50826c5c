//! What the shared core needs from MLIR 19. `src/version.rs` is its twin for MLIR 22.

use melior::Context;
use melior::ir::{Location, Type, Value};

use crate::Result;
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::ops::draft::{Draft, ResultTypes};

/// The most attributes that an op has.
pub const MAX_ATTRIBUTES: usize = 7;

/// This C API has no handle for TOSA, so it comes from the registry of all dialects.
pub fn load_dialects(context: &Context) {
    let registry = melior::dialect::DialectRegistry::new();
    melior::utility::register_all_dialects(&registry);
    context.append_dialect_registry(&registry);
    context.get_or_load_dialect("tosa");
    context.get_or_load_dialect("func");
}

pub(crate) fn result_types<'c>(
    _: &Cache<'c>,
    draft: &Draft<'c>,
    _: &[Value],
    given: Option<&[Type<'c>]>,
) -> Result<ResultTypes<'c>> {
    given.map(ResultTypes::from_slice).ok_or_else(|| {
        let names: Vec<_> = draft.definition.results.iter().map(|(name, _)| format!("`{name}`")).collect();
        error!(Invalid, "give {}: result types are inferred only with MLIR 22", names.join(" and "))
    })
}

/// This C API cannot take a location apart, so it is printed as MLIR spells it.
pub fn describe_location(_: Location) -> Option<String> {
    None
}

pub fn location_name(_: Location) -> Option<String> {
    None
}

macro_rules! try_build_doc {
    () => {
        "Creates the op and verifies it. Every result type must be given.\n\n\
         On failure nothing is printed and the surrounding IR is unchanged."
    };
}

macro_rules! result_setters {
    () => {};
}

/// Editing needs MLIR 22.
pub struct Editor;

macro_rules! editable {
    ($($setters:tt)*) => {};
}

pub(crate) use {editable, result_setters, try_build_doc};

/// MLIR 19 words its constraints otherwise, and its messages stay as they are.
pub fn explained(error: crate::Error) -> crate::Error {
    error
}
