//! Models that would give other numbers than ONNX says, were they converted.

use melior_tosa::ElementType;

use crate::support::{assert_says, convert, float, model, node, value};

#[test]
fn statistics_among_the_outputs_mean_training() {
    let mut norm = node("BatchNormalization", &["x", "one", "one", "one", "one"], "y");
    norm.outputs.extend(["mean".into(), "variance".into()]);
    let model = model(value("x", ElementType::F32, &["2", "1"]), vec![float("one", &[1], 1.0)], vec![norm]);
    assert_says(convert(&model, |_| ()), &["training is not supported"]);
}

#[test]
fn integers_stand_only_for_floats_that_the_model_has_quantized() {
    let with = |last| {
        let nodes = vec![
            node("QuantizeLinear", &["x", "scale"], "levels"),
            node("DequantizeLinear", &["levels", "scale"], "real"),
            last,
        ];
        let model = model(value("x", ElementType::F32, &["1"]), vec![float("scale", &[], 0.5)], nodes);
        convert(&model, |options| options.integer = true)
    };
    assert_says(with(node("Add", &["real", "x"], "y")), &["uses this input before it is quantized"]);
}
