//! Constants into MLIR and back.

use std::sync::Arc;

use melior_tosa::half::{bf16, f16};
use melior_tosa::melior::ir::{BlockLike, Location, Module};
use melior_tosa::ops::ConstOperation;
use melior_tosa::{Constant, Element, ElementType};

use crate::support::assert_fails;

#[track_caller]
fn round_trip<T: Element>(element: ElementType, values: &[T], printed: &str) {
    let context = melior_tosa::context();
    let check = |constant: Constant, values: &[T]| {
        let constant = constant.with_element_type(element).unwrap();
        let operation =
            ConstOperation::from_constant(&context, Location::unknown(&context), &constant).unwrap();
        assert_eq!(operation.constant().unwrap().to_vec::<T>().unwrap(), values);
        operation.values().unwrap().to_string()
    };
    let count = values.len() as i64;
    assert_eq!(
        check(Constant::new(&[count], values).unwrap(), values),
        format!("dense<{printed}> : tensor<{count}x{element}>")
    );
    check(Constant::splat(&[3, 3], values[0]).unwrap(), &[values[0]; 9]);
    check(Constant::new(&[], &values[..1]).unwrap(), &values[..1]);
    check(Constant::from_vec(&[1000, count], values.repeat(1000)).unwrap(), &values.repeat(1000));
}

#[test]
fn every_element_type_keeps_its_values() {
    use ElementType::*;
    let floats = "[1.500000e+00, -2.000000e+00]";
    round_trip(F32, &[1.5f32, -2.0], floats);
    round_trip(F16, &[1.5, -2.0].map(f16::from_f32), floats);
    round_trip(BF16, &[1.5, -2.0].map(bf16::from_f32), floats);
    round_trip(F8E4M3, &[0x3cu8, 0xc0], floats);
    round_trip(F8E5M2, &[0x3eu8, 0xc0], floats);
    round_trip(I4, &[-8i8, 7], "[-8, 7]");
    round_trip(I8, &[-128i8, 127], "[-128, 127]");
    round_trip(U8, &[255u8, 0], "[255, 0]");
    round_trip(I16, &[-300i16, 1], "[-300, 1]");
    round_trip(I32, &[i32::MIN, 1], "[-2147483648, 1]");
    round_trip(I48, &[-1i64 << 47, 5], "[-140737488355328, 5]");
    round_trip(
        Bool,
        &[true, false, false, false, false, false, false, false, true],
        "[true, false, false, false, false, false, false, false, true]",
    );
}

#[test]
fn wrong_lengths_ranges_and_types_are_errors() {
    assert_fails(Constant::new(&[2, 2], &[1.0f32]), "shape 2x2 needs 4 values, but 1 are given");
    assert_fails(Constant::new(&[-1], &[1.0f32]), "size -1 is negative");
    assert_fails(Constant::from_bytes(ElementType::F32, &[512], vec![0; 100]), "needs 2048 bytes");
    assert_fails(Constant::from_bytes(ElementType::Bool, &[1], [2]), "outside the range of i1");
    let narrow = |constant: Result<Constant, _>, element| constant.unwrap().with_element_type(element);
    assert_fails(narrow(Constant::new(&[1], &[8i8]), ElementType::I4), "8 is outside the range of i4");
    assert_fails(narrow(Constant::splat(&[1], 1i64 << 47), ElementType::I48), "outside the range of i48");
    assert_fails(narrow(Constant::new(&[1], &[1i32]), ElementType::F32), "f32 is held in f32, not in i32");
    assert_fails(Constant::new(&[1], &[1i32]).unwrap().to_vec::<f32>(), "holds i32, not f32");
    let context = melior_tosa::context();
    assert_fails(
        narrow(Constant::new(&[1], &[1i8]), ElementType::MxInt8).unwrap().to_attribute(&context),
        "cannot make constants",
    );
}

#[test]
fn a_weight_handed_over_survives_files_and_goes_with_its_context() {
    let bytes: Arc<[u8]> = (0..4096u32).map(|byte| byte as u8).collect();
    let context = melior_tosa::context();
    let location = Location::unknown(&context);
    let module = Module::new(location);
    let weight = Constant::from_bytes(ElementType::U8, &[4096], bytes.clone()).unwrap();
    module
        .body()
        .append_operation(ConstOperation::from_constant(&context, location, &weight).unwrap().into());
    drop(weight);
    let (mut bytecode, mut text) = (Vec::new(), Vec::new());
    melior_tosa::write_bytecode(&module, &mut bytecode).unwrap();
    melior_tosa::write_text(&module, &mut text).unwrap();
    drop(module);
    assert_eq!(Arc::strong_count(&bytes), 2);
    drop(context);
    assert_eq!(Arc::strong_count(&bytes), 1);

    for file in [bytecode, text] {
        let context = melior_tosa::context();
        let module = melior_tosa::read_module(&context, &file).unwrap();
        let constant =
            melior_tosa::ops::ConstOperationRef::new(module.body().first_operation().unwrap()).unwrap();
        assert_eq!(constant.constant().unwrap().to_vec::<u8>().unwrap(), *bytes);
    }
}
