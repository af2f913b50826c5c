//! Quantized calls against the same calls on floats.

use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::quantized::{Quantization, Quantized, Weight};
use melior_tosa::{ElementType, Graph, Output, Result, Target, Tensor, sizes};

use crate::support::numbers;

const SHAPE: [i64; 4] = [1, 2, 4, 4];

/// Each call on levels, and what it stands for.
fn calls<'c>(
    x: &Quantized<'c>,
    floats: &Tensor<'c>,
) -> Result<Vec<(&'static str, Quantized<'c>, Tensor<'c>)>> {
    let levels: Vec<_> = (0..36).map(|index| (index * 37 % 200 - 100) as i8).collect();
    let levels = x.graph().constant(&[2, 2, 3, 3], &levels)?;
    let weight = Weight::new(&levels, &[0.001, 0.003], &[0])?;
    let filters =
        levels.cast(ElementType::F32)?.mul(x.graph().constant(&[2, 1, 1, 1], &[0.001f32, 0.003])?)?;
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
        ("mean", x.mean(&[2, 3])?, floats.reduce_mean().axes(&[2, 3]).call()?),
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
        let x = graph.quantized_input("x", given, &sizes![1, 2, 4, 4], false)?;
        for (name, levels, floats) in calls(&x, &x.dequantize()?)? {
            let module = graph.to_module_of(&[Output::quantized("y", &levels.requantize(taken)?, false)?])?;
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
