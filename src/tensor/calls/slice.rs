//! `slice`.

use bon::bon;

use crate::Result;
use crate::error::ensure;
use crate::tensor::{Tensor, example};
use crate::types::sizes::Sizes;

#[bon]
impl<'c> Tensor<'c> {
    /// Takes a range of each named axis, as Python does.
    ///
    #[doc = example! {
        "let x = i32s(&[5], &[1, 2, 3, 4, 5]);"
        "assert_eq!(values(&x.slice().starts(&[1]).ends(&[-1]).call()?), [2.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.slice().starts(&[-1]).ends(&[i64::MIN]).steps(&[-2]).call()?), [5.0, 3.0, 1.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn slice<'a>(
        &'a self,
        /// The first index of each axis. A negative one counts from the end.
        starts: &'a [i64],
        /// The index after the last. One beyond the axis stops at its end.
        ends: &'a [i64],
        /// The axes that these are for; the first ones by default.
        axes: Option<&'a [i64]>,
        /// The step of each axis, 1 by default. A negative one goes backwards.
        steps: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.call("slice", &[], || {
            let (leading, ones): (Vec<_>, _) = ((0..starts.len() as i64).collect(), vec![1; starts.len()]);
            let (axes, steps) = (self.axes(axes.or(Some(&leading)))?, steps.unwrap_or(&ones));
            ensure!(
                [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
                "starts, ends, axes and steps must be equally long"
            );
            ensure!(!steps.contains(&0), "a step is 0");
            let (mut corner, mut shape, mut stepped) =
                (Sizes::from_elem(0, self.rank()), Sizes::from_slice(self.shape()), Vec::new());
            for (index, &axis) in axes.iter().enumerate() {
                let step = steps[index];
                if (starts[index], step) == (0, 1)
                    && ends[index] >= i32::MAX.into()
                    && shape[axis] <= ends[index]
                {
                    continue;
                }
                let size = self.size(axis)?;
                let from_front = |position: i64| if position < 0 { position + size } else { position };
                // Exporters write these two for "to the end", whichever way the step goes.
                let backwards_to_the_end = step < 0 && [i32::MAX.into(), i64::MAX].contains(&ends[index]);
                let (start, end) = (
                    from_front(starts[index]),
                    if backwards_to_the_end { -1 } else { from_front(ends[index]) },
                );
                let (start, span) = match step > 0 {
                    true => (start.clamp(0, size), end.clamp(0, size) - start.clamp(0, size)),
                    false => {
                        (start.min(size - 1).max(0), start.max(0).min(size - 1) - end.clamp(-1, size - 1))
                    }
                };
                let stride = step.saturating_abs();
                let count = if span > 0 { (span - 1) / stride + 1 } else { 0 };
                shape[axis] = if count > 0 { (count - 1) * stride + 1 } else { 0 };
                corner[axis] = if step > 0 { start } else { start + 1 - shape[axis] };
                stepped.push((axis, step, stride, count));
            }
            stepped.into_iter().try_fold(
                self.cropped(&corner, &shape)?,
                |part, (axis, step, stride, count)| {
                    let part = part.strided(axis, 0, stride, count)?;
                    if step < 0 { part.reversed(axis) } else { Ok(part) }
                },
            )
        })
    }
}
