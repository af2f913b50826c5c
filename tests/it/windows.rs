//! Convolutions and pools, over all options and ranks, against loops written from ONNX's text.

use melior_tosa::{AutoPad, ElementType, Tensor};
use ndarray::{ArrayD, Dimension, IxDyn, indices};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{Bench, numbers};

pub fn seeded<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value) -> Result<(), TestCaseError>) {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&strategy, test).unwrap_or_else(|failure| panic!("{failure}"));
}

#[derive(Clone, Debug)]
struct Axis {
    size: i64,
    kernel: i64,
    stride: i64,
    dilation: i64,
    pads: [i64; 2],
    extra: i64,
}

#[derive(Clone, Debug)]
struct Case {
    axes: Vec<Axis>,
    auto_pad: AutoPad,
    /// The batch, the groups, and each group's input and output channels.
    counts: [i64; 4],
    flags: [bool; 4],
}

fn case() -> impl Strategy<Value = Case> {
    let axis = (1..8i64, 1..4i64, 1..4i64, select(&[1i64, 1, 2, 3][..]), [0..4i64, 0..4i64], 0..3i64);
    let axis = axis.prop_map(|(size, kernel, stride, dilation, pads, extra)| Axis {
        size,
        kernel,
        stride,
        dilation,
        pads,
        extra: extra % stride,
    });
    let auto_pad = select(
        &[
            AutoPad::NotSet,
            AutoPad::NotSet,
            AutoPad::NotSet,
            AutoPad::SameUpper,
            AutoPad::SameLower,
            AutoPad::Valid,
        ][..],
    );
    let counts = [
        (1..3i64).boxed(),
        select(&[1i64, 1, 2, 3][..]).boxed(),
        (1..4i64).boxed(),
        select(&[1i64, 2, 3, 19][..]).boxed(),
    ];
    (prop::collection::vec(axis, 1..4), auto_pad, counts, any::<[bool; 4]>()).prop_map(
        |(mut axes, auto_pad, counts, flags)| {
            axes.iter_mut().filter(|_| auto_pad != AutoPad::NotSet).for_each(|axis| axis.pads = [0, 0]);
            Case { axes, auto_pad, counts, flags }
        },
    )
}

impl Axis {
    fn window(&self) -> i64 {
        (self.kernel - 1) * self.dilation + 1
    }

    fn split(auto_pad: AutoPad, total: i64) -> [i64; 2] {
        let half = (total as f64 / 2.0).floor() as i64;
        if auto_pad == AutoPad::SameUpper { [half, total - half] } else { [total - half, half] }
    }

    /// The pads and the output size of a sliding window.
    fn slide(&self, auto_pad: AutoPad, ceil_mode: bool) -> ([i64; 2], i64) {
        if matches!(auto_pad, AutoPad::SameUpper | AutoPad::SameLower) {
            let output = (self.size as f64 / self.stride as f64).ceil() as i64;
            return (
                Self::split(auto_pad, ((output - 1) * self.stride + self.window() - self.size).max(0)),
                output,
            );
        }
        let steps = (self.size + self.pads[0] + self.pads[1] - self.window()) as f64 / self.stride as f64;
        if !ceil_mode || auto_pad == AutoPad::Valid {
            return (self.pads, steps.floor() as i64 + 1);
        }
        let last = steps.ceil() as i64;
        (self.pads, last + i64::from(last * self.stride < self.size + self.pads[0]))
    }
}

impl Case {
    fn each(&self, option: impl Fn(&Axis) -> i64) -> Vec<i64> {
        self.axes.iter().map(option).collect()
    }

    fn pads(&self) -> Vec<i64> {
        [self.each(|axis| axis.pads[0]), self.each(|axis| axis.pads[1])].concat()
    }

    /// Small whole numbers, so that every sum is exact.
    fn data(leading: [i64; 2], spatial: Vec<i64>) -> ArrayD<f64> {
        let shape: Vec<_> = leading.into_iter().chain(spatial).map(|size| size as usize).collect();
        let mut state = shape.iter().sum::<usize>();
        ArrayD::from_shape_simple_fn(shape, || {
            state = (state * 75 + 74) % 65537;
            (state % 15) as f64 - 7.0
        })
    }

