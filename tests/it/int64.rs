//! 64-bit integers in 32 bits, where that changes no result.

use fastrand::Rng;
use melior_tosa::ElementType::{F32, I32, I64};
use melior_tosa::attributes::{Extension, Profile};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::ir::Module;
use melior_tosa::tensor::Narrowing;
use melior_tosa::{Graph, Result, Signature, Target, Tensor, sizes, specialize};

use crate::jit::array;
use crate::support::{Bench, assert_fails, numbers};

fn is_tosa_1(module: &Module) -> bool {
    Target::validate_for_any(module).unwrap();
    let target = Target::new([Profile::ProInt, Profile::ProFp]).extensions([Extension::Controlflow]);
    target.validate(module).is_ok()
}

fn integers(array: &Array) -> Vec<i64> {
    array
        .as_slice()
        .map_or_else(|_| numbers(array).into_iter().map(|value| value as i64).collect(), <[_]>::to_vec)
}

type Compute = for<'c> fn(&Tensor<'c>) -> Result<Tensor<'c>>;

/// What `compute` gives for an int64 input, and whether it needs no more than TOSA 1.0.
fn outcome(narrowing: Narrowing, values: [i64; 2], compute: Compute) -> Result<(Vec<i64>, bool)> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    graph.narrow_int64(narrowing);
    let module = graph.to_module(&[&compute(&graph.input("x", I64, &[2])?)?])?;
    let input = match Signature::of(&module, "main")?.inputs()[0].tensor_type().element_type() {
        I64 => array(&[2], &values),
        _ => array(&[2], &values.map(|value| i32::try_from(value).unwrap())),
    };
    Ok((integers(&Executable::compile(&module)?.run("main", &[input])?[0]), is_tosa_1(&module)))
}

fn wide<'c>(like: &Tensor<'c>, value: i64) -> Result<Tensor<'c>> {
    like.graph().constant(&[], &[value])
}

#[test]
fn what_can_pass_32_bits_keeps_64() -> Result<()> {
    let rows: [(_, Compute, _); 7] = [
        ([17, 40123], |x| x.mul(1_000_003)?.modulo(4093), [1822, 2110]),
        ([3, -1], |x| x.greater(0)?.select(x, wide(x, i64::MAX)?), [3, i64::MAX]),
        ([1 << 40, 5], |x| x.clamp(0, 100), [100, 5]),
        ([1 << 40, 5], |x| x.equal(wide(x, 1 << 40)?), [1, 0]),
        ([1 << 40, -5], |x| x.cast(F32)?.mul(2)?.cast(I64), [1 << 41, -10]),
        ([1 << 40, 5], |x| x.gather(&x.graph().constant(&[2], &[1, 0])?.shared(), 0), [5, 1 << 40]),
        ([1, 0], |x| x.equal(1)?.cast(I64)?.shift_left(40), [1 << 40, 0]),
    ];
    for (values, compute, expected) in rows {
        assert_eq!(outcome(Narrowing::WhereProven, values, compute)?, (expected.to_vec(), false));
    }
    Ok(())
}

#[test]
fn indices_masks_and_counters_need_only_32_bits() -> Result<()> {
    let rows: [(_, Compute, _); 6] = [
        ([2, -1], |x| x.graph().constant(&[4], &[5i64, 6, 7, 8])?.gather(x, 0), [7, 8]),
        ([1, 0], |x| x.cast(F32)?.sub(1)?.mul(1e9)?.softmax(0), [1, 0]),
        ([7, 1], |x| x.equal(1)?.cast(I64)?.mul(1000)?.add(-3), [-3, 997]),
        (
            [7, 1],
            |x| {
                x.equal(1)?
                    .select(&wide(x, i64::MIN)?, wide(x, 4)?)?
                    .reduce_max()
                    .call()?
                    .greater(0)?
                    .tile(&[2])
            },
            [1, 1],
        ),
        (
            [7, 1],
            |x| {
                x.graph()
                    .constant(&[2], &[5.0f32, 6.0])?
                    .gather(&x.equal(1)?.cast(F32)?.exp()?.div(2)?.cast(I64)?, 0)
            },
            [5, 6],
        ),
        (
            [7, 1],
            |x| {
                let (limit, zero) =
                    (x.equal(1)?.cast(I64)?.reduce_sum().call()?.mul(9)?, wide(x, 0)?.reshape(&[1])?);
                let count = x.graph().while_loop(
                    &[&zero],
                    |state| state[0].less(&limit),
                    |state| Ok(vec![state[0].add(1)?]),
                )?;
                count[0].tile(&[2])
            },
            [9, 9],
        ),
    ];
    for (index, (values, compute, expected)) in rows.into_iter().enumerate() {
        assert_eq!(
            outcome(Narrowing::WhereProven, values, compute)?,
            (expected.to_vec(), true),
            "row {index}"
        );
    }
    Ok(())
}

