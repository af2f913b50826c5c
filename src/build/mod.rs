//! Whole modules from the generated builders, with nothing from melior.
//!
//! A [`ModuleBuilder`] gives each function a [`Body`]. That has a method for every op, which starts the
//! op's builder. Result types and terminators are inferred, and an error names the caller's line.
//!
//! ```
//! use melior_tosa::{ElementType::F32, build::ModuleBuilder, jit, types::TensorType};
//!
//! let context = melior_tosa::context();
//! let mut module = ModuleBuilder::new(&context);
//! module.function("main", [("x", TensorType::new(F32, &[2, 2])?)], &["sums"], |body, [x]| {
//!     let scaled = body.mul().input_1(x).input_2([1, 10]).append()?;
//!     Ok(vec![body.reduce_sum().input(scaled).with_axis(1).append()?])
//! })?;
//! let input = jit::Array::new(&[2, 2], vec![1.0f32, 2.0, 3.0, 4.0])?;
//! let outputs = jit::Executable::compile(&module.finish())?.run("main", &[input])?;
//! assert_eq!(outputs[0].as_slice::<f32>()?, [21.0, 43.0]);
//! # Ok::<(), melior_tosa::Error>(())
//! ```
//!
//! # Defaults
//!
//! | field | if it is not set |
//! |---|---|
//! | a zero point, `bias`, `pad_const`, the `shift` of `mul`, the `offset` and `border` of `resize` | 0 |
//! | `pad`, `out_pad` | 0 on every side |
//! | `stride`, `dilation` | 1 on every axis |
//! | `acc_type` | `I32` for `I8`, `I48` for a convolution of `I16`, `F16` for 8-bit floats, `F32` for other floats |
//! | `scale32` | true, unless the input is `I48` |
//! | `rounding_mode` of `rescale` | `SingleRound` |
//! | `per_channel` | whether there are several multipliers |
//! | `input_unsigned`, `output_unsigned` | whether that type is `U8` or `U16` |

mod body;
mod builders;
mod constants;
mod defaults;
mod module;
mod operand;
mod pending;
mod recall;
pub(crate) mod results;
mod scale;

pub(crate) use body::append_call;
pub use body::{Body, Value};
pub use builders::*;
pub use module::{Function, ModuleBuilder};
pub use operand::Operand;
pub use scale::multiplier_and_shift;
