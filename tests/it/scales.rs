//! Quantized values for which no scale is stated: each is close to the real one, or is refused.

use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::quantized::{Origin, Quantization, Quantized, Weight};
use melior_tosa::tensor::{CoordinateMode, Interpolation};
use melior_tosa::{ElementType, Graph, Output, Result, Size, Target, Tensor};

use crate::support::{assert_fails, numbers};

fn i8_levels(scale: f64, zero_point: i32) -> Quantization {
    Quantization::new(ElementType::I8, scale, zero_point).unwrap()
}

fn i16_levels(scale: f64) -> Quantization {
    Quantization::new(ElementType::I16, scale, 0).unwrap()
}

/// The real values that integer ops alone compute from these real values.
fn computed(
    shape: &[i64],
    values: &[f64],
    given: Quantization,
    compute: impl for<'c> FnOnce(&Quantized<'c>) -> Result<Quantized<'c>>,
) -> Result<Vec<f64>> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let sizes: Vec<_> = shape.iter().map(|&size| Size::from(size)).collect();
    let y = compute(&graph.quantized_input("x", given, &sizes, Origin::Levels)?)?;
    let module = graph.to_module_of(&[Output::quantized("y", &y, Origin::Levels)?])?;
    Target::new([Profile::ProInt]).extensions([Extension::Int16]).validate(&module)?;
    let input = given.quantize(&Array::new(shape, values.iter().map(|&value| value as f32).collect())?)?;
    let integers = Executable::compile(&module)?.run("main", &[input])?.remove(0);
    Ok(numbers(&y.quantization()?.dequantize(&integers)?))
}

#[track_caller]
fn assert_within(found: &[f64], expected: impl IntoIterator<Item = f64>, tolerance: f64) {
    let expected: Vec<_> = expected.into_iter().collect();
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * 1.001, "at {index}: {found} is not {expected}");
    }
}

#[test]
fn an_output_gets_as_many_bits_as_it_needs_or_is_refused() -> Result<()> {
    let x = [-1.0, -0.2, 0.0, 0.4, 2.0];
    let exponentials = computed(&[5], &x, i8_levels(0.04, 0), |x| x.map(Tensor::exp))?;
    assert_within(&exponentials, x.map(f64::exp), 0.01);
    assert_fails(computed(&[5], &x, i8_levels(0.2, 0), |x| x.map(Tensor::exp)), "need a scale of their own");
    Ok(())
}

#[test]
fn scores_survive_beside_boxes() -> Result<()> {
    let x = [-3.0, -0.5, 0.0, 1.5];
    let joined = computed(&[4], &x, i8_levels(0.05, 0), |x| {
        Quantized::concat(&[&x.map(|x| x.mul(40.0))?, &x.map(Tensor::sigmoid)?], 0)
    })?;
    assert_within(&joined, x.map(|x| x * 40.0).into_iter().chain(x.map(|x| 1.0 / (1.0 + (-x).exp()))), 0.005);
    Ok(())
}

#[test]
fn a_mean_keeps_its_fraction_into_a_product() -> Result<()> {
    // Each row's mean is a quarter of a step.
    let x: Vec<_> = (0..64).map(|index| f64::from(index % 4 == 0)).collect();
    let product = |scale| {
        computed(&[1, 16, 4], &x, i8_levels(1.0, -3), move |x| {
            let weight = Weight::new(&x.graph().constant(&[1, 16], &[100i8; 16])?, &[0.01], &[0])?;
            let means = x.reduce_mean(&[2])?.reshape_to(&melior_tosa::sizes![1, 16])?;
            means.fully_connected(&weight, None)?.requantize(i8_levels(scale, 0))
        })
    };
    assert_within(&product(0.05)?, [4.0], 0.05);
    assert_fails(product(1e-4), "need scales of their own");
    Ok(())
}

#[test]
fn small_shares_count_in_a_matrix_product() -> Result<()> {
    let rows = computed(&[1, 600], &[1.0; 600], i8_levels(0.01, 0), |x| {
        x.softmax(1, 1.0)?.matmul(&x.transpose(&[1, 0])?)?.requantize(i8_levels(0.04, 0))
    })?;
    assert_within(&rows, [1.0], 0.04);
    Ok(())
}

#[test]
fn the_largest_share_is_that_of_the_largest_logit() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.quantized_input("x", i8_levels(0.01, 0), &melior_tosa::sizes![1, 1000], Origin::Levels)?;
    let shares = x.softmax(1, 1.0)?;
    let classes = [&shares, &x.map(|x| x.mul(1e-3)?.sigmoid())?]
        .map(|scores| scores.ranking(1).unwrap().argmax().axis(1).call().unwrap());
    let logits = (0..1000).map(|index| if index == 777 { 11i8 } else { 10 }).collect();
    let module = graph.to_module(&classes.each_ref())?;
    for class in Executable::compile(&module)?.run("main", &[Array::new(&[1, 1000], logits)?])? {
        assert_eq!(numbers(&class), [777.0]);
    }
    assert_fails(shares.ranking(0), "could change the order");
    Ok(())
}

