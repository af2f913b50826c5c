use melior_tosa::melior::Context;
use melior_tosa::melior::ir::{Location, Value};
use melior_tosa::ops::{AddOperation, ReverseOperation};

fn mistakes<'c>(context: &'c Context, location: Location<'c>, x: Value<'c, '_>) {
    let _ = AddOperation::builder(context, location).input_1(x).try_build();
    let _ = AddOperation::builder(context, location).input_1(x).input_1(x);
    let _ = AddOperation::builder(context, location).input_1(x).input_2(x).build();
    let _ = ReverseOperation::builder(context, location).input_1(x).try_build();
}

fn main() {}
