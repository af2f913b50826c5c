//! Memory for compiled code's intermediate tensors, kept from one run to the next.
//!
//! `malloc` hands large blocks back to the system, and touching them again can cost as much time
//! as a convolution.

use std::cell::RefCell;

#[derive(Default)]
pub struct Pool {
    /// Only each block's capacity is used. The most recently freed is last.
    free: Vec<Vec<u128>>,
    lent: Vec<Vec<u128>>,
}

thread_local! {
    static CURRENT: RefCell<Pool> = RefCell::default();
}

impl Pool {
    /// Serves this thread's compiled code while `run` lasts.
    pub fn serve(self, run: impl FnOnce()) -> Self {
        CURRENT.set(self);
        run();
        CURRENT.take()
    }
}

pub extern "C" fn allocate(bytes: usize) -> *mut u128 {
    let length = bytes.div_ceil(size_of::<u128>()).max(1);
    CURRENT.with_borrow_mut(|pool| {
        let fitting = (0..pool.free.len()).rev().filter(|&index| pool.free[index].capacity() >= length);
        let best = fitting.min_by_key(|&index| pool.free[index].capacity());
        let mut block = best.map_or_else(|| Vec::with_capacity(length), |index| pool.free.remove(index));
        let address = block.as_mut_ptr();
        pool.lent.push(block);
        address
    })
}

pub extern "C" fn release(address: *mut u128) {
    CURRENT.with_borrow_mut(|pool| {
        if let Some(index) = pool.lent.iter().rposition(|block| block.as_ptr() == address) {
            pool.free.push(pool.lent.swap_remove(index));
        }
    });
}
