//! int64, which TOSA 1.0 lacks. Constants and sizes keep it, and what a run computes has 32 bits.

use anyhow::{Result, bail};
use melior_tosa::{ElementType, ErrorKind, Size, Tensor};

use crate::converter::Converter;
use crate::node::Node;
use crate::operators::Operator;
use crate::scope::Value;

/// A constant beyond this is a mask or stands for "no end", and saturates.
const EXTREME: i64 = 1 << 62;

/// For the warnings, a symbolic size counts as below this.
const USUAL_SIZE: f64 = (1 << 24) as f64;

/// The values that the elements of a tensor can have.
#[derive(Clone, Copy)]
pub struct Range {
    least: f64,
    greatest: f64,
}

impl Range {
    pub const ANY: Self = Self { least: i32::MIN as f64, greatest: i32::MAX as f64 };
    pub const POSITIONS: Self = Self { least: 0.0, greatest: USUAL_SIZE };
    const UNBOUNDED: Self = Self { least: -1e30, greatest: 1e30 };

    fn around(values: impl IntoIterator<Item = f64>) -> Self {
        let none = Self { least: f64::INFINITY, greatest: f64::NEG_INFINITY };
        let all = values.into_iter().fold(none, |range, value| Self {
            least: range.least.min(value),
            greatest: range.greatest.max(value),
        });
        if all.least <= all.greatest { all } else { Self { least: 0.0, greatest: 0.0 } }
    }

    fn ends(self) -> [f64; 2] {
        [self.least, self.greatest]
    }

    fn combined(self, other: Self, combine: fn(f64, f64) -> f64) -> Self {
        Self::around(self.ends().into_iter().flat_map(|own| other.ends().map(|other| combine(own, other))))
    }

    fn magnitude(self) -> f64 {
        self.greatest.max(-self.least)
    }

    fn symmetric(magnitude: f64) -> Self {
        Self::around([-magnitude, magnitude])
    }

    fn fits(self) -> bool {
        self.least >= Self::ANY.least && self.greatest <= Self::ANY.greatest
    }

    fn of_size(size: Size) -> Self {
        let shrink = |bound: i64| match bound as f64 {
            bound if size.known().is_some() => bound.clamp(Self::ANY.least, Self::ANY.greatest),
            bound if bound.abs() > USUAL_SIZE => bound * USUAL_SIZE / Self::ANY.greatest,
            bound => bound,
        };
        Self::around([*size.bounds().start(), *size.bounds().end()].map(shrink))
    }

    fn of(value: &Value) -> Self {
        const MOST_INSPECTED: i64 = 1 << 20;
        let tensor = &value.tensor;
        let is_small = tensor.is_known()
            && tensor.shape().iter().map(|&size| size.max(0)).product::<i64>() <= MOST_INSPECTED;
        match (value.narrowed, is_small.then(|| tensor.as_sizes()).flatten()) {
            (Some(range), _) => range,
            (_, Some(sizes)) => Self::around(sizes.into_iter().flat_map(|size| Self::of_size(size).ends())),
            _ if tensor.element_type().is_float() && tensor.element_type() != ElementType::F16 => {
                Self::UNBOUNDED
            }
            _ if tensor.element_type() == ElementType::Bool => Self::around([0.0, 1.0]),
            _ if tensor.element_type().bits() <= 16 => Self::symmetric(65535.0),
            _ => Self::ANY,
        }
    }
}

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
                bail!("the int64 constant {number} does not fit int32; --int64 keeps it");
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
        let values = self.finished(node, operator(node)?)?;
        if values.iter().any(|value| value.narrowed.is_some()) && !result_range(node).fits() {
            let warning = "its int64 result could pass 32 bits, and would then be wrong; --int64 keeps 64";
            self.report.borrow_mut().warnings.add(&node.proto.operator, node.name, warning);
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

fn result_range(node: &Node) -> Range {
    let of = |index| node.value(index).map_or(Range::around([]), Range::of);
    let all = || node.values().filter(|value| value.element_type() == ElementType::I64).map(Range::of);
    let terms = || {
        let sizes = node.value(0).map(|value| value.tensor.sizes()).unwrap_or_default();
        Range::of_size(sizes.into_iter().product()).greatest.min(USUAL_SIZE)
    };
    let reduces = node.string("reduction").is_ok_and(|reduction| matches!(reduction, Some("add" | "mul")));
    match node.proto.operator.as_str() {
        "Add" | "Sum" => {
            all().reduce(|sum, term| sum.combined(term, |left, right| left + right)).unwrap_or(Range::ANY)
        }
        "Sub" => of(0).combined(of(1), |left, right| left - right),
        "Mul" | "PRelu" => of(0).combined(of(1), |left, right| left * right),
        "Max" => all().reduce(|most, next| most.combined(next, f64::max)).unwrap_or(Range::ANY),
        "Min" => all().reduce(|least, next| least.combined(next, f64::min)).unwrap_or(Range::ANY),
        "Neg" | "Abs" | "Div" => Range::symmetric(of(0).magnitude().min(Range::ANY.greatest)),
        "Mod" => Range::symmetric(of(1).magnitude() - 1.0),
        "Pow" => Range::symmetric(of(0).magnitude().powf(of(1).greatest.clamp(0.0, 64.0)).min(1e30)),
        "BitShift" if node.string("direction").is_ok_and(|direction| direction == Some("LEFT")) => {
            Range::symmetric(of(0).magnitude() * of(1).greatest.min(64.0).exp2())
        }
        "CumSum" | "ReduceSum" | "ReduceL1" | "ReduceMean" => Range::symmetric(of(0).magnitude() * terms()),
        "CumProd" | "ReduceProd" | "ReduceSumSquare" | "ReduceL2" | "MatMul" | "Gemm" | "Einsum" => {
            Range::UNBOUNDED
        }
        _ if reduces => Range::UNBOUNDED,
        "BitwiseAnd" | "BitwiseOr" | "BitwiseXor" | "BitwiseNot" | "If" | "Loop" | "Scan"
        | "ConstantOfShape" => Range::ANY,
        "Cast" | "CastLike" | "Gather" | "GatherND" | "GatherElements" | "Reshape" | "Expand" | "Slice"
        | "Tile" | "Squeeze" | "Unsqueeze" | "Split" => of(0),
        _ => Range::around(all().flat_map(Range::ends).chain([0.0])),
    }
}
