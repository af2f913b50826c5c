//! What this project's frontends and their programs share.
//!
//! Only the items that a frontend exports again are part of the released API.

mod int64;
pub mod integer;
pub mod modules;
pub mod output;
pub mod ports;
pub mod problems;
pub mod report;
pub mod sizes;
pub mod values;

use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::tensor::Narrowing;
use melior_tosa::{Graph, Target};

/// How a model is converted.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Fixes symbolic sizes, each by its name or as `INPUT:AXIS`.
    pub dimensions: Vec<(String, i64)>,
    /// Makes inputs of one element constants, each by its name. Branches that they rule out are dropped.
    pub values: Vec<(String, f64)>,
    /// Cuts the model at these tensors, which become its first inputs. What only leads to them is not converted.
    pub inputs: Vec<String>,
    /// Makes these tensors the outputs. What they do not need is not converted, nor is it an input.
    pub outputs: Vec<String>,
    /// Picks a signature of a TensorFlow Lite model.
    pub signature: Option<String>,
    /// Makes the inputs and outputs of rank 4 NHWC, where the model has NCHW.
    pub channels_last: bool,
    /// Turns a quantized model into integer ops alone.
    pub integer: bool,
    /// Makes the module for a [`Quantizer`](melior_tosa::quantized::Quantizer): operators on quantized tensors
    /// become float ones between their scales.
    pub for_quantizer: bool,
    /// Keeps every 64-bit integer. By default they have 32 bits where that is proven to be enough.
    pub int64: bool,
    /// Gives every 64-bit integer 32 bits, without proof that its values fit.
    pub int32: bool,
}

impl Options {
    /// Starts the function `main`.
    #[doc(hidden)]
    #[track_caller]
    pub fn graph<'c>(&self, context: &'c Context) -> anyhow::Result<Graph<'c>> {
        let graph = Graph::new(context, "main");
        graph.omit_source_lines();
        match (self.int64, self.int32) {
            (true, true) => anyhow::bail!("int64 and int32 exclude each other"),
            (true, false) => graph.allow_int64(),
            (false, true) => graph.narrow_int64(Narrowing::Everywhere),
            (false, false) => graph.narrow_int64(Narrowing::WhereProven),
        }
        Ok(graph)
    }

    #[doc(hidden)]
    pub fn cuts(&self) -> bool {
        !self.inputs.is_empty() || !self.outputs.is_empty()
    }
}

/// A model as a module whose function is `main`.
#[derive(Debug)]
#[non_exhaustive]
pub struct Conversion<'c> {
    pub module: Module<'c>,
    /// What the user should know about it, one line each.
    pub notes: Vec<String>,
}

impl<'c> Conversion<'c> {
    #[doc(hidden)]
    pub fn new(mut module: Module<'c>, mut notes: Vec<String>, options: &Options) -> anyhow::Result<Self> {
        if options.channels_last {
            ports::put_channels_last(&mut module, "main")?;
        }
        melior_tosa::clean_up(&mut module)?;
        let module = if options.integer { integer::convert(&module)? } else { module };
        Target::validate_for_any(&module)?;
        if !options.int64 {
            notes.extend(int64::note(&module)?);
        }
        Ok(Self { module, notes })
    }
}
