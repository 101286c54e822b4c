//! `rollout` on a cluster: pods hold the episodes and grade them, and this command asks the model.

use std::time::Duration;

use anyhow::Result;
use swemill_cluster::Failed;
use swemill_model::{Delegation, Models};
use swemill_rollout::{Opening, stands};
use swemill_task::{Attempt, Rejected, Rejection, TaskId, digest};

use super::coordinator::{Coordinator, check_bases, take_log};
use super::order::{Attempted, Duty};
use crate::venue::{ClusterOptions, Resources};

/// About what an attempt takes, most of it for the model.
const SECONDS: f64 = 120.0;

pub struct ClusterRollouts<'a> {
    pub resources: Resources<'a>,
    pub options: &'a ClusterOptions,
    pub models: &'a Models<'a>,
    pub without_tools: bool,
    /// For one command.
    pub time: Duration,
}

impl ClusterRollouts<'_> {
    /// As [`crate::attempt_all`] does here.
    pub fn attempt_all(
        &self,
        ids: &[TaskId],
        count: usize,
        mut take: impl FnMut(Result<Attempt, Rejected>) -> Result<()>,
    ) -> Result<()> {
        let Self { resources, options, models, without_tools, time } = *self;
        let workspace = resources.workspace;
        check_bases(workspace, ids.iter())?;
        let mut lacking = Vec::new();
        for id in ids {
            let task = &workspace.database.task(id)?;
            let recipe = &workspace.database.environment(&task.environment)?.recipe;
            for number in 0..count {
                match (Opening { models, task, recipe, number, time }).stored(!without_tools)? {
                    Some(attempt) => take(Ok(attempt))?,
                    None => lacking.push((id.clone(), number)),
                }
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }

        let note = |text: &str| resources.note(text);
        // The pods of a killed command that asked for something else are to get no answers.
        let asked =
            serde_json::to_string(&(count, without_tools, time, Delegation::of(models.settings)))?;
        let purpose = digest(ids.iter().map(TaskId::as_str).chain([&*asked]));
        let mut coordinator = Coordinator::open(resources, options, &purpose, &note)?;
        coordinator.models = Some(models);
        let duty = |items| Duty::Attempts { items, without_tools, time };
        let orders = coordinator.order_for_tasks(lacking, |_, _| SECONDS, duty)?;
        for end in coordinator.wait(&orders, "shard")?.into_iter().flatten() {
            let archive = match end {
                Ok(work) => coordinator.result(&work)?,
                Err(Failed { item, reason }) => {
                    take(Err(Rejection::WorkerFailed.because(format!("{}: {reason}", item[0]))))?;
                    continue;
                }
            };
            for line in archive.lines::<Attempted>()? {
                let mut end = line?;
                if let Ok((attempt, turns)) = &mut end {
                    // A server that refuses tools gives attempts other ids than were looked for above.
                    match workspace.database.attempt(&attempt.id)?.filter(stands) {
                        Some(stored) => *attempt = stored,
                        None => {
                            take_log(&mut attempt.grade, &archive, workspace)?;
                            workspace.database.add_attempt(attempt, turns)?;
                        }
                    }
                }
                take(end.map(|it| it.0))?;
            }
        }
        coordinator.cluster.finish()
    }
}
