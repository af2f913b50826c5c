//! Widths, ranges, the report and refusals.

use melior_tosa::jit::Array;
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::quantized::{Bits, Quantizer, Report};
use melior_tosa::{ElementType, ErrorKind, Graph, Result, Signature};

use super::{count_of, noise, run, sample, snr, weight};
use crate::support::assert_fails;

const SHAPE: [i64; 2] = [16, 8];

/// The layer `loud` has a channel that is 100 times the others, and that the layer `last` passes over.
fn with_an_outlier(context: &Context) -> Result<Module<'_>> {
    let graph = Graph::new(context, "main");
    let x = graph.input("x", ElementType::F32, &SHAPE)?;
    let first_times = |factor: f32| graph.constant(&[8], &[factor, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0]);
    let x = graph.with_label("first", || x.matmul(&weight(&graph, 0, &[8, 8])?))?;
    let x = graph.with_label("loud", || x.matmul(&weight(&graph, 1, &[8, 8])?.mul(first_times(100.0)?)?))?;
    let deaf = weight(&graph, 2, &[8, 8])?.mul(first_times(0.0)?.unsqueeze(&[1])?)?;
    graph.to_module_named(&[("y", &graph.with_label("last", || x.matmul(&deaf))?)])
}

fn samples() -> impl Iterator<Item = Vec<Array>> {
    (0..20).map(|seed| sample(seed, &SHAPE))
}

fn wide_layers(report: &Report) -> Vec<&str> {
    let wide = report.layers.iter().filter(|layer| layer.quantization.element_type() == ElementType::I16);
    wide.map(|layer| layer.name.as_str()).collect()
}

#[test]
fn only_what_8_bits_would_ruin_gets_16() -> Result<()> {
    let context = melior_tosa::context();
    let float = with_an_outlier(&context)?;
    let quantized = Quantizer::new().quantize(&float, samples())?;
    assert_eq!(wide_layers(&quantized.report), ["loud"]);
    let unseen = snr(&quantized.module, &float, &sample(99, &SHAPE))?;
    assert!(unseen > 25.0 && (unseen - quantized.report.outputs[0].snr).abs() < 3.0, "{unseen}");
    assert_eq!((quantized.report.samples, quantized.report.compared_samples), (20, 5));
    Ok(())
}

#[test]
fn the_goal_decides_how_many_tensors_get_16_bits() -> Result<()> {
    let context = melior_tosa::context();
    let float = with_an_outlier(&context)?;
    let report = |goal| Quantizer::new().goal_snr(goal).least_snr(-10.0).quantize(&float, samples());
    let (low, usual, high) = (report(-20.0)?.report, report(28.0)?.report, report(60.0)?.report);
    assert!(wide_layers(&low).is_empty());
    assert!(wide_layers(&high).len() > wide_layers(&usual).len());
    assert!(high.least_snr() > usual.least_snr() + 1.0);
    Ok(())
}

#[test]
fn a_table_is_corrected_only_where_the_samples_need_it() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let float = graph.to_module(&[&graph.input("x", ElementType::F32, &SHAPE)?.hard_swish()?])?;
    // With one outlier, all other values lie within a few entries of the table.
    for (spread, outlier, is_corrected, least) in [(10.0, 30.0, false, 70.0), (1.0, 300.0, true, 55.0)] {
        let input = |seed| {
            let mut values: Vec<_> = noise(seed, &SHAPE).iter().map(|value| value * spread).collect();
            values[0] = outlier;
            vec![Array::new(&SHAPE, values).unwrap()]
        };
        let module = Quantizer::new().activations(Bits::Sixteen).quantize(&float, (0..20).map(input))?.module;
        assert_eq!(count_of(&module, "table") > 1, is_corrected);
        assert!(snr(&module, &float, &input(99))? > least);
    }
    Ok(())
}

#[test]
fn a_poor_result_is_an_error_and_the_report_blames_its_layer() -> Result<()> {
    let context = melior_tosa::context();
    let float = with_an_outlier(&context)?;
    let narrow = Quantizer::new().activations(Bits::Eight);
    assert_fails(narrow.quantize(&float, samples()), "output \"y\" has a signal-to-noise ratio of only");
    let report = narrow.least_snr(-10.0).quantize(&float, samples())?.report;
    let worst = report.layers.iter().min_by(|left, right| left.snr().total_cmp(&right.snr())).unwrap();
    assert_eq!(worst.name, "loud");
    assert!(wide_layers(&report).is_empty());
    Ok(())
}

