//! `tosa convert`.

use std::path::PathBuf;

use anyhow::Result;

use crate::model::Model;
use crate::progress;

/// Writes a model as a TOSA module.
#[derive(clap::Parser)]
pub struct Convert {
    #[command(flatten)]
    model: Model,
    /// Where to write the module: text for .mlir, else bytecode.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

impl Convert {
    pub fn execute(self) -> Result<()> {
        let context = melior_tosa::context();
        let module = self.model.load(&context)?;
        melior_tosa::verify(&module)?;
        progress::during("writing", || tosa_frontend::output::write_module(&module, &self.output))
    }
}
