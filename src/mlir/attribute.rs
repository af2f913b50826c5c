//! Builtin attributes to and from Rust values.

use melior::ir::{Attribute, AttributeLike, Type, TypeLike, Value};
use mlir_sys::*;
use smallvec::SmallVec;

use super::cache::{self, Cache};
use super::{diagnostics, ir, string};

pub type Integers = SmallVec<[i64; 6]>;

/// A Rust value that has an attribute form.
pub trait ToAttribute<'c> {
    fn to_attribute(&self, cache: &Cache<'c>) -> Attribute<'c>;
}

/// A Rust value that can be read from an attribute of the matching kind.
pub trait FromAttribute<'c>: Sized {
    fn from_attribute(attribute: Attribute<'c>) -> Option<Self>;
}

/// The values of a one-dimensional `dense<..>` of `index`.
pub struct Indices<'a>(pub &'a [i64]);

macro_rules! to_attribute {
    ($($native:ty => |$value:ident, $context:ident| $make:expr;)*) => {$(
        impl<'c> ToAttribute<'c> for $native {
            fn to_attribute(&self, cache: &Cache<'c>) -> Attribute<'c> {
                let $value = self;
                let $context = cache.raw();
                // SAFETY: MLIR copies the value, and each length is that of the slice beside it.
                unsafe { Attribute::from_raw($make) }
            }
        }
    )*};
}

to_attribute! {
    bool => |value, context| mlirBoolAttrGet(context, (*value).into());
    i8 => |value, context| mlirIntegerAttrGet(mlirIntegerTypeGet(context, 8), (*value).into());
    i16 => |value, context| mlirIntegerAttrGet(mlirIntegerTypeGet(context, 16), (*value).into());
    i32 => |value, context| mlirIntegerAttrGet(mlirIntegerTypeGet(context, 32), (*value).into());
    i64 => |value, context| mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), *value);
    f32 => |value, context| mlirFloatAttrDoubleGet(context, mlirF32TypeGet(context), (*value).into());
    f64 => |value, context| mlirFloatAttrDoubleGet(context, mlirF64TypeGet(context), *value);
    str => |value, context| mlirStringAttrGet(context, string::to_raw(value));
    [i8] => |values, context| mlirDenseI8ArrayGet(context, values.len() as isize, values.as_ptr());
    [i16] => |values, context| mlirDenseI16ArrayGet(context, values.len() as isize, values.as_ptr());
    [i32] => |values, context| mlirDenseI32ArrayGet(context, values.len() as isize, values.as_ptr());
    [i64] => |values, context| mlirDenseI64ArrayGet(context, values.len() as isize, values.as_ptr());
    Type<'c> => |value, _context| mlirTypeAttrGet(value.to_raw());
    Attribute<'c> => |value, _context| value.to_raw();
    Indices<'_> => |values, context| {
        let length = values.0.len() as i64;
        let index = mlirIndexTypeGet(context);
        let r#type = mlirRankedTensorTypeGet(1, &length, index, mlirAttributeGetNull());
        mlirDenseElementsAttrRawBufferGet(r#type, size_of_val(values.0), values.0.as_ptr().cast())
    };
}

macro_rules! from_attribute {
    ($($native:ty => $is_a:ident, |$raw:ident| $read:expr;)*) => {$(
        impl<'c> FromAttribute<'c> for $native {
            #[inline]
            fn from_attribute(attribute: Attribute<'c>) -> Option<Self> {
                let $raw = attribute.to_raw();
                // SAFETY: the attribute is read only as the kind that it is.
                unsafe { if $is_a($raw) { $read } else { None } }
            }
        }
    )*};
}

