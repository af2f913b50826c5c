//! Every tile of every instruction set against plain loops. Small integers make the sums exact.

use super::*;
use crate::elementwise::{Function, Instruction, Program, Register};
use crate::{Access, Address, Axis, Instructions, Kernel, LINE, Memory, Number, Stored, Worker};

const TAPS: usize = 3;
const BOUNDS: [f32; 2] = [-20.0, 30.0];

fn at(buffer: usize) -> Address {
    Address { buffer, byte: 0 }
}

fn numbers(count: usize, modulus: usize) -> Vec<f32> {
    (0..count + OVERREAD).map(|index| (index * index % modulus) as f32 - 3.0).collect()
}

/// A row of pixels with one of padding on each side.
fn row(pixels: usize, channels: usize) -> Images {
    Images::new(at(0), &[Slide { taps: TAPS, before: 1, ..Slide::each(pixels, channels as isize) }], channels)
}

/// A chain that stores the value of the last instruction.
fn storing(mut instructions: Vec<Instruction>, count: usize) -> Program {
    let access = Access::new(at(3), [Axis { size: count, stride: 1 }].into_iter());
    instructions.push(Instruction::Store(
        access,
        Stored::Plain(Number::F32),
        Register(instructions.len() - 1),
    ));
    let needed = vec![true; instructions.len()];
    Program::new(instructions, &needed)
}

fn store(count: usize) -> Program {
    storing(vec![Instruction::Source], count)
}

fn clamp_and_store(count: usize) -> Program {
    let [least, greatest] = BOUNDS.map(|bound| Instruction::Constant(Number::F32, bound.to_bits().into()));
    let clamp =
        Instruction::Apply(Function::Clamp { ignore_nan: false }, Number::F32, [0, 1, 2].map(Register));
    storing(vec![Instruction::Source, least, greatest, clamp], count)
}

fn assert_gives(kernel: &dyn Kernel, mut buffers: [Vec<f32>; 3], expected: &[f32]) {
    for instructions in Instructions::testable() {
        let (mut output, mut scratch) = (vec![0.5; expected.len()], vec![0u8; kernel.scratch() + LINE]);
        let starts: Vec<_> =
            buffers.iter_mut().chain([&mut output]).map(|buffer| buffer.as_mut_ptr().cast()).collect();
        let scratch = scratch.as_mut_ptr().wrapping_add(scratch.as_ptr().align_offset(LINE));
        // SAFETY: the buffers have the sizes that the kernel was made for.
        unsafe { kernel.run(&Worker { instructions, memory: Memory(&starts), scratch }, 0..kernel.items()) }
            .unwrap();
        let is_same = |(found, wanted): (&f32, &f32)| found == wanted || found.is_nan() && wanted.is_nan();
        assert!(output.iter().zip(expected).all(is_same), "{instructions:?}: {output:?}, not {expected:?}");
    }
}

fn taps(pixel: usize, pixels: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..TAPS)
        .filter_map(move |tap| Some((tap, (pixel + tap).checked_sub(1).filter(|&input| input < pixels)?)))
}

#[test]
fn products_equal_plain_loops() {
    for pixels in (1..=8).chain([200]) {
        for (channels, columns) in [(1, 1), (3, 17), (40, 33), (300, 50), (5, 64), (32, 130)] {
            let depth = TAPS * channels;
            let buffers @ [input, packed, bias] =
                &[numbers(pixels * channels, 7), numbers(depth * columns, 11), numbers(columns, 5)];
            let weight = |level: usize, column: usize| {
                let first = column - column % PANEL;
                packed[first * depth + level * PANEL.min(columns - first) + column % PANEL]
            };
            let sum = |pixel, column| {
                let products = taps(pixel, pixels).flat_map(|(tap, at)| {
                    (0..channels).map(move |channel| {
                        input[at * channels + channel] * weight(tap * channels + channel, column)
                    })
                });
                products.sum::<f32>() + bias[column]
            };
            let expected: Vec<_> =
                (0..pixels * columns).map(|index| sum(index / columns, index % columns)).collect();
            let right = Matrix { address: at(1), columns, pitch: None, batches: 1, batch_pitches: [0, 0] };
            let kernel =
                Product::new(Words::F32, row(pixels, channels), right, Some(at(2)), store(expected.len()), 3);
            assert_gives(&kernel, buffers.clone(), &expected);
        }
    }
}

