//! Changing IR that the library owns: a graph's body, or a copy of the user's module.

use melior::Context;
use melior::ir::operation::OperationBuilder;
use melior::ir::{BlockRef, Location, Module, Operation, OperationRef, Type, TypeLike, Value, ValueLike};
use mlir_sys::*;

use super::{function, ir};
use crate::Result;
use crate::error::{ensure, error};

pub fn clone_module<'c>(module: OperationRef<'c, '_>) -> Module<'c> {
    Module::from_operation(Operation::clone(&module)).expect("the op is a module")
}

pub fn tensor_cast<'c>(
    context: &'c Context,
    location: Location<'c>,
    value: Value<'c, '_>,
    r#type: Type<'c>,
) -> Result<Operation<'c>> {
    context.get_or_load_dialect("tensor");
    Ok(OperationBuilder::new("tensor.cast", location)
        .add_operands(&[value])
        .add_results(&[r#type])
        .build()?)
}

pub fn append<'c, 'a>(block: BlockRef<'c, 'a>, operation: impl Into<Operation<'c>>) -> OperationRef<'c, 'a> {
    let raw = operation.into().into_raw();
    // SAFETY: the block takes over the op.
    unsafe {
        mlirBlockAppendOwnedOperation(block.to_raw(), raw);
        OperationRef::from_raw(raw)
    }
}

pub fn insert_before<'c, 'a>(
    anchor: OperationRef<'c, 'a>,
    operation: impl Into<Operation<'c>>,
) -> OperationRef<'c, 'a> {
    let block = ir::block_of(anchor).expect("an anchor is in a block");
    let raw = operation.into().into_raw();
    // SAFETY: the anchor's block takes over the op.
    unsafe {
        mlirBlockInsertOwnedOperationBefore(block.to_raw(), anchor.to_raw(), raw);
        OperationRef::from_raw(raw)
    }
}

pub fn insert_after<'c>(anchor: OperationRef<'c, '_>, operation: impl Into<Operation<'c>>) {
    let block = ir::block_of(anchor).expect("an anchor is in a block");
    let raw = operation.into().into_raw();
    // SAFETY: the anchor's block takes over the op.
    unsafe { mlirBlockInsertOwnedOperationAfter(block.to_raw(), anchor.to_raw(), raw) }
}

pub fn move_before<'c>(anchor: OperationRef<'c, '_>, operation: OperationRef<'c, '_>) {
    // SAFETY: the anchor's block takes over the op at once.
    insert_before(anchor, unsafe { detach(operation) });
}

pub fn move_to_end<'c>(block: BlockRef<'c, '_>, operation: OperationRef<'c, '_>) {
    // SAFETY: the block takes over the op at once.
    append(block, unsafe { detach(operation) });
}

/// Takes an op out of its block.
///
/// # Safety
///
/// The result must outlive every other handle to the op, and every use of its values.
pub unsafe fn detach<'c>(operation: OperationRef<'c, '_>) -> Operation<'c> {
    assert!(ir::block_of(operation).is_some(), "a detached op has an owner already");
    // SAFETY: once removed, the op has no other owner.
    unsafe {
        mlirOperationRemoveFromParent(operation.to_raw());
        Operation::from_raw(operation.to_raw())
    }
}

pub fn is_unused(operation: OperationRef) -> bool {
    ir::results(operation).all(|result| ir::users(result.into()).next().is_none())
}

/// Moves the body of `source` before `anchor`, with `inputs` as its arguments, and returns its results.
pub fn inline<'c, 'a>(
    anchor: OperationRef<'c, 'a>,
    source: OperationRef<'c, '_>,
    inputs: &[Value<'c, 'a>],
) -> Vec<Value<'c, 'a>> {
    let arguments = ir::arguments(function::body(source));
    assert_eq!(arguments.len(), inputs.len());
    arguments.zip(inputs).for_each(|(argument, &input)| replace_uses(argument, input));
    let mut operations: Vec<_> = ir::children(source).collect();
    let results = operations.pop().into_iter().flat_map(ir::operands);
    operations.into_iter().for_each(|operation| move_before(anchor, operation));
    // SAFETY: each result is an input, or comes from an op that is now in the anchor's block.
    results.map(|result| unsafe { Value::from_raw(result.to_raw()) }).collect()
}

