//! Fixing the dynamic sizes of a module.

use melior::ir::{Module, OperationRef, Value};

use super::int64::{self, Narrowing};
use super::{calls, unroll};
use crate::check::{constant_attribute, known_values};
use crate::edit::{Conflict, Cursor, Editor, add};
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::{diagnostics, edit, function, ir, passes, types};
use crate::ops::{ReshapeOperationRef, SliceOperationRef, TosaOperationRef};
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, TensorType};
use crate::{Constant, ErrorKind, Port, Result, Signature, verify};

/// Returns a copy of `module` in which these sizes of its inputs are fixed.
///
/// A size goes by its name, or by `INPUT:AXIS`, where `INPUT` is a name or a position. Once all
/// [dynamic sizes](Signature::dynamic_sizes) are given, every type is static, no shape op is left,
/// and no `reshape` or `slice` has a -1. A size may be 0 where the empty tensors that it leads to
/// are only joined to others, as an empty cache is. Calls are inlined, and dead ops, dead branches and
/// private functions are removed, so an empty list of sizes only tidies a module. Inside a function, int64
/// values that the given sizes prove to fit become int32, and a loop of at most 32 passes and no weights is unrolled.
///
/// ```
/// use melior_tosa::{ElementType, Graph, Signature, sizes};
///
/// let context = melior_tosa::context();
/// let graph = Graph::new(&context, "main");
/// let x = graph.symbolic_input("x", ElementType::F32, &sizes!["batch", "length", 4])?;
/// let module = graph.to_module(&[&x.flatten(1)?])?;
///
/// let fixed = melior_tosa::specialize(&module, &[("batch", 2), ("x:1", 3)])?;
/// assert_eq!(Signature::of(&fixed, "main")?.outputs()[0].tensor_type().to_string(), "tensor<2x12xf32>");
/// # Ok::<(), melior_tosa::Error>(())
/// ```
pub fn specialize<'c>(module: &Module<'c>, sizes: &[(&str, i64)]) -> Result<Module<'c>> {
    verify(module)?;
    let mut copy = edit::clone_module(module.as_operation());
    if calls::has_any(module)? {
        passes::inline_calls(copy.as_operation())
            .map_err(|errors| diagnostics::to_error(ErrorKind::Verification, &errors))?;
    }
    let editor = Editor::trusting(&mut copy);
    unroll::known_branches(&editor)?;
    fix_inputs(&editor, sizes)?;
    editor.infer_and_visit(Conflict::Refuse, &|anchor| simplify(Cursor::before(&editor, anchor)))?;
    if !sizes.is_empty() {
        unroll::short_loops(&editor)?;
    }
    editor.remove_dead();
    // What was computed from an open size may now be proven to fit 32 bits.
    for function in function::public(editor.module().as_operation()).filter(|_| !sizes.is_empty()) {
        int64::narrow(&editor, function, Narrowing::WhereProven, false)?;
    }
    for operation in editor.operations().iter().map(TosaOperationRef::as_operation) {
        if ir::operands(operation).chain(ir::results(operation).map(Value::from)).any(is_empty) {
            return Err(ir::blame(
                operation,
                error!(Unsupported, "these sizes leave the op an empty tensor, and TOSA has none"),
            ));
        }
    }
    drop(editor);
    verify(&copy)?;
    Ok(copy)
}

fn fix_inputs(editor: &Editor, sizes: &[(&str, i64)]) -> Result<()> {
    let cache = Cache::of_operation(editor.module().as_operation());
    let mut unused = sizes.to_vec();
    let mut known = Vec::new();
    for function in function::public(editor.module().as_operation()) {
        let signature = Signature::of_function(function)?;
        known.extend(signature.dynamic_sizes());
        let inputs = signature.inputs();
        // One axis of a name stands for all the others.
        let mut sizes = sizes.to_vec();
        for (index, input) in inputs.iter().enumerate() {
            for axis in 0..input.tensor_type().shape().map_or(0, <[_]>::len) {
                let by_place = sizes.iter().filter(|(name, _)| axis_called(name, index, input) == Some(axis));
                let by_name: Vec<_> =
                    by_place.filter_map(|&(_, size)| Some((input.size_name(axis)?, size))).collect();
                sizes.extend(by_name);
            }
        }
        let mut shapes = Vec::new();
        for (index, input) in inputs.iter().enumerate() {
            shapes.push(fixed_shape(index, input, &sizes, &mut unused)?);
        }
        signature.check_size_names(shapes.iter().map(|shape| shape.as_deref().unwrap_or_default()))?;
        for (argument, shape) in ir::arguments(function::only_block(function)?).zip(shapes) {
            let (element, _) = types::split_tensor(ir::type_of(argument)).expect("a port is a tensor");
            editor.narrow(
                argument,
                types::tensor_like(&cache, None, element, shape.as_deref()),
                Conflict::Refuse,
            )?;
        }
    }
    match unused.first() {
        Some((name, _)) => {
            Err(error!(NotFound, "{name:?} is not one of the module's dynamic sizes, {known:?}"))
        }
        None => Ok(()),
    }
}

