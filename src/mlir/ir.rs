//! Reading ops. melior's own accessors differ between its versions, and shorten lifetimes.

use std::{iter, ptr};

use melior::ir::operation::OperationResult;
use melior::ir::{
    Attribute, BlockRef, Identifier, Location, Operation, OperationRef, Region, RegionRef, Type, Value,
    ValueLike,
};
use mlir_sys::*;

use super::{diagnostics, string};
use crate::Error;

#[inline]
pub fn borrow<'c, 'a>(operation: &'a Operation<'c>) -> OperationRef<'c, 'a> {
    // SAFETY: `into_raw` forgets the copy, so the op keeps one owner, which outlives `'a`.
    unsafe { OperationRef::from_raw(ptr::read(operation).into_raw()) }
}

pub fn borrow_region<'c, 'a>(region: &'a Region<'c>) -> RegionRef<'c, 'a> {
    // SAFETY: as in `borrow`.
    unsafe { RegionRef::from_raw(ptr::read(region).into_raw()) }
}

pub fn name_of<'c>(operation: OperationRef<'c, '_>) -> &'c str {
    // SAFETY: the context owns op names.
    string::of_identifier(unsafe { Identifier::from_raw(mlirOperationGetName(operation.to_raw())) })
}

pub fn location<'c>(operation: OperationRef<'c, '_>) -> Location<'c> {
    // SAFETY: reads a live handle.
    unsafe { Location::from_raw(mlirOperationGetLocation(operation.to_raw())) }
}

/// Attributes `error` to `operation`.
#[cold]
pub fn blame(operation: OperationRef, error: Error) -> Error {
    error.in_operation(name_of(operation)).at(diagnostics::describe(location(operation)))
}

/// Attributes `error` to `operation`, unless it already names an op.
#[cold]
pub fn blame_once(operation: OperationRef, error: Error) -> Error {
    error.or_in(name_of(operation), || diagnostics::describe(location(operation)))
}

pub fn operands<'c, 'a>(
    operation: OperationRef<'c, 'a>,
) -> impl ExactSizeIterator<Item = Value<'c, 'a>> + use<'c, 'a> {
    let raw = operation.to_raw();
    // SAFETY: each index is below the count.
    unsafe {
        (0..mlirOperationGetNumOperands(raw)).map(move |at| Value::from_raw(mlirOperationGetOperand(raw, at)))
    }
}

pub fn results<'c, 'a>(
    operation: OperationRef<'c, 'a>,
) -> impl ExactSizeIterator<Item = OperationResult<'c, 'a>> + use<'c, 'a> {
    let raw = operation.to_raw();
    // SAFETY: each index is below the count.
    unsafe {
        (0..mlirOperationGetNumResults(raw))
            .map(move |at| OperationResult::from_raw(mlirOperationGetResult(raw, at)))
    }
}

pub fn first_result<'c, 'a>(operation: OperationRef<'c, 'a>) -> Value<'c, 'a> {
    results(operation).next().expect("the op has a result").into()
}

pub fn regions<'c, 'a>(
    operation: OperationRef<'c, 'a>,
) -> impl ExactSizeIterator<Item = RegionRef<'c, 'a>> + use<'c, 'a> {
    let raw = operation.to_raw();
    // SAFETY: each index is below the count.
    unsafe {
        (0..mlirOperationGetNumRegions(raw))
            .map(move |at| RegionRef::from_raw(mlirOperationGetRegion(raw, at)))
    }
}

pub fn blocks<'c, 'a>(region: RegionRef<'c, 'a>) -> impl Iterator<Item = BlockRef<'c, 'a>> + use<'c, 'a> {
    // SAFETY: the copy of the region is forgotten, and a null block ends the list.
    unsafe {
        let first =
            BlockRef::from_option_raw(mlirRegionGetFirstBlock(ptr::read::<Region>(&*region).into_raw()));
        iter::successors(first, |block| BlockRef::from_option_raw(mlirBlockGetNextInRegion(block.to_raw())))
    }
}

