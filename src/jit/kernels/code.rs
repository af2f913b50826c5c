//! Writes a kernel's text, with a fresh name for each value.

use std::fmt::{self, Write};

use crate::ElementType;

pub type Name = String;

#[derive(Clone, Copy)]
pub struct Vector(pub i64, pub ElementType);

impl fmt::Display for Vector {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "vector<{}x{}>", self.0, self.1)
    }
}

#[derive(Default)]
pub struct Code {
    text: String,
    names: usize,
}

impl Code {
    fn fresh(&mut self) -> Name {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn line(&mut self, line: impl fmt::Display) {
        writeln!(self.text, "{line}").expect("a string takes any text");
    }

    pub fn value(&mut self, operation: impl fmt::Display) -> Name {
        let name = self.fresh();
        self.line(format_args!("{name} = {operation}"));
        name
    }

    pub fn index(&mut self, value: i64) -> Name {
        self.value(format_args!("arith.constant {value} : index"))
    }

    /// An `arith` op on an index and a constant.
    pub fn with(&mut self, operation: &str, left: &str, right: i64) -> Name {
        let right = self.index(right);
        self.value(format_args!("arith.{operation} {left}, {right} : index"))
    }

    /// The sum of indices times their strides.
    pub fn offset(&mut self, terms: &[(&str, i64)]) -> Name {
        let mut sum = self.index(0);
        for &(index, stride) in terms {
            let term = self.with("muli", index, stride);
            sum = self.value(format_args!("arith.addi {sum}, {term} : index"));
        }
        sum
    }

    /// `add`, `sub` or `mul`, for integers and floats alike.
    pub fn arithmetic(&mut self, operation: &str, left: &str, right: &str, vector: Vector) -> Name {
        self.value(format_args!(
            "arith.{operation}{} {left}, {right} : {vector}",
            if vector.1.is_float() { "f" } else { "i" }
        ))
    }

    pub fn multiply_add(&mut self, left: &str, right: &str, sum: &str, vector: Vector) -> Name {
        if vector.1.is_float() {
            return self.value(format_args!("vector.fma {left}, {right}, {sum} : {vector}"));
        }
        let product = self.arithmetic("mul", left, right, vector);
        self.arithmetic("add", sum, &product, vector)
    }

    /// `when_true` where a float comparison holds, else `when_false`.
    pub fn choose(
        &mut self,
        comparison: &str,
        (when_true, when_false): (&str, &str),
        vector: Vector,
    ) -> Name {
        let holds = self.value(format_args!("arith.cmpf {comparison} : {vector}"));
        self.value(format_args!(
            "arith.select {holds}, {when_true}, {when_false} : {}, {vector}",
            Vector(vector.0, ElementType::Bool)
        ))
    }

    /// Floats are written as their bits, which also spells infinities and NaN.
    pub fn splat(&mut self, value: f64, vector: Vector) -> Name {
        let literal = match vector.1 {
            ElementType::F64 => format!("{:#x}", value.to_bits()),
            ElementType::F32 => format!("{:#x}", (value as f32).to_bits()),
            _ => (value as i64).to_string(),
        };
        self.value(format_args!("arith.constant dense<{literal}> : {vector}"))
    }

    pub fn load(&mut self, buffer: &str, at: &str, vector: Vector) -> Name {
        self.value(format_args!("vector.load {buffer}[{at}] : memref<?x{}>, {vector}", vector.1))
    }

    /// A loop over `start..end` that carries vectors from one round to the next.
    pub fn fold(
        &mut self,
        (start, end): (&str, &str),
        initial: &[Name],
        vector: Vector,
        body: impl FnOnce(&mut Self, &str, Vec<Name>) -> Vec<Name>,
    ) -> Vec<Name> {
        let (step, index, results) = (self.index(1), self.fresh(), self.fresh());
        let carried: Vec<_> = initial.iter().map(|_| self.fresh()).collect();
        let bindings: Vec<_> =
            carried.iter().zip(initial).map(|(name, value)| format!("{name} = {value}")).collect();
        let types = vec![vector.to_string(); initial.len()].join(", ");
        self.line(format_args!(
            "{results}:{} = scf.for {index} = {start} to {end} step {step} iter_args({}) -> ({types}) {{",
            initial.len(),
            bindings.join(", ")
        ));
        let next = body(self, &index, carried);
        self.line(format_args!("scf.yield {} : {types}\n}}", next.join(", ")));
        (0..initial.len()).map(|position| format!("{results}#{position}")).collect()
    }

    pub fn fold_times(
        &mut self,
        count: i64,
        initial: &[Name],
        vector: Vector,
        body: impl FnOnce(&mut Self, &str, Vec<Name>) -> Vec<Name>,
    ) -> Vec<Name> {
        let (start, end) = (self.index(0), self.index(count));
        self.fold((&start, &end), initial, vector, body)
    }

    pub fn range(&mut self, start: &str, end: &str, step: i64, body: impl FnOnce(&mut Self, &str)) {
        let (step, index) = (self.index(step), self.fresh());
        self.line(format_args!("scf.for {index} = {start} to {end} step {step} {{"));
        body(self, &index);
        self.line("}");
    }

    pub fn steps(&mut self, end: i64, step: i64, body: impl FnOnce(&mut Self, &str)) {
        let (start, end) = (self.index(0), self.index(end));
        self.range(&start, &end, step, body);
    }

    /// Covers `0..total` in as many pieces of each of `widths` as fit. `body` gets each start and width.
    pub fn pieces(
        &mut self,
        total: i64,
        widths: impl IntoIterator<Item = i64>,
        mut body: impl FnMut(&mut Self, &str, i64),
    ) {
        let mut done = 0;
        for width in widths.into_iter().filter(|&width| width > 0) {
            let covered = (total - done) / width * width;
            if covered > 0 {
                let (start, end) = (self.index(done), self.index(done + covered));
                self.range(&start, &end, width, |code, start| body(code, start, width));
                done += covered;
            }
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
