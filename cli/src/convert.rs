//! `tosa convert`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use tosa_frontend::output;

use crate::model::Model;
use crate::progress;

/// Writes a model as a TOSA module.
#[derive(clap::Parser)]
pub struct Convert {
    #[command(flatten)]
    model: Model,
    /// Where to write the module: text for .mlir, a TOSA flatbuffer for .tosa, else bytecode.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Writes text in MLIR's generic form. Tools on a later MLIR read that.
    #[arg(long)]
    generic: bool,
}

impl Convert {
    pub fn execute(self) -> Result<()> {
        let is_flatbuffer = output::is_flatbuffer(&self.output);
        ensure!(!(self.generic && is_flatbuffer), "--generic writes text, and a .tosa file is a flatbuffer");
        if self.model.is_foreign() {
            output::refuse_to_replace(&self.model.path, &self.output)?;
        }
        let context = melior_tosa::context();
        let module = self.model.load(&context)?;
        melior_tosa::verify(&module)?;
        progress::during("writing", || match self.generic {
            true => output::write_with(&self.output, |file| melior_tosa::write_generic_text(&module, file)),
            false => output::write_module(&module, &self.output),
        })
    }
}
