//! onnxruntime's attention operators. Inside, tensors are `[batch, heads, length, depth]`.

use anyhow::{Context, Result, bail, ensure};
use melior_tosa::{ElementType, Size, Tensor, sizes};

use super::language::split_heads;
use super::quantized::matmul;
use super::{Outputs, several};
use crate::node::Node;

fn heads_first<'c>(packed: &Tensor<'c>, heads: usize) -> Result<Tensor<'c>> {
    Ok(split_heads(packed, heads)?.transpose(&[0, 2, 1, 3])?)
}

fn heads_joined<'c>(tensor: &Tensor<'c>) -> Result<Tensor<'c>> {
    let [batch, heads, length, depth] = tensor.sizes()[..] else { bail!("{tensor:?} must have rank 4") };
    Ok(tensor.transpose(&[0, 2, 1, 3])?.reshape_to(&[batch, length, heads * depth])?)
}

fn three<T>(parts: Vec<T>) -> Result<[T; 3]> {
    parts.try_into().ok().context("there must be three sizes, for the queries, the keys and the values")
}

/// Refuses these options unless they are off.
fn require_off(node: &Node, names: &[&str]) -> Result<()> {
    for name in names {
        ensure!(node.int_or(name, 0)? <= 0, "{name} is not supported");
    }
    Ok(())
}

/// A scale of 0 means the usual one.
fn scale(node: &Node) -> Result<Option<f32>> {
    Ok(node.float("scale")?.filter(|&scale| scale != 0.0))
}

/// What is added to the scores of `keys` keys. Hidden keys get a large finite number, as in onnxruntime, so a
/// query that sees none still has a result.
fn padding_bias<'c>(
    node: &Node<'c, '_>,
    index: usize,
    batch: Size,
    keys: Size,
) -> Result<Option<Tensor<'c>>> {
    let hidden = node.graph().full(ElementType::F32, &[], node.float_or("mask_filter_value", -10_000.0)?)?;
    let Some(mask) = node.optional_input(index) else { return Ok(None) };
    let is_hidden = match mask.rank() {
        // The end of each sequence, and maybe then the start of each.
        1 => {
            let positions = node.graph().range(0, keys, 1)?.cast(mask.element_type())?;
            let column = |first: Size| mask.narrow(0, first, batch)?.reshape(&[-1, 1, 1, 1]);
            let is_late = positions.greater_or_equal(column(0.into())?)?;
            let length = mask.size(0)?;
            if length == batch * 2 {
                is_late.or(positions.less(column(batch)?)?)?
            } else {
                // This refuses another length, at the latest in a run.
                mask.split_by(0, &[batch])?;
                is_late
            }
        }
        2 => mask.less_or_equal(0)?.unsqueeze(&[1, 2])?,
        3 => mask.less_or_equal(0)?.unsqueeze(&[1])?,
        rank => bail!("a mask of rank {rank} is not supported"),
    };
    Ok(Some(is_hidden.select(&hidden, 0)?))
}

