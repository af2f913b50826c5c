//! The enum over all views, and the look-up of a definition by name.

use heck::ToUpperCamelCase;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use crate::model::Dialect;
use crate::names::Items;

pub fn emit(dialect: &Dialect) -> TokenStream {
    let any = format_ident!("{}OperationRef", dialect.name.to_upper_camel_case());
    let doc = format!("A borrowed view of any `{}` operation.", dialect.name);
    let items: Vec<_> = dialect.operations.iter().map(Items::new).collect();
    let names: Vec<_> = dialect.operations.iter().map(|operation| &operation.name).collect();
    let docs = names.iter().map(|name| format!("`{name}`"));
    let variants: Vec<_> = items.iter().map(|items| &items.variant).collect();
    let views: Vec<_> = items.iter().map(|items| &items.view).collect();
    let definitions = items.iter().map(|items| &items.definition);
    quote! {
        #[doc = #doc]
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
        pub enum #any<'c, 'a> {
            #(#[doc = #docs] #variants(#views<'c, 'a>)),*
        }

        impl<'c, 'a> #any<'c, 'a> {
            /// The name of every op in the dialect.
            pub const NAMES: &'static [&'static str] = &[#(#names),*];

            /// Views `operation`, unless it belongs to another dialect.
            #[inline]
            pub fn new(operation: OperationRef<'c, 'a>) -> Option<Self> {
                Some(match name_of(operation) {
                    #(#names => Self::#variants(#views(operation)),)*
                    _ => return None,
                })
            }

            /// Returns the op's name, with its dialect.
            #[inline]
            pub fn name(&self) -> &'c str { name_of(self.as_operation()) }

            /// Returns the op as melior's untyped operation.
            #[inline]
            pub fn as_operation(&self) -> OperationRef<'c, 'a> {
                match self { #(Self::#variants(view) => view.0),* }
            }
        }

        impl<'c, 'a> From<#any<'c, 'a>> for OperationRef<'c, 'a> {
            #[inline]
            fn from(view: #any<'c, 'a>) -> Self { view.as_operation() }
        }

        pub(crate) fn definition(name: &str) -> Option<&'static Definition> {
            Some(match name {
                #(#names => &#definitions,)*
                _ => return None,
            })
        }
    }
}
