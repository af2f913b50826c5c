//! Takes the mask out of a softmax's scores, so that its huge negative number sets no scale.

use super::{Id, Move, Network, Op, Pointwise};
use crate::quantized::choices::Relation;
use crate::{Constant, ElementType, Result};

/// The least negative number that masks are made of.
const HIDING: f64 = -1e4;

/// How many ops back from the scores a mask is looked for.
const DEEPEST: usize = 16;

#[derive(Clone, Copy)]
pub struct Mask {
    /// Bools, which broadcast.
    pub is_hidden: Id,
    pub is_infinite: bool,
}

/// A tensor as a mask, and the values that it leaves.
#[derive(Clone, Copy)]
struct Masked {
    mask: Mask,
    /// It broadcasts. None where all values are hidden.
    visible: Option<Id>,
}

impl Network<'_, '_> {
    /// None if the scores have no mask.
    pub(super) fn without_mask(&mut self, scores: Id) -> Result<Option<(Id, Mask)>> {
        let Some(Masked { mask, visible: Some(visible) }) = self.masked(scores, 1.0, 0)? else {
            return Ok(None);
        };
        Ok(Some((self.add(Op::Move(Move::Expand(self[scores].sizes())), &[visible])?, mask)))
    }

    /// The scores have `factor` times this node as a term.
    fn masked(&mut self, id: Id, factor: f64, depth: usize) -> Result<Option<Masked>> {
        let inputs = self[id].inputs.clone();
        let deeper = |network: &mut Self, input: Id, factor| network.masked(input, factor, depth + 1);
        match self[id].op.clone() {
            _ if depth == DEEPEST => Ok(None),
            Op::Constant => self.masked_constant(id, factor),
            _ if factor.abs() >= -HIDING
                && let Some(is_hidden) = self.is_set(id, factor)? =>
            {
                let mask = Mask { is_hidden, is_infinite: false };
                Ok(Some(Masked { mask, visible: Some(self.scalar(ElementType::F32, 0.0)?) }))
            }
            _ if let Some((input, own)) = self.with_factor(id) => {
                let Some(inner) = deeper(self, input, factor * own)? else { return Ok(None) };
                let own = self.scalar(ElementType::F32, own)?;
                let visible = inner.visible.map(|values| self.pointwise(Pointwise::Mul, &[values, own]));
                Ok(Some(Masked { visible: visible.transpose()?, ..inner }))
            }
            Op::Pointwise(Pointwise::Clamp(floor, f64::INFINITY)) if floor * factor <= HIDING => {
                let inner = deeper(self, inputs[0], factor)?;
                Ok(inner.map(|inner| Masked { mask: Mask { is_infinite: false, ..inner.mask }, ..inner }))
            }
            Op::Pointwise(op @ (Pointwise::Add | Pointwise::Sub)) => {
                let sign = if op == Pointwise::Add { 1.0 } else { -1.0 };
                let parts = [deeper(self, inputs[0], factor)?, deeper(self, inputs[1], sign * factor)?];
                self.masked_sum(op, &inputs, parts)
            }
            Op::Pointwise(Pointwise::Select) => {
                let parts = [deeper(self, inputs[1], factor)?, deeper(self, inputs[2], factor)?];
                self.masked_choice(&inputs, parts)
            }
            Op::Move(motion) if !matches!(motion, Move::MaxPool(_)) => {
                let Some(Masked { mask, visible }) = deeper(self, inputs[0], factor)? else {
                    return Ok(None);
                };
                let mut moved = |part: Id| {
                    if self[part].number.is_some() && self[part].tensor.rank() == 0 {
                        return Ok(part);
                    }
                    let whole = self.add(Op::Move(Move::Expand(self[inputs[0]].sizes())), &[part])?;
                    self.add(Op::Move(motion.clone()), &[&[whole], &inputs[1..]].concat())
                };
                let mask = Mask { is_hidden: moved(mask.is_hidden)?, ..mask };
                Ok(Some(Masked { mask, visible: visible.map(moved).transpose()? }))
            }
            _ => Ok(None),
        }
    }