/// The ops of a block. Each is found before the one ahead of it is handed out, so the caller may
/// erase the op that it holds.
pub fn operations<'c, 'a>(
    block: BlockRef<'c, 'a>,
) -> impl Iterator<Item = OperationRef<'c, 'a>> + use<'c, 'a> {
    // SAFETY: a null op ends the list.
    unsafe {
        let first = OperationRef::from_option_raw(mlirBlockGetFirstOperation(block.to_raw()));
        iter::successors(first, |op| OperationRef::from_option_raw(mlirOperationGetNextInBlock(op.to_raw())))
    }
}

/// The ops directly inside an op's regions.
pub fn children<'c, 'a>(
    operation: OperationRef<'c, 'a>,
) -> impl Iterator<Item = OperationRef<'c, 'a>> + use<'c, 'a> {
    regions(operation).flat_map(blocks).flat_map(operations)
}

/// Every op inside an op, each before those that it holds.
pub fn descendants<'c, 'a>(operation: OperationRef<'c, 'a>) -> Vec<OperationRef<'c, 'a>> {
    let mut found = Vec::new();
    let mut pending = vec![children(operation)];
    while let Some(siblings) = pending.last_mut() {
        match siblings.next() {
            Some(next) => {
                found.push(next);
                pending.push(children(next));
            }
            None => drop(pending.pop()),
        }
    }
    found
}

/// The same, and then the op itself.
pub fn with_descendants<'c, 'a>(operation: OperationRef<'c, 'a>) -> Vec<OperationRef<'c, 'a>> {
    let mut all = descendants(operation);
    all.push(operation);
    all
}

/// An op's results, and the arguments of its blocks.
pub fn defined_values<'c, 'a>(
    operation: OperationRef<'c, 'a>,
) -> impl Iterator<Item = Value<'c, 'a>> + use<'c, 'a> {
    results(operation).map(Value::from).chain(regions(operation).flat_map(blocks).flat_map(arguments))
}

pub fn parent<'c, 'a>(operation: OperationRef<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    // SAFETY: an op without a parent gives null.
    unsafe { OperationRef::from_option_raw(mlirOperationGetParentOperation(operation.to_raw())) }
}

pub fn arguments<'c, 'a>(
    block: BlockRef<'c, 'a>,
) -> impl ExactSizeIterator<Item = Value<'c, 'a>> + use<'c, 'a> {
    let raw = block.to_raw();
    // SAFETY: each index is below the count.
    unsafe {
        (0..mlirBlockGetNumArguments(raw)).map(move |at| Value::from_raw(mlirBlockGetArgument(raw, at)))
    }
}

#[inline]
pub fn attribute<'c>(operation: OperationRef<'c, '_>, name: &str) -> Option<Attribute<'c>> {
    // SAFETY: an absent attribute is null.
    unsafe {
        Attribute::from_option_raw(mlirOperationGetAttributeByName(operation.to_raw(), string::to_raw(name)))
    }
}

/// Like `attribute`, but quicker, for a name that the op's own definition has.
#[inline]
pub fn inherent_attribute<'c>(operation: OperationRef<'c, '_>, name: &str) -> Option<Attribute<'c>> {
    // SAFETY: an absent attribute is null.
    unsafe {
        Attribute::from_option_raw(mlirOperationGetInherentAttributeByName(
            operation.to_raw(),
            string::to_raw(name),
        ))
    }
}

#[inline]
pub fn type_of<'c>(value: Value<'c, '_>) -> Type<'c> {
    // SAFETY: reads a live handle.
    unsafe { Type::from_raw(mlirValueGetType(value.to_raw())) }
}

#[inline]
pub fn defining_operation<'c, 'a>(value: Value<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    let raw = value.to_raw();
    // SAFETY: only a result is asked for its op.
    unsafe { mlirValueIsAOpResult(raw).then(|| OperationRef::from_raw(mlirOpResultGetOwner(raw))) }
}

/// The block that defines a value; none for the result of a detached op.
pub fn defining_block<'c, 'a>(value: Value<'c, 'a>) -> Option<BlockRef<'c, 'a>> {
    // SAFETY: a value that is no result is a block argument.
    unsafe {
        BlockRef::from_option_raw(match defining_operation(value) {
            Some(operation) => mlirOperationGetBlock(operation.to_raw()),
            None => mlirBlockArgumentGetOwner(value.to_raw()),
        })
    }
}

