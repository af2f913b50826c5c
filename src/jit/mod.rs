//! Runs a TOSA module on this CPU.
//!
//! ```
//! use melior_tosa::jit::{Array, Executable};
//!
//! let context = melior_tosa::context();
//! let module = melior_tosa::read_module(&context, b"
//!     func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
//!       %y = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
//!       return %y : tensor<?xf32>
//!     }")?;
//! let executable = Executable::compile(&module)?;
//! let outputs = executable.run("main", &[Array::new(&[2], vec![-1.0f32, 2.0])?])?;
//! assert_eq!(outputs[0].as_slice::<f32>()?, [1.0, 2.0]);
//! # Ok::<(), melior_tosa::Error>(())
//! ```

mod array;
mod builder;
mod custom;
mod executable;
mod inputs;
mod plan;
mod program;
#[allow(unsafe_code)]
mod runtime;
mod weights;

pub use array::Array;
pub use builder::{ExecutableBuilder, InstructionSet};
pub use executable::Executable;

pub use crate::passes::lowering::{lower_to_linalg, lower_to_llvm};
