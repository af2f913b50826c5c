//! The values that the elements of each tensor in a function can have.

use std::collections::HashMap;

use melior::ir::{BlockRef, OperationRef, Value};

use crate::attributes::Number;
use crate::check::constant_attribute;
use crate::limits::MAX_SYMBOLIC_SIZE;
use crate::mlir::attribute::FromAttribute;
use crate::mlir::{ir, types};
use crate::ops::{ConstShapeOperationRef, IntDivOperationRef, MulOperationRef, TosaOperationRef};
use crate::types::{DYNAMIC, TensorType};
use crate::{Constant, ElementType};

/// Both ends are included. Those of floats are rounded outwards.
#[derive(Clone, Copy, PartialEq)]
pub struct Range {
    pub least: i128,
    pub greatest: i128,
}

impl Range {
    pub const INT32: Self = Self { least: i32::MIN as i128, greatest: i32::MAX as i128 };
    const UNBOUNDED: Self = Self { least: -1 << 100, greatest: 1 << 100 };

    fn of_type(element: Option<ElementType>) -> Self {
        match element {
            Some(ElementType::Bool) => Self::around([0, 1]),
            Some(element) if element.is_integer() => {
                Self::around(<[i64; 2]>::from(element.range()).map(i128::from))
            }
            _ => Self::UNBOUNDED,
        }
    }

    fn around(values: impl IntoIterator<Item = i128>) -> Self {
        values
            .into_iter()
            .map(|value| Self { least: value, greatest: value })
            .reduce(Self::or)
            .unwrap_or(Self::UNBOUNDED)
    }

    fn of_float(value: f64) -> Self {
        if value.is_nan() {
            Self::UNBOUNDED
        } else {
            Self::around([value.floor() as i128, value.ceil() as i128])
        }
    }

    fn or(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    fn with_zero(self) -> Self {
        self.or(Self::around([0]))
    }

    fn ends(self) -> [i128; 2] {
        [self.least, self.greatest]
    }

    /// For a function that only rises or only falls in each operand.
    fn combined(self, other: Self, combine: fn(i128, i128) -> i128) -> Self {
        Self::around(self.ends().into_iter().flat_map(|own| other.ends().map(|other| combine(own, other))))
    }

    fn clamped(self, bounds: Self) -> Self {
        Self::around(self.ends().map(|end| end.clamp(bounds.least, bounds.greatest)))
    }

    pub fn magnitude(self) -> i128 {
        self.greatest.max(-self.least)
    }

    fn symmetric(self) -> Self {
        Self::around([-self.magnitude(), self.magnitude()])
    }

    /// Whatever has no more bits than these values.
    fn same_bits(self) -> Self {
        let limit = (self.greatest.max(!self.least).max(0) as u128 + 1).next_power_of_two() as i128;
        Self::around([if self.least < 0 { -limit } else { 0 }, limit - 1])
    }

    pub fn is_within(self, other: Self) -> bool {
        self.or(other) == other
    }
}

#[derive(Default)]
pub struct Ranges(HashMap<usize, Range>);

impl Ranges {
    /// An argument that is not given here can be any value of its type.
    pub fn of_function(body: BlockRef, arguments: impl Iterator<Item = (usize, Range)>) -> Self {
        let mut ranges = Self(arguments.collect());
        ranges.visit(body);
        ranges
    }

    /// What the last few ops before one value prove about it.
    pub fn of_value(value: Value) -> Range {
        const DEEPEST: u32 = 8;
        let mut ranges = Self::default();
        ranges.look_back(value, DEEPEST);
        ranges.of(value)
    }

    fn look_back(&mut self, value: Value, depth: u32) {
        let is_wide = element_of(value).is_some_and(|element| element.is_integer() && element.bits() >= 32);
        if let Some(operation) = ir::defining_operation(value)
            && (is_wide && depth > 0 || constant_attribute(value).is_some())
            && !self.0.contains_key(&ir::id(value))
            && ir::regions(operation).len() == 0
        {
            ir::operands(operation).for_each(|operand| self.look_back(operand, depth.saturating_sub(1)));
            self.visit_operation(operation);
        }
    }

    pub fn of(&self, value: Value) -> Range {
        self.0.get(&ir::id(value)).copied().unwrap_or_else(|| Range::of_type(element_of(value)))
    }

