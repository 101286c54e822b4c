//! The `build` family: a feature, a module or the whole repository, with its bodies removed.

mod plans;
mod skeleton;

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use swemill_gate::{Changes, Context, Draft, Expects, Phase, Proposal, Screener};
use swemill_statement::Fix;
use swemill_statement::requirements::{Document, Requirements, Stub};
use swemill_syntax::Span;
use swemill_task::{
    Detail, Difficulty, Gated, Hollow, Mutant, NearMisses, Rejection, Stop, Task, Trees,
};

use self::plans::{Plan, plans};
use self::skeleton::{Hollower, Skeleton};
use crate::candidate::{Candidate, Cost, Subject, Submit};
use crate::fairness;
use crate::family::{Decisions, Family};
use crate::graph::Graph;
use crate::inputs::{Inputs, Registration};
use crate::mutate::mutations;

/// How often a skeleton that does not load is tried again, with the bodies that its error points at.
const REPAIRS: usize = 8;

pub static BUILD: Registration =
    Registration::new(plans::NAME, 3, open).mostly(&[Difficulty::Hard]);

struct Build<'a> {
    screener: Screener<'a>,
    hollower: Hollower<'a>,
    plans: Vec<Plan>,
    /// Those of the whole tree. So many of those in a task's functions measure its tests.
    mutants: Vec<Mutant>,
    sample_size: usize,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let context = inputs.base()?.context();
    let fast = inputs.base()?.fast()?;
    let Context { solved, workspace, environment, sites, .. } = context;
    let seed = inputs.options.seed;
    let graph = Graph::new(solved, &workspace.objects, &environment.recipe)?;
    Ok(Box::new(Build {
        screener: Screener { context, fast },
        plans: plans(&graph, fast.map(|it| &it.coverage), &|id| sites.get(id), seed),
        hollower: Hollower::new(graph, solved, &workspace.objects)?,
        mutants: mutations(solved, &workspace.objects, &environment.recipe, seed)?,
        sample_size: inputs.options.strength_mutants,
    }))
}

impl Family for Build<'_> {
    fn propose(&mut self, decided: &dyn Decisions, _: usize) -> Result<Vec<Candidate<'_>>> {
        Ok(self.plans.iter().skip(decided.position()).map(|plan| self.candidate(plan)).collect())
    }
}

impl Build<'_> {
    fn candidate<'s>(&'s self, plan: &'s Plan) -> Candidate<'s> {
        let graph = &self.hollower.graph;
        let first = plan.functions.first().copied().unwrap_or(0);
        let origin =
            graph.origin(BUILD.name.clone(), plan.strategy, first, graph.symbols[first].span.start);
        let subject = Subject::Code(Cow::Owned(origin));
        let candidate =
            Candidate::new(plan.id.clone(), subject, move |submit| self.offer(plan, submit));
        Candidate { cost: Cost::High, ..candidate }
    }

    fn offer(&self, plan: &Plan, submit: Submit<'_>) -> Gated<Task> {
        let mut spared = BTreeSet::new();
        let mut error = String::new();
        for _ in 0..=REPAIRS {
            let Some(skeleton) = self.hollower.skeleton(plan, &spared)? else { break };
            error = match submit(self.proposal(&skeleton)) {
                Err(Stop::Rejected(it)) if it.reason == Rejection::BuildFailed => it.detail,
                decision => return decision,
            };
            let blamed = self.hollower.blamed(&skeleton, &error)?;
            // What is left of it would no longer be what it is called.
            if blamed.is_empty()
                || 2 * (&plan.functions & &(&spared | &blamed)).len() > plan.functions.len()
            {
                break;
            }
            spared.extend(blamed);
        }
        Err(Rejection::BuildFailed.because(format!("{error:.2000}")).into())
    }

    fn proposal<'s>(&'s self, skeleton: &'s Skeleton) -> Proposal<'s> {
        let changes = Changes::Files(skeleton.tree.clone());
        let hollow = Hollow {
            functions: skeleton.stubs.len(),
            helpers: skeleton.helpers.len(),
            ..Hollow::default()
        };
        let proposal = Proposal::new(self.screener.context, skeleton.origin.clone(), changes);
        Proposal { expects: Expects::ManyFail, detail: Detail::Hollow(hollow), ..proposal }
            .with_check(
                Phase::Requirements.check(|draft, _| self.write_requirements(skeleton, draft)),
            )
            .with_check(Phase::Measurement.check(|draft, _| self.measure_tests(skeleton, draft)))
    }

    fn write_requirements(&self, skeleton: &Skeleton, draft: &mut Draft<'_>) -> Gated<()> {
        let base = self.screener.context;
        let graph = &self.hollower.graph;
        let stub = |at: &usize| {
            let symbol = &graph.symbols[*at];
            Some(Stub {
                path: symbol.path,
                name: &symbol.name,
                text: &graph.files[symbol.path].text,
                body: symbol.stub.as_ref()?.span.clone(),
            })
        };
        let requirements = Requirements {
            project: &base.environment.repository.name,
            is_whole: skeleton.origin.strategy == "repository",
            stubs: &Vec::from_iter(skeleton.stubs.iter().filter_map(stub)),
            defines: &|name| {
                graph.named(name.as_bytes()).iter().any(|it| !skeleton.helpers.contains(it))
            },
        };
        let is_missing = |path: &str, span: &Span| {
            let symbol = graph.at(path, span.start);
            symbol.is_some_and(|it| skeleton.stubs.contains(&it) || skeleton.helpers.contains(&it))
        };
        let coverage = self.screener.fast.map(|it| &it.coverage);
        let hidden = fairness::hidden_tests(draft, coverage, is_missing);
        let Trees { start, solved, tested } = draft.trees();
        let fix =
            Fix { start, solved, tested, layout: &base.layout, blobs: &base.workspace.objects };
        let Document { text, names, unfair } =
            requirements.write(&fix, &hidden, &draft.answer(base)?)??;
        fairness::leave_out(draft, &unfair)?;
        draft.set_statement(text.into());
        if let Detail::Hollow(hollow) = &mut draft.detail {
            hollow.names = names;
        }
        Ok(())
    }

    /// Counts how many mutants of the removed code the hidden tests catch.
    fn measure_tests(&self, skeleton: &Skeleton, draft: &mut Draft<'_>) -> Gated<()> {
        let Detail::Hollow(hollow) = &mut draft.detail else { return Ok(()) };
        let graph = &self.hollower.graph;
        let is_removed = |at: &usize| skeleton.stubs.contains(at) || skeleton.helpers.contains(at);
        let is_inside = |mutant: &&Mutant| {
            let symbol = graph.at(&mutant.origin.path, mutant.range.start).filter(is_removed);
            let stub = symbol.and_then(|at| graph.symbols[at].stub.as_ref());
            stub.is_some_and(|stub| stub.span.start < mutant.range.end)
        };
        let sample = Vec::from_iter(self.mutants.iter().filter(is_inside).take(self.sample_size));
        self.screener.fast.iter().for_each(|fast| fast.expect(&sample, sample.len()));
        for mutant in sample {
            let Some(is_caught) = self.screener.is_caught(mutant, &draft.tests.fail_to_pass)?
            else {
                continue;
            };
            hollow.mutants += 1;
            hollow.caught += usize::from(is_caught);
        }
        draft.tests.checks.near_misses =
            NearMisses { tried: hollow.mutants, rejected: hollow.caught };
        Ok(())
    }
}
