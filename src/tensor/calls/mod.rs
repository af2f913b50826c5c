//! The public calls, with one file for each family.

pub mod activation;
pub mod arithmetic;
pub mod cast;
pub mod comparison;
pub mod control_flow;
pub mod conv;
pub mod conv_transpose;
pub mod gather;
pub mod linear;
pub mod maths;
pub mod normalization;
pub mod pad;
pub mod pool;
pub mod quantization;
pub mod range;
pub mod reduction;
pub mod remainder;
pub mod resize;
pub mod sampling;
pub mod shape;
pub mod slice;
pub mod variable;
