//! Tries inputs that someone else has proposed for a task's tests, beside those that swemill makes up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_task::{HiddenChecks, Stop, Task, TaskId};

use super::subjects::{self, Form};
use super::trials::Trials;
use crate::check::Check;
use crate::checks::near_misses::TestStrength;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

/// How many literals of one test are offered.
const OFFERED: usize = 24;

/// Other values for an input, by the text of its literal.
pub type ProposedInputs = BTreeMap<String, Vec<String>>;

/// A failing test whose inputs can be changed.
pub struct VariableTest {
    pub path: String,
    pub code: String,
    /// The texts of its literals, without their quotes.
    pub inputs: BTreeSet<String>,
}

/// None unless the bug is injected: only then is the solved tree right at any input.
pub fn variable_tests(task: &Task, context: &Context<'_>) -> Result<Vec<VariableTest>> {
    let (id, draft) = (TaskId::default(), Draft::of(task, Occasion::Verify, context)?);
    if !subjects::is_injected(&draft) {
        return Ok(Vec::new());
    }
    let trials = Trials::new(&id, &draft, context)?;
    let mut tests = Vec::new();
    for subject in subjects::choose(&draft, &trials, Form::Function)? {
        let path = subject.site.path.clone();
        let text = trials.spec.tested.read(&path, trials.spec.blobs)?.unwrap_or_default();
        let pieces = subject.parts.pieces.iter().filter(|it| it.path == path);
        let code = Vec::from_iter(pieces.map(|it| String::from_utf8_lossy(&text[it.span.clone()])));
        let mut cases = Vec::from_iter(0..subject.parts.cases.len());
        cases.sort_by_key(|it| std::cmp::Reverse(subject.mentions(*it)));
        let literals = cases.into_iter().flat_map(|it| subject.inputs(it)).take(OFFERED);
        let inputs = BTreeSet::from_iter(literals.map(|it| it.1.text.clone()));
        if !inputs.is_empty() {
            tests.push(VariableTest { path, code: code.join("\n\n"), inputs });
        }
    }
    Ok(tests)
}

/// The task's checks, searched for anew with `proposed`. They stay as they are if none of those holds.
pub fn with_proposed(
    task: &Task,
    context: &Context<'_>,
    proposed: &ProposedInputs,
) -> Result<HiddenChecks> {
    let mut draft = Draft::of(task, Occasion::Verify, context)?;
    draft.tests.checks = HiddenChecks::default();
    let searched = super::add(&mut draft, context, proposed)
        .and_then(|()| TestStrength.check(&mut draft, context));
    let is_found = Stop::split(searched)?.is_ok();
    let values = BTreeSet::from_iter(proposed.values().flatten());
    let checks = draft.tests.checks.groups().filter_map(|it| it.check.as_ref());
    let kept = checks.filter(|copy| copy.0.iter().any(|it| values.contains(&it.text))).count();
    Ok(match is_found && kept > 0 {
        true => HiddenChecks { proposed: Some(kept), ..draft.tests.checks },
        false => HiddenChecks { proposed: Some(0), ..task.tests.checks.clone() },
    })
}
