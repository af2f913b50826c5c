//! Known answers for the faults that users of other frontends report, through the JIT.

use melior_tosa::half::f16;
use melior_tosa::jit::{Array, Executable};
use melior_tosa::tensor::Interpolation;
use melior_tosa::types::DYNAMIC;
use melior_tosa::{AutoPad, ElementType, Tensor};

use crate::support::{Bench, assert_fails, counting};

#[test]
fn conv_transpose() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (x, w) =
        (bench.input(&[1, 1, 3], &[1.0f32, 2.0, 3.0]), bench.constant(&[1, 1, 3], &[1.0, 10.0, 100.0]));
    let base = || x.conv_transpose().weight(&w).strides(&[2]);
    let short = bench.constant(&[1, 1, 2], &[1.0, 10.0]);
    let (channels, grouped) =
        (bench.input(&[1, 4, 1], &counting(4)), bench.constant(&[4, 2, 1], &counting(8)));
    let (volume, cube) = (
        bench.input(&[1, 1, 2, 1, 1], &counting(2)),
        bench.constant(&[1, 1, 2, 1, 2], &[1.0, 10.0, 100.0, 1000.0]),
    );
    let deep = volume.conv_transpose().weight(&cube).strides(&[2, 1, 1]).call();
    assert_eq!(deep.as_ref().unwrap().shape(), [1, 1, 4, 1, 2]);
    bench.check([
        (base().call(), "1 10 102 20 203 30 300"),
        (base().auto_pad(AutoPad::Valid).call(), "1 10 102 20 203 30 300"),
        (base().auto_pad(AutoPad::SameUpper).call(), "1 10 102 20 203 30"),
        (base().auto_pad(AutoPad::SameLower).call(), "10 102 20 203 30 300"),
        (base().output_shape(&[6]).call(), "10 102 20 203 30 300"),
        (base().output_shape(&[8]).call(), "1 10 102 20 203 30 300 0"),
        (base().pads(&[1, 1]).output_padding(&[1]).call(), "10 102 20 203 30 300"),
        (
            base().output_padding(&[1]).bias(&bench.constant(&[1], &[0.5])).call(),
            "1.5 10.5 102.5 20.5 203.5 30.5 300.5 0.5",
        ),
        (base().pads(&[3, 0]).call(), "20 203 30 300"),
        (base().dilations(&[3]).call(), "1 0 2 10 3 20 100 30 200 0 300"),
        (
            x.conv_transpose().weight(&short).strides(&[3]).auto_pad(AutoPad::SameUpper).call(),
            "0 1 10 0 2 20 0 3 30",
        ),
        (
            channels
                .conv_transpose()
                .weight(&grouped)
                .group(2)
                .bias(&bench.constant(&[4], &[100.0, 200.0, 300.0, 400.0]))
                .call(),
            "107 210 343 450",
        ),
        (deep, "1 10 100 1000 2 20 200 2000"),
    ]);
    assert_fails(base().output_shape(&[9]).call(), "by the stride or more");
    assert_fails(base().output_padding(&[2]).call(), "less than the stride");
    assert_fails(base().kernel_shape(&[2]).call(), "kernel_shape is [2], but the weight is 1x1x3");
    assert_fails(
        channels.conv_transpose().weight(&grouped).bias(&bench.constant(&[4], &counting(4))).call(),
        "bias is 4, but there are 2 output channels",
    );
}

#[test]
fn where_tosa_differs_from_the_frameworks() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let image = bench.input(&[1, 1, 4, 4], &counting(16));
    let (thirds, channels) =
        (bench.input(&[1, 1, 3], &[3.0f32, 6.0, 9.0]), bench.input(&[1, 4, 1, 1], &counting(4)));
    let (rounded, matrix, row) = (
        bench.input(&[4], &[1.5f32, 2.5, 2.7, -1.7]),
        bench.input(&[2, 3], &counting(6)),
        bench.input(&[3], &counting(3)),
    );
    let (weight, bias) =
        (bench.constant(&[3, 2], &[1.0, 0.0, 0.0, 1.0, 1.0, 1.0]), bench.constant(&[3], &[10.0, 20.0, 30.0]));
    let ones = bench.input(&[4096], &[f16::ONE; 4096]);
    let large = bench.input(&[1, 1, 32, 32], &counting(1024));
    bench.check([
        (
            image
                .conv()
                .weight(&bench.constant(&[1, 1, 3, 3], &[1.0; 9]))
                .strides(&[2, 2])
                .pads(&[1; 4])
                .call(),
            "14 30 57 99",
        ),
        (bench.input(&[1, 1, 5], &counting(5)).max_pool().kernel_shape(&[2]).strides(&[2]).call(), "2 4"),
        (
            channels
                .conv()
                .weight(&bench.constant(&[2, 2, 1, 1], &[1.0, 10.0, 100.0, 1000.0]))
                .group(2)
                .call(),
            "21 4300",
        ),
        (thirds.avg_pool().kernel_shape(&[3]).pads(&[1, 1]).count_include_pad(true).call(), "3 6 5"),
        (thirds.avg_pool().kernel_shape(&[3]).pads(&[1, 1]).call(), "4.5 6 7.5"),
        (bench.input(&[1, 2], &counting(2)).fully_connected().weight(&weight).bias(&bias).call(), "11 22 33"),
        (rounded.cast(ElementType::I32), "1 2 2 -1"),
        (
            rounded.quantize().scale(&bench.constant(&[], &[1.0])).output_type(ElementType::I8).call(),
            "2 2 3 -2",
        ),
        (&matrix + &row, "2 4 6 5 7 9"),
        (bench.input(&[3], &[true, false, true]).select(&matrix, 0.0), "1 0 3 4 0 6"),
        (Tensor::concat(&[&bench.input::<f32>(&[0, 3], &[]), &matrix], 0), "1 2 3 4 5 6"),
        (ones.matmul(&ones), "4096"),
        (bench.input(&[1, 1, 1, 2], &[4.0f32, 8.0]).resize().scales(&[1.0, 1.0, 1.0, 2.0]).call(), "4 4 8 8"),
        (large.resize().sizes(&[1, 1, 2, 2]).mode(Interpolation::Linear).call(), "248.5 264.5 760.5 776.5"),
    ]);
    let levels = bench.input(&[1], &[1i8]);
    assert_fails(levels.rescale().scale(&[1e9]).output_type(ElementType::I32).call(), "a shift below 2");
}

#[test]
fn one_executable_of_a_dynamic_reshape_runs_with_two_batches() {
    let context = melior_tosa::context();
    let graph = melior_tosa::Graph::new(&context, "main");
    let flat = graph.input("x", ElementType::F32, &[DYNAMIC, 3, 4]).unwrap().reshape(&[0, -1]).unwrap();
    assert_eq!(flat.shape(), [DYNAMIC, 12]);
    let executable = Executable::compile(&graph.to_module(&[&flat]).unwrap()).unwrap();
    for batch in [1, 5] {
        let output = executable
            .run("main", &[Array::new(&[batch, 3, 4], counting(12 * batch)).unwrap()])
            .unwrap()
            .remove(0);
        assert_eq!(
            (output.shape(), output.as_slice::<f32>().unwrap()),
            (&[batch, 12][..], &counting(12 * batch)[..])
        );
    }
}
