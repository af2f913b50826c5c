//! Loops of a given length.

use crate::error::ensure;
use crate::tensor::core::size::product;
use crate::tensor::{Graph, Tensor, example};
use crate::{ElementType, Result, Size, sizes};

/// Up to this many steps are written out, which needs no control flow of the back end.
const MOST_UNROLLED: i64 = 8;

/// The state after a step of [`Graph::scan`], and what the step adds to each result.
pub type Scanned<'c> = (Vec<Tensor<'c>>, Vec<Tensor<'c>>);

type Step<'s, 'c> = &'s dyn Fn(&Tensor<'c>, &[Tensor<'c>]) -> Result<Scanned<'c>>;

impl<'c> Graph<'c> {
    /// Runs `step` `count` times, with the step's number as an `I32` and the state so far. Returns
    /// the last state, and each of the steps' other tensors stacked along a new first axis.
    ///
    /// More than 8 steps become a `while_loop`, so the module does not grow with them. `step` may
    /// be called more than once while the graph is built.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 3.0]);"
        "let (last, all) = graph.scan(x.size(0)?, &[&graph.constant(&[], &[0.0f32])?], |index, state| {"
        "    let next = state[0].mul(10)?.add(x.gather(index, 0)?)?;"
        "    Ok((vec![next.clone()], vec![next]))"
        "})?;"
        "assert_eq!(values(&all[0].sub(&last[0])?), [-122.0, -111.0, 0.0]);"
    }]
    #[track_caller]
    pub fn scan(
        &self,
        count: impl Into<Size>,
        initial: &[&Tensor<'c>],
        step: impl Fn(&Tensor<'c>, &[Tensor<'c>]) -> Result<Scanned<'c>>,
    ) -> Result<Scanned<'c>> {
        let count = self.call("scan", || {
            initial.iter().try_for_each(|tensor| self.admit(tensor))?;
            let count = self.admit_sizes(&[count.into()])?[0];
            ensure!(
                count.greatest() >= 0 && count.least() <= i32::MAX.into(),
                "there cannot be {count} steps"
            );
            Ok(count)
        })?;
        let initial: Vec<_> = initial.iter().copied().cloned().collect();
        match count.known() {
            Some(count @ 1..=MOST_UNROLLED) => self.unrolled(count as i32, initial, &step),
            _ => self.looped(count, initial, &step),
        }
    }

    #[track_caller]
    fn unrolled(&self, count: i32, mut state: Vec<Tensor<'c>>, step: Step<'_, 'c>) -> Result<Scanned<'c>> {
        let mut rows: Vec<Vec<Tensor>> = Vec::new();
        for index in 0..count {
            let (next, outputs) = step(&self.constant(&[], &[index])?, &state)?;
            self.call("scan", || outputs.iter().try_for_each(|tensor| self.admit(tensor)))?;
            state = self.call("scan", || same_sizes(next, &state))?;
            rows.push(self.call("scan", || {
                rows.first().map_or(Ok(outputs.clone()), |first| same_sizes(outputs, first))
            })?);
        }
        let stack = |column: usize| {
            let parts = rows.iter().map(|row| row[column].unsqueeze(&[0])).collect::<Result<Vec<_>>>()?;
            Tensor::joined(&parts, 0)
        };
        Ok((state, self.call("scan", || (0..rows[0].len()).map(stack).collect())?))
    }

    #[track_caller]
    fn looped(&self, count: Size, initial: Vec<Tensor<'c>>, step: Step<'_, 'c>) -> Result<Scanned<'c>> {
        let labelled = |state: &[Tensor<'c>], like: &[Tensor<'c>]| -> Vec<_> {
            state
                .iter()
                .zip(like)
                .map(|(own, like)| own.derived(like.dimensions(), own.source().clone()))
                .collect()
        };
        let counted = [vec![self.constant(&[], &[0])?], initial].concat();
        // The loop carries the stacks, so a step that is thrown away must first show their shapes.
        let samples = self.trial("scan", &counted, |state| {
            let state = labelled(state, &counted);
            Ok(step(&state[0], &state[1..])?.1)
        })?;
        let blank = |sample: &Tensor<'c>| {
            let sizes = self.admit_sizes(sample.dimensions())?;
            self.constant(&[], &[0])?.cast(sample.element_type())?.expanded(&sizes![
                1,
                count,
                product(&sizes)
            ])
        };
        let stacks = self.call("scan", || samples.iter().map(blank).collect::<Result<Vec<_>>>())?;
        let first = [counted.clone(), stacks].concat();
        let mut last = first.clone();
        if count != 0 {
            let limit = self.call("scan", || self.scalar_of_size(count, ElementType::I32))?;
            let body = |all: &[Tensor<'c>]| {
                let all = labelled(all, &first);
                let index = &all[0];
                let state = &all[1..counted.len()];
                let (next, outputs) = step(index, state)?;
                self.call("scan", || {
                    let mut next = [vec![index.add(1)?], same_sizes(next, state)?].concat();
                    for (stack, output) in all[counted.len()..].iter().zip(same_sizes(outputs, &samples)?) {
                        let row = output.reshaped(&sizes![1, 1, output.count()])?;
                        next.push(stack.with_rows_at(&index.reshaped(&sizes![1, 1])?, &row)?);
                    }
                    Ok(next)
                })
            };
            last = labelled(
                &self.while_loop(&first.iter().collect::<Vec<_>>(), |all| all[0].less(&limit), body)?,
                &first,
            );
        }
        let stacked = last.split_off(counted.len()).into_iter().zip(&samples);
        let stacked =
            stacked.map(|(stack, sample)| stack.reshaped(&[&[count], sample.dimensions()].concat()));
        Ok((last.split_off(1), self.call("scan", || stacked.collect())?))
    }
}

fn same_sizes<'c>(found: Vec<Tensor<'c>>, wanted: &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>> {
    let shaped = found
        .iter()
        .zip(wanted)
        .map(|(found, wanted)| found.clone().like(wanted))
        .collect::<Result<Vec<_>>>()?;
    let same = |(found, wanted): (&Tensor, &Tensor)| {
        found.element_type() == wanted.element_type() && found.shape() == wanted.shape()
    };
    ensure!(
        found.len() == wanted.len() && shaped.iter().zip(wanted).all(same),
        "a step gives {found:?}, and must give {wanted:?}"
    );
    Ok(shaped)
}
