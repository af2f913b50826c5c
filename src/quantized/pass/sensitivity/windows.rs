//! Gradients through convolutions and pools, as windows that slide over the spread-out gradient.

use crate::quantized::pass::network::{Convolution, Window};
use crate::{Result, Size, Tensor, sizes};

pub fn of_convolution<'c>(
    kind: Convolution,
    window: &Window,
    input: &Tensor<'c>,
    weight: &Tensor<'c>,
    gradient: &Tensor<'c>,
) -> Result<Tensor<'c>> {
    let filters = kind.filters(weight)?;
    let (last, spatial) = (filters.rank() - 1, 1..filters.rank() - 1);
    let plain = |strides: Vec<i64>, dilations: Vec<i64>| Window {
        kernel: Vec::new(),
        pads: vec![0; 2 * spatial.len()],
        strides,
        dilations,
    };
    let mut order: Vec<_> = (0..=last).collect();
    if kind != Convolution::Depthwise {
        order.swap(0, last);
    }
    let filters = filters.shared().transposed(&order)?;
    if kind == Convolution::Transposed {
        let [top, left, bottom, right] = window.pads[..] else { unreachable!("it has two axes") };
        let whole = gradient
            .padded(&[sizes![0, 0], sizes![-top, -bottom], sizes![-left, -right], sizes![0, 0]], 0.0)?;
        let window = plain(window.strides.clone(), vec![1; 2]);
        return Convolution::Dense.sums(&window, &whole, &filters, None, (0, &[0]))?.channels_last();
    }
    let flipped = spatial.clone().try_fold(filters, |filters, axis| filters.reversed(axis))?;
    let reaches: Vec<_> =
        spatial.clone().map(|axis| (flipped.shape()[axis] - 1) * window.dilations[axis - 1]).collect();
    let whole = spread(window, &reaches, input, gradient, 0.0)?;
    let window = plain(vec![1; spatial.len()], window.dilations.clone());
    let sums = kind.sums(&window, &whole, &flipped, None, (0, &[0]))?.channels_last()?;
    if sums.shape()[last] == input.shape()[last] {
        return Ok(sums);
    }
    // Each channel of a depthwise convolution can have several filters.
    sums.reshape_to(&[&input.sizes()[..], &sizes![-1]].concat())?
        .reduce_sum()
        .axes(&[-1])
        .keepdims(false)
        .call()
}

pub fn of_mean<'c>(window: &Window, input: &Tensor<'c>, gradient: &Tensor<'c>) -> Result<Tensor<'c>> {
    sliding(window).means(&spread(window, &reaches(window), input, gradient, 0.0)?)
}

/// An element gets the gradient of its windows if it is the largest in all of them.
pub fn of_maximum<'c>(
    window: &Window,
    input: &Tensor<'c>,
    result: &Tensor<'c>,
    gradient: &Tensor<'c>,
) -> Result<Tensor<'c>> {
    let peaks =
        sliding(window).maxima(&spread(window, &reaches(window), input, result, f64::NEG_INFINITY)?)?;
    let sums = of_mean(window, input, gradient)?.mul(window.kernel.iter().product::<usize>() as f64)?;
    input.equal(peaks)?.with_any_last_bit().select(&sums, 0)
}

fn sliding(window: &Window) -> Window {
    Window { kernel: window.kernel.clone(), ..Window::pixel() }
}

/// From each window's first tap to its last.
fn reaches(window: &Window) -> Vec<i64> {
    window.kernel.iter().map(|&size| size as i64 - 1).collect()
}

/// With `fill` between and around the results, so that a window of stride 1 gives the input's sizes.
fn spread<'c>(
    window: &Window,
    reaches: &[i64],
    input: &Tensor<'c>,
    results: &Tensor<'c>,
    fill: f64,
) -> Result<Tensor<'c>> {
    reaches.iter().enumerate().try_fold(results.clone(), |values, (index, &reach)| {
        let (axis, before) = (index + 1, Size::from(reach - window.pads[index]));
        let values = values.spread(axis, window.strides[index], fill)?;
        values.padded_along(axis, [before, input.sizes()[axis] + reach - before - values.sizes()[axis]], fill)
    })
}
