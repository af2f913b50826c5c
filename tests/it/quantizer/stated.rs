//! Modules that state their scales.

use melior_tosa::quantized::{Quantizer, to_integers};
use melior_tosa::tensor::Cell;
use melior_tosa::{ElementType, Graph, Result, Signature, Tensor};

use super::{count_of, require_integer, run, sample, weight};
use crate::support::{assert_fails, parse};

type Build = for<'c> fn(&Graph<'c>, &Tensor<'c>) -> Result<Tensor<'c>>;

const SHAPE: [i64; 4] = [1, 4, 6, 10];

fn rounded_to<'c>(x: &Tensor<'c>, element: ElementType, scale: f32, zero_point: i32) -> Result<Tensor<'c>> {
    let (scale, zero_point) =
        (x.graph().constant(&[], &[scale])?, x.graph().constant(&[], &[zero_point])?.cast(element)?);
    let integers = x.quantize().scale(&scale).zero_point(&zero_point).call()?;
    integers.dequantize().scale(&scale).zero_point(&zero_point).call()
}

fn rounded<'c>(x: &Tensor<'c>, scale: f32) -> Result<Tensor<'c>> {
    rounded_to(x, ElementType::I8, scale, 3)
}

/// With a scale for each index of the first axis, as quantization-aware training writes it.
fn quantized_weight<'c>(graph: &Graph<'c>, shape: &[i64]) -> Result<Tensor<'c>> {
    let scales = weight(graph, 5, &shape[..1])?.abs()?.add(1)?.mul(0.004)?;
    let integers =
        weight(graph, 0, shape)?.quantize().scale(&scales).axis(0).output_type(ElementType::I8).call()?;
    integers.dequantize().scale(&scales).axis(0).call()
}

/// Each with the most by which an element may differ from the float module's.
fn check(rows: &[(&str, f64, Build)]) -> Result<()> {
    for &(name, tolerance, build) in rows {
        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let float = graph.to_module(&[&build(&graph, &graph.input("x", ElementType::F32, &SHAPE)?)?])?;
        let integer = to_integers(&float).unwrap_or_else(|error| panic!("{name}: {error}"));
        require_integer(&integer)?;
        let input = sample(1, &SHAPE);
        for (found, wanted) in run(&integer, &input)?.into_iter().zip(run(&float, &input)?) {
            assert!((found - wanted).abs() <= tolerance * 1.001, "{name}: {found} is not {wanted}");
        }
    }
    Ok(())
}

#[test]
fn what_quantization_aware_training_exports_is_within_a_step() -> Result<()> {
    check(&[
        ("batch norm", 0.05, |g, x| {
            let sums = rounded(x, 0.03)?.conv().weight(&quantized_weight(g, &[3, 4, 3, 3])?).call()?;
            let (gain, other) =
                (g.constant(&[3], &[0.5f32, -0.7, 0.0])?, g.constant(&[3], &[0.3f32, 1.0, 2.0])?);
            rounded(
                &sums.batch_norm().scale(&gain).bias(&other).mean(&other).variance(&other).call()?.relu()?,
                0.05,
            )
        }),
        ("bias", 0.05, |g, x| {
            let weights = quantized_weight(g, &[7, 10])?.transpose(&[1, 0])?;
            rounded(&rounded(x, 0.03)?.matmul(&weights)?.add(weight(g, 1, &[7])?)?, 0.05)
        }),
        ("no scale at the end", 0.001, |g, x| {
            rounded(x, 0.03)?.fully_connected().weight(&quantized_weight(g, &[7, 10])?).call()
        }),
        ("16 bits with zero points", 5e-4, |g, x| {
            let sums = rounded_to(x, ElementType::I16, 1e-4, -900)?
                .conv()
                .weight(&quantized_weight(g, &[3, 4, 1, 1])?)
                .call()?;
            rounded_to(&sums, ElementType::U16, 5e-5, 0)
        }),
        ("normalized in the model", 0.04, |g, x| rounded(&x.sub(weight(g, 0, &[4, 1, 1])?)?.div(0.7)?, 0.04)),
    ])
}

