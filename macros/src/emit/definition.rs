//! The static description of an op that the handwritten core works from.

use proc_macro2::TokenStream;
use quote::quote;

use super::native;
use crate::model::{Arity, Operation, Presence, Value};
use crate::names::{self, Items};

/// `attribute_names` is sorted; a name's position in it is its slot in the identifier cache.
pub fn emit(operation: &Operation, items: &Items, attribute_names: &[&str]) -> TokenStream {
    let Operation { name, terminator, .. } = operation;
    let definition = &items.definition;
    let (operands, results) = (values(&operation.operands), values(&operation.results));
    let regions = operation.regions.iter().map(|region| &region.name);
    let attributes = operation.attributes.iter().map(|attribute| {
        let name = attribute.name.as_str();
        let slot = attribute_names.partition_point(|&other| other < name);
        let kind = native::kind(&attribute.kind);
        let required = attribute.presence == Presence::Required;
        quote!(AttributeDefinition { name: Key::new(#slot, #name), kind: #kind, required: #required })
    });
    quote! {
        pub(crate) static #definition: Definition = Definition {
            name: #name,
            terminator: #terminator,
            operands: #operands,
            results: #results,
            regions: &[#(#regions),*],
            attributes: &[#(#attributes),*],
        }.checked();
    }
}

fn values(values: &[Value]) -> TokenStream {
    let values = values.iter().map(|value| {
        let name = names::value(&value.name);
        let arity = match value.arity {
            Arity::Single => quote!(Single),
            Arity::Optional => quote!(Optional),
            Arity::Variadic => quote!(Variadic),
        };
        quote!((#name, Arity::#arity))
    });
    quote!(&[#(#values),*])
}
