//! The converter, on small models that are written here.

mod integer;
mod models;
mod operators;
#[path = "../../src/proto.rs"]
#[allow(dead_code, reason = "the tests only write these messages")]
mod proto;
mod refusals;
mod support;
#[path = "../../../common/tests/table/mod.rs"]
mod table;
mod weights;
