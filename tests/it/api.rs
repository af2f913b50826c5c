//! The two promises: the public API, and modules that users have stored.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use melior_tosa::jit::{Array, Executable};
use regex::Regex;

/// One line for each page of the rustdoc: its number of members, and a checksum of its signatures.
fn describe(folder: &Path, prefix: &str, lines: &mut BTreeMap<String, String>) {
    let signature =
        Regex::new(r#"(?s)<(?:pre class="rust item-decl"|h[34] class="code-header")>(.*?)</(?:pre|h3|h4)>"#)
            .unwrap();
    let (markup, member) = (
        Regex::new(r"<[^>]*>|\s").unwrap(),
        Regex::new(r#"id="(?:method|variant|structfield|associatedconstant)\.(\w+)""#).unwrap(),
    );
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let Some((_, item)) = name.strip_suffix(".html").and_then(|name| name.split_once('.')) else {
            if entry.path().is_dir() {
                describe(&entry.path(), &format!("{prefix}{name}::"), lines);
            }
            continue;
        };
        let page = fs::read_to_string(entry.path()).unwrap();
        // What follows depends on the compiler and on other crates.
        let page = page.split(r#"id="synthetic-implementations""#).next().unwrap();
        let mut signatures: Vec<_> = signature
            .captures_iter(page)
            .map(|found| markup.replace_all(&found[1], "").into_owned())
            .collect();
        // Moving a method is no change.
        signatures.sort();
        if !signatures.is_empty() {
            let own = page.split(r#"id="trait-implementations""#).next().unwrap();
            let count = member.find_iter(own).count();
            lines.insert(
                format!("{prefix}{item}"),
                format!("{count} {:08x}", crc32fast::hash(signatures.concat().as_bytes())),
            );
        }
    }
}

#[test]
fn the_public_api_is_that_of_the_snapshot() {
    let documented = Command::new(env!("CARGO"))
        .args(["doc", "--quiet", "--no-deps", "--lib", "-p", "melior-tosa"])
        .status()
        .unwrap();
    assert!(documented.success());
    let mut lines = BTreeMap::new();
    describe(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("../doc/melior_tosa"), "", &mut lines);
    let found: String = lines.iter().map(|(item, summary)| format!("{item} {summary}\n")).collect();
    let path = "tests/it/samples/api.txt";
    if std::env::var_os("UPDATE_API").is_some() {
        fs::write(path, &found).unwrap();
    }
    let stored = fs::read_to_string(path).unwrap();
    let only_in = |text: &str, other: &str| {
        text.lines()
            .filter(|line| !other.lines().any(|same| same == *line))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    assert!(found == stored, "was: {:#?}\nis: {:#?}", only_in(&stored, &found), only_in(&found, &stored));
}

#[test]
fn modules_of_the_first_release_still_run() {
    for stored in [&include_bytes!("samples/stored.mlir")[..], include_bytes!("samples/stored.mlirbc")] {
        let context = melior_tosa::context();
        let executable = Executable::compile(&melior_tosa::read_module(&context, stored).unwrap()).unwrap();
        let outputs = executable.run("main", &[Array::new(&[1, 1, 2], vec![200u8, 2]).unwrap()]).unwrap();
        assert_eq!(outputs[0].as_slice::<u8>().unwrap(), [202]);
    }
}
