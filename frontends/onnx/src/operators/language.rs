//! The operators of language models.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{ElementType, Size, Tensor, sizes};

use super::maths::at_least_f32;
use super::{Outputs, one, several};
use crate::node::Node;

/// `[batch, length, heads * depth]` as `[batch, length, heads, depth]`.
pub fn split_heads<'c>(packed: &Tensor<'c>, heads: usize) -> Result<Tensor<'c>> {
    let [batch, length, width] = packed.sizes()[..] else { bail!("{packed:?} must have rank 3") };
    ensure!(heads > 0, "there are no heads");
    Ok(packed.reshape_to(&sizes![batch, length, heads, width / heads])?)
}

fn heads_first<'c>(node: &Node<'c, '_>, index: usize, heads: &str) -> Result<Tensor<'c>> {
    let input = node.input(index)?;
    let count = node.count(heads)?;
    if input.rank() != 3 {
        return Ok(input);
    }
    Ok(split_heads(&input, count.with_context(|| format!("{heads} is missing"))?)?
        .transpose(&[0, 2, 1, 3])?)
}

/// Undoes `heads_first` for the node's first input.
fn like_input<'c>(node: &Node<'c, '_>, result: Tensor<'c>) -> Result<Tensor<'c>> {
    let [batch, heads, length, depth] = result.sizes()[..] else { bail!("its input must have rank 3 or 4") };
    if node.input(0)?.rank() == 4 {
        return Ok(result);
    }
    Ok(result.transpose(&[0, 2, 1, 3])?.reshape_to(&[batch, length, heads * depth])?)
}

pub fn attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    // The softmax is in f32, whichever is asked for.
    node.ignore(&["softmax_precision"]);
    let graph = node.graph();
    let query = heads_first(node, 0, "q_num_heads")?;
    let with_past = |index: usize| -> Result<_> {
        let new = heads_first(node, index, "kv_num_heads")?;
        Ok(node
            .optional_input(index + 3)
            .map_or(Ok(new.clone()), |past| Tensor::concat(&[&past, &new], 2))?)
    };
    let key = with_past(1)?;
    let value = with_past(2)?;
    let lengths = node.optional_input(6);
    let offset = match (node.optional_input(4), &lengths) {
        (Some(past), _) => Some(graph.tensor_of_sizes(&[past.size(2)?])?),
        (_, Some(lengths)) => Some(lengths.sub(query.size(2)?)?),
        _ => None,
    };
    let padded = |mask: Tensor<'c>| {
        // Before opset 24 a mask is only broadcast.
        if node.opset() < 24 && mask.size(-1)? == 1 {
            return Ok(mask);
        }
        let hidden = graph.constant(
            &[],
            &[if mask.element_type() == ElementType::Bool { 0.0 } else { f32::NEG_INFINITY }],
        )?;
        let missing = (key.size(2)? - mask.size(-1)?).max(0);
        mask.pad_by()
            .pads(&[0.into(), missing])
            .axes(&[-1])
            .constant_value(&hidden.cast(mask.element_type())?)
            .call()
    };
    let window = |name| -> Result<_> { Ok(usize::try_from(node.int_or(name, -1)?).ok()) };
    let result = query
        .attention()
        .key(&key)
        .value(&value)
        .maybe_mask(node.optional_input(3).map(padded).transpose()?.as_ref())
        .is_causal(node.is_set("is_causal")?)
        .maybe_offset(offset.as_ref())
        .maybe_key_lengths(lengths.as_ref())
        .maybe_left_window(window("left_window_size")?)
        .maybe_right_window(window("right_window_size")?)
        .maybe_scale(node.float("scale")?)
        .maybe_softcap(node.float("softcap")?)
        .call()?;
    let scores = [result.products, result.capped, result.masked, result.weights];
    let scores = scores
        .get(node.count("qk_matmul_output_mode")?.unwrap_or(0))
        .context("qk_matmul_output_mode is beyond 3")?;
    several([like_input(node, result.output)?, key, value, scores.clone()])
}

pub fn rotary_embedding<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = heads_first(node, 0, "num_heads")?;
    let rotated =
        node.count("rotary_embedding_dim")?.filter(|&size| size > 0).map_or(input.size(-1)?, Size::from);
    let angles = |index| -> Result<_> {
        let table = node.input(index)?;
        let rows =
            node.optional_input(3).map_or(Ok(table.clone()), |positions| table.gather(&positions, 0))?;
        Ok(rows.narrow(-1, 0, rotated / 2)?.unsqueeze(&[1])?)
    };
    several([like_input(
        node,
        input.rotary_embedding(&angles(1)?, &angles(2)?, node.is_set("interleaved")?)?,
    )?])
}

pub fn gated<'c>(node: &Node<'c, '_>, activate: &dyn Fn(&Tensor<'c>) -> Result<Tensor<'c>>) -> Outputs<'c> {
    let gate = node.input(0)?;
    one(activate(&at_least_f32(&gate)?)?.mul(at_least_f32(&node.input(1)?)?)?.cast(gate.element_type()))
}

