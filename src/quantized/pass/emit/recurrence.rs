//! Recurrences without samples.
//!
//! A bound on the error would grow with every pass. But the passes magnify the model's own rounding just
//! as they do ours. So each pass is bounded by itself, and must add less error than the stated scales do.

use super::Emitter;
use crate::Result;
use crate::error::ensure;
use crate::quantized::Quantized;
use crate::quantized::accuracy::Accuracy;
use crate::quantized::pass::network::Id;
use crate::quantized::pass::plan::Form;

/// What has led to a node, since the last stated scale.
#[derive(Clone, Copy, Default)]
pub struct History {
    /// Whether a weight that is used again and again has.
    is_recurrent: bool,
    /// The most that one step of the stated scales has usually changed a value on the way.
    coarsest: f64,
}

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn note_history(&mut self, id: Id) {
        let step = self.plan.step(id);
        let inputs = || step.inputs.iter().map(|&input| self.histories[input]);
        let repeats =
            matches!(&step.form, Form::Product(product) if self.plan.weights[product.weights].uses > 1);
        self.histories[id] = match step.form {
            Form::Quantize(_) => History::default(),
            _ => History {
                is_recurrent: repeats || inputs().any(|input| input.is_recurrent),
                coarsest: inputs().map(|input| input.coarsest).fold(0.0, f64::max),
            },
        };
    }

    /// At a site of a recurrence, rounds the value and forgets its error.
    pub(super) fn bounded_by_itself(&mut self, id: Id, value: Quantized<'c>) -> Result<Quantized<'c>> {
        let History { is_recurrent, coarsest } = &mut self.histories[id];
        *coarsest = coarsest.max(value.accuracy.resolution.unwrap_or(0.0));
        if !*is_recurrent || self.scales.sites.at(id).is_none() {
            return Ok(value);
        }
        let rounded = value.operand()?;
        ensure!(
            kind = Unsupported,
            rounded.accuracy.error <= *coarsest / 2.0,
            "in integers, one pass of this recurrence can be off by more than the model's own rounding; it needs \
             measured scales"
        );
        let accuracy = Accuracy { error: 0.0, ..rounded.accuracy };
        Ok(rounded.with_accuracy(accuracy))
    }
}