    /// Every pair of a position among `sizes` and a tap, with where the tap lands.
    fn taps(&self, sizes: &[usize], pads: &[[i64; 2]]) -> Vec<(IxDyn, IxDyn, Vec<i64>)> {
        let kernel: Vec<_> = self.axes.iter().map(|axis| axis.kernel as usize).collect();
        let pairs = indices(sizes)
            .into_iter()
            .flat_map(|position| indices(&kernel[..]).into_iter().map(move |tap| (position.clone(), tap)));
        let land = |position: &IxDyn, tap: &IxDyn| {
            (self.axes.iter().enumerate())
                .map(|(at, axis)| {
                    position[at] as i64 * axis.stride + tap[at] as i64 * axis.dilation - pads[at][0]
                })
                .collect()
        };
        pairs
            .map(|(position, tap)| {
                let landing = land(&position, &tap);
                (position, tap, landing)
            })
            .collect()
    }
}

fn at(leading: [i64; 2], spatial: impl IntoIterator<Item = i64>) -> IxDyn {
    IxDyn(&leading.into_iter().chain(spatial).map(|index| index as usize).collect::<Vec<_>>())
}

fn signed(index: &IxDyn) -> Vec<i64> {
    index.slice().iter().map(|&index| index as i64).collect()
}

fn tensor<'c>(bench: &Bench<'c>, array: &ArrayD<f64>, element: ElementType, form: &str) -> Tensor<'c> {
    let (shape, values): (_, Vec<_>) =
        (signed(&array.raw_dim()), array.iter().map(|&value| value as f32).collect());
    match form {
        "constant" => bench.constant(&shape, &values),
        "batch" => bench.batch(&shape, &values),
        _ => bench.input(&shape, &values),
    }
    .cast(element)
    .unwrap()
}

fn compare<'c>(
    bench: &Bench<'c>,
    result: melior_tosa::Result<Tensor<'c>>,
    expected: &ArrayD<f64>,
) -> Result<(), TestCaseError> {
    let output = bench.run(&[&result.map_err(|error| TestCaseError::fail(error.to_string()))?]).remove(0);
    prop_assert_eq!(output.shape(), signed(&expected.raw_dim()));
    for (found, &wanted) in numbers(&output).into_iter().zip(expected) {
        prop_assert!(found == wanted || (found - wanted).abs() < 1e-5, "{found}, not {wanted}");
    }
    Ok(())
}

fn check_convolution(case: Case, transposed: bool) -> Result<(), TestCaseError> {
    let ([batch, groups, inputs, outputs], [quantized, constant, dynamic, by_shape]) =
        (case.counts, case.flags);
    let by_shape = by_shape && transposed && case.auto_pad == AutoPad::NotSet;
    let (pads, sizes): (Vec<_>, Vec<_>) = (case.axes.iter())
        .map(|axis| {
            let full = axis.stride * (axis.size - 1) + axis.extra + axis.window();
            let cropped = full - axis.pads[0] - axis.pads[1];
            match case.auto_pad {
                _ if !transposed => axis.slide(case.auto_pad, false),
                AutoPad::SameUpper | AutoPad::SameLower => {
                    (Axis::split(case.auto_pad, full - axis.size * axis.stride), axis.size * axis.stride)
                }
                _ => (if by_shape { Axis::split(case.auto_pad, full - cropped) } else { axis.pads }, cropped),
            }
        })
        .unzip();
    let x = Case::data([batch, groups * inputs], case.each(|axis| axis.size));
    let w = Case::data(
        if transposed { [groups * inputs, outputs] } else { [groups * outputs, inputs] },
        case.each(|axis| axis.kernel),
    );
    let bias = Case::data([groups * outputs, 1], Vec::new())
        .into_shape_with_order(IxDyn(&[(groups * outputs) as usize]))
        .unwrap();
    let ([x_zero, w_zero], narrow, wide) = if quantized {
        ([3, -2], ElementType::I8, ElementType::I32)
    } else {
        ([0, 0], ElementType::F32, ElementType::F32)
    };

    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (input, weight) = (
        tensor(&bench, &x, narrow, if dynamic { "batch" } else { "input" }),
        tensor(&bench, &w, narrow, if constant { "constant" } else { "input" }),
    );
    let (offsets, given, strides, dilations) = (
        tensor(&bench, &bias, wide, "constant"),
        case.pads(),
        case.each(|axis| axis.stride),
        case.each(|axis| axis.dilation),
    );
    let extras: Vec<_> = case.axes.iter().map(|axis| axis.extra as usize).collect();
    let result = if transposed {
        (input
            .conv_transpose()
            .weight(&weight)
            .bias(&offsets)
            .group(groups as usize)
            .auto_pad(case.auto_pad)
            .pads(&given)
            .strides(&strides)
            .dilations(&dilations))
        .output_padding(&extras)
        .maybe_output_shape(by_shape.then_some(&sizes[..]))
        .input_zero_point(x_zero)
        .weight_zero_point(w_zero)
        .call()
    } else {
        (input
            .conv()
            .weight(&weight)
            .bias(&offsets)
            .group(groups as usize)
            .auto_pad(case.auto_pad)
            .pads(&given)
            .strides(&strides)
            .dilations(&dilations))
        .input_zero_point(x_zero)
        .weight_zero_point(&[w_zero])
        .call()
    };
    if sizes.iter().any(|&size| size < 1) {
        prop_assert!(result.is_err());
        return Ok(());
    }

    let mut y = ArrayD::from_shape_fn(at([batch, groups * outputs], sizes), |index| bias[index[1]]);
    for (position, tap, landing) in case.taps(&if transposed { x.shape() } else { y.shape() }[2..], &pads) {
        let (source, target) =
            if transposed { (signed(&position), landing) } else { (landing, signed(&position)) };
        for (n, g, i, o) in indices((batch as usize, groups as usize, inputs as usize, outputs as usize)) {
            let [n, g, i, o] = [n, g, i, o].map(|index| index as i64);
            let factor = w
                [at(if transposed { [g * inputs + i, o] } else { [g * outputs + o, i] }, signed(&tap))]
                - f64::from(w_zero);
            if let (Some(value), Some(sum)) = (
                x.get(at([n, g * inputs + i], source.clone())),
                y.get_mut(at([n, g * outputs + o], target.clone())),
            ) {
                *sum += (value - f64::from(x_zero)) * factor;
            }
        }
    }
    compare(&bench, result, &y)
}

