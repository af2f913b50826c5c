//! Arithmetic with options, casts and reductions.

use anyhow::{Context, Result, ensure};
use melior_tosa::tensor::Reduction;
use melior_tosa::{ElementType, Tensor};

use super::{Outputs, one, several};
use crate::node::Node;

/// Several steps on a 16-bit float must round only once.
pub fn at_least_f32<'c>(tensor: &Tensor<'c>) -> melior_tosa::Result<Tensor<'c>> {
    match tensor.element_type() {
        ElementType::F16 | ElementType::BF16 => tensor.cast(ElementType::F32),
        _ => Ok(tensor.clone()),
    }
}

pub fn cast<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    cast_to(node, node.element_type("to")?.context("`to` is missing")?)
}

pub fn cast_like<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    cast_to(node, node.input(1)?.element_type())
}

fn cast_to<'c>(node: &Node<'c, '_>, to: ElementType) -> Outputs<'c> {
    // These are for 8-bit floats only.
    node.ignore(&["saturate", "round_mode"]);
    match crate::doubles::cast(node.required_value(0)?, to)? {
        Some(value) => Ok(vec![value]),
        None => one(node.input(0)?.cast(to)),
    }
}

pub fn bit_cast<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let to = node.element_type("to")?.context("`to` is missing")?;
    let from = node.input(0)?.element_type();
    ensure!(from.bits().max(8) == to.bits().max(8), "{from} and {to} differ in width");
    one(node.input(0)?.bit_cast(to))
}

pub fn bit_shift<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let is_left =
        node.choice("direction", &[("LEFT", true), ("RIGHT", false)])?.context("direction is missing")?;
    let (input, amount) = (node.input(0)?, node.input(1)?);
    one(if is_left { input.shift_left(amount) } else { input.shift_right(amount) })
}

pub fn modulo<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, divisor) = (node.input(0)?, node.input(1)?);
    one(if node.is_set("fmod")? { input.fmod(divisor) } else { input.modulo(divisor) })
}

pub fn sum<'c>(node: &Node<'c, '_>, divisor: usize) -> Outputs<'c> {
    let terms = node.all_inputs()?;
    let element = terms[0].element_type();
    ensure!(terms.iter().all(|term| term.element_type() == element), "its inputs differ in type");
    let sum =
        terms[1..].iter().try_fold(at_least_f32(&terms[0])?, |sum, term| sum.add(at_least_f32(term)?))?;
    one(if divisor > 1 { sum.div(divisor as f64)? } else { sum }.cast(element))
}

/// An open end is the largest finite value, so it changes an infinity.
pub fn clip_bounds(node: &Node, element: ElementType) -> Result<[f64; 2]> {
    let largest = match element {
        ElementType::F16 => melior_tosa::half::f16::MAX.into(),
        ElementType::BF16 => melior_tosa::half::bf16::MAX.into(),
        ElementType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    };
    let bound = |name, index, open: f64| -> Result<f64> {
        let is_constant = node.value(index).is_some_and(|value| value.tensor.as_constant().is_some());
        let stored = if is_constant { node.scalar(index)? } else { None };
        Ok(node.float(name)?.map(f64::from).or(stored).unwrap_or(open))
    };
    Ok([bound("min", 1, -largest)?, bound("max", 2, largest)?])
}

pub fn clip<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let [min, max] = clip_bounds(node, input.element_type())?;
    let is_computed = |index| node.value(index).is_some_and(|value| value.tensor.as_constant().is_none());
    if !is_computed(1) && !is_computed(2) && input.element_type() != ElementType::I64 {
        return one(input.clamp(min, max));
    }
    let raised =
        node.optional_input(1).map_or_else(|| input.clamp(min, f64::INFINITY), |min| input.maximum(min))?;
    one(node
        .optional_input(2)
        .map_or_else(|| raised.clamp(f64::NEG_INFINITY, max), |max| raised.minimum(max)))
}

pub fn prelu<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    ensure!(node.opset() >= 7, "its slope broadcast differently before opset 7");
    one(node.input(0)?.prelu(&node.input(1)?))
}