    fn masked_constant(&mut self, id: Id, factor: f64) -> Result<Option<Masked>> {
        let (tensor, number) = (self[id].tensor.clone(), self[id].number);
        let values =
            number.map(|number| vec![number]).or_else(|| tensor.as_constant().and_then(Constant::floats));
        let (values, shape) =
            (values.unwrap_or_default(), if number.is_some() { &[] } else { tensor.shape() });
        let hides = |value: &f64| value * factor <= HIDING;
        if !values.iter().any(hides) {
            return Ok(None);
        }
        let is_infinite = values.iter().copied().filter(hides).all(f64::is_infinite);
        let is_hidden =
            self.constant(self.graph.constant(shape, &values.iter().map(hides).collect::<Vec<_>>())?);
        let kept: Vec<_> =
            values.iter().map(|value| if hides(value) { 0.0 } else { *value as f32 }).collect();
        let visible = self.constant(self.graph.constant(shape, &kept)?);
        Ok(Some(Masked {
            mask: Mask { is_hidden, is_infinite },
            visible: number.is_none().then_some(visible),
        }))
    }

    /// Where `factor` times a tensor of flags, such as `1 - mask`, is negative. None if it holds no flags.
    fn is_set(&mut self, id: Id, factor: f64) -> Result<Option<Id>> {
        let from_one = self.operands(id, Pointwise::Sub).filter(|&[one, _]| self[one].number == Some(1.0));
        let (flags, sign, zero) = match (from_one, self.with_term(id)) {
            (Some([_, flags]), _) => (flags, -factor, 1.0),
            (_, Some((flags, -1.0))) => (flags, factor, 1.0),
            _ if self[id].op == Op::Pointwise(Pointwise::Cast(ElementType::F32)) => (id, factor, 0.0),
            _ => return Ok(None),
        };
        // Integers are compared as they are, since nothing bounds them.
        let flags = match self.operands(self.before_reshape(flags), Pointwise::Cast(ElementType::F32)) {
            Some([integers]) => {
                let integers = self.pointwise(Pointwise::Cast(ElementType::I32), &[integers])?;
                self.reshaped(integers, &self[flags].sizes())?
            }
            None => flags,
        };
        let zero = self.scalar(self[flags].tensor.element_type(), zero)?;
        let operands = if sign > 0.0 { [zero, flags] } else { [flags, zero] };
        self.pointwise(Pointwise::Compare(Relation::Greater), &operands).map(Some)
    }

    fn masked_sum(
        &mut self,
        op: Pointwise,
        inputs: &[Id],
        parts: [Option<Masked>; 2],
    ) -> Result<Option<Masked>> {
        let mask = match parts.map(|part| part.map(|part| part.mask)) {
            [None, None] => return Ok(None),
            [Some(only), None] | [None, Some(only)] => only,
            [Some(left), Some(right)] => Mask {
                is_hidden: self.pointwise(Pointwise::Or, &[left.is_hidden, right.is_hidden])?,
                is_infinite: left.is_infinite && right.is_infinite,
            },
        };
        let [left, right] = [0, 1].map(|side| parts[side].map_or(Some(inputs[side]), |part| part.visible));
        let visible = left.zip(right).map(|(left, right)| self.pointwise(op, &[left, right]));
        Ok(Some(Masked { mask, visible: visible.transpose()? }))
    }

    fn masked_choice(&mut self, inputs: &[Id], parts: [Option<Masked>; 2]) -> Result<Option<Masked>> {
        let conditions = [inputs[0], self.pointwise(Pointwise::Not, &inputs[..1])?];
        let mut hidden = Vec::new();
        for (condition, part) in conditions.into_iter().zip(parts) {
            match part {
                Some(Masked { visible: None, .. }) => hidden.push(condition),
                Some(part) => hidden.push(self.pointwise(Pointwise::And, &[condition, part.mask.is_hidden])?),
                None => {}
            }
        }
        let is_hidden = match hidden[..] {
            [] => return Ok(None),
            [only] => only,
            _ => self.pointwise(Pointwise::Or, &hidden)?,
        };
        let is_infinite = parts.iter().flatten().all(|part| part.mask.is_infinite);
        let visible = match [0, 1].map(|side| parts[side].map_or(Some(inputs[side + 1]), |part| part.visible))
        {
            [Some(first), Some(second)]
                if self[first].number.is_none() || self[first].number != self[second].number =>
            {
                Some(self.pointwise(Pointwise::Select, &[inputs[0], first, second])?)
            }
            [first, second] => first.or(second),
        };
        Ok(Some(Masked { mask: Mask { is_hidden, is_infinite }, visible }))
    }
}
