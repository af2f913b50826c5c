//! One op against a target.

use melior::dialect::func;
use melior::ir::{Block, Module, OperationRef, Region, RegionLike, Value};

use super::Target;
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::mlir::copying::{self, Copies};
use crate::mlir::{diagnostics, edit, function, ir, types};
use crate::ops::{VariableOperation, VariableReadOperationRef, VariableWriteOperationRef};
use crate::{Result, verify};

impl Target {
    /// Validates one op, with the ops inside it and the constants that it uses.
    ///
    /// It takes about as long as a module of a few ops, so use [`validate`](Self::validate) for a whole one.
    pub fn validate_operation<'c: 'a, 'a>(&self, operation: impl Into<OperationRef<'c, 'a>>) -> Result<()> {
        let operation = operation.into();
        let module = alone(operation)?;
        verify(&module)?;
        let violations = self.violations(&module)?;
        // A call inside the op is no TOSA, but it is inlined before a back end sees it.
        let is_about_calls =
            |line: &String| ["'func.call' op", "'func.func' op"].iter().any(|name| line.contains(name));
        let is_call = function::callee(operation).is_some();
        let violations: Vec<_> =
            violations.into_iter().filter(|line| is_call || !is_about_calls(line)).collect();
        // The op's own violation tells more than those of its constants.
        let own = format!("'{}' op ", ir::name_of(operation));
        let first = violations
            .iter()
            .find_map(|line| Some(line.split_once(&own)?.1))
            .or(violations.first().map(String::as_str));
        let Some(first) = first else { return Ok(()) };
        let error =
            error!(Target, "the target does not take this op: {first}").in_operation(ir::name_of(operation));
        Err(error.at(diagnostics::describe(ir::location(operation))).with_diagnostics(violations))
    }
}

/// A module with a copy of the op, whose other operands are the inputs of its function. The variables and
/// functions that it names are declared.
fn alone<'c>(operation: OperationRef<'c, '_>) -> Result<Module<'c>> {
    let (context, location) = (Cache::of_operation(operation).context(), ir::location(operation));
    let (module, region) = (Module::new(location), Region::new());
    let mut declared = Vec::new();
    for inner in ir::with_descendants(operation) {
        if let Some(callee) = function::callee(inner).filter(|callee| !declared.contains(callee)) {
            edit::append(module.body(), function::declare_for(context, &callee, inner));
            declared.push(callee);
        }
        let read = VariableReadOperationRef::new(inner)
            .map(|read| Ok((read.properties()?.name, Value::from(read.output_1()?))));
        let write = VariableWriteOperationRef::new(inner)
            .map(|write| Ok((write.properties()?.name, write.input_1()?)));
        let access: Option<Result<_>> = read.or(write);
        if let Some((name, value)) = access.transpose()?.filter(|(name, _)| !declared.contains(name))
            && let Some((element, Some(shape))) = types::split_tensor(ir::type_of(value))
        {
            let variable = VariableOperation::builder(context, location).with_sym_name(&name);
            edit::append(module.body(), variable.with_var_shape(&shape).with_type(element).build());
            declared.push(name);
        }
    }
    let block = region.append_block(Block::new(&[]));
    let home = if ir::name_of(operation) == VariableOperation::NAME { module.body() } else { block };
    copying::copy_with_constants(&[operation], home, &mut Copies::default());
    edit::append(block, func::r#return(&[], location));
    // This name is longer than any other.
    edit::append(
        module.body(),
        function::create(context, &format!("{}_", declared.concat()), region, location),
    );
    Ok(module)
}
