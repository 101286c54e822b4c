//! Reads the result of a call off the message with which a test has failed. Runners and authors word that
//! in many ways, so these are guesses, and a run decides.

use std::sync::LazyLock;

use regex::Regex;
use swemill_grader::CopyResult;
use swemill_syntax::Language;
use swemill_syntax::copies::{Literal, LiteralKind, TestParts, values_in};

use super::diffs::{patched, patched_literal};
use super::search::Texts;

const GUESSES: usize = 2;
/// A fraction with more digits than this can depend on the order of a calculation.
const DECIMALS: usize = 6;

/// Where a message gives a text with no quotes around it.
static BARE: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let end = r"(?:[,;]? +(?:but )?(?:want|expect|instead|for |from ).*)?$";
    let patterns = [
        r"but was: ?<(.*)>".to_owned(),
        r"(?m)^\s*<string>: (.*)$".to_owned(),
        format!(r"(?im)\b(?:got|actual|received|was|have|found|returned)\b *[:=]? *(.+?){end}"),
        format!(r"(?m)\) *(?:=|=>|->|:) (.+?){end}"),
    ];
    patterns.iter().flat_map(|it| Regex::new(it)).collect()
});

/// What Gomega says of a value's type, such as `<[]int | len:2, cap:2>`.
static SIZED_TYPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"<[^<>\n]* \| (len:|0x)[^<>\n]*>").ok());

/// JUnit 4 shows only what is near the part of two texts that differs.
static COMPACTED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"expected:<(?:\.\.\.)?(.*?)\[(.*)\](.*?)(?:\.\.\.)?> but was:<.*?\[(.*)\].*>";
    Regex::new(pattern).ok()
});

