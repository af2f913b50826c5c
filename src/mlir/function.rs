//! `func.func`, and the attributes on its inputs and outputs.

use melior::Context;
use melior::dialect::func;
use melior::ir::attribute::{
    ArrayAttribute, DictionaryAttribute, FloatAttribute, IntegerAttribute, StringAttribute, TypeAttribute,
};
use melior::ir::r#type::{FunctionType, IntegerType};
use melior::ir::{Attribute, BlockRef, Identifier, Location, Operation, OperationRef, Region, Type};

use super::attribute::{self, FromAttribute};
use super::{creation, ir};
use crate::Result;
use crate::error::ensure;

/// The name of an input or output, as Arm's tools write it.
const NAME: &str = "tosa.tensor_name";

/// A second name, such as that of the tensor where the first is a signature's.
const ALIAS: &str = "tosa.alias";

/// TOSA 1.0 has only signless integers. This marks those that stand for unsigned ones.
const UNSIGNED: &str = "tosa.unsigned";

/// A string for each axis; an empty one where the size has no name.
const SIZE_NAMES: &str = "tosa.size_names";

/// The integer `q` of a quantized input or output stands for `(q - zero_point) * scale`.
const SCALE: &str = "tosa.scale";
const ZERO_POINT: &str = "tosa.zero_point";

/// The model had the floats there that the integers stand for.
const STANDS_FOR_FLOATS: &str = "tosa.stands_for_floats";

/// Which ports of a function are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Side {
    /// Its arguments.
    Inputs,
    /// Its results.
    Outputs,
}

impl Side {
    fn attribute(self) -> &'static str {
        match self {
            Self::Inputs => "arg_attrs",
            Self::Outputs => "res_attrs",
        }
    }
}

/// What is recorded about one input or output.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    pub name: Option<String>,
    pub alias: Option<String>,
    pub unsigned: bool,
    pub size_names: Vec<Option<String>>,
    /// The scale and the zero point.
    pub quantization: Option<(f64, i32)>,
    pub stands_for_floats: bool,
}

/// A function whose type is that of the region's arguments and its `return`.
pub fn create<'c>(
    context: &'c Context,
    name: &str,
    body: Region<'c>,
    location: Location<'c>,
) -> Operation<'c> {
    let signature = TypeAttribute::new(FunctionType::new(context, &[], &[]).into());
    let function = func::func(context, StringAttribute::new(context, name), signature, body, &[], location);
    update_type(context, ir::borrow(&function));
    function
}

/// A function without a body, of the type that `call` needs.
pub fn declare_for<'c>(context: &'c Context, name: &str, call: OperationRef<'c, '_>) -> Operation<'c> {
    let inputs: Vec<_> = ir::operands(call).map(ir::type_of).collect();
    let outputs: Vec<_> = ir::results(call).map(|result| ir::type_of(result.into())).collect();
    let signature = TypeAttribute::new(FunctionType::new(context, &inputs, &outputs).into());
    let function = func::func(
        context,
        StringAttribute::new(context, name),
        signature,
        Region::new(),
        &[],
        ir::location(call),
    );
    set_public(ir::borrow(&function), false);
    function
}

pub fn set_public(function: OperationRef, is_public: bool) {
    let context = super::cache::Cache::of_operation(function).context();
    match is_public {
        true => creation::remove_attribute(function, "sym_visibility"),
        false => creation::set_attribute(
            function,
            "sym_visibility",
            StringAttribute::new(context, "private").into(),
        ),
    }
}

pub fn all<'c, 'a>(module: OperationRef<'c, 'a>) -> impl Iterator<Item = OperationRef<'c, 'a>> {
    ir::children(module).filter(|&child| ir::name_of(child) == "func.func")
}

pub fn public<'c, 'a>(module: OperationRef<'c, 'a>) -> impl Iterator<Item = OperationRef<'c, 'a>> {
    all(module).filter(|&function| {
        let visibility = ir::attribute(function, "sym_visibility").and_then(String::from_attribute);
        visibility.is_none_or(|visibility| visibility == "public")
    })
}

pub fn name(function: OperationRef) -> String {
    ir::attribute(function, "sym_name").and_then(String::from_attribute).unwrap_or_default()
}

/// The first block of an op that has one.
pub fn body<'c, 'a>(operation: OperationRef<'c, 'a>) -> BlockRef<'c, 'a> {
    ir::regions(operation).flat_map(ir::blocks).next().expect("the op has a body")
}

pub fn only_block<'c, 'a>(function: OperationRef<'c, 'a>) -> Result<BlockRef<'c, 'a>> {
    let count = ir::regions(function).flat_map(ir::blocks).count();
    ensure!(kind = Unsupported, count == 1, "`{}` has {count} blocks, and TOSA has one", name(function));
    Ok(body(function))
}

/// The name of the function that an op calls, if it is a call.
pub fn callee(operation: OperationRef) -> Option<String> {
    if ir::name_of(operation) != "func.call" {
        return None;
    }
    ir::attribute(operation, "callee").and_then(attribute::symbol)
}

/// The types of the inputs or the outputs that a function declares.
pub fn types<'c>(function: OperationRef<'c, '_>, side: Side) -> Vec<Type<'c>> {
    let declared = ir::attribute(function, "function_type").and_then(Type::from_attribute);
    let Some(own) = declared.and_then(|own| FunctionType::try_from(own).ok()) else { return Vec::new() };
    match side {
        Side::Inputs => (0..own.input_count()).filter_map(|index| own.input(index).ok()).collect(),
        Side::Outputs => (0..own.result_count()).filter_map(|index| own.result(index).ok()).collect(),
    }
}

