//! Forms of operators that ONNX's own tests leave out.

use melior_tosa::jit::Array;
use rten_onnx::onnx::*;

use crate::support::{convert, float, model, node, output, value};

#[test]
fn a_batch_norm_in_training_mode_uses_the_statistics_of_its_input() -> melior_tosa::Result<()> {
    let mut norm = node("BatchNormalization", &["x", "one", "ten", "ten", "one"], "normal");
    norm.output.extend(["mean".into(), "variance".into()]);
    norm.attribute.push(AttributeProto {
        name: Some("training_mode".into()),
        i: Some(1),
        ..Default::default()
    });
    let constants = || vec![float("one", &[1], 1.0), float("ten", &[1], 10.0)];
    // The input's mean is 3 and its variance 4, and the stored ones move a tenth of the way there.
    for (name, expected) in [("normal", &[9.0, 11.0][..]), ("mean", &[9.3]), ("variance", &[1.3])] {
        let nodes = vec![norm.clone(), node("Identity", &[name], "y")];
        let model = model(value("x", DataType::FLOAT, &["batch", "1"]), constants(), nodes);
        let text = convert(tempfile::tempdir()?.path(), &model, &[]).unwrap();
        let found = output(&text, Array::new(&[2, 1], vec![1.0f32, 5.0])?);
        let rounded: Vec<_> = found.as_slice::<f32>()?.iter().map(|x| (x * 1e3).round() / 1e3).collect();
        assert_eq!(rounded, expected, "{name}");
    }
    Ok(())
}
