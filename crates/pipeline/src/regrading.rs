//! Grades stored attempts again, under their tasks' present checks.

use anyhow::Result;
use swemill_gate::Check;
use swemill_grader::Submission;
use swemill_task::{Attempt, CHECKS_VERSION, Grade, TaskId, Verdict};

use crate::venue::{Resources, Venue};
use crate::{grading, tasks_file, verify};

/// Takes the attempts at `ids` that were graded under weaker checks, or with `takes_all` each one.
/// `take` gets each as it was, with its new grade. An `error` leaves the stored grade as it is.
pub fn regrade(
    resources: Resources<'_>,
    venue: &Venue,
    checks: &[&dyn Check],
    ids: &[TaskId],
    takes_all: bool,
    mut take: impl FnMut(&Attempt, &Grade) -> Result<()>,
) -> Result<()> {
    let database = &resources.workspace.database;
    resources.workspace.check_writable()?;
    let mut stored = Vec::new();
    for id in ids {
        let is_due = |it: &Attempt| takes_all || it.grade.checks_version < CHECKS_VERSION;
        stored.extend(database.attempts(id)?.into_iter().filter(is_due));
    }
    let tasks =
        std::collections::BTreeSet::from_iter(stored.iter().map(|it| &it.grade.instance_id));
    verify::upgrade(resources, venue, checks, |id| tasks.contains(id))?;
    let attempts = Vec::from_iter(stored.iter().map(|it| grading::Attempt {
        id: &it.grade.instance_id,
        model: it.model.as_deref(),
        submission: Some(Submission::Patch(&it.patch)),
    }));
    let mut each = stored.iter();
    let outcome =
        grading::grade_all(resources, venue, &attempts, Default::default(), |_, mut grade| {
            let Some(attempt) = each.next() else { return Ok(()) };
            // Work that gave no patch keeps the verdict that says why.
            if grade.verdict == Verdict::NoPrediction {
                grade = Grade { checks_version: grade.checks_version, ..attempt.grade.clone() };
            }
            if grade.reward.is_some() {
                database.regrade_attempt(&attempt.id, &grade)?;
            }
            take(attempt, &grade)
        });
    tasks_file::after(resources.workspace, outcome).map(drop)
}
