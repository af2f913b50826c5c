//! Attribute constraints and the dialect's own attribute definitions.

use tblgen::record::Record;

use super::{Located, as_record, definition, definitions, entries, optional_text, string, text, unsupported};
use crate::model::{Attribute, Case, Dialect, Enum, Kind, Literal, Parameter, Presence, Struct};

/// One attribute of an op, or the reason why it has no Rust form.
pub fn slot(name: &str, record: Record, dialect: &Dialect) -> Result<Attribute, String> {
    let kind = kind(record, dialect).ok_or_else(|| {
        let storage = optional_text(record, "storageType").unwrap_or_default();
        format!("is an attribute of an unknown kind ({})", storage.trim())
    })?;
    let presence = match optional_text(record, "defaultValue") {
        Some(default) => Presence::Default(
            literal(default.trim(), &kind).ok_or_else(|| format!("has the C++ default `{default}`"))?,
        ),
        None if record.bit_value("isOptional").unwrap_or(false) => Presence::Optional,
        None => Presence::Required,
    };
    let constraint = optional_text(record, "summary").unwrap_or_default();
    Ok(Attribute { name: name.to_owned(), constraint, kind, presence })
}

fn literal(source: &str, kind: &Kind) -> Option<Literal> {
    match kind {
        Kind::Bool => source.parse().ok().map(Literal::Bool),
        Kind::Integer { .. } => source.parse().ok().map(Literal::Integer),
        Kind::Enum(_) => Some(Literal::Case(unqualified(source).to_owned())),
        _ => None,
    }
}

fn unqualified(cpp_name: &str) -> &str {
    cpp_name.rsplit("::").next().unwrap_or(cpp_name).trim()
}

fn kind(record: Record, dialect: &Dialect) -> Option<Kind> {
    let mut tests = Vec::new();
    predicates(definition(record, "predicate").ok()?, &mut tests);
    let number_after = |marker: &str| {
        tests.iter().find_map(|test| {
            let rest = test.split_once(marker)?.1;
            rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<usize>().ok()
        })
    };
    let mentions = |word: &str| tests.iter().any(|test| test.contains(word));
    let array = |bits| Kind::Array { bits, length: number_after(".size() == ") };

    let storage = optional_text(record, "storageType").unwrap_or_else(|| "Attribute".to_owned());
    Some(match unqualified(&storage) {
        "BoolAttr" => Kind::Bool,
        "IntegerAttr" => match number_after("isSignlessInteger(")? {
            bits @ (8 | 16 | 32 | 64) => Kind::Integer { bits: bits as u32 },
            _ => return None,
        },
        "FloatAttr" => Kind::Float,
        "StringAttr" => Kind::String,
        "TypeAttr" => Kind::Type,
        "DenseI8ArrayAttr" => array(8),
        "DenseI16ArrayAttr" => array(16),
        "DenseI32ArrayAttr" => array(32),
        "DenseI64ArrayAttr" => array(64),
        "DenseIntElementsAttr" if mentions("isIndex()") => Kind::IndexElements,
        "ElementsAttr" => Kind::Elements,
        "Attribute" if mentions("IntegerAttr") && mentions("FloatAttr") => Kind::Number,
        "Attribute" => Kind::Any,
        class => {
            let name = class.strip_suffix("Attr")?.to_owned();
            if dialect.enums.iter().any(|known| known.name == name) {
                Kind::Enum(name)
            } else {
                dialect.structs.iter().find(|known| known.name == name)?;
                Kind::Struct(name)
            }
        }
    })
}

/// The C++ tests at the leaves of a predicate.
fn predicates(predicate: Record, tests: &mut Vec<String>) {
    tests.extend(optional_text(predicate, "predExpr"));
    for child in definitions(predicate, "children") {
        predicates(child, tests);
    }
}

pub fn enumeration(record: Record) -> Result<Enum, Located> {
    let info = definition(record, "enum")?;
    if info.subclass_of("BitEnumAttr") || info.subclass_of("BitEnumBase") {
        return Err(unsupported(record, "it is a bit enum"));
    }
    if text(record, "assemblyFormat")?.trim() != "`<` $value `>`" {
        return Err(unsupported(record, "its text form is not `<` $value `>`"));
    }
    let case = |case| Ok(Case { symbol: text(case, "symbol")?, keyword: text(case, "str")? });
    Ok(Enum {
        name: text(info, "className")?,
        mnemonic: text(record, "mnemonic")?,
        summary: optional_text(info, "summary").unwrap_or_default(),
        cases: definitions(info, "enumerants").into_iter().map(case).collect::<Result<_, Located>>()?,
    })
}

pub fn structure(record: Record, enums: &[Enum]) -> Result<Struct, Located> {
    let enumeration = |cpp_type: &str| {
        let name = unqualified(cpp_type);
        enums.iter().any(|known| known.name == name).then(|| name.to_owned())
    };
    let mut parameters = Vec::new();
    for (name, value) in entries(record, "parameters")? {
        let cpp_type =
            string(value).or_else(|| optional_text(as_record(value)?, "cppType")).unwrap_or_default();
        let parameter = match cpp_type.split_once("ArrayRef<") {
            Some((_, item)) => enumeration(item.trim_end_matches('>')).map(Parameter::EnumList),
            None if cpp_type == "int64_t" => Some(Parameter::I64),
            None => enumeration(&cpp_type).map(Parameter::Enum),
        };
        let parameter = parameter
            .ok_or_else(|| unsupported(record, format!("`{name}` has the C++ type `{cpp_type}`")))?;
        parameters.push((name, parameter));
    }
    if !prints_as_struct(&text(record, "assemblyFormat")?, &parameters) {
        return Err(unsupported(record, "its text form is not `<name = value, ...>`"));
    }
    let class = text(record, "cppClassName")?;
    Ok(Struct {
        name: class.strip_suffix("Attr").unwrap_or(&class).to_owned(),
        mnemonic: text(record, "mnemonic")?,
        summary: optional_text(record, "summary").unwrap_or_default(),
        parameters,
    })
}

/// The C API cannot make or read these attributes, so the library relies on their text form.
fn prints_as_struct(format: &str, parameters: &[(String, Parameter)]) -> bool {
    let format: String = format.chars().filter(|&letter| letter != '`' && !letter.is_whitespace()).collect();
    let spelled_out: Vec<_> = parameters
        .iter()
        .map(|(name, parameter)| match parameter {
            Parameter::EnumList(_) => format!("{name}=[${name}]"),
            _ => format!("{name}=${name}"),
        })
        .collect();
    let has_list = parameters.iter().any(|(_, parameter)| matches!(parameter, Parameter::EnumList(_)));
    (format == "<struct(params)>" && !has_list) || format == format!("<{}>", spelled_out.join(","))
}
