//! A spectrum, as far as its parts or its magnitudes.

use anyhow::{Result, bail};
use melior_tosa::Tensor;

use super::{Outputs, plain};
use crate::converter::Held;
use crate::node::Node;

pub fn real_transform<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let [rows @ (1..), columns @ (1..)] = node.integers(1)?[..] else {
        bail!("it needs two positive lengths")
    };
    let along_rows =
        node.tensor(0)?.unsqueeze(&[-1])?.dft().length(columns as usize).onesided(true).call()?;
    let spectrum = match rows == 1 && along_rows.size(-3)? == 1 {
        true => along_rows,
        false => along_rows.dft().axis(-3).length(rows as usize).call()?,
    };
    let part = |index: i64| spectrum.narrow(-1, index, 1)?.squeeze(&[-1]);
    Ok(vec![Held::Complex([part(0)?, part(1)?])])
}

fn parts<'c>(node: &Node<'c, '_>) -> Result<[Tensor<'c>; 2]> {
    let Held::Complex(parts) = node.held(0)? else { bail!("its input must come from RFFT2D") };
    Ok(parts)
}

pub fn part<'c>(node: &Node<'c, '_>, index: usize) -> Outputs<'c> {
    plain(Ok(parts(node)?[index].clone()))
}

pub fn magnitude<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let [real, imaginary] = parts(node)?;
    // The squares themselves could overflow, or vanish.
    let larger = real.abs()?.maximum(imaginary.abs()?)?.maximum(f32::MIN_POSITIVE)?;
    let square = |part: &Tensor<'c>| part.div(&larger)?.pow(2);
    plain(square(&real)?.add(square(&imaginary)?)?.sqrt()?.mul(&larger))
}
