//! `tosa convert`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use melior_tosa::TextOptions;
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
    /// Writes text in which each op has the name of its layer.
    #[arg(long)]
    names: bool,
    /// Simplifies a TOSA module for an NPU, as is always done for ONNX and TFLite.
    #[arg(long)]
    clean_up: bool,
    /// Turns a bilinear resize by 2, 4 or 8 into ops that Ethos-U55 has.
    #[arg(long)]
    replace_bilinear: bool,
}

impl Convert {
    pub fn execute(self) -> Result<()> {
        let is_flatbuffer = output::is_flatbuffer(&self.output);
        for (flag, is_given) in [("--generic", self.generic), ("--names", self.names)] {
            ensure!(!(is_given && is_flatbuffer), "{flag} writes text, and a .tosa file is a flatbuffer");
        }
        if self.model.is_foreign() {
            output::refuse_to_replace(&self.model.path, &self.output)?;
        }
        let context = melior_tosa::context();
        let mut module = self.model.load(&context)?;
        melior_tosa::verify(&module)?;
        if self.clean_up {
            melior_tosa::clean_up(&mut module)?;
        }
        if self.replace_bilinear {
            melior_tosa::replace_bilinear(&mut module)?;
        }
        let mut text = TextOptions::default();
        (text.generic, text.locations) = (self.generic, self.names);
        progress::during("writing", || match self.generic || self.names {
            true => {
                output::write_with(&self.output, |file| melior_tosa::write_text_with(&module, text, file))
            }
            false => output::write_module(&module, &self.output),
        })
    }
}
