//! The cost of compiling and running.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use melior::ir::Module;
use melior::pass::PassManager;
use melior::{Context, ExecutionEngine, utility};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::types::TensorType;
use melior_tosa::{Constant, ElementType};
use tosa_cli::npy;

fn read<'c>(context: &'c Context, path: &Path) -> Result<Module<'c>> {
    Ok(melior_tosa::read_module(context, &std::fs::read(path)?)?)
}

/// Bytes that are ordinary numbers of every type; for indices, zeros.
fn inputs(executable: &Executable) -> Result<Vec<Array>> {
    let arrays = executable.input_types("main")?.iter().map(|r#type| {
        let element = r#type.element_type();
        let shape = r#type.shape().unwrap_or_default();
        let length = shape.iter().product::<i64>() as usize * element.bits() as usize / 8;
        let bytes: Vec<_> = (0..length)
            .map(|at| if element == ElementType::I32 { 0 } else { 0x3c + (at % 3) as u8 })
            .collect();
        Ok(Constant::from_bytes(element, shape, bytes)?.try_into()?)
    });
    arrays.collect()
}

pub fn time(path: &Path, folder: Option<&Path>, threads: usize) -> Result<()> {
    let start = Instant::now();
    let executable = Executable::builder().threads(threads).compile(&read(&melior_tosa::context(), path)?)?;
    let stored = |folder: &Path| -> Result<Vec<_>> {
        let types = executable.input_types("main")?.iter().enumerate();
        types
            .map(|(index, r#type)| {
                npy::read(&folder.join(format!("input_{index}.npy")), r#type.element_type())
            })
            .collect()
    };
    let inputs = folder.map_or_else(|| inputs(&executable), stored)?;
    executable.run("main", &inputs)?;
    println!("{}", start.elapsed().as_secs_f64());
    for line in std::io::stdin().lines() {
        let end = Instant::now() + Duration::from_secs_f64(line?.parse()?);
        let mut best = Duration::MAX;
        while Instant::now() < end {
            let start = Instant::now();
            executable.run("main", &inputs)?;
            best = best.min(start.elapsed());
        }
        println!("{}", best.as_secs_f64());
    }
    Ok(())
}

/// The inputs are a token, a mask and the caches; the outputs are the logits and the caches.
pub fn decode(path: &Path, tokens: i32) -> Result<()> {
    let executable = Executable::builder().threads(1).compile(&read(&melior_tosa::context(), path)?)?;
    let empty = |r#type: &TensorType| {
        let shape: Vec<_> = r#type.shape().unwrap_or_default().iter().map(|&size| size.max(0)).collect();
        Array::new::<f32>(&shape, Vec::new())
    };
    let mut caches = executable.input_types("main")?[2..].iter().map(empty).collect::<Result<Vec<_>, _>>()?;
    let start = Instant::now();
    for token in 0..tokens {
        let mask = Array::new(&[1, i64::from(token) + 1], vec![1; token as usize + 1])?;
        let inputs = [vec![Array::new(&[1, 1], vec![token])?, mask], caches].concat();
        caches = executable.run("main", &inputs)?.split_off(1);
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

pub fn compile(path: &Path, pipeline: Option<&str>) -> Result<()> {
    let context = melior_tosa::context();
    if pipeline.is_some() {
        melior_tosa::register_all_dialects(&context);
    }
    let mut module = read(&context, path)?;
    let start = Instant::now();
    if let Some(pipeline) = pipeline {
        utility::register_all_passes();
        utility::register_all_llvm_translations(&context);
        let passes = PassManager::new(&context);
        utility::parse_pass_pipeline(passes.as_operation_pass_manager(), pipeline)?;
        passes.run(&mut module)?;
        ensure!(
            !ExecutionEngine::new(&module, 2, &[], false, false).lookup("main").is_null(),
            "the peer did not compile"
        );
    } else {
        Executable::compile(&module)?;
    }
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

pub fn memory(path: &Path) -> Result<()> {
    let context = melior_tosa::context();
    let module = read(&context, path)?;
    let executable = Executable::compile(&module)?;
    let inputs = inputs(&executable)?;
    // The first tenth fills the allocator's pools.
    let growth = |count: usize, work: &dyn Fn() -> melior_tosa::Result<()>| -> Result<()> {
        for rounds in [count / 10, count] {
            (0..rounds).try_for_each(|_| work())?;
            print!("{} ", crate::status("VmRSS")?);
        }
        Ok(())
    };
    growth(10_000, &|| executable.run("main", &inputs).map(drop))?;
    growth(200, &|| Executable::compile(&module).map(drop))
}
