//! Ops that collapse one axis.

use melior_tosa_kernels::ArgMax;
use melior_tosa_kernels::elementwise::Reduction;
use melior_tosa_kernels::windows::{Combination, Slide};

use super::windows::channelwise;
use crate::error::ensure;
use crate::jit::plan::planner::{Planner, Work};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, element_of};
use crate::{ElementType, Result};

/// A longer row would not stay in the cache, and would be left to one thread.
const LONGEST_ROW: usize = 4096;

pub fn reduce(planner: &mut Planner, site: &Site, reduction: Reduction) -> Result<View> {
    let axis = site.axis();
    let input = site.view(0)?.shrunk(|other| other != axis);
    let totals = match (input.axes[axis].size, reduction) {
        (1, _) => input,
        (0, Reduction::Sum) => planner.scalar(input.element, 0.0)?,
        (0, Reduction::Product) => planner.scalar(input.element, 1.0)?,
        (0, Reduction::Maximum { .. }) if input.element == ElementType::Bool => {
            planner.scalar(input.element, 0.0)?
        }
        (0, Reduction::Maximum { .. }) => planner.scalar(input.element, f64::NEG_INFINITY)?,
        (0, Reduction::Minimum { .. }) => planner.scalar(input.element, f64::INFINITY)?,
        _ => {
            let mut order = input.memory_order();
            if input.axes[axis].stride == 0 {
                order.retain(|other| *other != axis);
                order.push(axis);
            }
            let place = order.iter().position(|&other| other == axis).expect("an order has every axis");
            let ordered = input.permuted(&order);
            let totals = match place + 1 == order.len() {
                true => along_rows(planner, &ordered, reduction)?,
                false => across_rows(planner, &ordered, place, reduction)?,
            };
            totals.restored(&order)
        }
    };
    planner.fit(&totals, site.element())?.broadcast(&site.shape())
}

fn along_rows(planner: &mut Planner, input: &View, reduction: Reduction) -> Result<View> {
    let last = input.axes.len() - 1;
    let length = input.axes[last].size;
    if length <= LONGEST_ROW {
        return planner.reduce_rows(input, reduction);
    }
    let mut shape = input.shape();
    shape[last] = length.div_ceil(LONGEST_ROW);
    let parts = planner.allocate(element_of(input.number()), &shape)?;
    let whole = length / LONGEST_ROW;
    for (first, count, each) in [(0, whole, LONGEST_ROW), (whole, shape[last] - whole, length % LONGEST_ROW)]
    {
        if count > 0 {
            let rows = input.sliced(last, first * LONGEST_ROW, count * each).split(last, count);
            let target = parts.sliced(last, first, count);
            let totals = planner.reduce_rows(&rows, reduction)?;
            let totals = planner.reshape(&totals, &target.shape())?;
            planner.assign(&target, &totals);
        }
    }
    along_rows(planner, &parts, reduction)
}

fn across_rows(planner: &mut Planner, input: &View, axis: usize, reduction: Reduction) -> Result<View> {
    let mut shape = input.shape();
    let grouped = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
    let wide = planner.cast(input, element_of(input.number()))?;
    let rows = planner.reshape(&wide, &grouped)?;
    let rows = planner.with_dense_rows(&rows)?;
    let [outer, reduced] = [0, 1].map(|axis| Slide::each(grouped[axis], rows.axes[axis].stride));
    shape[axis] = 1;
    let slides = [outer, Slide { outputs: 1, taps: grouped[1], ..reduced }];
    channelwise(planner, &rows, &slides, Combination::Reduced(reduction), &[], &shape)
}

pub fn argmax(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?;
    ensure!(input.count() > 0, "the axis is empty, and has no maximum");
    let input = planner.cast(input, element_of(input.number()))?;
    let positions = planner.allocate(ElementType::I64, &site.shape())?;
    let kernel = ArgMax {
        number: input.number(),
        starts: input.sliced(site.axis(), 0, 1).access(),
        searched: input.axes[site.axis()],
        output: positions.address(),
        count: positions.count(),
        ignore_nan: site.ignores_nan(),
    };
    planner.push(Work::Kernel(Box::new(kernel)), None, &[&input], &[&positions]);
    planner.cast(&positions, site.element())
}