#[test]
fn what_lies_between_two_scales_is_within_a_step() -> Result<()> {
    check(&[
        ("layer norm", 0.02, |g, x| {
            rounded(&rounded(x, 0.03)?.layer_norm().scale(&weight(g, 0, &[10])?).call()?, 0.02)
        }),
        ("instance norm", 0.03, |_, x| rounded(&rounded(x, 0.03)?.instance_norm().call()?, 0.03)),
        ("mask", 0.004, |g, x| {
            let mask =
                g.constant(&[10], &[0.0, 0.0, f32::NEG_INFINITY, 0.0, -1.0, 0.0, 0.0, 0.0, -1e9, 0.0])?;
            rounded_to(&rounded(x, 0.03)?.add(mask)?.softmax(-1)?, ElementType::U8, 0.004, 0)
        }),
        ("long softmax", 1e-5, |_, x| {
            rounded_to(&rounded(x, 0.03)?.flatten(1)?.tile(&[1, 20])?.softmax(1)?, ElementType::U8, 1e-5, 0)
        }),
        ("reciprocal", 0.06, |_, x| rounded(&rounded(x, 0.03)?.reciprocal()?, 0.06)),
        ("prelu of no negative value", 0.01, |g, x| {
            rounded(&rounded_to(x, ElementType::U8, 0.01, 0)?.prelu(&weight(g, 0, &[10])?)?, 0.01)
        }),
        ("lstm", 0.008, |g, x| {
            let (weights, recurrence) = (weight(g, 0, &[16, 20])?, weight(g, 1, &[16, 4])?);
            let steps = rounded(x, 0.03)?.reshape(&[12, 1, 20])?;
            rounded(
                &steps.recurrent(Cell::Lstm).weight(&weights).recurrence(&recurrence).call()?.outputs,
                0.008,
            )
        }),
    ])
}

#[test]
fn comparisons_and_orders_are_exact() -> Result<()> {
    check(&[
        ("two tensors", 0.0, |_, x| rounded(x, 0.25)?.greater(rounded(x, 0.25)?.flip(&[3])?)),
        ("a bound that is a step", 0.0, |_, x| rounded(x, 0.1)?.greater_or_equal(0.1f32 * 3.0)),
        ("a bound between steps", 0.0, |g, x| rounded(x, 0.1)?.less(weight(g, 0, &[10])?)),
        ("the last least", 0.0, |_, x| rounded(x, 0.5)?.argmin().axis(3).select_last_index(true).call()),
    ])
}

#[test]
fn a_refusal_goes_on_after_the_next_stated_scale() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let mut x = rounded(&graph.input("x", ElementType::F32, &SHAPE)?, 0.03)?;
    for name in ["one", "two"] {
        x = rounded(
            &graph.with_label(name, || x.conv().weight(&weight(&graph, 0, &[4, 4, 2, 2])?).call())?,
            0.05,
        )?;
    }
    assert_fails(
        to_integers(&graph.to_module(&[&x])?),
        "\"one\", \"two\": its weight has no 8-bit scale for each output channel, or for all",
    );
    Ok(())
}

#[test]
fn samples_add_only_the_scales_that_are_missing() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = rounded_to(&graph.input("x", ElementType::F32, &SHAPE)?, ElementType::U8, 0.03, 120)?;
    let y = graph.with_label("head", || x.conv().weight(&weight(&graph, 0, &[4, 4, 2, 2])?).call())?;
    let quantized =
        Quantizer::new().quantize(&graph.to_module(&[&y])?, (0..4).map(|seed| sample(seed, &SHAPE)))?;
    let input = Signature::of(&quantized.module, "main")?.inputs()[0].quantization().unwrap();
    assert_eq!(
        (input.element_type(), input.scale() as f32, input.zero_point()),
        (ElementType::U8, 0.03, 120)
    );
    assert_eq!(quantized.report.layers.iter().map(|layer| &layer.name).collect::<Vec<_>>(), ["head"]);
    Ok(())
}

#[test]
fn scales_are_found_as_other_tools_write_them() -> Result<()> {
    let context = melior_tosa::context();
    let float = parse(
        &context,
        r#"func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
          %shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
          %four = "tosa.const"() <{values = dense<4.0> : tensor<1xf32>}> : () -> tensor<1xf32>
          %quarter = "tosa.const"() <{values = dense<0.25> : tensor<1xf32>}> : () -> tensor<1xf32>
          %zero = "tosa.const"() <{values = dense<-7.0> : tensor<1xf32>}> : () -> tensor<1xf32>
          %0 = tosa.mul %x, %four, %shift : (tensor<4xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<4xf32>
          %1 = tosa.add %0, %zero : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
          %2 = tosa.cast %1 : (tensor<4xf32>) -> tensor<4xi8>
          %3 = tosa.cast %2 : (tensor<4xi8>) -> tensor<4xf32>
          %4 = tosa.sub %3, %zero : (tensor<4xf32>, tensor<1xf32>) -> tensor<4xf32>
          %5 = tosa.mul %4, %quarter, %shift : (tensor<4xf32>, tensor<1xf32>, tensor<1xi8>) -> tensor<4xf32>
          return %5 : tensor<4xf32>
        }"#,
    );
    let integer = to_integers(&float)?;
    let output = Signature::of(&integer, "main")?.outputs()[0].quantization().unwrap();
    assert_eq!((output.scale(), output.zero_point(), count_of(&integer, "rescale")), (0.25, -7, 0));
    Ok(())
}
