//! Activation functions.

use std::f64::consts::FRAC_2_PI;

use crate::tensor::{Tensor, example};
use crate::{ElementType, Result};

/// The share of a normal distribution beyond `d`, over `exp(-d * d / 2)`, as a polynomial in
/// `1 / (d + 3.5)`. It is a minimax fit, within 6e-7 of that ratio up to 1, and within 2e-5 beyond.
const TAIL_RATIO: [f64; 7] =
    [-0.00030590769, 0.417043471, 0.963009357, 9.91304876, -25.1660206, 177.047427, -180.259574];

/// Beyond it, that share is 0 in an `f32`.
const END_OF_TAIL: f64 = 14.5;

impl<'c> Tensor<'c> {
    /// Takes `max(x, 0)`.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[-1.0, 2.0]);"
        "assert_eq!(values(&x.relu()?), [0.0, 2.0]);"
        "assert_eq!(values(&x.leaky_relu(0.1)?), [-0.1, 2.0]);"
        "assert_eq!(values(&x.prelu(&f32s(&[1], &[0.5]))?), [-0.5, 2.0]);"
        "assert_eq!(values(&x.gelu()?), [-0.159, 1.954]);"
        "assert_eq!(values(&x.gelu_tanh()?), [-0.159, 1.955]);"
        "assert_eq!(values(&x.sigmoid()?), [0.269, 0.881]);"
        "assert_eq!(values(&x.tanh()?), [-0.762, 0.964]);"
        "assert_eq!(values(&x.hard_sigmoid(0.2, 0.5)?), [0.3, 0.9]);"
        "assert_eq!(values(&x.hard_swish()?), [-0.333, 1.667]);"
    }]
    #[track_caller]
    pub fn relu(&self) -> Result<Self> {
        self.call("relu", &[], || self.clamp(0.0, f64::INFINITY))
    }

    /// Scales negative values by `alpha`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.leaky_relu(0.1)?), [-0.1, 0.5, 2.0]);"
    }]
    #[track_caller]
    pub fn leaky_relu(&self, alpha: f32) -> Result<Self> {
        self.unary("leaky_relu", None, &|input| input.prelu(&input.filled(&[], alpha.into())?))
    }

    /// Scales negative values by `slope`, which broadcasts.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[-2.0, -2.0]);"
        "assert_eq!(values(&x.prelu(&graph.constant(&[2], &[0.5f32, 0.25])?)?), [-1.0, -0.5]);"
    }]
    #[track_caller]
    pub fn prelu(&self, slope: &Self) -> Result<Self> {
        self.call("prelu", &[Some(slope)], || self.is_below(0.0)?.select(&self.mul(slope)?, self))
    }

    /// Takes the exact GELU.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.gelu()?), [-0.159, 0.346, 1.954]);"
    }]
    #[track_caller]
    pub fn gelu(&self) -> Result<Self> {
        self.unary("gelu", None, &|input| {
            input.in_f32(&|x| {
                // `1 + erf` would cancel for a negative `x`, so this takes the normal distribution's tail.
                let distance = x.abs()?.clamp(f64::NEG_INFINITY, END_OF_TAIL)?;
                let gaussian = distance.mul(-0.5)?.mul(&distance)?.exp()?;
                let ratio = distance.add(3.5)?.reciprocal()?.polynomial(&TAIL_RATIO.map(|term| -term))?;
                ratio.mul(distance)?.mul(gaussian)?.add(x.relu()?)
            })
        })
    }

    /// Takes GELU's `tanh` approximation.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 3.0]);"
        "assert_eq!(values(&x.gelu_tanh()?), [-0.159, 0.346, 2.996]);"
    }]
    #[track_caller]
    pub fn gelu_tanh(&self) -> Result<Self> {
        self.unary("gelu_tanh", None, &|input| {
            input.in_f32(&|x| {
                // `(1 + tanh(y)) / 2` is `sigmoid(2 * y)`, which does not cancel.
                x.pow(3)?.mul(0.044715)?.add(x)?.mul(2.0 * FRAC_2_PI.sqrt())?.sigmoid()?.mul(x)
            })
        })
    }

    /// Clamps `alpha * x + beta` to `0..=1`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-3.0, 0.5, 3.0]);"
        "assert_eq!(values(&x.hard_sigmoid(0.2, 0.5)?), [0.0, 0.6, 1.0]);"
    }]
    #[track_caller]
    pub fn hard_sigmoid(&self, alpha: f32, beta: f32) -> Result<Self> {
        self.unary("hard_sigmoid", None, &|input| input.in_f32(&|x| x.mul(alpha)?.add(beta)?.clamp(0, 1)))
    }

    /// Takes `x * hard_sigmoid(x)` with an alpha of 1/6.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.hard_swish()?), [-0.333, 0.292, 1.667]);"
    }]
    #[track_caller]
    pub fn hard_swish(&self) -> Result<Self> {
        self.unary("hard_swish", None, &|input| input.in_f32(&|x| x.hard_sigmoid(1.0 / 6.0, 0.5)?.mul(x)))
    }

    /// Takes `alpha * (exp(x) - 1)` below 0.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[-1.0, 2.0]);"
        "assert_eq!(values(&x.elu(2.0)?), [-1.264, 2.0]);"
        "assert_eq!(values(&x.selu(2.0, 0.5)?), [-0.632, 1.0]);"
        "assert_eq!(values(&x.celu(2.0)?), [-0.787, 2.0]);"
        "assert_eq!(values(&x.softplus()?), [0.313, 2.127]);"
        "assert_eq!(values(&x.softsign()?), [-0.5, 0.667]);"
        "assert_eq!(values(&x.mish()?), [-0.303, 1.944]);"
        "assert_eq!(values(&x.swish(1.0)?), [-0.269, 1.762]);"
        "assert_eq!(values(&x.thresholded_relu(-0.5)?), [0.0, 2.0]);"
        "assert_eq!(values(&x.shrink(1.5, 0.5)?), [0.0, 1.5]);"
        "assert_eq!(values(&x.hardmax(0)?), [0.0, 1.0]);"
    }]
    #[track_caller]
    pub fn elu(&self, alpha: f32) -> Result<Self> {
        self.call("elu", &[], || self.selu(alpha, 1.0))
    }

    /// Takes `gamma` times [`elu`](Self::elu).
    #[track_caller]
    pub fn selu(&self, alpha: f32, gamma: f32) -> Result<Self> {
        self.unary("selu", None, &|input| {
            input.in_f32(&|x| x.is_below(0.0)?.select(&x.expm1()?.mul(alpha)?, x)?.mul(gamma))
        })
    }

    /// Takes `alpha * (exp(x / alpha) - 1)` below 0.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.celu(2.0)?), [-0.787, 0.5, 2.0]);"
    }]
    #[track_caller]
    pub fn celu(&self, alpha: f32) -> Result<Self> {
        self.unary("celu", None, &|input| {
            input.in_f32(&|x| x.is_below(0.0)?.select(&x.div(alpha)?.expm1()?.mul(alpha)?, x))
        })
    }

    /// Takes `log(1 + exp(x))`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.softplus()?), [0.313, 0.974, 2.127]);"
    }]
    #[track_caller]
    pub fn softplus(&self) -> Result<Self> {
        self.unary("softplus", None, &|input| {
            input.in_f32(&|x| x.abs()?.neg()?.exp()?.log1p()?.add(x.maximum(0)?))
        })
    }

    /// Takes `x / (1 + |x|)`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.softsign()?), [-0.5, 0.333, 0.667]);"
    }]
    #[track_caller]
    pub fn softsign(&self) -> Result<Self> {
        self.unary("softsign", None, &|input| input.in_f32(&|x| x.div(x.abs()?.add(1)?)))
    }

    /// Takes `x * tanh(softplus(x))`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.mish()?), [-0.303, 0.375, 1.944]);"
    }]
    #[track_caller]
    pub fn mish(&self) -> Result<Self> {
        self.unary("mish", None, &|input| input.in_f32(&|x| x.softplus()?.tanh()?.mul(x)))
    }

    /// Takes `x * sigmoid(alpha * x)`, which is SiLU for an alpha of 1.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.swish(1.0)?), [-0.269, 0.311, 1.762]);"
    }]
    #[track_caller]
    pub fn swish(&self, alpha: f32) -> Result<Self> {
        self.unary("swish", None, &|input| input.in_f32(&|x| x.mul(alpha)?.sigmoid()?.mul(x)))
    }

    /// Zeroes what is not above `threshold`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.thresholded_relu(1.0)?), [0.0, 0.0, 2.0]);"
    }]
    #[track_caller]
    pub fn thresholded_relu(&self, threshold: f32) -> Result<Self> {
        self.unary("thresholded_relu", None, &|input| {
            input.at_least_f32()?.greater(threshold)?.select(input, 0)
        })
    }

    /// Zeroes what is within `threshold` of 0, and moves the rest towards it by `bias`.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.shrink(0.75, 0.5)?), [-0.5, 0.0, 1.5]);"
    }]
    #[track_caller]
    pub fn shrink(&self, threshold: f32, bias: f32) -> Result<Self> {
        self.call("shrink", &[], || {
            let x = self.cast(ElementType::F32)?;
            let above = x.greater(threshold)?.select(&x.sub(bias)?, 0)?;
            x.less(-threshold)?.select(&x.add(bias)?, above)?.cast(self.element_type())
        })
    }

    /// Gives 1 for the first maximum along `axis`, and 0 elsewhere.
    ///
    #[doc = example! {
        "let x = f32s(&[3], &[-1.0, 0.5, 2.0]);"
        "assert_eq!(values(&x.hardmax(-1)?), [0.0, 0.0, 1.0]);"
    }]
    #[track_caller]
    pub fn hardmax(&self, axis: i64) -> Result<Self> {
        self.call("hardmax", &[], || {
            self.coordinates(self.axis(axis)?)?
                .equal(self.argmax().axis(axis).call()?)?
                .cast(self.element_type())
        })
    }

    /// Scales the exponentials along `axis` to a sum of 1.
    ///
    #[doc = example! {
        "let x = f32s(&[2], &[1000.0, 1001.0]);"
        "assert_eq!(values(&x.softmax(-1)?), [0.269, 0.731]);"
        "assert_eq!(values(&x.log_softmax(0)?), [-1.313, -0.313]);"
    }]
    #[track_caller]
    pub fn softmax(&self, axis: i64) -> Result<Self> {
        self.call("softmax", &[], || {
            self.in_f32(&|x| {
                let powers = x.below_maximum(axis)?.exp()?;
                let sums = powers.reduce_sum().axes(&[axis]).call()?;
                // A long sum is taken in runs, which hides from `div` that it is at least 1.
                powers.div(if sums.float_facts().may_be_zero { sums.maximum(1)? } else { sums })
            })
        })
    }

    /// Takes the logarithm of [`softmax`](Self::softmax), without its underflow.
    #[track_caller]
    pub fn log_softmax(&self, axis: i64) -> Result<Self> {
        self.call("log_softmax", &[], || {
            self.in_f32(&|x| {
                let shifted = x.below_maximum(axis)?;
                shifted.sub(shifted.exp()?.reduce_sum().axes(&[axis]).call()?.log()?)
            })
        })
    }

    fn below_maximum(&self, axis: i64) -> Result<Self> {
        self.sub(self.reduce_max().axes(&[axis]).call()?)
    }
}
