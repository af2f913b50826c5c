//! MLIR's own passes, from TOSA to linalg and on to the LLVM dialect.

mod helpers;
mod rewrites;

use melior::ir::attribute::FloatAttribute;
use melior::ir::{AttributeLike, Module, Value};

use self::helpers::element_of;
use self::rewrites::variables;
use crate::check::runnable;
use crate::edit::{Cursor, Editor};
use crate::error::error;
use crate::mlir::attribute::FromAttribute;
use crate::mlir::cache::Cache;
use crate::mlir::{creation, diagnostics, edit, everything, ir, passes};
use crate::passes::calls;
use crate::{ElementType, ErrorKind, Result, ops, verify};

/// Returns a copy of `module` in `linalg`, `tensor`, `arith` and `scf`, for a back end of your own.
///
/// It corrects the known faults of MLIR's lowering, and has none of the run-time checks of an
/// [`Executable`](crate::jit::Executable). Variables become `memref.global`s.
pub fn lower_to_linalg<'c>(module: &Module<'c>) -> Result<Module<'c>> {
    verify(module)?;
    runnable::check(module, &|_, _| false)?;
    let mut copy = edit::clone_module(module.as_operation());
    everything::register_all_dialects_and_passes(Cache::of_operation(copy.as_operation()).context());
    normalize(&copy)?;
    prepare(&Editor::trusting(&mut copy))?;
    tosa_to_linalg(&copy)?;
    Ok(copy)
}

/// Returns a copy of `module` in the LLVM dialect, by way of [`lower_to_linalg`].
///
/// Each function takes and returns memref descriptors, and has a `_mlir_ciface_` wrapper. The
/// caller frees the results.
pub fn lower_to_llvm<'c>(module: &Module<'c>) -> Result<Module<'c>> {
    let mut copy = lower_to_linalg(module)?;
    run(&copy, "func.func(llvm-request-c-wrappers)")?;
    linalg_to_llvm(&mut copy)?;
    Ok(copy)
}

fn run(module: &Module, pipeline: &str) -> Result<()> {
    passes::run(module.as_operation(), pipeline).map_err(|errors| {
        let error = diagnostics::to_error(ErrorKind::Unsupported, &errors);
        let name = error
            .message()
            .strip_prefix("failed to legalize operation '")
            .and_then(|rest| rest.split_once('\''));
        match name {
            Some((name, _)) => error!(Unsupported, "there is no lowering for this form of the op")
                .in_operation(name)
                .at(error.location().map(str::to_owned))
                .with_diagnostics(error.diagnostics().to_vec()),
            None => error,
        }
    })
}

/// Inlines calls and drops signedness, where the module has either.
fn normalize(module: &Module) -> Result<()> {
    let operations = ir::descendants(module.as_operation());
    let has = |name| operations.iter().any(|&operation| ir::name_of(operation) == name);
    let values = operations
        .iter()
        .flat_map(|&operation| ir::operands(operation).chain(ir::results(operation).map(Value::from)));
    let steps = [
        (has("arith.constant"), "func.func(tosa-arith-const-to-tosa-const)"),
        (calls::has_any(module)?, passes::INLINING),
        (
            values.into_iter().any(|value| element_of(value).is_ok_and(ElementType::is_unsigned)),
            "func.func(tosa-convert-integer-type-to-signless)",
        ),
    ];
    steps.into_iter().filter(|(needed, _)| *needed).try_for_each(|(_, pipeline)| run(module, pipeline))
}

fn prepare(editor: &Editor) -> Result<()> {
    fold_shapes(editor)?;
    rewrites::correct(editor)?;
    variables::lower(editor)?;
    hide_operands_from_folders(editor)?;
    rewrites::control_flow::lower(editor)
}

/// No pass lowers `dim` or shape arithmetic.
fn fold_shapes(editor: &Editor) -> Result<()> {
    for operation in editor.operations().iter().map(ops::TosaOperationRef::as_operation) {
        let cursor = Cursor::before(editor, operation);
        if cursor.is_at_shape_operation()
            && !cursor.fold_shape().map_err(|error| ir::blame(operation, error))?
        {
            let error = error!(
                Unsupported,
                "there is no lowering for a shape that is unknown until the function runs"
            );
            return Err(ir::blame(operation, error));
        }
    }
    Ok(())
}

fn tosa_to_linalg(module: &Module) -> Result<()> {
    // After `tosa-to-linalg`, `tosa-to-scf` fails on scatter.
    run(module, "func.func(tosa-to-scf,tosa-to-linalg-named,tosa-to-linalg)")?;
    start_extrema_at_infinity(module);
    run(module, "func.func(tosa-to-tensor,tosa-to-arith{include-apply-rescale=true},canonicalize)")?;
    refuse_leftovers(module, |name| !name.starts_with("tosa."))
}

