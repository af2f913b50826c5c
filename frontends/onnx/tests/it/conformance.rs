//! ONNX's node tests through the JIT, which `make conformance CORPUS=..` runs.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::{Constant, ElementType, Graph, Target};
use onnx_to_tosa::{convert, read_model, tensors};
use rten_onnx::onnx::TensorProto;
use rten_onnx::protobuf::{DecodeMessage, ValueReader};

/// These store results that wrap around, where ONNX's text and onnxruntime saturate.
/// `scripts/check_outside_tools.py` holds them to onnxruntime's results instead.
const STORED_WITHOUT_SATURATION: [&str; 4] = [
    "test_qlinearmatmul_2D_int8_float16",
    "test_qlinearmatmul_2D_int8_float32",
    "test_qlinearmatmul_3D_int8_float16",
    "test_qlinearmatmul_3D_int8_float32",
];

/// The inputs that TOSA needs to be constant: shapes, axes, pads, scales and zero points.
fn constant_inputs(operator: &str) -> &'static [usize] {
    match operator {
        "ConstantOfShape" => &[0],
        "Expand" | "Reshape" | "Split" | "Squeeze" | "Tile" | "Unsqueeze" => &[1],
        "Pad" => &[1, 3],
        "Resize" | "Slice" => &[1, 2, 3, 4],
        "ConvInteger" | "MatMulInteger" => &[2, 3],
        "QLinearConv" | "QLinearMatMul" => &[1, 2, 4, 5, 6, 7],
        _ if operator.starts_with("Reduce") => &[1],
        _ => &[],
    }
}

fn converted(constant: Constant, element: ElementType) -> Result<Constant> {
    let context = melior_tosa::context();
    Ok(Graph::new(&context, "convert").constant_from(constant)?.cast(element)?.as_constant().unwrap().clone())
}

/// The inner error is a refusal; the outer one a wrong result.
fn check(case: &Path) -> Result<Result<()>> {
    let stored = |name: &str, index| -> Result<_> {
        let bytes = fs::read(case.join(format!("test_data_set_0/{name}_{index}.pb")))?;
        Ok(TensorProto::decode(ValueReader::from_buf(&bytes))?)
    };
    let (mut model, mut inputs) = (read_model(&case.join("model.onnx"))?, Vec::new());
    let graph = model.graph.as_mut().unwrap();
    for (index, input) in graph.input.iter().enumerate() {
        let is_constant = graph.node.iter().any(|node| {
            constant_inputs(node.op_type.as_ref().unwrap())
                .iter()
                .any(|&position| node.input.get(position) == input.name.as_ref())
        });
        let mut tensor = stored("input", index)?;
        tensor.name = input.name.clone();
        if is_constant { &mut graph.initializer } else { &mut inputs }.push(tensor);
    }
    let (output_count, context) = (graph.output.len(), melior_tosa::context());
    let module = match convert(&context, model, case, &[]) {
        Ok(module) => module,
        Err(refusal) => return Ok(Err(refusal)),
    };
    Target::new([Profile::ProInt, Profile::ProFp])
        .extensions([Extension::Bf16, Extension::Int16])
        .validate(&module)?;
    let narrow = |proto: &TensorProto| {
        let constant = tensors::read(proto, case)?;
        converted(constant.clone(), tensors::narrow_type(constant.element_type()))
    };
    let inputs =
        inputs.iter().map(|input| Ok(Array::try_from(narrow(input)?)?)).collect::<Result<Vec<_>>>()?;
    let outputs = Executable::compile(&module)?.run("main", &inputs)?;
    ensure!(outputs.len() == output_count, "{} outputs", outputs.len());
    for (index, output) in outputs.into_iter().enumerate() {
        let (expected, element) = (narrow(&stored("output", index)?)?, output.element_type());
        ensure!(
            (output.shape(), element) == (expected.shape(), expected.element_type()),
            "{output:?}, not {expected:?}"
        );
        let [found, wanted] = [output.into(), expected]
            .map(|values| converted(values, ElementType::F64).unwrap().to_vec::<f64>().unwrap());
        for (at, (found, wanted)) in found.into_iter().zip(wanted).enumerate() {
            let close = element.is_float()
                && wanted.is_finite()
                && (found - wanted).abs() <= 1e-7 + 1e-3 * wanted.abs();
            ensure!(
                close || found == wanted || found.is_nan() && wanted.is_nan(),
                "output {index} at {at}: {found}, not {wanted}"
            );
        }
    }
    Ok(Ok(()))
}

#[test]
#[ignore = "needs CORPUS"]
fn each_node_test_is_right_or_refused() {
    let corpus = Path::new(&std::env::var("CORPUS").expect("CORPUS names the data")).join("corpus/onnx");
    let mut cases: Vec<_> = fs::read_dir(corpus)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    cases.sort();
    let (mut right, mut failures) = (0, Vec::new());
    for case in &cases {
        let name = case.file_name().unwrap().to_string_lossy();
        let is_pinned = include_str!("refused.txt").lines().any(|line| line == name);
        match check(case) {
            Ok(Ok(())) if is_pinned => failures.push(format!("{name} is right; take it out of refused.txt")),
            Ok(Ok(())) => right += 1,
            Ok(Err(reason)) if is_pinned => {
                println!("refused {name}: {reason:#}")
            }
            Err(error)
                if STORED_WITHOUT_SATURATION.contains(&&*name)
                    && error.to_string().contains(": -128, not") =>
            {
                println!("differs {name}: {error:#}")
            }
            Ok(Err(error)) | Err(error) => failures.push(format!("{name}: {error:#}")),
        }
    }
    println!("onnx: {right} of {} are right", cases.len());
    assert!(failures.is_empty(), "{failures:#?}");
}