pub fn grouped_matmul<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let (input, groups) = (node.input(0)?, node.input(2)?);
    let equation = if node.is_set("transB")? { "mk,msnk->msn" } else { "mk,mskn->msn" };
    let chosen = |all: Tensor<'c>| at_least_f32(&all.gather(&groups, 0)?);
    let products = Tensor::einsum(equation, &[&at_least_f32(&input)?, &chosen(node.input(1)?)?])?;
    one(node
        .optional_input(3)
        .map_or(Ok(products.clone()), |bias| products.add(chosen(bias)?))?
        .cast(input.element_type()))
}

pub fn causal_conv<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let input = node.input(0)?;
    let weight = node.input(1)?;
    let dilation = node.int_or("dilation", 1)?;
    let channels = weight.size(0)?.known().context("its channels must be known")?;
    let history = (weight.size(-1)? - 1) * dilation;
    let whole = match node.optional_input(3) {
        Some(past) => Tensor::concat(&[&past, &input], 2)?,
        None => input.pad_by().pads(&sizes![history, 0]).axes(&[2]).call()?,
    };
    let bias = node.optional_input(2).as_ref().map(at_least_f32).transpose()?;
    let filters = at_least_f32(&weight)?;
    let sums = at_least_f32(&whole)?
        .conv()
        .weight(&filters)
        .maybe_bias(bias.as_ref())
        .group(channels as usize)
        .dilations(&[dilation])
        .call()?;
    let is_silu =
        node.choice("activation", &[("none", false), ("silu", true), ("swish", true)])? == Some(true);
    several([
        if is_silu { sums.swish(1.0)? } else { sums }.cast(input.element_type())?,
        whole.narrow(2, input.size(2)?, history)?,
    ])
}

pub fn linear_attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    node.ignore(&["chunk_size"]);
    let rules = [
        ("linear", [false, false]),
        ("gated", [true, false]),
        ("delta", [false, true]),
        ("gated_delta", [true, true]),
    ];
    let [is_gated, is_delta] = node.choice("update_rule", &rules)?.unwrap_or([true, true]);
    let query_heads = node.required_count("q_num_heads")?;
    let key_heads = node.required_count("kv_num_heads")?;
    let heads = node.count("v_num_heads")?.filter(|&heads| heads > 0).unwrap_or(key_heads);
    let packed = |index, heads| split_heads(&at_least_f32(&node.input(index)?)?, heads);
    let (query, key, value) = (packed(0, query_heads)?, packed(1, key_heads)?, packed(2, heads)?);
    let (batch, length, depth) = (query.size(0)?, query.size(1)?, query.size(3)?);
    // As `[batch, length, heads, rows, depth]`, with the rows that each head of the state serves.
    let for_each_head = |tensor: &Tensor<'c>, own: usize| {
        let repeated = tensor.unsqueeze(&[3])?.tile_by(&sizes![1, 1, 1, (heads / own).max(1), 1])?;
        repeated.reshape_to(&sizes![batch, length, heads, (own / heads).max(1), tensor.size(3)?])
    };
    let query = for_each_head(&query, query_heads)?;
    let key = for_each_head(&key, key_heads)?;
    let value = for_each_head(&value, heads)?;
    let decay =
        is_gated.then(|| -> Result<_> { Ok(packed(4, heads)?.exp()?.unsqueeze(&[4])?) }).transpose()?;
    let rate = is_delta
        .then(|| -> Result<_> { Ok(at_least_f32(&node.input(5)?)?.unsqueeze(&[3, 4])?) })
        .transpose()?;
    let past = match node.optional_input(3) {
        Some(past) => past,
        None => node.graph().constant(&[], &[0])?.cast(node.input(0)?.element_type())?.expand_to(&sizes![
            batch,
            heads,
            depth,
            value.size(4)?
        ])?,
    };
    let step = |index: &Tensor<'c>, state: &[Tensor<'c>]| {
        let now = |all: &Tensor<'c>| all.gather(index, 1);
        let decayed = decay.as_ref().map_or(Ok(state[0].clone()), |decay| state[0].mul(now(decay)?))?;
        let (key, value) = (now(&key)?, now(&value)?);
        let update = rate
            .as_ref()
            .map_or(Ok(value.clone()), |rate| value.sub(key.matmul(&decayed)?)?.mul(now(rate)?))?;
        let next = decayed.add(key.transpose(&[0, 1, 3, 2])?.mul(update)?)?;
        let stacked = [now(&query)?.matmul(&next)?, next.clone()];
        Ok((vec![next], stacked.into_iter().take(if node.wanted > 2 { 2 } else { 1 }).collect()))
    };
    let (last, stacked) = node.graph().scan(length, &[&at_least_f32(&past)?], step)?;
    let scale = match node.float("scale")?.filter(|&scale| scale != 0.0) {
        Some(scale) => node.graph().constant(&[], &[scale])?,
        None => node.graph().tensor_of_sizes(&[depth])?.cast(ElementType::F32)?.rsqrt()?,
    };
    let by_batch = |tensor: &Tensor<'c>| tensor.transpose(&[1, 0, 2, 3, 4]);
    let output = by_batch(&stacked[0])?
        .mul(scale)?
        .reshape_to(&sizes![batch, length, -1])?
        .cast(node.input(0)?.element_type())?;
    let states = stacked.get(1).map(|states| by_batch(states)?.cast(past.element_type())).transpose()?;
    several([output, last[0].cast(past.element_type())?].into_iter().chain(states))
}
