//! Sizes and values large enough to pass the 24 bits of a float or the 32 of an integer.

use melior_tosa::tensor::{CoordinateMode, NearestMode};
use melior_tosa::{ElementType, Result, Size};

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
        assert_fails(signal.resize().scales(&[1.3]).call(), "needs a known size");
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
fn a_float_remainder_is_exact_for_large_quotients() -> Result<()> {
    let context = melior_tosa::context();
    let bench = Bench::new(&context);
    let dividends: Vec<_> = (0..3000).map(|index| -1.023f32.powi(index) * (index % 3 - 1) as f32).collect();
    let divisors: Vec<_> = (0..3000).map(|index| [7.0, 0.1, -5.4321, 12_345.678, 1e-3][index % 5]).collect();
    let rests = bench.input(&[3000], &dividends).fmod(bench.input(&[3000], &divisors))?;
    let found = numbers(&bench.run(&[&rests])[0]);
    for ((dividend, divisor), found) in dividends.iter().zip(&divisors).zip(found) {
        assert_eq!(found, f64::from(dividend % divisor), "{dividend} % {divisor}");
    }
    Ok(())
}
