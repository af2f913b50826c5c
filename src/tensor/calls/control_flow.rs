//! `cond` and `while_loop`.

use std::collections::HashMap;
use std::rc::Rc;

use melior::ir::{Operation, Region, Value};

use crate::check::constant_attribute;
use crate::error::{ensure, error};
use crate::limits::MAX_NESTING;
use crate::mlir::cache::Cache;
use crate::mlir::ownership::Owned;
use crate::mlir::{edit, ir};
use crate::ops::{ConstShapeOperation, IfOperation, WhileOperation, YieldOperation};
use crate::tensor::core::graph::Scope;
use crate::tensor::core::handle::Source;
use crate::tensor::core::size::{Shape, Size};
use crate::tensor::core::symbols::{Origin, is_named};
use crate::tensor::{Graph, Tensor, example};
use crate::types::{DYNAMIC, TensorType, sizes};
use crate::{ElementType, Result};

/// A region that is not part of an op yet. If it never becomes one, the graph keeps it.
struct Body<'c> {
    graph: Graph<'c>,
    region: Option<Region<'c>>,
    scope: Rc<Scope<'c>>,
    results: Vec<Tensor<'c>>,
}

impl Drop for Body<'_> {
    fn drop(&mut self) {
        self.scope.open.set(false);
        self.graph.0.bodies.borrow_mut().retain(|open| !Rc::ptr_eq(open, &self.scope));
        let keep = |region| Owned::of_region(&Cache::of(self.graph.context()), region);
        self.graph.0.abandoned.borrow_mut().extend(self.region.take().map(keep));
    }
}

