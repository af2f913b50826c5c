//! The JIT on modules written as text: known answers, MLIR's miscompiles, and bad input.

use melior_tosa::half::{bf16, f16};
use melior_tosa::jit::{self, Array, Executable};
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
fn what_mlir_miscompiles_is_right() {
    let resize = one_op(
        "resize",
        &["1x1x2x1xi8", "[1, 1, 4, 2]", "[0, -1]", "[0, 1]"],
        "mode = BILINEAR",
        "1x1x4x1xi32",
    );
    assert_eq!(run(&resize, &[array(&[1, 1, 2, 1], &[4i8, 8])]), [16.0, 20.0, 28.0, 32.0]);

    let lowest = [array(&[1, 1, 2, 1], &[f32::NEG_INFINITY; 2])];
    let pool = one_op(
        "max_pool2d",
        &["1x1x2x1xf32"],
        "kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 1, 0>",
        "1x1x2x1xf32",
    );
    assert_eq!(run(&pool, &lowest), [f64::NEG_INFINITY; 2]);
    assert_eq!(
        run(&one_op("reduce_max", &["1x1x2x1xf32"], "axis = 2 : i32", "1x1x1x1xf32"), &lowest),
        [f64::NEG_INFINITY]
    );
    assert_eq!(
        run(
            &one_op("argmax", &["2xf32"], "axis = 0 : i32", "i32"),
            &[array(&[2], &[f32::NEG_INFINITY, f32::MIN])]
        ),
        [1.0]
    );
    assert!(
        run(&one_op("mul", &["1x1x2x1xf32", "0.0 : 1x1x2x1xf32", "0 : 1xi8"], "", "1x1x2x1xf32"), &lowest)[0]
            .is_nan()
    );
    assert!(
        !jit::lower_to_linalg(&parse(&melior_tosa::context(), &pool))
            .unwrap()
            .as_operation()
            .to_string()
            .contains("E+38")
    );

    let window = "acc_type = i32, pad = array<i64: 0, 0, 1, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>";
    let depthwise = one_op(
        "depthwise_conv2d",
        &["1x1x1x1xi8", "3 : 1x1x1x1xi8", "10 : 1xi32", "-2 : 1xi8", "0 : 1xi8"],
        window,
        "1x1x2x1xi32",
    );
    assert_eq!(run(&depthwise, &[array(&[1, 1, 1, 1], &[5i8])]), [10.0, 31.0]);
}

#[test]
fn folders_and_narrow_floats_change_no_result() {
    assert_eq!(run(&one_op("mul", &["100 : 1xi8", "-100 : 1xi8", "0 : 1xi8"], "", "1xi32"), &[]), [-10000.0]);
    assert!(
        run(&one_op("add", &["1xf32", "0.0 : 1xf32"], "", "1xf32"), &[array(&[1], &[-0.0f32])])[0]
            .is_sign_positive()
    );
    let negate = "tosa.negate %v0, %v1, %v2 {} : (tensor<1xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1xi8>";
    let twice = one_op("negate", &["1xi8", "0 : 1xi8", "0 : 1xi8"], "", "1xi8")
        .replace("return %y", &format!("%z = {}\nreturn %z", negate.replace("%v0", "%y")));
    assert_eq!(run(&twice, &[array(&[1], &[i8::MIN])]), [-127.0]);

    let search = one_op("argmax", &["2xf32"], "axis = 0 : i32, nan_mode = IGNORE", "i32");
    assert_eq!(run(&search, &[array(&[2], &[f32::NAN, f32::NEG_INFINITY])]), [1.0]);
    let small = [array(&[1], &[f16::from_f32(-12.0)])];
    assert_eq!(
        run(&one_op("sigmoid", &["1xf16"], "", "1xf16"), &small),
        [f16::from_f64(1.0 / (1.0 + 12f64.exp())).to_f64()]
    );
    assert_eq!(run(&one_op("cast", &["1xf16"], "", "1xbf16"), &small), [-12.0]);

    assert_fails(compile(&one_op("argmax", &["300xf32"], "axis = 0 : i32", "i8")), "must hold i32 or i64");
    assert_fails(
        compile(&one_op(
            "matmul",
            &["1x1x1xf32", "1x1x1xf32", "0.0 : 1xf32", "0.0 : 1xf32"],
            "",
            "1x1x1xi32",
        )),
        "mix floats and integers",
    );
}

#[test]
fn narrow_and_wide_types_keep_their_values() {
    let sum = one_op(
        "matmul",
        &["1x1x4096xf16", "1.0 : 1x4096x1xf16", "0.0 : 1xf16", "0.0 : 1xf16"],
        "",
        "1x1x1xf16",
    );
    assert_eq!(run(&sum, &[array(&[1, 1, 4096], &[f16::ONE; 4096])]), [4096.0]);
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
fn variables_are_copied_and_outlast_a_run() {
    let text = "tosa.variable @total = dense<1> : tensor<2xi32>
        func.func private @add(%a: tensor<2xi32>, %b: tensor<2xi32>) -> tensor<2xi32> {
          %sum = tosa.add %a, %b : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
          return %sum : tensor<2xi32>
        }
        func.func @main(%step: tensor<2xi32>) -> (tensor<2xi32>, tensor<2xi32>) {
          %old = tosa.variable_read @total : tensor<2xi32>
          %sum = call @add(%old, %step) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
          tosa.variable_write @total, %sum : tensor<2xi32>
          %new = tosa.variable_read @total : tensor<2xi32>
          return %old, %new : tensor<2xi32>, tensor<2xi32>
        }";
    let executable = compile(text).unwrap();
    for expected in [[[1.0, 1.0], [11.0, 21.0]], [[11.0, 21.0], [21.0, 41.0]]] {
        assert_eq!(
            executable
                .run("main", &[array(&[2], &[10, 20])])
                .unwrap()
                .iter()
                .map(numbers)
                .collect::<Vec<_>>(),
            expected
        );
    }
    assert!(
        jit::lower_to_llvm(&parse(&melior_tosa::context(), text))
            .unwrap()
            .as_operation()
            .to_string()
            .contains("@__tosa_variable_0(dense<1>")
    );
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
            "custom: there is no lowering for this op (at line 2",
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

#[test]
fn the_lowering_steps_leave_the_module_as_it_was() {
    let context = melior_tosa::context();
    let window = "acc_type = f32, out_pad = array<i64: 0, 0, -1, 1>, stride = array<i64: 2, 2>";
    let module = parse(
        &context,
        &one_op(
            "transpose_conv2d",
            &["?x2x2x1xf32", "1x3x3x1xf32", "1xf32", "0.0 : 1xf32", "0.0 : 1xf32"],
            window,
            "?x5x5x1xf32",
        ),
    );
    let before = module.as_operation().to_string();
    assert!(jit::lower_to_linalg(&module).unwrap().as_operation().to_string().contains("linalg.conv_2d"));
    assert!(
        jit::lower_to_llvm(&module)
            .unwrap()
            .as_operation()
            .to_string()
            .contains("llvm.func @_mlir_ciface_main")
    );
    Executable::compile(&module).unwrap();
    assert_eq!(module.as_operation().to_string(), before);
}
