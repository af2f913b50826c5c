//! Reductions and `argmax`.

use bon::bon;

use crate::error::error;
use crate::tensor::core::layout::with_size;
use crate::tensor::core::size::Shape;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result, Size, sizes};

/// How [`Tensor::reduce`] combines elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The mean. That of integers is rounded towards zero.
    Mean,
    /// The product.
    Product,
    /// The maximum; of bools, whether any is true.
    Max,
    /// The minimum; of bools, whether all are true.
    Min,
    /// The sum of the absolute values.
    L1,
    /// The root of the sum of the squares.
    L2,
    /// The sum of the squares.
    SumSquare,
    /// The logarithm of the sum.
    LogSum,
    /// The logarithm of the sum of the exponentials.
    LogSumExp,
}

impl Reduction {
    /// Reduces pairs of elements.
    pub(super) fn combine<'c>(self, left: &Tensor<'c>, right: &Tensor<'c>) -> Result<Tensor<'c>> {
        let is_bool = left.element_type() == ElementType::Bool;
        match self {
            Self::Sum | Self::Max if is_bool => left.or(right),
            Self::Product | Self::Min if is_bool => left.and(right),
            Self::Sum => left.add(right),
            Self::Product => left.mul(right),
            Self::Max => left.maximum(right),
            Self::Min => left.minimum(right),
            Self::LogSumExp => {
                let peak = left.maximum(right)?;
                left.minimum(right)?.sub(peak.clamp(f32::MIN, f32::MAX)?)?.exp()?.log1p()?.add(peak)
            }
            _ => Err(error!(Unsupported, "{self:?} is no reduction of pairs")),
        }
    }

    pub(super) fn of_nothing(self, element: ElementType) -> f64 {
        match self {
            Self::Sum | Self::L1 | Self::L2 | Self::SumSquare => 0.0,
            Self::Mean => f64::NAN,
            Self::Product => 1.0,
            Self::Max if element == ElementType::Bool => 0.0,
            Self::Max | Self::LogSum | Self::LogSumExp => f64::NEG_INFINITY,
            Self::Min => f64::INFINITY,
        }
    }

    fn call_name(self) -> &'static str {
        match self {
            Self::Sum => "reduce_sum",
            Self::Mean => "reduce_mean",
            Self::Product => "reduce_prod",
            Self::Max => "reduce_max",
            Self::Min => "reduce_min",
            _ => "reduce",
        }
    }
}

macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident $reduction:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> TensorReduceBuilder<'c, '_> {
            self.reduce(Reduction::$reduction)
        }
    )*};
}

