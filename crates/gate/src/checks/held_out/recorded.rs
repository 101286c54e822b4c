//! Reads the result of a call off the message with which a test has failed. Runners and authors word that
//! in many ways, so these are guesses, and a run decides.

use std::sync::LazyLock;

use regex::Regex;
use swemill_syntax::Language;
use swemill_syntax::copies::{Literal, LiteralKind, TestParts, values_in};

use super::search::Texts;

const GUESSES: usize = 2;
/// A fraction with more digits than this can depend on the order of a calculation.
const DECIMALS: usize = 6;

/// Where a message gives a text with no quotes around it.
static BARE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let end = r"(?:[,;]? +(?:but )?(?:want|expect|instead|for |from ).*)?$";
    let patterns = [
        r"but was: ?<(.*)>".to_owned(),
        format!(r"(?im)\b(?:got|actual|received|was|have|found|returned)\b *[:=]? *(.+?){end}"),
        format!(r"(?m)\) *(?:=|=>|->|:) (.+?){end}"),
    ];
    patterns.iter().flat_map(|it| Regex::new(it)).collect()
});

/// Each guess has a text for each of the literals `expected`. `inputs` are those that were changed.
pub(super) fn guesses(
    parts: &TestParts,
    case: usize,
    expected: &[usize],
    inputs: &Texts,
    message: &str,
) -> Vec<Vec<String>> {
    let old = Vec::from_iter(expected.iter().map(|it| &parts.literals[*it]));
    let is_wording =
        |text: &str| parts.language.manifest.checks.about_errors.is_match(text.as_bytes());
    let texts = || old.iter().filter(|it| it.kind == LiteralKind::Text);
    if old.is_empty() || texts().any(|it| parts.cases[case].is_about_errors || is_wording(&it.text))
    {
        return Vec::new();
    }
    let own = parts.cases[case].literals.iter().filter(|it| !expected.contains(it));
    let given = Vec::from_iter(own.map(|it| inputs.get(it).unwrap_or(&parts.literals[*it].text)));
    let mut all = results(&old, message, parts.language);
    all.retain(|values| !values.iter().any(|it| is_wording(it)));
    // A message often repeats the inputs, and the numbers that its own wording has.
    let texts = parts.literals.iter().filter(|it| it.kind == LiteralKind::Text);
    let worded = Vec::from_iter(texts.flat_map(|it| numbers_in(&it.text)));
    all.sort_by_key(|values| {
        values.iter().map(|it| (given.contains(&it), worded.contains(it))).min()
    });
    all.truncate(GUESSES);
    all
}

/// The values in a message that have the form of `old` and differ from it, the most alike first.
pub(super) fn results(old: &[&Literal], message: &str, language: &Language) -> Vec<Vec<String>> {
    let checks = &language.manifest.checks;
    let is_typed = checks.are_compiled();
    let parts = checks.result_follows.as_ref().and_then(|it| message.split_once(it));
    let message = parts.map_or(message, |it| it.1);
    let mut found = Vec::from_iter(
        values_in(message).into_iter().map(|(kind, span)| (kind, message[span].to_owned())),
    );
    match old {
        [] => return Vec::new(),
        [one] if one.kind == LiteralKind::Text => {
            found.retain(|it| it.0 == LiteralKind::Text);
            for text in
                BARE.iter().flat_map(|it| it.captures_iter(message)).map(|it| it[1].to_owned())
            {
                // JUnit marks the part that differs with brackets.
                let unmarked =
                    text.contains('[').then(|| text.replacen('[', "", 1).replacen(']', "", 1));
                let bare =
                    unmarked.into_iter().chain([text]).filter(|it| !it.starts_with(['"', '\'']));
                found.extend(bare.map(|it| (LiteralKind::Text, it)));
            }
        }
        [one] if one.kind == LiteralKind::Number => {
            found.extend(numbers_in(message).into_iter().map(|it| (LiteralKind::Number, it)));
        }
        _ => {}
    }
    let fitted = |window: &[(LiteralKind, String)]| {
        let each = old
            .iter()
            .zip(window)
            .map(|(old, (kind, new))| fit(old, new, is_typed).filter(|_| *kind == old.kind));
        each.collect::<Option<Vec<_>>>()
    };
    let mut all: Vec<Vec<String>> = Vec::new();
    for values in found.windows(old.len()).filter_map(fitted) {
        if !all.contains(&values) && old.iter().zip(&values).any(|(old, new)| old.text != *new) {
            all.push(values);
        }
    }
    all.sort_by_key(|values| old.iter().zip(values).filter(|(old, new)| old.text != **new).count());
    all
}

