//! A module that is ready to run.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use melior::ir::Module;

use super::globals::Storage;
use super::lowering::rewrites::variables;
use super::program::Program;
use super::signature::Signature;
use super::{Array, support};
use crate::error::error;
use crate::mlir::function;
use crate::types::TensorType;
use crate::{Result, verify, write_bytecode};

/// How many sets of input shapes a function keeps code for.
const KEPT_SHAPES: usize = 8;

/// Compiled code for the public functions of a module. It borrows neither the module nor its context.
///
/// A function with dynamic sizes is compiled for each set of input shapes on its first run with
/// them, so every shape rule is checked with real sizes. The last 8 sets are kept.
pub struct Executable {
    functions: Vec<Function>,
    /// The module as bytecode, while some function may still need compiling.
    source: Vec<u8>,
    variables: Vec<Storage>,
    /// Runs share the variables, so they take turns if there are any.
    turn: Mutex<()>,
}

struct Function {
    signature: Signature,
    /// The most recently used comes first.
    programs: Mutex<VecDeque<(Vec<TensorType>, Arc<Program>)>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Executable {
    /// Verifies and compiles `module`, which is left as it was.
    ///
    /// An op with no lowering is an [`Unsupported`](crate::ErrorKind::Unsupported) error that
    /// names it and its location.
    pub fn compile(module: &Module) -> Result<Self> {
        verify(module)?;
        support::check(module)?;
        let functions = function::public(module.as_operation())
            .map(|function| Ok(Function { signature: Signature::of(function)?, programs: Mutex::default() }));
        let mut executable = Self {
            functions: functions.collect::<Result<_>>()?,
            source: Vec::new(),
            variables: variables::initial_values(module)?
                .iter()
                .map(Storage::variable)
                .collect::<Result<_>>()?,
            turn: Mutex::default(),
        };
        write_bytecode(module, &mut executable.source)?;
        let mut finished = true;
        for function in &executable.functions {
            match function.signature.static_inputs() {
                Some(inputs) => drop(executable.program(function, inputs)?),
                None => finished = false,
            }
        }
        if finished {
            executable.source = Vec::new();
        }
        Ok(executable)
    }

    /// Returns the types that a function takes.
    pub fn input_types(&self, name: &str) -> Result<&[TensorType]> {
        Ok(&self.function(name)?.signature.inputs)
    }

    /// Runs a function. Variables keep their values from one run to the next.
    ///
    /// A division by zero, or an index or shift out of range, is a
    /// [`Runtime`](crate::ErrorKind::Runtime) error.
    pub fn run(&self, name: &str, inputs: &[Array]) -> Result<Vec<Array>> {
        let function = self.function(name)?;
        let program = self.program(function, function.signature.accept(inputs)?)?;
        let _turn = (!self.variables.is_empty()).then(|| lock(&self.turn));
        let outputs = program.run(&inputs.iter().map(|input| &input.0).collect::<Vec<_>>())?;
        let outputs = outputs.into_iter().zip(&function.signature.unsigned_outputs);
        Ok(outputs
            .map(|(output, &marked)| {
                Array(if marked { output.reinterpreted(output.element_type().unsigned()) } else { output })
            })
            .collect())
    }

    fn function(&self, name: &str) -> Result<&Function> {
        self.functions.iter().find(|function| function.signature.name == name).ok_or_else(|| {
            error!(NotFound, "there is no public function `{name}`; the module has {:?}", self.names())
        })
    }

    fn names(&self) -> Vec<&str> {
        self.functions.iter().map(|function| function.signature.name.as_str()).collect()
    }

    fn program(&self, function: &Function, inputs: Vec<TensorType>) -> Result<Arc<Program>> {
        let mut programs = lock(&function.programs);
        let known = programs
            .iter()
            .position(|(types, _)| *types == inputs)
            .and_then(|position| programs.remove(position));
        let program = match known {
            Some((_, program)) => program,
            None => {
                Arc::new(Program::compile(&self.source, &function.signature.name, &inputs, &self.variables)?)
            }
        };
        programs.push_front((inputs, program.clone()));
        programs.truncate(KEPT_SHAPES);
        Ok(program)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Executable").field("functions", &self.names()).finish_non_exhaustive()
    }
}
