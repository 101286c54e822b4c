//! `judge --calibrate`: how well judges and rules agree with the labels that people gave.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use swemill_gate::pool;
use swemill_model::Models;
use swemill_pipeline::is_waiting;
use swemill_statement::judge::{Case, combined, judge};
use swemill_statement::labels_of_patches;
use swemill_store::Workspace;
use swemill_task::{Combine, Label, ModelStage, TaskId, counted, refuse};

use crate::cli::Judge;
use crate::models::with_models;
use crate::output::{Output, note};
use crate::table::{self, Row};

const ID: &str = "instance_id";

/// Something that people label.
struct Defect {
    name: &'static str,
    /// The first that a row has counts.
    columns: &'static [&'static str],
    by_rules: &'static [Label],
    by_judges: &'static [Label],
}

const DEFECTS: &[Defect] = &[
    Defect {
        name: "underspecified",
        columns: &["underspecified", "description_quality"],
        by_rules: &[Label::BehindUrl, Label::NeedsImage],
        by_judges: &[Label::Unclear],
    },
    Defect {
        name: "false_negative",
        columns: &["false_negative"],
        by_rules: &[Label::HiddenNames],
        by_judges: &[Label::NarrowTests, Label::HiddenNames],
    },
    Defect {
        name: "solution_leak",
        columns: &["solution_leak", "solution_in_description"],
        by_rules: &[Label::SolutionLeak],
        by_judges: &[Label::SolutionLeak],
    },
];

/// Scores of 2 and 3 are defects. The words are those of the Agentless labels.
fn is_defect(cell: &str, name: &str) -> Option<bool> {
    let cell = cell.trim().to_lowercase();
    match (cell.replace(',', ".").parse::<f64>(), &*cell) {
        (Ok(score), _) => (0.0..=3.0)
            .contains(&score)
            .then_some(score >= if name == "solution_leak" { 1.0 } else { 2.0 }),
        (_, "true" | "yes" | "not enough info" | "exact patch" | "complete steps in nl") => {
            Some(true)
        }
        (_, "false" | "no" | "info in nl" | "no solution" | "some steps in nl" | "misleading") => {
            Some(false)
        }
        (_, text) => text.ends_with("reproducible example").then_some(false),
    }
}

struct Labelled {
    case: Case,
    /// For each of [`DEFECTS`].
    truths: Vec<Option<bool>>,
    /// Those of a task of the workspace, which were made with the whole repository.
    by_rules: Option<BTreeSet<Label>>,
}

#[derive(Default, Serialize)]
struct Score {
    label: &'static str,
    by: String,
    rows: usize,
    /// How many people labelled so, how many were found so, and how many both.
    positives: usize,
    predicted: usize,
    correct: usize,
    precision: Option<f64>,
    recall: Option<f64>,
    f1: Option<f64>,
}

pub fn calibrate(root: &Path, path: &Path, options: &Judge, output: Output) -> Result<()> {
    let settings = options.models.settings(|it| it == ModelStage::Judge)?;
    let labelled = read(root, path, options)?;
    if settings.models.is_empty() {
        return compare(&labelled, None, output);
    }
    let workspace = Workspace::create(root)?;
    with_models(&options.models, &settings, &workspace.database, |models| {
        compare(&labelled, Some(models), output)
    })
}

