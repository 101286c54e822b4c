//! Makes tasks of the functions that a model alters or writes blind.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use anyhow::Result;
use swemill_families::functions::{Target, targets};
use swemill_gate::{Gate, pool};
use swemill_model::Models;
use swemill_task::{Candidate, CandidateId, Family, ModelStage, Rejection, digest};

use super::tally::Tally;
use super::validator::Validator;
use super::{Made, Quota};
use crate::cli::Run;

/// The most answers that are asked for before any is validated, as a multiple of `--model-jobs`.
const AHEAD: usize = 8;

pub fn make(
    gate: &Gate<'_>,
    models: &Models<'_>,
    (family, stage): (Family, ModelStage),
    quota: Quota,
    options: &Run,
) -> Result<Made> {
    let testbed = &gate.testbed;
    let mut targets = targets(
        family,
        &testbed.solved,
        &testbed.workspace.objects,
        &testbed.environment.recipe,
        options.selection.seed,
    )?;
    targets.truncate(quota.candidates);
    let request = |target: &Target| models.request(stage, target.values());
    for target in &mut targets {
        // Another model or another prompt gives another candidate.
        let request = request(target)?;
        target.candidate.id =
            CandidateId(digest([target.candidate.id.as_str(), &request.key()])[..16].to_owned());
        target.candidate.origin.model = Some(request.model.name.clone());
    }
    let mut tally = Tally::open(gate, quota)?;
    tally.extend(targets.iter().map(|it| it.candidate.id.clone()));
    if tally.is_done() {
        return Ok(tally.made);
    }
    let answered = vec![OnceLock::new(); targets.len()];
    let validator = Validator::with_coverage(gate, options)?;
    let ask = |at: &usize| {
        let target = &targets[*at];
        if !validator.is_reached(&target.candidate) {
            return Ok(Err(Rejection::NotReached.because("")));
        }
        Ok(models.ask(&request(target)?)?.and_then(|answer| target.read(&answer)))
    };
    while !tally.is_done() && models.halt().is_none() {
        // Each could become a task, so no answer is paid for that is not needed.
        let asked = Vec::from_iter(
            tally.undecided().take(tally.lacking().min(AHEAD * models.settings.jobs)),
        );
        let mut candidates = Vec::new();
        pool::in_order(&asked, models.settings.jobs, ask, |at, body| {
            let blank = &targets[*at].candidate;
            match body {
                Ok(replacement) => candidates
                    .push(answered[*at].get_or_init(|| Candidate { replacement, ..blank.clone() })),
                Err(rejected) => drop(tally.decide(blank, Err(rejected), None)?),
            }
            Ok(ControlFlow::Continue(()))
        })?;
        validator.decide(&candidates, &mut tally, None)?;
    }
    Ok(tally.made)
}
