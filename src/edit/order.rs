//! Which of two ops comes first.
//!
//! MLIR numbers a whole block again after most insertions, so asking it takes quadratic time. Here ops
//! get numbers far apart, and only a crowded stretch is numbered again.

use std::collections::HashMap;

use melior::ir::OperationRef;

use crate::mlir::{edit, ir};

#[derive(Default)]
pub struct Order(HashMap<usize, u64>);

fn address(operation: OperationRef) -> usize {
    operation.to_raw().ptr.addr()
}

impl Order {
    /// Whether both are in one block, in this order.
    pub fn is_before(&mut self, first: OperationRef, second: OperationRef) -> bool {
        let block = |operation| ir::block_of(operation).map(|block| block.to_raw().ptr);
        if block(first).is_none() || block(first) != block(second) {
            return false;
        }
        // Numbering one may change the number of the other.
        self.number(first);
        self.number(second);
        self.0[&address(first)] < self.0[&address(second)]
    }

    /// For an op that has moved.
    pub fn forget(&mut self, operation: OperationRef) {
        self.0.remove(&address(operation));
    }

    fn number(&mut self, operation: OperationRef) {
        if self.0.contains_key(&address(operation)) {
            return;
        }
        let (mut earlier, mut later) = (Vec::new(), vec![operation]);
        let (mut before, mut after) = (edit::previous(operation), ir::next(operation));
        // The stretch takes in every neighbour without a number, and doubles until it has room. Room that
        // grows with the square of its length makes that logarithmic for each insertion.
        for least in (0..).map(|doublings| (1usize << doublings) - 1) {
            while let Some(other) =
                before.filter(|&other| earlier.len() < least || !self.0.contains_key(&address(other)))
            {
                earlier.push(other);
                before = edit::previous(other);
            }
            while let Some(other) =
                after.filter(|&other| later.len() <= least || !self.0.contains_key(&address(other)))
            {
                later.push(other);
                after = ir::next(other);
            }
            let low = before.map_or(0, |other| self.0[&address(other)]);
            let high = after.map_or(u64::MAX, |other| self.0[&address(other)]);
            let count = (earlier.len() + later.len()) as u64;
            let gap = (high - low) / (count + 1);
            if gap > count {
                let stretch = earlier.into_iter().rev().chain(later).map(address);
                return self.0.extend(stretch.zip((1..).map(|position| low + position * gap)));
            }
        }
    }
}
