//! `slice`.

use bon::bon;

use super::gather::from_front;
use crate::error::ensure;
use crate::limits::MAX_SYMBOLIC_SIZE;
use crate::tensor::core::size::{Shape, numbers};
use crate::tensor::{Tensor, example};
use crate::{Result, Size};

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
        self.call("slice", &[], || self.sliced(&numbers(starts), &numbers(ends), axes, steps))
    }

    /// Like [`slice`](Self::slice), with bounds that may be symbolic.
    ///
    /// The first and the last element alone are taken to exist, so that the result has a size of 1.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[5], &[1.0, 2.0, 3.0, 4.0, 5.0]);"
        "let half = x.size(0)? / 2;"
        "assert_eq!(values(&x.slice_by().starts(&sizes![half]).ends(&sizes![-1]).call()?), [3.0, 4.0]);"
        "assert_eq!(values(&x.narrow(0, 1, half)?), [2.0, 3.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn slice_by<'a>(
        &'a self,
        /// The first index of each axis. A negative one counts from the end.
        starts: &'a [Size],
        /// The index after the last. One beyond the axis stops at its end.
        ends: &'a [Size],
        /// The axes that these are for; the first ones by default.
        axes: Option<&'a [i64]>,
        /// The step of each axis, 1 by default. A negative one goes backwards.
        steps: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.call("slice_by", &[], || {
            self.sliced(&self.graph().admit_sizes(starts)?, &self.graph().admit_sizes(ends)?, axes, steps)
        })
    }
}

impl Tensor<'_> {
    /// Takes `length` elements of `axis` from `start`, which must all exist.
    ///
    #[doc = example! {
        "let x = f32s(&[4], &[1.0, 2.0, 3.0, 4.0]);"
        "assert_eq!(values(&x.narrow(0, 1, 2)?), [2.0, 3.0]);"
    }]
    #[track_caller]
    pub fn narrow(&self, axis: i64, start: impl Into<Size>, length: impl Into<Size>) -> Result<Self> {
        self.call("narrow", &[], || {
            let range = self.graph().admit_sizes(&[start.into(), length.into()])?;
            let size = self.size(axis)?;
            let length = range[1];
            let start = from_front(range[0], size);
            ensure!(
                [start, length, size - start - length]
                    .iter()
                    .all(|rest| rest.is_defined() && rest.greatest() >= 0),
                "{length} elements from {start} are not within size {size}"
            );
            self.narrowed(self.axis(axis)?, start, length)
        })
    }

    fn sliced(
        &self,
        starts: &[Size],
        ends: &[Size],
        axes: Option<&[i64]>,
        steps: Option<&[i64]>,
    ) -> Result<Self> {
        let leading: Vec<_> = (0..starts.len() as i64).collect();
        let axes = self.axes(axes.or(Some(&leading)))?;
        let steps = steps.map_or_else(|| vec![1; starts.len()], <[i64]>::to_vec);
        ensure!(
            [ends.len(), axes.len(), steps.len()] == [starts.len(); 3],
            "starts, ends, axes and steps must be equally long"
        );
        ensure!(!steps.contains(&0), "a step is 0");
        let mut corner = Shape::from_elem(0.into(), self.rank());
        let mut shape = Shape::from_slice(self.dimensions());
        let mut ranges = Vec::new();
        for (index, &axis) in axes.iter().enumerate() {
            let size = self.graph().resolved(shape[axis]);
            let range = Range::within(size, starts[index], ends[index], steps[index]);
            if range.span != size {
                (corner[axis], shape[axis]) = (range.lowest, range.span);
            }
            ranges.push((axis, range));
        }
        ranges.into_iter().try_fold(self.cropped(&corner, &shape)?, |part, (axis, range)| {
            let part = if range.step < 0 { part.reversed(axis)? } else { part };
            match range.step.saturating_abs().min(range.span.greatest()) {
                ..=1 => Ok(part),
                stride => part.strided(axis, 0.into(), stride, range.span.div_ceil(stride)),
            }
        })
    }
}

/// The stretch of an axis that a slice walks over.
struct Range {
    lowest: Size,
    span: Size,
    step: i64,
}

impl Range {
    fn within(size: Size, start: Size, end: Size, step: i64) -> Self {
        // Exporters write the largest integers for "to the end", whichever way the step goes.
        let far = size.known().map_or(MAX_SYMBOLIC_SIZE, |size| size.max(MAX_SYMBOLIC_SIZE));
        let place = |position: Size| match position.known() {
            Some(number) if number >= far => size,
            Some(number) if number < -far => (-1).into(),
            _ => from_front(position, size),
        };
        let is_last = start == -1 && place(end) == size;
        let (lowest, beyond) = if step < 0 {
            let end = if end == i64::MAX || end == i64::from(i32::MAX) { (-1).into() } else { place(end) };
            (end.max(-1).min(size - 1) + 1, (place(start).max(0) + 1).min(size))
        } else if size.is_symbolic() && (is_last || start == 0 && end == 1) {
            (place(start), place(end))
        } else {
            (place(start).max(0).min(size), place(end).max(0).min(size))
        };
        Self { lowest, span: (beyond - lowest).max(0), step }
    }
}
