//! Whole modules from the builders of a body.

use melior_tosa::ElementType::{self, *};
use melior_tosa::attributes::Profile;
use melior_tosa::build::{Body, ModuleBuilder, Value};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::Module;
use melior_tosa::ops::TosaOperationRef;
use melior_tosa::tensor::Narrowing;
use melior_tosa::types::{DYNAMIC, TensorType};
use melior_tosa::{Constant, ErrorKind, Graph, Output, Result, Signature, Target, verify};

use crate::jit::array;
use crate::support::{assert_fails, numbers};

fn tensor(element: ElementType, shape: &[i64]) -> TensorType {
    TensorType::new(element, shape).unwrap()
}

fn run(module: &Module, name: &str, inputs: &[Array]) -> Vec<Vec<f64>> {
    Executable::compile(module).unwrap().run(name, inputs).unwrap().iter().map(numbers).collect()
}

/// The output of a function of one input.
fn computed(
    input: Array,
    build: impl for<'c, 'b> FnOnce(Body<'c, 'b>, Value<'c, 'b>) -> Result<Value<'c, 'b>>,
) -> Result<Vec<f64>> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    let r#type = tensor(input.element_type(), input.shape());
    module.function("main", [("x", r#type)], &["y"], |body, [x]| Ok(vec![build(body, x)?]))?;
    Ok(run(&module.finish(), "main", &[input]).remove(0))
}

#[test]
fn an_int8_convolution_needs_only_what_differs_from_the_defaults() -> Result<()> {
    let levels = computed(array(&[1, 1, 2, 1], &[7i8, -3]), |body, x| {
        let weight = Constant::new(&[2, 1, 1, 1], &[2i8, 5])?;
        let sums = body.conv2d().input(x).weight(weight).bias([4, 10]).input_zp(-3).append()?;
        body.rescale().input(sums).with_scales(&[0.5, 0.1]).output_zp(1).result_element_type(I8).append()
    })?;
    assert_eq!(levels, [13.0, 7.0, 3.0, 2.0]);

    let words = computed(array(&[1, 1, 1, 1], &[30_000i16]), |body, x| {
        let sums = body.conv2d().input(x).weight(Constant::new(&[1, 1, 1, 1], &[100i8])?).append()?;
        assert_eq!(sums.tensor_type()?.element_type(), I48);
        body.rescale().input(sums).with_scales(&[1.0 / 128.0]).result_element_type(I16).append()
    })?;
    assert_eq!(words, [23_438.0]);

    let signed = computed(array(&[2], &[0u8, 255]), |body, x| {
        body.rescale().input(x).with_scales(&[1.0]).input_zp(200).result_element_type(I16).append()
    })?;
    assert_eq!(signed, [-200.0, 55.0]);
    Ok(())
}

#[test]
fn numbers_take_the_type_that_their_field_needs() -> Result<()> {
    let x = || array(&[2, 1], &[-128i8, 3]);
    let negated: Vec<_> = (-128..128).map(|level: i32| (-level).min(127)).collect();
    assert_eq!(computed(x(), |body, x| body.table().input_1(x).table(&negated).append())?, [127.0, -3.0]);
    let padded = computed(x(), |body, x| body.pad().input_1(x).padding([0, 0, 1, 0]).pad_const(9).append())?;
    assert_eq!(padded, [9.0, -128.0, 9.0, 3.0]);
    assert_eq!(
        computed(x(), |body, x| body.mul().input_1([2, -1]).input_2(x).append())?,
        [-256.0, 128.0, 6.0, -3.0]
    );
    assert_fails(
        computed(x(), |body, x| body.mul().input_1(x).input_2(200).append()),
        "mul: `input_2`: 200 is no value of i8",
    );
    assert_fails(
        computed(x(), |body, x| body.mul().input_1(x).input_2(0.5).append()),
        "0.5 is no value of i8",
    );
    assert_fails(computed(x(), |body, _| body.add().input_1(1).input_2(2).append()), "give a `Constant`");
    Ok(())
}

#[test]
fn defaults_follow_each_ops_own_types() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    let inputs = [("floats", tensor(F32, &[1, 1, 1, 1])), ("levels", tensor(I8, &[1, 1, 1, 1]))];
    module.function("main", inputs, &[], |body, [floats, levels]| {
        let conv = |x| body.conv2d().input(x).weight(x);
        let ones =
            [conv(floats), conv(levels), conv(floats), conv(levels).with_pad([0, 1, 0, 0]), conv(levels)];
        ones.into_iter().map(|conv| conv.append()).collect()
    })?;
    let outputs = run(&module.finish(), "main", &[array(&[1; 4], &[1.5f32]), array(&[1; 4], &[-3i8])]);
    assert_eq!(outputs, [&[2.25][..], &[9.0], &[2.25], &[9.0, 0.0], &[9.0]]);
    Ok(())
}

#[test]
fn ranks_are_equalized_on_request() -> Result<()> {
    let sum = |equalizes: bool| {
        computed(array(&[2], &[1.0f32, 2.0]), move |body, x| {
            let add = body.add().input_1(body.constant(&[2, 1], &[10.0f32, 20.0])?).input_2(x);
            if equalizes { add.equalize_ranks() } else { add }.append()
        })
    };
    assert_eq!(sum(true)?, [11.0, 12.0, 21.0, 22.0]);
    assert_fails(sum(false), "only between equal ranks");
    Ok(())
}

#[test]
fn an_error_names_the_field_and_the_line_and_leaves_the_body_as_it_was() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    module.function("main", [("x", tensor(I8, &[2]))], &[], |body, [x]| {
        let line = line!() + 1;
        let outcome = body.negate().input_1(x).input1_zp(Constant::new(&[], &[0i8])?).append();
        let error =
            assert_fails(outcome, "`input1_zp` is tensor<i8>, and must be a tensor with the shape [1]");
        assert!(error.location().unwrap().contains(&format!("bodies.rs:{line}:")), "{error}");

        body.require_target(&Target::new([Profile::ProInt]));
        let sum =
            body.with_label("block", || body.with_label("sum", || body.add().input_1(x).input_2(1).append()));
        let error = assert_fails(sum, "add: the target does not take this op");
        assert!(
            error.kind() == ErrorKind::Target && error.location().unwrap().starts_with("\"block/sum\""),
            "{error}"
        );
        Ok(vec![body.bitwise_not().input_1(x).append()?])
    })?;
    assert_fails(
        module.function("main", [], &[], |_, []| Ok(vec![])),
        "already has something called \"main\"",
    );
    assert_fails(
        module.function("other", [], &["y"], |_, []| Ok(vec![])),
        "1 outputs are named, and 0 returned",
    );
    assert_fails(module.function("other", [], &[], |body, []| Ok(vec![body.shape(&[1])?])), "not a shape");
    let text = module.finish().as_operation().to_string();
    assert!(!text.contains("tosa.const") && !text.contains("other"), "{text}");
    Ok(())
}

