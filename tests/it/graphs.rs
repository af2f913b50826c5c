//! Random graphs of views, products and elementwise chains, in the JIT and in plain loops.
//!
//! All values are whole numbers that stay small, so sums are exact in any order and results are equal.

use fastrand::Rng;
use melior_tosa::jit::{Array, Executable, InstructionSet};
use melior_tosa::{ElementType, Graph, Result, Tensor};
use ndarray::{ArrayD, Axis, Dimension, IxDyn, Slice, indices};

use crate::support::numbers;

/// On both sides of the kernels' vectors, tiles and panels.
const SIZES: [usize; 10] = [1, 2, 3, 5, 7, 16, 17, 32, 33, 70];
const MOST_ELEMENTS: usize = 6000;
const LARGEST: f64 = 200.0;

/// A tensor, and the values that it must have.
#[derive(Clone)]
struct Known<'c>(Tensor<'c>, ArrayD<f64>);

struct Builder<'c> {
    graph: Graph<'c>,
    random: Rng,
    element: ElementType,
    inputs: Vec<Array>,
    earlier: Vec<Known<'c>>,
}

fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

fn by_index(shape: &[usize], value: impl Fn(&[usize]) -> f64) -> ArrayD<f64> {
    ArrayD::from_shape_fn(shape, |index| value(index.slice()))
}

impl<'c> Builder<'c> {
    fn size(&mut self, most: usize) -> usize {
        self.random.choice(SIZES.into_iter().filter(|&size| size <= most.max(1)).collect::<Vec<_>>()).unwrap()
    }

