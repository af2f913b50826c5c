//! From one integer scale to another.

use bon::bon;
use melior::ir::{Operation, Value};

use super::cast::require_zero_point;
use crate::attributes::RoundingMode;
use crate::error::{ensure, error};
use crate::mlir::{edit, ir};
use crate::ops::{RescaleOperation, TosaOperationRef};
use crate::passes::ranges::Ranges;
use crate::tensor::core::handle::Source;
use crate::tensor::core::layout::inverse;
use crate::tensor::{Graph, Tensor, emit, example};
use crate::types::TensorType;
use crate::{Constant, ElementType, Result};

#[bon]
impl<'c> Tensor<'c> {
    /// Computes `(x - input_zero_point) * scale + output_zero_point` in integers alone, saturated.
    /// Halves round upwards.
    ///
    #[doc = example! {
        "let x = i32s(&[3], &[5, -1000, 2_000_000_000]);"
        "assert_eq!(values(&x.rescale().scale(&[0.5]).output_type(ElementType::I8).call()?), [3.0, -128.0, 127.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn rescale<'a>(
        &'a self,
        /// One factor, or one for each index of `axis`.
        scale: &'a [f64],
        /// `I8`, `U8`, `I16` or `I32`.
        output_type: ElementType,
        /// The axis of several factors.
        #[builder(default = 1)]
        axis: i64,
        /// The value that stands for 0 in an 8-bit input.
        #[builder(default)]
        input_zero_point: i32,
        /// The value that stands for 0 in an 8-bit result.
        #[builder(default)]
        output_zero_point: i32,
        /// `DoubleRound` matches TensorFlow Lite, and needs the `doubleround` extension.
        #[builder(default = RoundingMode::SingleRound)]
        rounding_mode: RoundingMode,
    ) -> Result<Self> {
        use ElementType::*;
        self.call("rescale", &[], || {
            let from = self.element_type();
            ensure!(
                matches!(from, I8 | U8 | I16 | I32 | I48) && matches!(output_type, I8 | U8 | I16 | I32),
                "there is no rescale from {from} to {output_type}"
            );
            require_zero_point("input_zero_point", from, input_zero_point)?;
            require_zero_point("output_zero_point", output_type, output_zero_point)?;
            let zero_points = [input_zero_point, output_zero_point];
            Rescale { scales: scale, zero_points, output_type, rounding_mode, magnitudes: None }
                .along(self, axis)
        })
    }
}

impl Tensor<'_> {
    /// Rescales 48-bit sums along axis 1, of which `magnitudes` bounds each channel.
    pub(crate) fn rescale_bounded(
        &self,
        scales: &[f64],
        magnitudes: &[f64],
        output_type: ElementType,
        zero_point: i32,
    ) -> Result<Self> {
        let (zero_points, rounding_mode) = ([0, zero_point], RoundingMode::SingleRound);
        Rescale { scales, zero_points, output_type, rounding_mode, magnitudes: Some(magnitudes) }
            .along(self, 1)
    }
}

/// With one scale, or one for each index of the last axis.
#[derive(Clone, Copy)]
struct Rescale<'a> {
    scales: &'a [f64],
    zero_points: [i32; 2],
    output_type: ElementType,
    rounding_mode: RoundingMode,
    /// For each channel, where the caller knows better than the ops before show.
    magnitudes: Option<&'a [f64]>,
}

