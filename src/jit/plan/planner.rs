//! The state of planning: what each value is, the buffers, and the steps so far.

use std::collections::HashMap;

use melior_tosa_kernels::elementwise::Program as Epilogue;
use melior_tosa_kernels::{Fault, Kernel};

use super::chain::Chain;
use super::site::Site;
use super::view::{View, to_shape, to_sizes};
use super::{Home, Jump, ops};
use crate::constant::AlignedBytes;
use crate::error::error;
use crate::jit::program::{Block, Known, Operation, Packed, Program, Value};
use crate::types::TensorType;
use crate::types::sizes::{self, Sizes};
use crate::{Constant, ElementType, Error, Result};

#[derive(Clone)]
pub enum Held {
    Tensor(View),
    Shape(Sizes),
    /// And its buffer.
    Packed(Packed, usize),
}

pub struct Buffer<'p> {
    pub home: Home,
    pub r#type: TensorType,
    /// The last step that writes to it.
    pub writer: Option<usize>,
    /// Whether a loop reads it in steps before those that write it.
    pub is_state: bool,
    pub origin: Option<&'p Operation>,
}

/// Makes a kernel once its epilogue is complete, for so many threads.
pub type Head = Box<dyn FnOnce(Epilogue, usize) -> Box<dyn Kernel>>;

/// A step, but for its chain, which later ops may still join.
pub enum Work {
    Chain,
    Headed(Head),
    Kernel(Box<dyn Kernel>),
    Jump(Jump),
    Call(crate::jit::custom::Call),
}

pub struct Draft {
    pub work: Work,
    pub chain: Option<Chain>,
    /// The buffers that the step uses outside its chain.
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
}

pub struct Planner<'p> {
    pub program: &'p Program,
    held: HashMap<Value, Held>,
    pub buffers: Vec<Buffer<'p>>,
    pub steps: Vec<Draft>,
    /// No op joins a step before this one, because a jump lies between.
    pub barrier: usize,
    pub faults: Vec<Error>,
    pub outputs: Vec<TensorType>,
    current: Option<&'p Operation>,
}

impl<'p> Planner<'p> {
    pub fn new(program: &'p Program) -> Self {
        Self {
            program,
            held: HashMap::new(),
            buffers: Vec::new(),
            steps: Vec::new(),
            barrier: 0,
            faults: Vec::new(),
            outputs: Vec::new(),
            current: None,
        }
    }

    pub fn block(&mut self, block: &'p Block) -> Result<Vec<View>> {
        block.operations.iter().try_for_each(|&index| self.operation(index))?;
        block.yielded.iter().map(|&value| self.tensor(value)).collect()
    }

    pub fn operation(&mut self, index: usize) -> Result<()> {
        let operation = &self.program.operations[index];
        if operation.is_folded {
            return Ok(());
        }
        let outer = self.current.replace(operation);
        let results = Site::new(self, operation).and_then(|site| ops::plan(self, &site));
        for (&value, held) in operation.results.iter().zip(results.map_err(|error| operation.blame(error))?) {
            self.hold(value, held);
        }
        self.current = outer;
        Ok(())
    }

    pub fn hold(&mut self, value: Value, mut held: Held) {
        if let Held::Tensor(view) = &mut held {
            view.is_sole &= self.program.values[value.0].uses == 1;
        }
        self.held.insert(value, held);
    }

