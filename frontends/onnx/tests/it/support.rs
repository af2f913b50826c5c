//! Writing small models, and converting them.

use std::path::Path;

use melior_tosa::ElementType;
use melior_tosa::jit::{Array, Executable};
use onnx_to_tosa::Options;
use prost::Message;

use crate::proto::{self, Declaration, Dimension, Graph, Node, Opset, Tensor};

pub fn type_code(element: ElementType) -> i32 {
    use ElementType::*;
    let codes = [(F32, 1), (U8, 2), (I8, 3), (I16, 5), (I32, 6), (I64, 7), (Bool, 9), (F16, 10), (I4, 22)];
    codes.iter().find(|(own, _)| *own == element).unwrap().1
}

/// A size is a number or a name.
pub fn value(name: &str, element: ElementType, sizes: &[impl ToString]) -> Declaration {
    let dimension = |size: String| match size.parse() {
        Ok(size) => Dimension { size: Some(size), name: String::new() },
        Err(_) => Dimension { size: None, name: size },
    };
    let shape = proto::Shape { dimensions: sizes.iter().map(ToString::to_string).map(dimension).collect() };
    declaration(name, element, Some(shape))
}

pub fn declaration(name: &str, element: ElementType, shape: Option<proto::Shape>) -> Declaration {
    let tensor = Some(proto::TensorType { element: type_code(element), shape });
    Declaration { name: name.into(), r#type: proto::Type { tensor } }
}

pub fn node(operator: &str, inputs: &[&str], output: &str) -> Node {
    Node {
        operator: operator.into(),
        name: format!("to {output}"),
        inputs: inputs.iter().map(|&name| name.into()).collect(),
        outputs: vec![output.into()],
        ..Default::default()
    }
}

pub fn tensor(name: &str, element: ElementType, shape: &[i64]) -> Tensor {
    Tensor { name: name.into(), element: type_code(element), shape: shape.into(), ..Default::default() }
}

pub fn integers(name: &str, shape: &[i64], values: &[i64]) -> Tensor {
    Tensor { int64s: values.into(), ..tensor(name, ElementType::I64, shape) }
}

pub fn float(name: &str, shape: &[i64], value: f32) -> Tensor {
    Tensor { floats: vec![value], ..tensor(name, ElementType::F32, shape) }
}

/// Its output is the first of its last node.
pub fn model(input: Declaration, initializers: Vec<Tensor>, nodes: Vec<Node>) -> Vec<u8> {
    let outputs = vec![Declaration { name: nodes.last().unwrap().outputs[0].clone(), ..Default::default() }];
    encoded(Graph { inputs: vec![input], outputs, initializers, nodes, ..Default::default() })
}

pub fn encoded(graph: Graph) -> Vec<u8> {
    let opsets = vec![Opset { domain: String::new(), version: 17 }];
    proto::Model { graph: Some(graph), opsets, functions: Vec::new() }.encode_to_vec()
}

/// The module's text, or the error's.
pub fn convert(model: &[u8], set: impl FnOnce(&mut Options)) -> Result<String, String> {
    convert_in(Path::new(""), model, set)
}

pub fn convert_in(folder: &Path, model: &[u8], set: impl FnOnce(&mut Options)) -> Result<String, String> {
    let (context, mut options) = (melior_tosa::context(), Options::default());
    set(&mut options);
    let conversion = onnx_to_tosa::convert_bytes(&context, model.to_vec(), folder, &options);
    conversion
        .map(|conversion| conversion.module.as_operation().to_string())
        .map_err(|error| format!("{error:#}"))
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
