//! Writes a module to a file, so that a failure leaves the old file as it was.

use std::fs::Permissions;
use std::io::BufWriter;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use melior_tosa::melior::ir::Module;

/// Text if `path` ends in `.mlir`, and bytecode otherwise.
pub fn write_module(module: &Module, path: &Path) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        if path.extension().is_some_and(|extension| extension == "mlir") {
            melior_tosa::write_text(module, file.as_file())?;
        } else {
            melior_tosa::write_bytecode(module, BufWriter::new(file.as_file()))?;
        }
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
