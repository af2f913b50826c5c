//! Safe calls into MLIR's C API.
//!
//! A melior handle stands for a live MLIR object. The `SAFETY` comments here rest on that, and
//! say only what else a call needs.

#![allow(unsafe_code)]

pub mod attribute;
pub mod bytecode;
pub mod cache;
pub mod context;
pub mod copying;
pub mod creation;
pub mod diagnostics;
pub mod dialects;
pub mod edit;
pub mod elements;
pub mod everything;
pub mod function;
pub mod ir;
pub mod ownership;
pub mod passes;
pub mod resource;
pub mod serial;
mod shim;
pub mod string;
pub mod symbols;
pub mod types;
