//! How baselines, funnels and audits are put for people.

use swemill_store::{Audits, Funnel};
use swemill_task::{Baseline, Mismatch, Rejected, Rejection, Route, Stage, TaskId, counted};

pub fn outcome_text(outcome: &Result<TaskId, Rejected>) -> String {
    match outcome {
        Ok(id) => id.to_string(),
        Err(Rejected { reason, detail, .. }) if detail.is_empty() => reason.to_string(),
        Err(Rejected { reason, detail, .. }) => {
            format!("{reason} ({:.200})", detail.lines().next().unwrap_or_default())
        }
    }
}

pub fn baseline_text(baseline: &Baseline) -> String {
    let passing = baseline.passing().count();
    let others = [
        (baseline.tests.len() - passing, "not passing"),
        (baseline.left_out.len(), "unstable or left out"),
        (baseline.broken.len(), "of its files or targets broken"),
    ];
    let others: String = others
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    let only = baseline.selection.only.as_ref();
    let cut = only.map_or(String::new(), |it| {
        format!(", from {} of a slow suite", counted(it.len(), "part"))
    });
    format!("{} in {:.1} s{others}{cut}", counted(passing, "stable passing test"), baseline.seconds)
}

/// Where real changes pass through several stages, it says how many are left after each.
pub fn funnel_text(funnel: &Funnel) -> String {
    let has_stages = funnel.rejected.keys().any(|it| it.stage() < Stage::Prepared);
    let mut text = format!("{:>7} candidates\n", funnel.candidates);
    for (stage, left) in &funnel.stages {
        for (reason, count) in funnel.rejected.iter().filter(|it| it.0.stage() == *stage) {
            text += &format!("{}\n", reason_line(*reason, *count));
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
    let which = match kind {
        Route::FailingTests => "all candidates that fail tests".to_owned(),
        _ => format!("candidates of the kind `{kind}`"),
    };
    format!("Mismatch at {detail}. It is repaired, and {which} run cold.")
}

pub fn reason_line(reason: Rejection, count: usize) -> String {
    format!("{count:>7}   {reason:<16} {}", reason.meaning())
}
