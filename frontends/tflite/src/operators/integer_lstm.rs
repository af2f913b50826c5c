//! The LSTM of 8-bit or 16-bit tensors, unrolled. As in LiteRT, its gates and its cell have 16 bits.

use anyhow::{Context, Result, ensure};
use melior_tosa::attributes::RoundingMode;
use melior_tosa::quantized::{Quantization, Quantized, Weight};
use melior_tosa::{ElementType, Tensor};

use super::lstm::{BIASES, CELL, HIDDEN, NORMS, PEEPHOLES, PROJECTION, RECURRENCES, WEIGHTS};
use super::state::variable;
use super::{Outputs, plain};
use crate::node::Node;

const MOST_STEPS: i64 = 4096;

/// The bits after the point of what a gate's function takes, and of what it gives.
const GATE_BITS: i32 = 12;
const SHARE_BITS: i32 = 15;

/// The gates' places in each group of inputs.
const INPUT: usize = 0;
const FORGET: usize = 1;
const CANDIDATE: usize = 2;
const OUTPUT: usize = 3;

struct Lstm<'c, 'a> {
    node: &'a Node<'c, 'a>,
    /// The gates that have weights, side by side in this order. Those of a sigmoid come first.
    gates: Vec<usize>,
    units: i64,
    recurrence: Weight<'c>,
    cell: Quantization,
    hidden: Quantization,
}

pub fn sequence<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    ensure!(
        !node.has(NORMS + FORGET) && !node.flag(5)?,
        "layer norms and diagonal weights are not supported"
    );
    let is_time_major = node.flag(3)?;
    let input = if is_time_major { node.real(0)? } else { node.real(0)?.transpose(&[1, 0, 2])? };
    let sizes: Option<Vec<_>> = input.sizes().into_iter().map(|size| size.known()).collect();
    let Some(&[steps, batch, _]) = sizes.as_deref() else {
        anyhow::bail!("in integers, it needs three known sizes")
    };
    ensure!(steps <= MOST_STEPS, "{steps} steps are beyond the limit of {MOST_STEPS}");

    let gates: Vec<_> =
        [INPUT, FORGET, OUTPUT, CANDIDATE].into_iter().filter(|gate| node.has(WEIGHTS + gate)).collect();
    let &[units, width] = &node.declaration(RECURRENCES + FORGET)?.shape[..] else {
        anyhow::bail!("its recurrent weights must be matrices")
    };
    ensure!(gates.ends_with(&[FORGET, OUTPUT, CANDIDATE]), "a gate has no weights");
    let [cell, hidden] = [CELL, HIDDEN].map(|state| node.declaration(state)?.quantization());
    let lstm = Lstm {
        node,
        recurrence: stacked(node, RECURRENCES, &gates, &[])?,
        gates,
        units,
        cell: cell?,
        hidden: hidden?,
    };

    // What the inputs add to the gates is one product for all steps.
    let biases = lstm.gates.iter().map(|gate| node.bias(BIASES + gate)?.context("a gate has no bias"));
    let bias = Tensor::concat(&biases.collect::<Result<Vec<_>>>()?, 0)?;
    let weight = stacked(node, WEIGHTS, &lstm.gates, &[2, 3])?;
    let rows = input
        .reshape_to(&[1.into(), 1.into(), (steps * batch).into(), (-1).into()])?
        .transpose(&[0, 3, 1, 2])?;
    let of_inputs = rows.conv().weight(&weight).bias(&bias).call()?;
    let of_inputs = of_inputs.requantize(fixed_point(GATE_BITS)?)?.transpose(&[0, 2, 3, 1])?;
    let of_inputs = of_inputs.reshape_to(&[(steps * batch).into(), (-1).into()])?;

    let variables = [variable(node, HIDDEN, &[batch, width])?, variable(node, CELL, &[batch, units])?];
    let mut state = [
        Quantized::new(&variables[0].read()?, lstm.hidden)?,
        Quantized::new(&variables[1].read()?, lstm.cell)?,
    ];
    let mut outputs = Vec::new();
    for step in 0..steps {
        state = lstm.step(&of_inputs.rearrange(|all, _| all.narrow(0, step * batch, batch))?, &state)?;
        outputs.push(state[0].levels()?);
    }
    for (variable, last) in variables.iter().zip(&state) {
        variable.write(&last.levels()?)?;
    }
    plain(Tensor::stack(&outputs, if is_time_major { 0 } else { 1 }))
}