pub fn gelu<'c>(node: &Node<'c, '_>, input: &Tensor<'c>) -> Result<Tensor<'c>> {
    let approximate = node.choice("approximate", &[("none", false), ("tanh", true)])?;
    Ok(if approximate == Some(true) { input.gelu_tanh()? } else { input.gelu()? })
}

pub fn is_inf<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    one(
        match [node.flag("detect_negative")?, node.flag("detect_positive")?].map(|flag| flag != Some(false)) {
            [true, true] => input.is_infinite(),
            [true, false] => input.equal(f64::NEG_INFINITY),
            [false, true] => input.equal(f64::INFINITY),
            [false, false] => input.is_infinite()?.and(false),
        },
    )
}

pub fn dropout<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    node.ignore(&["ratio", "seed"]);
    node.value(1);
    ensure!(node.scalar(2)? != Some(true) || node.scalar(1)? == Some(0f32), "training is not supported");
    let input = node.input(0)?;
    let element = if node.opset() < 10 { input.element_type() } else { ElementType::Bool };
    let kept = node.graph().constant(&[], &[true])?.cast(element)?.expand_to(&input.sizes())?;
    several([input, kept])
}

/// Before opset 13, these span all axes from `axis` on.
pub fn spanned_axis(node: &Node, rank: usize) -> Result<(i64, bool)> {
    let is_old = node.int_or(crate::rewrite::OWN_OPSET, node.opset())? < 13;
    let axis = node.int_or("axis", if is_old { 1 } else { -1 })?;
    Ok((axis, is_old && axis != -1 && axis != rank as i64 - 1))
}

pub fn along_axis<'c>(
    node: &Node<'c, '_>,
    call: fn(&Tensor<'c>, i64) -> melior_tosa::Result<Tensor<'c>>,
) -> Outputs<'c> {
    let input = node.input(0)?;
    match spanned_axis(node, input.rank())? {
        (axis, false) => one(call(&input, axis)),
        (axis, true) => one(call(&input.flatten(axis)?, 1)?.reshape_to(&input.sizes())),
    }
}

pub fn reduced_axes(node: &Node) -> Result<Option<Vec<i64>>> {
    let keeps_all = node.is_set("noop_with_empty_axes")?;
    Ok(node.list("axes", 1)?.filter(|axes| !axes.is_empty()).or(keeps_all.then(Vec::new)))
}

pub fn reduce<'c>(node: &Node<'c, '_>, reduction: Reduction) -> Outputs<'c> {
    one(node
        .input(0)?
        .reduce(reduction)
        .maybe_axes(reduced_axes(node)?.as_deref())
        .maybe_keepdims(node.flag("keepdims")?)
        .call())
}

pub fn accumulate<'c>(node: &Node<'c, '_>, reduction: Reduction) -> Outputs<'c> {
    let input = node.input(0)?;
    one(input
        .accumulate(reduction)
        .axis(node.required_scalar(1)?)
        .exclusive(node.is_set("exclusive")?)
        .reverse(node.is_set("reverse")?)
        .call())
}

macro_rules! searches {
    ($($name:ident),*) => {$(
        pub fn $name<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
            one(node
                .input(0)?
                .$name()
                .maybe_axis(node.int("axis")?)
                .maybe_keepdims(node.flag("keepdims")?)
                .maybe_select_last_index(node.flag("select_last_index")?)
                .call()?
                .cast(ElementType::I64))
        }
    )*};
}

searches!(argmax, argmin);

pub fn gemm<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(node
        .input(0)?
        .gemm()
        .b(&node.input(1)?)
        .maybe_c(node.optional_input(2).as_ref())
        .maybe_alpha(node.float("alpha")?)
        .maybe_beta(node.float("beta")?)
        .maybe_trans_a(node.flag("transA")?)
        .maybe_trans_b(node.flag("transB")?)
        .call())
}

pub fn einsum<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    one(Tensor::einsum(
        node.string("equation")?.context("equation is missing")?,
        &node.all_inputs()?.iter().collect::<Vec<_>>(),
    ))
}
