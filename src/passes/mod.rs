//! The library's own changes to whole modules, made with an [`Editor`].

pub mod exact;
pub mod specialize;

use melior::ir::{Operation, OperationRef, Value};

use crate::edit::Editor;
use crate::mlir::ir;
use crate::ops::{ConstOperation, ConstShapeOperation};
use crate::{Constant, Result};

/// Adds ops before one anchor, at its location.
#[derive(Clone, Copy)]
struct Cursor<'c, 'e, 'm> {
    editor: &'e Editor<'c, 'm>,
    anchor: OperationRef<'c, 'e>,
}

/// Adds an op through its builder: `add!(cursor, AddOperation.input_1(x).input_2(y))`.
macro_rules! add {
    ($cursor:expr, $operation:ident $(.$setter:ident($($argument:expr),*))*) => {
        $crate::ops::$operation::builder($cursor.editor.context(), $crate::mlir::ir::location($cursor.anchor))
            $(.$setter($($argument),*))*
            .try_build()
            .and_then(|operation| $cursor.add(operation))
    };
}

use add;

impl<'c, 'e> Cursor<'c, 'e, '_> {
    fn add(self, operation: impl Into<Operation<'c>>) -> Result<Value<'c, 'e>> {
        Ok(result_of(self.editor.insert_before(self.anchor, operation)?))
    }

    fn constant(self, constant: &Constant) -> Result<Value<'c, 'e>> {
        self.add(ConstOperation::from_constant(self.editor.context(), ir::location(self.anchor), constant)?)
    }

    fn shape(self, values: &[i64]) -> Result<Value<'c, 'e>> {
        self.add(ConstShapeOperation::from_slice(self.editor.context(), ir::location(self.anchor), values)?)
    }
}

fn result_of<'c, 'e>(operation: OperationRef<'c, 'e>) -> Value<'c, 'e> {
    ir::results(operation).next().expect("the op has a result").into()
}
