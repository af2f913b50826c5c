//! TOSA flatbuffers: what a trip keeps, and what damage does.

use melior_tosa::attributes::Profile;
use melior_tosa::jit::Executable;
use melior_tosa::{ElementType, Graph, Result, Target, read_module, sizes, verify, write_flatbuffer};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::jit::{array, one_op};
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

#[test]
fn what_no_target_takes_is_not_written() {
    let context = melior_tosa::context();
    let shift = one_op("logical_left_shift", &["1xi32", "-7 : 1xi32"], "", "1xi32");
    for (text, cause) in
        [(one_op("exp", &["2xi32"], "", "2xi32"), "'tosa.exp' op illegal"), (shift, "a shift of -7")]
    {
        let mut bytes = Vec::new();
        assert_fails(write_flatbuffer(&parse(&context, &text), &mut bytes), cause);
        assert!(bytes.is_empty());
    }
}

/// A `reshape` from `[2, 3]` to `[3, 2]`, in the first schema of TOSA 1.0.
fn with_a_shape_as_a_tensor() -> Vec<u8> {
    use flatbuffers::{FlatBufferBuilder, UnionWIPOffset, WIPOffset};
    type Offset = WIPOffset<UnionWIPOffset>;
    fn table(file: &mut FlatBufferBuilder, numbers: &[(u16, u32)], offsets: &[(u16, Offset)]) -> Offset {
        let start = file.start_table();
        numbers.iter().for_each(|&(field, number)| file.push_slot_always(4 + 2 * field, number));
        offsets.iter().for_each(|&(field, offset)| file.push_slot_always(4 + 2 * field, offset));
        file.end_table(start).as_union_value()
    }
    fn names(file: &mut FlatBufferBuilder, names: &[&str]) -> Offset {
        let names: Vec<_> = names.iter().map(|name| file.create_string(name)).collect();
        file.create_vector(&names).as_union_value()
    }
    const F32: u32 = 7;
    const SHAPE: u32 = 10;
    let file = &mut FlatBufferBuilder::new();
    let sizes = [3i64.to_le_bytes(), 2i64.to_le_bytes()].concat();
    let tensors = [("x", &[2, 3][..], F32, &[][..]), ("s", &[2], SHAPE, &sizes), ("y", &[3, 2], F32, &[])];
    let tensors = tensors.map(|(name, shape, element, data)| {
        let name = file.create_string(name).as_union_value();
        let (shape, data) = (file.create_vector::<i32>(shape), file.create_vector(data));
        table(file, &[(2, element)], &[(0, name), (1, shape.as_union_value()), (3, data.as_union_value())])
    });
    let operators = [(75, &[][..], "s"), (57, &["x", "s"], "y")].map(|(number, inputs, output)| {
        let ends = [(3, names(file, inputs)), (4, names(file, &[output]))];
        table(file, &[(0, number)], &ends)
    });
    let main = file.create_string("main").as_union_value();
    let parts = [
        (0, main),
        (1, file.create_vector(&operators).as_union_value()),
        (2, file.create_vector(&tensors).as_union_value()),
        (3, names(file, &["x"])),
        (4, names(file, &["y"])),
    ];
    let block = table(file, &[], &parts);
    let blocks = file.create_vector(&[block]).as_union_value();
    let region = table(file, &[], &[(0, main), (1, blocks)]);
    let regions = file.create_vector(&[region]).as_union_value();
    let version = table(file, &[(0, 1), (1, 0)], &[]);
    let root = table(file, &[], &[(0, version), (1, regions)]);
    file.finish(root, Some("TOSA"));
    file.finished_data().to_vec()
}

#[test]
fn a_shape_may_be_declared_as_a_tensor() -> Result<()> {
    let context = melior_tosa::context();
    let executable = Executable::compile(&read_module(&context, &with_a_shape_as_a_tensor())?)?;
    let outputs = executable.run("main", &[array(&[2, 3], &[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])])?;
    assert_eq!((outputs[0].shape(), numbers(&outputs[0])[5]), (&[3, 2][..], 6.0));
    Ok(())
}
