//! Changes to what is known of a value, which cost no op of their own.

use super::{Quantization, Quantized};
use crate::Result;

impl<'c> Quantized<'c> {
    /// The values times a positive number.
    pub(super) fn scaled(&self, factor: f64) -> Result<Self> {
        if self.table.is_some() {
            return self.map(|values| values.mul(factor));
        }
        let quantization = self.quantization.with_scale(self.quantization.scale() * factor)?;
        let scaled = match self.is_settled() {
            true => Self::exact(self.integers.clone(), quantization),
            false => {
                let inner = self.clone();
                let settle =
                    move |target: Quantization| inner.settled(target.with_scale(target.scale() / factor)?);
                let range = self.known_range().map(|range| range.map(|end| end * factor));
                self.deferred_as(quantization, range, settle)?.picked_from(&[self], false)
            }
        };
        Ok(Self {
            ranking: self.ranking.clone(),
            ..scaled.with_accuracy(self.accuracy.scaled(factor, factor))
        })
    }

    /// Gives wide sums the range that their worst case has, so that they need no scale.
    pub(super) fn within(&self, range: [f64; 2]) -> Result<Self> {
        if self.known_range().is_some() {
            return Ok(self.clone());
        }
        let inner = self.clone();
        let bounded = self.deferred(Some(range), move |target| inner.settled(target))?;
        Ok(Self { ranking: self.ranking.clone(), ..bounded })
    }

    /// Like [`requantize`](Self::requantize), where samples measure the error and no bound is needed.
    pub(super) fn rounded_as_measured(&self, quantization: Quantization) -> Result<Self> {
        Ok(Self::exact(self.settled(quantization.signed())?, quantization))
    }
}
