//! `XOperationBuilder`: one type parameter for each required field, over the core's `Draft`.

use heck::ToUpperCamelCase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::native;
use crate::docs;
use crate::model::{Arity, Kind, Operation, Presence};
use crate::names::{self, Items};

struct Field<'a> {
    name: String,
    doc: String,
    /// The type parameter that tracks a required field.
    state: Option<Ident>,
    is_result: bool,
    parameter: TokenStream,
    /// The `Draft` method that stores the field, and its position among fields of that role.
    store: Ident,
    index: usize,
    attribute: Option<&'a Kind>,
}

fn fields(operation: &Operation) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    for (role, letter, values, item) in [
        ("result", 'T', &operation.results, quote!(Type<'c>)),
        ("operand", 'O', &operation.operands, quote!(Value<'c, '_>)),
    ] {
        let mut states = states(letter);
        for (index, value) in values.iter().enumerate() {
            let name = names::value(&value.name);
            let variadic = value.arity == Arity::Variadic;
            let noun = if role == "result" { "result type" } else { role };
            fields.push(Field {
                doc: format!("Sets the `{name}` {noun}: {}.", docs::escape(&value.constraint)),
                name,
                state: (value.arity != Arity::Optional).then(&mut states),
                is_result: role == "result",
                parameter: if variadic { quote!(&[#item]) } else { item.clone() },
                store: format_ident!("{role}{}", if variadic { "s" } else { "" }),
                index,
                attribute: None,
            });
        }
    }
    for (index, region) in operation.regions.iter().enumerate() {
        fields.push(Field {
            name: region.name.clone(),
            doc: format!("Sets the `{}` region: {}.", region.name, docs::escape(&region.constraint)),
            state: Some(format_ident!("R{index}")),
            is_result: false,
            parameter: quote!(Region<'c>),
            store: format_ident!("region"),
            index,
            attribute: None,
        });
    }
    let mut states = states('A');
    for (index, attribute) in operation.attributes.iter().enumerate() {
        fields.push(Field {
            name: attribute.name.clone(),
            doc: format!("Sets the `{}` attribute: {}.", attribute.name, docs::attribute(attribute)),
            state: (attribute.presence == Presence::Required).then(&mut states),
            is_result: false,
            parameter: quote!(Attribute<'c>),
            store: format_ident!("attribute"),
            index,
            attribute: Some(&attribute.kind),
        });
    }
    fields
}

fn states(letter: char) -> impl FnMut() -> Ident {
    let mut count = 0usize;
    move || {
        count += 1;
        format_ident!("{letter}{}", count - 1)
    }
}

/// The trait that a field's state must have. Each op and field has its own, for its message.
fn gate(operation: &Operation, field: &Field, state: &str) -> Ident {
    format_ident!("{}{}Is{state}", operation.stem, field.name.to_upper_camel_case())
}

pub fn gates(operation: &Operation) -> TokenStream {
    let mut tokens = TokenStream::new();
    for field in fields(operation).iter().filter(|field| field.state.is_some()) {
        let (op, name) = (&operation.name, &field.name);
        let (is_set, is_unset) = (gate(operation, field, "Set"), gate(operation, field, "Unset"));
        let missing = format!("`{op}` is missing `{name}`");
        let repeated = format!("`{op}` already has `{name}`");
        let remedy = match field.attribute {
            Some(_) => format!("call `.with_{name}(..)` or `.{name}(..)` before this"),
            None => format!("call `.{name}(..)` before this"),
        };
        tokens.extend(quote! {
            #[diagnostic::on_unimplemented(message = #missing, label = #remedy)]
            pub trait #is_set {}
            #[diagnostic::do_not_recommend]
            impl #is_set for Set {}
            #[diagnostic::on_unimplemented(message = #repeated, label = "set a second time here")]
            pub trait #is_unset {}
            #[diagnostic::do_not_recommend]
            impl #is_unset for Unset {}
        });
    }
    tokens
}

/// The builder's type before any field is set.
pub fn empty(operation: &Operation, items: &Items) -> TokenStream {
    let builder = &items.builder;
    let unset = fields(operation).into_iter().filter_map(|field| field.state).map(|_| quote!(Unset));
    quote!(#builder<'c, #(#unset),*>)
}

pub fn emit(operation: &Operation, items: &Items) -> TokenStream {
    let Items { wrapper, builder, definition, .. } = items;
    let fields = fields(operation);
    let states: Vec<_> = fields.iter().filter_map(|field| field.state.as_ref()).collect();
    let setters = fields.iter().map(|field| setters(operation, builder, &states, field));
    let bounds = |with_results: bool| {
        let fields = fields.iter().filter(move |field| with_results || !field.is_result);
        fields.filter_map(|field| {
            let state = field.state.as_ref()?;
            let gate = gate(operation, field, "Set");
            Some(quote!(#state: state::#gate))
        })
    };
    let (complete, inferable) = (bounds(true), bounds(false));
    let extras = (!operation.results.is_empty()).then(|| quote!(result_setters!();));
    let empty = empty(operation, items);
    let doc = format!(
        "A builder for a `{}` operation, [`{wrapper}`]. {}\n\n\
         Set the fields in any order. Each attribute has a `with_*` setter that takes a Rust value.\n\n{}",
        operation.name,
        docs::sentence(&operation.summary),
        docs::field_table(operation),
    );
    quote! {
        #[doc = #doc]
        #[must_use]
        pub struct #builder<'c, #(#states),*>(Draft<'c>, PhantomData<(#(#states,)*)>);

        impl<'c> #empty {
            /// Starts a builder.
            #[inline]
            pub fn new(context: &'c Context, location: Location<'c>) -> Self {
                Self(Draft::new(&#definition, context, location), PhantomData)
            }
        }

        impl<'c, #(#states),*> #builder<'c, #(#states),*> {
            #(#setters)*
            #extras

            /// Creates the op without verifying it.
            ///
            /// # Panics
            ///
            /// If an attribute is of the wrong kind, or a field belongs to another context.
            /// The message names the op, the field and the kind wanted.
            #[inline]
            #[track_caller]
            pub fn build(mut self) -> #wrapper<'c> where #(#complete),* { #wrapper(self.0.build()) }

            #[doc = try_build_doc!()]
            #[inline]
            pub fn try_build(mut self) -> Result<#wrapper<'c>, Error> where #(#inferable),* {
                self.0.try_build().map(#wrapper)
            }
        }

        impl<#(#states),*> fmt::Debug for #builder<'_, #(#states),*> {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result { self.0.fmt(formatter) }
        }
    }
}

/// The plain setter, the typed twin of an attribute, and `maybe_*` forms of an optional field.
fn setters(operation: &Operation, builder: &Ident, states: &[&Ident], field: &Field) -> TokenStream {
    let Field { name, doc, store, index, .. } = field;
    let value = names::member(name);
    let mut forms = vec![(name.clone(), field.parameter.clone(), quote!(self.0.#store(#index, #value);))];
    if let Some(kind) = field.attribute {
        let (parameter, native) = native::twin(kind, &value);
        forms.push((format!("with_{name}"), parameter, quote!(self.0.native(#index, #native);)));
    }
    let (output, bound) = match &field.state {
        Some(state) => {
            let next = states.iter().map(|&other| if other == state { quote!(Set) } else { quote!(#other) });
            let gate = gate(operation, field, "Unset");
            (quote!(#builder<'c, #(#next),*>), quote!(where #state: state::#gate))
        }
        None => {
            for (name, parameter, store) in forms.clone() {
                let store = quote!(if let Some(#value) = #value { #store });
                forms.push((format!("maybe_{name}"), quote!(Option<#parameter>), store));
            }
            (quote!(Self), quote!())
        }
    };
    let setters = forms.into_iter().map(|(method, parameter, store)| {
        let doc =
            if method.starts_with("maybe_") { format!("{doc} `None` changes nothing.") } else { doc.clone() };
        let method = names::member(&method);
        quote! {
            #[doc = #doc]
            #[inline]
            pub fn #method(mut self, #value: #parameter) -> #output #bound {
                #store
                #builder(self.0, PhantomData)
            }
        }
    });
    setters.collect()
}
