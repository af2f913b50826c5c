//! ONNX's tensors as constants.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::types::TensorType;
use melior_tosa::{AlignedBytes, Constant, ElementType};
use prost::bytes::Bytes;

use crate::proto;

pub fn element_type(code: i64) -> Result<ElementType> {
    let unsupported = match code {
        0 => bail!("it has no element type"),
        1 => return Ok(ElementType::F32),
        2 => return Ok(ElementType::U8),
        3 => return Ok(ElementType::I8),
        4 => return Ok(ElementType::U16),
        5 => return Ok(ElementType::I16),
        6 => return Ok(ElementType::I32),
        7 => return Ok(ElementType::I64),
        9 => return Ok(ElementType::Bool),
        10 => return Ok(ElementType::F16),
        11 => return Ok(ElementType::F64),
        16 => return Ok(ElementType::BF16),
        8 => "string",
        12 => "uint32",
        13 => "uint64",
        14 | 15 => "complex",
        17..=20 | 24 => "float8",
        21 | 22 => bail!("integers of four bits are supported only as initializers"),
        23 => "float4",
        25 => "uint2",
        26 => "int2",
        _ => &code.to_string(),
    };
    bail!("elements of type {unsupported} are not supported")
}

fn width(element: ElementType) -> usize {
    element.bits().div_ceil(8) as usize
}

/// The bytes that a tensor of this type and shape takes.
pub fn length(element: i32, shape: &[i64]) -> Result<u64> {
    let width = width(element_type(element.into())?);
    Ok(shape.iter().fold(width as u64, |length, &size| length.saturating_mul(size as u64)))
}

pub fn read(proto: &proto::Tensor, folder: &Path) -> Result<Constant> {
    Ok(Constant::from_bytes(element_type(proto.element.into())?, &proto.shape, bytes(proto, folder)?)?)
}

const UINT4: i32 = 21;
const INT4: i32 = 22;

pub fn has_four_bits(proto: &proto::Tensor) -> bool {
    [UINT4, INT4].contains(&proto.element)
}

/// A vector of its bytes, and whether the elements are signed.
pub fn read_four_bits(proto: &proto::Tensor, folder: &Path) -> Result<(Constant, bool)> {
    TensorType::new(ElementType::U8, &proto.shape)?;
    ensure!(proto.shape.iter().all(|&size| size >= 0), "it has a negative size");
    let length = (proto.shape.iter().product::<i64>() + 1) / 2;
    let bytes = match &proto.raw {
        _ if proto.is_external => Bytes::from_owner(read_external(proto, folder, length as u64)?),
        Some(raw) => raw.clone(),
        None => proto.int32s.iter().map(|&pair| pair as u8).collect(),
    };
    Ok((Constant::from_bytes(ElementType::U8, &[length], bytes)?, proto.element == INT4))
}

fn bytes(proto: &proto::Tensor, folder: &Path) -> Result<Bytes> {
    if proto.is_external {
        return Ok(Bytes::from_owner(read_external(proto, folder, length(proto.element, &proto.shape)?)?));
    }
    if let Some(raw) = &proto.raw {
        return Ok(raw.clone());
    }
    Ok(match element_type(proto.element.into())? {
        ElementType::F32 => proto.floats.iter().flat_map(|value| value.to_le_bytes()).collect(),
        ElementType::F64 => proto.doubles.iter().flat_map(|value| value.to_le_bytes()).collect(),
        ElementType::I64 => proto.int64s.iter().flat_map(|value| value.to_le_bytes()).collect(),
        // Every narrower type keeps its bits in these.
        element => {
            let width = width(element);
            proto.int32s.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect()
        }
    })
}

/// Without a stated length, the data is as long as the tensor.
fn read_external(proto: &proto::Tensor, folder: &Path, needed: u64) -> Result<AlignedBytes> {
    let entry =
        |key: &str| proto.external.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
    let number = |key| {
        entry(key)
            .map(str::parse::<u64>)
            .transpose()
            .with_context(|| format!("its external {key} is no number"))
    };
    let location = entry("location").context("its external data has no location")?;
    let folder = Path::new(".").join(folder).canonicalize()?;
    let path = folder
        .join(location)
        .canonicalize()
        .with_context(|| format!("cannot open its external data {location:?}"))?;
    ensure!(
        path.starts_with(&folder) && path.is_file(),
        "its external data {location:?} is not a file inside the model's folder"
    );

    let mut file = File::open(path)?;
    let offset = number("offset")?.unwrap_or(0);
    let length = number("length")?.unwrap_or(needed);
    ensure!(
        length <= file.metadata()?.len().saturating_sub(offset),
        "its external data {location:?} is truncated"
    );
    let mut bytes = AlignedBytes::zeroed(length as usize)?;
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes.as_mut())?;
    Ok(bytes)
}

/// With every element stored.
pub fn read_sparse(proto: &proto::SparseTensor, folder: &Path) -> Result<Constant> {
    let element = element_type(proto.values.element.into())?;
    let stored_bytes = bytes(&proto.values, folder)?;
    let values = Constant::from_bytes(element, &proto.values.shape, stored_bytes.clone())?;
    let indices = read(&proto.indices, folder)?;
    let count = TensorType::new(element, &proto.shape).map(|_| proto.shape.iter().product::<i64>())?;
    let sizes = if indices.shape().len() == 1 { &[count] } else { &proto.shape[..] };
    let fits = match *values.shape() {
        [stored] => {
            !sizes.is_empty() && [&[stored][..], &[stored, sizes.len() as i64]].contains(&indices.shape())
        }
        _ => false,
    };
    ensure!(fits && count >= 0, "its indices do not match its values");

    let width = width(element);
    let mut dense = vec![0; count as usize * width];
    for (value, coordinates) in stored_bytes.chunks(width).zip(indices.to_vec::<i64>()?.chunks(sizes.len())) {
        ensure!(
            coordinates.iter().zip(sizes).all(|(at, &size)| (0..size).contains(at)),
            "its index {coordinates:?} is outside {sizes:?}"
        );
        let flat = coordinates.iter().zip(sizes).fold(0, |flat, (at, size)| flat * size + at) as usize;
        dense[flat * width..][..width].copy_from_slice(value);
    }
    Ok(Constant::from_bytes(element, &proto.shape, dense)?)
}
