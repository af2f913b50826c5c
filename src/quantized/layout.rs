//! Calls that move or pick elements.

use super::table::{Table, extent};
use super::{Quantization, Quantized};
use crate::error::ensure;
use crate::{Result, Size, Tensor};

impl<'c> Quantized<'c> {
    /// Gives the elements a new shape, as [`Tensor::reshape_to`] does. The rounding keeps waiting.
    #[track_caller]
    pub fn reshape_to(&self, sizes: &[Size]) -> Result<Self> {
        let sizes = sizes.to_vec();
        self.call("reshape_to", &[], || self.moved(move |levels| levels.reshape_to(&sizes)))
    }

    /// Makes axis `perm[i]` axis `i`. The rounding keeps waiting.
    #[track_caller]
    pub fn transpose(&self, perm: &[i64]) -> Result<Self> {
        let perm = perm.to_vec();
        self.call("transpose", &[], || self.moved(move |levels| levels.transpose(&perm)))
    }

    /// Applies a tensor call that keeps the meaning of levels: a slice, a gather, a pad, a maximum
    /// of windows, a resize. `work` gets signed levels, and the one among them that stands for 0.
    ///
    /// Arithmetic on the levels, a `relu` too, would miss the zero point and give wrong values.
    #[track_caller]
    pub fn rearrange(&self, work: impl FnOnce(&Tensor<'c>, i32) -> Result<Tensor<'c>>) -> Result<Self> {
        self.call("rearrange", &[], || {
            let own = self.in_own_width()?;
            let levels = work(&own.levels, own.zero())?;
            own.levels.require_like("the result", &levels)?;
            Ok(Self::exact(levels, own.quantization).with_error(own.error))
        })
    }

    /// Adds a real value around the tensor, by the amounts that [`Tensor::pad_by`] takes.
    #[track_caller]
    pub fn pad(&self, pads: &[Size], value: f64) -> Result<Self> {
        self.call("pad", &[], || {
            ensure!(!value.is_nan(), "no level stands for NaN");
            let inner = self.clone();
            let pads = pads.to_vec();
            let settle = move |target: Quantization| {
                inner.settled(target)?.pad_by().pads(&pads).zero_point(target.level(value) as i32).call()
            };
            // An infinity is meant to saturate.
            let widened = |[least, greatest]: [f64; 2]| extent(&[least, greatest, value]);
            let range = self.known_range().map(widened).transpose()?;
            if range == self.known_range() && self.waiting.is_none() {
                let levels = settle(self.quantization.signed())?;
                return Ok(Self::exact(levels, self.quantization).with_error(self.error));
            }
            self.deferred(range, settle)
        })
    }

    /// Joins values of any scales along `axis`.
    #[track_caller]
    pub fn concat(inputs: &[&Self], axis: i64) -> Result<Self> {
        Tensor::call_on_all("concat", &inputs.iter().map(|input| &input.levels).collect::<Vec<_>>(), |_| {
            let (first, parts): (_, Vec<_>) = (inputs[0], inputs.iter().copied().cloned().collect());
            let ranges = parts.iter().map(Self::known_range).collect::<Option<Vec<_>>>();
            let range = ranges.map(|ranges| extent(ranges.as_flattened())).transpose()?;
            let is_uniform = parts
                .iter()
                .all(|part| part.waiting.is_none() && part.quantization.matches(first.quantization));
            let settle = move |target| {
                let levels = parts.iter().map(|part| part.settled(target)).collect::<Result<Vec<_>>>()?;
                Tensor::concat(&levels.iter().collect::<Vec<_>>(), axis)
            };
            let joined = if is_uniform {
                Self::exact(settle(first.quantization.signed())?, first.quantization)
            } else {
                first.deferred(range, settle)?
            };
            Ok(joined.with_error(inputs.iter().map(|input| input.whole_error()).fold(0.0, f64::max)))
        })
    }

    fn moved(&self, work: impl Fn(&Tensor<'c>) -> Result<Tensor<'c>> + 'c) -> Result<Self> {
        match (&self.table, self.waiting.clone()) {
            (Some(table), _) => self.of_table(Table { source: work(&table.source)?, ..table.clone() }),
            (_, Some(waiting)) => self.deferred_as(self.quantization, waiting.range, move |target| {
                work(&(waiting.settle)(target)?)
            }),
            _ => Ok(Self::exact(work(&self.levels)?, self.quantization).with_error(self.error)),
        }
    }
}
