//! The tensor layer's ownership, errors and output.

use std::collections::HashMap;

use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::ops::{DimOperation, TileOperation};
use melior_tosa::tensor::{CoordinateMode, NearestMode, PadMode};
use melior_tosa::{ElementType, ErrorKind, Graph, Target, Tensor};

use crate::support::{Bench, assert_fails, counting};

#[test]
fn tensors_outlive_scopes_graphs_and_source_buffers() {
    fn doubled<'c>(graph: &Graph<'c>, x: &Tensor<'c>) -> Tensor<'c> {
        let source = vec![2.0f32; 3];
        x.mul(graph.constant(&[3], &source).unwrap()).unwrap()
    }
    let context = melior_tosa::context();
    let (bench, mut kept) = (Bench::new(&context), HashMap::new());
    kept.insert("y", doubled(&bench.graph, &bench.input(&[3], &counting(3))));
    bench.check([(Ok(kept["y"].clone()), "2 4 6")]);
    drop(bench);
    assert!(kept["y"].graph().to_module(&[&kept["y"].exp().unwrap()]).is_ok());
}

#[test]
fn a_mistake_names_the_call_and_its_line_and_leaves_the_graph_usable() {
    let (context, foreign) = (melior_tosa::context(), melior_tosa::context());
    let bench = Bench::new(&context);
    let (x, weight) = (bench.input(&[1, 1, 3], &counting(3)), bench.constant(&[1, 1, 1], &[2.0]));
    let (outcome, line) = (x.conv().weight(&weight).strides(&[0]).call(), line!());
    assert_fails(
        outcome,
        &format!("conv: strides is [0], but each must be at least 1 (at {}:{line}:", file!()),
    );
    let (outcome, line) = (&x + bench.constant(&[2], &[1.0, 2.0]), line!());
    assert_fails(outcome, &format!("add: shapes 1x1x3 and 2 do not broadcast (at {}:{line}:", file!()));
    assert_fails(
        bench.graph.with_label("layer 1", || x.softmax(3)),
        "softmax: axis 3 is outside rank 3 (at \"layer 1\", tests",
    );
    for other in [&context, &foreign] {
        let stranger = Graph::new(other, "other").input("x", ElementType::F32, &[1]).unwrap();
        assert_fails(x.add(&stranger), "another graph");
        assert_fails(bench.graph.to_module(&[&stranger]), "another graph");
    }
    assert_fails(bench.input(&[1], &[1]).add(0.5), "0.5 is not a value of i32");
    assert_eq!(
        assert_fails(bench.graph.input("x", ElementType::I64, &[1]), "no tensors of i64").kind(),
        ErrorKind::Unsupported
    );
    bench.check([(x.conv().weight(&weight).call(), "2 4 6")]);
}

#[test]
fn the_module_has_only_what_an_expert_would_write() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (image, weight) =
        (bench.input(&[1, 2, 6, 6], &counting(72)), bench.constant(&[2, 2, 3, 3], &counting(36)));
    let conv = |x| Tensor::conv(&x).weight(&weight).pads(&[1; 4]).call().unwrap();
    let first = conv(image).relu().unwrap();
    first.exp().unwrap();
    let second = conv(first.max_pool().kernel_shape(&[1, 1]).call().unwrap()).add(&first).unwrap();
    let module = bench.graph.to_module(&[&Tensor::concat(&[&second, &first], 1).unwrap()]).unwrap();
    let text = module.as_operation().to_string();
    let counts =
        ["tosa.transpose", "tosa.exp", "tosa.const\"", "tosa.reshape"].map(|name| text.matches(name).count());
    assert_eq!(counts, [2, 0, 2, 0], "{text}");
    Target::new([Profile::ProFp]).validate(&module).unwrap();
}

