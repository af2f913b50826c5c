//! Which subgraph, ports and operators the options pick.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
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
                format!("--signature {name:?} is not one of the model's, {:?}", signature_names(model))
            })?),
        };
        let index = signature.map_or(0, |signature| signature.subgraph);
        let subgraph = &model.subgraphs[index];
        let tensors = |flag: &str, names: &[String]| -> Result<Vec<_>> {
            let find = |(position, name): (usize, &String)| {
                ensure!(!names[..position].contains(name), "{flag} has {name:?} twice");
                tensor_named(subgraph, signature, name)
                    .with_context(|| format!("{flag} {name:?} cannot be used"))
            };
            names.iter().enumerate().map(find).collect()
        };
        let mut inputs = tensors("--inputs", &options.inputs)?;
        let mut outputs = tensors("--outputs", &options.outputs)?;
        if outputs.is_empty() {
            outputs.clone_from(&subgraph.outputs);
        }
        let (operators, read) = needed(model, subgraph, &inputs, &outputs, options.cuts());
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

fn tensor_named(subgraph: &Subgraph, signature: Option<&SignatureDef>, name: &str) -> Result<usize> {
    let mut ports = signature.into_iter().flat_map(|own| own.inputs.iter().chain(&own.outputs));
    let port = ports.find(|&&(own, _)| own == name).map(|&(_, index)| index);
    let numbered = port.or_else(|| name.strip_prefix('#')?.parse().ok());
    match (numbered.filter(|&index| index < subgraph.tensors.len()), &subgraph.all_named(name)[..]) {
        (Some(index), _) | (_, &[index]) => Ok(index),
        (_, []) => bail!("the model has no such tensor"),
        (_, several) => bail!("the tensors {several:?} have that name; give one as #{}", several[0]),
    }
}

/// The operators between the inputs and the outputs, and the tensors that they read.
///
/// One that may write a variable is needed too. In a cut model, it is only if that variable is used.
fn needed<'m>(
    model: &Model,
    subgraph: &'m Subgraph<'m>,
    inputs: &[usize],
    outputs: &[usize],
    is_cut: bool,
) -> (Vec<&'m Operator<'m>>, HashSet<usize>) {
    let touched = variables_of_each(model, subgraph);
    let (mut read, mut used): (HashSet<_>, _) = (outputs.iter().copied().collect(), HashSet::new());
    let mut is_needed = vec![false; subgraph.operators.len()];
    loop {
        let count = read.len() + used.len();
        for (index, operator) in subgraph.operators.iter().enumerate().rev() {
            let has_effects = match operator.name.as_str() {
                "READ_VARIABLE" | "VAR_HANDLE" => false,
                "CALL_ONCE" => true,
                _ if is_cut => !touched[index].is_disjoint(&used),
                _ => operator.outputs.is_empty() || !touched[index].is_empty(),
            };
            if has_effects
                || operator.outputs.iter().any(|tensor| read.contains(tensor) && !inputs.contains(tensor))
            {
                is_needed[index] = true;
                read.extend(operator.inputs.iter().flatten());
                used.extend(touched[index].iter().cloned());
            }
        }
        if read.len() + used.len() == count {
            let operators = subgraph.operators.iter().zip(is_needed).filter(|(_, is_needed)| *is_needed);
            return (operators.map(|(operator, _)| operator).collect(), read);
        }
    }
}

/// For each operator, the names of the variables that it or its subgraphs may read or write.
fn variables_of_each(model: &Model, subgraph: &Subgraph) -> Vec<HashSet<String>> {
    let mut handles = HashMap::<usize, HashSet<_>>::new();
    let of_operator = |operator: &Operator| {
        let given = operator.inputs.iter().flatten().filter_map(|tensor| handles.get(tensor));
        let mut names: HashSet<_> = given.flatten().cloned().collect();
        let (mut waiting, mut seen) = (vec![operator], HashSet::new());
        while let Some(Operator { name, options, .. }) = waiting.pop() {
            let Some(options) = options else { continue };
            let fields: &[u16] = match name.as_str() {
                "IF" | "WHILE" => &[0, 1],
                "STABLEHLO_COMPOSITE" => &[1],
                _ => &[],
            };
            names.extend((name == "VAR_HANDLE").then(|| options.text(1).unwrap_or_default().to_owned()));
            let inner = fields
                .iter()
                .filter_map(|&field| options.scalar(field, 0u32).ok())
                .filter(|&own| seen.insert(own));
            waiting.extend(
                inner.filter_map(|index| model.subgraphs.get(index as usize)).flat_map(|own| &own.operators),
            );
        }
        for &output in operator.outputs.iter().filter(|&&output| subgraph.tensors[output].is_resource()) {
            handles.insert(output, names.clone());
        }
        names
    };
    subgraph.operators.iter().map(of_operator).collect()
}
