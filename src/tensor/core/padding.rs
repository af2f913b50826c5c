//! Adding one value around a tensor.

use super::handle::Source;
use super::layout::{inverse, with_size, worth_folding};
use super::size::{Shape, Size, numbers};
use super::symbols::check_shape;
use crate::error::ensure;
use crate::tensor::{Tensor, emit};
use crate::types::sizes;
use crate::{Result, sizes};

/// A symbolic amount that cannot exceed this is padded in full, and the surplus cut off.
const MOST_SURPLUS: i64 = 64;

impl<'c> Tensor<'c> {
    /// Adds `value` before and after each axis. A negative amount crops.
    pub(crate) fn padded(&self, pads: &[[Size; 2]], value: f64) -> Result<Self> {
        if pads.as_flattened().iter().all(|&pad| pad == 0) {
            return Ok(self.clone());
        }
        self.padded_with(pads, &self.filled(&sizes![1], value)?)
    }

    pub(crate) fn padded_along(&self, axis: usize, pads: [impl Into<Size>; 2], value: f64) -> Result<Self> {
        let mut all = vec![sizes![0, 0]; self.rank()];
        all[axis] = pads.map(Into::into);
        self.padded(&all, value)
    }

    pub(crate) fn padded_with(&self, pads: &[[Size; 2]], fill: &Self) -> Result<Self> {
        let resized = |change: fn(Size) -> Size| -> Shape {
            self.dimensions()
                .iter()
                .zip(pads)
                .map(|(&size, pads)| size + change(pads[0]) + change(pads[1]))
                .collect()
        };
        let shape = resized(|pad| pad);
        ensure!(
            shape.iter().all(|size| size.greatest() >= 0),
            "the pads remove more than there is of {}",
            self.shown()
        );
        check_shape(&shape)?;
        if self.is_empty() || shape.contains(&0.into()) {
            return fill.reshaped(&[])?.expanded(&shape);
        }
        let kept = resized(|pad| pad.min(0));
        let added: Vec<_> = pads.iter().map(|pads| pads.map(|pad| pad.max(0))).collect();
        // Cropping first saves work, where it surely leaves something to pad.
        let is_croppable = |(kept, size): (&Size, &Size)| kept == size || kept.least() > 0;
        if let Some(added) =
            known_amounts(&added).filter(|_| kept.iter().zip(self.dimensions()).all(is_croppable))
        {
            let starts: Shape = pads.iter().map(|[before, _]| -before.min(0)).collect();
            return self.cropped(&starts, &kept)?.padded_by_numbers(&added, fill);
        }
        let bounded = |pad: Size| if pad.greatest() <= MOST_SURPLUS { pad.greatest().into() } else { pad };
        let added: Vec<_> = added.iter().map(|pads| pads.map(bounded)).collect();
        let numbers: Vec<_> = added.iter().map(|pads| pads.map(|pad| pad.known().unwrap_or(0))).collect();
        let mut padded = self.padded_by_numbers(&numbers, fill)?;
        for (axis, pads) in added.iter().enumerate() {
            padded =
                padded.between(axis, pads.map(|pad| if pad.is_symbolic() { pad } else { 0.into() }), fill)?;
        }
        padded.cropped(
            &added.iter().zip(pads).map(|(added, pads)| added[0] - pads[0]).collect::<Shape>(),
            &shape,
        )
    }

    /// TOSA's `pad` takes only constants, so other amounts and values are joined on.
    fn between(&self, axis: usize, pads: [Size; 2], fill: &Self) -> Result<Self> {
        if pads == sizes![0, 0] {
            return Ok(self.clone());
        }
        self.beneath(axis, &|base, axis| {
            let border = |size| fill.reshaped(&[])?.expanded(&with_size(base.dimensions(), axis, size));
            Self::joined(&[border(pads[0])?, base.clone(), border(pads[1])?], axis)
        })
    }

    fn padded_by_numbers(&self, pads: &[[i64; 2]], fill: &Self) -> Result<Self> {
        let padding = pads.as_flattened();
        let shape: Shape =
            self.dimensions().iter().zip(pads).map(|(&size, pads)| size + pads[0] + pads[1]).collect();
        check_shape(&shape)?;
        match (self.source(), fill.as_constant()) {
            _ if padding.iter().all(|&pad| pad == 0) => Ok(self.clone()),
            (Source::Constant(constant), Some(fill)) if worth_folding(&shape, &[constant]) => {
                self.folded(constant.padded(padding, fill))
            }
            (_, None) | (Source::Sizes(_), _) => (0..self.rank())
                .try_fold(self.clone(), |inner, axis| inner.between(axis, pads[axis].map(Size::from), fill)),
            (Source::Transposed(_, order), _) => {
                let back = inverse(order);
                let pads: Vec<_> = sizes::permuted(pads, &back);
                self.transposed(&back)?.padded_by_numbers(&pads, fill)?.transposed(order)
            }
            _ => {
                let padding = self.graph().shape_here(&numbers(padding))?;
                let padded = emit!(
                    self => shape.clone(),
                    PadOperation.input_1(self.emitted()).padding(padding).pad_const(fill.emitted())
                )?;
                Ok(padded.retyped(self.element_type()))
            }
        }
    }
}

fn known_amounts(pads: &[[Size; 2]]) -> Option<Vec<[i64; 2]>> {
    pads.iter().map(|[before, after]| Some([before.known()?, after.known()?])).collect()
}