fn linalg_to_llvm(module: &mut Module) -> Result<()> {
    // No `cse` before bufferization: it would merge reads of a buffer across writes to it.
    run(
        module,
        concat!(
            "convert-elementwise-to-linalg,linalg-fuse-elementwise-ops,",
            "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops ",
            "function-boundary-type-conversion=identity-layout-map},",
            "canonicalize,buffer-deallocation-pipeline,convert-bufferization-to-memref,",
            "func.func(optimize-allocation-liveness)",
        ),
    )?;
    copy_with_loops(&Editor::trusting(module))?;
    run(
        module,
        concat!(
            "convert-linalg-to-loops,expand-strided-metadata,lower-affine,math-extend-to-supported-types,",
            "canonicalize,cse,convert-scf-to-cf,convert-vector-to-llvm,convert-math-to-llvm,convert-math-to-libm,",
            "finalize-memref-to-llvm,convert-to-llvm,reconcile-unrealized-casts"
        ),
    )?;
    refuse_leftovers(module, |name| name.starts_with("llvm."))
}

/// MLIR tries an op's folder before its lowering, and several of TOSA's change the result:
/// `inf * 0` becomes 0, `-(-x)` loses its saturation, and a product of i8 constants wraps.
/// They cannot see through a cast that changes nothing, which `canonicalize` removes afterwards.
fn hide_operands_from_folders(editor: &Editor) -> Result<()> {
    for operation in editor.operations().iter().map(ops::TosaOperationRef::as_operation) {
        let Some(definition) = ops::definition(ir::name_of(operation)) else { continue };
        let cursor = Cursor::before(editor, operation);
        let operands: Vec<_> = ir::operands(operation).collect();
        for (index, (operand, (name, _))) in operands.into_iter().zip(definition.operands).enumerate() {
            if name.starts_with("input") && !name.ends_with("_zp") {
                let cast =
                    edit::tensor_cast(cursor.context(), cursor.location(), operand, ir::type_of(operand))?;
                cursor.set_operand(index, cursor.insert(cast)?)?;
            }
        }
    }
    Ok(())
}

fn refuse_leftovers(module: &Module, is_lowered: fn(&str) -> bool) -> Result<()> {
    // The last is the most telling: those before it are often only its constants.
    match ir::descendants(module.as_operation())
        .into_iter()
        .rfind(|&operation| !is_lowered(ir::name_of(operation)))
    {
        Some(leftover) => {
            Err(ir::blame(leftover, error!(Unsupported, "there is no lowering for this form of the op")))
        }
        None => Ok(()),
    }
}

/// MLIR starts a maximum at the lowest finite number, so that of all `-inf` would be `-3.4e38`.
/// The user's own constants are still `tosa.const` here.
fn start_extrema_at_infinity(module: &Module) {
    let cache = Cache::of_operation(module.as_operation());
    let largest = [f64::MAX, f32::MAX.into(), half::f16::MAX.into(), half::bf16::MAX.into()];
    for operation in ir::descendants(module.as_operation()) {
        if ir::name_of(operation) == "arith.constant"
            && let Some(attribute) = ir::attribute(operation, "value")
            && let Some(value) = f64::from_attribute(attribute).filter(|value| largest.contains(&value.abs()))
            && ir::results(operation)
                .flat_map(|result| ir::users(result.into()))
                .all(|user| matches!(ir::name_of(user), "linalg.fill" | "tensor.yield"))
        {
            creation::set_attribute(
                operation,
                "value",
                FloatAttribute::new(cache.context(), attribute.r#type(), f64::INFINITY.copysign(value))
                    .into(),
            );
        }
    }
}

/// A strided `memref.copy` would call `memrefCopy` in a shared library.
fn copy_with_loops(editor: &Editor) -> Result<()> {
    for copy in ir::descendants(editor.module().as_operation())
        .into_iter()
        .filter(|&operation| ir::name_of(operation) == "memref.copy")
    {
        let operands: Vec<_> = ir::operands(copy).collect();
        let (source, target) = (ir::type_of(operands[0]), ir::type_of(operands[1]));
        let text = format!("linalg.copy ins(%arg0 : {source}) outs(%arg1 : {target})");
        Cursor::before(editor, copy).splice(&operands, None, &text, None)?;
        editor.bury(copy);
    }
    Ok(())
}
