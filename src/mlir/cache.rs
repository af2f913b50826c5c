//! What the library remembers about a context: that TOSA is loaded, and often-used handles.

use std::cell::{Cell, RefCell, RefMut};
use std::ffi::c_void;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use melior::Context;
use melior::ir::{Attribute, AttributeLike, OperationRef, Type, TypeLike};
use mlir_sys::*;

use super::ownership::Retired;
use super::string;

/// A constant text, and the slot that caches what MLIR makes of it.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    slot: usize,
    pub text: &'static str,
}

impl Key {
    pub const fn new(slot: usize, text: &'static str) -> Self {
        Self { slot, text }
    }
}

/// A context in which TOSA is loaded.
pub struct Cache<'c>(&'c Entry);

struct Entry {
    context: MlirContext,
    /// A new context can take the address of a destroyed one, so the address is not enough.
    alive: Arc<AtomicBool>,
    resources: Cell<u64>,
    identifiers: Slots,
    attributes: Slots,
    types: Slots,
    tensors: [RefCell<Option<RecentTensor>>; RECENT_TENSORS],
    retired: RefCell<Retired>,
}

const RECENT_TENSORS: usize = 256;

/// The parts of a tensor type, which take a call into MLIR each.
pub(super) struct RecentTensor {
    pub r#type: *const c_void,
    pub element: MlirType,
    pub shape: Option<smallvec::SmallVec<[i64; 6]>>,
}

#[derive(Default)]
struct Slots(RefCell<Vec<*const c_void>>);

impl Slots {
    #[inline]
    fn get(&self, slot: usize, make: impl FnOnce() -> *const c_void) -> *const c_void {
        let known = self.0.borrow().get(slot).copied().filter(|handle| !handle.is_null());
        known.unwrap_or_else(|| self.fill(slot, make()))
    }

    #[cold]
    fn fill(&self, slot: usize, handle: *const c_void) -> *const c_void {
        assert!(!handle.is_null(), "the linked MLIR does not match its TableGen files");
        let mut slots = self.0.borrow_mut();
        let length = slots.len().max(slot + 1);
        slots.resize(length, ptr::null());
        slots[slot] = handle;
        handle
    }
}

thread_local! {
    static ENTRIES: RefCell<Vec<Rc<Entry>>> = const { RefCell::new(Vec::new()) };
}

impl<'c> Cache<'c> {
    #[inline]
    pub fn of(context: &'c Context) -> Self {
        Self::find(context.to_raw())
    }

    pub fn of_operation(operation: OperationRef<'c, '_>) -> Self {
        // SAFETY: reads a live handle.
        Self::find(unsafe { mlirOperationGetContext(operation.to_raw()) })
    }

    /// Like `of_operation`, for a destructor, which may run after the thread's list is gone.
    pub(super) fn existing(operation: OperationRef<'c, '_>) -> Option<Self> {
        ENTRIES.try_with(|_| Self::of_operation(operation)).ok()
    }

