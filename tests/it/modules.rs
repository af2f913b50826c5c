//! Reading, verifying and validating whole modules.

use melior_tosa::attributes::{Level, Profile};
use melior_tosa::{ErrorKind, Target, read_module, verify};

use crate::support::{assert_fails, parse};

const PAD: &str = r#"// Pads an image.
func.func @main(%x: tensor<1x2x2x1xf32>) -> tensor<1x4x4x1xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %pads = tosa.const_shape {values = dense<[0, 0, 1, 1, 1, 1, 0, 0]> : tensor<8xindex>} : () -> !tosa.shape<8>
  %y = tosa.pad %x, %pads, %zero : (tensor<1x2x2x1xf32>, !tosa.shape<8>, tensor<1xf32>) -> tensor<1x4x4x1xf32>
  return %y : tensor<1x4x4x1xf32>
}
"#;

#[test]
fn files_as_editors_save_them_read_the_same() {
    let context = melior_tosa::context();
    let clean = parse(&context, PAD).as_operation().to_string();
    for variant in [PAD.replace('\n', "\r\n"), format!("\u{feff}{PAD}"), PAD.trim_end().to_owned()] {
        assert_eq!(parse(&context, &variant).as_operation().to_string(), clean);
    }
}

#[test]
fn broken_files_get_a_clear_outcome() {
    let context = melior_tosa::context();
    let read = |bytes: &[u8]| read_module(&context, bytes).map(drop);
    assert_fails(read(b" \n"), "the input is empty");
    assert_fails(read(b"\x89PNG\r\n\x1a\n\0\0"), "neither MLIR bytecode nor UTF-8 text");
    assert_fails(read(&PAD.as_bytes()[..200]), "line 4, column");
    assert_eq!(
        assert_fails(read(format!("#a = {}", "[".repeat(100_000)).as_bytes()), "nest deeper").kind(),
        ErrorKind::Limit
    );
    read(format!("// {0}\nmodule attributes {{a.b = \"\\\"{0}\"}} {{}}", "[".repeat(500)).as_bytes())
        .unwrap();
    read(format!("{}{}", "module {".repeat(128), "}".repeat(128)).as_bytes()).unwrap();

    let mut bytecode = Vec::new();
    melior_tosa::write_bytecode(&parse(&context, PAD), &mut bytecode).unwrap();
    read(&bytecode).unwrap();
    for length in 4..bytecode.len() {
        assert_fails(read(&bytecode[..length]), "the bytecode is truncated");
    }
    let producer = format!("MLIR{}", melior_tosa::MLIR_VERSION);
    let at = bytecode.windows(producer.len()).position(|window| window == producer.as_bytes()).unwrap();
    bytecode[at + 4] = b'9';
    read(&bytecode).unwrap();
    let newer = assert_fails(read(&bytecode[..bytecode.len() - 1]), "MLIR 92.");
    assert!(newer.message().ends_with(&format!("this library has MLIR {}", melior_tosa::MLIR_VERSION)));
    assert!(newer.message().contains("--mlir-print-op-generic"));
    let later = "%0 = tosa.const values(dense<1> : tensor<1xi8>) : () -> tensor<1xi8>";
    assert_fails(read(later.as_bytes()), "the text of a later MLIR; have its tool write generic text");
    for old in [
        r#"%0 = "tosa.const"() <{value = dense<1> : tensor<i8>}> : () -> tensor<i8>"#,
        "%0 = tosa.fully_connected %x, %x, %x : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>",
        "%0 = tosa.reshape %x {new_shape = array<i64: 2>} : (tensor<2xf32>) -> tensor<2xf32>",
        "%0 = tosa.mul %x, %x {shift = 0 : i8} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>",
    ] {
        assert_fails(
            read(format!("func.func @main(%x: tensor<2xf32>) {{\n{old}\nreturn\n}}").as_bytes()),
            "TOSA 0.80",
        );
    }
}

#[test]
fn a_failing_writer_is_an_error() {
    let context = melior_tosa::context();
    let outcome = melior_tosa::write_bytecode(&parse(&context, PAD), &mut [0u8; 8][..]);
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Io);
}

