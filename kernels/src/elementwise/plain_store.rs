//! A chain that only stores words of 32 bits, as they come or clamped.

use super::strip::{Patch, Strip};
use super::{Function, Instruction, transfer};
use crate::{Access, Number, Stored, Worker};

#[derive(Debug)]
pub struct PlainStore {
    access: Access,
    /// The bits of the least and the greatest value.
    bounds: Option<[u32; 2]>,
}

impl PlainStore {
    /// `chain` has only instructions that its last one needs.
    pub fn of(chain: &[&Instruction], number: Number) -> Option<Self> {
        use Instruction::*;
        let (store, bounds) = match *chain {
            [Source, store] => (store, None),
            [
                Source,
                &Constant(_, least),
                &Constant(_, greatest),
                &Apply(Function::Clamp { ignore_nan: false }, _, [value, first, second]),
                store,
            ] if value.0 < first.0 && first.0 < second.0 => (store, Some([least as u32, greatest as u32])),
            _ => return None,
        };
        match store {
            Store(access, stored, _) if *stored == Stored::Plain(number) && number.width() == 4 => {
                Some(Self { access: access.clone(), bounds })
            }
            _ => None,
        }
    }

    /// Where `block` lies in the tensor, if its rows are dense there.
    #[inline(always)]
    pub fn target(&self, worker: &Worker, block: Patch) -> Option<Strip> {
        transfer::in_place(worker, &self.access, size_of::<u32>(), block)
    }

    /// # Safety
    ///
    /// `T` is the number that is stored.
    #[inline(always)]
    pub unsafe fn bounds<T>(&self) -> Option<[T; 2]> {
        // SAFETY: the caller's promise.
        self.bounds.map(|bounds| bounds.map(|bits| unsafe { std::mem::transmute_copy(&bits) }))
    }
}
