//! Arithmetic with options, and normalisation.

use anyhow::ensure;
use melior_tosa::Tensor;
use rten_onnx::onnx::DataType;

use super::{Outputs, one};
use crate::node::Node;
use crate::tensors::{element_type, narrow_type};

pub fn cast<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // These are for 8-bit floats only.
    node.ignore(&["saturate", "round_mode"]);
    let (input, to) = (node.input(0)?, element_type(node.int("to").map(|to| DataType(to as i32)))?);
    one(input.cast(if input.as_constant().is_some() { to } else { narrow_type(to) }))
}

pub fn clip<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    if input.as_constant().is_none()
        && let (Ok(min), Ok(max)) = (node.known::<f64>(1), node.known::<f64>(2))
    {
        let bound = |values: Option<Vec<f64>>, open| {
            values.and_then(|values| values.first().copied()).unwrap_or(open)
        };
        return one(input.clamp(bound(min, f64::NEG_INFINITY), bound(max, f64::INFINITY)));
    }
    let raised = node.optional_input(1)?.map_or(Ok(input.clone()), |min| input.maximum(min))?;
    one(node.optional_input(2)?.map_or(Ok(raised.clone()), |max| raised.minimum(max)))
}

pub fn prelu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    ensure!(node.opset >= 7, "its slope broadcast differently before opset 7");
    one(node.input(0)?.prelu(&node.input(1)?))
}

pub fn gelu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, approximate) =
        (node.input(0)?, node.choice("approximate", &[("none", false), ("tanh", true)])?);
    one(if approximate == Some(true) { input.gelu_tanh() } else { input.gelu() })
}

pub fn softmax<'c>(
    node: &Node<'c, '_>,
    call: fn(&Tensor<'c>, i64) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    let (input, axis) = (node.input(0)?, node.int("axis").unwrap_or(if node.opset < 13 { 1 } else { -1 }));
    if node.opset >= 13 || axis == -1 || axis + 1 == input.rank() as i64 {
        return one(call(&input, axis));
    }
    // Before opset 13, it spans all axes from `axis` on.
    one(call(&input.flatten(axis)?, 1)?.reshape(input.shape()))
}

pub fn argmax<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .argmax()
        .maybe_axis(node.int("axis"))
        .maybe_keepdims(node.flag("keepdims"))
        .maybe_select_last_index(node.flag("select_last_index"))
        .call())
}

pub fn gemm<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .gemm()
        .b(&node.input(1)?)
        .maybe_c(node.optional_input(2)?.as_ref())
        .maybe_alpha(node.float("alpha"))
        .maybe_beta(node.float("beta"))
        .maybe_trans_a(node.flag("transA"))
        .maybe_trans_b(node.flag("transB"))
        .call())
}

pub fn batch_normalization<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    node.ignore(&["momentum"]);
    ensure!(node.flag("training_mode") != Some(true), "training is not supported");
    one(node
        .input(0)?
        .batch_norm()
        .scale(&node.input(1)?)
        .bias(&node.input(2)?)
        .mean(&node.input(3)?)
        .variance(&node.input(4)?)
        .maybe_epsilon(node.float("epsilon"))
        .call())
}

pub fn instance_normalization<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .instance_norm()
        .scale(&node.input(1)?)
        .bias(&node.input(2)?)
        .maybe_epsilon(node.float("epsilon"))
        .call())
}

pub fn layer_normalization<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    ensure!(node.int("stash_type").is_none_or(|stash| stash == 1), "only a stash_type of float is supported");
    let (input, axis, epsilon) =
        (node.input(0)?, node.int("axis").unwrap_or(-1), node.float("epsilon").unwrap_or(1e-5));
    let mut outputs = one(input
        .layer_norm()
        .scale(&node.input(1)?)
        .maybe_bias(node.optional_input(2)?.as_ref())
        .axis(axis)
        .epsilon(epsilon)
        .call())?;
    if node.output_count() > 1 {
        outputs.extend(<[_; 2]>::from(input.layer_norm_statistics(axis, epsilon)?));
    }
    Ok(outputs)
}
