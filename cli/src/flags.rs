//! The flags of every command that converts a model.

use anyhow::{Context, Result};

use tosa_frontend::Options;

#[derive(clap::Args)]
pub struct Flags {
    /// Fixes a symbolic size. One without a name is INPUT:AXIS.
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = dimension)]
    dimensions: Vec<(String, i64)>,
    /// Makes an input of one element a constant, and drops the branches that it rules out.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = value)]
    values: Vec<(String, f64)>,
    /// Cuts the model at these tensors, which become its inputs.
    #[arg(long = "inputs", value_name = "A,B", value_delimiter = ',')]
    input_tensors: Vec<String>,
    /// Makes these tensors the outputs, and leaves out all that they do not need.
    #[arg(long = "outputs", value_name = "A,B", value_delimiter = ',')]
    output_tensors: Vec<String>,
    /// Picks a TFLite signature, or a module's function.
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Makes inputs and outputs of rank 4 NHWC, where the model has NCHW.
    #[arg(long)]
    channels_last: bool,
    /// Turns a quantized model into integer ops alone, as an NPU needs.
    #[arg(long)]
    integer: bool,
    /// Keeps every 64-bit integer. By default they have 32 bits where that is proven to be enough.
    #[arg(long)]
    int64: bool,
    /// Gives every 64-bit integer 32 bits, without proof that its values fit.
    #[arg(long, conflicts_with = "int64")]
    int32: bool,
}

impl Flags {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.dimensions = self.dimensions.clone();
        options.values = self.values.clone();
        (options.integer, options.int64, options.int32) = (self.integer, self.int64, self.int32);
        (options.inputs, options.outputs) = (self.input_tensors.clone(), self.output_tensors.clone());
        (options.signature, options.channels_last) = (self.signature.clone(), self.channels_last);
        options
    }
}

fn dimension(text: &str) -> Result<(String, i64)> {
    let (name, size) = text.rsplit_once('=').context("there is no `=`")?;
    let size = size.parse().ok().filter(|&size| size >= 0).context("the size must be a whole number")?;
    Ok((name.to_owned(), size))
}

fn value(text: &str) -> Result<(String, f64)> {
    let (name, value) = text.rsplit_once('=').context("there is no `=`")?;
    let number = value.to_lowercase().parse::<bool>().map(f64::from).ok().or(value.parse().ok());
    Ok((name.to_owned(), number.context("the value must be a number, true or false")?))
}
