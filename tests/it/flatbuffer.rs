//! TOSA flatbuffers: what a trip keeps, and what damage does.

use melior_tosa::attributes::Profile;
use melior_tosa::jit::Executable;
use melior_tosa::{ElementType, Graph, Result, Target, read_module, sizes, verify, write_flatbuffer};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::jit::array;
use crate::support::{assert_fails, numbers, parse};

const STORED: &[u8] = include_bytes!("samples/stored.tosa");

/// Doubles its input up to 100, with 1 added after the first step. The bodies use a value from outside.
fn nested() -> Result<Vec<u8>> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.input("x", ElementType::I32, &[1])?;
    let double = x.mul(2)?;
    let results = graph.while_loop(
        &[&x],
        |y| y[0].less(100),
        |y| graph.cond(&y[0].equal(&double)?, || Ok(vec![y[0].add(1)?]), || Ok(vec![y[0].mul(2)?])),
    )?;
    let mut bytes = Vec::new();
    write_flatbuffer(&graph.to_module(&[&results[0]])?, &mut bytes)?;
    Ok(bytes)
}

#[test]
fn nested_bodies_survive_a_trip() -> Result<()> {
    let context = melior_tosa::context();
    let executable = Executable::compile(&read_module(&context, &nested()?)?)?;
    assert_eq!(numbers(&executable.run("main", &[array(&[1], &[4])])?[0]), [144.0]);
    assert_fails(
        write_flatbuffer(&parse(&context, crate::plans::NESTED), Vec::new()),
        "a value from outside",
    );
    Ok(())
}

#[test]
fn dynamic_sizes_must_be_fixed_first() -> Result<()> {
    let context = melior_tosa::context();
    let graph = Graph::new(&context, "main");
    let x = graph.symbolic_input("x", ElementType::F32, &sizes!["batch", 2, 3])?;
    let module = graph.to_module(&[&x.flatten(2)?])?;
    assert_fails(write_flatbuffer(&module, Vec::new()), "batch");
    let mut bytes = Vec::new();
    write_flatbuffer(&melior_tosa::specialize(&module, &[("batch", 4)])?, &mut bytes)?;
    Target::new([Profile::ProFp]).validate(&read_module(&context, &bytes)?)
}

#[test]
fn a_damaged_file_is_an_error_or_a_module() {
    let context = melior_tosa::context();
    assert_fails(read_module(&context, &STORED[..STORED.len() / 2]), "truncated or damaged");
    let bytes = prop_oneof![any::<u8>(), select(&[0, 1, 4, 127, 128, 255][..])];
    let cases = (
        select(vec![STORED.to_vec(), nested().unwrap()]),
        prop::collection::vec((any::<Index>(), bytes), 1..4),
    );
    let config = Config { rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new(Config { cases: 8 * config.cases, ..config }).run(&cases, |(mut file, damage)| {
            damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut file) = byte);
            if let Err(error) = read_module(&context, &file).and_then(|module| verify(&module)) {
                prop_assert!(!error.message().is_empty());
            }
            Ok(())
        });
    outcome.unwrap();
}
