//! The text form of struct attributes, which is the C API's only way to make or read them.

use melior::ir::{Attribute, AttributeLike};

pub trait Parameter: Sized {
    fn print(&self) -> String;
    fn parse(text: &str) -> Option<Self>;
}

impl Parameter for i64 {
    fn print(&self) -> String {
        self.to_string()
    }

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

impl<T: Parameter> Parameter for Vec<T> {
    fn print(&self) -> String {
        format!("[{}]", self.iter().map(T::print).collect::<Vec<_>>().join(", "))
    }

    fn parse(text: &str) -> Option<Self> {
        let items = text.strip_prefix('[')?.strip_suffix(']')?.split_terminator(',');
        items.map(|item| T::parse(item.trim())).collect()
    }
}

/// An attribute's text, unless it holds weights, which take long to print.
pub fn of(attribute: Attribute) -> Option<String> {
    (!attribute.is_elements()).then(|| attribute.to_string())
}

pub fn print_struct(prefix: &str, fields: &[(&str, String)]) -> String {
    let fields: Vec<_> = fields.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    format!("{prefix}<{}>", fields.join(", "))
}

/// What stands between the angle brackets after `prefix`.
pub fn body<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    text.strip_prefix(prefix)?.strip_prefix('<')?.strip_suffix('>')
}

pub fn parse_field<T: Parameter>(text: &str, prefix: &str, key: &str) -> Option<T> {
    let mut in_list = false;
    let mut fields = body(text, prefix)?.split(|letter| {
        in_list = (in_list || letter == '[') && letter != ']';
        letter == ',' && !in_list
    });
    T::parse(fields.find_map(|field| field.trim().strip_prefix(key)?.strip_prefix(" = "))?)
}
