//! Quantized calls against the same calls on floats.

use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::quantized::{Origin, Quantization, Quantized, Weight};
use melior_tosa::tensor::{CoordinateMode, Interpolation, NearestMode};
use melior_tosa::{ElementType, Graph, Output, Result, Size, Target, Tensor, sizes};

use crate::support::{assert_fails, numbers};

const SHAPE: [i64; 4] = [1, 2, 4, 4];

/// Each call on integers, and what it stands for.
fn calls<'c>(
    x: &Quantized<'c>,
    floats: &Tensor<'c>,
) -> Result<Vec<(&'static str, Quantized<'c>, Tensor<'c>)>> {
    let integers: Vec<_> = (0..36).map(|index| (index * 37 % 200 - 100) as i8).collect();
    let integers = x.graph().constant(&[2, 2, 3, 3], &integers)?;
    let weight = Weight::new(&integers, &[0.001, 0.003], &[0])?;
    let filters =
        integers.cast(ElementType::F32)?.mul(x.graph().constant(&[2, 1, 1, 1], &[0.001f32, 0.003])?)?;
    let (other, other_floats) = (x.transpose(&[0, 1, 3, 2])?, floats.transpose(&[0, 1, 3, 2])?);
    Ok(vec![
        (
            "conv",
            x.conv().weight(&weight).pads(&[1; 4]).call()?,
            floats.conv().weight(&filters).pads(&[1; 4]).call()?,
        ),
        ("add", x.add(&other)?, floats.add(&other_floats)?),
        ("sub", x.sub(&other)?, floats.sub(&other_floats)?),
        ("mul", x.mul(&other)?, floats.mul(&other_floats)?),
        ("maximum", x.maximum(&other)?, floats.maximum(&other_floats)?),
        ("matmul", x.matmul(&other)?, floats.matmul(&other_floats)?),
        ("mean", x.reduce_mean(&[2, 3])?, floats.reduce_mean().axes(&[2, 3]).call()?),
        (
            "mean of sums",
            x.reduce_sum(&[1])?.reduce_mean(&[2])?,
            floats.reduce_sum().axes(&[1]).call()?.reduce_mean().axes(&[2]).call()?,
        ),
        (
            "avg_pool",
            x.avg_pool().kernel_shape(&[2, 2]).call()?,
            floats.avg_pool().kernel_shape(&[2, 2]).call()?,
        ),
        ("softmax", x.softmax(-1, 1.0)?, floats.softmax(-1)?),
        ("clamp", x.clamp(-0.5, 0.25)?, floats.clamp(-0.5, 0.25)?),
        ("map", x.map(Tensor::hard_swish)?, floats.hard_swish()?),
    ])
}

#[test]
fn integer_results_are_within_a_level_of_the_real_ones() -> Result<()> {
    for (element, zero_point) in [(ElementType::I8, -20), (ElementType::U8, 108)] {
        let (given, taken) =
            (Quantization::new(element, 0.01, zero_point)?, Quantization::new(element, 0.04, zero_point)?);
        let values = (0..32).map(|index| (index * 53 % 200 - 100) as f32 / 100.0).collect();
        let input = [given.quantize(&Array::new(&SHAPE, values)?)?];

        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let x = graph.quantized_input("x", given, &sizes![1, 2, 4, 4], Origin::Levels)?;
        for (name, integers, floats) in calls(&x, &x.dequantize()?)? {
            let module = graph.to_module_of(&[Output::quantized(
                "y",
                &integers.requantize(taken)?,
                Origin::Levels,
            )?])?;
            Target::new([Profile::ProInt])
                .extensions([Extension::Int16, Extension::Doubleround])
                .validate(&module)?;
            let found = taken.dequantize(&Executable::compile(&module)?.run("main", &input)?.remove(0))?;
            let expected = Executable::compile(&graph.to_module(&[&floats])?)?.run("main", &input)?.remove(0);
            assert_eq!(found.shape(), expected.shape(), "{name}");
            for (found, expected) in numbers(&found).into_iter().zip(numbers(&expected)) {
                assert!((found - expected).abs() <= 0.04, "{name} of {element}: {found} is not {expected}");
            }
        }
    }
    Ok(())
}

/// The integers that `compute` gives for these integers of a vector, with the scales before and after.
fn levels_after(
    sizes: &[Size],
    integers: Vec<i8>,
    [given, taken]: [f64; 2],
    compute: for<'c> fn(&Quantized<'c>) -> Result<Quantized<'c>>,
) -> Result<Vec<f64>> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x =
        graph.quantized_input("x", Quantization::new(ElementType::I8, given, 0)?, sizes, Origin::Levels)?;
    let y = compute(&x)?.requantize(Quantization::new(ElementType::I8, taken, 0)?)?;
    let module = graph.to_module_of(&[Output::quantized("y", &y, Origin::Levels)?])?;
    let input = Array::new(&[integers.len() as i64], integers)?;
    Ok(numbers(&Executable::compile(&module)?.run("main", &[input])?[0]))
}