/// Runs `work` while `block` ends in `terminator`, to which nothing else has a handle.
pub fn with_terminator<'c, T>(
    block: BlockRef<'c, '_>,
    terminator: Operation<'c>,
    work: impl FnOnce() -> T,
) -> T {
    let terminator = append(block, terminator);
    let result = work();
    // SAFETY: the only handle ends here, and a terminator has no values.
    drop(unsafe { detach(terminator) });
    result
}

pub fn add_argument<'c, 'a>(
    block: BlockRef<'c, 'a>,
    r#type: Type<'c>,
    location: Location<'c>,
) -> Value<'c, 'a> {
    // SAFETY: the argument lasts as long as its block.
    unsafe { Value::from_raw(mlirBlockAddArgument(block.to_raw(), r#type.to_raw(), location.to_raw())) }
}

pub fn replace_uses(old: Value, new: Value) {
    // SAFETY: live handles.
    unsafe { mlirValueReplaceAllUsesOfWith(old.to_raw(), new.to_raw()) }
}

/// Makes every user of `inner` use `outer`, apart from the op that makes `outer` of it.
pub fn wrap_uses(inner: Value, outer: Value) {
    let mut wrapper = ir::defining_operation(outer).expect("an op makes the outer value").to_raw();
    // SAFETY: live handles, and one exception.
    unsafe { mlirValueReplaceAllUsesExcept(inner.to_raw(), outer.to_raw(), 1, &mut wrapper) }
}

pub fn set_operands(operation: OperationRef, operands: &[Value]) {
    let raw: Vec<_> = operands.iter().map(ValueLike::to_raw).collect();
    // SAFETY: the length is that of the array.
    unsafe { mlirOperationSetOperands(operation.to_raw(), raw.len() as isize, raw.as_ptr()) }
}

pub fn set_type(value: Value, r#type: Type) {
    // SAFETY: live handles.
    unsafe { mlirValueSetType(value.to_raw(), r#type.to_raw()) }
}

pub fn set_location(operation: OperationRef, location: Location) {
    // SAFETY: live handles.
    unsafe { mlirOperationSetLocation(operation.to_raw(), location.to_raw()) }
}

/// Forgets which owner a block borrows, for a struct that holds both.
///
/// # Safety
///
/// Neither the result nor a handle to anything in the block is used once the owner is gone.
pub unsafe fn unbind_block<'c>(block: BlockRef<'c, '_>) -> BlockRef<'c, 'c> {
    // SAFETY: blocks do not move, and the caller's promise.
    unsafe { BlockRef::from_raw(block.to_raw()) }
}

pub fn previous<'c, 'a>(operation: OperationRef<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    // SAFETY: a live handle, whose neighbour lives as long as their block.
    unsafe { OperationRef::from_option_raw(super::shim::meliorTosaPreviousInBlock(operation.to_raw())) }
}

/// Erases an argument of a function of the module, unless an op or a builder uses it. Every other
/// handle to it borrows the module, and so has ended.
pub fn erase_input(module: &mut Module, function: &str, index: usize) -> Result<()> {
    let body = function::only_block(super::symbols::function(module.as_operation(), function)?)?;
    let input = ir::arguments(body).nth(index);
    let input = input.ok_or_else(|| error!(NotFound, "the function has no input {index}"))?;
    ensure!(
        ir::users(input).next().is_none() && !super::ownership::is_held(input),
        "input {index} is still in use"
    );
    // SAFETY: the argument exists, and nothing refers to it.
    unsafe { mlirBlockEraseArgument(body.to_raw(), index as u32) };
    Ok(())
}
