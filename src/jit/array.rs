//! Inputs and outputs.

use std::fmt;

use crate::error::error;
use crate::types::sizes::Shown;
use crate::{Constant, Element, ElementType, Error, Result};

/// A row-major array that goes into or comes out of an [`Executable`](super::Executable).
///
/// ```
/// use melior_tosa::{jit::Array, ndarray};
///
/// let array = Array::try_from(ndarray::array![[1, 2], [3, 4]].reversed_axes())?;
/// assert_eq!(array.as_slice::<i32>()?, [1, 3, 2, 4]);
/// assert_eq!(array.to_ndarray::<i32>()?[[0, 1]], 3);
/// # Ok::<(), melior_tosa::Error>(())
/// ```
#[derive(Clone)]
pub struct Array(pub(super) Constant);

impl Array {
    /// Takes over `values` without a copy.
    pub fn new<T: Element>(shape: &[i64], values: Vec<T>) -> Result<Self> {
        Constant::from_vec(shape, values).map(Self)
    }

    /// Copies little-endian bytes, laid out as for [`Constant::from_bytes`].
    ///
    /// ```
    /// let array = melior_tosa::jit::Array::from_bytes(melior_tosa::ElementType::I16, &[2], &[1, 0, 0, 1])?;
    /// assert_eq!(array.as_slice::<i16>()?, [1, 256]);
    /// assert_eq!(array.as_bytes(), [1, 0, 0, 1]);
    /// # Ok::<(), melior_tosa::Error>(())
    /// ```
    pub fn from_bytes(element_type: ElementType, shape: &[i64], bytes: &[u8]) -> Result<Self> {
        Constant::from_bytes(element_type, shape, crate::AlignedBytes::copy_of(bytes)?).map(Self)
    }

    /// Borrows the values as little-endian bytes.
    pub fn as_bytes(&self) -> &[u8] {
        self.0.stored()
    }

    /// Reads the same container as another element type, such as `i64` as `I48`.
    pub fn with_element_type(self, element_type: ElementType) -> Result<Self> {
        self.0.with_element_type(element_type).map(Self)
    }

    /// Returns the element type.
    pub fn element_type(&self) -> ElementType {
        self.0.element_type()
    }

    /// Returns the shape.
    pub fn shape(&self) -> &[i64] {
        self.0.shape()
    }

    /// Borrows the values. `T` is the element type, or `i64` for `I48`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0
            .stored_as()
            .ok_or_else(|| error!(Invalid, "the array holds {}, not {}", self.element_type(), T::TYPE))
    }

    /// Copies the values into an `ndarray` array.
    pub fn to_ndarray<T: Element>(&self) -> Result<ndarray::ArrayD<T>> {
        let shape: Vec<_> = self.shape().iter().map(|&size| size as usize).collect();
        ndarray::ArrayD::from_shape_vec(shape, self.as_slice()?.to_vec())
            .map_err(|cause| error!(Limit, "{cause}"))
    }
}

impl<T: Element, D: ndarray::Dimension> TryFrom<ndarray::Array<T, D>> for Array {
    type Error = Error;

    fn try_from(array: ndarray::Array<T, D>) -> Result<Self> {
        let shape: Vec<_> = array.shape().iter().map(|&size| size as i64).collect();
        Self::new(&shape, array.into_iter().collect())
    }
}

impl TryFrom<Constant> for Array {
    type Error = Error;

    fn try_from(constant: Constant) -> Result<Self> {
        Ok(Self(constant.expanded()?.into_owned()))
    }
}

impl From<Array> for Constant {
    fn from(array: Array) -> Self {
        array.0
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Array({} of {})", Shown(self.shape()), self.element_type())
    }
}
