//! Small helpers that many tests use.

use melior_tosa::melior::Context;
use melior_tosa::melior::ir::{Block, BlockLike, Location, Module, Type, Value};
use melior_tosa::{ElementType, Error};

/// The element type to ask for where the rest of a result is inferred.
pub type Choice = Option<ElementType>;

macro_rules! choose {
    ($builder:ident, $choice:ident, $result:ident) => {
        match $choice {
            Some(element) => $builder.result_element_type(element),
            None => $builder,
        }
    };
}

pub(crate) use choose;

pub fn parse<'c>(context: &'c Context, text: &str) -> Module<'c> {
    melior_tosa::read_module(context, text.as_bytes()).unwrap()
}

/// Makes values of any type, to use as operands.
pub struct Values<'c>(pub &'c Context, Block<'c>);

impl<'c> Values<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self(context, Block::new(&[]))
    }

    pub fn of(&self, r#type: &str) -> Value<'c, '_> {
        self.1.add_argument(Type::parse(self.0, r#type).unwrap(), self.location())
    }

    pub fn keep(&self, operation: impl Into<melior_tosa::melior::ir::Operation<'c>>) -> Value<'c, '_> {
        self.1.append_operation(operation.into()).result(0).unwrap().into()
    }

    pub fn location(&self) -> Location<'c> {
        Location::new(self.0, "model.rs", 3, 7)
    }
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, Error>, expected: &str) -> Error {
    let Err(error) = outcome else { panic!("no error, expected: {expected}") };
    assert!(error.to_string().contains(expected), "expected: {expected}\n   found: {error}");
    error
}

/// An array's values, whatever their type.
pub fn numbers(array: &melior_tosa::jit::Array) -> Vec<f64> {
    use melior_tosa::half::{bf16, f16};
    macro_rules! first_of {
        ($($native:ty),*) => {
            None$(.or_else(|| Some(array.as_slice::<$native>().ok()?.iter().map(|&value| value.into()).collect())))*
        };
    }
    let wide = || array.as_slice::<i64>().unwrap().iter().map(|&value| value as f64).collect();
    first_of!(f32, f16, bf16, i8, u8, i16, u16, i32, bool).unwrap_or_else(wide)
}
