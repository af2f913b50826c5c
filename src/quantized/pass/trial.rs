//! How close an integer module comes to the float one.

use melior::ir::Module;

use super::Quantizer;
use super::calibration::Sample;
use crate::jit::Array;
use crate::{Constant, Port, Result, Signature};

/// The signal-to-noise ratio of each output over these samples, in dB.
pub fn ratios(options: &Quantizer, module: &Module, samples: &[Sample]) -> Result<Vec<f64>> {
    let executable = options.compile(module)?;
    let signature = Signature::all(module)?.remove(0);
    let mut energies = vec![[0.0; 2]; signature.outputs().len()];
    for sample in samples {
        let as_taken = |(array, port): (&Array, &Port)| match port.quantization() {
            Some(quantization) if array.element_type().is_float() => quantization.quantize(array),
            _ => Ok(array.clone()),
        };
        let inputs =
            sample.inputs.iter().zip(signature.inputs()).map(as_taken).collect::<Result<Vec<_>>>()?;
        let outputs = executable.run(signature.name(), &inputs)?;
        for (index, port) in signature.outputs().iter().enumerate() {
            let [signal, noise] = &mut energies[index];
            for (found, wanted) in
                real_values(&outputs[index], port).into_iter().zip(real_values(&sample.outputs[index], port))
            {
                // A class or a flag is right or wrong, and never near.
                let (own, error) = if port.quantization().is_some() {
                    (wanted, found - wanted)
                } else {
                    (1.0, (found != wanted).into())
                };
                *signal += own * own;
                *noise += error * error;
            }
        }
    }
    Ok(energies
        .into_iter()
        .map(|[signal, noise]| if noise == 0.0 { f64::INFINITY } else { decibels(noise / signal) })
        .collect())
}

/// The ratio that this share of noise leaves.
pub fn decibels(noise: f64) -> f64 {
    -10.0 * noise.log10()
}

fn real_values(array: &Array, port: &Port) -> Vec<f64> {
    let values = Constant::from(array.clone()).floats().unwrap_or_default();
    match port.quantization().filter(|_| !array.element_type().is_float()) {
        Some(quantization) => values.into_iter().map(|integer| quantization.value(integer)).collect(),
        None => values,
    }
}