from_attribute! {
    bool => mlirAttributeIsABool, |raw| Some(mlirBoolAttrGetValue(raw));
    f64 => mlirAttributeIsAFloat, |raw| Some(mlirFloatAttrGetValueDouble(raw));
    Type<'c> => mlirAttributeIsAType, |raw| Some(Type::from_raw(mlirTypeAttrGetValue(raw)));
    String => mlirAttributeIsAString,
        |raw| String::from_utf8(string::from_raw(mlirStringAttrGetValue(raw)).to_vec()).ok();
    i64 => mlirAttributeIsAInteger, |raw| {
        let r#type = mlirAttributeGetType(raw);
        match mlirTypeIsAInteger(r#type) {
            true if mlirIntegerTypeGetWidth(r#type) > 64 => None,
            true if mlirIntegerTypeIsUnsigned(r#type) => mlirIntegerAttrGetValueUInt(raw).try_into().ok(),
            true if mlirIntegerTypeIsSigned(r#type) => Some(mlirIntegerAttrGetValueSInt(raw)),
            _ => Some(mlirIntegerAttrGetValueInt(raw)),
        }
    };
}

macro_rules! narrow_integers {
    ($($native:ty),*) => {$(
        impl FromAttribute<'_> for $native {
            fn from_attribute(attribute: Attribute) -> Option<Self> {
                i64::from_attribute(attribute)?.try_into().ok()
            }
        }
    )*};
}

narrow_integers!(i8, i16, i32);

impl<'c> FromAttribute<'c> for Attribute<'c> {
    fn from_attribute(attribute: Attribute<'c>) -> Option<Self> {
        Some(attribute)
    }
}

impl<T: TryFrom<i64>> FromAttribute<'_> for Vec<T> {
    fn from_attribute(attribute: Attribute) -> Option<Self> {
        integers(attribute)?.into_iter().map(|value| value.try_into().ok()).collect()
    }
}

impl<T: TryFrom<i64>, const N: usize> FromAttribute<'_> for [T; N] {
    fn from_attribute(attribute: Attribute) -> Option<Self> {
        Vec::from_attribute(attribute)?.try_into().ok()
    }
}

/// The values of an integer array, or of a short `dense<..>` of `index`.
#[inline]
pub fn integers(attribute: Attribute) -> Option<Integers> {
    let raw = attribute.to_raw();
    // SAFETY: each reader matches the kind tested before it, and each index is below the length.
    unsafe {
        let all = |length: usize, read: unsafe fn(MlirAttribute, isize) -> i64| {
            let mut values = Integers::from_elem(0, length);
            (0..).zip(&mut values).for_each(|(at, value)| *value = read(raw, at));
            Some(values)
        };
        if let Some(length) = array_length(attribute, 64) {
            all(length, |raw, at| mlirDenseI64ArrayGetElement(raw, at))
        } else if let Some(length) = array_length(attribute, 32) {
            all(length, |raw, at| mlirDenseI32ArrayGetElement(raw, at).into())
        } else if let Some(length) = array_length(attribute, 16) {
            all(length, |raw, at| mlirDenseI16ArrayGetElement(raw, at).into())
        } else if let Some(length) = array_length(attribute, 8) {
            all(length, |raw, at| mlirDenseI8ArrayGetElement(raw, at).into())
        } else if is_index_elements(attribute) {
            // A splat can claim any length at no cost; no shape comes near this one.
            let length = u16::try_from(mlirElementsAttrGetNumElements(raw)).ok()?;
            let data = mlirDenseElementsAttrGetRawData(raw).cast::<i64>();
            let splat = mlirDenseElementsAttrIsSplat(raw);
            Some(
                (0..usize::from(length))
                    .map(|at| data.add(if splat { 0 } else { at }).read_unaligned())
                    .collect(),
            )
        } else {
            None
        }
    }
}

/// The length of an array of `bits`-wide integers.
#[inline]
pub fn array_length(attribute: Attribute, bits: u32) -> Option<usize> {
    let raw = attribute.to_raw();
    // SAFETY: only an array is asked for its length.
    unsafe {
        let matches = match bits {
            8 => mlirAttributeIsADenseI8Array(raw),
            16 => mlirAttributeIsADenseI16Array(raw),
            32 => mlirAttributeIsADenseI32Array(raw),
            _ => mlirAttributeIsADenseI64Array(raw),
        };
        matches.then(|| mlirDenseArrayGetNumElements(raw) as usize)
    }
}

