//! MLIR types to and from their plain descriptions.

use melior::Context;
use melior::ir::{Type, TypeLike};
use mlir_sys::*;

use super::cache::{Cache, RecentTensor};
use crate::error::error;
use crate::types::sizes::Sizes;
use crate::types::{ElementType, ShapeType, TensorType};
use crate::{Error, Result};

#[inline]
pub fn element<'c>(cache: &Cache<'c>, element: ElementType) -> Type<'c> {
    cache.r#type(element as usize, || element.as_str())
}

#[inline]
pub fn recognise_element(cache: &Cache, r#type: Type) -> Option<ElementType> {
    let handle = r#type.to_raw().ptr;
    ElementType::ALL.iter().copied().find(|&known| element(cache, known).to_raw().ptr == handle)
}

/// Lends `read` the element type and shape of a tensor type. `read` must not come back here.
#[inline]
pub fn with_tensor<'c, T>(
    cache: &Cache<'c>,
    r#type: Type<'c>,
    read: impl FnOnce(Type<'c>, Option<&[i64]>) -> T,
) -> Option<T> {
    let mut recent = cache.recent_tensor(r#type);
    if recent.as_ref().is_none_or(|recent| recent.r#type != r#type.to_raw().ptr) {
        let (element, shape) = split_tensor(r#type)?;
        *recent = Some(RecentTensor { r#type: r#type.to_raw().ptr, element: element.to_raw(), shape });
    }
    // SAFETY: the element type was read from a type of this context, which keeps it for good.
    recent.as_ref().map(|recent| read(unsafe { Type::from_raw(recent.element) }, recent.shape.as_deref()))
}

/// Like `tensor`, but without a look-up in the context where the answer is `likely`.
#[inline]
pub fn tensor_like<'c>(
    cache: &Cache<'c>,
    likely: Option<Type<'c>>,
    element: Type<'c>,
    shape: Option<&[i64]>,
) -> Type<'c> {
    let is_same =
        |other: Type, sizes: Option<&[i64]>| other.to_raw().ptr == element.to_raw().ptr && sizes == shape;
    likely
        .filter(|&likely| with_tensor(cache, likely, is_same) == Some(true))
        .unwrap_or_else(|| tensor(element, shape))
}

/// A tensor type from a valid element type and a checked shape.
#[inline]
pub fn tensor<'c>(element: Type<'c>, shape: Option<&[i64]>) -> Type<'c> {
    // SAFETY: MLIR copies the sizes. `DYNAMIC` is its own marker for an unknown one.
    unsafe {
        Type::from_raw(match shape {
            Some(shape) => mlirRankedTensorTypeGet(
                shape.len() as isize,
                shape.as_ptr(),
                element.to_raw(),
                mlirAttributeGetNull(),
            ),
            None => mlirUnrankedTensorTypeGet(element.to_raw()),
        })
    }
}

/// The element type and shape of a tensor type.
#[inline]
pub fn split_tensor(r#type: Type) -> Option<(Type, Option<Sizes>)> {
    let raw = r#type.to_raw();
    // SAFETY: only a ranked tensor is asked for sizes, each below its rank.
    unsafe {
        let shape = if mlirTypeIsARankedTensor(raw) {
            let mut sizes = Sizes::from_elem(0, mlirShapedTypeGetRank(raw) as usize);
            (0..).zip(&mut sizes).for_each(|(axis, size)| *size = mlirShapedTypeGetDimSize(raw, axis));
            Some(sizes)
        } else if mlirTypeIsAUnrankedTensor(raw) {
            None
        } else {
            return None;
        };
        Some((Type::from_raw(mlirShapedTypeGetElementType(raw)), shape))
    }
}

// The C API has no constructor for `!tosa.shape`, so it is parsed once for each rank.
pub fn shape<'c>(cache: &Cache<'c>, shape: ShapeType) -> Type<'c> {
    cache.r#type(ElementType::ALL.len() + shape.rank(), || shape.to_string())
}

pub fn recognise_shape(cache: &Cache, r#type: Type) -> Option<ShapeType> {
    let mut candidates = (0..).map_while(|rank| ShapeType::new(rank).ok());
    candidates.find(|&candidate| shape(cache, candidate) == r#type)
}

impl ElementType {
    /// Returns the MLIR type.
    pub fn to_type(self, context: &Context) -> Type<'_> {
        element(&Cache::of(context), self)
    }
}

impl TensorType {
    /// Returns the MLIR type.
    pub fn to_type<'c>(&self, context: &'c Context) -> Type<'c> {
        tensor(self.element_type().to_type(context), self.shape())
    }
}

impl ShapeType {
    /// Returns the MLIR type.
    pub fn to_type(self, context: &Context) -> Type<'_> {
        shape(&Cache::of(context), self)
    }
}

impl TryFrom<Type<'_>> for ElementType {
    type Error = Error;

    fn try_from(r#type: Type) -> Result<Self> {
        recognise_element(&Cache::of_type(r#type), r#type)
            .ok_or_else(|| error!(Unsupported, "{type} is not one of TOSA's element types"))
    }
}

impl TryFrom<Type<'_>> for TensorType {
    type Error = Error;

    fn try_from(r#type: Type) -> Result<Self> {
        match split_tensor(r#type) {
            Some((element, Some(shape))) => Self::new(element.try_into()?, &shape),
            Some((element, None)) => Ok(Self::unranked(element.try_into()?)),
            None => Err(error!(Invalid, "{type} is not a tensor type")),
        }
    }
}

impl TryFrom<Type<'_>> for ShapeType {
    type Error = Error;

    fn try_from(r#type: Type) -> Result<Self> {
        recognise_shape(&Cache::of_type(r#type), r#type)
            .ok_or_else(|| error!(Invalid, "{type} is not a !tosa.shape"))
    }
}

/// Whether they have one element type, and sizes that can be equal.
pub fn are_compatible(left: Type, right: Type) -> bool {
    match (split_tensor(left), split_tensor(right)) {
        (Some((left, first)), Some((right, second))) => {
            left == right
                && first.zip(second).is_none_or(|(first, second)| {
                    crate::types::sizes::unify_shapes(&first, &second).is_some()
                })
        }
        _ => left == right,
    }
}

macro_rules! to_type {
    ($($plain:ty),*) => {$(
        impl<'c> crate::ops::ToType<'c> for $plain {
            fn to_type(&self, context: &'c Context) -> Type<'c> {
                let own: $plain = self.to_owned();
                own.to_type(context)
            }
        }
    )*};
}

to_type!(ElementType, TensorType, ShapeType);
