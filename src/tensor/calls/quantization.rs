//! Between floats and integers, and tables.

use bon::bon;

use crate::error::ensure;
use crate::tensor::core::elementwise::aligned;
use crate::tensor::core::layout::{along, with_size};
use crate::tensor::core::size::Shown;
use crate::tensor::{Tensor, emit, example};
use crate::{Constant, ElementType, Result};

#[bon]
impl<'c> Tensor<'c> {
    /// ONNX's `QuantizeLinear`: `x / scale`, rounded to even, plus the zero point, saturated.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.5, 2.5, -1.7, 900.0]);"
        "let (scale, zero_point) = (graph.constant(&[], &[1.0f32])?, graph.constant(&[], &[10i8])?);"
        "let bytes = x.quantize().scale(&scale).zero_point(&zero_point).call()?;"
        "assert_eq!(values(&bytes), [12.0, 12.0, 8.0, 127.0]);"
        "assert_eq!(values(&bytes.dequantize().scale(&scale).zero_point(&zero_point).call()?), [2.0, 2.0, -2.0, 117.0]);"
        "let halved = bytes.rescale().scale(&[0.5]).input_zero_point(10).output_type(ElementType::I8).call()?;"
        "assert_eq!(values(&halved), [1.0, 1.0, -1.0, 59.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn quantize<'a>(
        &'a self,
        /// One scale, one for each index of `axis`, or one for each block.
        scale: &'a Self,
        /// Shaped like `scale`, and of the result's type; 0 by default.
        zero_point: Option<&'a Self>,
        /// The axis of several scales.
        #[builder(default = 1)]
        axis: i64,
        /// How many neighbours along `axis` share a scale, where `scale` has the input's rank.
        block_size: Option<usize>,
        /// The result's type where there is no zero point; `U8` by default.
        output_type: Option<ElementType>,
        /// The float type that the quotient is rounded to first; that of `scale` by default.
        precision: Option<ElementType>,
    ) -> Result<Self> {
        self.call("quantize", &[Some(scale), zero_point], || {
            let element = output_type.or(zero_point.map(Self::element_type)).unwrap_or(ElementType::U8);
            ensure!(
                zero_point.is_none_or(|zero| zero.element_type() == element),
                "the zero point is not of the output type, {element}"
            );
            ensure!(
                kind = Unsupported,
                element.is_integer() && [8, 16].contains(&element.bits()),
                "TOSA quantizes to 8 or 16 bits, not to {element}"
            );
            let (least, greatest) = element.range();
            let steps = self.cast(ElementType::F32)?.div(self.parameter(
                "scale",
                &scale.cast(ElementType::F32)?,
                axis,
                block_size,
            )?)?;
            let precision = precision.unwrap_or(scale.element_type());
            let steps = if precision.is_float() && precision.bits() < 32 {
                steps.cast(precision)?.cast(ElementType::F32)?
            } else {
                steps
            };
            // The first clamp keeps the sum from wrapping.
            let mut integers =
                steps.clamp((least - greatest) as f64, (greatest - least) as f64)?.nearest_integers()?;
            if let Some(zero_point) = zero_point {
                integers = integers.add(self.parameter(
                    "zero_point",
                    &zero_point.cast(ElementType::I32)?,
                    axis,
                    block_size,
                )?)?;
            }
            integers.clamp(least as f64, greatest as f64)?.cast(element)
        })
    }

    /// ONNX's `DynamicQuantizeLinear`: the integers, the scale and the zero point of a `U8` whose range
    /// just holds 0 and every element.
    ///
    #[doc = example! {
        "let (integers, scale, zero_point) = f32s(&[2], &[-10.0, 500.0]).quantize_dynamically()?;"
        "assert_eq!([values(&integers), values(&scale), values(&zero_point)].concat(), [0.0, 255.0, 2.0, 5.0]);"
    }]
    #[track_caller]
    pub fn quantize_dynamically(&self) -> Result<(Self, Self, Self)> {
        self.call("quantize_dynamically", &[], || {
            self.require_float()?;
            let x = self.at_least_f32()?;
            let least = x.reduce_min().keepdims(false).call()?.minimum(0)?;
            let span = x.reduce_max().keepdims(false).call()?.maximum(0)?.sub(&least)?;
            let scale = span.greater(0)?.select(&span.div(255)?, 1)?;
            let zero_point = least.neg()?.quantize().scale(&scale).call()?;
            Ok((x.quantize().scale(&scale).zero_point(&zero_point).call()?, scale, zero_point))
        })
    }

    /// ONNX's `DequantizeLinear`: `(x - zero_point) * scale`.
    ///
    #[doc = example! {
        "let x = i8s(&[2], &[-4, 7]);"
        "assert_eq!(values(&x.dequantize().scale(&graph.constant(&[], &[0.5f32])?).call()?), [-2.0, 3.5]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn dequantize<'a>(
        &'a self,
        /// One scale, one for each index of `axis`, or one for each block; of the result's type.
        scale: &'a Self,
        /// Shaped like `scale`; 0 by default.
        zero_point: Option<&'a Self>,
        /// The axis of several scales.
        #[builder(default = 1)]
        axis: i64,
        /// How many neighbours along `axis` share a scale, where `scale` has the input's rank.
        block_size: Option<usize>,
    ) -> Result<Self> {
        self.call("dequantize", &[Some(scale), zero_point], || {
            ensure!(
                self.element_type().is_integer(),
                "the input must hold integers, not {}",
                self.element_type()
            );
            let mut integers = self.cast(ElementType::I32)?;
            if let Some(zero_point) = zero_point {
                self.require_like("the zero point", zero_point)?;
                integers = integers.sub(self.parameter(
                    "zero_point",
                    &zero_point.cast(ElementType::I32)?,
                    axis,
                    block_size,
                )?)?;
            }
            scale.in_f32(&|scale| {
                integers.cast(scale.element_type())?.mul(self.parameter("scale", scale, axis, block_size)?)
            })
        })
    }
}

