//! ONNX's tensors as constants.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{Constant, ElementType};
use rten_onnx::onnx::{DataLocation, DataType, TensorProto};

pub fn element_type(r#type: Option<DataType>) -> Result<ElementType> {
    Ok(match r#type.context("it has no element type")? {
        DataType::FLOAT => ElementType::F32,
        DataType::FLOAT16 => ElementType::F16,
        DataType::BFLOAT16 => ElementType::BF16,
        DataType::DOUBLE => ElementType::F64,
        DataType::BOOL => ElementType::Bool,
        DataType::INT8 => ElementType::I8,
        DataType::UINT8 => ElementType::U8,
        DataType::INT16 => ElementType::I16,
        DataType::UINT16 => ElementType::U16,
        DataType::INT32 => ElementType::I32,
        DataType::INT64 => ElementType::I64,
        other => bail!(
            "elements of type {} are not supported",
            other.name().map_or(other.0.to_string(), str::to_owned)
        ),
    })
}

/// TOSA 1.0 has no int64.
pub fn narrow_type(element: ElementType) -> ElementType {
    if element == ElementType::I64 { ElementType::I32 } else { element }
}

/// Takes the bytes out of `proto`, so that they are not held twice.
pub fn read(proto: &TensorProto, folder: &Path) -> Result<Constant> {
    let element = element_type(proto.data_type)?;
    let bytes = match (&proto.raw_data, element) {
        _ if proto.data_location == Some(DataLocation::EXTERNAL) => read_external(proto, folder)?,
        (Some(raw), _) => raw.take(),
        (_, ElementType::F32) => proto.float_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, ElementType::F64) => proto.double_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        (_, ElementType::I64) => proto.int64_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
        // Every narrower type keeps its bits in `int32_data`.
        _ => proto
            .int32_data
            .iter()
            .flat_map(|value| value.to_le_bytes().into_iter().take(element.bits().div_ceil(8) as usize))
            .collect(),
    };
    Ok(Constant::from_bytes(element, &proto.dims, bytes)?)
}

fn read_external(proto: &TensorProto, folder: &Path) -> Result<Vec<u8>> {
    let entry = |key: &str| {
        proto.external_data.iter().find(|entry| entry.key.as_deref() == Some(key))?.value.as_deref()
    };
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

    let (mut file, offset) = (File::open(path)?, number("offset")?.unwrap_or(0));
    let available = file.metadata()?.len().saturating_sub(offset);
    let length = number("length")?.unwrap_or(available);
    ensure!(length <= available, "its external data {location:?} is truncated");
    let mut bytes = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}
