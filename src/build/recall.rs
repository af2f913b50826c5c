//! The defaults that an op got, kept for the next of its kind. Working them out costs more than the op.

use melior::ir::{Attribute, OperationRef, Value};

use super::pending::Pending;
use crate::mlir::cache::Cache;
use crate::mlir::creation::{Handle, Slot};
use crate::mlir::{ir, types};
use crate::ops::RescaleOperation;

/// All that defaults depend on: the op, the element types of its first two operands, and a bit for each
/// operand and attribute that is left out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kind([usize; 3], u8, u8);

/// Each with the position of its field.
#[derive(Default)]
pub(super) struct Defaults<'c, 'b>(Vec<(usize, Value<'c, 'b>)>, Vec<(usize, Attribute<'c>)>);

impl<'c, 'b> Pending<'c, 'b> {
    /// Returns the op's kind if it needs defaults that the body does not know yet.
    #[inline]
    pub(super) fn fill_in_known_defaults(&mut self) -> Option<Kind> {
        if self.draft.is_complete() {
            return None;
        }
        let kind = self.kind()?;
        let known = self.body.defaults().borrow();
        let Some(Defaults(operands, attributes)) = known.get(&kind) else { return Some(kind) };
        operands.iter().for_each(|&(index, value)| self.draft.operand(index, value));
        attributes.iter().for_each(|&(index, value)| self.draft.attribute(index, value));
        None
    }

    /// None where the defaults also depend on other fields.
    fn kind(&self) -> Option<Kind> {
        let (draft, definition) = (&self.draft, self.draft.definition);
        let has_result = draft.result_element().or(draft.results[0].get()).is_some();
        if self.rare.is_some()
            || self.equalizes_ranks
            || has_result
            || definition.name == RescaleOperation::NAME
        {
            return None;
        }
        let cache = Cache::of(draft.context);
        let element = |index| {
            types::with_tensor(&cache, ir::type_of(draft.operand_at(index)?), |own, _| own.pointer().addr())
        };
        let operands = (0..definition.operands.len()).map(|index| draft.operand_at(index).is_none());
        let attributes = definition
            .attributes
            .iter()
            .zip(draft.attributes)
            .map(|(field, slot): (_, Slot<_>)| field.required && slot.get().is_none());
        let addresses = [std::ptr::from_ref(definition).addr(), element(0)?, element(1).unwrap_or(0)];
        Some(Kind(addresses, bits(operands), bits(attributes)))
    }

    pub(super) fn remember_defaults(&self, kind: Kind, operation: OperationRef<'c, '_>) {
        let Kind(_, operands, attributes) = kind;
        let positions = |bits: u8| (0..8).filter(move |position| bits >> position & 1 == 1);
        let operand = |index| {
            let values =
                ir::attribute(ir::defining_operation(ir::operands(operation).nth(index)?)?, "values")?;
            Some((index, self.body.remembered(values)?))
        };
        let attribute = |index: usize| Some((index, self.draft.attributes[index].get()?));
        let defaults = Defaults(
            positions(operands).filter_map(operand).collect(),
            positions(attributes).filter_map(attribute).collect(),
        );
        self.body.defaults().borrow_mut().insert(kind, defaults);
    }
}

fn bits(flags: impl Iterator<Item = bool>) -> u8 {
    flags.enumerate().map(|(position, flag)| u8::from(flag) << position).sum()
}