#[test]
fn a_layer_can_be_given_its_own_width() -> Result<()> {
    let context = melior_tosa::context();
    let float = with_an_outlier(&context)?;
    let narrow = Quantizer::new().activations(Bits::Eight);
    let report = narrow.clone().layer("last", Bits::Sixteen).quantize(&float, samples())?.report;
    assert_eq!(wide_layers(&report), ["loud", "last"]);
    let error =
        assert_fails(narrow.layer("lst", Bits::Sixteen).quantize(&float, samples()), "no layer \"lst\"");
    assert_eq!(error.kind(), ErrorKind::NotFound);
    Ok(())
}

#[test]
fn the_bytes_do_not_depend_on_the_threads() -> Result<()> {
    let bytes = |threads| {
        let (context, mut bytes) = (melior_tosa::context(), Vec::new());
        let quantized = Quantizer::new().threads(threads).quantize(&with_an_outlier(&context)?, samples())?;
        melior_tosa::write_flatbuffer(&quantized.module, &mut bytes).map(|()| bytes)
    };
    assert_eq!(bytes(1)?, bytes(3)?);
    Ok(())
}

#[test]
fn the_bias_makes_up_for_the_rounding_of_the_weights() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    // Beside the first weight, all others round to 0.
    let weights: Vec<_> = (0..64).map(|index| if index == 0 { 1.0f32 } else { 0.003 }).collect();
    let y = graph.input("x", ElementType::F32, &[1, 64])?.matmul(&graph.constant(&[64, 1], &weights)?)?;
    let float = graph.to_module(&[&y])?;
    let sample =
        |seed| [Array::new(&[1, 64], noise(seed, &[64]).iter().map(|x| 5.0 + x / 10.0).collect()).unwrap()];
    let integer = Quantizer::new().activations(Bits::Sixteen).quantize(&float, (0..8).map(sample))?.module;
    assert!((run(&integer, &sample(99))?[0] - run(&float, &sample(99))?[0]).abs() < 0.02);
    Ok(())
}

#[test]
fn a_range_ends_where_the_next_function_is_flat() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let float = graph.to_module(&[&graph.input("x", ElementType::F32, &SHAPE)?.mul(10)?.tanh()?])?;
    let integer = Quantizer::new().activations(Bits::Eight).quantize(&float, samples())?.module;
    let scale = Signature::of(&integer, "main")?.inputs()[0].quantization().unwrap().scale();
    assert!(scale * 255.0 < 1.0, "the samples span about 6, and the range {}", scale * 255.0);
    Ok(())
}

#[test]
fn bad_samples_are_errors() -> Result<()> {
    let context = melior_tosa::context();
    let float = with_an_outlier(&context)?;
    let with = |last: Vec<Array>| Quantizer::new().quantize(&float, samples().take(2).chain([last]));
    assert_fails(with(sample(0, &[16, 9])), "sample 2: input 0 of `main` must be tensor<16x8xf32>");
    assert_fails(with(vec![Array::new(&SHAPE, vec![f32::NAN; 128])?]), "sample 2: input 0 holds a NaN");
    assert_fails(with(Vec::new()), "takes 1 inputs");
    assert_fails(Quantizer::new().quantize(&float, samples().take(0)), "no samples");
    Ok(())
}

#[test]
fn a_refusal_lists_every_node_without_an_integer_form() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let mut x = graph.input("x", ElementType::F32, &[2, 2, 2])?;
    for (axis, name) in ["one", "two"].into_iter().enumerate() {
        x = graph.with_label(name, || x.reduce_prod().axes(&[axis as i64]).call())?.tanh()?;
    }
    let float = graph.to_module(&[&graph.with_label("three", || x.pow(x.flip(&[2])?))?])?;
    let error =
        assert_fails(Quantizer::new().calibrate(&float), "\"one\", \"two\": `tosa.reduce_product` of floats");
    assert!(error.diagnostics()[1].starts_with("\"three\": a power"), "{error}");
    Ok(())
}
