//! ONNX's tensors as constants.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use melior_tosa::{Constant, ElementType, Graph, Tensor};
use rten_onnx::onnx::DataType;

use crate::proto;

pub fn element_type(code: i64) -> Result<ElementType> {
    crate::tensors::element_type(i32::try_from(code).ok().filter(|&code| code != 0).map(DataType))
}

pub fn read(proto: &proto::Tensor, folder: &Path) -> Result<Constant> {
    let (element, shape) = (element_type(proto.element.into())?, &proto.shape);
    let width = element.bits().div_ceil(8) as usize;
    Ok(match (&proto.raw, element) {
        _ if proto.is_external => {
            let length = shape.iter().fold(width as u64, |length, &size| length.saturating_mul(size as u64));
            Constant::from_bytes(element, shape, read_external(proto, folder, length)?)?
        }
        (Some(raw), _) => Constant::from_bytes(element, shape, raw.clone())?,
        (_, ElementType::F32) => Constant::from_vec(shape, proto.floats.clone())?,
        (_, ElementType::F64) => Constant::from_vec(shape, proto.doubles.clone())?,
        (_, ElementType::I64) => Constant::from_vec(shape, proto.int64s.clone())?,
        // Every narrower type keeps its bits in these.
        _ => {
            let bytes = proto.int32s.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width));
            Constant::from_bytes(element, shape, bytes.collect::<Vec<_>>())?
        }
    })
}

/// Without a stated length, the data is as long as the tensor.
fn read_external(proto: &proto::Tensor, folder: &Path, needed: u64) -> Result<Vec<u8>> {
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

    let (mut file, offset) = (File::open(path)?, number("offset")?.unwrap_or(0));
    let length = number("length")?.unwrap_or(needed);
    ensure!(
        length <= file.metadata()?.len().saturating_sub(offset),
        "its external data {location:?} is truncated"
    );
    let mut bytes = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// TOSA has no sparse tensors, so every element is stored.
pub fn read_sparse<'c>(graph: &Graph<'c>, proto: &proto::SparseTensor, folder: &Path) -> Result<Tensor<'c>> {
    const MOST_ELEMENTS: i64 = 1 << 28;
    let count = proto.shape.iter().fold(1i64, |count, &size| count.saturating_mul(size.max(0)));
    ensure!(
        count <= MOST_ELEMENTS,
        "a sparse tensor of {count} elements is beyond the limit of {MOST_ELEMENTS}"
    );
    let values = graph.constant_from(read(&proto.values, folder)?)?;
    let indices = read(&proto.indices, folder)?;
    let sizes = if indices.shape().len() == 1 { &[count] } else { &proto.shape[..] };
    let fits = values.rank() == 1
        && !sizes.is_empty()
        && [&[values.shape()[0]][..], &[values.shape()[0], sizes.len() as i64]].contains(&indices.shape());
    ensure!(fits, "its indices do not match its values");

    // Element 0 of the source is the zero that fills the rest.
    let mut sources = vec![0; count as usize];
    for (source, coordinates) in (1..).zip(indices.to_vec::<i64>()?.chunks(sizes.len())) {
        ensure!(
            coordinates.iter().zip(sizes).all(|(at, &size)| (0..size).contains(at)),
            "its index {coordinates:?} is outside {sizes:?}"
        );
        sources[coordinates.iter().zip(sizes).fold(0, |flat, (at, size)| flat * size + at) as usize] = source;
    }
    let sources = graph.constant_from(Constant::from_vec::<i32>(&proto.shape, sources)?)?;
    Ok(values.pad().pads(&[1, 0]).call()?.gather(&sources, 0)?)
}
