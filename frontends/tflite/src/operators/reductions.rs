//! Along axes.

use anyhow::{Context, Result, ensure};
use melior_tosa::ElementType;
use melior_tosa::quantized::{Quantization, Quantized};
use melior_tosa::tensor::Reduction;

use super::{Outputs, plain, real};
use crate::converter::Held;
use crate::node::{Node, Value};

pub fn reduce<'c>(node: &Node<'c, '_>, reduction: Reduction) -> Outputs<'c> {
    let rank = node.sizes(0)?.len() as i64;
    let keeps_axes = node.flag(0)?;
    let mut axes: Vec<_> =
        node.integers(1)?.into_iter().map(|axis| if axis < 0 { axis + rank } else { axis }).collect();
    axes.sort_unstable();
    axes.dedup();
    let input = match node.value(0)? {
        Value::Plain(tensor) => {
            return plain(tensor.reduce(reduction).axes(&axes).keepdims(keeps_axes).call());
        }
        Value::Real(input) => input,
    };
    let kept = match reduction {
        Reduction::Mean => input.reduce_mean(&axes)?,
        Reduction::Sum => input.reduce_sum(&axes)?,
        Reduction::Max => input.reduce_max(&axes)?,
        Reduction::Min => input.rearrange(|integers, _| integers.reduce_min().axes(&axes).call())?,
        _ => product(&input, &axes, node.output().quantization()?)?,
    };
    let sizes = (0..).zip(kept.sizes()).filter(|(axis, _)| keeps_axes || !axes.contains(axis));
    real(kept.reshape_to(&sizes.map(|(_, size)| size).collect::<Vec<_>>()))
}

/// LiteRT rounds after each factor, to a unit that moves evenly from the input's scale to the output's.
fn product<'c>(input: &Quantized<'c>, axes: &[i64], target: Quantization) -> Result<Quantized<'c>> {
    const MOST_FACTORS: i64 = 1 << 10;
    let (own, integers) = (input.quantization()?, input.levels()?);
    let others = (0..integers.rank() as i64).filter(|axis| !axes.contains(axis));
    let kept: Vec<_> = (0..)
        .zip(integers.sizes())
        .map(|(axis, size)| if axes.contains(&axis) { 1.into() } else { size })
        .collect();
    let count = axes.iter().map(|&axis| integers.size(axis)).product::<Result<melior_tosa::Size, _>>()?;
    let count = count.known().context("the size of its axes must be known")?;
    ensure!((1..=MOST_FACTORS).contains(&count), "a quantized product takes 1 to {MOST_FACTORS} factors");
    let wide = integers
        .rescale()
        .scale(&[1.0])
        .input_zero_point(own.zero_point())
        .output_type(ElementType::I32)
        .call()?;
    let rows =
        wide.transpose(&axes.iter().copied().chain(others).collect::<Vec<_>>())?.reshape(&[count, -1])?;
    let step = own.scale() / target.scale().powf((count as f64).recip());
    let factors = if own.element_type() == ElementType::I16 { 32768.0 } else { 255.0f64 };
    let largest = (2..=count).map(|done| factors * factors * (factors * step).powi(done as i32 - 2));
    ensure!(largest.fold(0.0, f64::max) <= f64::from(i32::MAX), "its partial products could pass 32 bits");
    let mut result = rows.narrow(0, 0, 1)?;
    for row in 1..count {
        result = result
            .mul(rows.narrow(0, row, 1)?)?
            .rescale()
            .scale(&[step])
            .output_type(ElementType::I32)
            .call()?;
    }
    let steps = [step];
    let builder = result.rescale().scale(&steps).output_type(target.element_type());
    Ok(Quantized::new(&builder.output_zero_point(target.zero_point()).call()?.reshape_to(&kept)?, target)?)
}

pub fn search<'c>(node: &Node<'c, '_>, is_for_maximum: bool) -> Outputs<'c> {
    let input = node.raw(0)?;
    let axis = node.integer(1)?;
    let found = if is_for_maximum {
        input.argmax().axis(axis).keepdims(false).call()
    } else {
        input.argmin().axis(axis).keepdims(false).call()
    };
    plain(found?.cast(node.output().element_type()?))
}

pub fn top_k<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.raw(0)?;
    let best = input.top_k(node.integer(1)?).call()?;
    Ok(vec![Held::Plain(best.values), Held::Plain(best.positions)])
}

pub fn running_sum<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    plain(
        node.tensor(0)?
            .accumulate(Reduction::Sum)
            .axis(node.integer(1)?)
            .exclusive(node.flag(0)?)
            .reverse(node.flag(1)?)
            .call(),
    )
}

pub fn softmax<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let beta = node.option(0, 0f32)?;
    match node.value(0)? {
        Value::Plain(tensor) => plain(tensor.mul(beta)?.softmax(-1)),
        Value::Real(input) if node.output().is_wide() => {
            let shares = Quantization::new(ElementType::I16, 1.0 / 32768.0, 0)?;
            super::requantize::widened(
                node,
                &input.softmax(-1, beta.into())?.requantize(shares)?.levels()?,
                shares,
            )
        }
        Value::Real(input) => real(input.softmax(-1, beta.into())),
    }
}

pub fn log_softmax<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    match node.value(0)? {
        Value::Plain(tensor) => plain(tensor.log_softmax(-1)),
        Value::Real(input) => real(input.log_softmax(-1)),
    }
}

pub fn l2_normalization<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    const LEAST_NORM: f32 = 1e-6;
    let input = match node.value(0)? {
        Value::Plain(tensor) => tensor,
        Value::Real(input) => {
            // A norm is the root mean square times the root of the count.
            let count =
                input.sizes().last().and_then(|size| size.known()).context("its last size must be known")?;
            let target = node.output().quantization()?;
            let scale = target.scale() * (count as f64).sqrt();
            let coarser = Quantization::new(target.element_type(), scale, target.zero_point())?;
            return real(input.rms_norm(-1, 0.0)?.requantize(coarser)?.reinterpret(target));
        }
    };
    let result = input.div(input.reduce(Reduction::L2).axes(&[-1]).call()?.maximum(LEAST_NORM)?)?;
    super::arithmetic::activated(node, 0, Value::Plain(result))
}
