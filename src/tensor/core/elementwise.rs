//! Broadcasting, widening and constant folding, for every call that works element by element.
//!
//! These take their work as `&dyn Fn`, so that each is compiled once and not for every call.

use super::layout::{inverse, worth_folding};
use super::size::{Shape, Size, projected};
use crate::tensor::{Operand, Tensor};
use crate::types::sizes::Sizes;
use crate::{Constant, ElementType, Result};

/// What a binary call does to two numbers. A missing answer leaves the work to the op.
#[derive(Clone, Copy)]
pub struct Fold {
    pub integers: fn(i64, i64) -> Option<i64>,
    pub floats: fn(f64, f64) -> f64,
    pub sizes: fn(Size, Size) -> Option<Size>,
}

/// The operands as constants of their common shape, unless that would be much more to store.
pub fn constants<const N: usize>(operands: [&Tensor<'_>; N]) -> Result<Option<[Constant; N]>> {
    if operands.iter().any(|operand| operand.as_constant().is_none()) {
        return Ok(None);
    }
    let known: Vec<_> = operands.iter().filter_map(|operand| operand.as_constant()).collect();
    let shape = Tensor::common_shape(&operands)?;
    if !worth_folding(&shape, &known) {
        return Ok(None);
    }
    let shape = projected(&shape);
    let expand = |constant: &Constant| {
        let aligned =
            constant.reshaped(&[&vec![1; shape.len() - constant.shape().len()], constant.shape()].concat());
        let times =
            aligned.shape().iter().zip(&shape).map(|(&own, &size)| if own == size { 1 } else { size });
        aligned.tiled(&times.collect::<Sizes>())
    };
    Ok(known.into_iter().map(expand).collect::<Result<Vec<_>>>()?.try_into().ok())
}

/// Gives `work` the operands at one rank, beneath the waiting transpose of a full-sized one.
pub fn aligned<'c, const N: usize>(
    operands: [&Tensor<'c>; N],
    work: &dyn Fn(&[Tensor<'c>; N]) -> Result<Tensor<'c>>,
) -> Result<Tensor<'c>> {
    let shape = projected(&Tensor::common_shape(&operands)?);
    let order = operands
        .iter()
        .filter(|operand| operand.shape() == &shape[..])
        .find_map(|operand| operand.waiting_order());
    let mut ready = operands.map(Tensor::clone);
    for operand in &mut ready {
        *operand = operand.with_rank(shape.len())?;
        if let Some(order) = order {
            *operand = operand.transposed(&inverse(order))?;
        }
    }
    let result = work(&ready)?;
    order.map_or(Ok(result.clone()), |order| result.transposed(order))
}

impl<'c> Tensor<'c> {
    pub(crate) fn common_shape(operands: &[&Self]) -> Result<Shape> {
        let first = Shape::from_slice(operands[0].dimensions());
        operands[1..]
            .iter()
            .try_fold(first, |shape, operand| operand.graph().broadcast(&shape, operand.dimensions()))
    }

    /// Folds two constants of one type into a constant of `result`, or else runs `work` on both.
    pub(crate) fn binary(
        &self,
        other: &Self,
        result: ElementType,
        fold: Fold,
        work: &dyn Fn(&Self, &Self) -> Result<Self>,
    ) -> Result<Self> {
        self.require_like("the other operand", other)?;
        if let Some([left, right]) = constants([self, other])? {
            if let Some((lefts, rights)) = left.integers().zip(right.integers()) {
                if let Some(values) = lefts
                    .into_iter()
                    .zip(rights)
                    .map(|(left, right)| (fold.integers)(left, right))
                    .collect::<Option<Vec<_>>>()
                {
                    return self.folded(Constant::from_integers(result, left.shape(), &values));
                }
            } else if let Some((lefts, rights)) = left.floats().zip(right.floats()) {
                let values: Vec<_> =
                    lefts.into_iter().zip(rights).map(|(left, right)| (fold.floats)(left, right)).collect();
                return self.folded(Constant::from_floats(result, left.shape(), &values));
            }
        }
        let on_sizes = Self::mapped_sizes([self, other], result, &|[left, right]| {
            Some((fold.sizes)(left.whole()?, right.whole()?)?.into())
        })?;
        match on_sizes {
            Some(sizes) => Ok(sizes),
            None if self.is_empty() || other.is_empty() => {
                self.cast(result)?.empty(&Self::common_shape(&[self, other])?)
            }
            None => aligned([self, other], &|[left, right]| work(left, right)),
        }
    }

    /// A public binary call on numbers. TOSA computes with 32-bit integers only, so narrower ones
    /// are widened, and the result wraps.
    #[track_caller]
    pub(crate) fn numeric(
        &self,
        name: &str,
        other: impl Operand<'c>,
        result: ElementType,
        fold: Fold,
        work: &dyn Fn(&Self, &Self) -> Result<Self>,
    ) -> Result<Self> {
        self.call(name, &[], || {
            self.require_number()?;
            self.binary(&other.to_tensor(self)?, result, fold, &|left, right| {
                work(&left.widened()?, &right.widened()?)?.cast(result)
            })
        })
    }

    /// A public call on floats, which folds where there is a Rust function for it.
    #[track_caller]
    pub(crate) fn unary(
        &self,
        name: &str,
        fold: Option<fn(f64) -> f64>,
        work: &dyn Fn(&Self) -> Result<Self>,
    ) -> Result<Self> {
        self.call(name, &[], || {
            self.require_float()?;
            if self.is_empty() {
                return Ok(self.clone());
            }
            if let Some(fold) = fold
                && let Some([constant]) = constants([self])?
                && let Some(values) = constant.floats()
            {
                return self.folded(Constant::from_floats(
                    self.element_type(),
                    self.shape(),
                    &values.into_iter().map(fold).collect::<Vec<_>>(),
                ));
            }
            aligned([self], &|[input]| work(input))
        })
    }

    pub(crate) fn require_number(&self) -> Result<()> {
        let element = self.element_type();
        crate::error::ensure!(element != ElementType::Bool, "the input must hold numbers, not bools");
        crate::error::ensure!(
            kind = Unsupported,
            element.bits() >= 8
                && element != ElementType::I48
                && (element.is_integer() || element.bits() >= 16),
            "TOSA has no arithmetic on {element}"
        );
        Ok(())
    }

    pub(crate) fn widened(&self) -> Result<Self> {
        if self.element_type().is_integer() && self.element_type().bits() < 32 {
            self.cast(ElementType::I32)
        } else {
            Ok(self.clone())
        }
    }

    /// Runs several steps of `work` in f32, so that a 16-bit float is rounded only once.
    pub(crate) fn in_f32(&self, work: &dyn Fn(&Self) -> Result<Self>) -> Result<Self> {
        self.require_float()?;
        work(&self.at_least_f32()?)?.cast(self.element_type())
    }

    pub(crate) fn at_least_f32(&self) -> Result<Self> {
        if self.element_type().is_float() && self.element_type().bits() < 32 {
            self.cast(ElementType::F32)
        } else {
            Ok(self.clone())
        }
    }

    /// The one value of a constant with one element.
    pub(crate) fn scalar(&self) -> Option<f64> {
        self.as_constant().filter(|constant| constant.count() == 1)?.first()
    }
}
