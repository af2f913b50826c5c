//! Runs a plan: reserves its memory, and takes its steps in turn.

mod crew;
mod validated;

use std::sync::atomic::{AtomicBool, Ordering};

use melior_tosa_kernels::{Address, Fault, Instructions, Memory};

use self::crew::Crew;
pub use self::validated::Validated;
use super::Array;
use super::custom::Call;
use super::plan::{Home, Jump, Plan, Step};
use crate::constant::AlignedBytes;
use crate::error::ensure;
use crate::types::TensorType;
use crate::{Constant, Result};

/// What runs may use. The instructions are available on this CPU.
#[derive(Clone, Copy)]
pub struct Machine {
    instructions: Instructions,
    pub threads: usize,
}

/// The arena and the threads' scratch memory, which one run leaves to the next.
#[derive(Default)]
pub struct Workspace {
    memory: Option<AlignedBytes>,
    /// Whether the outputs are kept, as packed weights are.
    gives_weights: bool,
}

impl Workspace {
    pub fn for_packing() -> Self {
        Self { memory: None, gives_weights: true }
    }

    /// Gets all the memory that a run of `plan` needs, and returns that for the outputs.
    pub fn reserve(&mut self, plan: &Validated) -> Result<Vec<AlignedBytes>> {
        let bytes = plan.arena + plan.threads * plan.scratch;
        if self.memory.as_ref().is_none_or(|memory| memory.as_ref().len() < bytes) {
            // Room to grow, because a cache makes each run a little larger than the last.
            let room = self.memory.take().map_or(0, |_| bytes / 4);
            let memory =
                AlignedBytes::zeroed(bytes.saturating_add(room)).or_else(|_| AlignedBytes::zeroed(bytes));
            self.memory = Some(memory.map_err(|_| plan.shortage.clone())?);
        }
        let allocate = if self.gives_weights { AlignedBytes::zeroed } else { AlignedBytes::on_heap };
        plan.outputs
            .iter()
            .map(|r#type| allocate(r#type.byte_size()).map_err(|_| plan.shortage.clone()))
            .collect()
    }
}

impl Machine {
    pub fn new(instructions: Instructions, threads: usize) -> Self {
        assert!(instructions.is_available());
        Self { instructions, threads }
    }

    /// `inputs` and `variables` hold the types that the plan was made for.
    pub fn run(
        self,
        plan: &Validated,
        inputs: &[&[u8]],
        variables: &mut [AlignedBytes],
        workspace: &mut Workspace,
        cancel: &AtomicBool,
    ) -> Result<Vec<Constant>> {
        let mut outputs = workspace.reserve(plan)?;
        let start_of = |memory: &mut AlignedBytes| memory.as_mut().as_mut_ptr();
        let arena = workspace.memory.as_mut().map_or(std::ptr::null_mut(), start_of);
        let variables: Vec<_> =
            variables.iter_mut().map(|memory| memory.as_mut().as_mut_ptr_range()).collect();
        let starts = plan.homes.iter().map(|home| match *home {
            Home::Arena { offset, .. } => arena.wrapping_add(offset),
            Home::Input(index, ref r#type) => {
                assert_eq!(inputs[index].len(), r#type.byte_size());
                assert!(
                    inputs[index].is_empty()
                        || inputs[index].as_ptr().addr().is_multiple_of(r#type.element_type().width())
                );
                inputs[index].as_ptr().cast_mut()
            }
            Home::Output(index) => start_of(&mut outputs[index]),
            Home::Variable(index, bytes) => {
                assert_eq!(variables[index].end.addr() - variables[index].start.addr(), bytes);
                variables[index].start
            }
            Home::Weight(ref constant) => constant.stored().as_ptr().cast_mut(),
        });
        let starts: Vec<_> = starts.collect();
        let memory = Memory(&starts);
        // SAFETY: each buffer has the size that the plan was validated against, and the scratch memory
        // follows the arena.
        let outcome = unsafe {
            Crew::with(plan, self.instructions, memory, arena.wrapping_add(plan.arena), |crew| {
                take_steps(plan, memory, crew, cancel)
            })
        };
        outcome?;
        let typed = outputs.into_iter().zip(&plan.outputs);
        typed
            .map(|(bytes, r#type)| {
                Constant::from_bytes(r#type.element_type(), r#type.shape().unwrap_or_default(), bytes)
            })
            .collect()
    }
}

/// # Safety
///
/// `memory` is that of the plan and the crew, and this is the leading thread.
unsafe fn take_steps(plan: &Plan, memory: Memory, crew: &Crew, cancel: &AtomicBool) -> Result<()> {
    let mut next = 0;
    while let Some(step) = plan.steps.get(next) {
        ensure!(kind = Cancelled, !cancel.load(Ordering::Relaxed), "the run has been cancelled");
        next = match *step {
            // SAFETY: the caller's promise.
            Step::Run { .. } => unsafe { crew.run(next) }
                .map(|()| next + 1)
                .map_err(|Fault(check)| plan.faults[check].clone())?,
            // SAFETY: the caller's promise, and no other thread is at work.
            Step::Call(ref call) => unsafe { take_call(call, memory) }.map(|()| next + 1)?,
            Step::Jump(Jump { target, unless }) => {
                // SAFETY: the condition is a bool in its buffer, and no other thread is at work.
                let goes_on = unless.is_some_and(|condition| unsafe { *memory.at::<u8>(condition) } != 0);
                if goes_on { next + 1 } else { target }
            }
        };
    }
    Ok(())
}

/// The function gets copies, since it may keep them.
///
/// # Safety
///
/// The call is a step of the validated plan that `memory` is for, and nothing else uses that memory meanwhile.
unsafe fn take_call(call: &Call, memory: Memory) -> Result<()> {
    let copy = |(address, own): &(Address, TensorType)| {
        let bytes = match own.byte_size() {
            0 => &[],
            // SAFETY: the tensor lies in its buffer.
            length => unsafe { std::slice::from_raw_parts(memory.at(*address), length) },
        };
        Array::from_bytes(own.element_type(), own.shape().unwrap_or_default(), bytes)
    };
    let results = call.results(&call.inputs.iter().map(copy).collect::<Result<Vec<_>>>()?)?;
    for (result, (address, own)) in results.iter().zip(&call.outputs).filter(|(_, (_, own))| own.count() > 0)
    {
        // SAFETY: the tensor lies in a buffer that may be written.
        unsafe { std::slice::from_raw_parts_mut(memory.at(*address), own.byte_size()) }
            .copy_from_slice(result.as_bytes());
    }
    Ok(())
}
