//! `tosa run`.

use std::fs;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::{Port, Signature};

use crate::compare::Comparison;
use crate::model::{self, Model};
use crate::{compare, inputs, npy, progress, series};

/// Runs a model's function `main`, or its only one, on NumPy files.
#[derive(clap::Parser)]
pub struct Run {
    #[command(flatten)]
    model: Model,
    /// A .npy file for each input in order, NAME=FILE, or a folder of input_K.npy. A folder of such folders is
    /// one run after another, with the model's state carried along.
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
        let runs = self.runs()?;
        // The module's weights are released before the run needs its memory.
        let (signature, first, executable) = {
            let context = melior_tosa::context();
            let module = self.model.load(&context)?;
            let signature = model::entry(&module)?;
            let first = runs[0].read(&signature)?;
            lap("read");
            let mut builder = Executable::builder();
            if let Some(threads) = self.threads {
                builder = builder.threads(threads.get());
            }
            (signature, first, progress::during("compiling", || builder.compile(&module))?)
        };
        lap("compile");
        let (mut first, mut comparisons, mut differing) = (Some(first), String::new(), 0);
        for run in &runs {
            let inputs = first.take().map_or_else(|| run.read(&signature), Ok)?;
            let outputs = progress::during("running", || executable.run(signature.name(), &inputs));
            let outputs = run.blamed(outputs.map_err(Into::into))?;
            lap("run");
            if let Some(comparison) =
                run.blamed(self.take_outputs(&run.name, &outputs, signature.outputs()))?
            {
                comparisons.extend((runs.len() > 1).then(|| format!("{}:\n", run.name.display())));
                comparisons += &comparison.report;
                differing += comparison.differing;
            }
        }
        let printed = io::stdout().write_all((report + &comparisons).as_bytes());
        ensure!(differing == 0, "{differing} of {} outputs differ", runs.len() * signature.outputs().len());
        Ok(printed?)
    }

    /// There is at least one.
    fn runs(&self) -> Result<Vec<Inputs>> {
        if let [folder] = &self.inputs[..]
            && folder.is_dir()
            && !folder.join("input_0.npy").exists()
        {
            let run = |path: PathBuf| {
                let name = if path.is_dir() { path.file_name() } else { path.file_stem() };
                Inputs { name: name.unwrap_or_default().into(), words: vec![path] }
            };
            let runs: Vec<_> = series::entries(folder)?.into_iter().map(run).collect();
            if !runs.is_empty() {
                return Ok(runs);
            }
        }
        Ok(vec![Inputs { name: PathBuf::new(), words: self.inputs.clone() }])
    }

    fn take_outputs(&self, name: &Path, outputs: &[Array], ports: &[Port]) -> Result<Option<Comparison>> {
        let within = |folder: &PathBuf| folder.iter().chain(name).collect::<PathBuf>();
        // Compared first, because both folders may be the same one.
        let compare = |folder| compare::with_folder(&within(folder), outputs, ports, self.tolerance);
        let comparison = self.compare.as_ref().map(compare).transpose();
        if let Some(folder) = self.output.as_ref().map(within) {
            fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
            for (index, (array, port)) in outputs.iter().zip(ports).enumerate() {
                let path = folder.join(format!("output_{index}.npy"));
                match port.quantization().filter(|_| port.stands_for_floats() && !self.raw) {
                    Some(quantization) => npy::write(&path, &quantization.dequantize(array)?)?,
                    None => npy::write(&path, array)?,
                }
            }
        }
        comparison
    }
}

/// Those of one run.
struct Inputs {
    /// The subfolder for its outputs. It is empty if the run is not part of a series.
    name: PathBuf,
    words: Vec<PathBuf>,
}

impl Inputs {
    fn read(&self, signature: &Signature) -> Result<Vec<Array>> {
        self.blamed(inputs::read(&self.words, signature.inputs()))
    }

    fn blamed<T>(&self, outcome: Result<T>) -> Result<T> {
        match self.name.as_os_str().is_empty() {
            true => outcome,
            false => outcome.with_context(|| format!("in the run {}", self.name.display())),
        }
    }
}
