//! `api-check RELEASED.json PRESENT.json CHANGELOG.md` compares two of rustdoc's descriptions of one
//! library. It fails on a break that the changelog does not name.

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use regex::Regex;

/// One line for each public item, auto traits and generated items included.
type Items = BTreeSet<String>;

fn read(path: &str) -> Result<Items> {
    // These follow from other crates and from the traits that are listed.
    let api = public_api::Builder::from_rustdoc_json(path).omit_blanket_impls(true).build();
    Ok(normalized(api.with_context(|| format!("cannot read {path}"))?.items().map(ToString::to_string)))
}

/// A builder's states lie in a private module, which users cannot name and which may move.
fn normalized(lines: impl Iterator<Item = String>) -> Items {
    let private = Regex::new(r"(?:\w+::)+(\w+_builder::|sealed::)").expect("the pattern is valid");
    // The library's own helper packages are no part of its API.
    let lines = lines.filter(|line| !line.contains("melior_tosa_"));
    lines.map(|line| private.replace_all(&line, "$1").into_owned()).collect()
}

fn breaks(released: &Items, present: &Items) -> Vec<String> {
    // Gaining an auto trait breaks nothing.
    let is_lack = |line: &str| line.starts_with("impl") && line.contains(" !core::");
    let gone = released.difference(present).filter(|line| !is_lack(line));
    let added = present.difference(released).filter(|line| extends_a_closed_type(line, released));
    let gone = gone.map(|line| format!("removed or changed: {line}"));
    gone.chain(added.map(|line| format!("added to an exhaustive type: {line}"))).collect()
}

/// Whether `line` is a variant or a field of a released type that users may match in full.
fn extends_a_closed_type(line: &str, released: &Items) -> bool {
    let member = Regex::new(r"^pub ([\w:]+)::\w+(?:$|[(:] ?| =)").expect("the pattern is valid");
    let Some(owner) = member.captures(line).map(|found| found[1].to_owned()) else { return false };
    let declares = |item: &String| {
        let path = item.strip_prefix("pub enum ").or_else(|| item.strip_prefix("pub struct "));
        path.is_some_and(|path| path.split(['<', '(', ' ']).next() == Some(&owner))
    };
    released.iter().any(declares)
}

/// Whether the changelog's unreleased part has, as code, the whole path of the item or of what holds it.
fn is_announced(r#break: &str, changelog: &str) -> bool {
    let unreleased = changelog.split("\n## ").find(|part| part.starts_with("Unreleased")).unwrap_or_default();
    // An `impl` belongs to its type, and not to its trait.
    let item =
        r#break.rsplit_once(" for ").filter(|_| r#break.contains(": impl")).map_or(r#break, |(_, own)| own);
    let generics = Regex::new(r"<[^<>]*>").expect("the pattern is valid");
    let item = generics.replace_all(item, "");
    let path = Regex::new(r"\w+(::\w+)+").expect("the pattern is valid");
    let Some(path) = path.find(&item) else { return false };
    let parts: Vec<_> = path.as_str().split("::").collect();
    (2..=parts.len()).any(|count| unreleased.contains(&format!("`{}`", parts[..count].join("::"))))
}

fn main() -> Result<ExitCode> {
    let [_, released, present, changelog] = &std::env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: api-check RELEASED.json PRESENT.json CHANGELOG.md");
    };
    let (released, changelog) = (read(released)?, std::fs::read_to_string(changelog)?);
    let (announced, others): (Vec<_>, Vec<_>) =
        breaks(&released, &read(present)?).into_iter().partition(|line| is_announced(line, &changelog));
    for line in &others {
        println!("{line}");
    }
    let counts = [released.len(), announced.len(), others.len()];
    println!(
        "{present}: of {} released items, {} break as the changelog says, and {} otherwise",
        counts[0], counts[1], counts[2]
    );
    Ok(if others.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[cfg(test)]
mod tests {
    fn breaks(released: &[&str], present: &[&str]) -> Vec<String> {
        let items = |lines: &[&str]| super::normalized(lines.iter().map(ToString::to_string));
        super::breaks(&items(released), &items(present))
    }

    #[test]
    fn a_renamed_call_and_a_lost_auto_trait_are_named() {
        let found = breaks(
            &["pub fn a::T::relu(&self)", "impl core::marker::Send for a::T"],
            &["pub fn a::T::rectify(&self)", "impl !core::marker::Send for a::T"],
        );
        let expected = ["impl core::marker::Send for a::T", "pub fn a::T::relu(&self)"];
        assert_eq!(found, expected.map(|line| format!("removed or changed: {line}")));
    }

    #[test]
    fn only_the_unreleased_part_of_the_changelog_announces_a_break() {
        let changelog = "# Changelog\n## Unreleased\n`a::gone`, `a::T::old` and `a`\n## 0.1\n`a::other`";
        let is_announced =
            |item: &str| super::is_announced(&format!("removed or changed: {item}"), changelog);
        assert!(
            ["pub mod a::gone", "pub fn a::gone::f()", "pub fn a::T<'c>::old(&self)"]
                .into_iter()
                .all(is_announced)
        );
        let others = ["pub fn a::other()", "pub fn a::T::older(a::gone)", "impl a::gone::Trait for a::T"];
        assert!(!others.into_iter().any(is_announced));
    }

    #[test]
    fn a_new_variant_breaks_only_an_exhaustive_enum() {
        let released = ["pub enum a::Closed", "#[non_exhaustive] pub enum a::Open"];
        let present = [&released[..], &["pub a::Closed::New", "pub a::Open::New", "pub fn a::Closed::new()"]];
        assert_eq!(breaks(&released, &present.concat()), ["added to an exhaustive type: pub a::Closed::New"]);
    }

    #[test]
    fn a_gained_auto_trait_and_a_moved_builder_state_break_nothing() {
        let released = ["impl !core::marker::Send for a::T", "pub fn a::f() -> a::old::f_builder::SetX"];
        let present = ["impl core::marker::Send for a::T", "pub fn a::f() -> a::new::er::f_builder::SetX"];
        assert_eq!(breaks(&released, &present), [""; 0]);
    }
}