/// The axis of this input that `name` gives as `INPUT:AXIS`.
fn axis_called(name: &str, index: usize, input: &Port) -> Option<usize> {
    let (label, axis) = name.rsplit_once(':')?;
    (input.name() == Some(label) || label == index.to_string()).then(|| axis.parse().ok())?
}

/// An unranked input gets as many axes as are given.
fn fixed_shape(
    index: usize,
    input: &Port,
    sizes: &[(&str, i64)],
    unused: &mut Vec<(&str, i64)>,
) -> Result<Option<Sizes>> {
    let last = sizes.iter().filter_map(|(name, _)| axis_called(name, index, input)).max();
    let ranked =
        last.filter(|&last| last < crate::limits::MAX_RANK).map(|last| Sizes::from_elem(DYNAMIC, last + 1));
    let Some(mut shape) = input.tensor_type().shape().map(Sizes::from_slice).or(ranked) else {
        return Ok(None);
    };
    for (axis, own) in shape.iter_mut().enumerate() {
        for &(name, size) in sizes {
            if input.size_name(axis) == Some(name) || axis_called(name, index, input) == Some(axis) {
                ensure!(size >= 0, "{name:?} is {size}, and cannot be negative");
                *own = sizes::unify(*own, size)
                    .ok_or_else(|| error!(Invalid, "{name:?} cannot be both {own} and {size}"))?;
                unused.retain(|&(other, _)| other != name);
            }
        }
    }
    sizes::check(&shape)?;
    Ok(Some(shape))
}

fn static_shape(value: Value) -> Option<Sizes> {
    types::split_tensor(ir::type_of(value))?.1.filter(|shape| sizes::is_static(shape))
}

fn is_empty(value: Value) -> bool {
    types::split_tensor(ir::type_of(value))
        .and_then(|(_, shape)| shape)
        .is_some_and(|shape| shape.contains(&0))
}

fn simplify(cursor: Cursor) -> Result<()> {
    let Cursor { editor, anchor } = cursor;
    let cache = Cache::of_operation(anchor);
    let operands: Vec<_> = ir::operands(anchor).collect();
    if operands.is_empty() || ir::results(anchor).len() != 1 {
        return Ok(());
    }
    if cursor.is_at_shape_operation() {
        return cursor.fold_shape().map(drop);
    }
    let result = cursor.result();
    let Some(shape) = static_shape(result).filter(|shape| !shape.contains(&0)) else { return Ok(()) };
    let is_spelt_out = |operand: usize| {
        Ok::<_, crate::Error>(
            is_empty(operands[0]) || known_values(&cache, operands[operand])?.as_ref() == Some(&shape),
        )
    };
    let keeps_type = ir::type_of(operands[0]) == ir::type_of(result);
    match ir::name_of(anchor) {
        "tensor.cast" | "tosa.reshape" | "tosa.slice" | "tosa.tile" | "tosa.pad" if keeps_type => {
            editor.replace(anchor, &operands[..1])
        }
        _ if let Some(reshape) = ReshapeOperationRef::new(anchor)
            && !is_spelt_out(1)? =>
        {
            reshape.set_shape(editor, cursor.shape(&shape)?)
        }
        _ if let Some(slice) = SliceOperationRef::new(anchor)
            && !is_spelt_out(2)? =>
        {
            slice.set_size(editor, cursor.shape(&shape)?)
        }
        "tosa.concat" if operands.iter().copied().any(is_empty) => drop_empty_parts(cursor, operands),
        "tosa.tile" | "tosa.reduce_sum" => fold_splat(cursor, operands[0], &shape),
        _ => Ok(()),
    }
}

fn drop_empty_parts<'c, 'e>(cursor: Cursor<'c, 'e>, mut parts: Vec<Value<'c, 'e>>) -> Result<()> {
    parts.retain(|&part| !is_empty(part));
    let axis = ir::attribute(cursor.anchor, "axis").expect("a verified concat has an axis");
    let joined =
        if let [only] = parts[..] { only } else { add!(cursor, ConcatOperation.input_1(&parts).axis(axis))? };
    cursor.replace(joined)
}

/// A size as a value is the sum of a tiled 1, which can now be a number.
fn fold_splat(cursor: Cursor, input: Value, shape: &[i64]) -> Result<()> {
    let Some(values) = constant_attribute(input).filter(|&values| Constant::is_splat_attribute(values))
    else {
        return Ok(());
    };
    let constant = Constant::from_attribute(values)?;
    let element = constant.element_type();
    if !TensorType::try_from(ir::type_of(input)).is_ok_and(|own| own.element_type() == element)
        || element != crate::ElementType::I32
    {
        return Ok(());
    }
    let value = constant.element_at(0).integers().map_or(0, |values| values[0]);
    let terms = if is_sum(cursor.anchor) { constant.count() as i64 / sizes::product(shape) } else { 1 };
    let folded = cursor.constant(&Constant::from_integers(element, shape, &[value.wrapping_mul(terms)])?)?;
    cursor.replace(folded)
}

fn is_sum(operation: OperationRef) -> bool {
    matches!(TosaOperationRef::new(operation), Some(TosaOperationRef::ReduceSum(_)))
}
