//! Models that would give other numbers than ONNX says, were they converted.

use rten_onnx::onnx::*;

use crate::support::{assert_says, convert, float, model, node, value};

#[track_caller]
fn assert_refused(model: &[u8], flags: &[&str], cause: &str) {
    assert_says(convert(tempfile::tempdir().unwrap().path(), model, flags), &[cause]);
}

#[test]
fn statistics_among_the_outputs_mean_training() {
    let mut norm = node("BatchNormalization", &["x", "one", "one", "one", "one"], "y");
    norm.output.extend(["mean".into(), "variance".into()]);
    let model = model(value("x", DataType::FLOAT, &["2", "1"]), vec![float("one", &[1], 1.0)], vec![norm]);
    assert_refused(&model, &[], "training is not supported");
}

#[test]
fn integers_stand_only_for_floats_that_the_model_has_quantized() {
    let with = |last: NodeProto| {
        let nodes = vec![
            node("QuantizeLinear", &["x", "scale"], "levels"),
            node("DequantizeLinear", &["levels", "scale"], "real"),
            last,
        ];
        model(value("x", DataType::FLOAT, &["1"]), vec![float("scale", &[], 0.5)], nodes)
    };
    assert_refused(&with(node("Add", &["real", "x"], "y")), &["--integer"], "uses it before it is quantized");
    assert_refused(
        &with(node("DequantizeLinear", &["levels", "real"], "y")),
        &["--integer"],
        "a run computes",
    );
}
