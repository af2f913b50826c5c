//! `Quantized`, and how its rounding waits for a scale.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::Quantization;
use super::table::Table;
use crate::attributes::RoundingMode;
use crate::error::ensure;
use crate::{ElementType, Graph, Result, Size, Tensor};

/// The share of a result's range by which the roundings on the way to it may move a value.
const TOLERATED_ERROR: f64 = 1.0 / 64.0;

/// A tensor of real numbers that integer ops compute. It is cheap to clone.
///
/// Where a call takes one that has not been [requantized](Self::requantize), the values that it can
/// have give it a scale. Only the sums of a convolution, a product or over 16 terms are too wide for that.
#[derive(Clone)]
pub struct Quantized<'c> {
    /// Signed. Of a value that waits, these are dead unless a call needs them.
    pub(super) levels: Tensor<'c>,
    pub(super) quantization: Quantization,
    pub(super) waiting: Option<Waiting<'c>>,
    /// Where it is a function of one tensor's levels.
    pub(super) table: Option<Table<'c>>,
    /// How far the roundings since the last `requantize` can have moved a value. A table has its own.
    pub(super) error: f64,
}

#[derive(Clone)]
pub(super) struct Waiting<'c> {
    /// Gives the signed levels for any signed quantization.
    pub settle: Rc<dyn Fn(Quantization) -> Result<Tensor<'c>> + 'c>,
    /// None where the worst case is far from any usual one.
    pub range: Option<[f64; 2]>,
    /// `I8` or `I16`, as in the tensors that it is made of.
    pub element: ElementType,
}

impl<'c> Quantized<'c> {
    /// Says what the integers in `levels` stand for.
    #[track_caller]
    pub fn new(levels: &Tensor<'c>, quantization: Quantization) -> Result<Self> {
        levels.call("quantized", &[], || {
            let element = quantization.element_type();
            ensure!(
                levels.element_type() == element,
                "the levels are {}, and their quantization is for {element}",
                levels.element_type()
            );
            Ok(Self::exact(
                if element == ElementType::U8 { shifted_by_128(levels)? } else { levels.clone() },
                quantization,
            ))
        })
    }

    /// Holds a constant of floats in 16 bits, as the operand of a sum or a product.
    #[track_caller]
    pub fn from_floats(constant: &Tensor<'c>) -> Result<Self> {
        constant.call("from_floats", &[], || {
            let values = constant.as_constant().and_then(|known| known.floats());
            ensure!(kind = Unsupported, values.is_some(), "floats that a run computes have no integer form");
            let values = values.unwrap_or_default();
            let quantization = Quantization::covering(ElementType::I16, super::table::extent(&values)?)?;
            let levels: Vec<_> = values.iter().map(|&value| quantization.level(value) as i16).collect();
            // An infinity is meant to saturate.
            let finite = values.iter().zip(&levels).filter(|(value, _)| value.is_finite());
            let error = finite
                .map(|(value, &level)| (value - quantization.value(level.into())).abs())
                .fold(0.0, f64::max);
            Ok(Self::exact(constant.graph().constant(constant.shape(), &levels)?, quantization)
                .with_error(error))
        })
    }

    /// Rounds the values to the levels of `quantization`. Those beyond its range saturate.
    ///
    /// It is an error if the steps since the last `requantize` are too coarse for these levels, so
    /// that a value could be off by more than 1/64 of their range.
    #[track_caller]
    pub fn requantize(&self, quantization: Quantization) -> Result<Self> {
        self.call("requantize", &[], || {
            self.require_accuracy(quantization)?;
            Ok(Self::exact(self.settled(quantization.signed())?, quantization))
        })
    }

    /// Takes the same levels to stand for other values.
    #[track_caller]
    pub fn reinterpret(&self, quantization: Quantization) -> Result<Self> {
        self.call("reinterpret", &[], || {
            let own = self.quantization()?.element_type();
            ensure!(
                own == quantization.element_type(),
                "the levels are {own}, and the quantization is for {}",
                quantization.element_type()
            );
            Ok(Self::exact(self.in_own_width()?.levels, quantization))
        })
    }

