//! The `feature` family: a capability that is taken out whole, with its tests and its documentation.

mod extent;
mod interface;
mod manual;
mod plans;
mod project;
mod removal;

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use swemill_gate::{Changes, Context, Draft, Fast, Phase, Proposal, Removal, Screener};
use swemill_statement::Fix;
use swemill_statement::request::{Request, within_limit};
use swemill_syntax::{Span, encloses, lines};
use swemill_task::{Detail, Difficulty, Gated, Origin, Rejection, Task, TestId, Trees, some_of};

use self::interface::Interface;
use self::plans::{Plan, plans};
use self::project::Project;
use self::removal::{Removed, Remover};
use crate::candidate::{Candidate, Cost, Subject, Submit};
use crate::fairness;
use crate::family::{Decisions, Family};
use crate::inputs::{Inputs, Registration};

/// How often the tests that fail without the feature are hidden too, and the rest is run again.
const ROUNDS: usize = 3;

pub static FEATURE: Registration =
    Registration::new(plans::NAME, 3, open).mostly(&[Difficulty::Medium, Difficulty::Hard]);

struct Feature<'a> {
    context: &'a Context<'a>,
    fast: Option<&'a Fast<'a>>,
    project: Project<'a>,
    plans: Vec<Plan>,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let context = inputs.base()?.context();
    let project = Project::read(context)?;
    let has_files = !project.files.is_empty();
    let fast = if has_files { inputs.base()?.fast()? } else { None };
    let coverage = fast.map(|it| &it.coverage);
    let plans =
        plans(&project, context, coverage, &inputs.job.given.imported, inputs.options.seed)?;
    Ok(Box::new(Feature { context, fast, project, plans }))
}

impl Family for Feature<'_> {
    fn propose(&mut self, decided: &dyn Decisions, _: usize) -> Result<Vec<Candidate<'_>>> {
        Ok(self.plans.iter().skip(decided.position()).map(|plan| self.candidate(plan)).collect())
    }
}

