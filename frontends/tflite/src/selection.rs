//! Which subgraph, ports and operators the options pick.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use tosa_frontend::Options;

use crate::model::{Model, Operator, SignatureDef, Subgraph};

pub struct Selection<'m> {
    pub subgraph: usize,
    pub signature: Option<&'m SignatureDef<'m>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<&'m Operator<'m>>,
}

impl<'m> Selection<'m> {
    pub fn new(model: &'m Model<'m>, options: &Options) -> Result<Self> {
        let signature = match &options.signature {
            None => model.signatures.iter().find(|signature| signature.subgraph == 0),
            Some(name) => Some(model.signatures.iter().find(|own| own.name == name).with_context(|| {
                format!("--signature {name:?} is none of the model's, {:?}", signature_names(model))
            })?),
        };
        let index = signature.map_or(0, |signature| signature.subgraph);
        let subgraph = &model.subgraphs[index];
        let tensors = |flag: &str, names: &[String]| -> Result<Vec<_>> {
            let find = |(position, name): (usize, &String)| {
                ensure!(!names[..position].contains(name), "{flag} has {name:?} twice");
                tensor_named(subgraph, signature, name)
                    .with_context(|| format!("{flag} {name:?} is no tensor of the model"))
            };
            names.iter().enumerate().map(find).collect()
        };
        let mut inputs = tensors("--inputs", &options.inputs)?;
        let mut outputs = tensors("--outputs", &options.outputs)?;
        if outputs.is_empty() {
            outputs.clone_from(&subgraph.outputs);
        }
        let (operators, read) = needed(subgraph, &inputs, &outputs, options.cuts());
        for &input in &inputs {
            ensure!(read.contains(&input), "--inputs {:?} leads to no output", subgraph.name_of(input));
        }
        let stays = |input: &usize| !inputs.contains(input) && (!options.cuts() || read.contains(input));
        inputs.extend(subgraph.inputs.iter().copied().filter(stays).collect::<Vec<_>>());
        Ok(Self { subgraph: index, signature, inputs, outputs, operators })
    }

    /// Says which signature was taken, if there was a choice that the options did not make.
    pub fn note(&self, model: &Model, options: &Options) -> Option<String> {
        let taken = self.signature.filter(|_| model.signatures.len() > 1 && options.signature.is_none())?;
        let names = signature_names(model);
        Some(format!("note: this is the signature {:?}, of {names:?}; --signature picks another", taken.name))
    }
}

fn signature_names<'m>(model: &Model<'m>) -> Vec<&'m str> {
    model.signatures.iter().map(|signature| signature.name).collect()
}

fn tensor_named(subgraph: &Subgraph, signature: Option<&SignatureDef>, name: &str) -> Option<usize> {
    let mut ports = signature.into_iter().flat_map(|own| own.inputs.iter().chain(&own.outputs));
    let port = ports.find(|&&(own, index)| own == name && index < subgraph.tensors.len());
    port.map(|&(_, index)| index)
        .or_else(|| (0..subgraph.tensors.len()).find(|&index| subgraph.name_of(index) == name))
}

/// The operators between the inputs and the outputs, and the tensors that they read.
///
/// One that may write a variable is needed too. In a cut model, it is only if that variable is read.
fn needed<'m>(
    subgraph: &'m Subgraph<'m>,
    inputs: &[usize],
    outputs: &[usize],
    is_cut: bool,
) -> (Vec<&'m Operator<'m>>, HashSet<usize>) {
    let mut read: HashSet<_> = outputs.iter().copied().collect();
    let mut is_needed = vec![false; subgraph.operators.len()];
    loop {
        let count = read.len();
        for (operator, is_needed) in subgraph.operators.iter().zip(&mut is_needed).rev() {
            let operands = || operator.inputs.iter().flatten().copied();
            let mut handles = operands().filter(|&index| subgraph.tensors[index].is_resource());
            let has_effects = match operator.name.as_str() {
                "READ_VARIABLE" => false,
                "CALL_ONCE" => true,
                _ if is_cut => handles.any(|handle| read.contains(&handle)),
                name => {
                    operator.outputs.is_empty() || handles.next().is_some() || matches!(name, "IF" | "WHILE")
                }
            };
            if has_effects
                || operator.outputs.iter().any(|index| read.contains(index) && !inputs.contains(index))
            {
                *is_needed = true;
                read.extend(operands());
            }
        }
        if read.len() == count {
            let operators = subgraph.operators.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
            return (operators.map(|(operator, _)| operator).collect(), read);
        }
    }
}
