//! Signal processing.

use std::f64::consts::TAU;

use anyhow::{Context, Result, ensure};
use melior_tosa::ElementType;

use super::maths::at_least_f32;
use super::{Outputs, one};
use crate::node::Node;

fn length(node: &Node, index: usize) -> Result<Option<usize>> {
    const LONGEST: i64 = 1 << 24;
    let length = node.scalar::<i64>(index)?;
    ensure!(
        length.is_none_or(|length| (1..=LONGEST).contains(&length)),
        "its input {index} must be from 1 to {LONGEST}"
    );
    Ok(length.map(|length| length as usize))
}

fn required_length(node: &Node, index: usize) -> Result<usize> {
    length(node, index)?.with_context(|| format!("input {index} is missing"))
}

fn table<'c>(node: &Node<'c, '_>, shape: &[usize], values: &[f64]) -> Outputs<'c> {
    let shape: Vec<_> = shape.iter().map(|&size| size as i64).collect();
    one(node
        .graph()
        .constant(&shape, values)?
        .cast(node.element_type("output_datatype")?.unwrap_or(ElementType::F32)))
}

/// A sum of cosines, with these factors for no turn, one turn, and so on.
pub fn window<'c>(node: &Node<'c, '_>, factors: &[f64]) -> Outputs<'c> {
    let length = required_length(node, 0)?;
    let period = length - usize::from(node.flag("periodic")? == Some(false));
    let value = |index: usize| {
        let terms = factors
            .iter()
            .enumerate()
            .map(|(turns, factor)| factor * (TAU * (turns * index) as f64 / period as f64).cos());
        if period == 0 { 1.0 } else { terms.sum() }
    };
    table(node, &[length], &(0..length).map(value).collect::<Vec<_>>())
}

pub fn hamming_window<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let alpha = node.float_or("alpha", if node.opset() < 29 { 25.0 / 46.0 } else { 0.54 })?;
    let beta = node.float_or("beta", if node.opset() < 29 { 21.0 / 46.0 } else { 0.46 })?;
    window(node, &[alpha.into(), (-beta).into()])
}

pub fn mel_weight_matrix<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    const MOST_WEIGHTS: usize = 1 << 26;
    let bands = required_length(node, 0)?;
    let length = required_length(node, 1)?;
    let rate = node.required_scalar::<f64>(2)?;
    let bins = length / 2 + 1;
    ensure!(bins * bands <= MOST_WEIGHTS, "{bins} x {bands} weights are beyond the limit of {MOST_WEIGHTS}");
    let mel = |index| -> Result<f64> { Ok((1.0 + node.required_scalar::<f64>(index)? / 700.0).log10()) };
    let (lowest, highest) = (mel(3)?, mel(4)?);
    let edge = |index: usize| {
        let hertz =
            700.0 * (10f64.powf(lowest + (highest - lowest) * index as f64 / (bands + 2) as f64) - 1.0);
        ((length + 1) as f64 * hertz / rate).floor()
    };
    let weight = |at: usize| {
        let bin = (at / bands) as f64;
        let [low, centre, high] = [0, 1, 2].map(|offset| edge(at % bands + offset));
        match bin.total_cmp(&centre) {
            std::cmp::Ordering::Less => ((bin - low) / (centre - low)).max(0.0),
            std::cmp::Ordering::Equal => 1.0,
            std::cmp::Ordering::Greater => ((high - bin) / (high - centre)).max(0.0),
        }
    };
    table(node, &[bins, bands], &(0..bins * bands).map(weight).collect::<Vec<_>>())
}

pub fn dft<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let axis = if node.opset() < 20 { node.int_or("axis", 1)? } else { node.scalar(2)?.unwrap_or(-2) };
    one(node
        .input(0)?
        .dft()
        .axis(axis)
        .maybe_length(length(node, 1)?)
        .inverse(node.is_set("inverse")?)
        .onesided(node.is_set("onesided")?)
        .call())
}

pub fn stft<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let signal = node.input(0)?;
    let window = node.optional_input(2);
    let whole = window.as_ref().map_or(signal.size(1), |window| window.size(0))?;
    let length = length(node, 3)?
        .or(whole.known().map(|size| size as usize))
        .context("the length of its frames must be known")?;
    let mut frames = at_least_f32(&signal)?.frames(1, length, required_length(node, 1)?)?;
    if let Some(window) = window {
        frames = frames.mul(at_least_f32(&window)?.reshape(&[length as i64, 1])?)?;
    }
    one(frames.dft().onesided(node.flag("onesided")? != Some(false)).call()?.cast(signal.element_type()))
}
