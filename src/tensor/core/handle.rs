//! `Tensor`, and the ops that it puts off until its value is needed.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use melior::ir::{AttributeLike, Location, Value};

use super::graph::{Graph, Scope};
use crate::error::{ensure, error};
use crate::mlir::creation::{self, Handle};
use crate::mlir::ir;
use crate::ops::{ConstOperation, ReshapeOperation, TransposeOperation};
use crate::types::sizes::{self, Shown, Sizes};
use crate::types::{DYNAMIC, TensorType};
use crate::{Constant, ElementType, Result};

/// A value in a [`Graph`]. It keeps the graph alive, and is cheap to clone.
///
/// `+`, `-`, `*`, `/`, `&`, `|`, `^`, unary `-` and `!` broadcast as NumPy does, and give a `Result`.
/// A negative axis counts from the end.
#[derive(Clone)]
pub struct Tensor<'c>(Rc<Node<'c>>);

struct Node<'c> {
    graph: Graph<'c>,
    scope: Rc<Scope<'c>>,
    element: ElementType,
    shape: Sizes,
    source: Source<'c>,
    location: Location<'c>,
    value: OnceCell<Value<'c, 'c>>,
    approximates: Option<Inexact<'c>>,
}

/// A result that TOSA can compute only to within its last bit. Its operands record no such
/// history themselves, so a chain of tensors never keeps more than one step alive.
pub(crate) enum Inexact<'c> {
    Quotient(Tensor<'c>, Tensor<'c>),
    Root(Tensor<'c>),
}

/// All but `Emitted` wait, so that the next call can fold or cancel them.
#[derive(Clone)]
pub(crate) enum Source<'c> {
    Emitted(Value<'c, 'c>),
    Constant(Constant),
    Transposed(Value<'c, 'c>, Vec<usize>),
    Reshaped(Value<'c, 'c>),
}

impl<'c> Tensor<'c> {
    pub(crate) fn new(
        graph: &Graph<'c>,
        scope: &Rc<Scope<'c>>,
        element: ElementType,
        shape: &[i64],
        source: Source<'c>,
    ) -> Self {
        let (graph, scope, location) = (graph.clone(), scope.clone(), graph.location());
        Self(Rc::new(Node {
            graph,
            scope,
            element,
            shape: shape.into(),
            source,
            location,
            value: OnceCell::new(),
            approximates: None,
        }))
    }

