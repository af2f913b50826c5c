//! Each loop that applies a function, in every layout that a chain can give it.

use super::functions::apply;
use super::strip::{CHUNK, Operands, Patch, Strip, Varies};
use super::{Function, Scaling};
use crate::{Instructions, Number};

const LAYOUTS: [Varies; 4] = [
    Varies::BOTH,
    Varies { by_row: true, by_column: false },
    Varies { by_row: false, by_column: true },
    Varies { by_row: false, by_column: false },
];

/// An operand's bits at a row and a column.
type Values = fn(i32, i32) -> i32;

struct Register {
    words: Vec<i32>,
    varies: Varies,
    /// The words in a row.
    length: usize,
}

impl Register {
    fn new(patch: &Patch, varies: Varies, values: Values) -> Self {
        let rows = if varies.by_row { patch.rows } else { 1 };
        let length = if varies.by_column { patch.columns.next_multiple_of(CHUNK) } else { CHUNK };
        let word = |index: usize| {
            let column = if varies.by_column { index % length } else { 0 };
            values((index / length) as i32, column as i32)
        };
        Self { words: (0..rows * length).map(word).collect(), varies, length }
    }

    /// The word that a later loop reads there, which for a repeated value is any of its chunk.
    fn at(&self, row: usize, column: usize) -> i32 {
        let row = if self.varies.by_row { row } else { 0 };
        self.words[row * self.length + column % self.length]
    }

    fn strip(&mut self, patch: &Patch) -> Strip {
        Strip::packed(self.words.as_mut_ptr().cast(), size_of::<i32>(), patch.columns, self.varies)
    }
}

#[derive(Clone, Copy, Debug)]
struct Call {
    instructions: Instructions,
    function: Function,
    number: Number,
}

impl Call {
    fn on(self, patch: &Patch, inputs: &mut [Register; 3]) -> Register {
        let varies = Varies {
            by_row: inputs.iter().any(|input| input.varies.by_row),
            by_column: inputs.iter().any(|input| input.varies.by_column),
        };
        let mut result = Register::new(patch, varies, |_, _| -1);
        let strips = inputs.each_mut().map(|input| input.strip(patch));
        let output = &result.strip(patch);
        let operands = Operands { instructions: self.instructions, patch, inputs: strips.each_ref(), output };
        // SAFETY: each register holds its strip, and the instructions are available.
        unsafe { apply(self.function, self.number, &operands) };
        result
    }

    fn on_one(self, words: [i32; 3]) -> i32 {
        let patch = Patch { first: 0, pitch: 1, rows: 1, columns: 1 };
        let repeated = |word| Register { words: vec![word; CHUNK], varies: LAYOUTS[3], length: CHUNK };
        self.on(&patch, &mut words.map(repeated)).at(0, 0)
    }

    fn check(self, layouts: [Varies; 3], values: [Values; 3]) {
        for (rows, columns) in [(1, 12), (1, 77), (3, 16), (5, 12), (9, 37)] {
            let patch = Patch { first: 0, pitch: columns, rows, columns };
            let mut inputs = [0, 1, 2].map(|index| Register::new(&patch, layouts[index], values[index]));
            let result = self.on(&patch, &mut inputs);
            for index in 0..rows * columns {
                let (row, column) = (index / columns, index % columns);
                let wanted = self.on_one(inputs.each_ref().map(|input| input.at(row, column)));
                assert_eq!(
                    result.at(row, column),
                    wanted,
                    "{self:?} at {row}, {column} of {rows} x {columns}"
                );
            }
        }
    }
}

fn calls(functions: &[Function], number: Number) -> impl Iterator<Item = Call> {
    Instructions::testable().flat_map(move |instructions| {
        functions.iter().map(move |&function| Call { instructions, function, number })
    })
}

#[test]
fn an_integer_result_does_not_depend_on_the_layout() {
    let functions = [
        Function::Clamp { ignore_nan: false },
        Function::Scale { double_round: true },
        Function::ClampedScale(Scaling { double_round: false, least: -9_000, greatest: 9_000 }),
    ];
    let values: [Values; 3] = [
        |row, column| 7_919 * row - 1_009 * column + 12_345,
        |row, column| (1 << 30) + 1_000_003 * (row + 2 * column),
        |row, column| 29 + (row + column) % 5,
    ];
    for call in calls(&functions, Number::I32) {
        for index in 0..LAYOUTS.len().pow(3) {
            call.check([index % 4, index / 4 % 4, index / 16].map(|layout| LAYOUTS[layout]), values);
        }
    }
}

#[test]
fn a_float_result_does_not_depend_on_the_layout() {
    let functions = [Function::Exp, Function::Tanh, Function::Erf, Function::Sigmoid, Function::Swish];
    let values: Values = |row, column| (0.3 * row as f32 - 0.04 * column as f32 + 0.1).to_bits() as i32;
    for call in calls(&functions, Number::F32) {
        for layout in LAYOUTS {
            call.check([layout; 3], [values; 3]);
        }
    }
}
