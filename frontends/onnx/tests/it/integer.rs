//! `--integer`, on models that are written here.

use melior_tosa::ElementType;
use melior_tosa::jit::Array;

use crate::support::{convert, float, model, node, output, value};

#[test]
fn levels_pass_through_a_transpose_and_a_batch_norm() -> melior_tosa::Result<()> {
    let constants = vec![
        float("step", &[], 0.5),
        float("scale", &[1], 3.0),
        float("bias", &[1], 10.0),
        float("mean", &[1], 2.0),
        float("variance", &[1], 4.0),
    ];
    let nodes = vec![
        node("QuantizeLinear", &["x", "step"], "row"),
        node("Transpose", &["row"], "column"),
        node("DequantizeLinear", &["column", "step"], "real"),
        node("BatchNormalization", &["real", "scale", "bias", "mean", "variance"], "normal"),
        node("QuantizeLinear", &["normal", "step"], "y"),
    ];
    let model = model(value("x", ElementType::F32, &["1", "3"]), constants, nodes);
    let text = convert(&model, |options| options.integer = true).unwrap();
    assert!(!text.contains("xf32"), "{text}");
    let integers = output(&text, Array::new(&[1, 3], vec![0u8, 4, 100])?);
    assert_eq!(integers.as_slice::<u8>()?, [14, 20, 164]);
    Ok(())
}
