//! The TRX reports of `dotnet test`.

use anyhow::Result;
use quick_xml::Reader;
use quick_xml::events::Event;
use swemill_task::Outcome;

use super::junit::{attribute, collect, unescaped};
use super::{Case, REPORTS};
use crate::run::Run;

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let command =
        format!("{} --logger trx --results-directory {REPORTS}", run.plan.recipe.test.command);
    collect(run, &command, &format!("{REPORTS}/*.trx"), read)
}

pub(super) fn read(xml: &str) -> Result<Vec<Case>> {
    let mut reader = Reader::from_str(xml.trim_start_matches('\u{feff}'));
    reader.config_mut().expand_empty_elements = true;
    let (mut cases, mut is_in_error) = (Vec::<Case>::new(), false);
    loop {
        match reader.read_event()? {
            Event::Eof => return Ok(cases),
            Event::Start(element) if element.name().as_ref() == b"UnitTestResult" => {
                let outcome = match &*attribute(&element, "outcome") {
                    "Passed" => Outcome::Passed,
                    "NotExecuted" | "Inconclusive" => Outcome::Skipped,
                    _ => Outcome::Failed,
                };
                cases.push(Case::new(vec![attribute(&element, "testName")], outcome));
            }
            Event::Start(element) if element.name().as_ref() == b"ErrorInfo" => is_in_error = true,
            Event::End(element) if element.name().as_ref() == b"ErrorInfo" => is_in_error = false,
            Event::Text(text) if is_in_error => {
                cases.last_mut().into_iter().for_each(|case| case.text += &unescaped(&text));
            }
            _ => {}
        }
    }
}
