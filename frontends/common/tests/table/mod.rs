//! A frontend's table of operators, which the tests of both frontends include.
//!
//! A row is a model of one operator. The indented lines below it are its outputs, as the format's own
//! runtime computes them. `make expected-values` writes those.
//!
//! ```text
//! Clip | f32[3] 1 5 9 | none | const f32[] 6 -> f32
//!     f32[3] 1 5 6
//! ```
//!
//! | in a row | means |
//! |---|---|
//! | `name=value` | an attribute of the operator or of the tensor |
//! | `within=N` | integers may be this far off, as quantized results may |
//! | `const`, `state`, `none` | a constant, a variable that starts at 0, an input that is left out |
//! | `1..4`, or no values | a fixed pattern over this range, or over a usual one |

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};
use melior_tosa::jit::{Array, Executable};
use melior_tosa::melior::Context;
use melior_tosa::melior::ir::Module;
use melior_tosa::{Constant, ElementType, Signature};

mod tensor;

pub use tensor::{Attributes, Role, Tensor};

pub struct Row {
    line: &'static str,
    pub operator: &'static str,
    pub attributes: Attributes,
    pub operands: Vec<Option<Tensor>>,
    /// With the expected shapes and values, once those have been written.
    pub results: Vec<Tensor>,
    tolerance: f64,
}

impl Row {
    pub fn parse(line: &'static str, outputs: &[&'static str]) -> Self {
        let (given, results) = line.split_once(" -> ").expect(line);
        let mut parts = given.split(" | ");
        let head = parts.next().expect(line);
        let mut attributes = Attributes::among(head);
        let tolerance = attributes.take("within").map_or(0.0, |steps| steps.parse().expect(line));
        let operands =
            parts.enumerate().map(|(place, text)| (text != "none").then(|| Tensor::parse(text, place)));
        let mut results: Vec<_> = results.split(" | ").map(|text| Tensor::parse(text, 0)).collect();
        for (result, output) in results.iter_mut().zip(outputs) {
            let Tensor { shape, values, .. } = Tensor::parse(output, 0);
            (result.shape, result.values) = (shape, values);
        }
        let operator = head.split(' ').next().expect(line);
        Self { line, operator, attributes, operands: operands.collect(), results, tolerance }
    }

    fn inputs(&self) -> impl Iterator<Item = &Tensor> {
        self.operands.iter().flatten().filter(|operand| operand.role == Role::Input)
    }

    fn check(&self, module: &Module) -> Result<()> {
        let signature = Signature::of(module, "main")?;
        // An int64 input may have become an int32 one.
        let array = |(input, port): (&Tensor, &melior_tosa::Port)| {
            let element = port.tensor_type().element_type();
            Array::try_from(Constant::from_bytes(
                element,
                &input.shape,
                tensor::bytes(element, &input.values),
            )?)
        };
        let inputs = self.inputs().zip(signature.inputs()).map(array).collect::<Result<Vec<_>, _>>()?;
        let outputs = Executable::compile(module)?.run("main", &inputs)?;
        ensure!(outputs.len() == self.results.len(), "there are {} outputs", outputs.len());
        for (output, expected) in outputs.iter().zip(&self.results) {
            let types = [output.element_type(), expected.element];
            ensure!(
                types[0] == types[1] || types == [ElementType::I32, ElementType::I64],
                "the type is {}",
                types[0]
            );
            ensure!(output.shape() == expected.shape, "the shape is {:?}", output.shape());
            let largest = expected
                .values
                .iter()
                .filter(|value| value.is_finite())
                .fold(0.0, |most, value| value.abs().max(most));
            let tolerance = if expected.element.is_float() { 1e-5 * largest } else { self.tolerance };
            let found = tensor::numbers(output);
            let is_close =
                |(found, wanted): (&f64, &f64)| found == wanted || (found - wanted).abs() <= tolerance;
            ensure!(
                found.iter().zip(&expected.values).all(is_close),
                "{found:?} is not {:?}",
                expected.values
            );
        }
        Ok(())
    }
}

pub struct Table {
    pub text: &'static str,
    /// Writes a row's model.
    pub write: fn(&Row) -> Vec<u8>,
}

impl Table {
    fn rows(&self) -> Vec<Row> {
        let lines: Vec<_> =
            self.text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        lines
            .chunk_by(|_, next| next.starts_with(' '))
            .map(|lines| Row::parse(lines[0], &lines[1..]))
            .collect()
    }

    pub fn assert_covers(&self, operators: &[impl AsRef<str>]) {
        let rows = self.rows();
        let lacks_row = |name: &&str| rows.iter().all(|row| row.operator != *name);
        let missing: Vec<_> = operators.iter().map(AsRef::as_ref).filter(lacks_row).collect();
        assert!(missing.is_empty(), "these operators have no row: {missing:?}");
    }

    pub fn assert_right(&self, convert: for<'c> fn(&'c Context, &Row, Vec<u8>) -> Result<Module<'c>>) {
        let context = melior_tosa::context();
        let failure = |row: &Row| {
            let outcome = convert(&context, row, (self.write)(row)).and_then(|module| row.check(&module));
            outcome.err().map(|error| format!("{}\n    {error:#}", row.line))
        };
        let failures: Vec<_> = self.rows().iter().filter_map(failure).collect();
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }

    /// Writes the table to `path` again, with the outputs of the format's own runtime.
    pub fn renew(&self, path: &str, extension: &str) -> Result<()> {
        let (folder, rows) = (tempfile::tempdir()?, self.rows());
        let file = |index: usize, extension| folder.path().join(format!("{index}.{extension}"));
        for (index, row) in rows.iter().enumerate() {
            fs::write(file(index, extension), (self.write)(row))?;
            fs::write(
                file(index, "inputs"),
                row.inputs().map(|input| format!("{input}\n")).collect::<String>(),
            )?;
        }
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scripts/expected_values.py");
        Command::new(env::var("PYTHON")?).arg(script).arg(folder.path()).status()?;
        let mut text = String::new();
        for line in self.text.lines().filter(|line| !line.starts_with(' ')) {
            writeln!(text, "{line}")?;
            if let Some(index) = rows.iter().position(|row| row.line == line) {
                let outputs = fs::read_to_string(file(index, "outputs")).context(line)?;
                outputs.lines().try_for_each(|output| writeln!(text, "    {output}"))?;
            }
        }
        Ok(fs::write(path, text)?)
    }
}
