//! The ops that rewrites add, and what they ask of values.

use melior::ir::Value;

use crate::edit::{Cursor, add};
use crate::error::error;
use crate::mlir::cache::Cache;
use crate::mlir::{edit, ir, serial};
use crate::types::TensorType;
use crate::types::sizes::Sizes;
use crate::{Constant, ElementType, Result};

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

/// A module-level op that a snippet refers to.
pub struct Declaration<'t> {
    pub text: &'t str,
    /// Whether the module does not have it yet.
    pub is_new: bool,
}

impl<'c: 'a, 'a> Cursor<'c, 'a> {
    /// One element, in a tensor of this rank.
    pub fn scalar(self, element: ElementType, rank: usize, value: i64) -> Result<Value<'c, 'a>> {
        self.constant(&Constant::from_integers(element, &vec![1; rank], &[value])?)
    }

    pub fn reshape(self, input: Value<'c, 'a>, shape: &[i64]) -> Result<Value<'c, 'a>> {
        if shape_of(input)?[..] == *shape {
            Ok(input)
        } else {
            add!(self, ReshapeOperation.input_1(input).shape(self.shape(shape)?))
        }
    }

    pub fn transpose(self, input: Value<'c, 'a>, order: &[i32]) -> Result<Value<'c, 'a>> {
        add!(self, TransposeOperation.input_1(input).with_perms(order))
    }

    pub fn pad(self, input: Value<'c, 'a>, padding: &[i64], value: i64) -> Result<Value<'c, 'a>> {
        if padding.iter().all(|&pad| pad == 0) {
            return Ok(input);
        }
        add!(
            self,
            PadOperation.input_1(input).padding(self.shape(padding)?).pad_const(self.scalar(
                element_of(input)?,
                1,
                value
            )?)
        )
    }

    pub fn cast(self, input: Value<'c, 'a>, element: ElementType) -> Result<Value<'c, 'a>> {
        if element_of(input)? == element {
            Ok(input)
        } else {
            add!(self, CastOperation.input(input).result_element_type(element))
        }
    }

    /// Inserts ops of other dialects, written as text from sizes and types alone.
    ///
    /// `body` sees `arguments` as `%arg0`, `%arg1`, ..., and defines `%result` if there is a result
    /// type.
    pub fn splice(
        self,
        arguments: &[Value<'c, 'a>],
        result: Option<&TensorType>,
        body: &str,
        declaration: Option<Declaration>,
    ) -> Result<Option<Value<'c, 'a>>> {
        let parameters: Vec<_> = arguments
            .iter()
            .enumerate()
            .map(|(index, &value)| format!("%arg{index}: {}", ir::type_of(value)))
            .collect();
        let (arrow, returned) =
            result.map(|result| (format!("-> {result}"), format!("%result : {result}"))).unwrap_or_default();
        let text = format!(
            "func.func @snippet({}) {arrow} {{\n{body}\nreturn {returned}\n}}\n{}",
            parameters.join(", "),
            declaration.as_ref().map_or("", |own| own.text)
        );
        let snippet = serial::parse_unverified(&Cache::of_operation(self.anchor), text.as_bytes())?;
        ir::descendants(snippet.as_operation())
            .into_iter()
            .for_each(|operation| edit::set_location(operation, self.location()));

        let mut top = ir::operations(snippet.body());
        let function = top.next().expect("the snippet has a function");
        if declaration.is_some_and(|own| own.is_new) {
            let outermost = ir::ancestors(self.anchor).filter(|&outer| ir::parent(outer).is_some()).last();
            top.for_each(|added| edit::move_before(outermost.unwrap_or(self.anchor), added));
        }
        Ok(edit::inline(self.anchor, function, arguments).pop())
    }
}
