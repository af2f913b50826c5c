//! `tosa check`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use melior_tosa::attributes::{Extension, Level, Profile};
use melior_tosa::melior::ir::Module;
use melior_tosa::{ErrorKind, Signature, Target};

use crate::model::Model;
use crate::progress;

/// Validates a module strictly against profiles, extensions and a level.
#[derive(clap::Parser)]
pub struct Check {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(clap::Args)]
pub(crate) struct TargetFlags {
    /// pro_int, pro_fp or both.
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "pro_int,pro_fp")]
    profiles: Vec<Profile>,
    /// Such as int16, bf16 or controlflow; none by default.
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    extensions: Vec<Extension>,
    /// 8k or none.
    #[arg(long, value_name = "L", default_value = "8k")]
    level: Level,
}

impl TargetFlags {
    /// Of TOSA 1.0, unless an extension is only in the draft of 1.1.
    pub fn to_target(&self) -> Target {
        let target = Target::new(self.profiles.clone()).extensions(self.extensions.clone());
        target.level(self.level).with_version_of_extensions()
    }
}

impl Check {
    pub fn execute(self) -> Result<()> {
        let context = melior_tosa::context();
        let module = self.model.load(&context)?;
        let target = self.target.to_target();
        match progress::during("checking", || target.validate(&module)) {
            Err(error) if error.kind() == ErrorKind::Target => {
                bail!("{error}\nviolations: {}\n{}", error.diagnostics().len(), needs(&module, &target)?)
            }
            outcome => outcome?,
        }
        Ok(writeln!(io::stdout(), "conforms to {target}")?)
    }
}

/// The smallest target for the module, what it lacks even for that, and the flags that would help.
pub(crate) fn needs(module: &Module, checked: &Target) -> Result<String> {
    let target = progress::during("checking", || Target::smallest_for(module))?;
    let mut lines = format!("needs: {target}");
    if let Err(error) = target.validate(module) {
        lines += &format!(
            "\nviolations that remain with every profile and extension enabled: {}",
            error.diagnostics().len()
        );
    }
    let extensions = || Extension::ALL.iter().filter(|&&extension| target.has_extension(extension));
    if extensions().any(|&extension| !checked.has_extension(extension)) {
        let names: Vec<_> = extensions().map(Extension::to_string).collect();
        lines += &format!("\nif your tool takes those extensions, pass --extensions {}", names.join(","));
    }
    let open: Vec<_> = Signature::all(module).iter().flatten().flat_map(Signature::dynamic_sizes).collect();
    if !open.is_empty() {
        lines += &format!("\nto fix its sizes, pass {}", tosa_frontend::sizes::flags(&open));
    }
    Ok(lines)
}
