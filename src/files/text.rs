//! What MLIR's parser must not be given: deep nesting, and attributes that it would drop.

use std::collections::HashSet;

use crate::Result;
use crate::attributes::kind::AttributeKind;
use crate::error::ensure;
use crate::limits::MAX_NESTING;
use crate::mlir::attribute;
use crate::mlir::cache::Cache;
use crate::ops::{self, definition::Definition};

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
                [b'/', b'/', ..] => until(2, &mut |byte| b"\r\n".contains(&byte)),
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

fn depth_after(token: &[u8], depth: usize) -> usize {
    match token {
        b"(" | b"[" | b"{" | b"<" => depth + 1,
        b")" | b"]" | b"}" | b">" => depth.saturating_sub(1),
        _ => depth,
    }
}

/// MLIR's parser recurses at each bracket, and would overflow the stack.
pub fn check_nesting(text: &[u8]) -> Result<()> {
    let mut depth = 0;
    for (_, token) in (Tokens { text, at: 0 }) {
        depth = depth_after(token, depth);
        ensure!(kind = Limit, depth <= MAX_NESTING, "brackets nest deeper than the limit of {MAX_NESTING}");
    }
    Ok(())
}

/// MLIR drops an attribute of the wrong kind. The op then takes its default, or is said to lack it.
pub fn check_attributes(cache: &Cache, text: &[u8]) -> Result<()> {
    let (mut tokens, mut braces) = (Tokens { text, at: 0 }, 0usize);
    let (mut current, mut checked): (Option<(&Definition, usize)>, _) = (None, HashSet::new());
    let mut previous = (0, "");
    while let Some((start, token)) = tokens.next() {
        match token {
            b"{" => braces += 1,
            b"}" => {
                braces = braces.saturating_sub(1);
                current = current.filter(|&(_, own)| braces >= own);
            }
            b"=" => {
                let Some((definition, _)) = current.filter(|&(_, own)| braces == own + 1) else { continue };
                let Some(field) = definition.attributes.iter().find(|field| field.name.text == previous.1)
                else {
                    continue;
                };
                let value = value_text(tokens.clone()).trim_ascii();
                // An alias or a bare keyword means nothing on its own, and stored values are long.
                let is_stored = matches!(field.kind, AttributeKind::Any | AttributeKind::Elements)
                    && value.starts_with(b"dense");
                if !is_stored
                    && checked.insert((definition.name, field.name.text, value))
                    && let Some(found) =
                        str::from_utf8(value).ok().and_then(|value| attribute::parse(cache, value).ok())
                {
                    let line = || {
                        format!(
                            "line {}",
                            1 + text[..previous.0].iter().filter(|&&byte| byte == b'\n').count()
                        )
                    };
                    field.check(cache, found).map_err(|error| {
                        crate::Error::new(crate::ErrorKind::Parse, error.message())
                            .in_operation(definition.name)
                            .at(Some(line()))
                    })?;
                }
            }
            _ => {}
        }
        let word = str::from_utf8(&token[..token.len().min(64)]).unwrap_or_default().trim_matches('"');
        let names_an_op = word.starts_with(|letter: char| letter.is_ascii_lowercase()) && word.contains('.');
        if names_an_op
            && current.is_none_or(|(definition, own)| braces == own || !definition.regions.is_empty())
        {
            current = ops::definition(word).map(|definition| (definition, braces));
        }
        previous = (start, word);
    }
    Ok(())
}

/// Up to the end of an entry of a dictionary.
fn value_text(tokens: Tokens<'_>) -> &[u8] {
    const MOST_TOKENS: usize = 256;
    let (text, start, mut depth) = (tokens.text, tokens.at, 0);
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
