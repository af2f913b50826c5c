//! Prints a TOSA file's ops, the size of its weights, and what a target would reject.

#[path = "support/report.rs"]
mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use melior_tosa::attributes::{Extension, Level, Profile};
use melior_tosa::melior::ir::ValueLike;
use melior_tosa::melior::ir::operation::{OperationLike, WalkOrder, WalkResult};
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::types::TensorType;
use melior_tosa::{ErrorKind, Target};

/// Prints the ops, weight sizes and profile violations of a TOSA file.
#[derive(Parser)]
struct Arguments {
    /// The module, as text or bytecode.
    model: PathBuf,
    #[arg(long, value_delimiter = ',', default_value = "pro_int,pro_fp")]
    profiles: Vec<Profile>,
    #[arg(long, value_delimiter = ',')]
    extensions: Vec<Extension>,
    #[arg(long, default_value = "8k")]
    level: Level,
}

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let Arguments { model, profiles, extensions, level } = Arguments::parse();
    let context = melior_tosa::context();
    let unreadable = || format!("cannot read {}", model.display());
    let module = melior_tosa::read_module(&context, &std::fs::read(&model).with_context(unreadable)?)
        .with_context(unreadable)?;

    let (mut counts, mut weights) = (BTreeMap::new(), BTreeMap::new());
    module.as_operation().walk(WalkOrder::PreOrder, |operation| {
        let Some(view) = TosaOperationRef::new(operation) else { return WalkResult::Advance };
        *counts.entry(view.name().to_owned()).or_insert(0) += 1;
        if let TosaOperationRef::Const(constant) = view
            && let Ok(r#type) = constant.output().and_then(|output| TensorType::try_from(output.r#type()))
        {
            let elements = r#type.shape().unwrap_or_default().iter().product::<i64>() as u64;
            let bytes = (elements * u64::from(r#type.element_type().bits())).div_ceil(8);
            weights
                .entry((std::cmp::Reverse(bytes), r#type.to_string()))
                .and_modify(|count| *count += 1)
                .or_insert(1);
        }
        WalkResult::Advance
    });
    println!("ops");
    counts.iter().for_each(|(name, count)| println!("{count:>12}  {name}"));
    println!("weights: {} bytes", weights.iter().map(|((bytes, _), count)| bytes.0 * count).sum::<u64>());
    weights.iter().for_each(|((bytes, r#type), count)| println!("{:>12}  {count} x {type}", bytes.0 * count));

    match Target::new(profiles).extensions(extensions).level(level).validate(&module) {
        Ok(()) => println!("violations: 0"),
        Err(error) if error.kind() == ErrorKind::Target => {
            println!("violations: {}", error.diagnostics().len());
            error.diagnostics().iter().for_each(|violation| println!("  {violation}"));
        }
        Err(error) => println!("violations: the module is not valid TOSA\n  {error}"),
    }
    Ok(())
}
