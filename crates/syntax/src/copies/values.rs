//! Other values for a literal. Each has the form of the original, and fits the type that it fits.

use std::sync::LazyLock;

use regex::Regex;

use super::literals::LiteralKind;
use crate::Span;

/// The largest values of the usual types of integer.
const BOUNDS: [u128; 8] =
    [127, 255, 32_767, 65_535, (1 << 31) - 1, (1 << 32) - 1, (1 << 63) - 1, (1 << 64) - 1];
/// In bytes, of a proposed value.
const LONGEST: usize = 200;
/// Characters that can stand in for each other.
const CLASSES: [&str; 4] = [
    "0123456789",
    "abcdefghijklmnopqrstuvwxyz",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    " !#&()*+,-./:;<=>?@[]^_|~",
];

/// An escape, a placeholder, a run of digits or a run of letters. Only the last two have groups.
static WORD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\\(?:[xuUN]\{[^}]*\}|x..|u....|U........|\d+|(?s:.))|%[-+#.\d]*[a-zA-Z]|([0-9]+)|([a-zA-Z]+)").ok()
});
static VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let text =
        r#""((?:[^"\\\n]|\\.)*)"|\B[bu]?'((?:[^'\\\n]|\\.)*)'\B|\b[bu]'((?:[^'\\\n]|\\.)*)'\B"#;
    Regex::new(&format!(r"{text}|(-?\b\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b|\b([tT]rue|[fF]alse)\b")).ok()
});

/// One word of a literal, replaced.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub span: Span,
    pub old: String,
    pub new: String,
}

impl Change {
    /// The whole literal replaced, unless `new` could be anything but a literal of the same kind.
    pub fn whole(kind: LiteralKind, old: &str, new: &str) -> Option<Self> {
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|it| it.is_ascii_digit());
        let fits = match kind {
            LiteralKind::Number => {
                let mut parts = new.strip_prefix('-').unwrap_or(new).splitn(2, '.');
                parts.all(is_digits) && new.contains('.') == old.contains('.')
            }
            // These end a text in some language, or put code into it.
            LiteralKind::Text => {
                !new.contains(|it: char| it.is_control() || "\\\"'`${}".contains(it))
            }
            LiteralKind::Boolean => false,
        };
        (fits && new != old && new.len() <= LONGEST).then(|| Self {
            span: 0..old.len(),
            old: old.to_owned(),
            new: new.to_owned(),
        })
    }

    pub fn applied_to(&self, text: &str) -> String {
        [&text[..self.span.start], &self.new, &text[self.span.end..]].concat()
    }

    /// Another literal with the same word replaced, in whichever case it has it.
    pub fn applied_wherever(&self, kind: LiteralKind, text: &str) -> String {
        let mut result = text.to_owned();
        for span in words(kind, text).into_iter().rev() {
            let word = &text[span.clone()];
            if word.eq_ignore_ascii_case(&self.old) {
                let cases =
                    word.chars().map(|it| it.is_ascii_uppercase()).chain(std::iter::repeat(false));
                let cased = |(new, is_upper): (char, bool)| match is_upper {
                    true => new.to_ascii_uppercase(),
                    false => new.to_ascii_lowercase(),
                };
                result.replace_range(
                    span,
                    &String::from_iter(self.new.chars().zip(cases).map(cased)),
                );
            }
        }
        result
    }
}

/// The literals in what a program has printed. A text's span is without its quotes.
pub fn values_in(text: &str) -> Vec<(LiteralKind, Span)> {
    let value = |found: regex::Captures<'_>| {
        let group = (1..=5).find(|it| found.get(*it).is_some())?;
        let kind = match group {
            4 => LiteralKind::Number,
            5 => LiteralKind::Boolean,
            _ => LiteralKind::Text,
        };
        Some((kind, found.get(group)?.range()))
    };
    VALUE.iter().flat_map(|it| it.captures_iter(text)).filter_map(value).collect()
}

/// The runs of digits and of letters that can be changed.
fn words(kind: LiteralKind, text: &str) -> Vec<Span> {
    let found = WORD.iter().flat_map(|it| it.captures_iter(text));
    let mut words = Vec::from_iter(found.filter_map(|it| Some(it.get(1).or(it.get(2))?.range())));
    if kind == LiteralKind::Number {
        let is_digits = |it: &Span| text.as_bytes()[it.start].is_ascii_digit();
        let has_base = text.trim_start_matches('-').to_lowercase().starts_with("0x");
        // What follows the digits is an exponent or the name of a type.
        words = match has_base {
            true => words
                .into_iter()
                .skip(2)
                .rfind(is_digits)
                .map(|it| it.end - 1..it.end)
                .into_iter()
                .collect(),
            false if text.contains(['b', 'o']) => Vec::new(),
            false => words.into_iter().take_while(is_digits).collect(),
        };
    }
    words
}

/// The largest number that the type of these digits is sure to hold.
fn bound(word: &str, number: u128, is_whole: bool) -> u128 {
    let by_width = 10u128.saturating_pow(word.len() as u32) - 1;
    if is_whole { BOUNDS.into_iter().find(|it| number <= *it).unwrap_or(number) } else { by_width }
}

