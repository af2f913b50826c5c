//! Enums and structs for the dialect's own attributes.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::model::{Dialect, Enum, Parameter, Struct};
use crate::{docs, names};

pub fn attributes(dialect: &Dialect) -> TokenStream {
    let mut tokens = TokenStream::new();
    let mut first_slot = 0;
    for definition in &dialect.enums {
        tokens.extend(enumeration(&dialect.name, definition, first_slot));
        first_slot += definition.cases.len();
    }
    tokens.extend(dialect.structs.iter().map(|definition| structure(&dialect.name, definition)));
    tokens
}

/// The cases take consecutive slots in the attribute cache, from `first_slot`.
fn enumeration(dialect: &str, definition: &Enum, first_slot: usize) -> TokenStream {
    let name = format_ident!("{}", definition.name);
    let prefix = format!("#{dialect}.{}", definition.mnemonic);
    let doc = format!("{} In MLIR, `{prefix}`.", docs::sentence(&definition.summary));
    let variants: Vec<_> = definition.cases.iter().map(|case| names::variant(&case.symbol)).collect();
    let keywords: Vec<_> = definition.cases.iter().map(|case| &case.keyword).collect();
    let docs = keywords.iter().map(|keyword| format!("`{keyword}`"));
    let texts = keywords.iter().map(|keyword| format!("{prefix}<{}>", quoted_if_needed(keyword)));
    let slots = first_slot..first_slot + keywords.len();
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(non_camel_case_types)]
        pub enum #name { #(#[doc = #docs] #variants),* }

        impl #name {
            /// Every case, in TableGen's order.
            pub const ALL: &'static [Self] = &[#(Self::#variants),*];
            pub(crate) const CASES: &'static [Key] = &[#(Key::new(#slots, #texts)),*];

            /// Returns the case as MLIR spells it.
            pub const fn as_str(self) -> &'static str {
                match self { #(Self::#variants => #keywords),* }
            }
        }

        enum_conversions!(#name);
    }
}

fn quoted_if_needed(keyword: &str) -> String {
    if keyword.starts_with(|letter: char| letter.is_ascii_digit()) {
        format!("\"{keyword}\"")
    } else {
        keyword.to_owned()
    }
}

fn structure(dialect: &str, definition: &Struct) -> TokenStream {
    let name = format_ident!("{}", definition.name);
    let prefix = format!("#{dialect}.{}", definition.mnemonic);
    let doc = format!("{} In MLIR, `{prefix}`.", docs::sentence(&definition.summary));
    let keys: Vec<_> = definition.parameters.iter().map(|(key, _)| key).collect();
    let docs = keys.iter().map(|key| format!("The `{key}` parameter."));
    let fields: Vec<_> = keys.iter().map(|key| names::member(key)).collect();
    let types: Vec<_> = (definition.parameters.iter())
        .map(|(_, parameter)| match parameter {
            Parameter::I64 => quote!(i64),
            Parameter::Enum(name) => {
                let name = format_ident!("{name}");
                quote!(#name)
            }
            Parameter::EnumList(name) => {
                let name = format_ident!("{name}");
                quote!(Vec<#name>)
            }
        })
        .collect();
    // Integers always print as text that parses. A list may be empty, which MLIR cannot read.
    let has_list =
        definition.parameters.iter().any(|(_, parameter)| matches!(parameter, Parameter::EnumList(_)));
    let conversions = if has_list { quote!(fallible_struct_conversions) } else { quote!(struct_conversions) };
    quote! {
        #[doc = #doc]
        #[derive(Clone, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub struct #name { #(#[doc = #docs] pub #fields: #types),* }

        impl #name {
            pub(crate) const PREFIX: &'static str = #prefix;

            /// Collects the parameters.
            pub fn new(#(#fields: #types),*) -> Self { Self { #(#fields),* } }

            fn print(&self) -> String {
                text::print_struct(Self::PREFIX, &[#((#keys, self.#fields.print())),*])
            }

            fn parse(source: &str) -> Option<Self> {
                Some(Self { #(#fields: text::parse_field(source, Self::PREFIX, #keys)?),* })
            }
        }

        #conversions!(#name);
    }
}
