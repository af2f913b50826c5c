//! The core behind every builder: the fields so far, and their way into an op.

use std::borrow::Cow;
use std::fmt;
use std::mem::ManuallyDrop;

use melior::Context;
use melior::ir::{Attribute, Location, Region, RegionRef, Type, Value};
use smallvec::SmallVec;

use super::definition::{Arity, Definition, MAX_OPERANDS, MAX_REGIONS, MAX_RESULTS, Values, name_at};
use crate::attributes::kind::AttributeKind;
use crate::error::{ensure, error};
use crate::mlir::attribute::ToAttribute;
use crate::mlir::cache::Cache;
use crate::mlir::creation::{self, Handle, Slot};
use crate::mlir::ownership::{self, Owned};
use crate::mlir::{diagnostics, ir};
use crate::version::MAX_ATTRIBUTES;
use crate::{Result, version};

pub type ResultTypes<'c> = SmallVec<[Type<'c>; MAX_RESULTS]>;
pub type Attributes<'c> = [Slot<Attribute<'c>>; MAX_ATTRIBUTES];

/// Each setter moves it, which up to 128 bytes takes no call.
pub struct Draft<'c> {
    pub definition: &'static Definition,
    pub context: &'c Context,
    location: Location<'c>,
    operands: [Slot<Value<'c, 'c>>; MAX_OPERANDS],
    pub results: [Slot<Type<'c>>; MAX_RESULTS],
    pub attributes: Attributes<'c>,
    /// `drop_rare` frees it.
    rare: ManuallyDrop<Option<Box<Rare<'c>>>>,
}

/// Fields that few ops have, kept apart so that the others need no allocation.
#[derive(Default)]
struct Rare<'c> {
    operands: Vec<Value<'c, 'c>>,
    results: Option<Vec<Type<'c>>>,
    regions: [Option<Region<'c>>; MAX_REGIONS],
    /// The element type asked for, where the rest of the first result's type is inferred.
    result_element: Option<Type<'c>>,
    /// One bit for each bound that was given as a Rust number, and so takes the input's element type.
    numbers: u8,
}

impl<'c> Draft<'c> {
    #[inline]
    pub fn new(definition: &'static Definition, context: &'c Context, location: Location<'c>) -> Self {
        Self {
            definition,
            context,
            location,
            operands: [Slot::EMPTY; _],
            results: [Slot::EMPTY; _],
            attributes: [Slot::EMPTY; _],
            rare: ManuallyDrop::new(None),
        }
    }

    #[inline(always)]
    pub fn operand(&mut self, index: usize, value: Value<'c, '_>) {
        let value = ownership::hold(value);
        // An optional operand can be set again.
        if let Some(earlier) = self.operands[index].get() {
            ownership::release([earlier].into_iter());
        }
        self.operands[index] = Slot::new(value);
    }

    pub fn operands(&mut self, _: usize, values: &[Value<'c, '_>]) {
        self.rare.get_or_insert_default().operands = values.iter().copied().map(ownership::hold).collect();
    }

    #[inline]
    pub fn result(&mut self, index: usize, r#type: Type<'c>) {
        self.results[index] = Slot::new(r#type);
    }

    pub fn results(&mut self, _: usize, types: &[Type<'c>]) {
        self.rare.get_or_insert_default().results = Some(types.to_vec());
    }

    pub fn region(&mut self, index: usize, region: Region<'c>) {
        self.rare.get_or_insert_default().regions[index] = Some(region);
    }

    #[inline]
    pub fn attribute(&mut self, index: usize, attribute: Attribute<'c>) {
        self.attributes[index] = Slot::new(attribute);
    }

    #[inline]
    pub fn native(&mut self, index: usize, value: &(impl ToAttribute<'c> + ?Sized)) {
        self.attribute(index, value.to_attribute(&Cache::of(self.context)));
        if matches!(self.definition.attributes[index].kind, AttributeKind::Number) {
            self.rare.get_or_insert_default().numbers |= 1 << index;
        }
    }

    pub fn set_result_element(&mut self, element: Type<'c>) {
        self.rare.get_or_insert_default().result_element = Some(element);
    }

    #[inline]
    pub fn result_element(&self) -> Option<Type<'c>> {
        self.rare.as_ref()?.result_element
    }

    pub fn location(&self) -> Location<'c> {
        self.location
    }

    pub fn operand_at(&self, index: usize) -> Option<Value<'c, 'c>> {
        self.operands[index].get()
    }

    pub fn variadic_operands(&self) -> &[Value<'c, 'c>] {
        self.rare.as_ref().map_or(&[], |rare| &rare.operands)
    }

    /// Whether it has each single operand and each required attribute.
    #[inline]
    pub fn is_complete(&self) -> bool {
        let mut operands = self.definition.operands.iter().zip(&self.operands);
        let mut attributes = self.definition.attributes.iter().zip(&self.attributes);
        operands.all(|(&(_, arity), slot)| arity != Arity::Single || slot.get().is_some())
            && attributes.all(|(field, slot)| !field.required || slot.get().is_some())
    }

    pub fn regions(&self) -> impl Iterator<Item = RegionRef<'c, '_>> {
        self.rare.iter().flat_map(|rare| rare.regions.iter().flatten()).map(ir::borrow_region)
    }

    #[track_caller]
    pub fn build(&mut self) -> Owned<'c> {
        let cache = Cache::of(self.context);
        let operands = self.operands;
        let results = self.results;
        let operands = self.all_operands(&operands);
        let results = self.all_results(&results);
        if let Err(error) = self.check(&cache, &operands) {
            panic!("{}: {}", self.definition.name, error.message());
        }
        self.create(&cache, &results.expect("the builder's type has every result set"), &operands)
    }