impl<'c> Graph<'c> {
    /// Runs one of two bodies, as the one bool in `condition` says, and returns its tensors.
    ///
    /// A body may use any tensor from outside. What it makes ends with it, unless it is returned.
    ///
    #[doc = example! {
        "let x = f32s(&[1], &[3.0]);"
        "let y = graph.cond(&x.greater(0.0)?, || Ok(vec![x.mul(2.0)?]), || Ok(vec![x.neg()?]))?;"
        "assert_eq!(values(&y[0]), [6.0]);"
        "let power = graph.while_loop(&[&x], |state| state[0].less(50.0), |state| Ok(vec![state[0].mul(&x)?]))?;"
        "assert_eq!(values(&power[0]), [81.0]);"
    }]
    #[track_caller]
    pub fn cond(
        &self,
        condition: &Tensor<'c>,
        then_branch: impl FnOnce() -> Result<Vec<Tensor<'c>>>,
        else_branch: impl FnOnce() -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Vec<Tensor<'c>>> {
        let condition = self.call("cond", || self.single_bool(condition))?;
        let mut bodies =
            [self.body("cond", &[], |_| then_branch())?, self.body("cond", &[], |_| else_branch())?];
        self.call("cond", || {
            let types = either_types(&bodies[0].results, &bodies[1].results)?;
            let types: Vec<_> = types.iter().map(|r#type| r#type.to_type(self.context())).collect();
            let (captured, [first, second]) = self.finish(&mut bodies, [false, false]);
            let builder = IfOperation::builder(self.context(), self.location())
                .condition(condition.emitted())
                .input_list(&captured);
            let operation = builder.then_graph(first).else_graph(second).output_list(&types).build();
            self.results(operation.into(), &bodies[0].results, &|index, axis, size| {
                self.resolved(size) == self.resolved(bodies[1].results[index].dimensions()[axis])
            })
        })
    }

    /// Replaces the state by what `body` makes of it, for as long as `condition` gives true.
    /// The state keeps its types and shapes.
    ///
    #[doc = example! {
        "let x = f32s(&[1], &[3.0]);"
        "let last = graph.while_loop(&[&x], |state| state[0].less(20.0), |state| Ok(vec![state[0].mul(2.0)?]))?;"
        "assert_eq!(values(&last[0]), [24.0]);"
    }]
    #[track_caller]
    pub fn while_loop(
        &self,
        initial: &[&Tensor<'c>],
        condition: impl FnOnce(&[Tensor<'c>]) -> Result<Tensor<'c>>,
        body: impl FnOnce(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Vec<Tensor<'c>>> {
        let location = self.location();
        let name = "while_loop";
        let blame =
            |error: crate::Error| error.in_operation(name).at(crate::mlir::diagnostics::describe(location));
        let test = |state: &[Tensor<'c>]| {
            let holds = condition(state)?;
            Ok(vec![self.single_bool(&holds).map_err(blame)?])
        };
        let step = |state: &[Tensor<'c>]| {
            let next = body(state)?;
            let keep_sizes = |(index, new): (usize, Tensor<'c>)| match state.get(index) {
                Some(old) if old.dimensions().iter().all(|&size| is_named(size)) => new.like(old),
                _ => Ok(new),
            };
            next.into_iter().enumerate().map(keep_sizes).collect::<Result<_>>().map_err(blame)
        };
        let mut bodies = [self.body(name, initial, test)?, self.body(name, initial, step)?];
        self.call(name, || {
            same_types("the body", &bodies[1].results, initial)?;
            let (captured, [first, second]) = self.finish(&mut bodies, [false, true]);
            let inputs: Vec<_> = initial.iter().map(|tensor| tensor.emitted()).chain(captured).collect();
            let types: Vec<_> = inputs.iter().copied().map(ir::type_of).collect();
            let builder =
                WhileOperation::builder(self.context(), location).input_list(&inputs).output_list(&types);
            let like: Vec<_> = initial.iter().copied().cloned().collect();
            self.results(builder.cond_graph(first).body_graph(second).build().into(), &like, &|_, _, size| {
                is_named(size)
            })
        })
    }

    /// Builds a body only to see what it gives.
    #[track_caller]
    pub(super) fn trial(
        &self,
        name: &str,
        like: &[Tensor<'c>],
        build: impl FnOnce(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Vec<Tensor<'c>>> {
        Ok(std::mem::take(&mut self.body(name, &like.iter().collect::<Vec<_>>(), build)?.results))
    }

    fn single_bool(&self, condition: &Tensor<'c>) -> Result<Tensor<'c>> {
        self.admit(condition)?;
        ensure!(
            condition.element_type() == ElementType::Bool && condition.count() == 1,
            "the condition must be one bool, not {condition:?}"
        );
        Ok(condition.clone())
    }

    #[track_caller]
    fn body(
        &self,
        name: &str,
        like: &[&Tensor<'c>],
        build: impl FnOnce(&[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
    ) -> Result<Body<'c>> {
        let region = Region::new();
        // SAFETY: a `Body` gives its region to an op of the graph, or else to the graph's `abandoned`.
        #[allow(unsafe_code)]
        let scope = unsafe { Scope::new(&region) };
        let mut body = Body { graph: self.clone(), scope, region: Some(region), results: Vec::new() };
        let arguments = self.call(name, || {
            ensure!(
                kind = Limit,
                self.0.bodies.borrow().len() < MAX_NESTING / 2,
                "bodies nest deeper than the limit of {}",
                MAX_NESTING / 2
            );
            let argument = |tensor: &&Tensor<'c>| {
                self.usable(tensor)?;
                let value =
                    edit::add_argument(body.scope.block, ir::type_of(tensor.emitted()), self.location());
                // A size without a name may change from one step to the next.
                let size = |(axis, &size): (usize, &Size)| match is_named(size) {
                    true => size,
                    false => self.new_symbol(Origin { scope: body.scope.clone(), value, axis }),
                };
                let sizes: Shape = tensor.dimensions().iter().enumerate().map(size).collect();
                Ok(Tensor::new(self, &body.scope, tensor.element_type(), &sizes, Source::Emitted(value)))
            };
            like.iter().map(argument).collect::<Result<Vec<_>>>()
        })?;
        self.0.bodies.borrow_mut().push(body.scope.clone());
        body.results = build(&arguments)?;
        self.call(name, || body.results.iter().try_for_each(|result| self.usable(result)))?;
        self.0.bodies.borrow_mut().pop();
        body.scope.open.set(false);
        Ok(body)
    }

    /// Checks a tensor that crosses into or out of a body, and emits it.
    pub(crate) fn usable(&self, tensor: &Tensor<'c>) -> Result<()> {
        self.admit(tensor)?;
        self.require_tosa_type(tensor.element_type())?;
        ensure!(kind = Unsupported, !tensor.is_empty(), "TOSA has no empty tensors");
        tensor.emitted();
        Ok(())
    }

    /// Ends both bodies. TOSA isolates them, so they get copies of the constants that they use, and
    /// an argument for each other value from outside. Returns those values, and the regions.
    fn finish(
        &self,
        bodies: &mut [Body<'c>; 2],
        hands_on: [bool; 2],
    ) -> (Vec<Value<'c, 'c>>, [Region<'c>; 2]) {
        let is_copied = |value| {
            constant_attribute(value).is_some()
                || ir::defining_operation(value)
                    .is_some_and(|source| ir::name_of(source) == ConstShapeOperation::NAME)
        };
        let mut captured = Vec::new();
        for body in bodies.iter() {
            let (block, results): (_, Vec<_>) =
                (body.scope.block, body.results.iter().map(Tensor::emitted).collect());
            edit::append(
                block,
                YieldOperation::builder(self.context(), self.location()).inputs(&results).build(),
            );
            for operand in ir::operations(block).flat_map(ir::operands) {
                if ir::defining_block(operand) != Some(block)
                    && !is_copied(operand)
                    && !captured.contains(&operand)
                {
                    captured.push(operand);
                }
            }
        }
        for (body, hands_on) in bodies.iter().zip(hands_on) {
            let block = body.scope.block;
            let arguments: Vec<_> = captured
                .iter()
                .map(|&value| edit::add_argument(block, ir::type_of(value), self.location()))
                .collect();
            let mut inside: HashMap<_, _> =
                captured.iter().copied().map(ir::id).zip(arguments.iter().copied()).collect();
            for operation in ir::operations(block) {
                let mut local = |operand: Value<'c, 'c>| match ir::defining_operation(operand) {
                    _ if ir::defining_block(operand) == Some(block) => operand,
                    source => *inside.entry(ir::id(operand)).or_insert_with(|| {
                        let copy = edit::insert_before(
                            operation,
                            Operation::clone(&source.expect("an op makes a constant")),
                        );
                        ir::first_result(copy)
                    }),
                };
                let mut operands: Vec<_> = ir::operands(operation).map(&mut local).collect();
                if hands_on && ir::name_of(operation) == YieldOperation::NAME {
                    operands.extend(&arguments);
                }
                edit::set_operands(operation, &operands);
            }
        }
        (captured, bodies.each_mut().map(|body| body.region.take().expect("a body is finished once")))
    }

    /// A result has a size of its counterpart in `like` where `is_kept(result, axis, size)`.
    fn results(
        &self,
        operation: Operation<'c>,
        like: &[Tensor<'c>],
        is_kept: &dyn Fn(usize, usize, Size) -> bool,
    ) -> Result<Vec<Tensor<'c>>> {
        let fresh = self.append(operation, &|_| Ok(Shape::new()))?;
        let result = |(index, (result, like)): (usize, (&Tensor<'c>, &Tensor<'c>))| {
            let size = |(axis, &size): (usize, &Size)| {
                if self.can_measure(size) && is_kept(index, axis, size) {
                    size
                } else {
                    result.dimensions()[axis]
                }
            };
            let sizes: Shape = like.dimensions().iter().enumerate().map(size).collect();
            result.derived(&sizes, result.source().clone()).retyped(like.element_type())
        };
        Ok(fresh.iter().zip(like).enumerate().map(result).collect())
    }
}

impl Tensor<'_> {
    /// With the very sizes of `other`, if they can be its own.
    pub(crate) fn like(self, other: &Self) -> Result<Self> {
        other.graph().admit(&self)?;
        match self.graph().agreed_shape(self.dimensions(), other.dimensions()) {
            Some(_) if self.dimensions() != other.dimensions() => {
                self.reshaped_if_it_fits(other.dimensions())
            }
            None if self.shape() == other.shape() => {
                Err(error!(Invalid, "there is {self:?} in place of {other:?}"))
            }
            _ => Ok(self),
        }
    }
}

/// A size that only one branch knows is dynamic.
fn either_types(first: &[Tensor], second: &[Tensor]) -> Result<Vec<TensorType>> {
    let fits = |(first, second): (&Tensor, &Tensor)| {
        first.element_type() == second.element_type()
            && sizes::unify_shapes(first.shape(), second.shape()).is_some()
    };
    ensure!(
        first.len() == second.len() && first.iter().zip(second).all(fits),
        "the else branch gives {second:?}, and must give {first:?}"
    );
    let either = |(first, second): (&Tensor, &Tensor)| {
        let shape = first
            .shape()
            .iter()
            .zip(second.shape())
            .map(|(&own, &other)| if own == other { own } else { DYNAMIC });
        TensorType::new(first.element_type().signless(), &shape.collect::<Vec<_>>())
    };
    first.iter().zip(second).map(either).collect()
}

fn same_types(name: &str, found: &[Tensor], wanted: &[&Tensor]) -> Result<()> {
    let same = |(found, wanted): (&Tensor, &&Tensor)| {
        found.element_type() == wanted.element_type() && found.shape() == wanted.shape()
    };
    ensure!(
        found.len() == wanted.len() && found.iter().zip(wanted).all(same),
        "{name} gives {found:?}, and must give {wanted:?}"
    );
    Ok(())
}
