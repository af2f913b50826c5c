//! Reading and writing single elements, or rows at lists of coordinates.

use bon::bon;

use super::reduction::Reduction;
use crate::error::{ensure, error};
use crate::tensor::core::layout::with_size;
use crate::tensor::core::size::product;
use crate::tensor::{Tensor, emit, example};
use crate::{ElementType, Result, sizes};

#[bon]
impl<'c> Tensor<'c> {
    /// Writes each of `updates` where [`gather_elements`](Self::gather_elements) would read.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 2.0, 3.0, 4.0]);"
        "let (indices, updates) = (i32s(&[1, 2], &[1, -1]), f32s(&[1, 2], &[10.0, 20.0]));"
        "let scatter = || x.scatter_elements().indices(&indices).updates(&updates);"
        "assert_eq!(values(&scatter().call()?), [1.0, 2.0, 10.0, 20.0]);"
        "assert_eq!(values(&scatter().axis(1).reduction(Reduction::Sum).call()?), [1.0, 32.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.scatter_nd().indices(&i32s(&[1, 1], &[0])).updates(&updates).call()?), [10.0, 20.0, 3.0, 4.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn scatter_elements<'a>(
        &'a self,
        /// Positions along `axis`. Without a reduction, none may lead to the same element twice.
        indices: &'a Self,
        /// Shaped like `indices`.
        updates: &'a Self,
        /// The axis that the indices are for.
        #[builder(default)]
        axis: i64,
        /// `Sum`, `Product`, `Max`, `Min` or `Mean` of an element and its updates. By default it is replaced.
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        self.call("scatter_elements", &[Some(indices), Some(updates)], || {
            self.scattered(self.rank(), &self.element_positions(indices, axis)?, updates, reduction)
        })
    }

    /// Writes each of `updates` where [`gather_nd`](Self::gather_nd) would read.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "let (indices, updates) = (i32s(&[1, 2], &[1, 0]), f32s(&[1], &[9.0]));"
        "assert_eq!(values(&x.scatter_nd().indices(&indices).updates(&updates).call()?), [1.0, 4.0, 9.0, 2.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn scatter_nd<'a>(
        &'a self,
        /// Coordinates along the last axis. Without a reduction, no two may be the same.
        indices: &'a Self,
        /// What each list of coordinates gets.
        updates: &'a Self,
        /// `Sum`, `Product`, `Max`, `Min` or `Mean` of an element and its updates. By default it is replaced.
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        self.call("scatter_nd", &[Some(indices), Some(updates)], || {
            let (depth, positions) = self.row_positions(indices, 0)?;
            self.scattered(depth, &positions, updates, reduction)
        })
    }
}

