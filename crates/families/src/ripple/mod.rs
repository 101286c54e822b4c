//! The `ripple` family: a contract that other modules rely on is changed, and the symptom shows there.

mod agent;
mod contracts;
mod distance;
mod edits;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use swemill_gate::{Context, Fast, Phase, Proposal};
use swemill_model::agent::Outcome;
use swemill_model::{Models, Request};
use swemill_task::{
    CandidateId, Detail, Difficulty, Gated, ModelStage, Mutant, Rejected, Rejection, Stop, Task,
    digest,
};

use self::agent::Designer;
use self::distance::Distances;
use self::edits::{candidates, is_named_by_tests};
use crate::bugs;
use crate::candidate::{Candidate, Cost, Subject, Submit};
use crate::family::{Decisions, Family};
use crate::graph::Graph;
use crate::inputs::{Inputs, Registration};

/// How many symbols a model is asked about for each task that is wanted, and its answers for one.
const ASKED: usize = 3;
const STEPS: usize = 6;

pub static RIPPLE: Registration = Registration::new(edits::NAME, 15, open)
    .mostly(&[Difficulty::Medium, Difficulty::Hard])
    .with_preview(|tree, blobs, recipe, seed| {
        Ok(candidates(&Graph::new(tree, blobs, recipe)?, seed))
    });

struct Ripple<'a> {
    context: &'a Context<'a>,
    models: &'a Models<'a>,
    distances: Distances<'a>,
    /// They come first in the order.
    designs: Vec<Design<'a>>,
    edits: Vec<Mutant>,
}

/// A symbol whose contract a model is asked to change.
struct Design<'a> {
    symbol: usize,
    request: Request<'a>,
    /// It stands for the edit in the records.
    blank: Mutant,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?;
    let context = base.context();
    let Context { solved, workspace, environment, sites, .. } = context;
    let graph = Graph::new(solved, &workspace.objects, &environment.recipe)?;
    let edits = candidates(&graph, inputs.options.seed);
    let mut ripple = Ripple {
        context,
        models: inputs.job.models,
        distances: Distances::new(graph, sites.values(), solved, &workspace.objects)?,
        designs: Vec::new(),
        edits: Vec::new(),
    };
    if !edits.is_empty() {
        ripple.edits = ripple.ranked(&edits, base.fast()?);
    }
    if ripple.models.of(ModelStage::Ripple).is_some() {
        ripple.designs = ripple.designs(inputs.quota.tasks.saturating_mul(ASKED))?;
    }
    Ok(Box::new(ripple))
}

impl Family for Ripple<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        let this = &*self;
        let designs = this.designs.iter().map(|design| {
            let Design { blank, .. } = design;
            let offer = move |submit: Submit<'_>| this.converse(design, submit);
            Candidate {
                cost: Cost::Conversation,
                ..Candidate::new(blank.id.clone(), Subject::of(blank), offer)
            }
        });
        let edits =
            this.edits.iter().map(|edit| Candidate::edit(edit, move || this.proposal(edit)));
        Ok(designs.chain(edits).skip(decided.position()).take(most).collect())
    }
}

impl<'a> Ripple<'a> {
    /// The fewer of the tests that reach an edit are its module's own, the likelier it is to be kept.
    fn ranked(&self, edits: &[Mutant], fast: Option<&Fast<'_>>) -> Vec<Mutant> {
        let all_sites = &self.context.sites;
        let graph = &self.distances.graph;
        let mut ranked = Vec::new();
        let mut by_symbol = HashMap::new();
        for edit in edits {
            let Mutant { origin, range, .. } = edit;
            let distance = by_symbol
                .entry(graph.at(&origin.path, range.start))
                .or_insert_with(|| self.distances.from(&origin.path, range.start));
            let sites = match fast {
                Some(fast) => {
                    let (groups, _) = fast.coverage.affected(&origin.path, range);
                    let tests = groups.iter().flat_map(|group| &group.tests);
                    BTreeSet::from_iter(tests.filter_map(|id| all_sites.get(id)))
                }
                None => all_sites.values().collect(),
            };
            let near = sites.iter().filter(|site| distance(site) == 0).count();
            if near < sites.len() {
                let is_named = near > 0 && is_named_by_tests(graph, edit);
                ranked.push(((is_named, (4 * near).div_ceil(sites.len())), edit));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, edit)| edit.clone()).collect()
    }

    fn designs(&self, most: usize) -> Result<Vec<Design<'a>>> {
        let mut seen = BTreeSet::new();
        let placed = self.edits.iter().filter_map(|edit| {
            Some((self.distances.graph.at(&edit.origin.path, edit.range.start)?, edit))
        });
        let mut designs = Vec::new();
        for (symbol, example) in placed.filter(|(symbol, _)| seen.insert(*symbol)).take(most) {
            let request =
                self.models.request(ModelStage::Ripple, self.designer(symbol).values())?;
            let id = CandidateId(digest([request.key()])[..16].to_owned());
            let mut blank = Mutant { id, ..example.clone() };
            blank.origin.model = Some(request.model.name.clone());
            blank.origin.strategy = "designed".to_owned();
            designs.push(Design { symbol, request, blank });
        }
        Ok(designs)
    }

    fn designer(&self, symbol: usize) -> Designer<'_> {
        let Context { solved, workspace, .. } = self.context;
        Designer { graph: &self.distances.graph, symbol, tree: solved, blobs: &workspace.objects }
    }

    fn proposal<'s>(&'s self, edit: &'s Mutant) -> Proposal<'s> {
        let is_far = Phase::Symptoms.check(|draft, _| {
            let distance =
                self.distances.of_failures(&edit.origin, edit.range.start, &draft.failures())?;
            draft.detail = Detail::Distance(distance);
            Ok(())
        });
        bugs::proposal(self.context, edit).with_check(is_far)
    }

    /// The model is told why the gate rejects an edit, and tries again.
    fn converse(&self, design: &Design<'_>, submit: Submit<'_>) -> Gated<Task> {
        let designer = self.designer(design.symbol);
        let mut act = |answer: &str| {
            let mut edit = match designer.read(answer, &design.blank.id)? {
                Ok(edit) => edit,
                Err(it) if it.reason == Rejection::OutOfSteps => return Ok(Outcome::Again(it)),
                Err(it) => return Ok(Outcome::Again(told(it))),
            };
            edit.origin.model.clone_from(&design.blank.origin.model);
            let decision = Stop::split(submit(self.proposal(&edit)))?;
            Ok(decision.map_or_else(|it| Outcome::Again(told(it)), Outcome::Done))
        };
        let scope = self.context.environment.id.as_str();
        Ok(self.models.converse(design.request.clone(), scope, STEPS, &mut act)??)
    }
}

fn told(Rejected { reason, detail, .. }: Rejected) -> Rejected {
    reason.because(format!(
        "That will not do, since {}. {detail:.1500}\n\nThe file is as it was before.",
        reason.meaning()
    ))
}