impl Rescale<'_> {
    fn identity(zero_points: [i32; 2], output_type: ElementType) -> Self {
        Self {
            scales: &[1.0],
            zero_points,
            output_type,
            rounding_mode: RoundingMode::SingleRound,
            magnitudes: None,
        }
    }

    fn along<'c>(self, input: &Tensor<'c>, axis: i64) -> Result<Tensor<'c>> {
        let mut order = input.waiting_order().map_or_else(|| (0..input.rank()).collect(), inverse);
        if self.scales.len() != 1 {
            let axis = input.axis(axis)?;
            ensure!(
                self.scales.len() as i64 == input.known_size(axis)?,
                "scale has {} values, but axis {axis} has {}",
                self.scales.len(),
                input.shape()[axis]
            );
            // TOSA's channels are the last axis.
            order.sort_by_key(|&other| other == axis);
        }
        self.apply(&input.transposed(&order)?)?.transposed(&inverse(&order))
    }

    fn apply<'c>(self, input: &Tensor<'c>) -> Result<Tensor<'c>> {
        use ElementType::*;
        let [input_zero, output_zero] = self.zero_points;
        let from = input.element_type();
        let largest = match from {
            I8 | U8 => 255,
            I16 => i16::MAX.into(),
            _ => Ranges::of_value(input.emitted()).magnitude().min((1 << (from.bits() - 1)) - 1) as i64,
        };
        let is_within = |(channel, &limit): (usize, &i64)| {
            largest <= limit || self.magnitudes.is_some_and(|own| own[channel] <= limit as f64)
        };
        let is_defined = self.limits(from)?.iter().enumerate().all(is_within);
        match (from, self.output_type) {
            // TOSA has unsigned operands only beside signed ones of at most 16 bits.
            (U8, U8 | I32) => Self { zero_points: [input_zero - 128, output_zero], ..self }
                .apply(&Self::identity([128, 0], I8).apply(input)?),
            (I32 | I48, U8) => Self::identity([0, 128], U8).apply(
                &Self { zero_points: [input_zero, output_zero - 128], output_type: I8, ..self }
                    .apply(input)?,
            ),
            _ if is_defined => self.as_one_op(input),
            // TOSA has no other way to the low bits of a sum, so it is the caller's word that they fit.
            (I48, I32) => self.as_one_op(input),
            (I48, _) if largest <= i32::MAX.into() => self.apply(&Self::identity([0, 0], I32).apply(input)?),
            (I48, _) => {
                Err(error!(Unsupported, "at this scale, the 48-bit sums could overflow before they saturate"))
            }
            (I32, I32) => self.by_products(input),
            (I32, _) => self.as_one_op(&within(input, &self.limits(from)?)?),
            _ => Self { zero_points: [0, output_zero], ..self }.apply(&input.cast(I32)?.sub(input_zero)?),
        }
    }

    fn factors(self, from: ElementType) -> Result<Vec<(i64, i64)>> {
        let factor = |&scale: &f64| crate::build::multiplier_and_shift(scale, multiplier_type(from));
        self.scales
            .iter()
            .map(|scale| factor(scale).map(|(multiplier, shift)| (multiplier.into(), shift.into())))
            .collect()
    }

    /// For each scale, the largest magnitude that TOSA defines the result for.
    fn limits(self, from: ElementType) -> Result<Vec<i64>> {
        let limit = |(multiplier, shift): (i64, i64)| match from {
            ElementType::I48 => {
                ((i128::from(i32::MAX) << shift) / i128::from(multiplier.max(1))).min(1 << 62) as i64
            }
            _ => (1 << (shift - 1)) - 1,
        };
        Ok(self.factors(from)?.into_iter().map(limit).collect())
    }

    fn as_one_op<'c>(self, input: &Tensor<'c>) -> Result<Tensor<'c>> {
        let result = self.emit(input.graph(), input.emitted(), input.element_type())?;
        Ok(Tensor::new(
            input.graph(),
            &input.graph().scope(),
            self.output_type,
            input.dimensions(),
            Source::Emitted(result),
        ))
    }

    fn emit<'c>(self, graph: &Graph<'c>, input: Value<'c, 'c>, from: ElementType) -> Result<Value<'c, 'c>> {
        if from == ElementType::I48
            && let Some(result) = self.before_move(graph, input)?
        {
            return Ok(result);
        }
        let constant = |element, values: &[i64]| -> Result<_> {
            Ok(graph
                .constant_from(Constant::from_integers(element, &[values.len() as i64], values)?)?
                .emitted())
        };
        let (multipliers, shifts): (Vec<_>, Vec<_>) = self.factors(from)?.into_iter().unzip();
        let output = TensorType::try_from(ir::type_of(input))?.with_element_type(self.output_type.signless());
        let operation = RescaleOperation::builder(graph.context(), graph.location())
            .input(input)
            .multiplier(constant(multiplier_type(from), &multipliers)?)
            .shift(constant(ElementType::I8, &shifts)?)
            .input_zp(constant(from, &[self.zero_points[0].into()])?)
            .output_zp(constant(self.output_type, &[self.zero_points[1].into()])?)
            .with_scale32(multiplier_type(from) == ElementType::I32)
            .with_rounding_mode(self.rounding_mode)
            .with_per_channel(self.scales.len() != 1)
            .with_input_unsigned(from.is_unsigned())
            .with_output_unsigned(self.output_type.is_unsigned())
            .output(output.to_type(graph.context()))
            .try_build()?;
        Ok(graph.scope().add_one(operation.into()))
    }

    /// TOSA cannot move 48-bit sums. If an op has, this rescales its operands and moves the results.
    fn before_move<'c>(self, graph: &Graph<'c>, moved: Value<'c, 'c>) -> Result<Option<Value<'c, 'c>>> {
        use TosaOperationRef::*;
        let Some(view) = ir::defining_operation(moved).and_then(TosaOperationRef::new) else {
            return Ok(None);
        };
        let r#type = TensorType::try_from(ir::type_of(moved))?;
        let channels = |value| TensorType::try_from(ir::type_of(value)).ok()?.shape()?.last().copied();
        let last = r#type.shape().map_or(0, <[_]>::len) as i32 - 1;
        let mut operands: Vec<_> = ir::operands(view.as_operation()).collect();
        let (count, joins_channels, keeps_channels) = match view {
            Concat(concat) => (operands.len(), concat.properties()?.axis == last, true),
            Reshape(_) | Slice(_) => (1, false, channels(operands[0]) == channels(moved)),
            Transpose(transpose) => (1, false, transpose.properties()?.perms.last() == Some(&last)),
            _ => return Ok(None),
        };
        if self.scales.len() > 1 && !keeps_channels {
            return Ok(None);
        }
        let mut rest = self.scales;
        for operand in &mut operands[..count] {
            let own = channels(*operand).filter(|_| joins_channels && self.scales.len() > 1);
            let scales = own.and_then(|own| rest.split_off(..own as usize)).unwrap_or(self.scales);
            *operand = Self { scales, ..self }.emit(graph, *operand, ElementType::I48)?;
        }
        let copy = Operation::clone(&view.as_operation());
        edit::set_operands(ir::borrow(&copy), &operands);
        let result = graph.scope().add_one(copy);
        edit::set_type(
            result,
            r#type.with_element_type(self.output_type.signless()).to_type(graph.context()),
        );
        Ok(Some(result))
    }

    /// From `I32` to `I32`. A `rescale` leaves results from 2^29 on undefined, and a `mul` rounds alike.
    fn by_products<'c>(self, input: &Tensor<'c>) -> Result<Tensor<'c>> {
        let graph = input.graph();
        let factors = self.factors(ElementType::I32)?;
        // The channels that have this shift, and 0 for the others.
        let with_shift = |wanted: i64| {
            factors.iter().map(move |&(multiplier, shift)| if shift == wanted { multiplier } else { 0 })
        };
        let small: Vec<_> = self
            .scales
            .iter()
            .zip(&factors)
            .map(|(&scale, &(_, shift))| if shift > 31 { scale } else { 0.0 })
            .collect();
        let mut terms = Vec::new();
        if small.iter().any(|&scale| scale > 0.0) {
            terms.push(Rescale { scales: &small, ..self }.as_one_op(input)?);
        }
        let fitting = |&(multiplier, shift): &(i64, i64)| {
            ((i128::from(i32::MAX) << shift) / i128::from(multiplier.max(1))).min(1 << 31) as i64
        };
        let bounded = within(input, &factors.iter().map(fitting).collect::<Vec<_>>())?;
        for shift in (2..=31).filter(|&shift| with_shift(shift).any(|multiplier| multiplier != 0)) {
            let multipliers = per_channel(input, &with_shift(shift).collect::<Vec<_>>())?;
            let shift = graph.constant(&[1], &[shift as i8])?;
            terms.push(emit!(
                [bounded],
                MulOperation.input_1(bounded.emitted()).input_2(multipliers.emitted()).shift(shift.emitted())
            )?);
        }
        let sum = terms[1..].iter().try_fold(terms[0].clone(), |sum, term| sum.add(term))?;
        let end = input.greater(0)?.select(&graph.constant(&[], &[i32::MAX])?, i32::MIN)?;
        bounded.equal(input)?.select(&sum, end)
    }
}

fn multiplier_type(from: ElementType) -> ElementType {
    if from == ElementType::I48 { ElementType::I16 } else { ElementType::I32 }
}

/// Numbers as `I32`, along the last axis of `like`.
fn per_channel<'c>(like: &Tensor<'c>, values: &[i64]) -> Result<Tensor<'c>> {
    let values: Vec<_> =
        values.iter().map(|&value| value.clamp(i32::MIN.into(), i32::MAX.into()) as i32).collect();
    let shape = if like.rank() == 0 { &[][..] } else { &[values.len() as i64] };
    like.graph().constant(shape, &values)?.with_rank(like.rank())
}

/// With no magnitude above its channel's limit.
fn within<'c>(input: &Tensor<'c>, limits: &[i64]) -> Result<Tensor<'c>> {
    let lower: Vec<_> = limits.iter().map(|&limit| -limit).collect();
    input.minimum(per_channel(input, limits)?)?.maximum(per_channel(input, &lower)?)
}
