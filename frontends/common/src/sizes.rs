//! The `--dim` flags, as a frontend applies them to a model's inputs.

use anyhow::{Result, bail, ensure};

pub struct GivenSizes<'a> {
    given: &'a [(String, i64)],
    /// Every name that a symbolic size answers to.
    accepted: Vec<String>,
    /// The usual name of each symbolic size, in order, and whether it is still open.
    symbols: Vec<(String, bool)>,
}

/// One axis of one input.
pub struct Place<'a> {
    pub input: &'a str,
    /// The input's other name, if it has two.
    pub alias: Option<&'a str>,
    pub position: usize,
    pub axis: usize,
}

impl<'a> GivenSizes<'a> {
    pub fn new(given: &'a [(String, i64)]) -> Self {
        Self { given, accepted: Vec::new(), symbols: Vec::new() }
    }

    /// The size that is given for a symbolic one, if any is.
    pub fn find(&mut self, name: Option<&str>, Place { input, alias, position, axis }: Place) -> Option<i64> {
        let by_place =
            [input, alias.unwrap_or(input), &position.to_string()].map(|own| format!("{own}:{axis}"));
        let names: Vec<_> = name.map(str::to_owned).into_iter().chain(by_place).collect();
        let size = self.given.iter().rev().find(|(name, _)| names.contains(name)).map(|&(_, size)| size);
        if self.symbols.iter().all(|(own, _)| *own != names[0]) {
            self.symbols.push((names[0].clone(), size.is_none()));
        }
        self.accepted.extend(names);
        size
    }

    /// For a size that never stays symbolic.
    pub fn find_or(&mut self, name: Option<&str>, place: Place, default: i64) -> i64 {
        let size = self.find(name, place).unwrap_or(default);
        self.symbols
            .iter_mut()
            .filter(|(own, _)| Some(own.as_str()) == name)
            .for_each(|(_, is_open)| *is_open = false);
        size
    }

    /// Takes the name of a size whose input is cut off.
    pub fn allow(&mut self, name: String) {
        self.accepted.push(name);
    }

    pub fn refuse_unused(&self) -> Result<()> {
        let symbols: Vec<_> = self.symbols.iter().map(|(name, _)| name).collect();
        if let Some((name, _)) = self.given.iter().find(|(name, _)| !self.accepted.contains(name)) {
            ensure!(!symbols.is_empty(), "--dim {name:?} does not apply: the model has no symbolic sizes");
            bail!("--dim {name:?} is not one of the model's symbolic sizes, {symbols:?}");
        }
        Ok(())
    }

    /// The flags that would fix the sizes that are still open.
    pub fn missing_flags(&self) -> String {
        flags(self.symbols.iter().filter(|(_, is_open)| *is_open).map(|(name, _)| name))
    }
}

pub fn flags<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let flag = |name: &String| match name
        .chars()
        .all(|letter| letter.is_alphanumeric() || "_:./".contains(letter))
    {
        true => format!("--dim {name}=SIZE"),
        false => format!("--dim {:?}", format!("{name}=SIZE")),
    };
    names.into_iter().map(flag).collect::<Vec<_>>().join(" ")
}
