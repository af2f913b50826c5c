//! The walk over the nodes of a graph or a function.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use melior_tosa::{Constant, ErrorKind, Graph, Tensor};
use tosa_frontend::problems::{Problems, cause};

use crate::node::Node;
use crate::operators::{self, Operator};
use crate::scope::{Call, Form, Scope, Slot, Uses, Value, is_needed, uses};
use crate::{constants, doubles, model, proto, quotients};

/// Functions and loops multiply, so a short model can stand for more nodes than memory holds.
const MOST_NODES: usize = 1 << 20;

/// Of functions and graphs together.
const DEEPEST: usize = 32;

/// TOSA has no sparse tensors, so a short model can also stand for any amount of zeros.
const MOST_SPARSE_BYTES: u64 = 1 << 30;

/// A weight of this many elements is worth storing once for all its uses.
const SMALLEST_SHARED: i64 = 1 << 14;

pub struct Converter<'c, 'm> {
    pub graph: &'m Graph<'c>,
    pub folder: &'m Path,
    pub report: RefCell<Report>,
    functions: HashMap<[&'m str; 3], &'m proto::Function>,
    visited: Cell<usize>,
    depth: Cell<usize>,
    /// What the sparse tensors so far take up once every element is stored.
    sparse_bytes: Cell<u64>,
}

#[derive(Default)]
pub struct Report {
    pub problems: Problems,
    pub warnings: Problems,
    /// Whether a problem may go away with known sizes.
    pub needs_sizes: bool,
    /// Whether one may go away once an input is a constant.
    pub needs_values: bool,
    /// The computed tensors of the main graph that the failed nodes read.
    pub last_sound: Vec<String>,
}

impl<'c, 'm> Converter<'c, 'm> {
    pub fn new(graph: &'m Graph<'c>, folder: &'m Path, functions: &'m [proto::Function]) -> Self {
        let functions = functions.iter().map(|function| {
            ([&function.domain, &function.name, &function.overload].map(String::as_str), function)
        });
        Self {
            graph,
            folder,
            report: RefCell::default(),
            functions: functions.collect(),
            visited: Cell::new(0),
            depth: Cell::new(0),
            sparse_bytes: Cell::new(0),
        }
    }

    /// Adds an error to the report.
    pub fn noting<T>(&self, subject: &str, name: &str, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.report.borrow_mut().problems.add(subject, name, &cause(&error))).ok()
    }

