//! The `combine` family: several bugs of one file, one module or one call path at once.

mod groups;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::{Changes, Context, Proposal, Screener, pool};
use swemill_syntax::Hunk;
use swemill_task::{Activity, Detail, Difficulty, Events, Mutant, Part, Rejected, Screening, Stop};

use self::groups::{Combination, MutantGroup, groups};
use crate::candidate::{Candidate, Subject};
use crate::family::{Decisions, Family};
use crate::functions::{MODIFY, REWRITE};
use crate::graph::Graph;
use crate::inputs::{Inputs, Registration};
use crate::mutate::mutations;

/// The most groups that are screened at once.
const AHEAD: usize = 30;
/// After this many in a row that give no proposal, the suite's tests are too few to tell bugs apart.
const BARREN: usize = 60;
/// The most edits that are compiled into one build.
const BATCH: usize = 500;
/// How often a proposal is made anew without a bug for which the gate has rejected it.
const REVISIONS: usize = 2;

pub static COMBINE: Registration = Registration::new(groups::NAME, 2, open)
    .in_one_piece()
    .mostly(&[Difficulty::Medium, Difficulty::Hard]);

struct Combine<'a> {
    screener: Screener<'a>,
    jobs: usize,
    events: Events<'a>,
    /// Those that have yet to be screened.
    groups: VecDeque<MutantGroup>,
    /// How many of the latest groups have given nothing.
    barren: usize,
    found: Vec<Found>,
}

/// A group that has bugs that go together.
struct Found {
    group: MutantGroup,
    screenings: Vec<Screening>,
    first: Combination,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let context = inputs.base()?.context();
    let fast = inputs.base()?.fast()?;
    let Context { solved, workspace, environment, .. } = context;
    let seed = inputs.options.seed;
    let graph = Graph::new(solved, &workspace.objects, &environment.recipe)?;
    let by_rules = mutations(solved, &workspace.objects, &environment.recipe, seed)?;
    let edits = [made_by_models(context)?, by_rules].concat();
    let is_reached = |edit: &&Mutant| fast.is_none_or(|fast| fast.is_reached(edit));
    Ok(Box::new(Combine {
        screener: Screener { context, fast },
        jobs: inputs.jobs,
        events: inputs.job.events,
        groups: groups(&graph, &Vec::from_iter(edits.iter().filter(is_reached)), seed).collect(),
        barren: 0,
        found: Vec::new(),
    }))
}

impl Family for Combine<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        while self.found.len() <= decided.position()
            && self.barren < BARREN
            && !self.groups.is_empty()
        {
            let wanted = decided.lacking().min(most).min(AHEAD);
            let count = (wanted + self.barren).min(BARREN - self.barren).min(self.groups.len());
            let groups = Vec::from_iter(self.groups.drain(..count));
            for found in self.combinations(groups)? {
                self.barren = if found.is_some() { 0 } else { self.barren + 1 };
                self.found.extend(found);
            }
        }
        Ok(self.found.iter().skip(decided.position()).map(|it| self.candidate(it)).collect())
    }
}

