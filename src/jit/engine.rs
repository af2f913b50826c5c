//! MLIR's execution engine, and the calling convention of the code in it.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Mutex, PoisonError};

use melior::ir::Module;
use mlir_sys::*;

use super::globals::Storage;
use super::pool::{self, Pool};
use crate::constant::Aligned;
use crate::error::{ensure, error};
use crate::mlir::cache::Cache;
use crate::mlir::{diagnostics, string};
use crate::types::{TensorType, sizes};
use crate::{Constant, Result};

/// The one function that the host calls. It takes a memref for each input, then each output.
pub const ENTRY: &str = "__tosa_entry";

/// Compiled code calls this with the number of a check, and whether the check held.
pub const REPORT: &str = "__tosa_report";

thread_local! {
    static FIRST_FAULT: Cell<Option<u32>> = const { Cell::new(None) };
}

extern "C" fn report(check: u32, held: u32) {
    if held == 0 && FIRST_FAULT.get().is_none() {
        FIRST_FAULT.set(Some(check));
    }
}

/// LLVM calls this where the CPU cannot round to bf16, and expects the bits in a float register.
extern "C" fn round_to_bf16(value: f32) -> f32 {
    f32::from_bits(half::bf16::from_f32(value).to_bits().into())
}

pub struct Engine {
    raw: MlirExecutionEngine,
    entry: Option<unsafe extern "C" fn(*mut *mut c_void)>,
    inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
    /// What the code's external globals point to.
    globals: Vec<(String, Storage)>,
    /// One for each run that has been under way at once.
    pools: Mutex<Vec<Pool>>,
}

// SAFETY: compiled code keeps no state but its globals. Constants are only read, and
// `Executable` lets one run at a time at its variables.
unsafe impl Send for Engine {}
// SAFETY: as for `Send`.
unsafe impl Sync for Engine {}

impl Engine {
    /// `module` is in the LLVM dialect, and its entry takes these static types.
    pub fn new(
        module: &Module,
        inputs: Vec<TensorType>,
        outputs: Vec<TensorType>,
        globals: Vec<(String, Storage)>,
    ) -> Result<Self> {
        const OPTIMIZATION_LEVEL: i32 = 2;
        let cache = Cache::of_operation(module.as_operation());
        // SAFETY: the engine copies what it needs from the module; a failure is null.
        let (raw, errors) = diagnostics::capture(&cache, || unsafe {
            mlirRegisterAllLLVMTranslations(cache.context().to_raw());
            mlirExecutionEngineCreate(module.to_raw(), OPTIMIZATION_LEVEL, 0, std::ptr::null(), false, false)
        });
        if raw.ptr.is_null() {
            return Err(diagnostics::to_error(crate::ErrorKind::Unsupported, &errors));
        }
        let mut engine = Self { raw, entry: None, inputs, outputs, globals, pools: Mutex::default() };
        let functions = [
            (REPORT, report as *mut c_void),
            ("__truncsfbf2", round_to_bf16 as *mut c_void),
            ("_mlir_memref_to_llvm_alloc", pool::allocate as *mut c_void),
            ("_mlir_memref_to_llvm_free", pool::release as *mut c_void),
        ];
        let globals = engine.globals.iter().map(|(name, storage)| (name.as_str(), storage.address()));
        // SAFETY: the engine owns the globals for as long as the code lives. The packed form of a
        // function has the signature of `entry`, and a missing one is null, which is `None`.
        unsafe {
            for (name, address) in functions.into_iter().chain(globals) {
                mlirExecutionEngineRegisterSymbol(raw, string::to_raw(name), address);
            }
            let entry = mlirExecutionEngineLookupPacked(raw, string::to_raw(ENTRY));
            engine.entry =
                std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(*mut *mut c_void)>>(entry);
        }
        ensure!(kind = Unsupported, engine.entry.is_some(), "LLVM could not link the compiled code");
        Ok(engine)
    }

    /// Returns the bytes of each output, or the number of the first check that failed.
    pub fn call(&self, inputs: &[&Constant]) -> Result<Result<Vec<Aligned>, u32>> {
        let mut outputs = self
            .outputs
            .iter()
            .map(|r#type| Aligned::zeroed(r#type.byte_size()))
            .collect::<Result<Vec<_>>>()?;
        let inputs: Vec<_> = inputs.iter().map(|input| input.stored()).collect();
        ensure!(
            inputs.iter().map(|input| input.len()).eq(self.inputs.iter().map(TensorType::byte_size)),
            "the inputs do not fit the compiled function"
        );

        let addresses = inputs
            .iter()
            .map(|input| input.as_ptr())
            .chain(outputs.iter_mut().map(|output| output.as_mut().as_mut_ptr().cast_const()));
        let mut words = Vec::new();
        for (address, r#type) in addresses.zip(self.inputs.iter().chain(&self.outputs)) {
            // A memref is passed as two pointers, an offset, its sizes and its strides.
            let (address, shape) = (address.expose_provenance() as i64, r#type.shape().unwrap_or_default());
            words.extend([address, address, 0].iter().chain(shape).chain(&sizes::strides(shape)));
        }
        let mut arguments: Vec<*mut c_void> =
            words.iter_mut().map(|word: &mut i64| (&raw mut *word).cast()).collect();
        let entry = self.entry.ok_or_else(|| error!(Unsupported, "there is no compiled code"))?;
        FIRST_FAULT.set(None);
        let pools = || self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let pool = pools().pop().unwrap_or_default();
        // SAFETY: each buffer has the size that the code was compiled for. The code only reads its
        // inputs, and every shape, index and divisor in it has been checked or is guarded.
        let pool = pool.serve(|| unsafe { entry(arguments.as_mut_ptr()) });
        pools().push(pool);
        Ok(FIRST_FAULT.take().map_or(Ok(outputs), Err))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: the engine is destroyed once, and no call is running.
        unsafe { mlirExecutionEngineDestroy(self.raw) }
    }
}
