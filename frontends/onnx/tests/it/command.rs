//! The command line, on models that are written here.

use std::fs;

use melior_tosa::jit::Array;
use rten_onnx::onnx::*;

use crate::support::{assert_says, convert, integers, model, node, run, value};

#[test]
fn shapes_fold_sentinels_pass_and_names_stay_text() {
    let (folder, name) = (tempfile::tempdir().unwrap(), "入力 \"x\" }");
    let constants =
        vec![integers("zero", &[1], &[0]), integers("one", &[1], &[1]), integers("end", &[], &[i64::MAX])];
    let nodes = vec![
        node("Shape", &[name], "shape"),
        node("Gather", &["shape", "zero"], "rows"),
        node("Unsqueeze", &["end", "zero"], "ends"),
        node("Slice", &[name, "one", "ends"], "rest"),
        node("Mul", &["rest", "rows"], "out put"),
    ];
    let model = model(value(name, DataType::INT64, &["batch"]), constants, nodes);
    let dynamic = convert(folder.path(), &model, &["--int32"]).unwrap();
    assert_eq!(run(&dynamic, Array::new(&[4], vec![1, 2, 3, 4]).unwrap()), [8, 12, 16]);
    assert_says(
        convert(folder.path(), &model, &["--dim", "btach=3"]),
        &["\"btach\" is none of", "[\"batch\"]"],
    );
    let text = convert(folder.path(), &model, &["--dim", "batch=3", "--int32"]).unwrap();
    assert!(text.contains(r#""\E5\85\A5\E5\8A\9B \22x\22 }""#) && text.contains("\"out put\""), "{text}");
    assert_eq!(run(&text, Array::new(&[3], vec![1, 2, 3]).unwrap()), [6, 9]);

    for length in 0..model.len() {
        assert!(
            onnx_to_tosa::convert(
                &melior_tosa::context(),
                ModelProto::parse_buf(&model[..length]).unwrap_or_default(),
                folder.path(),
                &[]
            )
            .is_err()
        );
    }
    assert_says(convert(folder.path(), &model[..model.len() / 2], &[]), &["truncated, or no ONNX model"]);
    assert_says(convert(folder.path(), b"\x89PNG\r\n", &[]), &["truncated, or no ONNX model"]);
}

#[test]
fn one_message_lists_every_problem() {
    let nodes = vec![
        node("Add", &["x", "huge"], "a"),
        node("Relu", &["a"], "b"),
        node("NonZero", &["b"], "c"),
        node("Tile", &["x", "x"], "d"),
        node("Add", &["c", "d"], "e"),
    ];
    let model = model(value("x", DataType::INT64, &["1"]), vec![integers("huge", &[], &[1 << 40])], nodes);
    let outcome = convert(tempfile::tempdir().unwrap().path(), &model, &[]);
    assert!(!outcome.clone().unwrap_err().contains("Relu"));
    assert_says(
        outcome,
        &["NonZero \"to c\"", "Tile \"to d\": its input 1 must follow from constants and sizes"],
    );
}

#[test]
fn external_data_comes_only_from_the_folder_of_the_model() {
    let root = tempfile::tempdir().unwrap();
    let (folder, outside) = (root.path().join("model"), root.path().join("outside.bin"));
    fs::create_dir(&folder).unwrap();
    let data = [7i64, 40].map(i64::to_le_bytes).concat();
    fs::write(folder.join("weights.bin"), &data).unwrap();
    fs::write(&outside, &data).unwrap();
    std::os::unix::fs::symlink(&outside, folder.join("link.bin")).unwrap();
    let convert = |location: &str, offset: &str| {
        let entries = [("location", location), ("offset", offset), ("length", "8")];
        let external_data = entries
            .map(|(key, value)| StringStringEntryProto { key: Some(key.into()), value: Some(value.into()) })
            .into();
        let weight = TensorProto {
            data_location: Some(DataLocation::EXTERNAL),
            external_data,
            ..integers("w", &[1], &[])
        };
        convert(
            &folder,
            &model(value("x", DataType::INT64, &["1"]), vec![weight], vec![node("Add", &["x", "w"], "y")]),
            &["--int32"],
        )
    };
    assert_eq!(run(&convert("weights.bin", "8").unwrap(), Array::new(&[1], vec![2]).unwrap()), [42]);
    assert_says(convert("weights.bin", "12"), &["is truncated"]);
    for location in ["../outside.bin", "link.bin", outside.to_str().unwrap()] {
        assert_says(convert(location, "0"), &["not a file inside the model's folder"]);
    }
}
