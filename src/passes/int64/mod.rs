//! Computes int64 values in 32 bits, which is all that TOSA 1.0 has, where the results stay the same.
//!
//! A value *fits* if its range is within int32. It is *saturable* if no user can tell it from the
//! nearest int32, as with an index that is clamped, or a mask of `i64::MIN` under a maximum.

mod inputs;

use std::collections::{HashMap, HashSet};

use melior::Context;
use melior::ir::{AttributeLike, BlockRef, Operation, OperationRef, Type, Value};

use super::ranges::{Range, Ranges, element_of};
use crate::check::constant_attribute;
use crate::edit::Editor;
use crate::error::ensure;
use crate::mlir::{edit, function, ir, types};
use crate::ops::{CastOperation, CastOperationRef, ConstOperation, TosaOperationRef};
use crate::types::{TensorType, sizes};
use crate::{Constant, ElementType, Result};

/// Where a [`Graph`](crate::Graph) computes `I64` tensors in 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Narrowing {
    /// Where the ranges of the values prove that the results are the same. An input that is only
    /// used for indices, masks and comparisons becomes `I32`, and so does an output that always fits.
    WhereProven,
    /// Everywhere, on your word that every value fits.
    Everywhere,
}

/// Narrows the values of a function, and with `changes_ports` its inputs and outputs too.
pub fn narrow<'c>(
    editor: &Editor<'c, '_>,
    function: OperationRef<'c, '_>,
    narrowing: Narrowing,
    changes_ports: bool,
) -> Result<()> {
    let operations = ir::descendants(function);
    let wide: HashSet<_> = (operations.iter().chain([&function]).copied())
        .flat_map(ir::defined_values)
        .filter(|&value| is_int64(value))
        .map(ir::id)
        .collect();
    if wide.is_empty() {
        return Ok(());
    }
    let body = function::only_block(function)?;
    let is_forced = narrowing == Narrowing::Everywhere;
    let any_inputs = Ranges::of_function(body, [].into_iter());
    let is_small =
        |&input: &Value| is_int64(input) && (is_forced || inputs::holds_small_values(input, &any_inputs));
    let small_inputs: Vec<_> = ir::arguments(body).filter(|input| changes_ports && is_small(input)).collect();
    let ranges = Ranges::of_function(body, small_inputs.iter().map(|&input| (ir::id(input), Range::INT32)));
    operations.iter().for_each(|&operation| bypass_idle_bound(operation, &ranges));
    editor.remove_dead();

    let (saturable, twins) = Default::default();
    let mut narrower =
        Narrower { context: editor.context(), ranges, wide, saturable, twins, is_forced, changes_ports };
    narrower.find_saturable(function);
    small_inputs.into_iter().for_each(|input| narrower.retype(input));
    narrower.block(body)?;
    ir::descendants(function).into_iter().for_each(bypass_idle_cast);
    editor.remove_dead();
    function::update_type(editor.context(), function);
    Ok(())
}

fn is_int64(value: Value) -> bool {
    element_of(value) == Some(ElementType::I64)
}

fn is_comparison(view: TosaOperationRef) -> bool {
    matches!(
        view,
        TosaOperationRef::Equal(_) | TosaOperationRef::Greater(_) | TosaOperationRef::GreaterEqual(_)
    )
}

/// Whether each element of the result is one of an operand's, chosen by its place or its order.
fn keeps_order(view: TosaOperationRef) -> bool {
    use TosaOperationRef::*;
    matches!(
        view,
        Concat(_)
            | Gather(_)
            | Identity(_)
            | Maximum(_)
            | Minimum(_)
            | Pad(_)
            | ReduceMax(_)
            | ReduceMin(_)
            | Reshape(_)
            | Reverse(_)
            | Scatter(_)
            | Select(_)
            | Slice(_)
            | Tile(_)
            | Transpose(_)
    )
}

/// Skips a `maximum` or a `minimum` of int64 whose bound is never reached.
fn bypass_idle_bound(operation: OperationRef, ranges: &Ranges) {
    let [value, bound] = ir::operands(operation).collect::<Vec<_>>()[..] else { return };
    let is_idle = match TosaOperationRef::new(operation) {
        Some(TosaOperationRef::Maximum(_)) => ranges.of(value).least >= ranges.of(bound).greatest,
        Some(TosaOperationRef::Minimum(_)) => ranges.of(value).greatest <= ranges.of(bound).least,
        _ => return,
    };
    let is_scalar = types::split_tensor(ir::type_of(bound))
        .and_then(|(_, shape)| shape)
        .is_some_and(|shape| sizes::is_static(&shape) && sizes::product(&shape) == 1);
    let result = ir::first_result(operation);
    if is_idle && is_scalar && is_int64(value) && ir::type_of(result) == ir::type_of(value) {
        edit::replace_uses(result, value);
    }
}

