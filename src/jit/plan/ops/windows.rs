//! Depthwise convolutions and pools.

use melior_tosa_kernels::elementwise::{Function, Reduction};
use melior_tosa_kernels::windows::{Channelwise, Combination, Images, Slide, Words};
use melior_tosa_kernels::{Axis, Number};

use crate::check::infer::Node;
use crate::jit::plan::packing::words;
use crate::jit::plan::planner::{Head, Planner};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{View, element_of, to_shape};
use crate::{ElementType, Result};

/// The batch, and the op's window along each spatial axis of `input`.
pub fn slides(site: &Site, input: &View, kernel: &[usize]) -> Vec<Slide> {
    let transposed = site.operation.name == "transpose_conv2d";
    let pad = site.integers(if transposed { "out_pad" } else { "pad" });
    let (stride, dilation) = (site.integers("stride"), site.integers("dilation"));
    let spatial = kernel.iter().enumerate().map(|(axis, &taps)| Slide {
        inputs: input.axes[axis + 1].size,
        outputs: site.sizes[axis + 1] as usize,
        taps,
        stride: stride[axis] as usize,
        dilation: dilation.get(axis).map_or(1, |&dilation| dilation as usize),
        before: pad[2 * axis] as isize,
        transposed,
        pitch: input.axes[axis + 1].stride,
    });
    [Slide::each(input.axes[0].size, input.axes[0].stride)].into_iter().chain(spatial).collect()
}

/// `input` has dense rows of a type to compute in. `others` are the tensors that `combination` names.
pub fn channelwise(
    planner: &mut Planner,
    input: &View,
    slides: &[Slide],
    combination: Combination,
    others: &[&View],
    shape: &[usize],
) -> Result<View> {
    let images = Images::new(input.address(), slides, input.axes[input.axes.len() - 1].size);
    let number = input.number();
    let head: Head =
        Box::new(move |epilogue, _| Box::new(Channelwise::new(number, images, combination, epilogue)));
    planner.headed(head, &[&[input], others].concat(), number, shape)
}

pub fn depthwise(planner: &mut Planner, site: &Site) -> Result<View> {
    let input = site.view(0)?;
    let weight = site.view(1)?;
    let shape = site.shape();
    let words = words(input.element, weight.element, site.element());
    // So few products fit 32 bits, and only the bias needs more.
    let is_bias_apart = words == Words::WidePairs && weight.axes[0].size * weight.axes[1].size <= 256;
    let element = match words {
        _ if is_bias_apart => ElementType::I32,
        Words::F64 if !site.element().is_float() => ElementType::I64,
        _ => element_of(words.sum()),
    };
    // Each input channel is repeated for its outputs.
    let mut input = planner.centred(input, element, site.zero_point(3))?;
    let mut repeated_shape = input.shape();
    repeated_shape[3] = shape[3];
    input.axes.push(Axis { size: weight.axes[3].size, stride: 0 });
    let input = planner.reshape(&input, &repeated_shape)?;
    let input = planner.with_dense_rows(&input)?;

    let weights = planner.centred(weight, element, site.zero_point(4))?;
    let weights = planner.dense(&weights)?;
    let bias =
        if is_bias_apart { planner.scalar(element, 0.0)? } else { planner.cast(site.view(2)?, element)? };
    let bias = planner.dense(&bias.broadcast(&shape[3..])?)?;
    let combination = Combination::Weighted { weights: weights.address(), bias: bias.address() };
    let slides = slides(site, &input, &weight.shape()[..2]);
    let sums = channelwise(planner, &input, &slides, combination, &[&weights, &bias], &shape)?;
    if !is_bias_apart {
        return planner.fit(&sums, site.element());
    }
    planner.map(&shape, site.element(), &[&sums, site.view(2)?], |chain, lanes| {
        let wide = [lanes[0], lanes[1]].map(|lane| chain.convert(lane, Number::I64));
        let sum = chain.apply(Function::Add, &wide);
        chain.fit(sum, site.element())
    })
}

fn pool(planner: &mut Planner, site: &Site, reduction: Reduction) -> Result<(View, Vec<Slide>)> {
    let input = site.view(0)?;
    let input = planner.cast(input, element_of(input.number()))?;
    let input = planner.with_dense_rows(&input)?;
    let slides = slides(site, &input, &to_shape(&site.integers("kernel")));
    Ok((channelwise(planner, &input, &slides, Combination::Reduced(reduction), &[], &site.shape())?, slides))
}

pub fn max_pool(planner: &mut Planner, site: &Site) -> Result<View> {
    let (maxima, _) = pool(planner, site, Reduction::Maximum { ignore_nan: site.ignores_nan() })?;
    planner.fit(&maxima, site.element())
}

pub fn average_pool(planner: &mut Planner, site: &Site) -> Result<View> {
    let (sums, slides) = pool(planner, site, Reduction::Sum)?;
    // Padding does not count.
    let is_padded = site.integers("pad").iter().any(|&pad| pad > 0);
    let mut counts = |slide: Slide| {
        planner.table(if is_padded { slide.outputs } else { 1 }, |output| slide.taps_at(output).len() as i64)
    };
    let (heights, widths) = (counts(slides[1])?, counts(slides[2])?);
    let heights = View::dense(heights.buffer, heights.element, &[heights.count(), 1, 1]);
    let widths = widths.split(0, widths.count());
    let number = sums.number();
    let element = site.element();
    planner.map(&site.shape(), element, &[&heights, &widths, &sums], |chain, lanes| {
        let count = chain.apply(Function::Multiply, &lanes[..2]);
        let count = chain.convert(count, number);
        if matches!(number, Number::F32 | Number::F64) {
            let mean = chain.apply(Function::Divide, &[lanes[2], count]);
            return chain.fit(mean, element);
        }
        let excess = chain.apply_with(Function::Multiply, count, site.zero_point(1));
        let sum = chain.apply(Function::Subtract, &[lanes[2], excess]);
        let mean = chain.apply(Function::Average, &[sum, count]);
        let result = chain.offset(mean, site.zero_point(2));
        chain.clamp(result, element.range())
    })
}
