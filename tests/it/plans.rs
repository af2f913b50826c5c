//! How the JIT runs a module: threads, instruction sets, nested bodies, and sizes at the extremes.

use std::thread;

use melior_tosa::half::bf16;
use melior_tosa::jit::{Array, Executable, InstructionSet};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::{ElementType, Graph, Result, sizes};

use crate::jit::{array, compile, one_op, run};
use crate::support::{assert_fails, numbers};

/// Counts the pairs `inner < outer < limit`, and doubles the count whenever `inner` is 1.
pub const NESTED: &str = include_str!("samples/nested.mlir");

/// Small whole numbers, whose sums are exact in any order.
fn whole_numbers(count: i64) -> Vec<f32> {
    (0..count).map(|index| (index * index % 7 - 3) as f32).collect()
}

/// One of each kernel, with sizes that fill no tile evenly.
fn network(context: &Context) -> Result<Module<'_>> {
    let graph = Graph::new(context, "main");
    let weight = |shape: &[i64]| graph.constant(shape, &whole_numbers(shape.iter().product()));
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["batch", 5, 45, 43])?;
    let x = x.conv().weight(&weight(&[70, 5, 3, 3])?).pads(&[1; 4]).call()?.relu()?;
    let x = x.conv().weight(&weight(&[70, 1, 3, 3])?).group(70).pads(&[1; 4]).call()?;
    let x = x.max_pool().kernel_shape(&[3, 3]).strides(&[2, 2]).call()?.matmul(&weight(&[21, 19])?)?;
    let fractions = x.mul(1e-3)?.softmax(1)?;
    let mixed = fractions.conv().weight(&weight(&[20, 70, 3, 3])?.abs()?).call()?;
    graph.to_module(&[&x, &fractions.reduce_sum().axes(&[2, 3]).call()?, &mixed])
}

fn images(batch: i64) -> [Array; 1] {
    [array(&[batch, 5, 45, 43], &whole_numbers(batch * 5 * 45 * 43))]
}

fn results(executable: &Executable, batch: i64) -> Vec<Vec<f64>> {
    executable.run("main", &images(batch)).unwrap().iter().map(numbers).collect()
}

#[test]
fn any_number_of_threads_gives_the_same_bits() -> Result<()> {
    let context = melior_tosa::context();
    let module = network(&context)?;
    let alone = results(&Executable::builder().threads(1).compile(&module)?, 3);
    for threads in [2, 3, 7] {
        assert!(results(&Executable::builder().threads(threads).compile(&module)?, 3) == alone);
    }
    Ok(())
}

#[test]
fn threads_share_an_executable_with_sizes_of_their_own() -> Result<()> {
    let context = melior_tosa::context();
    let module = network(&context)?;
    let (shared, own) = (Executable::compile(&module)?, Executable::compile(&module)?);
    thread::scope(|scope| {
        for batch in [1, 2, 0, 2] {
            let (shared, expected) = (&shared, results(&own, batch));
            scope.spawn(move || (0..4).for_each(|_| assert!(results(shared, batch) == expected)));
        }
    });
    Ok(())
}

#[test]
fn instruction_sets_agree() -> Result<()> {
    let context = melior_tosa::context();
    let module = network(&context)?;
    let usual = results(&Executable::compile(&module)?, 2);
    for set in InstructionSet::available() {
        let found = results(&Executable::builder().instruction_set(set).compile(&module)?, 2);
        assert!(found[0] == usual[0], "{set:?}");
        for (found, usual) in found[1..].concat().iter().zip(usual[1..].concat()) {
            assert!((found - usual).abs() <= 1e-5 * usual.abs(), "{set:?}: {found} is not {usual}");
        }
    }
    Ok(())
}

#[test]
fn the_lowering_of_a_whole_network_gives_the_same_numbers() -> Result<()> {
    let context = melior_tosa::context();
    assert_eq!(crate::lowered::runs_of_both(&network(&context)?, &images(1), 1)[0].len(), 3);
    Ok(())
}

