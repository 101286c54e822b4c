//! Takes out of a run's output what changes from run to run, or says nothing about the bug.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use swemill_harness::{plain, telling_part};
use swemill_leak::Answer;
use swemill_task::{Claim, Example, ExampleKind, Relation};

use crate::dialect::{self, Rules};
use crate::pattern::regex;

/// How many lines are kept of the start and of the end, and how many characters of each.
const SHOWN: (usize, usize, usize) = (24, 24, 300);
/// In characters.
const BEFORE_DIFFERENCE: usize = 80;

/// Node follows the last line of a trace with the error's fields.
static DUMP: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^( +at .*) \{\n(?s:.*?)\n\}$"));
/// Compilers' warnings, the frames of Node and of other people's packages, and closing remarks.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r"(?m)^warning(?:\[\w+\])?: .*\n(?:(?: |\d|\.\.\.|help|note).*\n)*\n?|^Note: .*\n|^Node\.js v.*\n?|^exit status \d+\n?|^>>> \w+=.*\n|^/swemill/.*\n?",
        r"|^note: run with `RUST_BACKTRACE.*\n?|^\(node:\d+\).*\n|^\(Use `node .*\n|^Reparsing as ES.*\n|^To eliminate this.*\n",
        r"|\A\s*(?:node:|/testbed/|file://).*:\d+\n.*\n.*\^+\n|^ +at .*\bnode:.*\n?|^ +(?:at|❯) .*node_modules.*\n?",
        r"|^ *[~^]+\n|(?:file://)?/testbed/|[\x00-\x08\x0b-\x1f]",
    ))
});
/// Addresses, temporary names, and the durations that runners put after tests.
static CHANCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)(?<a> at |\+|addr=|pc=)0x[0-9a-f]+|(?<b>[({]|, )0x[0-9a-f]{8,}\??|(?<c>/tmp/tmp)\w+|(?<d>FAIL: \S+ \(|\] \S+ \()[\d.]+ ?m?s\b",
    )
});
/// What vitest says of a failure, between its test's name and its place.
static OF_VITEST: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^ FAIL .*\n((?s:.*?))\n ❯ "));
/// What Catch2 says of a failed check, up to the next or to a ruled line.
static OF_CATCH: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^\S+:\d+: FAILED:\n((?s:.*?))\n\n(?:={79}|-{79}|\S+:\d+: FAILED:)$")
});
static OF_INSTA: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(-old snapshot\n\+new results\n.*┬.*\n(?:.*[│┈].*\n)+)"));
/// What GoogleTest says of its first failure, which need not be the one that the whole test had.
static OF_GOOGLETEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?m)^(?:\S+:\d+|unknown file): Failure\n((?s:.*?))\n+(?:\[  FAILED  \]|.*: Failure$)")
});
static THREAD: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(thread '.*') \(\d+\)"));
/// The lines of a stack trace in Python, JavaScript, Java and Go.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?m)^(?:Traceback \(most recent.*|  File ".*(?:\n    .*)*|\s+at .*| ❯ .*:\d+|\s+\.\.\. \d+ more|goroutine \d+ .*|.*\n\t\S+\.go:\d+.*"#,
        r"|\[signal .*)(?:\n|\z)",
    ))
});
static PLACE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(thread '.*' panicked) at .*:$"));
/// What a script says that it has got.
static SEEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?m)^(?:(?:.*AssertionError(?: \[\w+\])?: )?got (?<a>.*)| +left: (?<b>.*)|  actual: (?<c>.*[^\[{]),|\s*Received: (?<d>.*))$",
    )
});

pub fn without_frames(output: &str) -> String {
    let text = FRAME.replace_all(output, "");
    let text = PLACE.replace_all(&text, "$1:");
    // Python tells of each exception that led to the last.
    let last = text.rsplit("another exception occurred:\n").next().unwrap_or_default();
    last.rsplit("the following exception:\n")
        .next()
        .unwrap_or_default()
        .trim_matches('\n')
        .trim_end()
        .to_owned()
}

