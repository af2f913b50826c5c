//! The scales that a model states, which are casts between floats and narrow integers.

use super::{Form, Plan, View};
use crate::quantized::Quantization;
use crate::quantized::pass::network::{Id, Move, Op, Pointwise};
use crate::quantized::table::extent;
use crate::{ElementType, Result};

/// How to read a tensor of signless integers.
#[derive(Clone, Copy, PartialEq)]
pub struct Integers {
    pub element: ElementType,
    pub zero_point: i32,
}

/// `round(x / scale) + zero_point`, within the bounds.
#[derive(Clone, Copy, PartialEq)]
pub struct Stated {
    pub scale: f64,
    pub integers: Integers,
    pub bounds: [i64; 2],
}

impl Stated {
    /// None for 16 bits with a zero point, which TOSA does not have.
    pub fn as_it_is(self) -> Option<Quantization> {
        Quantization::new(self.integers.element, self.scale, self.integers.zero_point).ok()
    }

    /// The stated one, or else one that holds the same range.
    pub fn quantization(self) -> Result<Quantization> {
        self.as_it_is().map_or_else(|| Quantization::covering(ElementType::I16, self.range()), Ok)
    }

    pub fn range(self) -> [f64; 2] {
        self.bounds.map(|bound| (bound - i64::from(self.integers.zero_point)) as f64 * self.scale)
    }

    /// The same values, once the top bit of each 8-bit integer is flipped.
    pub fn flipped(self) -> Self {
        let Integers { element, zero_point } = self.integers;
        let (element, shift) =
            if element == ElementType::U8 { (ElementType::I8, -128) } else { (ElementType::U8, 128) };
        let integers = Integers { element, zero_point: zero_point + shift };
        Self { integers, bounds: self.bounds.map(|bound| bound + i64::from(shift)), ..self }
    }
}

impl Plan<'_, '_> {
    pub(super) fn as_quantize(&self, id: Id) -> Option<(Id, Stated)> {
        let network = &self.network;
        let signed = network[id].tensor.element_type();
        if !matches!(signed, ElementType::I8 | ElementType::I16) {
            return None;
        }
        let [mut node] = network.operands(id, Pointwise::Cast(signed))?;
        // A cast from floats saturates, and one from integers wraps.
        let mut bounds = match network[node].is_float() {
            true => <[i64; 2]>::from(signed.range()).map(|end| end as f64),
            false => [f64::NEG_INFINITY, f64::INFINITY],
        };
        let mut zero_point = 0.0;
        loop {
            let bound = |op| network.with_number(node, op);
            let (inner, [least, greatest]) = match network[node].op {
                _ if let Some((inner, term)) =
                    network.with_term(node).filter(|(_, term)| term.fract() == 0.0)
                    && zero_point == 0.0 =>
                {
                    (node, zero_point) = (inner, term);
                    continue;
                }
                _ if let Some((inner, least)) = bound(Pointwise::Maximum) => (inner, [least, f64::INFINITY]),
                _ if let Some((inner, greatest)) = bound(Pointwise::Minimum) => {
                    (inner, [f64::NEG_INFINITY, greatest])
                }
                Op::Pointwise(Pointwise::Clamp(least, greatest))
                    if least.ceil() == least && greatest.ceil() == greatest =>
                {
                    (network[node].inputs[0], [least, greatest])
                }
                Op::Pointwise(Pointwise::Cast(ElementType::I32))
                    if network[network[node].inputs[0]].is_float() =>
                {
                    (network[node].inputs[0], [f64::NEG_INFINITY, f64::INFINITY])
                }
                _ => break,
            };
            bounds = [bounds[0].max(least + zero_point), bounds[1].min(greatest + zero_point)];
            node = inner;
        }
        let holds_all = |element: &ElementType| {
            let (least, greatest) = element.range();
            [bounds[0], bounds[1], zero_point]
                .iter()
                .all(|value| (least as f64..=greatest as f64).contains(value))
        };
        let element = [signed, signed.unsigned()].into_iter().find(holds_all)?;
        let divisor = network.with_number(node, Pointwise::Div);
        let scaled =
            divisor.or_else(|| network.with_factor(node).map(|(inner, factor)| (inner, factor.recip())));
        let (input, scale) =
            scaled.filter(|(_, scale)| scale.is_normal() && *scale > 0.0).unwrap_or((node, 1.0));
        let integers = Integers { element, zero_point: zero_point as i32 };
        let stated = Stated { scale, integers, bounds: bounds.map(|bound| bound as i64) };
        (network[input].is_float() && bounds[0] < bounds[1]).then_some((input, stated))
    }

