//! Emits ops in front of an op that is being replaced.

use std::collections::HashSet;

use melior::Context;
use melior::ir::{Location, Operation, OperationRef, Value};

use crate::checked::constant_attribute;
use crate::edit::Editor;
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::mlir::{edit, ir, serial};
use crate::ops::*;
use crate::types::sizes::Sizes;
use crate::types::{DYNAMIC, TensorType};
use crate::{Constant, ElementType, Result};

/// The module-level ops that snippets have added, by their text.
pub type Declared = HashSet<String>;

pub fn tensor_type(value: Value) -> Result<TensorType> {
    ir::type_of(value).try_into()
}

pub fn shape_of(value: Value) -> Result<Sizes> {
    tensor_type(value)?
        .shape()
        .map(Sizes::from_slice)
        .ok_or_else(|| error!(Unsupported, "there is no lowering for an unranked tensor"))
}

pub fn element_of(value: Value) -> Result<ElementType> {
    Ok(tensor_type(value)?.element_type())
}

pub fn memref(r#type: &TensorType) -> String {
    r#type.to_string().replacen("tensor", "memref", 1)
}

/// The value of a zero point, which `support` has found to be a constant.
pub fn zero_point(value: Value) -> Result<i64> {
    let values = constant_attribute(value)
        .ok_or_else(|| error!(Unsupported, "there is no lowering for a zero point that is not a constant"))?;
    Ok(Constant::from_attribute(values)?.integers().map_or(0, |values| values[0]))
}

pub struct Rewriter<'c, 'a> {
    pub editor: &'a Editor<'c, 'a>,
    pub anchor: OperationRef<'c, 'a>,
}

/// Adds an op through its builder: `emit!(rewriter, AddOperation.input_1(x).input_2(y))`.
macro_rules! emit {
    ($rewriter:expr, $operation:ident $(.$setter:ident($($argument:expr),*))*) => {
        $crate::ops::$operation::builder($rewriter.context(), $rewriter.location())$(.$setter($($argument),*))*
            .try_build()
            .and_then(|operation| $rewriter.insert(operation))
    };
}

pub(super) use emit;

impl<'c: 'a, 'a> Rewriter<'c, 'a> {
    pub fn before(editor: &'a Editor<'c, 'a>, anchor: OperationRef<'c, 'a>) -> Self {
        Self { editor, anchor }
    }

    pub fn context(&self) -> &'c Context {
        self.editor.context()
    }

    pub fn location(&self) -> Location<'c> {
        ir::location(self.anchor)
    }

    pub fn insert(&self, operation: impl Into<Operation<'c>>) -> Result<Value<'c, 'a>> {
        Ok(ir::results(self.editor.insert_before(self.anchor, operation)?)
            .next()
            .expect("the op has a result")
            .into())
    }

    pub fn result(&self) -> Value<'c, 'a> {
        ir::results(self.anchor).next().expect("the op has a result").into()
    }

    /// Erases the anchor in favour of `value`.
    pub fn replace(self, value: Value<'c, 'a>) -> Result<()> {
        self.editor.replace(self.anchor, &[value])
    }

    pub fn set_operand(&self, index: usize, value: Value<'c, 'a>) -> Result<()> {
        self.editor.splice_operands(self.anchor, index..index + 1, &[value])
    }

    pub fn constant(&self, constant: &Constant) -> Result<Value<'c, 'a>> {
        self.insert(ConstOperation::from_constant(self.context(), self.location(), constant)?)
    }

    /// One element, in a tensor of this rank.
    pub fn scalar(&self, element: ElementType, rank: usize, value: i64) -> Result<Value<'c, 'a>> {
        self.constant(&Constant::from_integers(element, &vec![1; rank], &[value])?)
    }

    pub fn shape(&self, sizes: &[i64]) -> Result<Value<'c, 'a>> {
        let sizes: Sizes = sizes.iter().map(|&size| if size == DYNAMIC { -1 } else { size }).collect();
        self.insert(ConstShapeOperation::from_slice(self.context(), self.location(), &sizes)?)
    }

    pub fn reshape(&self, input: Value<'c, 'a>, shape: &[i64]) -> Result<Value<'c, 'a>> {
        if shape_of(input)?[..] == *shape {
            Ok(input)
        } else {
            emit!(self, ReshapeOperation.input_1(input).shape(self.shape(shape)?))
        }
    }

    pub fn transpose(&self, input: Value<'c, 'a>, order: &[i32]) -> Result<Value<'c, 'a>> {
        emit!(self, TransposeOperation.input_1(input).with_perms(order))
    }

    pub fn pad(&self, input: Value<'c, 'a>, padding: &[i64], value: i64) -> Result<Value<'c, 'a>> {
        if padding.iter().all(|&pad| pad == 0) {
            return Ok(input);
        }
        emit!(
            self,
            PadOperation.input_1(input).padding(self.shape(padding)?).pad_const(self.scalar(
                element_of(input)?,
                1,
                value
            )?)
        )
    }

    pub fn cast(&self, input: Value<'c, 'a>, element: ElementType) -> Result<Value<'c, 'a>> {
        if element_of(input)? == element {
            Ok(input)
        } else {
            emit!(self, CastOperation.input(input).result_element_type(element))
        }
    }

    /// Inserts ops of other dialects, written as text from sizes and types alone.
    ///
    /// `body` sees `arguments` as `%arg0`, `%arg1`, ..., and defines `%result` if there is a result
    /// type. `declaration` is the module-level op that it refers to, if any; each is added once.
    pub fn splice(
        &self,
        arguments: &[Value<'c, 'a>],
        result: Option<&TensorType>,
        body: &str,
        (declaration, declared): (&str, &mut Declared),
    ) -> Result<Option<Value<'c, 'a>>> {
        let parameters: Vec<_> = arguments
            .iter()
            .enumerate()
            .map(|(index, &value)| format!("%arg{index}: {}", ir::type_of(value)))
            .collect();
        let (arrow, returned) =
            result.map(|result| (format!("-> {result}"), format!("%result : {result}"))).unwrap_or_default();
        let text = format!(
            "func.func @snippet({}) {arrow} {{\n{body}\nreturn {returned}\n}}\n{declaration}",
            parameters.join(", ")
        );
        let snippet = serial::parse(&Cache::of_operation(self.anchor), text.as_bytes())?;
        ir::descendants(snippet.as_operation())
            .into_iter()
            .for_each(|operation| edit::set_location(operation, self.location()));

        let mut top = ir::operations(snippet.body());
        let function = top.next().expect("the snippet has a function");
        if declared.insert(declaration.to_owned()) {
            let outermost = ir::ancestors(self.anchor).filter(|&outer| ir::parent(outer).is_some()).last();
            top.for_each(|added| edit::move_before(outermost.unwrap_or(self.anchor), added));
        }
        Ok(self.editor.inline(self.anchor, function, arguments).pop())
    }
}
