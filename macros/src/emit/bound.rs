//! `XBuilder`: the same fields and gates as `XOperationBuilder`, bound to a `Body`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::builder::{self, Field, Role};
use crate::docs;
use crate::model::{Arity, Dialect, Kind, Operation};
use crate::names::{self, Items};

/// `defaults` names the fields that the core fills in: `field`, `op.field` or `*suffix`.
pub fn emit(dialect: &Dialect, defaults: &[&str]) -> TokenStream {
    let operations = dialect.operations.iter().filter(|operation| !operation.terminator);
    let (starts, builders): (TokenStream, TokenStream) =
        operations.map(|operation| one(operation, defaults)).unzip();
    quote! {
        /// One method for each op.
        impl<'c, 'b> Body<'c, 'b> { #starts }
        #builders
    }
}

fn has_default(operation: &Operation, field: &Field, defaults: &[&str]) -> bool {
    defaults.iter().any(|default| match default.strip_prefix('*') {
        Some(suffix) => field.name.ends_with(suffix),
        None => [field.name.clone(), format!("{}.{}", operation.mnemonic(), field.name)]
            .contains(&(*default).to_owned()),
    })
}

fn one(operation: &Operation, defaults: &[&str]) -> (TokenStream, TokenStream) {
    let Items { builder: free, bound, definition, variant, .. } = Items::new(operation);
    let mut fields = builder::fields(operation);
    for field in &mut fields {
        if has_default(operation, field, defaults) {
            field.doc += " It has a [default](crate::build#defaults).";
            field.state = None;
        } else if field.role == Role::Result {
            field.state = None;
        }
    }
    let states: Vec<_> = fields.iter().filter_map(|field| field.state.as_ref()).collect();
    let unset = states.iter().map(|_| quote!(Unset));
    let setters = fields.iter().map(|field| setters(operation, &bound, &fields, field));
    let complete = builder::bounds(operation, &fields);
    let (output, finish) = match &operation.results[..] {
        [] => (quote!(()), quote!(append_any().map(drop))),
        [one] if one.arity == Arity::Single => (quote!(Value<'c, 'b>), quote!(append_one())),
        [_] => (quote!(Vec<Value<'c, 'b>>), quote!(append_any())),
        several => {
            let count = several.len();
            (quote!([Value<'c, 'b>; #count]), quote!(append_array()))
        }
    };
    let gives_tensor =
        operation.results.first().is_some_and(|first| first.arity == Arity::Single && !first.is_shape());
    let element_setter = gives_tensor.then(|| quote!(element_setter!();));
    let broadcasts = operation.operands.iter().any(|operand| operand.name == "input2" && !operand.is_shape());
    let rank_setter = broadcasts.then(|| quote!(rank_setter!();));

    let start = names::member(operation.mnemonic());
    let start_doc = format!("Starts a `{}`. {}", operation.name, docs::sentence(&operation.summary));
    let doc = format!(
        "A `{}` on its way into a body, from [`Body::{}`]. It has the fields of [`{free}`](crate::ops::{free}).\n",
        operation.name,
        operation.mnemonic(),
    );
    let start = quote! {
        #[doc = #start_doc]
        #[inline]
        #[track_caller]
        pub fn #start(self) -> #bound<'c, 'b, #(#unset),*> {
            #bound(Pending::new(self, &crate::ops::#definition), PhantomData)
        }
    };
    let builder = quote! {
        #[doc = #doc]
        #[doc = bound_example!(#variant)]
        #[must_use]
        pub struct #bound<'c, 'b, #(#states),*>(pub(super) Pending<'c, 'b>, pub(super) PhantomData<(#(#states,)*)>);

        impl<'c, 'b, #(#states),*> #bound<'c, 'b, #(#states),*> {
            #(#setters)*
            #element_setter
            #rank_setter

            /// Infers the results, checks the op, and adds it to the body. After an error, the body is as it was.
            #[inline]
            pub fn append(mut self) -> Result<#output> where #(#complete),* { self.0.#finish }
        }

        impl<#(#states),*> fmt::Debug for #bound<'_, '_, #(#states),*> {
            #[inline]
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result { self.0.draft.fmt(formatter) }
        }
    };
    (start, builder)
}

fn setters(operation: &Operation, builder: &Ident, fields: &[Field], field: &Field) -> TokenStream {
    let Field { name, doc, index, .. } = field;
    let value = names::member(name);
    let (next, mut bounds) = builder::transition(operation, fields, field);
    let output = quote!(#builder<'c, 'b, #(#next),*>);
    let closure =
        |arguments| quote!(impl for<'r> FnOnce(Body<'c, 'r>, #arguments) -> Result<Vec<Value<'c, 'r>>>);
    // Each form is a name, its generics, its parameter, and the call that stores that.
    let forms = match field.role {
        Role::Result if operation.results[*index].is_shape() => vec![],
        Role::Result if field.is_variadic => {
            vec![(name.clone(), quote!(), quote!(&[TensorType]), quote!(results(#value)))]
        }
        Role::Result => vec![(name.clone(), quote!(), quote!(&TensorType), quote!(result(#index, #value)))],
        Role::Operand if field.is_variadic => {
            vec![(
                name.clone(),
                quote!(),
                quote!(impl AsRef<[Value<'c, 'b>]>),
                quote!(operands(#index, #value.as_ref())),
            )]
        }
        Role::Operand => {
            let store =
                format_ident!("{}", if operation.operands[*index].is_shape() { "shape" } else { "operand" });
            vec![(
                name.clone(),
                quote!(),
                quote!(impl Into<Operand<'c, 'b>>),
                quote!(#store(#index, #value.into())),
            )]
        }
        Role::Region => {
            // A region's arguments are like the variadic operand, so that comes first.
            bounds.extend(builder::bounds(operation, fields.iter().filter(|other| other.is_variadic)));
            vec![
                (
                    name.clone(),
                    quote!(<const N: usize>),
                    closure(quote!([Value<'c, 'r>; N])),
                    quote!(region(#index, #value)),
                ),
                (
                    format!("variadic_{name}"),
                    quote!(),
                    closure(quote!(&[Value<'c, 'r>])),
                    quote!(variadic_region(#index, #value)),
                ),
            ]
        }
        Role::Attribute(kind) => {
            let (parameter, native) = match kind {
                Kind::Type => (quote!(ElementType), quote!(element(#index, #value))),
                Kind::Elements | Kind::Any => (quote!(&Constant), quote!(constant(#index, #value))),
                _ => {
                    let (parameter, native) = super::native::twin(kind, &value);
                    (parameter, quote!(draft.native(#index, #native)))
                }
            };
            vec![
                (name.clone(), quote!(), quote!(Attribute<'c>), quote!(draft.attribute(#index, #value))),
                (format!("with_{name}"), quote!(), parameter, native),
            ]
        }
    };
    let setter = |(method, generics, parameter, store): (String, TokenStream, TokenStream, TokenStream)| {
        let method = names::member(&method);
        quote! {
            #[doc = #doc]
            #[inline]
            pub fn #method #generics(mut self, #value: #parameter) -> #output where #(#bounds),* {
                self.0.#store;
                #builder(self.0, PhantomData)
            }
        }
    };
    forms.into_iter().map(setter).collect()
}
