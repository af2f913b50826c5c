//! Walking and copying regions. The MLIR 19 tests share this file.

use std::collections::HashMap;

#[allow(unused_imports, reason = "melior 0.22 has no traits there")]
use melior_tosa::melior::ir::operation::*;
use melior_tosa::melior::ir::*;

/// Every op inside `operation`, each before those that it holds.
pub fn descendants<'c: 'a, 'a>(operation: OperationRef<'c, 'a>) -> Vec<OperationRef<'c, 'a>> {
    let mut found = Vec::new();
    // SAFETY: the ops live as long as `operation`; melior's safe accessors shorten that.
    unsafe {
        for index in 0..operation.region_count() {
            let block = mlir_sys::mlirRegionGetFirstBlock(mlir_sys::mlirOperationGetRegion(
                operation.to_raw(),
                index as isize,
            ));
            let mut next = if block.ptr.is_null() {
                None
            } else {
                OperationRef::from_option_raw(mlir_sys::mlirBlockGetFirstOperation(block))
            };
            while let Some(child) = next {
                found.push(child);
                found.extend(descendants(child));
                next = OperationRef::from_option_raw(mlir_sys::mlirOperationGetNextInBlock(child.to_raw()));
            }
        }
    }
    found
}

/// A copy of a one-block region whose ops are isolated from above.
pub fn copy_region<'c>(region: RegionRef<'c, '_>) -> Region<'c> {
    let (source, copy) = (region.first_block().unwrap(), Region::new());
    let block = copy.append_block(Block::new(&[]));
    let mut copies = HashMap::new();
    let mut next = source.first_operation();
    for index in 0..source.argument_count() {
        let argument = source.argument(index).unwrap();
        copies.insert(
            argument.to_raw().ptr,
            block.add_argument(argument.r#type(), next.unwrap().location()).to_raw(),
        );
    }
    while let Some(operation) = next {
        let clone = block.append_operation((*operation).clone());
        for (index, operand) in operation.operands().enumerate() {
            // SAFETY: the index is that of an operand, and the value is in the new block.
            unsafe {
                mlir_sys::mlirOperationSetOperand(
                    clone.to_raw(),
                    index as isize,
                    copies[&operand.to_raw().ptr],
                )
            };
        }
        copies.extend(
            operation.results().zip(clone.results()).map(|(old, new)| (old.to_raw().ptr, new.to_raw())),
        );
        // SAFETY: the next op lives as long as the region.
        next = unsafe {
            OperationRef::from_option_raw(mlir_sys::mlirOperationGetNextInBlock(operation.to_raw()))
        };
    }
    copy
}

/// An op's own text, without discardable attributes, which no builder takes.
pub fn print(operation: &Operation) -> String {
    let flags = OperationPrintingFlags::new().print_generic_operation_form().use_local_scope();
    let text = operation.clone().to_string_with_flags(flags).unwrap();
    let (fields, types) = text.rsplit_once(" : (").unwrap();
    let fields =
        fields.strip_suffix('}').and_then(|fields| fields.rsplit_once(" {")).map_or(fields, |(kept, _)| kept);
    let operands: Vec<_> = operation.operands().map(|operand| operand.to_raw().ptr).collect();
    format!("{fields} : ({types} from {operands:?}")
}
