//! `XOperation`, which owns an op, and `XOperationRef`, which borrows one.

use proc_macro2::TokenStream;
use quote::quote;

use super::{accessors, builder, setters};
use crate::docs;
use crate::model::Operation;
use crate::names::Items;

pub fn emit(operation: &Operation, items: &Items) -> TokenStream {
    let Items { wrapper, view, builder, definition, .. } = items;
    let name = &operation.name;
    let wrapper_doc = docs::operation(operation);
    let view_doc = format!("A borrowed view of a `{name}` operation. See [`{wrapper}`].");
    let empty_builder = builder::empty(operation, items);
    let wrapper_getters = accessors::getters(operation, items, quote!('_));
    let view_getters = accessors::getters(operation, items, quote!('a));
    let mutators = accessors::mutators(operation);
    let setters = setters::emit(operation, items);
    quote! {
        #[doc = #wrapper_doc]
        pub struct #wrapper<'c>(Owned<'c>);

        impl<'c> #wrapper<'c> {
            /// The op's name, with its dialect.
            pub const NAME: &'static str = #name;

            /// Starts a builder.
            #[inline]
            pub fn builder(context: &'c Context, location: Location<'c>) -> #empty_builder {
                #builder::new(context, location)
            }

            /// Returns the op as melior's untyped operation.
            #[inline]
            pub fn as_operation(&self) -> &Operation<'c> { &self.0 }

            /// Returns a borrowed view.
            #[inline]
            pub fn view(&self) -> #view<'c, '_> { #view(borrow(&self.0)) }

            #[inline]
            fn fields(&self) -> Fields<'c, '_> { Fields::new(&#definition, borrow(&self.0)) }

            #wrapper_getters
            #mutators
        }

        impl<'c> From<#wrapper<'c>> for Operation<'c> {
            #[inline]
            fn from(operation: #wrapper<'c>) -> Self { operation.0.into_inner() }
        }

        impl<'c> TryFrom<Operation<'c>> for #wrapper<'c> {
            /// An op of another kind is handed back.
            type Error = Operation<'c>;

            #[inline]
            fn try_from(operation: Operation<'c>) -> Result<Self, Operation<'c>> {
                #definition.claim(operation).map(Self)
            }
        }

        #[doc = #view_doc]
        #[derive(Clone, Copy)]
        pub struct #view<'c, 'a>(OperationRef<'c, 'a>);

        impl<'c, 'a> #view<'c, 'a> {
            /// Views `operation`, unless it is of another kind.
            #[inline]
            pub fn new(operation: OperationRef<'c, 'a>) -> Option<Self> {
                if #definition.describes(operation) { Some(Self(operation)) } else { None }
            }

            /// Returns the op as melior's untyped operation.
            #[inline]
            pub fn as_operation(&self) -> OperationRef<'c, 'a> { self.0 }

            #[inline]
            fn fields(&self) -> Fields<'c, 'a> { Fields::new(&#definition, self.0) }

            #view_getters
            #setters
        }

        impl<'c> fmt::Debug for #wrapper<'c> {
            #[inline]
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result { debug(stringify!(#wrapper), borrow(&self.0), formatter) }
        }

        impl<'c, 'a> fmt::Debug for #view<'c, 'a> {
            #[inline]
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result { debug(stringify!(#view), self.0, formatter) }
        }

        impl<'c, 'a> From<#view<'c, 'a>> for OperationRef<'c, 'a> {
            #[inline]
            fn from(view: #view<'c, 'a>) -> Self { view.0 }
        }
    }
}
