//! A dataset's card: its sources, licences, funnel and method.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use swemill_store::Funnel;
use swemill_task::{HiddenChecks, KEPT, Voice};

use crate::{Export, render};

/// A repository's own words, with nothing that Markdown or HTML would act on.
fn plain(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || ".,+-()/_'".contains(c);
    let words = text.split(|c| !is_safe(c)).filter(|it| !it.is_empty());
    format!("{:.100}", Vec::from_iter(words).join(" "))
}

/// The checks of some tasks, added up.
#[derive(Default, Serialize)]
struct Strength {
    tasks: usize,
    held_out: usize,
    decoys: usize,
    tried: usize,
    rejected: usize,
}

impl Strength {
    fn add(&mut self, checks: &HiddenChecks) {
        self.tasks += 1;
        self.held_out += checks.held_out();
        self.decoys += checks.decoys();
        self.tried += checks.near_misses.tried;
        self.rejected += checks.near_misses.rejected;
    }
}

impl Export<'_> {
    pub(crate) fn card(&self, digest: &str, filters: &[String]) -> Result<String> {
        let (mut splits, mut sources) =
            (BTreeMap::<String, usize>::new(), BTreeMap::<_, usize>::new());
        let (mut families, mut models) = (BTreeSet::new(), BTreeSet::new());
        let (mut strengths, mut kept, mut edited) = (BTreeMap::<_, Strength>::new(), 0, 0);
        self.each(|task, split| {
            strengths.entry(task.origin.family.clone()).or_default().add(&task.tests.checks);
            kept += usize::from(task.review.curation.labels().any(|it| it == KEPT));
            edited += usize::from(task.problem.source == Voice::User);
            let source = task.repository(&self.environment(task)?.repository);
            let own = self.environment(task)?.repository.name.clone();
            let revision = match task.is_of_past_commit() {
                true => "its history".to_owned(),
                false => plain(source.commit.or(source.version).unwrap_or("unknown")),
            };
            families.insert(task.origin.family.clone());
            let judges = task
                .review
                .judgement
                .iter()
                .flat_map(|it| &it.votes)
                .map(|it| (&it.model, "labelled tasks"));
            let writers = task.problem.written.iter().map(|it| (&it.model, "wrote statements"));
            let roles =
                task.origin.model.iter().map(|it| (it, "made bugs")).chain(writers).chain(judges);
            models.extend(roles.map(|(name, role)| format!("{} {role}", plain(name))));
            *sources
                .entry((own, revision, plain(source.license.unwrap_or("none declared"))))
                .or_default() += 1;
            *splits.entry(split.to_owned()).or_default() += 1;
            Ok(())
        })?;
        let mut funnel = Funnel::default();
        for environment in self
            .environments
            .iter()
            .filter(|it| sources.keys().any(|source| source.0 == it.repository.name))
        {
            self.workspace
                .database
                .decisions(&environment.id)?
                .into_values()
                .for_each(|it| funnel.count(it.err()));
        }
        for name in BTreeSet::from_iter(sources.keys().map(|it| &it.0)) {
            self.workspace
                .database
                .changes(Some(name))?
                .iter()
                .for_each(|it| funnel.count(it.rejection()));
        }
        let mut dropped = BTreeMap::<_, usize>::new();
        for id in self.workspace.database.dropped_task_ids()? {
            let task = self.workspace.database.task(&id)?;
            let name = &self.environment(&task)?.repository.name;
            let reason =
                task.review.curation.dropped().filter(|_| sources.keys().any(|it| it.0 == *name));
            reason.into_iter().for_each(|it| *dropped.entry(plain(it)).or_default() += 1);
        }
        let sources = sources.into_iter().map(|((name, revision, license), tasks)| {
            json!({ "name": name, "revision": revision, "license": license, "tasks": tasks })
        });
        let values = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "digest": digest,
            "families": families,
            "filters": Vec::from_iter(filters.iter().map(|it| plain(it))),
            "dropped": Vec::from_iter(dropped),
            "strengths": Vec::from_iter(strengths),
            "kept": kept,
            "edited": edited,
            "models": models,
            "splits": Vec::from_iter(splits),
            "sources": Vec::from_iter(sources),
            "candidates": funnel.candidates,
            "rejected": Vec::from_iter(funnel.rejected.iter().map(|(reason, count)| (reason, count, reason.meaning()))),
            "accepted": funnel.tasks,
        });
        render(include_str!("../templates/card.md.j2"), values)
    }
}
