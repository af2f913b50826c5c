//! From the words on the command line to one array for each input.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::jit::Array;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{ElementType, Port};

use crate::npy;

enum Source {
    File(PathBuf),
    /// With the words by which a message names it.
    Archived(Array, String),
}

/// Each word is `NAME=FILE`, an `.npz` file of arrays with the inputs' names, a folder of `input_K.npy`, or
/// the file of the next input. An input that is given by name takes the place of a folder's file.
pub fn read(words: &[PathBuf], ports: &[Port]) -> Result<Vec<Array>> {
    let mut files: Vec<Option<Source>> = ports.iter().map(|_| None).collect();
    let mut give = |index: usize, source| {
        let name = ports[index].name().unwrap_or_default();
        ensure!(files[index].replace(source).is_none(), "the input {name:?} is given twice");
        Ok(())
    };
    let mut in_order = Vec::new();
    let mut folder = None;
    for word in words {
        if word.is_dir() {
            ensure!(folder.replace(word).is_none(), "there is more than one folder of inputs");
        } else if let Some((index, file)) = named(word, ports)? {
            give(index, Source::File(file))?;
        } else if word.extension().is_some_and(|extension| extension == "npz") {
            for (name, array) in npy::read_archive(word)? {
                let place = format!("{name:?} in {}", word.display());
                let by_position =
                    |index: usize| name == format!("input_{index}") || name == format!("arr_{index}");
                let index = position_of(&name, ports);
                let index = index.or_else(|| (0..ports.len()).find(|&index| by_position(index)));
                let index = index.with_context(|| {
                    format!("{place} is not one of the inputs {:?}, nor input_K", names(ports))
                })?;
                give(index, Source::Archived(array, place))?;
            }
        } else {
            in_order.push(word.clone());
        }
    }
    let open = files.iter().filter(|file| file.is_none()).count();
    if let Some(folder) = folder {
        ensure!(in_order.is_empty(), "beside a folder, an input must be given as NAME=FILE");
        let numbered = |index: usize| folder.join(format!("input_{index}.npy"));
        let surplus = numbered(ports.len());
        ensure!(!surplus.exists(), "`main` takes {} inputs, but there is {}", ports.len(), surplus.display());
        in_order = (0..ports.len()).filter(|&index| files[index].is_none()).map(numbered).collect();
    }
    if in_order.len() != open {
        let unnamed = files.iter().zip(ports).filter(|(file, _)| file.is_none());
        let missing = unnamed.skip(in_order.len()).find_map(|(_, port)| port.name());
        let hint = missing.map(|name| format!("; the first that is missing is {name:?}")).unwrap_or_default();
        bail!(
            "`main` takes {} inputs, but {} are given{hint}",
            ports.len(),
            ports.len() - open + in_order.len()
        );
    }
    let mut in_order = in_order.into_iter();
    let files = files.into_iter().filter_map(|file| file.or_else(|| in_order.next().map(Source::File)));
    files.zip(ports).map(|(file, port)| read_one(file, port)).collect()
}

/// A quantized input takes its integers, or the floats that they stand for.
fn read_one(source: Source, port: &Port) -> Result<Array> {
    let (array, file) = match source {
        Source::File(file) => (npy::read_as_stored(&file)?, file.display().to_string()),
        Source::Archived(array, place) => (array, place),
    };
    let takes_floats = port.quantization().is_some() && array.element_type().is_float();
    let wanted = if takes_floats { ElementType::F32 } else { port.tensor_type().element_type() };
    let array = npy::fitted(array, wanted).with_context(|| format!("cannot read {file}"))?;
    match port.quantization().filter(|_| array.element_type().is_float()) {
        Some(quantization) => {
            let wanted = port.tensor_type();
            let fits = |shape: &[i64]| {
                let agrees = |(&own, &given): (&i64, &i64)| own == DYNAMIC || own == given;
                shape.len() == array.shape().len() && shape.iter().zip(array.shape()).all(agrees)
            };
            ensure!(
                wanted.shape().is_none_or(fits),
                "{file} has the shape {:?}, and its input is {wanted}",
                array.shape()
            );
            quantization.quantize(&array).with_context(|| format!("cannot quantize {file}"))
        }
        None => Ok(array),
    }
}

/// Names and paths may both hold `=`, so the names are tried, and an existing file comes first.
fn named(word: &Path, ports: &[Port]) -> Result<Option<(usize, PathBuf)>> {
    let Some(text) = word.to_str().filter(|text| text.contains('=') && !word.exists()) else {
        return Ok(None);
    };
    let splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    let found = splits.filter_map(|(name, file)| Some((position_of(name, ports)?, file)));
    let (index, file) = found.min_by_key(|(_, file)| file.len()).with_context(|| {
        format!("{text:?} is not a file, and does not name one of the inputs {:?}", names(ports))
    })?;
    Ok(Some((index, file.into())))
}

/// A name counts before an alias.
fn position_of(name: &str, ports: &[Port]) -> Option<usize> {
    let by_name = ports.iter().position(|port| port.name() == Some(name));
    by_name.or_else(|| ports.iter().position(|port| port.has_name(name)))
}

fn names(ports: &[Port]) -> Vec<&str> {
    ports.iter().filter_map(Port::name).collect()
}
