//! Normalisation.

use anyhow::{Result, bail, ensure};
use melior_tosa::tensor::Reduction;
use melior_tosa::{ElementType, Tensor};

use super::maths::at_least_f32;
use super::{Outputs, one, several};
use crate::node::Node;

pub fn require_inference(node: &Node) -> Result<()> {
    node.ignore(&["momentum"]);
    // Before opset 14, the outputs for the statistics are what asks for training.
    let has_statistics = node.proto.outputs.iter().skip(1).any(|name| !name.is_empty());
    ensure!(!node.is_set("training_mode")? && !has_statistics, "training is not supported");
    ensure!(node.flag("spatial")? != Some(false), "statistics for each element are not supported");
    Ok(())
}

pub fn batch<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let (scale, bias) = (node.input(1)?, node.input(2)?);
    let epsilon = node.float("epsilon")?;
    let normalized = |[mean, variance]: &[Tensor<'c>; 2]| {
        input
            .batch_norm()
            .scale(&scale)
            .bias(&bias)
            .mean(mean)
            .variance(variance)
            .maybe_epsilon(epsilon)
            .call()
    };
    let stored = [node.input(3)?, node.input(4)?];
    if !node.is_set("training_mode")? {
        require_inference(node)?;
        return one(normalized(&stored));
    }
    // Networks that standardize their weights are exported this way, for inference too.
    let current = channel_statistics(&input)?;
    let momentum = node.float_or("momentum", 0.9)?;
    let mut outputs = vec![normalized(&current)?];
    for (old, new) in stored.iter().zip(&current).take(node.wanted.saturating_sub(1)) {
        let running = at_least_f32(old)?.mul(momentum)?.add(new.mul(1.0 - momentum)?)?;
        outputs.push(running.cast(old.element_type())?);
    }
    several(outputs)
}

/// Each channel's mean and variance.
fn channel_statistics<'c>(input: &Tensor<'c>) -> Result<[Tensor<'c>; 2]> {
    let input = at_least_f32(input)?;
    let axes: Vec<_> = (0..input.rank() as i64).filter(|&axis| axis != 1).collect();
    let mean = input.reduce_mean().axes(&axes).call()?;
    let variance = input.sub(&mean)?.pow(2)?.reduce_mean().axes(&axes).call()?;
    Ok([mean.reshape(&[-1])?, variance.reshape(&[-1])?])
}

pub fn instance<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .instance_norm()
        .scale(&node.input(1)?)
        .bias(&node.input(2)?)
        .maybe_epsilon(node.float("epsilon")?)
        .call())
}

/// The work is in f32, which serves for any narrower type that is asked for.
fn stash_type(node: &Node) -> Result<ElementType> {
    let stash = node.element_type("stash_type")?.unwrap_or(ElementType::F32);
    ensure!(stash.is_float() && stash.bits() <= 32, "a stash_type of {stash} is not supported");
    Ok(stash)
}

pub fn layer<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let stash = stash_type(node)?;
    let axis = node.int_or("axis", -1)?;
    let epsilon = node.float_or("epsilon", 1e-5)?;
    let bias = node.optional_input(2);
    let mut outputs = vec![
        input
            .layer_norm()
            .scale(&node.input(1)?)
            .maybe_bias(bias.as_ref())
            .axis(axis)
            .epsilon(epsilon)
            .call()?,
    ];
    if node.wanted > 1 {
        let (mean, inverse_deviation) = input.layer_norm_statistics(axis, epsilon)?;
        outputs.extend([mean.cast(stash)?, inverse_deviation.cast(stash)?]);
    }
    several(outputs)
}

pub fn root_mean_square<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    stash_type(node)?;
    one(node
        .input(0)?
        .rms_norm()
        .scale(&node.input(1)?)
        .maybe_axis(node.int("axis")?)
        .maybe_epsilon(node.float("epsilon")?)
        .call())
}

pub fn group<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    stash_type(node)?;
    let input = node.input(0)?;
    let groups = node.required_count("num_groups")?;
    // Before opset 21, there is one value for each group.
    let for_channels = |values: Tensor<'c>| match node.opset() {
        21.. => Ok(values),
        _ => values.unsqueeze(&[1])?.expand_to(&[input.size(1)? / values.size(0)?])?.reshape(&[-1]),
    };
    let (scale, bias) = (for_channels(node.input(1)?)?, for_channels(node.input(2)?)?);
    one(input
        .group_norm()
        .groups(groups)
        .scale(&scale)
        .bias(&bias)
        .maybe_epsilon(node.float("epsilon")?)
        .call())
}

pub fn local_response<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .local_response_norm()
        .size(node.required_count("size")?)
        .maybe_alpha(node.float("alpha")?)
        .maybe_beta(node.float("beta")?)
        .maybe_bias(node.float("bias")?)
        .call())
}

pub fn lp<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let norm = match node.int_or("p", 2)? {
        1 => Reduction::L1,
        2 => Reduction::L2,
        other => bail!("p is {other}, and must be 1 or 2"),
    };
    one(node.input(0)?.normalize(node.int_or("axis", -1)?, norm))
}

pub fn mean_variance<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let axes = node.ints("axes")?.unwrap_or(&[0, 2, 3]);
    let mean = |tensor: &Tensor<'c>| {
        tensor.reduce_mean().maybe_axes(Some(axes).filter(|axes| !axes.is_empty())).call()
    };
    let x = at_least_f32(&input)?;
    let centred = x.sub(mean(&x)?)?;
    one(centred
        .div(mean(&centred.pow(2)?)?.sqrt()?.add(node.float_or("epsilon", 1e-9)?)?)?
        .cast(input.element_type()))
}
