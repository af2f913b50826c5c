//! The sums of a product with a weight: their bias, their range and their error.

use super::accuracy::require_tolerable;
use super::value::{factors, rescaled};
use super::{Quantization, Quantized, Weight};
use crate::error::ensure;
use crate::{Constant, ElementType, Result, Tensor};

/// Where a weight has its output channels.
#[derive(Clone, Copy)]
pub enum Channels {
    First,
    /// On its second axis, for each group along its first.
    Second {
        groups: usize,
    },
}

/// One output channel.
#[derive(Clone, Copy)]
struct Channel {
    /// The real value of a sum of 1.
    unit: f64,
    /// In units.
    bias: f64,
    /// The sum of the magnitudes of its weights, without their zero point.
    weights: f64,
    /// By how much its weights and its bias are divided, so that no sum can overflow.
    divisor: f64,
}

/// A weight's constant integers, and the output channel of each.
struct Filters {
    /// Without their zero points.
    integers: Vec<i64>,
    /// How many neighbours belong to one channel.
    run: usize,
    per_group: usize,
    groups: usize,
}

impl Filters {
    fn of(weight: &Weight, channels: Channels) -> Option<Self> {
        let constant = weight.integers.as_constant().filter(|_| weight.integers.rank() >= 2)?;
        let (axis, groups) = match channels {
            Channels::First => (0, 1),
            Channels::Second { groups } => (1, groups),
        };
        let shape = constant.shape();
        let run = shape[axis + 1..].iter().product::<i64>() as usize;
        let mut filters =
            Self { integers: constant.integers()?, run, per_group: shape[axis] as usize, groups };
        for position in 0..filters.integers.len() / run {
            let zero = i64::from(cycled(&weight.zero_points, filters.channel_of_run(position)));
            filters.integers[position * run..][..run].iter_mut().for_each(|integer| *integer -= zero);
        }
        Some(filters)
    }

    fn channel_of_run(&self, position: usize) -> usize {
        let runs_per_group = self.integers.len() / self.run / self.groups;
        position / runs_per_group * self.per_group + position % self.per_group
    }

    fn runs(&self) -> impl Iterator<Item = (usize, &[i64])> {
        self.integers.chunks(self.run).enumerate().map(|(position, run)| (self.channel_of_run(position), run))
    }

    /// For each channel, the sum of `term` over its weights.
    fn sums(&self, term: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut sums = vec![0.0; self.per_group * self.groups];
        for (channel, run) in self.runs() {
            sums[channel] += run.iter().map(|&integer| term(channel, integer as f64)).sum::<f64>();
        }
        sums
    }
}

fn cycled<T: Copy>(values: &[T], index: usize) -> T {
    values[index % values.len()]
}

