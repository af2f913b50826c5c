//! Scatters, masks and searches.

use anyhow::{Result, ensure};
use melior_tosa::tensor::Reduction;
use melior_tosa::{ElementType, Size, sizes};

use super::{Outputs, one, several};
use crate::node::Node;

fn reduction(node: &Node) -> Result<Option<Reduction>> {
    use Reduction::*;
    let cases = [
        ("none", None),
        ("add", Some(Sum)),
        ("mul", Some(Product)),
        ("max", Some(Max)),
        ("min", Some(Min)),
        ("mean", Some(Mean)),
    ];
    Ok(node.choice("reduction", &cases)?.flatten())
}

pub fn scatter_elements<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, indices, updates) = (node.input(0)?, node.input(1)?, node.input(2)?);
    one(input
        .scatter_elements()
        .indices(&indices)
        .updates(&updates)
        .maybe_axis(node.int("axis")?)
        .maybe_reduction(reduction(node)?)
        .call())
}

pub fn scatter_nd<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .scatter_nd()
        .indices(&node.input(1)?)
        .updates(&node.input(2)?)
        .maybe_reduction(reduction(node)?)
        .call())
}

/// `size` along `axis`, and 1 elsewhere.
pub fn along(rank: usize, axis: i64, size: Size) -> Vec<Size> {
    (0..rank as i64).map(|own| if own == axis.rem_euclid(rank as i64) { size } else { 1.into() }).collect()
}

pub fn tensor_scatter<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let cache = node.input(0)?;
    let update = node.input(1)?;
    let axis = node.int_or("axis", -2)?;
    let rank = update.rank();
    let length = update.size(axis)?;
    let mut positions = node.graph().range(0, length, 1)?.reshape_to(&along(rank, axis, length))?;
    if let Some(starts) = node.optional_input(2) {
        positions =
            positions.add(starts.cast(ElementType::I32)?.reshape_to(&along(rank, 0, update.size(0)?))?)?;
    }
    if node.choice("mode", &[("linear", false), ("circular", true)])? == Some(true) {
        positions = positions.modulo(cache.size(axis)?)?;
    }
    one(cache
        .scatter_elements()
        .indices(&positions.expand_to(&update.sizes())?)
        .updates(&update)
        .axis(axis)
        .call())
}

pub fn one_hot<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (indices, values) = (node.input(0)?, node.input(2)?);
    ensure!(values.shape() == [2], "its values must be two, not {values:?}");
    let mut indices =
        if indices.element_type().is_float() { indices.cast(ElementType::I32)? } else { indices };
    let depth = node.size(1)?;
    if node.opset() < 11 {
        // A negative index was out of range then.
        indices = indices.greater_or_equal(0)?.select(&indices, depth)?;
    }
    let value = |index| values.narrow(0, index, 1)?.reshape(&[]);
    one(indices.one_hot(depth, node.int_or("axis", -1)?)?.select(&value(1)?, value(0)?))
}

pub fn trilu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let diagonal = match node.optional_input(1) {
        Some(diagonal) => diagonal.clamp(i32::MIN, i32::MAX)?.cast(ElementType::I32)?.reshape(&[])?,
        None => node.graph().tensor_of_sizes(&sizes![0])?,
    };
    one(if node.flag("upper")? == Some(false) { input.tril(diagonal) } else { input.triu(diagonal) })
}

pub fn top_k<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // The results are always sorted.
    node.ignore(&["sorted"]);
    let count = node.int("k")?.map_or_else(|| node.size(1), |count| Ok(count.into()))?;
    let best = node
        .input(0)?
        .top_k(count)
        .maybe_axis(node.int("axis")?)
        .maybe_largest(node.flag("largest")?)
        .call()?;
    several([best.values, best.positions.cast(ElementType::I64)?])
}

pub fn reverse_sequence<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node.input(0)?.reverse_sequence(
        &node.input(1)?,
        node.int_or("time_axis", 0)?,
        node.int_or("batch_axis", 1)?,
    ))
}
