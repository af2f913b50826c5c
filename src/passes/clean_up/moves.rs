//! Runs of `reshape`s and `transpose`s, judged by where they put each element.

use melior::ir::{OperationRef, Value};

use super::{given, integers, made_by, only_user, operand, reshaped, static_shape};
use crate::Result;
use crate::edit::Cursor;
use crate::mlir::ir;

pub struct Moves<'c, 'e> {
    pub source: Value<'c, 'e>,
    pub result: Value<'c, 'e>,
    /// From the last `transpose` to the first: the size of each axis of its result, and its stride in the input.
    transposes: Vec<Vec<(i64, i64)>>,
}

pub fn is_move(operation: &OperationRef) -> bool {
    matches!(ir::name_of(*operation), "tosa.reshape" | "tosa.transpose")
        && static_shape(operand(*operation, 0)).is_some()
        && static_shape(ir::first_result(*operation)).is_some()
}

impl<'c: 'e, 'e> Moves<'c, 'e> {
    /// All that lead to a value. None if there is no `transpose` among them.
    pub fn before(result: Value<'c, 'e>) -> Option<Self> {
        let (mut source, mut transposes) = (result, Vec::new());
        while let Some(operation) = ir::defining_operation(source).filter(is_move) {
            source = operand(operation, 0);
            let shape = static_shape(source)?;
            let axis = |axis: i64| (shape[axis as usize], shape[axis as usize + 1..].iter().product());
            let axes: Vec<_> = integers(operation, "perms").into_iter().map(axis).collect();
            transposes.extend((!axes.is_empty()).then_some(axes));
        }
        (!transposes.is_empty()).then_some(Self { source, result, transposes })
    }

    /// All that follow a value, as far as each has one user.
    pub fn after(source: Value<'c, 'e>) -> Option<Self> {
        let mut result = source;
        while let Some(operation) = only_user(result).filter(is_move) {
            result = ir::first_result(operation);
        }
        Self::before(result)
    }

    /// Where in the source an element of the result is.
    pub fn origin(&self, position: i64) -> i64 {
        self.transposes.iter().fold(position, |mut rest, axes| {
            let mut origin = 0;
            for (size, stride) in axes.iter().rev() {
                (origin, rest) = (origin + rest % size * stride, rest / size);
            }
            origin
        })
    }
}

pub fn skip_reshapes(cursor: Cursor) -> Result<Option<()>> {
    let input = operand(cursor.anchor, 0);
    let source = made_by(input, "tosa.reshape").map_or(input, |inner| operand(inner, 0));
    let shape = given!(static_shape(source).and(static_shape(cursor.result())));
    if ir::type_of(source) == ir::type_of(cursor.result()) {
        return cursor.replace(source).map(Some);
    }
    given!((source != input).then_some(()));
    cursor.replace(reshaped(cursor, source, &shape)?).map(Some)
}
