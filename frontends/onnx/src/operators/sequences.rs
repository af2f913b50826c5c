//! Sequences whose length is known, as exporters write `unbind`, `chunk` and `split`.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{ElementType, Tensor};

use super::{Outputs, one};
use crate::converter::needs_sizes;
use crate::node::Node;
use crate::scope::{Form, Value};

/// Each item is an op, so a short model could otherwise stand for more than memory holds.
const MOST_ITEMS: i64 = 1 << 16;

fn sequence<'c>(node: &Node<'c, '_>, items: Vec<Tensor<'c>>) -> Outputs<'c> {
    let length = node.graph().constant(&[], &[items.len() as i64])?;
    Ok(vec![Value { form: Form::Sequence(items.into()), ..length.into() }])
}

fn items<'n, 'c>(node: &'n Node<'c, '_>) -> Result<&'n [Tensor<'c>]> {
    let Form::Sequence(items) = &node.required_value(0)?.form else { bail!("its input is no sequence") };
    Ok(items)
}

pub fn construct<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    sequence(node, node.all_inputs()?)
}

pub fn split<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, axis, keeps_axis) =
        (node.input(0)?, node.int_or("axis", 0)?, node.int_or("keepdims", 1)? != 0);
    let given = node.optional_input(1);
    if given.as_ref().is_some_and(|sizes| sizes.rank() > 0) {
        return sequence(node, input.split_by(axis, &node.required_sizes(1)?)?);
    }
    let step = node.scalar::<i64>(1)?.unwrap_or(1);
    let size = input.size(axis)?.known().ok_or_else(|| needs_sizes("the length of the sequence"))?;
    ensure!(step > 0, "split is {step}, and must be positive");
    ensure!(size / step <= MOST_ITEMS, "the sequence is longer than the limit of {MOST_ITEMS}");
    let sizes: Vec<_> = (0..size).step_by(step as usize).map(|start| step.min(size - start)).collect();
    let item =
        |part: Tensor<'c>| if keeps_axis || given.is_some() { Ok(part) } else { part.squeeze(&[axis]) };
    sequence(node, input.split(axis, &sizes)?.into_iter().map(item).collect::<Result<_, _>>()?)
}

pub fn at<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (items, position) = (items(node)?, node.required_scalar::<i64>(1)?);
    let index = if position < 0 { position + items.len() as i64 } else { position };
    let item = usize::try_from(index).ok().and_then(|index| items.get(index));
    one(Ok(item
        .with_context(|| format!("position {position} is outside a sequence of {}", items.len()))?
        .clone()))
}

pub fn length<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node.graph().full(ElementType::I64, &[], items(node)?.len() as i64))
}

pub fn concat<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let axis = node.int("axis")?.context("axis is missing")?;
    one(if node.is_set("new_axis")? {
        Tensor::stack(items(node)?, axis)
    } else {
        Tensor::concat(items(node)?, axis)
    })
}