    /// An input or a constant, which the JIT packs in other ways.
    fn source(&mut self, shape: &[usize]) -> Result<Known<'c>> {
        let values = ArrayD::from_shape_simple_fn(shape, || f64::from(self.random.i8(-8..=8)));
        let (shape, levels) = (signed(shape), values.iter().map(|&value| value as i8));
        let array = match self.element {
            ElementType::F32 => Array::new(&shape, levels.map(f32::from).collect())?,
            _ => Array::new(&shape, levels.map(i32::from).collect())?,
        };
        if self.random.bool() {
            return Ok(Known(self.graph.constant_from(array.into())?, values));
        }
        self.inputs.push(array);
        Ok(Known(self.graph.input("x", self.element, &shape)?, values))
    }

    /// An earlier value of this shape, or a new one that is broadcast to it.
    fn operand(&mut self, shape: &[usize]) -> Result<Known<'c>> {
        let fitting: Vec<_> = self.earlier.iter().filter(|known| known.1.shape() == shape).cloned().collect();
        if self.random.bool() && !fitting.is_empty() {
            return Ok(self.random.choice(fitting).unwrap());
        }
        let own: Vec<_> = shape.iter().map(|&size| if self.random.u8(..3) == 0 { 1 } else { size }).collect();
        let Known(tensor, values) = self.source(&own)?;
        Ok(Known(tensor, values.broadcast(shape).unwrap().to_owned()))
    }

    fn view(&mut self, Known(x, values): Known<'c>) -> Result<Known<'c>> {
        let (axis, mut shape) = (self.random.usize(..4), values.shape().to_vec());
        let size = shape[axis];
        Ok(match self.random.u8(..if values.len() > MOST_ELEMENTS / 2 { 4 } else { 7 }) {
            0 => {
                let mut order = [0, 1, 2, 3];
                self.random.shuffle(&mut order);
                Known(x.transpose(&signed(&order))?, values.permuted_axes(IxDyn(&order)))
            }
            1 => {
                let (start, step) = (self.random.usize(..size.div_ceil(2)), self.random.usize(1..3));
                let [starts, ends, axes, steps] = [start, size, axis, step].map(|number| [number as i64]);
                let part = values.slice_axis(Axis(axis), Slice::from(start..).step_by(step as isize));
                Known(
                    x.slice().starts(&starts).ends(&ends).axes(&axes).steps(&steps).call()?,
                    part.to_owned(),
                )
            }
            2 => {
                let reversed =
                    x.slice().starts(&[-1]).ends(&[i64::MIN]).axes(&[axis as i64]).steps(&[-1]).call()?;
                Known(reversed, values.slice_axis(Axis(axis), Slice::from(..).step_by(-1)).to_owned())
            }
            3 => {
                self.random.shuffle(&mut shape);
                let reshaped = ArrayD::from_shape_vec(IxDyn(&shape), values.iter().copied().collect());
                Known(x.reshape(&signed(&shape))?, reshaped.unwrap())
            }
            4 => {
                let twice: Vec<_> = (0..4).map(|own| 1 + i64::from(own == axis)).collect();
                Known(x.tile(&twice)?, ndarray::concatenate![Axis(axis), values, values])
            }
            5 => {
                shape[axis] = self.size(size);
                let Known(other, more) = self.source(&shape)?;
                Known(
                    Tensor::concat(&[&other, &x], axis as i64)?,
                    ndarray::concatenate![Axis(axis), more, values],
                )
            }
            _ => {
                shape[axis] = 1;
                let padded = ndarray::concatenate![Axis(axis), values, ArrayD::zeros(IxDyn(&shape))];
                Known(x.pad().pads(&[0, 1]).axes(&[axis as i64]).call()?, padded)
            }
        })
    }

    fn elementwise(&mut self, Known(x, values): Known<'c>) -> Result<Known<'c>> {
        let Known(y, others) = self.operand(values.shape())?;
        let (tensor, function): (_, fn(f64, f64) -> f64) = match self.random.u8(..6) {
            0 => (x.add(&y)?, |x, y| x + y),
            1 => (y.sub(&x)?, |x, y| y - x),
            2 => (x.mul(&y)?, |x, y| x * y),
            3 => (x.maximum(&y)?.neg()?, |x, y| -x.max(y)),
            4 => (x.less(&y)?.select(&x.abs()?, y.add(1)?)?, |x, y| if x < y { x.abs() } else { y + 1.0 }),
            _ => (x.clamp(-20, 30)?, |x, _| x.clamp(-20.0, 30.0)),
        };
        Ok(Known(tensor, by_index(values.shape(), |at| function(values[at], others[at]))))
    }

    /// A total, by itself or broadcast into a chain again.
    fn reduction(&mut self, Known(x, values): Known<'c>) -> Result<Known<'c>> {
        let axis = self.random.usize(..4);
        let axes = [axis as i64];
        let (total, totals) = match self.random.bool() {
            true => (x.reduce_sum().axes(&axes).call()?, values.sum_axis(Axis(axis))),
            false => {
                (x.reduce_max().axes(&axes).call()?, values.fold_axis(Axis(axis), f64::MIN, |a, b| a.max(*b)))
            }
        };
        let totals = totals.insert_axis(Axis(axis));
        Ok(if self.random.bool() { Known(total, totals) } else { Known(x.sub(total)?, values - totals) })
    }

    /// Integers are multiplied as an NPU does, in 8 bits.
    fn factor(&self, known: Known<'c>) -> Result<Known<'c>> {
        Ok(match self.element {
            ElementType::F32 => known,
            _ => Known(
                known.0.clamp(-128, 127)?.cast(ElementType::I8)?,
                known.1.mapv(|x| x.clamp(-128.0, 127.0)),
            ),
        })
    }

    fn matmul(&mut self, left: Known<'c>) -> Result<Known<'c>> {
        let &[outer, inner, rows, depth] = left.1.shape() else { unreachable!() };
        let right = if self.random.u8(..3) == 0 && outer * inner * rows * rows <= MOST_ELEMENTS && depth < 300
        {
            Known(left.0.transpose(&[0, 1, 3, 2])?, left.1.clone().permuted_axes(IxDyn(&[0, 1, 3, 2])))
        } else {
            let columns = self.size(MOST_ELEMENTS / (outer * inner * rows.max(depth)));
            let batches = if self.random.bool() { [1, 1] } else { [outer, inner] };
            self.source(&[batches[0], batches[1], depth, columns])?
        };
        let (Known(x, a), Known(y, b)) = (self.factor(left)?, self.factor(right)?);
        let shape = [outer, inner, rows, b.shape()[3]];
        let b = b.broadcast(IxDyn(&[outer, inner, depth, shape[3]])).unwrap();
        let sum = |at: &[usize]| {
            (0..depth).map(|k| a[[at[0], at[1], at[2], k]] * b[[at[0], at[1], k, at[3]]]).sum()
        };
        let product =
            if self.element.is_float() { x.matmul(&y)? } else { x.matmul_integer().b(&y).call()? };
        Ok(Known(product, by_index(&shape, sum)))
    }

    fn conv(&mut self, input: Known<'c>) -> Result<Known<'c>> {
        let &[batch, channels, height, width] = input.1.shape() else { unreachable!() };
        let (side, stride) = (2 * self.random.usize(..2) + 1, self.random.usize(1..3));
        let groups = if self.random.u8(..3) == 0 { channels } else { 1 };
        let most = (MOST_ELEMENTS / (batch * height * width)).min(MOST_ELEMENTS / channels);
        let filters = if groups > 1 { channels } else { self.size(most.min(17)) };
        let weight = self.source(&[filters, channels / groups, side, side])?;
        let (Known(x, pixels), Known(w, taps)) = (self.factor(input)?, self.factor(weight)?);
        let sum = |at: &[usize]| {
            let term = |(channel, down, across): (usize, usize, usize)| {
                let [y, x] = [(at[2], down), (at[3], across)]
                    .map(|(own, tap)| (own * stride + tap).wrapping_sub(side / 2));
                let pixel = pixels.get([at[0], if groups > 1 { at[1] } else { channel }, y, x]);
                pixel.unwrap_or(&0.0) * taps[[at[1], channel, down, across]]
            };
            indices((channels / groups, side, side)).into_iter().map(term).sum()
        };
        let (pads, strides) = ([side as i64 / 2; 4], [stride as i64; 2]);
        let sums = x.conv().weight(&w).group(groups).pads(&pads).strides(&strides).call()?;
        Ok(Known(sums, by_index(&[batch, filters, height.div_ceil(stride), width.div_ceil(stride)], sum)))
    }

    fn step(&mut self) -> Result<()> {
        let back = self.random.usize(..3).min(self.earlier.len() - 1);
        let known = self.earlier[self.earlier.len() - 1 - back].clone();
        let Known(mut tensor, mut values) = match self.random.u8(..10) {
            0..3 => self.view(known),
            3..6 => self.elementwise(known),
            6 => self.reduction(known),
            7 if known.1.shape()[1] < 300 => self.conv(known),
            _ => self.matmul(known),
        }?;
        if values.iter().any(|value| value.abs() > LARGEST) {
            tensor = tensor.cast(ElementType::I32)?.fmod(97)?.cast(self.element)?;
            values.mapv_inplace(|value| value % 97.0);
        }
        self.earlier.push(Known(tensor, values));
        Ok(())
    }
}

fn check(seed: u64) -> Result<()> {
    let context = melior_tosa::context();
    let element = if seed.is_multiple_of(3) { ElementType::I32 } else { ElementType::F32 };
    let (graph, random) = (Graph::new(&context, "main"), Rng::with_seed(seed));
    let mut builder = Builder { graph, random, element, inputs: Vec::new(), earlier: Vec::new() };
    let mut shape = [1; 4];
    for axis in 0..4 {
        shape[axis] = builder.size(MOST_ELEMENTS / 2 / shape.iter().product::<usize>());
    }
    builder.random.shuffle(&mut shape);
    // The calls on a constant would be folded before the JIT saw them.
    let first = std::iter::repeat_with(|| builder.source(&shape).unwrap()).find(|known| !known.0.is_known());
    builder.earlier.extend(first);
    (0..12).try_for_each(|_| builder.step())?;

    // A value that is no output is fused, or never stored.
    let outputs: Vec<_> = builder.earlier.iter().rev().step_by(1 + seed as usize % 5).collect();
    let module = builder.graph.to_module(&outputs.iter().map(|known| &known.0).collect::<Vec<_>>())?;
    for set in InstructionSet::available() {
        let executable =
            Executable::builder().instruction_set(set).threads(1 + seed as usize % 2).compile(&module)?;
        for (found, Known(_, expected)) in executable.run("main", &builder.inputs)?.iter().zip(&outputs) {
            let is_equal = found.shape() == signed(expected.shape()) && numbers(found).iter().eq(expected);
            assert!(is_equal, "seed {seed} differs with {set:?}:\n{}", module.as_operation());
        }
    }
    Ok(())
}

#[test]
fn random_graphs_equal_plain_loops_on_every_instruction_set() {
    let count = std::env::var("PROPTEST_CASES").map_or(100, |count| count.parse().unwrap());
    (0..count).for_each(|seed| check(seed).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
}
