//! What MLIR's parser must not be given: deep nesting, a body as its own input, and attributes that
//! it would drop.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::attributes::kind::AttributeKind;
use crate::error::{ensure, error};
use crate::limits::MAX_NESTING;
use crate::mlir::attribute;
use crate::mlir::cache::Cache;
use crate::ops;
use crate::ops::definition::{AttributeDefinition, Definition};

/// Words, strings with their quotes, arrows and single signs, with where each starts.
#[derive(Clone)]
struct Tokens<'t> {
    text: &'t [u8],
    at: usize,
}

impl<'t> Iterator for Tokens<'t> {
    type Item = (usize, &'t [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let start = self.text.len() - self.text[self.at..].trim_ascii_start().len();
            let rest = &self.text[start..];
            let until = |from: usize, ends: &mut dyn FnMut(u8) -> bool| {
                rest[from..].iter().position(|&byte| ends(byte)).map_or(rest.len(), |at| from + at)
            };
            let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"_.$%#!@^".contains(&byte);
            let length = match rest {
                [] => return None,
                [b'/', b'/', ..] => until(2, &mut |byte| ends_line(&byte)),
                [b'-', b'>', ..] => 2,
                [b'"', ..] => string_length(rest),
                [first, ..] if is_in_word(*first) => until(1, &mut |byte| !is_in_word(byte)),
                _ => 1,
            };
            self.at = start + length;
            if !rest.starts_with(b"//") {
                return Some((start, &rest[..length]));
            }
        }
    }
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(next) =
        text.get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'"' || byte == b'\\'))
    {
        if text[at + next] == b'"' {
            return at + next + 1;
        }
        at += next + 2;
    }
    text.len()
}

fn ends_line(byte: &u8) -> bool {
    b"\r\n".contains(byte)
}

fn depth_after(token: &[u8], depth: usize) -> usize {
    match token {
        b"(" | b"[" | b"{" | b"<" => depth + 1,
        b")" | b"]" | b"}" | b">" => depth.saturating_sub(1),
        _ => depth,
    }
}

/// The name that `token` defines, if it starts `#name = ..` or `!name = ..` outside all brackets.
fn alias<'t>(token: &'t [u8], after: &Tokens, depth: usize) -> Option<&'t [u8]> {
    let is_name = depth == 0 && matches!(token, [b'#' | b'!', ..]);
    (is_name && after.clone().next().is_some_and(|(_, next)| next == b"=")).then_some(token)
}

/// MLIR recurses at each bracket, also at those behind an alias, and would overflow the stack.
pub fn check_nesting(text: &[u8]) -> Result<()> {
    let mut tokens = Tokens { text, at: 0 };
    let mut depth = 0;
    let mut alias_depths = HashMap::new();
    let mut defining = None;
    let mut end = 0;
    while let Some((start, token)) = tokens.next() {
        if depth == 0 && text[end..start].iter().any(ends_line) {
            defining = None;
        }
        end = tokens.at;
        depth = depth_after(token, depth);
        defining = alias(token, &tokens, depth).or(defining);
        let reached = depth + alias_depths.get(short(token)).unwrap_or(&0);
        ensure!(kind = Limit, reached <= MAX_NESTING, "brackets nest deeper than the limit of {MAX_NESTING}");
        if let Some(name) = defining
            && name != token
        {
            let deepest = alias_depths.entry(name).or_insert(0);
            *deepest = reached.max(*deepest);
        }
    }
    Ok(())
}

/// If an input of a `cond_if` or a `while_loop` is only defined inside its body, MLIR's parser
/// frees the value that stood in for it, and then uses that.
pub fn check_body_inputs(text: &[u8]) -> Result<()> {
    let mut tokens = Tokens { text, at: 0 };
    // The names that have occurred within each open brace.
    let mut scopes = vec![HashSet::new()];
    // Between the op's name and its body: the names that it gives to the body's arguments.
    let mut arguments = None::<HashSet<_>>;
    while let Some((start, token)) = tokens.next() {
        let innermost = scopes.len() - 1;
        let name = token.split(|&byte| byte == b'#').next().unwrap_or_default();
        let next = || tokens.clone().next().map_or(&[][..], |(_, next)| next);
        let is_op = || matches!(next(), [b'%' | b'(', ..]);
        match (token, &mut arguments) {
            (b"tosa.cond_if" | b"tosa.while_loop", _) if is_op() => arguments = Some(HashSet::new()),
            (b"func.func", _) => scopes[innermost].clear(),
            (b"{", _) => scopes.push(arguments.take().unwrap_or_default()),
            (b"}", _) if innermost > 0 => drop(scopes.pop()),
            ([b'%', ..], None) => drop(scopes[innermost].insert(name)),
            ([b'%', ..], Some(arguments)) if next() == b"=" => drop(arguments.insert(name)),
            ([b'%', ..], _) if !scopes.iter().any(|scope| scope.contains(name)) => {
                let name = String::from_utf8_lossy(short(name));
                return Err(error!(Parse, "{name} is used before it is defined").at(line_of(text, start)));
            }
            _ => {}
        }
    }
    Ok(())
}

