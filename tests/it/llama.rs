//! The Llama example's decoder, against the same model in plain loops.

#[path = "../../examples/llama/src/decoder.rs"]
mod decoder;

use std::collections::BTreeMap;

use melior_tosa::jit::{Array, Executable};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

const CONFIG: decoder::Config =
    decoder::Config { layers: 2, cached_heads: 2, head_size: 4, epsilon: 1e-5, rope_theta: 100.0 };

struct Weights(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Weights {
    fn new() -> Self {
        let mut shapes = vec![("model.embed_tokens".to_owned(), vec![11, 6]), ("model.norm".into(), vec![6])];
        for layer in 0..CONFIG.layers {
            let own = [
                ("input_layernorm", vec![6]),
                ("post_attention_layernorm", vec![6]),
                ("self_attn.q_proj", vec![16, 6]),
                ("self_attn.k_proj", vec![8, 6]),
                ("self_attn.v_proj", vec![8, 6]),
                ("self_attn.o_proj", vec![6, 16]),
                ("mlp.gate_proj", vec![9, 6]),
                ("mlp.up_proj", vec![9, 6]),
                ("mlp.down_proj", vec![6, 9]),
            ];
            shapes.extend(own.map(|(name, shape)| (format!("model.layers.{layer}.{name}"), shape)));
        }
        let mut noise = (1..).map(|index: i32| f64::from(index).powi(2).sin() as f32);
        let filled = shapes.into_iter().map(|(name, shape)| {
            let values = noise.by_ref().take(shape.iter().product()).collect();
            (name, (shape, values))
        });
        Self(filled.collect())
    }

    fn file(&self) -> Vec<u8> {
        let views = self.0.iter().map(|(name, (shape, values))| {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            (format!("{name}.weight"), view.unwrap())
        });
        safetensors::serialize(views, None).unwrap()
    }

    fn linear(&self, name: &str, x: &[f32]) -> Vec<f32> {
        self.0[name].1.chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn norm(&self, name: &str, x: &[f32]) -> Vec<f32> {
        let deviation = (dot(x, x) / x.len() as f32 + CONFIG.epsilon).sqrt();
        x.iter().zip(&self.0[name].1).map(|(x, scale)| x / deviation * scale).collect()
    }

    /// The logits after the last token, computed one token at a time.
    fn logits(&self, tokens: &[i32]) -> Vec<f32> {
        let mut caches = vec![Vec::new(); CONFIG.layers];
        let mut x = Vec::new();
        for (position, &token) in tokens.iter().enumerate() {
            x = self.0["model.embed_tokens"].1[token as usize * 6..][..6].to_vec();
            for (layer, cache) in caches.iter_mut().enumerate() {
                let name = |part: &str| format!("model.layers.{layer}.{part}");
                let normed = self.norm(&name("input_layernorm"), &x);
                let [queries, keys, values] = ["q", "k", "v"]
                    .map(|kind| self.linear(&name(&format!("self_attn.{kind}_proj")), &normed));
                cache.push([rotated(&keys, position), values]);
                let seen = attend(&rotated(&queries, position), cache);
                x = sum(&x, &self.linear(&name("self_attn.o_proj"), &seen));

                let normed = self.norm(&name("post_attention_layernorm"), &x);
                let [gates, ups] =
                    ["mlp.gate_proj", "mlp.up_proj"].map(|part| self.linear(&name(part), &normed));
                let wide: Vec<_> =
                    gates.iter().zip(ups).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up).collect();
                x = sum(&x, &self.linear(&name("mlp.down_proj"), &wide));
            }
        }
        self.linear("model.embed_tokens", &self.norm("model.norm", &x))
    }
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn sum(left: &[f32], right: &[f32]) -> Vec<f32> {
    left.iter().zip(right).map(|(left, right)| left + right).collect()
}

fn rotated(heads: &[f32], position: usize) -> Vec<f32> {
    let (sin_0, cos_0) = (position as f32).sin_cos();
    let (sin_1, cos_1) = (position as f32 / CONFIG.rope_theta.sqrt()).sin_cos();
    let turn = |&[a, b, c, d]: &[f32; 4]| {
        [a * cos_0 - c * sin_0, b * cos_1 - d * sin_1, c * cos_0 + a * sin_0, d * cos_1 + b * sin_1]
    };
    heads.as_chunks().0.iter().flat_map(turn).collect()
}

fn attend(queries: &[f32], cache: &[[Vec<f32>; 2]]) -> Vec<f32> {
    let mut seen = Vec::new();
    for (head, query) in queries.chunks(4).enumerate() {
        let shared = head / 2 * 4..head / 2 * 4 + 4;
        let powers: Vec<_> =
            cache.iter().map(|[keys, _]| (dot(query, &keys[shared.clone()]) / 2.0).exp()).collect();
        for index in shared {
            let values: Vec<_> = cache.iter().map(|[_, values]| values[index]).collect();
            seen.push(dot(&powers, &values) / powers.iter().sum::<f32>());
        }
    }
    seen
}

#[test]
fn one_module_decodes_from_an_empty_cache() {
    let (weights, context) = (Weights::new(), melior_tosa::context());
    let file = weights.file();
    let module = decoder::build(&context, &CONFIG, &SafeTensors::deserialize(&file).unwrap()).unwrap();
    let executable = Executable::compile(&module).unwrap();

    let mut arrays = vec![Array::new::<f32>(&[1, 2, 0, 4], Vec::new()).unwrap(); 5];
    let mut so_far = Vec::new();
    for tokens in [vec![3, 10, 0], vec![7], vec![1, 3]] {
        so_far.extend(&tokens);
        arrays[0] = Array::new(&[1, tokens.len() as i64], tokens).unwrap();
        arrays = executable.run("main", &arrays).unwrap();
        assert_eq!(arrays[0].shape(), [1, 1, 11]);
        assert_eq!(arrays[4].shape(), [1, 2, so_far.len() as i64, 4]);
        for (found, expected) in arrays[0].as_slice::<f32>().unwrap().iter().zip(weights.logits(&so_far)) {
            assert!((found - expected).abs() < 1e-4, "{found} is not {expected} after {so_far:?}");
        }
    }
}
