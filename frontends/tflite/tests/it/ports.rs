//! Signatures, dynamic sizes, and cuts.

use anyhow::Result;
use melior_tosa::{Port, Signature};
use tflite_to_tosa::Options;

use crate::writer::write_program;

const TWO_SIGNATURES: &str = "
    f32[1,1,2] signature=-1,-1,2 | f32[1,1,2] | f32[1,1,2]
    NEG code=59: 0 -> 1
    ABS code=101: 1 -> 2
    graph: 0 -> 2
    signature encode: sound=0 -> code=2
    i16[2] scale=0.5 | i32[2] scale=0.25
    QUANTIZE code=114: 0 -> 1
    graph: 0 -> 1
    signature decode: code=0 -> sound=1";

/// The signature after a trip through a flatbuffer if that can hold it, and the notes.
fn converted(program: &'static str, set: impl FnOnce(&mut Options)) -> Result<(Signature, String)> {
    let (context, mut options, mut file) = (melior_tosa::context(), Options::default(), Vec::new());
    set(&mut options);
    let mut conversion = tflite_to_tosa::convert(&context, &write_program(program), &options)?;
    if melior_tosa::write_flatbuffer(&conversion.module, &mut file).is_ok() {
        conversion.module = melior_tosa::read_module(&context, &file)?;
    }
    Ok((Signature::of(&conversion.module, "main")?, conversion.notes.join("\n")))
}

fn shown(ports: &[Port]) -> Vec<String> {
    let show = |port: &Port| {
        format!("{} {} {}", port.name().unwrap(), port.alias().unwrap_or("-"), port.tensor_type())
    };
    ports.iter().map(show).collect()
}

#[test]
fn ports_have_the_names_of_the_signature_that_is_taken() -> Result<()> {
    let (first, notes) = converted(TWO_SIGNATURES, |_| {})?;
    assert_eq!(shown(first.inputs()), ["sound tensor_0 tensor<1x?x2xf32>"]);
    assert!(notes.contains(r#""encode", of ["encode", "decode"]"#), "{notes}");
    let (second, notes) = converted(TWO_SIGNATURES, |options| options.signature = Some("decode".into()))?;
    assert_eq!(
        (shown(second.outputs()), notes),
        (vec!["sound tensor_1 tensor<2xi32>".into()], String::new())
    );
    assert_eq!(second.outputs()[0].quantization().map(|own| own.scale()), Some(0.25));
    let unknown = converted(TWO_SIGNATURES, |options| options.signature = Some("other".into())).unwrap_err();
    assert!(unknown.to_string().contains("decode"));
    Ok(())
}

#[test]
fn a_size_is_fixed_by_either_name() -> Result<()> {
    for name in ["sound:1", "tensor_0:1"] {
        let (signature, _) = converted(TWO_SIGNATURES, |options| {
            options.dimensions = vec![(name.into(), 7), ("batch".into(), 3)]
        })?;
        assert_eq!(shown(signature.outputs()), ["code tensor_2 tensor<3x7x2xf32>"]);
    }
    Ok(())
}

#[test]
fn a_cut_leaves_out_what_cannot_be_converted() -> Result<()> {
    let program = "
        f32[2] | f32[2] | f32[2] | f32[2] | f32[2]
        NEG code=59: 0 -> 1
        ABS code=101: 1 -> 2
        CUSTOM code=32 custom=Detections: 2 3 -> 4
        graph: 0 3 -> 4";
    let refusal = converted(program, |_| {}).unwrap_err().to_string();
    assert!(refusal.starts_with("Detections") && refusal.ends_with("--outputs tensor_2"), "{refusal}");
    let cut = |options: &mut Options| {
        (options.inputs, options.outputs) = (vec!["tensor_1".into()], vec!["tensor_2".into()])
    };
    let (signature, _) = converted(program, cut)?;
    assert_eq!(
        [shown(signature.inputs()), shown(signature.outputs())],
        [["tensor_1 - tensor<2xf32>"], ["tensor_2 - tensor<2xf32>"]]
    );
    Ok(())
}

#[test]
fn a_cut_keeps_the_writes_to_the_variables_that_it_reads() -> Result<()> {
    let program = "
        f32[1] | i32[] type=13 | i32[] type=13 | i32[] type=13 | f32[1]
        VAR_HANDLE code=142 options=111 name@1=kept: -> 1
        VAR_HANDLE code=142 options=111 name@1=kept: -> 2
        VAR_HANDLE code=142 options=111 name@1=other: -> 3
        READ_VARIABLE code=143: 1 -> 4
        ASSIGN_VARIABLE code=144: 2 0 ->
        ASSIGN_VARIABLE code=144: 3 0 ->
        graph: 0 -> 4";
    let (context, mut options) = (melior_tosa::context(), Options::default());
    options.outputs = vec!["#4".into()];
    let text = tflite_to_tosa::convert(&context, &write_program(program), &options)?
        .module
        .as_operation()
        .to_string();
    assert!(text.matches("variable_write").count() == 1 && !text.contains("other"), "{text}");
    Ok(())
}
