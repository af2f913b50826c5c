//! `resize`, one axis at a time, as a weighted sum of rows that are gathered, or read where they lie.

use melior_tosa_kernels::elementwise::Function;

use super::indexing::pick_rows;
use crate::Result;
use crate::check::infer::Node;
use crate::error::ensure;
use crate::jit::plan::planner::Planner;
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, element_of, stored};

/// Shorter rows are gathered, so that the blend works on long runs of memory.
const WORTH_SECTIONS: usize = 64;

/// The middle, and at each end a shorter run and the border.
const MOST_SECTIONS: usize = 5;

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
    let input =
        |output, nudge: i64| (position(output) + nudge).div_euclid(numerator).clamp(0, inputs as i64 - 1);
    let sample = |planner: &mut Planner, nudge: i64| {
        let indices = planner.table(outputs, |output| input(output, nudge))?.broadcast(&[outer, outputs])?;
        pick_rows(planner, &table, None, &indices)
    };
    if !site.is_case("mode", "BILINEAR") || inputs == 1 && image.element.is_float() {
        let nearest = sample(planner, numerator / 2)?;
        return planner.reshape(&nearest, &shape);
    }
    let number = stored(site.element()).number();
    let rests = planner.table(outputs, |output| position(output).rem_euclid(numerator))?.split(0, outputs);
    let shares = planner.map(&rests.shape(), element_of(number), &[&rests], |chain, lanes| {
        let rest = chain.convert(lanes[0], number);
        if number.is_float() { chain.apply_with(Function::Divide, rest, numerator) } else { rest }
    })?;
    let neighbours = |output| [0, numerator].map(|nudge| input(output, nudge) as usize);
    let Some(sections) = (inner >= WORTH_SECTIONS).then(|| sections(outputs, neighbours)).flatten() else {
        let rows = [sample(planner, 0)?, sample(planner, numerator)?];
        let blended = blend(planner, &[outer, outputs, inner], &rows, &shares, numerator)?;
        return planner.reshape(&blended, &shape);
    };
    let blended = planner.allocate(shares.element, &[outer, outputs, inner])?;
    for Section { output, neighbours, runs, length } in sections {
        let rows = neighbours.map(|first| table.sliced(1, first, runs).split(1, runs));
        let part = |view: &View, axis| view.sliced(axis, output, runs * length).split(axis, runs);
        let values = blend(planner, &[outer, runs, length, inner], &rows, &part(&shares, 0), numerator)?;
        planner.assign(&part(&blended, 1), &values);
    }
    planner.reshape(&blended, &shape)
}

/// Mixes two rows. `shares` are the second one's, out of `numerator` for integers.
fn blend(
    planner: &mut Planner,
    shape: &[usize],
    [below, above]: &[View; 2],
    shares: &View,
    numerator: i64,
) -> Result<View> {
    let number = shares.number();
    planner.map(shape, shares.element, &[below, above, shares], |chain, lanes| {
        let whole = chain.integer(number, if number.is_float() { 1 } else { numerator });
        let other_share = chain.apply(Function::Subtract, &[whole, lanes[2]]);
        let parts = [(lanes[0], other_share), (lanes[1], lanes[2])].map(|(value, share)| {
            let value = chain.convert(value, number);
            chain.apply(Function::Multiply, &[value, share])
        });
        chain.apply(Function::Add, &parts)
    })
}

/// Runs of outputs. Those of a run lie between the same two inputs, and the next run's are one further on.
struct Section {
    output: usize,
    neighbours: [usize; 2],
    runs: usize,
    length: usize,
}

/// The outputs in a few sections, if they are so regular, as they are for a whole factor.
fn sections(outputs: usize, neighbours_of: impl Fn(usize) -> [usize; 2]) -> Option<Vec<Section>> {
    let (mut sections, mut output) = (Vec::<Section>::new(), 0);
    while output < outputs && sections.len() <= MOST_SECTIONS {
        let neighbours = neighbours_of(output);
        let length = (output..outputs).take_while(|&later| neighbours_of(later) == neighbours).count();
        match sections.last_mut() {
            Some(last)
                if last.length == length && last.neighbours.map(|first| first + last.runs) == neighbours =>
            {
                last.runs += 1
            }
            _ => sections.push(Section { output, neighbours, runs: 1, length }),
        }
        output += length;
    }
    (sections.len() <= MOST_SECTIONS).then_some(sections)
}