#[test]
fn depthwise_sums_equal_plain_loops() {
    for pixels in [1, 3, 6, 7, 300] {
        for channels in [1, 15, 16, 24, 40, 72, 130, 260] {
            let buffers @ [input, weights, bias] =
                &[numbers(pixels * channels, 7), numbers(TAPS * channels, 11), numbers(channels, 5)];
            let sum = |pixel, channel| {
                let product = |(tap, at)| input[at * channels + channel] * weights[tap * channels + channel];
                taps(pixel, pixels).map::<f32, _>(product).sum::<f32>() + bias[channel]
            };
            let expected: Vec<_> =
                (0..pixels * channels).map(|index| sum(index / channels, index % channels)).collect();
            let weighted = Combination::Weighted { weights: at(1), bias: at(2) };
            let kernel =
                Channelwise::new(Number::F32, row(pixels, channels), weighted, store(expected.len()));
            assert_gives(&kernel, buffers.clone(), &expected);

            let mut buffers = buffers.clone();
            buffers[2][0] = f32::NAN;
            let mut clamped: Vec<_> = expected.iter().map(|sum| sum.clamp(BOUNDS[0], BOUNDS[1])).collect();
            clamped.iter_mut().step_by(channels).for_each(|first| *first = f32::NAN);
            let epilogue = clamp_and_store(clamped.len());
            assert_gives(
                &Channelwise::new(Number::F32, row(pixels, channels), weighted, epilogue),
                buffers,
                &clamped,
            );
        }
    }
}

#[test]
fn taps_on_two_axes_equal_plain_loops() {
    const SIDE: usize = 9;
    // Pixels that are dense, and pixels that are one group of several.
    for (channels, pitch, columns) in [(3, 3, 16), (8, 24, 8), (4, 4, 300), (40, 40, 20)] {
        let slide = |pitch: usize| Slide { taps: TAPS, before: 1, ..Slide::each(SIDE, pitch as isize) };
        let depth = TAPS * TAPS * channels;
        let buffers @ [input, packed, bias] =
            &[numbers(SIDE * SIDE * pitch, 7), numbers(depth * columns, 11), numbers(columns, 5)];
        let sum = |pixel: usize, column: usize| {
            let first = column - column % PANEL;
            let mut sum = bias[column];
            for (down, y) in taps(pixel / SIDE, SIDE) {
                for (along, x) in taps(pixel % SIDE, SIDE) {
                    for channel in 0..channels {
                        let level = (down * TAPS + along) * channels + channel;
                        let weight =
                            packed[first * depth + level * PANEL.min(columns - first) + column % PANEL];
                        sum += input[(y * SIDE + x) * pitch + channel] * weight;
                    }
                }
            }
            sum
        };
        let expected: Vec<_> =
            (0..SIDE * SIDE * columns).map(|index| sum(index / columns, index % columns)).collect();
        let images = Images::new(at(0), &[slide(SIDE * pitch), slide(pitch)], channels);
        let right = Matrix { address: at(1), columns, pitch: None, batches: 1, batch_pitches: [0, 0] };
        let kernel = Product::new(Words::F32, images, right, Some(at(2)), store(expected.len()), 2);
        assert_gives(&kernel, buffers.clone(), &expected);
    }
}

#[test]
fn a_clamp_comes_after_the_whole_sum_and_keeps_a_nan() {
    const PIXELS: usize = 13;
    for (channels, columns) in [(3, 16), (5, 24), (7, 19), (600, 48), (300, 64)] {
        let mut buffers =
            [numbers(PIXELS * channels, 7), numbers(channels * columns, 11), numbers(columns, 5)];
        buffers[0][channels] = f32::NAN;
        let [input, packed, bias] = &buffers;
        let result = |pixel: usize, column: usize| {
            let product = |level| input[pixel * channels + level] * packed[level * columns + column];
            ((0..channels).map::<f32, _>(product).sum::<f32>() + bias[column]).clamp(BOUNDS[0], BOUNDS[1])
        };
        let expected: Vec<_> =
            (0..PIXELS * columns).map(|index| result(index / columns, index % columns)).collect();
        let epilogue = clamp_and_store(expected.len());
        let images = Images::new(at(0), &[Slide::each(PIXELS, channels as isize)], channels);
        let right = Matrix { address: at(1), columns, pitch: None, batches: 1, batch_pitches: [0, 0] };
        assert_gives(&Product::new(Words::F32, images, right, Some(at(2)), epilogue, 1), buffers, &expected);
    }
}

