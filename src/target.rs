//! Strict validation against profiles, extensions and a level.

use std::collections::HashSet;
use std::fmt;

use melior::ir::{Location, Module};

use crate::attributes::{Extension, Level, Profile, SpecificationVersion};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::diagnostics::Diagnostic;
use crate::mlir::{edit, ir, passes};
use crate::ops::{IdentityOperation, PadOperationRef};
use crate::types::ShapeType;
use crate::{Result, verify};

const PROBE: &str = "result of tosa.pad";

/// What a back end supports: profiles, extensions and a level.
///
/// ```
/// use melior_tosa::Target;
/// use melior_tosa::attributes::{Extension, Profile};
///
/// let context = melior_tosa::context();
/// let module = melior_tosa::read_module(&context, b"
///     func.func @main(%x: tensor<2xbf16>) -> tensor<2xbf16> {
///       %y = tosa.abs %x : (tensor<2xbf16>) -> tensor<2xbf16>
///       return %y : tensor<2xbf16>
///     }")?;
/// let target = Target::new([Profile::ProFp]);
/// assert_eq!(target.validate(&module).unwrap_err().diagnostics().len(), 1);
/// target.extensions([Extension::Bf16]).validate(&module)?;
/// # Ok::<(), melior_tosa::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    profiles: Vec<Profile>,
    extensions: Vec<Extension>,
    level: Level,
    version: SpecificationVersion,
}

impl Target {
    /// Describes a TOSA 1.0 target with these profiles, no extensions, and level 8k.
    pub fn new(profiles: impl IntoIterator<Item = Profile>) -> Self {
        Self {
            profiles: profiles.into_iter().collect(),
            extensions: Vec::new(),
            level: Level::EightK,
            version: SpecificationVersion::V1_0,
        }
    }

    /// Adds extensions.
    #[must_use]
    pub fn extensions(mut self, extensions: impl IntoIterator<Item = Extension>) -> Self {
        self.extensions.extend(extensions);
        self
    }

    /// Sets the level.
    #[must_use]
    pub fn level(self, level: Level) -> Self {
        Self { level, ..self }
    }

    /// Sets the version of the specification.
    #[must_use]
    pub fn specification_version(self, version: SpecificationVersion) -> Self {
        Self { version, ..self }
    }

    /// Returns the target with the fewest profiles and extensions that the module needs.
    ///
    /// It is of TOSA 1.0 and level 8k unless the module needs more. A module may have violations
    /// that no target mends, such as a dynamic size; [`validate`](Self::validate) shows those.
    pub fn smallest_for(module: &Module) -> Result<Self> {
        verify(module)?;
        let mut target = Self {
            profiles: vec![Profile::ProInt, Profile::ProFp],
            extensions: Extension::ALL.iter().copied().filter(|&case| case != Extension::None).collect(),
            level: Level::None,
            version: SpecificationVersion::V1_1Draft,
        };
        let unavoidable = target.all_violations(module)?.len();
        let mut narrow = |change: &dyn Fn(&mut Self)| -> Result<()> {
            let mut smaller = target.clone();
            change(&mut smaller);
            if !smaller.profiles.is_empty()
                && smaller.is_coherent()
                && smaller.all_violations(module)?.len() <= unavoidable
            {
                target = smaller;
            }
            Ok(())
        };
        for extension in Extension::ALL {
            narrow(&|target| target.extensions.retain(|other| other != extension))?;
        }
        for profile in [Profile::ProFp, Profile::ProInt] {
            narrow(&|target| target.profiles.retain(|&other| other != profile))?;
        }
        narrow(&|target| target.version = SpecificationVersion::V1_0)?;
        narrow(&|target| target.level = Level::EightK)?;
        Ok(target)
    }

    /// Whether the version has all the extensions.
    fn is_coherent(&self) -> bool {
        let is_draft =
            |extension| matches!(extension, &(Extension::Mxfp | Extension::Int64 | Extension::Shape));
        self.version != SpecificationVersion::V1_0 || !self.extensions.iter().any(is_draft)
    }

