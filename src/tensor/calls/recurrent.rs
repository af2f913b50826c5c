//! RNN, GRU and LSTM.

use std::fmt;

use bon::bon;

use crate::error::ensure;
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, sizes};

/// The kind of a [`Tensor::recurrent`] layer, which says how many gates its weights hold, and in which order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cell {
    /// One gate, with `tanh`.
    Rnn,
    /// Update, reset and candidate, with `sigmoid` and `tanh`.
    Gru,
    /// Input, output, forget and candidate, with `sigmoid`, `tanh`, and `tanh` on the way out.
    Lstm,
}

/// A function that a [`Cell`] applies in place of one of its own.
#[derive(Clone, Copy)]
pub struct Activation<'a, 'c>(&'a dyn Fn(&Tensor<'c>) -> Result<Tensor<'c>>);

impl<'a, 'c> Activation<'a, 'c> {
    /// Wraps a function of `F32` tensors.
    pub fn new(function: &'a dyn Fn(&Tensor<'c>) -> Result<Tensor<'c>>) -> Self {
        Self(function)
    }
}

impl fmt::Debug for Activation<'_, '_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Activation")
    }
}

/// The result of [`Tensor::recurrent`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Recurrence<'c> {
    /// The hidden state after each step, as `[steps, batch, hidden]`.
    pub outputs: Tensor<'c>,
    /// The last hidden state, as `[batch, hidden]`.
    pub hidden: Tensor<'c>,
    /// The last cell state of an LSTM.
    pub cell: Option<Tensor<'c>>,
}

