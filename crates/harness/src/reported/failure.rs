//! Splits what any runner says of a failure into a message for users and the places that it names.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use swemill_syntax::Language;
use swemill_task::Failure;

/// In lines. A statement can show this much.
const SHORT_OUTPUT: usize = 16;
/// Our reporters start a line so that has the two values of a check.
const COMPARED: &str = "swemill-compared:";

struct Patterns {
    colour: Regex,
    place: Regex,
    /// A line of a stack trace, of quoted source, or of the runner's own remarks.
    noise: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    Some(Patterns {
        colour: Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").ok()?,
        place: Regex::new(r"[\[(']?((?:file://)?[\w./@-]+\.[A-Za-z]{1,5})(?::|\(|:line )(\d+)(?::\d+)?[\])']*:? ?").ok()?,
        noise: Regex::new(concat!(
            r"^\s*(at\s|from\s|#\d+ |\.\.\. \d+ |>?\s*\d*\s+\||❯ |=== |--- (FAIL|PASS|SKIP)|goroutine \d|created by |\[signal ",
            r#"|File "[^"]*", line \d+, characters [\d-]+:$|\^+$"#,
            r"|(Error Trace|Test|duration_ms|type|location|failureType|stack|stacktrace|at):|---$|\.\.\.$|exit status \d|FAIL\b",
            r"|[\w./@*()\[\]-]+\([^ ]*(0x.*|\.\.\.)?\)$|\[[ =A-Z-]{10}\] |Running main\(\)|Note: Google Test|\d+ FAILED TEST)",
        )).ok()?,
    })
});

pub fn plain(output: &[u8]) -> String {
    let text = String::from_utf8_lossy(output);
    PATTERNS.as_ref().map_or(text.to_string(), |it| it.colour.replace_all(&text, "").into_owned())
}

/// Of all that a whole program printed: from its first word of a failure, or else the end.
pub fn telling_part(output: &str) -> String {
    let lines: Vec<&str> = output.lines().collect();
    let tells = |line: &&str| {
        let line = line.to_lowercase();
        line.contains("fail") && !["pass", "ok ", "0 fail"].iter().any(|it| line.contains(it))
    };
    let end = lines.len().saturating_sub(SHORT_OUTPUT);
    lines[lines.iter().position(tells).map_or(end, |first| first.min(end))..].join("\n")
}

/// `names` are the test's, which the message must not hold.
pub fn read(text: &str, names: &[String]) -> Failure {
    let (Some(Patterns { place, noise, .. }), mut failure) = (&*PATTERNS, Failure::default())
    else {
        return Failure::default();
    };
    let text = plain(text.as_bytes());
    let compared = text.lines().find_map(|it| it.strip_prefix(COMPARED));
    failure.compared = compared.and_then(|it| serde_json::from_str(it).ok());
    for line in text.lines().take(400).filter(|it| !it.starts_with(COMPARED)) {
        let is_place = |found: &Captures<'_>| Language::of_path(&found[1]).is_some();
        for found in place.captures_iter(line).filter(is_place) {
            let path = found[1]
                .split_once("/testbed/")
                .map_or(&found[1], |it| it.1)
                .trim_start_matches("./");
            failure.frames.extend(
                found[2]
                    .parse()
                    .ok()
                    .filter(|_| !path.starts_with('/'))
                    .map(|line| (path.to_owned(), line)),
            );
        }
        let rest =
            place.replace_all(
                line,
                |it: &Captures<'_>| if is_place(it) { String::new() } else { it[0].to_owned() },
            );
        let is_empty = ["", "Failure", "(test)"].contains(&rest.trim())
            || rest.trim().starts_with("+0x")
            || rest.trim().starts_with("in ");
        if !is_empty && !noise.is_match(line) && failure.message.len() < 4000 {
            let telling = names.iter().flat_map(|name| {
                [name.as_str(), name.split(['/', '(']).next().unwrap_or_default()]
            });
            let rest = telling
                .filter(|it| it.len() > 8 || it.trim_matches('_').contains('_'))
                .fold(rest.into_owned(), |line, name| line.replace(name, "example"));
            failure.message.extend(rest.trim_end().chars().take(1000).chain(['\n']));
        }
    }
    let margin = failure
        .message
        .lines()
        .map(|line| line.len() - line.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0);
    failure.message =
        Vec::from_iter(failure.message.lines().map(|line| &line[margin..])).join("\n");
    // These runners name the innermost place first.
    failure.frames.reverse();
    failure
}
