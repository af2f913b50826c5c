//! TableGen records to the model. The only user of `tblgen`.

mod attribute;
mod operation;

use std::fmt;

use tblgen::error::{SourceError, WithLocation};
use tblgen::record::Record;
use tblgen::{RecordKeeper, TableGenParser, TypedInit};

use crate::model::Dialect;

/// Reads the dialect that the ops of `file` belong to.
pub fn read(file: &str, include_directories: &[&str]) -> Result<Dialect, String> {
    let source = format!("include \"{file}\"");
    let records = include_directories
        .iter()
        .fold(TableGenParser::new(), |parser, directory| parser.add_include_directory(directory))
        .add_source(&source)
        .and_then(TableGenParser::parse)
        .map_err(|error| format!("cannot read {file}: {error}"))?;
    dialect(&records).map_err(|error| error.add_source_info(records.source_info()).to_string())
}

fn dialect(records: &RecordKeeper) -> Result<Dialect, Located> {
    let operations: Vec<_> = records.all_derived_definitions("Op").collect();
    let owner = |record, field| text(definition(record, field)?, "name");
    let mut dialect = Dialect {
        name: match operations.first() {
            Some(&first) => owner(first, "opDialect")?,
            None => String::new(),
        },
        operations: Vec::new(),
        enums: Vec::new(),
        structs: Vec::new(),
    };
    let mut structs = Vec::new();
    for record in records.all_derived_definitions("AttrDef") {
        if owner(record, "dialect")? != dialect.name {
        } else if record.subclass_of("EnumAttr") {
            dialect.enums.push(attribute::enumeration(record)?);
        } else {
            structs.push(record);
        }
    }
    for record in structs {
        dialect.structs.push(attribute::structure(record, &dialect.enums)?);
    }
    for record in operations {
        if owner(record, "opDialect")? != dialect.name {
            return Err(unsupported(record, "it belongs to a second dialect"));
        }
        let operation = operation::read(record, &dialect)?;
        dialect.operations.push(operation);
    }
    Ok(dialect)
}

#[derive(Debug)]
struct Unsupported(String);

impl fmt::Display for Unsupported {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Unsupported {}

type Located = SourceError<Unsupported>;

fn unsupported(record: Record, reason: impl fmt::Display) -> Located {
    let name = record.name().unwrap_or_default();
    Unsupported(format!("cannot generate Rust for `{name}`: {reason}")).with_location(record)
}

fn text(record: Record, field: &str) -> Result<String, Located> {
    optional_text(record, field).ok_or_else(|| unsupported(record, format!("it has no `{field}`")))
}

fn optional_text(record: Record, field: &str) -> Option<String> {
    let text = string(record.value(field).ok()?.init)?;
    (!text.trim().is_empty()).then_some(text)
}

fn string(value: TypedInit) -> Option<String> {
    match value {
        TypedInit::String(text) | TypedInit::Code(text) => text.to_str().ok().map(str::to_owned),
        _ => None,
    }
}

fn as_record(value: TypedInit<'_>) -> Option<Record<'_>> {
    value.as_def().ok().map(Record::from)
}

fn definition<'a>(record: Record<'a>, field: &str) -> Result<Record<'a>, Located> {
    let value = record.value(field).ok().and_then(|value| as_record(value.init));
    value.ok_or_else(|| unsupported(record, format!("it has no `{field}`")))
}

/// The records in a list field; none if the field is absent.
fn definitions<'a>(record: Record<'a>, field: &str) -> Vec<Record<'a>> {
    let list = record.value(field).ok().and_then(|value| value.init.as_list().ok());
    list.into_iter().flat_map(|list| list.iter()).filter_map(as_record).collect()
}

/// The entries of a field such as `(ins I32:$a, I32:$b)`.
fn entries<'a>(record: Record<'a>, field: &str) -> Result<Vec<(String, TypedInit<'a>)>, Located> {
    let dag = record.dag_value(field).map_err(|error| unsupported(record, error))?;
    (0..dag.num_args())
        .map(|index| {
            let name = dag.name(index).filter(|name| !name.is_empty()).map(str::to_owned);
            name.zip(dag.get(index))
                .ok_or_else(|| unsupported(record, format!("entry {index} of `{field}` has no name")))
        })
        .collect()
}