    /// Returns the ranges of what the block yields.
    fn visit(&mut self, block: BlockRef) -> Vec<Range> {
        ir::operations(block).for_each(|operation| self.visit_operation(operation));
        ir::operations(block).last().into_iter().flat_map(ir::operands).map(|value| self.of(value)).collect()
    }

    fn visit_operation(&mut self, operation: OperationRef) {
        let results = match TosaOperationRef::new(operation) {
            Some(TosaOperationRef::If(_)) => self.of_branches(operation),
            Some(TosaOperationRef::While(_)) => self.of_loop(operation),
            Some(view) if ir::results(operation).len() == 1 => self.of_result(view).into_iter().collect(),
            _ => Vec::new(),
        };
        for (result, range) in ir::results(operation).map(Value::from).zip(results) {
            // An integer that overflows can be anything.
            let whole = Range::of_type(element_of(result));
            let is_float = whole == Range::UNBOUNDED;
            let range = if is_float || range.is_within(whole) { range.clamped(whole) } else { whole };
            self.0.insert(ir::id(result), range);
        }
    }

    fn visit_with(&mut self, block: BlockRef, arguments: &[Range]) -> Vec<Range> {
        self.0.extend(ir::arguments(block).map(ir::id).zip(arguments.iter().copied()));
        self.visit(block)
    }

    fn of_branches(&mut self, operation: OperationRef) -> Vec<Range> {
        let inputs: Vec<_> = ir::operands(operation).skip(1).map(|input| self.of(input)).collect();
        let branches =
            ir::regions(operation).flat_map(ir::blocks).map(|block| self.visit_with(block, &inputs));
        let either = |first: Vec<Range>, second: Vec<Range>| {
            first.into_iter().zip(second).map(|(a, b)| a.or(b)).collect()
        };
        branches.reduce(either).unwrap_or_default()
    }

    /// Grows the state's ranges until a step stays within them.
    fn of_loop(&mut self, operation: OperationRef) -> Vec<Range> {
        let [test, body] = ir::regions(operation).flat_map(ir::blocks).collect::<Vec<_>>()[..] else {
            return Vec::new();
        };
        // A loop inside another goes on from its last visit, or the time would multiply at each depth.
        let start = |(input, argument): (Value, Value)| {
            self.0.get(&ir::id(argument)).map_or(self.of(input), |earlier| earlier.or(self.of(input)))
        };
        let mut state: Vec<_> = ir::operands(operation).zip(ir::arguments(test)).map(start).collect();
        loop {
            self.visit_with(test, &state);
            let next = self.visit_with(body, &self.while_it_holds(test, &state));
            let grow = |((&old, &new), result): ((&Range, &Range), Value)| {
                let whole = Range::of_type(element_of(result));
                let bounds =
                    if new.or(old).is_within(Range::INT32) { Range::INT32.clamped(whole) } else { whole };
                Range {
                    least: if new.least < old.least { bounds.least } else { old.least },
                    greatest: if new.greatest > old.greatest { bounds.greatest } else { old.greatest },
                }
            };
            let grown: Vec<_> = state.iter().zip(&next).zip(ir::arguments(test)).map(grow).collect();
            if grown == state {
                return state;
            }
            state = grown;
        }
    }

    /// The state in a step, where a counter that the condition compares is below its limit.
    fn while_it_holds(&self, test: BlockRef, state: &[Range]) -> Vec<Range> {
        let mut state = state.to_vec();
        let mut conditions: Vec<_> = ir::operations(test).last().into_iter().flat_map(ir::operands).collect();
        // Ten are plenty, and conditions that share a part could multiply.
        for _ in 0..10 {
            let Some(operation) = conditions.pop().and_then(ir::defining_operation) else { continue };
            let operands: Vec<_> = ir::operands(operation).collect();
            match TosaOperationRef::new(operation) {
                Some(TosaOperationRef::LogicalAnd(_)) => conditions.extend(operands),
                Some(TosaOperationRef::Greater(_))
                    if element_of(operands[1]).is_some_and(ElementType::is_integer) =>
                {
                    if let Some(counter) = ir::arguments(test).position(|argument| argument == operands[1]) {
                        let Range { least, greatest } = &mut state[counter];
                        *greatest = (self.of(operands[0]).greatest - 1).clamp(*least, *greatest);
                    }
                }
                _ => {}
            }
        }
        state
    }

