//! From MLIR to a [`Program`]. The module has been verified, and has only ops that can run.

use std::collections::HashMap;

use melior::ir::{self as mlir, AttributeLike, BlockRef, Module, OperationRef};

use super::{Attribute, Block, Description, Known, Operation, Program, Value, Variable};
use crate::attributes::Number;
use crate::attributes::kind::{AttributeKind, case_position};
use crate::check::infer;
use crate::check::{self, constant_attribute, known_values};
use crate::error::{ensure, error};
use crate::limits::{MAX_CALL_DEPTH, MAX_INLINED_OPERATIONS};
use crate::mlir::attribute::{self, FromAttribute};
use crate::mlir::cache::Cache;
use crate::mlir::{diagnostics, function, ir};
use crate::ops::definition::{AttributeDefinition, Definition};
use crate::types::TensorType;
use crate::{Result, ops};

/// Also returns the constants, which are still in MLIR.
pub fn import<'c>(module: &Module<'c>) -> Result<(Program, Vec<(Value, mlir::Attribute<'c>)>)> {
    let top = module.as_operation();
    let mut importer = Importer {
        cache: Cache::of_operation(top),
        callees: function::all(top).map(|callee| (function::name(callee), callee)).collect(),
        program: Program::default(),
        constants: HashMap::new(),
        sources: Vec::new(),
        loop_start: 0,
        open: Vec::new(),
        visited: 0,
    };
    let variables = check::initial_values(module)?.into_iter();
    importer.program.variables = variables.map(|(name, initial)| Variable { name, initial }).collect();
    for public in function::public(top) {
        let body = function::body(public);
        let arguments: Vec<_> = ir::arguments(body).map(|argument| importer.declare(argument)).collect();
        let block = importer.region(body, &arguments, &mut Scope::new())?;
        importer.program.functions.push(Block { arguments, ..block });
    }
    Ok((importer.program, importer.sources))
}

/// What MLIR's values have become, within one inlined call.
type Scope = HashMap<usize, Value>;

struct Importer<'c, 'a> {
    cache: Cache<'c>,
    callees: HashMap<String, OperationRef<'c, 'a>>,
    program: Program,
    /// Equal constants are one value, by the address of their attribute.
    constants: HashMap<usize, Value>,
    sources: Vec<(Value, mlir::Attribute<'c>)>,
    /// The first value of the innermost loop.
    loop_start: usize,
    open: Vec<BlockRef<'c, 'a>>,
    visited: usize,
}

impl<'c, 'a> Importer<'c, 'a> {
    fn declare(&mut self, value: mlir::Value) -> Value {
        let declared = TensorType::try_from(ir::type_of(value)).ok();
        let declared = declared.map(|plain| plain.with_element_type(plain.element_type().signless()));
        self.program.values.push(Description { declared, known: None, uses: 0 });
        Value(self.program.values.len() - 1)
    }

    fn count_uses(&mut self, values: &[Value]) {
        for value in values {
            self.program.values[value.0].uses += if value.0 < self.loop_start { 2 } else { 1 };
        }
    }

    fn region(&mut self, source: BlockRef<'c, 'a>, arguments: &[Value], scope: &mut Scope) -> Result<Block> {
        let mut block = Block::default();
        block.yielded = self.append(source, arguments, scope, &mut block.operations)?;
        self.count_uses(&block.yielded);
        Ok(block)
    }

    /// Adds the ops of `source` to `list`, and returns what it yields.
    fn append(
        &mut self,
        source: BlockRef<'c, 'a>,
        arguments: &[Value],
        scope: &mut Scope,
        list: &mut Vec<usize>,
    ) -> Result<Vec<Value>> {
        ensure!(
            kind = Unsupported,
            !self.open.contains(&source),
            "there is no lowering for a recursive call"
        );
        ensure!(
            kind = Limit,
            self.open.len() < MAX_CALL_DEPTH,
            "calls and regions nest deeper than {MAX_CALL_DEPTH}"
        );
        self.open.push(source);
        scope.extend(ir::arguments(source).map(ir::id).zip(arguments.iter().copied()));
        let mut yielded = Vec::new();
        for operation in ir::operations(source) {
            self.visited += 1;
            ensure!(
                kind = Limit,
                self.visited <= MAX_INLINED_OPERATIONS,
                "with its calls inlined, the module has over {MAX_INLINED_OPERATIONS} ops"
            );
            let operands = ir::operands(operation).map(|operand| scope[&ir::id(operand)]).collect();
            if matches!(ir::name_of(operation), "func.return" | "tosa.yield") {
                yielded = operands;
                break;
            }
            let results = self.operation(operation, operands, scope, list);
            let results = results.map_err(|error| ir::blame_once(operation, error))?;
            scope.extend(ir::results(operation).map(|result| ir::id(result.into())).zip(results));
        }
        self.open.pop();
        Ok(yielded)
    }

    fn operation(
        &mut self,
        source: OperationRef<'c, 'a>,
        mut operands: Vec<Value>,
        scope: &mut Scope,
        list: &mut Vec<usize>,
    ) -> Result<Vec<Value>> {
        let first = ir::results(source).next().map(mlir::Value::from);
        let blocks: Vec<_> = ir::regions(source).flat_map(ir::blocks).collect();
        let mut regions = Vec::new();
        // The results that are simply an operand.
        let mut passed = vec![None; ir::results(source).len()];
        match (ir::name_of(source), first) {
            ("tosa.const" | "arith.constant", Some(result)) => return Ok(vec![self.constant(result)]),
            ("tosa.const_shape", Some(result)) => {
                let value = self.declare(result);
                self.program.values[value.0].known = known_values(&self.cache, result)?.map(Known::Shape);
                return Ok(vec![value]);
            }
            ("tosa.variable", _) => return Ok(Vec::new()),
            ("func.call", _) => {
                let name = ir::attribute(source, "callee").and_then(attribute::symbol).unwrap_or_default();
                let callee =
                    *self.callees.get(&name).ok_or_else(|| error!(Unsupported, "`{name}` has no body"))?;
                return self.append(function::body(callee), &operands, &mut Scope::new(), list);
            }
            ("tosa.cond_if", _) => {
                for block in blocks {
                    regions.push(self.region(block, &operands[1..], scope)?);
                }
                operands.truncate(1);
            }
            ("tosa.while_loop", _) => {
                // What a loop hands on unchanged, such as a weight, is not part of its state.
                let yielded = ir::operations(blocks[1]).last().into_iter().flat_map(ir::operands);
                for (index, (argument, next)) in ir::arguments(blocks[1]).zip(yielded).enumerate() {
                    passed[index] = (ir::id(argument) == ir::id(next)).then_some(operands[index]);
                }
                regions = self.loop_regions(&blocks, &passed, scope)?;
                operands = changing(&operands, &passed);
            }
            _ => {}
        }
        self.count_uses(&operands);
        let declared = ir::results(source).zip(&passed);
        let results: Vec<_> =
            declared.map(|(result, passed)| passed.unwrap_or_else(|| self.declare(result.into()))).collect();
        let definition = definition_of(source);
        list.push(self.program.operations.len());
        self.program.operations.push(Operation {
            name: &definition.name["tosa.".len()..],
            rule: infer::rule(definition.name)
                .ok_or_else(|| error!(Unsupported, "there is no lowering for this op"))?,
            operand_names: definition.operands,
            operands,
            results: changing(&results, &passed),
            attributes: definition
                .attributes
                .iter()
                .filter_map(|field| read_attribute(source, field))
                .collect(),
            regions,
            location: diagnostics::describe(ir::location(source)),
            computes_sizes: check::computes_sizes(source),
            is_folded: false,
        });
        Ok(results)
    }

    fn loop_regions(
        &mut self,
        blocks: &[BlockRef<'c, 'a>],
        passed: &[Option<Value>],
        scope: &mut Scope,
    ) -> Result<Vec<Block>> {
        let outer_start = std::mem::replace(&mut self.loop_start, self.program.values.len());
        let mut regions = Vec::new();
        for &block in blocks {
            let arguments = ir::arguments(block).zip(passed);
            let arguments: Vec<_> =
                arguments.map(|(own, passed)| passed.unwrap_or_else(|| self.declare(own))).collect();
            regions.push(Block {
                arguments: changing(&arguments, passed),
                ..self.region(block, &arguments, scope)?
            });
        }
        regions[1].yielded = changing(&regions[1].yielded, passed);
        self.loop_start = outer_start;
        Ok(regions)
    }

    fn constant(&mut self, result: mlir::Value<'c, '_>) -> Value {
        let values = constant_attribute(result).expect("a verified constant has values");
        let address = values.to_raw().ptr.addr();
        if let Some(&known) = self.constants.get(&address) {
            return known;
        }
        let value = self.declare(result);
        self.constants.insert(address, value);
        self.sources.push((value, values));
        value
    }
}

fn changing(values: &[Value], passed: &[Option<Value>]) -> Vec<Value> {
    values.iter().zip(passed).filter(|(_, passed)| passed.is_none()).map(|(&value, _)| value).collect()
}

/// The one op of another dialect that is left, `tensor.cast`, does what `identity` does.
fn definition_of(operation: OperationRef) -> &'static Definition {
    let own = ops::definition(ir::name_of(operation));
    own.or_else(|| ops::definition(ops::IdentityOperation::NAME)).expect("TOSA has an identity")
}

fn read_attribute(operation: OperationRef, field: &AttributeDefinition) -> Option<(&'static str, Attribute)> {
    let value = ir::attribute(operation, field.name.text)?;
    let single = |number: i64| Attribute::Integers([number].into_iter().collect());
    let read = match field.kind {
        AttributeKind::Bool => single(bool::from_attribute(value)?.into()),
        AttributeKind::Integer(_) => single(i64::from_attribute(value)?),
        AttributeKind::Number => Attribute::Number(Number::from_attribute(value)?),
        AttributeKind::String => Attribute::Text(String::from_attribute(value)?),
        AttributeKind::Enum(cases) => Attribute::Case(cases[case_position(cases, value)?].text),
        _ => Attribute::Integers(attribute::integers(value)?),
    };
    Some((field.name.text, read))
}
