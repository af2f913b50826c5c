//! How the library's own passes add ops.

use melior::Context;
use melior::ir::{Location, Operation, OperationRef, Value};

use super::Editor;
use crate::check::{self, known_values};
use crate::mlir::{edit, ir};
use crate::ops::{ConstOperation, ConstShapeOperation};
use crate::types::sizes::{self, Sizes};
use crate::types::{DYNAMIC, ShapeType};
use crate::{Constant, Result};

/// Adds ops before one anchor, at its location.
#[derive(Clone, Copy)]
pub struct Cursor<'c, 'e> {
    pub editor: &'e Editor<'c, 'e>,
    pub anchor: OperationRef<'c, 'e>,
}

/// Adds an op through its builder: `add!(cursor, AddOperation.input_1(x).input_2(y))`.
macro_rules! add {
    ($cursor:expr, $operation:ident $(.$setter:ident($($argument:expr),*))*) => {
        $crate::ops::$operation::builder($cursor.context(), $cursor.location())$(.$setter($($argument),*))*
            .try_build()
            .and_then(|operation| $cursor.insert(operation))
    };
}

pub(crate) use add;

impl<'c: 'e, 'e> Cursor<'c, 'e> {
    pub fn before(editor: &'e Editor<'c, 'e>, anchor: OperationRef<'c, 'e>) -> Self {
        Self { editor, anchor }
    }

    pub fn context(self) -> &'c Context {
        self.editor.context()
    }

    pub fn location(self) -> Location<'c> {
        ir::location(self.anchor)
    }

    pub fn insert(self, operation: impl Into<Operation<'c>>) -> Result<Value<'c, 'e>> {
        // The builder has checked the op, and a pass's module is verified at its end.
        Ok(ir::first_result(edit::insert_before(self.editor.own(self.anchor)?, operation)))
    }

    pub fn result(self) -> Value<'c, 'e> {
        ir::first_result(self.anchor)
    }

    /// Erases the anchor in favour of `value`.
    pub fn replace(self, value: Value<'c, 'e>) -> Result<()> {
        self.editor.replace(self.anchor, &[value])
    }

    pub fn set_operand(self, index: usize, value: Value<'c, 'e>) -> Result<()> {
        self.editor.splice_operands(self.anchor, index..index + 1, &[value])
    }

    pub fn constant(self, constant: &Constant) -> Result<Value<'c, 'e>> {
        self.insert(ConstOperation::from_constant(self.context(), self.location(), constant)?)
    }

    pub fn shape(self, sizes: &[i64]) -> Result<Value<'c, 'e>> {
        let sizes: Sizes = sizes.iter().map(|&size| if size == DYNAMIC { -1 } else { size }).collect();
        self.insert(ConstShapeOperation::from_slice(self.context(), self.location(), &sizes)?)
    }

    /// Whether the anchor computes a shape from operands.
    pub fn is_at_shape_operation(self) -> bool {
        let is_shape = |result: Value| ShapeType::try_from(ir::type_of(result)).is_ok();
        ir::operands(self.anchor).len() > 0 && ir::results(self.anchor).map(Value::from).any(is_shape)
    }

    /// Replaces a shape op by a `const_shape` if its values are known, and tells whether they are.
    pub fn fold_shape(self) -> Result<bool> {
        let values = known_values(&self.editor.cache, self.result())?;
        let Some(values) = values.filter(|values| sizes::is_static(values)) else { return Ok(false) };
        if check::computes_sizes(self.anchor) {
            check::refuse_negative_sizes(&values)?;
        }
        self.replace(self.shape(&values)?)?;
        Ok(true)
    }
}
