//! The integer form of each operator.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::quantized::Quantized;
use melior_tosa::tensor::{Interpolation, PadMode};
use melior_tosa::{ElementType, Size, Tensor};
use tosa_frontend::problems::library_error;

use super::{Held, levels, products, real, real_input};
use crate::node::Node;
use crate::operators::windows::windowed;
use crate::operators::{Operator, layout, maths, normalization, sampling};
use crate::scope::Value;

const NO_FORM: &str = "it has no integer form";

/// They only move or pick the elements of their first input.
const REARRANGING: [&str; 14] = [
    "DepthToSpace",
    "Expand",
    "Gather",
    "GatherElements",
    "GatherND",
    "GlobalMaxPool",
    "MaxPool",
    "ReduceMin",
    "Resize",
    "Slice",
    "SpaceToDepth",
    "Split",
    "Tile",
    "Upsample",
];

const RESHAPING: [&str; 5] = ["Dropout", "Flatten", "Reshape", "Squeeze", "Unsqueeze"];

/// They work on each element by itself.
const ELEMENTWISE: [&str; 52] = [
    "Abs",
    "Acos",
    "Acosh",
    "Add",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceil",
    "Celu",
    "Cos",
    "Cosh",
    "Div",
    "Elu",
    "Erf",
    "Exp",
    "Expm1",
    "Floor",
    "GeGLU",
    "Gelu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Log",
    "Log1p",
    "Max",
    "Mean",
    "Min",
    "Mish",
    "Mod",
    "Mul",
    "Neg",
    "PRelu",
    "Pow",
    "Reciprocal",
    "Round",
    "Selu",
    "Shrink",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Sub",
    "Sum",
    "SwiGLU",
    "Swish",
    "Tan",
    "Tanh",
    "ThresholdedRelu",
];

pub fn convert<'c>(operator: Operator, node: &Node<'c, '_>) -> Result<Option<Vec<Value<'c>>>> {
    let first = node.required_value(0)?;
    if !node.values().any(|value| matches!(value.held, Some(Held::Real(_)))) {
        // On levels, the ordinary operator is right too, but would shift unsigned ones there and back.
        let Some(Held::Levels(input)) = &first.held else { return Ok(None) };
        return moved(operator, node, input)?
            .map(|results| results.into_iter().map(levels).collect())
            .transpose();
    }
    let name = node.proto.operator.as_str();
    if matches!(name, "ArgMax" | "ArgMin") {
        return Ok(Some(
            node.with_inputs(operator, &[(0, real_input(node, 0)?.ranking(node.int_or("axis", 0)?)?)])?,
        ));
    }
    let results = match moved(operator, node, &real_input(node, 0)?)? {
        Some(results) => results,
        None if ELEMENTWISE.contains(&name)
            && let Some(table) = as_table(operator, node)? =>
        {
            vec![table]
        }
        None => vec![computed(node)?],
    };
    results
        .into_iter()
        .map(|result| real(result, first.tensor.element_type()))
        .collect::<Result<_>>()
        .map(Some)
}

fn moved<'c>(
    operator: Operator,
    node: &Node<'c, '_>,
    input: &Quantized<'c>,
) -> Result<Option<Vec<Quantized<'c>>>> {
    let name = node.proto.operator.as_str();
    if node.wanted > 1 && name != "Split" {
        return Ok(None);
    }
    if RESHAPING.contains(&name) {
        return Ok(Some(vec![input.reshape_to(&operator(node)?[0].tensor.sizes())?]));
    }
    if name == "Transpose" {
        return Ok(Some(vec![input.transpose(&layout::permutation(node, input.sizes().len())?)?]));
    }
    if !REARRANGING.contains(&name) {
        return Ok(None);
    }
    if matches!(name, "Resize" | "Upsample") {
        let crops = node.string("coordinate_transformation_mode")? == Some("tf_crop_and_resize");
        ensure!(!crops && sampling::mode(node)? != Some(Interpolation::Cubic), NO_FORM);
    }
    let output = |index: usize| {
        input.rearrange(|levels, _| {
            let mut outputs = node.with_inputs(operator, &[(0, levels.clone())]).map_err(library_error)?;
            Ok(outputs.swap_remove(index.min(outputs.len() - 1)).tensor)
        })
    };
    Ok(Some((0..node.wanted).map(output).collect::<melior_tosa::Result<_>>()?))
}

