//! Losses, as a model computes them when it is evaluated.

use anyhow::Result;
use melior_tosa::{ElementType, Size, Tensor};

use super::maths::at_least_f32;
use super::{Outputs, several};
use crate::node::Node;

#[derive(Clone, Copy)]
enum Total {
    Each,
    Sum,
    Mean,
}

pub fn cross_entropy<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let scores = node.input(0)?;
    let logarithms = at_least_f32(&scores)?.log_softmax(1)?;
    several([likelihood(node, &logarithms)?, logarithms.cast(scores.element_type())?])
}

pub fn likelihood<'c>(node: &Node<'c, '_>, logarithms: &Tensor<'c>) -> Result<Tensor<'c>> {
    let targets = node.input(1)?;
    let counts = match node.int("ignore_index")? {
        Some(ignored) => targets.equal(Size::from(ignored))?.not()?,
        None => targets.equal(&targets)?,
    };
    let classes = counts.select(&targets, 0)?;
    let picked = at_least_f32(&logarithms.gather_elements(&classes.unsqueeze(&[1])?, 1)?.squeeze(&[1])?)?;
    let weights = match node.optional_input(2) {
        Some(weights) => counts.select(&at_least_f32(&weights.gather(&classes, 0)?)?, 0)?,
        None => counts.cast(ElementType::F32)?,
    };
    let losses = counts.select(&picked.neg()?.mul(&weights)?, 0)?;
    let sum = |terms: &Tensor<'c>| terms.reduce_sum().keepdims(false).call();
    let total = match node
        .choice("reduction", &[("none", Total::Each), ("sum", Total::Sum), ("mean", Total::Mean)])?
    {
        Some(Total::Each) => losses,
        Some(Total::Sum) => sum(&losses)?,
        Some(Total::Mean) | None => sum(&losses)?.div(sum(&weights)?)?,
    };
    Ok(total.cast(node.input(0)?.element_type())?)
}
