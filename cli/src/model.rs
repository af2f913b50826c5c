//! Any file that the command takes, as a module.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;

use crate::progress;

/// A file, and how it becomes TOSA.
#[derive(clap::Args)]
pub struct Model {
    /// An ONNX model, or a TOSA module as MLIR text or bytecode.
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    /// Fixes a symbolic size. One without a name is INPUT:AXIS. The others stay dynamic.
    #[arg(long = "dim", value_name = "NAME=SIZE", value_parser = tosa_frontend::dimension)]
    dimensions: Vec<(String, i64)>,
}

impl Model {
    pub fn load<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        let unreadable = || format!("cannot read {}", self.path.display());
        let mut file = File::open(&self.path).with_context(unreadable)?;
        let mut bytes = Vec::new();
        file.by_ref().take(8).read_to_end(&mut bytes).with_context(unreadable)?;
        if is_onnx(&bytes) {
            let folder = self.path.parent().unwrap_or(Path::new(""));
            let convert = || {
                onnx_to_tosa::convert(
                    context,
                    onnx_to_tosa::read_model(&self.path)?,
                    folder,
                    &self.dimensions,
                )
            };
            return progress::during("converting", convert)
                .with_context(|| format!("cannot convert {}", self.path.display()));
        }
        let read = || -> Result<_> {
            file.read_to_end(&mut bytes)?;
            Ok(melior_tosa::read_module(context, &bytes)?)
        };
        let module = progress::during("reading", read).with_context(unreadable)?;
        if self.dimensions.is_empty() {
            return Ok(module);
        }
        Ok(melior_tosa::specialize(&module, &self.dimensions)?)
    }
}

/// ONNX has no magic number, but starts with the tag of its first field, `ir_version`.
fn is_onnx(head: &[u8]) -> bool {
    head.first() == Some(&0x08)
}
