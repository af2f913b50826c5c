//! Small helpers that many tests use.

use std::cell::RefCell;

use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::{Block, BlockLike, Location, Module, Type, Value};
use melior_tosa::{Element, ElementType, Error, Graph, Tensor};
pub use tosa_cli::npy::numbers;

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
    melior_tosa::register_all_dialects(context);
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

/// 1, 2, ..., `count`.
pub fn counting(count: i64) -> Vec<f32> {
    (1..=count).map(|value| value as f32).collect()
}

/// A graph that remembers the values of its inputs.
pub struct Bench<'c> {
    pub graph: Graph<'c>,
    arrays: RefCell<Vec<Array>>,
}

impl<'c> Bench<'c> {
    pub fn new(context: &'c Context) -> Self {
        Self { graph: Graph::new(context, "main"), arrays: RefCell::default() }
    }

    pub fn input<T: Element>(&self, shape: &[i64], values: &[T]) -> Tensor<'c> {
        self.arrays.borrow_mut().push(Array::new(shape, values.to_vec()).unwrap());
        self.graph.input("x", T::TYPE, shape).unwrap()
    }

    /// An input whose first size the graph does not know.
    pub fn batch<T: Element>(&self, shape: &[i64], values: &[T]) -> Tensor<'c> {
        self.arrays.borrow_mut().push(Array::new(shape, values.to_vec()).unwrap());
        self.graph.input("x", T::TYPE, &[&[melior_tosa::types::DYNAMIC], &shape[1..]].concat()).unwrap()
    }

    pub fn constant(&self, shape: &[i64], values: &[f32]) -> Tensor<'c> {
        self.graph.constant(shape, values).unwrap()
    }

    pub fn run(&self, outputs: &[&Tensor<'c>]) -> Vec<Array> {
        Executable::compile(&self.graph.to_module(outputs).unwrap())
            .unwrap()
            .run("main", &self.arrays.borrow())
            .unwrap()
    }

    /// Compiles all rows at once, and compares each with its values.
    #[track_caller]
    pub fn check<const N: usize>(&self, rows: [(Result<Tensor<'c>, Error>, &str); N]) {
        let tensors = rows.each_ref().map(|(tensor, _)| tensor.as_ref().unwrap());
        for (index, (output, (_, expected))) in self.run(&tensors).iter().zip(&rows).enumerate() {
            assert_eq!(
                numbers(output).iter().map(f64::to_string).collect::<Vec<_>>().join(" "),
                *expected,
                "row {index}"
            );
        }
    }
}
