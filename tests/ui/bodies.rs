use melior_tosa::build::{Body, ModuleBuilder, Value};
use melior_tosa::types::TensorType;

fn a_value_leaves_its_function(module: &mut ModuleBuilder, input: TensorType) {
    let mut kept = None;
    let _ = module.function("main", [("x", input)], &[], |_, [x]| {
        kept = Some(x);
        Ok(vec![x])
    });
}

fn a_value_enters_a_branch<'c, 'b>(body: Body<'c, 'b>, x: Value<'c, 'b>) {
    let _ = body.cond_if().input_list([x]).then_graph(|inner, [y]| Ok(vec![inner.add().input_1(x).input_2(y).append()?]));
}

fn main() {}
