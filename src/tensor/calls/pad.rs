//! `pad`.

use bon::bon;

use crate::Result;
use crate::error::ensure;
use crate::tensor::core::operand::require_representable;
use crate::tensor::{Tensor, example};
use crate::types::sizes;

/// What [`Tensor::pad`] adds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum PadMode {
    /// One value.
    #[default]
    Constant,
    /// The nearest element.
    Edge,
    /// The tensor mirrored about its first and last elements.
    Reflect,
    /// The tensor again, as on a ring.
    Wrap,
}

#[bon]
impl<'c> Tensor<'c> {
    /// Adds elements before and after each axis, or removes them.
    ///
    #[doc = example! {
        "let x = i8s(&[3], &[1, 2, 3]);"
        "let pad = |mode| x.pad().pads(&[1, 4]).mode(mode).call();"
        "assert_eq!(values(&pad(PadMode::Edge)?), [1.0, 1.0, 2.0, 3.0, 3.0, 3.0, 3.0, 3.0]);"
        "assert_eq!(values(&pad(PadMode::Reflect)?), [2.0, 1.0, 2.0, 3.0, 2.0, 1.0, 2.0, 3.0]);"
        "assert_eq!(values(&pad(PadMode::Wrap)?), [3.0, 1.0, 2.0, 3.0, 1.0, 2.0, 3.0, 1.0]);"
        "assert_eq!(values(&x.pad().pads(&[-1, 1]).zero_point(-5).call()?), [2.0, 3.0, -5.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn pad<'a>(
        &'a self,
        /// The amounts before each axis, then those after. A negative one removes elements first.
        pads: &'a [i64],
        /// What is added; a constant by default.
        #[builder(default)]
        mode: PadMode,
        /// The one value to add; `zero_point` by default.
        constant_value: Option<&'a Self>,
        /// The value that stands for 0 in a quantized tensor.
        #[builder(default)]
        zero_point: i32,
        /// The axes that `pads` is for; all by default.
        axes: Option<&'a [i64]>,
    ) -> Result<Self> {
        self.call("pad", &[constant_value], || {
            let (axes, mut amounts) = (self.axes(axes)?, vec![[0, 0]; self.rank()]);
            ensure!(
                pads.len() == 2 * axes.len(),
                "pads has {} values, and {} axes need twice as many",
                pads.len(),
                axes.len()
            );
            for (index, &axis) in axes.iter().enumerate() {
                amounts[axis] =
                    [sizes::narrow(pads[index].into())?, sizes::narrow(pads[axes.len() + index].into())?];
            }
            require_representable(zero_point.into(), self.element_type())?;
            let fill = constant_value
                .map_or_else(|| self.filled(&[1], zero_point.into()), |value| value.reshape(&[1]))?;
            self.require_like("constant_value", &fill)?;
            if mode == PadMode::Constant {
                return self.padded_with(&amounts, &fill);
            }
            let mut result =
                self.padded(&amounts.iter().map(|pads| pads.map(|pad| pad.min(0))).collect::<Vec<_>>(), 0.0)?;
            for (axis, [before, after]) in
                amounts.into_iter().enumerate().filter(|(_, pads)| pads.iter().any(|&pad| pad > 0))
            {
                let size = result.size(axis)?;
                ensure!(size > 0, "axis {axis} has no elements to pad with");
                let side =
                    |start, count: i64| (count > 0).then(|| result.continued(axis, start, count, mode));
                let parts =
                    side(-before, before).into_iter().chain([Ok(result.clone())]).chain(side(size, after));
                result = Self::joined(&parts.collect::<Result<Vec<_>>>()?, axis)?;
            }
            Ok(result)
        })
    }
}

impl<'c> Tensor<'c> {
    /// `count` elements from `start`, which lies before the axis or just after it.
    fn continued(&self, axis: usize, start: i64, count: i64, mode: PadMode) -> Result<Self> {
        let size = self.shape()[axis];
        let period = match mode {
            PadMode::Wrap => self.clone(),
            PadMode::Reflect if count < size => {
                return self
                    .narrowed(axis, if start < 0 { 1 } else { size - 1 - count }, count)?
                    .reversed(axis);
            }
            PadMode::Reflect if size > 2 => {
                Self::joined(&[self.clone(), self.narrowed(axis, 1, size - 2)?.reversed(axis)?], axis)?
            }
            PadMode::Reflect => self.clone(),
            _ => self.narrowed(axis, start.clamp(0, size - 1), 1)?,
        };
        let length = period.shape()[axis];
        let start = start.rem_euclid(length);
        period.repeated(axis, (start + count - 1) / length + 1)?.narrowed(axis, start, count)
    }
}
