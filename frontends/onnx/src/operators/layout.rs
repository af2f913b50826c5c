//! Constants, shapes and data movement.

use anyhow::{Context, ensure};
use melior_tosa::Tensor;
use melior_tosa::tensor::{DepthToSpaceMode, PadMode};
use melior_tosa::types::DYNAMIC;

use super::{Outputs, one};
use crate::node::Node;

pub fn constant<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let graph = node.graph;
    let floats = node.attribute("value_floats").map(|attribute| &attribute.floats);
    let value = (node.tensor("value")?.map(Ok))
        .or(node.float("value_float").map(|value| graph.constant(&[], &[value])))
        .or(node.int("value_int").map(|value| graph.constant(&[], &[value])))
        .or(floats.map(|values| graph.constant(&[values.len() as i64], values)))
        .or(node.ints("value_ints").map(|values| graph.constant(&[values.len() as i64], values)));
    one(value.context("only dense constants of numbers are supported")?)
}

pub fn constant_of_shape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let value = node.tensor("value")?.map_or_else(|| node.graph.constant(&[], &[0.0f32]), Ok)?;
    one(value.reshape(&[])?.expand(&node.required(0)?))
}

pub fn shape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let all = node.graph.constant(&[input.rank() as i64], input.shape())?;
    let sizes = all
        .slice()
        .starts(&[node.int("start").unwrap_or(0)])
        .ends(&[node.int("end").unwrap_or(i64::MAX)])
        .call()?;
    let known = sizes.as_constant().context("a slice of a constant is one")?.to_vec::<i64>()?;
    ensure!(!known.contains(&DYNAMIC), "the sizes of {input:?} must be known");
    Ok(vec![sizes])
}

pub fn reshape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let shape = node.required(1)?;
    ensure!(!(node.flag("allowzero").unwrap_or(false) && shape.contains(&0)), "TOSA has no empty tensors");
    one(node.input(0)?.reshape(&shape))
}

pub fn transpose<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    one(input.transpose(node.ints("perm").unwrap_or(&(0..input.rank() as i64).rev().collect::<Vec<_>>())))
}

pub fn concat<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(Tensor::concat(
        &node.all_inputs()?.iter().collect::<Vec<_>>(),
        node.int("axis").context("axis is missing")?,
    ))
}

pub fn split<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, axis, count) = (node.input(0)?, node.int("axis").unwrap_or(0), node.count("num_outputs")?);
    Ok(match node.list("split", 1)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => input.split(axis, &sizes)?,
        None => input.split_evenly(axis, count.unwrap_or(node.output_count()))?,
    })
}

pub fn slice<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (starts, ends, axes, steps) = (node.required(1)?, node.required(2)?, node.known(3)?, node.known(4)?);
    one(node
        .input(0)?
        .slice()
        .starts(&starts)
        .ends(&ends)
        .maybe_axes(axes.as_deref())
        .maybe_steps(steps.as_deref())
        .call())
}

pub fn pad<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let modes = [
        ("constant", PadMode::Constant),
        ("edge", PadMode::Edge),
        ("reflect", PadMode::Reflect),
        ("wrap", PadMode::Wrap),
    ];
    let (pads, value, axes) = (node.required(1)?, node.optional_input(2)?, node.known(3)?);
    one(node
        .input(0)?
        .pad()
        .pads(&pads)
        .maybe_mode(node.choice("mode", &modes)?)
        .maybe_constant_value(value.as_ref())
        .maybe_axes(axes.as_deref())
        .call())
}

pub fn depth_to_space<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let mode = node.choice("mode", &[("DCR", DepthToSpaceMode::Dcr), ("CRD", DepthToSpaceMode::Crd)])?;
    one(node
        .input(0)?
        .depth_to_space(node.count("blocksize")?.context("blocksize is missing")?, mode.unwrap_or_default()))
}
