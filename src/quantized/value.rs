//! `Quantized`, and how its rounding waits for a scale.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use super::Quantization;
use super::accuracy::{Accuracy, require_tolerable};
use super::table::Table;
use crate::attributes::RoundingMode;
use crate::error::{ensure, error};
use crate::{ElementType, Graph, Result, Size, Tensor};

/// A tensor of real numbers that integer ops compute. It is cheap to clone.
///
/// Where a call takes one that has not been [requantized](Self::requantize), it gets 16 bits over all
/// the values that it can have, and a bound on the error of that goes with every result. Only the sums
/// of a convolution, a product or over 16 terms are too wide for that.
#[derive(Clone)]
pub struct Quantized<'c> {
    /// The signed integers. If rounding is deferred, they are a placeholder that is usually removed as dead code.
    pub(super) integers: Tensor<'c>,
    pub(super) quantization: Quantization,
    pub(super) waiting: Option<Waiting<'c>>,
    /// Where it is a function of one tensor's integers. That has the error, in place of `accuracy`.
    pub(super) table: Option<Table<'c>>,
    pub(super) accuracy: Accuracy,
    pub(super) ranking: Option<Ranking<'c>>,
}

#[derive(Clone)]
pub(super) struct Waiting<'c> {
    /// Gives the signed integers for any signed quantization.
    pub settle: Rc<dyn Fn(Quantization) -> Result<Tensor<'c>> + 'c>,
    /// By how many steps of its target `settle` can miss.
    pub rounding: f64,
    /// Whether `integers` need no rounding, as after a `relu`.
    pub is_exact: bool,
    /// None where the worst case is far from any usual one.
    pub range: Option<[f64; 2]>,
    /// `I8` or `I16`, as in the tensors that it is made of.
    pub element: ElementType,
}

/// Integers that are in the same order as values that have not been rounded.
#[derive(Clone)]
pub(super) struct Ranking<'c> {
    pub integers: Tensor<'c>,
    /// The only axis along which that holds, if it does not hold along all.
    pub axis: Option<usize>,
}

impl<'c> Quantized<'c> {
    /// Says which real values these integers stand for.
    #[track_caller]
    pub fn new(integers: &Tensor<'c>, quantization: Quantization) -> Result<Self> {
        integers.call("quantized", &[], || {
            quantization.require_computable()?;
            let element = quantization.element_type();
            ensure!(
                integers.element_type() == element,
                "the integers are {}, and their quantization is for {element}",
                integers.element_type()
            );
            Ok(Self::exact(
                if element == ElementType::U8 { shifted_by_128(integers)? } else { integers.clone() },
                quantization,
            ))
        })
    }

    /// Holds a constant of floats in 16 bits, as the operand of a sum or a product.
    #[track_caller]
    pub fn from_floats(constant: &Tensor<'c>) -> Result<Self> {
        constant.call("from_floats", &[], || {
            let values = constant.as_constant().and_then(|known| known.floats());
            ensure!(
                kind = Unsupported,
                values.is_some(),
                "only a constant of floats can be turned into integers here"
            );
            let values = values.unwrap_or_default();
            let quantization = Quantization::covering(ElementType::I16, super::table::extent(&values)?)?;
            let integers: Vec<_> = values.iter().map(|&value| quantization.nearest(value) as i16).collect();
            // An infinity is meant to saturate.
            let finite = values.iter().zip(&integers).filter(|(value, _)| value.is_finite());
            let error = finite
                .map(|(value, &integer)| (value - quantization.value(integer.into())).abs())
                .fold(0.0, f64::max);
            let integers = constant.graph().constant(constant.shape(), &integers)?;
            Ok(Self::exact(integers, quantization).with_accuracy(Accuracy { error, resolution: None }))
        })
    }

    /// Rounds the values to `quantization`. Those beyond its range saturate.
    ///
    /// It is an error if the roundings since the last `requantize` can move a value by more than 2
    /// steps of an 8-bit `quantization`, or 8 steps of a 16-bit one.
    #[track_caller]
    pub fn requantize(&self, quantization: Quantization) -> Result<Self> {
        self.call("requantize", &[], || {
            quantization.require_computable()?;
            require_tolerable(self.error_within(quantization.range()), quantization)?;
            Ok(Self::exact(self.settled(quantization.signed())?, quantization))
        })
    }

    /// Takes the same integers to stand for other values.
    #[track_caller]
    pub fn reinterpret(&self, quantization: Quantization) -> Result<Self> {
        self.call("reinterpret", &[], || {
            quantization.require_computable()?;
            let own = self.fine_enough()?;
            ensure!(
                own.element_type() == quantization.element_type(),
                "the integers are {}, and the quantization is for {}",
                own.element_type(),
                quantization.element_type()
            );
            Ok(Self::exact(self.settled(own.signed())?, quantization))
        })
    }

