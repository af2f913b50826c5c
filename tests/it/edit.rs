//! Changing modules: what each call does, and that no order of calls crashes.

use melior_tosa::edit::Editor;
use melior_tosa::jit::Executable;
use melior_tosa::melior::ir::operation::OperationLike;
use melior_tosa::melior::ir::{Module, Value};
use melior_tosa::ops::TosaOperationRef::{self, Add, Clamp, Concat, Conv2D, ReduceSum, Transpose};
use melior_tosa::ops::{AbsOperation, IdentityOperation};
use melior_tosa::{Result, verify};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::jit::array;
use crate::support::{assert_fails, numbers, parse};

const CHAIN: &str = "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
    %sum = tosa.add %x, %x : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
    %y = tosa.clamp %sum {min_val = -4.0 : f32, max_val = 4.0 : f32} : (tensor<3xf32>) -> tensor<3xf32>
    return %y : tensor<3xf32>
}";

fn outputs(module: &Module) -> Vec<f64> {
    let executable = Executable::compile(module).unwrap();
    numbers(&executable.run("main", &[array(&[3], &[-3.0f32, 1.0, 3.0])]).unwrap()[0])
}

#[test]
fn edits_change_what_a_module_computes() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = parse(&context, CHAIN);
    let editor = Editor::new(&mut module)?;
    let [Add(add), Clamp(clamp)] = editor.operations()[..] else { panic!("other ops") };
    assert_eq!(editor.users(add.input_1()?)?.len(), 2);
    assert!(matches!(editor.definition(clamp.input()?)?, Some(Add(_))));
    clamp.set_max_val(&editor, 5.0)?;
    assert_eq!(outputs(editor.module()), [-4.0, 2.0, 5.0]);

    let location = add.as_operation().location();
    let abs = AbsOperation::builder(&context, location).input_1(add.output()?.into()).try_build()?;
    editor.replace_uses(add.output()?, editor.insert_after(add, abs)?.result(0).unwrap())?;
    assert_eq!(outputs(editor.module()), [5.0, 2.0, 5.0]);

    let tripled = editor.build_before(clamp, &[add.input_1()?], |_, x| Ok(vec![x[0].mul(3)?]))?;
    editor.replace(clamp, &tripled)?;
    assert_eq!(editor.remove_dead(), 2);
    assert_eq!(outputs(editor.module()), [-9.0, 3.0, 9.0]);
    Ok(())
}

#[test]
fn an_edit_that_would_dangle_is_an_error() -> Result<()> {
    let context = melior_tosa::context();
    let (mut module, mut other) = (parse(&context, CHAIN), parse(&context, CHAIN));
    let mut editor = Editor::new(&mut module)?;
    let [Add(add), Clamp(clamp)] = editor.operations()[..] else { panic!("other ops") };
    assert_fails(editor.erase(add), "`tosa.clamp` still uses the op");
    assert_fails(add.set_input_1(&editor, clamp.output()?.into()), "before it is made");
    assert_fails(Editor::new(&mut other)?.erase(clamp), "is not in this module");
    editor.replace(clamp, &[clamp.input()?])?;
    assert_fails(clamp.set_max_val(&editor, 1.0), "has been erased");
    assert_fails(editor.users(clamp.output()?), "has been erased");
    assert_fails(editor.run_pipeline("no-such-pass"), "no-such-pass");
    editor.run_pipeline("func.func(canonicalize),cse")?;
    assert_eq!(outputs(editor.module()), [-6.0, 2.0, 6.0]);
    Ok(())
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Erase,
    Replace,
    ReplaceUses,
    InsertBefore,
    InsertAfter,
    Calls,
    SetOperand,
    SetAttribute(i32),
    RemoveDead,
    InferTypes,
}

fn change() -> impl Strategy<Value = (Change, Index, Index)> {
    use Change::*;
    let plain =
        [Erase, Replace, ReplaceUses, InsertBefore, InsertAfter, Calls, SetOperand, RemoveDead, InferTypes];
    let numbers = select(&[0, 1, 2, -1, i32::MAX][..]);
    (
        prop_oneof![6 => select(plain.to_vec()), 1 => numbers.prop_map(SetAttribute)],
        any::<Index>(),
        any::<Index>(),
    )
}

fn apply<'c, 'e>(
    editor: &'e Editor<'c, '_>,
    change: Change,
    view: TosaOperationRef<'c, 'e>,
    value: Value<'c, 'e>,
) -> Result<()> {
    let operation = view.as_operation();
    let identity =
        || IdentityOperation::builder(editor.context(), operation.location()).input_1(value).try_build();
    match (change, view) {
        (Change::Erase, _) => editor.erase(operation),
        (Change::Replace, _) => editor.replace(operation, &[value]),
        (Change::ReplaceUses, _) => editor.replace_uses(operation.operand(0).unwrap_or(value), value),
        (Change::InsertBefore, _) => editor.insert_before(operation, identity()?).map(drop),
        (Change::InsertAfter, _) => {
            editor.replace_uses(value, editor.insert_after(operation, identity()?)?.result(0).unwrap())
        }
        (Change::Calls, _) => {
            let made = editor.build_before(operation, &[value], |_, x| Ok(vec![x[0].add(1)?]))?;
            editor.replace(operation, &made)
        }
        (Change::SetOperand, Add(add)) => add.set_input_2(editor, value),
        (Change::SetOperand, Concat(concat)) => concat.set_input_1(editor, &[value]),
        (Change::SetOperand, Conv2D(conv)) => conv.set_weight(editor, value),
        (Change::SetAttribute(number), Conv2D(conv)) => conv.set_stride(editor, [number.into(), 1]),
        (Change::SetAttribute(number), ReduceSum(sum)) => sum.set_axis(editor, number),
        (Change::SetAttribute(number), Transpose(transpose)) => transpose.set_perms(editor, &[number, 0]),
        (Change::RemoveDead, _) => Ok(_ = editor.remove_dead()),
        _ => editor.infer_types(),
    }
}

/// Handles are taken once for each round, so later changes meet erased ops and their values.
#[test]
fn any_sequence_of_edits_leaves_a_module_that_can_be_checked() {
    let samples = [
        CHAIN,
        include_str!("samples/every_op.mlir"),
        include_str!("samples/stored.mlir"),
        crate::plans::NESTED,
    ];
    let pipeline = select(&["cse", "func.func(canonicalize)", "func.func(tosa-infer-shapes)"][..]);
    let rounds = prop::collection::vec((prop::collection::vec(change(), 1..24), pipeline), 1..3);
    let config = Config { rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&(select(samples.to_vec()), rounds), |(sample, rounds)| {
        let context = melior_tosa::context();
        let mut module = parse(&context, sample);
        let mut editor = Editor::new(&mut module).unwrap();
        for (changes, pipeline) in rounds {
            let views = editor.operations();
            let operands = views.iter().flat_map(|view| {
                let operation = view.as_operation();
                (0..operation.operand_count()).map(move |index| operation.operand(index).unwrap())
            });
            let values: Vec<_> = operands.collect();
            for (change, view, value) in changes.into_iter().filter(|_| !values.is_empty()) {
                let _ = apply(&editor, change, *view.get(&views), *value.get(&values));
            }
            let _ = editor.run_pipeline(pipeline);
        }
        drop(editor);
        let mut text = Vec::new();
        if verify(&module).is_ok() {
            melior_tosa::write_text(&module, &mut text).unwrap();
            prop_assert!(melior_tosa::read_module(&context, &text).is_ok());
        }
        Ok(())
    });
    outcome.unwrap();
}
