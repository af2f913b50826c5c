//! Writes a row as a model. The numbers here are those of the format's fields.
//!
//! | attribute | means |
//! |---|---|
//! | `code=N` | the operator's number |
//! | `version=N` | its version, if LiteRT lacks the first |
//! | `options=N` | the number of the type of its options |
//! | `stride_w@1=2` | the option in field 1: an integer, a float, or a list |
//! | `scale=`, `zero=`, `axis=` | a tensor's quantization |

use std::str::FromStr;

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};
use melior_tosa::ElementType;

use crate::table::{Role, Row, Tensor};

type Offset = WIPOffset<UnionWIPOffset>;

struct Writer {
    file: FlatBufferBuilder<'static>,
    buffers: Vec<Offset>,
    tensors: Vec<Offset>,
}

fn list_of<T: FromStr>(text: &str) -> Vec<T> {
    text.split_terminator(',').map(|item| item.parse().ok().expect(text)).collect()
}

impl Writer {
    fn list<T: Push + Copy + 'static>(&mut self, items: &[T]) -> Offset {
        self.file.create_vector(items).as_union_value()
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
        let mut numbers = vec![(1, code), (5, i32::from(tensor.role == Role::State))];
        if tensor.role == Role::Constant {
            let data = self.list(&tensor.bytes());
            let buffer = self.table(&[], &[(0, data)]);
            numbers.push((2, self.buffers.len() as i32));
            self.buffers.push(buffer);
        }
        let shape: Vec<_> = tensor.shape.iter().map(|&size| size as i32).collect();
        let name = self.file.create_string(&format!("tensor_{}", self.tensors.len())).as_union_value();
        let mut children = vec![(0, self.list(&shape)), (3, name)];
        let mut attributes = tensor.attributes.clone();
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
            if text.contains(',') {
                lists.push((field, self.list(&list_of::<i32>(text))));
            } else if text.contains('.') {
                numbers.push((field, list_of::<f32>(text)[0].to_bits() as i32));
            } else {
                numbers.push((field, list_of(text)[0]));
            }
        }
        self.table(&numbers, &lists)
    }
}

pub fn write(row: &Row) -> Vec<u8> {
    let mut writer = Writer { file: FlatBufferBuilder::new(), buffers: Vec::new(), tensors: Vec::new() };
    // Buffer 0 is that of every tensor without data.
    let empty = writer.table(&[], &[]);
    writer.buffers.push(empty);
    let operands: Vec<_> = row
        .operands
        .iter()
        .map(|operand| operand.as_ref().map_or(-1, |tensor| writer.tensor(tensor)))
        .collect();
    let is_input =
        |place: &usize| row.operands[*place].as_ref().is_some_and(|tensor| tensor.role == Role::Input);
    let inputs: Vec<_> = (0..operands.len()).filter(is_input).map(|place| operands[place]).collect();
    let results: Vec<_> = row.results.iter().map(|result| writer.tensor(result)).collect();
    let [operands, inputs, results] = [operands, inputs, results].map(|indices| writer.list(&indices));

    let mut attributes = row.attributes.clone();
    let [code, kind] =
        ["code", "options"].map(|name| attributes.take(name).map_or(0, |text| list_of(text)[0]));
    let version = attributes.take("version").map_or(1, |text| list_of(text)[0]);
    let mut fields = vec![(1, operands), (2, results)];
    fields.extend((kind != 0).then(|| (4, writer.options(&attributes.0))));
    let operator = writer.table(&[(3, kind)], &fields);
    let (tensors, buffers) = (writer.tensors.clone(), writer.buffers.clone());
    let graph = [(0, writer.list(&tensors)), (1, inputs), (2, results), (3, writer.list(&[operator]))];
    // The first field is the number as old files have it, in one byte.
    let (code, graph) =
        (writer.table(&[(0, code.min(127)), (2, version), (3, code)], &[]), writer.table(&[], &graph));
    let lists = [(1, writer.list(&[code])), (2, writer.list(&[graph])), (4, writer.list(&buffers))];
    let root = writer.table(&[(0, 3)], &lists);
    writer.file.finish(root, Some("TFL3"));
    writer.file.finished_data().to_vec()
}