impl Feature<'_> {
    fn candidate<'s>(&'s self, plan: &'s Plan) -> Candidate<'s> {
        let subject = Subject::Code(Cow::Owned(self.origin(plan)));
        let candidate =
            Candidate::new(plan.id.clone(), subject, move |submit| self.offer(plan, submit));
        Candidate { cost: Cost::High, ..candidate }
    }

    /// Its largest declaration.
    fn origin(&self, plan: &Plan) -> Origin {
        let project = &self.project;
        let named = plan.extent.main.intersection(&plan.extent.named);
        let main = named.max_by_key(|it| extent::size(project, **it));
        let place = main.map(|it| (&project.files[it.file], project.declaration(*it)));
        Origin {
            family: FEATURE.name.clone(),
            strategy: plan.strategy.to_owned(),
            path: place.map(|it| it.0.path.to_owned()).unwrap_or_default(),
            line: place.map_or(1, |(file, it)| lines::number(&file.text, it.header.start)),
            entity: place
                .map(|it| String::from_utf8_lossy(&it.1.name).into_owned())
                .unwrap_or_default(),
            tags: Vec::new(),
            complexity: 1,
            model: None,
        }
    }

    fn offer(&self, plan: &Plan, submit: Submit<'_>) -> Gated<Task> {
        let (removal, manual, dropped) = self.remove(plan)?;
        let hidden = removal.hidden.clone();
        let proposal =
            Proposal::new(self.context, self.origin(plan), Changes::Removal(Box::new(removal)));
        let detail = swemill_task::Feature { tests_left_out: dropped, ..Default::default() };
        submit(
            Proposal { detail: Detail::Feature(detail), ..proposal }
                .with_check(
                    Phase::Hiding
                        .check(|draft, _| self.write_request(plan, &hidden, &manual, draft)),
                )
                .with_check(Phase::Requirements.check(|draft, _| within_limit(&mut draft.problem))),
        )
    }

    /// Also returns the passages that leave the manual, and how many tests need private names.
    fn remove(&self, plan: &Plan) -> Gated<(Removal, Vec<String>, usize)> {
        let Self { context, project, .. } = self;
        let remover = Remover { context, project, extent: &plan.extent };
        let screener = Screener { context, fast: self.fast };
        let private = plan.extent.private_tests(project).tests;
        let (examples, plain): (BTreeSet<TestId>, _) = context
            .listed
            .iter()
            .cloned()
            .partition(|id| context.sites.get(id).is_some_and(|it| it.example.is_some()));
        let (mut hidden, mut dropped) =
            (&plan.extent.tests(project).tests - &private, private.clone());
        let mut why = String::new();
        for _ in 0..ROUNDS {
            let Removed { trees, manual } = remover.remove(&hidden, &dropped)?;
            if let Some(finding) = removal::dangling_name(&trees, context)? {
                return Err(Rejection::Entangled.because(finding).into());
            }
            let staying = &(&plain - &hidden) - &dropped;
            let shortfall = screener.try_without(&trees.start, &(&staying | &examples))?;
            let failing = BTreeSet::from_iter(
                shortfall.not_passed().filter(|it| staying.contains(it)).cloned(),
            );
            let failing_examples = &(&shortfall.failed & &examples) - &dropped;
            if failing.is_empty() && failing_examples.is_empty() && shortfall.build_error.is_none()
            {
                // Examples in documentation are numbered anew where one goes.
                let is_settled = |id: &&TestId| {
                    context
                        .sites
                        .get(id)
                        .is_some_and(|it| trees.start.get(&it.path) == context.solved.get(&it.path))
                };
                let examples = examples
                    .iter()
                    .filter(is_settled)
                    .filter(|it| !shortfall.not_passed().any(|id| id == *it));
                let staying = staying.iter().chain(examples).cloned().collect();
                return Ok((
                    Removal { trees, hidden: &hidden & &context.listed, staying },
                    manual,
                    private.len(),
                ));
            }
            why = shortfall
                .build_error
                .clone()
                .unwrap_or_else(|| format!("{} fails", some_of(&failing)));
            // A file that does not load says nothing of which tests are the feature's.
            if shortfall.build_error.is_some()
                || hidden.len() + failing.len() > context.most_failures()
            {
                break;
            }
            hidden.extend(failing);
            dropped.extend(failing_examples);
        }
        Err(Rejection::Entangled.because(format!("{why:.2000}")).into())
    }

    fn write_request(
        &self,
        plan: &Plan,
        hidden: &BTreeSet<TestId>,
        manual: &[String],
        draft: &mut Draft<'_>,
    ) -> Gated<()> {
        let Self { context, project, .. } = self;
        let interface = Interface::new(project, &plan.extent, hidden);
        let names = interface.names();
        if names.is_empty() {
            return Err(Rejection::NoStatement.because("its tests use no public name").into());
        }
        let spans = plan.extent.spans(project);
        let is_missing = |path: &str, span: &Span| {
            spans.get(path).is_some_and(|own| own.iter().any(|it| encloses(it, span)))
        };
        let tests = fairness::hidden_tests(draft, self.fast.map(|it| &it.coverage), is_missing);
        let Trees { start, solved, tested } = draft.trees();
        let fix = Fix {
            start,
            solved,
            tested,
            layout: &context.layout,
            blobs: &context.workspace.objects,
        };
        let request = Request {
            project: &context.environment.repository.name,
            names: &names,
            manual,
            interfaces: &interface.texts(),
        };
        let (statement, unfair) = request.write(&fix, &tests, &draft.answer(context)?)?;
        let left_out = fairness::leave_out(draft, &unfair)?;
        draft.set_statement(statement);
        if let Detail::Feature(feature) = &mut draft.detail {
            feature.names = names;
            feature.tests_left_out += left_out;
        }
        Ok(())
    }
}
