//! `transpose_conv2d` as one `conv2d`.
//!
//! Each of the stride x stride output phases is an ordinary convolution with its own taps. They are
//! computed as extra channels, and then interleaved. MLIR's own decomposition comes only together
//! with one for depthwise convolutions that gives invalid IR.

use crate::Result;
use crate::error::ensure;
use crate::jit::lowering::rewriter::{Rewriter, element_of, emit, shape_of, zero_point};
use crate::ops::TransposeConv2DOperationRef;
use crate::types::sizes;

pub fn lower<'c, 'a>(rewriter: Rewriter<'c, 'a>, conv: TransposeConv2DOperationRef<'c, 'a>) -> Result<()> {
    let (input, weight, properties) =
        (shape_of(conv.input()?)?, shape_of(conv.weight()?)?, conv.properties()?);
    ensure!(
        kind = Unsupported,
        sizes::is_static(&input[1..]) && sizes::is_static(&weight),
        "only the batch size can be dynamic in this lowering"
    );
    let (batch, outputs, inputs, [rows, columns], pad) =
        (input[0], weight[0], weight[3], properties.stride, properties.out_pad);
    let taps = [(weight[1] - 1) / rows + 1, (weight[2] - 1) / columns + 1];

    let padding = [0, 0, 0, taps[0] * rows - weight[1], 0, taps[1] * columns - weight[2], 0, 0];
    let mut phases = rewriter.pad(conv.weight()?, &padding, zero_point(conv.weight_zp()?)?)?;
    phases = rewriter.reshape(phases, &[outputs, taps[0], rows, taps[1], columns, inputs])?;
    phases = rewriter.transpose(phases, &[2, 4, 0, 1, 3, 5])?;
    phases = rewriter.reshape(phases, &[rows * columns * outputs, taps[0], taps[1], inputs])?;
    for axis in [1, 2] {
        phases = emit!(rewriter, ReverseOperation.input_1(phases).with_axis(axis))?;
    }

    let no_bias = rewriter.scalar(element_of(rewriter.result())?, 1, 0)?;
    let mut output = emit!(
        rewriter,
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
    output = rewriter.reshape(output, &[batch, height, width, rows, columns, outputs])?;
    output = rewriter.transpose(output, &[0, 1, 3, 2, 4, 5])?;
    output = rewriter.reshape(output, &[batch, height * rows, width * columns, outputs])?;

    let wanted = [
        (input[1] - 1) * rows + weight[1] + pad[0] + pad[1],
        (input[2] - 1) * columns + weight[2] + pad[2] + pad[3],
    ];
    let beyond = [wanted[0] - pad[0] - height * rows, wanted[1] - pad[2] - width * columns];
    output =
        rewriter.pad(output, &[0, 0, pad[0], beyond[0], pad[2], beyond[1], 0, 0].map(|pad| pad.max(0)), 0)?;
    let (start, size) = (
        rewriter.shape(&[0, (-pad[0]).max(0), (-pad[2]).max(0), 0])?,
        rewriter.shape(&[batch, wanted[0], wanted[1], outputs])?,
    );
    output = emit!(rewriter, SliceOperation.input_1(output).start(start).size(size))?;
    let bias = rewriter.reshape(conv.bias()?, &[1, 1, 1, shape_of(conv.bias()?)?[0]])?;
    output = emit!(
        rewriter,
        AddOperation.input_1(output).input_2(bias).output(crate::mlir::ir::type_of(rewriter.result()))
    )?;
    rewriter.replace(output)
}
