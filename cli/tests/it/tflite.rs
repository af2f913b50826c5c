//! TensorFlow Lite models that are written here. The numbers are those of the format's fields.

use std::fs;

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset};

use crate::support::Folder;

const ADD: i32 = 0;
const LOGISTIC: i32 = 14;
const WHERE: i32 = 109;
const UINT8: i32 = 3;
const INT16: i32 = 7;
const INT8: i32 = 9;

type Offset = WIPOffset<UnionWIPOffset>;

struct Writer(FlatBufferBuilder<'static>);

impl Writer {
    fn list<T: Push + Copy + 'static>(&mut self, items: &[T]) -> Offset {
        self.0.create_vector(items).as_union_value()
    }

    /// A byte is the low end of a little-endian number.
    fn table(&mut self, numbers: &[(u16, i32)], children: &[(u16, Offset)]) -> Offset {
        let start = self.0.start_table();
        numbers.iter().for_each(|&(field, value)| self.0.push_slot_always(4 + 2 * field, value));
        children.iter().for_each(|&(field, child)| self.0.push_slot_always(4 + 2 * field, child));
        self.0.end_table(start).as_union_value()
    }

    fn tensor(&mut self, element: i32, (scale, zero_point): (f32, i64)) -> Offset {
        let integers = [(2, self.list(&[scale])), (3, self.list(&[zero_point]))];
        let fields = [(0, self.list(&[3])), (4, self.table(&[], &integers))];
        self.table(&[(1, element)], &fields)
    }
}

/// One operator, which has the input as each of its `operands`. Both tensors have three elements.
fn model(code: i32, operands: usize, element: i32, integers: [(f32, i64); 2]) -> Vec<u8> {
    let mut writer = Writer(FlatBufferBuilder::new());
    let tensors = integers.map(|integers| writer.tensor(element, integers));
    let (input, output) = (writer.list(&[0]), writer.list(&[1]));
    let operands = writer.list(&vec![0; operands]);
    let operator = writer.table(&[], &[(1, operands), (2, output)]);
    let graph = [(0, writer.list(&tensors)), (1, input), (2, output), (3, writer.list(&[operator]))];
    let parts =
        [(1, writer.table(&[(3, code)], &[])), (2, writer.table(&[], &graph)), (4, writer.table(&[], &[]))];
    let lists = parts.map(|(field, part)| (field, writer.list(&[part])));
    let root = writer.table(&[(0, 3)], &lists);
    writer.0.finish(root, Some("TFL3"));
    writer.0.finished_data().to_vec()
}

fn run<T: melior_tosa::Element>(model: &[u8], integers: [T; 3]) -> Vec<f64> {
    let folder = Folder::with("");
    fs::write(folder.path("m.tflite"), model).unwrap();
    folder.save("x.npy", &integers);
    folder.expect("convert m.tflite -o m.tosa", 0, "");
    folder.expect("check m.tosa --profiles pro_int --extensions int16,doubleround", 0, "");
    folder.expect("run m.tosa x.npy -o .", 0, "");
    folder.load("output_0.npy")
}

#[test]
fn levels_of_each_type_reach_a_flatbuffer_and_run() {
    let sum = |element, zero_point| model(ADD, 2, element, [(0.5, zero_point), (0.25, zero_point)]);
    assert_eq!(run(&sum(INT8, -3), [-5i8, 7, 100]), [-11.0, 37.0, 127.0]);
    assert_eq!(run(&sum(UINT8, 128), [0u8, 127, 150]), [0.0, 124.0, 216.0]);
    assert_eq!(run(&sum(INT16, 0), [-9000i16, 3, 1000]), [-32768.0, 12.0, 4000.0]);
    let sigmoid = model(LOGISTIC, 1, INT8, [(0.1, 0), (1.0 / 256.0, -128)]);
    assert_eq!(run(&sigmoid, [-128i8, 0, 10]), [-128.0, 0.0, 59.0]);
}

#[test]
fn what_cannot_convert_is_named() {
    let folder = Folder::with("");
    let file = model(WHERE, 1, INT8, [(1.0, 0); 2]);
    fs::write(folder.path("m.tflite"), &file).unwrap();
    folder.expect("convert m.tflite -o m.tosa", 1, "WHERE");
    fs::write(folder.path("m.tflite"), &file[..file.len() / 2]).unwrap();
    folder.expect("convert m.tflite -o m.tosa", 1, "truncated or damaged");
}

#[test]
fn a_model_is_not_replaced_by_its_own_module() {
    let folder = Folder::with("");
    let file = model(ADD, 2, INT8, [(0.5, 1), (0.25, 2)]);
    fs::write(folder.path("m.tflite"), &file).unwrap();
    folder.expect("convert m.tflite -o ./m.tflite", 1, "would be lost");
    assert_eq!(fs::read(folder.path("m.tflite")).unwrap(), file);
}