impl<'c> Tensor<'c> {
    /// Looks each element up. `I8` takes 256 entries of `I8`, the first for -128.
    ///
    /// `I16` takes 513 entries of `I16`, one for every 128 integers, and gives 128 times the line
    /// between them as `I32`. Neighbouring entries may differ by at most 32767.
    ///
    #[doc = example! {
        "let squares: Vec<_> = (-128..128).map(|integer: i32| (integer * integer / 129) as i8).collect();"
        "assert_eq!(values(&i8s(&[2], &[-128, 20]).table(&graph.constant(&[256], &squares)?)?), [127.0, 3.0]);"
    }]
    #[track_caller]
    pub fn table(&self, entries: &Self) -> Result<Self> {
        self.call("table", &[Some(entries)], || {
            let element = self.element_type();
            ensure!(
                matches!(element, ElementType::I8 | ElementType::I16),
                "the input must be i8 or i16, not {element}"
            );
            self.require_like("the table", entries)?;
            let known = entries.as_constant().and_then(Constant::integers).unwrap_or_default();
            ensure!(
                kind = Unsupported,
                known.windows(2).all(|pair| i16::try_from(pair[1] - pair[0]).is_ok()),
                "two neighbouring entries differ by more than 16 bits hold"
            );
            aligned([self], &|[input]| {
                emit!([input], TableOperation.input_1(input.emitted()).table(entries.emitted()))
            })
        })
    }

    /// A scale or a zero point, shaped to broadcast over this tensor.
    fn parameter(&self, name: &str, values: &Self, axis: i64, block_size: Option<usize>) -> Result<Self> {
        if values.count() == 1 {
            return values.reshaped(&[]);
        }
        let axis = self.axis(axis)?;
        let size = self.dimensions()[axis];
        let block = block_size.filter(|&block| block > 0).map(|block| block.min(i32::MAX as usize) as i32);
        let wanted = block.map_or([size].into_iter().collect(), |block| {
            with_size(self.dimensions(), axis, size.div_ceil(block))
        });
        ensure!(
            self.graph().agreed_shape(values.dimensions(), &wanted).is_some(),
            "{name} is {}, and must be {}",
            values.shown(),
            Shown(&wanted)
        );
        match block {
            Some(block) => values.gather(&self.graph().positions_up_to(size)?.div(block)?, axis as i64),
            None => values.reshaped(&along(self.rank(), axis, values.count())),
        }
    }
}
