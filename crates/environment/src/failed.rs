//! A set-up that did not work, which is an outcome and no error.

use swemill_harness::tail;

/// How many lines are shown, and among how many at the end the first error is looked for.
const LINES: (usize, usize) = (12, 200);

/// Why a recipe gave no environment.
pub struct Failed {
    pub what: String,
    pub last_lines: String,
    pub log: Vec<u8>,
    /// That of a search's last attempt.
    pub recipe: Option<Box<swemill_task::Recipe>>,
    /// The command of `install` that failed.
    pub command: Option<String>,
}

impl Failed {
    pub fn new(what: String, output: &[u8], log: Vec<u8>) -> Self {
        Self { what, last_lines: decisive_lines(output), log, recipe: None, command: None }
    }
}

/// Tools follow the error that matters with pages of advice, so the end alone often lacks it.
fn decisive_lines(output: &[u8]) -> String {
    let text = tail(output, LINES.1);
    let lines = Vec::from_iter(text.lines());
    let end = lines.len().saturating_sub(LINES.0);
    let is_error = |line: &&str| {
        let line = line.trim_start().to_lowercase();
        ["error", "[error]", "npm error", "fatal", "e  ", "×"].iter().any(|it| line.starts_with(it))
            || line.contains(" error: ")
            || line.contains("error at ")
    };
    match lines[..end].iter().position(is_error) {
        Some(first) => {
            [&lines[first..first + LINES.0 / 2], &["..."], &lines[lines.len() - LINES.0 / 2 + 1..]]
                .concat()
                .join("\n")
        }
        None => lines[end..].join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_error_is_shown_although_much_follows_it() {
        let output = format!(
            "{}a.c:1: fatal error: no z.h\n{}gave up\n",
            "fine\n".repeat(30),
            "advice\n".repeat(30)
        );
        let shown = decisive_lines(output.as_bytes());
        assert!(
            shown.starts_with("a.c:1") && shown.ends_with("gave up") && shown.lines().count() == 12,
            "{shown}"
        );
    }
}
