//! Folds the ops that compute shapes.

use melior::ir::{OperationRef, Value};

use super::rewriter::Rewriter;
use crate::Result;
use crate::checked::known_values;
use crate::edit::Editor;
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::mlir::ir;
use crate::types::{ShapeType, sizes};

/// No pass lowers `dim` or shape arithmetic, so one whose values are known becomes a `const_shape`.
pub fn fold_shape<'c, 'a>(editor: &'a Editor<'c, 'a>, operation: OperationRef<'c, 'a>) -> Result<()> {
    let is_shape = |result: &Value| ShapeType::try_from(ir::type_of(*result)).is_ok();
    if ir::operands(operation).len() > 0
        && let Some(result) = ir::results(operation).next().map(Value::from).filter(is_shape)
    {
        let values =
            known_values(&Cache::of_operation(operation), result)?.filter(|values| sizes::is_static(values));
        let unknown = || {
            ir::blame(
                operation,
                error!(
                    Unsupported,
                    "there is no lowering for a shape that is unknown until the function runs"
                ),
            )
        };
        let rewriter = Rewriter::before(editor, operation);
        let folded = rewriter.shape(&values.ok_or_else(unknown)?)?;
        rewriter.replace(folded)?;
    }
    Ok(())
}
