//! Writing small models, and converting them.

use std::fs;
use std::path::Path;
use std::process::Command;

use melior_tosa::jit::{Array, Executable};
use rten_onnx::onnx::*;

pub fn value(name: &str, r#type: DataType, sizes: &[&str]) -> ValueInfoProto {
    let dimension = |size: &&str| Dimension {
        dim_value: size.parse().ok(),
        dim_param: size.parse::<i64>().is_err().then(|| size.to_string()),
    };
    let tensor = TypeProtoTensor {
        elem_type: Some(r#type),
        shape: Some(TensorShapeProto { dim: sizes.iter().map(dimension).collect() }),
    };
    ValueInfoProto {
        name: Some(name.into()),
        r#type: Some(TypeProto { tensor_type: Some(tensor), ..Default::default() }),
    }
}

pub fn node(kind: &str, inputs: &[&str], output: &str) -> NodeProto {
    let (input, name) = (inputs.iter().map(|&name| name.into()).collect(), Some(format!("to {output}")));
    NodeProto { op_type: Some(kind.into()), name, input, output: vec![output.into()], ..Default::default() }
}

pub fn integers(name: &str, dims: &[i64], values: &[i64]) -> TensorProto {
    TensorProto {
        name: Some(name.into()),
        dims: dims.into(),
        data_type: Some(DataType::INT64),
        int64_data: values.into(),
        ..Default::default()
    }
}

pub fn model(input: ValueInfoProto, initializer: Vec<TensorProto>, node: Vec<NodeProto>) -> Vec<u8> {
    let output = vec![ValueInfoProto { name: node.last().unwrap().output.first().cloned(), r#type: None }];
    let graph = GraphProto { input: vec![input], output, initializer, node, ..Default::default() };
    let opset_import = vec![OperatorSetIdProto { domain: None, version: Some(17) }];
    ModelProto { ir_version: Some(8), graph: Some(graph), opset_import, ..Default::default() }
        .write_buf()
        .unwrap()
}

/// The module's text, or what was said on stderr.
pub fn convert(folder: &Path, model: &[u8], flags: &[&str]) -> Result<String, String> {
    fs::write(folder.join("model.onnx"), model).unwrap();
    fs::write(folder.join("out.mlir"), "old").unwrap();
    let run = Command::new(env!("CARGO_BIN_EXE_onnx-to-tosa"))
        .current_dir(folder)
        .args(["model.onnx", "-o", "out.mlir"])
        .args(flags)
        .output()
        .unwrap();
    let written = fs::read_to_string(folder.join("out.mlir")).unwrap();
    assert_eq!(run.status.code(), Some(i32::from(written == "old")));
    if run.status.success() { Ok(written) } else { Err(String::from_utf8(run.stderr).unwrap()) }
}

/// The first output of a module's text.
pub fn output(text: &str, input: Array) -> Array {
    let context = melior_tosa::context();
    let executable =
        Executable::compile(&melior_tosa::read_module(&context, text.as_bytes()).unwrap()).unwrap();
    executable.run("main", &[input]).unwrap().remove(0)
}

pub fn run(text: &str, input: Array) -> Vec<i32> {
    output(text, input).as_slice().unwrap().to_vec()
}

#[track_caller]
pub fn assert_says(outcome: Result<String, String>, expected: &[&str]) {
    let message = outcome.unwrap_err();
    assert!(expected.iter().all(|part| message.contains(part)), "{message}");
}

pub fn float(name: &str, dims: &[i64], value: f32) -> TensorProto {
    TensorProto { data_type: Some(DataType::FLOAT), float_data: vec![value], ..integers(name, dims, &[]) }
}
