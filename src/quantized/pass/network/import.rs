//! The walk over a function: calls are inlined, and loops and conditions that constants decide are unrolled.

use std::collections::HashMap;

use melior::ir::{BlockRef, Module, OperationRef, Value};

use super::{Id, Network, Op, Pointwise, Source};
use crate::check::constant_attribute;
use crate::error::{ensure, error};
use crate::limits::{MAX_CALL_DEPTH, MAX_UNROLLED_OPERATIONS};
use crate::mlir::cache::Cache;
use crate::mlir::creation::Handle;
use crate::mlir::{copying, diagnostics, function, ir, symbols};
use crate::passes::exact::{self, Corrected};
use crate::tensor::core::size::Shape;
use crate::types::DYNAMIC;
use crate::{Constant, ElementType, Graph, Port, Result, Signature, Size, verify};

/// What MLIR's values have become, by their addresses.
pub struct Importer<'c, 'm> {
    pub network: Network<'c, 'm>,
    pub shapes: HashMap<usize, Shape>,
    nodes: HashMap<usize, Id>,
    /// By the address of their attribute.
    constants: HashMap<usize, Id>,
    module: OperationRef<'c, 'm>,
    visited: usize,
}

impl<'c, 'm> Network<'c, 'm> {
    /// Of the function `main`, or of the only public one.
    pub fn of(module: &'m Module<'c>) -> Result<Self> {
        verify(module)?;
        let signature = match &Signature::all(module)?[..] {
            [only] => only.clone(),
            _ => Signature::of(module, "main")?,
        };
        let module = module.as_operation();
        let body = function::only_block(symbols::function(module, signature.name())?)?;
        let graph = Graph::new(Cache::of_operation(module).context(), "main");
        graph.allow_int64();
        let (known, source) = Default::default();
        let mut network = Self { graph, signature, nodes: Vec::new(), outputs: Vec::new(), known, source };
        for (index, port) in network.signature.clone().inputs().iter().enumerate() {
            let name = port.name().map_or_else(|| format!("input {index}"), str::to_owned);
            let element = widened(port.tensor_type().element_type());
            let tensor = network.graph.symbolic_input(&name, element, &sizes_of(port)?)?;
            network.source = Source { layer: name.into(), identity: index };
            network.push(Op::Input(index), &[], tensor.retyped(element.signless()));
        }
        let inputs: Vec<_> = (0..network.nodes.len()).collect();
        let (shapes, nodes, constants) = Default::default();
        let mut importer = Importer { network, shapes, nodes, constants, module, visited: 0 };
        let outputs = importer.block(body, &inputs, 0)?;
        Ok(Self { outputs, ..importer.network })
    }

    /// The sizes of an input, for another graph.
    pub fn input_sizes(&self, index: usize) -> Result<Vec<Size>> {
        sizes_of(&self.signature.inputs()[index])
    }
}

fn sizes_of(port: &Port) -> Result<Vec<Size>> {
    let shape = port.tensor_type().shape().ok_or_else(|| error!(Unsupported, "each input needs a rank"))?;
    let size = |(axis, &size): (usize, &i64)| match size {
        DYNAMIC => Size::named(port.size_name(axis).unwrap_or_default()),
        _ => size.into(),
    };
    Ok(shape.iter().enumerate().map(size).collect())
}

/// The rounding of a narrower float is far below that of the integers to come.
pub fn widened(element: ElementType) -> ElementType {
    if element.is_float() { ElementType::F32 } else { element }
}

impl<'c, 'm> Importer<'c, 'm> {
    pub fn node(&self, value: Value) -> Result<Id> {
        let found = self.nodes.get(&ir::id(value)).copied();
        found.ok_or_else(|| error!(Unsupported, "an operand of type {} is not supported", ir::type_of(value)))
    }

    /// Returns what the block yields.
    fn block(&mut self, block: BlockRef<'c, 'm>, arguments: &[Id], depth: usize) -> Result<Vec<Id>> {
        ensure!(kind = Limit, depth < MAX_CALL_DEPTH, "calls and regions nest deeper than {MAX_CALL_DEPTH}");
        self.nodes.extend(ir::arguments(block).map(ir::id).zip(arguments.iter().copied()));
        for operation in ir::operations(block) {
            self.visited += 1;
            ensure!(
                kind = Limit,
                self.visited <= MAX_UNROLLED_OPERATIONS,
                "with its calls inlined and its loops unrolled, the module has over {MAX_UNROLLED_OPERATIONS} ops"
            );
            if matches!(ir::name_of(operation), "func.return" | "tosa.yield") {
                return self.operands(operation);
            }
            let results =
                self.operation(operation, depth).map_err(|error| ir::blame_once(operation, error))?;
            self.nodes.extend(ir::results(operation).map(|result| ir::id(result.into())).zip(results));
        }
        Ok(Vec::new())
    }

