//! A rough count of an NPU's cycles, by which 16 bits are weighed against their gain.
//!
//! The rates fit Vela's estimates for ResNet-18 and MobileNetV2 on an Ethos-U85 with 256 multipliers.

use super::calibration::Calibration;
use super::network::{Convolution, Op};
use super::plan::Form;

const PER_MULTIPLICATION: f64 = 1.0 / 256.0;
const PER_WEIGHT: f64 = 0.7;
const PER_ELEMENT: f64 = 0.25;

/// What each site adds in 16 bits, as a share of a run in 8.
pub fn costs_of_16_bits(calibration: &Calibration) -> Vec<f64> {
    let Calibration { plan, sites, histograms, count, .. } = calibration;
    let elements: Vec<_> = histograms.iter().map(|histogram| histogram.count() / *count as f64).collect();
    let mut extra: Vec<_> = elements.iter().map(|elements| elements * PER_ELEMENT).collect();
    let mut of_weights = 0.0;
    for (id, step) in plan.steps() {
        // How many products each element of an input is in.
        let reuse = match &step.form {
            Form::Product(product) => {
                let filters = &plan.weights[product.weights].filters;
                of_weights += filters.count() as f64 * PER_WEIGHT;
                let channels = *plan.network[step.inputs[0]].tensor.shape().last().unwrap_or(&1);
                let strides =
                    if product.kind == Convolution::Transposed { &[][..] } else { &product.window.strides };
                filters.count() as f64 / (channels.max(1) * strides.iter().product::<i64>()) as f64
            }
            _ if plan.own_op(id) == Some(&Op::MatMul) => {
                plan.network[id].tensor.shape()[2].max(1) as f64 / 2.0
            }
            _ => continue,
        };
        for site in step.inputs.iter().filter_map(|&input| sites.behind(input)) {
            extra[site] += elements[site] / sites.all[site].nodes.len() as f64 * reuse * PER_MULTIPLICATION;
        }
    }
    let total = of_weights + extra.iter().sum::<f64>();
    extra.into_iter().map(|cycles| cycles / total).collect()
}