#[test]
fn conv_agrees_with_naive_loops() {
    seeded(60, case(), |case| check_convolution(case, false));
}

#[test]
fn conv_transpose_agrees_with_naive_loops() {
    seeded(60, case(), |case| check_convolution(case, true));
}

#[test]
fn pools_agree_with_naive_loops() {
    seeded(80, case(), |mut case| {
        case.axes.iter_mut().for_each(|axis| axis.pads = axis.pads.map(|pad| pad % axis.window()));
        let ([batch, _, _, channels], [average, ceil_mode, dynamic, include_pad]) = (case.counts, case.flags);
        let (pads, sizes): (Vec<_>, Vec<_>) =
            case.axes.iter().map(|axis| axis.slide(case.auto_pad, ceil_mode)).unzip();
        let x = Case::data([batch, channels], case.each(|axis| axis.size));

        let context = melior_tosa::context();
        let bench = Bench::new(&context);
        let input = tensor(&bench, &x, ElementType::F32, if dynamic { "batch" } else { "input" });
        let (given, strides, dilations) =
            (case.pads(), case.each(|axis| axis.stride), case.each(|axis| axis.dilation));
        let kernel: Vec<_> = case.axes.iter().map(|axis| axis.kernel as usize).collect();
        macro_rules! options {
            ($builder:expr) => {
                $builder
                    .kernel_shape(&kernel)
                    .auto_pad(case.auto_pad)
                    .pads(&given)
                    .strides(&strides)
                    .dilations(&dilations)
                    .ceil_mode(ceil_mode)
            };
        }
        let result = if average {
            options!(input.avg_pool()).count_include_pad(include_pad).call()
        } else {
            options!(input.max_pool()).call()
        };
        if sizes.iter().any(|&size| size < 1) {
            prop_assert!(result.is_err());
            return Ok(());
        }

        let mut windows = ArrayD::from_elem(at([batch, channels], sizes), Vec::new());
        for (position, _, landing) in case.taps(&windows.shape()[2..], &pads) {
            let in_padding = landing
                .iter()
                .zip(&case.axes)
                .zip(&pads)
                .all(|((&index, axis), pads)| index < axis.size + pads[1]);
            for (n, c) in indices((batch as usize, channels as usize)) {
                let value = x.get(at([n as i64, c as i64], landing.clone())).copied();
                windows[at([n as i64, c as i64], signed(&position))]
                    .extend(value.or((average && include_pad && in_padding).then_some(0.0)));
            }
        }
        let pool = |values: &Vec<f64>| {
            if average {
                values.iter().sum::<f64>() / values.len().max(1) as f64
            } else {
                values.iter().copied().fold(f64::NEG_INFINITY, f64::max)
            }
        };
        compare(&bench, result, &windows.map(pool))
    });
}
