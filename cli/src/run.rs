//! `tosa run`.

use std::fs;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use melior_tosa::jit::Executable;

use crate::model::{self, Model};
use crate::{compare, inputs, npy, progress};

/// Runs a model's function `main`, or its only one, on NumPy files.
#[derive(clap::Parser)]
pub struct Run {
    #[command(flatten)]
    model: Model,
    /// A .npy file for each input in order, NAME=FILE, or a folder of input_K.npy.
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write output_K.npy.
    #[arg(short, long, value_name = "DIR", required_unless_present_any = ["compare", "time"])]
    output: Option<PathBuf>,
    /// Writes a quantized output as its integers, also where the model had floats.
    #[arg(long)]
    raw: bool,
    /// The most threads to use. The default is one for each core.
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Prints how long reading, compiling and running took.
    #[arg(long)]
    time: bool,
    /// Prints each output's largest difference from DIR/output_K.npy, and fails beyond the tolerance.
    #[arg(long, value_name = "DIR")]
    compare: Option<PathBuf>,
    /// How far a float may be off, as a share of the output's largest value. Integers must be equal.
    #[arg(long, value_name = "SHARE", default_value_t = 1e-3, requires = "compare", value_parser = share)]
    tolerance: f64,
}

fn share(text: &str) -> Result<f64> {
    text.parse().ok().filter(|&share: &f64| share >= 0.0).context("it must be a number that is not negative")
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let mut report = String::new();
        let mut start = Instant::now();
        let mut lap = |what: &str| {
            if self.time {
                report += &format!("{what:8}{:10.3} ms\n", start.elapsed().as_secs_f64() * 1e3);
            }
            start = Instant::now();
        };
        // The module's weights are released before the run needs its memory.
        let (signature, inputs, executable) = {
            let context = melior_tosa::context();
            let module = self.model.load(&context)?;
            let signature = model::entry(&module)?;
            let inputs = inputs::read(&self.inputs, signature.inputs())?;
            lap("read");
            let mut builder = Executable::builder();
            if let Some(threads) = self.threads {
                builder = builder.threads(threads.get());
            }
            (signature, inputs, progress::during("compiling", || builder.compile(&module))?)
        };
        lap("compile");
        let outputs = progress::during("running", || executable.run(signature.name(), &inputs))?;
        lap("run");

        // Compared first, because both folders may be the same one.
        let compare =
            |folder: &PathBuf| compare::with_folder(folder, &outputs, signature.outputs(), self.tolerance);
        let comparison = self.compare.as_ref().map(compare).transpose();
        if let Some(folder) = &self.output {
            fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
            for (index, (array, port)) in outputs.iter().zip(signature.outputs()).enumerate() {
                let path = folder.join(format!("output_{index}.npy"));
                match port.quantization().filter(|_| port.stands_for_floats() && !self.raw) {
                    Some(quantization) => npy::write(&path, &quantization.dequantize(array)?)?,
                    None => npy::write(&path, array)?,
                }
            }
        }
        let mut differing = 0;
        if let Some(comparison) = comparison? {
            report += &comparison.report;
            differing = comparison.differing;
        }
        let printed = io::stdout().write_all(report.as_bytes());
        ensure!(differing == 0, "{differing} of {} outputs differ", outputs.len());
        Ok(printed?)
    }
}
