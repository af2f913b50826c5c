//! Writes a row, or a whole program, as a model. The numbers here are those of the format's fields.
//!
//! | attribute | means |
//! |---|---|
//! | `code=N` | the operator's number |
//! | `version=N` | its version, if LiteRT lacks the first |
//! | `options=N` | the number of the type of its options |
//! | `stride_w@1=2` | the option in field 1: an integer, a float, a list or a word |
//! | `custom=NAME`, `data=` | a custom operator, and its options |
//! | `intermediates=N` | that many inner tensors, which are like the first result |
//! | `scale=`, `zero=`, `axis=` | a tensor's quantization |
//! | `type=N`, `shape=` | its type's number and its shape, in place of those of its values |
//! | `signature=` | its shape with -1 for dynamic sizes |
//! | `rows=`, `columns=` | where each row of a sparse matrix begins, and the columns of its values |

use std::mem::take;
use std::str::FromStr;

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};
use melior_tosa::ElementType;

use crate::table::{Attributes, Role, Row, Tensor};

type Offset = WIPOffset<UnionWIPOffset>;

#[derive(Default)]
struct Writer {
    file: FlatBufferBuilder<'static>,
    buffers: Vec<Offset>,
    codes: Vec<Offset>,
    subgraphs: Vec<Offset>,
    signatures: Vec<Offset>,
    // Those of the subgraph that is being written.
    tensors: Vec<Offset>,
    operators: Vec<Offset>,
}

fn list_of<T: FromStr>(text: &str) -> Vec<T> {
    text.split_terminator(',').map(|item| item.parse().ok().expect(text)).collect()
}

impl Writer {
    fn list<T: Push + Copy + 'static>(&mut self, items: &[T]) -> Offset {
        self.file.create_vector(items).as_union_value()
    }

    fn text(&mut self, text: &str) -> Offset {
        self.file.create_string(text).as_union_value()
    }

    /// A byte is the low end of a little-endian number, and a float is its bits.
    fn table(&mut self, numbers: &[(u16, i32)], children: &[(u16, Offset)]) -> Offset {
        let start = self.file.start_table();
        numbers.iter().for_each(|&(field, value)| self.file.push_slot_always(4 + 2 * field, value));
        children.iter().for_each(|&(field, child)| self.file.push_slot_always(4 + 2 * field, child));
        self.file.end_table(start).as_union_value()
    }

    /// Returns its index.
    fn tensor(&mut self, tensor: &Tensor) -> i32 {
        use ElementType::*;
        let codes = [(F32, 0), (F16, 1), (I32, 2), (U8, 3), (I64, 4), (Bool, 6), (I16, 7), (I8, 9)];
        let code = codes.iter().find(|(own, _)| *own == tensor.element).unwrap().1;
        let mut attributes = tensor.attributes.clone();
        let code = attributes.take("type").map_or(code, |text| list_of(text)[0]);
        let mut numbers = vec![(1, code), (5, i32::from(tensor.role == Role::State))];
        if tensor.role == Role::Constant {
            let data = self.list(&tensor.bytes());
            let buffer = self.table(&[], &[(0, data)]);
            self.buffers.push(buffer);
            numbers.push((2, self.buffers.len() as i32));
        }
        let own = || tensor.shape.iter().map(|&size| size as i32).collect();
        let shape = attributes.take("shape").map_or_else(own, list_of::<i32>);
        let mut children =
            vec![(0, self.list(&shape)), (3, self.text(&format!("tensor_{}", self.tensors.len())))];
        children.extend(attributes.take("signature").map(|text| (7, self.list(&list_of::<i32>(text)))));
        if let Some(lists) = attributes.take("rows").zip(attributes.take("columns")) {
            let [rows, columns] = <[_; 2]>::from(lists).map(|text| {
                let values = self.list(&list_of::<u8>(text));
                self.table(&[], &[(0, values)])
            });
            let levels = [
                self.table(&[(1, shape[0])], &[]),
                self.table(&[(0, 1), (2, 3), (4, 3)], &[(3, rows), (5, columns)]),
            ];
            let fields = [(0, self.list(&[0, 1])), (2, self.list(&levels))];
            children.push((6, self.table(&[], &fields)));
        }
        if let Some(scales) = attributes.take("scale").map(list_of::<f32>) {
            let [zero, axis] =
                ["zero", "axis"].map(|name| attributes.take(name).map_or(0, |text| list_of(text)[0]));
            let lists = [(2, self.list(&scales)), (3, self.list(&vec![i64::from(zero); scales.len()]))];
            children.push((4, self.table(&[(6, axis)], &lists)));
        }
        let table = self.table(&numbers, &children);
        self.tensors.push(table);
        self.tensors.len() as i32 - 1
    }

    fn options(&mut self, options: &[(&str, &str)]) -> Offset {
        let (mut numbers, mut lists) = (Vec::new(), Vec::new());
        for &(name, text) in options {
            let field = list_of(name.split_once('@').expect(name).1)[0];
            if text.starts_with(char::is_alphabetic) {
                lists.push((field, self.text(text)));
            } else if text.contains(',') {
                lists.push((field, self.list(&list_of::<i32>(text))));
            } else if text.contains('.') {
                numbers.push((field, list_of::<f32>(text)[0].to_bits() as i32));
            } else {
                numbers.push((field, list_of(text)[0]));
            }
        }
        self.table(&numbers, &lists)
    }

    fn operator(&mut self, mut attributes: Attributes, [operands, results, inner]: [&[i32]; 3]) {
        const COMPOSITE: i32 = 206;
        let [code, kind] =
            ["code", "options"].map(|name| attributes.take(name).map_or(0, |text| list_of(text)[0]));
        let version = attributes.take("version").map_or(1, |text| list_of(text)[0]);
        let name: Vec<_> = attributes.take("custom").map(|name| (1, self.text(name))).into_iter().collect();
        let mut fields = vec![(1, self.list(operands)), (2, self.list(results)), (8, self.list(inner))];
        let data =
            attributes.take("data").map(|text| list_of::<i32>(text).into_iter().flat_map(i32::to_le_bytes));
        fields.extend(data.map(|bytes| (5, self.list(&bytes.collect::<Vec<_>>()))));
        fields.extend(
            (kind != 0).then(|| (if code == COMPOSITE { 12 } else { 4 }, self.options(&attributes.0))),
        );
        let operator = self.table(&[(0, self.codes.len() as i32), (3, kind)], &fields);
        // The first field is the number as old files have it, in one byte.
        let code = self.table(&[(0, code.min(127)), (2, version), (3, code)], &name);
        self.operators.push(operator);
        self.codes.push(code);
    }

    fn end_subgraph(&mut self, inputs: &[i32], outputs: &[i32]) {
        let (tensors, operators) = (take(&mut self.tensors), take(&mut self.operators));
        let fields = [
            (0, self.list(&tensors)),
            (1, self.list(inputs)),
            (2, self.list(outputs)),
            (3, self.list(&operators)),
        ];
        let subgraph = self.table(&[], &fields);
        self.subgraphs.push(subgraph);
    }

    /// Of the last subgraph.
    fn signature(&mut self, name: &str, sides: [&'static str; 2]) {
        let [inputs, outputs] = sides.map(|words| {
            let port = |(name, index)| {
                let name = self.text(name);
                self.table(&[(1, list_of(index)[0])], &[(0, name)])
            };
            let ports: Vec<_> = Attributes::among(words).0.into_iter().map(port).collect();
            self.list(&ports)
        });
        let name = self.text(name);
        let signature =
            self.table(&[(4, self.subgraphs.len() as i32 - 1)], &[(0, inputs), (1, outputs), (2, name)]);
        self.signatures.push(signature);
    }

    fn finish(mut self) -> Vec<u8> {
        // Buffer 0 is that of every tensor without data.
        let empty = self.table(&[], &[]);
        self.buffers.insert(0, empty);
        let lists = [
            (1, take(&mut self.codes)),
            (2, take(&mut self.subgraphs)),
            (4, take(&mut self.buffers)),
            (7, take(&mut self.signatures)),
        ];
        let lists = lists.map(|(field, items)| (field, self.list(&items)));
        let root = self.table(&[(0, 3)], &lists);
        self.file.finish(root, Some("TFL3"));
        self.file.finished_data().to_vec()
    }
}