    pub(super) fn as_dequantize(&self, id: Id) -> Option<(Id, Integers)> {
        let network = &self.network;
        let less_whole = |id| network.with_term(id).filter(|(_, term)| term.fract() == 0.0);
        let (cast, outer_term) = less_whole(id).unwrap_or((id, 0.0));
        let [wide] = network.operands(cast, Pointwise::Cast(ElementType::F32))?;
        let (masked, inner_term) = less_whole(wide).unwrap_or((wide, 0.0));
        let (widened, mask) = network.with_number(masked, Pointwise::And).unwrap_or((masked, -1.0));
        let narrow =
            network.operands(widened, Pointwise::Cast(ElementType::I32)).map_or(widened, |[narrow]| narrow);
        let element = match (network[narrow].tensor.element_type(), mask as i64) {
            (signed @ (ElementType::I8 | ElementType::I16), -1) => Some(signed),
            (ElementType::I8, 0xff) => Some(ElementType::U8),
            (ElementType::I16, 0xffff) => Some(ElementType::U16),
            _ => None,
        };
        let zero_point = -(outer_term + inner_term) as i64;
        match element.filter(|element| (element.range().0..=element.range().1).contains(&zero_point)) {
            Some(element) => Some((narrow, Integers { element, zero_point: zero_point as i32 })),
            None => {
                let integers = Integers { element: network[wide].tensor.element_type(), zero_point: 0 };
                (cast == id).then_some((wide, integers))
            }
        }
    }

    /// What the model's scales imply for an input of floats. None if a step uses it without a scale.
    pub fn stated_for_input(&self, id: Id) -> Result<Option<Quantization>> {
        let mut reached = Vec::new();
        if !self.reach_scales(id, &[[1.0, 0.0]], &mut reached) {
            return Ok(None);
        }
        let ends: Vec<_> = reached.iter().flat_map(|(_, range)| *range).collect();
        Ok(Some(match reached.first() {
            None => Quantization::new(ElementType::I8, 1.0, 0)?,
            Some(&(Some(first), _)) if reached.iter().all(|(stated, _)| *stated == Some(first)) => {
                first.quantization()?
            }
            _ => Quantization::covering(ElementType::I16, extent(&ends)?)?,
        }))
    }

    /// Each element of `id` is one of `lines` of the input. Adds the range of inputs that each scale tells
    /// apart, with the scale itself where it is for the very input.
    fn reach_scales(
        &self,
        id: Id,
        lines: &[[f64; 2]],
        reached: &mut Vec<(Option<Stated>, [f64; 2])>,
    ) -> bool {
        const MOST_LINES: usize = 1 << 12;
        let mut follow = |reader: Id| {
            let next = match &self.step(reader).form {
                Form::Quantize(stated) => {
                    let inputs =
                        |&[slope, offset]: &[f64; 2]| stated.range().map(|end| (end - offset) / slope);
                    reached.extend(
                        lines.iter().map(|line| ((lines == [[1.0, 0.0]]).then_some(*stated), inputs(line))),
                    );
                    return true;
                }
                Form::Scaled(factor) => vec![[*factor, 0.0]],
                Form::Function(function) if let Some(line) = function.as_line() => vec![line],
                Form::Product(product) if matches!(product.view, View::Channels(_)) => {
                    self.weights[product.weights].lines()
                }
                Form::Own if matches!(self.network[reader].op, Op::Move(ref motion) if !matches!(motion, Move::MaxPool(_))) =>
                {
                    vec![[1.0, 0.0]]
                }
                _ => return false,
            };
            let composed = |&[slope, offset]: &[f64; 2]| {
                lines.iter().map(move |own| [slope * own[0], slope * own[1] + offset])
            };
            next.len() * lines.len() <= MOST_LINES
                && self.reach_scales(reader, &next.iter().flat_map(composed).collect::<Vec<_>>(), reached)
        };
        !self.is_output(id) && self.readers(id).iter().all(|&reader| follow(reader))
    }
}
