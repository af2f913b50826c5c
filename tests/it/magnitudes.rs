//! Sizes and values large enough to pass the 24 bits of a float or the 32 of an integer.

use melior_tosa::tensor::{CoordinateMode, NearestMode, Reduction};
use melior_tosa::{ElementType, Graph, Result, Size, Tensor};

use crate::support::{Bench, assert_fails, counting, numbers};

#[test]
fn arithmetic_on_a_symbolic_size_does_not_wrap() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let length = bench.batch(&[50_000], &counting(50_000)).size(0)?;
    let as_float = |size: Size| bench.graph.tensor_of_wide_sizes(&[size])?.cast(ElementType::F32);
    bench.check([
        (as_float(length)?.mul(48_000.0), "2400000000"),
        (as_float(length * length), "2500000000"),
        (bench.graph.tensor_of_sizes(&[length * 48_001 / 44_100]), "54422"),
    ]);
    assert_fails(bench.graph.tensor_of_sizes(&[Size::from(1i64 << 32)]), "does not fit 32 bits");
    Ok(())
}

#[test]
fn a_long_symbolic_axis_is_resized_to_the_same_places_as_a_known_one() -> Result<()> {
    for (old, new) in [(48_001, 48_001), (30_011, 90_033), (50_001, 16_667)] {
        let context = melior_tosa::context();
        let bench = Bench::new(&context);
        let signal = bench.batch(&[old], &counting(old));
        let like = bench.batch(&[new], &counting(new));
        let sizes = like.sizes();
        let resize = signal.resize().symbolic_sizes(&sizes).nearest_mode(NearestMode::Floor);
        let resized = resize.coordinate_transformation_mode(CoordinateMode::Asymmetric).call()?;
        let expected: Vec<_> = (0..new).map(|index| (index * old / new + 1) as f64).collect();
        assert!(numbers(&bench.run(&[&resized])[0]) == expected, "from {old} to {new}");
    }
    Ok(())
}

#[test]
fn a_symbolic_axis_takes_any_step_and_extension() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let x = bench.batch(&[3], &counting(3));
    let (weight, bias) = (bench.constant(&[1, 1, 1], &[1.0]), bench.constant(&[1], &[10.0]));
    let signal = x.reshape(&[1, 1, -1])?;
    bench.check([
        (x.slice().starts(&[1]).ends(&[i64::MAX]).steps(&[2_000_000_000]).call(), "2"),
        (
            signal.conv_transpose().weight(&weight).bias(&bias).strides(&[2]).output_shape(&[6]).call(),
            "11 10 12 10 13 10",
        ),
    ]);
    Ok(())
}

#[test]
fn a_float_remainder_is_exact_for_any_quotient() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let mut random = fastrand::Rng::with_seed(1);
    let mut floats = |first: [f32; 3]| {
        first.into_iter().chain((0..3000).map(|_| f32::from_bits(random.u32(..)))).collect()
    };
    let (dividends, divisors): (Vec<_>, Vec<_>) =
        (floats([3e38, 3e38, f32::MAX]), floats([0.007, 2e38, 1e-45]));
    let rests = bench.input(&[3003], &dividends).fmod(bench.input(&[3003], &divisors))?;
    let found = numbers(&bench.run(&[&rests])[0]);
    for ((dividend, divisor), found) in dividends.iter().zip(&divisors).zip(found) {
        let expected = f64::from(dividend % divisor);
        assert!(
            found == expected || found.is_nan() && expected.is_nan(),
            "{dividend} % {divisor} is {found}"
        );
    }
    Ok(())
}

#[test]
fn quotients_and_powers_are_right_at_the_ends_of_the_range() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let ends = bench.input(&[3], &[1e-45f32, 3e-39, 3e38]);
    let bases = bench.input(&[2], &[-0.0f32, f32::NEG_INFINITY]);
    let power = |exponent: f32| bases.pow(bench.input(&[], &[exponent]));
    bench.check([
        (ends.div(&ends)?.floor(), "1 1 1"),
        (ends.narrow(0, 0, 1)?.mul(6)?.div(1e-45f32), "6"),
        (power(-1.0), "-inf -0"),
        (power(0.5), "0 inf"),
        (bases.pow(0.5), "0 inf"),
    ]);
    Ok(())
}

