//! Outputs against expected ones.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use melior_tosa::Port;
use melior_tosa::jit::Array;

use crate::npy;

/// A line for each output, and how many of them differ.
pub struct Comparison {
    pub report: String,
    pub differing: usize,
}

/// Integers must be equal. Floats may be off by `tolerance` times the largest expected value.
pub fn with_folder(folder: &Path, outputs: &[Array], ports: &[Port], tolerance: f64) -> Result<Comparison> {
    let numbered = |index: usize| folder.join(format!("output_{index}.npy"));
    let surplus = numbered(outputs.len());
    ensure!(!surplus.exists(), "`main` gives {} outputs, but there is {}", outputs.len(), surplus.display());
    let mut comparison = Comparison { report: String::new(), differing: 0 };
    for (index, (output, port)) in outputs.iter().zip(ports).enumerate() {
        let (finding, agrees) = compare(output, &npy::read_as_stored(&numbered(index))?, port, tolerance);
        let name = port.name().map(|name| format!(" {name:?}")).unwrap_or_default();
        writeln!(
            comparison.report,
            "output {index}{name}: {finding}{}",
            if agrees { "" } else { "  DIFFERS" }
        )?;
        comparison.differing += usize::from(!agrees);
    }
    Ok(comparison)
}

fn compare(found: &Array, expected: &Array, port: &Port, tolerance: f64) -> (String, bool) {
    if found.shape() != expected.shape() {
        return (format!("shape {:?}, not {:?}", found.shape(), expected.shape()), false);
    }
    let wanted = npy::numbers(expected);
    let largest =
        wanted.iter().filter(|value| value.is_finite()).fold(0.0, |most, value| value.abs().max(most));
    // An f64 cannot tell large neighbouring integers apart.
    let difference = match (found.as_slice::<i64>(), expected.as_slice::<i64>()) {
        (Ok(found), Ok(wanted)) => {
            found.iter().zip(wanted).map(|(a, &b)| a.abs_diff(b)).max().unwrap_or(0) as f64
        }
        _ => npy::numbers(found).into_iter().zip(wanted).map(distance).fold(0.0, f64::max),
    };
    let allowed = if found.element_type().is_float() { tolerance * largest } else { 0.0 };
    let levels = match port.quantization() {
        Some(own) if port.stands_for_floats() => format!(" ({:.0} levels)", difference / own.scale()),
        _ => String::new(),
    };
    (
        format!("largest difference {difference:.2e}{levels}, largest value {largest:.2e}"),
        difference <= allowed,
    )
}

fn distance((found, wanted): (f64, f64)) -> f64 {
    match (found.is_nan(), wanted.is_nan()) {
        (true, true) => 0.0,
        (false, false) if found == wanted => 0.0,
        (false, false) => (found - wanted).abs(),
        _ => f64::INFINITY,
    }
}