impl<'c> Tensor<'c> {
    reductions! {
        /// Sums over some axes.
        ///
        #[doc = example! {
            "let x = f32s(&[2, 2], &[1.0, 2.0, 4.0, 3.0]);"
            "assert_eq!(values(&x.reduce_sum().call()?), [10.0]);"
            "assert_eq!(values(&x.reduce_mean().axes(&[-1]).keepdims(false).call()?), [1.5, 3.5]);"
            "assert_eq!(values(&x.reduce_prod().axes(&[0]).call()?), [4.0, 6.0]);"
            "assert_eq!(values(&x.reduce_max().call()?.sub(x.reduce_min().call()?)?), [3.0]);"
            "assert_eq!(values(&x.argmax().axis(1).call()?), [1.0, 0.0]);"
            "assert_eq!(values(&x.argmin().axis(1).call()?), [0.0, 1.0]);"
        }]
        reduce_sum Sum;
        /// Averages over some axes.
        ///
        #[doc = example! {
            "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
            "assert_eq!(values(&x.reduce_mean().axes(&[1]).call()?), [2.5, 2.5]);"
        }]
        reduce_mean Mean;
        /// Multiplies over some axes.
        ///
        #[doc = example! {
            "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
            "assert_eq!(values(&x.reduce_prod().axes(&[1]).call()?), [4.0, 6.0]);"
        }]
        reduce_prod Product;
        /// Takes the maximum over some axes.
        ///
        #[doc = example! {
            "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
            "assert_eq!(values(&x.reduce_max().axes(&[1]).call()?), [4.0, 3.0]);"
        }]
        reduce_max Max;
        /// Takes the minimum over some axes.
        ///
        #[doc = example! {
            "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
            "assert_eq!(values(&x.reduce_min().axes(&[1]).call()?), [1.0, 2.0]);"
        }]
        reduce_min Min;
    }

    fn reduced(&self, axes: &[usize], reduction: Reduction) -> Result<Self> {
        let collapse = |input: &Self, reduction| {
            let mut long = axes.iter().filter(|&&axis| self.shape()[axis] != 1);
            long.try_fold(input.clone(), |input, &axis| input.collapsed(axis, reduction))
        };
        if matches!(reduction, Reduction::Max | Reduction::Min) {
            return self.in_order(&|input| collapse(input, reduction));
        }
        self.require_number()?;
        let x = self.widened()?.at_least_f32()?;
        let sum = |terms: Self| collapse(&terms, Reduction::Sum);
        let floats = || if x.element_type().is_float() { Ok(x.clone()) } else { x.cast(ElementType::F32) };
        match reduction {
            Reduction::Mean => {
                let count: Size = axes.iter().map(|&axis| self.dimensions()[axis]).product();
                if x.element_type().is_float() {
                    sum(x.clone())?.div(count)
                } else {
                    self.whole_mean(count, &sum)
                }
            }
            Reduction::L1 => sum(x.abs()?),
            Reduction::SumSquare => sum(x.pow(2)?),
            Reduction::L2 => sum(floats()?.pow(2)?)?.sqrt(),
            Reduction::LogSum => sum(floats()?)?.log(),
            Reduction::LogSumExp => {
                let peak = collapse(&floats()?, Reduction::Max)?.clamp(f32::MIN, f32::MAX)?;
                sum(floats()?.sub(&peak)?.exp()?)?.log()?.add(peak)
            }
            _ => collapse(&x, reduction),
        }?
        .cast(self.element_type())
    }

    /// By a sum, a product, a maximum or a minimum.
    fn collapsed(&self, axis: usize, reduction: Reduction) -> Result<Self> {
        // TOSA has no integer `reduce_product`, and what is known should stay so.
        let integer = self.element_type().is_integer();
        if integer && reduction == Reduction::Product || self.is_known() {
            let size = self.known_size(axis)?;
            if size < 2 {
                return Ok(self.clone());
            }
            let (left, right) = (self.narrowed(axis, 0, size / 2)?, self.narrowed(axis, size / 2, size / 2)?);
            return Self::joined(
                &[reduction.combine(&left, &right)?, self.narrowed(axis, size / 2 * 2, size % 2)?],
                axis,
            )?
            .collapsed(axis, reduction);
        }
        self.beneath(axis, &|base, axis| {
            // One long running sum stops growing by small terms, so it is taken in runs.
            const RUN: i64 = 4096;
            let is_long_sum = reduction == Reduction::Sum && !integer && base.shape()[axis] > RUN;
            if is_long_sum && base.symbolic_axes() < 2 && base.around(axis)[2].known().is_some() {
                let [outer, size, inner] = base.around(axis);
                let runs = size.div_ceil(RUN);
                let padding = -size % RUN;
                let sums = base
                    .padded_along(axis, sizes![0, padding], 0.0)?
                    .reshaped(&sizes![outer, runs, RUN, inner])?
                    .collapsed(2, reduction)?;
                return sums.collapsed(1, reduction)?.reshaped(&with_size(base.dimensions(), axis, 1));
            }
            let input = base.emitted();
            let sizes = with_size(base.dimensions(), axis, 1);
            macro_rules! reduce {
                ($operation:ident) => {
                    emit!(base => sizes.clone(), $operation.input(input).with_axis(axis as i32))
                };
            }
            match (reduction, base.element_type() == ElementType::Bool) {
                (Reduction::Max, true) => reduce!(ReduceAnyOperation),
                (Reduction::Min, true) => reduce!(ReduceAllOperation),
                (Reduction::Max, _) => reduce!(ReduceMaxOperation),
                (Reduction::Min, _) => reduce!(ReduceMinOperation),
                (Reduction::Product, _) => reduce!(ReduceProductOperation),
                _ => {
                    reduce!(ReduceSumOperation)
                }
            }
        })
    }

    fn without_axes(&self, axes: &[usize]) -> Result<Self> {
        self.reshaped(
            &(0..self.rank())
                .filter(|axis| !axes.contains(axis))
                .map(|axis| self.dimensions()[axis])
                .collect::<Shape>(),
        )
    }
}

