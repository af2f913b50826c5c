//! `--integer`.

use anyhow::{Result, anyhow};
use melior_tosa::melior::ir::Module;
use melior_tosa::{Signature, quantized};

/// A refusal ends with what may help.
pub fn convert<'c>(module: &Module<'c>) -> Result<Module<'c>> {
    quantized::to_integers(module).map_err(|error| {
        let signatures = Signature::all(module).unwrap_or_default();
        let open: Vec<_> = signatures.iter().flat_map(Signature::dynamic_sizes).collect();
        let sizes = match open.is_empty() {
            true => String::new(),
            false => format!("\nFixed sizes may help. Pass {}", crate::sizes::flags(&open)),
        };
        anyhow!("{error}{sizes}\nWhere a scale is missing, `tosa quantize` measures it on samples.")
    })
}
