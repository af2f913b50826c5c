//! Tensor values on the host.

mod aligned;
mod attribute;
mod layout;
mod numbers;
mod storage;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::Result;
use crate::error::{ensure, error};
use crate::mlir::resource::Owner;
use crate::types::sizes::{self, Shown, Sizes};
use crate::types::{Element, ElementType};

pub use aligned::AlignedBytes;
pub(crate) use storage::Owned;

/// The values of a constant tensor, in row-major order. Clones share them.
///
/// ```
/// use melior_tosa::{Constant, ElementType};
///
/// let nibbles = Constant::new(&[3], &[-8i8, 0, 7])?.with_element_type(ElementType::I4)?;
/// let context = melior_tosa::context();
/// assert_eq!(nibbles.to_attribute(&context)?.to_string(), "dense<[-8, 0, 7]> : tensor<3xi4>");
/// assert_eq!(Constant::splat(&[2], 1.5f32)?.to_vec::<f32>()?, [1.5, 1.5]);
/// assert!(Constant::new(&[3], &[1, 2]).is_err());
/// # Ok::<(), melior_tosa::Error>(())
/// ```
#[derive(Clone)]
pub struct Constant {
    element: ElementType,
    shape: Sizes,
    /// Aligned elements in their Rust container; a single one for a splat.
    bytes: Owner,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Splat,
    Copied,
    HandedOver,
}

impl Constant {
    /// Copies `values`. In MLIR they become a `dense<..>` attribute.
    pub fn new<T: Element>(shape: &[i64], values: &[T]) -> Result<Self> {
        Ok(Self { form: Form::Copied, ..Self::from_vec(shape, values.to_vec())? })
    }

    /// Repeats one value, and stores it once.
    pub fn splat<T: Element>(shape: &[i64], value: T) -> Result<Self> {
        sizes::count(shape)?;
        Ok(Self {
            element: T::TYPE,
            shape: shape.into(),
            bytes: Arc::new(Owned(vec![value])),
            form: Form::Splat,
        })
    }

    /// Takes over `values` without a copy.
    ///
    /// From 1 KiB on they become a `dense_resource<..>`, which the context keeps until it is
    /// dropped. `bool`, `i4` and `i48` are always copied, because MLIR packs them.
    pub fn from_vec<T: Element>(shape: &[i64], values: Vec<T>) -> Result<Self> {
        let count = sizes::count(shape)?;
        ensure!(
            values.len() == count,
            "shape {} needs {count} values, but {} are given",
            Shown(shape),
            values.len()
        );
        Ok(Self {
            element: T::TYPE,
            shape: shape.into(),
            bytes: Arc::new(Owned(values)),
            form: Form::HandedOver,
        })
    }

    /// Takes over little-endian `bytes`, such as a memory map, like [`from_vec`](Self::from_vec).
    ///
    /// Each element fills its Rust container: a `bool` or an `i4` one byte, an `i48` eight. The
    /// bytes are copied only if they do not start at a multiple of that width.
    pub fn from_bytes(
        element_type: ElementType,
        shape: &[i64],
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (mut owner, width): (Owner, _) = (Arc::new(bytes), element_type.width());
        let bytes = (*owner).as_ref();
        let wanted = sizes::count(shape)? * width;
        ensure!(
            bytes.len() == wanted,
            "{} of {element_type} needs {wanted} bytes, but {} are given",
            Shown(shape),
            bytes.len()
        );
        if !bytes.as_ptr().addr().is_multiple_of(width) {
            owner = Arc::new(AlignedBytes::copy_of(bytes)?);
        }
        Self { element: element_type, shape: shape.into(), bytes: owner, form: Form::HandedOver }
            .within_range()
    }

    /// Reads the same container as another element type: `i8` as `I4`, `i64` as `I48`, or the bits
    /// in a `u8` as an 8-bit float. A value out of range is an error.
    pub fn with_element_type(self, element_type: ElementType) -> Result<Self> {
        let (have, want) = (self.element.container(), element_type.container());
        ensure!(have == want, "{element_type} is held in {want}, not in {have}");
        Self { element: element_type, ..self }.within_range()
    }

    /// Returns the element type.
    pub fn element_type(&self) -> ElementType {
        self.element
    }

    /// Returns the shape.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Copies the values out. `T` is the element type or its container.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let values = self.expanded()?.stored_as().map(<[T]>::to_vec);
        values.ok_or_else(|| error!(Invalid, "the constant holds {}, not {}", self.element, T::TYPE))
    }

    /// The stored elements, if `T` is their container.
    pub(crate) fn stored_as<T: Element>(&self) -> Option<&[T]> {
        match self.stored() {
            _ if self.element.container() != T::TYPE => None,
            // An empty buffer need not be aligned.
            [] => Some(&[]),
            bytes => bytemuck::checked::try_cast_slice(bytes).ok(),
        }
    }

    pub(crate) fn count(&self) -> usize {
        sizes::product(&self.shape) as usize
    }

    pub(crate) fn is_splat(&self) -> bool {
        self.form == Form::Splat
    }

    /// The stored bytes: one element for a splat.
    pub(crate) fn stored(&self) -> &[u8] {
        (*self.bytes).as_ref()
    }

    /// The same values with every element stored.
    pub(crate) fn expanded(&self) -> Result<Cow<'_, Self>> {
        if !self.is_splat() {
            return Ok(Cow::Borrowed(self));
        }
        let value = self.stored();
        let mut all = AlignedBytes::zeroed(self.count() * self.element.width())?;
        all.as_mut().chunks_exact_mut(value.len()).for_each(|element| element.copy_from_slice(value));
        Ok(Cow::Owned(Self { bytes: Arc::new(all), form: Form::Copied, ..self.clone() }))
    }

    /// The same values, which MLIR will hold as `dense<..>` however many they are.
    pub(crate) fn for_a_copy(self) -> Self {
        if self.is_splat() { self } else { Self { form: Form::Copied, ..self } }
    }

    /// The same bits as another type of the same width.
    pub(crate) fn reinterpreted(&self, element: ElementType) -> Self {
        assert_eq!(element.width(), self.element.width());
        Self { element, ..self.clone() }
    }

    fn within_range(self) -> Result<Self> {
        if self.element.bits() as usize != 8 * self.element.width() {
            let (least, greatest) = self.element.range();
            if let Some(value) = self.stored_integers().find(|value| !(least..=greatest).contains(value)) {
                return Err(error!(
                    Invalid,
                    "{value} is outside the range of {}, {least}..={greatest}", self.element
                ));
            }
        }
        Ok(self)
    }
}

impl fmt::Debug for Constant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Constant({} of {})", Shown(&self.shape), self.element)
    }
}
