//! Grades a patch.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use swemill_grader::{GradeOptions, Submission};
use tokio::sync::OwnedSemaphorePermit;
use utoipa::ToSchema;

use crate::fault::{Body, Fault};
use crate::{App, Server, tasks};

impl Server {
    /// A place in the queue. With none free, the advice is the time that a quarter of the queue has been taking.
    pub(crate) fn place(&self) -> Result<OwnedSemaphorePermit, Fault> {
        self.queue.places.clone().try_acquire_owned().map_err(|_| {
            let mean =
                self.metrics.total("grading_seconds") / self.metrics.total("grades").max(1.0);
            let rounds = (self.settings.queue / self.settings.jobs / 4).max(1);
            Fault::busy(
                "the queue of patches is full",
                Duration::try_from_secs_f64(mean * rounds as f64).unwrap_or_default(),
            )
        })
    }

    pub(crate) fn count_grade(&self, grade: &swemill_task::Grade, started: Instant) {
        self.metrics.count("grades", format!("verdict=\"{}\"", grade.verdict), 1.0);
        self.metrics.count("grading_seconds", String::new(), started.elapsed().as_secs_f64());
    }
}

#[derive(Deserialize, ToSchema)]
pub struct Prediction {
    instance_id: String,
    /// A patch of the task's checkout. A blank one, or null, is `no_prediction`.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required = true)]
    model_patch: Option<String>,
    /// Run the tests even if the same files were graded before.
    #[serde(default)]
    no_cache: bool,
    /// Run the tests that the fix has to mend first. If one fails, the others are not run, and `partial` is null.
    #[serde(default)]
    stop_early: bool,
}

/// Something in a patch that reaches for the test runner.
#[derive(Serialize, ToSchema)]
pub struct Flag {
    kind: &'static str,
    path: Option<String>,
}

/// The part of a grade that an agent may see.
#[derive(Serialize, ToSchema)]
pub struct Reward {
    instance_id: String,
    /// `resolved`, `unresolved`, `patch_failed`, `timeout`, `no_prediction` or `error`.
    verdict: &'static str,
    /// 1 or 0. It is null for `error`, which is the server's fault and must not be trained on.
    #[schema(required = true)]
    reward: Option<u8>,
    /// The share of the failing tests that now pass, times the share of the others that still do.
    #[schema(required = true)]
    partial: Option<f64>,
    flags: Vec<Flag>,
}

impl From<&swemill_task::Grade> for Reward {
    fn from(grade: &swemill_task::Grade) -> Self {
        Self {
            instance_id: grade.instance_id.to_string(),
            verdict: grade.verdict.name(),
            reward: grade.reward,
            partial: grade.partial,
            flags: grade
                .flags
                .iter()
                .map(|it| Flag { kind: it.kind.name(), path: it.path.clone() })
                .collect(),
        }
    }
}

/// It names hidden tests, so it is for the trainer.
#[derive(Serialize, ToSchema)]
pub struct Grade {
    #[serde(flatten)]
    reward: Reward,
    /// The listed tests that did not pass.
    failed: Vec<String>,
    /// Those that did not run.
    missing: Vec<String>,
    /// The held-out checks that did not pass.
    failed_checks: Vec<String>,
    /// The paths in which some or all of the patch's edits were undone.
    discarded: Vec<String>,
    detail: Option<String>,
    cached: bool,
    /// How long the tests took, with their build.
    seconds: Option<f64>,
    /// That of the task's held-out checks and decoys. It is 0 for a task with the label `old_checks`.
    checks_version: u32,
}

/// Grades a patch in a fresh sandbox
#[utoipa::path(post, path = "/v1/grade", tag = "grade", request_body = Prediction, responses((status = 200, description = "Any verdict", body = Grade)))]
pub async fn grade(
    State(server): App,
    Body(prediction): Body<Prediction>,
) -> Result<Json<Grade>, Fault> {
    let Prediction { instance_id, model_patch, no_cache, stop_early } = prediction;
    let task = server.read(move |gates| tasks::find(gates.workspace, &instance_id)).await?;
    // A client that goes away while it waits gives up its place.
    let (permits, own) = ((server.place()?, server.queue.turn().await?), server.clone());
    let grade = server
        .spawn(move |gates| {
            let (_permits, started) = (permits, Instant::now());
            let grade = gates.grade(
                &task,
                Submission::Patch(&model_patch.unwrap_or_default()),
                GradeOptions { no_cache, stops_early: stop_early },
            )?;
            own.count_grade(&grade, started);
            Ok(grade)
        })
        .await?;
    Ok(Json(Grade {
        reward: (&grade).into(),
        failed: grade.failed.into_iter().map(|it| it.0).collect(),
        missing: grade.missing.into_iter().map(|it| it.0).collect(),
        failed_checks: grade.failed_checks.into_iter().map(|it| it.0).collect(),
        discarded: grade.discarded,
        detail: grade.detail,
        cached: grade.cached,
        checks_version: grade.checks_version,
        seconds: grade.seconds,
    }))
}
