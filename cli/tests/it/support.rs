//! A folder to run the command in.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use melior_tosa::Element;
use melior_tosa::jit::Array;
use tosa_cli::npy;

pub const DIFFERENCE: &str = r#"
func.func @main(%a: tensor<2xf32> {tosa.tensor_name = "a"}, %b: tensor<2xf32> {tosa.tensor_name = "b=c"})
    -> (tensor<2xf32> {tosa.tensor_name = "y"}) {
  %y = tosa.sub %a, %b : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}"#;

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// Holds `module` as `m.mlir`.
    pub fn with(module: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.path("m.mlir"), module).unwrap();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save<T: Element>(&self, name: &str, values: &[T]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        npy::write(&self.path(name), &Array::new(&[values.len() as i64], values.to_vec()).unwrap()).unwrap();
    }

    pub fn load(&self, name: &str) -> Vec<f64> {
        npy::numbers(&npy::read_as_stored(&self.path(name)).unwrap())
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tosa"));
        command.current_dir(self.0.path()).args(line.split(' '));
        command
    }

    /// Checks the status and a part of what is printed, and returns all of that.
    #[track_caller]
    pub fn expect(&self, line: &str, status: i32, part: &str) -> String {
        let output = self.command(line).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && printed.contains(part),
            "{}: {printed}",
            output.status
        );
        printed
    }
}
