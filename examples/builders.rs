//! Two functions from the generated builders: an int8 layer, and a loop that calls it three times.

use melior_tosa::{Constant, ElementType::I8, Result, build::ModuleBuilder, types::TensorType};

fn main() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    let image = TensorType::new(I8, &[1, 8, 8, 2])?;
    let weight = Constant::new(&[2, 3, 3, 2], &[[1i8; 18], [-2; 18]].concat())?;

    let layer = module.function("layer", [("image", image.clone())], &["features"], |body, [x]| {
        let conv = body.conv2d().input(x).weight(&weight).bias([10, -20]).input_zp(-3);
        let sums = conv.with_pad([1, 1, 1, 1]).append()?;
        let rescale = body.rescale().input(sums).with_scales(&[0.05, 0.025]).output_zp(-3);
        Ok(vec![rescale.result_element_type(I8).append()?])
    })?;
    module.function("main", [("image", image)], &["features"], |body, [x]| {
        let results = body
            .while_loop()
            .input_list([body.constant(&[], &[3])?, x])
            .cond_graph(|body, [left, _]| Ok(vec![body.greater().input_1(left).input_2(0).append()?]))
            .body_graph(|body, [left, x]| {
                Ok(vec![body.sub().input_1(left).input_2(1).append()?, body.call(&layer, [x])?[0]])
            })
            .append()?;
        Ok(vec![results[1]])
    })?;
    melior_tosa::write_text(&module.finish(), std::io::stdout())
}
