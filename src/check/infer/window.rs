//! Convolutions and pools.

use super::{Element, LIKE_INPUT, Node, Outcome, Source, ranked};
use crate::Result;
use crate::error::{ensure, error};
use crate::types::DYNAMIC;
use crate::types::sizes::{self, Sizes};

const AXES: [&str; 3] = ["depth", "height", "width"];

/// The specification gives the bias the type of the output.
const LIKE_BIAS: Element = Element::UsuallyLike(Source::Operand(2));

pub fn conv2d(node: &dyn Node) -> Outcome {
    convolution::<4>(node)
}

pub fn conv3d(node: &dyn Node) -> Outcome {
    convolution::<5>(node)
}

fn convolution<const RANK: usize>(node: &dyn Node) -> Outcome {
    let (mut shape, weight) = input_and_weight::<RANK>(node)?;
    let last = RANK - 1;
    input_channels(shape[last], weight[last])?;
    shape[last] = output_channels(node, weight[0])?;
    slide(node, &mut shape[1..last], &weight[1..last], &node.at_least("dilation", 1)?)?;
    ranked(LIKE_BIAS, &shape)
}

pub fn depthwise_conv2d(node: &dyn Node) -> Outcome {
    let (mut shape, weight) = input_and_weight::<4>(node)?;
    let channels = input_channels(shape[3], weight[2])?;
    let outputs = if weight[3] == DYNAMIC {
        DYNAMIC
    } else {
        sizes::map(channels, |channels| channels * i128::from(weight[3]))?
    };
    shape[3] = output_channels(node, outputs)?;
    slide(node, &mut shape[1..3], &weight[..2], &node.at_least("dilation", 1)?)?;
    ranked(LIKE_BIAS, &shape)
}

pub fn transpose_conv2d(node: &dyn Node) -> Outcome {
    let (mut shape, weight) = input_and_weight::<4>(node)?;
    input_channels(shape[3], weight[3])?;
    shape[3] = output_channels(node, weight[0])?;
    let stride = node.at_least("stride", 1)?;
    let pad = node.integers("out_pad");
    for axis in 0..2 {
        let name = AXES[axis + 1];
        let kernel = weight[axis + 1];
        let before = pad[2 * axis];
        let after = pad[2 * axis + 1];
        let size = &mut shape[axis + 1];
        if kernel == DYNAMIC {
            *size = DYNAMIC;
            continue;
        }
        ensure!(
            before.min(after) > -kernel,
            "out_pad is {pad:?}, and may crop less than the kernel's {name} of {kernel}"
        );
        let extra = i128::from(before) + i128::from(after) + i128::from(kernel);
        *size = sizes::map(*size, |size| (size - 1) * i128::from(stride[axis]) + extra)?;
        ensure!(*size >= node.least_size() || *size == DYNAMIC, "out_pad {pad:?} crops the whole {name}");
    }
    ranked(LIKE_BIAS, &shape)
}

pub fn pool2d(node: &dyn Node) -> Outcome {
    let mut shape = node.sizes::<4>(0)?;
    let kernel = node.at_least("kernel", 1)?;
    let pad = node.integers("pad");
    let inside = pad.iter().enumerate().all(|(index, &pad)| pad < kernel[index / 2]);
    ensure!(inside, "pad {pad:?} must be smaller than the kernel {kernel:?}");
    let has_pixels = !shape[1..3].contains(&0);
    slide(node, &mut shape[1..3], &kernel, &Sizes::from_elem(1, 2))?;
    ensure!(has_pixels || shape.contains(&0), "the input is empty, so the windows hold only padding");
    ranked(LIKE_INPUT, &shape)
}

#[inline]
fn input_and_weight<const RANK: usize>(node: &dyn Node) -> Result<([i64; RANK], [i64; RANK])> {
    let (input, weight) = (node.tensor(0)?, node.tensor(1)?);
    node.same_family(&input, &weight)?;
    Ok((node.sizes_of(0, &input)?, node.sizes_of(1, &weight)?))
}

#[inline]
fn input_channels(input: i64, weight: i64) -> Result<i64> {
    let channels = sizes::unify(input, weight);
    channels.ok_or_else(|| error!(Invalid, "input has {input} channels, weight expects {weight}"))
}

#[inline]
fn output_channels(node: &dyn Node, weight: i64) -> Result<i64> {
    match node.sizes(2)? {
        [1] => Ok(weight),
        [bias] => sizes::unify(bias, weight)
            .ok_or_else(|| error!(Invalid, "bias has {bias} values, weight gives {weight} output channels")),
    }
}

/// Turns input sizes into output sizes.
#[inline]
fn slide(node: &dyn Node, spatial: &mut [i64], kernel: &[i64], dilation: &[i64]) -> Result<()> {
    let (pad, stride) = (node.at_least("pad", 0)?, node.at_least("stride", 1)?);
    let names = &AXES[AXES.len() - spatial.len()..];
    for (axis, size) in spatial.iter_mut().enumerate() {
        let padding = sizes::narrow(i128::from(pad[2 * axis]) + i128::from(pad[2 * axis + 1]))?;
        let window = sizes::map(kernel[axis], |kernel| (kernel - 1) * i128::from(dilation[axis]) + 1)?;
        if *size == DYNAMIC || window == DYNAMIC {
            *size = DYNAMIC;
            continue;
        }
        let name = names[axis];
        let padded = *size + padding;
        let stride = stride[axis];
        ensure!(window <= padded, "the window's {name} of {window} exceeds the padded input's {padded}");
        ensure!(
            (padded - window) % stride == 0,
            "stride {stride} must divide the padded {name} less the window ({padded} - {window}) exactly"
        );
        *size = (padded - window) / stride + 1;
    }
    Ok(())
}
