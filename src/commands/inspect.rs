//! `list`, `show` and `status`: reading the workspace.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use swemill_export::{DEFAULT_PREFIX, DEFAULT_SPLIT, Export};
use swemill_store::{Audits, Funnel, Workspace};
use swemill_task::{
    Baseline, Effort, Environment, Mismatch, Origin, Outcome, Rejected, Rejection, Stage, Task,
    TaskId, TestId,
};

use crate::models::usage_text;
use crate::output::{Output, counted, day, note};

/// How many entries of a long list people are shown.
const SHOWN: usize = 10;

pub fn list(workspace: &Workspace, with_set_aside: bool, output: Output) -> Result<()> {
    for id in workspace.database.task_ids(with_set_aside)? {
        let Task { origin, fail_to_pass, labels, set_aside, confirmed, .. } =
            workspace.database.task(&id)?;
        let Origin { family, strategy, path, line, entity, .. } = &origin;
        let row = json!({
            "instance_id": id, "family": family, "strategy": strategy, "path": path, "line": line, "entity": entity,
            "failing_tests": fail_to_pass.len(), "confirmed": confirmed, "labels": labels, "set_aside": set_aside,
        });
        let remarks = labels
            .iter()
            .map(|label| label.to_string())
            .chain(set_aside.as_ref().map(|_| "set aside".to_owned()));
        let remarks: String = remarks.map(|remark| format!("  [{remark}]")).collect();
        output.print(&row, || {
            format!(
                "{id}  {strategy:<24} {:>4} failing  {path}:{line}{remarks}",
                fail_to_pass.len()
            )
        })?;
    }
    Ok(())
}

