//! Elementwise work and copies join the step that makes their input, where they can.
//!
//! Every result is stored to a buffer of its own. The stores that nothing reads are dropped at the end.

use melior_tosa_kernels::elementwise::{Instruction, Reduction};
use melior_tosa_kernels::{Move, Movement, Number};
use smallvec::SmallVec;

use super::chain::{Chain, Lane};
use super::planner::{Head, Planner, Work};
use super::view::{Shape, View, element_of};
use crate::error::ensure;
use crate::{ElementType, Result};

/// From this many elements on, a transposed operand is worth a blocked copy of its own.
const WORTH_TRANSPOSING: usize = 4096;

/// A place in a chain for an op whose elements each stand for `repeat` of the chain's.
#[derive(Clone, Copy)]
struct Opening {
    step: usize,
    repeat: usize,
}

impl Planner<'_> {
    fn writer(&self, view: &View) -> Option<usize> {
        self.buffers[view.buffer].writer
    }

    fn chain(&mut self, step: usize) -> &mut Chain {
        self.steps[step].chain.as_mut().expect("an opening is in a chain")
    }

    /// Whether an op on `operands`, which all have one shape, can be done in `step`.
    fn opening(&self, step: usize, operands: &[View]) -> Option<Opening> {
        let chain =
            self.steps[step].chain.as_ref().filter(|chain| step >= self.barrier && chain.has_room())?;
        let count = operands[0].count();
        let is_made_here = |view: &&View| self.writer(view) == Some(step);
        let repeat = match chain.row {
            _ if count == chain.count => 1,
            Some(row) if count == chain.count / row && operands.iter().any(|view| is_made_here(&view)) => row,
            _ => return None,
        };
        let is_at_hand = |view: &View| chain.find(&view.repeated_access(repeat), view.element).is_some();
        operands.iter().filter(is_made_here).all(is_at_hand).then_some(Opening { step, repeat })
    }

    /// The step that made the latest operand, or else the last one, or else a new one.
    fn open(
        &mut self,
        operands: &[View],
        earliest: usize,
        suits: impl Fn(&Self, Opening) -> bool,
    ) -> Opening {
        let latest = operands.iter().filter_map(|view| self.writer(view)).max();
        let last =
            self.steps.len().checked_sub(1).filter(|&last| matches!(self.steps[last].work, Work::Chain));
        let mut steps = latest.into_iter().chain(last).filter(|&step| step >= earliest);
        let found =
            steps.find_map(|step| self.opening(step, operands).filter(|&opening| suits(self, opening)));
        found.unwrap_or_else(|| {
            let chain = Chain::new(operands[0].count());
            Opening { step: self.push(Work::Chain, Some(chain), &[], &[]), repeat: 1 }
        })
    }

    fn lane(&mut self, opening: Opening, view: &View) -> Lane {
        let uniform = self.uniform(view);
        let chain = self.chain(opening.step);
        match uniform.map(|value| (value.integers(), value.first())) {
            Some((Some(integers), _)) => chain.integer(view.number(), integers[0]),
            Some((None, Some(float))) if !float.is_nan() => chain.float(view.number(), float),
            _ => chain.load(view.repeated_access(opening.repeat), view.element),
        }
    }

    fn store(&mut self, opening: Opening, target: &View, lane: Lane) {
        self.chain(opening.step).store(target.repeated_access(opening.repeat), target.element, lane);
        self.mark_written(target, opening.step);
    }

    /// Computes each element of a tensor from those of `operands`, which are broadcast to `shape`.
    pub fn map(
        &mut self,
        shape: &[usize],
        element: ElementType,
        operands: &[&View],
        compute: impl FnOnce(&mut Chain, &[Lane]) -> Lane,
    ) -> Result<View> {
        self.map_with_table(shape, element, operands, None, compute)
    }

    /// Like `map`, where `compute` also reads anywhere in `table`.
    pub fn map_with_table(
        &mut self,
        shape: &[usize],
        element: ElementType,
        operands: &[&View],
        table: Option<&View>,
        compute: impl FnOnce(&mut Chain, &[Lane]) -> Lane,
    ) -> Result<View> {
        if shape.contains(&0) {
            return self.allocate(element, shape);
        }
        let whole =
            operands.iter().map(|view| view.broadcast(shape)).collect::<Result<SmallVec<[View; 3]>>>()?;
        // What all operands repeat, the result repeats too.
        let repeats = |axis: usize| whole.iter().all(|view| view.axes[axis].stride == 0);
        let mut views: SmallVec<[View; 3]> = whole.iter().map(|view| view.shrunk(repeats)).collect();
        // The result takes the layout of its largest and latest operand, so a transpose costs nothing here.
        let leader = views.iter().rev().max_by_key(|view| (view.shrunk(|_| true).count(), self.writer(view)));
        let is_full = |view: &&View| view.shrunk(|_| true).count() == view.count();
        let order = leader.filter(is_full).map_or_else(|| (0..shape.len()).collect(), View::memory_order);
        for view in &mut views {
            *view = view.permuted(&order);
            let access = view.access();
            let is_transposed =
                access.inner().stride.abs() > 1 && access.axes().iter().any(|axis| axis.stride == 1);
            if is_transposed && view.count() >= WORTH_TRANSPOSING {
                *view = self.copy_of(&view.shrunk(|_| true))?.broadcast(&view.shape())?;
            }
        }
        let earliest = table.and_then(|table| self.writer(table)).map_or(0, |step| step + 1);
        let opening = self.open(&views, earliest, |_, _| true);
        let lanes: SmallVec<[Lane; 3]> = views.iter().map(|view| self.lane(opening, view)).collect();
        let lane = compute(self.chain(opening.step), &lanes);
        let result = self.allocate(element, &views[0].shape())?;
        self.store(opening, &result, lane);
        let given = operands[operands.len() - 1].element;
        ensure!(
            kind = Unsupported,
            !self.chain(opening.step).is_mistyped,
            "there is no lowering for {given} here"
        );
        result.restored(&order).broadcast(shape)
    }

    pub fn cast(&mut self, view: &View, element: ElementType) -> Result<View> {
        if view.element == element {
            return Ok(view.clone());
        }
        self.map(&view.shape(), element, &[view], |chain, lanes| chain.cast(lanes[0], view.element, element))
    }

    /// Rounds or wraps sums to the type of the result.
    pub fn fit(&mut self, sums: &View, element: ElementType) -> Result<View> {
        if sums.element == element {
            return Ok(sums.clone());
        }
        self.map(&sums.shape(), element, &[sums], |chain, lanes| chain.fit(lanes[0], element))
    }

    /// Reduces the last axis to one element, of the type that it is computed in.
    pub fn reduce_rows(&mut self, view: &View, reduction: Reduction) -> Result<View> {
        let mut shape = view.shape();
        let row = std::mem::replace(shape.last_mut().expect("there is an axis to reduce"), 1);
        // The kernel in front of a chain hands it pieces of rows.
        let has_whole_rows = |planner: &Self, opening: Opening| {
            let draft = &planner.steps[opening.step];
            let own = draft.chain.as_ref().and_then(|chain| chain.row);
            matches!(draft.work, Work::Chain) && opening.repeat == 1 && own.is_none_or(|own| own == row)
        };
        let opening = self.open(std::slice::from_ref(view), 0, has_whole_rows);
        let lane = self.lane(opening, view);
        let chain = self.chain(opening.step);
        chain.row = Some(row);
        let total = chain.reduce(reduction, lane);
        let result = self.allocate(element_of(view.number()), &shape)?;
        self.store(Opening { repeat: row, ..opening }, &result, total);
        Ok(result)
    }

    /// Adds a kernel whose results pass through a chain.
    pub fn headed(&mut self, head: Head, reads: &[&View], number: Number, shape: &[usize]) -> Result<View> {
        let result = self.allocate(element_of(number), shape)?;
        let mut chain = Chain::new(result.count());
        let source = chain.push(Instruction::Source, number);
        let step = self.push(Work::Headed(head), Some(chain), reads, &[]);
        self.store(Opening { step, repeat: 1 }, &result, source);
        Ok(result)
    }

    /// Fills part of a buffer that no step has read yet.
    pub fn assign(&mut self, target: &View, source: &View) {
        if target.count() == 0 {
            return;
        }
        let order: Shape = source.memory_order();
        let (target, source) = (target.permuted(&order), source.permuted(&order));
        // Storing early makes the target live longer, which pays if it saves the source's own store.
        let is_in_runs = target.count() == 1 || target.access().inner().stride == 1;
        let pays = |&step: &usize| is_in_runs && (source.is_sole || step + 1 == self.steps.len());
        let producer = self.writer(&source).filter(pays);
        match producer.and_then(|step| self.opening(step, std::slice::from_ref(&source))) {
            Some(opening) => {
                let lane = self.lane(opening, &source);
                self.store(opening, &target, lane);
            }
            None => self.copy(&target, &source),
        }
    }

    /// Copies in a step of its own, after all that came before.
    pub fn copy(&mut self, target: &View, source: &View) {
        assert!(target.shape() == source.shape() && target.element.width() == source.element.width());
        if target.count() > 0 {
            let axes = target.axes.iter().zip(&source.axes);
            let axes =
                axes.map(|(to, from)| Movement { size: to.size, from: from.stride, to: to.stride }).collect();
            let kernel = Move::new(source.element.width(), source.address(), target.address(), axes);
            self.push(Work::Kernel(Box::new(kernel)), None, &[source], &[target]);
        }
    }

    /// A dense copy in a buffer of its own.
    pub fn copy_of(&mut self, view: &View) -> Result<View> {
        let copy = self.allocate(view.element, &view.shape())?;
        self.assign(&copy, view);
        Ok(copy)
    }

    pub fn dense(&mut self, view: &View) -> Result<View> {
        if view.is_dense() { Ok(view.clone()) } else { self.copy_of(view) }
    }

    /// With consecutive elements along the last axis.
    pub fn with_dense_rows(&mut self, view: &View) -> Result<View> {
        let last = view.axes.len() - 1;
        if view.axes[last].stride == 1 || view.axes[last].size <= 1 {
            return Ok(view.clone());
        }
        self.copy_of(&view.shrunk(|axis| axis != last))?.broadcast(&view.shape())
    }

    pub fn reshape(&mut self, view: &View, shape: &[usize]) -> Result<View> {
        match view.reshaped(shape) {
            Some(reshaped) => Ok(reshaped),
            None => Ok(View::dense(self.copy_of(view)?.buffer, view.element, shape)),
        }
    }
}
