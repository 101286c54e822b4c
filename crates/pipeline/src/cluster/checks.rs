//! `grade` and `verify` on a cluster.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, anyhow};
use swemill_cluster::{Failed, Work};
use swemill_grader::Submission;
use swemill_task::{Grade, Note, Renewal, Task, TaskId, Verdict, digest};

use super::coordinator::{Coordinator, check_bases, take_log};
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

/// By task and [`Request::key`], so that a repeat gives the same orders.
type Requests = BTreeMap<(TaskId, String), Request>;

fn sorted<'a>(requests: impl Iterator<Item = (&'a TaskId, Request)>) -> Requests {
    requests.map(|(id, it)| ((id.clone(), it.key(id)), it)).collect()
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
        let requests = sorted(requests);
        check_bases(workspace, requests.keys().map(|it| &it.0))?;
        let purpose = digest(requests.keys().map(|(_, key)| key));
        let coordinator = Coordinator::open(resources, options, &purpose, note)?;
        let mut remote = Self { coordinator, found: HashMap::new(), stops_early };
        let lost = remote.carry_out(requests)?;
        remote.blame_patches(lost).map(|()| remote)
    }

    /// A patch has wrecked its pods itself if the gold patch then resolves in one.
    fn blame_patches(&mut self, mut lost: Vec<Lost>) -> Result<()> {
        lost.retain(|it| matches!(it.request, Request::Patch(_)));
        if lost.is_empty() {
            return Ok(());
        }
        let controls = lost.iter().map(|it| (&it.task, Request::Gold));
        self.carry_out(sorted(controls))?;
        for Lost { task, request, reason } in lost {
            if self.grade(&task, Submission::Gold).verdict == Verdict::Resolved {
                let detail = format!("the patch ends the pods that it runs in: {reason}");
                let grade = Grade::new(&task, Verdict::Unresolved, Some(detail));
                self.found.insert(request.key(&task), Checked::Graded(grade.into()));
            }
        }
        Ok(())
    }

    fn carry_out(&mut self, requests: Requests) -> Result<Vec<Lost>> {
        let stops_early = self.stops_early;
        let seconds = |task: &Task, request: &Request| {
            // Verifying runs the unfixed tree three times and the held-out checks twice. Most tasks share their gold runs.
            let runs = if request.submission().is_some() { 1.0 } else { 5.5 };
            runs * (task.proof.grading_seconds + 0.2)
        };
        let items = requests.into_iter().map(|((id, _), request)| (id, request));
        let orders = self
            .coordinator
            .order_for_tasks(items, seconds, |items| Duty::Checks { items, stops_early })?;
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

    fn take_in(&mut self, work: &Work) -> Result<()> {
        let workspace = self.coordinator.cluster.workspace;
        let archive = self.coordinator.result(work)?;
        for line in archive.lines()? {
            let (key, mut checked): (String, Checked) = line?;
            if let Checked::Graded(grade) = &mut checked {
                take_log(grade, &archive, workspace)?;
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
