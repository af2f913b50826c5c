//! Each TOSA op as a node.

use melior::ir::OperationRef;

use super::import::{Importer, widened};
use super::shapes::needs_fixed_sizes;
use super::windows::Resize;
use super::{Convolution, Id, Move, Op, Pointwise, Reduction, Unary, Window};
use crate::attributes::Number;
use crate::mlir::attribute::{self, FromAttribute};
use crate::mlir::ir;
use crate::ops::ResizeOperationRef;
use crate::quantized::choices::Relation;
use crate::tensor::core::size::all_known;
use crate::types::TensorType;
use crate::{ElementType, Result};

impl<'c, 'm> Importer<'c, 'm> {
    /// None for an op that is only copied.
    pub fn translated(&mut self, operation: OperationRef<'c, 'm>) -> Result<Option<Id>> {
        let tensors = ir::operands(operation).filter(|operand| !self.shapes.contains_key(&ir::id(*operand)));
        let mut inputs = tensors.map(|operand| self.node(operand)).collect::<Result<Vec<_>>>()?;
        let (Some(&first), 1) = (inputs.first(), ir::results(operation).len()) else { return Ok(None) };
        let name = ir::name_of(operation).trim_start_matches("tosa.");
        if matches!(name, "identity" | "tensor.cast") {
            return Ok(Some(first));
        }
        let is_plain_product = |element| {
            matches!(element, ElementType::F32 | ElementType::I32)
                && self.network[inputs[2]].number == Some(0.0)
        };
        let op = match name {
            "mul" if is_plain_product(self.network[first].tensor.element_type()) => {
                Some(Op::Pointwise(Pointwise::Mul))
            }
            _ if let Some(op) = on_floats(name, operation).filter(|_| self.network[first].is_float()) => {
                Some(op)
            }
            _ if let Some(op) = pointwise(name, operation)? => Some(Op::Pointwise(op)),
            _ => self.on_any_type(name, operation, first)?,
        };
        // Zero points and shifts are left out.
        match op {
            Some(Op::Pointwise(Pointwise::Unary(_)) | Op::AvgPool(_)) => inputs.truncate(1),
            Some(Op::Pointwise(Pointwise::Mul) | Op::MatMul) => inputs.truncate(2),
            Some(Op::Convolve(..)) => inputs.truncate(3),
            _ => {}
        }
        op.map(|op| self.network.add(op, &inputs)).transpose()
    }

    fn on_any_type(
        &self,
        name: &str,
        operation: OperationRef<'c, 'm>,
        first: Id,
    ) -> Result<Option<Op<'c, 'm>>> {
        let operands: Vec<_> = ir::operands(operation).collect();
        let sizes = |operand: usize| self.sizes(operands[operand]);
        let numbers = |operand| {
            Ok::<_, crate::Error>(all_known(&sizes(operand)?).ok_or_else(needs_fixed_sizes)?.to_vec())
        };
        let axis = ir::attribute(operation, "axis").and_then(i64::from_attribute).unwrap_or_default();
        Ok(Some(match name {
            "reshape" => Op::Move(Move::Reshape(sizes(1)?)),
            "transpose" => Op::Move(Move::Transpose(counts(operation, "perms"))),
            "slice" => {
                let (starts, mut sizes) = (sizes(1)?, sizes(2)?);
                for ((size, &start), whole) in sizes.iter_mut().zip(&starts).zip(self.network[first].sizes())
                {
                    *size = if *size == -1 { whole - start } else { *size };
                }
                Op::Move(Move::Slice { starts, sizes })
            }
            "tile" => Op::Move(Move::Tile(sizes(1)?)),
            "reverse" => Op::Move(Move::Reverse(axis as usize)),
            "gather" => Op::Move(Move::Gather),
            "max_pool2d" => Op::Move(Move::MaxPool(window(operation, "pad"))),
            "resize" if let Some(resize) = ResizeOperationRef::new(operation) => {
                let mode = resize.properties()?.mode;
                Move::of_resize(Resize { scale: numbers(1)?, offset: numbers(2)?, border: numbers(3)?, mode })
            }
            "pad" => Op::Pad(sizes(1)?.as_chunks().0.to_vec()),
            "concat" => Op::Concat(axis as usize),
            "scatter" => Op::Scatter,
            "reduce_sum" => Op::Reduce(Reduction::Sum, vec![axis]),
            "reduce_max" | "reduce_any" => Op::Reduce(Reduction::Max, vec![axis]),
            "reduce_min" | "reduce_all" => Op::Reduce(Reduction::Min, vec![axis]),
            "argmax" => Op::ArgMax(axis),
            _ => return Ok(None),
        }))
    }
}

fn on_floats<'c, 'm>(name: &str, operation: OperationRef) -> Option<Op<'c, 'm>> {
    Some(match name {
        "conv2d" | "conv3d" => Op::Convolve(Convolution::Dense, window(operation, "pad")),
        "depthwise_conv2d" => Op::Convolve(Convolution::Depthwise, window(operation, "pad")),
        "transpose_conv2d" => Op::Convolve(Convolution::Transposed, window(operation, "out_pad")),
        "avg_pool2d" => Op::AvgPool(window(operation, "pad")),
        "matmul" => Op::MatMul,
        "pow" => Op::Pointwise(Pointwise::Pow),
        _ => Op::Pointwise(Pointwise::Unary(Unary::named(name)?)),
    })
}

fn pointwise(name: &str, operation: OperationRef) -> Result<Option<Pointwise>> {
    let bound = |name| match ir::attribute(operation, name).and_then(Number::from_attribute) {
        Some(Number::Integer(bound)) => Some(bound as f64),
        Some(Number::Float(bound)) => Some(bound),
        None => None,
    };
    Ok(Some(match name {
        "add" => Pointwise::Add,
        "sub" => Pointwise::Sub,
        "maximum" => Pointwise::Maximum,
        "minimum" => Pointwise::Minimum,
        "clamp" if let (Some(least), Some(greatest)) = (bound("min_val"), bound("max_val")) => {
            Pointwise::Clamp(least, greatest)
        }
        "select" => Pointwise::Select,
        "equal" => Pointwise::Compare(Relation::Equal),
        "greater" => Pointwise::Compare(Relation::Greater),
        "greater_equal" => Pointwise::Compare(Relation::GreaterOrEqual),
        "logical_not" | "bitwise_not" => Pointwise::Not,
        "logical_and" | "bitwise_and" => Pointwise::And,
        "logical_or" | "bitwise_or" => Pointwise::Or,
        "logical_xor" | "bitwise_xor" => Pointwise::Xor,
        "cast" => {
            let result = TensorType::try_from(ir::type_of(ir::first_result(operation)))?;
            Pointwise::Cast(widened(result.element_type()).signless())
        }
        _ => return Ok(None),
    }))
}

fn integers(operation: OperationRef, name: &str) -> Vec<i64> {
    ir::attribute(operation, name).and_then(attribute::integers).unwrap_or_default().to_vec()
}

fn counts(operation: OperationRef, name: &str) -> Vec<usize> {
    integers(operation, name).into_iter().map(|count| count as usize).collect()
}

fn window(operation: OperationRef, pad_name: &str) -> Window {
    let pairs = integers(operation, pad_name);
    let side = |side: usize| pairs.iter().copied().skip(side).step_by(2);
    Window {
        kernel: counts(operation, "kernel"),
        pads: side(0).chain(side(1)).collect(),
        strides: integers(operation, "stride"),
        dilations: integers(operation, "dilation"),
    }
}
