//! `RNN`, `GRU` and `LSTM`.

use anyhow::{Result, bail, ensure};
use melior_tosa::Tensor;
use melior_tosa::tensor::{Activation, Cell};

use super::{Outputs, several};
use crate::node::Node;

type Function<'c> = Box<dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>> + 'c>;

pub fn layer<'c>(node: &Node<'c, '_>, cell: Cell) -> Outputs<'c> {
    let directions = [("forward", &[false][..]), ("reverse", &[true]), ("bidirectional", &[false, true])];
    let directions = node.choice("direction", &directions)?.unwrap_or(&[false]);
    let is_batch_first = node.is_set("layout")?;
    let swapped = |tensor: Tensor<'c>| if is_batch_first { tensor.transpose(&[1, 0, 2]) } else { Ok(tensor) };
    let input = swapped(node.input(0)?)?;
    let weight = node.input(1)?;
    let recurrence = node.input(2)?;
    ensure!(
        weight.size(0)? == directions.len() as i64,
        "its weights are {weight:?}, for {} directions",
        directions.len()
    );
    let hidden = recurrence.size(-1)?;
    ensure!(
        node.int("hidden_size")?.is_none_or(|size| hidden == size || hidden.known().is_none()),
        "hidden_size is not {hidden}"
    );
    let functions = activations(node, cell, directions.len())?;
    let activations: Vec<_> = functions.iter().map(|function| Activation::new(function)).collect();
    let of_lstm = |index| if cell == Cell::Lstm { node.optional_input(index) } else { None };
    let initial = [node.optional_input(5), of_lstm(6)].map(|state| state.map(swapped).transpose());

    let mut results = Vec::new();
    for (index, (&reverse, activations)) in
        directions.iter().zip(activations.chunks(activations.len() / directions.len())).enumerate()
    {
        let own = |all: &Tensor<'c>| all.narrow(0, index, 1)?.squeeze(&[0]);
        let optional = |all: Option<Tensor<'c>>| all.as_ref().map(own).transpose();
        let biases = optional(node.optional_input(3))?.map(|both| both.split_evenly(0, 2)).transpose()?;
        let result = input
            .recurrent(cell)
            .weight(&own(&weight)?)
            .recurrence(&own(&recurrence)?)
            .maybe_bias(biases.as_ref().map(|both| &both[0]))
            .maybe_recurrence_bias(biases.as_ref().map(|both| &both[1]))
            .maybe_lengths(node.optional_input(4).as_ref())
            .maybe_initial_hidden(optional(initial[0].clone()?)?.as_ref())
            .maybe_initial_cell(optional(initial[1].clone()?)?.as_ref())
            .maybe_peepholes(optional(of_lstm(7))?.as_ref())
            .reverse(reverse)
            .activations(activations)
            .linear_before_reset(cell == Cell::Gru && node.is_set("linear_before_reset")?)
            .input_forget(cell == Cell::Lstm && node.is_set("input_forget")?)
            .call()?;
        results.push([result.outputs, result.hidden].into_iter().chain(result.cell).collect::<Vec<_>>());
    }
    let both_directions = |output: usize| {
        let axis = i64::from(output == 0);
        let parts = results
            .iter()
            .map(|result| result[output].unsqueeze(&[axis]))
            .collect::<melior_tosa::Result<Vec<_>>>()?;
        let joined = Tensor::concat(&parts.iter().collect::<Vec<_>>(), axis)?;
        if output == 0 && is_batch_first { joined.transpose(&[2, 0, 1, 3]) } else { swapped(joined) }
    };
    several((0..results[0].len()).map(both_directions).collect::<melior_tosa::Result<Vec<_>>>()?)
}

/// Those of one direction, then those of the other.
fn activations<'c>(node: &Node<'c, '_>, cell: Cell, directions: usize) -> Result<Vec<Function<'c>>> {
    let usual = match cell {
        Cell::Lstm => &["Sigmoid", "Tanh", "Tanh"][..],
        Cell::Gru => &["Sigmoid", "Tanh"],
        _ => &["Tanh"],
    };
    let mut names = node.strings("activations")?;
    if names.is_empty() {
        names = usual.repeat(directions);
    }
    ensure!(
        names.len() >= usual.len() * directions,
        "it has {} activations, and needs {}",
        names.len(),
        usual.len() * directions
    );
    let clip = node.float("clip")?;
    let mut alphas = node.floats("activation_alpha")?.unwrap_or_default().iter().copied();
    let mut betas = node.floats("activation_beta")?.unwrap_or_default().iter().copied();
    let mut functions = Vec::<Function>::new();
    for (index, name) in names.iter().take(usual.len() * directions).enumerate() {
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        let function: Function = match name.to_lowercase().as_str() {
            "sigmoid" => Box::new(Tensor::sigmoid),
            "tanh" => Box::new(Tensor::tanh),
            "relu" => Box::new(Tensor::relu),
            "softsign" => Box::new(Tensor::softsign),
            "softplus" => Box::new(Tensor::softplus),
            "leakyrelu" => with([alpha(0.01)], |x, [alpha]| x.leaky_relu(alpha)),
            "thresholdedrelu" => with([alpha(1.0)], |x, [alpha]| x.thresholded_relu(alpha)),
            "elu" => with([alpha(1.0)], |x, [alpha]| x.elu(alpha)),
            "affine" => with([alpha(1.0), beta(0.0)], |x, [alpha, beta]| x.mul(alpha)?.add(beta)),
            "scaledtanh" => with([alpha(1.0), beta(1.0)], |x, [alpha, beta]| x.mul(beta)?.tanh()?.mul(alpha)),
            "hardsigmoid" => with([alpha(0.2), beta(0.5)], |x, [alpha, beta]| x.hard_sigmoid(alpha, beta)),
            _ => bail!("the activation {name:?} is not supported"),
        };
        // Only the gates are clipped, and not an LSTM's cell on its way out.
        functions.push(match clip.filter(|_| index % usual.len() < 2) {
            Some(clip) => Box::new(move |x| function(&x.clamp(-clip, clip)?)),
            None => function,
        });
    }
    Ok(functions)
}

fn with<'c, const N: usize>(
    parameters: [f32; N],
    function: fn(&Tensor<'c>, [f32; N]) -> melior_tosa::Result<Tensor<'c>>,
) -> Function<'c> {
    Box::new(move |x| function(x, parameters))
}
