//! MLIR types to and from their plain descriptions.

use melior::Context;
use melior::ir::{Type, TypeLike};
use mlir_sys::*;

use super::cache::Cache;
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

#[inline]
pub fn element_of(tensor: Type) -> Option<Type> {
    let raw = tensor.to_raw();
    // SAFETY: only a tensor is asked for its element type.
    unsafe { mlirTypeIsATensor(raw).then(|| Type::from_raw(mlirShapedTypeGetElementType(raw))) }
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
