//! Files that are not as a converter wrote them.

use crate::table::Row;
use crate::writer::write;

#[test]
fn no_changed_byte_is_a_panic() {
    let row =
        "ADD code=0 options=11 | i8[3] scale=0.5 zero=1 | const i8[3] scale=0.5 -> i8[3] scale=0.25 zero=2";
    let (context, whole) = (melior_tosa::context(), write(&Row::parse(row, &[])));
    let mut refused = 0;
    for (place, byte) in (0..whole.len()).flat_map(|place| [0, 1, 2, 127, 128, 255].map(|byte| (place, byte)))
    {
        let mut file = whole.clone();
        file[place] = byte;
        match tflite_to_tosa::convert(&context, &file, &Default::default()) {
            Ok(conversion) => melior_tosa::verify(&conversion.module).unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 0);
}
