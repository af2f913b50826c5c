//! Safe programs that drop a value's owner before the builder or the op that refers to it.
//!
//! `make valgrind` shows that none of them reads freed memory.

use melior_tosa::edit::Editor;
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::{Block, BlockLike, Location, Region, RegionLike, Type, ValueLike};
use melior_tosa::ops::TosaOperationRef::{Abs, Exp};
use melior_tosa::ops::{AbsOperation, ConcatOperation, ConstOperation, WhileOperation};
use melior_tosa::{ElementType, Graph, Result, verify};

use crate::support::{assert_fails, parse};

const TWO_OPS: &str = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
    %unused = tosa.exp %x : (tensor<2xf32>) -> tensor<2xf32>
    %also_unused = tosa.abs %x : (tensor<2xf32>) -> tensor<2xf32>
    return %x : tensor<2xf32>
}";

fn constant(context: &Context) -> Result<ConstOperation<'_>> {
    ConstOperation::from_slice(context, Location::unknown(context), &[2], &[1.0f32, -2.0])
}

/// Reads the operand after other ops have had the chance to take its memory.
#[track_caller]
fn assert_operand_lives(context: &Context, operation: AbsOperation) -> Result<()> {
    let here = Location::unknown(context);
    let others = (0..8).map(|_| ConstOperation::from_slice(context, here, &[1], &[7]));
    let _others = others.collect::<Result<Vec<_>>>()?;
    assert_eq!(operation.input_1()?.r#type().to_string(), "tensor<2xf32>");
    Ok(())
}

#[test]
fn a_temporary_op_stays_for_its_user() -> Result<()> {
    let context = &melior_tosa::context();
    let here = Location::unknown(context);
    let abs =
        AbsOperation::builder(context, here).input_1(constant(context)?.output()?.into()).try_build()?;
    assert_operand_lives(context, abs)?;

    let later = AbsOperation::builder(context, here).input_1(constant(context)?.output()?.into());
    let parts = ConcatOperation::builder(context, here)
        .input_1(&[constant(context)?.output()?.into(), constant(context)?.output()?.into()]);
    assert_operand_lives(context, later.try_build()?)?;
    assert_eq!(parts.with_axis(0).try_build()?.output()?.r#type().to_string(), "tensor<4xf32>");
    Ok(())
}

#[test]
fn a_graph_stays_for_a_builder_and_for_an_op() -> Result<()> {
    let context = &melior_tosa::context();
    let start = || -> Result<_> {
        let graph = Graph::new(context, "main");
        let y = graph.input("x", ElementType::F32, &[2])?.exp()?;
        Ok(AbsOperation::builder(context, graph.location()).input_1(y.value()))
    };
    assert_operand_lives(context, start()?.try_build()?)?;

    let graph = Graph::new(context, "main");
    let x = graph.input("x", ElementType::F32, &[2])?;
    let abs = AbsOperation::builder(context, graph.location()).input_1(x.value()).try_build()?;
    drop((graph, x));
    assert_operand_lives(context, abs)
}

#[test]
fn an_edited_module_stays_for_a_builder_and_for_an_op() -> Result<()> {
    let context = &melior_tosa::context();
    for (is_erased, is_built_in_time) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut module = parse(context, TWO_OPS);
        let editor = Editor::new(&mut module)?;
        let [Exp(exp), _] = editor.operations()[..] else { panic!("other ops") };
        let mut builder =
            Some(AbsOperation::builder(context, Location::unknown(context)).input_1(exp.output()?.into()));
        if is_erased {
            editor.erase(exp)?;
        }
        let built = builder.take_if(|_| is_built_in_time).map(|builder| builder.try_build());
        drop(editor);
        verify(&module)?;
        drop(module);
        assert_operand_lives(context, built.or(builder.map(|builder| builder.try_build())).unwrap()?)?;
    }
    Ok(())
}

#[test]
fn what_is_refused_stays_for_its_user() -> Result<()> {
    let context = &melior_tosa::context();
    let here = Location::unknown(context);
    let foreign = constant(context)?;
    let refused = AbsOperation::builder(context, here).input_1(foreign.output()?.into()).try_build()?;
    let user = AbsOperation::builder(context, here).input_1(refused.output()?.into()).try_build()?;
    assert_fails(Graph::new(context, "main").push(refused), "belongs to another graph");
    assert_operand_lives(context, user)?;

    let region = Region::new();
    let block = region.append_block(Block::new(&[(Type::parse(context, "tensor<2xf32>").unwrap(), here)]));
    let user = AbsOperation::builder(context, here).input_1(block.argument(0)?.into());
    drop(WhileOperation::builder(context, here).cond_graph(region));
    assert_operand_lives(context, user.try_build()?)
}

#[test]
fn an_op_that_stays_does_not_need_its_own_operands() -> Result<()> {
    let context = &melior_tosa::context();
    let here = Location::unknown(context);
    let block = Block::new(&[(Type::parse(context, "tensor<2xf32>").unwrap(), here)]);
    let first = AbsOperation::builder(context, here).input_1(block.argument(0)?.into()).try_build()?;
    let second = AbsOperation::builder(context, here).input_1(first.output()?.into()).try_build()?;
    drop((first, block));
    assert_operand_lives(context, second)
}

#[test]
fn build_before_notices_what_its_closure_erases() -> Result<()> {
    let context = &melior_tosa::context();
    for erases_anchor in [true, false] {
        let mut module = parse(context, TWO_OPS);
        let editor = Editor::new(&mut module)?;
        let [Exp(input), Abs(anchor)] = editor.operations()[..] else { panic!("other ops") };
        let outcome = editor.build_before(anchor, &[input.output()?.into()], |_, x| {
            if erases_anchor {
                editor.erase(anchor)?
            } else {
                editor.erase(input)?
            }
            Ok(vec![x[0].neg()?])
        });
        assert_fails(outcome, "has been erased");
        assert_eq!(editor.operations().len(), 1);
        verify(editor.module())?;
    }
    Ok(())
}