#[bon]
impl<'c> Tensor<'c> {
    /// Combines the elements along some axes.
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn reduce<'a>(
        &'a self,
        #[builder(start_fn)] reduction: Reduction,
        /// The axes to reduce: all by default, and none for an empty list.
        axes: Option<&'a [i64]>,
        /// Whether the reduced axes stay, with size 1.
        #[builder(default = true)]
        keepdims: bool,
    ) -> Result<Self> {
        self.call(reduction.call_name(), &[], || {
            let axes = self.axes(axes)?;
            let reduced = if self.is_empty() {
                let shape = axes
                    .iter()
                    .fold(Shape::from_slice(self.dimensions()), |shape, &axis| with_size(&shape, axis, 1));
                self.filled(&shape, reduction.of_nothing(self.element_type()))?
            } else {
                self.reduced(&axes, reduction)?
            };
            if keepdims { Ok(reduced) } else { reduced.without_axes(&axes) }
        })
    }

    /// Finds where the maximum is, as `I32`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "assert_eq!(values(&x.argmax().axis(1).call()?), [1.0, 0.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn argmax(
        &self,
        /// The axis to search.
        #[builder(default)]
        axis: i64,
        /// Whether that axis stays, with size 1.
        #[builder(default = true)]
        keepdims: bool,
        /// Whether the last of equal maxima counts, and not the first.
        #[builder(default)]
        select_last_index: bool,
    ) -> Result<Self> {
        self.call("argmax", &[], || {
            self.require_number()?;
            let position = self.axis(axis)?;
            let searched = match self.element_type() {
                ElementType::U8 => self.flipped()?,
                // TOSA's `argmax` takes no wider integers.
                ElementType::U16 | ElementType::I32 | ElementType::I64 => {
                    self.equal(self.reduce_max().axes(&[axis]).call()?)?.cast(ElementType::I8)?
                }
                _ => self.clone(),
            };
            let searched = if select_last_index { searched.reversed(position)? } else { searched };
            let mut sizes = Shape::from_slice(self.dimensions());
            let size = sizes.remove(position);
            let mut index = emit!(
                self => sizes.clone(),
                ArgMaxOperation.input(searched.emitted()).with_axis(position as i32)
            )?;
            if select_last_index {
                index = self.graph().scalar_of_size(size - 1, ElementType::I32)?.sub(&index)?;
            }
            if keepdims { index.unsqueeze(&[position as i64]) } else { Ok(index) }
        })
    }

    /// Finds where the minimum is, as `I32`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "assert_eq!(values(&x.argmin().axis(1).call()?), [0.0, 1.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn argmin(
        &self,
        /// The axis to search.
        #[builder(default)]
        axis: i64,
        /// Whether that axis stays, with size 1.
        #[builder(default = true)]
        keepdims: bool,
        /// Whether the last of equal minima counts, and not the first.
        #[builder(default)]
        select_last_index: bool,
    ) -> Result<Self> {
        self.call("argmin", &[], || {
            self.in_reverse_order()?
                .argmax()
                .axis(axis)
                .keepdims(keepdims)
                .select_last_index(select_last_index)
                .call()
        })
    }
}

impl Tensor<'_> {
    /// Values whose order is the opposite. Unlike `-`, `!` cannot overflow.
    pub(crate) fn in_reverse_order(&self) -> Result<Self> {
        if self.element_type().is_float() { self.neg() } else { self.not() }
    }
}
