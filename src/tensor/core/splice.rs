//! Tensor calls inside a module that is being edited.

use melior::ir::{OperationRef, Value};

use crate::check::constant_attribute;
use crate::edit::Editor;
use crate::error::{ensure, error};
use crate::mlir::{edit, function, ir};
use crate::tensor::{Graph, Tensor};
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

impl<'c> Editor<'c, '_> {
    /// Puts the ops of tensor calls before `anchor`, and returns the values of their results.
    ///
    /// `build` gets `inputs` as tensors, those of constants with their values, in a graph of its own.
    #[track_caller]
    pub fn build_before<'e>(
        &'e self,
        anchor: impl Into<OperationRef<'c, 'e>>,
        inputs: &[Value<'c, 'e>],
        build: impl FnOnce(&Graph<'c>, &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Vec<Value<'c, 'e>>> {
        let anchor = anchor.into();
        let graph = Graph::new(self.context(), "main");
        self.require_place(anchor, inputs)?;
        let (mut tensors, mut arguments) = (Vec::new(), Vec::new());
        for &input in inputs {
            let r#type = TensorType::try_from(ir::type_of(input))?;
            let shape =
                r#type.shape().ok_or_else(|| error!(Unsupported, "a tensor needs a rank, unlike {type}"))?;
            ensure!(
                kind = Unsupported,
                !r#type.element_type().is_unsigned(),
                "tensor calls hold unsigned integers as signless ones, unlike {type}"
            );
            if r#type.element_type() == ElementType::I64 {
                graph.allow_int64();
            }
            if let Some(constant) =
                constant_attribute(input).and_then(|values| Constant::from_attribute(values).ok())
            {
                tensors.push(graph.constant_from(constant)?);
            } else {
                tensors.push(graph.input("", r#type.element_type(), shape)?);
                arguments.push(input);
            }
        }
        let module = graph.to_module(&build(&graph, &tensors)?.iter().collect::<Vec<_>>())?;
        let body = function::all(module.as_operation()).next().expect("a graph has a function");
        let is_plain = ir::children(module.as_operation()).count() == 1
            && ir::arguments(function::body(body)).len() == arguments.len();
        ensure!(kind = Unsupported, is_plain, "these calls cannot add inputs or variables");
        // `build` may have used the editor too.
        self.require_place(anchor, &arguments)?;
        Ok(edit::inline(anchor, body, &arguments))
    }
}
