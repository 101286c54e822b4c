//! JUnit XML, from any tool that writes it.

use anyhow::Result;
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};
use swemill_task::Outcome;
use swemill_task::limits::NESTING;

use super::failure::telling_part;
use super::{Case, REPORTS};
use crate::Step;
use crate::run::Run;

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let test = &run.plan.recipe.test;
    let files = test.report.clone().unwrap_or(format!("{REPORTS}/**/*.xml"));
    collect(run, &test.command, &files, read)
}

/// Runs `command`, and reads each of the reports that the glob `files` then names.
pub(super) fn collect(
    run: &mut Run<'_>,
    command: &str,
    files: &str,
    read: fn(&str) -> Result<Vec<Case>>,
) -> Result<Vec<Case>> {
    Ok(collect_with_step(run, command, files, read)?.0)
}

/// The same, with the step that ran `command`.
pub(super) fn collect_with_step(
    run: &mut Run<'_>,
    command: &str,
    files: &str,
    read: impl Fn(&str) -> Result<Vec<Case>>,
) -> Result<(Vec<Case>, Step)> {
    let each = |command: &str| {
        format!("shopt -s globstar nullglob\nfor file in {files}; do {command}; done")
    };
    // A report that lies in the tree is not this run's.
    run.step(&each("rm -f -- \"$file\""))?;
    let step = run.test(command)?;
    let mut cases = Vec::new();
    for report in
        run.step(&each("cat -- \"$file\" || true; printf '\\0'"))?.stdout.split(|&byte| byte == 0)
    {
        cases.extend(read_or_name_error(run, report, &read));
    }
    Ok((cases, step))
}

/// A report that cannot be read has no cases, and counts as a broken part of the run.
pub(super) fn read_or_name_error(
    run: &mut Run<'_>,
    report: &[u8],
    read: impl Fn(&str) -> Result<Vec<Case>>,
) -> Vec<Case> {
    read(&String::from_utf8_lossy(report)).unwrap_or_else(|error| {
        run.broke("a report", error.to_string().as_bytes());
        Vec::new()
    })
}

pub(super) fn unescaped(raw: &[u8]) -> String {
    let raw = String::from_utf8_lossy(raw);
    quick_xml::escape::unescape(&raw).map_or(raw.to_string(), String::from)
}

pub(super) fn attribute(element: &BytesStart<'_>, name: &str) -> String {
    element.try_get_attribute(name).ok().flatten().map_or(String::new(), |it| unescaped(&it.value))
}

pub(super) struct Entry {
    pub case: Case,
    /// The few words that the report has for a failure.
    pub summary: String,
    pub output: String,
}

pub(super) fn read(xml: &str) -> Result<Vec<Case>> {
    Ok(entries(xml)?.into_iter().map(|it| it.case).collect())
}

/// A case counts only once its element is closed.
pub(super) fn entries(xml: &str) -> Result<Vec<Entry>> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut suites, mut open, mut inside) =
        (Vec::new(), Vec::new(), None::<Case>, Vec::new());
    let (mut summary, mut output) = (String::new(), String::new());
    loop {
        let text = match reader.read_event()? {
            Event::Eof => return Ok(cases),
            Event::Text(text) => unescaped(&text),
            Event::CData(text) => String::from_utf8_lossy(&text).into_owned(),
            Event::Start(element) => {
                inside = element.name().as_ref().to_vec();
                let outcome = match &inside[..] {
                    b"testsuite" => {
                        anyhow::ensure!(suites.len() < NESTING, "its suites are nested too deeply");
                        suites.push(attribute(&element, "name"));
                        continue;
                    }
                    b"testcase" => {
                        open = Some(case(&element, &suites));
                        continue;
                    }
                    // A test that passed only when it was repeated counts as the failure that it was.
                    b"failure" | b"flakyFailure" | b"rerunFailure" => Outcome::Failed,
                    b"error" | b"flakyError" | b"rerunError" => Outcome::Error,
                    b"skipped" => Outcome::Skipped,
                    _ => continue,
                };
                open.iter_mut().for_each(|case| case.outcome = case.outcome.max(outcome));
                summary = attribute(&element, "message");
                continue;
            }
            Event::End(element) => {
                inside.clear();
                match element.name().as_ref() {
                    b"testsuite" => drop(suites.pop()),
                    b"testcase" => {
                        let (summary, output) =
                            (std::mem::take(&mut summary), std::mem::take(&mut output));
                        // CTest says only `Failed`, and keeps the reason among the output.
                        let text = |own: String| {
                            [own, telling_part(&output), summary.clone()]
                                .into_iter()
                                .find(|it| !it.trim().is_empty())
                        };
                        let case = open
                            .take()
                            .map(|case| Case { text: text(case.text).unwrap_or_default(), ..case });
                        cases.extend(case.map(|case| Entry { case, summary, output }));
                    }
                    _ => {}
                }
                continue;
            }
            _ => continue,
        };
        match (&inside[..], &mut open) {
            (b"failure" | b"error", Some(case)) => case.text += &text,
            (b"system-out" | b"system-err", Some(_)) => output += &text,
            _ => {}
        }
    }
}

fn case(element: &BytesStart<'_>, suites: &[String]) -> Case {
    let (class, name) = (attribute(element, "classname"), attribute(element, "name"));
    let mut names = if class.is_empty() { suites.to_vec() } else { vec![class] };
    names.push(name);
    names.dedup();
    let outcome = match [attribute(element, "status"), attribute(element, "result")]
        .each_ref()
        .map(String::as_str)
    {
        ["fail" | "failed", _] => Outcome::Failed,
        ["notrun" | "disabled" | "skipped", _] | [_, "skipped" | "suppressed"] => Outcome::Skipped,
        _ => Outcome::Passed,
    };
    Case {
        seconds: attribute(element, "time")
            .parse()
            .ok()
            .filter(|it: &f64| it.is_finite())
            .unwrap_or(0.0),
        ..Case::new(names, outcome)
    }
}
