//! The model as tokens. Nothing here can fail: `ods` has refused what has no Rust form.
//!
//! Generated functions are `#[inline]`, so that only those in use are compiled to machine code.

mod accessors;
mod attributes;
pub mod bound;
mod builder;
mod definition;
mod dispatch;
pub mod examples;
mod native;
mod properties;
mod setters;
mod wrapper;

use proc_macro2::TokenStream;
use quote::quote;

use crate::model::Dialect;
use crate::names::Items;

pub use attributes::attributes;

pub fn operations(dialect: &Dialect) -> TokenStream {
    let mut attribute_names: Vec<&str> = (dialect.operations.iter())
        .flat_map(|operation| &operation.attributes)
        .map(|attribute| attribute.name.as_str())
        .collect();
    attribute_names.sort_unstable();
    attribute_names.dedup();

    let mut tokens = dispatch::emit(dialect);
    let mut gates = TokenStream::new();
    for operation in &dialect.operations {
        let items = Items::new(operation);
        tokens.extend([
            definition::emit(operation, &items, &attribute_names),
            wrapper::emit(operation, &items),
            properties::emit(operation, &items),
            builder::emit(operation, &items),
        ]);
        gates.extend(builder::gates(operation));
    }
    quote! {
        #tokens
        pub(crate) mod state {
            use super::{Set, Unset};
            #gates
        }
    }
}
