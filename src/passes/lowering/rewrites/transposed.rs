//! `transpose_conv2d` as `conv2d`s.
//!
//! Each of the stride x stride output phases is an ordinary convolution with its own taps. They are
//! computed as extra channels, and then interleaved. MLIR's own decomposition comes only together
//! with one for depthwise convolutions that gives invalid IR.

use melior::ir::Value;

use crate::Result;
use crate::check::runnable::zero_point;
use crate::edit::{Cursor, add};
use crate::error::ensure;
use crate::ops::TransposeConv2DOperationRef;
use crate::passes::lowering::helpers::{element_of, shape_of};
use crate::types::sizes;

/// Neighbouring phases of one axis that have the same number of taps. Filling the shorter ones up
/// with zeros would make NaN of an infinite input.
struct Phases {
    first: i64,
    count: i64,
    taps: i64,
}

impl Phases {
    fn all(kernel: i64, stride: i64) -> impl Iterator<Item = Self> {
        let (taps, longer) = (kernel / stride, kernel % stride);
        [
            Self { first: 0, count: longer, taps: taps + 1 },
            Self { first: longer, count: stride - longer, taps },
        ]
        .into_iter()
        .filter(|phases| phases.count > 0 && phases.taps > 0)
    }
}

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

    let (height, width) = (input[1] + taps[0] - 1, input[2] + taps[1] - 1);
    phases = cursor.reshape(phases, &[rows, columns, outputs, taps[0], taps[1], inputs])?;
    let convolve = |vertical: &Phases, horizontal: &Phases| {
        let counts = [vertical.count, horizontal.count];
        let own = [vertical.taps, horizontal.taps];
        let start =
            cursor.shape(&[vertical.first, horizontal.first, 0, taps[0] - own[0], taps[1] - own[1], 0])?;
        let size = cursor.shape(&[counts[0], counts[1], outputs, own[0], own[1], inputs])?;
        let filters = add!(cursor, SliceOperation.input_1(phases).start(start).size(size))?;
        let sums = add!(
            cursor,
            Conv2DOperation
                .input(conv.input()?)
                .weight(cursor.reshape(filters, &[counts[0] * counts[1] * outputs, own[0], own[1], inputs])?)
                .bias(cursor.scalar(element_of(cursor.result())?, 1, 0)?)
                .input_zp(conv.input_zp()?)
                .weight_zp(conv.weight_zp()?)
                .with_pad([own[0] - 1, taps[0] - 1, own[1] - 1, taps[1] - 1])
                .with_stride([1, 1])
                .with_dilation([1, 1])
                .with_acc_type(properties.acc_type)
        )?;
        cursor.reshape(sums, &[batch, height, width, counts[0], counts[1], outputs])
    };
    let join = |parts: Vec<Value<'c, 'a>>, axis| match parts[..] {
        [only] => Ok(only),
        _ => add!(cursor, ConcatOperation.input_1(&parts).with_axis(axis)),
    };
    let row_of_phases = |vertical: Phases| {
        join(
            Phases::all(weight[2], columns)
                .map(|horizontal| convolve(&vertical, &horizontal))
                .collect::<Result<_>>()?,
            4,
        )
    };
    let mut output = join(Phases::all(weight[1], rows).map(row_of_phases).collect::<Result<_>>()?, 3)?;
    // A kernel shorter than its stride leaves phases without a tap.
    let untouched = [(rows - weight[1]).max(0), (columns - weight[2]).max(0)];
    output = cursor.pad(output, &[0, 0, 0, 0, 0, 0, 0, untouched[0], 0, untouched[1], 0, 0], 0)?;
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
