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
use syn::parse::{Parse, ParseStream};
use syn::{LitStr, Token, parse_macro_input};

/// Generates a wrapper, a view, a builder and a properties struct for each op in a `.td` file.
#[proc_macro]
pub fn operations(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), |dialect| Ok(emit::operations(dialect)))
}

/// Generates an enum or a struct for each attribute that a `.td` file's dialect defines.
#[proc_macro]
pub fn attributes(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), |dialect| Ok(emit::attributes(dialect)))
}

/// Generates a builder that appends to a body, for each op. The text names the fields that have defaults.
#[proc_macro]
pub fn bound_builders(input: TokenStream) -> TokenStream {
    let FileAndText(file, defaults) = parse_macro_input!(input);
    expand(file, |dialect| Ok(emit::bound::emit(dialect, &defaults.split_whitespace().collect::<Vec<_>>())))
}

/// Generates the macros that give each builder's page its example. The text has a row for each op.
#[proc_macro]
pub fn examples(input: TokenStream) -> TokenStream {
    let FileAndText(file, rows) = parse_macro_input!(input);
    expand(file, |dialect| emit::examples::emit(dialect, &rows))
}

struct FileAndText(LitStr, String);

impl Parse for FileAndText {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (file, _, text): (_, Token![,], LitStr) = (input.parse()?, input.parse()?, input.parse()?);
        Ok(Self(file, text.value()))
    }
}

fn expand(
    file: LitStr,
    emit: impl FnOnce(&model::Dialect) -> Result<proc_macro2::TokenStream, String>,
) -> TokenStream {
    let tokens =
        ods::read(&file.value(), &[env!("MLIR_INCLUDE_DIRECTORY")]).and_then(|dialect| emit(&dialect));
    tokens.unwrap_or_else(|message| syn::Error::new(file.span(), message).into_compile_error()).into()
}
