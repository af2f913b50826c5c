//! Strict validation against profiles, extensions and a level.

mod operation;
mod rules;
mod twins;
mod validation;

use std::fmt;

use melior::ir::Module;

use crate::attributes::{Extension, Level, Profile, SpecificationVersion};
use crate::error::{ensure, error};
use crate::{Result, verify};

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

    /// Returns whether the target has this profile.
    pub fn has_profile(&self, profile: Profile) -> bool {
        self.profiles.contains(&profile)
    }

    /// Returns whether the target has this extension.
    pub fn has_extension(&self, extension: Extension) -> bool {
        self.extensions.contains(&extension)
    }

    /// Returns whether the target keeps to this level.
    pub fn has_level(&self, level: Level) -> bool {
        self.level == level
    }

    /// Returns the version of the specification.
    pub fn version(&self) -> SpecificationVersion {
        self.version
    }

    /// Moves on to the draft of TOSA 1.1 if one of the extensions is only there.
    #[must_use]
    pub fn with_version_of_extensions(self) -> Self {
        if self.is_coherent() { self } else { self.specification_version(SpecificationVersion::V1_1Draft) }
    }

    /// Returns the target with the fewest profiles and extensions that the module needs.
    ///
    /// It is of TOSA 1.0 and level 8k unless the module needs more. A module may have violations
    /// that no target mends, such as a dynamic size; [`validate`](Self::validate) shows those.
    pub fn smallest_for(module: &Module) -> Result<Self> {
        verify(module)?;
        let mut target = Self::largest();
        let unavoidable = target.violations(module)?.len();
        let mut narrow = |change: &dyn Fn(&mut Self)| -> Result<()> {
            let mut smaller = target.clone();
            change(&mut smaller);
            if !smaller.profiles.is_empty()
                && smaller.is_coherent()
                && smaller.violations(module)?.len() <= unavoidable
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

    /// Verifies the module, and refuses it if no target can take it once its sizes are fixed: for an
    /// element type that an op never has, or a constant that breaks one of the specification's rules.
    pub fn validate_for_any(module: &Module) -> Result<()> {
        verify(module)?;
        refuse("the module is not valid TOSA for any target", Self::largest().violations_at_any_size(module)?)
    }

    fn largest() -> Self {
        Self {
            profiles: vec![Profile::ProInt, Profile::ProFp],
            extensions: Extension::ALL.iter().copied().filter(|&case| case != Extension::None).collect(),
            level: Level::None,
            version: SpecificationVersion::V1_1Draft,
        }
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
        refuse("the module does not conform to the target", self.violations(module)?)
    }
}

fn refuse(summary: &str, violations: Vec<String>) -> Result<()> {
    if violations.is_empty() {
        return Ok(());
    }
    Err(error!(Target, "{summary}:\n  {}", violations.join("\n  ")).with_diagnostics(violations))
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
