//! What a `Target` and the reader refuse beyond MLIR's own checks.

use melior_tosa::attributes::Profile;
use melior_tosa::{Target, read_module};

use crate::jit::one_op;
use crate::support::{assert_fails, parse};

#[test]
fn a_target_refuses_what_the_specification_forbids() {
    let (context, target) = (melior_tosa::context(), Target::new([Profile::ProInt, Profile::ProFp]));
    let foreign = one_op("add", &["2xi32", "2xi32"], "", "2xi32").replace("tosa.add", "\"arith.addi\"(");
    let gather = ["1x2x1xf32", "2 : 1x1xi32"];
    for (text, cause) in [
        (one_op("reshape", &["2x3xf32", "[-1]"], "", "6xf32"), "a size of -1"),
        (one_op("abs", &["2xf32"], "nan_mood = 1", "2xf32"), "has no attribute \"nan_mood\""),
        (foreign.replace(" {} :", ") :"), "'arith.addi' op is not TOSA"),
        (one_op("intdiv", &["2xi32", "[1, 0] : 2xi32"], "", "2xi32"), "divides by 0"),
        (one_op("logical_left_shift", &["2xi8", "8 : 2xi8"], "", "2xi8"), "a shift of 8"),
        (one_op("gather", &gather, "", "1x1x1xf32"), "an index of 2"),
        (one_op("pow", &["-1.0 : 2xf32", "2xf32"], "", "2xf32"), "negative"),
    ] {
        assert_fails(target.validate(&parse(&context, &text)), cause);
    }
}

#[test]
fn an_attribute_of_the_wrong_kind_is_not_dropped() {
    let context = melior_tosa::context();
    for (attribute, cause) in [("nan_mode = \"IGNORE\"", "IGNORE"), ("nan_mode = 2", "nan_mode")] {
        let text = one_op("maximum", &["2xf32", "2xf32"], attribute, "2xf32");
        assert_fails(read_module(&context, text.as_bytes()), cause);
    }
    let text = one_op("reduce_sum", &["2xf32"], "axis = 0.5", "1xf32");
    assert!(!assert_fails(read_module(&context, text.as_bytes()), "axis").to_string().contains("missing"));
}

#[test]
fn each_of_several_like_ops_is_reported_at_its_own_line() {
    let context = melior_tosa::context();
    let add = |name: &str, input: &str, element: &str| {
        let own = format!("tensor<2x{element}>");
        format!("%{name} = tosa.add %{input}, %{input} : ({own}, {own}) -> {own}\n")
    };
    let body = [add("a", "x", "i8"), add("b", "y", "i32"), add("c", "a", "i8"), add("d", "c", "i8")].concat();
    let text = format!("func.func @main(%x: tensor<2xi8>, %y: tensor<2xi32>) {{\n{body}return }}");
    let error = assert_fails(Target::new([Profile::ProInt]).validate(&parse(&context, &text)), "tosa.add");
    let lines: Vec<_> = error.diagnostics().iter().map(|line| line.split(',').next().unwrap()).collect();
    assert_eq!(lines, ["line 2", "line 4", "line 5"]);
}

#[test]
fn the_size_of_an_int64_tensor_needs_both_extensions_and_no_more() -> melior_tosa::Result<()> {
    use melior_tosa::attributes::Extension::{Int64, Shape};
    let context = melior_tosa::context();
    let text = "func.func @main(%x: tensor<2xi64>) {
        %size = tosa.dim %x {axis = 0 : i32} : (tensor<2xi64>) -> !tosa.shape<1>
        return
    }";
    let validate = |extensions: &[_]| {
        let target = Target::new([Profile::ProInt]).extensions(extensions.iter().copied());
        target.with_version_of_extensions().validate(&parse(&context, text))
    };
    assert_fails(validate(&[Shape]), "int64");
    validate(&[Shape, Int64])
}
