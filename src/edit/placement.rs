//! Whether a handle is still part of the module, and where a value may be used.

use melior::ir::{OperationRef, Value};

use super::Editor;
use crate::error::{ensure, error};
use crate::mlir::creation::Handle;
use crate::mlir::{edit, ir, types};
use crate::ops::YieldOperation;
use crate::{Result, check};

impl<'c> Editor<'c, '_> {
    pub(super) fn holds(&self, operation: OperationRef) -> bool {
        ir::ancestors(operation).skip(1).any(|outer| ir::is_same(outer, self.module.as_operation()))
    }

    pub(super) fn own<'e>(&self, operation: OperationRef<'c, 'e>) -> Result<OperationRef<'c, 'e>> {
        ensure!(
            self.holds(operation),
            "the `{}` has been erased, or is not in this module",
            ir::name_of(operation)
        );
        Ok(operation)
    }

    pub(super) fn own_value<'e>(&self, value: Value<'c, 'e>) -> Result<Value<'c, 'e>> {
        let maker = ir::defining_operation(value).or_else(|| ir::owner(ir::defining_block(value)?));
        ensure!(
            maker.is_some_and(|maker| self.holds(maker)),
            "the value's op has been erased, or is not in this module"
        );
        Ok(value)
    }

    pub(super) fn successor<'e>(&self, operation: OperationRef<'c, 'e>) -> Result<OperationRef<'c, 'e>> {
        ir::next(self.own(operation)?)
            .ok_or_else(|| error!(Invalid, "nothing can follow `{}`", ir::name_of(operation)))
    }

    pub(super) fn require_removable(&self, operation: OperationRef) -> Result<()> {
        let name = ir::name_of(operation);
        ensure!(
            ir::results(operation).len() > 0 || name != YieldOperation::NAME && name.starts_with("tosa."),
            "`{name}` cannot be erased"
        );
        Ok(())
    }

    pub(super) fn is_made_by(&self, value: Value, operation: OperationRef) -> bool {
        ir::defining_operation(value).is_some_and(|maker| ir::is_same(maker, operation))
    }

    pub(super) fn check_insertion(
        &self,
        anchor: OperationRef<'c, '_>,
        operation: OperationRef<'c, '_>,
    ) -> Result<()> {
        let name = ir::name_of(operation);
        ensure!(ir::location(operation).belongs_to(&self.cache), "the op belongs to another context");
        ensure!(![YieldOperation::NAME, "func.return"].contains(&name), "a body has only one `{name}`");
        if ir::operands(operation).len() + ir::results(operation).len() > 0 {
            self.require_place(anchor, &ir::operands(operation).collect::<Vec<_>>())
                .map_err(|error| ir::blame(operation, error))?;
        }
        check::check_detached(&self.cache, operation)
    }

    /// Refuses an anchor before which no op can use `inputs`.
    pub(crate) fn require_place(&self, anchor: OperationRef<'c, '_>, inputs: &[Value<'c, '_>]) -> Result<()> {
        let is_in_function =
            ir::ancestors(self.own(anchor)?).skip(1).any(|outer| ir::name_of(outer) == "func.func");
        ensure!(is_in_function, "the place is outside every function");
        inputs.iter().try_for_each(|&input| self.require_visible(self.own_value(input)?, anchor))
    }

    pub(super) fn require_visible(&self, value: Value, user: OperationRef) -> Result<()> {
        ensure!(self.is_visible(value, user), "a value would be used before it is made, or outside its body");
        Ok(())
    }

    /// The users of `old` that come after `new`. The others must be what `new` is computed by.
    pub(super) fn users_to_redirect<'e>(
        &self,
        old: Value<'c, 'e>,
        new: Value<'c, 'e>,
    ) -> Result<Vec<OperationRef<'c, 'e>>>
    where
        'c: 'e,
    {
        require_compatible(old, new)?;
        let (later, earlier): (Vec<_>, Vec<_>) =
            ir::users(old).filter(|&user| self.holds(user)).partition(|&user| self.is_visible(new, user));
        for user in earlier {
            ensure!(
                self.feeds(user, new),
                "`{}` uses the old value before the new one is made",
                ir::name_of(user)
            );
        }
        Ok(later)
    }

    pub(super) fn require_movable(&self, operation: OperationRef) -> Result<()> {
        let is_inside = ir::ancestors(operation).skip(1).any(|outer| ir::name_of(outer) == "func.func");
        ensure!(
            is_inside && ir::next(operation).is_some(),
            "`{}` must stay where it is",
            ir::name_of(operation)
        );
        Ok(())
    }

    pub(super) fn is_before(&self, first: OperationRef, second: OperationRef) -> bool {
        self.order.borrow_mut().is_before(first, second)
    }

    /// Every move of an op of the module goes through this, so that its place in the order is renewed.
    pub(crate) fn relocate(&self, anchor: OperationRef<'c, '_>, operation: OperationRef<'c, '_>) {
        self.order.borrow_mut().forget(operation);
        edit::move_before(anchor, operation);
    }

    fn is_visible(&self, value: Value, user: OperationRef) -> bool {
        let home = ir::defining_block(value).map(|block| block.to_raw().ptr);
        let mut within_function = ir::ancestors(user).take_while(|&outer| ir::name_of(outer) != "func.func");
        let peer = within_function.find(|&outer| ir::block_of(outer).map(|block| block.to_raw().ptr) == home);
        peer.is_some_and(|peer| ir::defining_operation(value).is_none_or(|maker| self.is_before(maker, peer)))
    }

    fn feeds(&self, source: OperationRef, value: Value) -> bool {
        let mut pending = vec![value];
        let mut seen = std::collections::HashSet::new();
        while let Some(value) = pending.pop() {
            match ir::defining_operation(value) {
                Some(maker) if ir::is_same(maker, source) => return true,
                Some(maker) if !self.is_before(maker, source) && seen.insert(ir::id(value)) => {
                    pending.extend(ir::operands(maker))
                }
                _ => {}
            }
        }
        false
    }
}

pub fn require_compatible(old: Value, new: Value) -> Result<()> {
    let (from, to) = (ir::type_of(old), ir::type_of(new));
    ensure!(types::are_compatible(from, to), "{to} cannot take the place of {from}");
    Ok(())
}
