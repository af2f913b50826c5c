//! `--integer`: floats between `DequantizeLinear` and `QuantizeLinear` as quantized values.

mod operators;
mod products;

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::quantized::{Quantization, Quantized};
use melior_tosa::{ElementType, Tensor};

use crate::node::Node;
use crate::operators::{Operator, Outputs};
use crate::proto;
use crate::scope::{Scope, Slot, Value};

/// What is known of a value beyond its tensor.
#[derive(Clone)]
pub enum Held<'c> {
    /// The model has floats. The tensor shows only their shape.
    Real(Quantized<'c>),
    /// The model has the levels themselves.
    Levels(Quantized<'c>),
    /// The tensor is a constant of floats that was stored as levels.
    Stored(Stored<'c>),
}

#[derive(Clone)]
pub struct Stored<'c> {
    levels: Tensor<'c>,
    scales: Vec<f64>,
    zero_points: Vec<i32>,
    axis: i64,
}

/// Operators through which an input may reach its `QuantizeLinear`.
const MOVES: [&str; 8] =
    ["Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"];

pub fn real(value: Quantized<'_>, element: ElementType) -> Result<Value<'_>> {
    let shape = value.graph().constant(&[], &[0])?.cast(element)?.expand_to(&value.sizes())?;
    Ok(Value { held: Some(Held::Real(value)), ..shape.into() })
}

fn levels(value: Quantized<'_>) -> Result<Value<'_>> {
    Ok(Value { held: Some(Held::Levels(value.clone())), ..value.levels()?.into() })
}

/// None for a node that the ordinary operator serves.
pub fn convert<'c>(operator: Operator, node: &Node<'c, '_>) -> Result<Option<Vec<Value<'c>>>> {
    let is_held = |value: &Value| matches!(value.held, Some(Held::Real(_) | Held::Levels(_)));
    match node.proto.operator.as_str() {
        "DequantizeLinear" => dequantize(operator, node).map(Some),
        "Identity" | "Shape" | "Size" => Ok(None),
        _ if !node.values().any(is_held) => Ok(None),
        "QuantizeLinear" => Ok(Some(vec![levels(real_input(node, 0)?.requantize(stated(node, None)?)?)?])),
        _ => operators::convert(operator, node),
    }
}

fn dequantize<'c>(operator: Operator, node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.required_value(0)?;
    if input.tensor.as_constant().is_some() {
        let zero_points = node.known(2)?.unwrap_or(vec![0]);
        let stored = Stored {
            levels: input.tensor.clone(),
            scales: node.required(1)?,
            zero_points,
            axis: node.int_or("axis", 1)?,
        };
        let held = node.count("block_size")?.is_none_or(|size| size == 0).then_some(Held::Stored(stored));
        return Ok(vec![Value { held, ..operator(node)?.remove(0) }]);
    }
    let quantization = stated(node, Some(input.tensor.element_type()))?;
    let value = match &input.held {
        Some(Held::Levels(levels)) => levels.reinterpret(quantization)?,
        _ => Quantized::new(&input.tensor, quantization)?,
    };
    Ok(vec![real(value, node.element_type("output_dtype")?.unwrap_or(node.input(1)?.element_type()))?])
}

/// What a `QuantizeLinear` or a `DequantizeLinear` says.
fn stated(node: &Node, element: Option<ElementType>) -> Result<Quantization> {
    node.ignore(&["axis", "block_size", "saturate", "precision"]);
    node.values().skip(1).try_for_each(|value| value.data().map(drop))?;
    let tensor = |index| node.value(index).map(|value| &value.tensor);
    let element = if element.is_some() { element } else { node.element_type("output_dtype")? };
    quantization(tensor(1).context("it has no scale")?, tensor(2), element)
}

fn quantization(
    scale: &Tensor,
    zero_point: Option<&Tensor>,
    element: Option<ElementType>,
) -> Result<Quantization> {
    let number = |tensor: &Tensor| -> Result<f64> {
        ensure!(tensor.as_constant().is_some(), "its scale and zero point must be constants");
        match tensor
            .cast(ElementType::F64)?
            .as_constant()
            .map(|values| values.to_vec())
            .transpose()?
            .as_deref()
        {
            Some(&[value]) => Ok(value),
            _ => bail!("what a run computes must have one scale and one zero point"),
        }
    };
    let element = element.or(zero_point.map(Tensor::element_type)).unwrap_or(ElementType::U8);
    Ok(Quantization::new(element, number(scale)?, zero_point.map(number).transpose()?.unwrap_or(0.0) as i32)?)
}

fn real_input<'c>(node: &Node<'c, '_>, index: usize) -> Result<Quantized<'c>> {
    let value = node.required_value(index)?;
    match &value.held {
        Some(Held::Real(real)) => Ok(real.clone()),
        Some(Held::Stored(Stored { levels, scales, zero_points, .. }))
            if let ([scale], [zero_point]) = (&scales[..], &zero_points[..])
                && let Ok(quantization) = Quantization::new(levels.element_type(), *scale, *zero_point) =>
        {
            Ok(Quantized::new(levels, quantization)?)
        }
        _ if value.tensor.element_type().is_float() => Ok(Quantized::from_floats(&value.tensor)?),
        _ => bail!("its input {index} must hold floats"),
    }
}

/// The quantization that the model applies to an input of floats.
pub fn of_input(name: &str, nodes: &[proto::Node], scope: &Scope) -> Result<Quantization> {
    let (mut reached, mut found) = (vec![name], None);
    for node in nodes {
        let mut uses = 0;
        node.each_use(&mut |name| uses += usize::from(reached.contains(&name)));
        if uses == 0 {
            continue;
        }
        let is_data = uses == 1 && node.inputs.first().is_some_and(|first| reached.contains(&first.as_str()));
        if is_data && MOVES.contains(&node.operator.as_str()) {
            reached.extend(node.outputs.iter().map(String::as_str));
        } else if is_data && node.operator == "QuantizeLinear" {
            let tensor = |index: usize| match scope.find(node.inputs.get(index)?)? {
                Slot::Value(value) => Some(&value.tensor),
                _ => None,
            };
            let element = node
                .attributes
                .iter()
                .find(|attribute| attribute.name == "output_dtype" && attribute.int() != 0);
            let element =
                element.map(|attribute| crate::constants::element_type(attribute.int())).transpose()?;
            let own = quantization(tensor(1).context("its scale must be a constant")?, tensor(2), element)?;
            ensure!(
                found.replace(own).is_none_or(|other| other == own),
                "it is quantized in more than one way"
            );
        } else {
            ensure!(
                matches!(node.operator.as_str(), "Shape" | "Size"),
                "{} {:?} uses it before it is quantized",
                node.operator,
                node.name
            );
        }
    }
    found.context("the model does not quantize it")
}
