//! Every op through its view and its builder, with right and with wrong fields.

use std::collections::BTreeSet;

use melior_tosa::melior::Context;
use melior_tosa::melior::ir::operation::OperationLike;
use melior_tosa::melior::ir::{Attribute, Operation, OperationRef, ValueLike};
use melior_tosa::ops::{ConstShapeOperation, TosaOperationRef};
use melior_tosa::types::TensorType;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::fields::Fields;
use crate::regions::{descendants, print};
use crate::support::{Values, parse};
use crate::table;

const SAMPLE: &str = include_str!("samples/every_op.mlir");

/// Ops whose element type, or whole result, is the user's choice.
const CHOSEN: [&str; 4] =
    ["tosa.cast", "tosa.rescale", "tosa.cast_from_block_scaled", "tosa.cast_to_block_scaled"];
pub const GIVEN: [&str; 2] = ["tosa.custom", "tosa.variable_read"];

/// Rebuilds an op with its results left to inference.
pub fn infer<'c>(
    context: &'c Context,
    view: TosaOperationRef<'c, '_>,
    keep_element: bool,
) -> melior_tosa::Result<Operation<'c>> {
    let mut fields = table::fields(view);
    let results = fields.results.take().unwrap();
    let choice = (keep_element || CHOSEN.contains(&view.name()))
        .then(|| TensorType::try_from(results[0]).unwrap().element_type());
    table::try_build(context, view.name(), fields, choice)
}

pub fn views<'c: 'a, 'a>(module: OperationRef<'c, 'a>) -> Vec<TosaOperationRef<'c, 'a>> {
    descendants(module).into_iter().filter_map(TosaOperationRef::new).collect()
}

#[test]
fn every_op_is_built_verified_and_read_back() {
    let context = melior_tosa::context();
    let module = parse(&context, SAMPLE);
    melior_tosa::verify(&module).unwrap();
    let mut seen = BTreeSet::new();
    for view in views(module.as_operation()) {
        let original = print(&view.as_operation());
        assert_eq!(
            print(&table::try_build(&context, view.name(), table::fields(view), None).unwrap()),
            original
        );
        match infer(&context, view, false) {
            Err(error) if GIVEN.contains(&view.name()) => assert!(error.message().contains("do not follow")),
            inferred => assert_eq!(print(&inferred.unwrap()), original),
        }
        seen.insert(view.name());
    }
    assert_eq!(seen, TosaOperationRef::NAMES.iter().copied().collect());
    assert_eq!(table::NAMES, TosaOperationRef::NAMES);
}

#[derive(Clone, Debug)]
enum Mistake {
    OperandType(Index, String),
    ShapeOperand(Index, Vec<i64>),
    ForeignOperand(Index),
    NoOperands(Index),
    Attribute(Index, String),
    AttributeValues(Index, Vec<i64>),
    ForeignAttribute(Index),
    ResultType(String),
}

