//! What a node computes, as tensor calls.

use melior::ir::{Operation, OperationRef};

use super::pointwise::Pointwise;
use super::windows::{Convolution, Resize, Window};
use crate::attributes::ResizeMode;
use crate::mlir::{edit, ir};
use crate::tensor::core::size::Shape;
use crate::{Constant, Graph, Result, Size, Tensor};

#[derive(Clone, PartialEq)]
pub enum Op<'c, 'm> {
    Input(usize),
    Constant,
    /// A size as a vector of one `I32`.
    Size(Size),
    Pointwise(Pointwise),
    Move(Move),
    /// Its second input has the value that is added.
    Pad(Vec<[Size; 2]>),
    Concat(usize),
    Scatter,
    /// A bilinear resize.
    Blend(Resize),
    AvgPool(Window),
    Reduce(Reduction, Vec<i64>),
    ArgMax(i64),
    /// Of an image, a weight and a bias.
    Convolve(Convolution, Window),
    MatMul,
    /// Along an axis. A second input says which elements get no share.
    Softmax(i64),
    /// `x / sqrt(factor * sum(x * x) + epsilon)`.
    Normalize {
        axes: Vec<i64>,
        factor: f64,
        epsilon: f64,
    },
    Prelu,
    /// One result of an op that is copied as it is.
    Other(OperationRef<'c, 'm>, usize),
}

/// It only picks elements of its first input, so their scale can stay.
#[derive(Clone, PartialEq)]
pub enum Move {
    Reshape(Shape),
    Transpose(Vec<usize>),
    Slice {
        starts: Shape,
        sizes: Shape,
    },
    Tile(Shape),
    Expand(Shape),
    Reverse(usize),
    /// Its second input has the indices.
    Gather,
    MaxPool(Window),
    Nearest(Resize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reduction {
    Sum,
    Mean,
    Max,
    Min,
}

impl<'c> Op<'c, '_> {
    /// An input or a constant is not computed, and is its own operand here.
    pub fn apply(&self, graph: &Graph<'c>, inputs: &[Tensor<'c>]) -> Result<Tensor<'c>> {
        match self {
            Self::Input(_) | Self::Constant => Ok(inputs[0].clone()),
            Self::Size(size) => graph.tensor_of_sizes(&[*size]),
            Self::Pointwise(pointwise) => pointwise.apply(inputs),
            Self::Move(motion) => motion.apply(&inputs[0], inputs.get(1)),
            Self::Pad(pads) => inputs[0].padded_with(pads, &inputs[1]),
            Self::Concat(axis) => Tensor::concat(inputs, *axis as i64),
            Self::Scatter => inputs[0].with_rows_at(&inputs[1], &inputs[2]),
            Self::Blend(resize) => resize.apply(&inputs[0]),
            Self::AvgPool(window) => window.means(&inputs[0]),
            Self::Reduce(reduction, axes) => {
                let builder = match reduction {
                    Reduction::Sum => inputs[0].reduce_sum(),
                    Reduction::Mean => inputs[0].reduce_mean(),
                    Reduction::Max => inputs[0].reduce_max(),
                    Reduction::Min => inputs[0].reduce_min(),
                };
                builder.axes(axes).call()
            }
            Self::ArgMax(axis) => inputs[0].argmax().axis(*axis).keepdims(false).call(),
            Self::Convolve(kind, window) => {
                let filters = kind.filters(&inputs[1])?;
                let bias = inputs[2].expand_to(&filters.dimensions()[..1])?;
                kind.sums(window, &inputs[0], &filters, Some(&bias), (0, &[0]))?.channels_last()
            }
            Self::MatMul => inputs[0].matmul(&inputs[1]),
            Self::Softmax(axis) => {
                let Some(is_hidden) = inputs.get(1) else { return inputs[0].softmax(*axis) };
                let hidden_as =
                    |value: f32, others| is_hidden.select(&graph.constant(&[], &[value])?, others);
                hidden_as(0.0, hidden_as(f32::MIN, inputs[0].clone())?.softmax(*axis)?)
            }
            Self::Normalize { axes, factor, epsilon } => {
                let sums = inputs[0].mul(&inputs[0])?.reduce_sum().axes(axes).call()?;
                inputs[0].mul(sums.mul(*factor)?.add(*epsilon)?.rsqrt()?)
            }
            Self::Prelu => inputs[0].prelu(&inputs[1]),
            Self::Other(operation, result) => {
                copied(graph, *operation, inputs).map(|mut all| all.swap_remove(*result))
            }
        }
    }

    /// With each of its sizes replaced, for another graph.
    pub fn with_sizes(&self, replace: &dyn Fn(Size) -> Size) -> Self {
        let all = |sizes: &Shape| sizes.iter().copied().map(replace).collect();
        match self {
            Self::Size(size) => Self::Size(replace(*size)),
            Self::Pad(pads) => Self::Pad(pads.iter().map(|pair| pair.map(replace)).collect()),
            Self::Move(Move::Reshape(sizes)) => Self::Move(Move::Reshape(all(sizes))),
            Self::Move(Move::Tile(multiples)) => Self::Move(Move::Tile(all(multiples))),
            Self::Move(Move::Expand(sizes)) => Self::Move(Move::Expand(all(sizes))),
            Self::Move(Move::Slice { starts, sizes }) => {
                Self::Move(Move::Slice { starts: all(starts), sizes: all(sizes) })
            }
            other => other.clone(),
        }
    }
}

impl Move {
    pub fn apply<'c>(&self, input: &Tensor<'c>, indices: Option<&Tensor<'c>>) -> Result<Tensor<'c>> {
        let admitted = |sizes: &Shape| input.graph().admit_sizes(sizes);
        match (self, indices) {
            (Self::Reshape(sizes), _) => input.reshape_to(sizes),
            (Self::Transpose(order), _) => input.transposed(order),
            (Self::Slice { starts, sizes }, _) => input.cropped(&admitted(starts)?, &admitted(sizes)?),
            (Self::Tile(multiples), _) => input.tile_by(multiples),
            (Self::Expand(sizes), _) => input.expand_to(sizes),
            (Self::Reverse(axis), _) => input.reversed(*axis),
            (Self::MaxPool(window), _) => window.maxima(input),
            (Self::Nearest(resize), _) => resize.apply(input),
            (Self::Gather, Some(indices)) => {
                let is_within =
                    |list: &Vec<i64>| list.iter().all(|index| (0..input.shape()[1]).contains(index));
                match indices.as_constant().and_then(Constant::integers).filter(is_within) {
                    Some(list) if input.shape()[0] == 1 => input.picked(1, &list),
                    _ => input.rows_at(indices),
                }
            }
            (Self::Gather, None) => unreachable!("a gather has indices"),
        }
    }

    pub fn of_resize<'c, 'm>(resize: Resize) -> Op<'c, 'm> {
        if resize.mode == ResizeMode::Bilinear { Op::Blend(resize) } else { Op::Move(Self::Nearest(resize)) }
    }
}

fn copied<'c>(
    graph: &Graph<'c>,
    operation: OperationRef<'c, '_>,
    inputs: &[Tensor<'c>],
) -> Result<Vec<Tensor<'c>>> {
    let operands: Vec<_> = inputs.iter().map(Tensor::emitted).collect();
    let copy = Operation::clone(&operation);
    edit::set_operands(ir::borrow(&copy), &operands);
    graph.append(copy, &|_| Ok(Shape::new()))
}
