//! What the `with_*` setters of operands and results take.

use melior::Context;
use melior::ir::block::BlockArgument;
use melior::ir::operation::OperationResult;
use melior::ir::{Type, Value};

/// An operand: a value, an op's result, a block's argument, or a tensor of a graph.
pub trait AsValue<'c> {
    /// Returns it as melior's value.
    fn as_value(&self) -> Value<'c, '_>;
}

macro_rules! as_value {
    ($($handle:ident),*) => {$(
        impl<'c> AsValue<'c> for $handle<'c, '_> {
            #[inline]
            fn as_value(&self) -> Value<'c, '_> {
                (*self).into()
            }
        }
    )*};
}

as_value!(Value, OperationResult, BlockArgument);

impl<'c, T: AsValue<'c>> AsValue<'c> for &T {
    #[inline]
    fn as_value(&self) -> Value<'c, '_> {
        T::as_value(self)
    }
}

/// A result's type: melior's, or a plain one of this library.
pub trait ToType<'c> {
    /// Returns it as melior's type.
    fn to_type(&self, context: &'c Context) -> Type<'c>;
}

impl<'c> ToType<'c> for Type<'c> {
    #[inline]
    fn to_type(&self, _: &'c Context) -> Type<'c> {
        *self
    }
}

impl<'c, T: ToType<'c>> ToType<'c> for &T {
    #[inline]
    fn to_type(&self, context: &'c Context) -> Type<'c> {
        T::to_type(self, context)
    }
}
