//! Convolutions and matrix products in integers.

use anyhow::{Result, bail, ensure};
use melior_tosa::quantized::{Quantized, Weight};
use melior_tosa::{ElementType, Size, Tensor};

use super::{Held, Stored, real_input};
use crate::node::Node;
use crate::operators::windows::windowed;

/// Input 1, whose scales may differ along `channels`.
fn stored<'c>(node: &Node<'c, '_>, channels: i64) -> Result<Stored<'c>> {
    let Some(Held::Stored(stored)) = &node.required_value(1)?.held else {
        bail!("its weight is not a quantized constant")
    };
    let axis = stored.axis.rem_euclid(stored.levels.rank().max(1) as i64);
    ensure!(
        stored.scales.len() == 1 || axis == channels,
        "its weight has scales along axis {axis}, which is not that of the outputs"
    );
    let kernel = node.ints("kernel_shape")?;
    ensure!(
        kernel.is_none_or(|kernel| stored.levels.shape().ends_with(kernel)),
        "kernel_shape is not that of {:?}",
        stored.levels
    );
    Ok(stored.clone())
}

impl<'c> Stored<'c> {
    fn weight(&self) -> Result<Weight<'c>> {
        Ok(Weight::new(&self.levels, &self.scales, &self.zero_points)?)
    }
}

/// Input 2 as real values, with every digit that its levels have.
fn bias<'c>(node: &Node<'c, '_>) -> Result<Option<Tensor<'c>>> {
    let Some(value) = node.value(2) else { return Ok(None) };
    Ok(Some(match &value.held {
        Some(Held::Stored(Stored { levels, scales, zero_points, .. })) if levels.rank() == 1 => {
            let zero_points =
                node.graph().constant(&[zero_points.len() as i64], zero_points)?.cast(ElementType::F64)?;
            levels
                .cast(ElementType::F64)?
                .sub(zero_points)?
                .mul(node.graph().constant(&[scales.len() as i64], scales)?)?
        }
        Some(Held::Real(_)) => bail!("its bias must be a constant"),
        _ => value.tensor.clone(),
    }))
}

pub fn conv<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    let weight = stored(node, 0)?.weight()?;
    let bias = bias(node)?;
    Ok(windowed!(node, input.conv())
        .weight(&weight)
        .maybe_bias(bias.as_ref())
        .maybe_group(node.count("group")?)
        .call()?)
}

pub fn conv_transpose<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    let mut stored = stored(node, 1)?;
    let group = node.count("group")?.unwrap_or(1);
    if stored.scales.len() > 1
        && stored.levels.size(0)?.known().is_some_and(|channels| group <= channels as usize)
    {
        stored.scales = stored.scales.repeat(group);
    }
    Ok(windowed!(node, input.conv_transpose())
        .weight(&stored.weight()?)
        .maybe_bias(bias(node)?.as_ref())
        .group(group)
        .maybe_output_padding(node.counts("output_padding")?.as_deref())
        .maybe_output_shape(node.ints("output_shape")?)
        .call()?)
}

pub fn gemm<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    let is_by_rows = node.is_set("transB")?;
    let mut stored = stored(node, i64::from(!is_by_rows))?;
    if !is_by_rows {
        stored.levels = stored.levels.transpose(&[1, 0])?;
    }
    let (alpha, beta) = (node.float_or("alpha", 1.0)?, node.float_or("beta", 1.0)?);
    stored.scales.iter_mut().for_each(|scale| *scale *= f64::from(alpha));
    let outputs: [Size; 1] = [stored.levels.size(0)?];
    let bias =
        bias(node)?.map(|bias| bias.mul(beta)?.expand_to(&outputs)?.reshape_to(&outputs)).transpose()?;
    let input = if node.is_set("transA")? { input.transpose(&[1, 0])? } else { input.clone() };
    Ok(input.fully_connected(&stored.weight()?, bias.as_ref())?)
}

pub fn matmul<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    let other = node.required_value(1)?;
    if matches!(other.held, Some(Held::Stored(_))) && other.tensor.rank() == 2 {
        return gemm(node, input);
    }
    Ok(input.matmul(&real_input(node, 1)?)?)
}