pub fn is_signless_integer(attribute: Attribute, bits: u32) -> bool {
    // SAFETY: each test guards the next.
    unsafe {
        mlirAttributeIsAInteger(attribute.to_raw()) && {
            let r#type = mlirAttributeGetType(attribute.to_raw());
            mlirTypeIsAInteger(r#type)
                && mlirIntegerTypeIsSignless(r#type)
                && mlirIntegerTypeGetWidth(r#type) == bits
        }
    }
}

pub fn is_index_elements(attribute: Attribute) -> bool {
    let raw = attribute.to_raw();
    // SAFETY: dense elements have a shaped type.
    unsafe {
        mlirAttributeIsADenseIntElements(raw)
            && mlirTypeIsAIndex(mlirShapedTypeGetElementType(mlirAttributeGetType(raw)))
    }
}

/// `number` in the element type of the tensor `like`, if that type can hold it.
pub fn number_like<'c>(number: Attribute<'c>, like: Value<'c, '_>) -> Option<Attribute<'c>> {
    let integer = i64::from_attribute(number);
    let float = f64::from_attribute(number).or(integer.map(|value| value as f64))?;
    let tensor = ir::type_of(like).to_raw();
    // SAFETY: each type is used only as the kind that it was tested for.
    unsafe {
        let mut element = mlirTypeIsAShaped(tensor).then(|| mlirShapedTypeGetElementType(tensor))?;
        if mlirTypeIsAQuantizedType(element) {
            element = mlirQuantizedTypeGetStorageType(element);
        }
        if mlirTypeIsAFloat(element) {
            return Some(Attribute::from_raw(mlirFloatAttrDoubleGet(
                mlirTypeGetContext(element),
                element,
                float,
            )));
        }
        let bits = mlirTypeIsAInteger(element)
            .then(|| mlirIntegerTypeGetWidth(element))
            .filter(|bits| (1..=64).contains(bits))?;
        let value = integer.or((float == (float as i64) as f64).then_some(float as i64))?;
        let least = if mlirIntegerTypeIsUnsigned(element) { 0 } else { -(1i128 << (bits - 1)) };
        (least..least + (1 << bits))
            .contains(&value.into())
            .then(|| Attribute::from_raw(mlirIntegerAttrGet(element, value)))
    }
}

/// Parses text that the library printed itself.
pub fn parse<'c>(cache: &Cache<'c>, text: &str) -> crate::Result<Attribute<'c>> {
    // SAFETY: the text ends in the NUL that MLIR's lexer looks for, and a failure is null.
    let (attribute, errors) = diagnostics::capture(cache, || unsafe {
        Attribute::from_option_raw(cache::parse(text, |text| mlirAttributeParseGet(cache.raw(), text)))
    });
    attribute.ok_or_else(|| diagnostics::to_error(crate::ErrorKind::Invalid, &errors).at(None))
}

/// The start of an attribute's text, for a message. Weights are not printed at all.
pub fn excerpt(attribute: Attribute) -> String {
    if attribute.is_elements() {
        return format!("elements of {}", attribute.r#type());
    }
    // SAFETY: prints a live handle.
    let text = string::collect(|sink, data| unsafe { mlirAttributePrint(attribute.to_raw(), sink, data) });
    text.chars().take(200).collect()
}

/// The name in a reference such as `@main`.
pub fn symbol(attribute: Attribute) -> Option<String> {
    let raw = attribute.to_raw();
    // SAFETY: the attribute is read only as the kind that it is.
    let name = unsafe {
        mlirAttributeIsAFlatSymbolRef(raw).then(|| string::from_raw(mlirFlatSymbolRefAttrGetValue(raw)))?
    };
    String::from_utf8(name.to_vec()).ok()
}
