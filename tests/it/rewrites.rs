//! The editor as a back end uses it: ports, moves, outlining and patterns.

use std::collections::HashMap;

use melior_tosa::ElementType::{F32, I32};
use melior_tosa::attributes::Profile;
use melior_tosa::edit::{Editor, Key};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::{Module, OperationRef, Value, operation::OperationLike};
use melior_tosa::ops::{AddOperationRef, TosaOperationRef};
use melior_tosa::types::TensorType;
use melior_tosa::{Constant, ErrorKind, Graph, Result, Signature, Target, Tensor, verify};

use crate::jit::array;
use crate::support::{assert_fails, numbers};

#[path = "../../examples/split.rs"]
#[allow(dead_code, reason = "its `main` is not called here")]
mod example;

fn run(module: &Module, inputs: &[Array]) -> Vec<Vec<f64>> {
    Executable::compile(module).unwrap().run("main", inputs).unwrap().iter().map(numbers).collect()
}

fn result<'c, 'e>(operation: impl Into<OperationRef<'c, 'e>>) -> Value<'c, 'e>
where
    'c: 'e,
{
    operation.into().result(0).unwrap().into()
}

#[test]
fn inputs_and_outputs_come_and_go_with_their_names() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", F32, &[1])?;
    let mut module = graph.to_module_named(&[("y", &x.abs()?.neg()?)])?;
    let mut editor = Editor::new(&mut module)?;
    let other = editor.add_input("main", "other", &TensorType::new(F32, &[1])?)?;
    editor.add_outputs("main", &[("size", result(editor.operations()[0])), ("same", other)])?;
    editor.remove_output("main", 0)?;
    assert_fails(editor.remove_output("main", 2), "no output 2");
    assert_fails(editor.remove_input("main", 0), "still in use");
    assert_fails(editor.outputs("mian"), "no function \"mian\", only [\"main\"]");
    editor.replace_uses(editor.inputs("main")?[0], editor.inputs("main")?[1])?;
    editor.remove_input("main", 0)?;
    drop(editor);
    assert_eq!(run(&module, &[array(&[1], &[-2.0f32])]), [[2.0], [-2.0]]);
    let signature = Signature::of(&module, "main")?;
    let names: Vec<_> =
        signature.inputs().iter().chain(signature.outputs()).map(|port| port.name().unwrap()).collect();
    assert_eq!(names, ["other", "size", "same"]);
    Ok(())
}

#[test]
fn a_copy_takes_over_some_uses() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let size = graph.input("x", F32, &[1])?.abs()?;
    let mut module = graph.to_module(&[&size.sub(&size)?])?;
    let editor = Editor::new(&mut module)?;
    let [abs, sub] = editor.operations()[..] else { panic!("there are two ops") };
    assert_fails(editor.clone_before(abs, sub), "before it is made");
    let copy = editor.clone_before(sub, abs)?;
    assert_eq!(editor.replace_uses_if(result(abs), result(copy), |_, position| position == 1)?, 1);
    let users = HashMap::from(
        [abs.into(), copy]
            .map(|maker| (Key::of_operation(maker), editor.users(result(maker)).unwrap().len())),
    );
    assert_eq!(users.into_values().collect::<Vec<_>>(), [1, 1]);
    assert_ne!(Key::of_value(result(abs)), Key::of_value(result(copy)));
    assert_fails(editor.replace_uses_if(result(abs), result(sub), |_, _| true), "before it is made");
    Ok(())
}

/// Sums of earlier values, with a variable that is read and written among them.
fn random_module<'c>(graph: &Graph<'c>, random: &mut fastrand::Rng) -> Result<Module<'c>> {
    let state = graph.variable("state", Constant::new(&[2], &[1, 2])?)?;
    let mut values = vec![graph.input("x", I32, &[2])?];
    for step in 0..12 {
        let [left, right] = [0, 1].map(|_| &values[random.usize(..values.len())]);
        values.push(match random.u8(..6) {
            0 => state.read()?,
            1 => state.write(left).and_then(|()| left.flip(&[0]))?,
            2 => left.reshape(&[2, 1])?.add(step)?.reshape(&[2])?,
            _ => left.sub(right.abs()?)?,
        });
    }
    graph.to_module(&values.iter().step_by(3).collect::<Vec<_>>())
}

