//! The specification's shape, element-type and `ERROR_IF` rules, with no FFI.
//!
//! A rule reads one op through [`Node`], and returns what its results must be.

mod block_scaled;
mod control_flow;
mod elementwise;
mod indexing;
mod layout;
mod linear;
mod node;
mod reduction;
mod rescale;
pub mod resize;
mod shape_arithmetic;
mod window;

use smallvec::{SmallVec, smallvec};

use crate::Result;
use crate::types::ElementType;
use crate::types::sizes::Sizes;

pub use node::{Described, Node, Source, Tensor};

/// What one result must be.
pub enum Inferred {
    /// Without a shape, the tensor is unranked.
    Tensor(Element, Option<Sizes>),
    /// A `!tosa.shape` with these values, `DYNAMIC` where one is unknown.
    Shape(Sizes),
    Scalar(ElementType),
    /// The very type of another value.
    Like(Source),
}

#[derive(Clone, Copy)]
pub enum Element {
    Like(Source),
    Exactly(ElementType),
    /// MLIR allows others too, so a given type is left to its verifier.
    Usually(ElementType),
    UsuallyLike(Source),
    Chosen,
}

/// None where the results do not follow from the op.
pub type Outcome = Result<Option<SmallVec<[Inferred; 2]>>>;

pub type Rule = fn(&dyn Node) -> Outcome;

const LIKE_INPUT: Element = Element::Like(Source::Operand(0));

#[inline]
fn one(element: Element, shape: Option<Sizes>) -> Outcome {
    Ok(Some(smallvec![Inferred::Tensor(element, shape)]))
}

#[inline]
fn ranked(element: Element, shape: &[i64]) -> Outcome {
    one(element, Some(Sizes::from_slice(shape)))
}

/// The rule for an op, by its full name.
pub fn rule(name: &str) -> Option<Rule> {
    Some(match name.strip_prefix("tosa.")? {
        "abs" | "bitwise_not" | "ceil" | "clamp" | "clz" | "cos" | "erf" | "exp" | "floor" | "identity"
        | "log" | "logical_not" | "negate" | "reciprocal" | "rsqrt" | "sigmoid" | "sin" | "tanh" => {
            elementwise::unary
        }
        "add"
        | "arithmetic_right_shift"
        | "bitwise_and"
        | "bitwise_or"
        | "bitwise_xor"
        | "intdiv"
        | "logical_and"
        | "logical_left_shift"
        | "logical_or"
        | "logical_right_shift"
        | "logical_xor"
        | "maximum"
        | "minimum"
        | "pow"
        | "sub" => elementwise::binary,
        "equal" | "greater" | "greater_equal" => elementwise::comparison,
        "mul" => elementwise::mul,
        "select" => elementwise::select,
        "cast" => elementwise::cast,
        "table" => elementwise::table,
        "rescale" => rescale::rescale,
        "apply_scale" => rescale::apply_scale,
        "conv2d" => window::conv2d,
        "conv3d" => window::conv3d,
        "depthwise_conv2d" => window::depthwise_conv2d,
        "transpose_conv2d" => window::transpose_conv2d,
        "avg_pool2d" | "max_pool2d" => window::pool2d,
        "matmul" => linear::matmul,
        "fft2d" => linear::fft2d,
        "rfft2d" => linear::rfft2d,
        "argmax" => reduction::argmax,
        "reduce_all" | "reduce_any" | "reduce_max" | "reduce_min" | "reduce_product" | "reduce_sum" => {
            reduction::reduce
        }
        "const" => layout::constant,
        "concat" => layout::concat,
        "pad" => layout::pad,
        "reshape" => layout::reshape,
        "reverse" => layout::reverse,
        "slice" => layout::slice,
        "tile" => layout::tile,
        "transpose" => layout::transpose,
        "gather" => indexing::gather,
        "scatter" => indexing::scatter,
        "resize" => resize::resize,
        "cond_if" => control_flow::cond_if,
        "while_loop" => control_flow::while_loop,
        "cast_from_block_scaled" => block_scaled::cast_from,
        "cast_to_block_scaled" => block_scaled::cast_to,
        "matmul_t_block_scaled" => block_scaled::matmul_t,
        "variable" | "variable_write" | "yield" => |_| Ok(Some(smallvec![])),
        "custom" | "variable_read" => |_| Ok(None),
        other => return shape_arithmetic::rule(other),
    })
}