    /// Before any overflow. None if nothing is known.
    fn of_result(&self, view: TosaOperationRef) -> Option<Range> {
        use TosaOperationRef::*;
        let operation = view.as_operation();
        let operands: Vec<_> = ir::operands(operation).collect();
        let element = element_of(ir::first_result(operation))?;
        let of = |index: usize| self.of(operands[index]);
        Some(match view {
            Const(_) => of_constant(ir::first_result(operation))?,
            Ceil(_) | Floor(_) | Gather(_) | Identity(_) | ReduceMax(_) | ReduceMin(_) | Reshape(_)
            | Reverse(_) | Slice(_) | Tile(_) | Transpose(_) => of(0),
            Concat(_) => (0..operands.len()).map(of).reduce(Range::or)?,
            Pad(_) | Scatter(_) => of(0).or(of(2)),
            Select(_) => of(1).or(of(2)),
            Maximum(_) => of(0).combined(of(1), i128::max),
            Minimum(_) => of(0).combined(of(1), i128::min),
            Clamp(clamp) => {
                let bounds = clamp.properties().ok()?;
                let [min, max] = [bounds.min_val, bounds.max_val].map(|bound| match bound {
                    Number::Float(bound) => Range::of_float(bound),
                    Number::Integer(bound) => Range::around([bound.into()]),
                });
                of(0).combined(min, i128::max).combined(max, i128::min)
            }
            Cast(_) => of_cast(of(0), element_of(operands[0])?, element),
            _ if !element.is_integer() => return None,
            Add(_) => of(0).combined(of(1), |left, right| left + right),
            Sub(_) if let Some(divisor) = divisor_of_multiple(operands[1], operands[0]) => {
                let largest = (self.of(divisor).magnitude() - 1).max(0);
                of(0).with_zero().clamped(Range::around([-largest, largest]))
            }
            Sub(_) => of(0).combined(of(1), |left, right| left - right),
            Mul(_) if of(2) != Range::around([0]) => shifted_product(of(0), of(1), of(2)),
            Mul(_) if let Some(dividend) = dividend_of_multiple(operation) => self.of(dividend).with_zero(),
            Mul(_) => of(0).combined(of(1), |left, right| left * right),
            IntDiv(_) if of(1).least > 0 => of(0).combined(of(1), |left, right| left / right),
            IntDiv(_) if of(1).least == 0 => of(0).with_zero(),
            IntDiv(_) | Abs(_) => of(0).symmetric(),
            BitwiseAnd(_) if let Some(mask) = [of(1), of(0)].into_iter().find(|mask| mask.least >= 0) => {
                mask.with_zero()
            }
            BitwiseAnd(_) | BitwiseOr(_) | BitwiseXor(_) => of(0).or(of(1)).same_bits(),
            ArithmeticRightShift(_) => of(0).with_zero(),
            LogicalLeftShift(_) => {
                of(0).combined(of(1).clamped(Range::around([0, 63])), |value, by| value << by)
            }
            ReduceSum(_) => of(0).combined(length_of_axis(operation)?, |term, count| term * count),
            Conv2D(_) | Conv3D(_) | TransposeConv2D(_) | DepthwiseConv2D(_) | MatMul(_) => {
                let weight = types::split_tensor(ir::type_of(operands[1]))?.1?;
                let (summed, bias) = match view {
                    MatMul(_) => (weight.get(1..2)?, Range::around([0])),
                    DepthwiseConv2D(_) => (weight.get(..2)?, of(2)),
                    _ => (weight.get(1..)?, of(2)),
                };
                let terms = summed
                    .iter()
                    .try_fold(1, |terms: i64, &size| terms.checked_mul(size).filter(|_| size > 0))?;
                let sum = less_zero_point(operands[0])? * less_zero_point(operands[1])? * i128::from(terms);
                Range::around([bias.least - sum, bias.greatest + sum])
            }
            Rescale(rescale) if element == ElementType::I32 => {
                let is_unsigned = rescale.properties().ok()?.input_unsigned;
                let most = less_zero_point(operands[0]).map(|most| most << u32::from(is_unsigned));
                shifted_product(most.map_or(of(0), |most| Range::around([-most, most])), of(1), of(2))
            }
            Resize(resize) => {
                let scale = ConstShapeOperationRef::new(ir::defining_operation(resize.scale().ok()?)?)?;
                let &[rows, _, columns, _] = &scale.properties().ok()?.values[..] else { return None };
                let weights = i128::from(rows.checked_mul(columns)?);
                of(0).or(of(0).combined(Range::around([weights]), |value, weights| value * weights))
            }
            Table(_) if element == ElementType::I32 => Range::around([-1 << 22, 1 << 22]),
            ArgMax(_) => Range::around([0, length_of_axis(operation)?.greatest - 1]),
            _ => return None,
        })
    }
}

pub fn element_of(value: Value) -> Option<ElementType> {
    Some(TensorType::try_from(ir::type_of(value)).ok()?.element_type())
}

fn of_constant(value: Value) -> Option<Range> {
    /// More elements of a narrow type or of floats are a weight, and no bound.
    const FEW: i64 = 16;
    let (_, shape) = types::split_tensor(ir::type_of(value))?;
    let is_wanted = matches!(element_of(value)?, ElementType::I32 | ElementType::I48 | ElementType::I64)
        || shape?.iter().product::<i64>() <= FEW;
    let constant = Constant::from_attribute(constant_attribute(value).filter(|_| is_wanted)?).ok()?;
    let stored = if constant.is_splat() { constant.element_at(0) } else { constant };
    match stored.integers() {
        Some(values) => Some(Range::around(values.into_iter().map(i128::from))),
        None => stored.floats()?.into_iter().map(Range::of_float).reduce(Range::or),
    }
}

/// The largest magnitude of a narrow integer, once its zero point is taken off.
fn less_zero_point(value: Value) -> Option<i128> {
    match element_of(value)?.bits() {
        ..=8 => Some(255),
        16 => Some(32768),
        _ => None,
    }
}

/// With any rounding.
fn shifted_product(left: Range, right: Range, shift: Range) -> Range {
    let most = ((left.magnitude() * right.magnitude()) >> shift.least.clamp(0, 63)) + 1;
    Range::around([-most, most])
}

fn of_cast(input: Range, from: ElementType, to: ElementType) -> Range {
    const LARGEST_F16: i128 = 65504;
    match to {
        ElementType::Bool => Range::of_type(Some(to)),
        // It saturates, and a NaN becomes 0.
        _ if from.is_float() && to.is_integer() => input.with_zero().clamped(Range::of_type(Some(to))),
        _ if to.is_integer() => input,
        _ if to.bits() < 16 || to == ElementType::F16 && input.magnitude() > LARGEST_F16 => Range::UNBOUNDED,
        // A bf16 has 8 bits.
        _ => Range::around([
            input.least - input.least.abs() / 128,
            input.greatest + input.greatest.abs() / 128,
        ]),
    }
}

/// Of the op's first operand.
fn length_of_axis(operation: OperationRef) -> Option<Range> {
    let axis = i64::from_attribute(ir::attribute(operation, "axis")?)?;
    let shape = types::split_tensor(ir::type_of(ir::operands(operation).next()?))?.1?;
    Some(match *shape.get(axis as usize)? {
        DYNAMIC => Range::around([0, MAX_SYMBOLIC_SIZE.into()]),
        size => Range::around([size.into()]),
    })
}

/// `a`, if the op is `a / b * b`, as in a remainder.
fn dividend_of_multiple<'c, 'a>(operation: OperationRef<'c, 'a>) -> Option<Value<'c, 'a>> {
    let product = MulOperationRef::new(operation)?;
    let quotient = IntDivOperationRef::new(ir::defining_operation(product.input_1().ok()?)?)?;
    let is_unshifted = of_constant(product.shift().ok()?) == Some(Range::around([0]));
    (is_unshifted && quotient.input_2().ok()? == product.input_2().ok()?).then(|| quotient.input_1().ok())?
}

/// `b`, if `value` is `dividend / b * b`.
fn divisor_of_multiple<'c: 'a, 'a>(value: Value<'c, 'a>, dividend: Value<'c, 'a>) -> Option<Value<'c, 'a>> {
    let product = ir::defining_operation(value)?;
    (dividend_of_multiple(product)? == dividend).then(|| ir::operands(product).nth(1))?
}