#[test]
fn a_linear_resize_rounds_only_to_its_result() -> Result<()> {
    let resized = computed(&[1, 1, 1, 2], &[0.0, 1.0], i8_levels(1.0, 5), |x| {
        let resized = x.rearrange(|integers, _| {
            let resize = integers.resize().sizes(&[1, 1, 1, 5]).mode(Interpolation::Linear);
            resize.coordinate_transformation_mode(CoordinateMode::AlignCorners).call()
        });
        resized?.requantize(i8_levels(0.01, 0))
    })?;
    assert_within(&resized, [0.0, 0.25, 0.5, 0.75, 1.0], 1e-6);
    Ok(())
}

#[test]
fn a_bias_that_fills_the_accumulator_keeps_its_sign() -> Result<()> {
    let sums = computed(&[1, 2], &[127.0, 127.0], i8_levels(1.0, 0), |x| {
        let integers = x.graph().constant(&[3, 2], &[127i8, 127, -127, -127, 1, 2])?;
        let bias = x.graph().constant(&[3], &[i32::MAX - 5, i32::MIN + 5, 19])?;
        x.fully_connected(&Weight::new(&integers, &[1.0], &[0])?, Some(&bias))?.requantize(i8_levels(4.0, 0))
    })?;
    assert_eq!(sums, [508.0, -512.0, 400.0]);

    // A channel whose weights were all but 0 has a tiny scale, at which its bias is beyond 32 bits.
    let sums = computed(&[1, 1], &[1.0], i8_levels(0.01, 0), |x| {
        let weight = Weight::new(&x.graph().constant(&[2, 1], &[100i8, 100])?, &[1e-12, 0.01], &[0])?;
        let bias = x.graph().constant(&[2], &[0.7f32, 0.2])?;
        x.fully_connected(&weight, Some(&bias))?.requantize(i8_levels(0.01, 0))
    })?;
    assert_within(&sums, [0.7, 1.2], 1e-6);
    Ok(())
}

#[test]
fn a_16_bit_table_is_within_a_few_steps_at_every_level() -> Result<()> {
    type Call = for<'c> fn(&Tensor<'c>) -> Result<Tensor<'c>>;
    type Function = fn(f64) -> f64;
    let functions: [(Call, Function, f64); 5] = [
        (|x| x.relu()?.sqrt(), |x| x.max(0.0).sqrt(), 1e-4),
        (|x| x.leaky_relu(0.2), |x| x.max(0.2 * x), 1e-5),
        (|x| x.abs()?.add(1e-3)?.log(), |x| (x.abs() + 1e-3).ln(), 3e-4),
        (|x| x.exp(), f64::exp, 1e-3),
        (|x| x.floor(), f64::floor, 3e-4),
    ];
    let step = 1.0 / 4096.0;
    let x: Vec<_> = (-32768..32768).map(|integer| f64::from(integer) * step).collect();
    for (call, function, scale) in functions {
        let taken = i16_levels(scale);
        let found = computed(&[1 << 16], &x, i16_levels(step), |x| x.map(call)?.requantize(taken))?;
        let expected = x.iter().map(|&x| function(x).clamp(-32768.0 * scale, 32767.0 * scale));
        assert_within(&found, expected, 4.5 * scale);
    }
    Ok(())
}

#[test]
fn every_16_bit_convolution_conforms() -> Result<()> {
    fn ones<'c>(x: &Quantized<'c>, shape: &[i64]) -> Result<Weight<'c>> {
        let integers = vec![1i8; shape.iter().product::<i64>() as usize];
        Weight::new(&x.graph().constant(shape, &integers)?, &[1.0], &[0])
    }
    type Call = for<'c> fn(&Quantized<'c>) -> Result<Quantized<'c>>;
    let calls: [(Call, &[f64]); 4] = [
        (|x| x.conv().weight(&ones(x, &[1, 4, 2])?).call(), &[36.0]),
        (|x| x.conv().weight(&ones(x, &[2, 2, 2])?).group(2).call(), &[10.0, 26.0]),
        (|x| x.conv().weight(&ones(x, &[4, 1, 2])?).group(4).call(), &[3.0, 7.0, 11.0, 15.0]),
        (|x| x.conv_transpose().weight(&ones(x, &[4, 1, 2])?).call(), &[16.0, 36.0, 20.0]),
    ];
    let x: Vec<_> = (1..=8).map(f64::from).collect();
    for (call, expected) in calls {
        assert_eq!(
            computed(&[1, 4, 2], &x, i16_levels(0.5), |x| call(x)?.requantize(i16_levels(0.5)))?,
            expected
        );
    }
    Ok(())
}
