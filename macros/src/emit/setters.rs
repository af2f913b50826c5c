//! A view's `set_*`, which change an op through an editor.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::native;
use crate::docs;
use crate::model::{Arity, Operation};
use crate::names::{self, Items};

/// The crate's `editable!` keeps them if it has an editor.
pub fn emit(operation: &Operation, items: &Items) -> TokenStream {
    let definition = &items.definition;
    let value = format_ident!("value");
    let mut tokens = TokenStream::new();
    let mut setter = |name: &str, role: &str, constraint: &str, parameter, call| {
        let doc = format!("Replaces the `{name}` {role}: {constraint}.");
        let name = format_ident!("set_{name}");
        tokens.extend(quote! {
            #[doc = #doc]
            #[inline]
            pub fn #name(&self, editor: &Editor<'c, '_>, #value: #parameter) -> Result<(), Error> { editor.#call }
        });
    };
    for (index, operand) in operation.operands.iter().enumerate() {
        let (parameter, values) = match operand.arity {
            Arity::Variadic => (quote!(&[Value<'c, 'a>]), quote!(#value)),
            _ => (quote!(Value<'c, 'a>), quote!(&[#value])),
        };
        let call = quote!(set_operands(self.0, &#definition, #index, #values));
        setter(&names::value(&operand.name), "operand", &docs::escape(&operand.constraint), parameter, call);
    }
    for (index, attribute) in operation.attributes.iter().enumerate() {
        let (parameter, native) = native::twin(&attribute.kind, &value);
        let call = quote!(set_attribute(self.0, &#definition, #index, #native));
        setter(&attribute.name, "attribute", &docs::attribute(attribute), parameter, call);
    }
    quote!(editable! { #tokens })
}
