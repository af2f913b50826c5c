//! Running MLIR's passes.

use melior::ir::{TypeLike, Value};

use super::Editor;
use crate::error::ensure;
use crate::mlir::{diagnostics, edit, everything, ir, passes};
use crate::{ErrorKind, Result, verify};

impl Editor<'_, '_> {
    /// Runs MLIR's passes, written as `mlir-opt` takes them inside `builtin.module(..)`, such as
    /// `func.func(canonicalize),cse`. The module must [`verify`](crate::verify()).
    ///
    /// An error has MLIR's diagnostics, and leaves the module as it was. No handle lasts beyond the call.
    pub fn run_pipeline(&mut self, pipeline: &str) -> Result<()> {
        verify(self.module)?;
        let values = ir::descendants(self.module.as_operation())
            .into_iter()
            .flat_map(|operation| ir::operands(operation).chain(ir::results(operation).map(Value::from)));
        let has_unranked = values.map(ir::type_of).any(|own| own.is_unranked_tensor());
        ensure!(
            kind = Unsupported,
            !has_unranked || !["tosa-", "canonicalize"].iter().any(|name| pipeline.contains(name)),
            "MLIR's TOSA passes and patterns can crash on unranked tensors; \
             `infer_types` or `specialize` gives them ranks"
        );
        everything::register_all_dialects_and_passes(self.context());
        let copy = edit::clone_module(self.module.as_operation());
        passes::run(copy.as_operation(), pipeline)
            .map_err(|errors| diagnostics::to_error(ErrorKind::Verification, &errors))?;
        self.exchange(copy);
        Ok(())
    }
}
