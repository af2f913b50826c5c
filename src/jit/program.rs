//! One function, compiled for one set of input shapes.

use std::hint::black_box;
use std::sync::LazyLock;

use melior::Context;
use melior::ir::attribute::{ArrayAttribute, StringAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Module, OperationRef, Type};

use super::engine::{ENTRY, Engine};
use super::globals::{self, Storage};
use super::lowering::rewriter::{Declared, Rewriter, memref, tensor_type};
use super::lowering::rewrites::{self, guards, variables};
use super::{kernels, lowering, specialize};
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::mlir::{creation, edit, function, ir, serial};
use crate::types::TensorType;
use crate::{Constant, ElementType, Error, Result};

pub struct Program {
    engine: Engine,
    /// The error for each check in the code.
    faults: Vec<Error>,
}

impl Program {
    pub fn compile(bytecode: &[u8], name: &str, inputs: &[TensorType], state: &[Storage]) -> Result<Self> {
        static HOST: LazyLock<kernels::Host> = LazyLock::new(kernels::Host::detect);
        // A context never frees its attributes, so each compilation has its own.
        let context = Context::new_with_threading(false);
        let cache = Cache::of(&context);
        let module = serial::parse(&cache, bytecode)?;
        lowering::normalize(&module)?;
        let entry = isolate(&context, &module, name)?;
        specialize::function(&cache, entry, inputs)?;
        let outputs =
            ir::operands(function::terminator(entry)).map(tensor_type).collect::<Result<Vec<_>>>()?;
        check_memory(entry)?;

        rewrites::correct(&module)?;
        let faults = guards::insert(&module)?;
        let names = variables::lower(&module, variables::Home::Host)?;
        pass_buffers(&cache, entry)?;
        kernels::substitute(&module, &HOST)?;
        let mut globals = globals::hoist_constants(&module)?;
        globals.extend(names.into_iter().zip(state.iter().cloned()));

        lowering::tosa_to_linalg(&module)?;
        lowering::linalg_to_llvm(&module, lowering::Allocator::Pool)?;
        Ok(Self { engine: Engine::new(&module, inputs.to_vec(), outputs, globals)?, faults })
    }

    pub fn run(&self, inputs: &[&Constant]) -> Result<Vec<Constant>> {
        let buffers = self.engine.call(inputs)?.map_err(|check| self.faults[check as usize].clone())?;
        let outputs = buffers.into_iter().zip(&self.engine.outputs).map(|(mut bytes, r#type)| {
            // LLVM leaves the bits beyond an element's width undefined.
            match r#type.element_type() {
                ElementType::Bool => bytes.as_mut().iter_mut().for_each(|byte| *byte &= 1),
                ElementType::I4 => {
                    bytes.as_mut().iter_mut().for_each(|byte| *byte = ((*byte << 4) as i8 >> 4) as u8)
                }
                ElementType::I48 => bytemuck::cast_slice_mut(bytes.as_mut())
                    .iter_mut()
                    .for_each(|value: &mut i64| *value = *value << 16 >> 16),
                _ => {}
            }
            Constant::from_bytes(r#type.element_type(), r#type.shape().unwrap_or_default(), bytes)
        });
        outputs.collect()
    }
}

/// Leaves `name` as the module's only function, under the entry's name.
fn isolate<'c, 'a>(context: &'c Context, module: &'a Module<'c>, name: &str) -> Result<OperationRef<'c, 'a>> {
    let (wanted, others): (Vec<_>, _) =
        function::all(module.as_operation()).partition(|&function| function::name(function) == name);
    others.into_iter().for_each(edit::erase);
    let entry = wanted[0];
    if let Some(call) =
        ir::descendants(entry).into_iter().find(|&operation| ir::name_of(operation) == "func.call")
    {
        return Err(ir::blame(call, error!(Unsupported, "there is no lowering for a recursive call")));
    }
    for attribute in entry.attributes().map(|(name, _)| name).collect::<Vec<_>>() {
        if let Ok(name) = attribute.as_string_ref().as_str()
            && name != "function_type"
        {
            creation::remove_attribute(entry, name);
        }
    }
    creation::set_attribute(entry, "sym_name", StringAttribute::new(context, ENTRY).into());
    // Otherwise LLVM compiles it twice: once more inside the engine's wrapper.
    creation::set_attribute(
        entry,
        "passthrough",
        ArrayAttribute::new(context, &[StringAttribute::new(context, "noinline").into()]).into(),
    );
    Ok(entry)
}

/// Compiled code cannot survive a failed allocation, so the largest one is tried here.
fn check_memory(entry: OperationRef) -> Result<()> {
    const SURELY_AVAILABLE: usize = 1 << 28;
    for operation in ir::descendants(entry) {
        for r#type in ir::results(operation).filter_map(|result| tensor_type(result.into()).ok()) {
            let bytes = r#type.byte_size();
            // Through `black_box`, because an allocation that is never used may be left out.
            let mut trial = Vec::<u8>::new();
            if bytes >= SURELY_AVAILABLE && black_box(&mut trial).try_reserve_exact(bytes).is_err() {
                return Err(ir::blame(operation, error!(Limit, "there is no memory for {type}")));
            }
        }
    }
    Ok(())
}

/// Makes the function read from and write to buffers that the host owns.
fn pass_buffers<'c>(cache: &Cache<'c>, entry: OperationRef<'c, '_>) -> Result<()> {
    let (body, terminator, mut declared) =
        (function::body(entry), function::terminator(entry), Declared::new());
    let buffer_type = |r#type: &TensorType| {
        Type::parse(cache.context(), &memref(r#type)).expect("a plain memref type parses")
    };
    let end = Rewriter::before(cache, terminator);
    let inputs: Vec<_> = ir::arguments(body).collect();
    for result in ir::operands(terminator) {
        let r#type = tensor_type(result)?;
        let buffer = body.add_argument(buffer_type(&r#type), end.location());
        let text = format!(
            "bufferization.materialize_in_destination %arg0 in writable %arg1 : ({type}, {}) -> ()",
            memref(&r#type)
        );
        end.splice(&[result, buffer], None, &text, ("", &mut declared))?;
    }
    edit::set_operands(terminator, &[]);
    let start = Rewriter::before(cache, ir::operations(body).next().unwrap_or(terminator));
    for input in inputs {
        let r#type = tensor_type(input)?;
        edit::set_type(input, buffer_type(&r#type));
        let text =
            format!("%result = bufferization.to_tensor %arg0 restrict : {} to {type}", memref(&r#type));
        let tensor = start
            .splice(&[input], Some(&r#type), &text, ("", &mut declared))?
            .expect("the snippet has a result");
        edit::wrap_uses(input, tensor);
    }
    function::update_type(cache.context(), entry);
    Ok(())
}