/// None unless all inputs are single numbers or functions of one tensor's levels.
fn as_table<'c>(operator: Operator, node: &Node<'c, '_>) -> Result<Option<Quantized<'c>>> {
    let (mut positions, mut inputs) = (Vec::new(), Vec::new());
    let rank = node
        .values()
        .filter(|value| matches!(value.held, Some(Held::Real(_))))
        .map(|value| value.tensor.rank())
        .max()
        .unwrap_or(0);
    for index in 0..node.proto.inputs.len() {
        let Some(Value { tensor, held, .. }) = node.value(index) else { continue };
        match held {
            Some(Held::Real(input)) => {
                positions.push(index);
                inputs.push(input);
            }
            _ if tensor.as_constant().is_some()
                && tensor.rank() <= rank
                && tensor.shape().iter().all(|&size| size == 1) => {}
            _ => return Ok(None),
        }
    }
    if !inputs.iter().all(|input| input.shares_source(inputs[0])) {
        return Ok(None);
    }
    let element = node.required_value(positions[0])?.tensor.element_type();
    let function = |values: &[Tensor<'c>]| {
        let given = positions.iter().zip(values).map(|(&index, values)| Ok((index, values.cast(element)?)));
        let outputs = node
            .with_inputs(operator, &given.collect::<melior_tosa::Result<Vec<_>>>()?)
            .map_err(library_error)?;
        outputs[0].tensor.cast(ElementType::F32)
    };
    Ok(Some(Quantized::map_all(&inputs, function)?))
}

fn computed<'c>(node: &Node<'c, '_>) -> Result<Quantized<'c>> {
    let input = real_input(node, 0)?;
    let rank = input.sizes().len();
    let folded = |combine: fn(&Quantized<'c>, &Quantized<'c>) -> melior_tosa::Result<Quantized<'c>>| {
        (1..node.proto.inputs.len()).try_fold(input.clone(), |total, index| -> Result<_> {
            Ok(combine(&total, &real_input(node, index)?)?)
        })
    };
    Ok(match node.proto.operator.as_str() {
        "Add" | "Sum" => folded(Quantized::add)?,
        "Sub" => folded(Quantized::sub)?,
        "Mul" => folded(Quantized::mul)?,
        "Max" => folded(Quantized::maximum)?,
        "Min" => folded(Quantized::minimum)?,
        "PRelu" => folded(Quantized::prelu)?,
        "Div" if !matches!(node.required_value(1)?.held, Some(Held::Real(_))) => {
            input.mul(&Quantized::from_floats(&node.input(1)?.reciprocal()?)?)?
        }
        "Relu" => input.relu()?,
        "Clip" => {
            let [min, max] = maths::clip_bounds(node, ElementType::F64)?;
            input.clamp(min, max)?
        }
        "Concat" => {
            let parts = (0..node.proto.inputs.len())
                .map(|index| real_input(node, index))
                .collect::<Result<Vec<_>>>()?;
            Quantized::concat(
                &parts.iter().collect::<Vec<_>>(),
                node.int("axis")?.context("axis is missing")?,
            )?
        }
        "BatchNormalization" => batch_norm(node, &input)?,
        "Pad" => pad(node, &input)?,
        "Conv" => products::conv(node, &input)?,
        "ConvTranspose" => products::conv_transpose(node, &input)?,
        "Gemm" => products::gemm(node, &input)?,
        "MatMul" => products::matmul(node, &input)?,
        "AveragePool" => {
            ensure!(node.ints("dilations")?.unwrap_or_default().iter().all(|&step| step == 1), NO_FORM);
            windowed!(node, input.avg_pool(), undilated)
                .kernel_shape(&node.counts("kernel_shape")?.context("kernel_shape is missing")?)
                .ceil_mode(node.is_set("ceil_mode")?)
                .count_include_pad(node.is_set("count_include_pad")?)
                .call()?
        }
        "GlobalAveragePool" => input.reduce_mean(&(2..rank as i64).collect::<Vec<_>>())?,
        "ReduceMean" => reduced(node, &input, Quantized::reduce_mean)?,
        "ReduceSum" => reduced(node, &input, Quantized::reduce_sum)?,
        "ReduceMax" => reduced(node, &input, Quantized::reduce_max)?,
        "Softmax" => match maths::spanned_axis(node, rank)? {
            (axis, false) => input.softmax(axis, 1.0)?,
            (axis, true) => input
                .reshape_to(&node.input(0)?.flatten(axis)?.sizes())?
                .softmax(1, 1.0)?
                .reshape_to(&input.sizes())?,
        },
        _ => bail!(NO_FORM),
    })
}

