//! Elementwise ops on integers, with checks where the specification leaves a result open.

use std::ops::RangeInclusive;

use melior_tosa_kernels::Number;
use melior_tosa_kernels::elementwise::{Function, Instruction};

use crate::check::infer::Node;
use crate::error::ensure;
use crate::jit::plan::planner::Planner;
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, stored};
use crate::{ElementType, Result};

/// Ends the run with an error if an element is outside `range`.
pub fn require_within(
    planner: &mut Planner,
    view: &View,
    range: RangeInclusive<i64>,
    cause: &str,
) -> Result<()> {
    if planner.uniform_integer(view).is_some_and(|value| range.contains(&value)) {
        return Ok(());
    }
    let fault = planner.fault(cause);
    let checked = planner.map(&view.shape(), ElementType::Bool, &[view], |chain, lanes| {
        let nearest = chain.clamp(lanes[0], range.into_inner());
        let is_within = chain.apply(Function::Equal, &[lanes[0], nearest]);
        let is_outside = chain.apply_with(Function::Xor, is_within, 1);
        chain.push(Instruction::Check(is_outside.register, fault), Number::I32);
        is_outside
    });
    checked.map(drop)
}

pub fn not(planner: &mut Planner, site: &Site) -> Result<View> {
    let ones = if site.element() == ElementType::Bool { 1 } else { -1 };
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| {
        chain.apply_with(Function::Xor, lanes[0], ones)
    })
}

pub fn leading_zeros(planner: &mut Planner, site: &Site) -> Result<View> {
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| {
        let bits = chain.unsigned(lanes[0], site.element());
        let zeros = chain.apply(Function::LeadingZeros, &[bits]);
        chain.offset(zeros, i64::from(site.element().bits()) - 8 * bits.number.width() as i64)
    })
}

pub fn divide(planner: &mut Planner, site: &Site) -> Result<View> {
    let is_safe = planner.uniform_integer(site.view(1)?).is_some_and(|divisor| divisor != 0 && divisor != -1);
    let fault = (!is_safe).then(|| planner.fault("division by zero, or of the least integer by -1"));
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| {
        if let Some(fault) = fault {
            let is_least = chain.apply_with(Function::Equal, lanes[0], site.element().range().0);
            let [by_zero, by_minus_one] =
                [0, -1].map(|divisor| chain.apply_with(Function::Equal, lanes[1], divisor));
            let overflows = chain.apply(Function::And, &[is_least, by_minus_one]);
            let fails = chain.apply(Function::Or, &[by_zero, overflows]);
            chain.push(Instruction::Check(fails.register, fault), Number::I32);
        }
        chain.apply(Function::Divide, lanes)
    })
}

pub fn shift(planner: &mut Planner, site: &Site, function: Function) -> Result<View> {
    let element = site.element();
    let bits = site.element().bits();
    require_within(
        planner,
        site.view(1)?,
        0..=i64::from(bits) - 1,
        &format!("a shift is outside 0..{bits}"),
    )?;
    planner.map(&site.shape(), element, &site.views()?, |chain, lanes| {
        let (value, amount) = (lanes[0], lanes[1]);
        let value =
            if function == Function::ShiftRightUnsigned { chain.unsigned(value, element) } else { value };
        let mut shifted = chain.apply(function, &[value, amount]);
        if site.flag("round") {
            // Doubling first makes this the last bit shifted out, and 0 for no shift.
            let doubled = chain.apply(Function::Add, &[value, value]);
            let rest = chain.apply(function, &[doubled, amount]);
            let last = chain.apply_with(Function::And, rest, 1);
            shifted = chain.apply(Function::Add, &[shifted, last]);
        }
        chain.fit(shifted, element)
    })
}

pub fn table(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?;
    let is_defined = matches!(input.element, ElementType::I8 | ElementType::I16);
    ensure!(kind = Unsupported, is_defined, "there is no lowering for {} here", input.element);
    let table = planner.dense(site.view(1)?)?;
    planner.map_with_table(&site.shape(), site.element(), &[input], Some(&table), |chain, lanes| {
        chain.push(Instruction::Table(table.address(), stored(input.element), lanes[0].register), Number::I32)
    })
}

pub fn rescale(planner: &mut Planner, site: &Site) -> Result<View> {
    let from = site.view(0)?.element;
    let to = site.element();
    let [input_unsigned, output_unsigned] = ["input_unsigned", "output_unsigned"].map(|name| site.flag(name));
    let all_bits = |element: ElementType| (1i64 << element.bits().min(32)) - 1;
    let zero_point = |operand, element, is_unsigned| match is_unsigned {
        true => site.zero_point(operand) & all_bits(element),
        false => site.zero_point(operand),
    };
    let scale = Function::Scale { double_round: site.is_case("rounding_mode", "DOUBLE_ROUND") };
    // TOSA leaves open what a product beyond 32 bits gives. Here it saturates, as a smaller one does.
    let bits = i64::from(from.bits()) + i64::from(input_unsigned || from.bits() <= 8);
    let may_overflow = site.known_integers(2).is_none_or(|shifts| shifts.iter().any(|&shift| shift < bits));
    planner.map(&site.shape(), to, &site.views()?[..3], |chain, lanes| {
        let value = if input_unsigned { chain.unsigned(lanes[0], from) } else { lanes[0] };
        let value = chain.offset(value, -zero_point(3, from, input_unsigned));
        let value = if may_overflow { chain.convert(value, Number::I64) } else { value };
        let [multiplier, shift] = [lanes[1], lanes[2]].map(|lane| chain.convert(lane, value.number));
        let scaled = chain.apply(scale, &[value, multiplier, shift]);
        let scaled = if may_overflow { chain.clamp(scaled, ElementType::I32.range()) } else { scaled };
        let scaled = chain.convert(scaled, Number::I32);
        let zero_point = zero_point(4, to, output_unsigned);
        if to == ElementType::I32 && !output_unsigned {
            return chain.offset(scaled, zero_point);
        }
        let (least, greatest) = if output_unsigned { (0, all_bits(to)) } else { to.range() };
        // The zero point comes last, where the next op may take it off again.
        let saturated = chain.clamp(scaled, (least - zero_point, greatest - zero_point));
        let result = chain.offset(saturated, zero_point);
        if output_unsigned { chain.fit(result, to) } else { result }
    })
}

pub fn apply_scale(planner: &mut Planner, site: &Site) -> Result<View> {
    require_within(planner, site.view(2)?, 2..=62, "a shift is outside 2..=62")?;
    let scale = Function::Scale { double_round: site.is_case("rounding_mode", "DOUBLE_ROUND") };
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| {
        let lanes: Vec<_> = lanes.iter().map(|&lane| chain.convert(lane, Number::I64)).collect();
        let scaled = chain.apply(scale, &lanes);
        chain.fit(scaled, site.element())
    })
}