#[test]
fn a_group_norm_keeps_the_layout_of_the_convolutions_around_it() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let identity: Vec<_> = (0..16).map(|index| f32::from(index % 5 == 0)).collect();
    let weight = bench.constant(&[4, 4, 1, 1], &identity);
    let conv = |x| Tensor::conv(&x).weight(&weight).call().unwrap();
    // The groups have means of 3 and 20, and deviations of 2 and 10.
    let image = conv(bench.input(&[1, 4, 1, 2], &[1.0f32, 1.0, 5.0, 5.0, 10.0, 30.0, 30.0, 10.0]));
    let vector = |values: &[f32]| bench.constant(&[values.len() as i64], values);
    let (scale, bias) = (vector(&[2.0, 2.0, 3.0, 3.0]), vector(&[0.0, 0.0, 10.0, 10.0]));
    let direct = image.group_norm().groups(2).scale(&scale).bias(&bias).epsilon(0.0).call().unwrap();
    let (scale, bias) = (vector(&[2.0, 3.0]), vector(&[0.0, 10.0]));
    let as_instances = |shape: &[i64]| {
        let instances = image.reshape(shape)?;
        instances.instance_norm().scale(&scale).bias(&bias).epsilon(0.0).call()?.reshape(image.shape())
    };
    for normalized in [direct, as_instances(&[1, 2, -1]).unwrap(), as_instances(&[1, 2, 2, 2]).unwrap()] {
        let result = conv(normalized);
        let text = bench.graph.to_module(&[&result]).unwrap().as_operation().to_string();
        assert_eq!(text.matches("tosa.transpose").count(), 2, "{text}");
        bench.check([(Ok(result), "-2 -2 2 2 7 13 13 7")]);
    }
    // Here each instance is one channel, and the first two have no deviation.
    let halves = image.reshape(&[2, 2, 2]).unwrap();
    bench.check([(
        halves.instance_norm().scale(&scale).bias(&bias).epsilon(1e-9).call(),
        "0 0 10 10 -2 2 13 7",
    )]);
}

#[test]
fn a_dynamic_batch_goes_through() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (x, identity) =
        (bench.batch(&[2, 2, 2], &counting(8)), bench.constant(&[2, 2], &[1.0, 0.0, 0.0, 1.0]));
    bench.check([
        (x.matmul(&identity), "1 2 3 4 5 6 7 8"),
        (identity.matmul(&x), "1 2 3 4 5 6 7 8"),
        (x.matmul(&x), "7 10 15 22 67 78 91 106"),
        (x.fully_connected().weight(&bench.constant(&[1, 2], &[1.0, 10.0])).call(), "21 43 65 87"),
        (x.gather(&bench.input(&[1], &[1]), 2), "2 4 6 8"),
        (x.slice().starts(&[0, 1]).ends(&[i64::MAX, 2]).call(), "3 4 7 8"),
        (
            x.pad()
                .pads(&[1, 0])
                .axes(&[2])
                .mode(PadMode::Edge)
                .call()
                .and_then(|x| x.global_avg_pool()?.mul(3.0)?.add(0.5)?.floor()),
            "4 10 16 22",
        ),
    ]);
}

#[test]
fn rounding_errors_do_not_become_whole_ones() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (x, ramp) = (bench.input(&[3], &[41.0f32, 82.0, 49.0]), bench.input(&[10], &counting(10)));
    let tenths = bench.input(&[1 << 20], &vec![0.1f32; 1 << 20]);
    let shrunk = ramp
        .resize()
        .scales(&[0.8])
        .coordinate_transformation_mode(CoordinateMode::Asymmetric)
        .nearest_mode(NearestMode::Floor);
    bench.check([
        (x.div(41.0).unwrap().floor(), "1 2 1"),
        (x.div(&x).unwrap().cast(ElementType::I32), "1 1 1"),
        (x.sqrt().unwrap().floor(), "6 9 7"),
        (tenths.reduce_mean().call().and_then(|mean| mean.mul(1e4)?.add(0.5)?.floor()), "1000"),
        (shrunk.call(), "1 2 3 4 6 7 8 9"),
        (x.slice().starts(&[-1]).ends(&[i64::MAX]).steps(&[-1]).call(), "49 82 41"),
    ]);
}