pub fn write(row: &Row) -> Vec<u8> {
    let (mut writer, mut attributes) = (Writer::default(), row.attributes.clone());
    let operands: Vec<_> = row
        .operands
        .iter()
        .map(|operand| operand.as_ref().map_or(-1, |tensor| writer.tensor(tensor)))
        .collect();
    let is_input =
        |place: &usize| row.operands[*place].as_ref().is_some_and(|tensor| tensor.role == Role::Input);
    let inputs: Vec<_> = (0..operands.len()).filter(is_input).map(|place| operands[place]).collect();
    let results: Vec<_> = row.results.iter().map(|result| writer.tensor(result)).collect();
    let count = attributes.take("intermediates").map_or(0, |text| list_of(text)[0]);
    let inner: Vec<_> = (0..count).map(|_| writer.tensor(&row.results[0])).collect();
    writer.operator(attributes, [&operands, &results, &inner]);
    writer.end_subgraph(&inputs, &results);
    writer.finish()
}

/// Each line is one of these. Tensors are numbered in their order.
///
/// ```text
/// f32[3] | const f32[] 2            tensors
/// MUL code=18: 0 1 -> 2             an operator
/// graph: 0 -> 2                     the end of a subgraph
/// signature NAME: x=0 -> y=2        a signature of that subgraph
/// ```
pub fn write_program(text: &'static str) -> Vec<u8> {
    let mut writer = Writer::default();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let Some((head, (from, to))) =
            line.split_once(':').map(|(head, rest)| (head, rest.split_once("->").expect(line)))
        else {
            line.split(" | ").for_each(|text| _ = writer.tensor(&Tensor::parse(text, 0)));
            continue;
        };
        let indices =
            |words: &str| -> Vec<i32> { words.split_whitespace().flat_map(list_of::<i32>).collect() };
        match head.strip_prefix("signature ") {
            Some(name) => writer.signature(name, [from, to]),
            None if head == "graph" => writer.end_subgraph(&indices(from), &indices(to)),
            None => writer.operator(Attributes::among(head), [&indices(from), &indices(to), &[]]),
        }
    }
    writer.finish()
}
