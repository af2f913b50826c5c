//! The 16-bit functions that LiteRT defines by a table of its own. Where one is steep, that table is
//! hundreds of steps from the true function, and a model's results are those of the table.

use melior_tosa::{ElementType, Tensor};

use super::{Outputs, arithmetic, plain};
use crate::node::Node;

const SEGMENTS: usize = 512;

/// `at_or_below_zero` is the integer that stands in where the function is undefined.
pub fn tabulated<'c>(
    node: &Node<'c, '_>,
    function: &dyn Fn(&Tensor<'c>) -> melior_tosa::Result<Tensor<'c>>,
    at_or_below_zero: Option<i16>,
) -> Outputs<'c> {
    if !node.is_quantized(0)? || node.declaration(0)?.element_type()? != ElementType::I16 {
        let undefined = at_or_below_zero.filter(|_| node.output().is_quantized());
        let Some(integer) = undefined else { return arithmetic::unary(node, function) };
        let end = node.graph().constant(&[], &[f32::INFINITY.copysign(integer.into())])?;
        return arithmetic::unary(node, &|x| x.less_or_equal(0)?.select(&end, function(x)?));
    }
    let input = node.real(0)?;
    let [input_scale, output_scale] =
        [input.quantization()?, node.output().quantization()?].map(|own| own.scale() as f32);
    let places = places(input_scale);
    let values = function(&node.graph().constant(&[places.len() as i64], &places)?)?;
    let mut values: Vec<f32> =
        values.as_constant().map(|known| known.to_vec()).transpose()?.unwrap_or_default();
    if let Some(integer) = at_or_below_zero {
        values
            .iter_mut()
            .zip(&places)
            .filter(|(_, place)| **place <= 0.0)
            .for_each(|(value, _)| *value = f32::from(integer) * output_scale);
    }
    let entries = node.graph().constant(&[SEGMENTS as i64 + 1], &entries(&values, output_scale))?;
    plain(
        input.levels()?.table(&entries)?.rescale().scale(&[1.0 / 128.0]).output_type(ElementType::I16).call(),
    )
}

/// The ends and the middles of the segments, which divide the range from the lowest integer to the highest.
fn places(scale: f32) -> Vec<f32> {
    let (lowest, highest) = (scale * -32768.0, scale * 32767.0);
    let length = (highest - lowest) / SEGMENTS as f32;
    let starts = (0..SEGMENTS).map(|index| lowest + index as f32 * length);
    starts.flat_map(|start| [start, start + length / 2.0]).chain([highest]).collect()
}

/// Each entry is moved by half of what the line to the next one misses in the middle.
fn entries(values: &[f32], scale: f32) -> Vec<i16> {
    let per_unit = 65536.0 / (scale * 32767.0 - scale * -32768.0);
    let steps: Vec<_> = values.iter().map(|value| value * per_unit).collect();
    let entry = |segment: &[f32]| {
        let start = segment[0].round();
        let miss = ((start + segment[2]) / 2.0).round() - segment[1].round();
        // An infinity saturates, and has no middle.
        (start - if miss.is_finite() { (miss / 2.0).round() } else { 0.0 }) as i16
    };
    let mut entries: Vec<_> =
        steps.windows(3).step_by(2).map(entry).chain(steps.last().map(|last| last.round() as i16)).collect();
    // TOSA has no larger slope, and LiteRT's would wrap.
    for index in (0..SEGMENTS).rev() {
        let next = entries[index + 1];
        entries[index] = entries[index].clamp(next.saturating_sub(i16::MAX), next.saturating_add(i16::MAX));
    }
    entries
}
