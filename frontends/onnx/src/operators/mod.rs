//! From an operator's name to its tensor calls.

mod blocks;
mod control_flow;
mod fused;
mod fused_attention;
mod indexing;
mod language;
pub mod layout;
mod losses;
pub mod maths;
pub mod normalization;
mod packing;
mod quantized;
mod recurrent;
pub mod sampling;
mod sequences;
mod signal;
mod sources;
pub mod windows;

use anyhow::{Context, Result, bail};
use melior_tosa::Tensor;
use melior_tosa::tensor::{Cell, Reduction};

use crate::node::Node;
use crate::proto;
use crate::rewrite::{ONNXRUNTIME, QUANTIZED_BY_ONNXRUNTIME};
use crate::scope::Value;

pub type Outputs<'c> = Result<Vec<Value<'c>>>;
pub type Operator = for<'c> fn(&Node<'c, '_>) -> Outputs<'c>;

fn one(tensor: melior_tosa::Result<Tensor<'_>>) -> Outputs<'_> {
    Ok(vec![tensor?.into()])
}

fn several<'c>(tensors: impl IntoIterator<Item = Tensor<'c>>) -> Outputs<'c> {
    Ok(tensors.into_iter().map(Value::from).collect())
}

/// A call on input 0, with float attributes and their defaults as its arguments.
macro_rules! unary {
    ($call:ident $(, $name:literal = $default:expr)*) => {
        |node| one(node.input(0)?.$call($(node.float_or($name, $default)?),*))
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

/// In order, for a binary search.
const STANDARD: &[(&str, Operator)] = &[
    ("Abs", unary!(abs)),
    ("Acos", unary!(acos)),
    ("Acosh", unary!(acosh)),
    ("Add", binary!(add)),
    ("AffineGrid", sampling::affine_grid),
    ("And", binary!(and)),
    ("ArgMax", maths::argmax),
    ("ArgMin", maths::argmin),
    ("Asin", unary!(asin)),
    ("Asinh", unary!(asinh)),
    ("Atan", unary!(atan)),
    ("Atanh", unary!(atanh)),
    ("Attention", language::attention),
    ("AveragePool", windows::average_pool),
    ("BatchNormalization", normalization::batch),
    ("BitCast", maths::bit_cast),
    ("BitShift", maths::bit_shift),
    ("BitwiseAnd", binary!(and)),
    ("BitwiseNot", unary!(not)),
    ("BitwiseOr", binary!(or)),
    ("BitwiseXor", binary!(xor)),
    ("BlackmanWindow", |node| signal::window(node, &[0.42, -0.5, 0.08])),
    ("Cast", maths::cast),
    ("CastLike", maths::cast_like),
    ("CausalConvWithState", language::causal_conv),
    ("Ceil", unary!(ceil)),
    ("Celu", unary!(celu, "alpha" = 1.0)),
    ("CenterCropPad", layout::center_crop_pad),
    ("Clip", maths::clip),
    ("Col2Im", windows::col2im),
    ("Concat", layout::concat),
    ("ConcatFromSequence", sequences::concat),
    ("Constant", sources::constant),
    ("ConstantOfShape", sources::constant_of_shape),
    ("Conv", |node| several([windows::conv(node, [0, 1], node.optional_input(2), None)?])),
    ("ConvInteger", |node| several([windows::conv(node, [0, 1], None, Some([2, 3]))?])),
    ("ConvTranspose", windows::conv_transpose),
    ("Cos", unary!(cos)),
    ("Cosh", unary!(cosh)),
    ("CumProd", |node| maths::accumulate(node, Reduction::Product)),
    ("CumSum", |node| maths::accumulate(node, Reduction::Sum)),
    ("DFT", signal::dft),
    ("DeformConv", sampling::deform_conv),
    ("DepthToSpace", |node| layout::blocks(node, Tensor::depth_to_space)),
    ("DequantizeLinear", quantized::dequantize),
    ("Det", unary!(determinant)),
    ("Div", binary!(div)),
    ("Dropout", maths::dropout),
    ("DynamicQuantizeLinear", |node| several(<[_; 3]>::from(node.input(0)?.quantize_dynamically()?))),
    ("Einsum", maths::einsum),
    ("Elu", unary!(elu, "alpha" = 1.0)),
    ("Equal", binary!(equal)),
    ("Erf", unary!(erf)),
    ("Exp", unary!(exp)),
    ("Expand", |node| one(node.input(0)?.expand_to(&node.required_sizes(1)?))),
    ("Expm1", unary!(expm1)),
    ("EyeLike", sources::eye_like),
    ("Flatten", |node| one(node.input(0)?.flatten(node.int_or("axis", 1)?))),
    ("Floor", unary!(floor)),
    ("GRU", |node| recurrent::layer(node, Cell::Gru)),
    ("Gather", |node| one(node.input(0)?.gather(&node.input(1)?, node.int_or("axis", 0)?))),
    ("GatherElements", |node| one(node.input(0)?.gather_elements(&node.input(1)?, node.int_or("axis", 0)?))),
    ("GatherND", |node| {
        one(node.input(0)?.gather_nd(&node.input(1)?, node.count("batch_dims")?.unwrap_or(0)))
    }),
    ("GeGLU", |node| language::gated(node, &|gate| maths::gelu(node, gate))),
    ("Gelu", |node| several([maths::gelu(node, &node.input(0)?)?])),
    ("Gemm", maths::gemm),
    ("GlobalAveragePool", unary!(global_avg_pool)),
    ("GlobalLpPool", |node| one(node.input(0)?.lp_pool().p(node.int_or("p", 2)? as f32).call())),
    ("GlobalMaxPool", unary!(global_max_pool)),
    ("Greater", binary!(greater)),
    ("GreaterOrEqual", binary!(greater_or_equal)),
    ("GridSample", sampling::grid_sample),
    ("GroupNormalization", normalization::group),
    ("GroupedMatMul", language::grouped_matmul),
    ("HammingWindow", signal::hamming_window),
    ("HannWindow", |node| signal::window(node, &[0.5, -0.5])),
    ("HardSigmoid", unary!(hard_sigmoid, "alpha" = 0.2, "beta" = 0.5)),
    ("HardSwish", unary!(hard_swish)),
    ("Hardmax", |node| maths::along_axis(node, Tensor::hardmax)),
    ("Identity", |node| Ok(vec![node.required_value(0)?.clone()])),
    ("If", control_flow::choose),
    ("InstanceNormalization", normalization::instance),
    ("IsInf", maths::is_inf),
    ("IsNaN", unary!(is_nan)),
    ("LRN", normalization::local_response),
    ("LSTM", |node| recurrent::layer(node, Cell::Lstm)),
    ("LayerNormalization", normalization::layer),
    ("LeakyRelu", unary!(leaky_relu, "alpha" = 0.01)),
    ("Less", binary!(less)),
    ("LessOrEqual", binary!(less_or_equal)),
    ("LinearAttention", language::linear_attention),
    ("Log", unary!(log)),
    ("Log1p", unary!(log1p)),
    ("LogCumSumExp", |node| {
        one(node.input(0)?.accumulate(Reduction::LogSumExp).maybe_axis(node.int("axis")?).call())
    }),
    ("LogSoftmax", |node| maths::along_axis(node, Tensor::log_softmax)),
    ("Loop", control_flow::repeat),
    ("LpNormalization", normalization::lp),
    ("LpPool", windows::lp_pool),
    ("MatMul", binary!(matmul)),
    ("MatMulInteger", |node| several([quantized::matmul(node, [0, 1], [2, 3])?])),
    ("Max", variadic!(maximum)),
    ("MaxPool", windows::max_pool),
    ("MaxUnpool", windows::max_unpool),
    ("Mean", |node| maths::sum(node, node.proto.inputs.len())),
    ("MeanVarianceNormalization", normalization::mean_variance),
    ("MelWeightMatrix", signal::mel_weight_matrix),
    ("Min", variadic!(minimum)),
    ("Mish", unary!(mish)),
    ("Mod", maths::modulo),
    ("Mul", binary!(mul)),
    ("Neg", unary!(neg)),
    ("NegativeLogLikelihoodLoss", |node| several([losses::likelihood(node, &node.input(0)?)?])),
    ("Not", unary!(not)),
    ("OneHot", indexing::one_hot),
    ("Or", binary!(or)),
    ("PRelu", maths::prelu),
    ("Pack", packing::pack),
    ("Pad", layout::pad),
    ("Pow", binary!(pow)),
    ("QLinearConv", quantized::linear_conv),
    ("QLinearMatMul", quantized::linear_matmul),
    ("QuantizeLinear", quantized::quantize),
    ("RMSNormalization", normalization::root_mean_square),
    ("RNN", |node| recurrent::layer(node, Cell::Rnn)),
    ("Range", sources::range),
    ("Reciprocal", unary!(reciprocal)),
    ("ReduceL1", |node| maths::reduce(node, Reduction::L1)),
    ("ReduceL2", |node| maths::reduce(node, Reduction::L2)),
    ("ReduceLogSum", |node| maths::reduce(node, Reduction::LogSum)),
    ("ReduceLogSumExp", |node| maths::reduce(node, Reduction::LogSumExp)),
    ("ReduceMax", |node| maths::reduce(node, Reduction::Max)),
    ("ReduceMean", |node| maths::reduce(node, Reduction::Mean)),
    ("ReduceMin", |node| maths::reduce(node, Reduction::Min)),
    ("ReduceProd", |node| maths::reduce(node, Reduction::Product)),
    ("ReduceSum", |node| maths::reduce(node, Reduction::Sum)),
    ("ReduceSumSquare", |node| maths::reduce(node, Reduction::SumSquare)),
    ("Relu", unary!(relu)),
    ("Reshape", layout::reshape),
    ("Resize", sampling::resize),
    ("ReverseSequence", indexing::reverse_sequence),
    ("RoiAlign", sampling::roi_align),
    ("RotaryEmbedding", language::rotary_embedding),
    ("Round", unary!(round)),
    ("STFT", signal::stft),
    ("Scan", control_flow::scan),
    ("Scatter", indexing::scatter_elements),
    ("ScatterElements", indexing::scatter_elements),
    ("ScatterND", indexing::scatter_nd),
    ("Selu", unary!(selu, "alpha" = 1.673_263_2, "gamma" = 1.050_701)),
    ("SequenceAt", sequences::at),
    ("SequenceConstruct", sequences::construct),
    ("SequenceLength", sequences::length),
    ("Shape", sources::shape),
    ("Shrink", unary!(shrink, "lambd" = 0.5, "bias" = 0.0)),
    ("Sigmoid", unary!(sigmoid)),
    ("Sign", unary!(sign)),
    ("SimplifiedLayerNormalization", fused::simplified_layer_norm),
    ("Sin", unary!(sin)),
    ("Sinh", unary!(sinh)),
    ("Size", sources::size),
    ("Slice", layout::slice),
    ("Softmax", |node| maths::along_axis(node, Tensor::softmax)),
    ("SoftmaxCrossEntropyLoss", losses::cross_entropy),
    ("Softplus", unary!(softplus)),
    ("Softsign", unary!(softsign)),
    ("SpaceToDepth", |node| layout::blocks(node, Tensor::space_to_depth)),
    ("Split", layout::split),
    ("SplitToSequence", sequences::split),
    ("Sqrt", unary!(sqrt)),
    ("Squeeze", layout::squeeze),
    ("Sub", binary!(sub)),
    ("Sum", |node| maths::sum(node, 1)),
    ("SwiGLU", |node| language::gated(node, &|gate| Ok(gate.swish(node.float_or("alpha", 1.0)?)?))),
    ("Swish", unary!(swish, "alpha" = 1.0)),
    ("Tan", unary!(tan)),
    ("Tanh", unary!(tanh)),
    ("TensorScatter", indexing::tensor_scatter),
    ("ThresholdedRelu", unary!(thresholded_relu, "alpha" = 1.0)),
    ("Tile", |node| one(node.input(0)?.tile_by(&node.required_sizes(1)?))),
    ("TopK", indexing::top_k),
    ("Transpose", layout::transpose),
    ("Trilu", indexing::trilu),
    ("Unpack", packing::unpack),
    ("Unsqueeze", |node| one(node.input(0)?.unsqueeze(&node.list("axes", 1)?.unwrap_or_default()))),
    ("Upsample", sampling::upsample),
    ("Where", |node| one(node.input(0)?.select(&node.input(1)?, node.input(2)?))),
    ("Xor", binary!(xor)),
];

/// Those of onnxruntime's domain, in order too.
const FUSED: &[(&str, Operator)] = &[
    ("Attention", fused_attention::attention),
    ("BiasGelu", |node| fused::activated(node, &Tensor::gelu)),
    ("EmbedLayerNormalization", fused::embed_layer_norm),
    ("FastGelu", |node| fused::activated(node, &Tensor::gelu_tanh)),
    ("FusedMatMul", fused::matmul),
    ("GatherBlockQuantized", blocks::gather),
    ("Gelu", unary!(gelu)),
    ("GroupQueryAttention", fused_attention::group_query_attention),
    ("MatMulNBits", blocks::matmul),
    ("MultiHeadAttention", fused_attention::multi_head_attention),
    ("QAttention", fused_attention::quantized_attention),
    ("QuickGelu", unary!(swish, "alpha" = 1.702)),
    ("RotaryEmbedding", fused_attention::rotary_embedding),
    ("SkipLayerNormalization", |node| fused::skip_layer_norm(node, false)),
    ("SkipSimplifiedLayerNormalization", |node| fused::skip_layer_norm(node, true)),
];

pub fn names() -> Vec<String> {
    let mut foreign: Vec<_> = FUSED.iter().map(|&(name, _)| name).chain(QUANTIZED_BY_ONNXRUNTIME).collect();
    foreign.sort_unstable();
    let foreign = foreign.into_iter().map(|name| format!("{ONNXRUNTIME}.{name}"));
    STANDARD.iter().map(|(name, _)| (*name).to_owned()).chain(foreign).collect()
}

pub fn find(node: &proto::Node) -> Result<Operator> {
    let operators = match node.domain.as_str() {
        ONNXRUNTIME => FUSED,
        domain if proto::is_standard(domain) => STANDARD,
        _ => &[],
    };
    if proto::is_standard(&node.domain)
        && matches!(node.operator.as_str(), "Compress" | "NonMaxSuppression" | "NonZero" | "Unique")
    {
        bail!("the size of its result depends on data, which TOSA cannot express");
    }
    let index = operators.binary_search_by_key(&node.operator.as_str(), |&(own, _)| own).ok();
    Ok(operators[index.context("this operator is not supported")?].1)
}
