//! `Tensor`, and the ops that it puts off until its value is needed.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use melior::ir::{AttributeLike, Location, Type, Value};

use super::graph::{Graph, Key, Scope};
use super::size::{Shape, Shown, Size, product, projected};
use super::size_tensors::Fraction;
use crate::error::{ensure, error};
use crate::mlir::creation::Handle;
use crate::mlir::ir;
use crate::ops::{ConstOperation, ReshapeOperation, TransposeOperation};
use crate::types::sizes::Sizes;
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
    sizes: Shape,
    /// The same, as a type has them.
    shape: Sizes,
    source: Source<'c>,
    location: Location<'c>,
    value: OnceCell<Value<'c, 'c>>,
}

/// All but `Emitted` wait, so that the next call can fold or cancel them.
#[derive(Clone)]
pub(crate) enum Source<'c> {
    Emitted(Value<'c, 'c>),
    Constant(Constant),
    Sizes(Rc<[Fraction]>),
    /// No elements, in a shape that is too symbolic for a constant.
    Empty,
    Transposed(Value<'c, 'c>, Vec<usize>),
    Reshaped(Value<'c, 'c>),
    /// A reshape of this tensor, whose transpose still waits.
    ReshapedTranspose(Tensor<'c>),
}

impl<'c> Tensor<'c> {
    pub(crate) fn new(
        graph: &Graph<'c>,
        scope: &Rc<Scope<'c>>,
        element: ElementType,
        sizes: &[Size],
        source: Source<'c>,
    ) -> Self {
        Self(Rc::new(Node {
            graph: graph.clone(),
            scope: scope.clone(),
            element,
            sizes: Shape::from_slice(sizes),
            shape: projected(sizes),
            source,
            location: graph.location(),
            value: OnceCell::new(),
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

    /// Returns the size of each axis, as a number or in terms of the inputs' sizes.
    pub fn sizes(&self) -> Vec<Size> {
        self.graph().resolved_all(self.dimensions()).into_vec()
    }

    /// Returns one of the [`sizes`](Self::sizes).
    #[track_caller]
    pub fn size(&self, axis: i64) -> Result<Size> {
        self.graph().call("size", || Ok(self.graph().resolved(self.dimensions()[self.axis(axis)?])))
    }

    /// The sizes as they were when the tensor was made, which is what its type shows.
    pub(crate) fn dimensions(&self) -> &[Size] {
        &self.0.sizes
    }

    pub(crate) fn shown(&self) -> String {
        Shown(&self.sizes()).to_string()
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

    /// Returns whether calls work on the values while the graph is built: those of a constant, or
    /// of a [tensor of sizes](Graph::tensor_of_sizes).
    pub fn is_known(&self) -> bool {
        matches!(self.source(), Source::Constant(_) | Source::Sizes(_) | Source::Empty)
    }

    /// Returns the same values as a tensor that calls do not work out at once.
    ///
    /// A weight that is used in several layouts, such as a tied embedding, is then stored once.
    pub fn shared(&self) -> Self {
        match self.source() {
            Source::Constant(_) if !self.is_empty() => self.computed(),
            _ => self.clone(),
        }
    }

    /// The same values, of which nothing is known any more.
    pub(crate) fn computed(&self) -> Self {
        self.derived(self.dimensions(), Source::Emitted(self.emitted()))
    }

    fn materialize(&self) -> Result<Value<'c, 'c>> {
        let Node { graph, scope, element, shape, source, location, .. } = &*self.0;
        match source {
            Source::Emitted(value) => Ok(*value),
            Source::Reshaped(input) => self.reshape_from(*input),
            Source::ReshapedTranspose(input) => self.reshape_from(input.emitted()),
            Source::Transposed(input, _) if self.keeps_order() => self.reshape_from(*input),
            Source::Transposed(input, order) => {
                graph.share(Key::Transpose(ir::id(*input), order.clone()), scope, || {
                    let perms: Vec<_> = order.iter().map(|&axis| axis as i32).collect();
                    let builder = TransposeOperation::builder(graph.context(), *location).input_1(*input);
                    Ok(builder.with_perms(&perms).output(self.mlir_type()?).build().into())
                })
            }
            Source::Constant(constant) => self.constant_of(constant),
            Source::Sizes(values) if scope.open.get() => {
                graph.belatedly(scope, *location, || self.compute_sizes(values))
            }
            // No op accepts such a value, so only its type matters.
            Source::Sizes(_) | Source::Empty => {
                let shape: Sizes = shape.iter().map(|&size| size.max(0)).collect();
                let bytes = vec![0; shape.iter().product::<i64>() as usize * element.width()];
                self.constant_of(&Constant::from_bytes(*element, &shape, bytes)?)
            }
        }
    }

    fn constant_of(&self, constant: &Constant) -> Result<Value<'c, 'c>> {
        let Node { graph, scope, element, location, .. } = &*self.0;
        let values = constant.reinterpreted(element.signless()).to_attribute(graph.context())?;
        graph.share(Key::Constant(values.pointer().addr()), scope, || {
            let builder = ConstOperation::builder(graph.context(), *location);
            Ok(builder.values(values).output(values.r#type()).build().into())
        })
    }

    fn reshape_from(&self, input: Value<'c, 'c>) -> Result<Value<'c, 'c>> {
        let Node { graph, scope, sizes, location, .. } = &*self.0;
        let r#type = self.mlir_type()?;
        let is_determined = self.symbolic_axes() < 2;
        if is_determined && ir::type_of(input) == r#type {
            return Ok(input);
        }
        graph.share(Key::Reshape(ir::id(input), sizes.clone()), scope, || {
            // A -1 needs no shape ops, which not every back end has.
            let shape = graph.belatedly(scope, *location, || match is_determined {
                true => graph.inferring_shape(self.shape()),
                false => graph.shape_in(scope, sizes),
            })?;
            let builder = ReshapeOperation::builder(graph.context(), *location).input_1(input);
            Ok(builder.shape(shape).output(r#type).build().into())
        })
    }

    fn mlir_type(&self) -> Result<Type<'c>> {
        Ok(TensorType::new(self.element_type().signless(), self.shape())?.to_type(self.graph().context()))
    }

    pub(crate) fn symbolic_axes(&self) -> usize {
        self.shape().iter().filter(|&&size| size == DYNAMIC).count()
    }

    /// Whether a waiting transpose moves only axes of size 1, and so is a reshape.
    pub(crate) fn keeps_order(&self) -> bool {
        let Source::Transposed(_, order) = &self.0.source else { return false };
        let moved = order.iter().zip(self.shape()).filter(|&(_, &size)| size != 1).map(|(axis, _)| axis);
        moved.is_sorted() && self.symbolic_axes() < 2
    }

    pub(crate) fn source(&self) -> &Source<'c> {
        &self.0.source
    }

    /// The MLIR value, which lives as long as the graph. That of an unsigned tensor is signless.
    pub(crate) fn emitted(&self) -> Value<'c, 'c> {
        *self.0.value.get_or_init(|| self.materialize().expect("the call that made this tensor checked it"))
    }

    pub(crate) fn scope(&self) -> &Scope<'c> {
        &self.0.scope
    }

    /// A tensor of the same scope and element type.
    pub(crate) fn derived(&self, sizes: &[Size], source: Source<'c>) -> Self {
        Self::new(self.graph(), &self.0.scope, self.0.element, sizes, source)
    }

    /// The same bits as a signed or an unsigned type.
    pub(crate) fn retyped(&self, element: ElementType) -> Self {
        let source = match self.source() {
            _ if element == self.0.element => return self.clone(),
            Source::Constant(constant) => Source::Constant(constant.reinterpreted(element)),
            Source::ReshapedTranspose(input) => Source::ReshapedTranspose(input.retyped(element)),
            other => other.clone(),
        };
        Self::new(self.graph(), &self.0.scope, element, self.dimensions(), source)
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

    /// Runs a public call on a list of tensors, and gives `work` the first.
    #[track_caller]
    pub(crate) fn call_on_all<T>(
        name: &str,
        inputs: &[&Self],
        work: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let caller = std::panic::Location::caller();
        let first = inputs.first().ok_or_else(|| {
            error!(Invalid, "there are no inputs").in_operation(name).at(Some(caller.to_string()))
        })?;
        first.call(name, &inputs.iter().copied().map(Some).collect::<Vec<_>>(), || work(first))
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
    pub(crate) fn known_size(&self, axis: usize) -> Result<i64> {
        self.graph().resolved(self.dimensions()[axis]).known().ok_or_else(|| {
            error!(Unsupported, "TOSA needs the size of axis {axis} here, and the tensor is {}", self.shown())
        })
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

    pub(crate) fn count(&self) -> Size {
        product(self.dimensions())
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
        write!(formatter, "Tensor({} of {})", self.shown(), self.element_type())
    }
}
