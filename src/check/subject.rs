//! An op, built or not, presented to the rules.

use std::cell::Cell;

use melior::ir::{Attribute, AttributeLike, BlockRef, OperationRef, RegionRef, Type, Value};
use smallvec::{SmallVec, smallvec};

use crate::attributes::kind::{AttributeKind, case_position};
use crate::check::infer::{self, Described, Inferred, Node, Outcome, Source, Tensor};
use crate::error::{ensure, error};
use crate::mlir::attribute::{self, FromAttribute};
use crate::mlir::cache::Cache;
use crate::mlir::creation::Slot;
use crate::mlir::{ir, types};
use crate::ops::definition::{Arity, Definition, name_at};
use crate::ops::draft::Attributes;
use crate::types::sizes::Sizes;
use crate::{Constant, Result, ops};

/// How many ops one rule may look through for a shape's values. Beyond it they count as unknown,
/// which bounds both the stack and the time that a long chain of shape ops can take.
const LOOK_THROUGH: u32 = 64;

pub struct Subject<'c, 's> {
    pub(super) cache: &'s Cache<'c>,
    pub(super) definition: &'static Definition,
    operands: &'s [Value<'c, 's>],
    attributes: &'s Attributes<'c>,
    pub regions: SmallVec<[RegionRef<'c, 's>; 2]>,
    pub first_result: Option<Type<'c>>,
    pub result_element: Option<Type<'c>>,
    /// Lets sizes be 0, as they can be once the dynamic ones are known.
    pub has_real_sizes: bool,
    budget: Cell<u32>,
}

impl<'c, 's> Subject<'c, 's> {
    #[inline]
    pub fn new(
        cache: &'s Cache<'c>,
        definition: &'static Definition,
        operands: &'s [Value<'c, 's>],
        attributes: &'s Attributes<'c>,
    ) -> Self {
        let budget = Cell::new(LOOK_THROUGH);
        Self {
            cache,
            definition,
            operands,
            attributes,
            regions: smallvec![],
            first_result: None,
            result_element: None,
            has_real_sizes: false,
            budget,
        }
    }

