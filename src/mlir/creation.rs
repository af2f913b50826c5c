//! Creating ops, and changing their attributes.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;

use melior::ir::{
    Attribute, AttributeLike, Block, Location, Operation, OperationRef, Region, Type, TypeLike, Value,
    ValueLike,
};
use mlir_sys::*;

use super::cache::{Cache, Key};
use super::{diagnostics, ir, string};
use crate::Result;
use crate::version::MAX_ATTRIBUTES;

/// A melior handle that is one pointer and belongs to a context.
pub trait Handle: Copy {
    fn pointer(self) -> *const c_void;

    /// # Safety
    ///
    /// `pointer` must come from `Self::pointer`.
    unsafe fn from_pointer(pointer: *const c_void) -> Self;

    fn raw_context(self) -> MlirContext;

    #[inline]
    fn belongs_to(self, cache: &Cache) -> bool {
        self.raw_context().ptr == cache.raw().ptr
    }
}

macro_rules! handle {
    ($handle:ty, $raw:ident, $context:expr) => {
        impl Handle for $handle {
            #[inline]
            fn pointer(self) -> *const c_void {
                self.to_raw().ptr
            }

            #[inline]
            unsafe fn from_pointer(ptr: *const c_void) -> Self {
                // SAFETY: the caller vouches for the pointer.
                unsafe { Self::from_raw($raw { ptr }) }
            }

            #[inline]
            fn raw_context(self) -> MlirContext {
                // SAFETY: reads a live handle.
                unsafe { $context(self.to_raw()) }
            }
        }
    };
}

handle!(Type<'_>, MlirType, mlirTypeGetContext);
handle!(Attribute<'_>, MlirAttribute, mlirAttributeGetContext);
handle!(Location<'_>, MlirLocation, mlirLocationGetContext);
handle!(Value<'_, '_>, MlirValue, |value| mlirTypeGetContext(mlirValueGetType(value)));

/// An optional handle in one word, which keeps a builder cheap to move.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Slot<T>(*const c_void, PhantomData<T>);

impl<T: Handle> Slot<T> {
    pub const EMPTY: Self = Self(ptr::null(), PhantomData);

    #[inline]
    pub fn new(handle: T) -> Self {
        Self(handle.pointer(), PhantomData)
    }

    /// The handles themselves, if every slot has one.
    #[inline(always)]
    pub fn all(slots: &[Self]) -> Option<&[T]> {
        const { assert!(size_of::<T>() == size_of::<Self>()) };
        // SAFETY: a handle is its pointer and nothing else, and each was stored by `new`.
        slots
            .iter()
            .all(|slot| !slot.0.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(slots.as_ptr().cast(), slots.len()) })
    }

    #[inline]
    pub fn get(self) -> Option<T> {
        // SAFETY: a pointer that is not null was stored by `new`.
        (!self.0.is_null()).then(|| unsafe { T::from_pointer(self.0) })
    }
}

/// Creates an op of a loaded dialect. Every handle belongs to the context of `cache`.
#[inline(always)]
pub fn create<'c>(
    cache: &Cache<'c>,
    name: &str,
    location: Location<'c>,
    results: &[Type<'c>],
    operands: &[Value<'c, '_>],
    attributes: impl Iterator<Item = (Key, Attribute<'c>)>,
    regions: impl Iterator<Item = Region<'c>>,
) -> Operation<'c> {
    let mut named = [MaybeUninit::<MlirNamedAttribute>::uninit(); MAX_ATTRIBUTES];
    let mut count = 0;
    for (key, attribute) in attributes {
        named[count].write(MlirNamedAttribute { name: cache.identifier(key), attribute: attribute.to_raw() });
        count += 1;
    }
    const { assert!(size_of::<Type>() == size_of::<MlirType>() && size_of::<Value>() == size_of::<MlirValue>()) };
    // SAFETY: a handle is its raw form and nothing else, and the first `count` attributes are
    // written. MLIR copies the arrays, and takes over the regions.
    unsafe {
        let mut state = mlirOperationStateGet(string::to_raw(name), location.to_raw());
        if !results.is_empty() {
            mlirOperationStateAddResults(&mut state, results.len() as isize, results.as_ptr().cast());
        }
        if !operands.is_empty() {
            mlirOperationStateAddOperands(&mut state, operands.len() as isize, operands.as_ptr().cast());
        }
        if count > 0 {
            mlirOperationStateAddAttributes(&mut state, count as isize, named.as_ptr().cast());
        }
        for region in regions {
            mlirOperationStateAddOwnedRegions(&mut state, 1, &region.into_raw());
        }
        Operation::from_raw(mlirOperationCreate(&mut state))
    }
}

/// Verifies a detached terminator, which MLIR accepts only at the end of a block.
pub fn verify_terminator(cache: &Cache, operation: &Operation) -> Result<()> {
    let block = Block::new(&[]);
    let operation = ir::borrow(operation);
    // SAFETY: the op leaves the block again before the block is destroyed.
    unsafe {
        mlirBlockAppendOwnedOperation(block.to_raw(), operation.to_raw());
        let outcome = diagnostics::verify(cache, operation);
        mlirOperationRemoveFromParent(operation.to_raw());
        outcome
    }
}

pub fn set_attribute<'c>(operation: OperationRef<'c, '_>, name: &str, attribute: Attribute<'c>) {
    // SAFETY: live handles; nothing borrows an op's attribute list.
    unsafe { mlirOperationSetAttributeByName(operation.to_raw(), string::to_raw(name), attribute.to_raw()) }
}

pub fn remove_attribute(operation: OperationRef, name: &str) {
    // SAFETY: as in `set_attribute`.
    unsafe { mlirOperationRemoveAttributeByName(operation.to_raw(), string::to_raw(name)) };
}
