//! What quantizing has cost.

use crate::quantized::Quantization;

/// How close the integer module is to the float one, and where it loses most.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// How many samples were measured.
    pub samples: usize,
    /// On how many of them both modules were compared: 8 at most, spread over all.
    pub compared_samples: usize,
    /// One for each output, in order.
    pub outputs: Vec<OutputReport>,
    /// One for each tensor whose scale was measured, in the model's order.
    pub layers: Vec<LayerReport>,
}

/// One output of the integer module, against that of the float one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OutputReport {
    /// Its name, if it has one.
    pub name: Option<String>,
    /// The signal-to-noise ratio in dB, which is infinite if there is no error. For an output without a
    /// scale, such as a class, the noise is the share of elements that differ: 1% is 20 dB.
    pub snr: f64,
}

/// What one layer costs the outputs. Each ratio is an estimate of theirs, if nothing else were rounded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LayerReport {
    /// Its name in the source model, or else its location.
    pub name: String,
    /// The type, scale and zero point of its result.
    pub quantization: Quantization,
    /// The signal-to-noise ratio in dB that rounding its result leaves.
    pub result_snr: f64,
    /// The same for its weights, if it has any.
    pub weight_snr: Option<f64>,
}

impl LayerReport {
    /// Returns the ratio in dB that both roundings leave together.
    pub fn snr(&self) -> f64 {
        let noise = |snr: f64| 10f64.powf(-snr / 10.0);
        super::trial::decibels(noise(self.result_snr) + self.weight_snr.map_or(0.0, noise))
    }
}

impl Report {
    /// Returns the lowest signal-to-noise ratio of any output, in dB.
    pub fn least_snr(&self) -> f64 {
        self.outputs.iter().map(|output| output.snr).fold(f64::INFINITY, f64::min)
    }

    pub(super) fn shortfall(&self, limit: f64) -> Option<String> {
        let index = self.outputs.iter().position(|output| output.snr < limit)?;
        let OutputReport { name, snr } = &self.outputs[index];
        let name = name.as_ref().map_or_else(|| index.to_string(), |name| format!("{name:?}"));
        Some(format!(
            "output {name} has a signal-to-noise ratio of only {snr:.1} dB, and the limit is {limit} dB"
        ))
    }
}
