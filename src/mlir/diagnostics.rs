//! MLIR's diagnostics as errors, in place of lines on stderr.

use std::ffi::c_void;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use melior::ir::{Location, OperationRef};
use mlir_sys::*;

use super::cache::Cache;
use super::string;
use crate::{Error, ErrorKind, Result, version};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub message: String,
    pub location: Option<String>,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.location {
            Some(location) => write!(formatter, "{location}: {}", self.message),
            None => formatter.write_str(&self.message),
        }
    }
}

/// Runs `work`, and collects the errors that MLIR reports meanwhile.
#[inline]
pub fn capture<T>(cache: &Cache, work: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
    struct Attached(MlirContext, MlirDiagnosticHandlerID);

    impl Drop for Attached {
        fn drop(&mut self) {
            // SAFETY: the handler was attached to this context, which `cache` keeps alive.
            unsafe { mlirContextDetachDiagnosticHandler(self.0, self.1) }
        }
    }

    // A mutex, because MLIR may report from its worker threads.
    let errors = Mutex::new(Vec::<Diagnostic>::new());
    let data = (&raw const errors).cast_mut().cast();
    // SAFETY: `attached` detaches the handler before `errors` goes, in a panic too.
    let id = unsafe { mlirContextAttachDiagnosticHandler(cache.raw(), Some(record), data, None) };
    let attached = Attached(cache.raw(), id);
    let outcome = work();
    drop(attached);
    (outcome, errors.into_inner().unwrap_or_else(PoisonError::into_inner))
}

/// # Safety
///
/// `errors` is the mutex of a running [`capture`], and `diagnostic` is live.
unsafe extern "C" fn record(diagnostic: MlirDiagnostic, errors: *mut c_void) -> MlirLogicalResult {
    // SAFETY: `errors` is the mutex in `capture`, and `diagnostic` lives through this call.
    unsafe {
        if mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticSeverity_MlirDiagnosticError {
            let message = string::collect(|sink, data| mlirDiagnosticPrint(diagnostic, sink, data));
            let location = describe(Location::from_raw(mlirDiagnosticGetLocation(diagnostic)));
            let errors = &*errors.cast::<Mutex<Vec<Diagnostic>>>();
            let mut errors = errors.lock().unwrap_or_else(PoisonError::into_inner);
            errors.push(Diagnostic {
                message: crate::error::with_question_marks(message.trim_end().to_owned()),
                location,
            });
        }
    }
    MlirLogicalResult { value: 1 }
}

/// A location as a person would write it; none if it is unknown.
#[cold]
pub fn describe(location: Location) -> Option<String> {
    version::describe_location(location).or_else(|| {
        // SAFETY: prints a live handle.
        let text = string::collect(|sink, data| unsafe { mlirLocationPrint(location.to_raw(), sink, data) });
        let text = text.strip_prefix("loc(")?.strip_suffix(')')?;
        (text != "unknown").then(|| text.to_owned())
    })
}

pub fn source_location<'c>(context: &'c melior::Context, caller: &std::panic::Location) -> Location<'c> {
    Location::new(context, caller.file(), caller.line() as usize, caller.column() as usize)
}

pub fn nested_label(outer: Option<&str>, label: &str) -> String {
    match outer.filter(|outer| !outer.is_empty()) {
        Some(outer) if label.is_empty() => outer.to_owned(),
        Some(outer) => format!("{outer}/{label}"),
        None => label.to_owned(),
    }
}

/// The first diagnostic as an error that carries them all.
#[cold]
pub fn to_error(kind: ErrorKind, diagnostics: &[Diagnostic]) -> Error {
    let Some(first) = diagnostics.first() else {
        return Error::new(
            kind,
            "MLIR failed without a message, as it does for a `pad` whose padding is not a `const_shape`",
        );
    };
    let named = first.message.strip_prefix('\'').and_then(|rest| rest.split_once("' op "));
    let error = match named {
        Some((operation, message)) => Error::new(kind, message).in_operation(operation),
        None => Error::new(kind, &first.message),
    };
    error.at(first.location.clone()).with_diagnostics(diagnostics.iter().map(ToString::to_string).collect())
}

/// MLIR's verifier, on an op and all that it holds.
#[inline]
pub fn verify(cache: &Cache, operation: OperationRef) -> Result<()> {
    // SAFETY: a live handle. Callers first refuse the forms that crash the verifier.
    match capture(cache, || unsafe { mlirOperationVerify(operation.to_raw()) }) {
        (true, _) => Ok(()),
        (false, diagnostics) => Err(version::explained(to_error(ErrorKind::Verification, &diagnostics))),
    }
}
