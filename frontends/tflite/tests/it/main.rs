//! The converter, on small models that are written here.

mod damage;
mod operators;
mod ports;
mod programs;
#[path = "../../../common/tests/table/mod.rs"]
mod table;
mod writer;
