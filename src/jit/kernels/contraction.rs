//! Convolutions and `matmul` as one kind of matrix product.

use melior::ir::Value;

use super::epilogue::Epilogue;
use super::gemm::{Gemm, Tile};
use super::{Host, Kernel, accumulator};
use crate::jit::lowering::rewriter::{Rewriter, element_of, shape_of, zero_point};
use crate::mlir::{attribute, ir};
use crate::ops::MatMulOperationRef;
use crate::types::sizes;
use crate::{ElementType, Result};

/// The types of the operands and of the sums. An 8-bit value less its zero point fits `i16`.
fn types(rewriter: &Rewriter, input: Value, weight: Value) -> Result<Option<(ElementType, ElementType)>> {
    let narrow = element_of(input)?.bits().max(element_of(weight)?.bits()) <= 8;
    Ok(accumulator(rewriter.result())?
        .map(|sum| (if narrow && sum == ElementType::I32 { ElementType::I16 } else { sum }, sum)))
}

fn shortfall(size: i64, multiple: i64) -> i64 {
    (-size).rem_euclid(multiple)
}

pub fn convolution<'c: 'a, 'a>(rewriter: &Rewriter<'c, 'a>, host: &Host) -> Result<Option<Kernel<'c, 'a>>> {
    let operands: Vec<_> = ir::operands(rewriter.anchor).collect();
    let Some((operand, accumulator)) = types(rewriter, operands[0], operands[1])? else { return Ok(None) };
    let [pad, stride, dilation] = ["pad", "stride", "dilation"]
        .map(|name| ir::attribute(rewriter.anchor, name).and_then(attribute::integers).unwrap_or_default());
    let (filter, output, group) =
        (shape_of(operands[1])?, shape_of(rewriter.result())?, Gemm::group(operand));
    let (last, columns) = (output.len() - 1, filter[0]);
    let extra_channels = shortfall(filter[last], group);

    let input = rewriter.centre(operands[0], operand, zero_point(operands[3])?)?;
    let input = rewriter.pad(input, &[&[0, 0], &pad[..], &[0, extra_channels]].concat(), 0)?;
    let strides = sizes::strides(&shape_of(input)?);
    let rows: Vec<_> = (0..last)
        .map(|axis| (output[axis], strides[axis] * if axis == 0 { 1 } else { stride[axis - 1] }))
        .collect();
    let mut taps: Vec<_> = (1..last)
        .map(|axis| (filter[axis], strides[axis] * dilation[axis - 1]))
        .filter(|&(size, _)| size > 1)
        .collect();
    let mut run = filter[last] + extra_channels;
    while let Some((size, _)) = taps.pop_if(|(_, stride)| *stride == run) {
        run *= size;
    }

    let tile = Tile::choose(host, accumulator, sizes::product(&output[..last]), columns);
    let mut padding = vec![0; 2 * filter.len()];
    (padding[1], padding[2 * last + 1]) = (shortfall(columns, tile.columns), extra_channels);
    let weight =
        rewriter.pad(rewriter.centre(operands[1], operand, zero_point(operands[4])?)?, &padding, 0)?;
    let weight =
        rewriter.reshape(weight, &[(columns + padding[1]) / tile.columns, tile.columns, -1, group])?;
    let weight = rewriter.transpose(weight, &[0, 2, 1, 3])?;

    let epilogue = Epilogue::after(rewriter, accumulator, Some(operands[2]))?;
    let body = Gemm { batches: 1, rows, taps, run, columns, operand, accumulator, tile }.write(&epilogue);
    Ok(Some(Kernel { inputs: vec![input, weight], epilogue, body }))
}

pub fn matmul<'c: 'a, 'a>(
    rewriter: &Rewriter<'c, 'a>,
    matmul: MatMulOperationRef<'c, 'a>,
    host: &Host,
) -> Result<Option<Kernel<'c, 'a>>> {
    let Some((operand, accumulator)) = types(rewriter, matmul.a()?, matmul.b()?)? else { return Ok(None) };
    let (left, columns, group) = (shape_of(matmul.a()?)?, shape_of(matmul.b()?)?[2], Gemm::group(operand));
    let (batches, rows, extra_depth) = (left[0], left[1], shortfall(left[2], group));
    let (run, tile) = (left[2] + extra_depth, Tile::choose(host, accumulator, rows, columns));

    let input = rewriter.pad(
        rewriter.centre(matmul.a()?, operand, zero_point(matmul.a_zp()?)?)?,
        &[0, 0, 0, 0, 0, extra_depth],
        0,
    )?;
    let weight = rewriter.centre(matmul.b()?, operand, zero_point(matmul.b_zp()?)?)?;
    let weight = rewriter.pad(weight, &[0, 0, 0, extra_depth, 0, shortfall(columns, tile.columns)], 0)?;
    let weight = rewriter.transpose(
        rewriter.reshape(weight, &[batches, run / group, group, -1, tile.columns])?,
        &[0, 3, 1, 4, 2],
    )?;

    let epilogue = Epilogue::after(rewriter, accumulator, None)?;
    let body =
        Gemm { batches, rows: vec![(rows, run)], taps: Vec::new(), run, columns, operand, accumulator, tile }
            .write(&epilogue);
    Ok(Some(Kernel { inputs: vec![input, weight], epilogue, body }))
}
