//! `show` and `status`: reading the workspace.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use swemill_export::{DEFAULT_PREFIX, DEFAULT_SPLIT, Export};
use swemill_store::{Audits, Funnel, Workspace};
use swemill_task::{Baseline, Effort, Environment, Origin, Outcome, Rejection, TestId, counted};

use crate::models::usage_text;
use crate::output::{Output, day, note};
use crate::texts::{audit_text, baseline_text, funnel_text, outcome_text};

/// How many entries of a long list people are shown.
const SHOWN: usize = 10;

pub fn show(workspace: &Workspace, id: &str, output: Output) -> Result<()> {
    let (task, export) =
        (super::chosen::task(workspace, id)?, Export::new(workspace, Vec::new(), DEFAULT_PREFIX)?);
    let (row, log) = (export.row(&task, DEFAULT_SPLIT)?, workspace.log_file(task.id.as_str()));
    let mut value = serde_json::to_value(&row)?;
    value["environment"] = json!(task.environment);
    value["evidence"] = json!(task.proof.evidence);
    value["dropped"] = json!(task.review.curation.dropped());
    value["set_aside"] = json!(task.review.set_aside_for());
    output.print(&value, || {
        let Origin { family, strategy, path, line, entity, .. } = &task.origin;
        let change = task.detail.change().map_or(String::new(), |it| {
            let notes: String = it.notes.iter().map(|it| format!("\nNote: {it}")).collect();
            format!("\nChange: {} of {}; the statement is from the {}{notes}", it.name(), day(it.time), task.problem.source)
        });
        let effort = Effort::of(&task, &row.patch);
        let parts = task.detail.parts().iter().map(|it| format!("\nPart: {}, in {} at {}:{}", it.origin.strategy, it.origin.entity, it.origin.path, it.origin.line));
        let hollow = task.detail.hollow().into_iter().map(|it| format!("\nLacks: {} and {}", counted(it.functions, "function"), counted(it.helpers, "private helper")));
        let checks = &task.tests.checks;
        let (held_out, decoys) = (counted(checks.held_out(), "held-out check"), counted(checks.decoys(), "decoy"));
        let near = match checks.near_misses.tried {
            0 => "none could be made".to_owned(),
            tried => format!("{} of {tried} rejected; each is the fix with a small mistake", checks.near_misses.rejected),
        };
        let strength = format!("\nGuards: {held_out} and {decoys}\nNear misses: {near}");
        let difficulty = match effort.measured.attempts {
            0 => "not measured".to_owned(),
            all => format!("{} ({} of {} resolved)", effort.level(), effort.measured.resolved, counted(all, "attempt")),
        };
        let effort = format!("\nHorizon: {}; difficulty: {difficulty}", effort.horizon());
        let more: String = parts.chain(hollow).chain(task.detail.distance().map(|it| format!("\nDistance: {it}"))).chain([effort, strength]).collect();
        let labels = task.review.label_names();
        format!(
            "{}\n{}Origin: {family}, {strategy}, in {entity} at {path}:{line}{change}{more}\nLabels: {}\nLog: {}\n\
             FAIL_TO_PASS:{}\nPASS_TO_PASS: {}\n\n==== Statement\n{}\n==== Gold patch\n{}",
            task.id,
            String::from_iter([("Set aside", task.review.unsound_for()), ("Dropped", task.review.curation.dropped())].into_iter().filter_map(|(state, reason)| Some(format!("{state}: {}\n", reason?)))),
            if labels.is_empty() { "none".to_owned() } else { labels.join(", ") },
            log.display(),
            some_lines(task.tests.fail_to_pass.iter().map(TestId::to_string).collect()),
            counted(task.tests.pass_to_pass().count(), "test"),
            task.problem.statement,
            row.patch.trim_end(),
        )
    })
}

pub fn status(workspace: &Workspace, output: Output) -> Result<()> {
    let environments = workspace.database.environments()?;
    if environments.is_empty() {
        note("The workspace has no environment yet. Make one with `swemill run REPO`.");
    }
    for environment in &environments {
        let overview = Overview::new(workspace, environment)?;
        output.print(&overview, || {
            let funnels = overview
                .families
                .iter()
                .map(|(family, it)| format!("\n\n{family}:\n{}", funnel_text(it)));
            format!(
                "{}{}{}\n",
                overview.text(),
                String::from_iter(funnels),
                audit_text(&overview.audit)
            )
        })?;
    }
    let mut funnels = BTreeMap::<_, Funnel>::new();
    for it in workspace.database.changes(None)? {
        funnels.entry((it.repo.clone(), it.family.clone())).or_default().count(it.rejection());
    }
    for ((repo, family), funnel) in funnels {
        // With --json, each line is an environment, and `changes` has these.
        output.remark(&format!("{repo} ({family})\n{}\n", funnel_text(&funnel)))?;
    }
    if !output.json {
        usage(workspace, output)?;
    }
    let (all, in_use) =
        (workspace.database.task_ids(true)?.len(), workspace.database.task_ids(false)?.len());
    crate::notices::tell_of_old_checks(workspace)?;
    let dropped = workspace.database.dropped_task_ids()?.len();
    let more = if dropped > 0 { format!(", {dropped} dropped") } else { String::new() };
    let unsound = all.saturating_sub(in_use + dropped);
    output.remark(&format!("{} in use, {unsound} set aside{more}", counted(in_use, "task")))
}