    pub fn define_constants(
        &self,
        scope: &mut Scope<'c, '_>,
        dense: &[proto::Tensor],
        graph: &proto::Graph,
        uses: &Uses,
    ) {
        let mut define = |name: &str, read: &dyn Fn() -> Result<Tensor<'c>>| {
            let Some(&count) = uses.get(name) else { return };
            let tensor = self.noting("initializer", name, read()).map(|tensor| {
                let is_large = tensor.shape().iter().product::<i64>() >= SMALLEST_SHARED;
                let is_weight = tensor.element_type().is_float() && tensor.element_type().bits() <= 32;
                // Slices are folded, so that a weight that is only put in another order is stored that way.
                let is_slice = |node: &&proto::Node| {
                    node.operator == "Slice" && node.inputs.first().is_some_and(|data| data == name)
                };
                let is_used_whole = || graph.nodes.iter().filter(is_slice).count() < count;
                if count > 1 && is_large && is_weight && is_used_whole() { tensor.shared() } else { tensor }
            });
            scope.define(name, tensor.map_or(Slot::Failed, |tensor| Slot::Value(tensor.into())));
        };
        let (packed, plain): (Vec<_>, Vec<_>) =
            dense.iter().partition(|tensor| constants::has_four_bits(tensor));
        for tensor in plain {
            define(&tensor.name, &|| Ok(self.graph.constant_from(constants::read(tensor, self.folder)?)?));
        }
        for tensor in &graph.sparse_initializers {
            define(&tensor.values.name, &|| Ok(self.graph.constant_from(self.read_sparse(tensor)?)?));
        }
        for tensor in packed.into_iter().filter(|tensor| uses.contains_key(tensor.name.as_str())) {
            let value = self.noting("initializer", &tensor.name, self.four_bits(tensor));
            scope.define(&tensor.name, value.map_or(Slot::Failed, Slot::Value));
        }
    }

    fn four_bits(&self, tensor: &proto::Tensor) -> Result<Value<'c>> {
        let (bytes, is_signed) = constants::read_four_bits(tensor, self.folder)?;
        let form = Form::FourBits { shape: tensor.shape.clone(), is_signed };
        Ok(Value { form, ..self.graph.constant_from(bytes)?.into() })
    }

    pub fn read_sparse(&self, tensor: &proto::SparseTensor) -> Result<Constant> {
        let total =
            self.sparse_bytes.get().saturating_add(constants::length(tensor.values.element, &tensor.shape)?);
        self.sparse_bytes.set(total);
        ensure!(
            total <= MOST_SPARSE_BYTES,
            "the sparse tensors stand for {total} bytes, beyond the limit of {MOST_SPARSE_BYTES}"
        );
        constants::read_sparse(tensor, self.folder)
    }

    pub fn convert_nodes<'s>(&self, nodes: &'s [proto::Node], scope: &mut Scope<'c, 's>, mut uses: Uses<'s>) {
        for (index, node) in nodes.iter().enumerate() {
            if !is_needed(node, &uses) {
                continue;
            }
            let own = if node.name.is_empty() { format!("#{index}") } else { node.name.clone() };
            let name = format!("{}{own}", scope.call.prefix);
            let wanted = node
                .outputs
                .iter()
                .rposition(|name| uses.contains_key(name.as_str()))
                .map_or(0, |last| last + 1);
            let earlier = self.report.borrow().problems.additions();
            let outcome = self.graph.with_label(&own, || self.convert_node(node, &name, wanted, scope));
            // What failed inside its graphs has been reported there.
            let is_reported = self.report.borrow().problems.additions() > earlier;
            let values =
                if is_reported { None } else { self.noting(&subject(node), &name, outcome).flatten() };
            node.each_use(&mut |name| {
                if let (None, 0, Some(Slot::Value(value))) = (&values, self.depth.get(), scope.find(name))
                    && !value.tensor.is_known()
                {
                    self.report.borrow_mut().last_sound.push(name.to_owned());
                }
                if let Some(count) = uses.get_mut(name) {
                    *count = count.saturating_sub(1);
                    if *count == 0 {
                        scope.forget(name);
                    }
                }
            });
            for (index, output) in node.outputs.iter().enumerate().take(wanted) {
                scope.define(
                    output,
                    values.as_ref().map_or(Slot::Failed, |values| Slot::Value(values[index].clone())),
                );
            }
        }
    }

    /// None if an input has failed.
    fn convert_node<'s>(
        &self,
        proto: &'s proto::Node,
        name: &str,
        wanted: usize,
        scope: &Scope<'c, 's>,
    ) -> Result<Option<Vec<Value<'c>>>> {
        self.visited.set(self.visited.get() + 1);
        ensure!(
            self.visited.get() <= MOST_NODES,
            "with its functions and loops, the model has over {MOST_NODES} nodes"
        );
        let function =
            self.functions.get(&[&proto.domain, &proto.operator, &proto.overload].map(String::as_str));
        let operator = function.map_or_else(|| operators::find(proto).map(Some), |_| Ok(None))?;
        let mut has_failed = false;
        proto.each_use(&mut |name| has_failed |= matches!(scope.find(name), Some(Slot::Failed)));
        if has_failed {
            return Ok(None);
        }
        let node = Node::new(self, scope, proto, name, wanted)?;
        let values = match function {
            Some(function) => self.inline(function, &node)?,
            None => self.apply(operator.expect("it is no function"), &node)?,
        };
        ensure!(values.len() >= wanted, "its output {} is not supported", wanted - 1);
        Ok(Some(values))
    }

    fn apply(&self, operator: Operator, node: &Node<'c, '_>) -> Result<Vec<Value<'c>>> {
        let mut values = operator(node).inspect_err(|error| {
            let is_unsupported = error
                .downcast_ref::<melior_tosa::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::Unsupported);
            let is_about_sizes = is_unsupported && cause(error).contains("size");
            self.report.borrow_mut().needs_sizes |= is_about_sizes && node.has_symbolic_sizes();
        })?;
        node.refuse_unread()?;
        doubles::mark_results(&node.proto.operator, node.values(), &mut values);
        if let [result] = &mut values[..] {
            quotients::mark_result(&node.proto.operator, &node.values().collect::<Vec<_>>(), result);
        }
        Ok(values)
    }

    fn inline(&self, function: &proto::Function, node: &Node<'c, '_>) -> Result<Vec<Value<'c>>> {
        let count = node.proto.inputs.len();
        ensure!(
            count <= function.inputs.len(),
            "it has {count} inputs, and the function {}",
            function.inputs.len()
        );
        let defaults = function.defaults.iter().map(|attribute| (attribute.name.as_str(), attribute));
        let call = Call {
            opset: model::opset(&function.opsets)?.unwrap_or(node.opset()),
            attributes: defaults.chain(node.attributes.iter().copied()).collect(),
            prefix: format!("{}/", node.name),
        };
        let mut scope = Scope::new(&call, None);
        for (index, name) in function.inputs.iter().enumerate() {
            scope.define(name, node.value(index).cloned().map_or(Slot::Absent, Slot::Value));
        }
        let outputs: Vec<_> = function.outputs.iter().take(node.wanted).map(String::as_str).collect();
        self.convert_inner(&function.nodes, &outputs, scope)
    }

    /// Converts a graph that is an attribute of `node`.
    pub fn convert_graph(
        &self,
        graph: &proto::Graph,
        node: &Node<'c, '_>,
        inputs: Vec<Value<'c>>,
    ) -> Result<Vec<Value<'c>>> {
        // Before version 4 of the format, a graph lists its initializers as inputs too, after the others.
        let is_stored =
            |input: &proto::Declaration| graph.initializers.iter().any(|own| own.name == input.name);
        ensure!(
            graph.inputs.get(inputs.len()..).is_some_and(|rest| rest.iter().all(is_stored)),
            "its graph has {} inputs, and needs {}",
            graph.inputs.len(),
            inputs.len()
        );
        let outer = node.scope.call;
        let call = Call {
            opset: outer.opset,
            attributes: outer.attributes.clone(),
            prefix: format!("{}/", node.name),
        };
        let mut scope = Scope::new(&call, Some(node.scope));
        let outputs: Vec<_> = graph.outputs.iter().map(|output| output.name.as_str()).collect();
        self.define_constants(&mut scope, &graph.initializers, graph, &uses(&graph.nodes, &outputs));
        graph
            .inputs
            .iter()
            .zip(inputs)
            .for_each(|(input, value)| scope.define(&input.name, Slot::Value(value)));
        self.convert_inner(&graph.nodes, &outputs, scope)
    }

    fn convert_inner<'s>(
        &self,
        nodes: &'s [proto::Node],
        outputs: &[&'s str],
        mut scope: Scope<'c, 's>,
    ) -> Result<Vec<Value<'c>>> {
        ensure!(self.depth.get() < DEEPEST, "functions and graphs nest deeper than the limit of {DEEPEST}");
        self.depth.set(self.depth.get() + 1);
        self.convert_nodes(nodes, &mut scope, uses(nodes, outputs));
        self.depth.set(self.depth.get() - 1);
        let output =
            |name: &&str| match scope.find(name).with_context(|| format!("nothing computes {name:?}"))? {
                Slot::Value(value) => Ok(value.clone()),
                _ => bail!("{name:?} has no value"),
            };
        outputs.iter().map(output).collect()
    }
}

fn subject(node: &proto::Node) -> String {
    if proto::is_standard(&node.domain) {
        node.operator.clone()
    } else {
        format!("{}.{}", node.domain, node.operator)
    }
}

/// A refusal that known sizes would end.
pub fn needs_sizes(what: &str) -> anyhow::Error {
    anyhow!(melior_tosa::Error::new(ErrorKind::Unsupported, format!("{what} depends on a symbolic size")))
}
