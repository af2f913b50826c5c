//! Whole models: their names, sizes, files and problems.

use std::fs;

use melior_tosa::ElementType;
use melior_tosa::jit::Array;

use crate::proto::{Attribute, Entry, Graph, Tensor};
use crate::support::{assert_says, convert, convert_in, integers, model, node, output, run, value};

#[test]
fn shapes_fold_sentinels_pass_and_names_stay_text() {
    let name = "入力 \"x\" }";
    let constants =
        vec![integers("zero", &[1], &[0]), integers("one", &[1], &[1]), integers("end", &[], &[i64::MAX])];
    let nodes = vec![
        node("Shape", &[name], "shape"),
        node("Gather", &["shape", "zero"], "rows"),
        node("Unsqueeze", &["end", "zero"], "ends"),
        node("Slice", &[name, "one", "ends"], "rest"),
        node("Mul", &["rest", "rows"], "out put"),
    ];
    let model = model(value(name, ElementType::I64, &["batch"]), constants, nodes);
    let dynamic = convert(&model, |options| options.int32 = true).unwrap();
    assert_eq!(run(&dynamic, Array::new(&[4], vec![1, 2, 3, 4]).unwrap()), [8, 12, 16]);
    let fixed = |name: &str| {
        convert(&model, |options| (options.int32, options.dimensions) = (true, vec![(name.into(), 3)]))
    };
    assert_says(fixed("btach"), &["\"btach\" is not one of", "[\"batch\"]"]);
    let text = fixed("batch").unwrap();
    assert!(text.contains(r#""\E5\85\A5\E5\8A\9B \22x\22 }""#) && text.contains("\"out put\""), "{text}");
    assert_eq!(run(&text, Array::new(&[3], vec![1, 2, 3]).unwrap()), [6, 9]);

    for length in 0..model.len() {
        assert!(convert(&model[..length], |_| ()).is_err());
    }
    assert_says(convert(&model[..model.len() / 2], |_| ()), &["truncated, or is not an ONNX model"]);
    assert_says(convert(b"\x89PNG\r\n", |_| ()), &["truncated, or is not an ONNX model"]);
}

#[test]
fn arithmetic_on_an_int64_input_keeps_its_bits_and_says_so() -> anyhow::Result<()> {
    let constants = vec![integers("factor", &[], &[1_000_003]), integers("prime", &[], &[4093])];
    let nodes = vec![node("Mul", &["x", "factor"], "product"), node("Mod", &["product", "prime"], "y")];
    let model = model(value("x", ElementType::I64, &[1]), constants, nodes);
    let context = melior_tosa::context();
    let conversion = onnx_to_tosa::convert_bytes(&context, model, "".as_ref(), &Default::default())?;
    assert!(conversion.notes[0].contains("int64"), "{:?}", conversion.notes);
    let hash = output(&conversion.module.as_operation().to_string(), Array::new(&[1], vec![50_000i64])?);
    assert_eq!(hash.as_slice::<i32>()?, [(50_000i64 * 1_000_003 % 4093) as i32]);
    Ok(())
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
    let model = model(value("x", ElementType::I64, &["1"]), vec![integers("huge", &[], &[1 << 40])], nodes);
    let outcome = convert(&model, |_| ());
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
        let external = entries.map(|(key, value)| Entry { key: key.into(), value: value.into() }).into();
        let weight = Tensor { is_external: true, external, ..integers("w", &[1], &[]) };
        let model =
            model(value("x", ElementType::I64, &[1]), vec![weight], vec![node("Add", &["x", "w"], "y")]);
        convert_in(&folder, &model, |options| options.int32 = true)
    };
    assert_eq!(run(&convert("weights.bin", "8").unwrap(), Array::new(&[1], vec![2]).unwrap()), [42]);
    assert_says(convert("weights.bin", "12"), &["is truncated"]);
    for location in ["../outside.bin", "link.bin", outside.to_str().unwrap()] {
        assert_says(convert(location, "0"), &["not a file inside the model's folder"]);
    }
}

#[test]
fn a_declared_shape_that_contradicts_the_computed_one_is_a_warning() -> anyhow::Result<()> {
    let notes = |sizes: &[&str]| {
        let nodes = vec![node("Relu", &["x"], "y")];
        let graph = Graph {
            inputs: vec![value("x", ElementType::F32, &[2, 3])],
            outputs: vec![value("y", ElementType::F32, sizes)],
            nodes,
            ..Default::default()
        };
        let bytes = crate::support::encoded(graph);
        anyhow::Ok(
            onnx_to_tosa::convert_bytes(&melior_tosa::context(), bytes, "".as_ref(), &Default::default())?
                .notes,
        )
    };
    assert!(notes(&["n", "3"])?.is_empty() && notes(&[])?.is_empty());
    assert!(notes(&["n", "4"])?[0].contains("declared with the sizes [?, 4], but is computed with [2, 3]"));
    assert_eq!(notes(&["6"])?.len(), 1);
    Ok(())
}

#[test]
fn a_body_may_list_its_initializer_as_an_input() {
    let inputs = [
        ("index", ElementType::I64),
        ("goes_on", ElementType::Bool),
        ("sum", ElementType::I64),
        ("step", ElementType::I64),
    ];
    let body = Graph {
        inputs: inputs.map(|(name, element)| value(name, element, &[0; 0])).into(),
        outputs: vec![value("goes_on", ElementType::Bool, &[0; 0]), value("next", ElementType::I64, &[0; 0])],
        initializers: vec![integers("step", &[], &[10])],
        nodes: vec![node("Add", &["sum", "step"], "next")],
        ..Default::default()
    };
    let mut repeat = node("Loop", &["count", "", "x"], "y");
    repeat.attributes.push(Attribute { name: "body".into(), graph: Some(body.into()), ..Default::default() });
    let model =
        model(value("x", ElementType::I64, &[0; 0]), vec![integers("count", &[], &[3])], vec![repeat]);
    let text = convert(&model, |options| options.int32 = true).unwrap();
    assert_eq!(run(&text, Array::new(&[], vec![2]).unwrap()), [32]);
}

fn cast(input: &str, to: i64, output: &str) -> crate::proto::Node {
    let attributes = vec![Attribute { name: "to".into(), int: Some(to), kind: 2, ..Default::default() }];
    crate::proto::Node { attributes, ..node("Cast", &[input], output) }
}

#[test]
fn one_operator_in_float64_is_exact_and_two_are_refused() -> anyhow::Result<()> {
    const FLOAT: i64 = 1;
    const DOUBLE: i64 = 11;
    let with = |operators: &[&str]| {
        let mut nodes = vec![cast("three", DOUBLE, "wide"), cast("x", DOUBLE, "0")];
        for (index, operator) in operators.iter().enumerate() {
            nodes.push(node(operator, &[&index.to_string(), "wide"], &(index + 1).to_string()));
        }
        nodes.push(cast(&operators.len().to_string(), FLOAT, "y"));
        convert(&model(value("x", ElementType::F32, &[1]), vec![integers("three", &[], &[3])], nodes), |_| ())
    };
    let product = output(&with(&["Mul"]).unwrap(), Array::new(&[1], vec![0.1f32])?);
    assert_eq!(product.as_slice::<f32>()?, [(f64::from(0.1f32) * 3.0) as f32]);
    assert_says(with(&["Add", "Sub"]), &["no float64", "another result"]);
    Ok(())
}

#[test]
fn scales_may_be_quotients_of_symbolic_sizes() -> anyhow::Result<()> {
    let nodes = vec![
        node("Shape", &["x"], "shape"),
        node("Add", &["shape", "more"], "wanted"),
        cast("shape", 1, "old"),
        cast("wanted", 1, "new"),
        node("Div", &["new", "old"], "scales"),
        node("Resize", &["x", "", "scales"], "y"),
    ];
    let model = model(
        value("x", ElementType::F32, &["rows", "columns"]),
        vec![integers("more", &[2], &[0, 2])],
        nodes,
    );
    let resized = output(&convert(&model, |_| ()).unwrap(), Array::new(&[1, 2], vec![1f32, 2.0])?);
    assert_eq!(resized.as_slice::<f32>()?, [1.0, 1.0, 2.0, 2.0]);
    Ok(())
}

#[test]
fn an_input_that_must_be_known_can_be_set() {
    let nodes = vec![node("Tile", &["pair", "times"], "y")];
    let model = model(value("times", ElementType::I64, &[1]), vec![integers("pair", &[2], &[4, 5])], nodes);
    assert_says(convert(&model, |_| ()), &["depends on data", "--set times=VALUE"]);
    let set = |value| convert(&model, |options| options.values = vec![("times".into(), value)]);
    assert!(set(2.0).unwrap().contains("dense<[4, 5, 4, 5]>"));
    assert_says(set(2.5), &["2.5 does not fit"]);
}

#[test]
fn a_model_is_cut_at_any_tensors() {
    let nodes = vec![node("Neg", &["x"], "a"), node("Mul", &["a", "a"], "b"), node("NonZero", &["b"], "y")];
    let model = model(value("x", ElementType::I32, &["n"]), Vec::new(), nodes);
    assert_says(convert(&model, |_| {}), &["NonZero", "pass --outputs b"]);
    let cut = |inputs: &[&str], output: &str| {
        convert(&model, |options| {
            options.inputs = inputs.iter().map(|&name| name.into()).collect();
            (options.outputs, options.dimensions) = (vec![output.into()], vec![("n".into(), 2)]);
        })
    };
    let input = || Array::new(&[2], vec![2, -3]).unwrap();
    assert_eq!(run(&cut(&[], "a").unwrap(), input()), [-2, 3]);
    let middle = cut(&["a"], "b").unwrap();
    assert!(!middle.contains("negate") && run(&middle, input()) == [4, 9], "{middle}");
    assert_says(cut(&["b"], "a"), &["leads to no output"]);
    assert_says(cut(&[], "c"), &["\"c\" is not a tensor"]);
}
