//! What onnxruntime's optimizer makes of norms, activations and products.

use anyhow::{Result, ensure};
use melior_tosa::{ElementType, Tensor};

use super::maths::at_least_f32;
use super::{Outputs, one, several};
use crate::node::Node;

/// Input 0 in f32, plus each of these inputs that is given.
fn sum<'c>(node: &Node<'c, '_>, others: &[usize]) -> Result<Tensor<'c>> {
    let mut terms = others.iter().filter_map(|&index| node.optional_input(index));
    terms.try_fold(at_least_f32(&node.input(0)?)?, |sum, term| Ok(sum.add(at_least_f32(&term)?)?))
}

fn optional_f32<'c>(node: &Node<'c, '_>, index: usize) -> Result<Option<Tensor<'c>>> {
    Ok(node.optional_input(index).as_ref().map(at_least_f32).transpose()?)
}

/// `activate` gets the input with its bias, if it has one.
pub fn activated<'c>(
    node: &Node<'c, '_>,
    activate: &dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    one(activate(&sum(node, &[1])?)?.cast(node.input(0)?.element_type()))
}

fn inverse_root_mean_square<'c>(input: &Tensor<'c>, axis: i64, epsilon: f32) -> Result<Tensor<'c>> {
    input.size(axis)?;
    let axes: Vec<_> = (axis.rem_euclid(input.rank() as i64)..input.rank() as i64).collect();
    Ok(at_least_f32(input)?.pow(2)?.reduce_mean().axes(&axes).call()?.add(epsilon)?.rsqrt()?)
}

pub fn simplified_layer_norm<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let mut outputs = super::normalization::root_mean_square(node)?;
    if node.wanted > 1 {
        let (axis, epsilon) = (node.int_or("axis", -1)?, node.float_or("epsilon", 1e-5)?);
        outputs.push(inverse_root_mean_square(&node.input(0)?, axis, epsilon)?.into());
    }
    Ok(outputs)
}

/// The simplified form does not take off the mean, and has no `beta`.
pub fn skip_layer_norm<'c>(node: &Node<'c, '_>, is_simplified: bool) -> Outputs<'c> {
    let element = node.input(0)?.element_type();
    node.input(1)?;
    let total = sum(node, &[1, if is_simplified { 3 } else { 4 }])?;
    let (scale, epsilon) = (at_least_f32(&node.input(2)?)?, node.float_or("epsilon", 1e-12)?);
    let (normalized, mean, inverse_deviation) = if is_simplified {
        let inverse = inverse_root_mean_square(&total, -1, epsilon)?;
        let zeros = node.graph().full(ElementType::F32, &inverse.sizes(), 0)?;
        (total.rms_norm().scale(&scale).epsilon(epsilon).call()?, zeros, inverse)
    } else {
        let (mean, inverse) = total.layer_norm_statistics(-1, epsilon)?;
        let norm = total.layer_norm().scale(&scale).epsilon(epsilon);
        (norm.maybe_bias(optional_f32(node, 3)?.as_ref()).call()?, mean, inverse)
    };
    several([normalized.cast(element)?, mean, inverse_deviation, total.cast(element)?])
}

pub fn embed_layer_norm<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (ids, words) = (node.input(0)?, node.input(2)?);
    let positions = match node.optional_input(8) {
        Some(positions) => node.input(3)?.gather(&positions, 0)?,
        None => node.input(3)?.narrow(0, 0, ids.size(1)?)?,
    };
    let mut total = at_least_f32(&words.gather(&ids, 0)?)?.add(at_least_f32(&positions)?)?;
    if let Some(segments) = node.optional_input(1) {
        total = total.add(at_least_f32(&node.input(4)?.gather(&segments, 0)?)?)?;
    }
    let (scale, bias) = (at_least_f32(&node.input(5)?)?, optional_f32(node, 6)?);
    let norm =
        total.layer_norm().scale(&scale).maybe_bias(bias.as_ref()).epsilon(node.float_or("epsilon", 1e-12)?);
    // It only says whether the second output is there.
    node.ignore(&["mask_index_type"]);
    let lengths = match node.optional_input(7) {
        Some(mask) => {
            mask.equal(1)?.cast(ElementType::I32)?.reduce_sum().axes(&[1]).keepdims(false).call()?
        }
        None => node.graph().full(ElementType::I32, &[ids.size(0)?], 0)?,
    };
    several([norm.call()?.cast(words.element_type())?, lengths, total.cast(words.element_type())?])
}

pub fn matmul<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let operand = |index: usize, name: &str| -> Result<_> {
        let tensor = node.input(index)?;
        let mut order: Vec<_> = (0..tensor.rank() as i64).collect();
        let rank = order.len();
        if node.is_set(&format!("transBatch{name}"))? {
            ensure!(rank > 2, "transBatch{name} needs an input of rank 3 or more");
            order[..rank - 1].rotate_left(1);
        }
        if node.is_set(&format!("trans{name}"))? && rank > 1 {
            order.swap(rank - 2, rank - 1);
        }
        Ok(tensor.transpose(&order)?)
    };
    let product = operand(0, "A")?.matmul(&operand(1, "B")?)?;
    one(node
        .float("alpha")?
        .filter(|&alpha| alpha != 1.0)
        .map_or(Ok(product.clone()), |alpha| product.mul(alpha)))
}
