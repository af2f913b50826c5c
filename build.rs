//! Tells the library which MLIR it is built against. `macros/build.rs` has checked that install.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

const PREFIX: &str = "MLIR_SYS_220_PREFIX";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    let directory = env::var_os(PREFIX).map(|prefix| Path::new(&prefix).join("bin"));
    let program = directory.unwrap_or_default().join("llvm-config");
    let ask = |flag| -> Result<String, Box<dyn Error>> {
        let output = Command::new(&program).arg(flag).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    };
    println!("cargo::rustc-env=MLIR_VERSION={}", ask("--version")?);
    println!("cargo::rerun-if-changed={}/llvm/Config/llvm-config.h", ask("--includedir")?);
    Ok(())
}
