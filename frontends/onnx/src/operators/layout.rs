//! Data movement.

use anyhow::{Context, ensure};
use melior_tosa::tensor::{DepthToSpaceMode, PadMode};
use melior_tosa::{Size, Tensor};

use super::{Outputs, one, several};
use crate::node::Node;

pub fn reshape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let mut sizes = node.required_sizes(1)?;
    if !node.is_set("allowzero")? {
        for (axis, size) in (0..).zip(&mut sizes).filter(|(_, size)| **size == 0) {
            *size = input.size(axis)?;
        }
    }
    one(input.reshape_to(&sizes))
}

pub fn squeeze<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node.input(0)?.squeeze(&node.list("axes", 1)?.unwrap_or_default()))
}

pub fn permutation(node: &Node, rank: usize) -> anyhow::Result<Vec<i64>> {
    Ok(node.ints("perm")?.map_or_else(|| (0..rank as i64).rev().collect(), <[i64]>::to_vec))
}

pub fn transpose<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    one(input.transpose(&permutation(node, input.rank())?))
}

pub fn concat<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(Tensor::concat(
        &node.all_inputs()?.iter().collect::<Vec<_>>(),
        node.int("axis")?.context("axis is missing")?,
    ))
}

pub fn split<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let axis = node.int_or("axis", 0)?;
    let count = node.count("num_outputs")?;
    several(match node.size_list("split", 1)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => input.split_by(axis, &sizes)?,
        None => input.split_evenly(axis, count.unwrap_or(node.proto.outputs.len()))?,
    })
}

pub fn slice<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let starts = node.size_list("starts", 1)?.context("starts is missing")?;
    let ends = node.size_list("ends", 2)?.context("ends is missing")?;
    let axes = node.list("axes", 3)?;
    let steps = node.known(4)?;
    one(node
        .input(0)?
        .slice_by()
        .starts(&starts)
        .ends(&ends)
        .maybe_axes(axes.as_deref())
        .maybe_steps(steps.as_deref())
        .call())
}

pub const PAD_MODES: [(&str, PadMode); 4] = [
    ("constant", PadMode::Constant),
    ("edge", PadMode::Edge),
    ("reflect", PadMode::Reflect),
    ("wrap", PadMode::Wrap),
];

pub fn pad<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let axes = node.known(3)?;
    let value = match node.float("value")? {
        Some(value) => Some(node.graph().constant(&[], &[value])?.cast(input.element_type())?),
        None => node.optional_input(2).filter(|value| !value.shape().contains(&0)),
    };
    one(input
        .pad_by()
        .pads(&node.size_list("pads", 1)?.context("pads is missing")?)
        .maybe_mode(node.choice("mode", &PAD_MODES)?)
        .maybe_constant_value(value.as_ref())
        .maybe_axes(axes.as_deref())
        .call())
}

pub fn center_crop_pad<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let sizes = node.required_sizes(1)?;
    let axes = node.ints("axes")?.map_or_else(|| (0..input.rank() as i64).collect(), <[i64]>::to_vec);
    ensure!(axes.len() == sizes.len(), "there are {} sizes for {} axes", sizes.len(), axes.len());
    let growth = axes.iter().zip(sizes).map(|(&axis, size)| Ok(size - input.size(axis)?));
    let growth = growth.collect::<anyhow::Result<Vec<Size>>>()?;
    let before = |total: Size| total.max(0) / 2 - (-total).max(0) / 2;
    let pads: Vec<_> = growth
        .iter()
        .map(|&total| before(total))
        .chain(growth.iter().map(|&total| total - before(total)))
        .collect();
    one(input.pad_by().pads(&pads).axes(&axes).call())
}

pub fn blocks<'c>(
    node: &Node<'c, '_>,
    call: fn(&Tensor<'c>, usize, DepthToSpaceMode) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    let mode = node.choice("mode", &[("DCR", DepthToSpaceMode::Dcr), ("CRD", DepthToSpaceMode::Crd)])?;
    one(call(&node.input(0)?, node.required_count("blocksize")?, mode.unwrap_or_default()))
}
