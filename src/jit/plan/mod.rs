//! Turns a function and the sizes of its inputs into steps, and places their tensors in one arena.
//!
//! This is plain Rust, and quick enough to do again for each set of sizes. The runtime validates
//! a plan before any kernel sees it.

mod arena;
mod chain;
mod finish;
mod fusion;
mod ops;
mod packing;
mod planner;
mod site;
mod view;

use melior_tosa_kernels::{Address, Kernel};

pub use packing::{Packing, Use};
use planner::{Held, Planner};

use super::program::{Block, Program};
use crate::types::TensorType;
use crate::{Constant, Error, Result};

pub struct Plan {
    pub steps: Vec<Step>,
    /// Where each buffer is.
    pub homes: Vec<Home>,
    pub outputs: Vec<TensorType>,
    /// In bytes, as is the scratch memory that each thread needs.
    pub arena: usize,
    pub scratch: usize,
    /// How many threads the work is worth.
    pub threads: usize,
    /// The error for each check in the steps.
    pub faults: Vec<Error>,
    /// The error for too little memory, which names the largest tensor.
    pub shortage: Error,
}

pub enum Step {
    Run { kernel: Box<dyn Kernel>, is_shared: bool },
    Jump(Jump),
    Call(super::custom::Call),
}

#[derive(Clone, Copy)]
pub struct Jump {
    pub target: usize,
    /// A bool that lets the run go on to the next step instead.
    pub unless: Option<Address>,
}

#[derive(Clone)]
pub enum Home {
    /// At this offset, once that is settled.
    Arena {
        offset: usize,
        bytes: usize,
    },
    Input(usize, TensorType),
    Output(usize),
    /// Which one, and its size in bytes.
    Variable(usize, usize),
    Weight(Constant),
}

/// What a plan knows of an input. The types are static and signless.
#[derive(PartialEq)]
pub enum Given {
    Tensor(TensorType),
    /// One bool, for whose value the plan is made.
    Flag(TensorType, bool),
}

impl Plan {
    pub fn new(program: &Program, function: &Block, inputs: &[Given], threads: usize) -> Result<Self> {
        let mut planner = Planner::new(program);
        for (index, (&argument, given)) in function.arguments.iter().zip(inputs).enumerate() {
            match given {
                Given::Tensor(r#type) => planner.hold_input(argument, index, r#type),
                Given::Flag(r#type, flag) => {
                    let view = planner.weight(&Constant::splat(r#type.shape().unwrap_or_default(), *flag)?);
                    planner.hold(argument, Held::Tensor(view));
                }
            }
        }
        for output in planner.block(function)? {
            planner.give_out(&output)?;
        }
        planner.finish(threads)
    }
}
