//! MLIR's validation, less its mistakes, with the rules that it lacks.

use std::collections::{HashMap, HashSet};

use melior::ir::{Location, Module, OperationRef, TypeLike, Value};

use super::{Target, joined, rules, twins};
use crate::Result;
use crate::attributes::Level;
use crate::mlir::cache::Cache;
use crate::mlir::{diagnostics, edit, function, ir, passes};
use crate::ops::{IdentityOperation, PadOperationRef};
use crate::types::ShapeType;

/// In the copy that MLIR validates, each op is on the line of its position, in a file of one of
/// these names. Ops that have one location, or none, then stay apart.
const OPERATION: &str = "operation";
/// MLIR rejects a `pad` of rank 4 falsely, and then skips its level checks. This op takes them.
const PAD_PROBE: &str = "pad";
/// MLIR looks only at the types of ops. This op has that of an input which no op uses.
const INPUT_PROBE: &str = "input";

const MAX_RANK_AT_8K: usize = 6;

impl Target {
    /// One line for each, in the order of the ops.
    pub(super) fn violations(&self, module: &Module) -> Result<Vec<String>> {
        self.violations_of(module, rules::ALL)
    }

    /// The same, without those that writing a flatbuffer ends.
    pub(super) fn violations_at_any_size(&self, module: &Module) -> Result<Vec<String>> {
        let mut violations = self.violations_of(module, rules::LASTING)?;
        // A flatbuffer holds these as signless, which is right for every op that the rules let pass.
        violations.retain(|line| {
            !["'ui8' is not legal", "'ui16' is not legal"].iter().any(|end| line.ends_with(end))
        });
        Ok(violations)
    }

    fn violations_of(&self, module: &Module, rules: &[rules::Rule]) -> Result<Vec<String>> {
        let operations = ir::descendants(module.as_operation());
        let mut found = self.according_to_mlir(module, self.level)?;
        if self.level != Level::None {
            // MLIR skips an op's other checks once one of its level checks has failed.
            found.extend(self.according_to_mlir(module, Level::None)?);
        }
        for (position, &operation) in operations.iter().enumerate() {
            let errors = rules.iter().filter_map(|rule| rule(operation).err());
            let name = ir::name_of(operation);
            found.extend(errors.map(|error| (Some(position), format!("'{name}' op {}", error.message()))));
        }
        let mut seen = HashSet::new();
        found.retain(|violation| seen.insert(violation.clone()));
        found.sort_by_key(|&(position, _)| position);
        let line = |(position, message): (Option<usize>, String)| {
            let Some(position) = position else { return message };
            let place = diagnostics::describe(ir::location(operations[position]));
            format!("{}: {message}", place.unwrap_or_else(|| format!("op {position}")))
        };
        Ok(found.into_iter().map(line).collect())
    }

    /// The pass leaves an attribute that MLIR cannot always read back, so it gets a copy.
    fn according_to_mlir(&self, module: &Module, level: Level) -> Result<Vec<(Option<usize>, String)>> {
        let option = |name, cases: String| if cases.is_empty() { cases } else { format!("{name}={cases}") };
        let profiles = option("profiles", joined(&self.profiles));
        let extensions = option("extensions", joined(&self.extensions));
        let pipeline = format!(
            "tosa-attach-target{{{profiles} {extensions} level={level} specification_version={}}},\
             tosa-validate{{strict-op-spec-alignment}}",
            self.version,
        );
        let mut found = Vec::new();
        let (copy, twins) = numbered_copy(module)?;
        for diagnostic in passes::run(copy.as_operation(), &pipeline).err().unwrap_or_default() {
            let mut place = diagnostic.location.as_deref().unwrap_or_default().split(':');
            let file = place.next().unwrap_or_default();
            let line = place.next();
            let column = place.next();
            let position = line
                .filter(|_| [OPERATION, PAD_PROBE, INPUT_PROBE].contains(&file))
                .and_then(|line| line.parse().ok());
            let message = diagnostic.message;
            let subject = match file {
                INPUT_PROBE => format!("input {}", column.unwrap_or_default()),
                PAD_PROBE if message.contains("level check") => "'tosa.pad' op".to_owned(),
                PAD_PROBE => continue,
                _ => {
                    if !is_mistake_of_mlir(&message) {
                        let others = position.and_then(|first| twins.get(&first)).into_iter().flatten();
                        found.extend(others.map(|&other| (Some(other), message.clone())));
                        found.push((position, message));
                    }
                    continue;
                }
            };
            found.push((position, message.replacen("'tosa.identity' op", &subject, 1)));
        }
        Ok(found)
    }
}

/// MLIR holds a padding, with two values for each axis, to the limit on ranks. It also refuses a
/// nesting of 6, which is the most that level 8k allows, and a `dim` of i64 where the target has both of
/// the extensions that this needs.
fn is_mistake_of_mlir(message: &str) -> bool {
    message.starts_with("'tosa.pad' op failed shape type level check")
        || message.ends_with(": 6 >= MAX_NESTING")
        || message.starts_with("'tosa.dim' op") && message.contains("not included in the profile compliance")
}

/// Also returns the twins that it lacks.
fn numbered_copy<'c>(module: &Module<'c>) -> Result<(Module<'c>, HashMap<usize, Vec<usize>>)> {
    let copy = edit::clone_module(module.as_operation());
    let context = Cache::of_operation(copy.as_operation()).context();
    let operations = ir::descendants(copy.as_operation());
    for (position, &operation) in operations.iter().enumerate() {
        edit::set_location(operation, Location::new(context, OPERATION, position, 0));
        let probe = |file, column, value: Value<'c, '_>| {
            let builder = IdentityOperation::builder(context, Location::new(context, file, position, column));
            builder.input_1(value).output(ir::type_of(value)).build()
        };
        if let Some(pad) = PadOperationRef::new(operation)
            && ShapeType::try_from(ir::type_of(pad.padding()?))?.rank() > MAX_RANK_AT_8K
        {
            edit::insert_after(operation, probe(PAD_PROBE, 0, pad.output()?.into()));
        } else if ir::name_of(operation) == "func.func"
            && let Some(first) = ir::children(operation).next()
        {
            let is_tosa = |user: OperationRef| ir::name_of(user).starts_with("tosa.");
            for (index, input) in ir::arguments(function::body(operation)).enumerate() {
                if ir::type_of(input).is_tensor() && !ir::users(input).any(is_tosa) {
                    edit::insert_before(first, probe(INPUT_PROBE, index, input));
                }
            }
        }
    }
    let twins = twins::remove(&operations);
    Ok((copy, twins))
}
