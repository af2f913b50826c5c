//! The rules applied to ops that already exist.

use std::collections::HashSet;

use melior::ir::{Attribute, AttributeLike, OperationRef, RegionRef, Type};
use smallvec::SmallVec;

use super::meaning::require_one_meaning;
use super::subject::{Subject, constant_attribute};
use crate::check::infer::{Element, Inferred};
use crate::error::{ensure, error};
use crate::limits::MAX_NESTING;
use crate::mlir::cache::Cache;
use crate::mlir::creation::Handle;
use crate::mlir::{diagnostics, ir, resource, types};
use crate::ops::draft::ResultTypes;
use crate::types::{TensorType, sizes};
use crate::{Result, ops};

/// Checks every op inside `operation`.
pub fn check_contents<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>) -> Result<()> {
    ir::children(operation).try_for_each(|child| check(cache, child, 1))
}

/// Checks and verifies an op that is in no block.
pub fn check_detached<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>) -> Result<()> {
    ir::regions(operation).try_for_each(|region| check_detached_region(cache, region))?;
    check(cache, operation, 1)?;
    diagnostics::verify(cache, operation)
}

/// Checks the region of an op that is about to be verified on its own.
pub fn check_detached_region<'c>(cache: &Cache<'c>, region: RegionRef<'c, '_>) -> Result<()> {
    let mut defined = HashSet::new();
    let top: Vec<_> = ir::blocks(region).flat_map(ir::operations).collect();
    top.iter().try_for_each(|&child| check(cache, child, 1))?;
    let all: Vec<_> =
        top.iter().flat_map(|&child| [child].into_iter().chain(ir::descendants(child))).collect();
    let inner_blocks = all.iter().flat_map(|&operation| ir::regions(operation)).flat_map(ir::blocks);
    defined.extend(ir::blocks(region).chain(inner_blocks).flat_map(ir::arguments).map(ir::id));
    defined
        .extend(all.iter().flat_map(|&operation| ir::results(operation)).map(|result| ir::id(result.into())));
    match all
        .into_iter()
        .find(|&operation| ir::operands(operation).any(|operand| !defined.contains(&ir::id(operand))))
    {
        Some(user) => Err(ir::blame(
            user,
            error!(Invalid, "an operand comes from outside the region; pass it in `input_list`"),
        )),
        None => Ok(()),
    }
}

fn check<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>, depth: usize) -> Result<()> {
    let here = || {
        ensure!(kind = Limit, depth <= MAX_NESTING, "regions nest deeper than the limit of {MAX_NESTING}");
        let at_home = ir::location(operation).belongs_to(cache)
            && ir::operands(operation).all(|operand| operand.belongs_to(cache));
        ensure!(at_home, "the op or one of its operands belongs to another context");
        check_alone(cache, operation)?;
        require_one_meaning(operation)?;
        if ir::name_of(operation) == ops::YieldOperation::NAME {
            let is_in_function = ir::parent(operation).is_some_and(|owner| ir::name_of(owner) == "func.func");
            ensure!(!is_in_function, "a function ends with `func.return`");
        }
        ir::results(operation)
            .filter_map(|result| constant_attribute(result.into()))
            .try_for_each(check_resource)
    };
    here().map_err(|error| ir::blame_once(operation, error))?;
    ir::children(operation).try_for_each(|child| check(cache, child, depth + 1))
}

/// The types that an op's results must have, unless they do not follow from it. The element types
/// that it leaves open stay as they are.
pub fn inferred_types<'c>(
    cache: &Cache<'c>,
    operation: OperationRef<'c, '_>,
) -> Result<Option<ResultTypes<'c>>> {
    let present = ir::results(operation).map(|result| ir::type_of(result.into()));
    let inferred = Subject::with(cache, operation, |subject| {
        subject.has_real_sizes = true;
        let make = |(inferred, present): (&Inferred, Type<'c>)| match inferred {
            Inferred::Tensor(Element::Like(_) | Element::Exactly(_), _) => subject.make(inferred, None),
            _ => subject
                .make(inferred, types::with_tensor(cache, present, |element, _| element).or(Some(present))),
        };
        subject.infer()?.map(|all| all.iter().zip(present).map(make).collect()).transpose()
    });
    inferred.map(Option::flatten).map_err(|error| ir::blame_once(operation, error))
}

/// Checks one op's fields and rules, without those inside it.
fn check_alone<'c>(cache: &Cache<'c>, operation: OperationRef<'c, '_>) -> Result<()> {
    let given: SmallVec<[_; 2]> = ir::results(operation).map(|result| ir::type_of(result.into())).collect();
    Subject::with(cache, operation, |subject| subject.result_types(Some(&given), &[])).map(drop)
}

/// MLIR never compares a resource's length with its type. One without data is a placeholder.
fn check_resource(values: Attribute) -> Result<()> {
    if let Some(length) = resource::bytes(values).map(<[u8]>::len)
        && let Ok(r#type) = TensorType::try_from(values.r#type())
        && r#type.element_type().bits() >= 8
    {
        let wanted =
            sizes::count(r#type.shape().unwrap_or_default())? * r#type.element_type().bits() as usize / 8;
        ensure!(length == wanted, "the resource has {length} bytes, and {type} needs {wanted}");
    }
    Ok(())
}
