//! Takes the masks out of a softmax's scores, so that their huge negative numbers set no scale.
//!
//! What the masks subtract from an element is its *depth*, a rough integer. In each row, only the least
//! deep elements get a share. That is what floats do, even where a whole row is masked.

use std::collections::HashMap;

use super::{Id, Move, Network, Op, Pointwise, Reduction};
use crate::quantized::choices::Relation;
use crate::{Constant, ElementType, Result};

/// The least amount that masks subtract.
const HIDING: f64 = 1e4;

/// In `f32`, nothing is left of a score from which this much is subtracted.
const ABSORBING: f64 = 0.99e9;

/// The amount that a depth of 1 stands for. Scores must differ by less.
pub const UNIT: f64 = 5e3;

/// Multiples of a mask beyond this count as equal, so that depths cannot overflow.
const MOST_MULTIPLES: f64 = 255.0;

/// How many ops back from the scores a mask is looked for.
const FARTHEST: usize = 16;

/// A tensor as its masks and the values that they leave. Each part broadcasts.
#[derive(Clone, Copy)]
struct Masked {
    visible: Id,
    depth: Id,
    /// Where the visible value has no effect.
    is_flat: Id,
    is_infinite: Id,
}

impl Masked {
    fn parts(self) -> [Id; 4] {
        [self.visible, self.depth, self.is_flat, self.is_infinite]
    }

    fn of_parts(mut part: impl FnMut(usize) -> Result<Id>) -> Result<Self> {
        Ok(Self { visible: part(0)?, depth: part(1)?, is_flat: part(2)?, is_infinite: part(3)? })
    }
}

impl Network<'_, '_> {
    /// The scores without their masks, and bools for the elements that get no share. None without a mask.
    pub(super) fn without_masks(&mut self, scores: Id, axis: i64) -> Result<Option<[Id; 2]>> {
        let Some(masked) = self.masked(scores, 1.0, 0)? else { return Ok(None) };
        let sizes = self[scores].sizes();
        let mut own = self[masked.depth].sizes();
        own.insert_many(0, vec![1.into(); sizes.len() - own.len()]);
        let depth = self.reshaped(masked.depth, &own)?;
        let least = self.least_along(depth, axis)?;
        let is_deeper = self.pointwise(Pointwise::Compare(Relation::Greater), &[depth, least])?;
        let is_hidden = self.either(is_deeper, masked.is_infinite)?;

        let has_share = self.pointwise(Pointwise::Not, &[is_hidden])?;
        let is_flat = match self[masked.is_flat].number {
            Some(0.0) => masked.is_flat,
            _ => self.pointwise(Pointwise::And, &[masked.is_flat, has_share])?,
        };
        let zero = self.scalar(ElementType::F32, 0.0)?;
        let visible = self.add(Op::Move(Move::Expand(sizes)), &[masked.visible])?;
        Ok(Some([self.pointwise(Pointwise::Select, &[is_flat, zero, visible])?, is_hidden]))
    }

    /// A constant stays one, so that a causal mask costs nothing.
    fn least_along(&mut self, depth: Id, axis: i64) -> Result<Id> {
        let Some(depths) = self[depth].tensor.as_constant().and_then(Constant::integers) else {
            return self.add(Op::Reduce(Reduction::Min, vec![axis]), &[depth]);
        };
        let mut shape = self[depth].tensor.shape().to_vec();
        let length = std::mem::replace(&mut shape[axis as usize], 1) as usize;
        let inner = shape[axis as usize..].iter().product::<i64>() as usize;
        let least =
            |block: &[i64], at: usize| block[at..].iter().step_by(inner).min().map(|&least| least as i32);
        let all =
            depths.chunks(length * inner).flat_map(|block| (0..inner).filter_map(move |at| least(block, at)));
        Ok(self.constant(self.graph.constant(&shape, &all.collect::<Vec<_>>())?))
    }

