//! int64, which TOSA 1.0 lacks. Constants and sizes keep it, and what a run computes has 32 bits.

use anyhow::{Result, anyhow};
use melior_tosa::{ElementType, ErrorKind, Size, Tensor};
use tosa_frontend::problems::MAY_OVERFLOW;

use crate::converter::Converter;
use crate::node::Node;
use crate::operators::Operator;
use crate::ranges::{Range, result_range};
use crate::scope::Value;

/// A constant this near an end of the range is a mask or stands for "no end", and saturates.
const EXTREME: i64 = i64::MAX - (1 << 40);

/// Every bit of their operands counts, so none is a mask.
const EXACT: [&str; 6] = ["BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Mod"];

impl<'c> Converter<'c, '_> {
    /// The tensor as ops can take it.
    pub fn for_ops(&self, value: &Value<'c>) -> Result<Tensor<'c>> {
        let tensor = &value.tensor;
        if self.options.int64 || tensor.element_type() != ElementType::I64 {
            return Ok(tensor.clone());
        }
        let Some(sizes) = extremes(tensor)? else { return Ok(tensor.cast(ElementType::I32)?) };
        for number in sizes.iter().filter_map(|size| size.known()) {
            if i32::try_from(number).is_err() && (-EXTREME..EXTREME).contains(&number) {
                return Err(too_wide(number));
            }
        }
        let saturated =
            sizes.iter().any(|size| size.known().is_some_and(|number| i32::try_from(number).is_err()));
        let bounded = if saturated { tensor.clamp(i32::MIN, i32::MAX)? } else { tensor.clone() };
        Ok(bounded.cast(ElementType::I32)?)
    }

    /// An `I32` as the int64 that the model has there.
    pub fn as_int64(&self, tensor: Tensor<'c>, range: Range) -> Result<Value<'c>> {
        if self.options.int64 || tensor.is_known() {
            return Ok(tensor.cast(ElementType::I64)?.into());
        }
        Ok(Value { narrowed: Some(if range.fits() { range } else { Range::ANY }), ..tensor.into() })
    }

    /// A tensor that has been through a body, as the model has it.
    pub fn restored(&self, tensor: Tensor<'c>, is_int64: bool) -> Result<Value<'c>> {
        if is_int64 { self.as_int64(tensor, Range::ANY) } else { Ok(tensor.into()) }
    }

    /// Works in 64 bits if everything is known, and again in 32 if that needs an op after all.
    pub fn with_int64(&self, operator: Operator, node: &Node<'c, '_>) -> Result<Vec<Value<'c>>> {
        let is_unsupported = |error: &anyhow::Error| {
            error
                .downcast_ref::<melior_tosa::Error>()
                .is_some_and(|error| error.kind() == ErrorKind::Unsupported)
        };
        let needs_op =
            |value: &Value| value.tensor.element_type() == ElementType::I64 && !value.tensor.is_known();
        node.is_wide.set(true);
        if self.options.int64 {
            return self.finished(node, operator(node)?);
        }
        if node.values().all(|value| value.tensor.is_known()) {
            match operator(node) {
                Ok(values) if !values.iter().any(needs_op) => return self.finished(node, values),
                Err(error) if !is_unsupported(&error) => return Err(error),
                _ => {}
            }
        }
        node.is_wide.set(false);
        if EXACT.contains(&node.proto.operator.as_str()) {
            for value in node.values().filter(|value| value.tensor.element_type() == ElementType::I64) {
                let mut numbers = extremes(&value.tensor)?.into_iter().flatten().filter_map(Size::known);
                if let Some(number) = numbers.find(|&number| i32::try_from(number).is_err()) {
                    return Err(too_wide(number));
                }
            }
        }
        let values = self.finished(node, operator(node)?)?;
        if values.iter().any(|value| value.narrowed.is_some()) && !result_range(node).fits() {
            self.report.borrow_mut().warnings.add(&node.proto.operator, node.name, MAY_OVERFLOW);
        }
        Ok(values)
    }

    pub fn finished(&self, node: &Node<'c, '_>, values: Vec<Value<'c>>) -> Result<Vec<Value<'c>>> {
        let finish = |(index, value): (usize, Value<'c>)| match value.element_type() {
            ElementType::I32 if is_position(node, index) => self.as_int64(value.tensor, Range::POSITIONS),
            ElementType::I32 if gives_int64(node)? => self.as_int64(value.tensor, result_range(node)),
            _ => Ok(value),
        };
        values.into_iter().enumerate().map(finish).collect()
    }
}

fn too_wide(number: i64) -> anyhow::Error {
    anyhow!("the int64 constant {number} does not fit int32; --int64 keeps it")
}

/// The sizes in a tensor, or the least and the greatest element of a constant.
fn extremes(tensor: &Tensor) -> Result<Option<Vec<Size>>> {
    if tensor.as_constant().is_none() {
        return Ok(tensor.as_sizes());
    }
    // A constant too large to fold is a repeated value.
    let [least, greatest] =
        [tensor.reduce_min().call(), tensor.reduce_max().call()].map(|end| end.ok()?.as_sizes());
    match least.zip(greatest) {
        Some((least, greatest))
            if least[0].known() >= Some(i32::MIN.into()) && greatest[0].known() <= Some(i32::MAX.into()) =>
        {
            Ok(None)
        }
        Some(_) => Ok(tensor.as_sizes()),
        None => Ok(tensor.reshape(&[-1])?.narrow(0, 0, 1)?.as_sizes()),
    }
}

fn is_position(node: &Node, output: usize) -> bool {
    matches!((node.proto.operator.as_str(), output), ("ArgMax" | "ArgMin", 0) | ("TopK" | "MaxPool", 1))
}

/// Whether the `I32` results of a node stand for int64.
fn gives_int64(node: &Node) -> Result<bool> {
    let like = |index| node.value(index).map(Value::element_type);
    let element = match node.proto.operator.as_str() {
        "If" | "Loop" | "Scan" => None,
        "Cast" | "BitCast" => node.element_type("to")?,
        "ConstantOfShape" => node.tensor("value")?.map(|value| value.element_type()),
        "EyeLike" => node.element_type("dtype")?.or(like(0)),
        "HannWindow" | "HammingWindow" | "BlackmanWindow" | "MelWeightMatrix" => {
            node.element_type("output_datatype")?
        }
        "CastLike" | "Where" => like(1),
        "OneHot" => like(2),
        _ => like(0),
    };
    Ok(element == Some(ElementType::I64))
}
