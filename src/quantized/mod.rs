//! Real numbers that are held as integers, for back ends that have no floats.
//!
//! A [`Quantizer`] makes such a module of a float one, and so does [`to_integers`] where that states its
//! scales. A frontend can also compute with [`Quantized`] values itself.
//!
//! State the scales and zero points, and the calls work out the multipliers and shifts. A call
//! defers its rounding until [`Quantized::requantize`], so that its result is rounded once, to its own scale.
//!
//! ```
//! use melior_tosa::quantized::{Origin, Quantization, Weight};
//! use melior_tosa::{ElementType, Graph, Output, Target, attributes::Profile, jit, sizes};
//!
//! let context = melior_tosa::context();
//! let graph = Graph::new(&context, "main");
//! let tenths = Quantization::new(ElementType::I8, 0.1, -28)?;
//! let x = graph.quantized_input("x", tenths, &sizes![1, 2], Origin::Levels)?;
//! let weight = Weight::new(&graph.constant(&[2, 2], &[2i8, 4, -1, 1])?, &[0.5, 1.0], &[0])?;
//! let bias = graph.constant(&[2], &[0.25f32, -5.0])?;
//! let y = x.fully_connected(&weight, Some(&bias))?.clamp(0.0, 6.0)?.requantize(tenths)?;
//! let y = y.map(|x| x.sqrt())?.requantize(Quantization::new(ElementType::U8, 0.01, 0)?)?;
//!
//! let module = graph.to_module_of(&[Output::quantized("y", &y, Origin::Levels)?])?;
//! Target::new([Profile::ProInt]).validate(&module)?;
//! let input = tenths.quantize(&jit::Array::new(&[1, 2], vec![0.7f32, 1.5])?)?;
//! let outputs = jit::Executable::compile(&module)?.run("main", &[input])?;
//! assert_eq!(outputs[0].as_slice::<u8>()?, [200, 0]);
//! # Ok::<(), melior_tosa::Error>(())
//! ```

mod accuracy;
mod arithmetic;
mod arrays;
mod bits;
mod choices;
mod layout;
mod lookup;
mod means;
mod norm;
mod pass;
mod ports;
mod products;
mod quantization;
mod scaling;
mod softmax;
mod sums;
mod table;
mod value;

pub use means::QuantizedAvgPoolBuilder;
pub use pass::{
    Bits, Calibration, LayerReport, OutputReport, QuantizedModule, Quantizer, Report, to_integers,
};
pub use ports::Origin;
pub use products::{QuantizedConvBuilder, QuantizedConvTransposeBuilder, Weight};
pub use quantization::Quantization;
pub use value::Quantized;