    /// Returns the graph that the tensor belongs to.
    pub fn graph(&self) -> &Graph<'c> {
        &self.0.graph
    }

    /// Returns the element type.
    pub fn element_type(&self) -> ElementType {
        self.0.element
    }

    /// Returns the shape, with [`DYNAMIC`] for an unknown size.
    pub fn shape(&self) -> &[i64] {
        &self.0.shape
    }

    /// Returns the number of dimensions.
    pub fn rank(&self) -> usize {
        self.0.shape.len()
    }

    /// Returns the values, if they are known while the graph is built.
    pub fn as_constant(&self) -> Option<&Constant> {
        match &self.0.source {
            Source::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// Returns the MLIR value, as an operand for a generated builder and [`Graph::push`].
    pub fn value(&self) -> Value<'c, '_> {
        *self.0.value.get_or_init(|| self.materialize().expect("the call that made this tensor checked it"))
    }

    fn materialize(&self) -> Result<Value<'c, 'c>> {
        let Node { graph, scope, element, shape, source, location, .. } = &*self.0;
        let context = graph.context();
        let r#type = TensorType::new(element.signless(), shape)?.to_type(context);
        let reshape = |input: Value<'c, 'c>| {
            if ir::type_of(input) == r#type {
                return Ok(input);
            }
            let sizes = graph.shape(shape)?;
            let make = || {
                Ok(ReshapeOperation::builder(context, *location)
                    .input_1(input)
                    .shape(sizes)
                    .output(r#type)
                    .build()
                    .into())
            };
            graph.share((ir::id(input), shape.clone()), scope, make)
        };
        match source {
            Source::Emitted(value) => Ok(*value),
            Source::Reshaped(input) => reshape(*input),
            Source::Transposed(input, _) if self.keeps_order() => reshape(*input),
            Source::Transposed(input, order) => {
                let perms: Vec<_> = order.iter().map(|&axis| axis as i32).collect();
                let make = || {
                    Ok(TransposeOperation::builder(context, *location)
                        .input_1(*input)
                        .with_perms(&perms)
                        .output(r#type)
                        .build()
                        .into())
                };
                // Negative, to differ from the key of every reshape.
                graph.share(
                    (ir::id(*input), order.iter().map(|&axis| -2 - axis as i64).collect()),
                    scope,
                    make,
                )
            }
            Source::Constant(constant) => {
                let values = constant.reinterpreted(element.signless()).to_attribute(context)?;
                let make = || {
                    Ok(ConstOperation::builder(context, *location)
                        .values(values)
                        .output(values.r#type())
                        .build()
                        .into())
                };
                graph.share((values.pointer().addr(), Sizes::new()), scope, make)
            }
        }
    }

    /// Whether a waiting transpose moves only axes of size 1, and so is a reshape.
    pub(crate) fn keeps_order(&self) -> bool {
        let Source::Transposed(_, order) = &self.0.source else { return false };
        let moved = order.iter().zip(self.shape()).filter(|&(_, &size)| size != 1).map(|(axis, _)| axis);
        moved.is_sorted() && self.shape().iter().filter(|&&size| size == DYNAMIC).count() < 2
    }

    pub(crate) fn source(&self) -> &Source<'c> {
        &self.0.source
    }

    /// The value, for a source that lives no longer than the graph.
    pub(crate) fn emitted(&self) -> Value<'c, 'c> {
        creation::unbind(self.value())
    }

    /// A tensor of the same scope and element type.
    pub(crate) fn derived(&self, shape: &[i64], source: Source<'c>) -> Self {
        Self::new(self.graph(), &self.0.scope, self.0.element, shape, source)
    }

    /// A copy that has no record of what it approximates.
    pub(crate) fn plain(&self) -> Self {
        self.derived(self.shape(), self.source().clone())
    }

    pub(crate) fn approximating(&self, inexact: Inexact<'c>) -> Self {
        let mut copy = self.plain();
        Rc::get_mut(&mut copy.0).expect("the copy is new").approximates =
            self.as_constant().is_none().then_some(inexact);
        copy
    }

    pub(crate) fn approximates(&self) -> Option<&Inexact<'c>> {
        self.0.approximates.as_ref()
    }

    /// The same bits as a signed or an unsigned type.
    pub(crate) fn retyped(&self, element: ElementType) -> Self {
        let source = match self.source() {
            _ if element == self.0.element => return self.clone(),
            Source::Constant(constant) => Source::Constant(constant.reinterpreted(element)),
            other => other.clone(),
        };
        Self::new(self.graph(), &self.0.scope, element, self.shape(), source)
    }

    /// Runs a public call on this tensor and `others`.
    #[track_caller]
    pub(crate) fn call<T>(
        &self,
        name: &str,
        others: &[Option<&Self>],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.graph().call(name, || {
            self.admit_with(others)?;
            work()
        })
    }

    fn admit_with(&self, others: &[Option<&Self>]) -> Result<()> {
        others.iter().flatten().chain([&self]).try_for_each(|tensor| self.graph().admit(tensor))
    }

    pub(crate) fn axis(&self, axis: i64) -> Result<usize> {
        axis_within(axis, self.rank())
    }

    /// Distinct axes; all of them if none are given.
    pub(crate) fn axes(&self, axes: Option<&[i64]>) -> Result<Vec<usize>> {
        axes.map_or_else(|| Ok((0..self.rank()).collect()), |axes| axes_within(axes, self.rank()))
    }

    /// The size of an axis that cannot be dynamic.
    pub(crate) fn size(&self, axis: usize) -> Result<i64> {
        let size = self.shape()[axis];
        ensure!(
            kind = Unsupported,
            size != DYNAMIC,
            "TOSA needs the size of axis {axis} here, and the tensor is {}",
            Shown(self.shape())
        );
        Ok(size)
    }

    pub(crate) fn require_float(&self) -> Result<()> {
        ensure!(
            self.element_type().is_float() && self.element_type().bits() >= 16,
            "the input must be f32, f16 or bf16, not {}",
            self.element_type()
        );
        Ok(())
    }

    pub(crate) fn require_like(&self, name: &str, other: &Self) -> Result<()> {
        ensure!(
            self.element_type() == other.element_type(),
            "the input is {}, but {name} is {}",
            self.element_type(),
            other.element_type()
        );
        Ok(())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    pub(crate) fn count(&self) -> i64 {
        sizes::product(self.shape())
    }
}

impl<'c> Graph<'c> {
    pub(crate) fn admit(&self, tensor: &Tensor<'c>) -> Result<()> {
        ensure!(Rc::ptr_eq(&self.0, &tensor.graph().0), "a tensor belongs to another graph");
        ensure!(
            tensor.0.scope.open.get(),
            "a tensor was made in a body that has ended; return it from the body"
        );
        ensure!(
            tensor.element_type() != ElementType::Index,
            "a !tosa.shape is of use only for its `value()`"
        );
        Ok(())
    }
}

pub(crate) fn axis_within(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(position)
        .ok()
        .filter(|&position| position < rank)
        .ok_or_else(|| error!(Invalid, "axis {axis} is outside rank {rank}"))
}

pub(crate) fn axes_within(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let found = axes.iter().map(|&axis| axis_within(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!(
        found.iter().enumerate().all(|(index, axis)| !found[..index].contains(axis)),
        "axes {axes:?} name one axis twice"
    );
    Ok(found)
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Tensor({} of {})", Shown(self.shape()), self.element_type())
    }
}
