//! Checks against outside data, which `make conformance CORPUS=..` runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use melior_tosa::jit::Executable;
use melior_tosa::melior::ir::operation::OperationLike;
use melior_tosa::melior::ir::{Module, Type, ValueLike};
use melior_tosa::melior::pass::PassManager;
use melior_tosa::melior::utility::{parse_pass_pipeline, register_all_passes};
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::types::{DYNAMIC, TensorType};
use melior_tosa::{ElementType, read_module, verify};
use tosa_cli::npy;

use crate::every_op::{GIVEN, infer, views};
use crate::regions::print;
use crate::support::numbers;
use crate::table;

fn models(part: &str) -> Vec<PathBuf> {
    fn collect(path: &Path, found: &mut Vec<PathBuf>) {
        match fs::read_dir(path) {
            Ok(entries) => entries.for_each(|entry| collect(&entry.unwrap().path(), found)),
            Err(_) => found.extend((path.extension() == Some("mlir".as_ref())).then(|| path.to_owned())),
        }
    }
    let mut found = Vec::new();
    collect(
        &Path::new(&std::env::var("CORPUS").expect("CORPUS names the data")).join("corpus").join(part),
        &mut found,
    );
    assert!(!found.is_empty(), "no models in corpus/{part}");
    found.sort();
    found
}

/// Runs `check` on each model, and returns those that it fails on.
fn failures(
    part: &str,
    check: impl Fn(&Path, &melior_tosa::melior::Context, &Module) -> anyhow::Result<()>,
) -> BTreeMap<String, String> {
    let models = models(part);
    let failed: BTreeMap<_, _> = (models.iter())
        .filter_map(|path| {
            let context = melior_tosa::context();
            let module = read_module(&context, &fs::read(path).unwrap()).map_err(Into::into);
            let error = module.and_then(|module| check(path, &context, &module)).err()?;
            Some((path.to_string_lossy().rsplit_once(part).unwrap().1.to_owned(), format!("{error:#}")))
        })
        .collect();
    println!("{part}: {} of {} pass", models.len() - failed.len(), models.len());
    failed
}

fn assert_none(failures: BTreeMap<String, String>) {
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[ignore = "needs CORPUS"]
fn verify_accepts_the_valid_and_rejects_the_invalid() {
    assert_none(failures("conformance", |_, _, module| Ok(verify(module)?)));
    assert_eq!(failures("invalid", |_, _, module| Ok(verify(module)?)).len(), models("invalid").len());
    assert_none(failures("real", |_, _, module| Ok(verify(module)?)));
}

#[test]
#[ignore = "needs CORPUS"]
fn every_case_lowers_to_llvm() {
    assert_none(failures("conformance", |_, _, module| {
        Ok(melior_tosa::jit::lower_to_llvm(module).map(drop)?)
    }));
}

/// MLIR lets a `matmul` give a narrower type than the specification does. That has to be asked for.
fn is_narrowing_matmul(view: TosaOperationRef) -> bool {
    let TosaOperationRef::MatMul(matmul) = view else { return false };
    let bits = |r#type| TensorType::try_from(r#type).unwrap().element_type().bits();
    let (input, output) = (
        TensorType::try_from(matmul.a().unwrap().r#type()).unwrap(),
        bits(matmul.output().unwrap().r#type()),
    );
    match input.element_type() {
        ElementType::I8 | ElementType::BF16 => output < 32,
        ElementType::I16 => output < 48,
        _ => false,
    }
}

/// Whether `precise` says all that `other` says.
fn refines(precise: Type, other: Type) -> bool {
    let (Ok(precise), Ok(other)) = (TensorType::try_from(precise), TensorType::try_from(other)) else {
        return precise == other;
    };
    other.shape().is_none_or(|other| {
        precise.shape().is_some_and(|precise| {
            precise.len() == other.len()
                && precise.iter().zip(other).all(|(&own, &size)| size == DYNAMIC || own == size)
        })
    })
}

#[test]
#[ignore = "needs CORPUS"]
fn every_op_is_rebuilt_and_inferred() {
    register_all_passes();
    for part in ["real", "conformance"] {
        assert_none(failures(part, |path, context, module| {
            let oracle = &mut read_module(context, &fs::read(path)?)?;
            let passes = PassManager::new(context);
            parse_pass_pipeline(
                passes.as_operation_pass_manager(),
                "builtin.module(func.func(tosa-infer-shapes))",
            )?;
            passes.run(oracle)?;
            for (view, oracle) in views(module.as_operation()).into_iter().zip(views(oracle.as_operation())) {
                let original = view.as_operation();
                assert_eq!(print(&table::build(context, view.name(), table::fields(view))), print(&original));
                if GIVEN.contains(&view.name()) {
                    continue;
                }
                let (inferred, oracle) =
                    (infer(context, view, is_narrowing_matmul(view))?, oracle.as_operation());
                for ((inferred, given), oracle) in
                    inferred.results().zip(original.results()).zip(oracle.results())
                {
                    let [inferred, given, oracle] = [inferred, given, oracle].map(|result| result.r#type());
                    let element =
                        |r#type| TensorType::try_from(r#type).ok().map(|tensor| tensor.element_type());
                    let compatible = refines(inferred, given) && element(inferred) == element(given);
                    anyhow::ensure!(
                        compatible && refines(inferred, oracle),
                        "{}: {inferred} for {given}; MLIR infers {oracle}",
                        view.name()
                    );
                }
            }
            Ok(())
        }));
    }
}

#[test]
#[ignore = "needs CORPUS"]
fn the_jit_matches_the_reference_model() {
    assert_none(failures("conformance", |path, _, module| {
        let executable = Executable::compile(module)?;
        let file = |name: &str, index: usize, element| {
            npy::read(&path.with_file_name(format!("{name}_{index}.npy")), element)
        };
        let inputs = executable
            .input_types("main")?
            .iter()
            .enumerate()
            .map(|(index, input)| file("input", index, input.element_type()));
        let outputs = executable.run("main", &inputs.collect::<Result<Vec<_>, _>>()?)?;
        anyhow::ensure!(file("output", outputs.len(), ElementType::F32).is_err(), "an output is missing");
        for (index, output) in outputs.iter().enumerate() {
            let expected = file("output", index, output.element_type())?;
            anyhow::ensure!(output.shape() == expected.shape(), "{output:?}, not {expected:?}");
            let (exact, expected) = (!output.element_type().is_float(), numbers(&expected));
            let largest = expected
                .iter()
                .filter(|value| value.is_finite())
                .fold(0.0f64, |largest, value| largest.max(value.abs()));
            for (at, (found, wanted)) in numbers(output).into_iter().zip(expected).enumerate() {
                let close = !exact
                    && wanted.is_finite()
                    && (found - wanted).abs() <= 1e-4 * wanted.abs() + 1e-5 * largest;
                anyhow::ensure!(
                    close || found == wanted || found.is_nan() && wanted.is_nan(),
                    "output {index} at {at}: {found}, not {wanted}"
                );
            }
        }
        Ok(())
    }));
}
