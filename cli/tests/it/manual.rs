//! The manual's lists of operators are those of the code.

fn listed(page: &str) -> Vec<&str> {
    let list = page.trim_end().rsplit("\n\n").next().unwrap();
    list.trim_end_matches('.').split(',').map(str::trim).collect()
}

#[test]
fn the_manual_lists_every_operator() {
    assert_eq!(listed(include_str!("../../../docs/onnx.md")), onnx_to_tosa::operators());
    assert_eq!(listed(include_str!("../../../docs/tflite.md")), tflite_to_tosa::operators());
}