    fn operands(&self, operation: OperationRef) -> Result<Vec<Id>> {
        ir::operands(operation).map(|operand| self.node(operand)).collect()
    }

    fn operation(&mut self, operation: OperationRef<'c, 'm>, depth: usize) -> Result<Vec<Id>> {
        self.network.source = source_of(operation);
        let blocks: Vec<_> = ir::regions(operation).flat_map(ir::blocks).collect();
        let single = match ir::name_of(operation) {
            "tosa.const" | "arith.constant" => self.constant(ir::first_result(operation))?,
            _ if copying::is_constant_or_shape(operation) => {
                return self.shape(operation).map(|()| Vec::new());
            }
            "func.call" => {
                let callee =
                    symbols::function(self.module, &function::callee(operation).unwrap_or_default())?;
                return self.block(function::only_block(callee)?, &self.operands(operation)?, depth + 1);
            }
            "tosa.cond_if" => {
                let operands = self.operands(operation)?;
                return match self.network[operands[0]].number {
                    Some(holds) => self.block(blocks[usize::from(holds == 0.0)], &operands[1..], depth + 1),
                    None => self.copy(operation, &operands),
                };
            }
            "tosa.while_loop" => return self.unroll(operation, &blocks, depth + 1),
            "tosa.variable_read" | "tosa.variable_write" => {
                return Err(error!(
                    Unsupported,
                    "a variable cannot be quantized; make the state an input and an output"
                ));
            }
            "tosa.select" if let Some(corrected) = exact::corrected_by(operation) => match corrected {
                Corrected::Estimate(estimate) => self.node(estimate)?,
                Corrected::Quotient([dividend, divisor]) => {
                    self.network.pointwise(Pointwise::Div, &[self.node(dividend)?, self.node(divisor)?])?
                }
            },
            _ => match self.translated(operation)? {
                Some(id) => id,
                None => return self.copy(operation, &self.operands(operation)?),
            },
        };
        Ok(vec![single])
    }

    fn constant(&mut self, value: Value<'c, 'm>) -> Result<Id> {
        let values = constant_attribute(value).ok_or_else(|| error!(Unsupported, "it is not a tensor"))?;
        if let Some(&known) = self.constants.get(&values.pointer().addr()) {
            return Ok(known);
        }
        let tensor = self.network.graph.constant_from(Constant::from_attribute(values)?)?;
        let id = self.network.constant(tensor.cast(widened(tensor.element_type()).signless())?);
        self.constants.insert(values.pointer().addr(), id);
        Ok(id)
    }

    fn unroll(
        &mut self,
        operation: OperationRef<'c, 'm>,
        blocks: &[BlockRef<'c, 'm>],
        depth: usize,
    ) -> Result<Vec<Id>> {
        let mut state = self.operands(operation)?;
        loop {
            let goes_on = self.block(blocks[0], &state, depth)?[0];
            match self.network[goes_on].number {
                Some(0.0) => return Ok(state),
                Some(_) => state = self.block(blocks[1], &state, depth)?,
                None => return self.copy(operation, &state),
            }
        }
    }

    fn copy(&mut self, operation: OperationRef<'c, 'm>, inputs: &[Id]) -> Result<Vec<Id>> {
        ensure!(
            kind = Unsupported,
            copying::outer_operands(operation).len() == inputs.len(),
            "a body that is not unrolled must take outside values as its arguments"
        );
        self.network.source = source_of(operation);
        (0..ir::results(operation).len())
            .map(|result| self.network.add(Op::Other(operation, result), inputs))
            .collect()
    }
}

fn source_of(operation: OperationRef) -> Source {
    let layer = ir::layer_name(operation).or_else(|| diagnostics::describe(ir::location(operation)));
    Source {
        layer: layer.as_deref().unwrap_or(ir::name_of(operation)).into(),
        identity: operation.to_raw().ptr.addr(),
    }
}
