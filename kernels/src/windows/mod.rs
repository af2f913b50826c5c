//! Kernels that slide a window over images: convolutions, matrix products, pools and reductions.
//!
//! Padding is never read or stored: each output visits only the taps that meet the input. Results
//! pass through an elementwise [`Program`](crate::elementwise::Program) while they are in the cache.

mod channelwise;
mod product;
mod slide;
#[cfg(test)]
mod tests;
mod tile;
mod vectors;
mod window;
mod winograd;

pub use channelwise::{Channelwise, Combination};
pub use product::{Matrix, Product, Words};
pub use slide::{Images, Slide};
pub use winograd::Winograd;

/// The columns in each panel of a packed matrix, but for the last.
pub const PANEL: usize = 64;

/// The bytes that a product may read past the end of a packed matrix.
pub const OVERREAD: usize = 128;