#[test]
fn functions_loops_branches_and_variables_work_together() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    module.require_target(
        &Target::new([Profile::ProInt, Profile::ProFp])
            .extensions(["controlflow".parse()?, "variable".parse()?]),
    );
    module.variable("calls", &Constant::new(&[1], &[0.0f32])?)?;
    let halve = module.function("halve", [("x", tensor(I32, &[DYNAMIC]))], &[], |_, [x]| Ok(vec![x]));
    assert!(halve.is_ok(), "a target is asked about ops, and this has none");
    let step = module.function("step", [("x", tensor(I32, &[1]))], &["next"], |body, [x]| {
        let calls = body.variable_read().with_name("calls").append()?;
        body.variable_write()
            .with_name("calls")
            .input_1(body.add().input_1(calls).input_2(1).append()?)
            .append()?;
        assert_fails(body.variable_read().with_name("cals").append(), "no variable \"cals\"");
        assert_fails(
            body.variable_write().with_name("calls").input_1(Constant::new(&[2], &[0, 1])?).append(),
            "not tensor<2xi32>",
        );
        let is_odd =
            body.equal().input_1(body.bitwise_and().input_1(x).input_2(1).append()?).input_2(1).append()?;
        body.cond_if()
            .condition(is_odd)
            .input_list([x])
            .then_graph(|body, [x]| {
                Ok(vec![body.add().input_1(body.mul().input_1(x).input_2(3).append()?).input_2(1).append()?])
            })
            .variadic_else_graph(|body, x| Ok(vec![body.intdiv().input_1(x[0]).input_2(2).append()?]))
            .append()
    })?;
    module.function("main", [("x", tensor(I32, &[1]))], &["one", "steps"], |body, [x]| {
        assert_fails(body.call(&step, [x, x]), "\"step\" takes 1 inputs, and 2 are given");
        let mut results = body
            .while_loop()
            .input_list([x])
            .cond_graph(|body, [x]| Ok(vec![body.greater().input_1(x).input_2(1).append()?]))
            .body_graph(|body, [x]| body.call(&step, [x]))
            .append()?;
        results = body.call(&halve?, results)?;
        results.push(body.variable_read().with_name("calls").append()?);
        Ok(results)
    })?;
    let module = module.finish();
    assert_eq!(run(&module, "main", &[array(&[1], &[27])]), [[1.0], [111.0]]);
    let [signature] = &Signature::all(&module)?[..] else { panic!("the called functions are private") };
    assert_eq!(signature.outputs()[1].name(), Some("steps"));
    Ok(())
}

