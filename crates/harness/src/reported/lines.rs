//! Any runner's output, by the patterns that a recipe gives for its lines.

use anyhow::Result;
use regex::Regex;
use swemill_task::{BadInput, Lines, Outcome, refuse};

use super::Case;
use super::failure::plain;
use crate::run::Run;

/// How many of the lines after a failure are taken to explain it.
pub(super) const EXPLANATION: usize = 40;

/// Worst first, so that a line which fits two patterns is no pass.
pub(super) type Patterns = Vec<(Outcome, Regex)>;

pub(super) fn compile(lines: &Lines) -> Result<Patterns, BadInput> {
    let all = [
        (Outcome::Failed, Some(&lines.failed)),
        (Outcome::Skipped, lines.skipped.as_ref()),
        (Outcome::Passed, Some(&lines.passed)),
    ];
    let compile = |(outcome, pattern): (Outcome, &String)| {
        let regex = Regex::new(pattern)
            .map_err(|error| BadInput(format!("test.lines.{outcome}: {error}")))?;
        if regex.capture_names().all(|name| name != Some("id")) {
            refuse!(
                "test.lines.{outcome} needs a group for the test's name, as in `^PASS (?<id>.+)$`"
            );
        }
        Ok((outcome, regex))
    };
    all.into_iter()
        .filter_map(|(outcome, pattern)| Some((outcome, pattern?)))
        .map(compile)
        .collect()
}

pub fn check(lines: &Lines) -> Result<(), BadInput> {
    compile(lines)?;
    broken(lines).map(drop)
}

fn broken(lines: &Lines) -> Result<Option<Regex>, BadInput> {
    let compiled = lines.broken.as_deref().map(Regex::new).transpose();
    compiled.map_err(|error| BadInput(format!("test.lines.broken: {error}")))
}

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let test = &run.plan.recipe.test;
    let step = run.test(&format!("exec 2>&1\n{}", test.command))?;
    let (Some(lines), output) = (&test.lines, plain(&step.stdout)) else { return Ok(Vec::new()) };
    if let Some(line) =
        broken(lines)?.and_then(|regex| output.lines().find(|it| regex.is_match(it)))
    {
        run.broke(&test.command, line.as_bytes());
    }
    Ok(read(&output, &compile(lines)?))
}

pub(super) fn read(output: &str, patterns: &Patterns) -> Vec<Case> {
    let (mut cases, mut room) = (Vec::<Case>::new(), 0);
    // A runner that redraws a line means what it drew last.
    for line in output.lines().filter_map(|line| line.rsplit('\r').next()) {
        if let Some((outcome, found)) =
            patterns.iter().find_map(|(outcome, regex)| Some((*outcome, regex.captures(line)?)))
        {
            let part = |name| found.name(name).map_or("", |it| it.as_str()).trim().to_owned();
            let id = if found.name("id").is_some() { part("id") } else { part("other_id") };
            cases.push(Case {
                file: part("file"),
                text: part("message") + "\n",
                ..Case::new(vec![part("group"), id], outcome)
            });
            room = if outcome.is_failure() { EXPLANATION } else { 0 };
        } else if let Some(case) = cases.last_mut().filter(|_| room > 0) {
            case.text += &format!("{line}\n");
            room -= 1;
        }
    }
    cases
}
