//! Values and ops as keys.

use std::marker::PhantomData;

use melior::ir::{OperationRef, Value};

use crate::mlir::ir;

/// Stands for one value or one op in a map or a set. It stays apart from all others while the editor
/// lives, even once its op is erased.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key<'e>(usize, PhantomData<&'e ()>);

impl<'e> Key<'e> {
    /// Returns the key of a result or an argument.
    pub fn of_value<'c: 'e>(value: impl Into<Value<'c, 'e>>) -> Self {
        Self(ir::id(value.into()), PhantomData)
    }

    /// Returns the key of an op or its view.
    pub fn of_operation<'c: 'e>(operation: impl Into<OperationRef<'c, 'e>>) -> Self {
        Self(operation.into().to_raw().ptr.addr(), PhantomData)
    }
}
