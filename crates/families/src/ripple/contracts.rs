//! The changes to a contract that `mutate` does not make: to constants, keys, errors and shapes.

use std::collections::{HashMap, HashSet};

use swemill_syntax::{Edit, Token, TokenKind, lines};

use crate::graph::{File, Graph, Sort, Symbol};

/// The most edits of one table of constants.
const MOST: usize = 24;

/// What a string holds, if that is one word.
fn key<'a>(file: &'a File, token: &Token) -> Option<&'a str> {
    let text = str::from_utf8(file.of(token)).ok().filter(|_| token.kind == TokenKind::Text)?;
    let inside = text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    (inside.len() > 2
        && inside.starts_with(char::is_alphabetic)
        && inside.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
    .then_some(inside)
}

/// The strings of one word that several files have.
pub fn shared_keys<'a>(graph: &'a Graph<'_>) -> HashSet<&'a str> {
    let mut counts = HashMap::<_, usize>::new();
    for file in graph.files.values() {
        HashSet::<_>::from_iter(file.tokens.iter().filter_map(|it| key(file, it)))
            .into_iter()
            .for_each(|it| *counts.entry(it).or_default() += 1);
    }
    counts.into_iter().filter(|it| it.1 > 1).map(|it| it.0).collect()
}

/// As someone would rename it.
fn renamed(key: &str) -> String {
    match key.strip_suffix('s') {
        _ if key.contains('_') => key.replace('_', ""),
        _ if key.contains('-') => key.replace('-', "_"),
        _ if key.contains(char::is_uppercase) => key.to_lowercase(),
        Some(singular) => singular.to_owned(),
        None => format!("{key}s"),
    }
}

/// The name of an error that the last of three tokens raises or returns.
fn error<'a>(file: &'a File, tokens: &[Token]) -> Option<&'a [u8]> {
    let [first, before, name] = [0, 1, 2].map(|at| file.of(&tokens[at]));
    let is_error = before == b"raise"
        || (first, before) == (b"throw", b"new")
        || before == b"::" && first.starts_with(b"Error")
        || [&b"return"[..], b","].contains(&before) && name.starts_with(b"Err") && name.len() > 3;
    (is_error && tokens[2].kind == TokenKind::Name && name[0].is_ascii_uppercase()).then_some(name)
}

/// Each with its strategy.
pub fn edits(
    graph: &Graph<'_>,
    symbol: &Symbol<'_>,
    keys: &HashSet<&str>,
) -> Vec<(&'static str, Edit)> {
    let (file, mut edits) = (&graph.files[symbol.path], Vec::new());
    let (tokens, is_constant) = (file.tokens_in(&symbol.span), symbol.sort == Sort::Constant);
    let booleans = &file.language.manifest.booleans;
    for (at, token) in tokens.iter().enumerate().filter(|_| symbol.sort != Sort::Type) {
        let (text, near) = (String::from_utf8_lossy(file.of(token)), |offset| {
            at.checked_add_signed(offset).and_then(|it| tokens.get(it))
        });
        let is = |offset, texts: &[&str]| {
            near(offset).is_some_and(|it| texts.iter().any(|text| text.as_bytes() == file.of(it)))
        };
        let mut replace =
            |strategy, new: &[u8]| edits.push((strategy, Edit::replace(token.span.clone(), new)));
        if let Some(key) = key(file, token).filter(|it| keys.contains(it) || is_constant) {
            replace(
                if keys.contains(key) { "configuration_key" } else { "shared_constant" },
                text.replace(key, &renamed(key)).as_bytes(),
            );
        } else if let Some(number) =
            text.parse::<u32>().ok().filter(|_| is_constant && !is(-1, &[";", "."]))
        {
            replace(
                "shared_constant",
                match number {
                    1000 => 1024,
                    1024 => 1000,
                    _ => u64::from(number) + 1,
                }
                .to_string()
                .as_bytes(),
            );
        } else if let Some(which) =
            booleans.iter().position(|it| *it == text).filter(|_| is_constant)
        {
            replace("shared_constant", booleans[1 - which].as_bytes());
        } else if let Some(own) = at.checked_sub(2).and_then(|it| error(file, &tokens[it..=at])) {
            file.tokens
                .windows(3)
                .filter_map(|it| error(file, it))
                .find(|it| *it != own)
                .inspect(|it| replace("error_type", it));
        }
        // Two values that stand in a list, or are returned as a pair.
        let Some(other) = near(2).filter(|it| {
            is(1, &[","])
                && it.kind == token.kind
                && it.kind != TokenKind::Other
                && file.of(it) != file.of(token)
        }) else {
            continue;
        };
        let opens_line = |it: &Token| {
            lines::is_blank(&file.text[lines::start(&file.text, it.span.start)..it.span.start])
        };
        let is_returned = is(-1, &["return"])
            || is(-1, &["(", "["])
                && (is(-2, &["return", "("]) || near(-1).is_some_and(opens_line));
        if (is(3, &[",", ")", "]", "}"]) || near(3).is_none_or(opens_line))
            && (is_returned || is_constant && is(-1, &["(", "[", "{", ","]))
        {
            edits.push((
                if is_constant { "ordering" } else { "return_shape" },
                Edit::swap(&file.text, token.span.clone(), other.span.clone()),
            ));
        }
    }
    let step = edits.len().div_ceil(MOST).max(1);
    edits.into_iter().step_by(step).collect()
}
