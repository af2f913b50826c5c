//! `XProperties`: an op's attributes as Rust values.

use proc_macro2::TokenStream;
use quote::quote;

use super::native;
use crate::docs;
use crate::model::{Literal, Operation, Presence};
use crate::names::{self, Items};

pub fn r#type(operation: &Operation, items: &Items) -> TokenStream {
    let name = &items.properties;
    let borrows = operation.attributes.iter().any(|attribute| native::borrows_context(&attribute.kind));
    if borrows { quote!(#name<'c>) } else { quote!(#name) }
}

pub fn emit(operation: &Operation, items: &Items) -> TokenStream {
    let properties = r#type(operation, items);
    let doc = format!("The attributes of a [`{}`] as Rust values.", items.wrapper);
    let (mut fields, mut reads) = (Vec::new(), Vec::new());
    for (index, attribute) in operation.attributes.iter().enumerate() {
        let name = names::member(&attribute.name);
        let native = native::property(&attribute.kind);
        let (field, read) = match &attribute.presence {
            Presence::Required => (native, quote!(fields.property(#index)?)),
            Presence::Optional => (quote!(Option<#native>), quote!(fields.optional_property(#index)?)),
            Presence::Default(default) => {
                let default = match default {
                    Literal::Bool(value) => quote!(#value),
                    Literal::Integer(value) => quote!(#value as #native),
                    Literal::Case(symbol) => {
                        let variant = names::variant(symbol);
                        quote!(#native::#variant)
                    }
                };
                (native, quote!(fields.optional_property(#index)?.unwrap_or(#default)))
            }
        };
        let doc = format!("`{}`: {}.", attribute.name, docs::attribute(attribute));
        fields.push(quote!(#[doc = #doc] pub #name: #field));
        reads.push(quote!(#name: #read));
    }
    quote! {
        #[doc = #doc]
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct #properties { #(#fields),* }

        impl<'c> #properties {
            #[allow(unused_variables)]
            #[inline]
            fn read(fields: Fields<'c, '_>) -> Result<Self, Error> { Ok(Self { #(#reads),* }) }
        }
    }
}
