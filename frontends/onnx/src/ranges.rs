//! The values that an int64 tensor can have, which tell whether 32 bits may be too few.

use melior_tosa::{ElementType, Size};

use crate::node::Node;
use crate::scope::Value;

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

    pub fn fits(self) -> bool {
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

pub fn result_range(node: &Node) -> Range {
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
        "Div" if of(1).least >= 0.0 => Range::around(of(0).ends().into_iter().chain([0.0])),
        "Neg" | "Abs" | "Div" => Range::symmetric(of(0).magnitude()),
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
