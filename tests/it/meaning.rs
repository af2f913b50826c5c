//! Modules that MLIR verifies, and that would give other numbers than they say.

use melior_tosa::edit::Editor;
use melior_tosa::jit::{Array, Executable};
use melior_tosa::{Result, Signature, read_module, specialize, verify, write_flatbuffer};

use crate::jit::{array, one_op};
use crate::support::{assert_fails, numbers, parse};

#[test]
fn what_a_back_end_would_misread_is_refused() {
    let context = melior_tosa::context();
    let rescale = ["2xui8", "1073741824 : 1xi32", "30 : 1xi8", "0 : 1xui8", "0 : 1xi16"];
    let flags = "scale32 = true, rounding_mode = SINGLE_ROUND, per_channel = false, \
                 input_unsigned = false, output_unsigned = false";
    let pool = "kernel = array<i64: 2, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, \
                dilation = array<i64: 2, 1>";
    let variable = r#""tosa.variable"() {sym_name = "v", var_shape = dense<2> : tensor<1xindex>, type = i32,
            initial_value = dense<1.0> : tensor<3xf32>} : () -> ()
        func.func @main() -> tensor<2xi32> {
            %y = tosa.variable_read @v : tensor<2xi32>
            return %y : tensor<2xi32>
        }"#;
    for (text, cause) in [
        (one_op("cast", &["2xi8"], "input_unsigned = true", "2xf32"), "has no `input_unsigned`"),
        (one_op("rescale", &rescale, flags, "2xi16"), "`input_unsigned` is false"),
        (one_op("max_pool2d", &["1x3x1x1xf32"], pool, "1x2x1x1xf32"), "has no `dilation`"),
        (variable.to_owned(), "initial value"),
    ] {
        let module = parse(&context, &text);
        assert_fails(verify(&module), cause);
        assert_fails(Executable::compile(&module), cause);
        assert_fails(write_flatbuffer(&module, Vec::new()), cause);
    }
    let unsigned = parse(&context, &one_op("cast", &["2xui8"], "", "2xf32"));
    assert_fails(Executable::compile(&unsigned), "no lowering for ui8");
    assert_fails(write_flatbuffer(&unsigned, Vec::new()), "no lowering for ui8");
}

#[test]
fn a_function_is_one_block_that_returns() -> Result<()> {
    let context = melior_tosa::context();
    let blocks = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
            cf.br ^next
        ^next:
            %y = tosa.abs %x : (tensor<2xf32>) -> tensor<2xf32>
            return %y : tensor<2xf32>
        }";
    let blocks = parse(&context, blocks);
    assert_eq!(Signature::of(&blocks, "main")?.outputs().len(), 1);
    assert_fails(write_flatbuffer(&blocks, Vec::new()), "has 2 blocks");
    let yields = r#"func.func @main() -> tensor<2xf32> { "tosa.yield"() : () -> () }"#;
    assert_fails(verify(&parse(&context, yields)), "ends with `func.return`");
    Ok(())
}

#[test]
fn a_computed_size_of_minus_one_is_not_all_the_rest() -> Result<()> {
    let context = melior_tosa::context();
    let text = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
        %length = tosa.dim %x {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
        %three = tosa.const_shape {values = dense<3> : tensor<1xindex>} : () -> !tosa.shape<1>
        %zero = tosa.const_shape {values = dense<0> : tensor<1xindex>} : () -> !tosa.shape<1>
        %size = tosa.sub_shape %length, %three : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<1>
        %y = tosa.slice %x, %zero, %size : (tensor<?xf32>, !tosa.shape<1>, !tosa.shape<1>) -> tensor<?xf32>
        return %y : tensor<?xf32>
    }";
    let module = parse(&context, text);
    let executable = Executable::compile(&module)?;
    assert_eq!(numbers(&executable.run("main", &[array(&[4], &[5.0f32; 4])])?[0]), [5.0]);
    assert_fails(executable.run("main", &[array(&[2], &[5.0f32; 2])]), "cannot be negative");
    assert_fails(specialize(&module, &[("0:0", 2)]), "cannot be negative");
    Ok(())
}

#[test]
fn a_pool_finds_nothing_in_an_empty_input() -> Result<()> {
    let context = melior_tosa::context();
    let window = "kernel = array<i64: 2, 1>, stride = array<i64: 1, 1>, pad = array<i64: 1, 1, 0, 0>";
    let module = parse(&context, &one_op("max_pool2d", &["1x?x1x1xf32"], window, "1x?x1x1xf32"));
    let empty = Array::new::<f32>(&[1, 0, 1, 1], Vec::new())?;
    assert_fails(Executable::compile(&module)?.run("main", &[empty]), "only padding");
    Ok(())
}

#[test]
fn an_attribute_is_not_lost_behind_an_alias_or_a_slip_of_the_pen() {
    let context = melior_tosa::context();
    let maximum = |attribute: &str| {
        let text = format!(
            r#"#mode = 1 : i32
            func.func @main(%x: tensor<2xf32>) -> tensor<1xf32> {{
                %y = "tosa.reduce_max"(%x) <{{axis = 0 : i32, {attribute}}}> : (tensor<2xf32>) -> tensor<1xf32>
                return %y : tensor<1xf32>
            }}"#
        );
        read_module(&context, text.as_bytes()).map(drop)
    };
    assert_fails(maximum("nan_mode = #mode"), "`nan_mode` must be");
    assert_fails(maximum("nan_mod = #tosa.nan_mode<IGNORE>"), "no attribute `nan_mod`");
    maximum("later_flag = false").unwrap();
}

#[test]
fn aliases_and_calls_do_not_get_around_the_limits() {
    let context = melior_tosa::context();
    let aliases: String = (1..500).map(|index| format!("#a{index} = [#a{}]\n", index - 1)).collect();
    assert_fails(read_module(&context, format!("#a0 = 1\n{aliases}").as_bytes()), "nest deeper");

    let calls_twice = |index: usize| {
        format!(
            "func.func @f{index}() {{ call @f{0}() : () -> ()  call @f{0}() : () -> ()  return }}\n",
            index - 1
        )
    };
    let calls = "func.func @f0() { return }\n".to_owned() + &(1..31).map(calls_twice).collect::<String>();
    assert_fails(specialize(&parse(&context, &calls), &[]), "with its calls inlined");
}

#[test]
fn inferring_types_keeps_calls_valid() -> Result<()> {
    let context = melior_tosa::context();
    let text = "func.func private @inner(%x: tensor<?xf32>, %y: tensor<2xf32>) -> tensor<?xf32> {
            %sum = tosa.add %x, %y : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
            return %sum : tensor<?xf32>
        }
        func.func @main(%x: tensor<2xf32>) -> tensor<?xf32> {
            %size = tosa.abs %x : (tensor<2xf32>) -> tensor<?xf32>
            %y = call @inner(%size, %x) : (tensor<?xf32>, tensor<2xf32>) -> tensor<?xf32>
            return %y : tensor<?xf32>
        }";
    let mut module = parse(&context, text);
    Editor::new(&mut module)?.infer_types()?;
    let outputs = Executable::compile(&module)?.run("main", &[array(&[2], &[-1.0f32, 2.0])])?;
    assert_eq!(numbers(&outputs[0]), [0.0, 4.0]);
    Ok(())
}
