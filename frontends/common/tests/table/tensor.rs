//! A tensor in a row, such as `const i8[2,3] scale=0.5 -9..9`.

use std::fmt;

use melior_tosa::half::f16;
use melior_tosa::jit::Array;
use melior_tosa::{Element, ElementType};

const TYPES: [(&str, ElementType); 9] = [
    ("i4", ElementType::I4),
    ("f32", ElementType::F32),
    ("f16", ElementType::F16),
    ("bool", ElementType::Bool),
    ("i8", ElementType::I8),
    ("u8", ElementType::U8),
    ("i16", ElementType::I16),
    ("i32", ElementType::I32),
    ("i64", ElementType::I64),
];

#[derive(Clone)]
pub struct Attributes(pub Vec<(&'static str, &'static str)>);

impl Attributes {
    pub fn among(words: &'static str) -> Self {
        Self(words.split(' ').filter_map(|word| word.split_once('=')).collect())
    }

    pub fn take(&mut self, name: &str) -> Option<&'static str> {
        let index = self.0.iter().position(|&(own, _)| own == name)?;
        Some(self.0.remove(index).1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Input,
    Constant,
    State,
}

pub struct Tensor {
    pub role: Role,
    pub element: ElementType,
    pub shape: Vec<i64>,
    pub values: Vec<f64>,
    #[allow(dead_code, reason = "only TFLite's tensors have attributes")]
    pub attributes: Attributes,
}

impl Tensor {
    /// `place` shifts the pattern, so that two operands differ.
    pub fn parse(text: &'static str, place: usize) -> Self {
        let mut words = text.split_whitespace().filter(|word| !word.contains('=')).peekable();
        let role = match words.next_if(|&word| word == "const" || word == "state") {
            Some("const") => Role::Constant,
            Some(_) => Role::State,
            None => Role::Input,
        };
        let mut parts = words.next().expect(text).split(['[', ',', ']']).filter(|part| !part.is_empty());
        let name = parts.next();
        let element = TYPES.iter().find(|(own, _)| Some(*own) == name).expect(text).1;
        let shape: Vec<i64> = parts.map(|size| size.parse().expect(text)).collect();
        let number = |word: &str| word.parse::<f64>().expect(text);
        let count = shape.iter().product::<i64>() as usize;
        let values = match words.peek().map(|word| word.split_once("..")) {
            None => pattern(element, usual_range(element), count, place),
            Some(Some((least, greatest))) => pattern(element, [least, greatest].map(number), count, place),
            Some(None) => words.map(number).collect(),
        };
        assert_eq!(values.len(), count, "{text}");
        Self { role, element, shape, values, attributes: Attributes::among(text) }
    }

    pub fn bytes(&self) -> Vec<u8> {
        bytes(self.element, &self.values)
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = TYPES.iter().find(|(_, own)| *own == self.element).ok_or(fmt::Error)?.0;
        write!(formatter, "{name}{}", format!("{:?}", self.shape).replace(' ', ""))?;
        self.values.iter().try_for_each(|value| write!(formatter, " {value}"))
    }
}

fn usual_range(element: ElementType) -> [f64; 2] {
    match element {
        ElementType::Bool => [0.0, 1.0],
        ElementType::I4 => [-8.0, 7.0],
        ElementType::I8 => [-128.0, 127.0],
        ElementType::U8 => [0.0, 255.0],
        ElementType::I16 => [-32768.0, 32767.0],
        ElementType::I32 | ElementType::I64 => [-8.0, 8.0],
        _ => [-2.0, 2.0],
    }
}

/// Jumps about among 17 evenly spaced values. No small size divides 17, so no two rows are alike.
fn pattern(element: ElementType, [least, greatest]: [f64; 2], count: usize, place: usize) -> Vec<f64> {
    let value = |index: usize| least + (greatest - least) * ((index * 7 + place * 3 + 2) % 17) as f64 / 16.0;
    (0..count).map(value).map(|value| if element.is_float() { value } else { value.round() }).collect()
}

pub fn bytes(element: ElementType, values: &[f64]) -> Vec<u8> {
    if element == ElementType::I4 {
        let byte =
            |pair: &[f64]| pair.iter().rev().fold(0, |byte, &value| byte << 4 | value as i8 as u8 & 15);
        return values.chunks(2).map(byte).collect();
    }
    let one = |&value: &f64| match element {
        ElementType::F32 => (value as f32).to_le_bytes().to_vec(),
        ElementType::F16 => f16::from_f64(value).to_le_bytes().to_vec(),
        _ => (value as i64).to_le_bytes()[..element.bits().div_ceil(8) as usize].to_vec(),
    };
    values.iter().flat_map(one).collect()
}

pub fn numbers(array: &Array) -> Vec<f64> {
    fn all<T: Element>(array: &Array, number: fn(T) -> f64) -> Vec<f64> {
        array.as_slice().unwrap().iter().copied().map(number).collect()
    }
    match array.element_type() {
        ElementType::F32 => all::<f32>(array, f64::from),
        ElementType::F16 => all::<f16>(array, f64::from),
        ElementType::Bool => all::<bool>(array, f64::from),
        ElementType::I8 => all::<i8>(array, f64::from),
        ElementType::U8 => all::<u8>(array, f64::from),
        ElementType::I16 => all::<i16>(array, f64::from),
        ElementType::I32 => all::<i32>(array, f64::from),
        _ => all::<i64>(array, |value| value as f64),
    }
}
