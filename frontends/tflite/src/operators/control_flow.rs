//! The operators that run subgraphs.

use anyhow::{Context, Result, ensure};
use melior_tosa::{ElementType, Tensor};
use tosa_frontend::problems::library_error;

use super::Outputs;
use crate::converter::{Held, Scope};
use crate::node::Node;

/// Up to this many passes, a loop of known length is unrolled, because NPU tools take no loops.
const SHORT: usize = 256;

/// Any composite is the subgraph that it is decomposed into.
pub fn composite<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    node.scope.inner(node.count(1)?)?.call(&node.arguments()?)
}

pub fn branch<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (condition, arguments) = (node.tensor(0)?, node.arguments()?);
    let side = |field| node.scope.inner(node.count(field)?)?.call(&arguments[1..]);
    if let Some(holds) = known(&condition) {
        return side(if holds { 0 } else { 1 });
    }
    let tensors = |field| side(field).and_then(|results| results.into_iter().map(Held::plain).collect());
    let results = node.graph().cond(
        &condition,
        || tensors(0).map_err(library_error),
        || tensors(1).map_err(library_error),
    )?;
    Ok(results.into_iter().map(Held::Plain).collect())
}

pub fn repeat<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (test, body) = (node.scope.inner(node.count(0)?)?, node.scope.inner(node.count(1)?)?);
    let first = node.arguments()?;
    let (test_writes, body_writes) = (writes(&test), writes(&body));
    let mut state = first.clone();
    for passes in 0.. {
        // A test that writes a variable must not be converted only to see what it gives.
        let holds = if test_writes { None } else { known(&condition(&test, &state)?) };
        match holds {
            Some(false) => break,
            None => return as_loop(node, &state),
            // A body that slices by its counter can only be unrolled.
            Some(true) if passes == SHORT => {
                if let Ok(last) = as_loop(node, if body_writes { &state } else { &first }) {
                    return Ok(last);
                }
            }
            Some(true) => {}
        }
        state = body.call(&state)?;
    }
    Ok(state)
}

fn as_loop<'c>(node: &Node<'c, '_>, first: &[Held<'c>]) -> Outputs<'c> {
    let is_carried = |value: &Held| !matches!(value, Held::Resource(_));
    let carried = |state: &[Held<'c>]| -> Result<Vec<_>> {
        ensure!(state.len() == first.len(), "its body gives {} values for {}", state.len(), first.len());
        state.iter().filter(|own| is_carried(own)).cloned().map(Held::plain).collect()
    };
    // A handle is the same in every pass.
    let whole = |tensors: &[Tensor<'c>]| -> Vec<_> {
        let mut tensors = tensors.iter().cloned().map(Held::Plain);
        first
            .iter()
            .filter_map(|own| if is_carried(own) { tensors.next() } else { Some(own.clone()) })
            .collect()
    };
    let subgraph = |field| node.scope.inner(node.count(field)?);
    let last = node.graph().while_loop(
        &carried(first)?.iter().collect::<Vec<_>>(),
        |state| subgraph(0).and_then(|test| condition(&test, &whole(state))).map_err(library_error),
        |state| subgraph(1).and_then(|body| carried(&body.call(&whole(state))?)).map_err(library_error),
    )?;
    Ok(whole(&last))
}

fn condition<'c>(test: &Scope<'c, '_>, state: &[Held<'c>]) -> Result<Tensor<'c>> {
    test.call(state)?.pop().context("its condition gives nothing")?.plain()
}

/// Whether a subgraph may change a variable.
fn writes(scope: &Scope) -> bool {
    let may_write = |name: &str| super::is_only_for_effects(name) || name == "STABLEHLO_COMPOSITE";
    scope.subgraph.operators.iter().any(|operator| may_write(&operator.name))
}

fn known(condition: &Tensor) -> Option<bool> {
    let flags = condition.as_constant().filter(|known| known.element_type() == ElementType::Bool)?;
    if let [holds] = flags.to_vec().ok()?[..] { Some(holds) } else { None }
}
