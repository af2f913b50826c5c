//! Where output goes, and what happens when it cannot.

use std::fs::{self, File};
use std::os::unix::fs::{FileTypeExt, symlink};
use std::process::Command;

use crate::support::{DIFFERENCE, Folder};

#[test]
fn a_file_is_known_by_its_content() {
    let folder = Folder::with(DIFFERENCE);
    folder.expect("convert m.mlir -o bytecode.onnx", 0, "");
    assert!(fs::read(folder.path("bytecode.onnx")).unwrap().starts_with(b"ML\xefR"));
    folder.expect("convert bytecode.onnx -o again.mlir", 0, "");
    assert!(fs::read_to_string(folder.path("again.mlir")).unwrap().contains("tosa.sub"));
}

#[test]
fn output_goes_through_links_and_fifos() {
    let folder = Folder::with(DIFFERENCE);
    symlink("target", folder.path("link.mlir")).unwrap();
    // First to a file that does not exist yet, then to one that does.
    for _ in 0..2 {
        folder.expect("convert m.mlir -o link.mlir", 0, "");
        assert!(folder.path("link.mlir").is_symlink());
        assert!(fs::read_to_string(folder.path("target")).unwrap().contains("tosa.sub"));
        fs::write(folder.path("target"), "old").unwrap();
    }
    let fifo = folder.path("fifo.mlir");
    assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    let mut writer = folder.command("convert m.mlir -o fifo.mlir").spawn().unwrap();
    assert!(fs::read_to_string(&fifo).unwrap().contains("tosa.sub"));
    assert!(writer.wait().unwrap().success() && fifo.metadata().unwrap().file_type().is_fifo());
}

#[test]
fn a_closed_pipe_is_a_quiet_exit_and_a_full_disk_a_message() {
    let folder = Folder::with(DIFFERENCE);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = folder.command("inspect m.mlir").stdout(writer).output().unwrap();
    assert_eq!((closed.status.code(), &closed.stderr[..]), (Some(0), &[][..]));

    let full = || File::options().write(true).open("/dev/full").unwrap();
    let status = folder.command("inspect m.mlir").stdout(full()).stderr(full()).status().unwrap();
    assert_eq!(status.code(), Some(1));
    folder.expect("convert m.mlir -o /dev/full", 1, "No space left");
}

#[test]
fn what_crashes_the_verifier_is_a_refusal() {
    let folder = Folder::with(
        "func.func @main(%x: tensor<2xf32>) {
          %shape = tosa.const_shape {values = dense<[-1, 0]> : tensor<2xindex>} : () -> !tosa.shape<2>
          %y = tosa.reshape %x, %shape : (tensor<2xf32>, !tosa.shape<2>) -> tensor<?x?xf32>
          return
        }",
    );
    folder.expect("check m.mlir", 1, "sizes must be positive");
}

#[test]
fn damaged_bytecode_never_ends_in_a_signal() {
    let folder = Folder::with(DIFFERENCE);
    folder.expect("convert m.mlir -o m.mlirbc", 0, "");
    let whole = fs::read(folder.path("m.mlirbc")).unwrap();
    let mut caught = 0;
    // The tables of names, types and attributes come first, and MLIR trusts them most.
    for position in 20..60 {
        let mut damaged = whole.clone();
        damaged[position] = 0;
        fs::write(folder.path("damaged.mlirbc"), damaged).unwrap();
        let output = folder.command("check damaged.mlirbc").output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "byte {position}: {}", output.status);
        caught += usize::from(String::from_utf8_lossy(&output.stderr).contains("a fatal signal"));
    }
    assert!(caught > 0, "no change made MLIR crash");
}

#[test]
fn a_header_that_is_no_array_is_refused_at_once() {
    let folder = Folder::with(DIFFERENCE);
    let nested = [&b"\x93NUMPY\x01\x00\x50\x00"[..], &[b'['; 40], &[b']'; 40]].concat();
    for header in [&nested[..], b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}"] {
        fs::write(folder.path("x.npy"), header).unwrap();
        folder.expect("run m.mlir x.npy x.npy -o .", 1, "not a .npy file");
    }
}
