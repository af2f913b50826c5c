//! NumPy files to and from `jit::Array`.

use std::fs::File;
use std::io::{BufReader, BufWriter, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::half::{bf16, f16};
use melior_tosa::jit::Array;
use melior_tosa::ndarray::{ArrayD, IxDyn, ShapeBuilder};
use melior_tosa::{Element, ElementType};
use npyz::{AutoSerialize, DType, Deserialize, FixedSizeBytes, NpyFile, Order, TypeChar, WriterBuilder};

/// Makes an array fit an input of type `wanted`. NumPy has no bf16, i4 or i48, and defaults to int64 and
/// float64. Floats of 64 bits are rounded, and the others converted where no value changes.
pub fn fitted(array: Array, wanted: ElementType) -> Result<Array> {
    fn rounded<T: Element + Into<f64>>(array: &Array, round: fn(f64) -> T) -> Result<Array> {
        convert(array, |value: f64| {
            Some(round(value)).filter(|&narrow| narrow.into().is_finite() == value.is_finite())
        })
    }
    match (array.element_type(), wanted) {
        (ElementType::I64, ElementType::I32) => convert(&array, |value: i64| i32::try_from(value).ok())
            .context("the module's input is int32; pass --int64 to keep the model's int64"),
        (ElementType::F32, ElementType::BF16) => convert(&array, |value: f32| {
            Some(bf16::from_f32(value)).filter(|narrow| value.is_nan() || narrow.to_f32() == value)
        }),
        (ElementType::I32, ElementType::I64) => convert(&array, |value: i32| Some(i64::from(value))),
        (ElementType::F64, ElementType::F32) => rounded(&array, |value| value as f32),
        (ElementType::F64, ElementType::F16) => rounded(&array, f16::from_f64),
        (ElementType::F64, ElementType::BF16) => rounded(&array, bf16::from_f64),
        _ => Ok(array),
    }
}

pub fn read(path: &Path, wanted: ElementType) -> Result<Array> {
    fitted(read_as_stored(path)?, wanted).with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_as_stored(path: &Path) -> Result<Array> {
    let read = || parse(std::fs::read(path)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The arrays of an `.npz` file, each with its name.
pub fn read_archive(path: &Path) -> Result<Vec<(String, Array)>> {
    let read = || -> Result<_> {
        let mut archive =
            zip::ZipArchive::new(BufReader::new(File::open(path)?)).context("it is not a .npz file")?;
        let count = archive.len();
        let entry = |index| {
            let (mut file, mut bytes) = (archive.by_index(index)?, Vec::new());
            let stored = file.name()?;
            let name = stored.strip_suffix(".npy").unwrap_or(&stored).to_owned();
            file.read_to_end(&mut bytes)?;
            let array = parse(bytes).with_context(|| format!("its array {name:?}"))?;
            Ok((name, array))
        };
        (0..count).map(entry).collect()
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn parse(bytes: Vec<u8>) -> Result<Array> {
    ensure!(has_plain_header(&bytes), "it is not a .npy file of numbers");
    decode(NpyFile::new(Cursor::new(bytes)).context("it is not a .npy file")?)
}

/// The parser reserves whatever length a header states, and takes exponential time over nested
/// brackets. A header for numbers has one pair of braces and one of parentheses.
fn has_plain_header(bytes: &[u8]) -> bool {
    let header = match bytes.get(6..) {
        Some([1, _, a, b, rest @ ..]) => rest.get(..u16::from_le_bytes([*a, *b]).into()),
        Some([_, _, a, b, c, d, rest @ ..]) => rest.get(..u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ => None,
    };
    header.is_some_and(|header| header.iter().filter(|byte| b"{[(".contains(byte)).count() <= 2)
}

/// An array's values, whatever their type.
pub fn numbers(array: &Array) -> Vec<f64> {
    fn widened<T: Element + Into<f64>>(array: &Array) -> Option<Vec<f64>> {
        Some(array.as_slice::<T>().ok()?.iter().map(|&value| value.into()).collect())
    }
    let wide =
        |array: &Array| Some(array.as_slice::<i64>().ok()?.iter().map(|&value| value as f64).collect());
    let readers = [
        widened::<f32>,
        widened::<f64>,
        widened::<f16>,
        widened::<bf16>,
        widened::<bool>,
        widened::<i8>,
        widened::<u8>,
        widened::<i16>,
        widened::<u16>,
        widened::<i32>,
        wide,
    ];
    readers.iter().find_map(|read| read(array)).expect("every array has one of these containers")
}

fn decode(file: NpyFile<Cursor<Vec<u8>>>) -> Result<Array> {
    fn typed<T: Element + Deserialize>(file: NpyFile<Cursor<Vec<u8>>>) -> Result<Array> {
        mapped(file, |value: T| value)
    }
    fn mapped<T: Deserialize, U: Element>(
        file: NpyFile<Cursor<Vec<u8>>>,
        element: fn(T) -> U,
    ) -> Result<Array> {
        let shape: Vec<_> = file.shape().iter().map(|&size| size as usize).collect();
        let shape = IxDyn(&shape).set_f(file.order() == Order::Fortran);
        let values = file
            .data::<T>()?
            .map(|value| value.map(element))
            .collect::<Result<_, _>>()
            .context("the file is truncated")?;
        Ok(ArrayD::from_shape_vec(shape, values)?.try_into()?)
    }
    let DType::Plain(r#type) = file.dtype() else { bail!("it holds records, not numbers") };
    match (r#type.type_char(), r#type.size_field()) {
        (TypeChar::Bool, _) => typed::<bool>(file),
        (TypeChar::Int, 1) => typed::<i8>(file),
        (TypeChar::Int, 2) => typed::<i16>(file),
        (TypeChar::Int, 4) => typed::<i32>(file),
        (TypeChar::Int, 8) => typed::<i64>(file),
        (TypeChar::Uint, 1) => typed::<u8>(file),
        (TypeChar::Uint, 2) => typed::<u16>(file),
        (TypeChar::Float, 2) => typed::<f16>(file),
        (TypeChar::Float, 4) => typed::<f32>(file),
        (TypeChar::Float, 8) => typed::<f64>(file),
        // ml_dtypes saves its bfloat16 as two bytes of no type.
        (TypeChar::RawData, 2) => mapped(file, |FixedSizeBytes(bytes)| bf16::from_le_bytes(bytes)),
        _ => bail!("TOSA has no elements of type {type}"),
    }
}

pub(crate) fn convert<T: Element, U: Element>(
    array: &Array,
    exactly: impl Fn(T) -> Option<U>,
) -> Result<Array> {
    let values = array
        .as_slice::<T>()?
        .iter()
        .map(|&value| exactly(value).with_context(|| format!("{value:?} does not fit {}", U::TYPE)));
    Ok(Array::new(array.shape(), values.collect::<Result<_>>()?)?)
}

/// Writes bf16 as float32, i4 as int8 and i48 as int64.
pub fn write(path: &Path, array: &Array) -> Result<()> {
    fn typed<T: Element + AutoSerialize>(file: &File, array: &Array) -> Result<()> {
        let shape: Vec<_> = array.shape().iter().map(|&size| size as u64).collect();
        let mut writer = npyz::WriteOptions::new()
            .default_dtype()
            .shape(&shape)
            .writer(BufWriter::new(file))
            .begin_nd()?;
        writer.extend(array.as_slice::<T>()?.iter().copied())?;
        Ok(writer.finish()?)
    }
    let write = |file: &File| match array.element_type() {
        ElementType::Bool => typed::<bool>(file, array),
        ElementType::I4 | ElementType::I8 => typed::<i8>(file, array),
        ElementType::I16 => typed::<i16>(file, array),
        ElementType::I32 => typed::<i32>(file, array),
        ElementType::I48 | ElementType::I64 => typed::<i64>(file, array),
        ElementType::U8 => typed::<u8>(file, array),
        ElementType::U16 => typed::<u16>(file, array),
        ElementType::F16 => typed::<f16>(file, array),
        ElementType::BF16 => typed::<f32>(file, &convert(array, |value: bf16| Some(value.to_f32()))?),
        ElementType::F64 => typed::<f64>(file, array),
        _ => typed::<f32>(file, array),
    };
    tosa_frontend::output::write_to(path, write).with_context(|| format!("cannot write {}", path.display()))
}
