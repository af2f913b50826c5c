//! `Op` records.

use tblgen::record::Record;

use super::{
    Located, as_record, attribute, definition, definitions, entries, optional_text, text, unsupported,
};
use crate::model::{Arity, Dialect, Operation, Region, Value};

pub fn read(record: Record, dialect: &Dialect) -> Result<Operation, Located> {
    let record_name = record.name().map_err(|error| unsupported(record, error))?;
    let stem = record_name.split_once('_').map_or(record_name, |(_, rest)| rest);
    let mut operation = Operation {
        stem: stem.strip_suffix("Op").unwrap_or(stem).to_owned(),
        name: format!("{}.{}", dialect.name, text(record, "opName")?),
        summary: optional_text(record, "summary").unwrap_or_default(),
        description: optional_text(record, "description").unwrap_or_default(),
        terminator: has_trait(&definitions(record, "traits"), "Terminator"),
        results: Vec::new(),
        operands: Vec::new(),
        regions: Vec::new(),
        attributes: Vec::new(),
    };
    let refuse = |name: &str, reason: &str| unsupported(record, format!("`{name}` {reason}"));

    for (name, constraint) in fields(record, "arguments")? {
        if constraint.subclass_of("AttrConstraint") {
            let attribute = attribute::slot(&name, constraint, dialect);
            operation.attributes.push(attribute.map_err(|reason| refuse(&name, &reason))?);
        } else {
            operation.operands.push(value(&name, constraint).map_err(|reason| refuse(&name, reason))?);
        }
    }
    for (name, constraint) in fields(record, "results")? {
        let result = value(&name, constraint).map_err(|reason| refuse(&name, reason))?;
        if result.arity == Arity::Optional {
            return Err(refuse(&name, "is an optional result"));
        }
        operation.results.push(result);
    }
    for (name, constraint) in fields(record, "regions")? {
        if constraint.subclass_of("VariadicRegion") {
            return Err(refuse(&name, "is a variadic region"));
        }
        let constraint = optional_text(constraint, "summary").unwrap_or_default();
        operation.regions.push(Region { name, constraint });
    }
    if let Some((name, _)) = fields(record, "successors")?.first() {
        return Err(refuse(name, "is a successor"));
    }
    for values in [&operation.operands, &operation.results] {
        if let Some(second) = values.iter().filter(|value| value.arity != Arity::Single).nth(1) {
            return Err(refuse(
                &second.name,
                "is a second field of varying length, which needs segment sizes",
            ));
        }
    }
    for name in ["AttrSizedOperandSegments", "AttrSizedResultSegments"] {
        if has_trait(&definitions(record, "traits"), name) {
            return Err(refuse(name, "needs segment sizes"));
        }
    }
    Ok(operation)
}

/// Each entry's constraint, taken out of its `Arg` or `Res` decoration.
fn fields<'a>(record: Record<'a>, field: &str) -> Result<Vec<(String, Record<'a>)>, Located> {
    entries(record, field)?
        .into_iter()
        .map(|(name, value)| match as_record(value) {
            Some(entry) if entry.subclass_of("OpVariable") => Ok((name, definition(entry, "constraint")?)),
            Some(entry) => Ok((name, entry)),
            None => Err(unsupported(record, format!("`{name}` has no constraint"))),
        })
        .collect()
}

fn value(name: &str, constraint: Record) -> Result<Value, &'static str> {
    let arity = if !constraint.subclass_of("TypeConstraint") {
        return Err("is neither a value nor an attribute");
    } else if constraint.subclass_of("VariadicOfVariadic") {
        return Err("is a variadic of variadics");
    } else if constraint.subclass_of("Variadic") {
        Arity::Variadic
    } else if constraint.subclass_of("Optional") {
        Arity::Optional
    } else {
        Arity::Single
    };
    let summary = optional_text(constraint, "summary").unwrap_or_else(|| "any type".to_owned());
    Ok(Value {
        name: name.to_owned(),
        constraint: if arity == Arity::Optional { format!("{summary}; optional") } else { summary },
        arity,
    })
}

fn has_trait(traits: &[Record], name: &str) -> bool {
    traits.iter().any(|&record| {
        record.name().is_ok_and(|found| found == name) || has_trait(&definitions(record, "traits"), name)
    })
}
