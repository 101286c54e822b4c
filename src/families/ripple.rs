//! Makes tasks of changed contracts whose symptom shows in another module.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use swemill_families::graph::Graph;
use swemill_families::ripple::{Designer, Distances, candidates, is_named_by_tests};
use swemill_gate::{Gate, Step, pool};
use swemill_model::agent::Outcome;
use swemill_model::{Models, Permits};
use swemill_task::{Candidate, CandidateId, ModelStage, Rejected, Rejection, digest};

use super::tally::Tally;
use super::validator::{Measure, Validator};
use super::{Made, Quota};
use crate::cli::Run;

/// How many symbols a model is asked about for each task that is wanted, and its answers for one.
const ASKED: usize = 3;
const STEPS: usize = 6;

pub fn make(gate: &Gate<'_>, models: &Models<'_>, quota: Quota, options: &Run) -> Result<Made> {
    let (solved, blobs) = (&gate.testbed.solved, &gate.testbed.workspace.objects);
    let graph = Graph::new(solved, blobs, &gate.testbed.environment.recipe)?;
    let (all, mut tally) = (candidates(&graph, options.selection.seed), Tally::open(gate, quota)?);
    if all.is_empty() {
        return Ok(tally.made);
    }
    let distances = Distances::new(&graph, gate.sites.values(), solved, blobs)?;
    let validator = Validator::with_coverage(gate, options)?;

    // The fewer of the tests that reach an edit are its module's own, the likelier it is to be kept.
    let (mut ranked, mut from) = (Vec::new(), HashMap::new());
    for candidate in &all {
        let (path, at) = (&*candidate.origin.path, candidate.range.start);
        let distance = from.entry(graph.at(path, at)).or_insert_with(|| distances.from(path, at));
        let sites = match &validator.fast {
            Some(fast) => BTreeSet::from_iter(
                fast.coverage
                    .affected(path, &candidate.range)
                    .0
                    .iter()
                    .flat_map(|it| &it.tests)
                    .filter_map(|it| gate.sites.get(it)),
            ),
            None => gate.sites.values().collect(),
        };
        let near = sites.iter().filter(|it| distance(it) == 0).count();
        ranked.extend((near < sites.len()).then(|| {
            (
                (
                    near > 0 && is_named_by_tests(&graph, candidate),
                    (4 * near).div_ceil(sites.len()),
                ),
                candidate,
            )
        }));
    }
    ranked.sort_by_key(|it| it.0);
    let mut ranked = Vec::from_iter(ranked.into_iter().map(|it| it.1));
    let measure: Measure<'_> = &|candidate, failures| {
        distances.of_failures(&candidate.origin, candidate.range.start, failures)
    };

    if models.of(ModelStage::Ripple).is_some() {
        let (mut seen, mut asked, sandboxes) =
            (BTreeSet::new(), Vec::new(), Permits::new(options.jobs.count()));
        let symbols = ranked
            .iter()
            .filter_map(|it| Some((graph.at(&it.origin.path, it.range.start)?, *it)))
            .filter(|it| seen.insert(it.0));
        for (symbol, example) in
            symbols.take(quota.tasks.saturating_mul(ASKED).min(quota.candidates))
        {
            let designer = Designer { graph: &graph, symbol, tree: solved, blobs };
            let request = models.request(ModelStage::Ripple, designer.values())?;
            let mut blank = Candidate {
                id: CandidateId(digest([request.key()])[..16].to_owned()),
                ..example.clone()
            };
            (blank.origin.model, blank.origin.strategy) =
                (Some(request.model.name.clone()), "designed".to_owned());
            asked.push((designer, request, blank));
        }
        tally.extend(asked.iter().map(|it| it.2.id.clone()));
        let design = |at: &usize| {
            let (designer, request, blank) = &asked[*at];
            let mut act = |answer: &str| {
                let mut candidate = match designer.read(answer, &blank.id)? {
                    Ok(candidate) => candidate,
                    Err(rejected) if rejected.reason == Rejection::OutOfSteps => {
                        return Ok(Outcome::Again(rejected));
                    }
                    Err(rejected) => return Ok(Outcome::Again(told(rejected))),
                };
                candidate.origin.model.clone_from(&blank.origin.model);
                let _turn = sandboxes.take();
                Ok(validator
                    .take(&Step::cold(&candidate), Some(measure))?
                    .0
                    .map_or_else(|it| Outcome::Again(told(it)), Outcome::Done))
            };
            models.converse(request.clone(), gate.testbed.environment.id.as_str(), STEPS, &mut act)
        };
        while !tally.is_done() {
            let next = Vec::from_iter(tally.undecided().take(tally.lacking()));
            pool::in_order(&next, models.settings.jobs, design, |at, decision| {
                tally.decide(&asked[*at].2, decision, None)
            })?;
        }
    }
    ranked.truncate(tally.room());
    tally.extend(ranked.iter().map(|it| it.id.clone()));
    validator.decide(&ranked, &mut tally, Some(measure))?;
    Ok(tally.made)
}

fn told(Rejected { reason, detail }: Rejected) -> Rejected {
    reason.because(format!(
        "That will not do, since {}. {detail:.1500}\n\nThe file is as it was before.",
        reason.meaning()
    ))
}
