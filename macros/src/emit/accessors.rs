//! Getters, shared by the wrapper and the view, and the wrapper's `set_*` and `remove_*`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::properties;
use crate::docs;
use crate::model::{Arity, Operation, Presence};
use crate::names::{self, Items};

/// `lifetime` is how long the returned values live. The receiver has a `fields()` method.
pub fn getters(operation: &Operation, items: &Items, lifetime: TokenStream) -> TokenStream {
    let mut tokens = TokenStream::new();
    let mut getter = |name: &str, role: &str, constraint: &str, output, call| {
        let doc = format!("Returns the `{name}` {role}: {constraint}.");
        let name = names::member(name);
        tokens.extend(quote! {
            #[doc = #doc]
            #[inline]
            pub fn #name(&self) -> #output { self.fields().#call }
        });
    };
    for (role, values, item) in [
        ("result", &operation.results, quote!(OperationResult<'c, #lifetime>)),
        ("operand", &operation.operands, quote!(Value<'c, #lifetime>)),
    ] {
        for (index, value) in values.iter().enumerate() {
            let (output, method) = match value.arity {
                Arity::Variadic => (quote!(impl ExactSizeIterator<Item = #item>), format_ident!("{role}s")),
                _ => (quote!(Result<#item, Error>), format_ident!("{role}")),
            };
            let constraint = docs::escape(&value.constraint);
            getter(&names::value(&value.name), role, &constraint, output, quote!(#method(#index)));
        }
    }
    for (index, region) in operation.regions.iter().enumerate() {
        let output = quote!(Result<RegionRef<'c, #lifetime>, Error>);
        getter(&region.name, "region", &docs::escape(&region.constraint), output, quote!(region(#index)));
    }
    for (index, attribute) in operation.attributes.iter().enumerate() {
        let output = quote!(Result<Attribute<'c>, Error>);
        getter(&attribute.name, "attribute", &docs::attribute(attribute), output, quote!(attribute(#index)));
    }
    let name = &items.properties;
    let properties = properties::r#type(operation, items);
    quote! {
        #tokens
        /// Returns every attribute as a Rust value, with defaults applied.
        #[inline]
        pub fn properties(&self) -> Result<#properties, Error> { #name::read(self.fields()) }
    }
}

pub fn mutators(operation: &Operation) -> TokenStream {
    let mut tokens = TokenStream::new();
    for (index, attribute) in operation.attributes.iter().enumerate() {
        let name = &attribute.name;
        let set = format_ident!("set_{name}");
        let doc = format!(
            "Replaces the `{name}` attribute: {}.\n\n# Panics\n\n\
             If `value` is of another kind or belongs to another context.",
            docs::attribute(attribute),
        );
        tokens.extend(quote! {
            #[doc = #doc]
            #[track_caller]
            #[inline]
            pub fn #set(&mut self, value: Attribute<'c>) { self.fields().set_attribute(#index, value) }
        });
        if attribute.presence != Presence::Required {
            let remove = format_ident!("remove_{name}");
            let doc = format!("Removes the `{name}` attribute, or fails if the op has none.");
            tokens.extend(quote! {
                #[doc = #doc]
                #[inline]
                pub fn #remove(&mut self) -> Result<(), Error> { self.fields().remove_attribute(#index) }
            });
        }
    }
    tokens
}
