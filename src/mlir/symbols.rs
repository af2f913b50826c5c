//! The functions and variables of a module, and which of them need each other.

use std::collections::{HashMap, HashSet};

use melior::ir::{Module, Operation, OperationRef};

use super::attribute::FromAttribute;
use super::creation::Handle;
use super::{edit, function, ir};
use crate::Result;
use crate::error::{ensure, error};

pub fn share_context(first: OperationRef, second: OperationRef) -> bool {
    ir::location(first).raw_context().ptr == ir::location(second).raw_context().ptr
}

pub fn function<'c, 'a>(module: OperationRef<'c, 'a>, name: &str) -> Result<OperationRef<'c, 'a>> {
    function::all(module).find(|&own| function::name(own) == name).ok_or_else(|| {
        let names: Vec<_> = function::all(module).map(function::name).collect();
        error!(NotFound, "the module has no function {name:?}, only {names:?}")
    })
}

fn used_by(operation: OperationRef) -> Option<String> {
    let is_access = matches!(ir::name_of(operation), "tosa.variable_read" | "tosa.variable_write");
    function::callee(operation)
        .or_else(|| String::from_attribute(ir::attribute(operation, "name").filter(|_| is_access)?))
}

/// The function `name` and every symbol that it reaches, in the module's order.
pub fn needed_by<'c, 'a>(module: OperationRef<'c, 'a>, name: &str) -> Result<Vec<OperationRef<'c, 'a>>> {
    let by_name: HashMap<_, _> =
        ir::children(module).map(|symbol| (function::name(symbol), symbol)).collect();
    let (mut pending, mut needed) = (vec![function(module, name)?], HashSet::from([name.to_owned()]));
    while let Some(symbol) = pending.pop() {
        let used = ir::descendants(symbol).into_iter().filter_map(used_by);
        pending.extend(used.filter(|name| needed.insert(name.clone())).filter_map(|name| by_name.get(&name)));
    }
    Ok(ir::children(module).filter(|&symbol| needed.contains(&function::name(symbol))).collect())
}

/// Those of `symbols` that `module` lacks. It has a variable that it declares in the same way.
pub fn not_yet_in<'c, 'a>(
    module: OperationRef<'c, '_>,
    symbols: Vec<OperationRef<'c, 'a>>,
) -> Result<Vec<OperationRef<'c, 'a>>> {
    let present: HashMap<_, _> =
        ir::children(module).map(|symbol| (function::name(symbol), symbol)).collect();
    let mut new = Vec::new();
    for symbol in symbols {
        let name = function::name(symbol);
        let Some(&other) = present.get(&name) else {
            new.push(symbol);
            continue;
        };
        let agree = |field| ir::attribute(symbol, field) == ir::attribute(other, field);
        let is_shared = ir::name_of(symbol) == "tosa.variable"
            && ["type", "var_shape", "initial_value"].into_iter().all(agree);
        ensure!(is_shared, "the module already has something else called {name:?}");
    }
    Ok(new)
}

/// A module of the function `name`, which is its only public one, and of all that it needs.
pub fn extract<'c>(module: OperationRef<'c, '_>, name: &str) -> Result<Module<'c>> {
    let part = Module::new(ir::location(module));
    for symbol in needed_by(module, name)? {
        edit::append(part.body(), Operation::clone(&symbol));
    }
    function::all(part.as_operation()).for_each(|own| function::set_public(own, function::name(own) == name));
    Ok(part)
}