    /// Returns the integers, of the type that [`quantization`](Self::quantization) names.
    #[track_caller]
    pub fn levels(&self) -> Result<Tensor<'c>> {
        self.call("levels", &[], || {
            let Self { integers, quantization, .. } = self.rounded(self.fine_enough()?)?;
            if quantization.element_type() == ElementType::U8 {
                shifted_by_128(&integers)
            } else {
                Ok(integers)
            }
        })
    }

    /// Returns what the [`levels`](Self::levels) stand for.
    ///
    /// Without a [`requantize`](Self::requantize), they have 8 bits or 16, whichever holds the values as
    /// finely as the last stated scales resolve them. It is an error if neither does.
    #[track_caller]
    pub fn quantization(&self) -> Result<Quantization> {
        self.call("quantization", &[], || self.fine_enough())
    }

    /// Returns integers whose order along `axis` is exactly that of the values, for an `argmax`.
    ///
    /// It is an error if a rounding could have changed that order.
    #[track_caller]
    pub fn ranking(&self, axis: i64) -> Result<Tensor<'c>> {
        self.call("ranking", &[], || {
            let axis = self.integers.axis(axis)?;
            match (&self.ranking, &self.table) {
                _ if self.is_settled() && self.accuracy.error == 0.0 => Ok(self.integers.clone()),
                (Some(ranking), _) if ranking.axis.is_none_or(|own| own == axis) => Ok(ranking.integers.clone()),
                (_, Some(table)) if table.doubt == 0.0 => table.ranks(),
                _ => Err(error!(Unsupported, "rounding in the preceding ops could change the order of the values; give their result a scale")),
            }
        })
    }

    /// Returns the values as `F32`, for a part of a model that stays in floats.
    #[track_caller]
    pub fn dequantize(&self) -> Result<Tensor<'c>> {
        self.call("dequantize", &[], || {
            self.fine_enough()?;
            let Self { integers, quantization, .. } = self.operand()?;
            integers
                .cast(ElementType::F32)?
                .sub(quantization.signed().zero_point())?
                .mul(quantization.scale())
        })
    }

    /// Returns the size of each axis.
    pub fn sizes(&self) -> Vec<Size> {
        self.integers.sizes()
    }

    /// Returns the graph that it belongs to.
    pub fn graph(&self) -> &Graph<'c> {
        self.integers.graph()
    }

    pub(super) fn exact(integers: Tensor<'c>, quantization: Quantization) -> Self {
        let accuracy = Accuracy::stated(quantization);
        Self { integers, quantization, waiting: None, table: None, accuracy, ranking: None }
    }

    pub(super) fn with_accuracy(self, accuracy: Accuracy) -> Self {
        Self { accuracy, ..self }
    }

    /// For a value without any error, which orders as `integers` do.
    pub(super) fn with_ranking(self, integers: &Tensor<'c>, axis: Option<usize>) -> Self {
        Self { ranking: Some(Ranking { integers: integers.clone(), axis }), ..self }
    }

    /// Says by how many steps of a target its rounding can miss, if not by a half.
    pub(super) fn with_rounding(mut self, steps: f64) -> Self {
        self.waiting.iter_mut().for_each(|waiting| waiting.rounding = steps);
        self
    }

    /// For a result whose rounding only picks among those of `parts`. If `keeps_integers`, it adds no value between their integers.
    pub(super) fn picked_from(mut self, parts: &[&Self], keeps_integers: bool) -> Self {
        let is_exact = keeps_integers
            && parts.iter().all(|part| part.is_settled() && part.quantization.matches(self.quantization));
        self.waiting.iter_mut().for_each(|waiting| waiting.is_exact = is_exact);
        let accuracy =
            parts.iter().map(|part| part.whole_accuracy()).reduce(Accuracy::joined).unwrap_or(self.accuracy);
        let rounding = parts
            .iter()
            .filter_map(|part| part.waiting.as_ref())
            .map(|waiting| waiting.rounding)
            .fold(0.5, f64::max);
        self.with_accuracy(accuracy).with_rounding(rounding)
    }

    /// Whether `integers` are the values, with no rounding of their own.
    pub(super) fn is_settled(&self) -> bool {
        self.waiting.as_ref().is_none_or(|waiting| waiting.is_exact)
    }

    /// Rounded to `quantization` on the way to something else.
    pub(super) fn rounded(&self, quantization: Quantization) -> Result<Self> {
        let accuracy = self.whole_accuracy().plus_error(self.rounding_error(quantization));
        Ok(Self::exact(self.settled(quantization.signed())?, quantization).with_accuracy(accuracy))
    }

    /// A result of `self` that waits. Other calls see it in 16 bits. It has the accuracy of `self`.
    pub(super) fn deferred(
        &self,
        range: Option<[f64; 2]>,
        settle: impl Fn(Quantization) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        // Without a range, no call reads the placeholder. It is so coarse that nothing can refuse it.
        let covered = match range {
            Some([0.0, 0.0]) => [0.0, self.quantization.scale()],
            _ => range.unwrap_or([0.0, f32::MAX.into()]),
        };
        let quantization = Quantization::covering(ElementType::I16, covered)?;
        self.deferred_as(quantization.with_rounding(self.quantization.rounding()), range, settle)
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
            let is_usable = |(own, integers): &&(_, Tensor<'c>)| {
                *own == target && integers.graph().admit(integers).is_ok()
            };
            if let Some((_, integers)) = known.borrow().iter().find(is_usable) {
                return Ok(integers.clone());
            }
            let integers = settle(target)?;
            known.borrow_mut().push((target, integers.clone()));
            Ok(integers)
        };
        let integers = settle(quantization.signed())?;
        let waiting = Waiting {
            settle: Rc::new(settle),
            rounding: 0.5,
            is_exact: false,
            range,
            element: self.element(),
        };
        Ok(Self {
            waiting: Some(waiting),
            accuracy: self.whole_accuracy(),
            ..Self::exact(integers, quantization)
        })
    }

    /// Wide integers in units of `unit`.
    pub(super) fn of_sums(
        &self,
        sums: Tensor<'c>,
        unit: f64,
        range: Option<[f64; 2]>,
        accuracy: Accuracy,
    ) -> Result<Self> {
        let own = sums.clone();
        let result = self
            .deferred(range, move |target| rescaled(&own, 0, &[unit], 0, target))?
            .with_accuracy(accuracy);
        Ok(if accuracy.error <= unit && sums.element_type() == ElementType::I32 {
            result.with_ranking(&sums, None)
        } else {
            result
        })
    }

    pub(super) fn element(&self) -> ElementType {
        self.waiting.as_ref().map_or(self.quantization.signed().element_type(), |waiting| waiting.element)
    }

    pub(super) fn known_range(&self) -> Option<[f64; 2]> {
        self.waiting.as_ref().map_or(Some(self.quantization.range()), |waiting| waiting.range)
    }

    pub(super) fn range(&self) -> Result<[f64; 2]> {
        self.known_range().ok_or_else(|| {
            error!(
                Unsupported,
                "the sums of a convolution, a product or many terms need a scale before this, from \
                 `requantize` or a quantize op of the model"
            )
        })
    }

    pub(super) fn settled(&self, target: Quantization) -> Result<Tensor<'c>> {
        match &self.waiting {
            _ if self.quantization.matches(target) && self.quantization.rounding() == target.rounding() => {
                Ok(self.integers.clone())
            }
            Some(waiting) => (waiting.settle)(target),
            None if self.quantization.matches(target) => Ok(self.integers.clone()),
            None => rescaled(&self.integers, self.zero(), &[self.quantization.scale()], 0, target),
        }
    }

    /// With the finest integers that it has.
    pub(super) fn operand(&self) -> Result<Self> {
        self.rounded(self.finest()?)
    }

    /// The zero point of `integers`.
    pub(super) fn zero(&self) -> i32 {
        self.quantization.signed().zero_point()
    }

    /// The integers less their zero point, times `factor`, as `I32`.
    pub(super) fn widened(&self, factor: f64) -> Result<Tensor<'c>> {
        let builder = self.integers.rescale().input_zero_point(self.zero()).output_type(ElementType::I32);
        builder.scale(&[factor]).rounding_mode(self.quantization.rounding()).call()
    }

    #[track_caller]
    pub(super) fn call<T>(
        &self,
        name: &str,
        others: &[&Self],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.integers.call(name, &others.iter().map(|other| Some(&other.integers)).collect::<Vec<_>>(), work)
    }
}

