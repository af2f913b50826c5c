//! What is wrong with a model's nodes, grouped so that a thousand alike make one line.

use std::collections::HashSet;

#[derive(Default)]
pub struct Problems {
    groups: Vec<Group>,
    /// How often one has been added, also for a node that was tried twice.
    additions: usize,
}

struct Group {
    subject: String,
    cause: String,
    first: String,
    names: HashSet<String>,
}

impl Problems {
    /// `subject` is an operator, or a word such as `input`.
    pub fn add(&mut self, subject: &str, name: &str, cause: &str) {
        self.additions += 1;
        let known = self.groups.iter().position(|group| group.subject == subject && group.cause == cause);
        let index = known.unwrap_or_else(|| {
            let [subject, cause, first] = [subject, cause, name].map(str::to_owned);
            self.groups.push(Group { subject, cause, first, names: HashSet::new() });
            self.groups.len() - 1
        });
        self.groups[index].names.insert(name.to_owned());
    }

    pub fn additions(&self) -> usize {
        self.additions
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |Group { subject, cause, first, names }: &Group| match names.len() {
            1 => format!("{} {first:?}: {cause}", subject.escape_debug()),
            count => format!("{} {first:?} and {} more: {cause}", subject.escape_debug(), count - 1),
        };
        self.groups.iter().map(line).collect()
    }
}

/// The library's errors also name a line of the frontend, which tells a user nothing.
pub fn cause(error: &anyhow::Error) -> String {
    error
        .downcast_ref::<melior_tosa::Error>()
        .map_or_else(|| format!("{error:#}"), |error| error.message().to_owned())
}

/// For a closure that the library calls.
pub fn library_error(error: anyhow::Error) -> melior_tosa::Error {
    let invalid = |error| melior_tosa::Error::new(melior_tosa::ErrorKind::Invalid, format!("{error:#}"));
    error.downcast().unwrap_or_else(invalid)
}
