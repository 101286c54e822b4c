//! The families `modify` and `rewrite`: a model alters one function's body, or writes it blind.

mod targets;

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::pool;
use swemill_model::Models;
use swemill_task::{
    Blobs, CandidateId, ModelStage, Mutant, Recipe, Rejected, Rejection, Tree, digest,
};

use self::targets::{Request, Target, targets};
use crate::bugs;
use crate::candidate::{Candidate, Offer, Subject};
use crate::family::{Decisions, Family};
use crate::inputs::{Base, Inputs, Registration};

/// The most answers that are asked for before any is proved, as a multiple of `--model-jobs`.
const AHEAD: usize = 8;

pub static MODIFY: Registration = Registration::new(Request::Modify.name(), 5, |it| {
    open(it, Request::Modify, ModelStage::Modify)
})
.with_model(ModelStage::Modify)
.with_preview(|tree, blobs, recipe, seed| stubs(Request::Modify, tree, blobs, recipe, seed));

pub static REWRITE: Registration = Registration::new(Request::Rewrite.name(), 5, |it| {
    open(it, Request::Rewrite, ModelStage::Rewrite)
})
.with_model(ModelStage::Rewrite)
.with_preview(|tree, blobs, recipe, seed| stubs(Request::Rewrite, tree, blobs, recipe, seed));

/// A stub stands for each body that a model has yet to write.
fn stubs(
    request: Request,
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
    seed: u64,
) -> Result<Vec<Mutant>> {
    Ok(targets(request, tree, blobs, recipe, seed)?.into_iter().map(|it| it.candidate).collect())
}

struct Functions<'a> {
    base: &'a dyn Base,
    models: &'a Models<'a>,
    stage: ModelStage,
    targets: Vec<Target>,
    /// By position in `targets`.
    answers: HashMap<usize, Result<Mutant, Rejected>>,
}

fn open(inputs: Inputs<'_>, request: Request, stage: ModelStage) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?;
    let context = base.context();
    let models = inputs.job.models;
    let recipe = &context.environment.recipe;
    let mut targets =
        targets(request, &context.solved, &context.workspace.objects, recipe, inputs.options.seed)?;
    targets.truncate(inputs.quota.candidates);
    for target in &mut targets {
        // Another model or another prompt gives another candidate.
        let asked = models.request(stage, target.values())?;
        let blank = &mut target.candidate;
        blank.id = CandidateId(digest([blank.id.as_str(), &asked.key()])[..16].to_owned());
        blank.origin.model = Some(asked.model.name.clone());
    }
    Ok(Box::new(Functions { base, models, stage, targets, answers: HashMap::new() }))
}

impl Family for Functions<'_> {
    fn propose(&mut self, decided: &dyn Decisions, _: usize) -> Result<Vec<Candidate<'_>>> {
        let start = decided.position();
        let is_open = |at: &usize| !decided.is_decided(&self.targets[*at].candidate.id);
        let open = Vec::from_iter((start..self.targets.len()).filter(is_open));
        // Earlier decisions are counted first, and each answer could become a task. So no answer is
        // paid for that is not needed.
        let mut end = open.first().copied().unwrap_or(self.targets.len());
        if end == start && self.models.halt().is_none() {
            let count = decided.lacking().min(AHEAD * self.models.settings.jobs).min(open.len());
            self.ask(&open[..count])?;
            end = open[..count].last().map_or(end, |last| last + 1);
        }
        let candidate = |at: usize| {
            let blank = &self.targets[at].candidate;
            match self.answers.get(&at) {
                Some(Ok(mutant)) => bugs::candidate(self.base.context(), mutant),
                Some(Err(rejected)) => Candidate::with(
                    blank.id.clone(),
                    Subject::of(blank),
                    Offer::Rejected(rejected.clone()),
                ),
                None => bugs::candidate(self.base.context(), blank),
            }
        };
        Ok((start..end).map(candidate).collect())
    }
}

impl Functions<'_> {
    fn ask(&mut self, positions: &[usize]) -> Result<()> {
        let Self { base, models, stage, targets, answers, .. } = self;
        let new = Vec::from_iter(positions.iter().copied().filter(|at| !answers.contains_key(at)));
        let fast = if new.is_empty() { None } else { base.fast()? };
        let ask = |at: &usize| {
            let target = &targets[*at];
            if fast.is_some_and(|fast| !fast.is_reached(&target.candidate)) {
                return Ok(Err(Rejection::NotReached.because("")));
            }
            let answer = models.ask(&models.request(*stage, target.values())?)?;
            let body = answer.and_then(|answer| target.read(&answer));
            Ok(body.map(|replacement| Mutant { replacement, ..target.candidate.clone() }))
        };
        pool::in_order(&new, models.settings.jobs, ask, |at, answer| {
            answers.insert(*at, answer);
            Ok(ControlFlow::Continue(()))
        })
    }
}