    /// The scores have `factor` times this node as a term.
    fn masked(&mut self, id: Id, factor: f64, distance: usize) -> Result<Option<Masked>> {
        let inputs = self[id].inputs.clone();
        let earlier = |network: &mut Self, input: Id, factor| network.masked(input, factor, distance + 1);
        match self[id].op.clone() {
            _ if distance == FARTHEST => Ok(None),
            Op::Constant => self.masked_constant(id, factor),
            _ if factor.abs() >= HIDING
                && let Some(multiples) = self.as_integers(id, distance)? =>
            {
                self.multiples_of_mask(multiples, -factor).map(Some)
            }
            _ if let Some((input, own)) = self.with_factor(id) => {
                let Some(inner) = earlier(self, input, factor * own)? else { return Ok(None) };
                let own = self.scalar(ElementType::F32, own)?;
                Ok(Some(Masked { visible: self.pointwise(Pointwise::Mul, &[inner.visible, own])?, ..inner }))
            }
            // A sum of masks is kept from overflowing like this.
            Op::Pointwise(Pointwise::Clamp(floor, f64::INFINITY)) if floor * factor <= -ABSORBING => {
                let Some(inner) = earlier(self, inputs[0], factor)? else { return Ok(None) };
                let deepest = Pointwise::Clamp(i32::MIN.into(), depth_of(-floor * factor).into());
                let is_infinite = self.scalar(ElementType::Bool, 0.0)?;
                Ok(Some(Masked { depth: self.pointwise(deepest, &[inner.depth])?, is_infinite, ..inner }))
            }
            Op::Pointwise(op @ (Pointwise::Add | Pointwise::Sub)) => {
                let sign = if op == Pointwise::Add { 1.0 } else { -1.0 };
                let parts = [earlier(self, inputs[0], factor)?, earlier(self, inputs[1], sign * factor)?];
                let Some([left, right]) = self.both(parts, &inputs)? else { return Ok(None) };
                Ok(Some(Masked {
                    visible: self.pointwise(op, &[left.visible, right.visible])?,
                    depth: self.sum_of_depths(left.depth, right.depth)?,
                    is_flat: self.either(left.is_flat, right.is_flat)?,
                    is_infinite: self.either(left.is_infinite, right.is_infinite)?,
                }))
            }
            Op::Pointwise(Pointwise::Select) => {
                let parts = [earlier(self, inputs[1], factor)?, earlier(self, inputs[2], factor)?];
                let Some(both) = self.both(parts, &inputs[1..])? else { return Ok(None) };
                self.masked_choice(inputs[0], both).map(Some)
            }
            Op::Move(motion) if !matches!(motion, Move::MaxPool(_)) => {
                let Some(inner) = earlier(self, inputs[0], factor)? else { return Ok(None) };
                Masked::of_parts(|part| self.moved_like(id, inner.parts()[part])).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn masked_constant(&mut self, id: Id, factor: f64) -> Result<Option<Masked>> {
        let (tensor, number) = (self[id].tensor.clone(), self[id].number);
        let values =
            number.map(|number| vec![number]).or_else(|| tensor.as_constant().and_then(Constant::floats));
        let shape = if number.is_some() { &[] } else { tensor.shape() };
        let amounts: Vec<_> = values.unwrap_or_default().into_iter().map(|value| -value * factor).collect();
        if !amounts.iter().any(|&amount| amount >= HIDING) {
            return Ok(None);
        }
        // A bias that lies under a mask still counts where the whole row is masked.
        let is_weak = |amount: &f64| (UNIT..ABSORBING).contains(amount);
        let mut weakest = HashMap::new();
        for amount in amounts.iter().copied().filter(is_weak) {
            weakest.entry(depth_of(amount)).and_modify(|least| *least = amount.min(*least)).or_insert(amount);
        }
        let visible = |amount: f64| match amount {
            ABSORBING.. => 0.0,
            UNIT.. => (weakest[&depth_of(amount)] - amount) / factor,
            _ => -amount / factor,
        };
        let mut part = |element: ElementType, of_amount: &dyn Fn(f64) -> f64| {
            let values: Vec<_> = amounts.iter().copied().map(of_amount).collect();
            Ok::<_, crate::Error>(self.constant(self.graph.constant(shape, &values)?.cast(element)?))
        };
        Ok(Some(Masked {
            visible: part(ElementType::F32, &visible)?,
            depth: part(ElementType::I32, &|amount| {
                if amount < UNIT { 0.0 } else { depth_of(amount).into() }
            })?,
            is_flat: part(ElementType::Bool, &|amount| (amount >= ABSORBING).into())?,
            is_infinite: part(ElementType::Bool, &|amount| (amount == f64::INFINITY).into())?,
        }))
    }

    /// A tensor of flags, such as `1 - mask`, as `I32`. None if its values may be fractions.
    fn as_integers(&mut self, id: Id, distance: usize) -> Result<Option<Id>> {
        use Pointwise::{Add, Cast, Maximum, Minimum, Mul, Sub};
        let inputs = self[id].inputs.clone();
        let is_flag = |value: &f64| value.fract() == 0.0 && value.abs() <= MOST_MULTIPLES;
        let whole = match self[id].op.clone() {
            _ if distance == FARTHEST => return Ok(None),
            Op::Pointwise(Cast(_)) if !self[inputs[0]].is_float() => inputs[0],
            // An input has no scale without samples, and their report shows if it holds fractions.
            Op::Input(_) => id,
            Op::Constant => {
                let values = self[id].tensor.as_constant().and_then(Constant::floats).unwrap_or_default();
                if !values.iter().all(is_flag) {
                    return Ok(None);
                }
                id
            }
            Op::Move(_) => {
                let inner = self.as_integers(inputs[0], distance + 1)?;
                return inner.map(|inner| self.moved_like(id, inner)).transpose();
            }
            Op::Pointwise(op @ (Add | Sub | Mul | Maximum | Minimum)) => {
                let left = self.as_integers(inputs[0], distance + 1)?;
                let both = left.zip(self.as_integers(inputs[1], distance + 1)?);
                return both.map(|(left, right)| self.pointwise(op, &[left, right])).transpose();
            }
            _ => return Ok(None),
        };
        self.pointwise(Cast(ElementType::I32), &[whole]).map(Some)
    }

    fn multiples_of_mask(&mut self, multiples: Id, amount: f64) -> Result<Masked> {
        let multiples = self.pointwise(Pointwise::Clamp(-MOST_MULTIPLES, MOST_MULTIPLES), &[multiples])?;
        let each = self.scalar(ElementType::I32, f64::from(depth_of(amount.abs())).copysign(amount))?;
        let zero = self.scalar(ElementType::F32, 0.0)?;
        let mut masked =
            Masked { depth: self.pointwise(Pointwise::Mul, &[multiples, each])?, ..self.unmasked(zero)? };
        if amount.abs() >= ABSORBING {
            masked.is_flat = self.pointwise(Pointwise::Cast(ElementType::Bool), &[multiples])?;
        }
        Ok(masked)
    }

    fn masked_choice(&mut self, condition: Id, [first, second]: [Masked; 2]) -> Result<Masked> {
        let mut chosen = Masked::of_parts(|part| match [first.parts()[part], second.parts()[part]] {
            [first, second] if self[first].number.is_some() && self[first].number == self[second].number => {
                Ok(first)
            }
            [first, second] => self.pointwise(Pointwise::Select, &[condition, first, second]),
        })?;
        // That spares a `select` over all scores.
        if self[first.is_flat].number == Some(1.0) {
            chosen.visible = second.visible;
        } else if self[second.is_flat].number == Some(1.0) {
            chosen.visible = first.visible;
        }
        Ok(chosen)
    }

    /// None if neither has a mask.
    fn both(&mut self, parts: [Option<Masked>; 2], inputs: &[Id]) -> Result<Option<[Masked; 2]>> {
        if parts.iter().all(Option::is_none) {
            return Ok(None);
        }
        let mut side = |side: usize| parts[side].map_or_else(|| self.unmasked(inputs[side]), Ok);
        Ok(Some([side(0)?, side(1)?]))
    }

    fn unmasked(&mut self, visible: Id) -> Result<Masked> {
        let never = self.scalar(ElementType::Bool, 0.0)?;
        Ok(Masked { visible, depth: self.scalar(ElementType::I32, 0.0)?, is_flat: never, is_infinite: never })
    }

    /// Moves the elements of `part` as the node `motion` moves those of its input.
    fn moved_like(&mut self, motion: Id, part: Id) -> Result<Id> {
        if let Some(number) = self[part].number {
            return self.scalar(self[part].tensor.element_type(), number);
        }
        let (op, mut inputs) = (self[motion].op.clone(), self[motion].inputs.clone());
        inputs[0] = self.add(Op::Move(Move::Expand(self[inputs[0]].sizes())), &[part])?;
        self.add(op, &inputs)
    }

    fn either(&mut self, left: Id, right: Id) -> Result<Id> {
        self.unless_zero(Pointwise::Or, left, right)
    }

    fn sum_of_depths(&mut self, left: Id, right: Id) -> Result<Id> {
        self.unless_zero(Pointwise::Add, left, right)
    }

    fn unless_zero(&mut self, op: Pointwise, left: Id, right: Id) -> Result<Id> {
        match [self[left].number, self[right].number] {
            [Some(0.0), _] => Ok(right),
            [_, Some(0.0)] => Ok(left),
            _ => self.pointwise(op, &[left, right]),
        }
    }
}

/// Beyond what absorbs a score, only the order of the amounts matters.
fn depth_of(amount: f64) -> i32 {
    let beyond = (amount.min(1e39) / ABSORBING).log10().max(0.0);
    (amount.min(ABSORBING) / UNIT * (1.0 + beyond / 10.0)).round() as i32
}
