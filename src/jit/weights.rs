//! Takes the constants out of MLIR, each in one layout.
//!
//! A constant that only products read is packed for them, straight from MLIR's memory, and a `gather`
//! of the same rows reads that too. Any other is copied as it is, and packed by each run that needs to.

use std::collections::HashMap;

use melior::ir::Attribute;

use super::plan::{Packing, Use};
use super::program::{Description, Known, Operation, Packed, Program, Value};
use super::runtime::{Machine, Workspace};
use crate::{Constant, Result};

/// A constant of up to so many elements may be held in two layouts.
const SMALL: usize = 1 << 14;

/// What becomes of a constant and of the tensors that are only rearrangements of it.
#[derive(Default)]
struct Uses {
    rearrangements: Vec<usize>,
    products: Vec<usize>,
    gathers: Vec<usize>,
    has_others: bool,
}

pub fn store(program: &mut Program, sources: &[(Value, Attribute)], machine: Machine) -> Result<()> {
    let mut all_uses = find_uses(program, sources);
    let mut workspace = Workspace::for_packing();
    // Packing needs the zero points, which are among the others.
    let (weights, others): (Vec<_>, _) = sources.iter().partition(|(value, _)| {
        let uses = all_uses.get(value);
        let count = program.values[value.0].declared.as_ref().map_or(0, |r#type| r#type.count());
        count > 1 && uses.is_some_and(|uses| !uses.products.is_empty())
    });
    for &(value, attribute) in others.into_iter().chain(weights) {
        let uses = all_uses.remove(&value).unwrap_or_default();
        if !pack(program, value, attribute, &uses, machine, &mut workspace)? {
            let constant = Constant::from_attribute(attribute)?;
            program.values[value.0].known =
                Some(Known::Tensor(constant.reinterpreted(constant.element_type().signless())));
        }
    }
    Ok(())
}

fn find_uses(program: &Program, sources: &[(Value, Attribute)]) -> HashMap<Value, Uses> {
    let mut roots: HashMap<_, _> = sources.iter().map(|&(value, _)| (value, value)).collect();
    let mut all = HashMap::<Value, Uses>::new();
    let is_rearrangement = |operation: &Operation| {
        matches!(operation.name, "cast" | "identity" | "reshape" | "reverse" | "slice" | "transpose")
            && operation.operands[1..].iter().all(|shape| program.values[shape.0].known.is_some())
    };
    for (index, operation) in program.operations.iter().enumerate() {
        for (position, operand) in operation.operands.iter().enumerate() {
            let Some(&root) = roots.get(operand) else { continue };
            let uses = all.entry(root).or_default();
            match (operation.name, position) {
                ("conv2d" | "conv3d" | "transpose_conv2d" | "matmul", 1) => uses.products.push(index),
                ("gather", 0) => uses.gathers.push(index),
                _ if is_rearrangement(operation) => {
                    uses.rearrangements.push(index);
                    roots.insert(operation.results[0], root);
                }
                _ => uses.has_others = true,
            }
        }
    }
    let blocks = program.operations.iter().flat_map(|operation| &operation.regions).chain(&program.functions);
    for root in blocks.flat_map(|block| &block.yielded).filter_map(|value| roots.get(value)) {
        all.entry(*root).or_default().has_others = true;
    }
    all
}

/// Packs a constant where that pays, and tells whether nothing needs it as it was.
fn pack(
    program: &mut Program,
    root: Value,
    attribute: Attribute,
    uses: &Uses,
    machine: Machine,
    workspace: &mut Workspace,
) -> Result<bool> {
    let count = program.values[root.0].declared.as_ref().map_or(0, |r#type| r#type.count());
    if uses.products.is_empty() || count <= 1 || Constant::is_splat_attribute(attribute) {
        return Ok(false);
    }
    let mut packing = Packing::new(program, root, &uses.rearrangements)?;
    let mut packed = Vec::new();
    for &product in &uses.products {
        packed.push(packing.for_product(product)?);
    }
    packed.extend(uses.gathers.iter().filter_map(|&gather| packing.for_gather(gather)));
    let is_enough = !uses.has_others && packed.len() == uses.products.len() + uses.gathers.len();
    if count > SMALL && !(is_enough && packing.elements() <= count) {
        return Ok(false);
    }
    let plan = packing.finish(machine.threads)?.try_into()?;
    let packs = Constant::with_stored(attribute, |bytes| {
        machine.run(&plan, &[bytes], &mut [], workspace, &false.into())
    })??;
    for Use { operation, operand, pack, element, shape } in packed {
        let known = Known::Packed(Packed { words: packs[pack].clone(), element, shape });
        program.operations[operation].operands[operand] = Value(program.values.len());
        program.values.push(Description { declared: None, known: Some(known), uses: 1 });
    }
    for &rearrangement in &uses.rearrangements {
        program.operations[rearrangement].is_folded = is_enough;
    }
    Ok(is_enough)
}
