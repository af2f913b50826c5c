//! TableGen's names as Rust spells them.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span};
use quote::format_ident;

use crate::model::Operation;

/// An operand or a result: `input1` becomes `input_1`.
pub fn value(name: &str) -> String {
    let letters = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    match &name[letters.len()..] {
        "" => name.to_owned(),
        _ if letters.ends_with('_') => name.to_owned(),
        digits => format!("{letters}_{digits}"),
    }
}

/// A method or a field, raw where the name is a keyword.
pub fn member(name: &str) -> Ident {
    syn::parse_str(name).unwrap_or_else(|_| Ident::new_raw(name, Span::call_site()))
}

/// An enum variant. Numbers stay apart, so that `V_1_0` cannot meet `V_10`.
pub fn variant(symbol: &str) -> Ident {
    let mut name = String::new();
    for word in symbol.split('_') {
        let digit = |letter: char| letter.is_ascii_digit();
        if name.ends_with(digit) && word.starts_with(digit) {
            name.push('_');
        }
        name += &word.to_upper_camel_case();
    }
    format_ident!("{name}")
}

/// The items generated for one op.
pub struct Items {
    pub variant: Ident,
    pub wrapper: Ident,
    pub view: Ident,
    pub builder: Ident,
    pub bound: Ident,
    pub properties: Ident,
    pub definition: Ident,
}

impl Items {
    pub fn new(operation: &Operation) -> Self {
        let stem = &operation.stem;
        Self {
            variant: format_ident!("{stem}"),
            wrapper: format_ident!("{stem}Operation"),
            view: format_ident!("{stem}OperationRef"),
            builder: format_ident!("{stem}OperationBuilder"),
            bound: format_ident!("{stem}Builder"),
            properties: format_ident!("{stem}Properties"),
            definition: format_ident!("{}_DEFINITION", stem.to_snake_case().to_uppercase()),
        }
    }
}
