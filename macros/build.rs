//! Finds MLIR, checks its version and tells the generator where its TableGen files are.
//!
//! The check is here because Cargo runs the build script of `melior-tosa` only after that of
//! `mlir-sys`, which would always fail first, and says less.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const DIALECT_DIRECTORY: &str = "mlir/Dialect/Tosa/IR";

fn main() -> ExitCode {
    let (major, setup) =
        if cfg!(feature = "mlir19") { (19, "make setup-mlir19") } else { (22, "make setup") };
    let variable = format!("MLIR_SYS_{major}0_PREFIX");
    println!("cargo::rerun-if-env-changed={variable}");
    match include_directory(major, &variable) {
        Ok(directory) => {
            println!("cargo::rustc-env=MLIR_INCLUDE_DIRECTORY={}", directory.display());
            for watched in [DIALECT_DIRECTORY, "mlir/IR", "mlir/Interfaces"] {
                println!("cargo::rerun-if-changed={}", directory.join(watched).display());
            }
            ExitCode::SUCCESS
        }
        Err(found) => {
            eprintln!("found:  {found}");
            eprintln!("wanted: MLIR {major} with its headers and TableGen files");
            eprintln!("to fix: run `{setup}` in a melior-tosa checkout, or set {variable} to an install");
            ExitCode::FAILURE
        }
    }
}

fn include_directory(major: u32, variable: &str) -> Result<PathBuf, String> {
    let directory = env::var_os(variable).map(|prefix| Path::new(&prefix).join("bin"));
    let program = directory.unwrap_or_default().join("llvm-config");
    let ask = |flag| match Command::new(&program).arg(flag).output() {
        Ok(output) => Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned()),
        Err(error) => Err(format!("no usable {} ({error})", program.display())),
    };
    let version = ask("--version")?;
    if !version.starts_with(&format!("{major}.")) {
        return Err(format!("LLVM {version}, from {}", program.display()));
    }
    let include = PathBuf::from(ask("--includedir")?);
    if !include.join(DIALECT_DIRECTORY).join("TosaOps.td").is_file() {
        return Err(format!("LLVM {version} without TosaOps.td in {}", include.display()));
    }
    Ok(include)
}