/// Two lines whose quoted texts begin alike for so long that a cut would hide their difference, without
/// most of that beginning.
fn from_difference(lines: [&str; 2]) -> Option<[String; 2]> {
    let [first, second] = lines.map(|it| Some(it.split_at(it.find(['"', '\''])? + 1)));
    let (first, second) = (first?, second?);
    let alike = first.1.char_indices().zip(second.1.chars()).take_while(|it| it.0.1 == it.1);
    let alike = Vec::from_iter(alike.map(|it| it.0.0));
    let is_hidden = first.1 != second.1 && alike.len() + BEFORE_DIFFERENCE > SHOWN.2;
    let start = is_hidden.then(|| alike[alike.len() - BEFORE_DIFFERENCE])?;
    Some([first, second].map(|(label, text)| format!("{label}...{}", &text[start..])))
}

/// A trace shows the lines that it passes through, and those of `answer` go. So does a long line that
/// quotes one, since no scan would know what a cut leaves of it.
pub fn cleaned(output: &str, answer: &Answer) -> String {
    let text = plain(output.as_bytes());
    let text = DUMP.replace_all(&text, "$1");
    let text = NOISE.replace_all(&text, "");
    let text = THREAD.replace_all(&text, "$1");
    let text = CHANCE.replace_all(&text, "$a$b$c$d...");
    let is_in_trace = |line: &str| {
        line.starts_with([' ', '\t']) || line.contains("panicked at") || line.ends_with(')')
    };
    let kept = text.lines().filter(|it| !is_in_trace(it) || answer.told_by(it).is_none());
    let kept = kept.filter(|it| it.len() + BEFORE_DIFFERENCE <= SHOWN.2 || !answer.quotes(it));
    let shortened = |line: &str| match line.char_indices().nth(SHOWN.2) {
        Some((at, _)) => format!("{}...", &line[..at]),
        None => line.trim_end().to_owned(),
    };
    let mut lines = Vec::from_iter(kept.map(str::to_owned));
    for at in 1..lines.len() {
        if let Some(pair) = from_difference([&lines[at - 1], &lines[at]]) {
            lines[at - 1..=at].clone_from_slice(&pair);
        }
    }
    lines.iter_mut().for_each(|it| *it = shortened(it));
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty());
    if lines.len() > SHOWN.0 + SHOWN.1 {
        lines.splice(SHOWN.0..lines.len() - SHOWN.1, ["...".to_owned()]);
    }
    lines.join("\n").trim_matches('\n').to_owned()
}

/// Of all that a test runner has printed, the part that has the lines of `message`.
fn of_runner(output: &str, message: &str) -> String {
    let text = plain(output.as_bytes());
    if let Some(found) = OF_GOOGLETEST.captures(&text) {
        return found[1].to_owned();
    }
    let lines = Vec::from_iter(text.lines());
    let told = Vec::from_iter(message.lines().map(str::trim).filter(|it| it.len() > 5));
    let tells = |line: &&str| told.iter().any(|it| line.contains(it));
    // A runner's own account of a failure has the values whole, and ends where the failure does.
    let accounts =
        [&OF_VITEST, &OF_CATCH, &OF_INSTA].into_iter().flat_map(|it| it.captures_iter(&text));
    let accounts = Vec::from_iter(accounts.map(|it| it[1].to_owned()));
    if let Some(own) = accounts.iter().find(|it| it.lines().any(|line| tells(&line))) {
        return own.clone();
    }
    let Some(first) = lines.iter().position(tells) else {
        return accounts.into_iter().next().unwrap_or_else(|| telling_part(&text));
    };
    let near = &lines[first..lines.len().min(first + SHOWN.0)];
    let last = near.iter().rposition(tells).unwrap_or_default();
    let margin = |it: &&str| it.len() - it.trim_start_matches([' ', '\t']).len();
    let margin = near[..=last]
        .iter()
        .filter(|it| !it.trim().is_empty())
        .map(margin)
        .min()
        .unwrap_or_default();
    Vec::from_iter(near[..=last].iter().map(|it| it.get(margin..).unwrap_or_default()))
        .join("\n")
        .trim_start()
        .to_owned()
}