/// Two images, whose pixels are `pitch` apart.
struct Convolution {
    sides: [usize; 2],
    /// In front and behind, on both axes.
    pads: [usize; 2],
    channels: usize,
    pitch: usize,
    columns: usize,
    is_packed: bool,
}

impl Convolution {
    fn buffers(&self) -> [Vec<f32>; 3] {
        let pixels = 2 * self.sides[0] * self.sides[1];
        let weights = TAPS * TAPS * self.channels * self.columns;
        [numbers(pixels * self.pitch, 7), numbers(weights, 11), numbers(self.columns, 5)]
    }

    fn assert_winograd_gives_plain_sums(&self, buffers: [Vec<f32>; 3]) {
        let &Self { sides: [height, width], pads, channels, pitch, columns, is_packed } = self;
        let slide = |inputs: usize, pitch: usize| Slide {
            outputs: inputs + pads[0] + pads[1] - 2,
            taps: TAPS,
            before: pads[0] as isize,
            ..Slide::each(inputs, pitch as isize)
        };
        let slides = [
            Slide::each(2, (height * width * pitch) as isize),
            slide(height, width * pitch),
            slide(width, pitch),
        ];
        let [input, weights, bias] = &buffers;
        let weight = |level: usize, column: usize| {
            let (first, count) = match is_packed {
                true => (column - column % PANEL, PANEL.min(columns - column / PANEL * PANEL)),
                false => (0, columns),
            };
            weights[first * TAPS * TAPS * channels + level * count + column - first]
        };
        let mut expected = Vec::new();
        for pixel in 0..2 * slides[1].outputs * slides[2].outputs {
            let (line, x) = (pixel / slides[2].outputs, pixel % slides[2].outputs);
            let (image, y) = (line / slides[1].outputs, line % slides[1].outputs);
            let mut sums = bias[..columns].to_vec();
            for down in slides[1].taps_at(y) {
                for along in slides[2].taps_at(x) {
                    let met = (image * height + y + down - pads[0]) * width + x + along - pads[0];
                    for channel in 0..channels {
                        let level = (down * TAPS + along) * channels + channel;
                        for (column, sum) in sums.iter_mut().enumerate() {
                            *sum += input[met * pitch + channel] * weight(level, column);
                        }
                    }
                }
            }
            expected.extend(sums);
        }
        let pitch = (!is_packed).then_some(columns as isize);
        let right = Matrix { address: at(1), columns, pitch, batches: 1, batch_pitches: [0, 0] };
        let images = Images::new(at(0), &slides, channels);
        assert_gives(
            &Winograd::new(images, right, Some(at(2)), store(expected.len()), 3),
            buffers,
            &expected,
        );
    }
}

#[test]
fn winograd_equals_plain_loops() {
    for (sides, pads) in
        [([8, 8], [1, 1]), ([11, 13], [0, 0]), ([7, 9], [2, 2]), ([8, 10], [0, 2]), ([9, 61], [2, 1])]
    {
        for (channels, pitch, columns, is_packed) in
            [(32, 32, 16, true), (37, 50, 70, true), (130, 130, 19, true), (33, 33, 80, false)]
        {
            let convolution = Convolution { sides, pads, channels, pitch, columns, is_packed };
            convolution.assert_winograd_gives_plain_sums(convolution.buffers());
        }
    }
}

#[test]
fn winograd_keeps_infinities_and_nans_where_they_belong() {
    let convolution =
        Convolution { sides: [9, 10], pads: [1, 1], channels: 32, pitch: 32, columns: 70, is_packed: true };
    for (buffer, value) in [(0, f32::INFINITY), (0, f32::NAN), (1, f32::NEG_INFINITY), (2, f32::INFINITY)] {
        for place in [0, 33, 69] {
            let mut buffers = convolution.buffers();
            let step = [83, 290, 1][buffer];
            buffers[buffer][place * step] = value;
            convolution.assert_winograd_gives_plain_sums(buffers);
        }
    }
    // Finite sums, of neighbours whose own sum is not.
    let mut buffers = convolution.buffers().map(|buffer| vec![0.0; buffer.len()]);
    buffers[0].iter_mut().step_by(32).for_each(|first| *first = f32::MAX);
    buffers[1][0] = 1.0;
    convolution.assert_winograd_gives_plain_sums(buffers);
}