/// The ops that use a value, once for each use.
pub fn users<'c: 'a, 'a>(value: Value<'c, 'a>) -> impl Iterator<Item = OperationRef<'c, 'a>> + use<'c, 'a> {
    let present = |operand: MlirOpOperand| (!operand.ptr.is_null()).then_some(operand);
    // SAFETY: a null use ends the list.
    unsafe {
        iter::successors(present(mlirValueGetFirstUse(value.to_raw())), move |&at| {
            present(mlirOpOperandGetNextUse(at))
        })
        .map(|operand| OperationRef::from_raw(mlirOpOperandGetOwner(operand)))
    }
}

/// Identifies a value in a map.
pub fn id(value: Value) -> usize {
    value.to_raw().ptr as usize
}

/// None for an op that is detached.
pub fn block_of<'c, 'a>(operation: OperationRef<'c, 'a>) -> Option<BlockRef<'c, 'a>> {
    // SAFETY: an op without a block gives null.
    unsafe { BlockRef::from_option_raw(mlirOperationGetBlock(operation.to_raw())) }
}

pub fn owner<'c, 'a>(block: BlockRef<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    // SAFETY: a block without an op gives null.
    unsafe { OperationRef::from_option_raw(mlirBlockGetParentOperation(block.to_raw())) }
}

pub fn next<'c, 'a>(operation: OperationRef<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    // SAFETY: the op is in a block, and a null op ends its list.
    block_of(operation).and_then(|_| unsafe {
        OperationRef::from_option_raw(mlirOperationGetNextInBlock(operation.to_raw()))
    })
}

/// Whether two handles are of one op. melior's `==` on ops does the same, but not across lifetimes.
pub fn terminator<'c, 'a>(block: BlockRef<'c, 'a>) -> Option<OperationRef<'c, 'a>> {
    // SAFETY: a live handle, whose last op lives as long as it does.
    unsafe { OperationRef::from_option_raw(mlirBlockGetTerminator(block.to_raw())) }
}

pub fn is_same(left: OperationRef, right: OperationRef) -> bool {
    left.to_raw().ptr == right.to_raw().ptr
}

/// The op itself, and then each that holds it.
pub fn ancestors<'c, 'a>(operation: OperationRef<'c, 'a>) -> impl Iterator<Item = OperationRef<'c, 'a>> {
    iter::successors(Some(operation), |&inner| parent(inner))
}

/// Those that are not the op's own.
pub fn discardable_names(operation: OperationRef) -> Vec<String> {
    let raw = operation.to_raw();
    // SAFETY: each index is below the count, and the names are copied.
    unsafe {
        let name =
            |at| string::from_raw(mlirIdentifierStr(mlirOperationGetDiscardableAttribute(raw, at).name));
        (0..mlirOperationGetNumDiscardableAttributes(raw))
            .map(|at| String::from_utf8_lossy(name(at)).into_owned())
            .collect()
    }
}

/// The generic form, which MLIR prints without running a verifier that could crash.
pub fn generic_text(operation: OperationRef) -> String {
    const MOST_ELEMENTS: isize = 64;
    // SAFETY: prints a live op, and destroys the flags after their last use.
    string::collect(|sink, data| unsafe {
        let flags = mlirOpPrintingFlagsCreate();
        mlirOpPrintingFlagsPrintGenericOpForm(flags);
        mlirOpPrintingFlagsUseLocalScope(flags);
        mlirOpPrintingFlagsElideLargeElementsAttrs(flags, MOST_ELEMENTS);
        mlirOperationPrintWithFlags(operation.to_raw(), flags, sink, data);
        mlirOpPrintingFlagsDestroy(flags);
    })
}

/// Returns the name in an op's location: its [label](crate::Graph::with_label), or its layer in a converted model.
pub fn layer_name(operation: OperationRef) -> Option<String> {
    crate::version::location_name(location(operation))
}
