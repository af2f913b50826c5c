//! What a function records about an input or an output, and their layout.

use melior::ir::OperationRef;

use super::{Editor, Side};
use crate::error::{ensure, error};
use crate::mlir::{edit, function, ir, symbols};
use crate::ops::TransposeOperation;
use crate::quantized::Quantization;
use crate::tensor::core::layout::inverse;
use crate::types::TensorType;
use crate::{Port, Result, Signature};

impl<'c> Editor<'c, '_> {
    /// Gives an input or an output a new name. The old one stays as its [alias](Port::alias).
    pub fn rename_port(&self, function: &str, side: Side, index: usize, name: &str) -> Result<()> {
        let (function, _) = self.port(function, side, index)?;
        function::change_marks(self.context(), function, (side, index), |marks| {
            marks.alias = marks.name.replace(name.to_owned()).filter(|old| old != name && !old.is_empty());
        });
        Ok(())
    }

    /// Records what the integers of an input or an output stand for.
    pub fn set_port_quantization(
        &self,
        function: &str,
        side: Side,
        index: usize,
        quantization: Quantization,
    ) -> Result<()> {
        let (function, port) = self.port(function, side, index)?;
        let (own, given) = (port.tensor_type().element_type(), quantization.element_type());
        ensure!(own == given, "the port holds {own}, and the quantization is for {given}");
        function::change_marks(self.context(), function, (side, index), |marks| {
            marks.quantization = Some((quantization.scale(), quantization.zero_point()));
        });
        Ok(())
    }

    /// Gives port `to` the name, the quantization and all other attributes of port `from`.
    pub fn copy_port_attributes(&self, name: &str, side: Side, from: usize, to: usize) -> Result<()> {
        let (function, _) = self.port(name, side, from.max(to))?;
        let mut ports = function::port_attributes(self.context(), function, side);
        ports[to] = ports[from];
        function::set_port_attributes(self.context(), function, side, &ports);
        Ok(())
    }

    /// Makes axis `perm[i]` of an input or an output its axis `i`, by a `transpose` just inside the function.
    /// [`clean_up`](crate::clean_up()) removes that where it meets its inverse.
    pub fn transpose_port(&self, name: &str, side: Side, index: usize, perm: &[usize]) -> Result<()> {
        let (function, port) = self.port(name, side, index)?;
        let (context, shape) = (self.context(), port.tensor_type().shape().unwrap_or_default());
        let is_order = perm.len() == shape.len() && (0..shape.len()).all(|axis| perm.contains(&axis));
        ensure!(is_order, "{perm:?} is not a permutation of the axes of {}", port.tensor_type());
        let everything = ir::with_descendants(self.module().as_operation());
        let is_called = everything.into_iter().any(|other| function::callee(other).as_deref() == Some(name));
        ensure!(!is_called, "`{name}` is called, so its ports cannot change");

        let body = function::only_block(function)?;
        let old = function::types(function, side)[index];
        let sizes: Vec<_> = perm.iter().map(|&axis| shape[axis]).collect();
        let new = TensorType::new(TensorType::try_from(old)?.element_type(), &sizes)?.to_type(context);
        let transposed = |value, order: &[usize], result| {
            let order: Vec<_> = order.iter().map(|&axis| axis as i32).collect();
            let builder = TransposeOperation::builder(context, ir::location(function));
            builder.input_1(value).with_perms(&order[..]).output(result).build()
        };
        if side == Side::Inputs {
            let argument = self.inputs(name)?[index];
            let first = ir::operations(body).next().expect("a body has a terminator");
            edit::set_type(argument, new);
            let back = edit::insert_before(first, transposed(argument, &inverse(perm), old));
            edit::wrap_uses(argument, ir::first_result(back));
        } else {
            let terminator = function::terminator(function);
            let mut results: Vec<_> = ir::operands(terminator).collect();
            results[index] =
                ir::first_result(edit::insert_before(terminator, transposed(results[index], perm, new)));
            edit::set_operands(terminator, &results);
        }
        function::update_type(context, function);
        function::change_marks(context, function, (side, index), |marks| {
            marks.size_names = perm.iter().map(|&axis| port.size_name(axis).map(str::to_owned)).collect();
        });
        Ok(())
    }

    fn port(&self, name: &str, side: Side, index: usize) -> Result<(OperationRef<'c, '_>, Port)> {
        let function = symbols::function(self.module().as_operation(), name)?;
        let signature = Signature::of_function(function)?;
        let ports = if side == Side::Inputs { signature.inputs() } else { signature.outputs() };
        let port =
            ports.get(index).ok_or_else(|| error!(NotFound, "`{name}` has no port {index} on that side"))?;
        Ok((function, port.clone()))
    }
}