fn line_of(text: &[u8], position: usize) -> Option<String> {
    Some(format!("line {}", 1 + text[..position].iter().filter(|&&byte| byte == b'\n').count()))
}

/// The op whose text is being read, and the braces that are open around it.
#[derive(Clone, Copy)]
struct Current {
    definition: &'static Definition,
    braces: usize,
}

/// MLIR drops an attribute of the wrong kind, and an unknown one between `<{` and `}>`. The op then
/// takes its default, or is said to lack it.
pub fn check_attributes(cache: &Cache, text: &[u8]) -> Result<()> {
    let mut tokens = Tokens { text, at: 0 };
    let mut braces = 0usize;
    let mut current = None::<Current>;
    let mut is_in_properties = false;
    let mut aliases = HashMap::new();
    let mut checked = HashSet::new();
    let mut previous = "";
    while let Some((start, token)) = tokens.next() {
        let own = current.filter(|own| braces == own.braces + 1);
        match token {
            b"{" => {
                if current.is_some_and(|own| own.braces == braces) {
                    is_in_properties = previous == "<";
                }
                braces += 1;
            }
            b"}" => {
                braces = braces.saturating_sub(1);
                current = current.filter(|own| braces >= own.braces);
            }
            b"=" if let Some(Current { definition, .. }) = own => {
                let value = value_text(tokens.clone()).trim_ascii();
                let value = aliases.get(value).copied().unwrap_or(value);
                let field = definition.attributes.iter().find(|field| field.name.text == previous);
                let outcome = match field {
                    Some(field) if checked.insert((definition.name, previous, short(value))) => {
                        check_value(cache, field, value)
                    }
                    // Later versions add flags, and write them even where they are off.
                    None if is_in_properties && value != b"false" && !previous.is_empty() => {
                        Err(error!(Parse, "the op has no attribute `{previous}`"))
                    }
                    _ => Ok(()),
                };
                outcome.map_err(|error| {
                    error!(Parse, "{}", error.message())
                        .in_operation(definition.name)
                        .at(line_of(text, start))
                })?;
            }
            _ if let Some(name) = alias(token, &tokens, braces) => {
                let line = text[tokens.at..].split(ends_line).next().unwrap_or_default();
                let value = line.trim_ascii_start().strip_prefix(b"=").unwrap_or_default().trim_ascii();
                aliases.insert(name, aliases.get(value).copied().unwrap_or(value));
            }
            _ => {}
        }
        let word = str::from_utf8(short(token)).unwrap_or_default().trim_matches('"');
        let names_an_op = word.starts_with(|letter: char| letter.is_ascii_lowercase()) && word.contains('.');
        if names_an_op && current.is_none_or(|own| braces == own.braces || !own.definition.regions.is_empty())
        {
            current = ops::definition(word).map(|definition| Current { definition, braces });
        }
        previous = word;
    }
    Ok(())
}

/// Enough to tell names and attributes apart, without reading a weight.
fn short(text: &[u8]) -> &[u8] {
    &text[..text.len().min(256)]
}

fn check_value(cache: &Cache, field: &AttributeDefinition, value: &[u8]) -> Result<()> {
    if matches!(field.kind, AttributeKind::Any | AttributeKind::Elements) && value.starts_with(b"dense") {
        return Ok(());
    }
    // A bare keyword means nothing on its own, and is left to the op's parser.
    let found = str::from_utf8(value).ok().and_then(|value| attribute::parse(cache, value).ok());
    found.map_or(Ok(()), |found| field.check(cache, found))
}

/// Up to the end of an entry of a dictionary.
fn value_text(tokens: Tokens<'_>) -> &[u8] {
    const MOST_TOKENS: usize = 256;
    let text = tokens.text;
    let start = tokens.at;
    let mut depth = 0;
    let mut end = start;
    for (at, token) in tokens.take(MOST_TOKENS) {
        if depth == 0 && matches!(token, b"," | b"}") {
            break;
        }
        depth = depth_after(token, depth);
        end = at + token.len();
    }
    &text[start..end]
}
