//! MLIR's messages about an operand's type, in the words of the builders.

use crate::ops::definition::name_at;
use crate::{Error, ops};

/// From the end of a constraint's text. The first that matches counts.
const ELEMENTS: [(&str, &str); 8] = [
    ("32-bit signless integer or 64-bit signless integer values", " of i32 or i64"),
    ("16-bit signless integer or 32-bit signless integer values", " of i16 or i32"),
    ("32-bit signless integer values", " of i32"),
    ("8-bit signless integer values", " of i8"),
    ("1-bit signless integer values", " of bool"),
    ("of floating-point values", " of floats"),
    ("format scale number values", " of block scales"),
    ("format number values", " of a block-scaled format"),
];

/// Turns ``operand #3 must be tosa-conformant ..., but got 'T'`` into `` `input_zp` is T, and must be ...``.
#[cold]
pub fn explained(error: Error) -> Error {
    match explanation(&error) {
        Some(message) => error.with_message(message),
        None => error,
    }
}

fn explanation(error: &Error) -> Option<String> {
    let definition = ops::definition(&format!("tosa.{}", error.operation()?))?;
    let (role, rest) = error.message().split_once(" #")?;
    let (position, rest) = rest.split_once(" must be ")?;
    let (constraint, found) = rest.rsplit_once(", but got ")?;
    let fields = match role {
        "operand" => definition.operands,
        "result" => definition.results,
        _ => return None,
    };
    let position: usize = position.parse().ok()?;
    let name = name_at(fields, position, fields.len().max(position + 1));
    Some(format!("`{name}` is {}, and must be {}", found.trim_matches('\''), need(constraint)))
}

fn need(constraint: &str) -> String {
    let constraint = constraint.trim_start_matches("variadic of ");
    if constraint.starts_with("Shape") {
        return "a !tosa.shape".to_owned();
    }
    if let Some(rank) = constraint.strip_prefix("Tosa shape type of rank ") {
        return format!("a !tosa.shape<{rank}>");
    }
    if !constraint.contains("tensor") {
        return constraint.to_owned();
    }
    let has_rank = |rank: &u32| {
        [format!("{rank}D tensor"), format!("{rank}-d ")].iter().any(|words| constraint.contains(words))
    };
    let shape = match (1..=6).find(has_rank) {
        _ if constraint.contains("scalar tensor") => "with the shape [1]".to_owned(),
        _ if constraint.contains("at least rank 1") => "with rank 1 or more and no size of 0".to_owned(),
        Some(rank) => format!("with rank {rank} and no size of 0"),
        None => "with no size of 0".to_owned(),
    };
    let elements =
        ELEMENTS.iter().find(|(words, _)| constraint.ends_with(words)).map_or("", |(_, plain)| plain);
    format!("a tensor{elements} {shape}")
}
