//! Plain descriptions of TOSA's types.
//!
//! ```
//! use melior_tosa::types::{DYNAMIC, ElementType, ShapeType, TensorType};
//!
//! let context = melior_tosa::context();
//! let images = TensorType::new(ElementType::F32, &[DYNAMIC, 8, 8, 3])?;
//! assert_eq!(images.to_type(&context).to_string(), "tensor<?x8x8x3xf32>");
//! assert_eq!(TensorType::try_from(images.to_type(&context))?, images);
//! assert_eq!(ShapeType::new(4)?.to_type(&context).to_string(), "!tosa.shape<4>");
//! # Ok::<(), melior_tosa::Error>(())
//! ```

mod element;
pub(crate) mod signature;
pub(crate) mod sizes;
mod tensor;

pub use element::{Element, ElementType};
pub use tensor::{ShapeType, TensorType};

/// The size of a dimension that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;
