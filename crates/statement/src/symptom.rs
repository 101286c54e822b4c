//! Turns a test's failure into what a user would see.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use swemill_task::{Failure, Site};

const LINES: usize = 16;
const WIDTH: usize = 300;

#[derive(Serialize)]
pub struct Symptom {
    kind: Kind,
    /// The type of an exception.
    error: Option<String>,
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    WrongResult,
    Error,
    MissingError,
    WrongError,
    Crash,
}

/// Places in files, addresses, and the runner's hints.
static NOISE: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(concat!(
        r" at 0x[0-9a-fA-F]+| \(/testbed/[^)]*\)|(?: at | from )?'?(?:/testbed/|\b(?:src|tests)/)[\w./-]+\.(?:py|rs)(?::\d+)*'?",
        r"|(?m)^.*(?:[Uu]se '?-vv?'? to|Use -v|Full output truncated).*\n?",
        r"|(?m)^ *\+ +(?:where|and) +<(?:function|built-in|bound method|class) .*\n?",
    ))
});

/// The end of an address in a value whose middle pytest has cut.
static CUT_ADDRESS: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"\.\.\.(?:[ at]*0?x)?[0-9a-fA-F]{2,16}>"));

impl Symptom {
    /// `attributes` are the test's, and `hidden` holds the sites whose names must not show.
    pub fn of(failure: &Failure, attributes: &str, hidden: &BTreeSet<&Site>) -> Self {
        let mut text = NOISE
            .as_ref()
            .map_or(failure.message.as_str().into(), |noise| {
                noise.replace_all(&failure.message, "")
            })
            .into_owned();
        if let Ok(address) = &*CUT_ADDRESS {
            text = address.replace_all(&text, "...>").into_owned();
        }
        for site in hidden.iter().filter(|site| site.example.is_none()) {
            let stem = site.path.rsplit('/').next().and_then(|name| name.split('.').next());
            for name in site.names.iter().rev().map(String::as_str).chain(stem) {
                if name.len() > 5 && name.to_lowercase().starts_with("test") {
                    // pytest names a temporary folder for the test's first 30 characters, and can cut that too.
                    let folder: String = name.chars().take(30).collect();
                    text = text.replace(name, "example").replace(&folder, "example");
                    for (at, _) in folder.char_indices().rev().skip(2) {
                        text = text.replace(&format!("...{}", &folder[at..]), "...");
                    }
                }
            }
        }
        let first_word = text.split(':').next().filter(|it| {
            it.starts_with(char::is_uppercase) && it.chars().all(char::is_alphanumeric)
        });
        let is_any = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
        let kind = if text.starts_with("The process ends") {
            Kind::Crash
        } else if is_any(&[
            "DID NOT RAISE",
            " not raised",
            "DID NOT WARN",
            "did not panic",
            "Test compiled successfully",
        ]) {
            Kind::MissingError
        } else if attributes.contains("should_panic") || is_any(&["Regex pattern did not match"]) {
            Kind::WrongError
        } else if first_word == Some("AssertionError")
            || text.starts_with("assertion")
            || text.starts_with(">>>")
            || first_word.is_none_or(|it| !it.ends_with("Error") && !it.ends_with("Exception"))
                && !text.starts_with("panic")
                && is_any(&["xpect", "want", "got ", "Assertion", "equal"])
        {
            Kind::WrongResult
        } else {
            Kind::Error
        };
        let error = first_word
            .filter(|name| !["Failed", "Error", "AssertionError"].contains(name))
            .map(str::to_owned);
        let shortened = |line: &str| {
            let mut shown: String = line
                .trim_end()
                .chars()
                .filter(|c| !c.is_control() || *c == '\t')
                .take(WIDTH)
                .collect();
            shown.extend((line.chars().count() > WIDTH).then_some('…'));
            shown
        };
        let lines =
            text.trim_start_matches("Failed: ").lines().filter(|line| !line.trim().is_empty());
        Self {
            kind,
            error,
            message: lines.take(LINES).map(shortened).collect::<Vec<_>>().join("\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn message_keeps_values_and_loses_places_addresses_and_test_names() {
        let site = Site {
            path: "tests/test_shapes.py".into(),
            names: vec!["test_area".into()],
            example: None,
        };
        let message = "TypeError: <test_shapes.test_area.<locals>.Box object at 0x7F00> has <Si...x7f01> 3 sides (/testbed/src/a.py)\n  Use -v to get more diff";
        let symptom = Symptom::of(
            &Failure { message: message.into(), ..Failure::default() },
            "",
            &[&site].into(),
        );
        assert_eq!(
            symptom.message,
            "TypeError: <example.example.<locals>.Box object> has <Si...> 3 sides"
        );
        assert_eq!(symptom.error.as_deref(), Some("TypeError"));
    }
}