pub fn show(workspace: &Workspace, id: &str, output: Output) -> Result<()> {
    let (task, export) =
        (super::task(workspace, id)?, Export::new(workspace, Vec::new(), DEFAULT_PREFIX)?);
    let (row, log) = (export.row(&task, DEFAULT_SPLIT)?, workspace.log_file(task.id.as_str()));
    let mut value = serde_json::to_value(&row)?;
    value["environment"] = json!(task.environment);
    value["evidence"] = json!(task.evidence);
    value["set_aside"] = json!(task.set_aside);
    output.print(&value, || {
        let Origin { family, strategy, path, line, entity, .. } = &task.origin;
        let change = task.change.as_ref().map_or(String::new(), |it| {
            let notes: String = it.notes.iter().map(|it| format!("\nNote: {it}")).collect();
            format!("\nChange: {} of {}; the statement is from the {}{notes}", it.name(), day(it.time), task.statement_source)
        });
        let effort = Effort::of(&task, &row.patch);
        let parts = task.parts.iter().map(|it| format!("\nPart: {}, in {} at {}:{}", it.origin.strategy, it.origin.entity, it.origin.path, it.origin.line));
        let hollow = task.hollow.iter().map(|it| format!("\nLacks: {} and {}\nTest strength: {} of {} caught", counted(it.functions, "function"), counted(it.helpers, "private helper"), it.caught, counted(it.mutants, "mutant")));
        let effort = format!("\nHorizon: {}; difficulty: {} ({})", effort.horizon(), effort.level(), effort.score());
        let more: String = parts.chain(hollow).chain(task.distance.map(|it| format!("\nDistance: {it}"))).chain([effort]).collect();
        let labels: Vec<_> = task.labels.iter().map(|label| label.name()).collect();
        format!(
            "{}\n{}Origin: {family}, {strategy}, in {entity} at {path}:{line}{change}{more}\nLabels: {}\nLog: {}\n\
             FAIL_TO_PASS:{}\nPASS_TO_PASS: {}\n\n==== Statement\n{}\n==== Gold patch\n{}",
            task.id,
            task.set_aside.as_ref().map_or(String::new(), |reason| format!("Set aside: {reason}\n")),
            if labels.is_empty() { "none".to_owned() } else { labels.join(", ") },
            log.display(),
            some_lines(task.fail_to_pass.iter().map(TestId::to_string).collect()),
            counted(task.pass_to_pass().count(), "test"),
            task.statement,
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
            let funnel = (overview.funnel.candidates > 0)
                .then(|| format!("\n{}", funnel_text(&overview.funnel)));
            format!(
                "{}{}{}\n",
                overview.text(),
                funnel.unwrap_or_default(),
                audit_text(&overview.audit)
            )
        })?;
    }
    let mut funnels = BTreeMap::<_, Funnel>::new();
    for it in workspace.database.changes(None)? {
        funnels.entry((it.repo.clone(), it.family)).or_default().count(it.rejection());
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
    output.remark(&format!("{} in use, {} set aside", counted(in_use, "task"), all - in_use))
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

pub fn outcome_text(outcome: &Result<TaskId, Rejected>) -> String {
    match outcome {
        Ok(id) => id.to_string(),
        Err(Rejected { reason, detail }) if detail.is_empty() => reason.to_string(),
        Err(Rejected { reason, detail }) => {
            format!("{reason} ({:.200})", detail.lines().next().unwrap_or_default())
        }
    }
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
    #[serde(flatten)]
    funnel: Funnel,
    audit: Audits,
    #[serde(skip)]
    baseline: &'a Baseline,
}

impl<'a> Overview<'a> {
    pub fn new(workspace: &Workspace, environment: &'a Environment) -> Result<Self> {
        let Environment { id, repository, recipe, baseline, lock, clock, detected, .. } =
            environment;
        let mut funnel = Funnel::default();
        workspace.database.decisions(id)?.into_values().for_each(|it| funnel.count(it.err()));
        let not_passing = baseline.tests.iter().filter(|(_, test)| test.outcome != Outcome::Passed);
        let unstable = baseline.left_out.iter().map(|(id, why)| (id, why.name()));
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
            funnel,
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
            ("Does not load or build", self.broken.iter().cloned().collect()),
        ] {
            text.extend((!lines.is_empty()).then(|| format!("\n{title}:{}", some_lines(lines))));
        }
        text
    }
}

pub fn baseline_text(baseline: &Baseline) -> String {
    let passing = baseline.passing().count();
    let others = [
        (baseline.tests.len() - passing, "not passing"),
        (baseline.left_out.len(), "unstable"),
        (baseline.broken.len(), "of its files or targets broken"),
    ];
    let others: String = others
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    format!("{} in {:.1} s{others}", counted(passing, "stable passing test"), baseline.seconds)
}

/// Where real changes pass through several stages, it says how many are left after each.
pub fn funnel_text(funnel: &Funnel) -> String {
    let has_stages = funnel.rejected.keys().any(|it| it.stage() < Stage::Prepared);
    let mut text = format!("{:>7} candidates\n", funnel.candidates);
    for (stage, left) in &funnel.stages {
        for (reason, count) in funnel.rejected.iter().filter(|it| it.0.stage() == *stage) {
            text += &format!("{count:>7}   {reason:<16} {}\n", reason.meaning());
        }
        text.extend(
            (has_stages && *stage != Stage::Stated).then(|| format!("{left:>7} {stage}\n")),
        );
    }
    text + &format!("{:>7} tasks", funnel.tasks)
}

/// Empty, or lines that follow the funnel.
pub fn audit_text(audits: &Audits) -> String {
    let Audits { fast, audited, mismatches, .. } = audits;
    let agreed = audited.saturating_sub(mismatches.len());
    let total = format!(
        "\n\nAudit: {audited} of {} run again cold and whole; {agreed} agreed",
        counted(*fast, "fast result")
    );
    let mismatches = mismatches.iter().map(|it| format!("\n{}", mismatch_text(it)));
    (*fast > 0).then_some(total).into_iter().chain(mismatches).collect()
}

pub fn mismatch_text(Mismatch { kind, detail, .. }: &Mismatch) -> String {
    format!("Mismatch at {detail}. It is repaired, and candidates of the kind `{kind}` run cold.")
}

fn some_lines(lines: Vec<String>) -> String {
    let more = (lines.len() > SHOWN)
        .then(|| format!("and {} more, which --json lists", lines.len() - SHOWN));
    lines.into_iter().take(SHOWN).chain(more).map(|line| format!("\n  {line}")).collect()
}
