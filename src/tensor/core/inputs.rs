//! A graph's inputs.

use super::graph::Graph;
use super::handle::{Source, Tensor};
use super::size::{Shape, Size, Step, Symbol, projected};
use super::symbols::{Origin, check_shape};
use crate::error::error;
use crate::mlir::edit;
use crate::mlir::function::Marks;
use crate::types::{DYNAMIC, TensorType};
use crate::{ElementType, Result};

pub struct Input {
    pub marks: Marks,
    pub sizes: Shape,
}

impl<'c> Graph<'c> {
    /// Adds an input. An unknown size is [`DYNAMIC`].
    ///
    /// TOSA 1.0 has only signless integers, so a `U8` input is an `i8` that is marked `tosa.unsigned`.
    #[track_caller]
    pub fn input(&self, name: &str, element_type: ElementType, shape: &[i64]) -> Result<Tensor<'c>> {
        self.call("input", || self.add_input(name, element_type, shape, &[]))
    }

    /// Adds an input whose sizes are numbers or [names](Size::named). Sizes of one name are equal,
    /// here and in other inputs. The module records the names, and an empty one is no name.
    ///
    #[doc = crate::tensor::example! {
        "let x = graph.symbolic_input(\"x\", ElementType::F32, &sizes![\"batch\", \"length\", 64])?;"
        "let heads = x.reshape_to(&sizes![x.size(0)?, x.size(1)?, 4, -1])?.flatten(2)?;"
        "assert_eq!(heads.sizes(), sizes![Size::named(\"batch\") * \"length\", 64]);"
    }]
    #[track_caller]
    pub fn symbolic_input(
        &self,
        name: &str,
        element_type: ElementType,
        sizes: &[Size],
    ) -> Result<Tensor<'c>> {
        self.call("symbolic_input", || {
            check_shape(sizes)?;
            let symbol = |size: &Size| match size.step() {
                Step::Number(_) | Step::Symbol(Symbol::Named("")) => Ok(None),
                Step::Symbol(symbol @ Symbol::Named(_)) => Ok(Some(symbol)),
                _ => Err(error!(
                    Invalid,
                    "an input's size is a number or a name, not {size}; give it a name of its own"
                )),
            };
            let symbols = sizes.iter().map(symbol).collect::<Result<Vec<_>>>()?;
            self.add_input(name, element_type, &projected(sizes), &symbols)
        })
    }

    fn add_input(
        &self,
        name: &str,
        element: ElementType,
        shape: &[i64],
        symbols: &[Option<Symbol>],
    ) -> Result<Tensor<'c>> {
        self.require_tosa_type(element)?;
        let root = &self.0.root;
        let r#type = TensorType::new(element.signless(), shape)?.to_type(self.context());
        let value = edit::add_argument(root.block, r#type, self.location());
        let size = |(axis, &size): (usize, &i64)| {
            let origin = Origin { scope: root.clone(), value, axis };
            match symbols.get(axis).copied().flatten() {
                Some(symbol) => self.declare(symbol, origin),
                None if size == DYNAMIC => self.new_symbol(origin),
                None => size.into(),
            }
        };
        let sizes: Shape = shape.iter().enumerate().map(size).collect();
        let marks =
            Marks { name: Some(name.to_owned()), unsigned: element.is_unsigned(), ..Marks::default() };
        let input = Tensor::new(self, root, element, &sizes, Source::Emitted(value));
        self.0.inputs.borrow_mut().push(Input { marks, sizes });
        Ok(input)
    }
}
