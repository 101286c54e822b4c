//! `grade` and `verify` on a cluster.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use swemill_cluster::Failed;
use swemill_grader::Submission;
use swemill_store::Part;
use swemill_task::{Grade, Note, TaskId, Verdict, digest};

use super::coordinator::{Coordinator, base_of};
use super::order::{Checked, Duty, Request};
use crate::venue::{ClusterOptions, Resources};

/// What the pods have found, by [`Request::key`].
pub struct Remote<'a>(HashMap<String, Checked>, Coordinator<'a>);

impl<'w> Remote<'w> {
    /// Has the cluster do them all.
    pub fn ask<'a>(
        resources: Resources<'w>,
        options: &ClusterOptions,
        note: Note<'w>,
        checks: impl Iterator<Item = (&'a TaskId, Request)>,
    ) -> Result<Self> {
        let workspace = resources.workspace;
        workspace.check_writable()?;
        let mut groups = BTreeMap::<_, (f64, BTreeMap<_, _>)>::new();
        for (id, check) in checks {
            let task = workspace.database.task(id)?;
            let (seconds, group) = groups.entry(task.environment).or_default();
            // Verifying runs the unfixed tree three times, and most tasks share their gold runs.
            *seconds += (task.proof.grading_seconds + 0.2)
                * if check.submission().is_some() { 1.0 } else { 3.5 };
            group.insert((id, check.key(id)), check);
        }
        groups.keys().try_for_each(|it| base_of(&workspace.database.environment(it)?).map(drop))?;
        let purpose = digest(groups.values().flat_map(|it| it.1.keys().map(|it| &it.1)));
        let mut coordinator = Coordinator::open(resources, options, &purpose, note)?;
        let mut orders = Vec::new();
        let total = groups.values().map(|it| it.1.len()).sum();
        for (id, (seconds, group)) in groups {
            let image = coordinator.image_of(&workspace.database.environment(&id)?)?;
            let items =
                Vec::from_iter(group.into_iter().map(|((id, _), check)| (id.clone(), check)));
            for shard in items.chunks(coordinator.shard_size(seconds / items.len() as f64, total)) {
                let mut tasks = Vec::from_iter(shard.iter().map(|it| it.0.clone()));
                tasks.dedup();
                let input = coordinator.send(
                    &digest(tasks.iter().map(TaskId::as_str)),
                    Part::Environment(&id, &tasks),
                    |_, _| Ok(None),
                )?;
                orders.push(coordinator.order(
                    &input,
                    Duty::Checks { items: shard.to_vec() },
                    &image,
                )?);
            }
        }
        let mut found = HashMap::new();
        for end in coordinator.wait(&orders, "shard")?.into_iter().flatten() {
            match end {
                Ok(work) => {
                    let archive = coordinator.result(&work)?;
                    for line in archive.lines()? {
                        let (key, mut checked): (String, Checked) = line?;
                        if let Checked::Graded(grade) = &mut checked {
                            let log = grade
                                .log
                                .take()
                                .map(|it| archive.unload_log(&it, workspace))
                                .transpose()?;
                            grade.log = log.flatten().map(|it| it.display().to_string());
                        }
                        found.insert(key, checked);
                    }
                }
                Err(Failed { item, reason }) => {
                    let (id, check): (TaskId, Request) = serde_json::from_value(item)?;
                    found.insert(
                        check.key(&id),
                        Checked::Failed(format!("its pods kept failing: {reason}")),
                    );
                }
            }
        }
        Ok(Self(found, coordinator))
    }

    /// Until this is called, a repeat of the command finds the results in the store.
    pub fn finish(self) -> Result<()> {
        self.1.cluster.finish()
    }

    fn fault(checked: Option<&Checked>) -> String {
        if let Some(Checked::Failed(why)) = checked {
            why.clone()
        } else {
            "no pod has told of it".to_owned()
        }
    }

    pub fn grade(&self, task: &TaskId, submission: Submission<'_>) -> Grade {
        match self.0.get(&Request::grade(submission).key(task)) {
            Some(Checked::Graded(grade)) => (**grade).clone(),
            other => Grade::new(task, Verdict::Error, Some(Self::fault(other))),
        }
    }

    /// As [`swemill_gate::verify`] gives it.
    pub fn finding(&self, task: &TaskId) -> Result<Option<String>> {
        match self.0.get(&Request::Verify.key(task)) {
            Some(Checked::Verified(finding)) => Ok(finding.clone()),
            other => Err(anyhow!(Self::fault(other))),
        }
    }
}
