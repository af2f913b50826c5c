//! Builds the elementwise chain of one step.

use melior_tosa_kernels::elementwise::{Function, Instruction, Reduction, Register, Scaling};
use melior_tosa_kernels::{Access, Number, Stored};

use super::view::stored;
use crate::ElementType;

/// Longer chains gain nothing, and finding a tensor in one is a linear search.
const LONGEST: usize = 192;

#[derive(Clone, Copy)]
pub struct Lane {
    pub register: Register,
    pub number: Number,
}

pub struct Chain {
    pub instructions: Vec<Instruction>,
    pub count: usize,
    /// The length of the rows, if any are reduced.
    pub row: Option<usize>,
    /// The tensors whose elements are in a register.
    held: Vec<(Access, Stored, Lane)>,
    /// Whether a function was given a type that it does not take.
    pub is_mistyped: bool,
}

impl Chain {
    pub fn new(count: usize) -> Self {
        Self { instructions: Vec::new(), count, row: None, held: Vec::new(), is_mistyped: false }
    }

    pub fn has_room(&self) -> bool {
        self.instructions.len() < LONGEST
    }

    pub fn push(&mut self, instruction: Instruction, number: Number) -> Lane {
        self.instructions.push(instruction);
        Lane { register: Register(self.instructions.len() - 1), number }
    }

    pub fn find(&self, access: &Access, element: ElementType) -> Option<Lane> {
        let wanted = stored(element);
        self.held
            .iter()
            .rev()
            .find(|(own, stored, _)| own == access && *stored == wanted)
            .map(|&(.., lane)| lane)
    }

    pub fn load(&mut self, access: Access, element: ElementType) -> Lane {
        self.find(&access, element).unwrap_or_else(|| {
            let lane =
                self.push(Instruction::Load(access.clone(), stored(element)), stored(element).number());
            self.held.push((access, stored(element), lane));
            lane
        })
    }

    /// `lane` holds values of `element`.
    pub fn store(&mut self, access: Access, element: ElementType, lane: Lane) {
        self.is_mistyped |= lane.number != stored(element).number();
        self.instructions.push(Instruction::Store(access.clone(), stored(element), lane.register));
        self.held.push((access, stored(element), lane));
    }

    pub fn integer(&mut self, number: Number, value: i64) -> Lane {
        if number.is_float() {
            return self.float(number, value as f64);
        }
        self.push(Instruction::Constant(number, value as u64), number)
    }

    pub fn float(&mut self, number: Number, value: f64) -> Lane {
        self.is_mistyped |= !number.is_float();
        let bits = if number == Number::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.push(Instruction::Constant(number, bits), number)
    }

    pub fn apply(&mut self, function: Function, inputs: &[Lane]) -> Lane {
        let number = inputs[inputs.len() - 1].number;
        let wanted = |index| if function == Function::Select && index == 0 { Number::I32 } else { number };
        self.is_mistyped |= !function.takes(number);
        self.is_mistyped |= inputs.iter().enumerate().any(|(index, input)| input.number != wanted(index));
        let registers = [0, 1, 2].map(|index| inputs.get(index).unwrap_or(&inputs[0]).register);
        let joined = self.joined(function, number, registers);
        self.push(joined.unwrap_or(Instruction::Apply(function, number, registers)), function.result(number))
    }

    /// A function and the one before it as one pass, which gives the same bits.
    fn joined(
        &self,
        function: Function,
        number: Number,
        [left, right, _]: [Register; 3],
    ) -> Option<Instruction> {
        [(left, right), (right, left)].into_iter().find_map(|(inner, other)| {
            let Instruction::Apply(earlier, _, [first, second, _]) = self.instructions[inner.0] else {
                return None;
            };
            match (earlier, function) {
                (Function::Multiply, Function::Add) if number.is_float() => {
                    Some(Instruction::Apply(Function::MultiplyAdd, number, [first, second, other]))
                }
                (Function::Sigmoid, Function::Multiply) if number == Number::F32 && first == other => {
                    Some(Instruction::Apply(Function::Swish, number, [other; 3]))
                }
                _ => None,
            }
        })
    }

