//! Weights that are large enough for pages of their own.

use std::fs;

use melior_tosa::ElementType;
use melior_tosa::jit::{Array, Executable};

use crate::proto::Tensor;
use crate::support::{model, node, tensor, value};

#[test]
fn a_large_weight_is_read_whole_or_not_at_all() -> anyhow::Result<()> {
    const ROWS: i32 = 1000;
    const COLUMNS: i32 = 601;
    let bytes: Vec<_> = (0..ROWS * COLUMNS).flat_map(i32::to_le_bytes).collect();
    let shape = [ROWS.into(), COLUMNS.into()];
    let table = Tensor { raw: Some(bytes.into()), ..tensor("table", ElementType::I32, &shape) };
    let nodes = vec![node("Transpose", &["table"], "turned"), node("Gather", &["turned", "x"], "y")];
    let model = model(value("x", ElementType::I32, &["1"]), vec![table], nodes);
    let file = tempfile::NamedTempFile::new()?;
    let context = melior_tosa::context();
    let convert = |bytes: &[u8]| {
        fs::write(file.path(), bytes)?;
        onnx_to_tosa::convert_file(&context, file.path(), &Default::default())
    };

    let executable = Executable::compile(&convert(&model)?.module)?;
    let outputs = executable.run("main", &[Array::new(&[1], vec![COLUMNS - 1])?])?;
    let last_column: Vec<_> = (1..=ROWS).map(|row| row * COLUMNS - 1).collect();
    assert_eq!(outputs[0].as_slice::<i32>()?, last_column);
    assert!(convert(&model[..model.len() / 2]).unwrap_err().to_string().contains("truncated"));
    Ok(())
}

#[test]
fn weights_of_four_bits_stay_packed_and_can_only_be_dequantized() -> anyhow::Result<()> {
    const SIDE: i64 = 512;
    let with = |nodes| {
        let bytes: Vec<_> = (0..SIDE * SIDE / 2).map(|index| (index % 251) as u8).collect();
        let packed = Tensor { raw: Some(bytes.into()), ..tensor("packed", ElementType::I4, &[SIDE, SIDE]) };
        model(
            value("x", ElementType::F32, &[1, SIDE]),
            vec![packed, crate::support::float("scale", &[], 0.5)],
            nodes,
        )
    };
    let model =
        with(vec![node("DequantizeLinear", &["packed", "scale"], "w"), node("MatMul", &["x", "w"], "y")]);
    let (context, size, mut written) = (melior_tosa::context(), model.len(), Vec::new());
    melior_tosa::write_bytecode(
        &onnx_to_tosa::convert_bytes(&context, model, "".as_ref(), &Default::default())?.module,
        &mut written,
    )?;
    assert!(written.len() < size + size / 20, "{} bytes for {size}", written.len());
    let misused = with(vec![node("QuantizeLinear", &["x", "scale", "packed"], "y")]);
    crate::support::assert_says(
        crate::support::convert(&misused, |_| ()),
        &["four bits can only be dequantized"],
    );
    Ok(())
}
