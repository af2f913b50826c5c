//! Products with a constant weight, as convolutions.

use super::Emitter;
use crate::error::ensure;
use crate::quantized::pass::filters::Filters;
use crate::quantized::pass::network::{Convolution, Id, Window};
use crate::quantized::pass::plan::{Product, View, Weights};
use crate::quantized::sums::Channels;
use crate::quantized::{Quantized, Weight};
use crate::tensor::Reduction;
use crate::tensor::core::layout::inverse;
use crate::tensor::core::size::product;
use crate::{ElementType, Result, sizes};

impl<'c> Emitter<'c, '_, '_> {
    pub(super) fn product(&self, id: Id, input: Id, own: &Product) -> Result<Quantized<'c>> {
        let (weights, input) = (&self.plan.weights[own.weights], self.real(input)?);
        let rank = input.sizes().len();
        let mut order: Vec<_> = (0..rank).collect();
        if let View::Channels(axis) = own.view {
            order.sort_by_key(|&other| other == axis);
        }
        let arranged = transposed(&input, &order)?;
        let sizes = arranged.sizes();
        let image = match own.view {
            View::Image => arranged,
            View::Channels(_) if rank == 4 => arranged,
            _ => arranged.reshape_to(&sizes![1, 1, product(&sizes[..rank - 1]), sizes[rank - 1]])?,
        };
        let sums = match &self.scales.filters[own.weights] {
            Some(filters) => {
                self.bounded(id, convolved(&image, own, filters)?, || bound(weights, input.range()?))?
            }
            None => in_16_bits(&image, own, weights)?,
        };
        match own.view {
            View::Channels(_) => transposed(&sums.reshape_to(&sizes)?, &inverse(&order))?,
            _ => sums,
        }
        .reshape_to(&self.sizes(id))
    }
}

fn transposed<'c>(value: &Quantized<'c>, order: &[usize]) -> Result<Quantized<'c>> {
    if order.is_sorted() {
        Ok(value.clone())
    } else {
        value.transpose(&order.iter().map(|&axis| axis as i64).collect::<Vec<_>>())
    }
}

fn convolved<'c>(image: &Quantized<'c>, own: &Product, filters: &Filters) -> Result<Quantized<'c>> {
    let graph = image.graph();
    ensure!(
        kind = Unsupported,
        filters.has_one_zero_point() || own.kind != Convolution::Transposed,
        "the weight must have one zero point"
    );
    ensure!(
        kind = Unsupported,
        filters.has_one_zero_point() || image.quantization()?.element_type() != ElementType::I16,
        "its input has 16 bits, so its weight must have one zero point"
    );
    let weight =
        Weight::new(&graph.constant_from(filters.integers.clone())?, &filters.scales, &filters.zero_points)?;
    let bias = graph.constant(&[filters.bias.len() as i64], &filters.bias)?;
    let sums = image.product("conv", &weight, Channels::First, Some(&bias), |image, weight, bias| {
        own.kind.sums(
            &own.window,
            &image.integers,
            &weight.integers,
            bias,
            (image.zero(), &weight.zero_points),
        )
    })?;
    let rank = image.sizes().len();
    transposed(&sums, &[0].into_iter().chain(2..rank).chain([1]).collect::<Vec<_>>())
}

/// For weights that the model leaves in floats, where there are no samples to show what 8 bits would cost.
fn in_16_bits<'c>(image: &Quantized<'c>, own: &Product, weights: &Weights) -> Result<Quantized<'c>> {
    let is_matrix = own.kind == Convolution::Dense
        && own.window == Window::pixel()
        && weights.filters.shape()[1..3] == [1, 1];
    ensure!(
        kind = Unsupported,
        is_matrix,
        "its weight has no 8-bit scale for each output channel, or for all"
    );
    let graph = image.graph();
    let vector = |values: &[f64]| graph.constant(&[values.len() as i64], values)?.cast(ElementType::F32);
    let matrix = graph.constant_from(weights.filters.clone())?.squeeze(&[1, 2])?.transposed(&[1, 0])?;
    let matrix = matrix.mul(vector(&weights.factors)?)?;
    let (input, rounded) = (image.operand()?, Quantized::from_floats(&matrix)?);
    let largest_of_columns = |norm| {
        let largest = matrix.reduce(norm).axes(&[0]).call()?.reduce_max().call()?;
        Ok::<_, crate::Error>(largest.scalar().unwrap_or(f64::INFINITY))
    };
    let of_weights = rounded.accuracy.error * matrix.shape()[0] as f64 * input.magnitude()?;
    let accuracy =
        input.accuracy.scaled(largest_of_columns(Reduction::L1)?, largest_of_columns(Reduction::L2)?);
    let sums = input.matmul(&rounded)?.with_accuracy(accuracy.plus_error(of_weights));
    let [least, greatest] = bound(weights, image.range()?)?;
    let largest_bias = weights.bias.iter().fold(0.0, |largest: f64, bias| largest.max(bias.abs()));
    let sums = sums.within([least - largest_bias, greatest + largest_bias])?;
    if largest_bias == 0.0 { Ok(sums) } else { sums.add(&Quantized::from_floats(&vector(&weights.bias)?)?) }
}

/// The least and the greatest result, for inputs within this range.
fn bound(weights: &Weights, range: [f64; 2]) -> Result<[f64; 2]> {
    // Padding is 0.
    let range = [range[0].min(0.0), range[1].max(0.0)];
    let all = weights.filters.expanded()?;
    let values = all.stored_as::<f32>().unwrap_or_default();
    let channels = values.chunks(values.len() / weights.factors.len()).zip(weights.lines());
    let ends = channels.flat_map(|(channel, [factor, bias])| {
        let terms = || channel.iter().map(move |&weight| range.map(|end| end * factor * f64::from(weight)));
        [f64::min, f64::max]
            .map(|pick| bias + terms().map(|[first, second]| pick(first, second)).sum::<f64>())
    });
    crate::quantized::table::extent(&ends.collect::<Vec<_>>())
}
