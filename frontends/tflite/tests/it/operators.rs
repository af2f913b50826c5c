//! Every operator, against the outputs of LiteRT's reference kernels.

use crate::table::Table;

pub const TABLE: Table = Table { text: include_str!("operators.txt"), write: crate::writer::write };

#[test]
fn every_operator_has_a_row_or_a_program() {
    let is_in_a_program = |name: &String| include_str!("programs.rs").contains(&format!(" {name} code="));
    TABLE.assert_covers(
        &tflite_to_tosa::operators().into_iter().filter(|name| !is_in_a_program(name)).collect::<Vec<_>>(),
    );
}

#[test]
fn every_row_gives_the_expected_outputs() {
    TABLE.assert_right(|context, _, model| {
        Ok(tflite_to_tosa::convert(context, &model, &Default::default())?.module)
    });
}

#[test]
#[ignore = "`make expected-values` runs it"]
fn renew_the_expected_outputs() -> anyhow::Result<()> {
    TABLE.renew("tests/it/operators.txt", "tflite")
}