#[test]
fn any_set_is_outlined_with_the_same_results_or_is_a_cycle() -> Result<()> {
    let (context, input) = (melior_tosa::context(), [array(&[2], &[5, -7])]);
    let mut outlined = 0;
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut module = random_module(&Graph::new(&context, "main"), &mut random)?;
        let (expected, before) = (run(&module, &input), module.as_operation().to_string());
        let editor = Editor::new(&mut module)?;
        let chosen: Vec<_> =
            editor.operations().into_iter().skip(1).filter(|_| random.u8(..5) == 0).collect();
        match editor.outline(chosen, "part") {
            Ok(_) => {
                verify(&editor.extract("part")?)?;
                assert_fails(editor.remove_output("part", 0), "is called");
                assert_eq!(run(editor.module(), &input), expected, "seed {seed}");
                outlined += 1;
            }
            Err(error) => {
                assert!(
                    ["a cycle", "no op to outline"].iter().any(|cause| error.message().contains(cause)),
                    "{error}"
                );
                assert_eq!(editor.module().as_operation().to_string(), before);
            }
        }
    }
    assert!((15..55).contains(&outlined), "{outlined}");
    Ok(())
}

#[test]
fn a_move_is_refused_exactly_where_it_would_break_the_order() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", F32, &[1])?;
    let pairs = (0..40).map(|_| x.floor()?.ceil()).collect::<Result<Vec<_>>>()?;
    let mut module = graph.to_module(&pairs.iter().collect::<Vec<_>>())?;
    let editor = Editor::new(&mut module)?;
    // Op `2 * k + 1` uses op `2 * k`. Many moves go to one place, so that numbers run out there.
    let (operations, mut order, mut random) =
        (editor.operations(), (0..80usize).collect::<Vec<_>>(), fastrand::Rng::with_seed(1));
    for _ in 0..4000 {
        let (moved, anchor) = (random.usize(1..80), if random.u8(..8) > 0 { 0 } else { random.usize(..80) });
        let mut wanted: Vec<_> = order.iter().copied().filter(|&other| other != moved).collect();
        let Some(place) = wanted.iter().position(|&other| other == anchor) else { continue };
        wanted.insert(place, moved);
        let place_of = |number| wanted.iter().position(|&other| other == number);
        let is_allowed = place_of(moved & !1) < place_of(moved | 1);
        assert_eq!(editor.move_before(operations[anchor], operations[moved]).is_ok(), is_allowed);
        order = if is_allowed { wanted } else { order };
    }
    let keys = editor.operations().into_iter().map(Key::of_operation);
    assert!(keys.eq(order.into_iter().map(|number| Key::of_operation(operations[number]))));
    Ok(())
}

#[test]
fn patterns_that_never_settle_meet_the_limit() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", I32, &[1])?;
    let mut module = graph.to_module(&[&x.add(x.abs()?)?])?;
    let editor = Editor::new(&mut module)?;
    let mut swaps = 0;
    let swapping = editor.rewrite().most_sweeps(5).on(AddOperationRef::new, |add| {
        let (left, right) = (add.input_1()?, add.input_2()?);
        swaps += 1;
        add.set_input_1(&editor, right).and(add.set_input_2(&editor, left)).map(|()| true)
    });
    assert_eq!(
        assert_fails(swapping.run(), "add: the patterns still change this op after 5 sweeps").kind(),
        ErrorKind::Limit
    );
    assert_eq!(swaps, 6);
    Ok(())
}

#[test]
fn the_parts_for_a_target_and_the_rest_give_the_whole_modules_outputs() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", I32, &[2, 2])?.mul(3)?.abs()?;
    let roots = x.cast(F32)?.rsqrt()?.mul(100)?.cast(I32)?;
    let mut module = graph.to_module(&[&Tensor::stack(&[roots.add(&x)?, roots], 0)?, &x])?;
    let input = array(&[2, 2], &[1, -3, 12, 27]);
    let expected = run(&module, std::slice::from_ref(&input));

    let npu = Target::new([Profile::ProInt]);
    let parts = example::split(&mut module, &npu)?;
    let conforming: Vec<_> =
        parts.iter().map(|(name, part)| (name.as_str(), npu.validate(part).is_ok())).collect();
    assert_eq!(conforming, [("npu_0", true), ("cpu_1", false), ("npu_2", true)]);

    // `main` is now a list of calls, which says what each part is given.
    let editor = Editor::new(&mut module)?;
    let first = editor.inputs("main")?[0];
    let mut arrays = HashMap::from([(Key::of_value(first), input)]);
    let calls = std::iter::successors(editor.users(first)?.pop(), |call| call.next_in_block());
    for (call, (name, part)) in calls.zip(&parts) {
        assert!(TosaOperationRef::new(call).is_none());
        let inputs: Vec<_> = call.operands().map(|operand| arrays[&Key::of_value(operand)].clone()).collect();
        arrays.extend(call.results().map(Key::of_value).zip(Executable::compile(part)?.run(name, &inputs)?));
    }
    let outputs = editor.outputs("main")?.into_iter().map(|output| numbers(&arrays[&Key::of_value(output)]));
    assert_eq!(outputs.collect::<Vec<_>>(), expected);
    Ok(())
}
