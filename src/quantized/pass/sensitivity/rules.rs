//! The gradient at each op's inputs, from that at its result.

use std::f64::consts::FRAC_2_SQRT_PI;

use super::windows;
use crate::quantized::pass::network::{Id, Move, Network, Op, Pointwise, Reduction, Unary};
use crate::tensor::Interpolation;
use crate::tensor::core::layout::inverse;
use crate::tensor::core::size::{Shape, product};
use crate::{Constant, ElementType, Result, Size, Tensor, sizes};

/// None where there is no rule.
pub fn for_input<'c>(
    network: &Network<'c, '_>,
    id: Id,
    position: usize,
    gradient: &Tensor<'c>,
) -> Result<Option<Tensor<'c>>> {
    let inputs: Vec<_> = network[id].inputs.iter().map(|&input| network[input].tensor.clone()).collect();
    let (input, result) = (&inputs[position], &network[id].tensor);
    let swapped = |matrices: &Tensor<'c>| matrices.transposed(&[0, 2, 1]);
    let along_result = |axes: &[i64]| gradient.mul(result)?.reduce_sum().axes(axes).call()?.mul(result);
    Ok(Some(match (&network[id].op, position) {
        (Op::Pointwise(op), _) => match of_pointwise(*op, &inputs, position, result, gradient)? {
            Some(whole) => summed_like(&whole, input)?,
            None => return Ok(None),
        },
        (Op::Move(motion), 0) => return of_move(motion, &inputs, result, gradient),
        (Op::Pad(pads), 0) => {
            gradient.cropped(&pads.iter().map(|pair| pair[0]).collect::<Shape>(), &input.sizes())?
        }
        (Op::Concat(axis), _) => {
            let start: Size = inputs[..position].iter().map(|part| part.sizes()[*axis]).sum();
            gradient.narrowed(*axis, start, input.sizes()[*axis])?
        }
        (Op::Scatter, 0) => gradient.clone(),
        (Op::Scatter, _) => gradient.rows_at(&inputs[1])?,
        (Op::Blend(_), _) => resized_like(gradient, input)?,
        (Op::AvgPool(window), _) => windows::of_mean(window, input, gradient)?,
        (Op::Convolve(kind, window), 0) => {
            windows::of_convolution(*kind, window, input, &inputs[1], gradient)?
        }
        (Op::Reduce(Reduction::Sum, _), _) => gradient.expand_to(&input.sizes())?,
        (Op::Reduce(Reduction::Mean, axes), _) => {
            gradient.div(network.count_along(network[id].inputs[0], axes))?.expand_to(&input.sizes())?
        }
        (Op::Reduce(..), _) => input.equal(result)?.with_any_last_bit().select(gradient, 0)?,
        // This way round, a weight stays in its layout.
        (Op::MatMul, 0) => gradient.matmul(&swapped(&inputs[1].shared())?)?,
        (Op::MatMul, _) => swapped(&inputs[0])?.matmul(gradient)?,
        (Op::Softmax(axis), 0) => gradient.mul(result)?.sub(along_result(&[*axis])?)?,
        (Op::Normalize { axes, factor, epsilon }, _) => {
            let inverse =
                input.mul(input)?.reduce_sum().axes(axes).call()?.mul(*factor)?.add(*epsilon)?.rsqrt()?;
            gradient.sub(along_result(axes)?.mul(*factor)?)?.mul(inverse)?
        }
        (Op::Prelu, 0) => input.is_below(0.0)?.select(&gradient.mul(&inputs[1])?, gradient)?,
        _ => return Ok(None),
    }))
}

/// With the result's sizes.
fn of_pointwise<'c>(
    op: Pointwise,
    inputs: &[Tensor<'c>],
    position: usize,
    result: &Tensor<'c>,
    gradient: &Tensor<'c>,
) -> Result<Option<Tensor<'c>>> {
    let input = &inputs[position];
    Ok(Some(match (op, position) {
        (Pointwise::Add, _) | (Pointwise::Sub, 0) => gradient.clone(),
        (Pointwise::Sub, _) => gradient.neg()?,
        (Pointwise::Mul, _) => gradient.mul(&inputs[1 - position])?,
        (Pointwise::Div, 0) => gradient.div(&inputs[1])?,
        (Pointwise::Div, _) => gradient.mul(result.div(input)?.neg()?)?,
        (Pointwise::Pow, 0) => gradient.mul(result.mul(&inputs[1])?.div(input)?)?,
        (Pointwise::Maximum | Pointwise::Minimum | Pointwise::Clamp(..), _) => {
            input.equal(result)?.with_any_last_bit().select(gradient, 0)?
        }
        (Pointwise::Select, 1) => inputs[0].select(gradient, 0)?,
        (Pointwise::Select, _) => inputs[0].not()?.select(gradient, 0)?,
        (Pointwise::Unary(function), _) => gradient.mul(slope(function, input, result)?)?,
        _ => return Ok(None),
    }))
}

