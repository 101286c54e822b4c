//! Grades many patches, here or on a cluster.

use std::ops::ControlFlow;

use anyhow::Result;
use swemill_environment::Host;
use swemill_gate::{Gates, pool};
use swemill_grader::{GradeOptions, Submission};
use swemill_task::{Activity, Grade, TaskId, Verdict};

use crate::cluster::{Remote, Request};
use crate::venue::{Resources, Venue};

pub struct Attempt<'a> {
    pub id: &'a TaskId,
    pub model: Option<&'a str>,
    /// `None` for a task that the predictions leave out.
    pub submission: Option<Submission<'a>>,
}

/// `take` gets the grades in the order of the attempts.
pub fn grade_all<'a>(
    resources: Resources<'_>,
    venue: &Venue,
    attempts: &[Attempt<'a>],
    grading: GradeOptions,
    mut take: impl FnMut(&Attempt<'a>, Grade) -> Result<()>,
) -> Result<()> {
    let Resources { workspace, jobs, events } = resources;
    let note = |text: &str| resources.note(text);
    let total = attempts.iter().filter(|attempt| attempt.submission.is_some()).count();
    let mut done = 0;
    let mut grade_each = |grade: &(dyn Fn(&TaskId, Submission<'_>) -> Result<Grade> + Sync)| {
        let work = |attempt: &Attempt<'_>| match attempt.submission {
            Some(submission) => grade(attempt.id, submission),
            None => Ok(Grade::new(attempt.id, Verdict::NoPrediction, None)),
        };
        events(Activity::Grading { done, total }.at(done, total));
        pool::in_order(attempts, jobs, work, |attempt, grade| {
            take(attempt, grade)?;
            done += usize::from(attempt.submission.is_some());
            events(Activity::Grading { done, total }.at(done, total));
            Ok(ControlFlow::Continue(()))
        })
    };
    match venue {
        Venue::Here(engine) => {
            let host = Host::open(*engine, &note);
            let gates = Gates::new(host.as_ref(), workspace);
            grade_each(&|id, submission| {
                gates.grade(&workspace.database.task(id)?, submission, grading)
            })
        }
        Venue::Cluster(options) => {
            let requests =
                attempts.iter().filter_map(|it| Some((it.id, Request::grade(it.submission?))));
            let remote = Remote::ask(resources, options, &note, grading.stops_early, requests)?;
            grade_each(&|id, submission| Ok(remote.grade(id, submission)))?;
            remote.finish()
        }
    }
}
