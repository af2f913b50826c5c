//! What MLIR's inliner may be given.

use std::collections::HashMap;

use melior::ir::{Module, OperationRef};

use crate::Result;
use crate::error::ensure;
use crate::limits::{MAX_CALL_DEPTH, MAX_INLINED_OPERATIONS};
use crate::mlir::{function, ir};

/// Whether the module has calls. Those that cannot be inlined within the limits are an error.
pub fn has_any(module: &Module) -> Result<bool> {
    let top = module.as_operation();
    if ir::descendants(top).into_iter().all(|operation| function::callee(operation).is_none()) {
        return Ok(false);
    }
    let mut counter = Counter {
        functions: function::all(top).map(|own| (function::name(own), own)).collect(),
        counts: HashMap::new(),
    };
    function::all(top).try_for_each(|own| counter.count(function::name(own), 0).map(drop))?;
    Ok(true)
}

struct Counter<'c, 'a> {
    functions: HashMap<String, OperationRef<'c, 'a>>,
    /// The ops of a function with its calls inlined; none while it is being counted.
    counts: HashMap<String, Option<usize>>,
}

impl Counter<'_, '_> {
    fn count(&mut self, name: String, depth: usize) -> Result<usize> {
        ensure!(kind = Limit, depth < MAX_CALL_DEPTH, "calls nest deeper than {MAX_CALL_DEPTH}");
        if let Some(&count) = self.counts.get(&name) {
            // The inliner leaves a recursive call as it is.
            return Ok(count.unwrap_or(1));
        }
        self.counts.insert(name.clone(), None);
        let mut total = 0;
        for operation in self.functions.get(&name).copied().map(ir::descendants).unwrap_or_default() {
            total += function::callee(operation).map_or(Ok(1), |callee| self.count(callee, depth + 1))?;
            ensure!(
                kind = Limit,
                total <= MAX_INLINED_OPERATIONS,
                "with its calls inlined, the module has over {MAX_INLINED_OPERATIONS} ops"
            );
        }
        self.counts.insert(name, Some(total));
        Ok(total)
    }
}