fn mistake() -> impl Strategy<Value = Mistake> {
    let number =
        || select(&[0, 1, 2, 3, 4, -1, -2, 7, 64, 1 << 31, 1 << 40, i64::MAX, i64::MIN, i64::MIN + 1][..]);
    let size =
        select(&["0x", "1x", "2x", "3x", "5x", "8x", "?x", "?x", "4294967296x", "9223372036854775807x"][..]);
    let element =
        select(&["f32", "f32", "f32", "i32", "i8", "i1", "i48", "ui8", "f16", "index", "complex<f32>"][..]);
    let tensor = (prop::collection::vec(size, 0..7), element)
        .prop_map(|(sizes, element)| format!("tensor<{}{element}>", sizes.concat()));
    let odd = select(
        &[
            "tensor<*xf32>",
            "tensor<*xi32>",
            "tensor<*xi1>",
            "f32",
            "!tosa.shape<2>",
            "!tosa.shape<0>",
            "!tosa.shape<99>",
            "memref<2x3xf32>",
            "vector<2xi32>",
        ][..],
    );
    let r#type = prop_oneof![3 => tensor, 1 => odd.prop_map(String::from)];
    let attribute = select(
        &[
            "true",
            "1.5 : f32",
            "3 : i64",
            "\"text\"",
            "f32",
            "index",
            "[1]",
            "unit",
            "array<i64>",
            "dense<1> : tensor<2x2xindex>",
            "dense<1> : vector<2xi8>",
            "dense_resource<absent> : tensor<2xf32>",
            "#tosa.nan_mode<IGNORE>",
        ][..],
    );
    let numbers = || prop::collection::vec(number(), 0..7);
    prop_oneof![
        4 => (any::<Index>(), r#type.clone()).prop_map(|(at, r#type)| Mistake::OperandType(at, r#type)),
        2 => (any::<Index>(), numbers()).prop_map(|(at, values)| Mistake::ShapeOperand(at, values)),
        3 => (any::<Index>(), numbers()).prop_map(|(at, values)| Mistake::AttributeValues(at, values)),
        1 => (any::<Index>(), attribute).prop_map(|(at, text)| Mistake::Attribute(at, text.into())),
        1 => r#type.prop_map(Mistake::ResultType),
        1 => prop_oneof![any::<Index>().prop_map(Mistake::ForeignOperand), any::<Index>().prop_map(Mistake::ForeignAttribute), any::<Index>().prop_map(Mistake::NoOperands)],
    ]
}

/// Returns whether the mistake is one that must be refused.
fn apply<'c, 'a>(
    mistake: &Mistake,
    fields: &mut Fields<'c, 'a>,
    values: &'a Values<'c>,
    foreign: &'a Values<'c>,
) -> Option<bool> {
    fn pick<T>(at: &Index, all: impl Iterator<Item = T>) -> Option<T> {
        let mut all: Vec<_> = all.collect();
        (!all.is_empty()).then(|| all.swap_remove(at.index(all.len())))
    }
    let (operands, attributes) = (fields.operands.values_mut(), fields.attributes.values_mut());
    match mistake {
        Mistake::OperandType(at, r#type) => *pick(at, operands.flatten())? = values.of(r#type),
        Mistake::ShapeOperand(at, sizes) => {
            let shapes = operands.flatten().filter(|operand| operand.r#type().to_string().starts_with('!'));
            *pick(at, shapes)? =
                values.keep(ConstShapeOperation::from_slice(values.0, values.location(), sizes).ok()?);
        }
        Mistake::ForeignOperand(at) => *pick(at, operands.flatten())? = foreign.of("tensor<2x3xf32>"),
        Mistake::NoOperands(at) => pick(at, operands.filter(|group| group.len() > 1))?.clear(),
        Mistake::Attribute(at, text) => *pick(at, attributes)? = Attribute::parse(values.0, text).unwrap(),
        Mistake::AttributeValues(at, numbers) => {
            let attribute = pick(at, attributes)?;
            let (old, mut numbers) = (attribute.to_string(), numbers.iter().cycle());
            let text = match old.split_once(':') {
                Some(("array<i64", items)) => format!(
                    "array<i64: {}>",
                    items
                        .split(',')
                        .map(|_| Some(numbers.next()?.to_string()))
                        .collect::<Option<Vec<_>>>()?
                        .join(",")
                ),
                Some(("array<i32", _)) => {
                    format!("array<i32: {}, {}>", *numbers.next()? as i32, *numbers.next()? as i32)
                }
                _ => format!("{} : i32", *numbers.next()? as i32),
            };
            *attribute = Attribute::parse(values.0, &text).unwrap();
        }
        Mistake::ForeignAttribute(at) => {
            *pick(at, attributes)? = Attribute::parse(foreign.0, "true").unwrap()
        }
        Mistake::ResultType(r#type) => *fields.results.as_mut()?.first_mut()? = values.of(r#type).r#type(),
    }
    Some(matches!(mistake, Mistake::ForeignOperand(_) | Mistake::ForeignAttribute(_)))
}

#[test]
fn mistakes_are_refused_or_verified_and_never_crash() {
    let (context, other) = (melior_tosa::context(), melior_tosa::context());
    let module = parse(&context, SAMPLE);
    let cases = std::env::var("PROPTEST_CASES").map_or(100, |cases| cases.parse().unwrap());
    for (seed, view) in (0..).zip(views(module.as_operation())) {
        let config =
            Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
        let strategy = (prop::collection::vec(mistake(), 1..3), any::<bool>());
        let outcome = TestRunner::new(config).run(&strategy, |(mistakes, infer)| {
            let (values, foreign) = (Values::new(&context), Values::new(&other));
            let mut fields = table::fields(view);
            let verdicts: Vec<_> =
                mistakes.iter().map(|mistake| apply(mistake, &mut fields, &values, &foreign)).collect();
            fields.results.take_if(|_| infer);
            match table::try_build(&context, view.name(), fields, None) {
                Ok(operation) => {
                    prop_assert!(verdicts.last() != Some(&Some(true)));
                    prop_assert!(view.name() == "tosa.yield" || operation.verify());
                }
                Err(error) => prop_assert!(error.operation().is_some() && !error.message().is_empty()),
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{}: {failure}", view.name()));
    }
}