#[test]
fn a_graph_is_a_function_and_calls_another() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    let floor = module.function("floor", [("x", tensor(F32, &[1]))], &[], |body, [x]| {
        Ok(vec![body.floor().input_1(x).append()?])
    })?;
    let graph = Graph::new(&context, "share");
    graph.narrow_int64(Narrowing::WhereProven);
    let x = graph.symbolic_input("x", F32, &melior_tosa::sizes!["n"])?;
    // The quotient's last bit decides something only inside the other function.
    let whole = graph.call_function(&floor, &[&x.div(&x)?])?.remove(0).cast(I64)?.cast(U8)?;
    assert_eq!(run(&graph.to_module(&[&whole])?, "share", &[array(&[1], &[41.0f32])]), [[1.0]]);
    assert_fails(graph.call_function(&floor, &[&x.cast(I8)?]), "input 0 of \"floor\" is tensor<1xf32>");

    let share = module.add_graph(&graph, &[Output::new("whole", &whole)])?;
    assert_fails(module.add_graph(&graph, &[]), "already has something else called \"share\"");
    module.export(&share)?;
    assert_fails(module.function("f", [], &[], |body, []| body.call(&share, [])), "call it from a graph");
    let outer = Graph::new(&context, "main");
    let result = outer.call_function(&share, &[&outer.input("x", F32, &[1])?])?.remove(0);
    assert_eq!(result.element_type(), U8);
    module.add_graph(&outer, &[Output::new("y", &result.add(199)?)])?;

    let mut other = ModuleBuilder::new(&context);
    assert_fails(other.function("f", [], &[], |body, []| body.call(&share, [])), "of another module");
    let module = module.finish();
    assert_eq!(run(&module, "main", &[array(&[1], &[41.0f32])]), [[200.0]]);
    assert_eq!(Signature::all(&module)?.len(), 2);
    assert_fails(outer.to_module(&[&result]), "has been finished or dropped");
    other.import(&module, "share")?;
    let other = other.finish();
    verify(&other)?;
    assert_eq!(run(&other, "share", &[array(&[1], &[3.0f32])]), [[1.0]]);
    Ok(())
}

#[test]
fn an_outer_body_takes_no_op_from_inside_a_branch() -> Result<()> {
    let outcome = computed(array(&[], &[true]), |outer, x| {
        let branch = outer.cond_if().condition(x).input_list([x]).else_graph(|_, [y]| Ok(vec![y]));
        let branch = branch.then_graph(|_, [y]| outer.logical_not().input_1(x).append().map(|_| vec![y]));
        Ok(branch.append()?[0])
    });
    assert_fails(outcome, "logical_not: this is the outer body");
    Ok(())
}

#[test]
fn a_call_still_fits_once_the_graph_has_learnt_a_size() -> Result<()> {
    let context = melior_tosa::context();
    let mut module = ModuleBuilder::new(&context);
    let same = module.function("same", [("x", tensor(F32, &[DYNAMIC]))], &[], |_, [x]| Ok(vec![x]))?;
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", F32, &melior_tosa::sizes!["n"])?;
    let y = graph.call_function(&same, &[&x])?.remove(0);
    graph.variable("last", Constant::splat(&[2], 0.0f32)?)?.write(&x)?;
    module.add_graph(&graph, &[Output::new("y", &y)])?;
    assert_eq!(run(&module.finish(), "main", &[array(&[2], &[1.0f32, 2.0])]), [[1.0, 2.0]]);
    Ok(())
}

#[test]
fn the_single_op_builders_take_results_tensors_and_plain_types() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", F32, &[2])?;
    let abs =
        melior_tosa::ops::AbsOperation::builder(&context, graph.location()).with_input_1(&x).try_build()?;
    let cast = melior_tosa::ops::CastOperation::builder(&context, graph.location());
    let cast = cast.with_input(abs.output()?).with_output(tensor(I8, &[2])).build();
    assert!(matches!(TosaOperationRef::new(cast.view().into()), Some(TosaOperationRef::Cast(_))));
    graph.push(abs)?;
    assert_eq!(
        run(&graph.to_module(&[&graph.push(cast)?[0]])?, "main", &[array(&[2], &[-3.0f32, 2.0])]),
        [[3.0, 2.0]]
    );
    Ok(())
}
