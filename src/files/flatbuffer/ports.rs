//! What a module records about its inputs and outputs, and the format has no field for.
//!
//! It is kept in the location of the first operator, which is free text, as lines such as
//! `port input 0 unsigned levels=0.25,128 floats`. Other tools pass over them. An `alias=` has the
//! bytes of a second name, in hexadecimal.

use crate::mlir::function::Marks;

pub fn describe(side: &str, ports: &[Marks]) -> String {
    let line = |(index, port): (usize, &Marks)| {
        let words = [
            port.unsigned.then(|| " unsigned".to_owned()),
            port.quantization.map(|(scale, zero_point)| format!(" levels={scale:?},{zero_point}")),
            port.stands_for_floats.then(|| " floats".to_owned()),
            port.alias.as_ref().map(|alias| format!(" alias={}", hexadecimal(alias))),
        ];
        let words: String = words.into_iter().flatten().collect();
        (!words.is_empty()).then(|| format!("port {side} {index}{words}\n"))
    };
    ports.iter().enumerate().filter_map(line).collect()
}

pub fn is_description(text: &str) -> bool {
    text.starts_with("port ")
}

pub fn apply(text: &str, side: &str, ports: &mut [Marks]) {
    for line in text.lines().filter_map(|line| line.strip_prefix("port ")?.strip_prefix(side)) {
        let mut words = line.split_whitespace();
        let Some(port) = words.next().and_then(|index| ports.get_mut(index.parse::<usize>().ok()?)) else {
            continue;
        };
        for word in words {
            port.unsigned |= word == "unsigned";
            port.stands_for_floats |= word == "floats";
            if let Some(digits) = word.strip_prefix("alias=") {
                port.alias = from_hexadecimal(digits);
            }
            if let Some((scale, zero_point)) =
                word.strip_prefix("levels=").and_then(|both| both.split_once(','))
            {
                port.quantization = scale.parse().ok().zip(zero_point.parse().ok());
            }
        }
    }
}

fn hexadecimal(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn from_hexadecimal(digits: &str) -> Option<String> {
    let byte = |start: usize| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    String::from_utf8((0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?).ok()
}
