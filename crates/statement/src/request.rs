//! The statement of a `feature` task: a request, with the feature's own documentation and interface.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;
use swemill_leak::Answer;
use swemill_task::{Gated, Problem, Rejection, Site, Statement};

use crate::Fix;
use crate::examples::{self, HiddenTest, Shown, Wanted};
use crate::markdown::render;

/// In bytes, of a whole statement.
pub const LONGEST: usize = 12_000;
/// What is kept free for the example that the gate adds.
pub(crate) const EXAMPLE: usize = 1200;
/// The most that is quoted from the project's manual, and the least that is left for checks.
const MANUAL: usize = 2000;
const CHECKS: usize = 2500;
const TEMPLATE: &str = include_str!("../templates/request.md.j2");

pub struct Request<'a> {
    pub project: &'a str,
    /// The public names that it asks for, the main ones first.
    pub names: &'a [String],
    /// The passages that have left the project's manual with the feature.
    pub manual: &'a [String],
    /// Its declarations in Markdown, with all their documentation and then with less.
    pub interfaces: &'a [String],
}

impl Request<'_> {
    /// Also returns the tests that need what it does not show.
    pub fn write(
        &self,
        fix: &Fix<'_>,
        hidden: &[HiddenTest],
        answer: &Answer,
    ) -> Gated<(Statement, BTreeSet<Site>)> {
        let fits = |it: &&String| it.len() + EXAMPLE + MANUAL + CHECKS < LONGEST;
        let Some(declarations) = self.interfaces.iter().find(fits) else {
            return Err(Rejection::NoStatement.because("its interface is too long").into());
        };
        let declarations = answer.without_secrets(declarations);
        let interface = [declarations.clone(), details(fix, hidden, &declarations)?].join("\n");
        let safe = |it: &str| Some(answer.without_secrets(it)).filter(|it| !answer.quotes(it));
        let mut left = MANUAL;
        let take = |it: &String| left.checked_sub(it.len()).inspect(|it| left = *it).is_some();
        let mut values = json!({
            "project": self.project.rsplit('/').next(),
            "names": Vec::from_iter(self.names.iter().map(|it| format!("`{it}`"))),
            "manual": Vec::from_iter(self.manual.iter().filter_map(|it| safe(it)).filter(take)),
            "examples": [""],
        });
        let room =
            LONGEST.saturating_sub(EXAMPLE + interface.len() + render(TEMPLATE, &values)?.len());
        let called = self.names.iter().filter_map(|it| it.rsplit('.').next());
        let wanted = Vec::from_iter(called.map(|called| Wanted { called, documented: 0 }));
        let Shown { blocks, unfair } = examples::show(fix, hidden, &wanted, room, &safe)?;
        values["examples"] = json!(blocks);
        let interface = format!("{}\n", interface.trim());
        Ok((Statement { suffices: true, interface, ..render(TEMPLATE, &values)?.into() }, unfair))
    }
}

/// A request does without an example for which it has no room.
pub fn within_limit(problem: &mut Problem) -> Gated<()> {
    if problem.statement.len() > LONGEST {
        problem.examples.clear();
        problem.set_plain(&problem.words.clone());
    }
    match problem.statement.len() > LONGEST {
        true => Err(Rejection::NoStatement.because("the statement is too long").into()),
        false => Ok(()),
    }
}

/// The members and the messages that the tests need, and that `declarations` lacks.
fn details(fix: &Fix<'_>, hidden: &[HiddenTest], declarations: &str) -> Result<String> {
    let used = fix.used_by_tests(&Vec::from_iter(hidden.iter().map(|it| &it.site)))?;
    let added = fix.added()?;
    let mut details = fix.interface(&added, &used, &[])?;
    details.keep_members(&added, &used);
    Ok(details.without_definitions(declarations).text())
}