#[test]
fn verify_finds_what_mlir_accepts() {
    let context = melior_tosa::context();
    let sample = include_str!("samples/every_op.mlir");
    for (right, wrong, cause) in [
        ("2x8x5xf32", "2x7x5xf32", "matmul: a has 8 columns, b has 7 rows"),
        ("4x3x3x2xf32", "4x3x3x9xf32", "conv2d: input has 2 channels, weight expects 9"),
        (
            "input_unsigned = false, output_unsigned = false",
            "input_unsigned = true, output_unsigned = true",
            "cannot both be unsigned",
        ),
        ("tensor<8x9xf32>", "tensor<8x8xf32>", "tile: output is 8x8, but the op gives 8x9"),
        ("%x2x3xf32, %zeros, %ones", "%x2x3xf32, %sizes, %ones", "slice: the slice ends at 4 on axis 0"),
        ("{out_pad", "{dilation = array<i64: 2, 2>, out_pad", "has no `dilation`"),
    ] {
        let text = sample.replace(right, wrong);
        assert_fails(read_module(&context, text.as_bytes()).and_then(|module| verify(&module)), cause);
    }
    let short = r#"%0 = "tosa.const"() <{values = dense_resource<w> : tensor<2xf32>}> : () -> tensor<2xf32>
        {-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}"#;
    assert_fails(verify(&parse(&context, short)), "the resource has 4 bytes, and tensor<2xf32> needs 8");
}

#[test]
fn a_target_reports_every_violation_and_changes_nothing() {
    let context = melior_tosa::context();
    let module = parse(&context, PAD);
    let before = module.as_operation().to_string();
    Target::new([Profile::ProFp]).validate(&module).unwrap();
    let error = assert_fails(
        Target::new([Profile::ProInt]).validate(&module),
        "'tosa.pad' op illegal: requires [pro_fp]",
    );
    assert_eq!((error.kind(), error.diagnostics().len()), (ErrorKind::Target, 2), "{error}");
    assert_eq!(module.as_operation().to_string(), before);

    let large = parse(&context, &PAD.replace("2x2", "40000x40000").replace("4x4", "40002x40002"));
    assert_fails(Target::new([Profile::ProFp]).validate(&large), "'tosa.pad' op failed level check");
    Target::new([Profile::ProFp]).level(Level::None).validate(&large).unwrap();
}

#[test]
fn what_crashes_the_parser_or_the_verifier_is_an_error() {
    let context = melior_tosa::context();
    let read = |body: &str| {
        let text = format!(
            r#"func.func @main(%x: tensor<2xf32>, %flag: tensor<1xi1>) {{
                %zero = "tosa.const"() <{{values = dense_resource<z> : tensor<1xf32>}}> : () -> tensor<1xf32>
                %shift = "tosa.const"() <{{values = dense_resource<s> : tensor<1xi8>}}> : () -> tensor<1xi8>
                {body}
                return
            }}"#
        );
        read_module(&context, text.as_bytes()).map(drop)
    };
    let reshape = |values: &str| {
        format!(
            r#"%shape = "tosa.const_shape"() {values} : () -> !tosa.shape<3>
            %y = tosa.reshape %x, %shape : (tensor<2xf32>, !tosa.shape<3>) -> tensor<?x?x?xf32>"#
        )
    };
    let unary = "(tensor<2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2xf32>";
    for (body, cause) in [
        (reshape("{values = dense<[-1, 0, 1]> : tensor<3xindex>}"), "sizes must be positive"),
        (reshape("{values = dense<[-1, 4294967296, 4294967296]> : tensor<3xindex>}"), "sizes must be positive"),
        (reshape("{values = dense<2> : tensor<1xindex>}"), "number of elements"),
        (reshape(""), "requires attribute 'values'"),
        (format!("%y = tosa.negate %x, %zero, %zero : {unary}"), "input1_zp must be a `dense<..>` constant"),
        (
            "%y = tosa.mul %x, %x, %shift : (tensor<2xf32>, tensor<2xf32>, tensor<1xi8>) -> tensor<2xf32>".into(),
            "shift must be a `dense<..>` constant",
        ),
        (
            "%y = tosa.while_loop (%own = %own) : (tensor<1xi1>) -> tensor<1xi1> { tosa.yield %own : tensor<1xi1> }
            do { ^body(%own: tensor<1xi1>): tosa.yield %own : tensor<1xi1> }"
                .into(),
            "%own is used before it is defined",
        ),
    ] {
        assert_eq!(assert_fails(read(&body), cause).kind(), ErrorKind::Parse);
    }
    // MLIR verifies this, so it opens, although it breaks the specification.
    let twice = "%y = tosa.tile %x, %twice : (tensor<2xf32>, !tosa.shape<1>) -> tensor<?xf32>";
    read(&format!(
        "%twice = tosa.const_shape {{values = dense<-1> : tensor<1xindex>}} : () -> !tosa.shape<1>\n{twice}"
    ))
    .unwrap();
}
