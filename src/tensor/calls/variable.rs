//! State that lasts from one run to the next.

use std::fmt;

use crate::error::ensure;
use crate::mlir::{function, ir};
use crate::ops::{VariableOperation, VariableReadOperation, VariableWriteOperation};
use crate::tensor::core::size::{Shape, numbers};
use crate::tensor::{Graph, Tensor, example};
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

/// A tensor that a module keeps between its runs, from [`Graph::variable`].
///
/// Reads and writes take effect in the order of their calls. They need TOSA's `variable` extension.
#[derive(Clone)]
pub struct Variable<'c> {
    graph: Graph<'c>,
    name: String,
    element: ElementType,
    shape: Vec<i64>,
}

impl<'c> Graph<'c> {
    /// Declares a variable, which keeps the type and shape of its first value.
    ///
    #[doc = example! {
        "let total = graph.variable(\"total\", melior_tosa::Constant::splat(&[1], 10.0f32)?)?;"
        "total.write(&total.read()?.add(f32s(&[1], &[1.0]))?)?;"
        "let executable = jit::Executable::compile(&graph.to_module(&[&total.read()?])?)?;"
        "executable.run(\"main\", &arrays.borrow())?;"
        "assert_eq!(executable.run(\"main\", &arrays.borrow())?[0].as_slice::<f32>()?, [12.0]);"
    }]
    #[track_caller]
    pub fn variable(&self, name: &str, initial: Constant) -> Result<Variable<'c>> {
        self.call("variable", || {
            let context = self.context();
            let element = initial.element_type();
            let shape = initial.shape();
            self.require_tosa_type(element)?;
            ensure!(
                kind = Unsupported,
                !shape.is_empty() && !shape.contains(&0),
                "a variable needs at least one axis, and elements"
            );
            ensure!(
                ir::children(self.module()).all(|symbol| function::name(symbol) != name),
                "the module already has something called {name:?}"
            );
            let declaration = VariableOperation::builder(context, self.location())
                .with_sym_name(name)
                .with_var_shape(shape)
                .with_type(element.signless().to_type(context))
                .initial_value(initial.reinterpreted(element.signless()).to_attribute(context)?);
            self.push(declaration.build())?;
            Ok(Variable { graph: self.clone(), name: name.to_owned(), element, shape: shape.to_vec() })
        })
    }
}

impl<'c> Variable<'c> {
    /// Returns the value that the variable has at this point.
    #[track_caller]
    pub fn read(&self) -> Result<Tensor<'c>> {
        let graph = &self.graph;
        graph.call("read", || {
            let r#type = TensorType::new(self.element.signless(), &self.shape)?.to_type(graph.context());
            let read =
                VariableReadOperation::builder(graph.context(), graph.location()).with_name(&self.name);
            Ok(graph
                .append_one(read.output_1(r#type).build().into(), &|_| Ok(Shape::new()))?
                .retyped(self.element))
        })
    }

    /// Gives the variable a new value. A module keeps every write, whichever outputs it has.
    #[track_caller]
    pub fn write(&self, value: &Tensor<'c>) -> Result<()> {
        let graph = &self.graph;
        graph.call("write", || {
            graph.admit(value)?;
            let sizes = numbers(&self.shape);
            ensure!(
                value.element_type() == self.element
                    && graph.agreed_shape(value.dimensions(), &sizes).is_some(),
                "{self:?} cannot hold {value:?}"
            );
            let value = if value.shape() == self.shape {
                value.clone()
            } else {
                value.reshaped_if_it_fits(&sizes)?
            };
            let write =
                VariableWriteOperation::builder(graph.context(), graph.location()).with_name(&self.name);
            graph.append(write.input_1(value.emitted()).build().into(), &|_| Ok(Shape::new())).map(drop)
        })
    }
}

impl fmt::Debug for Variable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let shape = crate::types::sizes::Shown(&self.shape);
        write!(formatter, "Variable({:?}, {shape} of {})", self.name, self.element)
    }
}
