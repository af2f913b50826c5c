//! The one check between the planner, which is safe code, and the kernels, which trust their addresses.

use std::ops::{Deref, Range};

use melior_tosa_kernels::{LINE, Reach};

use crate::error::ensure;
use crate::jit::plan::{Home, Jump, Plan, Step};
use crate::types::TensorType;
use crate::{Error, Result};

/// A plan whose steps stay within their buffers. Only such a plan runs, and it cannot be changed.
pub struct Validated(Plan);

impl Deref for Validated {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.0
    }
}

impl TryFrom<Plan> for Validated {
    type Error = Error;

    fn try_from(plan: Plan) -> Result<Self> {
        let all_scratch = plan.threads.checked_mul(plan.scratch);
        if all_scratch
            .and_then(|bytes| bytes.checked_add(plan.arena))
            .is_none_or(|bytes| bytes > isize::MAX as usize)
        {
            return Err(plan.shortage);
        }
        let is_aligned = plan.arena.is_multiple_of(LINE) && plan.scratch.is_multiple_of(LINE);
        let is_safe = |step: &Step| match step {
            Step::Run { kernel, .. } => {
                kernel.scratch() <= plan.scratch && are_safe(&plan, &kernel.reaches())
            }
            Step::Call(call) => {
                let reach = |is_written| {
                    move |(address, own): &(_, TensorType)| Reach {
                        is_written,
                        ..Reach::new(*address, own.element_type().width(), [(own.count(), 1)])
                    }
                };
                are_safe(
                    &plan,
                    &call
                        .inputs
                        .iter()
                        .map(reach(false))
                        .chain(call.outputs.iter().map(reach(true)))
                        .collect::<Vec<_>>(),
                )
            }
            Step::Jump(Jump { unless, .. }) => {
                unless.is_none_or(|condition| are_safe(&plan, &[Reach::new(condition, 1, [])]))
            }
        };
        ensure!(
            kind = Unsupported,
            plan.threads > 0 && is_aligned && plan.steps.iter().all(is_safe),
            "the JIT's plan for this module would reach outside its memory, which is a bug in melior-tosa"
        );
        Ok(Self(plan))
    }
}

/// Whether each of one step's reaches is allowed, and no two of its buffers share memory.
fn are_safe(plan: &Plan, reaches: &[Reach]) -> bool {
    let used = || reaches.iter().filter(|reach| !reach.bytes.is_empty());
    let place = |reach: &Reach| match plan.homes[reach.buffer] {
        Home::Arena { offset, bytes } => Some((offset..offset + bytes, reach.buffer)),
        _ => None,
    };
    used().all(|reach| is_allowed(plan, reach)) && are_apart(used().filter_map(place).collect())
}

fn is_allowed(plan: &Plan, reach: &Reach) -> bool {
    match plan.homes.get(reach.buffer) {
        Some(&Home::Arena { offset, bytes }) => {
            let is_inside = offset.checked_add(bytes).is_some_and(|end| end <= plan.arena);
            is_inside && offset.is_multiple_of(LINE) && reach.fits(bytes)
        }
        Some(&Home::Output(index)) => plan.outputs.get(index).is_some_and(|own| reach.fits(own.byte_size())),
        Some(&Home::Variable(_, bytes)) => reach.fits(bytes),
        // A run checks that an input is aligned for its own elements.
        Some(Home::Input(_, own)) => {
            !reach.is_written && reach.width <= own.element_type().width() && reach.fits(own.byte_size())
        }
        Some(Home::Weight(constant)) => {
            let stored = constant.stored();
            !reach.is_written
                && stored.as_ptr().addr().is_multiple_of(reach.width)
                && reach.fits(stored.len())
        }
        None => false,
    }
}

/// Each place comes with the number of its buffer.
fn are_apart(mut places: Vec<(Range<usize>, usize)>) -> bool {
    places.sort_by_key(|(place, buffer)| (place.start, *buffer));
    places.dedup();
    places.windows(2).all(|pair| pair[0].0.end <= pair[1].0.start)
}

#[cfg(test)]
mod tests {
    use melior_tosa_kernels::{Address, Move, Movement};

    use super::*;
    use crate::error::error;
    use crate::{Constant, ElementType};

    /// Whether a plan may copy `count` floats, from `byte` of one home to the start of another.
    fn may_copy(from: Home, byte: isize, to: Home, count: usize) -> bool {
        let addresses = [(0, byte), (1, 0)].map(|(buffer, byte)| Address { buffer, byte });
        let kernel = Move::new(4, addresses[0], addresses[1], vec![Movement { size: count, from: 1, to: 1 }]);
        let plan = Plan {
            steps: vec![Step::Run { kernel: Box::new(kernel), is_shared: false }],
            homes: vec![from, to],
            outputs: Vec::new(),
            arena: 2 * LINE,
            scratch: 0,
            threads: 1,
            faults: Vec::new(),
            shortage: error!(Limit, "no memory"),
        };
        Validated::try_from(plan).is_ok()
    }

    #[test]
    fn a_step_stays_in_buffers_that_are_apart_and_writes_only_its_own() -> Result<()> {
        let arena = |offset| Home::Arena { offset, bytes: 16 };
        assert!(may_copy(arena(0), 0, arena(LINE), 4) && may_copy(arena(0), 4, arena(LINE), 3));
        for (byte, count) in [(0, 5), (4, 4), (-4, 1), (2, 1)] {
            assert!(!may_copy(arena(0), byte, arena(LINE), count), "{count} from byte {byte}");
        }
        assert!(!may_copy(arena(0), 0, arena(0), 4) && !may_copy(arena(0), 0, arena(2 * LINE), 4));

        let input = Home::Input(0, TensorType::new(ElementType::F32, &[4])?);
        for given in [input, Home::Weight(Constant::new(&[4], &[1.0f32, 2.0, 3.0, 4.0])?)] {
            assert!(may_copy(given.clone(), 0, arena(0), 4));
            assert!(!may_copy(given.clone(), 4, arena(0), 4) && !may_copy(arena(0), 0, given, 4));
        }
        Ok(())
    }
}
