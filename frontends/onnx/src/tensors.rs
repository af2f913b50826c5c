//! rten-onnx's tensors as constants.

use std::path::Path;

use anyhow::{Context, Result, bail};
use melior_tosa::{Constant, ElementType};
use rten_onnx::onnx::{DataLocation, DataType, TensorProto};

use crate::{constants, proto};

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
    let entry = |entry: &rten_onnx::onnx::StringStringEntryProto| proto::Entry {
        key: entry.key.clone().unwrap_or_default(),
        value: entry.value.clone().unwrap_or_default(),
    };
    let own = proto::Tensor {
        shape: proto.dims.clone(),
        element: proto.data_type.map_or(0, |element| element.0),
        floats: proto.float_data.clone(),
        int32s: proto.int32_data.clone(),
        int64s: proto.int64_data.clone(),
        doubles: proto.double_data.clone(),
        raw: proto.raw_data.as_ref().map(|raw| raw.take().into()),
        external: proto.external_data.iter().map(entry).collect(),
        is_external: proto.data_location == Some(DataLocation::EXTERNAL),
        name: String::new(),
    };
    constants::read(&own, folder)
}
