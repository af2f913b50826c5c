//! Batch, layer and instance normalisation.

use bon::bon;

use crate::Result;
use crate::error::ensure;
use crate::tensor::core::layout::along;
use crate::tensor::{Tensor, example};

#[bon]
impl<'c> Tensor<'c> {
    /// Normalises each channel of `[N, C, ...]` with stored statistics, as in inference.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 2], &[1.0, 5.0]);"
        "let [one, three, four] = [1.0f32, 3.0, 4.0].map(|value| graph.constant(&[1], &[value]).unwrap());"
        "let y = x.batch_norm().scale(&three).bias(&one).mean(&three).variance(&four).call()?;"
        "assert_eq!(values(&y), [-2.0, 4.0]);"
        "assert_eq!(values(&x.instance_norm().scale(&three).bias(&one).call()?), [-2.0, 4.0]);"
        "assert_eq!(values(&x.layer_norm().scale(&three).call()?), [-3.0, 3.0]);"
        "assert_eq!(values(&x.layer_norm_statistics(-1, 0.0)?.1), [0.5]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn batch_norm<'a>(
        &'a self,
        /// One factor for each channel.
        scale: &'a Self,
        /// One offset for each channel.
        bias: &'a Self,
        /// Each channel's mean.
        mean: &'a Self,
        /// Each channel's variance.
        variance: &'a Self,
        /// Added to the variance.
        #[builder(default = 1e-5)]
        epsilon: f32,
    ) -> Result<Self> {
        self.call("batch_norm", &[scale, bias, mean, variance].map(Some), || {
            self.in_f32(&|x| {
                let factor = x
                    .channels("variance", variance)?
                    .add(epsilon)?
                    .rsqrt()?
                    .mul(x.channels("scale", scale)?)?;
                x.mul(&factor)?.add(x.channels("bias", bias)?.sub(x.channels("mean", mean)?.mul(&factor)?)?)
            })
        })
    }

    /// Normalises each channel of each sample of `[N, C, ...]`. See [`batch_norm`](Self::batch_norm).
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn instance_norm<'a>(
        &'a self,
        /// One factor for each channel.
        scale: &'a Self,
        /// One offset for each channel.
        bias: &'a Self,
        /// Added to the variance.
        #[builder(default = 1e-5)]
        epsilon: f32,
    ) -> Result<Self> {
        self.call("instance_norm", &[scale, bias].map(Some), || {
            self.in_f32(&|x| {
                x.standardized(2, epsilon)?.mul(x.channels("scale", scale)?)?.add(x.channels("bias", bias)?)
            })
        })
    }

    /// Normalises over `axis` and all after it. See [`batch_norm`](Self::batch_norm).
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn layer_norm<'a>(
        &'a self,
        /// Factors that broadcast to the input.
        scale: &'a Self,
        /// Offsets that broadcast to the input.
        bias: Option<&'a Self>,
        /// The first axis to normalise over.
        #[builder(default = -1)]
        axis: i64,
        /// Added to the variance.
        #[builder(default = 1e-5)]
        epsilon: f32,
    ) -> Result<Self> {
        self.call("layer_norm", &[Some(scale), bias], || {
            [Some(scale), bias]
                .into_iter()
                .flatten()
                .try_for_each(|other| self.require_like("the other operand", other))?;
            self.in_f32(&|x| {
                let scaled = x.standardized(axis, epsilon)?.mul(scale.at_least_f32()?)?;
                bias.map_or(Ok(scaled.clone()), |bias| scaled.add(bias.at_least_f32()?))
            })
        })
    }

    /// Returns the mean and `1 / sqrt(variance + epsilon)` that `layer_norm` uses, in f32.
    /// See [`batch_norm`](Self::batch_norm).
    #[track_caller]
    pub fn layer_norm_statistics(&self, axis: i64, epsilon: f32) -> Result<(Self, Self)> {
        self.call("layer_norm_statistics", &[], || {
            self.require_float()?;
            let [mean, _, inverse_deviation] = self.at_least_f32()?.moments(axis, epsilon)?;
            Ok((mean, inverse_deviation))
        })
    }
}

impl<'c> Tensor<'c> {
    /// The mean, the tensor less its mean, and the inverse deviation.
    fn moments(&self, axis: i64, epsilon: f32) -> Result<[Self; 3]> {
        let axes: Vec<_> = (self.axis(axis)? as i64..self.rank() as i64).collect();
        let mean = self.reduce_mean().axes(&axes).call()?;
        let centred = self.sub(&mean)?;
        let inverse_deviation = centred.pow(2)?.reduce_mean().axes(&axes).call()?.add(epsilon)?.rsqrt()?;
        Ok([mean, centred, inverse_deviation])
    }

    fn standardized(&self, axis: i64, epsilon: f32) -> Result<Self> {
        let [_, centred, inverse_deviation] = self.moments(axis, epsilon)?;
        centred.mul(inverse_deviation)
    }

    /// One value for each channel, shaped to broadcast over this tensor.
    fn channels(&self, name: &str, values: &Self) -> Result<Self> {
        let channels = self.size(1)?;
        ensure!(
            self.graph().agreed_shape(values.dimensions(), &[channels]).is_some(),
            "{name} is {}, and the input has {channels} channels",
            values.shown()
        );
        values.at_least_f32()?.reshaped(&along(self.rank(), 1, values.count()))
    }
}
