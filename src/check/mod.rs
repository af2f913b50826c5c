//! Inference, verification and targets.

mod hazards;
pub mod infer;
mod meaning;
mod results;
pub mod runnable;
mod subject;
pub mod target;
pub mod verify;
mod walk;
mod wording;

pub use hazards::verify_as_mlir_does;
pub use meaning::{
    computes_sizes, initial_values, refuse_negative_sizes, refuse_unsigned_arithmetic, variables,
};
pub use subject::{Subject, constant_attribute, known_values};
pub use walk::{check_contents, check_detached, check_detached_region, inferred_types};
pub use wording::explained;
