//! Mutators of numbers, strings and other constants.

use crate::{Edit, Kind};

use super::scope::{Edits, Found, Scope};

pub fn flip_boolean(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let other =
        scope.manifest.booleans.iter().find(|it| it.as_bytes() != scope.text(found.node))?;
    Some(vec![Edit::replace(found.span(), other)])
}

pub fn return_null(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    Some(vec![Edit::replace(found.span(), &scope.manifest.null)])
}

pub fn shift_number(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let text = scope.str(found.node)?;
    let (digits, suffix) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let value: u32 = digits.parse().ok()?;
    if !(suffix.is_empty() || suffix.starts_with(['u', 'i'])) {
        return None;
    }
    // Nobody writes `x + 0`, `x * 1` or `-0`.
    let before = scope.code.text[..found.node.start_byte()].trim_ascii_end();
    let after = scope.code.text[found.node.end_byte()..].trim_ascii_start();
    let operators = [before.strip_suffix(b"=").unwrap_or(before).last(), after.first()];
    let is_beside = |signs: &[u8]| operators.iter().flatten().any(|sign| signs.contains(sign));
    let least = if is_beside(b"*/%") { 2 } else { u32::from(is_beside(b"+-")) };
    let values = [value.checked_sub(1), value.checked_add(1)].into_iter().flatten();
    Some(
        values
            .filter(|&it| it >= least)
            .map(|it| Edit::replace(found.span(), format!("{it}{suffix}")))
            .collect(),
    )
}

/// Drops a closing space or mark, or puts the function's next short string in this one's place.
pub fn alter_string(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let content = found.part("text")?;
    let is_plain = |text: &str| !text.contains(['\\', '\n', '{', '}', '%', '"', '\'']);
    let text = scope.str(content)?;
    let mut edits = Vec::new();
    let tail = text.get(text.len().saturating_sub(3)..)?;
    if text.len() > 1
        && is_plain(tail)
        && text.ends_with([' ', '.', ',', ':', ';', '!', '?', '/', '-', '_'])
    {
        edits.push(Edit::remove(content.end_byte() - 1..content.end_byte()));
    }
    let is_word =
        |text: &str| is_plain(text) && text.is_ascii() && text.len() <= 20 && !text.contains(' ');
    let later = found.node.end_byte()..scope.entity.span.end;
    let mut others =
        scope.entity.within(&later, Kind::String).filter_map(|it| scope.str(it.part("text")?));
    let is_alike = |other: &&str| {
        other.starts_with(char::is_alphabetic) == text.starts_with(char::is_alphabetic)
    };
    // In a list or a pattern, the result would be one string twice in a row.
    let is_listed =
        found.node.next_named_sibling().is_some_and(|next| scope.entity.is(next, Kind::String));
    if let Some(other) = others.find(|other| is_word(other) && *other != text).filter(is_alike)
        && is_word(text)
        && !is_listed
    {
        edits.push(Edit::replace(content.byte_range(), other));
    }
    Some(edits)
}
