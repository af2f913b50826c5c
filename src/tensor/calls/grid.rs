//! Sampling images at places that are data.

use bon::bon;

use super::resize::Interpolation;
use super::sampling::cubic_weight;
use crate::error::ensure;
use crate::tensor::core::size::product;
use crate::tensor::core::window::MOST_TAPS;
use crate::tensor::{Tensor, example};
use crate::{ElementType, Result, Size, sizes};

/// What [`Tensor::grid_sample`] finds outside the image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outside {
    /// Zeros.
    #[default]
    Zeros,
    /// The nearest element.
    Border,
    /// The image mirrored about its edges.
    Reflection,
}

/// How places are turned into values.
#[derive(Clone, Copy)]
pub(super) struct Sampler {
    pub mode: Interpolation,
    pub outside: Outside,
    pub align_corners: bool,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Samples `[N, C, ...]` at the places in `grid`, which run from -1 to 1 along each axis.
    ///
    #[doc = example! {
        "let x = f32s(&[1, 1, 1, 2], &[2.0, 6.0]);"
        "let shifted = f32s(&[1, 2, 3], &[1.0, 0.0, 0.5, 0.0, 1.0, 0.0]).affine_grid(&sizes![1, 2], false)?;"
        "assert_eq!(values(&x.grid_sample().grid(&shifted).call()?), [4.0, 3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn grid_sample<'a>(
        &'a self,
        /// `[N, result's sizes..., axes]`, with the place along the last axis first.
        grid: &'a Self,
        /// Linear by default.
        #[builder(default = Interpolation::Linear)]
        mode: Interpolation,
        /// What lies outside the image.
        #[builder(default)]
        padding_mode: Outside,
        /// Whether -1 and 1 are the centres of the outermost elements, and not their edges.
        #[builder(default)]
        align_corners: bool,
    ) -> Result<Self> {
        self.call("grid_sample", &[Some(grid)], || {
            let axes = self.spatial_rank()?;
            let fits = grid.rank() == self.rank()
                && grid.shape()[axes + 1] == axes as i64
                && self.graph().agreed(self.dimensions()[0], grid.dimensions()[0]).is_some();
            ensure!(fits, "the grid is {}, and the input {}", grid.shown(), self.shown());
            let outer = &grid.dimensions()[..=axes];
            let points = grid.cast(ElementType::F32)?;
            let place = |axis: usize| {
                let share =
                    points.narrowed(axes + 1, axes - 1 - axis, 1)?.reshaped(outer)?.add(1)?.mul(0.5)?;
                let size = self.dimensions()[axis + 2];
                if align_corners { share.mul(size - 1) } else { share.mul(size)?.sub(0.5) }
            };
            let places = (0..axes).map(place).collect::<Result<Vec<_>>>()?;
            self.in_f32(&|x| {
                x.sampled_at(&places, Sampler { mode, outside: padding_mode, align_corners })?
                    .channels_first()
            })
        })
    }
}

