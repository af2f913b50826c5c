//! The core behind every builder of a body: its fields so far, and their way into the block.

use melior::ir::{self as mlir, OperationRef};

use super::body::{self, Body, Value};
use super::operand::{Literal, Operand, Source};
use crate::error::{ensure, error};
use crate::mlir::ownership::Owned;
use crate::mlir::{diagnostics, edit, ir};
use crate::ops::definition::Definition;
use crate::ops::draft::Draft;
use crate::types::TensorType;
use crate::{Constant, ElementType, Error, Result};

pub struct Pending<'c, 'b> {
    pub draft: Draft<'c>,
    pub equalizes_ranks: bool,
    pub(super) body: Body<'c, 'b>,
    /// Apart, so that the usual op needs no allocation.
    pub(super) rare: Option<Box<Rare>>,
}

#[derive(Default)]
pub(super) struct Rare {
    /// The operands that are Rust values, by their position. Their types depend on the other fields.
    literals: Vec<(usize, Literal)>,
    /// The first failure of a setter, which `append` reports.
    error: Option<Error>,
}

/// The ops that an op needs before it. They reach the block only if the op does.
#[derive(Default)]
pub(super) struct Helpers<'c>(pub Vec<Owned<'c>>);

impl<'c, 'b> Pending<'c, 'b> {
    #[inline]
    #[track_caller]
    pub fn new(body: Body<'c, 'b>, definition: &'static Definition) -> Self {
        let draft = Draft::new(definition, body.context(), body.location());
        Self { draft, equalizes_ranks: false, body, rare: None }
    }

    #[inline]
    pub fn operand(&mut self, index: usize, operand: Operand<'c, 'b>) {
        if self.rare.is_some() {
            self.forget_literal(index);
        }
        match operand.0 {
            Source::Value(value) => self.draft.operand(index, value.raw()),
            Source::Literal(literal) => self.literal(index, literal),
        }
    }

    pub fn shape(&mut self, index: usize, operand: Operand<'c, 'b>) {
        let source = match operand.0 {
            Source::Literal(Literal::Numbers(sizes)) => Source::Literal(Literal::Shape(sizes)),
            other => other,
        };
        self.operand(index, Operand(source));
    }

    pub fn scales(&mut self, scales: &[f64]) {
        (1..=2).for_each(|index| self.literal(index, Literal::Scales(scales.to_vec())));
    }

    fn literal(&mut self, index: usize, literal: Literal) {
        self.rare.get_or_insert_default().literals.push((index, literal));
    }

    /// A field with a default can be set again.
    fn forget_literal(&mut self, index: usize) {
        self.rare.iter_mut().for_each(|rare| rare.literals.retain(|(own, _)| *own != index));
    }

    pub fn operands(&mut self, index: usize, values: &[Value<'c, 'b>]) {
        self.draft.operands(index, &values.iter().map(|value| value.raw()).collect::<Vec<_>>());
    }

    pub fn result(&mut self, index: usize, r#type: &TensorType) {
        self.draft.result(index, r#type.to_type(self.draft.context));
    }

    pub fn results(&mut self, types: &[TensorType]) {
        let types: Vec<_> = types.iter().map(|r#type| r#type.to_type(self.draft.context)).collect();
        self.draft.results(0, &types);
    }

    pub fn result_element(&mut self, element: ElementType) {
        self.draft.set_result_element(element.to_type(self.draft.context));
    }

    pub fn element(&mut self, index: usize, element: ElementType) {
        self.draft.native(index, &element.to_type(self.draft.context));
    }

    pub fn constant(&mut self, index: usize, constant: &Constant) {
        match constant.to_attribute(self.draft.context) {
            Ok(attribute) => self.draft.attribute(index, attribute),
            Err(error) => self.fail(error),
        }
    }

    pub fn region<const N: usize>(
        &mut self,
        index: usize,
        build: impl for<'r> FnOnce(Body<'c, 'r>, [Value<'c, 'r>; N]) -> Result<Vec<Value<'c, 'r>>>,
    ) {
        self.variadic_region(index, |body, arguments| build(body, body::as_array(arguments)?));
    }

    pub fn variadic_region(
        &mut self,
        index: usize,
        build: impl for<'r> FnOnce(Body<'c, 'r>, &[Value<'c, 'r>]) -> Result<Vec<Value<'c, 'r>>>,
    ) {
        let types: Vec<_> = self.draft.variadic_operands().iter().map(|&value| ir::type_of(value)).collect();
        match self.body.inner(&types, self.draft.location(), build) {
            Ok(region) => self.draft.region(index, region),
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: Error) {
        self.rare.get_or_insert_default().error.get_or_insert(error);
    }

    #[inline]
    pub fn append_one(&mut self) -> Result<Value<'c, 'b>> {
        Ok(Value::new(ir::first_result(self.append()?)))
    }

    pub fn append_any(&mut self) -> Result<Vec<Value<'c, 'b>>> {
        Ok(ir::results(self.append()?).map(|result| Value::new(result.into())).collect())
    }

    pub fn append_array<const N: usize>(&mut self) -> Result<[Value<'c, 'b>; N]> {
        body::as_array(&self.append_any()?)
    }

    fn append(&mut self) -> Result<OperationRef<'c, 'b>> {
        let (name, location) = (self.draft.definition.name, self.draft.location());
        let mut helpers = Helpers::default();
        let new_kind = self.fill_in_known_defaults();
        let operation = self
            .checked(&mut helpers)
            .map_err(|error| error.or_in(name, || diagnostics::describe(location)))?;
        for helper in helpers.0 {
            self.body.remember(edit::append(self.body.block(), helper.into_inner()));
        }
        if let Some(kind) = new_kind {
            self.remember_defaults(kind, ir::borrow(&operation));
        }
        self.body.place(operation, name)
    }

    #[inline]
    fn checked(&mut self, helpers: &mut Helpers<'c>) -> Result<Owned<'c>> {
        let Rare { literals, error } = self.rare.take().map(|rare| *rare).unwrap_or_default();
        error.map_or(Ok(()), Err)?;
        self.body.require_innermost()?;
        if !literals.is_empty() || self.equalizes_ranks || !self.draft.is_complete() {
            self.complete(literals, helpers)?;
        }
        if self.draft.definition.name.starts_with("tosa.variable") {
            self.check_variable()?;
        }
        let operation = self.draft.try_build()?;
        self.body.check_target(ir::borrow(&operation))?;
        Ok(operation)
    }

    /// A variable is declared once, and is read and written with its own type.
    fn check_variable(&mut self) -> Result<()> {
        let name =
            self.draft.attributes[0].get().and_then(crate::mlir::attribute::FromAttribute::from_attribute);
        let name: String = name.ok_or_else(|| error!(Invalid, "a variable's name must be a string"))?;
        let symbols = self.body.symbols();
        if self.draft.definition.name == crate::ops::VariableOperation::NAME {
            return symbols.require_new(&name);
        }
        let declared = symbols.variable(&name)?;
        if !self.draft.definition.results.is_empty() && self.draft.results[0].get().is_none() {
            self.draft.result(0, declared);
        }
        let used: Option<mlir::Type> =
            self.draft.operand_at(0).map(ir::type_of).or(self.draft.results[0].get());
        let used = used.unwrap_or(declared);
        ensure!(used == declared, "the variable {name:?} is {declared}, not {used}");
        Ok(())
    }
}
