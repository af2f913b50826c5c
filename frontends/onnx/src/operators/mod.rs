//! From an operator's name to its tensor calls.

mod layout;
mod maths;
mod quantized;
mod windows;

use anyhow::Result;
use melior_tosa::Tensor;

use crate::node::Node;

type Outputs<'c> = Result<Vec<Tensor<'c>>>;
type Operator = for<'c> fn(&Node<'c, '_>) -> Outputs<'c>;

fn one(tensor: melior_tosa::Result<Tensor<'_>>) -> Outputs<'_> {
    Ok(vec![tensor?])
}

macro_rules! unary {
    ($call:ident) => {
        |node| one(node.input(0)?.$call())
    };
}

macro_rules! binary {
    ($call:ident) => {
        |node| one(node.input(0)?.$call(&node.input(1)?))
    };
}

macro_rules! variadic {
    ($call:ident) => {
        |node| one(node.all_inputs()?[1..].iter().try_fold(node.input(0)?, |result, next| result.$call(next)))
    };
}

macro_rules! reduction {
    ($call:ident) => {
        |node| {
            let keeps_all = node.flag("noop_with_empty_axes").unwrap_or(false);
            let axes = node.list("axes", 1)?.filter(|axes| !axes.is_empty()).or(keeps_all.then(Vec::new));
            one(node
                .input(0)?
                .$call()
                .maybe_axes(axes.as_deref())
                .maybe_keepdims(node.flag("keepdims"))
                .call())
        }
    };
}

pub fn find(name: &str) -> Option<Operator> {
    Some(match name {
        "Abs" => unary!(abs),
        "Add" => binary!(add),
        "And" => binary!(and),
        "ArgMax" => maths::argmax,
        "AveragePool" => windows::average_pool,
        "BatchNormalization" => maths::batch_normalization,
        "Cast" => maths::cast,
        "Ceil" => unary!(ceil),
        "Clip" => maths::clip,
        "Concat" => layout::concat,
        "Constant" => layout::constant,
        "ConstantOfShape" => layout::constant_of_shape,
        "Conv" => |node| Ok(vec![windows::conv(node, [0, 1], node.optional_input(2)?, None)?]),
        "ConvInteger" => |node| Ok(vec![windows::conv(node, [0, 1], None, Some([2, 3]))?]),
        "ConvTranspose" => windows::conv_transpose,
        "Cos" => unary!(cos),
        "DepthToSpace" => layout::depth_to_space,
        "DequantizeLinear" => quantized::dequantize,
        "Div" => binary!(div),
        "Equal" => binary!(equal),
        "Erf" => unary!(erf),
        "Exp" => unary!(exp),
        "Expand" => |node| one(node.input(0)?.expand(&node.required(1)?)),
        "Flatten" => |node| one(node.input(0)?.flatten(node.int("axis").unwrap_or(1))),
        "Floor" => unary!(floor),
        "Gather" => |node| one(node.input(0)?.gather(&node.input(1)?, node.int("axis").unwrap_or(0))),
        "Gelu" => maths::gelu,
        "Gemm" => maths::gemm,
        "GlobalAveragePool" => unary!(global_avg_pool),
        "GlobalMaxPool" => unary!(global_max_pool),
        "Greater" => binary!(greater),
        "GreaterOrEqual" => binary!(greater_or_equal),
        "HardSigmoid" => |node| {
            one(node
                .input(0)?
                .hard_sigmoid(node.float("alpha").unwrap_or(0.2), node.float("beta").unwrap_or(0.5)))
        },
        "HardSwish" => unary!(hard_swish),
        "Identity" => |node| Ok(vec![node.input(0)?]),
        "InstanceNormalization" => maths::instance_normalization,
        "LayerNormalization" => maths::layer_normalization,
        "LeakyRelu" => |node| one(node.input(0)?.leaky_relu(node.float("alpha").unwrap_or(0.01))),
        "Less" => binary!(less),
        "LessOrEqual" => binary!(less_or_equal),
        "Log" => unary!(log),
        "LogSoftmax" => |node| maths::softmax(node, Tensor::log_softmax),
        "MatMul" => binary!(matmul),
        "MatMulInteger" => |node| Ok(vec![quantized::matmul(node, [0, 1], [2, 3])?]),
        "Max" => variadic!(maximum),
        "MaxPool" => windows::max_pool,
        "Min" => variadic!(minimum),
        "Mul" => binary!(mul),
        "Neg" => unary!(neg),
        "Not" => unary!(not),
        "Or" => binary!(or),
        "Pad" => layout::pad,
        "Pow" => binary!(pow),
        "PRelu" => maths::prelu,
        "QLinearConv" => quantized::linear_conv,
        "QLinearMatMul" => quantized::linear_matmul,
        "QuantizeLinear" => quantized::quantize,
        "Reciprocal" => unary!(reciprocal),
        "ReduceMax" => reduction!(reduce_max),
        "ReduceMean" => reduction!(reduce_mean),
        "ReduceMin" => reduction!(reduce_min),
        "ReduceProd" => reduction!(reduce_prod),
        "ReduceSum" => reduction!(reduce_sum),
        "Relu" => unary!(relu),
        "Reshape" => layout::reshape,
        "Resize" => windows::resize,
        "Shape" => layout::shape,
        "Sigmoid" => unary!(sigmoid),
        "Sin" => unary!(sin),
        "Slice" => layout::slice,
        "Softmax" => |node| maths::softmax(node, Tensor::softmax),
        "Split" => layout::split,
        "Sqrt" => unary!(sqrt),
        "Squeeze" => |node| one(node.input(0)?.squeeze(&node.list("axes", 1)?.unwrap_or_default())),
        "Sub" => binary!(sub),
        "Sum" => variadic!(add),
        "Tanh" => unary!(tanh),
        "Tile" => |node| one(node.input(0)?.tile(&node.required(1)?)),
        "Transpose" => layout::transpose,
        "Unsqueeze" => |node| one(node.input(0)?.unsqueeze(&node.list("axes", 1)?.unwrap_or_default())),
        "Where" => |node| one(node.input(0)?.select(&node.input(1)?, node.input(2)?)),
        "Xor" => binary!(xor),
        _ => return None,
    })
}
