//! The operands of products in the form that the kernel reads, at run time or once for a weight.

use melior_tosa_kernels::windows::{OVERREAD, PANEL, Words};
use melior_tosa_kernels::{Access, Axis, Number};

use super::planner::Planner;
use super::view::{Shape, View, element_of, to_sizes};
use super::{Plan, view};
use crate::jit::program::{Known, Program, Value};
use crate::types::TensorType;
use crate::types::sizes::Sizes;
use crate::{ElementType, Result};

/// What a product of these types multiplies. Only 8-bit integers have zero points, so those fit 16 bits.
pub fn words(left: ElementType, right: ElementType, result: ElementType) -> Words {
    let widest = left.bits().max(right.bits());
    match (result.is_float(), widest.max(result.bits())) {
        (true, 64) => Words::F64,
        (true, _) => Words::F32,
        (false, ..=32) if widest <= 16 => Words::Pairs,
        (false, _) if widest <= 16 && right.bits() <= 8 => Words::WidePairs,
        // Every sum that TOSA defines is exact there, and vector units multiply those.
        (false, 48) if widest <= 16 => Words::F64,
        (false, _) => Words::I64,
    }
}

/// The right operand of `operation` as `[batch][column][taps..][channel]`.
pub fn by_columns(operation: &str, right: &View) -> View {
    if operation == "matmul" { right.permuted(&[0, 2, 1]) } else { right.split(0, 1) }
}

impl Planner<'_> {
    /// In a type to sum in, less the zero point.
    pub fn centred(&mut self, view: &View, element: ElementType, zero_point: i64) -> Result<View> {
        if view.element == element && zero_point == 0 {
            return Ok(view.clone());
        }
        self.map(&view.shape(), element, &[view], |chain, lanes| {
            let wide = chain.convert(lanes[0], view::stored(element).number());
            chain.offset(wide, zero_point.wrapping_neg())
        })
    }

    /// An operand whose last axis has the channels, as words.
    pub fn in_words(&mut self, view: &View, words: Words, zero_point: i64) -> Result<View> {
        if !words.are_pairs() {
            return self.centred(view, element_of(words.sum()), zero_point);
        }
        let last = view.axes.len() - 1;
        let halves = self.centred(&view.shrunk(|axis| axis != last), ElementType::I16, zero_point)?;
        let channels = view.axes[last].size;
        let mut shape = halves.shape();
        shape[last] = channels.next_multiple_of(2);
        let pairs = if channels == shape[last] && self.is_whole(&halves) {
            halves
        } else {
            let padded = self.allocate(ElementType::I16, &shape)?;
            self.assign(&padded.sliced(last, 0, channels), &halves);
            let zero = self.scalar(ElementType::I16, 0.0)?;
            self.fill(&padded.sliced(last, channels, channels % 2), &zero)?;
            padded
        };
        shape[last] /= 2;
        let mut whole = view.shape();
        whole[last] = shape[last];
        View::dense(pairs.buffer, element_of(Number::I32), &shape).broadcast(&whole)
    }

    pub fn fill(&mut self, target: &View, value: &View) -> Result<()> {
        self.copy(target, &value.broadcast(&target.shape())?);
        Ok(())
    }

    /// Words by columns, as `[batch][panel][row][column]` in a flat buffer.
    pub fn pack(&mut self, matrix: &View) -> Result<View> {
        let (batches, columns) = (matrix.axes[0].size, matrix.axes[1].size);
        let rows: Shape = matrix.shape()[2..].into();
        let depth: usize = rows.iter().product();
        let packed = self.allocate(matrix.element, &[matrix.count() + OVERREAD / matrix.element.width()])?;
        let whole = columns - columns % PANEL;
        for (first, count, width) in [(0, whole, PANEL), (whole, columns - whole, columns - whole)] {
            if count > 0 {
                let outer = [
                    Axis { size: batches, stride: (columns * depth) as isize },
                    Axis { size: count / width, stride: (width * depth) as isize },
                    Axis { size: width, stride: 1 },
                ];
                let inner = View::dense(0, matrix.element, &rows).axes;
                let inner =
                    inner.into_iter().map(|axis| Axis { stride: axis.stride * width as isize, ..axis });
                let axes = outer.into_iter().chain(inner).collect();
                let target = View { offset: (first * depth) as isize, axes, ..packed.clone() };
                self.assign(&target, &matrix.sliced(1, first, count).split(1, count / width));
            }
        }
        Ok(packed)
    }
}