/// A factor and an offset for each channel.
fn batch_norm<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    normalization::require_inference(node)?;
    let rank = input.sizes().len();
    ensure!(rank >= 2, "its input has no channels");
    let shape = [vec![node.input(0)?.size(1)?], vec![Size::from(1); rank - 2]].concat();
    let parameter = |index| -> Result<_> {
        Ok(node.required_value(index)?.data()?.cast(ElementType::F32)?.reshape_to(&shape)?)
    };
    let deviation = parameter(4)?.add(node.float_or("epsilon", 1e-5)?)?.sqrt()?;
    let factor = parameter(1)?.div(deviation)?;
    let offset = parameter(2)?.sub(parameter(3)?.mul(&factor)?)?;
    Ok(input.mul(&Quantized::from_floats(&factor)?)?.add(&Quantized::from_floats(&offset)?)?)
}

fn reduced<'c>(
    node: &Node<'c, '_>,
    input: &Quantized<'c>,
    reduce: fn(&Quantized<'c>, &[i64]) -> melior_tosa::Result<Quantized<'c>>,
) -> Result<Quantized<'c>> {
    let rank = input.sizes().len() as i64;
    let axes = maths::reduced_axes(node)?.unwrap_or_else(|| (0..rank).collect());
    let kept = reduce(input, &axes)?;
    if node.flag("keepdims")? != Some(false) {
        return Ok(kept);
    }
    let sizes = (0..rank)
        .zip(kept.sizes())
        .filter(|(axis, _)| !axes.contains(axis) && !axes.contains(&(axis - rank)));
    Ok(kept.reshape_to(&sizes.map(|(_, size)| size).collect::<Vec<_>>())?)
}

fn pad<'c>(node: &Node<'c, '_>, input: &Quantized<'c>) -> Result<Quantized<'c>> {
    let given = node.size_list("pads", 1)?.context("pads is missing")?;
    let rank = input.sizes().len();
    let axes = node.known::<i64>(3)?.unwrap_or_else(|| (0..rank as i64).collect());
    ensure!(given.len() == 2 * axes.len(), "pads has {} values for {} axes", given.len(), axes.len());
    let mut pads = vec![Size::from(0); 2 * rank];
    for (index, &axis) in axes.iter().enumerate() {
        node.input(0)?.size(axis)?;
        let axis = axis.rem_euclid(rank as i64) as usize;
        (pads[axis], pads[rank + axis]) = (given[index], given[axes.len() + index]);
    }
    let value =
        node.float("value")?.map(f64::from).or(node.known(2)?.and_then(|values| values.first().copied()));
    Ok(match node.choice("mode", &layout::PAD_MODES)?.unwrap_or_default() {
        PadMode::Constant => input.pad(&pads, value.unwrap_or(0.0))?,
        mode => input.rearrange(|levels, _| levels.pad_by().pads(&pads).mode(mode).call())?,
    })
}
