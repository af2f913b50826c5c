//! Turns a Llama decoder's weights into TOSA, and continues a prompt from that one module.

mod decoder;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use melior_tosa::jit::{Array, Executable};
use safetensors::SafeTensors;
use serde_json::Value;
use tokenizers::Tokenizer;
use tosa_frontend::{output, report};

use crate::decoder::Config;

/// Continues a prompt with the likeliest tokens of a Llama model.
#[derive(Parser)]
struct Arguments {
    /// A folder with config.json, model.safetensors and tokenizer.json.
    model: PathBuf,
    prompt: String,
    /// The most tokens to add.
    #[arg(long, default_value_t = 40)]
    tokens: usize,
    /// Where to write the module too.
    #[arg(short, long)]
    output: Option<PathBuf>,
}

fn main() -> ExitCode {
    report::exit(run(&Arguments::parse()))
}

fn run(arguments: &Arguments) -> Result<()> {
    let settings: Value =
        serde_json::from_slice(&read(&arguments.model, "config.json")?).context("config.json is no JSON")?;
    let config = config(&settings)?;
    let tokenizer = Tokenizer::from_bytes(read(&arguments.model, "tokenizer.json")?)
        .map_err(|error| anyhow!("cannot use tokenizer.json: {error}"))?;
    let prompt = tokenizer.encode(arguments.prompt.as_str(), true).map_err(|error| anyhow!(error))?;
    ensure!(!prompt.is_empty(), "the prompt is empty");

    let context = melior_tosa::context();
    let bytes = read(&arguments.model, "model.safetensors")?;
    let weights = SafeTensors::deserialize(&bytes).context("model.safetensors is truncated or damaged")?;
    let module = decoder::build(&context, &config, &weights)?;
    if let Some(path) = &arguments.output {
        output::write_module(&module, path)?;
    }
    let executable = Executable::compile(&module)?;

    let empty = Array::new::<f32>(&[1, config.cached_heads, 0, config.head_size], Vec::new())?;
    let mut arrays = vec![empty; 1 + 2 * config.layers];
    let mut tokens: Vec<i32> = prompt.get_ids().iter().map(|&token| token as i32).collect();
    let mut text = tokenizer.decode_stream(true);
    let mut stdout = io::stdout();
    write!(stdout, "{}", arguments.prompt)?;
    for _ in 0..arguments.tokens {
        // The outputs are the next inputs, with tokens in place of the logits.
        arrays[0] = Array::new(&[1, tokens.len() as i64], tokens)?;
        arrays = executable.run("main", &arrays)?;
        let logits = (0..).zip(arrays[0].as_slice::<f32>()?);
        let (token, _) =
            logits.max_by(|left, right| left.1.total_cmp(right.1)).context("there are no logits")?;
        if settings["eos_token_id"] == token {
            break;
        }
        write!(stdout, "{}", text.step(token).map_err(|error| anyhow!(error))?.unwrap_or_default())?;
        stdout.flush()?;
        tokens = vec![token as i32];
    }
    Ok(writeln!(stdout)?)
}

fn read(folder: &Path, name: &str) -> Result<Vec<u8>> {
    std::fs::read(folder.join(name)).with_context(|| format!("cannot read {}", folder.join(name).display()))
}

fn config(settings: &Value) -> Result<Config> {
    let is_plain = settings["model_type"] == "llama"
        && settings["hidden_act"] == "silu"
        && settings["rope_scaling"].is_null();
    ensure!(is_plain, "config.json must be that of a Llama with silu and without rope_scaling");
    let number = |name: &str| settings[name].as_f64().with_context(|| format!("config.json has no {name}"));
    let even_share = number("hidden_size")? / number("num_attention_heads")?;
    Ok(Config {
        layers: number("num_hidden_layers")? as usize,
        cached_heads: number("num_key_value_heads")? as i64,
        head_size: number("head_dim").unwrap_or(even_share) as i64,
        epsilon: number("rms_norm_eps")? as f32,
        rope_theta: number("rope_theta")? as f32,
    })
}