impl<'c> Lstm<'c, '_> {
    fn step(
        &self,
        of_input: &Quantized<'c>,
        [hidden, cell]: &[Quantized<'c>; 2],
    ) -> Result<[Quantized<'c>; 2]> {
        let (gate, share) = (fixed_point(GATE_BITS)?, fixed_point(SHARE_BITS)?);
        // With twice the range, this term saturates only where the sum does.
        let of_hidden =
            hidden.fully_connected(&self.recurrence, None)?.requantize(fixed_point(GATE_BITS - 1)?)?;
        let sums = of_input.add(&of_hidden)?.requantize(gate)?;
        let columns = |all: &Quantized<'c>, first: usize, count: usize| {
            all.rearrange(|all, _| all.narrow(1, first as i64 * self.units, count as i64 * self.units))
        };
        let place = |wanted: usize| self.gates.iter().position(|&own| own == wanted);
        let sigmoid = |sums: &Quantized<'c>| sums.map(Tensor::sigmoid)?.requantize(share);
        // Without peepholes, one table serves all the sigmoids.
        let together = match self.node.has(PEEPHOLES + FORGET) {
            true => None,
            false => Some(sigmoid(&columns(&sums, 0, self.gates.len() - 1)?)?),
        };
        let opened = |own: usize, peephole: usize, cell: &Quantized<'c>| -> Result<_> {
            let place = place(own).context("a gate has no weights")?;
            if let Some(all) = &together {
                return Ok(columns(all, place, 1)?);
            }
            let peeped = cell.mul(&self.node.real(peephole)?)?.requantize(fixed_point(GATE_BITS - 1)?)?;
            Ok(sigmoid(&columns(&sums, place, 1)?.add(&peeped)?.requantize(gate)?)?)
        };
        let forget = opened(FORGET, PEEPHOLES + 1, cell)?;
        let input = match place(INPUT) {
            Some(_) => opened(INPUT, PEEPHOLES, cell)?,
            None => Quantized::new(&self.node.graph().constant(&[], &[i16::MAX])?, share)?
                .sub(&forget)?
                .requantize(share)?,
        };
        let candidate = columns(&sums, self.gates.len() - 1, 1)?.map(Tensor::tanh)?.requantize(share)?;
        let term = |left: &Quantized<'c>, right| left.mul(right)?.requantize(self.cell);
        let mut cell = term(&forget, cell)?.add(&term(&input, &candidate)?)?;
        if let Some(clip) = Some(f64::from(self.node.option(1, 0f32)?)).filter(|&clip| clip > 0.0) {
            cell = cell.clamp(-clip, clip)?;
        }
        let cell = cell.requantize(self.cell)?;
        // Beyond a gate's range, tanh is 1. Within it, one table is fine enough.
        let near = if self.cell.scale() > gate.scale() { cell.requantize(gate)? } else { cell.clone() };
        let squashed = near.map(Tensor::tanh)?.requantize(share)?;
        Ok([self.projected(&opened(OUTPUT, PEEPHOLES + 2, &cell)?.mul(&squashed)?)?, cell])
    }

    /// The fifth of the operator's intermediate tensors has the quantization before the projection.
    fn projected(&self, output: &Quantized<'c>) -> Result<Quantized<'c>> {
        let node = self.node;
        let stated = node
            .operator
            .intermediates
            .get(4)
            .map(|&index| node.scope.subgraph.tensors[index].quantization());
        let stated = stated.transpose()?.filter(|own| own.element_type() == self.hidden.element_type());
        let output = output.requantize(stated.unwrap_or(self.hidden))?;
        if !node.has(PROJECTION) {
            return Ok(output.reinterpret(self.hidden)?);
        }
        let bias = node.bias(PROJECTION + 1)?;
        let mut sums = output.fully_connected(&node.weight(PROJECTION, 0, &[0, 1])?, bias.as_ref())?;
        if let Some(clip) = Some(f64::from(node.option(2, 0f32)?)).filter(|&clip| clip > 0.0) {
            // LiteRT bounds the integers, as if the zero point were 0.
            let steps = (clip / self.hidden.scale()).trunc();
            let [least, greatest] =
                [-steps, steps].map(|end| (end - f64::from(self.hidden.zero_point())) * self.hidden.scale());
            sums = sums.clamp(least, greatest)?;
        }
        Ok(sums.requantize(self.hidden)?)
    }
}

fn fixed_point(bits: i32) -> Result<Quantization> {
    Ok(Quantization::new(ElementType::I16, 0.5f64.powi(bits), 0)?.with_rounding(RoundingMode::DoubleRound))
}

/// The matrices of all gates as one, with a scale for each row, and with `axes` more of size 1.
fn stacked<'c>(node: &Node<'c, '_>, first: usize, gates: &[usize], axes: &[i64]) -> Result<Weight<'c>> {
    let (mut parts, mut scales) = (Vec::new(), Vec::new());
    for gate in gates {
        let part = node.raw(first + gate)?;
        let rows = part.size(0)?.known().context("its weights must have known sizes")?;
        scales.extend(std::iter::repeat_n(
            node.declaration(first + gate)?.quantization()?.scale(),
            rows as usize,
        ));
        parts.push(part);
    }
    Ok(Weight::new(&Tensor::concat(&parts, 0)?.unsqueeze(axes)?, &scales, &[0])?)
}
