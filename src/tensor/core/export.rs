//! A graph as a module.

use melior::dialect::func;
use melior::ir::Module;

use super::size::{Step, Symbol, projected};
use super::wide;
use crate::edit::Editor;
use crate::error::ensure;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{edit, ir};
use crate::passes::{exact, int64};
use crate::tensor::{Graph, Tensor};
use crate::types::TensorType;
use crate::{Result, verify};

/// A result of a module, with what the module records about it.
#[derive(Clone, Debug)]
pub struct Output<'c> {
    pub(crate) tensor: Tensor<'c>,
    pub(crate) marks: Marks,
}

impl<'c> Output<'c> {
    /// A tensor with a name.
    pub fn new(name: &str, tensor: &Tensor<'c>) -> Self {
        Self { tensor: tensor.clone(), marks: Marks::named(name) }
    }
}

impl<'c> Graph<'c> {
    /// Returns a verified module with just the ops that `outputs` need. The graph stays usable.
    #[track_caller]
    pub fn to_module(&self, outputs: &[&Tensor<'c>]) -> Result<Module<'c>> {
        let unnamed = |&tensor: &&Tensor<'c>| Output { tensor: tensor.clone(), marks: Marks::default() };
        self.to_module_of(&outputs.iter().map(unnamed).collect::<Vec<_>>())
    }

    /// Like [`to_module`](Self::to_module), with a name for each output.
    #[track_caller]
    pub fn to_module_named(&self, outputs: &[(&str, &Tensor<'c>)]) -> Result<Module<'c>> {
        self.to_module_of(
            &outputs.iter().map(|&(name, tensor)| Output::new(name, tensor)).collect::<Vec<_>>(),
        )
    }

    /// Like [`to_module`](Self::to_module), for outputs that may be [quantized](Output::quantized).
    #[track_caller]
    pub fn to_module_of(&self, outputs: &[Output<'c>]) -> Result<Module<'c>> {
        let module = self.without_callees(outputs)?;
        self.call("to_module", || self.copy_callees(&module, |_| true))?;
        Ok(module)
    }

    /// The graph's function and its variables, verified, and without the functions that it calls.
    #[track_caller]
    pub(super) fn without_callees(&self, outputs: &[Output<'c>]) -> Result<Module<'c>> {
        let mut module = self.call("to_module", || {
            ensure!(self.0.bodies.borrow().is_empty(), "a module cannot be made inside a body");
            let (mut values, mut ports) = (Vec::new(), Vec::new());
            for Output { tensor: output, marks } in outputs {
                self.admit(output)?;
                self.require_tosa_type(output.element_type())?;
                ensure!(
                    kind = Unsupported,
                    !output.is_empty(),
                    "an output is {output:?}, and TOSA has no empty tensors"
                );
                values.push(output.emitted());
                ports.push(Marks { unsigned: output.element_type().is_unsigned(), ..marks.clone() });
            }
            let terminator = func::r#return(&values, self.location());
            let mut module =
                edit::with_terminator(self.0.root.block, terminator, || edit::clone_module(self.module()));
            self.complete(&Editor::trusting(&mut module), &ports)?;
            Ok(module)
        })?;
        verify(&module)?;
        self.remove_declarations(&mut module);
        Ok(module)
    }

    fn complete(&self, editor: &Editor<'c, '_>, outputs: &[Marks]) -> Result<()> {
        let copy = function::all(editor.module().as_operation()).last().expect("the module has the function");
        self.declare_callees(copy);
        editor.remove_dead();
        if let Some(narrowing) = self.0.narrowing.get() {
            int64::narrow(editor, copy, narrowing, true)?;
        }
        if self.0.has_int64.get() {
            wide::spell_out(editor)?;
        }
        exact::correct_quotients(editor)?;
        let mut inputs = Vec::new();
        let mut has_new_types = false;
        for (input, argument) in self.0.inputs.borrow().iter().zip(ir::arguments(function::body(copy))) {
            let sizes = self.resolved_all(&input.sizes);
            if projected(&sizes) != projected(&input.sizes) {
                let element = TensorType::try_from(ir::type_of(argument))?.element_type();
                edit::set_type(
                    argument,
                    TensorType::new(element, &projected(&sizes))?.to_type(self.context()),
                );
                has_new_types = true;
            }
            let names = sizes.iter().zip(&input.sizes).map(|(now, first)| match (now.step(), first.step()) {
                (Step::Symbol(Symbol::Named(name)), _) | (_, Step::Symbol(Symbol::Named(name))) => {
                    Some(name.to_owned())
                }
                _ => None,
            });
            inputs.push(Marks { size_names: names.collect(), ..input.marks.clone() });
        }
        function::update_type(self.context(), copy);
        function::set_marks(self.context(), copy, Side::Inputs, &inputs);
        function::set_marks(self.context(), copy, Side::Outputs, outputs);
        if has_new_types { editor.infer_types() } else { Ok(()) }
    }
}
