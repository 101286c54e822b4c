//! The Test Anything Protocol, on standard output.

use anyhow::Result;
use swemill_task::Outcome;
use swemill_task::limits::NESTING;

use super::Case;
use super::failure::plain;
use crate::run::Run;

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    Ok(read(&plain(&run.test(&run.plan.recipe.test.command)?.stdout), false))
}

pub fn run_tape(run: &mut Run<'_>) -> Result<Vec<Case>> {
    Ok(read(&plain(&run.test(&run.plan.recipe.test.command)?.stdout), true))
}

/// The outcome and the description in a line such as `not ok 3 - adds # TODO`.
fn point(line: &str) -> Option<(Outcome, String)> {
    let (passed, rest) = line
        .strip_prefix("not ok")
        .map(|rest| (false, rest))
        .or(line.strip_prefix("ok").map(|rest| (true, rest)))?;
    rest.chars().next().is_none_or(|it| it == ' ').then_some(())?;
    let (number, rest) = rest.trim_start().split_at(
        rest.trim_start().find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.trim_start().len()),
    );
    let is_directive = |at: &usize| {
        ["skip", "todo", "time="]
            .iter()
            .any(|it| rest[at + 2..].trim_start().to_lowercase().starts_with(it))
    };
    let (name, directive) = rest
        .split_at(rest.match_indices(" #").map(|it| it.0).find(is_directive).unwrap_or(rest.len()));
    let outcome = match (directive.trim_start_matches([' ', '#']).to_lowercase().get(..4), passed) {
        (Some("skip"), true) => Outcome::Skipped,
        (Some("todo"), true) => Outcome::UnexpectedPass,
        (Some("todo"), false) => Outcome::ExpectedFailure,
        (_, true) => Outcome::Passed,
        (_, false) => Outcome::Failed,
    };
    let name = name.trim().strip_prefix("- ").unwrap_or(name.trim()).replace("\\#", "#");
    Some((outcome, if name.is_empty() { number.to_owned() } else { name }))
}

/// What a line such as `ok 3 - adds # time=12.5ms` says that its test took.
fn seconds(line: &str) -> Option<f64> {
    let time = line.rsplit_once(" # time=")?.1.strip_suffix("ms")?;
    time.parse().ok().filter(|it: &f64| it.is_finite()).map(|it| it / 1000.0)
}

/// With `by_comment`, as tape writes it, a comment names a test and the points after it are its checks.
pub(super) fn read(output: &str, by_comment: bool) -> Vec<Case> {
    // The open subtests: how far the line that announces each is indented, and its name.
    let (mut cases, mut groups) = (Vec::<Case>::new(), Vec::<(usize, String)>::new());
    let (mut in_yaml, mut is_whole, mut title) = (false, false, String::new());
    for line in output.lines().take_while(|line| !line.starts_with("Bail out!")) {
        let (text, depth) = (line.trim(), line.len() - line.trim_start().len());
        let subtest = text.strip_prefix("# Subtest: ");
        if in_yaml || text == "---" && depth > 0 {
            in_yaml = text != "...";
            cases.last_mut().into_iter().for_each(|case| case.text += &format!("{line}\n"));
        } else if let Some(name) = subtest.filter(|_| groups.len() < NESTING) {
            groups.push((depth, name.to_owned()));
        } else if let Some((outcome, name)) = point(text) {
            groups.truncate(
                groups
                    .iter()
                    .position(|it| it.0 > depth || it.0 == depth && it.1 == name)
                    .unwrap_or(groups.len()),
            );
            let names = if by_comment {
                vec![title.clone()]
            } else {
                groups.iter().map(|it| it.1.clone()).chain([name]).collect()
            };
            let seconds = seconds(text).unwrap_or_default();
            cases.push(Case { seconds, ..Case::new(names, outcome) });
        } else if let Some(comment) = text.strip_prefix('#').filter(|_| !is_whole || !by_comment) {
            match cases.last_mut().filter(|_| !by_comment) {
                Some(case) => case.text += &format!("{comment}\n"),
                None => title = comment.trim().to_owned(),
            }
        } else {
            is_whole |= depth == 0 && text.starts_with("1..");
        }
    }
    // The checks that a crash kept from running would otherwise not be missed.
    cases.extend(
        (by_comment && !is_whole && !title.is_empty())
            .then(|| Case::new(vec![title], Outcome::Crashed)),
    );
    cases
}
