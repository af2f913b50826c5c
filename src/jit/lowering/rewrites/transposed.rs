//! `transpose_conv2d` as one `conv2d`.
//!
//! Each of the stride x stride output phases is an ordinary convolution with its own taps. They are
//! computed as extra channels, and then interleaved. MLIR's own decomposition comes only together
//! with one for depthwise convolutions that gives invalid IR.

use crate::Result;
use crate::edit::{Cursor, add};
use crate::error::ensure;
use crate::jit::lowering::helpers::{element_of, shape_of};
use crate::jit::support::zero_point;
use crate::ops::TransposeConv2DOperationRef;
use crate::types::sizes;

pub fn lower<'c, 'a>(cursor: Cursor<'c, 'a>, conv: TransposeConv2DOperationRef<'c, 'a>) -> Result<()> {
    let input = shape_of(conv.input()?)?;
    let weight = shape_of(conv.weight()?)?;
    let properties = conv.properties()?;
    ensure!(
        kind = Unsupported,
        sizes::is_static(&input[1..]) && sizes::is_static(&weight),
        "only the batch size can be dynamic in this lowering"
    );
    let batch = input[0];
    let (outputs, inputs) = (weight[0], weight[3]);
    let [rows, columns] = properties.stride;
    let pad = properties.out_pad;
    let taps = [(weight[1] - 1) / rows + 1, (weight[2] - 1) / columns + 1];

    let padding = [0, 0, 0, taps[0] * rows - weight[1], 0, taps[1] * columns - weight[2], 0, 0];
    let mut phases = cursor.pad(conv.weight()?, &padding, zero_point(conv.weight_zp()?)?)?;
    phases = cursor.reshape(phases, &[outputs, taps[0], rows, taps[1], columns, inputs])?;
    phases = cursor.transpose(phases, &[2, 4, 0, 1, 3, 5])?;
    phases = cursor.reshape(phases, &[rows * columns * outputs, taps[0], taps[1], inputs])?;
    for axis in [1, 2] {
        phases = add!(cursor, ReverseOperation.input_1(phases).with_axis(axis))?;
    }

    let no_bias = cursor.scalar(element_of(cursor.result())?, 1, 0)?;
    let mut output = add!(
        cursor,
        Conv2DOperation
            .input(conv.input()?)
            .weight(phases)
            .bias(no_bias)
            .input_zp(conv.input_zp()?)
            .weight_zp(conv.weight_zp()?)
            .with_pad([taps[0] - 1, taps[0] - 1, taps[1] - 1, taps[1] - 1])
            .with_stride([1, 1])
            .with_dilation([1, 1])
            .with_acc_type(properties.acc_type)
    )?;
    let (height, width) = (input[1] + taps[0] - 1, input[2] + taps[1] - 1);
    output = cursor.reshape(output, &[batch, height, width, rows, columns, outputs])?;
    output = cursor.transpose(output, &[0, 1, 3, 2, 4, 5])?;
    output = cursor.reshape(output, &[batch, height * rows, width * columns, outputs])?;

    let wanted = [
        (input[1] - 1) * rows + weight[1] + pad[0] + pad[1],
        (input[2] - 1) * columns + weight[2] + pad[2] + pad[3],
    ];
    let beyond = [wanted[0] - pad[0] - height * rows, wanted[1] - pad[2] - width * columns];
    output =
        cursor.pad(output, &[0, 0, pad[0], beyond[0], pad[2], beyond[1], 0, 0].map(|pad| pad.max(0)), 0)?;
    let start = cursor.shape(&[0, (-pad[0]).max(0), (-pad[2]).max(0), 0])?;
    let size = cursor.shape(&[batch, wanted[0], wanted[1], outputs])?;
    output = add!(cursor, SliceOperation.input_1(output).start(start).size(size))?;
    let bias = cursor.reshape(conv.bias()?, &[1, 1, 1, shape_of(conv.bias()?)?[0]])?;
    output = add!(
        cursor,
        AddOperation.input_1(output).input_2(bias).output(crate::mlir::ir::type_of(cursor.result()))
    )?;
    cursor.replace(output)
}
