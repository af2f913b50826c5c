//! Turns the weights of timm/resnet18.a1_in1k into TOSA, and classifies a photo with them.

mod network;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{ArgGroup, Parser};
use image::imageops::FilterType;
use image::{DynamicImage, ImageDecoder, ImageReader};
use melior_tosa::attributes::Profile;
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::Module;
use melior_tosa::quantized::Quantizer;
use melior_tosa::{ElementType, Graph, Signature, Target};
use safetensors::SafeTensors;
use tosa_frontend::{output, report};

const SIDE: u32 = 224;
const SHAPE: [i64; 4] = [1, 3, SIDE as i64, SIDE as i64];

/// Turns ResNet-18's weights into TOSA.
#[derive(Parser)]
#[command(group(ArgGroup::new("job").args(["output", "image"]).required(true).multiple(true)))]
struct Arguments {
    /// model.safetensors of timm/resnet18.a1_in1k.
    weights: PathBuf,
    /// Where to write the module: text for .mlir, else bytecode.
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// A PNG or JPEG photo, whose five likeliest ImageNet classes are printed.
    #[arg(long)]
    image: Option<PathBuf>,
    /// Quantizes the network to integers, with scales that are measured on these photos.
    #[arg(long, num_args = 1.., value_name = "PHOTO")]
    samples: Vec<PathBuf>,
}

fn main() -> ExitCode {
    report::exit(run())
}

fn run() -> Result<()> {
    let arguments = Arguments::parse();
    let unusable = || format!("cannot use {} as ResNet-18's weights", arguments.weights.display());
    let bytes = std::fs::read(&arguments.weights).with_context(unusable)?;
    let weights = SafeTensors::deserialize(&bytes)
        .context("it is truncated, or no safetensors file")
        .with_context(unusable)?;

    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let image = graph.input("image", ElementType::F32, &SHAPE)?;
    let logits = network::Network { graph: &graph, weights }.logits(&image).with_context(unusable)?;
    let mut module = graph.to_module_named(&[("logits", &logits)])?;
    Target::new([Profile::ProFp]).validate(&module)?;
    if !arguments.samples.is_empty() {
        let photos =
            arguments.samples.iter().map(|path| Ok([read_photo(path)?])).collect::<Result<Vec<_>>>()?;
        let quantized = Quantizer::new().quantize(&module, photos)?;
        writeln!(io::stdout(), "quantized, with {:.1} dB", quantized.report.least_snr())?;
        module = quantized.module;
    }
    if let Some(path) = &arguments.output {
        output::write_module(&module, path)?;
    }
    if let Some(path) = &arguments.image {
        for (class, share) in &classes(&module, read_photo(path)?)?[..5] {
            writeln!(io::stdout(), "class {class:3}  {:5.1}%", 100.0 * share)?;
        }
    }
    Ok(())
}

/// Each with its likelihood, from the likeliest on.
fn classes(module: &Module, pixels: Array) -> Result<Vec<(usize, f32)>> {
    let signature = Signature::of(module, "main")?;
    let executable = Executable::compile(module)?;
    let logits = match (signature.inputs()[0].quantization(), signature.outputs()[0].quantization()) {
        (Some(input), Some(output)) => {
            output.dequantize(&executable.run("main", &[input.quantize(&pixels)?])?[0])?
        }
        _ => executable.run("main", &[pixels])?.remove(0),
    };
    let mut classes: Vec<_> = logits.as_slice::<f32>()?.iter().copied().enumerate().collect();
    classes.sort_by(|left, right| right.1.total_cmp(&left.1));
    let largest = classes[0].1;
    let sum: f32 = classes.iter().map(|(_, logit)| (logit - largest).exp()).sum();
    Ok(classes.into_iter().map(|(class, logit)| (class, (logit - largest).exp() / sum)).collect())
}

fn read_photo(path: &Path) -> Result<Array> {
    pixels_of(path).with_context(|| format!("cannot read {}", path.display()))
}

/// The photo's central square, upright, and normalised as in training.
fn pixels_of(path: &Path) -> Result<Array> {
    const MEAN: [f32; 3] = [0.485, 0.456, 0.406];
    const DEVIATION: [f32; 3] = [0.229, 0.224, 0.225];
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut photo = DynamicImage::from_decoder(decoder)?;
    photo.apply_orientation(orientation);
    let square = photo.resize_to_fill(SIDE, SIDE, FilterType::CatmullRom).to_rgb32f();
    let plane = |channel: usize| {
        square.pixels().map(move |pixel| (pixel[channel] - MEAN[channel]) / DEVIATION[channel])
    };
    Ok(Array::new(&SHAPE, (0..3).flat_map(plane).collect())?)
}
