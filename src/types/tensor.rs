//! Tensor types and `!tosa.shape`.

use std::fmt;

use super::ElementType;
use super::sizes::{self, Shown, Sizes};
use crate::Result;
use crate::error::ensure;
use crate::limits::MAX_RANK;

/// An element type and a shape within the [limits](crate::limits).
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TensorType {
    element: ElementType,
    shape: Option<Sizes>,
}

impl TensorType {
    /// Describes a ranked tensor. An unknown size is [`DYNAMIC`](super::DYNAMIC).
    pub fn new(element: ElementType, shape: &[i64]) -> Result<Self> {
        sizes::check(shape)?;
        Ok(Self { element, shape: Some(shape.into()) })
    }

    /// Describes a tensor whose rank is unknown.
    pub fn unranked(element: ElementType) -> Self {
        Self { element, shape: None }
    }

    /// Returns the element type.
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    pub(crate) fn with_element_type(&self, element: ElementType) -> Self {
        Self { element, shape: self.shape.clone() }
    }

    /// Whether a tensor of this type can have `shape`.
    pub(crate) fn admits(&self, shape: &[i64]) -> bool {
        self.shape().is_none_or(|own| sizes::unify_shapes(own, shape).is_some())
    }

    /// The elements in a tensor of this static type.
    pub(crate) fn count(&self) -> usize {
        sizes::product(self.shape().unwrap_or_default()) as usize
    }

    /// The bytes that a tensor of this static type takes on the host.
    pub(crate) fn byte_size(&self) -> usize {
        self.count() * self.element.width()
    }

    /// Returns the shape, unless the tensor is unranked.
    pub fn shape(&self) -> Option<&[i64]> {
        self.shape.as_deref()
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.shape() {
            None => write!(formatter, "tensor<*x{}>", self.element),
            Some([]) => write!(formatter, "tensor<{}>", self.element),
            Some(shape) => write!(formatter, "tensor<{}x{}>", Shown(shape), self.element),
        }
    }
}

/// `!tosa.shape<N>`: the type of a list of N sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeType(usize);

impl ShapeType {
    /// Describes a list of `rank` sizes.
    pub fn new(rank: usize) -> Result<Self> {
        // `pad` takes two sizes for each dimension.
        let limit = 2 * MAX_RANK;
        ensure!(kind = Limit, rank <= limit, "a shape of {rank} sizes is beyond the limit of {limit}");
        Ok(Self(rank))
    }

    /// Returns the number of sizes.
    pub fn rank(self) -> usize {
        self.0
    }
}

impl fmt::Display for ShapeType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "!tosa.shape<{}>", self.0)
    }
}