impl<'c> Tensor<'c> {
    /// Picks one element for each of `indices`: its own place, but at the index along `axis`.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 2.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.gather_elements(&i32s(&[2, 1], &[1, 0]), 1)?), [2.0, 3.0]);"
        "assert_eq!(values(&x.gather_nd(&i32s(&[2, 2], &[1, 0, 0, -1]), 0)?), [3.0, 2.0]);"
    }]
    #[track_caller]
    pub fn gather_elements(&self, indices: &Self, axis: i64) -> Result<Self> {
        self.call("gather_elements", &[Some(indices)], || {
            self.reshaped(&[self.count()])?.gather(&self.element_positions(indices, axis)?, 0)
        })
    }

    /// Picks what each list of coordinates along the last axis of `indices` leads to. The first
    /// `batch_dims` axes are shared by both.
    ///
    #[doc = example! {
        "let x = f32s(&[2, 2], &[1.0, 4.0, 3.0, 2.0]);"
        "assert_eq!(values(&x.gather_nd(&i32s(&[2, 2], &[1, 0, 0, 1]), 0)?), [3.0, 4.0]);"
    }]
    #[track_caller]
    pub fn gather_nd(&self, indices: &Self, batch_dims: usize) -> Result<Self> {
        self.call("gather_nd", &[Some(indices)], || {
            let (depth, positions) = self.row_positions(indices, batch_dims)?;
            let (outer, inner) = self.dimensions().split_at(depth);
            self.reshaped(&[&[product(outer)], inner].concat())?.gather(&positions, 0)
        })
    }

    fn element_positions(&self, indices: &Self, axis: i64) -> Result<Self> {
        let axis = self.axis(axis)?;
        ensure!(
            indices.rank() == self.rank(),
            "the indices are {}, and the input is {}",
            indices.shown(),
            self.shown()
        );
        let coordinate =
            |own: usize| if own == axis { Ok(indices.clone()) } else { indices.coordinates(own) };
        self.flat_positions(&(0..self.rank()).map(coordinate).collect::<Result<Vec<_>>>()?)
    }

    /// How many axes the coordinates are for, and where they lead once those axes are one.
    fn row_positions(&self, indices: &Self, batch_dims: usize) -> Result<(usize, Self)> {
        let last = indices.axis(-1)?;
        let count = indices.known_size(last)? as usize;
        let fits = batch_dims <= last
            && (1..=self.rank().saturating_sub(batch_dims)).contains(&count)
            && self
                .graph()
                .agreed_shape(&self.dimensions()[..batch_dims], &indices.dimensions()[..batch_dims])
                .is_some();
        ensure!(
            fits,
            "indices of {} with {batch_dims} batch axes are no coordinates in {}",
            indices.shown(),
            self.shown()
        );
        let column = |index| indices.narrowed(last, index, 1)?.reshaped(&indices.dimensions()[..last]);
        let first = column(0)?;
        let all = (0..batch_dims).map(|axis| first.coordinates(axis)).chain((0..count).map(column));
        Ok((batch_dims + count, self.flat_positions(&all.collect::<Result<Vec<_>>>()?)?))
    }

    /// Coordinates along the first axes as one position. One that is outside its axis must not
    /// lead into a neighbour, so it leads beyond the end.
    pub(crate) fn flat_positions(&self, coordinates: &[Self]) -> Result<Self> {
        let graph = self.graph();
        let (mut flat, mut is_inside) = (graph.constant(&[], &[0])?, graph.constant(&[], &[true])?);
        for (coordinate, &size) in coordinates.iter().zip(self.dimensions()) {
            coordinate.require_indices()?;
            let position = coordinate.positions(size)?;
            let bounded = position.minimum(size - 1)?.maximum(0)?;
            is_inside = is_inside.and(bounded.equal(position)?)?;
            flat = bounded.add(flat.mul(size)?)?;
        }
        is_inside.select(&flat, product(&self.dimensions()[..coordinates.len()]))
    }

    pub(crate) fn scattered(
        &self,
        depth: usize,
        positions: &Self,
        updates: &Self,
        reduction: Option<Reduction>,
    ) -> Result<Self> {
        let graph = self.graph();
        let (outer, inner) = self.dimensions().split_at(depth);
        self.require_like("updates", updates)?;
        let wanted = [positions.dimensions(), inner].concat();
        graph
            .agreed_shape(updates.dimensions(), &wanted)
            .ok_or_else(|| error!(Invalid, "the updates are {}, and must be {wanted:?}", updates.shown()))?;
        if updates.is_empty() {
            return Ok(self.clone());
        }
        let table = self.reshaped(&sizes![1, product(outer), product(inner)])?;
        let rows = updates.clone().like(&self.filled(&wanted, 0.0)?)?.reshaped(&sizes![
            1,
            positions.count(),
            product(inner)
        ])?;
        let positions = positions.reshaped(&sizes![1, positions.count()])?;
        let has_duplicates = (product(outer) - positions.count()).greatest() < 0;
        let written = match reduction {
            None if !has_duplicates => table.with_rows_at(&positions, &rows)?,
            Some(Reduction::Mean) => {
                self.require_number()?;
                // An element and its updates are joined, so that they can be taken apart alike.
                let (terms, kept) = (Self::joined(&[table.clone(), rows.clone()], 1)?, table.dimensions()[1]);
                let sum = |terms: Self| {
                    let updates = terms.narrowed(1, kept, positions.count())?;
                    terms.narrowed(1, 0, kept)?.row_by_row(&positions, &updates, Some(Reduction::Sum))
                };
                let wide = terms.widened()?.at_least_f32()?;
                let counts = sum(wide.filled(&with_size(terms.dimensions(), 2, 1), 1.0)?)?;
                if wide.element_type().is_float() {
                    sum(wide)?.div(counts)?
                } else {
                    terms.mean_and_remainder(&counts, positions.count() + 1, &sum)?.0
                }
            }
            _ => table.at_least_f32()?.row_by_row(&positions, &rows.at_least_f32()?, reduction)?,
        };
        written.cast(self.element_type())?.reshaped(self.dimensions())
    }

    /// TOSA leaves open what a `scatter` does with a position that comes twice.
    fn row_by_row(&self, positions: &Self, rows: &Self, reduction: Option<Reduction>) -> Result<Self> {
        let step = |index: &Self, state: &[Self]| {
            let index = index.reshaped(&sizes![1])?;
            let (position, mut row) = (positions.gather(&index, 1)?, rows.gather(&index, 1)?);
            if let Some(reduction) = reduction {
                row = reduction.combine(&state[0].rows_at(&position)?, &row)?;
            }
            Ok((vec![state[0].with_rows_at(&position, &row)?], Vec::new()))
        };
        Ok(self.graph().scan(positions.count(), &[self], step)?.0.remove(0))
    }

    /// `tosa.scatter` itself, into `[N, K, C]` at `[N, W]`.
    pub(crate) fn with_rows_at(&self, positions: &Self, rows: &Self) -> Result<Self> {
        if self.element_type() == ElementType::Bool {
            let bytes = self.cast(ElementType::I8)?.with_rows_at(positions, &rows.cast(ElementType::I8)?)?;
            return bytes.cast(ElementType::Bool);
        }
        let written = emit!(
            [self],
            ScatterOperation.values_in(self.emitted()).indices(positions.emitted()).input(rows.emitted())
        )?;
        Ok(written.retyped(self.element_type()))
    }
}