/// Values near a word's own, so that an input stays of the kind that the author chose.
fn near(word: &str, is_whole: bool) -> Vec<String> {
    if let Ok(number) = word.parse::<u128>() {
        let width = if word.starts_with('0') { word.len() } else { 0 };
        let most = bound(word, number, is_whole);
        let step = number / 4 + 2;
        let others = [
            number.checked_add(1),
            number.checked_add(step),
            number.checked_sub(1),
            number.checked_add(2 * step),
            number.checked_sub(step),
            number.checked_mul(2),
            // A rule can rest on the last digit.
            number.checked_add(30),
            number.checked_add(60),
        ];
        let others =
            others.into_iter().flatten().filter(|it| (1..=most).contains(it) && *it != number);
        return others.map(|it| format!("{it:0width$}")).collect();
    }
    let shifted = |(at, by): (usize, u8)| {
        let mut bytes = word.as_bytes().to_vec();
        let base = if bytes[at].is_ascii_uppercase() { b'A' } else { b'a' };
        // The first six letters can be digits of a hexadecimal number.
        let (first, count) = if bytes[at] - base < 6 { (base, 6) } else { (base + 6, 20) };
        bytes[at] = first + (bytes[at] - first + by) % count;
        String::from_utf8_lossy(&bytes).into_owned()
    };
    if word.starts_with(|c: char| c.is_ascii_digit()) {
        return Vec::new();
    }
    [(word.len() / 2, 1), (word.len() - 1, 2), (0, 3), (word.len() / 2, 4)].map(shifted).into()
}

/// Changes of a literal, so that any first few are of different words.
pub fn changes(kind: LiteralKind, text: &str) -> Vec<Change> {
    let mut words = if kind == LiteralKind::Boolean { Vec::new() } else { words(kind, text) };
    if words.is_empty() && kind == LiteralKind::Text && !text.is_empty() {
        // A text of nothing but marks can still get a word before it.
        return vec![Change { span: 0..0, old: String::new(), new: "kq".into() }];
    }
    let is_whole = words.len() == 1 && !text.contains("0x") || kind == LiteralKind::Text;
    // A short word is more often syntax than data.
    words.sort_by_key(|it| text[it.clone()].starts_with(char::is_alphabetic) && it.len() < 3);
    let step = words.len().div_ceil(4).max(1);
    let mut all = Vec::new();
    for span in words.into_iter().step_by(step) {
        let old = &text[span.clone()];
        for (rank, new) in near(old, is_whole).into_iter().enumerate() {
            let change = Change { span: span.clone(), old: old.to_owned(), new };
            if all.iter().all(|(_, it)| *it != change) {
                all.push((rank, change));
            }
        }
    }
    all.sort_by_key(|it| it.0);
    all.into_iter().map(|it| it.1).collect()
}

/// Wrong values for an expectation. With the right one they are neighbours in a row, and `secret`
/// says where in that row the right one stands. A text is changed where `seen`, the result without the
/// fix, is wrong too, so that it is no nearer to that result than its rivals are.
pub fn rivals(
    kind: LiteralKind,
    text: &str,
    seen: &str,
    count: usize,
    secret: usize,
) -> Vec<String> {
    if kind == LiteralKind::Boolean {
        let opposites =
            [("true", "false"), ("false", "true"), ("True", "False"), ("False", "True")];
        return opposites.iter().filter(|it| it.0 == text).map(|it| it.1.to_owned()).collect();
    }
    let words = words(kind, text);
    let with = |span: &Span, new: String| [&text[..span.start], &new, &text[span.end..]].concat();
    if kind == LiteralKind::Number {
        let Some(span) = words.last() else { return Vec::new() };
        // A fraction is often compared with a tolerance, so its first decimal is changed.
        let span = &if text[..span.start].ends_with('.') {
            span.start..span.start + 1
        } else {
            span.clone()
        };
        let word = &text[span.clone()];
        let Ok(number) = word.parse::<u128>() else { return Vec::new() };
        let is_whole = words.len() == 1 && !text.contains("0x");
        let most = bound(word, number, is_whole);
        let first = number
            .saturating_sub((secret % (count + 1)) as u128)
            .min(most.saturating_sub(count as u128));
        let width = if is_whole { 0 } else { word.len() };
        let row = (first..=most).take(count + 1).filter(|it| *it != number);
        return row.take(count).map(|it| with(span, format!("{it:0width$}"))).collect();
    }
    let common = text.bytes().zip(seen.bytes()).take_while(|(ours, theirs)| ours == theirs).count();
    let places = Vec::from_iter(words.into_iter().flatten());
    let is_mark = |at: &usize| {
        !text.contains('\\')
            && text.as_bytes().get(*at).is_some_and(|it| CLASSES[3].as_bytes().contains(it))
    };
    let at = Some(common).filter(is_mark);
    let at = at.or(places.iter().find(|it| **it >= common).or(places.last()).copied());
    let Some(at) = at else {
        return CLASSES[1]
            .chars()
            .cycle()
            .skip(secret % 26)
            .take(count)
            .map(|it| format!("{text}{it}"))
            .collect();
    };
    let own = char::from(text.as_bytes()[at]);
    let class = CLASSES.into_iter().find(|it| it.contains(own)).unwrap_or_default();
    let count = count.min(class.len().saturating_sub(1));
    let first = class.find(own).unwrap_or(0) + class.len() - secret % (count + 1);
    let row = class.chars().cycle().skip(first).take(count + 1).filter(|it| *it != own);
    row.map(|it| with(&(at..at + 1), it.to_string())).collect()
}
