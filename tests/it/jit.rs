//! The JIT on modules written as text: known answers and bad input.

use melior_tosa::half::bf16;
use melior_tosa::jit::{Array, Executable};
use melior_tosa::{Element, ElementType, ErrorKind, Result};

use crate::support::{assert_fails, numbers, parse};

pub fn array<T: Element>(shape: &[i64], values: &[T]) -> Array {
    Array::new(shape, values.to_vec()).unwrap()
}

/// A `main` of one op. An operand is an input's type, `values : type` for a constant, or a shape.
pub fn one_op(name: &str, operands: &[&str], attributes: &str, result: &str) -> String {
    let (mut parameters, mut body, mut types) = (Vec::new(), String::new(), Vec::new());
    for (index, operand) in operands.iter().enumerate() {
        if let Some((values, r#type)) = operand.split_once(" : ") {
            types.push(format!("tensor<{type}>"));
            body += &format!(
                "%v{index} = \"tosa.const\"() {{values = dense<{values}> : tensor<{type}>}} : () -> tensor<{type}>\n"
            );
        } else if operand.starts_with('[') {
            let rank = operand.split(',').count();
            types.push(format!("!tosa.shape<{rank}>"));
            body += &format!(
                "%v{index} = tosa.const_shape {{values = dense<{operand}> : tensor<{rank}xindex>}} : () -> !tosa.shape<{rank}>\n"
            );
        } else {
            types.push(format!("tensor<{operand}>"));
            parameters.push(format!("%v{index}: tensor<{operand}>"));
        }
    }
    let names: Vec<_> = (0..operands.len()).map(|index| format!("%v{index}")).collect();
    let (parameters, names, types) = (parameters.join(", "), names.join(", "), types.join(", "));
    format!(
        "func.func @main({parameters}) -> tensor<{result}> {{\n{body}%y = tosa.{name} {names} {{{attributes}}} : ({types}) -> tensor<{result}>\nreturn %y : tensor<{result}>\n}}"
    )
}

pub fn compile(text: &str) -> Result<Executable> {
    Executable::compile(&parse(&melior_tosa::context(), text))
}

pub fn run(text: &str, inputs: &[Array]) -> Vec<f64> {
    numbers(&compile(text).unwrap().run("main", inputs).unwrap()[0])
}

fn rescale(input: &str, constants: [&str; 3], rounding: &str, unsigned: bool) -> String {
    let attributes = format!(
        "scale32 = true, rounding_mode = {rounding}, per_channel = false, input_unsigned = {unsigned}, output_unsigned = false"
    );
    one_op("rescale", &[input, constants[0], constants[1], constants[2], "0 : 1xi8"], &attributes, "3xi8")
}

#[test]
fn rescale_follows_the_specification() {
    for input in ["3xi8", "3xui8"] {
        let unsigned =
            rescale(input, ["1073741824 : 1xi32", "30 : 1xi8", "-128 : 1xi8"], "SINGLE_ROUND", true);
        let bits = if input == "3xi8" { array(&[3], &[0i8, -56, -1]) } else { array(&[3], &[0u8, 200, 255]) };
        assert_eq!(run(&unsigned, &[bits]), [-128.0, 72.0, 127.0]);
    }
    let beyond_32_bits =
        rescale("3xi32", ["1073741824 : 1xi32", "22 : 1xi8", "0 : 1xi32"], "SINGLE_ROUND", false);
    assert_eq!(run(&beyond_32_bits, &[array(&[3], &[9_000_000, -9_000_000, 0])]), [127.0, -128.0, 0.0]);
    let quarter =
        |rounding| rescale("3xi32", ["1073741824 : 1xi32", "32 : 1xi8", "0 : 1xi32"], rounding, false);
    assert_eq!(run(&quarter("SINGLE_ROUND"), &[array(&[3], &[5, -5, 6])]), [1.0, -1.0, 2.0]);
    assert_eq!(run(&quarter("DOUBLE_ROUND"), &[array(&[3], &[5, -5, 6])]), [2.0, -1.0, 2.0]);
    assert_fails(
        compile(&quarter("INEXACT_ROUND")),
        "rescale: there is no lowering for INEXACT_ROUND (at line 6",
    );
    assert_fails(
        compile(&quarter("SINGLE_ROUND").replace("dense<32>", "dense<1>")),
        "a shift of 1 is outside",
    );
}

#[test]
fn narrow_and_wide_types_keep_their_values() {
    assert_eq!(
        run(
            &one_op("add", &["2xbf16", "0.5 : 1xbf16"], "", "2xbf16"),
            &[array(&[2], &[bf16::ONE, bf16::NEG_ONE])]
        ),
        [1.5, -0.5]
    );
    let wide =
        one_op("matmul", &["1x1x8xi16", "32767 : 1x8x1xi16", "0 : 1xi16", "0 : 1xi16"], "", "1x1x1xi48");
    assert_eq!(run(&wide, &[array(&[1, 1, 8], &[i16::MIN; 8])]), [-8.0 * 32768.0 * 32767.0]);
    let copy = compile(&one_op("identity", &["1xi48"], "", "1xi48")).unwrap();
    assert_eq!(
        copy.run("main", &[array(&[1], &[-5i64]).with_element_type(ElementType::I48).unwrap()]).unwrap()[0]
            .as_slice::<i64>()
            .unwrap(),
        [-5]
    );
    assert_fails(copy.run("main", &[array(&[1], &[1i64 << 50])]), "outside the range of i48");
}

#[test]
fn wrong_calls_say_what_was_expected() {
    let executable = compile(&one_op("add", &["?x2xf32", "?x2xf32"], "", "?x2xf32")).unwrap();
    let rows = |count: i64| array(&[count, 2], &vec![1.0f32; 2 * count as usize]);
    assert_fails(
        executable.run("other", &[]),
        "there is no public function `other`; the module has [\"main\"]",
    );
    assert_fails(executable.run("main", &[rows(1)]), "`main` takes 2 inputs, but 1 are given");
    assert_fails(
        executable.run("main", &[rows(1), array(&[2], &[1.0f32; 2])]),
        "input 1 of `main` must be tensor<?x2xf32>, but is tensor<2xf32>",
    );
    assert_fails(executable.run("main", &[array(&[1, 2], &[1, 2]), rows(1)]), "but is tensor<1x2xi32>");
    assert_fails(
        executable.run("main", &[rows(2), rows(5)]),
        "add: input_1 is 2x2 and input_2 is 5x2, which do not broadcast",
    );
    assert_eq!(executable.run("main", &[rows(0), rows(1)]).unwrap()[0].shape(), [0, 2]);
    assert_eq!(executable.run("main", &[rows(1), rows(5)]).unwrap()[0].shape(), [5, 2]);
}

#[test]
fn bad_data_is_an_error_and_the_executable_goes_on() {
    let divide = compile(&one_op("intdiv", &["1xi32", "1xi32"], "", "1xi32")).unwrap();
    let quotient = |left: i32, right: i32| divide.run("main", &[array(&[1], &[left]), array(&[1], &[right])]);
    assert_eq!(assert_fails(quotient(1, 0), "intdiv: division by zero").kind(), ErrorKind::Runtime);
    assert_fails(quotient(i32::MIN, -1), "intdiv");
    assert_eq!(numbers(&quotient(-7, 2).unwrap()[0]), [-3.0]);

    let gather =
        compile(&one_op("gather", &["[[[5], [6]]] : 1x2x1xi32", "1x1xi32"], "", "1x1x1xi32")).unwrap();
    let scatter =
        compile(&one_op("scatter", &["0 : 1x2x1xi32", "1x1xi32", "9 : 1x1x1xi32"], "", "1x2x1xi32")).unwrap();
    for (executable, expected) in [(gather, vec![6.0]), (scatter, vec![0.0, 9.0])] {
        for index in [2, -1, i32::MAX] {
            assert_fails(executable.run("main", &[array(&[1, 1], &[index])]), "an index is outside 0..2");
        }
        assert_eq!(numbers(&executable.run("main", &[array(&[1, 1], &[1])]).unwrap()[0]), expected);
    }
}

#[test]
fn an_op_with_no_lowering_is_named_at_compile_time() {
    let custom = r#"operator_name = "x", domain_name = "y", implementation_attrs = """#;
    for (text, expected) in [
        (
            one_op("custom", &["?xf32"], custom, "?xf32"),
            "custom: there is no lowering for \"x\" of \"y\"; the JIT takes a function for it through `ExecutableBuilder::custom` (at line 2",
        ),
        (one_op("cast", &["2xf32"], "", "2xf8E5M2"), "cast: there is no lowering for tensor<2xf8E5M2>"),
        (
            one_op("negate", &["2xi8", "1xi8", "1xi8"], "", "2xi8"),
            "negate: there is no lowering for a zero point that is not a constant",
        ),
    ] {
        assert_eq!(assert_fails(compile(&text), expected).kind(), ErrorKind::Unsupported);
    }
    assert_fails(
        compile(&one_op("tile", &["1xf32", "[1099511627776]"], "", "1099511627776xf32")),
        "there is no memory for",
    );
}