pub(super) fn rescaled<'c>(
    integers: &Tensor<'c>,
    zero: i32,
    scales: &[f64],
    axis: i64,
    target: Quantization,
) -> Result<Tensor<'c>> {
    let factors = factors(scales, target);
    // TOSA rounds twice only with the 32-bit multipliers that 48-bit sums cannot have.
    let rounding = if integers.element_type() == ElementType::I48 {
        RoundingMode::SingleRound
    } else {
        target.rounding()
    };
    let builder =
        integers.rescale().scale(&factors).axis(axis).input_zero_point(zero).rounding_mode(rounding);
    builder.output_type(target.element_type()).output_zero_point(target.zero_point()).call()
}

/// What takes integers of these scales to `target`.
pub(super) fn factors(scales: &[f64], target: Quantization) -> Vec<f64> {
    // From this factor on, all but 0 saturates.
    let most = if target.element_type() == ElementType::I16 { 32768.0 } else { 256.0 };
    scales.iter().map(|scale| (scale / target.scale()).min(most)).collect()
}

/// From `U8` to `I8` or back. Not every NPU has the `xor` that would do the same.
fn shifted_by_128<'c>(integers: &Tensor<'c>) -> Result<Tensor<'c>> {
    let builder = integers.rescale().scale(&[1.0]);
    match integers.element_type() {
        _ if integers.as_constant().is_some() => integers.flipped(),
        ElementType::U8 => builder.input_zero_point(128).output_type(ElementType::I8).call(),
        _ => builder.output_zero_point(128).output_type(ElementType::U8).call(),
    }
}

impl fmt::Debug for Quantized<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.waiting {
            Some(_) => write!(formatter, "Quantized({}, not yet requantized)", self.integers.shown()),
            None => write!(
                formatter,
                "Quantized({} of {}, {})",
                self.integers.shown(),
                self.quantization.element_type(),
                self.quantization
            ),
        }
    }
}
