//! Symbolic sizes, and `specialize`.

use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::Module;
use melior_tosa::tensor::{CoordinateMode, DepthToSpaceMode, Interpolation, NearestMode, PadMode};
use melior_tosa::{
    AutoPad, Constant, ElementType, Error, ErrorKind, Graph, Result, Signature, Size, Target, Tensor, sizes,
    specialize,
};
use proptest::prelude::*;

use crate::support::{Bench, assert_fails, counting, numbers, parse};
use crate::windows::seeded;

/// Random choices that two builds can replay.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn below(&mut self, count: usize) -> usize {
        usize::from(*self.0.next().unwrap()) % count
    }

    fn among<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn size(&mut self, sizes: &[Size]) -> Size {
        let (size, other) = (self.among(sizes), self.among(sizes));
        self.among(&sizes![
            0,
            1,
            2,
            -1,
            -2,
            size,
            size - 1,
            size / 2,
            size - other,
            -size % 3,
            size.min(other)
        ])
    }
}

/// One call from a tensor of rank 4 to another.
fn step<'c>(x: &Tensor<'c>, bytes: &[u8]) -> Result<Tensor<'c>> {
    let (mut choose, sizes, graph) = (Choices(bytes.iter()), x.sizes(), x.graph());
    let [batch, channels, height, width] = sizes[..] else { panic!("{x:?}") };
    let axis = choose.below(4) as i64;
    let size = x.size(axis)?;
    let strides = [choose.among(&[1, 2, 3]), choose.among(&[1, 2])];
    let auto_pad = choose.among(&[AutoPad::NotSet, AutoPad::NotSet, AutoPad::SameUpper, AutoPad::SameLower]);
    let pads = [0; 4].map(|_| choose.below(2) as i64 * i64::from(auto_pad == AutoPad::NotSet));
    let filters = |shape: &[i64]| graph.constant(shape, &counting(shape.iter().product()))?.sin();
    match choose.below(26) {
        0 => x.transpose(&choose.among(&[[0, 1, 3, 2], [2, 1, 0, 3], [3, 0, 1, 2]])),
        1 => x.reshape_to(
            &choose.among(&[sizes![batch, channels, -1, 1], sizes![width, channels, height, -1]]),
        ),
        2 => x.reshape(&[0, 0, 1, -1]),
        3 | 4 => {
            let (start, end) = (choose.size(&sizes), choose.size(&sizes));
            let end = choose.among(&sizes![end, end, i64::MAX, i64::MIN]);
            x.slice_by()
                .starts(&[start])
                .ends(&[end])
                .axes(&[axis])
                .steps(&[choose.among(&[1, 1, 2, 3, -1, -2])])
                .call()
        }
        5 | 6 => {
            let mode = choose.among(&[
                PadMode::Constant,
                PadMode::Constant,
                PadMode::Edge,
                PadMode::Reflect,
                PadMode::Wrap,
            ]);
            x.pad_by()
                .pads(&[choose.size(&sizes), choose.size(&sizes)])
                .axes(&[axis])
                .mode(mode)
                .zero_point(2)
                .call()
        }
        7 => Tensor::concat(&[x, &x.narrow(axis, 0, size / 2)?.neg()?], axis),
        8 => Ok(x.split_by(axis, &[size / 2, size - size / 2])?.remove(1)),
        9 => x.tile_by(&sizes![1, 1, batch.min(2), 2]),
        10 => x.reduce_mean().axes(&[axis]).call()?.expand_to(&sizes)?.sub(x),
        11 => x.reduce_max().axes(&[axis]).call(),
        12 => x.softmax(axis),
        13 => x.matmul(&x.narrow(0, 0, 1)?.transpose(&[0, 1, 3, 2])?)?.div(width)?.tanh(),
        14 => x.gather(&graph.range(size - 1, -1, -2)?, axis),
        15 => x.gather(&graph.constant(&[1], &[-1])?, axis),
        16 => x.triu(height - width)?.add(graph.range(0, width, 1)?.cast(ElementType::F32)?),
        17 => x.mul(choose.size(&sizes))?.div(batch * channels),
        18 => {
            let x = x.reduce_sum().axes(&[1]).call()?;
            let weight = filters(&[2, 1, 3, 2])?;
            x.conv()
                .weight(&weight)
                .strides(&strides)
                .auto_pad(auto_pad)
                .pads(&pads)
                .dilations(&[1, choose.among(&[1, 2])])
                .call()
        }
        19 => {
            let x = x.reduce_sum().axes(&[1]).call()?;
            let weight = filters(&[1, 2, 2, 3])?;
            x.conv_transpose()
                .weight(&weight)
                .strides(&strides)
                .auto_pad(auto_pad)
                .pads(&pads)
                .dilations(&[choose.among(&[1, 2]), 1])
                .call()
        }
        20 => x
            .max_pool()
            .kernel_shape(&[3, 2])
            .strides(&strides)
            .auto_pad(auto_pad)
            .pads(&pads)
            .ceil_mode(axis < 2)
            .dilations(&[1, choose.among(&[1, 2])])
            .call(),
        21 => x
            .avg_pool()
            .kernel_shape(&[2, 3])
            .strides(&strides)
            .auto_pad(auto_pad)
            .pads(&pads)
            .ceil_mode(axis < 2)
            .count_include_pad(axis % 2 == 0)
            .call(),
        22 | 23 => {
            use CoordinateMode::*;
            let builder = x
                .resize()
                .axes(&[2, 3])
                .mode(choose.among(&[Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic]))
                .nearest_mode(choose.among(&[
                    NearestMode::Floor,
                    NearestMode::RoundPreferFloor,
                    NearestMode::RoundPreferCeil,
                ]))
                .coordinate_transformation_mode(choose.among(&[
                    HalfPixel,
                    AlignCorners,
                    Asymmetric,
                    PytorchHalfPixel,
                ]));
            match axis {
                0 => builder.scales(&[2.0, 2.0]).call(),
                1 => builder.scales(&[1.5, 0.5]).call(),
                2 => builder.symbolic_sizes(&[height * 2, width]).call(),
                _ => builder.symbolic_sizes(&[width, height + 1]).call(),
            }
        }
        24 => x
            .pad_by()
            .pads(&sizes![0, 0, height % 2, width % 2])
            .axes(&[2, 3])
            .call()?
            .space_to_depth(2, DepthToSpaceMode::Crd),
        _ => x.layer_norm().scale(&filters(&[1])?).axis(axis).epsilon(0.5).call(),
    }
}

