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
        let expected = npy::read_as_stored(&numbered(index))?;
        let (finding, agrees) = compare(&like(output, &expected, port)?, &expected, port, tolerance);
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

/// The output in the terms of the expected file, which may hold real values or the integers.
fn like(output: &Array, expected: &Array, port: &Port) -> Result<Array> {
    use melior_tosa::ElementType::{I8, I16, U8, U16};
    Ok(match (port.quantization(), output.element_type(), expected.element_type()) {
        (Some(quantization), _, wanted) if wanted.is_float() => quantization.dequantize(output)?,
        // Arm's tools write unsigned integers as signed ones of the same bits.
        (_, U8, I8) => npy::convert(output, |value: u8| Some(value.cast_signed()))?,
        (_, U16, I16) => npy::convert(output, |value: u16| Some(value.cast_signed()))?,
        _ => output.clone(),
    })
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
    let steps = match port.quantization() {
        Some(own) if found.element_type().is_float() => format!(" ({:.0} steps)", difference / own.scale()),
        _ => String::new(),
    };
    (
        format!("largest difference {difference:.2e}{steps}, largest value {largest:.2e}"),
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