    /// With a constant as the second input.
    pub fn apply_with(&mut self, function: Function, lane: Lane, value: i64) -> Lane {
        let constant = self.integer(lane.number, value);
        self.apply(function, &[lane, constant])
    }

    /// Adds to an integer. A zero point that is added and then taken off again costs nothing.
    pub fn offset(&mut self, lane: Lane, amount: i64) -> Lane {
        if !lane.number.is_float()
            && let Instruction::Apply(Function::Add, _, [base, added, _]) = self.instructions[lane.register.0]
            && let Instruction::Constant(_, earlier) = self.instructions[added.0]
        {
            return self.offset(Lane { register: base, ..lane }, amount.wrapping_add(earlier as i64));
        }
        if amount == 0 { lane } else { self.apply_with(Function::Add, lane, amount) }
    }

    pub fn reduce(&mut self, reduction: Reduction, lane: Lane) -> Lane {
        self.push(Instruction::Reduce(reduction, lane.number, lane.register), lane.number)
    }

    pub fn convert(&mut self, lane: Lane, number: Number) -> Lane {
        if lane.number == number { lane } else { self.apply(Function::Convert(number), &[lane]) }
    }

    pub fn clamp(&mut self, lane: Lane, (least, greatest): (i64, i64)) -> Lane {
        if let Instruction::Apply(Function::Scale { double_round }, Number::I32, inputs) =
            self.instructions[lane.register.0]
        {
            let scaling = Scaling { double_round, least: least as i32, greatest: greatest as i32 };
            return self
                .push(Instruction::Apply(Function::ClampedScale(scaling), Number::I32, inputs), Number::I32);
        }
        let bounds = [least, greatest].map(|bound| self.integer(lane.number, bound));
        self.apply(Function::Clamp { ignore_nan: false }, &[lane, bounds[0], bounds[1]])
    }

    /// The bits of a signed `element` as an unsigned number.
    pub fn unsigned(&mut self, lane: Lane, element: ElementType) -> Lane {
        if element.bits() as usize == 8 * lane.number.width() {
            return lane;
        }
        self.apply_with(Function::And, lane, (1 << element.bits()) - 1)
    }

    /// Rounds a float once, or wraps an integer, to a value of `element`.
    pub fn fit(&mut self, lane: Lane, element: ElementType) -> Lane {
        self.is_mistyped |= lane.number.is_float() != element.is_float();
        let number = stored(element).number();
        let function = match element {
            ElementType::F16 => Function::RoundToF16,
            ElementType::BF16 => Function::RoundToBF16,
            ElementType::Bool => return self.apply_with(Function::And, lane, 1),
            _ if element.bits() as usize == 8 * number.width() => return self.convert(lane, number),
            _ => Function::Wrap(element.bits()),
        };
        let lane = match lane.number {
            Number::F64 => self.apply(Function::RoundToOdd, &[lane]),
            _ => self.convert(lane, number),
        };
        self.apply(function, &[lane])
    }

    /// As `tosa.cast` does.
    pub fn cast(&mut self, lane: Lane, from: ElementType, to: ElementType) -> Lane {
        let number = stored(to).number();
        if from == to {
            lane
        } else if to == ElementType::Bool {
            let is_zero = self.apply_with(Function::Equal, lane, 0);
            self.apply_with(Function::Xor, is_zero, 1)
        } else if from.is_float() && !to.is_float() {
            let nearest = self.convert(lane, number);
            if to == super::view::element_of(number) { nearest } else { self.clamp(nearest, to.range()) }
        } else if from.is_float() == to.is_float() {
            if from.bits() < to.bits() { self.convert(lane, number) } else { self.fit(lane, to) }
        } else if to.bits() > 16 {
            self.convert(lane, number)
        } else {
            let wide = self.convert(lane, Number::I64);
            let odd = self.apply(Function::RoundToOdd, &[wide]);
            self.fit(odd, to)
        }
    }
}
