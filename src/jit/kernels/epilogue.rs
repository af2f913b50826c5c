//! The bias, scale, residual and activation that a kernel applies while its sums are in registers.

use melior::ir::{OperationRef, Value};

use super::code::{Code, Name, Vector};
use crate::attributes::{NanPropagationMode, Number};
use crate::jit::lowering::rewriter::{Rewriter, element_of, emit, shape_of};
use crate::mlir::ir;
use crate::ops::TosaOperationRef;
use crate::{ElementType, Result};

enum Step {
    /// `arithmetic` with the next operand, which has one value for each channel or each element.
    Combine {
        arithmetic: &'static str,
        per_channel: bool,
        swapped: bool,
    },
    Clamp(f64, f64),
}

pub struct Epilogue<'c, 'a> {
    pub element: ElementType,
    steps: Vec<Step>,
    /// The kernel sees these as `%extra0`, `%extra1`, ...
    pub operands: Vec<Value<'c, 'a>>,
    /// The ops that the steps stand for, in order.
    pub absorbed: Vec<OperationRef<'c, 'a>>,
}

impl<'c: 'a, 'a> Epilogue<'c, 'a> {
    /// Adds `bias`, then follows the anchor's result for as long as it has one elementwise user.
    pub fn after(
        rewriter: &Rewriter<'c, 'a>,
        element: ElementType,
        bias: Option<Value<'c, 'a>>,
    ) -> Result<Self> {
        let mut epilogue = Self { element, steps: Vec::new(), operands: Vec::new(), absorbed: Vec::new() };
        let mut value = rewriter.result();
        let channels = shape_of(value)?.last().copied().unwrap_or(1);
        if let Some(bias) = bias {
            epilogue.steps.push(Step::Combine { arithmetic: "add", per_channel: true, swapped: false });
            epilogue.operands.push(each_channel(rewriter, rewriter.cast(bias, element)?, channels)?);
        }
        while element.is_float()
            && let [user] = ir::users(value).collect::<Vec<_>>()[..]
            && let Some(view) = TosaOperationRef::new(user)
        {
            let Some(next) = ir::results(user).next().map(Value::from) else { break };
            let beside =
                ir::defining_block(next) == ir::defining_block(value) && ir::results(user).len() == 1;
            if !beside
                || element_of(next).ok() != Some(element)
                || !epilogue.absorb(&rewriter.at(user), view, value, channels)?
            {
                break;
            }
            epilogue.absorbed.push(user);
            value = next;
        }
        Ok(epilogue)
    }

    fn absorb(
        &mut self,
        rewriter: &Rewriter<'c, 'a>,
        user: TosaOperationRef<'c, 'a>,
        value: Value<'c, 'a>,
        channels: i64,
    ) -> Result<bool> {
        let shape = shape_of(rewriter.result())?;
        let arithmetic = match user {
            TosaOperationRef::Add(_) => "add",
            TosaOperationRef::Sub(_) => "sub",
            TosaOperationRef::Mul(_) => "mul",
            TosaOperationRef::Reshape(_) => return Ok(shape.last() == Some(&channels)),
            TosaOperationRef::Clamp(clamp) => {
                let properties = clamp.properties()?;
                let (Number::Float(low), Number::Float(high), NanPropagationMode::Propagate) =
                    (properties.min_val, properties.max_val, properties.nan_mode)
                else {
                    return Ok(false);
                };
                self.steps.push(Step::Clamp(low, high));
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let operands: Vec<_> = ir::operands(user.as_operation()).collect();
        let swapped = operands[0] != value;
        let other = operands[usize::from(!swapped)];
        let other_shape = shape_of(other)?;
        let per_channel = other_shape.iter().rev().skip(1).all(|&size| size == 1);
        if shape_of(value)? != shape || !(per_channel || other_shape == shape) {
            return Ok(false);
        }
        self.operands.push(if per_channel { each_channel(rewriter, other, channels)? } else { other });
        self.steps.push(Step::Combine { arithmetic, per_channel, swapped });
        Ok(true)
    }

    /// Finishes `width` neighbouring channels, from `channel` on, and stores them at `position`.
    pub fn store(&self, code: &mut Code, mut value: Name, width: i64, position: &str, channel: &str) {
        let (vector, mut operands) = (Vector(width, self.element), 0..);
        for step in &self.steps {
            value = match *step {
                Step::Combine { arithmetic, per_channel, swapped } => {
                    let buffer = format!("%extra{}", operands.next().unwrap_or_default());
                    let other = code.load(&buffer, if per_channel { channel } else { position }, vector);
                    let (left, right) = if swapped { (&other, &value) } else { (&value, &other) };
                    code.arithmetic(arithmetic, left, right, vector)
                }
                // An ordered comparison is false for NaN, which therefore passes through.
                Step::Clamp(low, high) => {
                    [("olt", low), ("ogt", high)].into_iter().fold(value, |value, (beyond, bound)| {
                        let bound = code.splat(bound, vector);
                        code.choose(&format!("{beyond}, {value}, {bound}"), (&bound, &value), vector)
                    })
                }
            };
        }
        code.line(format_args!(
            "vector.store {value}, %out[{position}] : memref<?x{}>, {vector}",
            self.element
        ));
    }
}

/// One value, or one for each channel, as one for each channel.
fn each_channel<'c: 'a, 'a>(
    rewriter: &Rewriter<'c, 'a>,
    value: Value<'c, 'a>,
    channels: i64,
) -> Result<Value<'c, 'a>> {
    if shape_of(value)?.last() == Some(&channels) {
        return Ok(value);
    }
    emit!(
        rewriter,
        TileOperation.input_1(rewriter.reshape(value, &[1])?).multiples(rewriter.shape(&[channels])?)
    )
}