impl<'c> Tensor<'c> {
    /// Makes a grid of these spatial sizes from affine maps, `[N, axes, axes + 1]`.
    ///
    #[doc = example! {
        "let shift = f32s(&[1, 2, 3], &[1.0, 0.0, 0.5, 0.0, 1.0, 0.0]);"
        "assert_eq!(values(&shift.affine_grid(&sizes![1, 2], false)?), [0.0, 0.0, 1.0, 0.0]);"
    }]
    #[track_caller]
    pub fn affine_grid(&self, sizes: &[Size], align_corners: bool) -> Result<Self> {
        self.call("affine_grid", &[], || {
            let (sizes, axes) = (self.graph().admit_sizes(sizes)?, sizes.len() as i64);
            ensure!(
                self.shape().get(1..) == Some(&[axes, axes + 1]),
                "the maps are {}, for {axes} axes",
                self.shown()
            );
            self.in_f32(&|maps| {
                let ones = maps.filled(&[&sizes[..], &sizes![1]].concat(), 1.0)?;
                let share = |axis: usize| {
                    let doubled = ones.coordinates(axis)?.cast(ElementType::F32)?.mul(2)?;
                    let size = sizes[axis];
                    let share = if align_corners {
                        doubled.div((size - 1).max(1))?
                    } else {
                        doubled.add(1)?.div(size)?
                    };
                    share.sub(1)?.expanded(ones.dimensions())
                };
                let columns = (0..sizes.len())
                    .rev()
                    .map(share)
                    .chain([Ok(ones.clone())])
                    .collect::<Result<Vec<_>>>()?;
                let points =
                    Self::joined(&columns, sizes.len())?.reshaped(&sizes![product(&sizes), axes + 1])?;
                points
                    .matmul(&maps.transposed(&[0, 2, 1])?)?
                    .reshaped(&[&self.dimensions()[..1], &sizes, &sizes![axes]].concat())
            })
        })
    }

    /// The values of `[N, C, ...]` at `places`, one `[N, ...]` for each axis, with the channels last.
    pub(super) fn sampled_at(&self, places: &[Self], sampler: Sampler) -> Result<Self> {
        let batch = self.dimensions()[0];
        let channels = self.dimensions()[1];
        let spatial = &self.dimensions()[2..];
        let shape = Self::common_shape(&places.iter().collect::<Vec<_>>())?;
        let count = product(&shape[1..]);
        let rows = self.channels_last()?.reshaped(&[batch, product(spatial), channels])?;
        let mut corners = vec![[self.graph().constant(&[], &[0])?, self.filled(&[], 1.0)?]];
        for (place, &size) in places.iter().zip(spatial) {
            let taps = sampler.taps(&place.expanded(&shape)?.reshaped(&[shape[0], count])?, size)?;
            let count = (corners.len() * taps.len()) as i64;
            ensure!(
                kind = Limit,
                count <= MOST_TAPS,
                "a sample of {count} elements is beyond the limit of {MOST_TAPS}"
            );
            let pairs = corners.iter().flat_map(|corner| taps.iter().map(move |tap| (corner, tap)));
            corners = pairs
                .map(|([flat, weight], [position, factor])| {
                    Ok([position.add(flat.mul(size)?)?, factor.mul(weight)?])
                })
                .collect::<Result<_>>()?;
        }
        let term = |[flat, weight]: &[Self; 2]| {
            let weight = weight.unsqueeze(&[2])?;
            weight.equal(0)?.select(&weight, rows.rows_at(flat)?.mul(&weight)?)
        };
        let sum = corners[1..].iter().try_fold(term(&corners[0])?, |sum, corner| sum.add(term(corner)?))?;
        sum.reshaped(&[&shape[..], &[channels]].concat())
    }
}

impl Sampler {
    /// The positions and the weights of the elements that add to each place.
    fn taps<'c>(self, place: &Tensor<'c>, size: Size) -> Result<Vec<[Tensor<'c>; 2]>> {
        // PyTorch moves the place inside first, except for the cubic filter.
        let place =
            if self.mode == Interpolation::Cubic { place.clone() } else { self.moved_inside(place, size)? };
        let (base, offsets) = match self.mode {
            Interpolation::Nearest => (place.round()?, 0..1),
            Interpolation::Linear => (place.floor()?, 0..2),
            Interpolation::Cubic => (place.floor()?, -1..3),
        };
        let tap = |offset: i32| {
            let neighbour = base.add(offset)?;
            let distance = neighbour.sub(&place)?.abs()?;
            let weight = match self.mode {
                Interpolation::Nearest => distance.mul(0)?.add(1)?,
                Interpolation::Linear => (1.0 - &distance)?,
                Interpolation::Cubic => cubic_weight(&distance, -0.75)?,
            };
            let moved = self.moved_inside(&neighbour, size)?;
            let is_inside = moved.greater_or_equal(0)?.and(moved.less_or_equal(size - 1)?)?;
            Ok([is_inside.select(&moved, 0)?.nearest_integers()?, is_inside.select(&weight, 0)?])
        };
        offsets.map(tap).collect()
    }

    fn moved_inside<'c>(self, place: &Tensor<'c>, size: Size) -> Result<Tensor<'c>> {
        let mirrored = match self.outside {
            Outside::Zeros => return Ok(place.clone()),
            Outside::Border => place.clone(),
            Outside::Reflection => {
                let (margin, span) = if self.align_corners { (0.0, (size - 1).max(1)) } else { (0.5, size) };
                let from_edge = place.add(margin)?;
                from_edge.sub(from_edge.div(span * 2)?.round()?.mul(span * 2)?)?.abs()?.sub(margin)?
            }
        };
        mirrored.minimum(size - 1)?.maximum(0)
    }
}
