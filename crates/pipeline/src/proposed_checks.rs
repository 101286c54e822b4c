//! Has a model propose inputs for the held-out checks of a run's tasks. Runs decide which are kept.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swemill_gate::{Gates, ProposedInputs, pool, variable_tests, with_proposed};
use swemill_model::answer::{object, shortened};
use swemill_task::{Activity, ModelStage, Permits, Rejection, Task, TaskId};

use crate::statements::Writer;

/// In bytes, of the patch and of each test.
const SHOWN: usize = 8000;

#[derive(Default, Serialize, Deserialize)]
pub struct ProposedChecks {
    /// The tasks that have a check with an input of the model's.
    pub strengthened: usize,
    pub rejected: BTreeMap<Rejection, usize>,
}

/// `None` if there is no model for it.
pub fn add(writer: Writer<'_>, ids: &[TaskId], jobs: usize) -> Result<Option<ProposedChecks>> {
    if writer.models.of(ModelStage::Checks).is_none() {
        return Ok(None);
    }
    let database = &writer.workspace.database;
    let gates = Gates::new(Ok(writer.host), writer.workspace);
    let sandboxes = Permits::new(jobs);
    let strengthen = |id: &TaskId| {
        let task = database.task(id)?;
        match task.tests.checks.proposed {
            Some(kept) => Ok(Some(Ok(kept))),
            // A stored attempt's reward has to hold for the checks that the task has.
            None if task.review.set_aside_for().is_some() || !database.attempts(id)?.is_empty() => {
                Ok(None)
            }
            None if task.tests.are_to_be_written() => Ok(None),
            None => ask(writer, &gates, &sandboxes, &task),
        }
    };
    let (mut all, mut done) = (ProposedChecks::default(), 0);
    pool::in_order(ids, writer.models.settings.jobs.max(jobs), strengthen, |_, end| {
        match end {
            Some(Ok(0)) => *all.rejected.entry(Rejection::NoHeldOutCheck).or_default() += 1,
            Some(Ok(_)) => all.strengthened += 1,
            Some(Err(reason)) => *all.rejected.entry(reason).or_default() += 1,
            None => {}
        }
        done += 1;
        (writer.events)(Activity::Proving { done, total: ids.len() }.at(done, ids.len()));
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Some(all))
}

/// How many of the model's inputs the task keeps. `None` if it has nothing to ask about.
fn ask(
    writer: Writer<'_>,
    gates: &Gates<'_>,
    sandboxes: &Permits,
    task: &Task,
) -> Result<Option<Result<usize, Rejection>>> {
    let gate = gates.of(task)?;
    let tests = variable_tests(task, &gate.context)?;
    if tests.is_empty() {
        return Ok(None);
    }
    let shown =
        tests.iter().map(|it| json!({ "path": it.path, "code": shortened(&it.code, SHOWN) }));
    let values = json!({
        "language": gate.context.environment.recipe.language,
        "patch": shortened(&writer.workspace.objects.patches(&task.trees)?.fix, SHOWN),
        "tests": Vec::from_iter(shown),
        "inputs": json!(BTreeSet::from_iter(tests.iter().flat_map(|it| &it.inputs))).to_string(),
    });
    let proposed = match writer.models.ask(&writer.models.request(ModelStage::Checks, values)?)? {
        Ok(answer) => inputs_in(&answer),
        Err(rejected) => return Ok(Some(Err(rejected.reason))),
    };
    if proposed.is_empty() {
        return Ok(Some(Err(Rejection::NoAnswer)));
    }
    let _turn = sandboxes.take();
    let checks = with_proposed(task, &gate.context, &proposed)?;
    let kept = checks.proposed.unwrap_or_default();
    writer.workspace.database.update_task(&task.id, |task| task.tests.checks = checks)?;
    Ok(Some(Ok(kept)))
}

fn inputs_in(answer: &str) -> ProposedInputs {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let fields = Value::Object(object(answer, "inputs").unwrap_or_default());
    let entry =
        |it: &Value| Some((text(&it["old"]), it["new"].as_array()?.iter().map(text).collect()));
    fields["inputs"].as_array().into_iter().flatten().filter_map(entry).collect()
}
