//! A folder that holds one set of inputs after another.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Its subfolders and NumPy files, with `2` before `10`. Hidden ones, outputs and other files are passed over.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listed.with_context(|| format!("cannot read the folder {}", folder.display()))?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let is_numpy = path.extension().is_some_and(|extension| extension == "npy" || extension == "npz");
        // The second is what macOS adds to an archive.
        !name.starts_with(b".") && name != b"__MACOSX" && (is_numpy || path.is_dir())
    });
    // Those are the results of `input_K.npy`.
    paths.retain(|path| {
        !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b"output_") || path.is_dir()
    });
    alphanumeric_sort::sort_path_slice(&mut paths);
    Ok(paths)
}
