//! Generates `melior_tosa::ops` and `melior_tosa::attributes` from a dialect's TableGen.
//!
//! The output refers to private items of `melior-tosa`, so it compiles only there.

#[cfg(feature = "mlir19")]
extern crate tblgen19 as tblgen;

mod docs;
mod emit;
mod model;
mod names;
mod ods;
#[cfg(test)]
mod tests;

use proc_macro::TokenStream;
use syn::{LitStr, parse_macro_input};

/// Generates a wrapper, a view, a builder and a properties struct for each op in a `.td` file.
#[proc_macro]
pub fn operations(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), emit::operations)
}

/// Generates an enum or a struct for each attribute that a `.td` file's dialect defines.
#[proc_macro]
pub fn attributes(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), emit::attributes)
}

fn expand(file: LitStr, emit: fn(&model::Dialect) -> proc_macro2::TokenStream) -> TokenStream {
    ods::read(&file.value(), &[env!("MLIR_INCLUDE_DIRECTORY")])
        .map_or_else(
            |message| syn::Error::new(file.span(), message).into_compile_error(),
            |dialect| emit(&dialect),
        )
        .into()
}