    /// Lends `work` an existing op, once its fields are of the right number and kind.
    /// None for an op of another dialect.
    pub fn with<T>(
        cache: &Cache<'c>,
        operation: OperationRef<'c, '_>,
        work: impl FnOnce(&mut Subject<'c, '_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(definition) = ops::definition(ir::name_of(operation)) else { return Ok(None) };
        let operands: SmallVec<[_; 5]> = ir::operands(operation).collect();
        for (role, fields, count) in [
            ("operands", definition.operands, operands.len()),
            ("results", definition.results, ir::results(operation).len()),
        ] {
            let least = fields.iter().filter(|(_, arity)| *arity == Arity::Single).count();
            ensure!(
                count == least || (count > least && fields.len() > least),
                "the op has {count} {role}, and needs {least}"
            );
        }
        let mut attributes: Attributes = [Slot::EMPTY; _];
        for (field, slot) in definition.attributes.iter().zip(&mut attributes) {
            let value = ir::attribute(operation, field.name.text);
            ensure!(value.is_some() || !field.required, "`{}` is missing", field.name.text);
            if let Some(value) = value {
                field.check(cache, value)?;
                *slot = Slot::new(value);
            }
        }
        let mut subject = Subject::new(cache, definition, &operands, &attributes);
        subject.regions = ir::regions(operation).collect();
        subject.first_result = ir::results(operation).next().map(|result| ir::type_of(result.into()));
        work(&mut subject).map(Some)
    }

    #[inline]
    pub fn infer(&self) -> Outcome {
        self.refuse_unreadable_constants()?;
        infer::rule(self.definition.name).map_or(Ok(None), |rule| rule(self))
    }

    /// MLIR's verifier reads these operands' values, and traps on any but `dense<..>`.
    #[inline]
    fn refuse_unreadable_constants(&self) -> Result<()> {
        let mut checked = None;
        for (&(name, _), &operand) in self.definition.operands.iter().zip(self.operands).skip(1) {
            let is_read = matches!(name.as_bytes(), [.., b'_', b'z', b'p'] | b"shift" | b"start" | b"size");
            // Both zero points are usually one constant.
            if is_read && checked.replace(ir::id(operand)) != Some(ir::id(operand)) {
                let readable = constant_attribute(operand).is_none_or(|values| values.is_dense_elements());
                ensure!(
                    kind = Unsupported,
                    readable,
                    "{name} must be a `dense<..>` constant, because MLIR cannot verify a resource here"
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn attribute(&self, name: &str) -> Option<(AttributeKind, Attribute<'c>)> {
        let index = self.definition.attributes.iter().position(|field| field.name.text == name)?;
        Some((self.definition.attributes[index].kind, self.attributes[index].get()?))
    }

    fn block(&self, region: usize) -> Option<BlockRef<'c, 's>> {
        ir::blocks(*self.regions.get(region)?).next()
    }

    fn terminator(&self, region: usize) -> Option<OperationRef<'c, 's>> {
        ir::operations(self.block(region)?)
            .last()
            .filter(|&last| ir::name_of(last) == ops::YieldOperation::NAME)
    }

    #[inline(always)]
    pub(super) fn type_of(&self, source: Source) -> Option<Type<'c>> {
        match source {
            Source::Operand(index) => self.operands.get(index).copied().map(ir::type_of),
            _ => self.type_within(source),
        }
    }

    #[inline(never)]
    fn type_within(&self, source: Source) -> Option<Type<'c>> {
        match source {
            Source::Argument { region, index } => {
                ir::arguments(self.block(region)?).nth(index).map(ir::type_of)
            }
            Source::Yielded { region, index } => {
                ir::operands(self.terminator(region)?).nth(index).map(ir::type_of)
            }
            _ => self.attribute("values").map(|(_, values)| values.r#type()),
        }
    }
}

#[inline(always)]
pub(super) fn describe(cache: &Cache, r#type: Type) -> Described {
    let tensor = |element, shape: Option<&[i64]>| Tensor {
        element: types::recognise_element(cache, element),
        shape: shape.map(Sizes::from_slice),
    };
    if let Some(tensor) = types::with_tensor(cache, r#type, tensor) {
        Described::Tensor(tensor)
    } else if types::recognise_element(cache, r#type).is_some() {
        Described::Scalar
    } else {
        types::recognise_shape(cache, r#type).map_or(Described::Other, |shape| Described::Shape(shape.rank()))
    }
}

/// The elements behind a `tosa.const` or an `arith.constant`.
#[inline]
pub fn constant_attribute<'c>(value: Value<'c, '_>) -> Option<Attribute<'c>> {
    let operation = ir::defining_operation(value)?;
    match ir::name_of(operation) {
        "tosa.const" => ir::inherent_attribute(operation, "values"),
        "arith.constant" => ir::inherent_attribute(operation, "value"),
        _ => None,
    }
}

/// The values of a shape, `DYNAMIC` where one is unknown, or those of a one-element integer constant.
pub fn known_values<'c>(cache: &Cache<'c>, value: Value<'c, '_>) -> Result<Option<Sizes>> {
    look_through(cache, value, &Cell::new(LOOK_THROUGH))
}

fn look_through<'c>(cache: &Cache<'c>, value: Value<'c, '_>, budget: &Cell<u32>) -> Result<Option<Sizes>> {
    if let Some(values) = constant_attribute(value) {
        let single = types::split_tensor(values.r#type())
            .and_then(|(_, shape)| shape)
            .is_some_and(|shape| shape.iter().all(|&size| size == 1));
        let constant = single.then(|| Constant::from_attribute(values).ok()).flatten();
        return Ok(constant.and_then(|constant| constant.integers()).map(Sizes::from_vec));
    }
    let Described::Shape(rank) = describe(cache, ir::type_of(value)) else { return Ok(None) };
    let Some(operation) = ir::defining_operation(value) else { return Ok(None) };
    // A malformed `const_shape` crashes the verifier of its user, so that one is always read.
    if ir::operands(operation).len() > 0 && budget.replace(budget.get().saturating_sub(1)) == 0 {
        return Ok(None);
    }
    let inferred = Subject::with(cache, operation, |subject| {
        subject.budget.set(budget.get());
        subject.has_real_sizes = true;
        let outcome = subject.infer();
        budget.set(subject.budget.get());
        outcome
    });
    match inferred
        .map_err(|error| ir::blame_once(operation, error))?
        .flatten()
        .and_then(|mut results| results.pop())
    {
        Some(Inferred::Shape(values)) if values.len() == rank => Ok(Some(values)),
        Some(_) => Err(ir::blame(
            operation,
            error!(Invalid, "the result is !tosa.shape<{rank}>, which does not fit the values"),
        )),
        None => Ok(None),
    }
}

impl Node for Subject<'_, '_> {
    fn operand_count(&self) -> usize {
        self.operands.len()
    }

    fn region_arity(&self, region: usize) -> Result<(usize, usize)> {
        let parts = self.block(region).zip(self.terminator(region));
        let arity = parts.map(|(block, last)| (ir::arguments(block).len(), ir::operands(last).len()));
        arity.ok_or_else(|| {
            error!(Invalid, "{} must be one block that ends in `tosa.yield`", self.definition.regions[region])
        })
    }

    fn describe(&self, source: Source) -> Described {
        self.type_of(source).map_or(Described::Other, |r#type| describe(self.cache, r#type))
    }

    fn name(&self, source: Source) -> String {
        match source {
            Source::Operand(index) => name_at(self.definition.operands, index, self.operands.len()),
            Source::Values => "values".to_owned(),
            Source::Argument { region, index } => {
                format!("argument {index} of {}", self.definition.regions[region])
            }
            Source::Yielded { region, index } => {
                format!("result {index} of {}", self.definition.regions[region])
            }
        }
    }

    fn values(&self, operand: usize) -> Result<Option<Sizes>> {
        look_through(self.cache, self.operands[operand], &self.budget)
    }

    fn given_result(&self) -> Option<Described> {
        let element = |element| {
            Described::Tensor(Tensor { element: types::recognise_element(self.cache, element), shape: None })
        };
        self.first_result.map(|given| describe(self.cache, given)).or(self.result_element.map(element))
    }

    fn integers(&self, name: &str) -> Sizes {
        let values = self.attribute(name).and_then(|(kind, value)| match kind {
            AttributeKind::Bool => bool::from_attribute(value).map(|flag| smallvec![flag.into()]),
            AttributeKind::Integer(_) => i64::from_attribute(value).map(|number| smallvec![number]),
            _ => attribute::integers(value),
        });
        values.unwrap_or_default()
    }

    fn has_real_sizes(&self) -> bool {
        self.has_real_sizes
    }

    fn is_case(&self, name: &str, keyword: &str) -> bool {
        let Some((AttributeKind::Enum(cases), value)) = self.attribute(name) else { return false };
        case_position(cases, value)
            .is_some_and(|position| cases[position].text.ends_with(&format!("<{keyword}>")))
    }
}