#[test]
fn only_taps_that_meet_the_input_count() {
    let zero = "0.0 : 1xf32";
    let operands = ["1x1x2x1xf32", "[[[[1.0], [2.0], [3.0]]]] : 1x1x3x1xf32", zero, zero, zero];
    let attributes = "acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 2>";
    let spread = one_op("transpose_conv2d", &operands, attributes, "1x1x5x1xf32");
    let infinite = f64::INFINITY;
    let input = array(&[1, 1, 2, 1], &[f32::INFINITY, 1.0]);
    assert_eq!(run(&spread, &[input]), [infinite, infinite, infinite, 2.0, 3.0]);

    let attributes = "acc_type = f32, dilation = array<i64: 1, 1>, \
        pad = array<i64: 1000000, 1000000, 0, 0>, stride = array<i64: 1000000, 1>";
    let operands = ["1x1x1x1xf32", "3.0 : 1x1x1x1xf32", "1.0 : 1xf32", zero, zero];
    let padded = one_op("conv2d", &operands, attributes, "1x3x1x1xf32");
    assert_eq!(run(&padded, &[array(&[1; 4], &[2.0f32])]), [1.0, 7.0, 1.0]);
}

/// A 3x3 convolution of 32 channels on a side of 8, whose weights are its second input.
fn wide_convolution(local_bound: bool) -> String {
    let zero = "0.0 : 1xf32";
    let attributes = format!(
        "acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, \
        local_bound = {local_bound}"
    );
    one_op("conv2d", &["1x10x10x32xf32", "16x3x3x32xf32", zero, zero, zero], &attributes, "1x8x8x16xf32")
}

#[test]
fn a_convolution_errs_by_its_window_alone_and_by_its_products_if_it_asks() {
    // The weights pass the middle pixel on, and one pixel is huge.
    let weights: Vec<_> = (0..16 * 9 * 32).map(|index| f32::from(index % (9 * 32) == 4 * 32)).collect();
    let mut pixels = vec![1.0f32; 100 * 32];
    pixels[(4 * 10 + 4) * 32] = 1e30;
    let inputs = [array(&[1, 10, 10, 32], &pixels), array(&[16, 3, 3, 32], &weights)];
    for local_bound in [false, true] {
        for (index, found) in run(&wide_convolution(local_bound), &inputs).into_iter().enumerate() {
            let (y, x) = (index / 16 / 8, index / 16 % 8);
            let exact = f64::from(pixels[((y + 1) * 10 + x + 1) * 32]);
            let meets_huge = (2..=4).contains(&y) && (2..=4).contains(&x);
            let bound = if meets_huge && !local_bound { 1e30 * f64::from(f32::EPSILON) } else { 0.0 };
            assert!((found - exact).abs() <= bound, "{local_bound}, {y}, {x}: {found} is not {exact}");
        }
    }
}

#[test]
fn a_shift_that_comes_with_the_data_is_checked() {
    let executable = compile(&one_op("mul", &["1xi32", "1xi32", "1xi8"], "", "1xi32")).unwrap();
    let shifted =
        |shift: i8| executable.run("main", &[array(&[1], &[7]), array(&[1], &[3]), array(&[1], &[shift])]);
    assert_fails(shifted(64), "shift");
    assert_fails(shifted(-1), "shift");
    assert_eq!(numbers(&shifted(1).unwrap()[0]), [11.0]);
}

#[test]
fn casts_to_bf16_round_once() {
    // Just above a tie, which a detour through f32 would make of it.
    let (value, above) = ((1 << 30) + (1 << 22) + 1, f64::from((1 << 30) + (1 << 23)));
    assert_eq!(bf16::from_f32(above as f32).to_f64(), above);
    assert_eq!(run(&one_op("cast", &["1xi32"], "", "1xbf16"), &[array(&[1], &[value])]), [above]);
    assert_eq!(run(&one_op("cast", &["1xf64"], "", "1xbf16"), &[array(&[1], &[f64::from(value)])]), [above]);
}

