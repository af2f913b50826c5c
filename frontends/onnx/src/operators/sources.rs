//! Operators that make values: constants, shapes and ranges.

use anyhow::{Context, ensure};
use melior_tosa::{ElementType, Size};

use super::{Outputs, one, several};
use crate::node::Node;

pub fn constant<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let graph = node.graph();
    let forms = [
        node.tensor("value")?.map(Ok),
        node.sparse_tensor("sparse_value")?.map(Ok),
        node.float("value_float")?.map(|value| graph.constant(&[], &[value])),
        node.int("value_int")?.map(|value| graph.constant(&[], &[value])),
        node.floats("value_floats")?.map(|values| graph.constant(&[values.len() as i64], values)),
        node.ints("value_ints")?.map(|values| graph.constant(&[values.len() as i64], values)),
    ];
    one(forms.into_iter().flatten().next().context("only constants of numbers are supported")?)
}

pub fn constant_of_shape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let value = node.tensor("value")?.map_or_else(|| node.graph().constant(&[], &[0.0f32]), Ok)?;
    one(value.reshape(&[])?.expand_to(&node.required_sizes(0)?))
}

pub fn shape<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let all = node.graph().tensor_of_wide_sizes(&node.required_value(0)?.tensor.sizes())?;
    one(all.slice().starts(&[node.int_or("start", 0)?]).ends(&[node.int_or("end", i64::MAX)?]).call())
}

pub fn size<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let count = node.required_value(0)?.tensor.sizes().into_iter().product();
    one(node.graph().tensor_of_wide_sizes(&[count])?.reshape(&[]))
}

pub fn eye_like<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let like = node.required_value(0)?;
    ensure!(like.tensor.rank() == 2, "its input must be a matrix, not {:?}", like.tensor);
    let element = node.element_type("dtype")?.unwrap_or(like.tensor.element_type());
    let diagonal = Size::from(node.int_or("k", 0)?.clamp(i32::MIN.into(), i32::MAX.into()));
    let all = node.graph().constant(&[], &[true])?.expand_to(&like.tensor.sizes())?;
    one(all.triu(diagonal)?.tril(diagonal)?.cast(element))
}

pub fn range<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // The work is in f32, whichever is asked for.
    node.ignore(&["stash_type"]);
    let element = node.input(0)?.element_type();
    let working = if element.is_float() && element.bits() < 32 { ElementType::F32 } else { element };
    let scalar = |index| -> anyhow::Result<_> { Ok(node.input(index)?.cast(working)?.reshape(&[])?) };
    let start = scalar(0)?;
    let step = node.required_scalar::<f64>(2)?;
    ensure!(step != 0.0, "its step is 0");
    let count = if element.is_float() {
        let steps = scalar(1)?.sub(&start)?.div(scalar(2)?)?.ceil()?;
        ensure!(steps.is_known(), "its length must follow from constants and sizes, and depends on data");
        steps.cast(ElementType::I64)?.as_sizes().context("its length is not known")?[0]
    } else {
        (node.size(1)? - node.size(0)?).div_ceil(node.size(2)?)
    };
    let offsets = node.graph().range(0, count.max(0), 1)?.cast(working)?.mul(scalar(2)?)?;
    let is_from_zero = start.as_sizes().is_some_and(|start| start[0] == 0);
    several([if is_from_zero { offsets } else { offsets.add(start)? }.cast(element)?])
}
