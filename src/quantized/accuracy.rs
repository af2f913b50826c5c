//! How far a value can be from the real one, and which integers are fine enough for it.
//!
//! A *step* is the distance between two neighbouring integers' values, which is their scale.

use super::{Quantization, Quantized};
use crate::error::{ensure, error};
use crate::{ElementType, Result};

#[derive(Clone, Copy)]
pub struct Accuracy {
    /// How far the roundings since the last stated scale can have moved a value.
    pub error: f64,
    /// How much a step of the last stated scales usually changes the value, where that is least.
    /// The model itself resolves no finer. None for a constant.
    pub resolution: Option<f64>,
}

impl Accuracy {
    /// Of integers whose scale the model states.
    pub fn stated(quantization: Quantization) -> Self {
        let steps =
            if quantization.element_type() == ElementType::I16 { tolerated_steps(quantization) } else { 1.0 };
        Self { error: 0.0, resolution: Some(steps * quantization.scale()) }
    }

    pub fn plus_error(self, error: f64) -> Self {
        Self { error: self.error + error, ..self }
    }

    /// With the error and the resolution each times a factor.
    pub fn scaled(self, error: f64, resolution: f64) -> Self {
        // No error stays none, even over a symbolic number of terms.
        let error = if self.error == 0.0 { 0.0 } else { self.error * error };
        Self { error, resolution: self.resolution.map(|own| own * resolution).filter(|&own| own > 0.0) }
    }

    /// Of the sum of both values, in which the coarser hides the finer.
    pub fn added(self, other: Self) -> Self {
        Self { error: self.error + other.error, resolution: self.resolutions(other).reduce(f64::max) }
    }

    /// Of a tensor that has elements of both.
    pub fn joined(self, other: Self) -> Self {
        Self { error: self.error.max(other.error), resolution: self.resolutions(other).reduce(f64::min) }
    }

    fn resolutions(self, other: Self) -> impl Iterator<Item = f64> {
        self.resolution.into_iter().chain(other.resolution)
    }
}

/// The most by which the roundings on the way to a stated scale may move a value.
pub fn tolerated_steps(target: Quantization) -> f64 {
    if target.element_type() == ElementType::I16 { 8.0 } else { 2.0 }
}

pub fn require_tolerable(error: f64, target: Quantization) -> Result<()> {
    ensure!(
        kind = Unsupported,
        error < 1e300,
        "in integers, nothing bounds the error of the ops before this; their results need scales of their own"
    );
    ensure!(
        kind = Unsupported,
        error <= tolerated_steps(target) * target.scale(),
        "in integers, the ops before this can be off by {error:.1e}, which is too much for a scale of {:.1e}; \
         their results need scales of their own",
        target.scale()
    );
    Ok(())
}

impl<'c> Quantized<'c> {
    /// That of all values, before they are rounded.
    pub(super) fn whole_accuracy(&self) -> Accuracy {
        Accuracy { error: self.error_within([f64::MIN, f64::MAX]), ..self.accuracy }
    }

    /// The error among the values that `range` holds. The others saturate.
    pub(super) fn error_within(&self, range: [f64; 2]) -> f64 {
        self.table.as_ref().map_or(self.accuracy.error, |table| table.error_within(range))
    }

    /// What rounding to `quantization` adds to the error.
    pub(super) fn rounding_error(&self, quantization: Quantization) -> f64 {
        match &self.waiting {
            _ if self.is_settled() && self.quantization.matches(quantization) => 0.0,
            Some(waiting) => waiting.rounding * quantization.scale(),
            None => quantization.scale() / 2.0,
        }
    }

    /// The narrowest integers that hold the values as finely as the model resolves them.
    pub(super) fn fine_enough(&self) -> Result<Quantization> {
        let Accuracy { error, resolution } = self.whole_accuracy();
        let own = self.quantization;
        let range = self.range()?;
        let error_in = |quantization| error + self.rounding_error(quantization);
        let covering = |element| {
            Ok::<_, crate::Error>(Quantization::covering(element, range)?.with_rounding(own.rounding()))
        };
        let narrow =
            if own.signed().element_type() == self.element() { own } else { covering(self.element())? };
        // In its own width, the result is to be no coarser than a rounding of the model's.
        if error_in(narrow) <= resolution.unwrap_or(0.0) * 0.500_001 {
            return Ok(narrow);
        }
        let wide = self.finest()?;
        match resolution {
            Some(resolution) if error_in(wide) > resolution => Err(error!(
                Unsupported,
                "the values run from {:.1e} to {:.1e}, and 16 bits cannot hold them to within {resolution:.1e}; they need a scale of their own",
                range[0],
                range[1]
            )),
            _ => Ok(wide),
        }
    }

    /// The integers that lose least of the values.
    pub(super) fn finest(&self) -> Result<Quantization> {
        let range = self.range()?;
        if self.is_settled() || self.quantization.element_type() == ElementType::I16 {
            return Ok(self.quantization);
        }
        Ok(Quantization::covering(ElementType::I16, range)?.with_rounding(self.quantization.rounding()))
    }

    pub(super) fn magnitude(&self) -> Result<f64> {
        self.range().map(|[least, greatest]| greatest.max(-least))
    }

    /// How much a product with this scales the other operand: at least, for a constant, and else usually.
    pub(super) fn usual_factor(&self) -> Result<f64> {
        /// A range that holds every value is several times as wide as the usual ones.
        const USUAL_SHARE: f64 = 1.0 / 8.0;
        let known = self.integers.as_constant().and_then(|integers| integers.floats()).unwrap_or_default();
        let magnitudes = known.into_iter().map(|integer| self.quantization.signed().value(integer).abs());
        Ok(magnitudes
            .filter(|&value| value > 0.0)
            .reduce(f64::min)
            .unwrap_or(self.magnitude()? * USUAL_SHARE))
    }
}