#[test]
fn long_rows_are_resized_as_the_formula_says() {
    let (side, channels) = (5, 64);
    let pixels: Vec<_> =
        (0..2 * side * side * channels).map(|index: i64| (index * index % 251) as i8).collect();
    // Whole factors with borders and with part runs, a factor of 1, one that is uneven, and a halving.
    for [numerator, denominator, offset, border] in
        [[8, 2, -3, 3], [4, 1, 0, 0], [4, 1, 1, -2], [2, 2, 1, 1], [5, 2, 0, 0], [1, 2, 0, 0]]
    {
        let size = ((side - 1) * numerator - offset + border) / denominator + 1;
        let operands: [&str; 4] = [
            &format!("2x{side}x{side}x{channels}xi8"),
            &format!("{:?}", [numerator, denominator].repeat(2)),
            &format!("{:?}", [offset; 2]),
            &format!("{:?}", [border; 2]),
        ];
        let result = format!("2x{size}x{size}x{channels}xi32");
        let module = one_op("resize", &operands, "mode = BILINEAR", &result);
        let taps = |output: i64| {
            let position = output * denominator + offset;
            let (below, rest) = (position.div_euclid(numerator), position.rem_euclid(numerator));
            [(below, numerator - rest), (below + 1, rest)].map(|(at, share)| (at.clamp(0, side - 1), share))
        };
        let expected = (0..2 * size * size * channels).map(|index| {
            let (pixel, channel) = (index / channels, index % channels);
            let mut sum = 0;
            for (y, high) in taps(pixel / size % size) {
                for (x, wide) in taps(pixel % size) {
                    let at = ((pixel / size / size * side + y) * side + x) * channels + channel;
                    sum += i64::from(pixels[at as usize]) * high * wide;
                }
            }
            sum as f64
        });
        let found = run(&module, &[array(&[2, side, side, channels], &pixels)]);
        assert!(found.into_iter().eq(expected), "{numerator}/{denominator} from {offset}");
    }
}

#[test]
fn a_custom_op_runs_the_users_function_among_the_other_steps() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = melior_tosa::build::ModuleBuilder::new(&context);
    let integers = |shape: &[i64]| melior_tosa::types::TensorType::new(ElementType::I32, shape);
    module.function("main", [("x", integers(&[2, 2])?)], &[], |body, [x]| {
        let custom =
            body.custom().with_domain_name("mine").with_operator_name("first").with_implementation_attrs("3");
        let turned = body.transpose().input_1(x).with_perms(&[1, 0]).append()?;
        let first = custom.input_list([turned]).output_list(&[integers(&[3])?]).append()?[0];
        Ok(vec![body.add().input_1(first).input_2(10).append()?])
    })?;
    let (module, input) = (module.finish(), [array(&[2, 2], &[1, 2, 3, 4])]);
    let with = |more: usize| {
        let builder = Executable::builder().custom("mine", "first", move |count, inputs| {
            let count = count.parse::<usize>().unwrap() + more;
            Ok(vec![array(&[count as i64], &inputs[0].as_slice::<i32>()?[..count])])
        });
        builder.compile(&module)?.run("main", &input)
    };
    assert_eq!(numbers(&with(0)?[0]), [11.0, 13.0, 12.0]);
    assert_fails(with(1), "custom: result 0 must be tensor<3xi32>, but the function gives tensor<4xi32>");
    assert_fails(Executable::compile(&module), "\"first\" of \"mine\"");
    Ok(())
}

#[test]
fn another_thread_cancels_an_endless_loop() -> Result<()> {
    use std::sync::atomic::{AtomicBool, Ordering};
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::I32, &[])?;
    let last = graph.while_loop(&[&x], |x| x[0].greater(0), |x| Ok(vec![x[0].abs()?]))?;
    let executable = Executable::compile(&graph.to_module(&[&last[0]])?)?;
    let cancel = AtomicBool::new(false);
    let outcome = thread::scope(|scope| {
        let endless = scope.spawn(|| executable.run_cancellable("main", &[array(&[], &[1])], &cancel));
        thread::sleep(std::time::Duration::from_millis(20));
        cancel.store(true, Ordering::Relaxed);
        endless.join().unwrap()
    });
    assert_eq!(assert_fails(outcome, "cancelled").kind(), melior_tosa::ErrorKind::Cancelled);
    assert_eq!(numbers(&executable.run("main", &[array(&[], &[-4])])?[0]), [-4.0]);
    Ok(())
}
