//! From drafts to a plan: drops what nothing needs, makes the kernels, and lays out the arena.

use std::ops::RangeInclusive;

use melior_tosa_kernels::elementwise::{Elementwise, Instruction, Program};
use melior_tosa_kernels::{Kernel, LINE};

use super::arena::{self, Tenant};
use super::planner::{Buffer, Draft, Planner, Work};
use super::{Home, Jump, Plan, Step};
use crate::error::error;
use crate::{Error, Result};

/// The cycles from which a step is shared among threads.
const WORTH_SHARING: usize = 12_000;

/// The cycles of shared work that pay for starting one thread.
const WORTH_A_THREAD: usize = 300_000;

/// A guess at how often a loop runs.
const TURNS: usize = 32;

impl Planner<'_> {
    pub fn finish(self, threads: usize) -> Result<Plan> {
        let Self { mut buffers, steps: drafts, faults, outputs, .. } = self;
        let mut is_needed: Vec<_> = buffers
            .iter()
            .map(|buffer| buffer.is_state || !matches!(buffer.home, Home::Arena { .. }))
            .collect();
        let mut lives = vec![None::<RangeInclusive<usize>>; buffers.len()];
        let mut steps = Vec::new();
        // How many of the drafts from each on are kept.
        let mut remaining = vec![0; drafts.len() + 1];
        let mut loops = Vec::new();
        for (index, draft) in drafts.into_iter().enumerate().rev() {
            let mut touch = |buffer: usize| {
                lives[buffer] = Some(index..=lives[buffer].as_ref().map_or(index, |life| *life.end()));
            };
            if let Work::Jump(Jump { target, .. }) = draft.work
                && target <= index
            {
                loops.push(target..=index);
            }
            steps.extend(keep(draft, &mut is_needed, &mut touch, threads));
            remaining[index] = steps.len();
        }
        steps.reverse();
        let total = steps.len();
        let mut scratch = 0;
        let mut cost = 0usize;
        for step in &mut steps {
            match step {
                Step::Jump(jump) => jump.target = total - remaining[jump.target],
                Step::Call(_) => {}
                Step::Run { kernel, is_shared } => {
                    scratch = kernel.scratch().next_multiple_of(LINE).max(scratch);
                    cost = cost.saturating_add(if *is_shared { kernel.cost() } else { 0 });
                }
            }
        }
        let cost = if loops.is_empty() { cost } else { cost.saturating_mul(TURNS) };
        Ok(Plan {
            steps,
            shortage: shortage(&buffers, &lives),
            arena: lay_out(&mut buffers, lives, &loops),
            homes: buffers.into_iter().map(|buffer| buffer.home).collect(),
            outputs,
            scratch,
            threads: (cost / WORTH_A_THREAD).clamp(1, threads),
            faults,
        })
    }
}

/// The step for a draft, unless no later step needs it. Marks what it reads as needed.
fn keep(draft: Draft, is_needed: &mut [bool], touch: &mut impl FnMut(usize), threads: usize) -> Option<Step> {
    let mut reads = draft.reads;
    let step = match (draft.work, draft.chain) {
        (Work::Jump(jump), _) => Step::Jump(jump),
        (Work::Call(call), _) => Step::Call(call),
        (Work::Kernel(kernel), _) => {
            if !kernel.can_fail() && !draft.writes.iter().any(|&buffer| is_needed[buffer]) {
                return None;
            }
            run(kernel, threads)
        }
        (work, chain) => {
            let chain = chain?;
            let is_wanted = |instruction: &Instruction| match instruction {
                Instruction::Store(access, ..) => is_needed[access.address.buffer],
                _ => true,
            };
            let needed = Instruction::needed(&chain.instructions, is_wanted);
            if !needed.contains(&true) {
                return None;
            }
            for (instruction, _) in chain.instructions.iter().zip(&needed).filter(|&(_, &needed)| needed) {
                match instruction {
                    Instruction::Load(access, _) => reads.push(access.address.buffer),
                    Instruction::Table(address, ..) => reads.push(address.buffer),
                    Instruction::Store(access, ..) => touch(access.address.buffer),
                    _ => {}
                }
            }
            let program = Program::new(chain.instructions, &needed);
            match work {
                Work::Headed(head) => run(head(program, threads), threads),
                _ => run(Box::new(Elementwise::new(program, chain.count, chain.row)), threads),
            }
        }
    };
    reads.iter().for_each(|&buffer| is_needed[buffer] = true);
    reads.into_iter().chain(draft.writes).for_each(touch);
    Some(step)
}

fn run(kernel: Box<dyn Kernel>, threads: usize) -> Step {
    Step::Run { is_shared: threads > 1 && kernel.items() > 1 && kernel.cost() >= WORTH_SHARING, kernel }
}

/// `loops` has the last to end first.
fn lay_out(
    buffers: &mut [Buffer],
    lives: Vec<Option<RangeInclusive<usize>>>,
    loops: &[RangeInclusive<usize>],
) -> usize {
    let (mut tenants, mut offsets) = (Vec::new(), Vec::new());
    for (buffer, life) in buffers.iter_mut().zip(lives) {
        if let (Home::Arena { offset, bytes }, Some(life)) = (&mut buffer.home, life) {
            // What a loop is given lasts for all its turns.
            let entered =
                loops.iter().find(|steps| life.start() < steps.start() && steps.contains(life.end()));
            let end = *entered.unwrap_or(&life).end();
            tenants.push(Tenant { bytes: *bytes, life: *life.start()..=end });
            offsets.push(offset);
        }
    }
    let (places, size) = arena::place(&tenants);
    offsets.into_iter().zip(places).for_each(|(offset, place)| *offset = place);
    size
}

fn shortage(buffers: &[Buffer], lives: &[Option<RangeInclusive<usize>>]) -> Error {
    let used = buffers.iter().zip(lives).filter(|(_, life)| life.is_some()).map(|(buffer, _)| buffer);
    let made = used.filter(|buffer| matches!(buffer.home, Home::Arena { .. } | Home::Output(_)));
    let Some(largest) = made.max_by_key(|buffer| buffer.r#type.byte_size()) else {
        return error!(Limit, "there is no memory for the run");
    };
    let error = error!(Limit, "there is no memory for {} and the run's other tensors", largest.r#type);
    largest.origin.map_or(error.clone(), |operation| operation.blame(error))
}