impl<'c> Quantized<'c> {
    /// `sum` gets the input, the weight and a bias of integers, and gives the sums with their channels on axis 1.
    #[track_caller]
    pub(super) fn product(
        &self,
        name: &str,
        weight: &Weight<'c>,
        layout: Channels,
        bias: Option<&Tensor<'c>>,
        sum: impl Fn(&Self, &Weight<'c>, Option<&Tensor<'c>>) -> Result<Tensor<'c>>,
    ) -> Result<Self> {
        self.integers.call(name, &[Some(&weight.integers), bias], || {
            let input = self.operand()?;
            let wide = if input.integers.element_type() == ElementType::I16 {
                ElementType::I48
            } else {
                ElementType::I32
            };
            // This also checks the arguments.
            let count = sum(&input, weight, None)?.known_size(1)? as usize;
            ensure!(
                [1, count].contains(&weight.scales.len()),
                "there are {} scales for {count} channels",
                weight.scales.len()
            );
            let filters = Filters::of(weight, layout);
            let mut channels = self.channels(&input, weight, filters.as_ref(), bias, count)?;

            // Where a bias fills the accumulator, the low bits of the weights hardly count.
            let largest_input = input.magnitude()? / input.quantization.scale();
            let room = wide.range().1 as f64;
            for channel in &mut channels {
                let excess = (channel.bias.abs() + channel.weights * largest_input) / room;
                // Rounding can double a weight.
                let safe = (channel.bias.abs() + 2.0 * channel.weights * largest_input + 1.0) / room;
                channel.divisor = if excess > 1.0 { safe.log2().ceil().exp2() } else { 1.0 };
            }
            let is_divided = channels.iter().any(|channel| channel.divisor > 1.0);
            let divided = |channel: usize, integer: f64| (integer / channels[channel].divisor).round();
            let (weight, lost) = match &filters {
                Some(filters) if is_divided => {
                    let integers = filters.runs().flat_map(|(channel, run)| {
                        let zero = i64::from(cycled(&weight.zero_points, channel));
                        run.iter().map(move |&integer| divided(channel, integer as f64) as i64 + zero)
                    });
                    let integers = Constant::from_integers(
                        weight.integers.element_type(),
                        weight.integers.shape(),
                        &integers.collect::<Vec<_>>(),
                    );
                    let lost = filters.sums(|channel, integer| {
                        (integer - divided(channel, integer) * channels[channel].divisor).abs()
                    });
                    (Weight { integers: weight.integers.folded(integers)?, ..weight.clone() }, lost)
                }
                _ => {
                    ensure!(kind = Unsupported, !is_divided, "the sums could pass the range of {wide}");
                    (weight.clone(), vec![0.0; count])
                }
            };
            let bias = match bias {
                Some(bias) if bias.as_constant().is_some() => {
                    let values: Vec<_> =
                        channels.iter().map(|channel| (channel.bias / channel.divisor).round()).collect();
                    Some(bias.folded(Constant::from_floats(wide, &[count as i64], &values))?)
                }
                other => other.cloned(),
            };
            let sums = sum(&input, &weight, bias.as_ref())?;

            let gains =
                channels.iter().map(|channel| channel.weights * channel.unit / input.quantization.scale());
            let accuracy = input
                .accuracy
                .scaled(gains.clone().fold(0.0, f64::max), gains.map(f64::sqrt).fold(0.0, f64::max));
            let mut units: Vec<_> = channels.iter().map(|channel| channel.unit * channel.divisor).collect();
            if weight.scales.len() == 1 && !is_divided {
                units.truncate(1);
                return self.of_sums(sums, units[0], None, accuracy);
            }
            let settle = move |target: Quantization| {
                let [least, greatest] = target.range();
                for (channel, lost) in channels.iter().zip(&lost) {
                    let [low, high] = [-1.0, 1.0].map(|sign| {
                        (channel.bias + sign * (channel.weights + lost) * largest_input) * channel.unit
                    });
                    // What saturates anyway cannot be off.
                    if low < greatest && high > least && *lost > 0.0 {
                        require_tolerable(accuracy.error + lost * largest_input * channel.unit, target)?;
                    }
                }
                if wide == ElementType::I32 {
                    return rescaled(&sums, 0, &units, 1, target);
                }
                // One channel's huge bias says nothing of the others. Rounding can double a weight.
                let magnitude =
                    |own: &Channel| (own.bias.abs() + 2.0 * own.weights * largest_input) / own.divisor;
                let magnitudes: Vec<_> = channels.iter().map(magnitude).collect();
                sums.rescale_bounded(
                    &factors(&units, target),
                    &magnitudes,
                    target.element_type(),
                    target.zero_point(),
                )
            };
            Ok(self.deferred(None, settle)?.with_accuracy(accuracy))
        })
    }

    fn channels(
        &self,
        input: &Self,
        weight: &Weight<'c>,
        filters: Option<&Filters>,
        bias: Option<&Tensor<'c>>,
        count: usize,
    ) -> Result<Vec<Channel>> {
        let given = bias.and_then(|bias| bias.as_constant()?.floats());
        let holds_floats = bias.is_some_and(|bias| bias.element_type().is_float());
        ensure!(kind = Unsupported, given.is_some() || !holds_floats, "a bias of floats must be a constant");
        ensure!(
            kind = Unsupported,
            bias.is_none() || holds_floats || self.is_settled(),
            "a bias of integers needs an input with a scale of its own"
        );
        let given = given.unwrap_or(vec![0.0; count]);
        ensure!(given.len() == count, "the bias has {} values for {count} channels", given.len());
        // A weight that only a run knows may have the largest integer everywhere.
        let worst =
            || vec![255.0 * weight.integers.shape().iter().product::<i64>() as f64 / count as f64; count];
        let weights = filters.map_or_else(worst, |filters| filters.sums(|_, integer| integer.abs()));
        let channel = |(index, (given, weights)): (usize, (f64, f64))| {
            let unit = cycled(&weight.scales, index) * input.quantization.scale();
            let bias = if holds_floats && given != 0.0 { given / unit } else { given };
            ensure!(
                kind = Unsupported,
                bias.is_finite(),
                "a bias of {given} has no value at the scale of the sums"
            );
            Ok(Channel { unit, bias, weights, divisor: 1.0 })
        };
        given.into_iter().zip(weights).enumerate().map(channel).collect()
    }
}