pub fn usage(workspace: &Workspace, output: Output) -> Result<()> {
    for ((stage, model), usage) in workspace.database.usage()? {
        let mut row = serde_json::to_value(usage)?;
        (row["stage"], row["model"]) = (json!(stage), json!(model));
        output.print(&row, || format!("{model} for {stage}: {}", usage_text(&usage)))?;
    }
    Ok(())
}

pub fn changes(workspace: &Workspace, reasons: &[Rejection], output: Output) -> Result<()> {
    let all = workspace.database.changes(None)?;
    if all.is_empty() {
        note("The workspace has no real changes. `swemill run REPO --family history` takes some.");
    }
    for it in all
        .iter()
        .filter(|it| reasons.is_empty() || it.rejection().is_some_and(|it| reasons.contains(&it)))
    {
        let row = json!({
            "repo": it.repo, "family": it.family, "commit": it.commit, "pull_request": it.pull_request,
            "date": it.commit.as_ref().map(|_| day(it.time)), "instance_id": it.outcome.as_ref().ok(),
            "stage": it.rejection().map(Rejection::stage), "rejection": it.rejection(),
            "detail": it.outcome.as_ref().err().map(|it| &it.detail),
        });
        output.print(&row, || {
            let (commit, number) = (
                it.commit.as_deref().unwrap_or("-"),
                it.pull_request.map_or(String::new(), |it| format!("#{it}")),
            );
            format!(
                "{}  {}  {commit:<10.10} {number:<7} {}",
                it.repo,
                it.family,
                outcome_text(&it.outcome)
            )
        })?;
    }
    Ok(())
}

/// An environment, as `setup` and `status` show it.
#[derive(Serialize)]
pub struct Overview<'a> {
    repo: &'a str,
    environment: &'a str,
    commit: Option<&'a str>,
    /// Null for the host.
    base: Option<&'a str>,
    recipe: &'a swemill_task::Recipe,
    recipe_file: Option<String>,
    lock: &'a swemill_task::Lock,
    clock: swemill_task::Clock,
    passing: Vec<&'a TestId>,
    /// Each test that no task lists, with its outcome or the way in which it is unstable.
    left_out: BTreeMap<&'a TestId, &'static str>,
    broken: &'a BTreeSet<String>,
    /// Null unless the suite was too slow, and only these parts of it are run.
    parts: Option<&'a BTreeSet<String>>,
    #[serde(flatten)]
    funnel: Funnel,
    families: BTreeMap<String, Funnel>,
    audit: Audits,
    #[serde(skip)]
    baseline: &'a Baseline,
}

impl<'a> Overview<'a> {
    pub fn new(workspace: &Workspace, environment: &'a Environment) -> Result<Self> {
        let Environment { id, repository, recipe, baseline, lock, clock, detected, .. } =
            environment;
        let not_passing = baseline.tests.iter().filter(|(_, test)| test.outcome != Outcome::Passed);
        let unstable = baseline.left_out.iter().map(|(id, why)| (id, why.name()));
        let (families, mut funnel) = (workspace.database.funnels_by_family(id)?, Funnel::default());
        families.values().filter(|it| it.candidates > 0).for_each(|it| funnel.add(it));
        Ok(Self {
            repo: &repository.name,
            environment: id.as_str(),
            commit: repository.commit.as_deref(),
            base: environment.base.image.as_ref().map(|it| &*it.reference),
            recipe,
            recipe_file: detected
                .then(|| workspace.recipe_file(&repository.name).display().to_string()),
            lock,
            clock: *clock,
            passing: baseline.passing().map(|(id, _)| id).collect(),
            left_out: not_passing
                .map(|(id, test)| (id, test.outcome.name()))
                .chain(unstable)
                .collect(),
            broken: &baseline.broken,
            parts: baseline.selection.only.as_ref(),
            funnel,
            families,
            audit: workspace.database.audits(id)?,
            baseline,
        })
    }

    pub fn text(&self) -> String {
        let mut text = format!(
            "{} (environment {})\nBaseline: {}",
            self.repo,
            self.environment,
            baseline_text(self.baseline)
        );
        text.extend(self.base.map(|base| format!("\nBase: {base}")));
        text.extend(self.recipe_file.as_ref().map(|file| format!("\nRecipe: {file}")));
        let mut left_out: Vec<_> =
            self.left_out.iter().map(|(id, why)| format!("{why}: {id}")).collect();
        left_out.sort_by_key(|line| line.starts_with("skipped"));
        for (title, lines) in [
            ("Left out", left_out),
            ("Parts that are run", self.parts.into_iter().flatten().cloned().collect()),
            ("Does not load or build", self.broken.iter().cloned().collect()),
        ] {
            text.extend((!lines.is_empty()).then(|| format!("\n{title}:{}", some_lines(lines))));
        }
        text
    }
}

fn some_lines(lines: Vec<String>) -> String {
    let more = (lines.len() > SHOWN)
        .then(|| format!("and {} more, which --json lists", lines.len() - SHOWN));
    lines.into_iter().take(SHOWN).chain(more).map(|line| format!("\n  {line}")).collect()
}
