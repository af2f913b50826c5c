//! Writes a module to a file, so that a failure leaves the old file as it was.

use std::fs::{self, File, Permissions};
use std::io::BufWriter;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use melior_tosa::Signature;
use melior_tosa::melior::ir::Module;

pub fn is_flatbuffer(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tosa")
}

/// Text if `path` ends in `.mlir`, a TOSA flatbuffer for `.tosa`, and bytecode otherwise.
pub fn write_module(module: &Module, path: &Path) -> Result<()> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("mlir") => write_with(path, |file| melior_tosa::write_text(module, file)),
        Some("tosa") => {
            let open: Vec<_> = Signature::all(module)?.iter().flat_map(Signature::dynamic_sizes).collect();
            ensure!(
                open.is_empty(),
                "a .tosa file has no dynamic sizes. Pass {}",
                crate::sizes::flags(&open)
            );
            write_with(path, |file| melior_tosa::write_flatbuffer(module, file))
        }
        _ => write_with(path, |file| melior_tosa::write_bytecode(module, BufWriter::new(file))),
    }
}

pub fn write_with(path: &Path, write: impl FnOnce(&File) -> melior_tosa::Result<()>) -> Result<()> {
    write_to(path, |file| Ok(write(file)?)).with_context(|| format!("cannot write {}", path.display()))
}

/// A module cannot be turned back into the model that it came from.
pub fn refuse_to_replace(model: &Path, output: &Path) -> Result<()> {
    let is_same =
        model.canonicalize().is_ok_and(|model| output.canonicalize().is_ok_and(|output| model == output));
    ensure!(!is_same, "{} is the model itself, which would be lost", output.display());
    Ok(())
}

/// Only a regular file is replaced, behind any links. A FIFO or a device is written to.
pub fn write_to(path: &Path, write: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    let (target, permissions) = match fs::metadata(path) {
        Ok(old) if old.is_file() && !is_open_stream(path) => (path.canonicalize()?, Some(old.permissions())),
        Err(_) if !path.is_symlink() => (path.to_owned(), None),
        _ => return write(&File::create(path)?),
    };
    let folder = target.parent().unwrap_or(Path::new(""));
    let file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    write(file.as_file())?;
    if let Some(permissions) = permissions {
        file.as_file().set_permissions(permissions)?;
    }
    file.persist(target)?;
    Ok(())
}

/// `/dev/stdout` may lead to a regular file that the caller holds open, and would not see replaced.
fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|stream| path.starts_with(stream))
}
