//! Framework-style calls with ONNX's names, defaults and channels-first layout.
//!
//! ```
//! use melior_tosa::{AutoPad, ElementType, Graph, jit};
//!
//! let context = melior_tosa::context();
//! let graph = Graph::new(&context, "main");
//! let x = graph.input("x", ElementType::F32, &[1, 1, 3])?;
//! let w = graph.constant(&[1, 1, 3], &[1.0f32, 10.0, 100.0])?;
//! let y = x.conv_transpose().weight(&w).strides(&[2]).auto_pad(AutoPad::SameUpper).call()?;
//!
//! let executable = jit::Executable::compile(&graph.to_module(&[&y])?)?;
//! let outputs = executable.run("main", &[jit::Array::new(&[1, 1, 3], vec![1.0f32, 2.0, 3.0])?])?;
//! assert_eq!(outputs[0].as_slice::<f32>()?, [1.0, 10.0, 102.0, 20.0, 203.0, 30.0]);
//! # Ok::<(), melior_tosa::Error>(())
//! ```

mod calls;
pub(crate) mod core;

pub use self::calls::accumulate::TensorAccumulateBuilder;
pub use self::calls::attention::{Attention, TensorAttentionBuilder};
pub(crate) use self::calls::blends::Blends;
pub(crate) use self::calls::conv::Product;
pub use self::calls::conv::TensorConvBuilder;
pub use self::calls::conv_transpose::TensorConvTransposeBuilder;
pub use self::calls::fourier::TensorDftBuilder;
pub use self::calls::grid::{Outside, TensorGridSampleBuilder};
pub use self::calls::linear::{TensorFullyConnectedBuilder, TensorGemmBuilder, TensorMatmulIntegerBuilder};
pub use self::calls::normalization::{
    TensorBatchNormBuilder, TensorGroupNormBuilder, TensorInstanceNormBuilder, TensorLayerNormBuilder,
    TensorLocalResponseNormBuilder, TensorRmsNormBuilder,
};
pub use self::calls::order::{TensorTopKBuilder, TopK};
pub use self::calls::pad::{PadMode, TensorPadBuilder, TensorPadByBuilder};
pub use self::calls::pool::{TensorAvgPoolBuilder, TensorLpPoolBuilder, TensorMaxPoolBuilder};
pub use self::calls::quantization::{TensorDequantizeBuilder, TensorQuantizeBuilder};
pub use self::calls::recurrent::{Activation, Cell, Recurrence, TensorRecurrentBuilder};
pub use self::calls::reduction::{Reduction, TensorArgmaxBuilder, TensorArgminBuilder, TensorReduceBuilder};
pub use self::calls::regions::{TensorDeformConvBuilder, TensorRoiAlignBuilder};
pub use self::calls::rescale::TensorRescaleBuilder;
pub use self::calls::resize::{
    AspectRatioPolicy, CoordinateMode, Interpolation, NearestMode, TensorResizeBuilder,
};
pub use self::calls::scan::Scanned;
pub use self::calls::scatter::{TensorScatterElementsBuilder, TensorScatterNdBuilder};
pub use self::calls::shape::DepthToSpaceMode;
pub use self::calls::slice::{TensorSliceBuilder, TensorSliceByBuilder};
pub use self::calls::taps::{TensorCol2imBuilder, TensorMaxPoolIndicesBuilder};
pub use self::calls::variable::Variable;
pub use self::core::export::Output;
pub use self::core::graph::Graph;
pub use self::core::handle::Tensor;
pub use self::core::operand::Operand;
pub use self::core::size::Size;
pub use self::core::window::{AutoPad, Layout};
pub use crate::passes::int64::Narrowing;

/// Adds an op through its builder. The result has the sizes that some operands broadcast to, as in
/// `emit!([x, y], AddOperation.input_1(x.value()).input_2(y.value()))`, or those that are given, as
/// in `emit!(x => sizes, ..)`. They are worked out only if the result is dynamic.
macro_rules! emit {
    ([$first:expr $(, $other:expr)*], $($rest:tt)*) => {
        $crate::tensor::emit!($first => $crate::Tensor::common_shape(&[&$first $(, &$other)*])?, $($rest)*)
    };
    ($tensor:expr => $sizes:expr, $operation:ident $(.$setter:ident($($argument:expr),*))*) => {{
        let graph = $tensor.graph();
        $crate::ops::$operation::builder(graph.context(), graph.location())$(.$setter($($argument),*))*
            .try_build()
            .and_then(|operation| graph.append_one(operation.into(), &|_| Ok($sizes)))
    }};
}

/// A doctest with a `graph`, and hidden helpers: `f32s(shape, values)` and its kin make tensors
/// whose values only the compiled code sees, `symbolic_f32s(sizes, shape, values)` one whose shape
/// too, and `values(&tensor)` runs it.
macro_rules! example {
    ($($line:literal)*) => {
        concat!("```\n", include_str!("../example_prelude.txt"), $($line, "\n",)* "# Ok::<(), melior_tosa::Error>(())\n```")
    };
}

pub(crate) use {emit, example};
