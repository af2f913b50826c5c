//! Safe changes to a module.
//!
//! An [`Editor`] hands out the module's ops as the views of [`ops`](crate::ops), whose `set_*` take
//! the editor. A module may break TOSA's rules between two changes, so [`verify`](crate::verify())
//! it after the last. `docs/editing.md` has examples.

mod cursor;
mod fields;
mod functions;
mod inference;
mod key;
mod order;
mod outline;
mod pipeline;
mod placement;
mod ports;
mod rewrite;

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt;

use melior::Context;
use melior::ir::{Module, Operation, OperationRef, Value};

pub(crate) use self::cursor::{Cursor, add};
pub(crate) use self::inference::Conflict;
pub use self::key::Key;
use self::order::Order;
pub use self::rewrite::Rewrite;
use crate::error::ensure;
use crate::mlir::cache::Cache;
pub use crate::mlir::function::Side;
use crate::mlir::ownership::{self, Owned};
use crate::mlir::{copying, edit, function, ir};
use crate::ops::{CustomOperation, TosaOperationRef, VariableWriteOperation};
use crate::{Result, verify};

/// Changes one module. Handles to its ops and values borrow the editor.
///
/// An erased op stays in memory for as long as a handle to it can exist, so using one is an error
/// and never a crash. A call that fails changes nothing, unless it says so.
pub struct Editor<'c, 'm> {
    module: &'m mut Module<'c>,
    cache: Cache<'c>,
    erased: RefCell<Vec<Owned<'c>>>,
    order: RefCell<Order>,
}

impl<'c, 'm> Editor<'c, 'm> {
    /// Starts on a module, which must [`verify`](crate::verify()).
    pub fn new(module: &'m mut Module<'c>) -> Result<Self> {
        verify(module)?;
        Ok(Self::trusting(module))
    }

    /// For a module that the library has made or verified.
    pub(crate) fn trusting(module: &'m mut Module<'c>) -> Self {
        Self {
            cache: Cache::of_operation(module.as_operation()),
            module,
            erased: RefCell::default(),
            order: RefCell::default(),
        }
    }

