//! Choosing and describing the ports of a TOSA module, and a series of runs.

use std::fs;

use crate::support::Folder;

const LAYERS: &str = r#"
func.func @main(%x: tensor<2xf32> {tosa.tensor_name = "x", tosa.alias = "x:0"}) -> tensor<2xf32> {
  %a = tosa.abs %x : (tensor<2xf32>) -> tensor<2xf32> loc("first")
  %b = tosa.add %a, %a : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32> loc("second")
  %c = tosa.exp %b : (tensor<2xf32>) -> tensor<2xf32> loc("third")
  return %c : tensor<2xf32>
}"#;

#[test]
fn layers_keep_their_names_and_can_be_ports() {
    let folder = Folder::with(LAYERS);
    folder.save("x.npy", &[-1f32, 2.0]);
    folder.expect("convert m.mlir -o m.tosa", 0, "");
    folder.expect("convert m.tosa --names -o /dev/stdout", 0, r#"loc("first")"#);
    folder.expect("run m.tosa x:0=x.npy --outputs second,first -o .", 0, "");
    assert_eq!([folder.load("output_0.npy"), folder.load("output_1.npy")], [[2.0, 4.0], [1.0, 2.0]]);
    folder.expect("run m.mlir first=x.npy --inputs first --outputs second -o .", 0, "");
    assert_eq!(folder.load("output_0.npy"), [-2.0, 4.0]);
    folder.expect("inspect m.mlir --outputs fourth", 1, "no tensor or layer \"fourth\"");
}

#[test]
fn text_with_names_keeps_its_weights_and_cut_inputs_come_first() {
    let folder = Folder::with(
        r#"
func.func @main(%x: tensor<1xf32>, %z: tensor<1xf32>) -> tensor<1xf32> {
  %w = "tosa.const"() <{values = dense_resource<w> : tensor<1xf32>}> : () -> tensor<1xf32>
  %a = tosa.abs %x : (tensor<1xf32>) -> tensor<1xf32> loc("a")
  %b = tosa.sub %a, %z : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
  %y = tosa.add %b, %w : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
{-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}"#,
    );
    folder.save("a.npy", &[10f32]);
    folder.save("z.npy", &[3f32]);
    folder.expect("convert m.mlir --names -o n.mlir", 0, "");
    folder.expect("run n.mlir a.npy z.npy --inputs a -o .", 0, "NHWC");
    assert_eq!(folder.load("output_0.npy"), [8.0]);
}

#[test]
fn transposes_that_forget_a_size_are_left_alone() {
    let folder = Folder::with(
        "func.func @main(%x: tensor<2x3xf32>) -> tensor<?x3xf32> {
  %a = tosa.transpose %x {perms = array<i32: 1, 0>} : (tensor<2x3xf32>) -> tensor<3x?xf32>
  %y = tosa.transpose %a {perms = array<i32: 1, 0>} : (tensor<3x?xf32>) -> tensor<?x3xf32>
  return %y : tensor<?x3xf32>
}",
    );
    folder.expect("convert m.mlir --clean-up -o /dev/stdout --names", 0, "-> tensor<?x3xf32> {");
}

#[test]
fn channels_last_removes_the_transposes_around_a_pool() {
    let folder = Folder::with(
        r#"
func.func @main(%x: tensor<?x3x4x6xi8> {tosa.scale = 0.5 : f64, tosa.zero_point = 3 : i32, tosa.size_names = ["n", "", "", ""]}) -> tensor<?x3x2x3xi8> {
  %c = tosa.clamp %x {min_val = 0 : i8, max_val = 9 : i8} : (tensor<?x3x4x6xi8>) -> tensor<?x3x4x6xi8>
  %a = tosa.transpose %c {perms = array<i32: 0, 2, 3, 1>} : (tensor<?x3x4x6xi8>) -> tensor<?x4x6x3xi8>
  %b = tosa.max_pool2d %a {kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>} : (tensor<?x4x6x3xi8>) -> tensor<?x2x3x3xi8>
  %y = tosa.transpose %b {perms = array<i32: 0, 3, 1, 2>} : (tensor<?x2x3x3xi8>) -> tensor<?x3x2x3xi8>
  return %y : tensor<?x3x2x3xi8>
}"#,
    );
    assert!(!folder.expect("inspect m.mlir --channels-last", 0, "tensor<?x2x3x3xi8>").contains("transpose"));
    let printed = folder.expect("inspect m.mlir --channels-last --json", 0, "");
    let input = &serde_json::from_str::<serde_json::Value>(&printed).unwrap()["inputs"][0];
    let wanted = serde_json::json!({"name": null, "alias": null, "type": "i8", "shape": ["n", 4, 6, 3], "scale": 0.5, "zero_point": 3});
    assert_eq!(*input, wanted);
}

#[test]
fn a_folder_of_runs_carries_the_state_along() {
    let folder = Folder::with(
        r#"
tosa.variable @total = dense<0.0> : tensor<1xf32>
func.func @main(%x: tensor<1xf32>) -> tensor<1xf32> {
  %before = tosa.variable_read @total : tensor<1xf32>
  %y = tosa.add %before, %x : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xf32>
  tosa.variable_write @total, %y : tensor<1xf32>
  return %y : tensor<1xf32>
}"#,
    );
    folder.save("runs/2/input_0.npy", &[1f32]);
    folder.save("runs/10/input_0.npy", &[5f32]);
    folder.expect("run m.mlir runs -o out", 0, "");
    assert_eq!([folder.load("out/2/output_0.npy"), folder.load("out/10/output_0.npy")], [[1.0], [6.0]]);
    folder.expect("run m.mlir runs --compare out", 0, "10:");
    fs::create_dir(folder.path("runs/11")).unwrap();
    folder.expect("run m.mlir runs -o out", 1, "in the run 11");
}
