//! A set of ops as a function of its own.

use std::collections::HashSet;

use melior::dialect::func;
use melior::ir::attribute::FlatSymbolRefAttribute;
use melior::ir::{Block, OperationRef, Region, RegionLike, TypeLike, Value};

use super::{Editor, Key, has_effects};
use crate::Result;
use crate::error::{ensure, error};
use crate::mlir::copying::{self, Copies};
use crate::mlir::{edit, function, ir};

impl<'c> Editor<'c, '_> {
    /// Moves ops of one body into a new private function, and returns the call that takes their place.
    ///
    /// The function takes the values that they use, in the order of their first use, and returns those that
    /// other ops use. It gets copies of constants and shapes, which stay where others need them.
    /// It is an error if another op both depends on one of them and is needed by one, since that is a cycle.
    pub fn outline<'e>(
        &'e self,
        operations: impl IntoIterator<Item = impl Into<OperationRef<'c, 'e>>>,
        name: &str,
    ) -> Result<OperationRef<'c, 'e>> {
        let top = self.module.as_operation();
        ensure!(!name.is_empty(), "the name is empty");
        ensure!(
            ir::children(top).all(|symbol| function::name(symbol) != name),
            "the module already has something called {name:?}"
        );
        let mut members = Vec::new();
        for operation in operations {
            let operation = self.own(operation.into())?;
            self.require_movable(operation)?;
            members.extend((!copying::is_constant_or_shape(operation)).then_some(operation));
        }
        let Span { members, dependents } = self.span(&members)?;
        let keys: HashSet<_> = members.iter().copied().map(Key::of_operation).collect();
        let is_member = |user| ir::ancestors(user).any(|outer| keys.contains(&Key::of_operation(outer)));
        let results = || members.iter().copied().flat_map(ir::results).map(Value::from);
        ensure!(
            results().flat_map(ir::users).all(|user| self.holds(user)),
            "an op that is built and not inserted uses one of them"
        );
        let outputs: Vec<_> = results().filter(|&result| !ir::users(result).all(is_member)).collect();

        let (last, region, mut copies) = (members[members.len() - 1], Region::new(), Copies::new());
        let (context, location) = (self.context(), ir::location(last));
        let block = region.append_block(Block::new(&[]));
        let inputs = copying::copy_with_constants(&members, block, &mut copies);
        ensure!(
            kind = Unsupported,
            inputs.iter().all(|&input| ir::type_of(input).is_tensor()),
            "a function can take only tensors"
        );
        edit::append(
            block,
            func::r#return(
                &outputs.iter().map(|&output| copies[&ir::id(output)]).collect::<Vec<_>>(),
                location,
            ),
        );
        let callee = edit::append(self.module.body(), function::create(context, name, region, location));
        function::set_public(callee, false);

        let types: Vec<_> = outputs.iter().copied().map(ir::type_of).collect();
        let call = func::call(context, FlatSymbolRefAttribute::new(context, name), &inputs, &types, location);
        let after = self.successor(last)?;
        let call = edit::insert_before(after, call);
        dependents.into_iter().for_each(|dependent| self.relocate(after, dependent));
        outputs.into_iter().zip(ir::results(call)).for_each(|(old, new)| edit::replace_uses(old, new.into()));
        let mut unneeded = members.clone();
        while let Some(operation) = unneeded.pop() {
            if self.holds(operation)
                && (keys.contains(&Key::of_operation(operation)) || edit::is_unused(operation))
            {
                let makers =
                    copying::outer_operands(operation).into_iter().filter_map(ir::defining_operation);
                unneeded.extend(makers.filter(|&maker| copying::is_constant_or_shape(maker)));
                self.bury(operation);
            }
        }
        Ok(call)
    }

    fn span<'e>(&self, members: &[OperationRef<'c, 'e>]) -> Result<Span<'c, 'e>> {
        let first = members
            .iter()
            .copied()
            .reduce(|first, other| if self.is_before(other, first) { other } else { first });
        let first = first
            .ok_or_else(|| error!(Invalid, "there is no op to outline, apart from constants and shapes"))?;
        ensure!(
            members.iter().all(|&member| ir::block_of(member) == ir::block_of(first)),
            "the ops are not all in one body"
        );
        let mut missing: HashSet<_> = members.iter().copied().map(Key::of_operation).collect();
        let mut span = Span { members: Vec::new(), dependents: Vec::new() };
        let (mut inside, mut behind) = (Group::default(), Group::default());
        for operation in std::iter::successors(Some(first), |&operation| ir::next(operation)) {
            if missing.remove(&Key::of_operation(operation)) {
                if behind.is_needed_by(operation) {
                    let cycle = error!(
                        Invalid,
                        "outlining would make a cycle: this op depends on one outside the set, which depends on one inside"
                    );
                    return Err(ir::blame(operation, cycle));
                }
                inside.add(operation);
                span.members.push(operation);
            } else if behind.is_needed_by(operation) || inside.is_needed_by(operation) {
                // The function computes a shape again, so one that follows from its own values is no cycle.
                let is_copied = copying::is_constant_or_shape(operation) && !behind.is_needed_by(operation);
                if is_copied { &mut inside } else { &mut behind }.add(operation);
                span.dependents.push(operation);
            }
            if missing.is_empty() {
                break;
            }
        }
        Ok(span)
    }
}

/// The stretch of a body from the first op of a set to its last, in order.
struct Span<'c, 'e> {
    members: Vec<OperationRef<'c, 'e>>,
    /// The other ops in it that must come after the call.
    dependents: Vec<OperationRef<'c, 'e>>,
}

#[derive(Default)]
struct Group {
    results: HashSet<usize>,
    /// Whether it has an op that must keep its order among all such.
    has_ordered: bool,
}

impl Group {
    fn add(&mut self, operation: OperationRef) {
        self.results.extend(ir::results(operation).map(|result| ir::id(result.into())));
        self.has_ordered |= is_ordered(operation);
    }

    fn is_needed_by(&self, operation: OperationRef) -> bool {
        self.has_ordered && is_ordered(operation)
            || copying::outer_operands(operation)
                .into_iter()
                .any(|operand| self.results.contains(&ir::id(operand)))
    }
}

/// Whether it reads or changes state, or may do so.
fn is_ordered(operation: OperationRef) -> bool {
    let reads = |inner| ir::name_of(inner) == crate::ops::VariableReadOperation::NAME;
    has_effects(operation) || ir::with_descendants(operation).into_iter().any(reads)
}
