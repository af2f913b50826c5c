//! `tosa run`.

use crate::support::{DIFFERENCE, Folder};

fn folder() -> Folder {
    let folder = Folder::with(DIFFERENCE);
    folder.save("in/input_0.npy", &[5.0f32, 7.0]);
    folder.save("in/input_1.npy", &[1.0f32, 2.0]);
    folder
}

#[test]
fn inputs_come_in_order_by_name_or_from_a_folder() {
    let folder = folder();
    for (inputs, expected) in [
        ("in/input_0.npy in/input_1.npy", [4.0, 5.0]),
        ("in", [4.0, 5.0]),
        ("b=c=in/input_0.npy a=in/input_1.npy", [-4.0, -5.0]),
        ("in/input_0.npy a=in/input_1.npy", [-4.0, -5.0]),
        ("in a=in/input_1.npy", [0.0, 0.0]),
    ] {
        assert_eq!(folder.expect(&format!("run m.mlir {inputs} -o out"), 0, ""), "");
        assert_eq!(folder.load("out/output_0.npy"), expected, "{inputs}");
    }
}

#[test]
fn wrong_inputs_are_named() {
    let folder = folder();
    folder.expect("run m.mlir in/input_0.npy -o out", 1, r#"the first that is missing is "b=c""#);
    folder.expect("run m.mlir z=in/input_0.npy -o out", 1, r#"not name one of the inputs ["a", "b=c"]"#);
    folder.expect("run m.mlir a=x a=y -o out", 1, "given twice");
    folder.expect("run m.mlir m.mlir m.mlir -o out", 1, "not a .npy file");
    folder.expect("run m.mlir in", 2, "--output");
    folder.save("in/input_2.npy", &[0]);
    folder.expect("run m.mlir in -o out", 1, "takes 2 inputs, but there is in/input_2.npy");
}

#[test]
fn a_comparison_gives_the_largest_difference_and_the_status() {
    let folder = folder();
    folder.save("in/output_0.npy", &[4.0f32, 5.5]);
    folder.expect("run m.mlir in --compare in", 1, r#"output 0 "y": largest difference 5.00e-1"#);
    let printed = folder.expect("run m.mlir in --compare in --tolerance 0.1 --time", 0, "compile");
    assert_eq!(printed.matches(" ms\n").count(), 3);
    folder.save("in/output_0.npy", &[4.0, f32::NAN]);
    folder.expect("run m.mlir in --compare in", 1, "difference inf");
    folder.save("in/output_0.npy", &[4.0f32]);
    folder.expect("run m.mlir in --compare in -o in", 1, "shape [2], not [1]");
}

#[test]
fn a_quantized_output_is_compared_in_the_type_of_the_file() {
    let folder = Folder::with(
        r#"func.func @main(%x: tensor<2xi8> {tosa.unsigned}) -> (tensor<2xi8> {tosa.unsigned,
                tosa.scale = 0.5, tosa.zero_point = 100 : i32, tosa.stands_for_floats}) {
            return %x : tensor<2xi8>
        }"#,
    );
    folder.save("x.npy", &[200u8, 99]);
    folder.save("integers/output_0.npy", &[200u8, 99]);
    folder.save("signless/output_0.npy", &[-56i8, 99]);
    folder.save("floats/output_0.npy", &[50.0f32, -0.5]);
    for expected in ["integers", "signless", "floats"] {
        folder.expect(&format!("run m.mlir x.npy --compare {expected}"), 0, "difference 0.00e0");
    }
    folder.save("floats/output_0.npy", &[51.5f32, -0.5]);
    folder.expect("run m.mlir x.npy --compare floats -o out", 1, "(3 steps)");
    assert_eq!(folder.load("out/output_0.npy"), [50.0, -0.5]);
    folder.expect("run m.mlir x.npy --raw -o out", 0, "");
    assert_eq!(folder.load("out/output_0.npy"), [200.0, 99.0]);
}

#[test]
fn numpys_usual_floats_and_archives_are_taken() -> anyhow::Result<()> {
    let folder = folder();
    folder.save("wide.npy", &[0.1f64, 8.0]);
    folder.expect("run m.mlir wide.npy in/input_1.npy -o out", 0, "");
    assert_eq!(folder.load("out/output_0.npy"), [f64::from(0.1f32 - 1.0), 6.0]);
    folder.save("huge.npy", &[1e300f64, 0.0]);
    folder.expect("run m.mlir huge.npy in/input_1.npy -o out", 1, "1e300 does not fit f32");

    let archive = |entries: &[(&str, &str)]| {
        let mut writer = zip::ZipWriter::new(std::fs::File::create(folder.path("all.npz"))?);
        for (name, file) in entries {
            writer.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default())?;
            std::io::copy(&mut std::fs::File::open(folder.path(file))?, &mut writer)?;
        }
        anyhow::Ok(writer.finish()?)
    };
    archive(&[("b=c", "in/input_0.npy"), ("a", "in/input_1.npy")])?;
    folder.expect("run m.mlir all.npz -o out", 0, "");
    assert_eq!(folder.load("out/output_0.npy"), [-4.0, -5.0]);
    archive(&[("arr_1", "in/input_1.npy"), ("arr_0", "in/input_0.npy")])?;
    folder.expect("run m.mlir all.npz -o out", 0, "");
    assert_eq!(folder.load("out/output_0.npy"), [4.0, 5.0]);
    archive(&[("c", "wide.npy")])?;
    folder.expect("run m.mlir all.npz -o out", 1, r#""c" in all.npz is not one of the inputs ["a", "b=c"]"#);
    Ok(())
}

#[test]
fn the_bfloat16_of_ml_dtypes_is_read() -> anyhow::Result<()> {
    let folder =
        Folder::with("func.func @main(%x: tensor<2xbf16>) -> tensor<2xbf16> { return %x : tensor<2xbf16> }");
    let header = format!("{:<117}\n", "{'descr': '<V2', 'fortran_order': False, 'shape': (2,), }");
    std::fs::write(
        folder.path("x.npy"),
        [b"\x93NUMPY\x01\x00v\x00", header.as_bytes(), &[0xc0, 0x3f, 0x00, 0xc0]].concat(),
    )?;
    folder.expect("run m.mlir x.npy -o out", 0, "");
    assert_eq!(folder.load("out/output_0.npy"), [1.5, -2.0]);
    Ok(())
}

#[test]
fn a_set_input_is_a_constant_and_picks_its_branch() {
    let folder = Folder::with(
        r#"func.func @main(%flag: tensor<i1> {tosa.tensor_name = "flag"}, %x: tensor<2xf32>) -> tensor<2xf32> {
          %y = tosa.cond_if %flag (%own = %x) : tensor<i1> (tensor<2xf32>) -> tensor<2xf32> {
          ^bb0(%own: tensor<2xf32>):
            %z = tosa.abs %own : (tensor<2xf32>) -> tensor<2xf32>
            tosa.yield %z : tensor<2xf32>
          } else {
          ^bb0(%own: tensor<2xf32>):
            tosa.yield %own : tensor<2xf32>
          }
          return %y : tensor<2xf32>
        }"#,
    );
    folder.save("x.npy", &[-1f32, 2.0]);
    for (value, first) in [("true", 1.0), ("0", -1.0)] {
        folder.expect(&format!("convert m.mlir --set flag={value} -o set.mlir"), 0, "");
        folder.expect("check set.mlir", 0, "");
        folder.expect("run set.mlir x.npy -o out", 0, "");
        assert_eq!(folder.load("out/output_0.npy"), [first, 2.0]);
    }
    folder.expect("check m.mlir --set flag=2", 1, "2 does not fit");
    folder.expect("check m.mlir --set flog=1", 1, "not one of the model's inputs");
}
