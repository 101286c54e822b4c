//! `grade` and `verify` on a cluster.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use swemill_cluster::{Failed, Work};
use swemill_grader::Submission;
use swemill_store::{Part, Workspace};
use swemill_task::{EnvironmentId, Grade, Note, Renewal, TaskId, Verdict, digest};

use super::coordinator::{Coordinator, base_of};
use super::order::{Checked, Duty, Request};
use crate::venue::{ClusterOptions, Resources};

pub struct Remote<'a> {
    coordinator: Coordinator<'a>,
    /// What the pods have found, by [`Request::key`].
    found: HashMap<String, Checked>,
    stops_early: bool,
}

/// A request whose pods kept failing when it had them alone.
struct Lost {
    task: TaskId,
    request: Request,
    reason: String,
}

/// The requests for one environment's tasks, and the time that they should take.
#[derive(Default)]
struct Group {
    seconds: f64,
    requests: BTreeMap<(TaskId, String), Request>,
}

type Groups = BTreeMap<EnvironmentId, Group>;

fn groups<'a>(
    workspace: &Workspace,
    requests: impl Iterator<Item = (&'a TaskId, Request)>,
) -> Result<Groups> {
    let mut groups = Groups::new();
    for (id, request) in requests {
        let task = workspace.database.task(id)?;
        let group = groups.entry(task.environment).or_default();
        // Verifying runs the unfixed tree three times and the held-out checks twice. Most tasks share their gold runs.
        let runs = if request.submission().is_some() { 1.0 } else { 5.5 };
        group.seconds += runs * (task.proof.grading_seconds + 0.2);
        group.requests.insert((id.clone(), request.key(id)), request);
    }
    Ok(groups)
}

impl<'w> Remote<'w> {
    /// Has the cluster do them all.
    pub fn ask<'a>(
        resources: Resources<'w>,
        options: &ClusterOptions,
        note: Note<'w>,
        stops_early: bool,
        requests: impl Iterator<Item = (&'a TaskId, Request)>,
    ) -> Result<Self> {
        let workspace = resources.workspace;
        workspace.check_writable()?;
        let groups = groups(workspace, requests)?;
        groups.keys().try_for_each(|it| base_of(&workspace.database.environment(it)?).map(drop))?;
        let purpose = digest(groups.values().flat_map(|it| it.requests.keys().map(|(_, key)| key)));
        let coordinator = Coordinator::open(resources, options, &purpose, note)?;
        let mut remote = Self { coordinator, found: HashMap::new(), stops_early };
        let lost = remote.carry_out(groups)?;
        remote.blame_patches(lost).map(|()| remote)
    }

    /// A patch has wrecked its pods itself if the gold patch then resolves in one.
    fn blame_patches(&mut self, mut lost: Vec<Lost>) -> Result<()> {
        lost.retain(|it| matches!(it.request, Request::Patch(_)));
        if lost.is_empty() {
            return Ok(());
        }
        let controls = lost.iter().map(|it| (&it.task, Request::Gold));
        self.carry_out(groups(self.coordinator.cluster.workspace, controls)?)?;
        for Lost { task, request, reason } in lost {
            if self.grade(&task, Submission::Gold).verdict == Verdict::Resolved {
                let detail = format!("the patch ends the pods that it runs in: {reason}");
                let grade = Grade::new(&task, Verdict::Unresolved, Some(detail));
                self.found.insert(request.key(&task), Checked::Graded(grade.into()));
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, groups: Groups) -> Result<Vec<Lost>> {
        let orders = self.orders(groups)?;
        let mut lost = Vec::new();
        for end in self.coordinator.wait(&orders, "shard")?.into_iter().flatten() {
            match end {
                Ok(work) => self.take_in(&work)?,
                Err(Failed { item, reason }) => {
                    let (task, request): (TaskId, Request) = serde_json::from_value(item)?;
                    let failed = Checked::Failed(format!("its pods kept failing: {reason}"));
                    self.found.insert(request.key(&task), failed);
                    lost.push(Lost { task, request, reason });
                }
            }
        }
        Ok(lost)
    }

    fn orders(&mut self, groups: Groups) -> Result<Vec<Work>> {
        let coordinator = &mut self.coordinator;
        let total = groups.values().map(|it| it.requests.len()).sum();
        let mut orders = Vec::new();
        for (id, Group { seconds, requests }) in groups {
            let image =
                coordinator.image_of(&coordinator.cluster.workspace.database.environment(&id)?)?;
            let items =
                Vec::from_iter(requests.into_iter().map(|((id, _), request)| (id, request)));
            for shard in items.chunks(coordinator.shard_size(seconds / items.len() as f64, total)) {
                let mut tasks = Vec::from_iter(shard.iter().map(|it| it.0.clone()));
                tasks.dedup();
                let name = digest(tasks.iter().map(TaskId::as_str));
                let input =
                    coordinator.send(&name, Part::Environment(&id, &tasks), |_, _| Ok(None))?;
                orders.push(coordinator.order(
                    &input,
                    Duty::Checks { items: shard.to_vec(), stops_early: self.stops_early },
                    &image,
                )?);
            }
        }
        Ok(orders)
    }

    fn take_in(&mut self, work: &Work) -> Result<()> {
        let workspace = self.coordinator.cluster.workspace;
        let archive = self.coordinator.result(work)?;
        for line in archive.lines()? {
            let (key, mut checked): (String, Checked) = line?;
            if let Checked::Graded(grade) = &mut checked {
                let log =
                    grade.log.take().map(|it| archive.unload_log(&it, workspace)).transpose()?;
                grade.log = log.flatten().map(|it| it.display().to_string());
            }
            self.found.insert(key, checked);
        }
        Ok(())
    }

    /// Until this is called, a repeat of the command finds the results in the store.
    pub fn finish(self) -> Result<()> {
        self.coordinator.cluster.finish()
    }

    fn fault(checked: Option<&Checked>) -> String {
        if let Some(Checked::Failed(why)) = checked {
            why.clone()
        } else {
            "no pod has told of it".to_owned()
        }
    }

    pub fn grade(&self, task: &TaskId, submission: Submission<'_>) -> Grade {
        match self.found.get(&Request::grade(submission).key(task)) {
            Some(Checked::Graded(grade)) => (**grade).clone(),
            other => Grade::new(task, Verdict::Error, Some(Self::fault(other))),
        }
    }

    /// As [`swemill_gate::verify`] gives it.
    pub fn finding(&self, task: &TaskId) -> Result<Result<Renewal, String>> {
        match self.found.get(&Request::Verify.key(task)) {
            Some(Checked::Verified(finding)) => Ok(finding.clone().map(|it| *it)),
            other => Err(anyhow!(Self::fault(other))),
        }
    }
}