/// The result with its heads joined, and all keys and values. `mask` and `bias` are the positions of inputs.
fn attended<'c>(
    node: &Node<'c, '_>,
    [query, key, value]: [Tensor<'c>; 3],
    past: Option<[Tensor<'c>; 2]>,
    mask: usize,
    bias: Option<usize>,
) -> Result<[Tensor<'c>; 3]> {
    let offset = past.as_ref().map(|[keys, _]| node.graph().tensor_of_sizes(&[keys.size(2)?])).transpose()?;
    let [key, value] = match past {
        Some([keys, values]) => [Tensor::concat(&[keys, key], 2)?, Tensor::concat(&[values, value], 2)?],
        None => [key, value],
    };
    let mut added = padding_bias(node, mask, query.size(0)?, key.size(2)?)?;
    if let Some(bias) = bias.and_then(|index| node.optional_input(index)) {
        let bias = bias.cast(ElementType::F32)?;
        added = Some(added.map_or(Ok(bias.clone()), |padding| padding.add(&bias))?);
    }
    let is_causal = node.is_set("unidirectional")?;
    ensure!(
        !is_causal || offset.is_some() || query.size(2)? == key.size(2)?,
        "unidirectional attention to another sequence is not supported"
    );
    let attention =
        query.attention().key(&key).value(&value).maybe_mask(added.as_ref()).maybe_scale(scale(node)?);
    let result = attention.is_causal(is_causal).maybe_offset(offset.as_ref()).call()?;
    Ok([heads_joined(&result.output)?, key, value])
}

/// `projected` has the queries, the keys and the values side by side. Input `past` has a cache of both.
fn self_attention<'c>(
    node: &Node<'c, '_>,
    projected: &Tensor<'c>,
    mask: usize,
    past: usize,
    bias: Option<usize>,
) -> Outputs<'c> {
    require_off(node, &["do_rotary", "past_present_share_buffer"])?;
    node.ignore(&["rotary_embedding_dim"]);
    let heads = node.required_count("num_heads")?;
    let parts = match node.ints("qkv_hidden_sizes")? {
        Some(sizes) => projected.split(-1, sizes)?,
        None => projected.split_by(-1, &[projected.size(-1)? / 3; 3])?,
    };
    let parts = three(parts.iter().map(|part| heads_first(part, heads)).collect::<Result<_>>()?)?;
    let halves = |both: Tensor<'c>| -> Result<_> {
        let halves = both.split(0, &[1, 1])?;
        Ok([halves[0].squeeze(&[0])?, halves[1].squeeze(&[0])?])
    };
    let [output, keys, values] =
        attended(node, parts, node.optional_input(past).map(halves).transpose()?, mask, bias)?;
    let present = (node.wanted > 1).then(|| Tensor::stack(&[keys, values], 0)).transpose()?;
    several([output].into_iter().chain(present))
}

pub fn attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let product = node.input(0)?.matmul(&node.input(1)?)?;
    let projected = node.optional_input(2).map_or(Ok(product.clone()), |bias| product.add(bias))?;
    self_attention(node, &projected, 3, 4, Some(5))
}

pub fn quantized_attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let float = |index| anyhow::Ok(node.input(index)?.cast(ElementType::F32)?);
    let sums = matmul(node, [0, 1], [6, 7])?.cast(ElementType::F32)?;
    let projected = sums.mul(float(3)?.mul(float(4)?)?)?.add(float(2)?)?;
    self_attention(node, &projected.cast(node.input(2)?.element_type())?, 5, 8, None)
}

pub fn multi_head_attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    let heads = node.required_count("num_heads")?;
    ensure!(
        node.value(1).is_some() && node.value(2).is_some(),
        "packed queries, keys and values are not supported"
    );
    let (bias, mut parts, mut start) = (node.optional_input(3), Vec::new(), Size::from(0));
    for index in 0..3 {
        let part = node.input(index)?;
        // Keys and values that come with their heads apart already have their bias.
        if index > 0 && part.rank() == 4 {
            parts.push(part);
            continue;
        }
        let width = part.size(-1)?;
        let biased =
            bias.as_ref().map_or(Ok(part.clone()), |bias| part.add(bias.narrow(0, start, width)?))?;
        parts.push(heads_first(&biased, heads)?);
        start = start + width;
    }
    let past = node.optional_input(6).map(|keys| anyhow::Ok([keys, node.input(7)?])).transpose()?;
    several(attended(node, three(parts)?, past, 4, Some(5))?)
}

/// `positions` is `[batch, length]`, and inputs `tables` and `tables + 1` have a row for each.
fn rotated<'c>(
    node: &Node<'c, '_>,
    input: &Tensor<'c>,
    positions: &Tensor<'c>,
    tables: usize,
    is_interleaved: bool,
) -> Result<Tensor<'c>> {
    let pairs = match node.count("rotary_embedding_dim")?.filter(|&size| size > 0) {
        Some(size) => Size::from(size / 2),
        None => node.input(tables)?.size(-1)?,
    };
    let angles =
        |index| anyhow::Ok(node.input(index)?.gather(positions, 0)?.narrow(-1, 0, pairs)?.unsqueeze(&[1])?);
    Ok(input.rotary_embedding(&angles(tables)?, &angles(tables + 1)?, is_interleaved)?)
}

/// `[batch, length]` positions that count up from each of `firsts`.
fn counting_from<'c>(firsts: &Tensor<'c>, length: Size) -> Result<Tensor<'c>> {
    let steps = firsts.graph().range(0, length, 1)?.cast(ElementType::I32)?;
    Ok(firsts.cast(ElementType::I32)?.reshape(&[-1, 1])?.add(steps)?)
}

