//! A TensorFlow Lite frontend. It reads the model and maps each operator to tensor calls, or to
//! quantized ones where its tensors are quantized.

mod converter;
mod main_graph;
mod model;
mod names;
mod node;
mod operators;
mod planes;
mod selection;
mod sparse;
mod variables;

use anyhow::Result;
use melior_tosa::melior::Context;
pub use tosa_frontend::{Conversion, Options};

/// Returns whether a file that starts with `head` says that it is a TensorFlow Lite model.
pub fn is_tflite(head: &[u8]) -> bool {
    head.get(4..8) == Some(b"TFL3") && head[..4].contains(&0)
}

/// Converts a model's first signature, or the one that `options` picks.
///
/// A dynamic size stays symbolic, unless `options` gives it. That of the first axis is called `batch`, and
/// by default is the one that the model stores.
pub fn convert<'c>(context: &'c Context, bytes: &[u8], options: &Options) -> Result<Conversion<'c>> {
    anyhow::ensure!(is_tflite(bytes), "the file is not a TensorFlow Lite model");
    let file = melior_tosa_flatbuffer::File::new(bytes);
    main_graph::convert(context, &model::Model::read(file.root()?)?, options)
}

/// Returns the operators that convert, in order.
pub fn operators() -> Vec<String> {
    let mut names: Vec<_> = names::all()
        .chain(operators::CUSTOM)
        .filter(|name| operators::find(name).is_some())
        .map(str::to_owned)
        .collect();
    names.sort();
    names
}
