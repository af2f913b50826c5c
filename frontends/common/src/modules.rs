//! The options, for a model that is TOSA already.

use anyhow::{Result, ensure};
use melior_tosa::Signature;
use melior_tosa::edit::Editor;
use melior_tosa::melior::ir::Module;

use crate::{Options, integer, ports, values};

pub fn apply<'c>(mut module: Module<'c>, options: &Options) -> Result<Module<'c>> {
    ensure!(!options.int64 && !options.int32, "--int64 and --int32 are for ONNX and TFLite models");
    if let Some(function) = &options.signature {
        Signature::of(&module, function)?;
        let extracted = Editor::new(&mut module)?.extract(function)?;
        module = extracted;
    }
    if options.cuts() {
        let signature = entry(&module)?;
        ports::cut_module(&mut module, &signature, options)?;
    }
    if !options.values.is_empty() {
        let signature = entry(&module)?;
        values::set_in_module(&mut module, &signature, options)?;
    }
    if !options.dimensions.is_empty() || !options.values.is_empty() {
        let sizes: Vec<_> = options.dimensions.iter().map(|(name, size)| (name.as_str(), *size)).collect();
        module = melior_tosa::specialize(&module, &sizes)?;
    }
    if options.channels_last {
        let signature = entry(&module)?;
        ports::put_channels_last(&mut module, signature.name())?;
        melior_tosa::clean_up(&mut module)?;
    }
    if options.integer { integer::convert(&module) } else { Ok(module) }
}

/// The function `main`, or the only public one.
pub fn entry(module: &Module) -> Result<Signature> {
    match Signature::all(module).as_deref() {
        Ok([only]) => Ok(only.clone()),
        _ => Ok(Signature::of(module, "main")?),
    }
}