    /// Returns the integers, of the type that [`quantization`](Self::quantization) names.
    #[track_caller]
    pub fn levels(&self) -> Result<Tensor<'c>> {
        self.call("levels", &[], || {
            let Self { levels, quantization, .. } = self.requantize(self.quantization()?)?;
            if quantization.element_type() == ElementType::U8 { shifted_by_128(&levels) } else { Ok(levels) }
        })
    }

    /// Returns what the [`levels`](Self::levels) stand for.
    #[track_caller]
    pub fn quantization(&self) -> Result<Quantization> {
        self.call("quantization", &[], || match &self.waiting {
            Some(waiting) if waiting.element != self.quantization.signed().element_type() => {
                Ok(Quantization::covering(waiting.element, self.range()?)?
                    .with_rounding(self.quantization.rounding()))
            }
            _ => self.range().map(|_| self.quantization),
        })
    }

    /// Returns the values as `F32`, for a part of a model that stays in floats.
    #[track_caller]
    pub fn dequantize(&self) -> Result<Tensor<'c>> {
        self.call("dequantize", &[], || {
            let Self { levels, quantization, .. } = self.operand()?;
            levels.cast(ElementType::F32)?.sub(quantization.signed().zero_point())?.mul(quantization.scale())
        })
    }

    /// Returns the size of each axis.
    pub fn sizes(&self) -> Vec<Size> {
        self.levels.sizes()
    }

    /// Returns the graph that it belongs to.
    pub fn graph(&self) -> &Graph<'c> {
        self.levels.graph()
    }

    pub(super) fn exact(levels: Tensor<'c>, quantization: Quantization) -> Self {
        Self { levels, quantization, waiting: None, table: None, error: 0.0 }
    }

    pub(super) fn with_error(self, error: f64) -> Self {
        Self { error, ..self }
    }

    /// The error among the values that `range` holds. The others saturate.
    pub(super) fn error_within(&self, range: [f64; 2]) -> f64 {
        self.table.as_ref().map_or(self.error, |table| table.error_within(range))
    }

    /// The error of all values, if they are rounded to the result's levels and to no others.
    pub(super) fn whole_error(&self) -> f64 {
        self.error_within([f64::MIN, f64::MAX])
    }

    fn require_accuracy(&self, target: Quantization) -> Result<()> {
        let range @ [least, greatest] = target.range();
        let error = self.error_within(range);
        ensure!(
            kind = Unsupported,
            error <= TOLERATED_ERROR * (greatest - least),
            "in integers, the steps before this can be off by {error:.1e}, which is too much for values \
             from {least:.1e} to {greatest:.1e}; their results need scales of their own"
        );
        Ok(())
    }

    /// Rounded to `quantization` on the way to something else.
    fn rounded(&self, quantization: Quantization) -> Result<Self> {
        let rounding = if self.waiting.is_some() { quantization.scale() / 2.0 } else { 0.0 };
        Ok(Self::exact(self.settled(quantization.signed())?, quantization)
            .with_error(self.whole_error() + rounding))
    }

    /// A result of `self` that waits. Other calls see it in 16 bits. It has the error of `self`.
    pub(super) fn deferred(
        &self,
        range: Option<[f64; 2]>,
        settle: impl Fn(Quantization) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        let quantization = match range {
            Some(range) => {
                Quantization::covering(ElementType::I16, range)?.with_rounding(self.quantization.rounding())
            }
            None => self.quantization.signed(),
        };
        self.deferred_as(quantization, range, settle)
    }

    pub(super) fn deferred_as(
        &self,
        quantization: Quantization,
        range: Option<[f64; 2]>,
        settle: impl Fn(Quantization) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        // Without this memory, a value that is used twice doubles the work of all before it.
        let known = RefCell::new(Vec::<(Quantization, Tensor)>::new());
        let settle = move |target| {
            let is_usable =
                |(own, levels): &&(_, Tensor<'c>)| *own == target && levels.graph().admit(levels).is_ok();
            if let Some((_, levels)) = known.borrow().iter().find(is_usable) {
                return Ok(levels.clone());
            }
            let levels = settle(target)?;
            known.borrow_mut().push((target, levels.clone()));
            Ok(levels)
        };
        let levels = settle(quantization.signed())?;
        let waiting = Waiting { settle: Rc::new(settle), range, element: self.element() };
        Ok(Self { levels, quantization, waiting: Some(waiting), table: None, error: self.whole_error() })
    }

    /// Wide integers whose unit is `scales`: one, or one for each index of `axis`.
    pub(super) fn of_sums(
        &self,
        sums: Tensor<'c>,
        scales: Vec<f64>,
        axis: i64,
        range: Option<[f64; 2]>,
    ) -> Result<Self> {
        self.deferred(range, move |target| rescaled(&sums, 0, &scales, axis, target))
    }

    pub(super) fn element(&self) -> ElementType {
        self.waiting.as_ref().map_or(self.quantization.signed().element_type(), |waiting| waiting.element)
    }

    pub(super) fn known_range(&self) -> Option<[f64; 2]> {
        self.waiting.as_ref().map_or(Some(self.quantization.range()), |waiting| waiting.range)
    }

    pub(super) fn range(&self) -> Result<[f64; 2]> {
        self.known_range().ok_or_else(|| {
            crate::error::error!(
                Unsupported,
                "the sums of a convolution, a product or many terms need a scale before this, from \
                 `requantize` or a quantize op of the model"
            )
        })
    }

    pub(super) fn settled(&self, target: Quantization) -> Result<Tensor<'c>> {
        match &self.waiting {
            _ if self.quantization.matches(target) && self.quantization.rounding() == target.rounding() => {
                Ok(self.levels.clone())
            }
            Some(waiting) => (waiting.settle)(target),
            None if self.quantization.matches(target) => Ok(self.levels.clone()),
            None => rescaled(&self.levels, self.zero(), &[self.quantization.scale()], 0, target),
        }
    }

    /// With the finest levels that it has.
    pub(super) fn operand(&self) -> Result<Self> {
        self.range()?;
        self.rounded(self.quantization)
    }

    /// With levels as wide as those that it is made of.
    pub(super) fn in_own_width(&self) -> Result<Self> {
        self.rounded(self.quantization()?)
    }

    /// The zero point of `levels`.
    pub(super) fn zero(&self) -> i32 {
        self.quantization.signed().zero_point()
    }

    /// The levels less their zero point, times `factor`, as `I32`.
    pub(super) fn widened(&self, factor: f64) -> Result<Tensor<'c>> {
        let builder = self.levels.rescale().input_zero_point(self.zero()).output_type(ElementType::I32);
        builder.scale(&[factor]).rounding_mode(self.quantization.rounding()).call()
    }

    #[track_caller]
    pub(super) fn call<T>(
        &self,
        name: &str,
        others: &[&Self],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.levels.call(name, &others.iter().map(|other| Some(&other.levels)).collect::<Vec<_>>(), work)
    }
}

