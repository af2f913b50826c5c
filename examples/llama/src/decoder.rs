//! A Llama decoder, with the transformers library's names for its weights.

use anyhow::{Context as _, Result, bail};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::{Constant, ElementType, Graph, Size, Tensor, sizes};
use safetensors::{Dtype, SafeTensors};

/// What the weights' shapes do not tell.
pub struct Config {
    pub layers: usize,
    pub cached_heads: i64,
    pub head_size: i64,
    pub epsilon: f32,
    pub rope_theta: f32,
}

/// The inputs are `tokens` and each layer's keys and values so far, `[1, heads, past, head size]`.
/// The outputs are the last token's `logits`, and those caches with the new tokens added.
pub fn build<'c>(context: &'c Context, config: &Config, weights: &SafeTensors) -> Result<Module<'c>> {
    let graph = Graph::new(context, "main");
    let tokens = graph.symbolic_input("tokens", ElementType::I32, &sizes![1, "sequence"])?;
    let shape = sizes![1, config.cached_heads, "past", config.head_size];
    let names = (0..config.layers).flat_map(|layer| [format!("keys.{layer}"), format!("values.{layer}")]);
    let inputs = names.clone().map(|name| graph.symbolic_input(&name, ElementType::F32, &shape));
    let mut caches = inputs.collect::<Result<Vec<_>, _>>()?;

    let decoder = Decoder::new(&graph, config, weights, tokens.size(1)?)?;
    let embeddings = decoder.weight("model.embed_tokens")?;
    let mut x = embeddings.gather(&tokens, 0)?;
    for (layer, caches) in caches.chunks_mut(2).enumerate() {
        let name = format!("model.layers.{layer}");
        x = x.add(graph.with_label(&name, || decoder.attend(&x, &name, caches))?)?;
        x = x.add(graph.with_label(&name, || decoder.feed_forward(&x, &name))?)?;
    }
    let last = decoder.norm(&x.narrow(1, x.size(1)? - 1, 1)?, "model.norm")?;
    let is_tied = weights.tensor("lm_head.weight").is_err();
    let head = if is_tied { embeddings } else { decoder.weight("lm_head")? };
    let logits = last.fully_connected().weight(&head).call()?;

    let names: Vec<_> = names.map(|name| format!("new_{name}")).collect();
    let mut outputs = vec![("logits", &logits)];
    outputs.extend(names.iter().map(String::as_str).zip(&caches));
    Ok(graph.to_module_named(&outputs)?)
}

struct Decoder<'c, 'a> {
    graph: &'a Graph<'c>,
    config: &'a Config,
    weights: &'a SafeTensors<'a>,
    /// Of the angles by which the new tokens are rotated.
    cos: Tensor<'c>,
    sin: Tensor<'c>,
}

impl<'c, 'a> Decoder<'c, 'a> {
    fn new(graph: &'a Graph<'c>, config: &'a Config, weights: &'a SafeTensors, count: Size) -> Result<Self> {
        let pairs = config.head_size / 2;
        let speeds: Vec<_> =
            (0..pairs).map(|pair| config.rope_theta.powf(-pair as f32 / pairs as f32)).collect();
        let past = Size::named("past");
        let positions = graph.range(past, past + count, 1)?.cast(ElementType::F32)?;
        let angles = positions.unsqueeze(&[1])?.mul(graph.constant(&[pairs], &speeds)?)?;
        Ok(Self { graph, config, weights, cos: angles.cos()?, sin: angles.sin()? })
    }

    fn attend(&self, x: &Tensor<'c>, layer: &str, caches: &mut [Tensor<'c>]) -> Result<Tensor<'c>> {
        let normed = self.norm(x, &format!("{layer}.input_layernorm"))?;
        let heads = |name: &str| -> Result<Tensor<'c>> {
            let flat = self.linear(&normed, &format!("{layer}.self_attn.{name}_proj"))?;
            let split = flat.reshape_to(&sizes![1, x.size(1)?, -1, self.config.head_size])?;
            Ok(split.transpose(&[0, 2, 1, 3])?)
        };
        let rotated = |heads: Tensor<'c>| heads.rotary_embedding(&self.cos, &self.sin, false);
        let past = self.graph.tensor_of_sizes(&[caches[0].size(2)?])?;
        for (cache, new) in caches.iter_mut().zip([rotated(heads("k")?)?, heads("v")?]) {
            *cache = Tensor::concat(&[cache, &new], 2)?;
        }
        let queries = rotated(heads("q")?)?;
        let seen =
            queries.attention().key(&caches[0]).value(&caches[1]).is_causal(true).offset(&past).call()?;
        let flat = seen.output.transpose(&[0, 2, 1, 3])?.reshape_to(&sizes![1, x.size(1)?, -1])?;
        self.linear(&flat, &format!("{layer}.self_attn.o_proj"))
    }

    fn feed_forward(&self, x: &Tensor<'c>, layer: &str) -> Result<Tensor<'c>> {
        let normed = self.norm(x, &format!("{layer}.post_attention_layernorm"))?;
        let gate = self.linear(&normed, &format!("{layer}.mlp.gate_proj"))?.swish(1.0)?;
        let wide = self.linear(&normed, &format!("{layer}.mlp.up_proj"))?.mul(gate)?;
        self.linear(&wide, &format!("{layer}.mlp.down_proj"))
    }

    fn norm(&self, x: &Tensor<'c>, name: &str) -> Result<Tensor<'c>> {
        Ok(x.rms_norm().scale(&self.weight(name)?).epsilon(self.config.epsilon).call()?)
    }

    fn linear(&self, x: &Tensor<'c>, name: &str) -> Result<Tensor<'c>> {
        if self.weights.tensor(&format!("{name}.bias")).is_ok() {
            bail!("`{name}` has a bias, which Llama has not");
        }
        Ok(x.fully_connected().weight(&self.weight(name)?).call()?)
    }

    fn weight(&self, layer: &str) -> Result<Tensor<'c>> {
        let name = format!("{layer}.weight");
        let stored =
            self.weights.tensor(&name).ok().with_context(|| format!("there is no tensor `{name}`"))?;
        let element = match stored.dtype() {
            Dtype::F32 => ElementType::F32,
            Dtype::F16 => ElementType::F16,
            Dtype::BF16 => ElementType::BF16,
            other => bail!("`{name}` is {other:?}, and must be F32, F16 or BF16"),
        };
        let shape: Vec<_> = stored.shape().iter().map(|&size| size as i64).collect();
        let constant = Constant::from_bytes(element, &shape, stored.data().to_vec())?;
        Ok(self.graph.constant_from(constant)?.cast(ElementType::F32)?)
    }
}
