//! Any file that the command takes, as a module.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use tosa_frontend::Options;

use crate::progress;

/// A file, and how it becomes TOSA.
#[derive(clap::Args)]
pub struct Model {
    /// An ONNX or TFLite model, or a TOSA module as MLIR text, bytecode or a flatbuffer.
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Fixes a symbolic size. One without a name is INPUT:AXIS. The others stay dynamic.
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = tosa_frontend::dimension)]
    dimensions: Vec<(String, i64)>,
    /// Turns a quantized model into integer ops alone, as an NPU needs.
    #[arg(long)]
    integer: bool,
    /// Keeps 64-bit integers, which needs the int64 extension. By default they become 32-bit.
    #[arg(long)]
    int64: bool,
}

impl Model {
    fn options(&self) -> Options {
        let mut options = Options::default();
        options.dimensions = self.dimensions.clone();
        options.integer = self.integer;
        options.int64 = self.int64;
        options
    }

    pub fn load<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        let unreadable = || format!("cannot read {}", self.path.display());
        let mut file = File::open(&self.path).with_context(unreadable)?;
        let mut bytes = Vec::new();
        file.by_ref().take(8).read_to_end(&mut bytes).with_context(unreadable)?;
        let is_tflite = tflite_to_tosa::is_tflite(&bytes);
        if is_tflite || is_onnx(&bytes) {
            let convert = || {
                if !is_tflite {
                    return onnx_to_tosa::convert_file(context, &self.path, &self.options());
                }
                file.read_to_end(&mut bytes)?;
                tflite_to_tosa::convert(context, &bytes, &self.options())
            };
            let conversion = progress::during("converting", convert)
                .with_context(|| format!("cannot convert {}", self.path.display()))?;
            tosa_frontend::report::notes(&conversion.notes);
            return Ok(conversion.module);
        }
        ensure!(!self.integer && !self.int64, "--integer and --int64 are for ONNX and TFLite models");
        let read = || -> Result<_> {
            file.read_to_end(&mut bytes)?;
            Ok(melior_tosa::read_module(context, &bytes)?)
        };
        let module = progress::during("reading", read).with_context(unreadable)?;
        if self.dimensions.is_empty() {
            return Ok(module);
        }
        let sizes: Vec<_> = self.dimensions.iter().map(|(name, size)| (name.as_str(), *size)).collect();
        Ok(melior_tosa::specialize(&module, &sizes)?)
    }
}

/// ONNX has no magic number, but starts with the tag of its first field, `ir_version`.
fn is_onnx(head: &[u8]) -> bool {
    head.first() == Some(&0x08) && head.get(4..8) != Some(b"TOSA")
}
