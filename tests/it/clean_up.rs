//! Each rule of `clean_up` keeps the bits, and removes what it is for.

use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::Module;
use melior_tosa::tensor::{CoordinateMode, Interpolation};
use melior_tosa::{ElementType, Graph, Result, Tensor, clean_up, replace_bilinear};

use crate::support::numbers;

type Build = for<'c> fn(&Tensor<'c>) -> Result<Tensor<'c>>;

const SHAPE: [i64; 4] = [2, 6, 12, 4];

fn bytes(count: i64) -> Vec<i8> {
    (0..count).map(|index| (index * index * 7 + index * 31) as i8).collect()
}

/// Each row has an op, and how many of it remain. `build` gets its image with the channels last.
fn check(pass: fn(&mut Module) -> Result<()>, rows: &[(&str, usize, Build)]) -> Result<()> {
    let inputs = [Array::new(&SHAPE, bytes(SHAPE.iter().product()))?];
    for (row, &(op, count, build)) in rows.iter().enumerate() {
        let context = melior_tosa::context();
        let graph = Graph::new(&context, "main");
        let mut module = graph.to_module(&[&build(&graph.input("x", ElementType::I8, &SHAPE)?)?])?;
        let result = |module: &Module| {
            let output = Executable::compile(module)?.run("main", &inputs)?.remove(0);
            Ok::<_, melior_tosa::Error>((output.shape().to_vec(), numbers(&output)))
        };
        let before = result(&module)?;
        pass(&mut module)?;
        let text = module.as_operation().to_string();
        assert_eq!(text.matches(op).count(), count, "row {row}: {text}");
        assert!(result(&module)? == before, "row {row} has other results: {text}");
    }
    Ok(())
}

fn channels_first<'c>(x: &Tensor<'c>) -> Result<Tensor<'c>> {
    x.transpose(&[0, 3, 1, 2])
}

fn channels_last<'c>(x: &Tensor<'c>) -> Result<Tensor<'c>> {
    x.transpose(&[0, 2, 3, 1])
}

/// Its input's zero point is 5.
fn convolved<'c>(x: &Tensor<'c>, pads: i64, stride: i64, group: usize) -> Result<Tensor<'c>> {
    let each = 4 / group as i64;
    let weight = x.graph().constant(&[4, each, 3, 3], &bytes(36 * each))?;
    let (image, pads, strides) = (channels_first(x)?, [pads; 4], [stride; 2]);
    let sums =
        image.conv().weight(&weight).group(group).pads(&pads).strides(&strides).input_zero_point(5).call()?;
    channels_last(&sums.rescale().scale(&[1e-3, 2e-3, 3e-3, 4e-3]).output_type(ElementType::I8).call()?)
}

fn padded<'c>(x: &Tensor<'c>, amount: i64, value: i32) -> Result<Tensor<'c>> {
    x.pad().pads(&[amount; 4]).axes(&[1, 2]).zero_point(value).call()
}

fn pooled<'c>(x: &Tensor<'c>) -> Result<Tensor<'c>> {
    channels_first(x)?.max_pool().kernel_shape(&[3, 3]).call()
}

#[test]
fn pads_and_slices_join_the_windows_that_can_take_them() -> Result<()> {
    check(
        clean_up,
        &[
            ("tosa.pad", 0, |x| convolved(&padded(x, 1, 5)?, 1, 1, 1)),
            ("tosa.pad", 0, |x| convolved(&padded(x, 1, 5)?, 0, 2, 4)),
            ("tosa.slice", 0, |x| convolved(&padded(x, 1, 5)?, 0, 2, 1)),
            ("tosa.pad", 1, |x| convolved(&padded(x, 1, 0)?, 0, 1, 1)),
            ("tosa.pad", 1, |x| convolved(&padded(x, 3, 5)?, 0, 1, 1)),
            ("tosa.pad", 0, |x| pooled(&padded(x, 1, -128)?)),
            ("tosa.pad", 1, |x| pooled(&padded(x, 1, 0)?)),
            ("tosa.slice", 0, |x| convolved(x, 1, 1, 1)?.narrow(1, 1, 5)?.narrow(2, 0, 11)),
            ("tosa.slice", 1, |x| convolved(x, 1, 1, 1)?.narrow(1, 2, 4)),
            ("tosa.slice", 1, |x| padded(x, 1, 9)?.narrow(1, 3, 5)),
        ],
    )
}

