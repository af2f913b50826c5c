//! A graph among other functions.

use std::collections::HashSet;

use melior::ir::{Module, Operation, OperationRef};

use super::export::Output;
use crate::Result;
use crate::build::{Function, ModuleBuilder, append_call};
use crate::edit::Editor;
use crate::error::{ensure, error};
use crate::mlir::function::{self, Side};
use crate::mlir::{edit, ir, symbols};
use crate::tensor::{Graph, Tensor, example};
use crate::types::TensorType;

impl<'c> ModuleBuilder<'c> {
    /// Adds a graph as a function of the graph's name, with its variables.
    ///
    /// A module has one variable of each name. Graphs and functions that declare it alike share it.
    #[track_caller]
    pub fn add_graph(&mut self, graph: &Graph<'c>, outputs: &[Output<'c>]) -> Result<Function<'c>> {
        let module = graph.without_callees(outputs)?;
        let own = std::rc::Rc::downgrade(&self.symbols);
        let is_foreign = |callee: &Function<'c>| !callee.home.ptr_eq(&own);
        graph.call("add_graph", || {
            graph.copy_callees(&module, is_foreign)?;
            self.adopt(module.as_operation(), &function::name(graph.function()))
        })
    }
}

impl<'c> Graph<'c> {
    /// Calls a function of a [`ModuleBuilder`], which must not be finished before this graph is a module or
    /// one of its functions. If both declare a variable of one name, they share it.
    ///
    #[doc = example! {
        "let mut module = melior_tosa::build::ModuleBuilder::new(&context);"
        "let pair = melior_tosa::types::TensorType::new(ElementType::F32, &[2])?;"
        "let double = module.function(\"double\", [(\"x\", pair)], &[], |body, [x]| {"
        "    Ok(vec![body.add().input_1(x).input_2(x).append()?])"
        "})?;"
        "assert_eq!(values(&graph.call_function(&double, &[&f32s(&[2], &[1.0, 4.0])])?[0]), [2.0, 8.0]);"
    }]
    #[track_caller]
    pub fn call_function(&self, function: &Function<'c>, inputs: &[&Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
        self.call("call_function", || {
            let home = function.home.upgrade().ok_or_else(|| finished(function))?;
            let callee = symbols::function(home.module.as_operation(), &function.name)?;
            ensure!(symbols::share_context(callee, self.module()), "the function belongs to another context");
            for (index, input) in inputs.iter().enumerate() {
                self.usable(input)?;
                ensure!(
                    input.element_type().is_unsigned()
                        == function::marks(callee, Side::Inputs, index).unsigned,
                    "input {index} is {}, and the function takes the other signedness; `bit_cast` gives that",
                    input.element_type()
                );
            }
            let types =
                function.outputs.iter().map(|&own| TensorType::try_from(own)).collect::<Result<Vec<_>>>()?;
            for own in &types {
                self.require_tosa_type(own.element_type())?;
                let is_plain = own.shape().is_some() && !own.element_type().is_unsigned();
                ensure!(
                    kind = Unsupported,
                    is_plain,
                    "a tensor has a rank and a signless type, unlike {own}"
                );
            }
            let (scope, values) =
                (self.scope(), inputs.iter().map(|input| input.emitted()).collect::<Vec<_>>());
            let call = append_call(scope.block, function, &values, self.location())?;
            self.0.callees.borrow_mut().push(function.clone());
            let result = |(index, (result, own)): (usize, (_, &TensorType))| {
                let tensor = self.adopt(&scope, melior::ir::Value::from(result), own, &[])?;
                let is_unsigned = function::marks(callee, Side::Outputs, index).unsigned;
                Ok(if is_unsigned { tensor.retyped(own.element_type().unsigned()) } else { tensor })
            };
            ir::results(call).zip(&types).enumerate().map(result).collect()
        })
    }

    /// Declares each function that `own` calls, so that the module is whole before they are copied in.
    pub(super) fn declare_callees(&self, own: OperationRef<'c, '_>) {
        if self.0.callees.borrow().is_empty() {
            return;
        }
        let mut declared = HashSet::new();
        for call in ir::descendants(own) {
            if let Some(name) = function::callee(call).filter(|name| declared.insert(name.clone())) {
                edit::insert_before(own, function::declare_for(self.context(), &name, call));
            }
        }
    }

    pub(super) fn remove_declarations(&self, module: &mut Module<'c>) {
        if !self.0.callees.borrow().is_empty() {
            let editor = Editor::trusting(module);
            let functions: Vec<_> = function::all(editor.module().as_operation()).collect();
            functions[..functions.len() - 1].iter().for_each(|&declaration| editor.bury(declaration));
        }
    }

    /// Puts the chosen ones among the functions that this graph calls into its module, with all that they need.
    pub(super) fn copy_callees(
        &self,
        module: &Module<'c>,
        is_chosen: impl Fn(&Function<'c>) -> bool,
    ) -> Result<()> {
        let mut copied = Vec::new();
        for callee in self.0.callees.borrow().iter().filter(|callee| is_chosen(callee)) {
            let home = callee.home.upgrade().ok_or_else(|| finished(callee))?;
            let mut needed = symbols::needed_by(home.module.as_operation(), &callee.name)?;
            needed.retain(|symbol| !copied.contains(&symbol.to_raw().ptr));
            copied.extend(needed.iter().map(|symbol| symbol.to_raw().ptr));
            let own = function::all(module.as_operation()).last().expect("the module has the function");
            for symbol in symbols::not_yet_in(module.as_operation(), needed)? {
                let copy = edit::insert_before(own, Operation::clone(&symbol));
                if ir::name_of(copy) == "func.func" {
                    function::set_public(copy, false);
                }
            }
        }
        Ok(())
    }
}

fn finished(function: &Function) -> crate::Error {
    error!(Invalid, "the module of {:?} has been finished or dropped", function.name)
}
