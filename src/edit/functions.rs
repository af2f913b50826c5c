//! A function's inputs and outputs, and a function as a module of its own.

use melior::ir::{Attribute, Module, OperationRef, TypeLike, Value};

use super::Editor;
use crate::error::ensure;
use crate::mlir::function::{self, Marks, Side};
use crate::mlir::{edit, ir, symbols};
use crate::types::TensorType;
use crate::{Result, verify};

impl<'c> Editor<'c, '_> {
    /// Returns the arguments of a function.
    pub fn inputs(&self, function: &str) -> Result<Vec<Value<'c, '_>>> {
        Ok(ir::arguments(function::body(self.function(function)?)).collect())
    }

    /// Returns the values that a function returns.
    pub fn outputs(&self, function: &str) -> Result<Vec<Value<'c, '_>>> {
        Ok(ir::operands(function::terminator(self.function(function)?)).collect())
    }

    /// Gives a function a last input, and returns its value. Here and below, no op may call the function.
    pub fn add_input(&self, function: &str, name: &str, r#type: &TensorType) -> Result<Value<'c, '_>> {
        let function = self.uncalled(function)?;
        Ok(self.change_ports(function, Side::Inputs, |ports| {
            ports.push(Marks::named(name).to_attribute(self.context()));
            edit::add_argument(
                function::body(function),
                r#type.to_type(self.context()),
                ir::location(function),
            )
        }))
    }

    /// Removes an input that nothing uses. No handle lasts beyond the call.
    pub fn remove_input(&mut self, function: &str, index: usize) -> Result<()> {
        self.uncalled(function)?;
        edit::erase_input(self.module, function, index)?;
        self.change_ports(self.function(function)?, Side::Inputs, |ports| _ = ports.remove(index));
        Ok(())
    }

    /// Gives a function more outputs, each with a name. The values must be made in its own body, and not
    /// inside a loop or a branch.
    pub fn add_outputs<'e>(&'e self, function: &str, outputs: &[(&str, Value<'c, 'e>)]) -> Result<()> {
        let function = self.uncalled(function)?;
        let values: Vec<_> = outputs.iter().map(|&(_, value)| value).collect();
        ensure!(values.iter().all(|&value| ir::type_of(value).is_tensor()), "an output must be a tensor");
        let terminator = function::terminator(function);
        self.require_place(terminator, &values)?;
        self.change_ports(function, Side::Outputs, |ports| {
            ports.extend(outputs.iter().map(|&(name, _)| Marks::named(name).to_attribute(self.context())));
            edit::set_operands(terminator, &ir::operands(terminator).chain(values).collect::<Vec<_>>());
        });
        Ok(())
    }

    /// Removes an output. [`remove_dead`](Self::remove_dead) then drops the ops that only it needed.
    pub fn remove_output(&self, function: &str, index: usize) -> Result<()> {
        let function = self.uncalled(function)?;
        let terminator = function::terminator(function);
        let mut values: Vec<_> = ir::operands(terminator).collect();
        ensure!(kind = NotFound, index < values.len(), "the function has no output {index}");
        self.change_ports(function, Side::Outputs, |ports| {
            ports.remove(index);
            values.remove(index);
            edit::set_operands(terminator, &values);
        });
        Ok(())
    }

    /// Returns a module whose only public function is a copy of this one. It also has the functions that
    /// this calls, and the variables that they use.
    pub fn extract(&self, function: &str) -> Result<Module<'c>> {
        let part = symbols::extract(self.module.as_operation(), function)?;
        verify(&part)?;
        Ok(part)
    }

    fn function(&self, name: &str) -> Result<OperationRef<'c, '_>> {
        let function = symbols::function(self.module.as_operation(), name)?;
        function::only_block(function)?;
        Ok(function)
    }

    fn uncalled(&self, name: &str) -> Result<OperationRef<'c, '_>> {
        let top = self.module.as_operation();
        // A lone function has no caller, and may be large.
        let is_called = function::all(top).nth(1).is_some()
            && ir::descendants(top)
                .into_iter()
                .any(|other| function::callee(other).is_some_and(|callee| callee == name));
        ensure!(!is_called, "{name:?} is called, so its inputs and outputs cannot change");
        self.function(name)
    }

    /// `change` gets the attributes of each input or output, so that those of other tools stay too.
    fn change_ports<T>(
        &self,
        function: OperationRef<'c, '_>,
        side: Side,
        change: impl FnOnce(&mut Vec<Attribute<'c>>) -> T,
    ) -> T {
        let mut ports = function::port_attributes(self.context(), function, side);
        let result = change(&mut ports);
        function::update_type(self.context(), function);
        function::set_port_attributes(self.context(), function, side, &ports);
        result
    }
}
