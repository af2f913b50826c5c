//! The forms that MLIR's own lowering gets wrong. Each runs lowered and in the JIT, which must agree.

use melior_tosa::half::f16;
use melior_tosa::jit::{self, Array, Executable};
use melior_tosa::{ElementType, Graph, Result, sizes};

use crate::jit::{array, compile, one_op};
use crate::lowered::runs_of_both;
use crate::support::{assert_fails, parse};

fn run(text: &str, inputs: &[Array]) -> Vec<f64> {
    runs_of_both(&parse(&melior_tosa::context(), text), inputs, 1).remove(0).remove(0)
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
fn half_floats_are_summed_in_32_bits() {
    let operands = ["1x1x4096xf16", "1.0 : 1x4096x1xf16", "0.0 : 1xf16", "0.0 : 1xf16"];
    let sum = one_op("matmul", &operands, "", "1x1x1xf16");
    assert_eq!(run(&sum, &[array(&[1, 1, 4096], &[f16::ONE; 4096])]), [4096.0]);
    let sum = one_op("reduce_sum", &["4096xf16"], "axis = 0 : i32", "1xf16");
    assert_eq!(run(&sum, &[array(&[4096], &[f16::ONE; 4096])]), [4096.0]);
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
    let runs = runs_of_both(&parse(&melior_tosa::context(), text), &[array(&[2], &[10, 20])], 2);
    assert_eq!(runs, [[[1.0, 1.0], [11.0, 21.0]], [[11.0, 21.0], [21.0, 41.0]]]);
}

#[test]
fn bodies_nest_under_conditions_of_rank_1() {
    // The count is 1; 2, 6; 7, 16, 17.
    assert_eq!(run(include_str!("samples/nested.mlir"), &[array(&[1], &[4])]), [17.0]);
}

#[test]
fn a_shape_follows_from_sizes() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["rows", "columns"])?;
    let text = graph
        .to_module(&[&x.reshape_to(&[x.size(1)?, x.size(0)?])?.transpose(&[1, 0])?])?
        .as_operation()
        .to_string();
    let fixed = text.replace("?x?", "2x2");
    assert!(fixed.contains("tosa.dim"), "{fixed}");
    assert_eq!(run(&fixed, &[array(&[2, 2], &[1.0f32, 2.0, 3.0, 4.0])]), [1.0, 3.0, 2.0, 4.0]);
    Ok(())
}

#[test]
fn a_transposed_convolution_spreads_an_infinity_and_no_nan() {
    let window = "acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 2>";
    let operands = ["1x1x2x1xf32", "1.0 : 1x1x3x1xf32", "0.0 : 1xf32", "0.0 : 1xf32", "0.0 : 1xf32"];
    let spread = run(
        &one_op("transpose_conv2d", &operands, window, "1x1x5x1xf32"),
        &[array(&[1, 1, 2, 1], &[f32::INFINITY, 2.0])],
    );
    assert_eq!(spread, [f64::INFINITY, f64::INFINITY, f64::INFINITY, 2.0, 2.0]);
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