/// What each step needs, in f32.
struct Layer<'a, 'c> {
    /// As `[hidden, gates * hidden]`.
    recurrence: Tensor<'c>,
    recurrence_bias: Option<Tensor<'c>>,
    peepholes: Option<Vec<Tensor<'c>>>,
    activations: &'a [Activation<'a, 'c>],
    linear_before_reset: bool,
    input_forget: bool,
    cell_clip: Option<f32>,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Runs a recurrent layer over `[steps, batch, inputs]`, in one direction. See
    /// [`Graph::scan`](crate::Graph::scan) for the loop.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 1, 1], &[1.0, -1.0]);"
        "let ones = graph.constant(&[4, 1], &[1.0f32; 4])?;"
        "let lstm = x.recurrent(Cell::Lstm).weight(&ones).recurrence(&ones).call()?;"
        "assert_eq!(values(&lstm.outputs), [0.37, 0.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn recurrent<'a>(
        &'a self,
        #[builder(start_fn)] cell: Cell,
        /// `[gates * hidden, inputs]`.
        weight: &'a Self,
        /// `[gates * hidden, hidden]`.
        recurrence: &'a Self,
        /// `[gates * hidden]`, added to the product with `weight`.
        bias: Option<&'a Self>,
        /// The same for the product with `recurrence`.
        recurrence_bias: Option<&'a Self>,
        /// `[batch, hidden]`; zeros by default.
        initial_hidden: Option<&'a Self>,
        /// The same for an LSTM's cell.
        initial_cell: Option<&'a Self>,
        /// `[3 * hidden]`: how much of an LSTM's cell its input, output and forget gates see.
        peepholes: Option<&'a Self>,
        /// How many steps each sequence has. Later ones keep the state, and give zeros.
        lengths: Option<&'a Self>,
        /// Whether it runs from the last step to the first.
        #[builder(default)]
        reverse: bool,
        /// The cell's functions, in the order that [`Cell`] names them.
        #[builder(default)]
        activations: &'a [Activation<'a, 'c>],
        /// Whether a GRU resets the product with `recurrence`, as PyTorch's does, and not the state.
        #[builder(default)]
        linear_before_reset: bool,
        /// Whether an LSTM forgets as much as it takes in.
        #[builder(default)]
        input_forget: bool,
        /// Keeps an LSTM's cell within this of 0.
        cell_clip: Option<f32>,
    ) -> Result<Recurrence<'c>> {
        let others = [
            Some(weight),
            Some(recurrence),
            bias,
            recurrence_bias,
            initial_hidden,
            initial_cell,
            peepholes,
            lengths,
        ];
        self.call("recurrent", &others, || {
            self.require_float()?;
            ensure!(self.rank() == 3, "the input must be [steps, batch, inputs], not {}", self.shown());
            let is_for_lstm = initial_cell.or(peepholes).is_some() || input_forget || cell_clip.is_some();
            ensure!(
                cell == Cell::Lstm || !is_for_lstm,
                "only an LSTM has a cell, peepholes and a forget gate"
            );
            ensure!(cell == Cell::Gru || !linear_before_reset, "only a GRU has a reset gate");
            ensure!(cell_clip.is_none_or(|clip| clip > 0.0), "cell_clip must be positive");
            let functions = cell.functions();
            ensure!(
                activations.len() <= functions,
                "there are {} activations, and the cell has {functions}",
                activations.len()
            );
            let graph = self.graph();
            let steps = self.size(0)?;
            let batch = self.size(1)?;
            let hidden = recurrence.size(-1)?;
            let width = hidden * cell.gates();
            let shaped = |name: &str, tensor: &Self, wanted: &[crate::Size]| {
                ensure!(
                    graph.agreed_shape(tensor.dimensions(), wanted).is_some(),
                    "{name} is {}, and must be {wanted:?}",
                    tensor.shown()
                );
                self.require_like(name, tensor)?;
                tensor.at_least_f32()?.reshape_to(wanted)
            };
            let optional = |name, tensor: Option<&Self>, wanted: &[_]| {
                tensor.map(|tensor| shaped(name, tensor, wanted)).transpose()
            };
            let peepholes = optional("peepholes", peepholes, &[hidden * 3])?;
            let layer = Layer {
                recurrence: shaped("recurrence", recurrence, &[width, hidden])?.transposed(&[1, 0])?,
                recurrence_bias: optional("recurrence_bias", recurrence_bias, &[width])?,
                peepholes: peepholes.map(|all| all.split_evenly(0, 3)).transpose()?,
                activations,
                linear_before_reset,
                input_forget,
                cell_clip,
            };
            let weight = shaped("weight", weight, &[width, self.size(2)?])?.transposed(&[1, 0])?;
            let drives =
                plus(self.at_least_f32()?.matmul(&weight)?, optional("bias", bias, &[width])?.as_ref())?;
            let zeros = drives.filled(&[batch, hidden], 0.0)?;
            let first = |name, given| {
                Ok::<_, crate::Error>(optional(name, given, &[batch, hidden])?.unwrap_or(zeros.clone()))
            };
            let initial = [first("initial_hidden", initial_hidden)?, first("initial_cell", initial_cell)?];
            let lengths = lengths
                .map(|lengths| lengths.cast(ElementType::I32)?.reshape_to(&sizes![batch, 1]))
                .transpose()?;
            let step = |index: &Self, state: &[Self]| {
                let time = if reverse { index.neg()?.add(steps - 1)? } else { index.clone() };
                let next = layer.step(cell, &drives.gather(&time, 0)?, state)?;
                let Some(lengths) = &lengths else { return Ok((next.clone(), vec![next[0].clone()])) };
                let is_running = time.less(lengths)?;
                let kept = next.iter().zip(state).map(|(new, old)| is_running.select(new, old));
                Ok((kept.collect::<Result<_>>()?, vec![is_running.select(&next[0], 0)?]))
            };
            let initial: Vec<_> = initial.iter().take(if cell == Cell::Lstm { 2 } else { 1 }).collect();
            let (last, stacked) = graph.scan(steps, &initial, step)?;
            let outputs = if reverse { stacked[0].reversed(0)? } else { stacked[0].clone() };
            let finish = |tensor: &Self| tensor.cast(self.element_type());
            Ok(Recurrence {
                outputs: finish(&outputs)?,
                hidden: finish(&last[0])?,
                cell: last.get(1).map(finish).transpose()?,
            })
        })
    }
}