/// With those inside quotes, since a runner can quote the whole of an author's message.
pub(super) fn numbers_in(message: &str) -> Vec<String> {
    let bare = message.replace(['"', '\''], " ");
    let numbers = values_in(&bare).into_iter().filter(|it| it.0 == LiteralKind::Number);
    numbers.map(|it| bare[it.1].to_owned()).collect()
}

/// A value as it would be written in the place of `old`, if it can be.
fn fit(old: &Literal, new: &str, is_typed: bool) -> Option<String> {
    match old.kind {
        LiteralKind::Text => {
            let mut rest = ["\\\\", "\\n", "\\t", "\\r"]
                .iter()
                .fold(new.to_owned(), |text, it| text.replace(it, ""));
            rest = rest.replace(&format!("\\{}", old.quote), "");
            let is_plain = !rest.contains(['\\', old.quote])
                && !rest.contains(char::is_control)
                && !rest.contains("${");
            is_plain.then(|| new.to_owned())
        }
        LiteralKind::Boolean => {
            let is_capital = old.text.starts_with(char::is_uppercase);
            (is_capital == new.starts_with(char::is_uppercase)).then(|| new.to_owned())
        }
        LiteralKind::Number => {
            let is_decimal = |c: char| c.is_ascii_digit() || "-._".contains(c);
            let (digits, suffix) =
                old.text.split_at(old.text.find(|c| !is_decimal(c)).unwrap_or(old.text.len()));
            let suffix =
                if suffix.starts_with(['x', 'X', 'e', 'E', 'b', 'o']) { "" } else { suffix };
            let decimals = |text: &str| text.split_once('.').map(|it| it.1.len());
            let is_padded = new.len() > 1 && new.starts_with('0') && decimals(new).is_none();
            let new = match (decimals(digits), decimals(new)) {
                _ if new.contains('e') || is_padded => return None,
                (None, Some(_)) if is_typed => return None,
                (Some(_), None) => format!("{new}.0"),
                (own, Some(count)) if count > DECIMALS => {
                    format!("{:.*}", own.filter(|it| *it <= DECIMALS)?, new.parse::<f64>().ok()?)
                }
                _ => new.to_owned(),
            };
            Some(new + suffix)
        }
    }
}

#[cfg(test)]
mod tests {
    use swemill_syntax::copies::Role;

    use super::*;

    fn first(kind: LiteralKind, old: &[&str], message: &str) -> Option<String> {
        first_in("rust", kind, old, message)
    }

    fn first_in(language: &str, kind: LiteralKind, old: &[&str], message: &str) -> Option<String> {
        let literal = |text: &&str| Literal {
            piece: 0,
            span: 0..0,
            text: text.to_string(),
            kind,
            role: Role::Expected,
            quote: '"',
            value: 0,
        };
        let old = Vec::from_iter(old.iter().map(literal));
        results(&Vec::from_iter(&old), message, Language::named(language)?)
            .first()
            .map(|it| it.join(" "))
    }

    #[test]
    fn result_is_read_off_each_runners_message() {
        for message in [
            "AssertionError: assert '2 kB' == '1 kB'",
            "Expected: \"1 kB\"\nReceived: \"2 kB\"",
            "Bytes(2000) = 2 kB, want 1 kB",
            "want 1 kB, got 2 kB",
            "expected:<[1] kB> but was:<[2] kB>",
        ] {
            assert_eq!(first(LiteralKind::Text, &["1 kB"], message).unwrap(), "2 kB", "{message}");
        }
        assert_eq!(
            first(LiteralKind::Number, &["1", "2"], "left: [1, -3]\nright: [1, 2]").unwrap(),
            "1 -3"
        );
        assert_eq!(first(LiteralKind::Number, &["1u8"], "left: 4").unwrap(), "4u8");
    }

    #[test]
    fn numbers_of_the_lines_that_munit_quotes_are_no_results() {
        let message =
            "Fee.scala:7\n6: {\n7: assertEquals(fee(3), 5)\n=> Obtained\n41\n=> Diff\n-41\n+5";
        assert_eq!(first_in("scala", LiteralKind::Number, &["5"], message).unwrap(), "41");
    }

    #[test]
    fn last_digits_of_a_fraction_and_text_that_would_end_its_string_are_not_recorded() {
        assert_eq!(first(LiteralKind::Number, &["0.125"], "got 0.33333333333").unwrap(), "0.333");
        assert_eq!(first(LiteralKind::Number, &["0.66666666667"], "got 0.33333333333"), None);
        assert_eq!(first(LiteralKind::Text, &["a"], "'\"); exit(\"'"), None);
    }
}
