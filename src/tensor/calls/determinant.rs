//! `determinant`.

use crate::error::ensure;
use crate::tensor::core::size::product;
use crate::tensor::{Tensor, example};
use crate::{Result, sizes};

impl Tensor<'_> {
    /// Takes the determinant of each square matrix, by elimination with the largest pivots.
    ///
    #[doc = example! {
        "assert_eq!(values(&f32s(&[2, 2], &[0.0, 2.0, 3.0, 4.0]).determinant()?), [-6.0]);"
    }]
    #[track_caller]
    pub fn determinant(&self) -> Result<Self> {
        self.call("determinant", &[], || {
            let size = self.size(-2)?;
            let graph = self.graph();
            ensure!(
                graph.agreed(size, self.size(-1)?).is_some(),
                "the matrices of {} are not square",
                self.shown()
            );
            let batch = &self.dimensions()[..self.rank() - 2];
            self.in_f32(&|x| {
                let matrices = x.reshape_to(&[product(batch), size, size])?;
                let rows = matrices.coordinates(1)?;
                let eliminate = |index: &Self, state: &[Self]| {
                    let column = index.reshaped(&sizes![1])?;
                    let candidates = rows
                        .less(index)?
                        .select(&x.filled(&[], -1.0)?, state[0].gather(&column, 2)?.abs()?)?;
                    let best = candidates.argmax().axis(1).call()?;
                    let sources =
                        rows.equal(index)?.select(&best, rows.equal(&best)?.select(index, &rows)?)?;
                    let swapped = state[0].rows_at(&sources.squeeze(&[2])?)?;
                    let row = swapped.gather(&column, 1)?;
                    let pivot = row.gather(&column, 2)?;
                    let factors =
                        swapped.gather(&column, 2)?.div(pivot.equal(0)?.not()?.select(&pivot, 1)?)?;
                    let signed = best.equal(index)?.select(&pivot, pivot.neg()?)?;
                    Ok((
                        vec![
                            swapped.sub(rows.greater(index)?.select(&factors.mul(row)?, 0)?)?,
                            state[1].mul(signed)?,
                        ],
                        Vec::new(),
                    ))
                };
                let ones = x.filled(&sizes![product(batch), 1, 1], 1.0)?;
                graph.scan(size, &[&matrices, &ones], eliminate)?.0[1].reshaped(batch)
            })
        })
    }
}
