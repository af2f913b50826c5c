//! Fourier transforms. The last axis of a signal holds a real part, or a real and an imaginary one.

use std::f64::consts::TAU;

use bon::bon;

use crate::error::ensure;
use crate::ops::FFT2dOperation;
use crate::tensor::core::size::{Shape, product};
use crate::tensor::{Tensor, example};
use crate::{Constant, ElementType, Result, Size, sizes};

/// Up to this length a product with a stored matrix serves, which needs no extension.
const LONGEST_SHORT: i64 = 512;

/// A longer transform whose length is no power of two would store too much.
const LONGEST_PRODUCT: i64 = 4096;

const LONGEST_SIGNAL: i64 = 1 << 24;

#[bon]
impl<'c> Tensor<'c> {
    /// Takes the discrete Fourier transform along one axis. The last axis of the input has a real
    /// part, or a real and an imaginary one.
    ///
    /// A length that is a power of two beyond 512 needs TOSA's `fft` extension. Any other is at most 4096.
    ///
    #[doc = example! {
        "let x = f32s(&[4, 1], &[1.0, 2.0, 0.0, 0.0]);"
        "let spectrum = x.dft().onesided(true).call()?;"
        "assert_eq!(values(&spectrum), [3.0, 0.0, 1.0, -2.0, -1.0, 0.0]);"
        "assert_eq!(values(&spectrum.dft().onesided(true).inverse(true).call()?), values(&x));"
        "assert_eq!(values(&x.frames(0, 2, 1)?), [1.0, 2.0, 2.0, 0.0, 0.0, 0.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn dft(
        &self,
        /// The axis of the signal.
        #[builder(default = -2)]
        axis: i64,
        /// The length that the signal is cut or padded to; its own by default.
        length: Option<usize>,
        /// Whether it goes from the spectrum to the signal.
        #[builder(default)]
        inverse: bool,
        /// Whether the signal is real, and its spectrum only the first `length / 2 + 1` values.
        #[builder(default)]
        onesided: bool,
    ) -> Result<Self> {
        self.call("dft", &[], || {
            let (axis, last) = (self.axis(axis)?, self.axis(-1)?);
            ensure!(
                axis < last && [1, 2].contains(&self.shape()[last]),
                "{} is no signal along axis {axis}",
                self.shown()
            );
            let length = match length {
                Some(length) => length.min(i32::MAX as usize) as i64,
                None if inverse && onesided => 2 * (self.known_size(axis)? - 1),
                None => self.known_size(axis)?,
            };
            ensure!(length > 0, "the length is {length}");
            ensure!(
                kind = Limit,
                length <= LONGEST_SIGNAL,
                "a length of {length} is beyond the limit of {LONGEST_SIGNAL}"
            );
            self.in_f32(&|x| {
                let cut = |x: &Self, axis: usize, size: i64| {
                    x.padded_along(axis, [0.into(), size - x.dimensions()[axis]], 0.0)
                };
                let mut signal = cut(x, last, 2)?.with_axis_at(axis, last - 1)?;
                if inverse && onesided {
                    // The values that are left out mirror the others, and so double their real part.
                    let times: Vec<_> = (0..=length / 2)
                        .map(|index| if 2 * index % length == 0 { 1f32 } else { 2.0 })
                        .collect();
                    signal = cut(&signal, last - 1, length / 2 + 1)?
                        .mul(x.graph().constant(&[length / 2 + 1, 1], &times)?)?;
                }
                let result = cut(&signal, last - 1, length)?.transformed(length, inverse)?;
                let result = match (inverse, onesided) {
                    (false, false) => result,
                    (false, true) => result.narrowed(last - 1, 0, length / 2 + 1)?,
                    (true, false) => result.div(length as f64)?,
                    (true, true) => result.narrowed(last, 0, 1)?.div(length as f64)?,
                };
                result.with_axis_at(last - 1, axis)
            })
        })
    }
}

impl Tensor<'_> {
    /// Cuts `axis` into windows of `length`, every `step` elements, as the axes `[windows, length]`.
    /// With [`dft`](Self::dft), that is a short-time transform.
    #[track_caller]
    pub fn frames(&self, axis: i64, length: usize, step: usize) -> Result<Self> {
        self.call("frames", &[], || {
            let graph = self.graph();
            let size = self.size(axis)?;
            ensure!(
                step > 0 && (size - length).greatest() >= 0,
                "size {size} has no windows of {length}, every {step}"
            );
            let starts = graph.positions_up_to((size - length) / step + 1)?.mul(Size::from(step))?;
            self.gather(&starts.unsqueeze(&[1])?.add(graph.positions_up_to(length.into())?)?, axis)
        })
    }

    /// Of `[..., length, 2]`, without the inverse's division.
    fn transformed(&self, length: i64, inverse: bool) -> Result<Self> {
        let graph = self.graph();
        let count = product(&self.dimensions()[..self.rank() - 2]);
        let parts = self.reshaped(&sizes![count, 1, length, 2])?.split_evenly(3, 2)?;
        let (real, imaginary) = (parts[0].squeeze(&[3])?, parts[1].squeeze(&[3])?);
        let results = if length > LONGEST_SHORT && length.count_ones() == 1 {
            let builder = FFT2dOperation::builder(graph.context(), graph.location()).with_inverse(inverse);
            let operation = builder.input_real(real.emitted()).input_imag(imaginary.emitted()).try_build()?;
            graph.append(operation.into(), &|_| Ok(Shape::from_slice(real.dimensions())))?
        } else {
            ensure!(
                kind = Limit,
                length <= LONGEST_PRODUCT,
                "a length of {length} is beyond {LONGEST_PRODUCT}, and no power of two"
            );
            let turn = if inverse { TAU } else { -TAU } / length as f64;
            let matrix = |part: fn(f64) -> f64| {
                let values =
                    (0..length * length).map(|at| part((at / length * (at % length) % length) as f64 * turn));
                self.folded(Constant::from_floats(
                    ElementType::F32,
                    &[length, length],
                    &values.collect::<Vec<_>>(),
                ))
            };
            let (cos, sin) = (matrix(f64::cos)?, matrix(f64::sin)?);
            vec![
                real.matmul(&cos)?.sub(imaginary.matmul(&sin)?)?,
                real.matmul(&sin)?.add(imaginary.matmul(&cos)?)?,
            ]
        };
        Self::joined(&[results[0].unsqueeze(&[3])?, results[1].unsqueeze(&[3])?], 3)?
            .reshaped(self.dimensions())
    }
}