#[test]
fn a_divisor_that_cannot_be_subnormal_gets_no_guard() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::F32, &[2, 5000])?;
    let row = x.narrow(1, 0, 8)?;
    let powers = row.sub(row.reduce_max().axes(&[1]).call()?)?.exp()?;
    let is_guarded =
        |y: Tensor| y.graph().to_module(&[&y]).unwrap().as_operation().to_string().contains("tosa.select");
    let unguarded = [
        x.softmax(1)?,
        powers.div(powers.reduce_sum().axes(&[1]).call()?)?,
        x.div(x.sqrt()?)?,
        x.div(x.add(1e-12)?)?,
        x.div(x.clamp(1e-9, f32::INFINITY)?)?,
        x.div(x.cast(ElementType::F16)?.cast(ElementType::F32)?)?,
        x.pow(2)?.reduce_mean().call()?.add(1e-5)?.pow(0.5)?,
    ];
    assert_eq!(unguarded.map(is_guarded), [false; 7]);
    assert_eq!([x.div(x.exp()?)?, x.div(x.relu()?)?].map(is_guarded), [true; 2]);
    Ok(())
}

#[test]
fn a_gelu_keeps_its_small_values() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let places: Vec<_> = (-90..90).map(|tenths| tenths as f32 / 10.0).collect();
    let x = bench.input(&[180], &places);
    let outputs = bench.run(&[&x.gelu()?, &x.gelu_tanh()?]);
    for ((&x, exact), by_tanh) in places.iter().zip(numbers(&outputs[0])).zip(numbers(&outputs[1])) {
        let x = f64::from(x);
        let inner = std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3));
        let expected = [x * libm::erfc(-x / 2f64.sqrt()) / 2.0, x / (1.0 + (-2.0 * inner).exp())];
        for (found, expected) in [exact, by_tanh].into_iter().zip(expected) {
            assert!((found - expected).abs() <= 3e-5 * expected.abs(), "{found} at {x} is not {expected}");
        }
    }
    Ok(())
}

#[test]
fn a_mean_of_integers_does_not_wrap() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    bench.graph.allow_int64();
    let mut mixed = vec![i32::MIN; 70_001];
    mixed[0] = 5;
    let (sums, positions) = (bench.input(&[1], &[i32::MAX]), bench.input(&[2], &[0, 0]));
    let updates = bench.input(&[2], &[i32::MAX, i32::MAX - 4]);
    bench.check([
        (bench.input(&[4096], &[1_000_000; 4096]).reduce_mean().call(), "1000000"),
        (bench.input(&[70_001], &mixed).reduce_mean().call(), "-2147452970"),
        (bench.batch(&[70_001], &mixed).reduce_mean().call(), "-2147452970"),
        (bench.batch(&[70_001], &[65535u16; 70_001]).reduce_mean().call(), "65535"),
        (bench.input(&[3], &[i64::MAX, i64::MAX, 1]).reduce_mean().call()?.modulo(1000), "205"),
        (
            sums.scatter_elements().indices(&positions).updates(&updates).reduction(Reduction::Mean).call(),
            "2147483645",
        ),
    ]);
    Ok(())
}

#[test]
fn a_rescale_saturates_whatever_its_factor() -> Result<()> {
    use ElementType::{I8, I16, I32};
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let (sums, words) = (bench.input(&[3], &[9_000_000, -9_000_000, 1]), bench.input(&[2], &[20_000i16, -1]));
    let rescale = |x: &Tensor<'_>, scale: &[f64], to| {
        let y = x.rescale().scale(scale).axis(0).output_type(to).call().unwrap();
        // The specification leaves the result open for a value of more bits than the shift.
        let text = y.graph().to_module(&[&y]).unwrap().as_operation().to_string();
        assert!(text.contains("tosa.minimum"), "{text}");
    };
    let cases = [(&sums, &[256.0][..], I8), (&words, &[2e5], I16), (&sums, &[1000.0, 100.0, 0.001], I32)];
    cases.iter().for_each(|&(x, scale, to)| rescale(x, scale, to));
    let [bytes, wide, whole] =
        cases.map(|(x, scale, to)| x.rescale().scale(scale).axis(0).output_type(to).call());
    bench.check([(bytes, "127 -128 127"), (wide, "32767 -32768"), (whole, "2147483647 -900000000 0")]);
    Ok(())
}
