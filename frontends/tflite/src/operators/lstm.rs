//! The LSTM over a sequence, whose state lasts from one run to the next.

use anyhow::{Result, bail, ensure};
use melior_tosa::Tensor;
use melior_tosa::tensor::{Activation, Cell};

use super::state::variable;
use super::{Outputs, plain};
use crate::node::Node;

// Each group of inputs is for the input, forget, cell and output gates.
pub const WEIGHTS: usize = 1;
pub const RECURRENCES: usize = 5;
pub const BIASES: usize = 12;
// These three are for the input, forget and output gates.
pub const PEEPHOLES: usize = 9;
pub const PROJECTION: usize = 16;
pub const HIDDEN: usize = 18;
pub const CELL: usize = 19;
/// One for each gate.
pub const NORMS: usize = 20;

pub fn sequence<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    if node.is_quantized(0)? {
        return super::integer_lstm::sequence(node);
    }
    ensure!(
        !node.has(PROJECTION) && !node.has(NORMS + 1) && !node.flag(5)?,
        "a projection, layer norms and diagonal weights are not supported"
    );
    // Without an input gate, it is 1 less the forget gate, and so has the negated weights.
    let stacked = |inputs: &[usize], forget: usize| -> Result<_> {
        let part = |&input: &usize| {
            if node.has(input) { node.floats(input) } else { Ok(node.floats(forget)?.neg()?) }
        };
        Ok(Tensor::concat(
            &inputs.iter().map(part).collect::<Result<Vec<_>>>()?.iter().collect::<Vec<_>>(),
            0,
        )?)
    };
    let gates = |first: usize| stacked(&[first, first + 3, first + 1, first + 2], first + 1);
    let peepholes = node
        .has(PEEPHOLES + 1)
        .then(|| stacked(&[PEEPHOLES, PEEPHOLES + 2, PEEPHOLES + 1], PEEPHOLES + 1))
        .transpose()?;
    let is_time_major = node.flag(3)?;
    let swapped = |tensor: Tensor<'c>| if is_time_major { Ok(tensor) } else { tensor.transpose(&[1, 0, 2]) };
    let input = swapped(node.tensor(0)?)?;
    let recurrence = gates(RECURRENCES)?;
    let shape = [input.size(1)?, recurrence.size(-1)?].map(|size| size.known().unwrap_or(1));
    let (hidden, cell) = (variable(node, HIDDEN, &shape)?, variable(node, CELL, &shape)?);
    let squash = match node.option(0, 0u8)? {
        0 => |x: &Tensor<'c>| Ok(x.clone()),
        1 => Tensor::relu,
        3 => |x: &Tensor<'c>| x.clamp(0, 6),
        4 => Tensor::tanh,
        other => bail!("its activation {other} is not supported"),
    };
    let result = input
        .recurrent(Cell::Lstm)
        .weight(&gates(WEIGHTS)?)
        .recurrence(&recurrence)
        .bias(&gates(BIASES)?)
        .maybe_peepholes(peepholes.as_ref())
        .initial_hidden(&hidden.read()?)
        .initial_cell(&cell.read()?)
        .activations(&[Activation::new(&Tensor::sigmoid), Activation::new(&squash), Activation::new(&squash)])
        .maybe_cell_clip(Some(node.option(1, 0f32)?).filter(|&clip| clip > 0.0))
        .call()?;
    hidden.write(&result.hidden)?;
    result.cell.map(|last| cell.write(&last)).transpose()?;
    plain(swapped(result.outputs))
}
