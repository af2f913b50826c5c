//! Attention, and rotary embeddings.

use bon::bon;

use crate::error::ensure;
use crate::tensor::core::layout::with_size;
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size, sizes};

/// The result of [`Tensor::attention`], and the scores on the way to it. Those that are not used
/// cost nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Attention<'c> {
    /// `[batch, heads, queries, value depth]`.
    pub output: Tensor<'c>,
    /// The scaled products, as `[batch, heads, queries, keys]`.
    pub products: Tensor<'c>,
    /// The same after `softcap`.
    pub capped: Tensor<'c>,
    /// The same after every mask.
    pub masked: Tensor<'c>,
    /// The same after the softmax.
    pub weights: Tensor<'c>,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Scaled dot-product attention of these queries, `[batch, heads, queries, depth]`.
    ///
    /// A query that may see no key gives zeros.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![1, 1, \"length\", 1], &[1, 1, 2, 1], &[0.0, 1.0]);"
        "let attend = || x.attention().key(&x).value(&x);"
        "assert_eq!(values(&attend().call()?.output), [0.5, 0.731]);"
        "assert_eq!(values(&attend().is_causal(true).call()?.output), [0.0, 0.731]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn attention<'a>(
        &'a self,
        /// `[batch, key heads, keys, depth]`. Each key head serves as many neighbouring heads of the queries.
        key: &'a Self,
        /// `[batch, key heads, keys, value depth]`.
        value: &'a Self,
        /// Bools that say which keys a query may see, or floats to add. It broadcasts to the scores.
        mask: Option<&'a Self>,
        /// Whether a query sees only the keys up to its own position.
        #[builder(default)]
        is_causal: bool,
        /// The position of the first query among the keys, such as the length of a cache: one
        /// integer, or one for each batch. 0 by default.
        offset: Option<&'a Self>,
        /// How many keys count in each batch; all by default.
        key_lengths: Option<&'a Self>,
        /// How many keys before its own position a query sees; all by default.
        left_window: Option<usize>,
        /// How many keys after its own position a query sees; all by default.
        right_window: Option<usize>,
        /// The factor of the products; `1 / sqrt(depth)` by default.
        scale: Option<f32>,
        /// Squeezes the products into this range with a `tanh`, unless it is 0.
        softcap: Option<f32>,
    ) -> Result<Attention<'c>> {
        self.call("attention", &[Some(key), Some(value), mask, offset, key_lengths], || {
            self.require_float()?;
            let products = self.scores(key, value, scale)?;
            let capped = softcap
                .filter(|&cap| cap != 0.0)
                .map_or(Ok(products.clone()), |cap| products.div(cap)?.tanh()?.mul(cap))?;
            let for_each_batch = |numbers: &Self| numbers.cast(ElementType::I32)?.reshape(&[-1, 1, 1, 1]);
            let (mut places, keys) = (capped.coordinates(2)?, capped.coordinates(3)?);
            if let Some(offset) = offset {
                places = places.add(for_each_batch(offset)?)?;
            }
            let reach = |window: usize| i32::try_from(window).unwrap_or(i32::MAX);
            let ahead = if is_causal { Some(0) } else { right_window.map(reach) };
            let conditions = [
                mask.filter(|mask| mask.element_type() == ElementType::Bool).cloned().map(Ok),
                ahead.map(|ahead| keys.sub(&places)?.less_or_equal(ahead)),
                left_window.map(|behind| places.sub(&keys)?.less_or_equal(reach(behind))),
                key_lengths.map(|lengths| keys.less(for_each_batch(lengths)?)),
            ];
            let mut masked = match mask.filter(|mask| mask.element_type() != ElementType::Bool) {
                Some(bias) => capped.add(bias.cast(ElementType::F32)?)?,
                None => capped.clone(),
            };
            if let Some(is_seen) = conditions.into_iter().flatten().reduce(|all, one| all?.and(one?)) {
                masked = is_seen?.select(&masked, f64::NEG_INFINITY)?;
            }
            let masked = masked.like(&capped)?;
            ensure!(
                masked.shape() == capped.shape(),
                "the mask makes the scores {}, and they are {}",
                masked.shown(),
                capped.shown()
            );

            let peak = masked.reduce_max().axes(&[3]).call()?.maximum(f32::MIN)?;
            let powers = masked.sub(peak)?.exp()?;
            let weights = powers.div(powers.reduce_sum().axes(&[3]).call()?.maximum(1)?)?;
            let output = weights.grouped_product(&value.at_least_f32()?)?;
            let [output, products, capped, masked, weights] =
                [output, products, capped, masked, weights].map(|tensor| tensor.cast(self.element_type()));
            Ok(Attention {
                output: output?,
                products: products?,
                capped: capped?,
                masked: masked?,
                weights: weights?,
            })
        })
    }
}

