//! `resize`, one axis at a time, as gathers and a weighted sum.

use melior_tosa_kernels::elementwise::Function;

use super::indexing::pick_rows;
use crate::Result;
use crate::error::ensure;
use crate::infer::Node;
use crate::jit::plan::planner::Planner;
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, element_of, stored};

pub fn resize(planner: &mut Planner, site: &Site) -> Result<View> {
    let mut image = site.view(0)?.clone();
    ensure!(image.count() > 0, "the input is empty");
    for axis in [2, 1] {
        image = resize_axis(planner, site, &image, axis)?;
    }
    planner.fit(&image, site.element())
}

fn resize_axis(planner: &mut Planner, site: &Site, image: &View, axis: usize) -> Result<View> {
    let (scale, offset) = (&site.sizes_at(1)[2 * (axis - 1)..], site.sizes_at(2)[axis - 1]);
    let (numerator, denominator) = (scale[0], scale[1]);
    let mut shape = image.shape();
    let inputs = shape[axis];
    let outputs = site.shape()[axis];
    shape[axis] = outputs;
    let (outer, inner) = (shape[..axis].iter().product(), shape[axis + 1..].iter().product());
    let table = planner.reshape(image, &[outer, inputs, inner])?;
    let position = |output: usize| output as i64 * denominator + offset;
    let sample = |planner: &mut Planner, nudge: i64| {
        let index = |output| (position(output) + nudge).div_euclid(numerator).clamp(0, inputs as i64 - 1);
        let indices = planner.table(outputs, index)?.broadcast(&[outer, outputs])?;
        pick_rows(planner, &table, None, &indices)
    };
    if !site.is_case("mode", "BILINEAR") || inputs == 1 && image.element.is_float() {
        let nearest = sample(planner, numerator / 2)?;
        return planner.reshape(&nearest, &shape);
    }
    let (below, above) = (sample(planner, 0)?, sample(planner, numerator)?);
    let number = stored(site.element()).number();
    let rests = planner.table(outputs, |output| position(output).rem_euclid(numerator))?.split(0, outputs);
    let shares = planner.map(&rests.shape(), element_of(number), &[&rests], |chain, lanes| {
        let rest = chain.convert(lanes[0], number);
        if number.is_float() { chain.apply_with(Function::Divide, rest, numerator) } else { rest }
    })?;
    let blended =
        planner.map(&below.shape(), element_of(number), &[&below, &above, &shares], |chain, lanes| {
            let whole = chain.integer(number, if number.is_float() { 1 } else { numerator });
            let other_share = chain.apply(Function::Subtract, &[whole, lanes[2]]);
            let parts = [(lanes[0], other_share), (lanes[1], lanes[2])].map(|(value, share)| {
                let value = chain.convert(value, number);
                chain.apply(Function::Multiply, &[value, share])
            });
            chain.apply(Function::Add, &parts)
        })?;
    planner.reshape(&blended, &shape)
}