pub fn rotary_embedding<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    require_off(node, &["is_packed_batching"])?;
    ensure!(node.float_or("scale", 1.0)? == 1.0, "a scale is not supported");
    let (input, given) = (node.input(0)?, node.input(1)?);
    let heads = match node.count("num_heads")?.filter(|&heads| heads > 0) {
        Some(heads) => Some(heads as i64),
        None => (input.size(-1)? / (node.input(2)?.size(-1)? * 2)).known(),
    };
    let split = match input.rank() {
        3 => heads_first(&input, heads.context("the size of its last axis must be known")? as usize)?,
        _ => input.clone(),
    };
    let positions = if given.rank() == 2 { given } else { counting_from(&given, split.size(2)?)? };
    let result = rotated(node, &split, &positions, 2, node.is_set("interleaved")?)?;
    several([if input.rank() == 3 { heads_joined(&result)? } else { result }])
}

/// A cache of `length` places. In each sequence, `new` follows the first `starts` places of `past`, and then come zeros.
fn cache<'c>(
    past: Option<Tensor<'c>>,
    new: &Tensor<'c>,
    starts: &Tensor<'c>,
    length: Size,
) -> Result<Tensor<'c>> {
    let (batch, count) = (new.size(0)?, new.size(2)?);
    let old = past.as_ref().map_or(Ok(0.into()), |past| past.size(2))?;
    let all = Tensor::concat(&past.into_iter().chain([new.clone()]).collect::<Vec<_>>(), 2)?;
    let places = counting_from(&new.graph().full(ElementType::I32, &[batch], 0)?, length)?;
    let among_new = places.sub(starts.reshape(&[-1, 1])?)?;
    let sources = among_new.less(0)?.select(&places, among_new.add(old)?)?.minimum(old + count - 1)?;
    let rows = all.transpose(&[0, 2, 1, 3])?.gather_nd(&sources.unsqueeze(&[2])?, 1)?;
    Ok(among_new.less(count)?.unsqueeze(&[2, 3])?.select(&rows, 0)?.transpose(&[0, 2, 1, 3])?)
}

pub fn group_query_attention<'c>(node: &Node<'c, '_>) -> Outputs<'c> {
    require_off(node, &["smooth_softmax", "qk_output", "sliding_window_cache", "kv_cache_bit_width"])?;
    ensure!(node.int_or("causal", 1)? == 1, "attention that is not causal is not supported");
    let [heads, key_heads] = [node.required_count("num_heads")?, node.required_count("kv_num_heads")?];
    let [mut query, mut key, value] = match node.optional_input(1) {
        Some(key) => [
            heads_first(&node.input(0)?, heads)?,
            heads_first(&key, key_heads)?,
            heads_first(&node.input(2)?, key_heads)?,
        ],
        None => {
            let packed = heads_first(&node.input(0)?, heads.saturating_add(key_heads.saturating_mul(2)))?;
            three(packed.split_by(1, &sizes![heads, key_heads, key_heads])?)?
        }
    };
    let count = query.size(2)?;
    let lengths = node.input(5)?.cast(ElementType::I32)?.reshape(&[-1])?.add(1)?;
    // A prompt that is padded is longer than its sequence, and starts at 0.
    let starts = lengths.sub(count)?.maximum(0)?;
    let is_interleaved = node.is_set("rotary_interleaved")?;
    if node.is_set("do_rotary")? {
        let positions = node.optional_input(9).map_or_else(|| counting_from(&starts, count), Ok)?;
        query = rotated(node, &query, &positions, 7, is_interleaved)?;
        key = rotated(node, &key, &positions, 7, is_interleaved)?;
    } else {
        (7..10).for_each(|unused| _ = node.value(unused));
    }
    let length = node.size(6)?.max(node.optional_input(3).map_or(Ok(0.into()), |past| past.size(2))?);
    let keys = cache(node.optional_input(3), &key, &starts, length)?;
    let values = cache(node.optional_input(4), &value, &starts, length)?;
    let window = usize::try_from(node.int_or("local_window_size", -1)?).ok();
    let result = query
        .attention()
        .key(&keys)
        .value(&values)
        .maybe_mask(node.optional_input(10).as_ref())
        .is_causal(true)
        .offset(&starts)
        .key_lengths(&lengths)
        .maybe_left_window(window.map(|size| size.saturating_sub(1)))
        .maybe_scale(scale(node)?)
        .maybe_softcap(node.float("softcap")?)
        .call()?;
    several([heads_joined(&result.output)?, keys, values])
}
