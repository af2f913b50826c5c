//! Carrying what is known of sizes through a module.

use melior::ir::{OperationRef, Type, Value};

use super::Editor;
use crate::Result;
use crate::check::inferred_types;
use crate::error::error;
use crate::mlir::function::{self, Side};
use crate::mlir::{edit, ir, types};
use crate::ops::{IfOperation, WhileOperation};
use crate::types::{ShapeType, sizes};

/// What is done where a size follows that the module states otherwise.
#[derive(Clone, Copy, PartialEq)]
pub enum Conflict {
    Replace,
    Refuse,
}

/// Called on each op once its results have their types.
pub type Visit<'v, 'c, 'e> = &'v dyn Fn(OperationRef<'c, 'e>) -> Result<()>;

impl<'c> Editor<'c, '_> {
    /// Gives each result the type that follows from its op, and each function the types that it
    /// returns. A stated size that does not follow stays, unless it contradicts one that does.
    /// A function that is called keeps its type, with a `tensor.cast` where a value no longer has it.
    ///
    /// An op that breaks a rule is an error. The ops before it then have their new types.
    pub fn infer_types(&self) -> Result<()> {
        self.infer_and_visit(Conflict::Replace, &|_| Ok(()))
    }

    pub(crate) fn infer_and_visit<'e>(&'e self, conflict: Conflict, visit: Visit<'_, 'c, 'e>) -> Result<()> {
        let top = self.module.as_operation();
        let calls: Vec<_> = ir::descendants(top)
            .into_iter()
            .filter_map(|call| Some((call, function::callee(call)?)))
            .collect();
        let mut outcome = Ok(());
        for function in function::all(top).filter(|&function| function::only_block(function).is_ok()) {
            if outcome.is_ok() {
                outcome = ir::children(function).try_for_each(|inner| self.refine(inner, conflict, visit));
            }
            let name = function::name(function);
            if calls.iter().any(|(_, callee)| *callee == name) {
                self.cast_operands(function::terminator(function), function::types(function, Side::Outputs))?;
            }
            function::update_type(self.context(), function);
        }
        for (call, name) in calls.into_iter().filter(|&(call, _)| self.holds(call)) {
            if let Some(callee) = function::all(top).find(|&own| function::name(own) == name) {
                self.cast_operands(call, function::types(callee, Side::Inputs))?;
            }
        }
        outcome
    }

    fn cast_operands(&self, user: OperationRef<'c, '_>, types: Vec<Type<'c>>) -> Result<()> {
        let mut operands: Vec<_> = ir::operands(user).collect();
        for (operand, wanted) in operands.iter_mut().zip(types) {
            if ir::type_of(*operand) != wanted {
                let cast = edit::tensor_cast(self.context(), ir::location(user), *operand, wanted)?;
                *operand = ir::first_result(edit::insert_before(user, cast));
            }
        }
        edit::set_operands(user, &operands);
        Ok(())
    }

    fn refine<'e>(
        &'e self,
        operation: OperationRef<'c, 'e>,
        conflict: Conflict,
        visit: Visit<'_, 'c, 'e>,
    ) -> Result<()> {
        let blame = |error| ir::blame_once(operation, error);
        let operands: Vec<_> = ir::operands(operation).collect();
        let name = ir::name_of(operation);
        if [IfOperation::NAME, WhileOperation::NAME].contains(&name) {
            for block in ir::regions(operation).flat_map(ir::blocks) {
                for (argument, &value) in
                    ir::arguments(block).zip(operands.iter().skip(usize::from(name == IfOperation::NAME)))
                {
                    self.narrow(argument, ir::type_of(value), conflict).map_err(blame)?;
                }
                ir::operations(block).try_for_each(|inner| self.refine(inner, conflict, visit))?;
            }
        }
        let inferred = match name {
            "tensor.cast" => Some([ir::type_of(operands[0])].into_iter().collect()),
            _ => inferred_types(&self.cache, operation)?,
        };
        for (result, r#type) in ir::results(operation).zip(inferred.into_iter().flatten()) {
            self.narrow(result.into(), r#type, conflict).map_err(blame)?;
        }
        visit(operation).map_err(blame)
    }

    /// Adds the sizes of `found` to those that `value` has.
    pub(crate) fn narrow(&self, value: Value<'c, '_>, found: Type<'c>, conflict: Conflict) -> Result<()> {
        let declared = ir::type_of(value);
        let merged = match (types::split_tensor(declared), types::split_tensor(found)) {
            (Some((element, own)), Some((other, new))) => {
                let both = match (own, new) {
                    (Some(own), Some(new)) => sizes::unify_shapes(&own, &new).map(Some),
                    (own, new) => Some(own.or(new)),
                };
                // Two `!quant` types are the module's own affair.
                let is_plain = types::recognise_element(&self.cache, other).is_some();
                let element = if is_plain && conflict == Conflict::Replace { other } else { element };
                both.map(|shape| types::tensor_like(&self.cache, Some(declared), element, shape.as_deref()))
            }
            _ => (declared == found || ShapeType::try_from(found).is_err()).then_some(declared),
        };
        let chosen = merged.or((conflict == Conflict::Replace).then_some(found));
        edit::set_type(
            value,
            chosen
                .ok_or_else(|| error!(Invalid, "these sizes give {found} where the module has {declared}"))?,
        );
        Ok(())
    }
}
