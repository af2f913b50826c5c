//! The one error type.

use std::fmt;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something was refused, with the op and the place where they are known.
///
/// It prints as `conv2d: input has 4 channels, weight expects 2 (at src/main.rs:12:9)`.
#[derive(Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<Details>);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A shape, type, attribute or option breaks a rule.
    Invalid,
    /// MLIR's verifier rejected the IR.
    Verification,
    /// An op lacks the field asked for, or a module the function.
    NotFound,
    /// The request makes sense, but TOSA or the JIT has no way to do it.
    Unsupported,
    /// The input is beyond a stated limit.
    Limit,
    /// The bytes are not an MLIR module.
    Parse,
    /// The module does not conform to a target. Each violation is one diagnostic.
    Target,
    /// Compiled code met a division by zero or an index out of range.
    Runtime,
    /// Writing failed.
    Io,
    /// A run was cancelled.
    Cancelled,
}

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    operation: Option<String>,
    location: Option<String>,
    diagnostics: Vec<String>,
}

impl Error {
    /// Returns the class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Returns the cause alone, without the op and the location.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Returns the op (without `tosa.`) or the call that failed.
    pub fn operation(&self) -> Option<&str> {
        self.0.operation.as_deref()
    }

    /// Returns the op's MLIR location. For a tensor call, that is the caller's file and line.
    pub fn location(&self) -> Option<&str> {
        self.0.location.as_deref()
    }

    /// Returns what MLIR itself reported, one entry for each diagnostic.
    pub fn diagnostics(&self) -> &[String] {
        &self.0.diagnostics
    }

    /// Makes an error of your own, such as one for a body of [`Graph::cond`](crate::Graph::cond) to return.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, operation: None, location: None, diagnostics: Vec::new() }))
    }

    pub(crate) fn in_operation(mut self, name: &str) -> Self {
        self.0.operation = Some(name.strip_prefix("tosa.").unwrap_or(name).to_owned());
        self
    }

    pub(crate) fn at(mut self, location: Option<String>) -> Self {
        self.0.location = location;
        self
    }

    /// Attributes the error to an op, unless it already names one.
    pub(crate) fn or_in(self, name: &str, location: impl FnOnce() -> Option<String>) -> Self {
        if self.operation().is_some() { self } else { self.in_operation(name).at(location()) }
    }

    pub(crate) fn with_diagnostics(mut self, diagnostics: Vec<String>) -> Self {
        self.0.diagnostics = diagnostics;
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub(crate) fn with_hint(mut self, hint: &str) -> Self {
        self.0.message = format!("{}; {hint}", self.0.message);
        self
    }
}

impl fmt::Display for Details {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(operation) = &self.operation {
            write!(formatter, "{operation}: ")?;
        }
        formatter.write_str(&self.message)?;
        match &self.location {
            Some(location) => write!(formatter, " (at {location})"),
            None => Ok(()),
        }
    }
}

// `unwrap` and `fn main() -> Result` show this form, so it reads like `Display`.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.0.kind, self.0)
    }
}

impl From<melior::Error> for Error {
    fn from(error: melior::Error) -> Self {
        Self::new(ErrorKind::Invalid, error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}

/// A dynamic size is the least `i64`, which tells a reader nothing.
#[cold]
pub(crate) fn with_question_marks(message: String) -> String {
    message.replace("-9223372036854775808", "?")
}

/// An error of the named kind, with a formatted message.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, $crate::error::with_question_marks(format!($($message)+)))
    };
}

/// Returns an error unless the condition holds. The kind is `Invalid` unless one is named first.
macro_rules! ensure {
    (kind = $kind:ident, $condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($kind, $($message)+));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::error::ensure!(kind = Invalid, $condition, $($message)+)
    };
}

pub(crate) use {ensure, error};
