//! Runs `main` of a TOSA module on NumPy files.

#[path = "support/npy.rs"]
mod npy;
#[path = "support/report.rs"]
mod report;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use melior_tosa::jit::Executable;

/// Runs `main` of a TOSA module and writes DIR/output_K.npy.
#[derive(Parser)]
struct Arguments {
    /// The module, as text or bytecode.
    model: PathBuf,
    /// One .npy file for each input.
    inputs: Vec<PathBuf>,
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let Arguments { model, inputs, output } = Arguments::parse();
    let context = melior_tosa::context();
    let unreadable = || format!("cannot read {}", model.display());
    let module = melior_tosa::read_module(&context, &fs::read(&model).with_context(unreadable)?)
        .with_context(unreadable)?;
    let executable = Executable::compile(&module)?;

    let types = executable.input_types("main")?;
    ensure!(
        types.len() == inputs.len(),
        "`main` takes {} inputs, but {} are given",
        types.len(),
        inputs.len()
    );
    let inputs = inputs.iter().zip(types).map(|(path, wanted)| npy::read(path, wanted.element_type()));
    let outputs = executable.run("main", &inputs.collect::<Result<Vec<_>>>()?)?;

    fs::create_dir_all(&output).with_context(|| format!("cannot create {}", output.display()))?;
    for (index, array) in outputs.iter().enumerate() {
        npy::write(&output.join(format!("output_{index}.npy")), array)?;
    }
    Ok(())
}
