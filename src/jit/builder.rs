//! How an executable uses the machine.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use melior::ir::Module;
use melior_tosa_kernels::Instructions;

use super::runtime::Machine;
use super::{Array, Executable, custom};
use crate::Result;
use crate::error::ensure;

/// The vector instructions that kernels use.
///
/// Floats can differ in their last bits between [`Baseline`](Self::Baseline) and the others, which
/// fuse each multiplication with its addition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// What the build's target guarantees, such as SSE2 or NEON.
    Baseline,
    /// AVX2 and FMA.
    Avx2,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
}

impl InstructionSet {
    /// Returns the sets that this CPU has, with the fastest last.
    pub fn available() -> Vec<Self> {
        [Self::Baseline, Self::Avx2, Self::Avx512]
            .into_iter()
            .filter(|set| set.instructions().is_available())
            .collect()
    }

    fn instructions(self) -> Instructions {
        match self {
            Self::Baseline => Instructions::Baseline,
            Self::Avx2 => Instructions::Avx2,
            Self::Avx512 => Instructions::Avx512,
        }
    }
}

/// Options for an [`Executable`], from [`Executable::builder`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ExecutableBuilder {
    threads: Option<usize>,
    instruction_set: Option<InstructionSet>,
    customs: custom::Functions,
}

impl ExecutableBuilder {
    /// Sets the most threads that one run uses, the caller's included. Results are the same bits for
    /// any number. The default is one for each core that the process may use, and no run has over 1024.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Sets the instructions to use. The default is the fastest that this CPU has.
    pub fn instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set: Some(instruction_set), ..self }
    }

    /// Runs each `tosa.custom` of this domain and name through `function`, which gets the op's
    /// `implementation_attrs` and its inputs. The sizes of the op's results must be known.
    /// Runs of a module with variables take turns, so the function must not run that same executable.
    ///
    /// ```
    /// use melior_tosa::jit::{Array, Executable};
    ///
    /// let context = melior_tosa::context();
    /// let module = melior_tosa::read_module(&context, br#"
    ///     func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
    ///       %y = tosa.custom %x {domain_name = "mine", operator_name = "sort", implementation_attrs = ""}
    ///         : (tensor<3xi32>) -> tensor<3xi32>
    ///       return %y : tensor<3xi32>
    ///     }"#)?;
    /// let builder = Executable::builder().custom("mine", "sort", |_, inputs| {
    ///     let mut values = inputs[0].as_slice::<i32>()?.to_vec();
    ///     values.sort();
    ///     Ok(vec![Array::new(inputs[0].shape(), values)?])
    /// });
    /// let outputs = builder.compile(&module)?.run("main", &[Array::new(&[3], vec![3, 1, 2])?])?;
    /// assert_eq!(outputs[0].as_slice::<i32>()?, [1, 2, 3]);
    /// # Ok::<(), melior_tosa::Error>(())
    /// ```
    pub fn custom(
        mut self,
        domain: &str,
        name: &str,
        function: impl Fn(&str, &[Array]) -> Result<Vec<Array>> + Send + Sync + 'static,
    ) -> Self {
        self.customs.insert(domain, name, Arc::new(function));
        self
    }

    /// Does what [`Executable::compile`] does, with these options.
    pub fn compile(&self, module: &Module) -> Result<Executable> {
        const MAX_THREADS: usize = 1024;
        let available = InstructionSet::available();
        let set = self.instruction_set.unwrap_or(available[available.len() - 1]);
        ensure!(kind = Unsupported, available.contains(&set), "this CPU has {available:?}, and not {set:?}");
        let threads = self.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get));
        ensure!(threads > 0, "a run needs at least 1 thread");
        Executable::new(
            module,
            Machine::new(set.instructions(), threads.min(MAX_THREADS)),
            self.customs.clone(),
        )
    }
}