    pub fn hold_input(&mut self, value: Value, index: usize, r#type: &TensorType) {
        let view = self.place(Home::Input(index, r#type.clone()), r#type.clone());
        self.hold(value, Held::Tensor(view));
    }

    pub fn held(&mut self, value: Value) -> Held {
        if let Some(held) = self.held.get(&value) {
            return held.clone();
        }
        let held = match self.program.values[value.0].known.as_ref().expect("a value is made before its uses")
        {
            Known::Shape(sizes) => return Held::Shape(sizes.clone()),
            Known::Tensor(constant) => Held::Tensor(self.weight(constant)),
            Known::Packed(packed) => Held::Packed(packed.clone(), self.weight(&packed.words).buffer),
        };
        self.held.insert(value, held.clone());
        held
    }

    pub fn tensor(&mut self, value: Value) -> Result<View> {
        match self.held(value) {
            Held::Tensor(view) => Ok(view),
            _ => Err(error!(Unsupported, "a shape is not supported in place of a tensor")),
        }
    }

    pub fn place(&mut self, home: Home, r#type: TensorType) -> View {
        let view = View::dense(
            self.buffers.len(),
            r#type.element_type(),
            &to_shape(r#type.shape().unwrap_or_default()),
        );
        self.buffers.push(Buffer { home, r#type, writer: None, is_state: false, origin: self.current });
        view
    }

    /// A new dense tensor in the arena.
    pub fn allocate(&mut self, element: ElementType, shape: &[usize]) -> Result<View> {
        let r#type = TensorType::new(element, &to_sizes(shape))?;
        Ok(self.place(Home::Arena { offset: 0, bytes: r#type.byte_size() }, r#type))
    }

    pub fn weight(&mut self, constant: &Constant) -> View {
        let stored = if constant.is_splat() { &[] } else { constant.shape() };
        let r#type = TensorType::new(constant.element_type(), stored).expect("a constant has a valid shape");
        let view = self.place(Home::Weight(constant.clone()), r#type);
        view.broadcast(&to_shape(constant.shape())).expect("a constant has its own shape")
    }

    pub fn scalar(&mut self, element: ElementType, value: f64) -> Result<View> {
        Ok(self.weight(&Constant::from_floats(element, &[], &[value])?))
    }

    /// A list of `i64`s that the plan works out.
    pub fn table(&mut self, length: usize, entry: impl Fn(usize) -> i64) -> Result<View> {
        let mut bytes = AlignedBytes::zeroed(sizes::count(&[length as i64])? * size_of::<i64>())?;
        let entries: &mut [i64] = bytemuck::cast_slice_mut(bytes.as_mut());
        entries.iter_mut().enumerate().for_each(|(index, slot)| *slot = entry(index));
        Ok(self.weight(&Constant::from_bytes(ElementType::I64, &[length as i64], bytes)?))
    }

    /// The one value that all of a tensor's elements are known to have.
    pub fn uniform(&self, view: &View) -> Option<Constant> {
        let Home::Weight(constant) = &self.buffers[view.buffer].home else { return None };
        let is_uniform = view.count() > 0 && view.axes.iter().all(|axis| axis.size == 1 || axis.stride == 0);
        is_uniform.then(|| constant.element_at(view.offset as usize))
    }

    pub fn uniform_integer(&self, view: &View) -> Option<i64> {
        self.uniform(view)?.integers()?.pop()
    }

    pub fn fault(&mut self, cause: &str) -> Fault {
        let error = error!(Runtime, "{cause}");
        self.faults.push(self.current.map_or(error.clone(), |operation| operation.blame(error)));
        Fault(self.faults.len() - 1)
    }

    pub fn push(&mut self, work: Work, chain: Option<Chain>, reads: &[&View], writes: &[&View]) -> usize {
        let step = self.steps.len();
        writes.iter().for_each(|view| self.mark_written(view, step));
        let buffers = |views: &[&View]| views.iter().map(|view| view.buffer).collect();
        self.steps.push(Draft { work, chain, reads: buffers(reads), writes: buffers(writes) });
        step
    }

    pub fn mark_written(&mut self, view: &View, step: usize) {
        let writer = &mut self.buffers[view.buffer].writer;
        *writer = Some(step).max(*writer);
    }

    /// Whether the view is all of a buffer in the arena, in order.
    pub fn is_whole(&self, view: &View) -> bool {
        let buffer = &self.buffers[view.buffer];
        matches!(buffer.home, Home::Arena { .. })
            && view.is_dense()
            && view.count() * view.element.width() == buffer.r#type.byte_size()
    }

    /// Makes the view the next output.
    pub fn give_out(&mut self, view: &View) -> Result<()> {
        let whole = if self.is_whole(view) { view.clone() } else { self.copy_of(view)? };
        self.buffers[whole.buffer].home = Home::Output(self.outputs.len());
        self.outputs.push(TensorType::new(view.element, &to_sizes(&view.shape()))?);
        Ok(())
    }
}