#[test]
fn steps_without_a_scale_keep_small_values_or_are_refused() -> Result<()> {
    let squares =
        levels_after(&sizes![2], vec![3, 5], [0.1, 0.01], |x| x.map(|x| x.pow(2))?.reduce_mean(&[0]));
    assert_eq!(squares?, [17.0]);
    let exponentials = levels_after(&sizes![2], vec![3, 5], [0.2, 0.1], |x| x.map(Tensor::exp)?.add(x));
    assert_fails(exponentials, "scales of their own");
    let steep = levels_after(&sizes![2], vec![3, 5], [0.2, 0.01], |x| x.mul(x)?.map(Tensor::tanh));
    assert_eq!(steep?, [35.0, 76.0]);
    let masked = levels_after(&sizes![2], vec![3, 5], [0.01, 0.01], |x| {
        x.add(&Quantized::from_floats(&x.graph().constant(&[2], &[0.0f32, -1e9])?)?)
    });
    assert_fails(masked, "scales of their own");
    Ok(())
}

#[test]
fn long_axes_neither_overflow_nor_lose_their_small_terms() -> Result<()> {
    for size in [Size::from(100_003), Size::named("n")] {
        assert_eq!(
            levels_after(&[size], vec![120; 100_003], [0.5, 1.0], |x| x.add(x)?.reduce_mean(&[0]))?,
            [120.0]
        );
    }
    for size in [Size::from(32_000), Size::named("n")] {
        let mut logits = vec![-60; 32_000];
        logits[0] = 52;
        let first = 1.0 / (1.0 + 31_999.0 * (-11.2f64).exp());
        let shares = levels_after(&[size], logits, [0.1, 0.01], |x| x.softmax(0, 1.0))?;
        assert_eq!(shares[0], (100.0 * first).round());
    }
    Ok(())
}

#[test]
fn values_saturate_only_at_the_range_that_is_asked_for() -> Result<()> {
    assert_eq!(levels_after(&sizes![1], vec![20], [0.01, 0.1], |x| x.pad(&sizes![0, 1], 5.0))?, [2.0, 50.0]);
    let tiny = levels_after(&sizes![3], vec![100, 0, -100], [1.0, 1e-8], |x| Ok(x.clone()));
    assert_eq!(tiny?, [127.0, 0.0, -128.0]);
    Ok(())
}

#[test]
fn a_value_that_waits_is_rounded_once_for_all_its_users() -> Result<()> {
    let deep = levels_after(&sizes![2], vec![3, -5], [0.1, 0.2], |x| {
        (0..60).try_fold(x.add(x)?, |y, _| y.maximum(&y))
    });
    assert_eq!(deep?, [3.0, -5.0]);
    Ok(())
}

#[test]
fn each_group_is_rescaled_before_the_groups_are_joined() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let integers = Quantization::new(ElementType::I8, 1.0, 0)?;
    let x = graph.quantized_input("x", integers, &sizes![1, 4, 1, 1], Origin::Levels)?;
    let weight = Weight::new(&graph.constant(&[2, 2, 1, 1], &[1i8, 2, 4, 5])?, &[1.0, 2.0], &[0, 1])?;
    let bias = graph.constant(&[2], &[10.0f32, 20.0])?;
    let y = x.conv().weight(&weight).bias(&bias).group(2).call()?.requantize(integers)?;
    let module = graph.to_module_of(&[Output::quantized("y", &y, Origin::Levels)?])?;
    let text = module.as_operation().to_string();
    assert!(text.lines().any(|line| line.contains("tosa.concat") && !line.contains("xi32")), "{text}");
    let outputs =
        Executable::compile(&module)?.run("main", &[Array::new(&[1, 4, 1, 1], vec![1i8, 2, 3, 4])?])?;
    assert_eq!(numbers(&outputs[0]), [15.0, 70.0]);
    Ok(())
}

#[test]
fn an_image_that_is_only_repeated_is_resized_as_ethos_u55_can() -> Result<()> {
    for (side, mode) in [(2, Interpolation::Nearest), (1, Interpolation::Linear)] {
        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let x = graph.input("x", ElementType::I8, &[1, 1, side, side])?;
        let resize = x.resize().scales(&[1.0, 1.0, 2.0, 2.0]).mode(mode).nearest_mode(NearestMode::Floor);
        let y = resize.coordinate_transformation_mode(CoordinateMode::Asymmetric).call()?;
        let text = graph.to_module(&[&y])?.as_operation().to_string();
        assert!(text.contains("[4, 2, 4, 2]") && text.contains("NEAREST_NEIGHBOR"), "{text}");
    }
    Ok(())
}
