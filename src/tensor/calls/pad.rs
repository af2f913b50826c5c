//! `pad`.

use bon::bon;

use crate::error::ensure;
use crate::tensor::core::operand::require_representable;
use crate::tensor::core::size::numbers;
use crate::tensor::{Tensor, example};
use crate::types::sizes;
use crate::{Result, Size, sizes};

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
            let builder =
                self.pad_by().mode(mode).maybe_constant_value(constant_value).zero_point(zero_point);
            builder.maybe_axes(axes).pads(&numbers(pads)).call()
        })
    }

    /// Like [`pad`](Self::pad), with amounts that may be symbolic.
    ///
    #[doc = example! {
        "let x = symbolic_f32s(&sizes![\"length\"], &[3], &[1.0, 2.0, 3.0]);"
        "let to_a_multiple = -x.size(0)? % 4;"
        "assert_eq!(values(&x.pad_by().pads(&sizes![0, to_a_multiple]).call()?), [1.0, 2.0, 3.0, 0.0]);"
    }]
    #[builder(derive(Debug))]
    #[track_caller]
    pub fn pad_by<'a>(
        &'a self,
        /// The amounts before each axis, then those after. A negative one removes elements first.
        pads: &'a [Size],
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
        self.call("pad_by", &[constant_value], || {
            let axes = self.axes(axes)?;
            let pads = self.graph().admit_sizes(pads)?;
            ensure!(
                pads.len() == 2 * axes.len(),
                "pads has {} values, and {} axes need twice as many",
                pads.len(),
                axes.len()
            );
            pads.iter()
                .filter_map(|pad| pad.known())
                .try_for_each(|pad| sizes::narrow(pad.into()).map(drop))?;
            let mut amounts = vec![sizes![0, 0]; self.rank()];
            for (index, &axis) in axes.iter().enumerate() {
                amounts[axis] = [pads[index], pads[axes.len() + index]];
            }
            require_representable(zero_point.into(), self.element_type())?;
            let fill = constant_value
                .map_or_else(|| self.filled(&sizes![1], zero_point.into()), |value| value.reshape(&[1]))?;
            self.require_like("constant_value", &fill)?;
            if mode == PadMode::Constant {
                return self.padded_with(&amounts, &fill);
            }
            let removed: Vec<_> = amounts.iter().map(|pads| pads.map(|pad| pad.min(0))).collect();
            amounts.iter().enumerate().try_fold(self.padded(&removed, 0.0)?, |inner, (axis, pads)| {
                inner.continued(axis, pads.map(|pad| pad.max(0)), mode)
            })
        })
    }
}

impl<'c> Tensor<'c> {
    fn continued(&self, axis: usize, [before, after]: [Size; 2], mode: PadMode) -> Result<Self> {
        if before == 0 && after == 0 {
            return Ok(self.clone());
        }
        let size = self.dimensions()[axis];
        ensure!(size != 0, "axis {axis} has no elements to pad with");
        let sides = match mode {
            PadMode::Edge => [
                self.narrowed(axis, 0, 1)?.repeated(axis, before)?,
                self.narrowed(axis, size - 1, 1)?.repeated(axis, after)?,
            ],
            PadMode::Reflect if (size - before.max(after)).least() > 0 => [
                self.narrowed(axis, 1, before)?.reversed(axis)?,
                self.narrowed(axis, size - 1 - after, after)?.reversed(axis)?,
            ],
            _ => {
                let mut period = self.clone();
                if mode == PadMode::Reflect {
                    let back = self.narrowed(axis, size.min(1), (size - 2).max(0))?.reversed(axis)?;
                    period = Self::joined(&[period, back], axis)?;
                }
                [period.cycled(axis, -before, before)?, period.cycled(axis, size, after)?]
            }
        };
        let [first, last] = sides;
        Self::joined(&[first, self.clone(), last], axis)
    }

    /// `count` elements from `start` of the axis repeated without end.
    fn cycled(&self, axis: usize, start: Size, count: Size) -> Result<Self> {
        if count == 0 {
            return self.narrowed(axis, 0, 0);
        }
        let length = self.dimensions()[axis];
        let start = start % length;
        self.repeated(axis, (start + count).div_ceil(length).max(1))?.narrowed(axis, start, count)
    }
}
