//! A real factor as `rescale` takes it.

use crate::error::{ensure, error};
use crate::{ElementType, Result};

/// Returns the multiplier and the shift for which `multiplier / 2^shift` is nearest to `scale`.
///
/// `multiplier_type` is `I32` for a `rescale` with `scale32`, and otherwise `I16`.
///
/// ```
/// use melior_tosa::{ElementType::I32, build::multiplier_and_shift};
///
/// assert_eq!(multiplier_and_shift(0.75, I32)?, (3 << 29, 31));
/// # Ok::<(), melior_tosa::Error>(())
/// ```
pub fn multiplier_and_shift(scale: f64, multiplier_type: ElementType) -> Result<(i32, i8)> {
    ensure!(
        matches!(multiplier_type, ElementType::I16 | ElementType::I32),
        "a multiplier is i16 or i32, not {multiplier_type}"
    );
    ensure!(scale >= 0.0 && scale.is_finite(), "scale is {scale}, and must be finite and not negative");
    let multiplier = |shift: i8| (scale * 2f64.powi(shift.into())).round();
    let shift = (2..=62).rev().find(|&shift| multiplier(shift) <= multiplier_type.range().1 as f64);
    let shift = shift
        .ok_or_else(|| error!(Unsupported, "scale {scale} is too large: TOSA would need a shift below 2"))?;
    Ok((multiplier(shift) as i32, shift))
}