pub fn terminator<'c, 'a>(operation: OperationRef<'c, 'a>) -> OperationRef<'c, 'a> {
    ir::terminator(body(operation)).expect("a verified body has a terminator")
}

/// Makes the function's type that of its arguments and its `return`, if it has one block.
pub fn update_type<'c>(context: &'c Context, function: OperationRef<'c, '_>) {
    if only_block(function).is_err() {
        return;
    }
    let inputs: Vec<_> = ir::arguments(body(function)).map(ir::type_of).collect();
    let outputs: Vec<_> = ir::operands(terminator(function)).map(ir::type_of).collect();
    creation::set_attribute(
        function,
        "function_type",
        TypeAttribute::new(FunctionType::new(context, &inputs, &outputs).into()).into(),
    );
}

pub fn set_marks<'c>(context: &'c Context, function: OperationRef<'c, '_>, side: Side, ports: &[Marks]) {
    if ports.iter().any(|port| !port.attributes(context).is_empty()) {
        let entries: Vec<_> = ports.iter().map(|port| port.to_attribute(context)).collect();
        set_port_attributes(context, function, side, &entries);
    }
}

/// A dictionary for each input or output that the function declares.
pub fn port_attributes<'c>(
    context: &'c Context,
    function: OperationRef<'c, '_>,
    side: Side,
) -> Vec<Attribute<'c>> {
    let entries =
        ir::attribute(function, side.attribute()).and_then(|all| ArrayAttribute::try_from(all).ok());
    let entry = |index| entries.and_then(|all| all.element(index).ok());
    (0..types(function, side).len())
        .map(|index| entry(index).unwrap_or_else(|| Marks::default().to_attribute(context)))
        .collect()
}

pub fn set_port_attributes<'c>(
    context: &'c Context,
    function: OperationRef<'c, '_>,
    side: Side,
    ports: &[Attribute<'c>],
) {
    creation::set_attribute(function, side.attribute(), ArrayAttribute::new(context, ports).into());
}

/// Changes the marks of one port. Its other attributes stay.
pub fn change_marks<'c>(
    context: &'c Context,
    function: OperationRef<'c, '_>,
    (side, index): (Side, usize),
    change: impl FnOnce(&mut Marks),
) {
    let (mut ports, mut own) = (port_attributes(context, function, side), marks(function, side, index));
    let earlier = own.attributes(context);
    change(&mut own);
    let all = DictionaryAttribute::try_from(ports[index]).ok();
    let entries = all.iter().flat_map(|all| (0..all.len()).filter_map(|entry| all.element(entry).ok()));
    let others = entries.filter(|(name, _)| earlier.iter().all(|(mark, _)| mark != name));
    let mut entries = own.attributes(context);
    entries
        .extend(others.filter(|(name, _)| entries.iter().all(|(mark, _)| mark != name)).collect::<Vec<_>>());
    ports[index] = DictionaryAttribute::new(context, &entries).into();
    set_port_attributes(context, function, side, &ports);
}

impl Marks {
    pub fn named(name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..Self::default() }
    }

    pub fn to_attribute<'c>(&self, context: &'c Context) -> Attribute<'c> {
        DictionaryAttribute::new(context, &self.attributes(context)).into()
    }

    fn attributes<'c>(&self, context: &'c Context) -> Vec<(Identifier<'c>, Attribute<'c>)> {
        let text = |text: &str| Attribute::from(StringAttribute::new(context, text));
        let size_names = || {
            let names: Vec<_> =
                self.size_names.iter().map(|name| text(name.as_deref().unwrap_or_default())).collect();
            ArrayAttribute::new(context, &names).into()
        };
        let all = [
            (NAME, self.name.as_deref().map(text)),
            (ALIAS, self.alias.as_deref().map(text)),
            (UNSIGNED, self.unsigned.then(|| Attribute::unit(context))),
            (SIZE_NAMES, self.size_names.iter().any(Option::is_some).then(size_names)),
            (
                SCALE,
                self.quantization
                    .map(|(scale, _)| FloatAttribute::new(context, Type::float64(context), scale).into()),
            ),
            (
                ZERO_POINT,
                self.quantization.map(|(_, zero)| {
                    IntegerAttribute::new(IntegerType::new(context, 32).into(), zero.into()).into()
                }),
            ),
            (STANDS_FOR_FLOATS, self.stands_for_floats.then(|| Attribute::unit(context))),
        ];
        all.into_iter().filter_map(|(name, value)| Some((Identifier::new(context, name), value?))).collect()
    }
}

pub fn marks(function: OperationRef, side: Side, index: usize) -> Marks {
    let entries =
        ir::attribute(function, side.attribute()).and_then(|entries| ArrayAttribute::try_from(entries).ok());
    let entry = entries.and_then(|entries| DictionaryAttribute::try_from(entries.element(index).ok()?).ok());
    let mark = |name| entry?.element_by_name(name);
    let scale = mark(SCALE).and_then(|scale| FloatAttribute::try_from(scale).ok()).map(|scale| scale.value());
    let size_names = mark(SIZE_NAMES).and_then(|names| ArrayAttribute::try_from(names).ok());
    let size_name =
        |axis| String::from_attribute(size_names?.element(axis).ok()?).filter(|name| !name.is_empty());
    Marks {
        name: mark(NAME).and_then(String::from_attribute),
        alias: mark(ALIAS).and_then(String::from_attribute),
        unsigned: mark(UNSIGNED).is_some(),
        quantization: scale
            .zip(mark(ZERO_POINT).and_then(i64::from_attribute).and_then(|zero| zero.try_into().ok())),
        stands_for_floats: mark(STANDS_FOR_FLOATS).is_some(),
        size_names: (0..size_names.map_or(0, |names| names.len())).map(size_name).collect(),
    }
}