impl Cell {
    fn functions(self) -> usize {
        match self {
            Self::Rnn => 1,
            Self::Gru => 2,
            Self::Lstm => 3,
        }
    }

    fn gates(self) -> i64 {
        match self {
            Self::Rnn => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }
}

fn plus<'c>(sum: Tensor<'c>, term: Option<&Tensor<'c>>) -> Result<Tensor<'c>> {
    term.map_or(Ok(sum.clone()), |term| sum.add(term))
}

impl<'c> Layer<'_, 'c> {
    fn activate(
        &self,
        index: usize,
        usual: fn(&Tensor<'c>) -> Result<Tensor<'c>>,
        sum: &Tensor<'c>,
    ) -> Result<Tensor<'c>> {
        self.activations.get(index).map_or_else(|| usual(sum), |activation| activation.0(sum))
    }

    /// What a hidden state adds to `count` gates from `first`.
    fn feedback(&self, hidden: &Tensor<'c>, first: i64, count: i64) -> Result<Tensor<'c>> {
        let size = self.recurrence.size(0)?;
        let part = |all: &Tensor<'c>| all.narrow(-1, size * first, size * count);
        plus(
            hidden.matmul(&part(&self.recurrence)?)?,
            self.recurrence_bias.as_ref().map(part).transpose()?.as_ref(),
        )
    }

    fn step(&self, cell: Cell, drive: &Tensor<'c>, state: &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
        match cell {
            Cell::Rnn => {
                Ok(vec![self.activate(0, Tensor::tanh, &self.feedback(&state[0], 0, 1)?.add(drive)?)?])
            }
            Cell::Gru => Ok(vec![self.gru(drive, &state[0])?]),
            Cell::Lstm => self.lstm(drive, &state[0], &state[1]),
        }
    }

    fn gru(&self, drive: &Tensor<'c>, hidden: &Tensor<'c>) -> Result<Tensor<'c>> {
        let count = if self.linear_before_reset { 3 } else { 2 };
        let drives = drive.split_evenly(1, 3)?;
        let feedbacks = self.feedback(hidden, 0, count)?.split_evenly(1, count as usize)?;
        let gate = |index: usize| self.activate(0, Tensor::sigmoid, &drives[index].add(&feedbacks[index])?);
        let (update, reset) = (gate(0)?, gate(1)?);
        let recalled = feedbacks
            .get(2)
            .map_or_else(|| self.feedback(&reset.mul(hidden)?, 2, 1), |linear| reset.mul(linear))?;
        let candidate = self.activate(1, Tensor::tanh, &drives[2].add(recalled)?)?;
        (1.0 - &update)?.mul(candidate)?.add(update.mul(hidden)?)
    }

    fn lstm(&self, drive: &Tensor<'c>, hidden: &Tensor<'c>, cell: &Tensor<'c>) -> Result<Vec<Tensor<'c>>> {
        let sums = self.feedback(hidden, 0, 4)?.add(drive)?.split_evenly(1, 4)?;
        let gate = |index: usize, seen: &Tensor<'c>| {
            let peek = self.peepholes.as_ref().map(|all| all[index].mul(seen)).transpose()?;
            self.activate(0, Tensor::sigmoid, &plus(sums[index].clone(), peek.as_ref())?)
        };
        let input = gate(0, cell)?;
        let forget = if self.input_forget { (1.0 - &input)? } else { gate(2, cell)? };
        let cell = forget.mul(cell)?.add(input.mul(self.activate(1, Tensor::tanh, &sums[3])?)?)?;
        let cell = self.cell_clip.map_or(Ok(cell.clone()), |clip| cell.clamp(-clip, clip))?;
        Ok(vec![gate(1, &cell)?.mul(self.activate(2, Tensor::tanh, &cell)?)?, cell])
    }
}
