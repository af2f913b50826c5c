//! Convolutions and matrix products.

use melior_tosa_kernels::windows::{Images, Matrix, PANEL, Product, Slide, Winograd, Words};
use melior_tosa_kernels::{Address, Axis, Number};

use super::windows::slides;
use crate::Result;
use crate::jit::plan::packing::{by_columns, words};
use crate::jit::plan::planner::{Head, Held, Planner};
use crate::jit::plan::site::Site;
use crate::jit::plan::view::{Shape, View, element_of, to_shape};

/// The columns that one load may cover.
const VECTOR: usize = 16;

/// For so few rows on the left, reading the right matrix where it lies costs less than packing it.
const FEW_ROWS: usize = 24;

struct Operands {
    words: Words,
    left: View,
    /// The shape of the right operand, as the op has it.
    shape: Shape,
    matrix: Matrix,
    /// What holds the matrix.
    right: View,
}

/// The zero points are the last two operands.
fn operands(planner: &mut Planner, site: &Site) -> Result<Operands> {
    let last = site.operands.len() - 1;
    let logical = match &site.operands[1] {
        // Only its sizes are read.
        Held::Packed(packed, buffer) => View::dense(*buffer, packed.element, &to_shape(&packed.shape)),
        _ => site.view(1)?.clone(),
    };
    let words = words(site.view(0)?.element, logical.element, site.element());
    let left = planner.in_words(site.view(0)?, words, site.zero_point(last - 1))?;
    // A narrow group's pixels lie far apart, and would push each other out of the cache at each tap.
    let has_taps = site.operation.name != "matmul"
        && logical.axes[1..logical.axes.len() - 1].iter().any(|axis| axis.size > 1);
    let is_group = |axes: &[Axis; 2]| axes[1].size <= VECTOR && axes[0].stride > axes[1].size as isize;
    let left = match has_taps && left.axes.last_chunk().is_some_and(is_group) {
        true => planner.copy_of(&left.shrunk(|axis| axis < left.axes.len() - 1))?.broadcast(&left.shape())?,
        false => planner.with_dense_rows(&left)?,
    };

    let columns_first = by_columns(site.operation.name, &logical);
    let (batches, columns) = (columns_first.axes[0].size, columns_first.axes[1].size);
    let taps: usize = columns_first.shape()[2..columns_first.axes.len() - 1].iter().product();
    let depth = taps * left.axes[left.axes.len() - 1].size;
    let packed = |address: Address, batches: usize| {
        let pitch = if batches > 1 { (columns * depth) as isize } else { 0 };
        Matrix { address, columns, pitch: None, batches, batch_pitches: [left.axes[0].stride, pitch] }
    };
    let (right, matrix) = if let Held::Packed(..) = site.operands[1] {
        let right = View::dense(logical.buffer, left.element, &[batches * columns * depth]);
        (right.clone(), packed(right.address(), batches))
    } else {
        let given =
            planner.in_words(&columns_first.shrunk(|axis| axis == 0), words, site.zero_point(last))?;
        let batches = given.axes[0].size;
        let rows = site.shape().iter().product::<usize>() / columns / batches;
        match where_it_lies(planner, &given, depth, rows)? {
            Some(right) => {
                let batch_pitches = [left.axes[0].stride, right.axes[0].stride];
                let matrix = Matrix {
                    pitch: Some(right.axes[2].stride),
                    batch_pitches,
                    ..packed(right.address(), batches)
                };
                (right, matrix)
            }
            None => {
                let right = planner.pack(&given)?;
                (right.clone(), packed(right.address(), batches))
            }
        }
    };
    Ok(Operands { words, left, shape: logical.shape(), matrix, right })
}

/// The matrix as `[batch][column][row]`, if the kernel can and should read it unpacked.
fn where_it_lies(
    planner: &mut Planner,
    given: &View,
    depth: usize,
    left_rows: usize,
) -> Result<Option<View>> {
    let (batches, columns) = (given.axes[0].size, given.axes[1].size);
    let Some(matrix) = given.reshaped(&[batches, columns, depth]) else { return Ok(None) };
    if matrix.axes[2].stride == 0 && depth > 0 {
        // A splat stays one row, however deep it is.
        let row = planner.allocate(matrix.element, &[batches, columns.next_multiple_of(VECTOR), 1])?;
        planner.copy(&row.sliced(1, 0, columns), &matrix.sliced(2, 0, 1));
        return Ok(Some(row.broadcast(&[batches, row.axes[1].size, depth.max(2)])?));
    }
    let [_, Axis { stride: step, .. }, Axis { stride: pitch, .. }] = matrix.axes[..] else { unreachable!() };
    let is_readable = step == 1 && columns.is_multiple_of(VECTOR);
    Ok((is_readable && (left_rows <= FEW_ROWS || pitch.unsigned_abs() <= 2 * PANEL)).then_some(matrix))
}

fn multiply(
    planner: &mut Planner,
    site: &Site,
    operands: &Operands,
    slides: &[Slide],
    bias: Option<&View>,
) -> Result<View> {
    let &Operands { words, ref left, matrix, ref right, .. } = operands;
    let images = Images::new(left.address(), slides, left.axes[left.axes.len() - 1].size);
    let address = bias.map(View::address);
    // TOSA allows a transform's rounding errors unless the op asks for a local bound.
    let is_transformed =
        words == Words::F32 && Winograd::suits(&images, &matrix) && !site.flag("local_bound");
    let head: Head = Box::new(move |epilogue, threads| match is_transformed {
        true => Box::new(Winograd::new(images, matrix, address, epilogue, threads)),
        false => Box::new(Product::new(words, images, matrix, address, epilogue, threads)),
    });
    let reads: Vec<_> = [left, right].into_iter().chain(bias).collect();
    let sums = planner.headed(head, &reads, words.sum(), &site.shape())?;
    let is_whole = words == Words::F64 && !site.element().is_float();
    let sums = if is_whole { planner.cast(&sums, element_of(Number::I64))? } else { sums };
    planner.fit(&sums, site.element())
}

pub fn matmul(planner: &mut Planner, site: &Site) -> Result<View> {
    let operands = operands(planner, site)?;
    // Batches that share the right matrix are more rows of one product.
    let first = if operands.matrix.batches == 1 { 0 } else { 1 };
    let slides: Vec<_> =
        operands.left.axes[first..2].iter().map(|axis| Slide::each(axis.size, axis.stride)).collect();
    multiply(planner, site, &operands, &slides, None)
}

pub fn convolution(planner: &mut Planner, site: &Site) -> Result<View> {
    let operands = operands(planner, site)?;
    let bias = planner.cast(site.view(2)?, element_of(operands.words.sum()))?;
    let bias = planner.dense(&bias.broadcast(&[operands.matrix.columns])?)?;
    let slides = slides(site, &operands.left, &operands.shape[1..operands.shape.len() - 1]);
    multiply(planner, site, &operands, &slides, Some(&bias))
}
