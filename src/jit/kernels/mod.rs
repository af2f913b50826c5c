//! Vectorized kernels for the ops where time goes, in place of MLIR's scalar loops.
//!
//! Each kernel is a function in the `vector` dialect for exact sizes. Padding and weight packing
//! stay TOSA ops in front of it, which `globals` evaluates once where they are constant.

mod code;
mod contraction;
mod epilogue;
mod gemm;
mod window;

use std::collections::HashMap;

use melior::ir::{Module, OperationRef, Value};

use crate::jit::lowering::rewriter::{Declared, Rewriter, element_of, memref, tensor_type};
use crate::mlir::cache::Cache;
use crate::mlir::{edit, ir};
use crate::ops::TosaOperationRef;
use crate::types::{TensorType, sizes};
use crate::{ElementType, Result};
use code::Code;
use epilogue::Epilogue;

/// The vector registers of this CPU.
pub struct Host {
    bytes: i64,
    registers: i64,
}

impl Host {
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        let (bytes, registers) = match (is_x86_feature_detected!("avx512f"), is_x86_feature_detected!("avx"))
        {
            (true, _) => (64, 32),
            (_, true) => (32, 16),
            _ => (16, 16),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let (bytes, registers) = (16, 32);
        Self { bytes, registers }
    }

    fn lanes(&self, element: ElementType) -> i64 {
        self.bytes / element.width() as i64
    }
}

/// A kernel's body, which reads `%in0`, `%in1`, ... and writes `%out`, all as flat memrefs.
struct Kernel<'c, 'a> {
    inputs: Vec<Value<'c, 'a>>,
    epilogue: Epilogue<'c, 'a>,
    body: Code,
}

/// The type that sums and products of `result`'s op are kept in.
fn accumulator(result: Value) -> Result<Option<ElementType>> {
    Ok(match element_of(result)? {
        ElementType::I48 => Some(ElementType::I64),
        element @ (ElementType::F32 | ElementType::F64 | ElementType::I32) => Some(element),
        _ => None,
    })
}

pub fn substitute(module: &Module, host: &Host) -> Result<()> {
    let cache = Cache::of_operation(module.as_operation());
    let (mut names, mut declared) = (HashMap::new(), Declared::new());
    // Collected first: an epilogue erases the ops that it takes over, and none of those is here.
    let candidates: Vec<_> = ir::descendants(module.as_operation())
        .into_iter()
        .filter_map(TosaOperationRef::new)
        .filter(is_candidate)
        .collect();
    for view in candidates {
        let rewriter = Rewriter::before(&cache, view.as_operation());
        let kernel = match view {
            TosaOperationRef::Conv2D(_) | TosaOperationRef::Conv3D(_) => {
                contraction::convolution(&rewriter, host)
            }
            TosaOperationRef::MatMul(matmul) => contraction::matmul(&rewriter, matmul, host),
            _ => window::kernel(&rewriter, view, host),
        };
        if let Some(kernel) = kernel.map_err(|error| ir::blame(view.as_operation(), error))? {
            call(&cache, view.as_operation(), kernel, &mut names, &mut declared)?;
        }
    }
    Ok(())
}

fn is_candidate(view: &TosaOperationRef) -> bool {
    use TosaOperationRef::*;
    matches!(view, Conv2D(_) | Conv3D(_) | MatMul(_) | DepthwiseConv2D(_) | MaxPool2d(_) | AvgPool2d(_))
}

/// Replaces `operation` and its epilogue by a call. Equal kernels are compiled once.
fn call<'c: 'a, 'a>(
    cache: &'a Cache<'c>,
    operation: OperationRef<'c, 'a>,
    kernel: Kernel<'c, 'a>,
    names: &mut HashMap<String, usize>,
    declared: &mut Declared,
) -> Result<()> {
    let Kernel { mut inputs, epilogue, body } = kernel;
    let rewriter = Rewriter::before(cache, epilogue.absorbed.last().copied().unwrap_or(operation));
    let wanted = tensor_type(rewriter.result())?;
    let output = wanted.with_element_type(epilogue.element);
    let mut labels: Vec<_> = (0..inputs.len()).map(|index| format!("in{index}")).collect();
    labels
        .extend((0..epilogue.operands.len()).map(|index| format!("extra{index}")).chain(["out".to_owned()]));
    inputs.extend(epilogue.operands);
    let types: Vec<TensorType> =
        inputs.iter().map(|&input| tensor_type(input)).chain([Ok(output.clone())]).collect::<Result<_>>()?;

    let (mut parameters, mut flattened) = (Vec::new(), String::new());
    for (label, r#type) in labels.iter().zip(&types) {
        let (count, buffer) = (sizes::product(r#type.shape().unwrap_or_default()), memref(r#type));
        parameters.push(format!("%{label}_shaped: {buffer}"));
        flattened += &format!(
            "%{label}_size = arith.constant {count} : index
             %{label} = memref.reinterpret_cast %{label}_shaped
                 to offset: [0], sizes: [%{label}_size], strides: [1]
                 : {buffer} to memref<?x{}>\n",
            r#type.element_type(),
        );
    }
    let definition = format!(
        "({}) attributes {{passthrough = [\"noinline\"]}} {{\n{flattened}{body}return\n}}",
        parameters.join(", ")
    );
    let count = names.len();
    let name = format!("@__tosa_kernel_{}", names.entry(definition.clone()).or_insert(count));

    // A result that only leaves the function is written straight to the host's buffer.
    let users: Vec<_> = ir::users(rewriter.result()).collect();
    let export = users
        .first()
        .copied()
        .filter(|&user| users.len() == 1 && ir::name_of(user) == "bufferization.materialize_in_destination");
    let direct = export
        .and_then(|export| ir::operands(export).nth(1))
        .filter(|&buffer| ir::defining_operation(buffer).is_none() && output == wanted);

    let mut text = String::new();
    for (index, r#type) in types[..inputs.len()].iter().enumerate() {
        text += &format!(
            "%buffer{index} = bufferization.to_buffer %arg{index} read_only : {type} to {}\n",
            memref(r#type)
        );
    }
    let (buffer, out) =
        (memref(&output), if direct.is_some() { format!("%arg{}", inputs.len()) } else { "%out".to_owned() });
    if direct.is_none() {
        text += &format!("%out = memref.alloc() {{alignment = 64}} : {buffer}\n");
    }
    let arguments: String = (0..inputs.len()).map(|index| format!("%buffer{index}, ")).collect();
    text += &format!(
        "func.call {name}({arguments}{out}) : ({}) -> ()
         %result = bufferization.to_tensor {out} restrict : {buffer} to {output}",
        types.iter().map(memref).collect::<Vec<_>>().join(", "),
    );
    inputs.extend(direct);
    let result = rewriter.splice(
        &inputs,
        Some(&output),
        &text,
        (&format!("func.func private {name}{definition}"), declared),
    )?;
    export.filter(|_| direct.is_some()).into_iter().for_each(edit::erase);
    edit::replace_uses(
        rewriter.result(),
        rewriter.cast(result.expect("the snippet has a result"), wanted.element_type())?,
    );
    epilogue.absorbed.into_iter().rev().chain([operation]).for_each(edit::erase);
    Ok(())
}