impl<'c> Tensor<'c> {
    fn scores(&self, key: &Self, value: &Self, scale: Option<f32>) -> Result<Self> {
        let ranks = [self, key, value].map(Self::rank);
        ensure!(ranks == [4; 3], "the queries, keys and values must have rank 4, not {ranks:?}");
        self.require_like("the key", key)?;
        let queries = self.at_least_f32()?;
        let scaled = match scale {
            Some(scale) => queries.mul(scale)?,
            None => queries.mul(self.graph().scalar_of_size(self.size(3)?, ElementType::F32)?.rsqrt()?)?,
        };
        scaled.grouped_product(&key.at_least_f32()?.transposed(&[0, 1, 3, 2])?)
    }

    /// The heads that share one of `other` become more rows, so that it need not be repeated.
    fn grouped_product(&self, other: &Self) -> Result<Self> {
        let [batch, heads, rows, depth] = self.image_sizes()?;
        let shared = other.size(1)?;
        let group = self.graph().resolved(heads) / shared;
        ensure!(
            group.is_defined() && self.graph().agreed(heads, group * shared).is_some(),
            "{heads} heads cannot share {shared} heads of keys and values"
        );
        let products = self.reshape_to(&[batch, shared, group * rows, depth])?.matmul(other)?;
        products.reshape_to(&[products.size(0)?, heads, rows, other.size(3)?])
    }

    /// Rotates pairs of elements of the last axis by the angles whose `cos` and `sin` are given.
    ///
    /// Those broadcast, and their last size is the number of pairs; any further elements stay. A
    /// pair is two neighbours if `interleaved`, and else one element of each half.
    ///
    #[doc = example! {
        "let x = f32s(&[5], &[1.0, 2.0, 3.0, 4.0, 5.0]);"
        "let (cos, sin) = (f32s(&[2], &[0.0, 1.0]), f32s(&[2], &[1.0, 0.0]));"
        "assert_eq!(values(&x.rotary_embedding(&cos, &sin, false)?), [-3.0, 2.0, 1.0, 4.0, 5.0]);"
        "assert_eq!(values(&x.rotary_embedding(&cos, &sin, true)?), [-2.0, 1.0, 3.0, 4.0, 5.0]);"
    }]
    #[track_caller]
    pub fn rotary_embedding(&self, cos: &Self, sin: &Self, interleaved: bool) -> Result<Self> {
        self.call("rotary_embedding", &[Some(cos), Some(sin)], || {
            let (last, pairs): (_, Size) = (self.axis(-1)?, cos.size(-1)?);
            let (cos, sin) = (cos.at_least_f32()?, sin.at_least_f32()?);
            self.in_f32(&|x| {
                let parts = x.split_by(-1, &[pairs * 2, x.size(-1)? - pairs * 2])?;
                let (split, side) = if interleaved { (sizes![pairs, 2], -1) } else { (sizes![2, pairs], -2) };
                let both = parts[0].reshaped(&[&x.dimensions()[..last], &split].concat())?;
                let [first, second] = [0, 1].map(|index| both.narrow(side, index, 1)?.squeeze(&[side]));
                let (first, second) = (first?, second?);
                let turned =
                    [first.mul(&cos)?.sub(second.mul(&sin)?)?, first.mul(&sin)?.add(second.mul(&cos)?)?];
                let joined =
                    Self::concat(&[&turned[0].unsqueeze(&[side])?, &turned[1].unsqueeze(&[side])?], side)?;
                Self::joined(
                    &[joined.reshape_to(&with_size(x.dimensions(), last, pairs * 2))?, parts[1].clone()],
                    last,
                )
            })
        })
    }
}