#[test]
fn narrowing_everywhere_takes_the_users_word_but_for_constants() -> Result<()> {
    assert_eq!(outcome(Narrowing::Everywhere, [3, 4], |x| x.mul(x))?, (vec![9, 16], true));
    assert_fails(outcome(Narrowing::Everywhere, [3, 4], |x| x.add(wide(x, 1 << 40)?)), "does not fit int32");
    Ok(())
}

#[test]
fn a_product_of_a_size_narrows_once_the_size_is_known_to_be_small() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    graph.narrow_int64(Narrowing::WhereProven);
    let x = graph.symbolic_input("x", F32, &sizes!["n"])?;
    let product =
        graph.tensor_of_wide_sizes(&x.sizes())?.mul(1_000_000_000)?.add(x.argmax().call()?.cast(I64)?)?;
    let module = graph.to_module(&[&product.cast(F32)?])?;
    let outputs = Executable::compile(&module)?.run("main", &[array(&[5], &[0.0f32; 5])])?;
    assert_eq!(numbers(&outputs[0]), [5e9]);
    assert!(is_tosa_1(&specialize(&module, &[("n", 2)])?) && !is_tosa_1(&specialize(&module, &[("n", 3)])?));
    Ok(())
}

fn random_step<'c>(random: &mut Rng, values: &[Tensor<'c>]) -> Result<Tensor<'c>> {
    const CONSTANTS: [i64; 10] = [0, 1, -1, 7, 31, 40_000, i32::MAX as i64, -1 << 31, 1 << 33, i64::MIN];
    let mut any = || values[random.usize(..values.len())].clone();
    let (x, other, third) = (any(), any(), any());
    let y = if random.bool() {
        other
    } else {
        wide(&x, CONSTANTS[random.usize(..CONSTANTS.len())])?.expand(&[8])?
    };
    let graph = x.graph();
    Ok(match random.u8(..18) {
        0 => x.add(y)?,
        1 => x.sub(y)?,
        2 => x.mul(y)?,
        3 => x.div(y.or(2)?.and(-2)?)?,
        4 => x.modulo(y.or(1)?)?,
        5 => x.maximum(y)?,
        6 => x.minimum(y)?,
        7 => x.and(y)?,
        8 => x.xor(y)?,
        9 => x.shift_left(y)?,
        10 => x.shift_right(y)?,
        11 => x.less(&third)?.select(&y, third)?,
        12 => x.equal(y)?.cast(I64)?,
        13 => x.reduce_sum().call()?.expand(&[8])?,
        14 => x.cast(F32)?.clamp(-1e9, 3e9)?.cast(I64)?,
        15 => x.cast(I32)?.cast(I64)?,
        16 => graph
            .cond(&x.reduce_max().call()?.greater(0)?, || Ok(vec![y]), || Ok(vec![third.neg()?]))?
            .remove(0),
        _ => {
            let step = |state: &[Tensor<'c>]| Ok(vec![state[0].add(1)?, state[1].add(&y)?.minimum(&third)?]);
            graph.while_loop(&[&wide(&x, 0)?, &x], |state| state[0].less(3), step)?.remove(1)
        }
    })
}

#[test]
fn narrowing_where_it_is_proven_changes_no_result() -> Result<()> {
    let context = melior_tosa::context();
    for seed in 0..150 {
        let [narrowed, kept] = [true, false].map(|narrows| -> Result<_> {
            let bench = Bench::new(&context);
            if narrows {
                bench.graph.narrow_int64(Narrowing::WhereProven)
            } else {
                bench.graph.allow_int64()
            }
            let mut values = vec![
                bench.input(&[8], &[-128i8, 127, 0, 1, -1, 33, 64, 5]).cast(I64)?,
                bench.input(&[8], &[32767i16, -32768, 3, 0, 31, -2, 1000, 1]).cast(I64)?,
                bench.input(&[8], &[1, -1, i32::MIN, i32::MAX, 0, 65536, i32::MAX - 1, 2]).cast(I64)?,
            ];
            let mut random = Rng::with_seed(seed);
            for _ in 0..6 {
                values.push(random_step(&mut random, &values)?);
            }
            let outputs = [&values[8], &values[7].clamp(-100, 100)?];
            Target::validate_for_any(&bench.graph.to_module(&outputs)?)?;
            Ok(bench.run(&outputs).iter().map(integers).collect::<Vec<_>>())
        });
        assert_eq!(narrowed?, kept?, "seed {seed}");
    }
    Ok(())
}
