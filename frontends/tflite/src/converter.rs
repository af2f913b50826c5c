//! The walk over a subgraph's operators.

use std::cell::{Cell, RefCell};

use anyhow::{Context as _, Result, bail, ensure};
use melior_tosa::quantized::Quantized;
use melior_tosa::{Graph, Tensor};
use tosa_frontend::Options;
use tosa_frontend::problems::{Problems, cause};

use crate::model::{Model, Operator, Subgraph};
use crate::node::Node;
use crate::operators;
use crate::variables::{Handle, Variables};

/// Loops and subgraphs multiply, so a short model can stand for more operators than memory holds.
const MOST_OPERATORS: usize = 1 << 18;

/// How deeply subgraphs may nest.
const DEEPEST: usize = 32;

/// What a tensor of the model has become.
#[derive(Clone)]
pub enum Held<'c> {
    Plain(Tensor<'c>),
    Real(Quantized<'c>),
    /// The real and the imaginary parts.
    Complex([Tensor<'c>; 2]),
    Resource(Handle),
}

impl<'c> Held<'c> {
    pub fn plain(self) -> Result<Tensor<'c>> {
        match self {
            Self::Plain(tensor) => Ok(tensor),
            Self::Real(real) => Ok(real.levels()?),
            Self::Complex(_) => bail!("it is not supported on complex numbers"),
            Self::Resource(_) => bail!("a variable's handle is not a tensor"),
        }
    }
}

#[derive(Clone, Default)]
enum Slot<'c> {
    #[default]
    Unset,
    Value(Held<'c>),
    /// A problem has left it without a value. Its users are not blamed for that.
    Failed,
}

/// What all subgraphs share.
pub struct Converter<'c, 'm> {
    pub graph: Graph<'c>,
    pub model: &'m Model<'m>,
    pub options: &'m Options,
    pub notes: RefCell<Problems>,
    pub variables: Variables<'c>,
    visited: Cell<usize>,
}

/// The tensors of one subgraph.
pub struct Scope<'c, 'm> {
    pub converter: &'m Converter<'c, 'm>,
    pub subgraph: &'m Subgraph<'m>,
    /// How many subgraphs are around it.
    pub depth: usize,
    slots: RefCell<Vec<Slot<'c>>>,
    constants: RefCell<Vec<Option<Tensor<'c>>>>,
}

impl<'c, 'm> Converter<'c, 'm> {
    pub fn new(graph: Graph<'c>, model: &'m Model<'m>, options: &'m Options) -> Self {
        let (notes, variables, visited) = Default::default();
        Self { graph, model, options, notes, variables, visited }
    }

    pub fn scope(&'m self, index: usize) -> Result<Scope<'c, 'm>> {
        let subgraph =
            self.model.subgraphs.get(index).with_context(|| format!("there is no subgraph {index}"))?;
        let count = subgraph.tensors.len();
        let (slots, constants) = (RefCell::new(vec![Slot::Unset; count]), RefCell::new(vec![None; count]));
        Ok(Scope { converter: self, subgraph, depth: 0, slots, constants })
    }

    fn count(&self, operators: usize) -> Result<()> {
        self.visited.set(self.visited.get() + operators);
        ensure!(
            self.visited.get() <= MOST_OPERATORS,
            "with its subgraphs and loops, the model has over {MOST_OPERATORS} operators"
        );
        Ok(())
    }
}

impl<'c, 'm> Scope<'c, 'm> {
    pub fn inner(&self, index: usize) -> Result<Self> {
        ensure!(self.depth < DEEPEST, "subgraphs nest deeper than the limit of {DEEPEST}");
        Ok(Self { depth: self.depth + 1, ..self.converter.scope(index)? })
    }

    /// Converts the whole subgraph. It takes and gives tensors as LiteRT has them in memory.
    pub fn call(&self, arguments: &[Held<'c>]) -> Result<Vec<Held<'c>>> {
        let Subgraph { inputs, outputs, operators, .. } = self.subgraph;
        self.converter.count(operators.len() + 1)?;
        ensure!(
            inputs.len() == arguments.len(),
            "its subgraph takes {} inputs, not {}",
            inputs.len(),
            arguments.len()
        );
        self.slots.borrow_mut().fill(Slot::Unset);
        for (&index, argument) in inputs.iter().zip(arguments) {
            self.define(index, Some(self.as_declared(argument.clone(), index)?));
        }
        let mut problems = Problems::default();
        operators.iter().for_each(|operator| self.convert(operator, &mut problems));
        ensure!(problems.additions() == 0, "in its subgraph, {}", problems.lines().join("; "));
        outputs.iter().map(|&index| self.in_memory(index)).collect()
    }

    pub fn convert(&self, operator: &Operator, problems: &mut Problems) {
        let own = operator.outputs.first().or(operator.inputs.last().and_then(Option::as_ref));
        let name = own.map(|&index| self.subgraph.name_of(index)).unwrap_or_default();
        let values = self.converter.graph.with_label(&name, || self.apply(operator, &name));
        let values =
            values.map_err(|error| problems.add(&operator.name, &name, &cause(&error))).ok().flatten();
        for (position, &index) in operator.outputs.iter().enumerate() {
            // A tensor at which the model is cut stays an input.
            if !matches!(self.slots.borrow()[index], Slot::Value(_))
                || self.depth > 0
                || !self.converter.options.cuts()
            {
                self.define(index, values.as_ref().map(|values| values[position].clone()));
            }
        }
    }

    /// None marks it as failed.
    pub fn define(&self, index: usize, value: Option<Held<'c>>) {
        self.slots.borrow_mut()[index] = value.map_or(Slot::Failed, Slot::Value);
    }

    pub fn has_failed(&self, index: usize) -> bool {
        matches!(self.slots.borrow()[index], Slot::Failed)
    }

    /// Whether only a run knows its numbers.
    pub fn is_computed(&self, index: usize) -> bool {
        match &self.slots.borrow()[index] {
            Slot::Value(Held::Plain(tensor)) => !tensor.is_known(),
            Slot::Value(Held::Real(real)) => real.levels().is_ok_and(|integers| !integers.is_known()),
            _ => false,
        }
    }

    /// As the file stores it.
    pub fn constant(&self, index: usize) -> Result<Option<Tensor<'c>>> {
        match &self.slots.borrow()[index] {
            Slot::Unset => {}
            // A weight after DENSIFY, or as a subgraph's input.
            Slot::Value(value) if self.subgraph.tensors[index].is_quantized() => {
                return Ok(value.clone().plain().ok().filter(|tensor| tensor.as_constant().is_some()));
            }
            _ => return Ok(None),
        }
        if self.constants.borrow()[index].is_none() {
            let constant = self.subgraph.tensors[index].constant()?;
            self.constants.borrow_mut()[index] =
                constant.map(|values| self.converter.graph.constant_from(values)).transpose()?;
        }
        Ok(self.constants.borrow()[index].clone())
    }

    pub fn value(&self, index: usize) -> Result<Held<'c>> {
        if let Slot::Value(value) = &self.slots.borrow()[index] {
            return Ok(value.clone());
        }
        let missing = || format!("nothing before it computes {:?}", self.subgraph.name_of(index));
        self.interpreted(self.constant(index)?.with_context(missing)?, index)
    }

    /// The integers of a quantized tensor, and the floats after a `DEQUANTIZE`.
    pub fn in_memory(&self, index: usize) -> Result<Held<'c>> {
        Ok(match self.value(index)? {
            Held::Real(real) if self.subgraph.tensors[index].is_quantized() => Held::Plain(real.levels()?),
            Held::Real(real) => Held::Plain(real.dequantize()?),
            other => other,
        })
    }

    pub fn interpreted(&self, tensor: Tensor<'c>, index: usize) -> Result<Held<'c>> {
        let declaration = &self.subgraph.tensors[index];
        if declaration.is_quantized() && !declaration.is_wide() && declaration.scales.len() == 1 {
            return Ok(Held::Real(Quantized::new(&tensor, declaration.quantization()?)?));
        }
        Ok(Held::Plain(tensor))
    }

    /// None if an input has failed.
    fn apply(&self, operator: &Operator, name: &str) -> Result<Option<Vec<Held<'c>>>> {
        ensure!(
            operator.is_custom == operators::CUSTOM.contains(&operator.name.as_str()),
            "this custom operator is not supported"
        );
        let convert = operators::find(&operator.name).context("this operator is not supported")?;
        if operator.inputs.iter().flatten().any(|&index| self.has_failed(index)) {
            return Ok(None);
        }
        ensure!(
            !operator.outputs.is_empty() || operators::is_only_for_effects(&operator.name),
            "it has no output"
        );
        let values = convert(&Node { scope: self, operator, name })?;
        ensure!(
            values.len() == operator.outputs.len(),
            "it has {} outputs, and gives {}",
            operator.outputs.len(),
            values.len()
        );
        let finished = |(value, &index)| match value {
            // Floats that only leave the model, or are quantized again, need no float op.
            Held::Real(_) if operator.name == "DEQUANTIZE" => Ok(value),
            _ => self.as_declared(value, index),
        };
        values.into_iter().zip(&operator.outputs).map(finished).collect::<Result<_>>().map(Some)
    }

    fn as_declared(&self, value: Held<'c>, index: usize) -> Result<Held<'c>> {
        let declaration = &self.subgraph.tensors[index];
        match value {
            Held::Real(real) => {
                ensure!(!declaration.is_int4(), "only constants can have 4 bits");
                Ok(Held::Real(real.requantize(declaration.quantization()?)?))
            }
            Held::Plain(tensor) => {
                let (element, found) = (declaration.element_type()?, tensor.element_type());
                ensure!(!declaration.is_int4() || tensor.is_known(), "only constants can have 4 bits");
                ensure!(
                    found == element,
                    "{:?} is declared as {element}, but is {found}",
                    self.subgraph.name_of(index)
                );
                self.interpreted(tensor, index)
            }
            other => Ok(other),
        }
    }
}
