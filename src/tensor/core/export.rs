//! A graph as a module.

use melior::dialect::func;
use melior::ir::{Module, OperationRef};

use super::graph::require_tosa_type;
use crate::error::ensure;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{edit, ir};
use crate::ops::{CustomOperation, VariableWriteOperation};
use crate::tensor::{Graph, Tensor};
use crate::{Result, verify};

impl<'c> Graph<'c> {
    /// Returns a verified module with just the ops that `outputs` need. The graph stays usable.
    #[track_caller]
    pub fn to_module(&self, outputs: &[&Tensor<'c>]) -> Result<Module<'c>> {
        self.export(outputs.iter().map(|&output| (None, output)))
    }

    /// Like [`to_module`](Self::to_module), with a name for each output.
    #[track_caller]
    pub fn to_module_named(&self, outputs: &[(&str, &Tensor<'c>)]) -> Result<Module<'c>> {
        self.export(outputs.iter().map(|&(name, output)| (Some(name), output)))
    }

    #[track_caller]
    fn export<'a>(
        &self,
        outputs: impl Iterator<Item = (Option<&'a str>, &'a Tensor<'c>)>,
    ) -> Result<Module<'c>>
    where
        'c: 'a,
    {
        let module = self.call("to_module", || {
            ensure!(self.0.bodies.borrow().is_empty(), "a module cannot be made inside a body");
            let (mut values, mut ports) = (Vec::new(), Vec::new());
            for (name, output) in outputs {
                self.admit(output)?;
                require_tosa_type(output.element_type())?;
                ensure!(
                    kind = Unsupported,
                    !output.is_empty(),
                    "an output is {output:?}, and TOSA has no empty tensors"
                );
                values.push(output.value());
                ports.push(Marks {
                    name: name.map(str::to_owned),
                    unsigned: output.element_type().is_unsigned(),
                });
            }
            let terminator = edit::append(self.0.root.block, func::r#return(&values, self.location()));
            let module = edit::clone_module(&self.0.module);
            edit::erase(terminator);

            let copy = function::all(module.as_operation()).last().expect("the module has the function");
            function::update_type(self.context(), copy);
            function::set_marks(self.context(), copy, Side::Inputs, &self.0.inputs.borrow());
            function::set_marks(self.context(), copy, Side::Outputs, &ports);
            for operation in ir::descendants(copy).into_iter().rev() {
                if ir::results(operation).len() > 0 && edit::is_unused(operation) && !has_effects(operation) {
                    edit::erase(operation);
                }
            }
            Ok(module)
        })?;
        verify(&module)?;
        Ok(module)
    }
}

fn has_effects(operation: OperationRef) -> bool {
    [CustomOperation::NAME, VariableWriteOperation::NAME].contains(&ir::name_of(operation))
        || ir::children(operation).any(has_effects)
}
