//! Elementwise ops that floats have.

use melior_tosa_kernels::Number;
use melior_tosa_kernels::elementwise::Function;

use super::integer::require_within;
use crate::jit::plan::planner::Planner;
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, stored};
use crate::{ElementType, Result, attributes};

/// A function whose result is always a value of the result's type.
pub fn exact(planner: &mut Planner, site: &Site, function: Function) -> Result<View> {
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| chain.apply(function, lanes))
}

pub fn rounded(planner: &mut Planner, site: &Site, function: Function) -> Result<View> {
    planner.map(&site.shape(), site.element(), &site.views()?, |chain, lanes| {
        let result = chain.apply(function, lanes);
        chain.fit(result, site.element())
    })
}

pub fn clamp(planner: &mut Planner, site: &Site) -> Result<View> {
    let bounds = [site.number("min_val")?, site.number("max_val")?];
    planner.map(&site.shape(), site.element(), &[site.view(0)?], |chain, lanes| {
        let [least, greatest] = bounds.map(|bound| match bound {
            attributes::Number::Integer(value) => chain.integer(lanes[0].number, value),
            attributes::Number::Float(value) => chain.float(lanes[0].number, value),
        });
        chain.apply(Function::Clamp { ignore_nan: site.ignores_nan() }, &[lanes[0], least, greatest])
    })
}

pub fn mul(planner: &mut Planner, site: &Site) -> Result<View> {
    let (left, right, shift) = (site.view(0)?, site.view(1)?, site.view(2)?);
    let can_shift = left.element == ElementType::I32;
    match can_shift {
        true => require_within(planner, shift, 0..=63, "the shift is outside 0..=63")?,
        false => {
            require_within(planner, shift, 0..=0, "the shift is not 0, and only i32 products can be shifted")?
        }
    }
    let is_shifted = can_shift && site.known_integer(2) != Some(0);
    let operands = if is_shifted { &[left, right, shift][..] } else { &[left, right] };
    let own = stored(site.element()).number();
    let number = if own.width() > left.number().width() { own } else { left.number() };
    planner.map(&site.shape(), site.element(), operands, |chain, lanes| {
        let lanes: Vec<_> = lanes.iter().map(|&lane| chain.convert(lane, number)).collect();
        let product = chain.apply(
            if is_shifted { Function::Scale { double_round: false } } else { Function::Multiply },
            &lanes,
        );
        chain.fit(product, site.element())
    })
}

pub fn negate(planner: &mut Planner, site: &Site) -> Result<View> {
    let element = site.element();
    planner.map(&site.shape(), element, &[site.view(0)?], |chain, lanes| {
        if element.is_float() {
            return chain.apply(Function::Negate, lanes);
        }
        let wide = if element.bits() < 32 { lanes[0] } else { chain.convert(lanes[0], Number::I64) };
        let zero_points = chain.integer(wide.number, site.zero_point(1).wrapping_add(site.zero_point(2)));
        let negated = chain.apply(Function::Subtract, &[zero_points, wide]);
        let saturated = chain.clamp(negated, element.range());
        chain.convert(saturated, lanes[0].number)
    })
}

pub fn pow(planner: &mut Planner, site: &Site) -> Result<View> {
    // A product is the correctly rounded square, and vectorizes.
    if planner.uniform(site.view(1)?).and_then(|exponent| exponent.first()) != Some(2.0)
        || !site.element().is_float()
    {
        return rounded(planner, site, Function::Pow);
    }
    planner.map(&site.shape(), site.element(), &[site.view(0)?], |chain, lanes| {
        let square = chain.apply(Function::Multiply, &[lanes[0], lanes[0]]);
        chain.fit(square, site.element())
    })
}
