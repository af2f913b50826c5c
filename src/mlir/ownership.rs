//! Frees the library's ops only once nothing refers to their values.
//!
//! A builder's setters take values of any lifetime, so the compiler cannot see that a builder or
//! its op needs the value's owner. An owner that is dropped too early is *retired*: it stays in
//! memory until no op uses its values and no builder holds one.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ops::Deref;

use melior::ir::{Location, Module, Operation, OperationRef, Region, Value, ValueLike};
use mlir_sys::*;

use super::cache::Cache;
use super::{creation, ir};

/// How many retired ops each drop may look at, on average.
const WORK_PER_DROP: usize = 256;

thread_local! {
    /// The operands of this thread's unfinished builders, which MLIR knows nothing of yet: a short stack
    /// and its height, which cost a few instructions, and a list for the rest.
    static RECENT: ([Cell<usize>; 16], Cell<usize>) = const { ([const { Cell::new(0) }; 16], Cell::new(0)) };
    static OTHERS: RefCell<Vec<usize>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the owner of `value` from being freed until [`release`], and so forgets which block it borrows.
/// The builders' signatures have no place for that lifetime.
#[inline(always)]
pub fn hold<'c>(value: Value<'c, '_>) -> Value<'c, 'c> {
    #[cold]
    fn overflow(id: usize) {
        // While a thread ends there is no list, and then nothing is freed.
        let _ = OTHERS.try_with(|others| others.borrow_mut().push(id));
    }
    RECENT.with(|(stack, height)| match stack.get(height.get()) {
        Some(slot) => {
            slot.set(ir::id(value));
            height.set(height.get() + 1);
        }
        None => overflow(ir::id(value)),
    });
    // SAFETY: the library's ops now wait for the value. A block that the user made with melior is the
    // user's to keep, as with melior's own builders.
    unsafe { Value::from_raw(value.to_raw()) }
}

/// Undoes one [`hold`] of each value. It does not read them.
#[inline(always)]
pub fn release<'c: 'a, 'a>(values: impl Iterator<Item = Value<'c, 'a>>) {
    for id in values.map(ir::id) {
        RECENT.with(|(stack, height)| match stack.get(height.get().wrapping_sub(1)) {
            Some(top) if top.get() == id => height.set(height.get() - 1),
            _ => release_out_of_turn(id),
        });
    }
}

#[inline(never)]
fn release_out_of_turn(id: usize) {
    RECENT.with(|(stack, height)| {
        let held = &stack[..height.get()];
        if let Some(slot) = held.iter().rfind(|slot| slot.get() == id) {
            slot.set(held[held.len() - 1].get());
            return height.set(held.len() - 1);
        }
        let _ = OTHERS.try_with(|others| {
            let mut others = others.borrow_mut();
            others.iter().rposition(|&other| other == id).map(|position| others.swap_remove(position))
        });
    });
}

pub fn is_held(value: Value) -> bool {
    let id = ir::id(value);
    RECENT.with(|(stack, height)| stack[..height.get()].iter().any(|slot| slot.get() == id))
        || OTHERS.try_with(|others| others.borrow().contains(&id)).unwrap_or(true)
}

/// An op outside every block, which is retired if it is dropped while its values are needed.
pub struct Owned<'c>(ManuallyDrop<Operation<'c>>);

impl<'c> Owned<'c> {
    #[inline]
    pub fn new(operation: Operation<'c>) -> Self {
        Self(ManuallyDrop::new(operation))
    }

    pub fn of_module(module: Module<'c>) -> Self {
        let raw = ManuallyDrop::new(module).as_operation().to_raw();
        // SAFETY: a module is its op, and has been forgotten.
        Self::new(unsafe { Operation::from_raw(raw) })
    }

    /// Puts a region that has found no op into one that only carries it.
    pub fn of_region(cache: &Cache<'c>, region: Region<'c>) -> Self {
        let location = Location::unknown(cache.context());
        let regions = [region].into_iter();
        Self::new(creation::create(cache, "builtin.module", location, &[], &[], [].into_iter(), regions))
    }

    #[inline]
    pub fn into_inner(self) -> Operation<'c> {
        // SAFETY: `self` is never dropped, so the op is taken only once.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }
}

impl<'c> Deref for Owned<'c> {
    type Target = Operation<'c>;

    #[inline]
    fn deref(&self) -> &Operation<'c> {
        &self.0
    }
}

impl Drop for Owned<'_> {
    fn drop(&mut self) {
        let operation = ir::borrow(&self.0);
        // It may outlive the owners of its operands, so it lets go of them now.
        drop_operands(operation);
        let Some(cache) = Cache::existing(operation) else { return };
        let mut retired = cache.retired();
        retired.free_unneeded();
        retired.free_or_keep(operation.to_raw());
    }
}

/// The retired ops of one context. Any that are left when it ends are leaked, because an op cannot
/// be destroyed after its context.
#[derive(Default)]
pub struct Retired {
    operations: Vec<MlirOperation>,
    /// The number of ops in them, which is the cost of looking at them all.
    size: usize,
    /// The work that drops have been allowed since they were last looked at.
    credit: usize,
}

impl Retired {
    fn free_unneeded(&mut self) {
        self.credit += WORK_PER_DROP;
        if self.credit >= self.size {
            (self.size, self.credit) = (0, 0);
            std::mem::take(&mut self.operations).into_iter().for_each(|raw| self.free_or_keep(raw));
        }
    }

    fn free_or_keep(&mut self, raw: MlirOperation) {
        // SAFETY: the op has no other owner, and its context is that of the op being dropped.
        let operation = unsafe { Operation::from_raw(raw) };
        let all = ir::with_descendants(ir::borrow(&operation));
        let is_needed = |value| is_held(value) || ir::users(value).next().is_some();
        if all.iter().copied().flat_map(ir::defined_values).any(is_needed) {
            self.size += all.len();
            self.operations.push(operation.into_raw());
        }
    }
}

/// Ends every use that an op makes, or that the ops inside it make.
pub fn drop_operands(operation: OperationRef) {
    for inner in ir::with_descendants(operation) {
        // SAFETY: a live op, and a list of no operands.
        unsafe { mlirOperationSetOperands(inner.to_raw(), 0, std::ptr::null()) }
    }
}