fn slope<'c>(function: Unary, input: &Tensor<'c>, result: &Tensor<'c>) -> Result<Tensor<'c>> {
    let number = |value: f64| input.filled(&[], value);
    // A root of 0 has no slope, and one NaN would spoil every sum.
    let inverse = |values: &Tensor<'c>| values.maximum(1e-12)?.reciprocal();
    match function {
        Unary::Abs => input.is_below(0.0)?.select(&number(-1.0)?, 1),
        // On average.
        Unary::Ceil | Unary::Floor => number(1.0),
        Unary::Cos => input.sin()?.neg(),
        Unary::Erf => input.mul(input)?.neg()?.exp()?.mul(FRAC_2_SQRT_PI),
        Unary::Exp => Ok(result.clone()),
        Unary::Log => inverse(input),
        Unary::Negate => number(-1.0),
        Unary::Reciprocal => result.mul(result)?.neg(),
        Unary::Rsqrt => result.mul(inverse(input)?)?.mul(-0.5),
        Unary::Sigmoid => result.sub(result.mul(result)?),
        Unary::Sin => input.cos(),
        Unary::Sqrt => inverse(result)?.mul(0.5),
        Unary::Tanh => number(1.0)?.sub(result.mul(result)?),
    }
}

fn of_move<'c>(
    motion: &Move,
    inputs: &[Tensor<'c>],
    result: &Tensor<'c>,
    gradient: &Tensor<'c>,
) -> Result<Option<Tensor<'c>>> {
    let input = &inputs[0];
    let own = input.sizes();
    let padded = |starts: &[Size]| {
        let pads = starts
            .iter()
            .zip(&own)
            .zip(gradient.sizes())
            .map(|((&start, &whole), part)| [start, whole - start - part]);
        gradient.padded(&pads.collect::<Vec<_>>(), 0.0)
    };
    Ok(Some(match motion {
        Move::Reshape(_) => gradient.reshape_to(&own)?,
        Move::Transpose(order) => gradient.transposed(&inverse(order))?,
        Move::Slice { starts, .. } => padded(starts)?,
        Move::Expand(_) => summed_like(gradient, input)?,
        Move::Reverse(axis) => gradient.reversed(*axis)?,
        Move::MaxPool(window) => windows::of_maximum(window, input, result, gradient)?,
        Move::Nearest(_) => resized_like(gradient, input)?,
        Move::Tile(multiples) => {
            let mut sums = gradient.clone();
            for (axis, &times) in multiples.iter().enumerate().filter(|&(_, &times)| times != 1) {
                let mut kept = sums.sizes();
                let split = sizes![product(&kept[..axis]), times, own[axis] * product(&kept[axis + 1..])];
                kept[axis] = own[axis];
                sums = sums.reshape_to(&split)?.reduce_sum().axes(&[1]).call()?.reshape_to(&kept)?;
            }
            sums
        }
        Move::Gather => match inputs[1].as_constant().and_then(Constant::integers).as_deref() {
            Some(&[row]) => padded(&sizes![0, row, 0])?,
            _ => return Ok(None),
        },
    }))
}

/// Sums over the axes along which `input` was broadcast.
fn summed_like<'c>(gradient: &Tensor<'c>, input: &Tensor<'c>) -> Result<Tensor<'c>> {
    let own = input.with_rank(gradient.rank())?;
    let axes = (0..gradient.rank()).filter(|&axis| own.shape()[axis] == 1 && gradient.shape()[axis] != 1);
    let axes: Vec<_> = axes.map(|axis| axis as i64).collect();
    if axes.is_empty() { gradient.clone() } else { gradient.reduce_sum().axes(&axes).call()? }
        .reshape_to(&input.sizes())
}

/// Near enough to the sum over the pixels that each of the input's went into.
fn resized_like<'c>(gradient: &Tensor<'c>, input: &Tensor<'c>) -> Result<Tensor<'c>> {
    let area =
        |image: &Tensor<'c>| image.graph().scalar_of_size(product(&image.sizes()[1..3]), ElementType::F32);
    let means = gradient.resize().symbolic_sizes(&input.sizes()).mode(Interpolation::Linear).call()?;
    means.mul(area(gradient)?.div(area(input)?)?)
}
