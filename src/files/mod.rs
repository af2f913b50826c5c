//! Modules as text, as bytecode and as TOSA flatbuffers.

mod flatbuffer;
mod text;

use std::io::Write;

use melior::Context;
use melior::ir::Module;

use crate::error::ensure;
use crate::mlir::cache::Cache;
use crate::mlir::serial::TextOptions;
use crate::mlir::{bytecode, serial};
use crate::{Error, ErrorKind, MLIR_VERSION, Result, check};

/// Ops and attributes that TOSA 1.0 dropped.
const BEFORE_TOSA_1: [&str; 7] =
    ["fully_connected", "int_div", "new_shape", "min_fp", "double_round", "out_shape", "_quant<"];

/// Reads a module from a TOSA flatbuffer, or from MLIR text or bytecode.
///
/// Beside `tosa`, it knows `func`, `arith`, `linalg`, `quant` and `tensor`. For any other dialect, first call
/// [`register_all_dialects`](crate::register_all_dialects).
///
/// A flatbuffer is safe to read whatever it holds, and gives a verified module whose function is `main`.
///
/// Text and bytecode pass MLIR's verifier, and [`verify`](crate::verify()) adds the specification's
/// rules. MLIR's bytecode reader trusts its input, and may abort or hang on a damaged file, so read
/// bytecode that you do not trust in a process of its own.
pub fn read_module<'c>(context: &'c Context, bytes: &[u8]) -> Result<Module<'c>> {
    if flatbuffer::is_flatbuffer(bytes) {
        return flatbuffer::read(context, bytes);
    }
    let is_text = !bytes.starts_with(bytecode::MAGIC);
    let source = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    ensure!(kind = Parse, !source.trim_ascii().is_empty(), "the input is empty");
    if is_text {
        ensure!(kind = Parse, !source.contains(&0), "the input is neither MLIR bytecode nor UTF-8 text");
        text::check_nesting(source)?;
        text::check_body_inputs(source)?;
    }
    let cache = Cache::of(context);
    let read = || {
        if is_text {
            text::check_attributes(&cache, source)?;
        }
        let module = serial::parse_unverified(&cache, source)?;
        check::verify_as_mlir_does(&cache, module.as_operation())
            .map_err(|error| error.with_kind(ErrorKind::Parse))?;
        Ok(module)
    };
    read().map_err(|error| explain(error, source, is_text))
}

/// Streams a module as bytecode, which later versions of MLIR read too, unless it has variables.
///
/// Weights that were handed over go to `out` straight from their own memory.
pub fn write_bytecode(module: &Module, mut out: impl Write) -> Result<()> {
    serial::write_bytecode(module.as_operation(), &mut out)
}

/// Streams a module as text. Unlike melior's `Display`, it refuses IR that would crash the printer.
pub fn write_text(module: &Module, out: impl Write) -> Result<()> {
    write_text_with(module, TextOptions::default(), out)
}

/// Like [`write_text`], in MLIR's generic form, which changes less from one version to the next.
pub fn write_generic_text(module: &Module, out: impl Write) -> Result<()> {
    write_text_with(module, TextOptions { generic: true, ..TextOptions::default() }, out)
}

/// Like [`write_text`], in the form that `options` asks for.
pub fn write_text_with(module: &Module, options: TextOptions, out: impl Write) -> Result<()> {
    print(module, options, &mut std::io::BufWriter::new(out))
}

/// Writes a module as a TOSA flatbuffer, the `.tosa` file that Arm's Vela and reference model read.
///
/// The module has one public function with static sizes; see [`specialize`](crate::specialize()).
/// The file is stamped TOSA 1.0 unless it needs more, and holds up to
/// [`MAX_FLATBUFFER_BYTES`](crate::limits::MAX_FLATBUFFER_BYTES) bytes. Inputs and outputs keep their names, as
/// far as those differ, and are otherwise `TosaInput_0`, `TosaOutput_0` and so on. Other tensors are
/// named after their op's [layer](crate::layer_name).
pub fn write_flatbuffer(module: &Module, out: impl Write) -> Result<()> {
    flatbuffer::write(module, &mut std::io::BufWriter::new(out))
}

fn print(module: &Module, options: TextOptions, out: &mut dyn Write) -> Result<()> {
    let operation = module.as_operation();
    check::check_contents(&Cache::of_operation(operation), operation)?;
    serial::write_text(operation, options, out)
}

/// Later versions print an attribute as `name(value)`.
const LATER_SYNTAX: [&str; 7] =
    [" values(", " axis(", " perms(", " stride(", " min_val(", " round(", " inverse("];

const READABLE_FORMS: &str = "have its tool write generic text (--mlir-print-op-generic) or a .tosa file";

fn explain(error: Error, source: &[u8], is_text: bool) -> Error {
    let message = error.message();
    let is_tosa = error.operation().is_some()
        || error.diagnostics().iter().any(|diagnostic| diagnostic.contains("tosa."));
    let has_any = |signs: &[&str]| {
        signs.iter().any(|sign| source.windows(sign.len()).any(|part| part == sign.as_bytes()))
    };
    // Many attributes became operands, and `value` became `values`.
    let is_old = || {
        [
            "operands, but found",
            "requires attribute 'values'",
            "no attribute `value`",
            "requires attribute 'perms'",
            "reduce_prod'",
        ]
        .iter()
        .any(|sign| message.contains(sign))
            || has_any(&BEFORE_TOSA_1)
    };
    if let Some(version) = bytecode::producer_version(source).filter(|&version| !is_text && is_newer(version))
    {
        let hint = format!("MLIR {version} wrote this module, and this library has MLIR {MLIR_VERSION}");
        error.at(None).with_hint(READABLE_FORMS).with_hint(&hint)
    } else if is_text && has_any(&LATER_SYNTAX) {
        error.with_hint("this looks like the text of a later MLIR").with_hint(READABLE_FORMS)
    } else if ["unregistered dialect", "not found for custom op", "is unknown. If this"]
        .iter()
        .any(|sign| message.contains(sign))
    {
        error.with_hint("a TOSA module has no such dialect; from Rust, `register_all_dialects` reads it")
    } else if is_tosa && is_old() {
        error.with_hint("this looks like TOSA 0.80, and MLIR 22 reads TOSA 1.0 (see docs/versions.md)")
    } else if is_text || error.diagnostics().is_empty() {
        error
    } else {
        error.at(None).with_hint("the bytecode is truncated, damaged, or from another MLIR version")
    }
}

fn is_newer(version: &str) -> bool {
    let major = |version: &str| version.split('.').next()?.parse::<u32>().ok();
    major(version) > major(MLIR_VERSION)
}