    /// Verifies the module, then validates a copy of it strictly.
    ///
    /// An error of kind [`Target`](crate::ErrorKind::Target) has one
    /// [diagnostic](crate::Error::diagnostics) for each violation.
    pub fn validate(&self, module: &Module) -> Result<()> {
        ensure!(
            self.profiles.iter().any(|&profile| profile != Profile::None),
            "a target needs at least one profile"
        );
        verify(module)?;
        let lines = self.all_violations(module)?;
        if lines.is_empty() {
            return Ok(());
        }
        Err(error!(Target, "the module does not conform to the target:\n  {}", lines.join("\n  "))
            .with_diagnostics(lines))
    }

    fn all_violations(&self, module: &Module) -> Result<Vec<String>> {
        let mut violations = self.violations(&with_padding_probes(module)?, self.level);
        violations.retain(|violation| !is_padding_rank(violation) && !repeats_its_pad(violation));
        if self.level != Level::None {
            // MLIR skips an op's other checks once one of its level checks has failed.
            violations.extend(self.violations(&edit::clone_module(module), Level::None));
        }
        let mut seen = HashSet::new();
        Ok(violations.iter().filter(|&violation| seen.insert(violation)).map(ToString::to_string).collect())
    }

    /// The pass leaves an attribute that MLIR cannot always read back, so it gets a copy.
    fn violations(&self, copy: &Module, level: Level) -> Vec<Diagnostic> {
        let option = |name, cases: String| if cases.is_empty() { cases } else { format!("{name}={cases}") };
        let profiles = option("profiles", joined(&self.profiles));
        let extensions = option("extensions", joined(&self.extensions));
        let pipeline = format!(
            "tosa-attach-target{{{profiles} {extensions} level={level} specification_version={}}},\
             tosa-validate{{strict-op-spec-alignment}}",
            self.version,
        );
        passes::run(copy.as_operation(), &pipeline).err().unwrap_or_default()
    }
}

/// Prints as `TOSA 1.0, profiles pro_int, extensions int16, level 8k`.
impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let extensions =
            if self.extensions.is_empty() { "none".to_owned() } else { joined(&self.extensions) };
        let Self { version, level, .. } = self;
        write!(
            formatter,
            "TOSA {version}, profiles {}, extensions {extensions}, level {level}",
            joined(&self.profiles)
        )
    }
}

fn joined(cases: &[impl ToString]) -> String {
    cases.iter().map(ToString::to_string).filter(|case| case != "none").collect::<Vec<_>>().join(",")
}

/// MLIR 22 holds `pad`'s two values for each axis to the limit on ranks.
fn is_padding_rank(violation: &Diagnostic) -> bool {
    violation.message.starts_with("'tosa.pad' op failed shape type level check")
}

/// A probe is there for the level checks alone.
fn repeats_its_pad(violation: &Diagnostic) -> bool {
    violation.location.as_ref().is_some_and(|location| location.contains(PROBE))
        && !violation.message.contains("level check")
}

/// A copy in which an `identity` follows each `pad` that MLIR will reject falsely, and so takes
/// the level checks that MLIR then skips.
fn with_padding_probes<'c>(module: &Module<'c>) -> Result<Module<'c>> {
    const MAX_RANK_AT_8K: usize = 6;
    let copy = edit::clone_module(module);
    let cache = Cache::of_operation(copy.as_operation());
    let context = cache.context();
    for pad in ir::descendants(copy.as_operation()).into_iter().filter_map(PadOperationRef::new) {
        if ShapeType::try_from(ir::type_of(pad.padding()?))?.rank() > MAX_RANK_AT_8K {
            let location = Location::name(context, PROBE, ir::location(pad.as_operation()));
            let probe = IdentityOperation::builder(context, location).input_1(pad.output()?.into());
            edit::insert_after(pad.as_operation(), probe.output(ir::type_of(pad.output()?.into())).build());
        }
    }
    Ok(copy)
}