    pub fn of_type(r#type: Type<'c>) -> Self {
        // SAFETY: reads a live handle.
        Self::find(unsafe { mlirTypeGetContext(r#type.to_raw()) })
    }

    pub fn of_attribute(attribute: Attribute<'c>) -> Self {
        // SAFETY: reads a live handle.
        Self::find(unsafe { mlirAttributeGetContext(attribute.to_raw()) })
    }

    #[inline]
    fn find(context: MlirContext) -> Self {
        let known = ENTRIES.with_borrow(|entries| {
            entries
                .iter()
                .rev()
                .find(|entry| entry.context.ptr == context.ptr && entry.is_alive())
                .map(Rc::as_ptr)
        });
        // SAFETY: an entry stays in this thread's list for as long as its context lives.
        Self(unsafe { &*known.unwrap_or_else(|| Entry::register(context)) })
    }

    #[inline]
    pub(super) fn raw(&self) -> MlirContext {
        self.0.context
    }

    /// The context, for code that was handed only a module. melior's own way there dangles.
    pub fn context(&self) -> &'c Context {
        const { assert!(size_of::<Context>() == size_of::<MlirContext>()) };
        // SAFETY: a `Context` is its raw handle and nothing else, and a reference never drops it.
        unsafe { &*(&raw const self.0.context).cast() }
    }

    /// The slot that a type shares with others, and that may hold any of them.
    #[inline]
    pub(super) fn recent_tensor(&self, r#type: Type) -> RefMut<'_, Option<RecentTensor>> {
        self.0.tensors[r#type.to_raw().ptr.addr() / 8 % RECENT_TENSORS].borrow_mut()
    }

    pub(super) fn retired(&self) -> RefMut<'_, Retired> {
        self.0.retired.borrow_mut()
    }

    /// MLIR makes a repeated name unique by trying suffixes in turn, which takes quadratic time.
    pub(super) fn next_resource_number(&self) -> u64 {
        self.0.resources.replace(self.0.resources.get() + 1)
    }

    #[inline]
    pub(super) fn identifier(&self, key: Key) -> MlirIdentifier {
        // SAFETY: MLIR copies the text.
        let make = || unsafe { mlirIdentifierGet(self.raw(), string::to_raw(key.text)).ptr };
        MlirIdentifier { ptr: self.0.identifiers.get(key.slot, make) }
    }

    pub fn attribute(&self, key: Key) -> Attribute<'c> {
        // SAFETY: the text ends in the NUL that MLIR's lexer looks for.
        let make = || parse(key.text, |text| unsafe { mlirAttributeParseGet(self.raw(), text).ptr });
        // SAFETY: the handle was made in this context, which keeps it for good.
        unsafe { Attribute::from_raw(MlirAttribute { ptr: self.0.attributes.get(key.slot, make) }) }
    }

    #[inline]
    pub fn r#type<S: AsRef<str>>(&self, slot: usize, text: impl FnOnce() -> S) -> Type<'c> {
        // SAFETY: the text ends in the NUL that MLIR's lexer looks for.
        let make = || parse(text().as_ref(), |text| unsafe { mlirTypeParseGet(self.raw(), text).ptr });
        // SAFETY: the handle was made in this context, which keeps it for good.
        unsafe { Type::from_raw(MlirType { ptr: self.0.types.get(slot, make) }) }
    }
}

#[cold]
pub(super) fn parse<T>(text: &str, parser: impl FnOnce(MlirStringRef) -> T) -> T {
    let terminated = format!("{text}\0");
    parser(string::to_raw(&terminated[..text.len()]))
}

impl Entry {
    #[inline]
    fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Acquire)
    }

    #[cold]
    fn register(context: MlirContext) -> *const Self {
        /// # Safety
        ///
        /// It has no precondition. MLIR's callbacks are declared unsafe.
        unsafe extern "C" fn pass_on(_: MlirDiagnostic, _: *mut c_void) -> MlirLogicalResult {
            MlirLogicalResult { value: 0 }
        }
        /// # Safety
        ///
        /// `alive` comes from `Arc::into_raw`, and is not used again.
        unsafe extern "C" fn mark_destroyed(alive: *mut c_void) {
            // SAFETY: the pointer came from `Arc::into_raw` below, and MLIR calls this once.
            unsafe { Arc::from_raw(alive.cast::<AtomicBool>()) }.store(false, Ordering::Release);
        }
        let alive = Arc::new(AtomicBool::new(true));
        // SAFETY: the handler owns its data. It exists only because a context releases its
        // handlers' data when it is destroyed, which nothing else in the C API reports.
        unsafe {
            let data = Arc::into_raw(alive.clone()).cast_mut().cast();
            mlirContextAttachDiagnosticHandler(context, Some(pass_on), data, Some(mark_destroyed));
        }
        let entry = Rc::new(Self {
            context,
            alive,
            resources: Cell::new(0),
            identifiers: Slots::default(),
            attributes: Slots::default(),
            types: Slots::default(),
            tensors: [const { RefCell::new(None) }; _],
            retired: RefCell::default(),
        });
        ENTRIES.with_borrow_mut(|entries| {
            entries.retain(|entry| entry.is_alive());
            entries.push(entry.clone());
        });
        // An op created before its dialect is loaded is left with a dangling name.
        crate::version::load_dialects(Cache(&entry).context());
        Rc::as_ptr(&entry)
    }
}