impl Combine<'_> {
    fn candidate<'s>(&'s self, Found { group, screenings, first }: &'s Found) -> Candidate<'s> {
        let subject = Subject::Code(Cow::Borrowed(&first.origin));
        Candidate::new(first.id.clone(), subject, move |submit| {
            let propose = |Combination { origin, tree, parts, .. }: &Combination| {
                let changes = Changes::Files(tree.clone());
                let proposal = Proposal::new(self.screener.context, origin.clone(), changes);
                submit(Proposal { detail: Detail::Parts(parts.clone()), ..proposal })
            };
            let (mut screenings, mut parts) = (screenings.clone(), first.parts.clone());
            let mut outcome = propose(first);
            for _ in 0..REVISIONS {
                let Err(Stop::Rejected(Rejected { reason, part: Some(at), .. })) = outcome else {
                    break;
                };
                // Other bugs of that function would mostly fail the same tests.
                for (Mutant { origin, .. }, screening) in group.edits.iter().zip(&mut screenings) {
                    let is_beside = |it: &Part| {
                        (&it.origin.path, &it.origin.entity) == (&origin.path, &origin.entity)
                    };
                    if parts.get(at).is_some_and(is_beside) {
                        *screening = Err(reason);
                    }
                }
                let Some(revised) = self.combine(group, &screenings)? else { break };
                outcome = propose(&revised);
                parts = revised.parts;
            }
            outcome
        })
    }

    /// One for each group, if it has bugs that go together.
    fn combinations(&self, groups: Vec<MutantGroup>) -> Result<Vec<Option<Found>>> {
        let edits = Vec::from_iter(groups.iter().flat_map(|group| &group.edits));
        let mut screenings = self.screen(&edits)?.into_iter();
        let with_own = |group: MutantGroup| {
            let own = Vec::from_iter(screenings.by_ref().take(group.edits.len()));
            (group, own)
        };
        let screened = Vec::from_iter(groups.into_iter().map(with_own));
        let mut combinations = Vec::new();
        let combine = |(group, screenings): &(_, Vec<_>)| self.combine(group, screenings);
        pool::in_order(&screened, self.jobs, combine, |_, combination| {
            combinations.push(combination);
            Ok(ControlFlow::Continue(()))
        })?;
        let found = |((group, screenings), first): (_, Option<_>)| {
            Some(Found { group, screenings, first: first? })
        };
        Ok(screened.into_iter().zip(combinations).map(found).collect())
    }

    fn screen(&self, edits: &[&Mutant]) -> Result<Vec<Screening>> {
        if let Some(fast) = self.screener.fast {
            fast.release_idle();
            fast.expect(edits, BATCH);
        }
        let mut screenings = Vec::new();
        let screen = |edit: &&Mutant| self.screener.screen(edit);
        pool::in_order(edits, self.jobs, screen, |_, screening| {
            screenings.push(screening);
            let (done, total) = (screenings.len(), edits.len());
            (self.events)(Activity::Screening { done, total }.at(done, total));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(screenings)
    }

    /// Screening can miss a warning or a file that no longer loads, so each bug is run again as it is written.
    fn combine(
        &self,
        group: &MutantGroup,
        screenings: &[Screening],
    ) -> Result<Option<Combination>> {
        let base = self.screener.context;
        let screened = group.edits.iter().zip(screenings);
        let mut bugs =
            Vec::from_iter(screened.filter_map(|(edit, it)| Some((edit, it.clone().ok()?))));
        let site = |id: &_| base.sites.get(id);
        let blobs = &base.workspace.objects;
        while let Some(mut combination) =
            group.combine(&bugs, &site, base.most_failures(), &base.solved, blobs)?
        {
            for part in &mut combination.parts {
                part.witnesses = self.screener.confirm(part)?;
            }
            let is_idle = |edit: &Mutant| {
                combination.parts.iter().any(|part| {
                    part.witnesses.is_empty()
                        && (&part.origin.path, &part.range, &part.replacement)
                            == (&edit.origin.path, &edit.range, &edit.replacement)
                })
            };
            if bugs.extract_if(.., |it| is_idle(it.0)).count() == 0 {
                return Ok(Some(combination));
            }
        }
        Ok(None)
    }
}

/// The edits of this environment's `modify` and `rewrite` tasks.
fn made_by_models(base: &Context<'_>) -> Result<Vec<Mutant>> {
    let database = &base.workspace.database;
    let blobs = &base.workspace.objects;
    let mut edits = Vec::new();
    for (id, end) in database.decisions(&base.environment.id)? {
        let Some(task) = end.ok().map(|it| database.task(&it)).transpose()? else { continue };
        if [&MODIFY.name, &REWRITE.name].contains(&&task.origin.family)
            && task.review.set_aside.is_none()
        {
            let [old, new] = [&base.solved, &blobs.load(&task.trees.tested)?]
                .map(|it| it.read(&task.origin.path, blobs));
            let (old, new) = (old?.unwrap_or_default(), new?.unwrap_or_default());
            let edit = Hunk { old: 0..old.len(), new: 0..new.len() }.narrowed(&old, &new);
            edits.push(Mutant {
                id,
                origin: task.origin,
                range: edit.old,
                replacement: new[edit.new].to_vec(),
            });
        }
    }
    edits.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(edits)
}
