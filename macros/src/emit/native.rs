//! The Rust types that stand for each kind of attribute.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::model::Kind;

fn integer(bits: u32) -> Ident {
    format_ident!("i{bits}")
}

fn generated(name: &str) -> TokenStream {
    let name = format_ident!("{name}");
    quote!(crate::attributes::#name)
}

/// The type of a field in a properties struct.
pub fn property(kind: &Kind) -> TokenStream {
    match kind {
        Kind::Bool => quote!(bool),
        Kind::Integer { bits } => {
            let integer = integer(*bits);
            quote!(#integer)
        }
        Kind::Float => quote!(f64),
        Kind::Number => generated("Number"),
        Kind::String => quote!(String),
        Kind::Type => quote!(Type<'c>),
        Kind::Array { bits, length } => {
            let integer = integer(*bits);
            match length.map(proc_macro2::Literal::usize_unsuffixed) {
                Some(length) => quote!([#integer; #length]),
                None => quote!(Vec<#integer>),
            }
        }
        Kind::IndexElements => quote!(Vec<i64>),
        Kind::Elements | Kind::Any => quote!(Attribute<'c>),
        Kind::Enum(name) | Kind::Struct(name) => generated(name),
    }
}

pub fn borrows_context(kind: &Kind) -> bool {
    matches!(kind, Kind::Type | Kind::Elements | Kind::Any)
}

/// The parameter type of a `with_*` setter, and `value` as the core's `ToAttribute`.
pub fn twin(kind: &Kind, value: &Ident) -> (TokenStream, TokenStream) {
    match kind {
        Kind::Float => (quote!(f32), quote!(&#value)),
        Kind::String => (quote!(&str), quote!(#value)),
        Kind::Array { bits, length: None } => {
            let integer = integer(*bits);
            (quote!(&[#integer]), quote!(#value))
        }
        Kind::Array { .. } => (property(kind), quote!(&#value[..])),
        Kind::IndexElements => (quote!(&[i64]), quote!(&Indices(#value))),
        Kind::Number | Kind::Elements | Kind::Any => {
            let property = property(kind);
            (quote!(impl Into<#property>), quote!(&#value.into()))
        }
        _ => (property(kind), quote!(&#value)),
    }
}

/// The core's run-time description of a kind.
pub fn kind(kind: &Kind) -> TokenStream {
    let variant = match kind {
        Kind::Bool => quote!(Bool),
        Kind::Integer { bits } => quote!(Integer(#bits)),
        Kind::Float => quote!(Float),
        Kind::Number => quote!(Number),
        Kind::String => quote!(String),
        Kind::Type => quote!(Type),
        Kind::Array { bits, length: None } => quote!(Array(#bits, None)),
        Kind::Array { bits, length: Some(length) } => quote!(Array(#bits, Some(#length))),
        Kind::IndexElements => quote!(IndexElements),
        Kind::Elements => quote!(Elements),
        Kind::Any => quote!(Any),
        Kind::Enum(name) => {
            let name = generated(name);
            quote!(Enum(#name::CASES))
        }
        Kind::Struct(name) => {
            let name = generated(name);
            quote!(Struct(#name::PREFIX))
        }
    };
    quote!(AttributeKind::#variant)
}