fn run(module: &Module, inputs: &[Array]) -> Result<Array> {
    Ok(Executable::compile(module)?.run("main", inputs)?.remove(0))
}

fn strict() -> Target {
    Target::new([Profile::ProInt, Profile::ProFp]).extensions([Extension::Controlflow])
}

#[test]
fn symbolic_chains_equal_known_ones() {
    let context = melior_tosa::context();
    let steps = prop::collection::vec(prop::array::uniform20(any::<u8>()), 1..6);
    seeded(200, ([1..4i64, 1..4i64, 1..8i64, 1..8i64], steps), |(shape, steps)| {
        let names = ["batch", "channels", "height", "width"];
        let mut known = Graph::new(&context, "main").input("x", ElementType::F32, &shape)?;
        let mut symbolic =
            Graph::new(&context, "main").symbolic_input("x", ElementType::F32, &names.map(Size::named))?;
        for bytes in &steps {
            let is_small = |next: &Tensor| (1..5000).contains(&next.shape().iter().product::<i64>());
            if let Some(next) = step(&known, bytes).ok().filter(is_small) {
                (known, symbolic) = (next, step(&symbolic, bytes)?);
            }
        }
        let values = counting(shape.iter().product()).iter().map(|value| (value * 1.7).sin()).collect();
        let input = [Array::new(&shape, values)?];
        let expected = run(&known.graph().to_module(&[&known])?, &input)?;
        let dynamic = symbolic.graph().to_module(&[&symbolic])?;
        let fixed = specialize(&dynamic, &names.into_iter().zip(shape).collect::<Vec<_>>())?;
        strict().validate(&fixed)?;
        for found in [run(&dynamic, &input)?, run(&fixed, &input)?] {
            prop_assert_eq!(found.shape(), expected.shape());
            for (found, expected) in numbers(&found).into_iter().zip(numbers(&expected)) {
                prop_assert!(
                    found == expected
                        || found.is_nan() && expected.is_nan()
                        || (found - expected).abs() <= 1e-4 * (1.0 + expected.abs()),
                    "{found}, not {expected}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn simplified_sizes_keep_their_values() {
    let context = melior_tosa::context();
    let terms = prop::collection::vec((0..7u8, any::<u8>(), any::<u8>(), -4..9i64), 1..9);
    seeded(300, ([0..12i64, 0..12i64], terms), |(values, terms)| {
        let mut pool = vec![(Size::named("a"), values[0]), (Size::named("b"), values[1])];
        for (operator, first, second, number) in terms {
            pool.push((number.into(), number));
            let ((left, x), (right, y)) =
                (pool[usize::from(first) % pool.len()], pool[usize::from(second) % pool.len()]);
            pool.push(match operator {
                0 => (left + right, x + y),
                1 => (left - right, x - y),
                2 if (x * y).abs() < 1000 => (left * right, x * y),
                3 if y > 0 => (left / right, x.div_euclid(y)),
                4 if y > 0 => (left % right, x.rem_euclid(y)),
                5 => (left.min(right), x.min(y)),
                _ => (left.max(right), x.max(y)),
            });
        }
        let (size, value) = pool[pool.len() - 1];
        prop_assert!(size.bounds().contains(&value), "{size} is {value}, outside {:?}", size.bounds());
        let graph = Graph::new(&context, "main");
        graph.symbolic_input("x", ElementType::F32, &sizes!["a", "b"])?;
        let repeated = graph.tensor_of_sizes(&[size])?.tile_by(&[size.max(-size) + 1])?;
        let input = Array::new(&values, vec![0f32; (values[0] * values[1]) as usize])?;
        let found = run(&graph.to_module(&[&repeated])?, &[input])?;
        prop_assert_eq!(
            found.as_slice::<i32>()?,
            vec![value as i32; value.unsigned_abs() as usize + 1],
            "{}",
            size
        );
        Ok(())
    });
}

#[test]
fn sizes_that_must_agree_become_equal() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["rows", "depth"])?;
    let y = graph.symbolic_input("y", ElementType::F32, &sizes!["inner", "columns"])?;
    let longer = Tensor::concat(&[&y, &y.narrow(0, 0, 1)?], 0)?;
    x.matmul(&y)?;
    assert_eq!(y.size(0)?, x.size(1)?);
    assert_fails(x.matmul(&longer), "a has depth columns, b has depth + 1 rows");
    assert_fails(x.reshape_to(&sizes!["other", -1]), "no input of this graph gives the size other");
    assert_fails(x.reshape_to(&sizes![x.size(0)? / 0]), "a size is undefined");

    // A call that fails teaches nothing.
    assert_fails(Tensor::concat(&[&x, &y, &longer.unsqueeze(&[0])?], 1), "do not join");
    y.matmul(&graph.constant(&[3], &[1f32, 2.0, 3.0])?)?;
    assert_eq!(y.sizes(), sizes!["depth", 3]);

    // The module holds its inputs to that, even without the products.
    let module = graph.to_module(&[&x])?;
    assert_eq!(Signature::of(&module, "main")?.dynamic_sizes(), ["rows", "depth"]);
    let zeros = |rows: i64, columns: i64| {
        Array::new(&[rows, columns], vec![0f32; (rows * columns) as usize]).unwrap()
    };
    assert_fails(run(&module, &[zeros(1, 2), zeros(4, 3)]), "\"depth\" is 2 in input 0, but 4 in input 1");
    assert_fails(run(&module, &[zeros(1, 2), zeros(2, 5)]), "must be tensor<?x3xf32>");
    Ok(())
}

#[test]
fn names_survive_in_files_and_an_empty_cache_is_dropped() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let cache = graph.symbolic_input("cache", ElementType::F32, &sizes!["a \"past\"", 2])?;
    let joined = Tensor::concat(&[&cache, &graph.input("new", ElementType::F32, &[1, 2])?], 0)?;
    let module = graph.to_module(&[&joined.reduce_mean().axes(&[0]).call()?])?;
    let (mut text, mut bytecode) = (Vec::new(), Vec::new());
    melior_tosa::write_text(&module, &mut text)?;
    melior_tosa::write_bytecode(&module, &mut bytecode)?;
    for stored in [text, bytecode] {
        let fixed = specialize(&melior_tosa::read_module(&context, &stored)?, &[("a \"past\"", 0)])?;
        let inputs = [Array::new(&[0, 2], Vec::<f32>::new())?, Array::new(&[1, 2], vec![3f32, 4.0])?];
        assert_eq!(run(&fixed, &inputs)?.as_slice::<f32>()?, [3.0, 4.0]);
    }
    assert_fails(specialize(&module, &[("past", 1)]), "is not one of the module's dynamic sizes");
    assert_fails(specialize(&module, &[("new:0", 2)]), "cannot be both 1 and 2");
    assert_fails(
        specialize(&graph.to_module(&[&cache.abs()?])?, &[("0:0", 0)]),
        "abs: these sizes leave the op an empty",
    );
    Ok(())
}

#[test]
fn specialize_leaves_no_minus_one_in_a_module_from_elsewhere() -> Result<()> {
    let context = melior_tosa::context();
    let text = "
        func.func private @flat(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
          %shape = tosa.const_shape {values = dense<[-1, 6]> : tensor<2xindex>} : () -> !tosa.shape<2>
          %y = tosa.reshape %x, %shape : (tensor<?x2x3xf32>, !tosa.shape<2>) -> tensor<?x6xf32>
          return %y : tensor<?x6xf32>
        }
        func.func @main(%x: tensor<?x2x3xf32>) -> tensor<?x2xf32> {
          %y = func.call @flat(%x) : (tensor<?x2x3xf32>) -> tensor<?x6xf32>
          %start = tosa.const_shape {values = dense<[0, 1]> : tensor<2xindex>} : () -> !tosa.shape<2>
          %size = tosa.const_shape {values = dense<[-1, 2]> : tensor<2xindex>} : () -> !tosa.shape<2>
          %z = tosa.slice %y, %start, %size : (tensor<?x6xf32>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<?x2xf32>
          return %z : tensor<?x2xf32>
        }";
    let fixed = specialize(&parse(&context, text), &[("0:0", 2)])?;
    let printed = fixed.as_operation().to_string();
    assert!(!printed.contains('?') && !printed.contains("-1"), "{printed}");
    strict().validate(&fixed)?;
    assert_eq!(
        run(&fixed, &[Array::new(&[2, 2, 3], counting(12))?])?.as_slice::<f32>()?,
        [2.0, 3.0, 8.0, 9.0]
    );
    Ok(())
}

#[test]
fn bodies_use_symbolic_sizes_and_variables() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["rows", "columns"])?;
    let steps = graph.variable("steps", Constant::splat(&[1], 0)?)?;
    let grown = graph.while_loop(
        &[&x],
        |state| state[0].reduce_max().call()?.less(10),
        |state| {
            steps.write(&steps.read()?.add(1)?)?;
            Ok(vec![state[0].flatten(0)?.add(x.size(1)?)?.reshape_to(&x.sizes())?])
        },
    )?;
    assert_eq!(grown[0].sizes(), x.sizes());
    let module = graph.to_module(&[&grown[0].add(steps.read()?.cast(ElementType::F32)?.mul(100)?)?])?;
    for module in [specialize(&module, &[("rows", 1), ("columns", 3)])?, module] {
        assert_eq!(
            run(&module, &[Array::new(&[1, 3], counting(3))?])?.as_slice::<f32>()?,
            [310.0, 311.0, 312.0]
        );
    }
    let own = || Err(Error::new(ErrorKind::Unsupported, "not in this model"));
    assert_fails(graph.cond(&steps.read()?.equal(0)?, own, own), "not in this model");
    assert_fails(steps.write(&x), "cannot hold");
    Ok(())
}

#[test]
fn quotients_and_roots_are_exact_only_where_that_decides() -> Result<()> {
    let context = melior_tosa::context();
    let (bench, values) = (Bench::new(&context), counting(2000));
    let x = bench.input(&[2000], &values);
    let ratio = x.div(&x)?;
    let always = bench.input(&[], &[true]);
    let ways = [
        ratio.reshape(&[40, 50])?.transpose(&[1, 0])?.floor()?,
        Tensor::concat(&[&ratio, &ratio], 0)?.mul(3)?.cast(ElementType::I32)?.sub(2)?,
        x.mul(41)?.div(41)?.equal(&x)?,
        x.mul(&x)?.sqrt()?.sub(&x)?.ceil()?.add(1)?,
        bench.graph.cond(&always, || Ok(vec![x.div(&x)?]), || Ok(vec![x.clone()]))?[0].greater_or_equal(1)?,
        x.div(7)?.equal(bench.input(&[2000], &values.iter().map(|value| value / 7.0).collect::<Vec<_>>()))?,
    ];
    for (index, way) in ways.iter().enumerate() {
        assert!(numbers(&bench.run(&[way])[0]).iter().all(|&value| value == 1.0), "way {index}");
    }
    let plain = bench.graph.to_module(&[&ratio.sqrt()?, &ratio.is_nan()?])?.as_operation().to_string();
    assert!(!plain.contains("tosa.sub") && !plain.contains("exact"), "{plain}");
    Ok(())
}
