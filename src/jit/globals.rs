//! Weights and variables, kept in host memory. As LLVM globals they would dominate compile time.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use melior::ir::{Module, Value};

use super::lowering::rewriter::{Declared, Rewriter, memref, tensor_type};
use crate::checked::{constant_attribute, known_values};
use crate::mlir::cache::Cache;
use crate::mlir::{edit, ir};
use crate::ops::TosaOperationRef;
use crate::types::sizes;
use crate::{Constant, ElementType, Result};

/// Up to this many elements, a constant is better off where LLVM can see it.
const LARGEST_INLINE: usize = 16;

/// How many ops deep a constant is evaluated.
const MAX_DEPTH: usize = 16;

#[derive(Clone)]
pub enum Storage {
    Constant(Constant),
    Variable(Arc<[AtomicU64]>),
}

impl Storage {
    pub fn variable(initial: &Constant) -> Result<Self> {
        let initial = initial.expanded()?;
        let words = initial
            .stored()
            .chunks(8)
            .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        let words: Arc<[_]> = words.map(AtomicU64::new).collect();
        Ok(Self::Variable(words))
    }

    pub fn address(&self) -> *mut c_void {
        match self {
            Self::Constant(constant) => constant.stored().as_ptr().cast_mut().cast(),
            Self::Variable(words) => words.as_ptr().cast_mut().cast(),
        }
    }
}

/// Evaluates the ops that only rearrange or widen constants, so that weights are packed once, and
/// turns each large result into an external global.
pub fn hoist_constants(module: &Module) -> Result<Vec<(String, Storage)>> {
    let cache = Cache::of_operation(module.as_operation());
    let (mut globals, mut declared) = (Vec::new(), Declared::new());
    // From the end, so that only the last value of a chain is evaluated and kept.
    for operation in ir::descendants(module.as_operation()).into_iter().rev() {
        let Some(result) = ir::results(operation).next().map(Value::from) else { continue };
        if TosaOperationRef::new(operation).is_none() {
            continue;
        }
        if edit::is_unused(operation) && ir::regions(operation).len() == 0 {
            edit::erase(operation);
            continue;
        }
        // The stock lowering of `rescale` reads its multipliers itself.
        let read_by_a_pass = ir::users(result).any(|user| ir::name_of(user) == "tosa.rescale");
        let Some(constant) = evaluate(&cache, result, MAX_DEPTH)? else { continue };
        if read_by_a_pass || constant.is_splat() || constant.count() <= LARGEST_INLINE {
            continue;
        }
        let (name, r#type) = (format!("__tosa_weight_{}", globals.len()), tensor_type(result)?);
        let buffer = memref(&r#type);
        let rewriter = Rewriter::before(&cache, operation);
        let body = format!(
            "%buffer = memref.get_global @{name} : {buffer}
             %result = bufferization.to_tensor %buffer restrict : {buffer} to {type}"
        );
        let declaration = format!("memref.global constant @{name} : {buffer}");
        let global = rewriter.splice(&[], Some(&r#type), &body, (&declaration, &mut declared))?;
        rewriter.replace(global.expect("the snippet has a result"));
        globals.push((name, Storage::Constant(constant.expanded()?.into_owned())));
    }
    Ok(globals)
}

fn evaluate<'c>(cache: &Cache<'c>, value: Value<'c, '_>, depth: usize) -> Result<Option<Constant>> {
    use TosaOperationRef::*;
    if let Some(values) = constant_attribute(value) {
        return Constant::from_attribute(values).map(Some);
    }
    let view = ir::defining_operation(value).and_then(TosaOperationRef::new).filter(|_| depth > 0);
    let Some(view @ (Reshape(_) | Identity(_) | Transpose(_) | Reverse(_) | Pad(_) | Cast(_) | Sub(_))) =
        view
    else {
        return Ok(None);
    };
    let (operands, result): (Vec<_>, _) = (ir::operands(view.as_operation()).collect(), tensor_type(value)?);
    let last = || evaluate(cache, operands[operands.len() - 1], 0);
    let Some(input) = evaluate(cache, operands[0], depth - 1)? else { return Ok(None) };
    let (from, to) = (input.element_type(), result.element_type());
    Ok(match view {
        Transpose(view) => {
            let order: Vec<_> = view.properties()?.perms.iter().map(|&axis| axis as usize).collect();
            Some(input.transposed(&order)?)
        }
        Reverse(view) => Some(input.reversed(view.properties()?.axis as usize)?),
        Pad(_) => match (known_values(cache, operands[1])?, last()?) {
            (Some(padding), Some(value)) if sizes::is_static(&padding) => {
                Some(input.padded(&padding, &value)?)
            }
            _ => None,
        },
        Cast(_)
            if from != ElementType::Bool && from.is_float() == to.is_float() && from.bits() < to.bits() =>
        {
            Some(input.converted(to)?)
        }
        Cast(_) => None,
        Sub(_) => match (
            last()?.filter(|zero| zero.count() == 1).and_then(|zero| zero.integers()),
            input.integers(),
        ) {
            (Some(zero), Some(values)) => Some(Constant::from_integers(
                to,
                input.shape(),
                &values.iter().map(|value| value.wrapping_sub(zero[0])).collect::<Vec<_>>(),
            )?),
            _ => None,
        },
        _ => Some(input.reshaped(result.shape().unwrap_or_default())),
    })
}