#[test]
fn bodies_capture_nest_and_end() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (graph, limit, step) = (&bench.graph, bench.input(&[], &[7]), bench.input(&[2, 1], &[1, 10]));
    let (start, mut escaped) = (graph.constant(&[], &[0]).unwrap(), None);
    let sums = graph.while_loop(
        &[&start, &step],
        |state| state[0].less(&limit),
        |state| {
            let is_odd = state[0].and(1)?.equal(1)?;
            let next =
                graph.cond(&is_odd, || Ok(vec![state[1].add(&step)?]), || Ok(vec![state[1].clone()]))?;
            escaped = Some(next[0].transpose(&[1, 0])?);
            Ok(vec![state[0].add(1)?, next[0].clone()])
        },
    );
    assert_fails(escaped.as_ref().unwrap().abs(), "made in a body that has ended");
    escaped.unwrap().value();
    let truth = limit.greater(0).unwrap();
    assert_fails(
        graph.cond(&truth, || Ok(vec![limit.abs()?]), || Ok(vec![step.clone()])),
        "cond: the else branch gives [Tensor(2x1 of i32)]",
    );
    assert_fails(
        graph.cond(&truth, || Ok(vec![limit.abs()?.exp()?]), || Ok(vec![])),
        "exp: the input must be f32",
    );
    let sums = sums.unwrap();
    bench.check([(Ok(sums[1].clone()), "4 40")]);
    Target::new([Profile::ProInt])
        .extensions([Extension::Controlflow])
        .validate(&graph.to_module(&[&sums[1]]).unwrap())
        .unwrap();
}

#[test]
fn generated_builders_join_in() {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (graph, x) = (&bench.graph, bench.batch(&[3], &counting(3)));
    let size = graph
        .push(
            DimOperation::builder(&context, graph.location())
                .input_1(x.value())
                .with_axis(0)
                .try_build()
                .unwrap(),
        )
        .unwrap();
    let seven = graph.constant(&[1], &[7]).unwrap();
    let repeated =
        TileOperation::builder(&context, graph.location()).input_1(seven.value()).multiples(size[0].value());
    bench.check([(Ok(graph.push(repeated.try_build().unwrap()).unwrap().remove(0)), "7 7 7")]);
    let other = Graph::new(&context, "other");
    assert_fails(
        other.push(
            DimOperation::builder(&context, other.location())
                .input_1(x.value())
                .with_axis(0)
                .try_build()
                .unwrap(),
        ),
        "another graph",
    );
}

#[test]
fn an_unsigned_tensor_stays_so_through_a_builder() -> melior_tosa::Result<()> {
    use melior_tosa::ops::{CastOperation, ConcatOperation, RescaleOperation, ReverseOperation};
    let context = &melior_tosa::context();
    let bench = Bench::new(context);
    let (graph, here) = (&bench.graph, bench.graph.location());
    let x = bench.input(&[2], &[255u8, 1]);
    let signed = x.bit_cast(ElementType::I8)?;
    let reverse = |input| ReverseOperation::builder(context, here).input_1(input).with_axis(0);
    // Both builders are started before either op is pushed.
    let [of_unsigned, of_signed] = [reverse(x.value()), reverse(signed.value())];
    let [multiplier, shift, zero] =
        [graph.constant(&[1], &[1 << 30])?, graph.constant(&[1], &[30i8])?, graph.constant(&[1], &[0i8])?];
    let (wide, wide_zero) = (bench.input(&[1], &[200i16]), graph.constant(&[1], &[0i16])?);
    let rescale = RescaleOperation::builder(context, here)
        .input(wide.value())
        .multiplier(multiplier.value())
        .shift(shift.value())
        .input_zp(wide_zero.value())
        .output_zp(zero.value())
        .with_scale32(true)
        .with_rounding_mode(melior_tosa::attributes::RoundingMode::SingleRound)
        .with_per_channel(false)
        .with_input_unsigned(false)
        .with_output_unsigned(true)
        .result_element_type(ElementType::I8);
    let pushed = |results: melior_tosa::Result<Vec<_>>| results.map(|mut results| results.remove(0));
    bench.check([
        (pushed(graph.push(of_unsigned.try_build()?)), "1 255"),
        (pushed(graph.push(of_signed.try_build()?)), "1 -1"),
        (pushed(graph.push(rescale.try_build()?)), "200"),
    ]);

    let cast = CastOperation::builder(context, here).input(x.value()).result_element_type(ElementType::I32);
    assert_fails(graph.push(cast.try_build()?), "would read an unsigned operand as signed");
    let mixed = ConcatOperation::builder(context, here).input_1(&[x.value(), signed.value()]).with_axis(0);
    assert_fails(graph.push(mixed.try_build()?), "mixes signed and unsigned");
    Ok(())
}
