//! Carrying what is known of sizes through a module.

use melior::ir::{OperationRef, Type, Value};

use super::Editor;
use crate::Result;
use crate::checked::inferred_types;
use crate::error::error;
use crate::mlir::{edit, function, ir, types};
use crate::ops::{IfOperation, WhileOperation};
use crate::types::sizes;

/// Called on each op once its results have their types.
pub type Visit<'v, 'c, 'e> = &'v dyn Fn(OperationRef<'c, 'e>) -> Result<()>;

impl<'c> Editor<'c, '_> {
    /// Gives each result every size that follows from its operands, and each function the types
    /// that it returns. Sizes that contradict a result's type are an error, which ends the walk there.
    pub fn infer_types(&self) -> Result<()> {
        self.infer_and_visit(&|_| Ok(()))
    }

    pub(crate) fn infer_and_visit<'e>(&'e self, visit: Visit<'_, 'c, 'e>) -> Result<()> {
        for function in function::all(self.module.as_operation()) {
            if ir::regions(function).flat_map(ir::blocks).count() == 1 {
                let outcome = ir::children(function).try_for_each(|operation| self.refine(operation, visit));
                function::update_type(self.context(), function);
                outcome?;
            }
        }
        Ok(())
    }

    fn refine<'e>(&'e self, operation: OperationRef<'c, 'e>, visit: Visit<'_, 'c, 'e>) -> Result<()> {
        let blame = |error| ir::blame_once(operation, error);
        let operands: Vec<_> = ir::operands(operation).collect();
        let name = ir::name_of(operation);
        if [IfOperation::NAME, WhileOperation::NAME].contains(&name) {
            for block in ir::regions(operation).flat_map(ir::blocks) {
                let passed = &operands[operands.len() - ir::arguments(block).len()..];
                for (argument, &value) in ir::arguments(block).zip(passed) {
                    self.narrow(argument, ir::type_of(value)).map_err(blame)?;
                }
                ir::operations(block).try_for_each(|inner| self.refine(inner, visit))?;
            }
        }
        let inferred = match name {
            "tensor.cast" => Some([ir::type_of(operands[0])].into_iter().collect()),
            _ => inferred_types(&self.cache, operation)?,
        };
        for (result, r#type) in ir::results(operation).zip(inferred.into_iter().flatten()) {
            self.narrow(result.into(), r#type).map_err(blame)?;
        }
        visit(operation).map_err(blame)
    }

    /// Adds the sizes of `found` to those that `value` has.
    pub(crate) fn narrow(&self, value: Value<'c, '_>, found: Type<'c>) -> Result<()> {
        let declared = ir::type_of(value);
        let (Some((element, own)), Some((_, Some(new)))) =
            (types::split_tensor(declared), types::split_tensor(found))
        else {
            return Ok(());
        };
        let shape = own.map_or(Some(new.clone()), |own| sizes::unify_shapes(&own, &new));
        let shape = shape
            .ok_or_else(|| error!(Invalid, "these sizes give {found} where the module has {declared}"))?;
        edit::set_type(value, types::tensor_like(&self.cache, Some(declared), element, Some(&shape)));
        Ok(())
    }
}