#[test]
fn a_convolution_of_subgrids_becomes_a_dilated_one() -> Result<()> {
    fn through_subgrids<'c>(x: &Tensor<'c>, group: usize, back: &[i64]) -> Result<Tensor<'c>> {
        let blocks = padded(x, 3, 5)?.reshape(&[2, 6, 2, 6, 3, 4])?.transpose(&[2, 4, 0, 1, 3, 5])?;
        let results = convolved(&blocks.reshape(&[12, 6, 6, 4])?, 0, 1, group)?;
        results.reshape(&[2, 3, 2, 4, 4, 4])?.transpose(back)?.reshape(&[2, 8, 12, 4])?.narrow(1, 1, 6)
    }
    check(
        clean_up,
        &[
            ("tosa.transpose", 0, |x| through_subgrids(x, 1, &[2, 3, 0, 4, 1, 5])),
            ("tosa.pad", 0, |x| through_subgrids(x, 4, &[2, 3, 0, 4, 1, 5])),
            ("tosa.transpose", 2, |x| through_subgrids(x, 1, &[2, 4, 0, 3, 1, 5])),
        ],
    )
}

#[test]
fn a_channel_shuffle_becomes_a_convolution() -> Result<()> {
    fn shuffled<'c>(image: &Tensor<'c>) -> Result<Tensor<'c>> {
        image.reshape(&[2, 2, 2, 6, 12])?.transpose(&[0, 2, 1, 3, 4])?.reshape(&[2, 4, 6, 12])
    }
    check(
        clean_up,
        &[
            ("tosa.transpose", 0, |x| {
                x.reshape(&[2, 6, 12, 2, 2])?.transpose(&[0, 1, 2, 4, 3])?.reshape(&SHAPE)
            }),
            ("tosa.transpose", 0, |x| {
                let halves = shuffled(&channels_first(x)?)?.split(1, &[2, 2])?;
                channels_last(&shuffled(&Tensor::concat(&[&halves[1], &halves[0]], 1)?)?)
            }),
            ("tosa.conv2d", 0, |x| x.reshape(&[2, 6, 6, 2, 4])?.transpose(&[0, 1, 2, 4, 3])?.reshape(&SHAPE)),
        ],
    )
}

#[test]
fn only_rescales_that_lose_nothing_cancel() -> Result<()> {
    fn there_and_back<'c>(
        x: &Tensor<'c>,
        factor: f64,
        element: ElementType,
        zero: i32,
    ) -> Result<Tensor<'c>> {
        let there = x.rescale().scale(&[factor]).output_type(element).output_zero_point(zero).call()?;
        there.rescale().scale(&[factor.recip()]).input_zero_point(zero).output_type(ElementType::I8).call()
    }
    check(
        clean_up,
        &[
            ("tosa.rescale", 0, |x| there_and_back(x, 1.0, ElementType::U8, 128)),
            ("tosa.rescale", 0, |x| there_and_back(x, 3.7, ElementType::I16, 0)),
            ("tosa.rescale", 2, |x| there_and_back(x, 1.0, ElementType::U8, 127)),
            ("tosa.rescale", 2, |x| there_and_back(x, 0.9, ElementType::I8, 0)),
        ],
    )
}

#[test]
fn a_bilinear_resize_becomes_a_filter() -> Result<()> {
    fn resized<'c>(x: &Tensor<'c>, sizes: &[i64], coordinates: CoordinateMode) -> Result<Tensor<'c>> {
        let image = channels_first(x)?;
        image
            .resize()
            .sizes(sizes)
            .axes(&[2, 3])
            .mode(Interpolation::Linear)
            .coordinate_transformation_mode(coordinates)
            .call()
    }
    check(
        replace_bilinear,
        &[
            ("BILINEAR", 0, |x| resized(x, &[12, 24], CoordinateMode::HalfPixel)),
            ("BILINEAR", 0, |x| resized(x, &[24, 48], CoordinateMode::HalfPixel)),
            ("BILINEAR", 0, |x| resized(x, &[48, 96], CoordinateMode::Asymmetric)),
            ("BILINEAR", 0, |x| resized(x, &[11, 23], CoordinateMode::AlignCorners)),
            ("BILINEAR", 1, |x| resized(x, &[18, 24], CoordinateMode::HalfPixel)),
        ],
    )
}