    /// Returns the module as it is now.
    pub fn module(&self) -> &Module<'c> {
        self.module
    }

    /// Returns the context, for the generated builders.
    pub fn context(&self) -> &'c Context {
        self.cache.context()
    }

    /// Returns every TOSA op that is in the module now, in order, each before the ops that it holds.
    pub fn operations(&self) -> Vec<TosaOperationRef<'c, '_>> {
        ir::descendants(self.module.as_operation()).into_iter().filter_map(TosaOperationRef::new).collect()
    }

    /// Returns the ops that use `value`, once for each use. They may be of any dialect.
    pub fn users<'e>(&'e self, value: impl Into<Value<'c, 'e>>) -> Result<Vec<OperationRef<'c, 'e>>> {
        let value = self.own_value(value.into())?;
        Ok(ir::users(value).filter(|&user| self.holds(user)).collect())
    }

    /// Returns the TOSA op that makes `value`, or none for an argument or an op of another dialect.
    pub fn definition<'e>(
        &'e self,
        value: impl Into<Value<'c, 'e>>,
    ) -> Result<Option<TosaOperationRef<'c, 'e>>> {
        Ok(ir::defining_operation(self.own_value(value.into())?).and_then(TosaOperationRef::new))
    }

    /// Puts a built op before `anchor`. Its operands must be defined by then.
    pub fn insert_before<'e>(
        &'e self,
        anchor: impl Into<OperationRef<'c, 'e>>,
        operation: impl Into<Operation<'c>>,
    ) -> Result<OperationRef<'c, 'e>> {
        let operation = Owned::new(operation.into());
        let anchor = self.own(anchor.into())?;
        self.check_insertion(anchor, ir::borrow(&operation))?;
        Ok(edit::insert_before(anchor, operation.into_inner()))
    }

    /// Puts a built op after `anchor`, whose results it may use.
    pub fn insert_after<'e>(
        &'e self,
        anchor: impl Into<OperationRef<'c, 'e>>,
        operation: impl Into<Operation<'c>>,
    ) -> Result<OperationRef<'c, 'e>> {
        let operation = Owned::new(operation.into());
        self.insert_before(self.successor(anchor.into())?, operation.into_inner())
    }

    /// Puts a copy of an op before `anchor`, with the same operands.
    pub fn clone_before<'e>(
        &'e self,
        anchor: impl Into<OperationRef<'c, 'e>>,
        operation: impl Into<OperationRef<'c, 'e>>,
    ) -> Result<OperationRef<'c, 'e>> {
        let (anchor, operation) = (anchor.into(), self.own(operation.into())?);
        self.require_movable(operation)?;
        self.require_place(anchor, &copying::outer_operands(operation))?;
        Ok(edit::insert_before(anchor, Operation::clone(&operation)))
    }

    /// Moves an op before `anchor`, which must come after its operands and before its users.
    ///
    /// The order of a variable's reads and writes is yours to keep.
    pub fn move_before<'e>(
        &'e self,
        anchor: impl Into<OperationRef<'c, 'e>>,
        operation: impl Into<OperationRef<'c, 'e>>,
    ) -> Result<()> {
        let (anchor, operation) = (self.own(anchor.into())?, self.own(operation.into())?);
        self.require_movable(operation)?;
        ensure!(
            !ir::ancestors(anchor).any(|outer| ir::is_same(outer, operation)),
            "an op cannot move before or into itself"
        );
        self.require_place(anchor, &copying::outer_operands(operation))?;
        let origin = self.successor(operation)?;
        self.relocate(anchor, operation);
        let results = ir::results(operation).map(Value::from);
        let mut uses = results.flat_map(|result| ir::users(result).map(move |user| (result, user)));
        let outcome =
            uses.try_for_each(
                |(result, user)| if self.holds(user) { self.require_visible(result, user) } else { Ok(()) },
            );
        outcome.inspect_err(|_| self.relocate(origin, operation))
    }

    /// Like [`replace_uses`](Self::replace_uses), for the uses that `is_chosen` picks by their op and their
    /// position among its operands. Each must come after `new`. Returns how many they were.
    pub fn replace_uses_if<'e>(
        &'e self,
        old: impl Into<Value<'c, 'e>>,
        new: impl Into<Value<'c, 'e>>,
        mut is_chosen: impl FnMut(OperationRef<'c, 'e>, usize) -> bool,
    ) -> Result<usize> {
        let (old, new) = (old.into(), new.into());
        let is_old = |user, position| ir::operands(user).nth(position).map(ir::id) == Some(ir::id(old));
        let (mut seen, mut chosen) = (HashSet::new(), Vec::new());
        for user in self.users(old)?.into_iter().filter(|&user| seen.insert(Key::of_operation(user))) {
            let positions = (0..ir::operands(user).len()).filter(|&position| is_old(user, position));
            chosen.extend(
                positions.filter(|&position| is_chosen(user, position)).map(|position| (user, position)),
            );
        }
        // `is_chosen` may have used the editor too.
        chosen.retain(|&(user, position)| is_old(user, position));
        placement::require_compatible(old, self.own_value(new)?)?;
        chosen.iter().try_for_each(|&(user, _)| self.require_visible(new, user))?;
        chosen.iter().for_each(|&(user, position)| redirect(user, new, |own, _| own == position));
        Ok(chosen.len())
    }

    /// Makes every user of `old` use `new`, apart from the ops that `new` is computed by.
    ///
    /// Both have one element type, and sizes that can be equal.
    pub fn replace_uses<'e>(
        &'e self,
        old: impl Into<Value<'c, 'e>>,
        new: impl Into<Value<'c, 'e>>,
    ) -> Result<()> {
        let (old, new) = (self.own_value(old.into())?, self.own_value(new.into())?);
        let users = self.users_to_redirect(old, new)?;
        users.into_iter().for_each(|user| redirect(user, new, |_, operand| operand == old));
        Ok(())
    }

    /// Erases `operation`, and gives its users one of `values` in place of each result.
    pub fn replace<'e>(
        &'e self,
        operation: impl Into<OperationRef<'c, 'e>>,
        values: &[Value<'c, 'e>],
    ) -> Result<()> {
        let operation = self.own(operation.into())?;
        let count = ir::results(operation).len();
        ensure!(values.len() == count, "{} values are given for {count} results", values.len());
        self.require_removable(operation)?;
        let mut changes = Vec::new();
        for (old, &new) in ir::results(operation).map(Value::from).zip(values) {
            let users = self.users_to_redirect(old, self.own_value(new)?)?;
            ensure!(
                ir::users(old).all(|user| self.holds(user)),
                "an op that is built and not inserted uses the op"
            );
            ensure!(
                users.len() == ir::users(old).count() && !self.is_made_by(new, operation),
                "a value cannot replace the op that it is computed from"
            );
            changes.extend(users.into_iter().map(|user| (user, old, new)));
        }
        changes.into_iter().for_each(|(user, old, new)| redirect(user, new, |_, operand| operand == old));
        self.bury(operation);
        Ok(())
    }

    /// Erases an op whose results nothing uses.
    pub fn erase<'e>(&'e self, operation: impl Into<OperationRef<'c, 'e>>) -> Result<()> {
        let operation = self.own(operation.into())?;
        self.require_removable(operation)?;
        if let Some(user) = ir::results(operation).find_map(|result| ir::users(result.into()).next()) {
            return Err(ir::blame(
                operation,
                crate::error::error!(Invalid, "`{}` still uses the op", ir::name_of(user)),
            ));
        }
        self.bury(operation);
        Ok(())
    }

    /// Erases the TOSA ops that no output and no effect depends on, and returns how many they were.
    pub fn remove_dead(&self) -> usize {
        let mut count = 0;
        for operation in self.operations().iter().rev().map(TosaOperationRef::as_operation) {
            if ir::results(operation).len() > 0 && edit::is_unused(operation) && !has_effects(operation) {
                self.bury(operation);
                count += 1;
            }
        }
        count
    }

    /// Takes out an op that nothing uses.
    pub(crate) fn bury(&self, operation: OperationRef<'c, '_>) {
        ownership::drop_operands(operation);
        // SAFETY: a handle borrows the editor, which keeps the op, and an `Owned` outlasts its uses.
        #[allow(unsafe_code)]
        self.erased.borrow_mut().push(Owned::new(unsafe { edit::detach(operation) }));
    }

    /// Gives the caller `module` in place of the one so far, which stays for as long as it is needed.
    fn exchange(&mut self, module: Module<'c>) {
        self.order.take();
        drop(Owned::of_module(std::mem::replace(self.module, module)));
    }
}

