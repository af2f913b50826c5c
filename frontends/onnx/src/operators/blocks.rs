//! Weights of a few bits, with a scale for each block. The module stores their bytes, and a run unpacks them.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{ElementType, Size, Tensor, sizes};

use super::{Outputs, one};
use crate::node::Node;
use crate::scope::Form;

/// The codes in each byte as `I32`, side by side along the last axis, the lowest bits first.
fn unpacked<'c>(bytes: &Tensor<'c>, bits: usize) -> Result<Tensor<'c>> {
    ensure!(
        bytes.element_type() == ElementType::U8,
        "packed codes must be uint8, not {}",
        bytes.element_type()
    );
    let shifts: Vec<_> = (0..8).step_by(bits).collect();
    let shifts = bytes.graph().constant::<i32>(&[shifts.len() as i64], &shifts)?;
    let mut sizes = bytes.sizes();
    let last = sizes.pop().unwrap_or(1.into());
    sizes.push(last * (8 / bits));
    let wide = bytes.shared().cast(ElementType::I32)?.unsqueeze(&[-1])?;
    Ok(wide.shift_right(shifts)?.and((1 << bits) - 1)?.reshape_to(&sizes)?)
}

fn with_sign<'c>(codes: Tensor<'c>, is_signed: bool) -> Result<Tensor<'c>> {
    Ok(if is_signed { codes.xor(8)?.sub(8)? } else { codes })
}

/// An input of integers, as `I32` if the model has them in four bits.
pub fn integers<'c>(node: &Node<'c, '_>, index: usize) -> Result<Option<Tensor<'c>>> {
    let Some(value) = node.value(index) else { return Ok(None) };
    let Form::FourBits { shape, is_signed } = &value.form else { return Ok(Some(value.tensor.clone())) };
    let codes = unpacked(&value.tensor, 4)?.narrow(0, 0, shape.iter().product::<i64>())?;
    Ok(Some(with_sign(codes.reshape(shape)?, *is_signed)?))
}

fn bits(node: &Node) -> Result<usize> {
    let bits = node.count("bits")?.unwrap_or(4);
    ensure!([2, 4, 8].contains(&bits), "codes of {bits} bits are not supported");
    Ok(bits)
}

pub fn matmul<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // It allows onnxruntime to round the input to 8 bits. Here it is not rounded.
    node.ignore(&["accuracy_level"]);
    ensure!(node.int_or("weight_prepacked", 0)? == 0, "weights that are packed for a GPU are not supported");
    ensure!(node.value(4).is_none(), "g_idx is not supported");
    let [depth, columns, block] = ["K", "N", "block_size"].map(|name| node.required_count(name));
    let (depth, columns, block, bits) = (depth?, columns?, block?, bits(node)?);
    ensure!(block > 0, "block_size is 0");
    let blocks = depth.div_ceil(block);
    let for_blocks = |tensor: &Tensor<'c>| tensor.reshape_to(&sizes![columns, blocks, 1]);
    let integers = unpacked(&node.input(1)?, bits)?.reshape_to(&sizes![columns, blocks, block])?;
    let zero_points = match node.optional_input(3) {
        Some(floats) if floats.element_type().is_float() => for_blocks(&floats)?,
        Some(bytes) => {
            for_blocks(&unpacked(&bytes.reshape_to(&sizes![columns, -1])?, bits)?.narrow(1, 0, blocks)?)?
        }
        None => node.graph().constant(&[], &[1 << (bits - 1)])?,
    };
    let float = |tensor: &Tensor<'c>| tensor.cast(ElementType::F32);
    let weights =
        float(&integers)?.sub(float(&zero_points)?)?.mul(float(&for_blocks(&node.input(2)?)?.shared())?)?;
    let weights = weights.reshape_to(&sizes![columns, -1])?.narrow(1, 0, depth)?.transpose(&[1, 0])?;
    let input = node.input(0)?;
    let product = input.matmul(&weights.cast(input.element_type())?)?;
    one(node.optional_input(5).map_or(Ok(product.clone()), |bias| product.add(bias)))
}

/// Rows are picked while they are still packed, so that a run unpacks only those.
pub fn gather<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (data, indices, scales) = (node.required_value(0)?, node.input(1)?, node.input(2)?);
    let (rank, bits) = (scales.rank() as i64, bits(node)?);
    let axis = |name, default| -> Result<_> {
        let axis = node.int_or(name, default)?;
        scales.size(axis)?;
        Ok(axis.rem_euclid(rank))
    };
    let [gathered, quantized] = [axis("gather_axis", 0)?, axis("quantize_axis", 1)?];
    let block = node.count("block_size")?.unwrap_or(128);
    let picked = |tensor: &Tensor<'c>| tensor.shared().gather(&indices, gathered);
    let dequantized = |levels: &Tensor<'c>, scales: &Tensor<'c>, zero_points: Option<Tensor<'c>>, axis| {
        levels
            .dequantize()
            .scale(scales)
            .maybe_zero_point(zero_points.as_ref())
            .axis(axis)
            .block_size(block)
            .call()
    };
    let (levels, zero_points) = match &data.form {
        Form::FourBits { .. } if gathered == quantized => {
            let levels = integers(node, 0)?.context("input 0 is missing")?;
            return one(picked(&dequantized(&levels, &scales, integers(node, 3)?, quantized)?));
        }
        Form::FourBits { shape, is_signed } => {
            let levels = match shape.split_last() {
                Some((last, others)) if last % 2 == 0 && gathered < rank - 1 => with_sign(
                    unpacked(&picked(&data.tensor.reshape(&[others, &[last / 2]].concat())?)?, 4)?,
                    *is_signed,
                )?,
                _ => picked(&integers(node, 0)?.context("input 0 is missing")?)?,
            };
            (levels, integers(node, 3)?.as_ref().map(picked).transpose()?)
        }
        _ if gathered != 0 || quantized != rank - 1 || rank < 2 => {
            bail!("bytes must be gathered along their first axis, and quantized along their last")
        }
        _ => {
            let blocks: Size = scales.size(-1)?;
            let zero_points = match node.optional_input(3) {
                Some(bytes) => unpacked(&picked(&bytes)?, bits)?.narrow(-1, 0, blocks)?,
                None => node.graph().full(ElementType::I32, &picked(&scales)?.sizes(), 1 << (bits - 1))?,
            };
            (unpacked(&picked(&data.tensor)?, bits)?, Some(zero_points))
        }
    };
    let moved = if quantized > gathered { quantized + indices.rank() as i64 - 1 } else { quantized };
    one(dequantized(&levels, &picked(&scales)?, zero_points, moved))
}