    pub fn try_build(&mut self) -> Result<Owned<'c>> {
        let cache = Cache::of(self.context);
        self.create_verified(&cache)
            .map_err(|error| error.or_in(self.definition.name, || diagnostics::describe(self.location)))
    }

    #[inline]
    fn create_verified(&mut self, cache: &Cache<'c>) -> Result<Owned<'c>> {
        let (operands, results) = (self.operands, self.results);
        let operands = self.all_operands(&operands);
        let given = self.all_results(&results);
        self.check(cache, &operands)?;
        let results = version::result_types(cache, self, &operands, given.as_deref())?;
        let operation = self.create(cache, &results, &operands);
        if self.definition.terminator {
            creation::verify_terminator(cache, &operation)?;
        } else {
            diagnostics::verify(cache, ir::borrow(&operation))?;
        }
        Ok(operation)
    }

    #[inline(always)]
    fn all_operands<'s>(&self, slots: &'s [Slot<Value<'c, 'c>>]) -> Cow<'s, [Value<'c, 'c>]> {
        let variadic = self.rare.as_ref().map(|rare| &rare.operands[..]);
        flatten(self.definition.operands, slots, variadic).expect("the builder's type has every operand set")
    }

    /// None unless all are given.
    #[inline(always)]
    fn all_results<'s>(&self, slots: &'s [Slot<Type<'c>>]) -> Option<Cow<'s, [Type<'c>]>> {
        flatten(self.definition.results, slots, self.rare.as_ref().and_then(|rare| rare.results.as_deref()))
    }

    /// Refuses what MLIR would drop or corrupt.
    #[inline(always)]
    fn check(&mut self, cache: &Cache<'c>, operands: &[Value<'c, 'c>]) -> Result<()> {
        let definition = self.definition;
        ensure!(self.location.belongs_to(cache), "the location belongs to another context");
        // Neighbouring fields often have one type, which then needs asking only once.
        let mut previous = std::ptr::null();
        let mut at_home = |r#type: Type| {
            std::mem::replace(&mut previous, r#type.pointer()) == previous || r#type.belongs_to(cache)
        };
        let foreign = |fields, position, total| {
            error!(Invalid, "`{}` belongs to another context", name_at(fields, position, total))
        };
        if let Some(position) = operands.iter().position(|&operand| !at_home(ir::type_of(operand))) {
            return Err(foreign(definition.operands, position, operands.len()));
        }
        if let Some(position) =
            self.results.iter().position(|slot| slot.get().is_some_and(|given| !at_home(given)))
        {
            return Err(foreign(definition.results, position, definition.results.len()));
        }
        if let Some(given) = self.rare.as_ref().and_then(|rare| rare.results.as_ref())
            && let Some(position) = given.iter().position(|&given| !at_home(given))
        {
            return Err(foreign(definition.results, position, given.len()));
        }
        for (index, (field, slot)) in definition.attributes.iter().zip(&mut self.attributes).enumerate() {
            let Some(value) = slot.get() else { continue };
            field.check(cache, value)?;
            if self.rare.as_ref().is_some_and(|rare| rare.numbers >> index & 1 == 1)
                && let Some(&first) = operands.first()
            {
                *slot = Slot::new(field.fitted(value, first)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn create(&mut self, cache: &Cache<'c>, results: &[Type<'c>], operands: &[Value<'c, 'c>]) -> Owned<'c> {
        let fields = self.definition.attributes.iter().zip(&self.attributes);
        let attributes = fields.filter_map(|(field, slot)| Some((field.name, slot.get()?)));
        let regions = self.rare.as_mut().map(|rare| &mut rare.regions[..]).unwrap_or_default();
        let regions = regions.iter_mut().filter_map(Option::take);
        let name = self.definition.name;
        Owned::new(creation::create(cache, name, self.location, results, operands, attributes, regions))
    }

    #[cold]
    fn drop_rare(&mut self) {
        let Some(rare) = self.rare.take() else { return };
        let Rare { operands, regions, .. } = *rare;
        ownership::release(operands.into_iter().rev());
        for region in regions.into_iter().flatten() {
            drop(Owned::of_region(&Cache::of(self.context), region));
        }
    }
}

impl Drop for Draft<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        ownership::release(self.operands.iter().rev().filter_map(|slot| slot.get()));
        if self.rare.is_some() {
            self.drop_rare();
        }
    }
}

/// The handles of all fields in TableGen's order; none if a required one is unset.
#[inline(always)]
fn flatten<'s, T: Handle>(
    fields: &Values,
    slots: &'s [Slot<T>],
    variadic: Option<&[T]>,
) -> Option<Cow<'s, [T]>> {
    match Slot::all(&slots[..fields.len()]) {
        Some(all) => Some(Cow::Borrowed(all)),
        None => flatten_varying(fields, slots, variadic).map(Cow::Owned),
    }
}

#[cold]
fn flatten_varying<T: Handle>(fields: &Values, slots: &[Slot<T>], variadic: Option<&[T]>) -> Option<Vec<T>> {
    let mut all = Vec::new();
    for (&(_, arity), slot) in fields.iter().zip(slots) {
        match (slot.get(), arity) {
            (Some(handle), _) => all.push(handle),
            (None, Arity::Single) => return None,
            (None, Arity::Optional) => {}
            (None, Arity::Variadic) => all.extend_from_slice(variadic?),
        }
    }
    Some(all)
}

impl fmt::Debug for Draft<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Builder").field("name", &self.definition.name).finish_non_exhaustive()
    }
}