/// Each guess has a text for each of the literals `expected`. `inputs` are those that were changed.
pub(super) fn guesses(
    parts: &TestParts,
    case: usize,
    expected: &[usize],
    inputs: &Texts,
    failure: &CopyResult,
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
    let mut all = results(&old, failure, parts.language);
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

/// What a failed copy can have got in place of `old`.
pub(super) fn results(
    old: &[&Literal],
    failure: &CopyResult,
    language: &Language,
) -> Vec<Vec<String>> {
    if let [file] = old
        && file.is_file()
    {
        let result =
            as_comment(&failure.message).filter(|_| file.piece == 0 && file.span.start > 0);
        let result = result
            .or_else(|| patched(&file.text, &failure.message))
            .or_else(|| in_file(&file.text, failure));
        return Vec::from_iter(result.map(|it| vec![it]));
    }
    let is_typed = language.manifest.checks.are_compiled();
    let exact = failure.compared.as_ref().map(|it| aligned(old, it, is_typed)).unwrap_or_default();
    if exact.is_empty() { in_message(old, &failure.message, language) } else { exact }
}

/// What a Go example has printed, as the lines that follow its `// Output:`.
fn as_comment(message: &str) -> Option<String> {
    let printed = message.strip_prefix("got:\n")?.rsplit_once("\nwant")?.0;
    Some(printed.lines().flat_map(|it| ["\n\t// ", it]).collect())
}

/// A file with the result in place of what it expects. That can be its whole text, or single values of it.
fn in_file(text: &str, failure: &CopyResult) -> Option<String> {
    let values = |text: &str| Vec::from_iter(literals_in(text).iter().map(|it| unescaped(&it.1)));
    let [first, second] = failure.compared.as_ref().map_or_else(
        || {
            let mut all = values(&failure.message);
            all.sort_by_key(String::len);
            [all.pop(), all.pop()].map(Vec::from_iter)
        },
        |it| it.each_ref().map(|it| values(it)),
    );
    let replaced = |(from, to): (&Vec<String>, &Vec<String>)| {
        // A short text can stand in any file, so all of that side has to.
        let held: usize =
            from.iter().map(|it| text.contains(it).then_some(it.len())).sum::<Option<_>>()?;
        if from.len() != to.len() || from == to || from.len() == 1 && 2 * held < text.len() {
            return None;
        }
        let mut differing = from.iter().zip(to).filter(|it| it.0 != it.1);
        differing.try_fold(text.to_owned(), |new, (was, now)| {
            (new.matches(was).count() == 1).then(|| new.replacen(was, now, 1))
        })
    };
    [(&second, &first), (&first, &second)].into_iter().find_map(replaced)
}

/// What is between the quotes of a printed text. The rarer escapes stay, and then match no file.
fn unescaped(text: &str) -> String {
    let escapes = [("\\n", "\n"), ("\\t", "\t"), ("\\r", "\r"), ("\\\"", "\""), ("\\'", "'")];
    let part =
        |part: &str| escapes.iter().fold(part.to_owned(), |part, it| part.replace(it.0, it.1));
    Vec::from_iter(text.split("\\\\").map(part)).join("\\")
}

fn literals_in(text: &str) -> Vec<(LiteralKind, String)> {
    values_in(text).into_iter().map(|(kind, span)| (kind, text[span].to_owned())).collect()
}

/// One of the two values is `old` as the runner writes it. Where the other differs, that takes its place.
fn aligned(old: &[&Literal], compared: &[String; 2], is_typed: bool) -> Vec<Vec<String>> {
    let [first, second] = compared.each_ref().map(|it| literals_in(it));
    let unescaped = |text: &str, old: &Literal| {
        let others = ['"', '\''].into_iter().filter(|it| *it != old.quote);
        others.fold(text.to_owned(), |text, it| text.replace(&format!("\\{it}"), &it.to_string()))
    };
    let replaced = |from: &[(LiteralKind, String)],
                    to: &[(LiteralKind, String)],
                    by_place: bool| {
        let mut values = Vec::from_iter(old.iter().map(|it| it.text.clone()));
        for (place, (was, new)) in from.iter().zip(to).enumerate().filter(|(_, it)| it.0 != it.1) {
            let earlier = from[..place].iter().filter(|it| *it == was).count();
            let mut same = (0..old.len()).filter(|at| old[*at].text == unescaped(&was.1, old[*at]));
            let at = if by_place { place } else { same.nth(earlier)? };
            let own = old.get(at).filter(|it| it.kind == was.0 && it.kind == new.0)?;
            values[at] = fit(own, &unescaped(&new.1, own), is_typed)?;
        }
        old.iter().zip(&values).any(|(old, new)| old.text != *new).then_some(values)
    };
    // The author can have written a value in another way than the runner does.
    let ways = [false, true]
        .into_iter()
        .filter(|by_place| first.len() == second.len() && (!by_place || first.len() == old.len()));
    let mut both = ways.map(|by_place| {
        let sides = [(&second, &first), (&first, &second)].into_iter();
        Vec::from_iter(sides.filter_map(|(from, to)| replaced(from, to, by_place)))
    });
    both.find(|it| !it.is_empty()).unwrap_or_default()
}

/// The values in a message that have the form of `old` and differ from it, the most alike first.
fn in_message(old: &[&Literal], message: &str, language: &Language) -> Vec<Vec<String>> {
    let checks = &language.manifest.checks;
    let is_typed = checks.are_compiled();
    let parts = checks.result_follows.iter().find_map(|it| message.split_once(it));
    let message = parts.map_or(message, |it| it.1);
    let message = &*SIZED_TYPE.as_ref().map_or(message.into(), |it| it.replace_all(message, ""));
    let mut found = literals_in(message);
    match old {
        [] => return Vec::new(),
        [one] if one.kind == LiteralKind::Text => {
            found.retain(|it| it.0 == LiteralKind::Text);
            match patched_literal(&one.text, message) {
                Some(text) if one.text.contains('\n') => return vec![vec![text]],
                text => found.extend(text.map(|it| (LiteralKind::Text, it))),
            }
            if let Some(parts) = COMPACTED.as_ref().and_then(|it| it.captures(message)) {
                let [was, new] = [2, 4].map(|at| [&parts[1], &parts[at], &parts[3]].concat());
                found.insert(0, (LiteralKind::Text, one.text.replacen(&was, &new, 1)));
            }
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
        let failure = CopyResult { message: message.into(), ..CopyResult::default() };
        first_of(language, &Vec::from_iter(old.iter().map(|it| (kind, *it))), &failure)
    }

    fn first_of(
        language: &str,
        old: &[(LiteralKind, &str)],
        failure: &CopyResult,
    ) -> Option<String> {
        let literal = |(kind, text): &(LiteralKind, &str)| Literal {
            piece: 0,
            span: 0..0,
            text: text.to_string(),
            kind: *kind,
            role: Role::Expected,
            quote: '"',
            value: 0,
        };
        let old = Vec::from_iter(old.iter().map(literal));
        results(&Vec::from_iter(&old), failure, Language::named(language)?)
            .first()
            .map(|it| it.join(" "))
    }

    #[test]
    fn compared_values_give_the_result_whatever_their_keys_and_their_order() {
        let old =
            [(LiteralKind::Text, "B"), (LiteralKind::Number, "4"), (LiteralKind::Number, "4")];
        let read = |compared: [&str; 2]| {
            let failure =
                CopyResult { compared: Some(compared.map(str::to_owned)), ..CopyResult::default() };
            first_of("javascript", &old, &failure)
        };
        let (got, wanted) = (r#"{"a": [4, 7], "z": "C"}"#, r#"{"a": [4, 4], "z": "B"}"#);
        assert_eq!(read([got, wanted]).unwrap(), "C 4 7");
        assert_eq!(read([wanted, got]).unwrap(), "C 4 7");
        assert_eq!(read([r#""B", 4, 4, 5"#, r#""B", 4, 4"#]), None);
        assert_eq!(read([r#"'"); exit("', 4, 4"#, r#""B", 4, 4"#]), None);
    }

    #[test]
    fn file_gets_the_result_for_its_whole_text_or_for_single_values() {
        let compared = |it: [&str; 2]| CopyResult {
            compared: Some(it.map(str::to_owned)),
            ..CopyResult::default()
        };
        let whole = compared([r"'<b>\\n</b>\n2'", r"'<b>\\n</b>\n1'"]);
        assert_eq!(in_file("<b>\\n</b>\n1\n", &whole).unwrap(), "<b>\\n</b>\n2\n");
        assert_eq!(in_file("**\\n**\n1\n", &whole), None);
        let values = compared([r#""a", 7"#, r#""a", 5"#]);
        assert_eq!(in_file(r#"{"k": "a", "n": 5}"#, &values).unwrap(), r#"{"k": "a", "n": 7}"#);
        let told = CopyResult {
            message: r#"a_test.go:9: got "x\ty", want "x\tz""#.into(),
            ..CopyResult::default()
        };
        assert_eq!(in_file("x\tz", &told).unwrap(), "x\ty");
    }

    #[test]
    fn result_is_read_off_each_runners_message() {
        for message in [
            "AssertionError: assert '2 kB' == '1 kB'",
            "Expected: \"1 kB\"\nReceived: \"2 kB\"",
            "Bytes(2000) = 2 kB, want 1 kB",
            "want 1 kB, got 2 kB",
            "expected:<[1] kB> but was:<[2] kB>",
            "Expected\n    <string>: 2 kB\nto equal\n    <string>: 1 kB",
        ] {
            assert_eq!(first(LiteralKind::Text, &["1 kB"], message).unwrap(), "2 kB", "{message}");
        }
        assert_eq!(
            first(LiteralKind::Number, &["1", "2"], "left: [1, -3]\nright: [1, 2]").unwrap(),
            "1 -3"
        );
        let compacted = "expected:<...b [1] k...> but was:<...b [2] k...>";
        assert_eq!(first(LiteralKind::Text, &["a b 1 kB"], compacted).unwrap(), "a b 2 kB");
        assert_eq!(first(LiteralKind::Number, &["1u8"], "left: 4").unwrap(), "4u8");
    }

    #[test]
    fn numbers_of_the_lines_that_munit_quotes_are_no_results() {
        let message =
            "Fee.scala:7\n6: {\n7: assertEquals(fee(3), 5)\n=> Obtained\n41\n=> Diff\n-41\n+5";
        assert_eq!(first_in("scala", LiteralKind::Number, &["5"], message).unwrap(), "41");
    }

    #[test]
    fn result_follows_what_googletest_quotes_of_the_check() {
        let near = "The difference between f(51) and 21.0 is 3, where\nf(51) evaluates to 24.5,\n21.0 evaluates to 21";
        assert_eq!(first_in("cpp", LiteralKind::Number, &["21.0"], near).unwrap(), "24.5");
        let list = "Value of: f(51, 1)\nExpected: element #0 is equal to 42\n  Actual: { 43, 1 }, whose element #0";
        assert_eq!(first_in("cpp", LiteralKind::Number, &["42", "1"], list).unwrap(), "43 1");
    }

    #[test]
    fn last_digits_of_a_fraction_and_text_that_would_end_its_string_are_not_recorded() {
        assert_eq!(first(LiteralKind::Number, &["0.125"], "got 0.33333333333").unwrap(), "0.333");
        assert_eq!(first(LiteralKind::Number, &["0.66666666667"], "got 0.33333333333"), None);
        assert_eq!(first(LiteralKind::Text, &["a"], "'\"); exit(\"'"), None);
    }
}