pub(super) fn rescaled<'c>(
    levels: &Tensor<'c>,
    zero: i32,
    scales: &[f64],
    axis: i64,
    target: Quantization,
) -> Result<Tensor<'c>> {
    // From this factor on all but 0 saturates, and a larger one would overflow first.
    let most = if target.element_type() == ElementType::I16 { 32768.0 } else { 256.0 };
    let factors: Vec<_> = scales.iter().map(|scale| (scale / target.scale()).min(most)).collect();
    // TOSA rounds twice only with the 32-bit multipliers that 48-bit sums cannot have.
    let rounding =
        if levels.element_type() == ElementType::I48 { RoundingMode::SingleRound } else { target.rounding() };
    let builder = levels.rescale().scale(&factors).axis(axis).input_zero_point(zero).rounding_mode(rounding);
    builder.output_type(target.element_type()).output_zero_point(target.zero_point()).call()
}

/// From `U8` to `I8` or back. Not every NPU has the `xor` that would do the same.
fn shifted_by_128<'c>(levels: &Tensor<'c>) -> Result<Tensor<'c>> {
    let builder = levels.rescale().scale(&[1.0]);
    match levels.element_type() {
        _ if levels.as_constant().is_some() => levels.flipped(),
        ElementType::U8 => builder.input_zero_point(128).output_type(ElementType::I8).call(),
        _ => builder.output_zero_point(128).output_type(ElementType::U8).call(),
    }
}

impl fmt::Debug for Quantized<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.waiting {
            Some(_) => write!(formatter, "Quantized({}, waiting for a scale)", self.levels.shown()),
            None => write!(
                formatter,
                "Quantized({} of {}, {})",
                self.levels.shown(),
                self.quantization.element_type(),
                self.quantization
            ),
        }
    }
}
