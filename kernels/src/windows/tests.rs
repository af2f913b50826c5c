//! Every tile of every instruction set against plain loops. Small integers make the sums exact.

use super::*;
use crate::elementwise::{Instruction, Program, Register};
use crate::{Access, Address, Axis, Instructions, Kernel, LINE, Memory, Number, Stored, Worker};

const SETS: [Instructions; 4] =
    [Instructions::Baseline, Instructions::Avx2, Instructions::Avx512, Instructions::Wide];
const TAPS: usize = 3;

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

fn store(count: usize) -> Program {
    let access = Access::new(at(3), [Axis { size: count, stride: 1 }].into_iter());
    Program::new(
        vec![Instruction::Source, Instruction::Store(access, Stored::Plain(Number::F32), Register(0))],
        &[true; 2],
    )
}

fn assert_gives(kernel: &dyn Kernel, mut buffers: [Vec<f32>; 3], expected: &[f32]) {
    for instructions in SETS.into_iter().filter(|set| set.is_available()) {
        let (mut output, mut scratch) = (vec![f32::NAN; expected.len()], vec![0u8; kernel.scratch() + LINE]);
        let starts: Vec<_> =
            buffers.iter_mut().chain([&mut output]).map(|buffer| buffer.as_mut_ptr().cast()).collect();
        let scratch = scratch.as_mut_ptr().wrapping_add(scratch.as_ptr().align_offset(LINE));
        // SAFETY: the buffers have the sizes that the kernel was made for.
        unsafe { kernel.run(&Worker { instructions, memory: Memory(&starts), scratch }, 0..kernel.items()) }
            .unwrap();
        assert_eq!(output, expected, "{instructions:?}");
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