fn read(root: &Path, path: &Path, options: &Judge) -> Result<Vec<Labelled>> {
    let id_of = |row: &Row| row.get(ID).map_or(String::new(), |it| it.trim().to_lowercase());
    let case_of = |row: &Row| {
        Some(Case {
            statement: row.get("problem_statement")?.clone(),
            patch: row.get("patch")?.clone(),
            test_patch: row.get("test_patch").cloned().unwrap_or_default(),
        })
    };
    let (rows, mut others) = (table::read(path, &[ID])?, BTreeMap::new());
    for file in &options.rows {
        others.extend(table::read(file, &[ID])?.into_iter().map(|it| (id_of(&it), it)));
    }
    let (workspace, mut labelled, mut seen) =
        (Workspace::open(root).ok(), Vec::new(), BTreeSet::new());
    for row in &rows {
        let (id, mut truths) = (TaskId(id_of(row)), Vec::new());
        if !seen.insert(id.clone()) {
            refuse!("{} has `{id}` twice", path.display());
        }
        for Defect { name, columns, .. } in DEFECTS {
            let cell =
                columns.iter().find_map(|it| row.get(*it)).filter(|it| !it.trim().is_empty());
            truths.push(cell.and_then(|it| is_defect(it, name)));
            if let (Some(cell), Some(None)) = (cell, truths.last()) {
                refuse!(
                    "{} has `{cell:.40}` as `{name}` of {id}. Give a score from 0 to 3, or true or false.",
                    path.display()
                );
            }
        }
        let task = workspace.as_ref().and_then(|it| Some((it, it.database.task(&id).ok()?)));
        if let Some(case) = case_of(row).or_else(|| case_of(others.get(&id.0)?)) {
            labelled.push(Labelled { case, truths, by_rules: None });
        } else if let Some((workspace, mut task)) = task {
            task.review.set_judgement(None);
            labelled.push(Labelled {
                case: swemill_pipeline::case_of(workspace, &id)?,
                truths,
                by_rules: Some(task.review.labels),
            });
        }
    }
    if labelled.is_empty() {
        refuse!(
            "no row of {} has a statement and a patch. Pass --rows with files that have them under the same `instance_id`.",
            path.display()
        );
    } else if labelled.iter().flat_map(|it| &it.truths).all(Option::is_none) {
        refuse!(
            "{} has no label under: {}",
            path.display(),
            Vec::from_iter(DEFECTS.iter().map(|it| it.name)).join(", ")
        );
    } else if labelled.len() < rows.len() {
        note(&format!(
            "{} of {} have a statement and a patch",
            labelled.len(),
            counted(rows.len(), "row")
        ));
    }
    Ok(labelled)
}

fn compare(labelled: &[Labelled], models: Option<&Models<'_>>, output: Output) -> Result<()> {
    // Who labels, with what they found.
    let label = |it: &Labelled| {
        let mut found = vec![(
            "rules".to_owned(),
            it.by_rules.clone().map_or_else(|| labels_of_patches(&it.case), Ok)?,
        )];
        let judgement =
            models.map(|models| judge(models, &it.case, Combine::Consensus)).transpose()?;
        let votes = judgement.filter(|it| !is_waiting(it)).map_or(Vec::new(), |it| it.votes);
        for (index, vote) in votes.iter().enumerate() {
            let is_again = votes[..index].iter().any(|it| it.model == vote.model);
            let name = if is_again {
                format!("{} ({})", vote.model, index + 1)
            } else {
                vote.model.clone()
            };
            found.push((name, combined(vec![vote.clone()], Combine::Consensus).labels));
        }
        found.extend(
            Combine::ALL
                .iter()
                .filter(|_| votes.len() > 1)
                .map(|it| (it.to_string(), combined(votes.clone(), *it).labels)),
        );
        Ok(found)
    };
    let mut scores = BTreeMap::<_, Score>::new();
    pool::in_order(labelled, models.map_or(1, |it| it.settings.jobs), label, |row, found| {
        for (index, (defect, truth)) in DEFECTS.iter().zip(&row.truths).enumerate() {
            let Some(truth) = *truth else { continue };
            for (who, (by, labels)) in found.iter().enumerate() {
                let is_found = if who == 0 { defect.by_rules } else { defect.by_judges }
                    .iter()
                    .any(|it| labels.contains(it));
                let score = scores.entry((index, who)).or_insert_with(|| Score {
                    label: defect.name,
                    by: by.clone(),
                    ..Score::default()
                });
                score.rows += 1;
                score.positives += usize::from(truth);
                score.predicted += usize::from(is_found);
                score.correct += usize::from(truth && is_found);
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if !output.json {
        output.remark(&format!(
            "{:<15} {:<24} {:>5} {:>9} {:>9} {:>6} {:>5}",
            "Label", "By", "Rows", "Positives", "Precision", "Recall", "F1"
        ))?;
    }
    for mut it in scores.into_values() {
        let share = |part: usize, whole: usize| (whole > 0).then(|| part as f64 / whole as f64);
        (it.precision, it.recall, it.f1) = (
            share(it.correct, it.predicted),
            share(it.correct, it.positives),
            share(2 * it.correct, it.predicted + it.positives),
        );
        let [precision, recall, f1] = [it.precision, it.recall, it.f1]
            .map(|it| it.map_or("-".to_owned(), |it| format!("{it:.2}")));
        output.print(&it, || {
            format!(
                "{:<15} {:<24} {:>5} {:>9} {precision:>9} {recall:>6} {f1:>5}",
                it.label, it.by, it.rows, it.positives
            )
        })?;
    }
    Ok(())
}