/// Adds what the start tree gave, or the error that it ended with.
fn observed(mut claim: Claim, script: &str, output: &str, rules: Option<&Rules>) -> Claim {
    let output = plain(output.as_bytes());
    (claim.error, claim.message) = Default::default();
    let steady = |text: &str| CHANCE.replace_all(text, "$a$b$c$d...").replace("/testbed/", "");
    // What Node's `assert.ok` has got is the value of a whole condition.
    let is_of_condition = output.contains("  expected: true,\n  operator: '=='")
        && claim.relation != Relation::IsTrue;
    let seen = SEEN
        .captures_iter(&output)
        .filter(|it| !is_of_condition || it.name("c").is_none())
        .last()
        .and_then(|it| Some(steady(it.iter().skip(1).flatten().next()?.as_str())));
    let is_whole =
        |it: &String| it.len() <= 120 && !it.contains("[Object") && !it.contains("[Array");
    let has_value = ![Relation::Runs, Relation::Raises].contains(&claim.relation)
        || !output.contains("generatedMessage");
    claim.seen = seen.filter(|it| is_whole(it) && has_value).unwrap_or_default();
    if output.contains("java.lang.AssertionError: got ")
        && claim.expected.starts_with('"')
        && claim.seen != "null"
    {
        // Java prints a string as it is, with its line breaks.
        let is_whole = output.contains(&format!("got {}\n\tat ", claim.seen));
        claim.seen = if is_whole { format!("\"{}\"", claim.seen) } else { String::new() };
    }
    let error = rules.and_then(|it| it.error.captures_iter(&output).last());
    let check_says_got = script.trim_end().lines().last().is_some_and(|it| it.contains("f\"got {"));
    let is_of_check = |error: &Captures<'_>| {
        let message = error.name("message").map_or("", |it| it.as_str());
        // The library can have assertions too, and a Rust test can stand in one of its files.
        error["type"].ends_with("AssertionError")
            && (!check_says_got || message.starts_with("got "))
            || message.contains("expect(")
            || message.starts_with("snapshot assertion")
            || message.starts_with("assertion `left") && script.contains("#[test]")
    };
    if let Some(error) = error.filter(|it| !is_of_check(it)) {
        // `re.error` and its like say nothing without their module.
        let name = error["type"].rsplit('.').next().filter(|it| *it != "error");
        claim.error = name.unwrap_or(&error["type"]).to_owned();
        claim.message = error
            .name("message")
            .map(|it| steady(it.as_str()))
            .filter(is_whole)
            .unwrap_or_default();
        claim.seen.clear();
    }
    // pytest's words where an error was due, in a context that the test has under a name of its own.
    if let Some(due) = claim.message.strip_prefix("DID NOT RAISE") {
        let due = due.trim_matches([' ', '\'', '>']).rsplit(['.', '\'']).next().unwrap_or_default();
        (claim.relation, claim.expected) = (Relation::Raises, due.to_owned());
        (claim.error, claim.message) = Default::default();
    }
    claim
}

