//! Makes tasks of several bugs at once.

use std::ops::ControlFlow;

use anyhow::Result;
use swemill_families::combine::{Combination, Hand, hands};
use swemill_families::graph::Graph;
use swemill_families::mutations;
use swemill_gate::{Describe, Gate, pool};
use swemill_task::{
    Blobs, Candidate, Family, Part, Rejection, Screening, Site, Task, unless_rejected,
};

use super::tally::Tally;
use super::validator::Validator;
use super::{Made, Quota};
use crate::cli::Run;

/// The most hands that are screened at once.
const AHEAD: usize = 30;
/// After this many in a row that give no proposal, the suite's tests are too few to tell bugs apart.
const BARREN: usize = 60;

pub fn make(gate: &Gate<'_>, quota: Quota, options: &Run) -> Result<Made> {
    let (testbed, seed) = (&gate.testbed, options.selection.seed);
    let (solved, blobs, recipe) =
        (&testbed.solved, &testbed.workspace.objects, &testbed.environment.recipe);
    let (graph, edits) = (
        Graph::new(solved, blobs, recipe)?,
        [made_by_models(gate)?, mutations(solved, blobs, recipe, seed)?].concat(),
    );
    let validator = Validator::with_coverage(gate, options)?;
    let mut hands =
        hands(&graph, &Vec::from_iter(edits.iter().filter(|it| validator.is_reached(it))), seed);
    let (mut tally, mut barren) = (Tally::open(gate, quota)?, 0);
    while tally.lacking().min(tally.room()) > 0 && barren < BARREN {
        let dealt =
            Vec::from_iter(hands.by_ref().take(
                (tally.lacking().min(tally.room()).min(AHEAD) + barren).min(BARREN - barren),
            ));
        if dealt.is_empty() {
            break;
        }
        let all = Vec::from_iter(dealt.iter().flat_map(|it| it.edits.iter().copied()));
        let (mut screenings, mut proposals) = (validator.screen(&all)?.into_iter(), Vec::new());
        let bugs = |hand: &Hand<'_>| Vec::from_iter(screenings.by_ref().take(hand.edits.len()));
        let screened = Vec::from_iter(dealt.iter().zip(dealt.iter().map(bugs)));
        pool::in_order(
            &screened,
            options.jobs.count(),
            |(hand, screenings)| propose(gate, hand, screenings),
            |_, proposal| {
                barren = if proposal.is_some() { 0 } else { barren + 1 };
                proposals.extend(proposal);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        proposals.truncate(tally.room());
        tally.extend(proposals.iter().map(|it| it.candidate.id.clone()));
        proposals.retain(|it| !tally.is_done() && !tally.is_decided(&it.candidate.id));
        let validate = |Combination { candidate, parts }: &Combination| {
            let describe: Describe<'_> = &|tree, failures, answer| {
                let shows = |part: &Part, site: &Site| {
                    part.witnesses
                        .iter()
                        .filter_map(|it| gate.sites.get(it))
                        .any(|it| (&it.path, &it.names) == (&site.path, &site.names))
                };
                let bugs = Vec::from_iter(parts.iter().map(|part| {
                    failures.iter().filter(|it| shows(part, &it.0)).cloned().collect()
                }));
                Ok(validator.writer.write_several(tree, &bugs, answer)?.map(Into::into))
            };
            let task = Task {
                parts: parts.clone(),
                ..unless_rejected!(gate.validate(candidate, describe)?)
            };
            Ok(match parts.iter().find(|it| it.witnesses.is_disjoint(&task.fail_to_pass)) {
                Some(part) => Err(Rejection::IdlePart.because(&part.origin.entity)),
                None => Ok(task),
            })
        };
        pool::in_order(&proposals, options.jobs.count(), validate, |it, decision| {
            tally.decide(&it.candidate, decision, None)
        })?;
    }

    Ok(tally.made)
}

/// Screening can miss a warning or a file that no longer loads, so each bug is run again as it is written.
fn propose(
    gate: &Gate<'_>,
    hand: &Hand<'_>,
    screenings: &[Screening],
) -> Result<Option<Combination>> {
    let mut bugs = Vec::from_iter(
        hand.edits.iter().zip(screenings).filter_map(|(edit, it)| Some((*edit, it.clone().ok()?))),
    );
    let tree = (&gate.testbed.solved, &gate.testbed.workspace.objects as &dyn Blobs);
    while let Some(mut proposal) =
        hand.combine(&bugs, &|id| gate.sites.get(id), gate.most_failures(), tree)?
    {
        for part in &mut proposal.parts {
            part.witnesses = gate.confirm(part)?;
        }
        let is_idle = |edit: &Candidate| {
            proposal.parts.iter().any(|it| {
                it.witnesses.is_empty()
                    && (&it.origin.path, &it.range, &it.replacement)
                        == (&edit.origin.path, &edit.range, &edit.replacement)
            })
        };
        if bugs.extract_if(.., |it| is_idle(it.0)).count() == 0 {
            return Ok(Some(proposal));
        }
    }
    Ok(None)
}

/// The edits of this environment's `modify` and `rewrite` tasks.
fn made_by_models(gate: &Gate<'_>) -> Result<Vec<Candidate>> {
    let (testbed, mut edits) = (&gate.testbed, Vec::new());
    let (database, blobs) = (&testbed.workspace.database, &testbed.workspace.objects);
    for (id, end) in database.decisions(&testbed.environment.id)? {
        let Some(task) = end.ok().map(|it| database.task(&it)).transpose()? else { continue };
        if matches!(task.origin.family, Family::Modify | Family::Rewrite)
            && task.set_aside.is_none()
        {
            let [old, new] = [&testbed.solved, &blobs.load(&task.tested)?]
                .map(|it| it.read(&task.origin.path, blobs));
            let (old, new) = (old?.unwrap_or_default(), new?.unwrap_or_default());
            let head = old.iter().zip(&*new).take_while(|(a, b)| a == b).count();
            let tail = old[head..]
                .iter()
                .rev()
                .zip(new[head..].iter().rev())
                .take_while(|(a, b)| a == b)
                .count();
            edits.push(Candidate {
                id,
                origin: task.origin,
                range: head..old.len() - tail,
                replacement: new[head..new.len() - tail].to_vec(),
                more: Vec::new(),
            });
        }
    }
    edits.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(edits)
}
