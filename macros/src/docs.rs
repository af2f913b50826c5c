//! Rustdoc from TableGen's prose.

use crate::model::{Attribute, Literal, Operation, Presence};
use crate::names;

/// The op's summary and description, and a table of its fields.
pub fn operation(operation: &Operation) -> String {
    format!(
        "A `{}` operation. {}\n\n{}\n\n{}",
        operation.name,
        sentence(&operation.summary),
        markdown(&operation.description),
        field_table(operation),
    )
}

pub fn field_table(operation: &Operation) -> String {
    let mut table = "| field | role | must be |\n|---|---|---|\n".to_owned();
    let mut row = |name: &str, role: &str, constraint: &str| {
        table += &format!("| `{name}` | {role} | {} |\n", constraint.replace('|', "\\|"));
    };
    for (role, values) in [("result", &operation.results), ("operand", &operation.operands)] {
        for value in values {
            row(&names::value(&value.name), role, &escape(&value.constraint));
        }
    }
    for region in &operation.regions {
        row(&region.name, "region", &escape(&region.constraint));
    }
    for field in &operation.attributes {
        row(&field.name, "attribute", &attribute(field));
    }
    table + "\nThe [module's page](crate::ops#layouts) gives the order of axes and of pads."
}

/// An attribute's constraint and default.
pub fn attribute(attribute: &Attribute) -> String {
    let constraint = escape(attribute.constraint.trim_end_matches('.'));
    let default = match &attribute.presence {
        Presence::Required => return constraint,
        Presence::Optional => return format!("{constraint}; optional"),
        Presence::Default(Literal::Bool(value)) => value.to_string(),
        Presence::Default(Literal::Integer(value)) => value.to_string(),
        Presence::Default(Literal::Case(symbol)) => names::variant(symbol).to_string(),
    };
    format!("{constraint}; `{default}` by default")
}

pub fn sentence(text: &str) -> String {
    let text = escape(text.trim().trim_end_matches('.'));
    let mut letters = text.chars();
    letters.next().map_or_else(String::new, |first| format!("{}{}.", first.to_uppercase(), letters.as_str()))
}

/// Keeps rustdoc from running code blocks as doctests, and from reading prose as links or HTML.
pub fn markdown(description: &str) -> String {
    let mut fenced = false;
    let lines = unindent::unindent(description);
    let lines = lines.trim().lines().map(|line| {
        if line.trim_start().starts_with("```") {
            fenced = !fenced;
            if fenced { "```text" } else { "```" }.to_owned()
        } else if fenced {
            line.to_owned()
        } else {
            escape(line.trim_start())
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

pub fn escape(text: &str) -> String {
    let mut in_code = false;
    let mut escaped = String::new();
    for letter in text.chars() {
        in_code ^= letter == '`';
        if !in_code && "[]<>".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
