use melior_tosa::build::{Body, Value};

fn mistakes<'c, 'b>(body: Body<'c, 'b>, x: Value<'c, 'b>) {
    let _ = body.add().input_1(x).append();
    let _ = body.rescale().input(x).shift(30).with_scales(&[0.5]);
    let _ = body.while_loop().cond_graph(|_, [x]| Ok(vec![x]));
}

fn main() {}
