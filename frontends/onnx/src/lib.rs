//! An ONNX frontend. It reads the model and maps each node to tensor calls; the lowerings are
//! those of `melior_tosa::tensor`.

mod inputs;
mod node;
mod operators;
pub mod tensors;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, anyhow, ensure};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{Graph, Tensor};
use rten_onnx::onnx::{ModelProto, NodeProto};

use node::Node;

const OLDEST_OPSET: i64 = 11;
const DAMAGED: &str = "the file is truncated, or no ONNX model";

pub fn read_model(path: &Path) -> Result<ModelProto> {
    ModelProto::parse_file(File::open(path)?).context(DAMAGED)
}

fn is_standard(domain: Option<&str>) -> bool {
    matches!(domain, None | Some("" | "ai.onnx"))
}

/// External data is read from inside `folder`. `dimensions` fixes symbolic sizes by name.
pub fn convert<'c>(
    context: &'c Context,
    model: ModelProto,
    folder: &Path,
    dimensions: &[(String, i64)],
) -> Result<Module<'c>> {
    let proto = model
        .graph
        .filter(|graph| !graph.output.is_empty() && !model.opset_import.is_empty())
        .context(DAMAGED)?;
    let opset = model
        .opset_import
        .iter()
        .find(|import| is_standard(import.domain.as_deref()))
        .and_then(|import| import.version);
    let opset = opset.unwrap_or(OLDEST_OPSET);

    let graph = Graph::new(context, "main");
    let mut converter = Converter {
        graph: &graph,
        folder,
        opset,
        values: HashMap::new(),
        failed: HashSet::new(),
        problems: Vec::new(),
        needs_sizes: false,
    };
    for initializer in &proto.initializer {
        let name = initializer.name.clone().unwrap_or_default();
        let tensor =
            tensors::read(initializer, folder).and_then(|constant| Ok(graph.constant_from(constant)?));
        converter.record(&format!("initializer {name:?}"), &[name], tensor.map(|tensor| vec![tensor]));
    }
    let stored: HashSet<_> = proto.initializer.iter().map(|initializer| &initializer.name).collect();
    let mut sizes = inputs::Sizes::new(dimensions);
    for input in proto.input.iter().filter(|input| !stored.contains(&input.name)) {
        let name = input.name.clone().unwrap_or_default();
        converter.record(
            &format!("input {name:?}"),
            &[name],
            sizes.declare(&graph, input).map(|tensor| vec![tensor]),
        );
    }
    sizes.refuse_unused()?;

    let outputs: Vec<_> =
        proto.output.iter().map(|output| output.name.as_deref().unwrap_or_default()).collect();
    // A weight is dropped after its last use, so that only its TOSA layout stays in memory.
    let mut last_use: HashMap<_, _> = proto
        .node
        .iter()
        .enumerate()
        .flat_map(|(index, node)| node.input.iter().map(move |name| (name.as_str(), index)))
        .collect();
    last_use.retain(|name, _| !outputs.contains(name));
    for (index, node) in proto.node.iter().enumerate() {
        converter.convert(index, node);
        for name in node.input.iter().filter(|name| last_use.get(name.as_str()) == Some(&index)) {
            converter.values.remove(name);
        }
    }
    let mut results = Vec::new();
    for &name in outputs.iter().filter(|&&name| !converter.failed.contains(name)) {
        match converter.values.get(name).context("nothing computes it").and_then(node::narrowed) {
            Ok(tensor) => results.push((name, tensor)),
            Err(error) => converter.problems.push(format!("output {name:?}: {error:#}")),
        }
    }
    let mut advice = if converter.needs_sizes { sizes.advice() } else { String::new() };
    if opset < OLDEST_OPSET {
        // Its operators that have not changed since are converted all the same.
        advice += &format!(
            "\nThe model has opset {opset}. Bring it to {OLDEST_OPSET} or later with onnx.version_converter."
        );
    }
    ensure!(converter.problems.is_empty(), "{}{advice}", converter.problems.join("\n"));
    Ok(graph.to_module_named(&results.iter().map(|(name, tensor)| (*name, tensor)).collect::<Vec<_>>())?)
}

struct Converter<'c, 'a> {
    graph: &'a Graph<'c>,
    folder: &'a Path,
    opset: i64,
    values: HashMap<String, Tensor<'c>>,
    /// Values that a problem has left without a tensor. Their users are not blamed for it.
    failed: HashSet<String>,
    problems: Vec<String>,
    needs_sizes: bool,
}

impl<'c> Converter<'c, '_> {
    fn convert(&mut self, index: usize, proto: &NodeProto) {
        let kind = proto.op_type.as_deref().unwrap_or_default();
        let name = proto.name.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| format!("#{index}"));
        let outcome = match operators::find(kind).filter(|_| is_standard(proto.domain.as_deref())) {
            None => Err(anyhow!("this operator is not supported")),
            Some(_) if proto.input.iter().any(|input| self.failed.contains(input)) => {
                return self.failed.extend(proto.output.iter().cloned());
            }
            Some(operator) => {
                Node::new(proto, self.graph, &self.values, self.opset, self.folder).and_then(|node| {
                    let narrow = |_| {
                        node.keeps_int64.set(false);
                        operator(&node)
                    };
                    let outcome = self
                        .graph
                        .with_label(&name, || operator(&node).or_else(narrow))
                        .and_then(|outputs| node.finish(outputs));
                    self.needs_sizes |=
                        outcome.is_err() && node.inputs().any(|input| input.shape().contains(&DYNAMIC));
                    outcome
                })
            }
        };
        self.record(&format!("node {name:?} ({kind})"), &proto.output, outcome);
    }

    fn record(&mut self, subject: &str, names: &[String], outcome: Result<Vec<Tensor<'c>>>) {
        match outcome {
            Ok(tensors) => self.values.extend(names.iter().cloned().zip(tensors)),
            Err(error) => {
                // The library's error also names a line of this frontend, which tells a user nothing.
                let cause = error
                    .downcast_ref::<melior_tosa::Error>()
                    .map_or_else(|| format!("{error:#}"), |error| error.message().to_owned());
                self.problems.push(format!("{subject}: {cause}"));
                self.failed.extend(names.iter().filter(|name| !name.is_empty()).cloned());
            }
        }
    }
}
