//! `tosa check`, `tosa inspect` and `tosa --version`.

use crate::support::{DIFFERENCE, Folder};

#[test]
fn the_status_of_a_check_tells_violations_from_wrong_usage() {
    let folder = Folder::with(&DIFFERENCE.replace("f32", "bf16"));
    folder.expect("check m.mlir", 1, "requires [bf16]");
    folder.expect("check m.mlir", 1, "pass --extensions bf16");
    folder.expect("check m.mlir --profiles pro_fp --extensions bf16", 0, "conforms");
    folder.expect("check m.mlir --profiles pro_float", 2, "pro_int, pro_fp");
    folder.expect("check absent.mlir", 1, "cannot read absent.mlir");
}

#[test]
fn inspect_shows_the_ports_and_the_smallest_target() {
    for (element, needs) in [
        ("f32", "TOSA 1.0, profiles pro_fp, extensions none, level 8k"),
        ("i32", "TOSA 1.0, profiles pro_int, extensions none, level 8k"),
        ("bf16", "TOSA 1.0, profiles pro_fp, extensions bf16, level 8k"),
        ("i64", "TOSA 1.1.draft, profiles pro_int, extensions int64, level 8k"),
    ] {
        let printed = Folder::with(&DIFFERENCE.replace("f32", element)).expect("inspect m.mlir", 0, needs);
        assert!(printed.contains(&format!("1  \"b=c\"  tensor<2x{element}>")), "{printed}");
        assert!(printed.contains("1  tosa.sub"), "{printed}");
    }
}

#[test]
fn the_version_names_mlir() {
    Folder::with("").expect("--version", 0, &format!("(MLIR {})", melior_tosa::MLIR_VERSION));
}

#[test]
fn a_failed_check_ends_with_what_would_help() {
    let folder = Folder::with(&DIFFERENCE.replace("2xf32", "?xf32").replace("@main", "@net"));
    folder.expect("check m.mlir --profiles pro_int", 1, "profiles pro_fp");
    folder.expect("check m.mlir --profiles pro_int", 1, "pass --dim a:0=SIZE");
    folder.save("x.npy", &[1.0f32]);
    folder.expect("run m.mlir x.npy x.npy -o .", 0, "");
}

#[test]
fn a_shell_can_complete_the_flags() {
    Folder::with("").expect("completions bash", 0, "--channels-last");
}

#[test]
fn a_dialect_that_is_not_linked_is_named() {
    let folder = Folder::with("func.func @main() { %0 = memref.alloc() : memref<2xf32>\n return }");
    folder.expect("inspect m.mlir", 1, "a TOSA module has no such dialect");
}