/// Gives `user` the value `new` for each operand that `is_old` picks, by its position and its value.
fn redirect<'c, 'e>(
    user: OperationRef<'c, 'e>,
    new: Value<'c, 'e>,
    is_old: impl Fn(usize, Value<'c, 'e>) -> bool,
) {
    let operand = |(position, operand)| if is_old(position, operand) { new } else { operand };
    let operands: Vec<_> = ir::operands(user).enumerate().map(operand).collect();
    edit::set_operands(user, &operands);
    if ir::name_of(user) == "func.return"
        && let Some(owner) = ir::parent(user)
    {
        function::update_type(Cache::of_operation(owner).context(), owner);
    }
}

fn has_effects(operation: OperationRef) -> bool {
    let name = ir::name_of(operation);
    [CustomOperation::NAME, VariableWriteOperation::NAME].contains(&name)
        || !name.starts_with("tosa.")
        || ir::children(operation).any(has_effects)
}

impl Drop for Editor<'_, '_> {
    fn drop(&mut self) {
        // The caller can free the module from now on, so a builder or an op that still refers to it
        // gets to keep it, and the caller a copy.
        let top = self.module.as_operation();
        let is_needed = |value| ownership::is_held(value) || ir::users(value).any(|user| !self.holds(user));
        if ir::descendants(top).into_iter().flat_map(ir::defined_values).any(is_needed) {
            self.exchange(edit::clone_module(top));
        }
    }
}

impl fmt::Debug for Editor<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Editor").finish_non_exhaustive()
    }
}