/// Skips a cast between int32 and what was int64.
fn bypass_idle_cast(operation: OperationRef) {
    if let Some(input) = CastOperationRef::new(operation).and_then(|cast| cast.input().ok())
        && ir::type_of(input) == ir::type_of(ir::first_result(operation))
    {
        edit::replace_uses(ir::first_result(operation), input);
    }
}

struct Narrower<'c, 'a> {
    context: &'c Context,
    ranges: Ranges,
    /// The values that were int64, whatever they are now.
    wide: HashSet<usize>,
    saturable: HashSet<usize>,
    /// A value in the other width.
    twins: HashMap<usize, Value<'c, 'a>>,
    is_forced: bool,
    changes_ports: bool,
}

impl<'c: 'a, 'a> Narrower<'c, 'a> {
    fn was_wide(&self, value: Value) -> bool {
        self.wide.contains(&ir::id(value))
    }

    fn fits(&self, value: Value) -> bool {
        self.is_forced || self.ranges.of(value).is_within(Range::INT32)
    }

    fn is_saturable(&self, value: Value) -> bool {
        self.saturable.contains(&ir::id(value))
    }

    fn find_saturable(&mut self, function: OperationRef) {
        for result in ir::descendants(function).into_iter().rev().flat_map(ir::results).map(Value::from) {
            if self.was_wide(result) && ir::users(result).all(|user| self.takes_saturated(user, result)) {
                self.saturable.insert(ir::id(result));
            }
        }
    }

    /// Whether the nearest int32 is as good as `operand` to this user.
    fn takes_saturated(&self, user: OperationRef, operand: Value) -> bool {
        use TosaOperationRef::{Dim, Gather, Scatter};
        let is_operand = |other: &Value| ir::id(*other) == ir::id(operand);
        let inner = Range { least: Range::INT32.least + 1, greatest: Range::INT32.greatest - 1 };
        match TosaOperationRef::new(user) {
            Some(Dim(_)) => true,
            Some(Gather(_) | Scatter(_)) if ir::operands(user).nth(1).as_ref().is_some_and(is_operand) => {
                false
            }
            Some(view) if is_comparison(view) => {
                ir::operands(user).any(|other| self.ranges.of(other).is_within(inner))
            }
            Some(view) if keeps_order(view) => {
                let result = ir::first_result(user);
                self.ranges.of(result).is_within(Range::INT32) || self.is_saturable(result)
            }
            _ => false,
        }
    }

    fn can_narrow(&self, view: TosaOperationRef) -> bool {
        use TosaOperationRef::*;
        let operation = view.as_operation();
        let is_float_cast = matches!(view, Cast(_))
            && ir::operands(operation).filter_map(element_of).any(ElementType::is_float);
        let has_narrow_form = match view {
            Abs(_) | Add(_) | BitwiseAnd(_) | BitwiseOr(_) | BitwiseXor(_) | Cast(_) | Dim(_) | IntDiv(_)
            | Mul(_) | ReduceSum(_) | Sub(_) => true,
            ArithmeticRightShift(_) | LogicalLeftShift(_) => {
                self.is_forced
                    || ir::operands(operation).nth(1).is_some_and(|by| self.ranges.of(by).greatest < 32)
            }
            _ => is_comparison(view) || keeps_order(view),
        };
        let can_take = |operand: Value| {
            let is_at_hand = !is_int64(operand) || constant_attribute(operand).is_some();
            self.fits(operand) || is_at_hand && self.takes_saturated(operation, operand)
        };
        let can_give = |result: Value| {
            self.fits(result) || self.is_saturable(result) && (keeps_order(view) || is_float_cast)
        };
        has_narrow_form
            && ir::operands(operation).filter(|&operand| self.was_wide(operand)).all(can_take)
            && ir::results(operation).map(Value::from).filter(|&result| self.was_wide(result)).all(can_give)
    }

    fn block(&mut self, block: BlockRef<'c, 'a>) -> Result<()> {
        for operation in ir::operations(block).collect::<Vec<_>>() {
            self.operation(operation).map_err(|error| ir::blame_once(operation, error))?;
        }
        Ok(())
    }

    fn operation(&mut self, operation: OperationRef<'c, 'a>) -> Result<()> {
        use TosaOperationRef::{If, While, Yield};
        let results = |owner| ir::results(owner).map(Value::from);
        let widths = |values: &mut dyn Iterator<Item = Value>| values.map(is_int64).collect::<Vec<_>>();
        let view = TosaOperationRef::new(operation);
        // Whether each operand is to be int64, if it was.
        let stay_wide = match view {
            Some(If(_) | While(_)) => {
                let bodies: Vec<_> = ir::regions(operation).flat_map(ir::blocks).collect();
                for result in results(operation).filter(|&result| self.fits(result)) {
                    self.retype(result);
                }
                // The first body's arguments have the wider ranges.
                for (position, argument) in
                    ir::arguments(bodies[0]).enumerate().filter(|&(_, own)| self.fits(own))
                {
                    [Some(argument), ir::arguments(bodies[1]).nth(position)]
                        .into_iter()
                        .flatten()
                        .for_each(|own| self.retype(own));
                }
                bodies.iter().try_for_each(|&body| self.block(body))?;
                let condition = ir::operands(operation).take(matches!(view, Some(If(_))).into());
                widths(&mut condition.chain(ir::arguments(bodies[0])))
            }
            Some(Yield(_)) => widths(&mut ir::parent(operation).into_iter().flat_map(results)),
            Some(view) if self.can_narrow(view) => {
                results(operation).for_each(|result| self.retype(result));
                vec![false; ir::operands(operation).len()]
            }
            None if self.changes_ports && ir::name_of(operation) == "func.return" => {
                ir::operands(operation).map(|output| !self.fits(output)).collect()
            }
            _ => vec![true; ir::operands(operation).len()],
        };
        let mut operands: Vec<_> = ir::operands(operation).collect();
        if operands.iter().any(|&operand| self.was_wide(operand)) {
            for (operand, stays_wide) in operands.iter_mut().zip(stay_wide) {
                if self.was_wide(*operand) && is_int64(*operand) != stays_wide {
                    *operand = self.twin(*operand, operation)?;
                }
            }
            edit::set_operands(operation, &operands);
        }
        Ok(())
    }

    fn in_other_width(&self, value: Value<'c, 'a>) -> Result<Type<'c>> {
        let other = if is_int64(value) { ElementType::I32 } else { ElementType::I64 };
        Ok(TensorType::try_from(ir::type_of(value))?.with_element_type(other).to_type(self.context))
    }

    fn retype(&self, value: Value<'c, 'a>) {
        if is_int64(value)
            && let Ok(narrow) = self.in_other_width(value)
        {
            edit::set_type(value, narrow);
        }
    }

    fn twin(&mut self, value: Value<'c, 'a>, user: OperationRef<'c, 'a>) -> Result<Value<'c, 'a>> {
        let constant = constant_attribute(value).and_then(|values| Constant::from_attribute(values).ok());
        if constant.is_some() && !self.takes_saturated(user, value) {
            require_no_wrap(self.ranges.of(value))?;
        }
        if let Some(&twin) = self.twins.get(&ir::id(value)) {
            return Ok(twin);
        }
        let location = ir::location(user);
        let operation: Operation = match constant {
            Some(constant) => {
                let values = constant.saturated_to(ElementType::I32)?.to_attribute(self.context)?;
                ConstOperation::builder(self.context, location)
                    .values(values)
                    .output(values.r#type())
                    .build()
                    .into()
            }
            None => CastOperation::builder(self.context, location)
                .input(value)
                .output(self.in_other_width(value)?)
                .build()
                .into(),
        };
        // Just after the value, every user of it can see the twin.
        let first = || ir::operations(ir::defining_block(value)?).next();
        let place = ir::defining_operation(value).map_or_else(first, ir::next).expect("a terminator follows");
        let twin = ir::first_result(edit::insert_before(place, operation));
        self.twins.insert(ir::id(value), twin);
        Ok(twin)
    }
}

/// A constant this near an end of int64 is a mask or stands for "no end", and means the same saturated.
fn require_no_wrap(constant: Range) -> Result<()> {
    const EXTREME: i128 = (i64::MAX - (1 << 40)) as i128;
    for end in [constant.least, constant.greatest] {
        ensure!(
            kind = Unsupported,
            i32::try_from(end).is_ok() || end.abs() >= EXTREME,
            "the int64 constant {end} does not fit int32"
        );
    }
    Ok(())
}