/// Plans the packing of one constant, which is the plan's input. Each distinct pack is an output.
pub struct Packing<'p> {
    planner: Planner<'p>,
    packs: Vec<Pack>,
}

#[derive(PartialEq)]
struct Pack {
    source: Access,
    columns: usize,
    rows: usize,
    /// Pairs do not reach across taps, so for them the number of channels matters too.
    channels: Option<usize>,
    words: Words,
    zero_point: i64,
}

/// An operand that a pack replaces.
pub struct Use {
    pub operation: usize,
    pub operand: usize,
    pub pack: usize,
    pub element: ElementType,
    pub shape: Sizes,
}

impl Pack {
    fn of(matrix: &View, words: Words, zero_point: i64) -> Self {
        let shape = matrix.shape();
        let channels = words.are_pairs().then_some(shape[shape.len() - 1]);
        Self {
            source: matrix.access(),
            columns: shape[1],
            rows: shape[2..].iter().product(),
            channels,
            words,
            zero_point,
        }
    }
}

impl<'p> Packing<'p> {
    pub fn new(program: &'p Program, constant: Value, rearrangements: &[usize]) -> Result<Self> {
        let mut planner = Planner::new(program);
        planner.hold_input(constant, 0, declared(program, constant));
        rearrangements.iter().try_for_each(|&operation| planner.operation(operation))?;
        Ok(Self { planner, packs: Vec::new() })
    }

    pub fn for_product(&mut self, index: usize) -> Result<Use> {
        let program = self.planner.program;
        let operation = &program.operations[index];
        let right = self.planner.tensor(operation.operands[1])?;
        let element = |value| declared(program, value).element_type();
        let words = words(element(operation.operands[0]), right.element, element(operation.results[0]));
        let zero_point = match &program.values[operation.operands[operation.operands.len() - 1].0].known {
            Some(Known::Tensor(constant)) => constant.integers().map_or(0, |values| values[0]),
            _ => 0,
        };
        let matrix = by_columns(operation.name, &right);
        let wanted = Pack::of(&matrix, words, zero_point);
        let pack = self.packs.iter().position(|pack| *pack == wanted).unwrap_or(self.packs.len());
        if pack == self.packs.len() {
            let matrix = self.planner.in_words(&matrix, words, zero_point)?;
            let packed = self.planner.pack(&matrix)?;
            self.planner.give_out(&packed)?;
            self.packs.push(wanted);
        }
        Ok(Use {
            operation: index,
            operand: 1,
            pack,
            element: right.element,
            shape: to_sizes(&right.shape()),
        })
    }

    /// None unless the table's rows are the columns of a pack, with their type unchanged.
    pub fn for_gather(&mut self, index: usize) -> Option<Use> {
        let table = self.planner.tensor(self.planner.program.operations[index].operands[0]).ok()?;
        let is_plain = table.element == ElementType::F32 && table.axes.len() == 3 && table.axes[0].size == 1;
        let wanted = is_plain.then(|| Pack::of(&table, Words::F32, 0))?;
        let pack = self.packs.iter().position(|pack| *pack == wanted)?;
        Some(Use {
            operation: index,
            operand: 0,
            pack,
            element: table.element,
            shape: to_sizes(&table.shape()),
        })
    }

    /// How many of the constant's elements the packs hold together.
    pub fn elements(&self) -> usize {
        self.packs.iter().map(|pack| pack.source.axes().iter().map(|axis| axis.size).product::<usize>()).sum()
    }

    pub fn finish(self, threads: usize) -> Result<Plan> {
        self.planner.finish(threads)
    }
}

fn declared(program: &Program, tensor: Value) -> &TensorType {
    program.values[tensor.0].declared.as_ref().expect("the value is a tensor")
}
