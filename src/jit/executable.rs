//! A module that is ready to run.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use melior::ir::Module;

use super::plan::{Given, Plan};
use super::program::{self, Program};
use super::runtime::{Machine, Validated, Workspace};
use super::{Array, ExecutableBuilder, custom, inputs, weights};
use crate::check::runnable;
use crate::constant::AlignedBytes;
use crate::types::TensorType;
use crate::types::signature::no_such_function;
use crate::{Constant, Port, Result, Signature, verify};

/// How many sets of input shapes a function keeps a plan for.
const KEPT_SHAPES: usize = 8;

/// The public functions of a module, ready to run. It borrows neither the module nor its context.
///
/// A function with dynamic sizes is planned for each set of input shapes on its first run with
/// them, so every shape rule is checked with real sizes. All plans share one copy of the weights.
pub struct Executable {
    machine: Machine,
    /// Never changed, so a panic cannot leave it broken.
    program: std::panic::AssertUnwindSafe<Program>,
    functions: Vec<Function>,
    has_branches: bool,
    /// Runs share the variables, so they take turns if there are any.
    variables: Mutex<Vec<AlignedBytes>>,
    /// Left by runs that have ended.
    workspaces: Mutex<Vec<Workspace>>,
}

struct Function {
    signature: Signature,
    input_types: Vec<TensorType>,
    /// The most recently used comes first.
    plans: Mutex<VecDeque<(Vec<Given>, Arc<Validated>)>>,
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
        Self::builder().compile(module)
    }

    /// Starts a choice of threads and instructions.
    ///
    /// ```
    /// # let context = melior_tosa::context();
    /// # let module = melior_tosa::read_module(&context, b"func.func @main() { return }")?;
    /// let executable = melior_tosa::jit::Executable::builder().threads(2).compile(&module)?;
    /// assert!(executable.run("main", &[])?.is_empty());
    /// # Ok::<(), melior_tosa::Error>(())
    /// ```
    pub fn builder() -> ExecutableBuilder {
        ExecutableBuilder::default()
    }

    pub(super) fn new(module: &Module, machine: Machine, customs: custom::Functions) -> Result<Self> {
        verify(module)?;
        runnable::check(module, &|domain, name| customs.get(domain, name).is_some())?;
        let function = |signature: Signature| Function {
            input_types: signature.inputs().iter().map(|port| port.tensor_type().clone()).collect(),
            signature,
            plans: Mutex::default(),
        };
        let functions = Signature::all(module)?.into_iter().map(function).collect();
        let (mut program, constants) = program::import(module)?;
        program.customs = customs;
        weights::store(&mut program, &constants, machine)?;
        let variables = program
            .variables
            .iter()
            .map(|variable| AlignedBytes::copy_of(variable.initial.expanded()?.stored()));
        let executable = Self {
            machine,
            functions,
            has_branches: program.operations.iter().any(|operation| operation.name == "cond_if"),
            variables: Mutex::new(variables.collect::<Result<_>>()?),
            program: std::panic::AssertUnwindSafe(program),
            workspaces: Mutex::default(),
        };
        let mut workspace = Workspace::default();
        for (index, function) in executable.functions.iter().enumerate() {
            if let Some(inputs) = inputs::if_static(&function.input_types) {
                workspace
                    .reserve(&*executable.plan(index, inputs.into_iter().map(Given::Tensor).collect())?)?;
            }
        }
        lock(&executable.workspaces).push(workspace);
        Ok(executable)
    }

    /// Returns the types that a function takes.
    pub fn input_types(&self, name: &str) -> Result<&[TensorType]> {
        Ok(&self.functions[self.position(name)?].input_types)
    }

    /// Runs a function. Variables keep their values from one run to the next.
    ///
    /// A division by zero, or an index or shift out of range, is a
    /// [`Runtime`](crate::ErrorKind::Runtime) error. Too little memory is a
    /// [`Limit`](crate::ErrorKind::Limit) error, before anything has run.
    pub fn run(&self, name: &str, inputs: &[Array]) -> Result<Vec<Array>> {
        self.run_cancellable(name, inputs, &AtomicBool::new(false))
    }

    /// Like [`run`](Self::run), but ends with a [`Cancelled`](crate::ErrorKind::Cancelled) error once
    /// `cancel` is true, which another thread may set. The op that is running is finished first, and
    /// variables keep what has been written to them.
    pub fn run_cancellable(&self, name: &str, inputs: &[Array], cancel: &AtomicBool) -> Result<Vec<Array>> {
        let index = self.position(name)?;
        let signature = &self.functions[index].signature;
        let types = inputs::accept(signature, inputs)?;
        // With dynamic sizes, two branches can differ in theirs, and only one of them may fit the inputs.
        let is_decided_by_flags =
            self.has_branches && inputs::if_static(&self.functions[index].input_types).is_none();
        let given = types.into_iter().zip(inputs).map(|(r#type, array)| match array.as_slice::<bool>() {
            Ok(&[flag]) if is_decided_by_flags => Given::Flag(r#type, flag),
            _ => Given::Tensor(r#type),
        });
        let plan = self.plan(index, given.collect())?;
        let inputs: Vec<_> = inputs.iter().map(|input| input.0.stored()).collect();
        let mut turn = (!self.program.variables.is_empty()).then(|| lock(&self.variables));
        let variables = turn.as_mut().map_or(&mut [][..], |variables| variables);
        let mut workspace = lock(&self.workspaces).pop().unwrap_or_default();
        let outputs = self.machine.run(&plan, &inputs, variables, &mut workspace, cancel);
        lock(&self.workspaces).push(workspace);
        let as_marked = |(output, port): (Constant, &Port)| match port.tensor_type().element_type() {
            element if element.is_unsigned() => Array(output.reinterpreted(element)),
            _ => Array(output),
        };
        Ok(outputs?.into_iter().zip(signature.outputs()).map(as_marked).collect())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.functions.iter().map(|function| function.signature.name())
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.names()
            .position(|own| own == name)
            .ok_or_else(|| no_such_function(name, self.names().map(str::to_owned)))
    }

    fn plan(&self, function: usize, inputs: Vec<Given>) -> Result<Arc<Validated>> {
        let plans = &self.functions[function].plans;
        let known = lock(plans).iter().find(|(types, _)| *types == inputs).map(|(_, plan)| plan.clone());
        // Planned without the lock, so that other threads' runs go on.
        let plan = match known {
            Some(plan) => plan,
            None => Arc::new(
                Plan::new(&self.program, &self.program.functions[function], &inputs, self.machine.threads)?
                    .try_into()?,
            ),
        };
        let mut plans = lock(plans);
        plans.retain(|(types, _)| *types != inputs);
        plans.push_front((inputs, plan.clone()));
        plans.truncate(KEPT_SHAPES);
        Ok(plan)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Executable")
            .field("functions", &self.names().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
