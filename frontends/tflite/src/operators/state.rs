//! The operators on variables.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{Size, Tensor};

use super::{Outputs, plain};
use crate::converter::Held;
use crate::model::Declaration;
use crate::node::Node;
use crate::planes::Planes;
use crate::variables::Handle;

pub fn handle<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    Ok(vec![Held::Resource(Handle { container: node.text(0)?.to_owned(), name: node.text(1)?.to_owned() })])
}

fn handle_of(node: &Node) -> Result<Handle> {
    let Held::Resource(handle) = node.held(0)? else { bail!("its first input must be a variable's handle") };
    Ok(handle)
}

pub fn read<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let unset = || zeros(node, node.output(), &node.output().shape);
    plain(Ok(node.scope.converter.variables.read(&handle_of(node)?, &unset)?))
}

pub fn assign<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let value = node.raw(1)?;
    let shape = value.sizes().into_iter().map(Size::known).collect::<Option<Vec<_>>>();
    let unset =
        || zeros(node, node.declaration(1)?, shape.as_ref().context("a variable's sizes must be known")?);
    node.scope.converter.variables.write(&handle_of(node)?, &value, &unset)?;
    Ok(Vec::new())
}

/// What its subgraph assigns becomes the variables' first values.
pub fn call_once<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (subgraph, is_initializing) =
        (node.scope.inner(node.count(0)?)?, &node.scope.converter.variables.is_initializing);
    let before = is_initializing.replace(true);
    let outcome = subgraph.call(&[]);
    is_initializing.set(before);
    outcome
}

/// An input that the operator itself keeps from one run to the next.
pub fn variable<'c>(node: &Node<'c, '_>, input: usize, shape: &[i64]) -> Result<Planes<'c>> {
    let declaration = node.declaration(input)?;
    ensure!(declaration.is_variable, "its input {input} must be a variable");
    ensure!(node.scope.depth == 0, "an operator with a state of its own is not supported in a subgraph");
    let name = format!("state_{}", node.operator.inputs[input].unwrap_or_default());
    Planes::new(&name, &zeros(node, declaration, shape)?)
}

/// A quantized tensor has its zero point.
fn zeros<'c>(node: &Node<'c, '_>, declaration: &Declaration, shape: &[i64]) -> Result<Tensor<'c>> {
    let zero = declaration.zero_points.first().filter(|_| declaration.is_quantized()).map_or(0, |&zero| zero);
    Ok(node.graph().constant(&[], &[zero])?.cast(declaration.element_type()?)?.expand(shape)?)
}
