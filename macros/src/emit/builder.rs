//! `XOperationBuilder`: one type parameter for each required field, over the core's `Draft`.

use heck::ToUpperCamelCase;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::native;
use crate::docs;
use crate::model::{Arity, Kind, Operation, Presence};
use crate::names::{self, Items};

pub struct Field<'a> {
    pub name: String,
    pub doc: String,
    /// The type parameter that tracks a required field.
    pub state: Option<Ident>,
    pub role: Role<'a>,
    pub is_variadic: bool,
    /// Its position among the fields of its role.
    pub index: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role<'a> {
    Result,
    Operand,
    Region,
    Attribute(&'a Kind),
}

pub fn fields(operation: &Operation) -> Vec<Field<'_>> {
    let mut fields = Vec::new();
    for (role, noun, letter, values) in [
        (Role::Result, "result type", 'T', &operation.results),
        (Role::Operand, "operand", 'O', &operation.operands),
    ] {
        let mut states = states(letter);
        for (index, value) in values.iter().enumerate() {
            let name = names::value(&value.name);
            fields.push(Field {
                doc: format!("Sets the `{name}` {noun}: {}.", docs::escape(&value.constraint)),
                name,
                state: (value.arity != Arity::Optional).then(&mut states),
                role,
                is_variadic: value.arity == Arity::Variadic,
                index,
            });
        }
    }
    for (index, region) in operation.regions.iter().enumerate() {
        fields.push(Field {
            name: region.name.clone(),
            doc: format!("Sets the `{}` region: {}.", region.name, docs::escape(&region.constraint)),
            state: Some(format_ident!("R{index}")),
            role: Role::Region,
            is_variadic: false,
            index,
        });
    }
    let mut states = states('A');
    for (index, attribute) in operation.attributes.iter().enumerate() {
        fields.push(Field {
            name: attribute.name.clone(),
            doc: format!("Sets the `{}` attribute: {}.", attribute.name, docs::attribute(attribute)),
            state: (attribute.presence == Presence::Required).then(&mut states),
            role: Role::Attribute(&attribute.kind),
            is_variadic: false,
            index,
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
        let remedy = match field.role {
            Role::Attribute(_) => format!("call `.with_{name}(..)` or `.{name}(..)` before this"),
            _ => format!("call `.{name}(..)` before this"),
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

/// The `where` clauses that say that these fields are set.
pub fn bounds<'f>(
    operation: &Operation,
    fields: impl IntoIterator<Item = &'f Field<'f>>,
) -> Vec<TokenStream> {
    let bound = |field: &Field| {
        let (state, gate) = (field.state.as_ref()?, gate(operation, field, "Set"));
        Some(quote!(#state: state::#gate))
    };
    fields.into_iter().filter_map(bound).collect()
}

/// The builder's states once `field` is set, and the `where` clauses of its setters.
pub fn transition(
    operation: &Operation,
    fields: &[Field],
    field: &Field,
) -> (Vec<TokenStream>, Vec<TokenStream>) {
    let states = fields.iter().filter_map(|other| other.state.as_ref());
    let next =
        states.map(|other| if field.state.as_ref() == Some(other) { quote!(Set) } else { quote!(#other) });
    let gate = gate(operation, field, "Unset");
    (next.collect(), field.state.iter().map(|state| quote!(#state: state::#gate)).collect())
}

/// The builder's type before any field is set.
pub fn empty(operation: &Operation, items: &Items) -> TokenStream {
    let builder = &items.builder;
    let unset = fields(operation).into_iter().filter_map(|field| field.state).map(|_| quote!(Unset));
    quote!(#builder<'c, #(#unset),*>)
}

pub fn emit(operation: &Operation, items: &Items) -> TokenStream {
    let Items { wrapper, builder, definition, variant, .. } = items;
    let fields = fields(operation);
    let states: Vec<_> = fields.iter().filter_map(|field| field.state.as_ref()).collect();
    let setters = fields.iter().map(|field| setters(operation, builder, &fields, field));
    let complete = bounds(operation, &fields);
    let inferable = bounds(operation, fields.iter().filter(|field| field.role != Role::Result));
    let extras = (!operation.results.is_empty()).then(|| quote!(result_setters!();));
    let empty = empty(operation, items);
    let doc = format!(
        "A builder for a `{}` operation, [`{wrapper}`]. {}\n\n\
         Set the fields in any order. A `with_*` setter takes a Rust value, or converts its argument.\n\n{}",
        operation.name,
        docs::sentence(&operation.summary),
        docs::field_table(operation),
    );
    quote! {
        #[doc = #doc]
        #[doc = ""]
        #[doc = free_example!(#variant)]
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

/// The plain setter, its typed twin, and `maybe_*` forms of an optional field.
fn setters(operation: &Operation, builder: &Ident, fields: &[Field], field: &Field) -> TokenStream {
    let Field { name, doc, index, .. } = field;
    let value = names::member(name);
    let (parameter, store) = match (field.role, field.is_variadic) {
        (Role::Result, false) => (quote!(Type<'c>), quote!(result)),
        (Role::Result, true) => (quote!(&[Type<'c>]), quote!(results)),
        (Role::Operand, false) => (quote!(Value<'c, '_>), quote!(operand)),
        (Role::Operand, true) => (quote!(&[Value<'c, '_>]), quote!(operands)),
        (Role::Region, _) => (quote!(Region<'c>), quote!(region)),
        (Role::Attribute(_), _) => (quote!(Attribute<'c>), quote!(attribute)),
    };
    let mut forms = vec![(name.clone(), parameter, quote!(self.0.#store(#index, #value);))];
    let twin = match (field.role, field.is_variadic) {
        (Role::Attribute(kind), _) => {
            let (parameter, native) = native::twin(kind, &value);
            Some((parameter, quote!(self.0.native(#index, #native);)))
        }
        (Role::Operand, false) => {
            Some((quote!(impl AsValue<'c>), quote!(self.0.operand(#index, #value.as_value());)))
        }
        (Role::Result, false) => {
            Some((quote!(impl ToType<'c>), quote!(self.0.result(#index, #value.to_type(self.0.context));)))
        }
        _ => None,
    };
    forms.extend(twin.map(|(parameter, store)| (format!("with_{name}"), parameter, store)));
    let (next, bounds) = transition(operation, fields, field);
    let output = if field.state.is_some() { quote!(#builder<'c, #(#next),*>) } else { quote!(Self) };
    if field.state.is_none() {
        for (name, parameter, store) in forms.clone() {
            let store = quote!(if let Some(#value) = #value { #store });
            forms.push((format!("maybe_{name}"), quote!(Option<#parameter>), store));
        }
    }
    let setters = forms.into_iter().map(|(method, parameter, store)| {
        let doc =
            if method.starts_with("maybe_") { format!("{doc} `None` changes nothing.") } else { doc.clone() };
        let method = names::member(&method);
        quote! {
            #[doc = #doc]
            #[inline]
            pub fn #method(mut self, #value: #parameter) -> #output where #(#bounds),* {
                #store
                #builder(self.0, PhantomData)
            }
        }
    });
    setters.collect()
}