/// An example with the output of a run. Until then, that of one which runs tests is their failure's
/// message. `None` if it would give the fix away.
pub fn with_output(example: Example, output: &str, answer: &Answer) -> Option<Example> {
    let Example { kind, script, claim, output: earlier } = example;
    let rules = dialect::for_path(if script.path.is_empty() { ".rs" } else { &script.path })
        .map(|it| it.rules());
    let whole = format!("{}\n{}", script.command, script.code);
    let claim = observed(claim, &whole, output, rules.filter(|_| kind != ExampleKind::Command));
    let output =
        if kind >= ExampleKind::Test { of_runner(output, &earlier) } else { output.to_owned() };
    let output = cleaned(&output, answer);
    let all = [&script.code, &script.command, &output, &claim.message, &claim.seen]
        .map(String::as_str)
        .join("\n");
    answer.told_by(&all).is_none().then_some(Example { kind, script, output, claim })
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Tree};

    use super::*;

    #[test]
    fn failure_of_another_row_is_shown_without_vitests_times() {
        let output = "   × a 8ms\n\n FAIL  a.test.ts > a\nAssertionError: no\n\nReceived: 1\n ❯ a.test.ts:6:5\n   Start at  08:18:56\n";
        assert_eq!(of_runner(output, "of another row"), "AssertionError: no\n\nReceived: 1");
    }

    #[test]
    fn vitests_difference_is_shown_where_its_message_cuts_the_values() {
        let message = "AssertionError: expected 'ab…' to equal 'ab…'";
        let account = format!("{message}\n\n- Expected\n+ Received\n\n- abc\n+ abd\n");
        let output =
            format!("     → {message}\n\n FAIL  a.test.ts > a\n{account}\n ❯ a.test.ts:6:5\n");
        assert_eq!(of_runner(&output, message), account);
    }

    #[test]
    fn value_of_a_whole_condition_is_not_told_as_the_result() {
        let seen = |relation, message: &str| {
            let output = format!(
                "AssertionError [ERR_ASSERTION]: {message}\n  actual: false,\n  expected: true,\n  operator: '=='\n"
            );
            observed(Claim { relation, ..Claim::default() }, "", &output, None).seen
        };
        assert_eq!(seen(Relation::Equals, "got 1.5"), "1.5");
        assert_eq!([Relation::Contains, Relation::IsTrue].map(|it| seen(it, "no")), ["", "false"]);
    }

    #[test]
    fn failure_under_catch2_is_shown_without_what_follows_it() {
        let account = "  CHECK( half(4) == 2 )\nwith expansion:\n  8 == 2";
        let once = format!("a.cpp:7: FAILED:\n{account}\n\n{}\n1 failed\n", "=".repeat(79));
        assert_eq!(of_runner(&once.repeat(2), "FAILED:\nwith expansion:"), account);
    }

    #[test]
    fn long_values_that_begin_alike_are_shown_from_near_their_difference() {
        let shown = |count| {
            let start = "é".repeat(count);
            from_difference([&format!("Expected: \"{start}a\""), &format!("Got: \"{start}b\"")])
        };
        let end = "é".repeat(80);
        let lines = [format!("Expected: \"...{end}a\""), format!("Got: \"...{end}b\"")];
        assert_eq!((shown(400), shown(100)), (Some(lines), None));
    }

    #[test]
    fn no_cut_leaves_a_part_of_the_fix() {
        let tree = |text: &str| {
            let mut tree = Tree::default();
            tree.write("a.py", text.into());
            tree
        };
        let fix = "return price * (1 - discount) + shipping";
        let answer = Answer::new(&tree("return 0"), &tree(fix), &InMemory).unwrap();
        let filler = |count| "x".repeat(count);
        let cut_at_its_end = format!("Wrong\n{}{fix}", filler(270));
        let alike = format!("'{}{fix}{}", filler(200), filler(50));
        let cut_at_its_start = format!("Wrong\nExpected: {alike}a'\nGot: {alike}b'");
        assert_eq!(
            [cut_at_its_end, cut_at_its_start].map(|it| cleaned(&it, &answer)),
            ["Wrong"; 2]
        );
    }

    #[test]
    fn later_line_of_a_message_is_not_taken_for_the_error() {
        let rules = dialect::for_path("a.py").map(|it| it.rules());
        let frames = "Traceback (most recent call last):\n  File \"a.py\", line 1\n    f()\n";
        for (rest, error) in [
            ("AssertionError: expected call not found.\nExpected: f(1)\n  Actual: f(2)\n", ""),
            ("re.error: bad escape\n", "re.error"),
            ("shop.BadItem: no price\nHint: add one\n", "BadItem"),
            (&format!("KeyError: 1\n\nDuring handling:\n\n{frames}TypeError: a\n"), "TypeError"),
        ] {
            assert_eq!(
                observed(Claim::default(), "", &format!("{frames}{rest}"), rules).error,
                error
            );
        }
    }

    #[test]
    fn assertion_of_the_library_is_an_error_and_that_of_the_example_is_none() {
        let error = |path, script, output: &str| {
            observed(Claim::default(), script, output, dialect::for_path(path).map(|it| it.rules()))
                .error
        };
        let script = "got = f()\nassert got == 1, f\"got {got!r}\"\n";
        let frames = "Traceback (most recent call last):\n  File \"a.py\", line 1\n";
        assert_eq!(error("a.py", script, &format!("{frames}AssertionError: got 2\n")), "");
        assert_eq!(
            error("a.py", script, &format!("{frames}AssertionError: no\n")),
            "AssertionError"
        );
        let panic = "thread 'a' panicked at src/a.rs:9:5:\nassertion `left == right` failed\n";
        assert_eq!(error("a.rs", "#[test]\nfn a() {}", panic), "");
        assert_eq!(error("a.rs", "fn main() {}", panic), "panic");
    }

    #[test]
    fn error_that_pytest_misses_is_one_that_is_due() {
        let rules = dialect::for_path("a.py").map(|it| it.rules());
        for name in ["SchemaError", "<class 'schema.SchemaError'>"] {
            let output =
                format!("Traceback (most recent call last):\nFailed: DID NOT RAISE {name}\n");
            let claim = observed(Claim::default(), "", &output, rules);
            assert_eq!(
                (claim.relation, &*claim.expected, &*claim.error),
                (Relation::Raises, "SchemaError", "")
            );
        }
    }
}
