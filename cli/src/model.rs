//! Any file that the command takes, as a module.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
pub use tosa_frontend::modules::entry;
use tosa_frontend::{Options, modules};

use crate::flags::Flags;
use crate::{crash, progress};

/// The bytes that tell the formats apart.
const HEAD: u64 = 8;

/// A file, and how it becomes TOSA.
#[derive(clap::Args)]
pub struct Model {
    /// An ONNX or TFLite model, or a TOSA module as MLIR text, bytecode or a flatbuffer.
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
    #[command(flatten)]
    flags: Flags,
}

impl Model {
    /// Whether it is a regular file that holds an ONNX or a TFLite model.
    pub fn is_foreign(&self) -> bool {
        let mut head = Vec::new();
        let is_read = self.path.is_file()
            && File::open(&self.path).and_then(|file| file.take(HEAD).read_to_end(&mut head)).is_ok();
        is_read && (is_onnx(&head) || tflite_to_tosa::is_tflite(&head))
    }

    pub fn load<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        self.load_with(context, self.flags.options())
    }

    /// With the floats that the model has.
    pub fn load_for_quantizer<'c>(&self, context: &'c Context) -> Result<Module<'c>> {
        let mut options = self.flags.options();
        (options.integer, options.for_quantizer) = (false, true);
        self.load_with(context, options)
    }

    fn load_with<'c>(&self, context: &'c Context, options: Options) -> Result<Module<'c>> {
        let unreadable = || format!("cannot read {}", self.path.display());
        let mut file = File::open(&self.path).with_context(unreadable)?;
        let mut bytes = Vec::new();
        file.by_ref().take(HEAD).read_to_end(&mut bytes).with_context(unreadable)?;
        let is_tflite = tflite_to_tosa::is_tflite(&bytes);
        if is_tflite || is_onnx(&bytes) {
            let convert = || {
                if !is_tflite && file.metadata()?.is_file() {
                    return onnx_to_tosa::convert_file(context, &self.path, &options);
                }
                file.read_to_end(&mut bytes)?;
                match is_tflite {
                    true => tflite_to_tosa::convert(context, &bytes, &options),
                    false => onnx_to_tosa::convert_bytes(context, bytes, Path::new(""), &options),
                }
            };
            let conversion = progress::during("converting", convert)
                .with_context(|| format!("cannot convert {}", self.path.display()))?;
            tosa_frontend::report::notes(&conversion.notes);
            return Ok(conversion.module);
        }
        let read = || -> Result<_> {
            file.read_to_end(&mut bytes)?;
            Ok(crash::as_refusal(bytes.len(), || melior_tosa::read_module(context, &bytes))?)
        };
        let module = progress::during("reading", read).with_context(unreadable)?;
        if options.cuts() {
            tosa_frontend::report::tell(
                "note: a tensor inside a TOSA module has the module's layout, which for an image is NHWC",
            );
        }
        progress::during("converting", || modules::apply(module, &options))
            .with_context(|| format!("cannot convert {}", self.path.display()))
    }
}

/// ONNX has no magic number, but starts with the tag of its first field, `ir_version`.
fn is_onnx(head: &[u8]) -> bool {
    head.first() == Some(&0x08) && head.get(4..8) != Some(b"TOSA")
}
