//! Comparisons, and results that pick among the elements of several values.

use std::cmp::Ordering;

use super::accuracy::Accuracy;
use super::table::extent;
use super::{Quantization, Quantized};
use crate::error::{ensure, error};
use crate::{ElementType, Result, Tensor};

/// How one value stands to another.
#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Equal,
    Greater,
    GreaterOrEqual,
}

impl Relation {
    pub fn between<'c>(self, left: &Tensor<'c>, right: &Tensor<'c>) -> Result<Tensor<'c>> {
        match self {
            Self::Equal => left.equal(right),
            Self::Greater => left.greater(right),
            Self::GreaterOrEqual => left.greater_or_equal(right),
        }
    }
}

impl<'c> Quantized<'c> {
    /// A constant of floats that is rounded straight to the scale of its user, where it may saturate.
    pub(super) fn of_constant(constant: &Tensor<'c>) -> Result<Self> {
        let values = floats_of(constant)?;
        let largest = f64::from(f32::MAX);
        let range = extent(&values.iter().map(|value| value.clamp(-largest, largest)).collect::<Vec<_>>())?;
        let own = constant.clone();
        let zero = constant.graph().constant(&[], &[0i8])?;
        Self::exact(zero, Quantization::new(ElementType::I8, 1.0, 0)?)
            .with_accuracy(Accuracy { error: 0.0, resolution: None })
            .deferred(Some(range), move |target| target.rounded_constant(&own))
    }

    /// `pick` gets the integers of all parts at one scale, and does no arithmetic on them.
    pub(super) fn picking(
        parts: &[&Self],
        pick: impl Fn(&[Tensor<'c>]) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        let ranges = parts.iter().map(|part| part.known_range()).collect::<Option<Vec<_>>>();
        Self::picking_within(parts, ranges.map(|ranges| extent(ranges.as_flattened())).transpose()?, pick)
    }

    pub(super) fn picking_within(
        parts: &[&Self],
        range: Option<[f64; 2]>,
        pick: impl Fn(&[Tensor<'c>]) -> Result<Tensor<'c>> + 'c,
    ) -> Result<Self> {
        let first = parts.iter().find(|part| part.integers.as_constant().is_none()).unwrap_or(&parts[0]);
        let owned: Vec<_> = parts.iter().copied().cloned().collect();
        let settle =
            move |target| pick(&owned.iter().map(|part| part.settled(target)).collect::<Result<Vec<_>>>()?);
        let picked =
            match parts.iter().all(|part| part.is_settled() && part.quantization.matches(first.quantization))
            {
                true => first.deferred_as(first.quantization, range, settle)?,
                false => first.deferred(range, settle)?,
            };
        Ok(picked.picked_from(parts, true))
    }

    /// Whether the integers are the model's values themselves, so that no rounding decides a comparison.
    pub(super) fn is_exact(&self) -> bool {
        self.is_settled() && self.whole_accuracy().error == 0.0
    }

    pub(super) fn compared(&self, relation: Relation, other: &Self) -> Result<Tensor<'c>> {
        let (left, right, _) = self.operand()?.in_one_unit(&other.operand()?)?;
        relation.between(&left, &right)
    }

    /// With a constant of floats, which is the first operand if `is_reversed`.
    pub(super) fn compared_with_constant(
        &self,
        relation: Relation,
        constant: &Tensor<'c>,
        is_reversed: bool,
    ) -> Result<Tensor<'c>> {
        let own = self.operand()?;
        let scale = own.quantization.scale();
        // Twice the integer that stands for the bound, or else the odd number between its neighbours.
        let doubled = |bound: f64| {
            let nearest = (bound / scale).round().clamp(-1e6, 1e6);
            let side = ((nearest * scale) as f32).partial_cmp(&(bound as f32));
            2 * nearest as i32 - side.unwrap_or(Ordering::Equal) as i32
        };
        let bounds = floats_of(constant)?;
        ensure!(kind = Unsupported, !bounds.iter().any(|bound| bound.is_nan()), "no integer stands for NaN");
        let bounds: Vec<_> = bounds.into_iter().map(doubled).collect();
        let (values, bounds) = (own.widened(2.0)?, self.graph().constant(constant.shape(), &bounds)?);
        if is_reversed { relation.between(&bounds, &values) } else { relation.between(&values, &bounds) }
    }
}

fn floats_of(constant: &Tensor) -> Result<Vec<f64>> {
    let values = constant.as_constant().and_then(|known| known.floats());
    values.ok_or_else(|| error!(Unsupported, "only a constant of floats can be turned into integers here"))
}
