//! Compiles the C++ shim, and records MLIR's version. `macros/build.rs` has checked the install.

use std::env;
use std::error::Error;
use std::path::Path;
use std::process::Command;

const PREFIX: &str = "MLIR_SYS_220_PREFIX";
const SHIM: &str = "src/mlir/shim.cpp";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    let directory = env::var_os(PREFIX).map(|prefix| Path::new(&prefix).join("bin"));
    let program = directory.unwrap_or_default().join("llvm-config");
    let ask = |flag| -> Result<String, Box<dyn Error>> {
        let output = Command::new(&program).arg(flag).output()?;
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    };
    println!("cargo::rustc-env=MLIR_VERSION={}", ask("--version")?);
    let headers = ask("--includedir")?;
    println!("cargo::rerun-if-changed={headers}/llvm/Config/llvm-config.h");
    println!("cargo::rerun-if-changed={SHIM}");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .flags(["-fno-rtti", "-fno-exceptions", "-isystem", &headers])
        .define("NDEBUG", None)
        .debug(false)
        .file(SHIM)
        .try_compile("melior_tosa_shim")?;
    Ok(())
}
