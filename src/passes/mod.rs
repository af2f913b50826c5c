//! The library's own changes to whole modules, made with an [`Editor`](crate::edit::Editor).

pub mod calls;
pub mod clean_up;
pub mod exact;
pub mod int64;
pub mod lowering;
pub mod ranges;
pub mod specialize;
mod unroll;
