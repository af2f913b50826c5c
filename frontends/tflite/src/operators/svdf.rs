//! SVDF: a filter over the features of each step, and then one over the last steps.

use anyhow::{Context, Result, ensure};
use melior_tosa::{ElementType, Tensor};

use super::arithmetic::activated;
use super::state::variable;
use super::{Outputs, plain};
use crate::node::{Node, Value};

const FEATURE_WEIGHTS: usize = 1;
const TIME_WEIGHTS: usize = 2;
const BIAS: usize = 3;
const STATE: usize = 4;

pub fn filter<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (rank, &[filters, steps]) = (node.int(0)?, &node.declaration(TIME_WEIGHTS)?.shape[..]) else {
        anyhow::bail!("its time weights must be a matrix")
    };
    ensure!(rank > 0 && filters % rank == 0 && steps > 0, "its rank {rank} does not fit {filters} filters");
    let batch = node.sizes(0)?.first().and_then(|size| size.known()).context("its batch must be known")?;
    let state = variable(node, STATE, &[batch, filters, steps])?;
    // The newest step comes last. Each unit sums `rank` filters.
    let sums = |newest: Tensor<'c>, weights: &dyn Fn(&Tensor<'c>) -> Result<Tensor<'c>>| -> Result<_> {
        let parts = [state.read()?.narrow(2, 1, steps - 1)?, newest.reshape(&[batch, filters, 1])?];
        let history = Tensor::concat(&parts, 2)?;
        state.write(&history)?;
        let terms = weights(&history)?.reshape(&[batch, filters / rank, rank * steps])?;
        let sums = terms.reduce_sum().axes(&[2]).keepdims(false).call()?;
        Ok(node.bias(BIAS)?.map_or(Ok(sums.clone()), |bias| sums.add(bias))?)
    };
    let input = match node.value(0)? {
        Value::Real(input) => input,
        Value::Plain(input) => {
            let newest = input.fully_connected().weight(&node.floats(FEATURE_WEIGHTS)?).call()?;
            let weighted =
                |history: &Tensor<'c>| Ok(history.mul(node.floats(TIME_WEIGHTS)?.unsqueeze(&[0])?)?);
            return activated(node, 1, Value::Plain(sums(newest, &weighted)?));
        }
    };
    let [kept, timed] = [STATE, TIME_WEIGHTS].map(|input| node.declaration(input)?.quantization());
    let (kept, timed, target) = (kept?, timed?, node.output().quantization()?);
    let weight = node.weight(FEATURE_WEIGHTS, 0, &[0, 1])?;
    let newest = input.fully_connected(&weight, None)?.requantize(kept)?;
    let weighted = |history: &Tensor<'c>| {
        let builder = history.rescale().scale(&[1.0]).input_zero_point(kept.zero_point());
        let weights = node.raw(TIME_WEIGHTS)?.cast(ElementType::I32)?.unsqueeze(&[0])?;
        Ok(builder.output_type(ElementType::I32).call()?.mul(weights)?)
    };
    // LiteRT leaves its ReLU to the output's range.
    let (sums, factor) =
        (sums(newest.levels()?, &weighted)?, [kept.scale() * timed.scale() / target.scale()]);
    let builder =
        sums.rescale().scale(&factor).output_type(target.element_type()).rounding_mode(target.rounding());
    plain(builder.output_zero_point(target.zero_point()).call())
}
