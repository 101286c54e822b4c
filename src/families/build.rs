//! Makes tasks of code that is hollowed out, and measures how strong their tests are.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_families::build::{Hollower, Plan, Skeleton, plans};
use swemill_families::graph::Graph;
use swemill_families::mutations;
use swemill_gate::{Gate, Outfit, pool};
use swemill_statement::Fix;
use swemill_statement::requirements::{Requirements, Stub};

use swemill_task::{Candidate, Family, Hollow, Rejected, Rejection, Task, unless_rejected};

use super::tally::Tally;
use super::validator::Validator;
use super::{Made, Quota};
use crate::cli::Run;

/// How often a skeleton that does not load is tried again, with the bodies that its error points at.
const REPAIRS: usize = 8;

pub fn make(gate: &Gate<'_>, quota: Quota, options: &Run) -> Result<Made> {
    let (testbed, seed) = (&gate.testbed, options.selection.seed);
    let (solved, blobs, recipe) =
        (&testbed.solved, &testbed.workspace.objects, &testbed.environment.recipe);
    let (graph, mutants) =
        (Graph::new(solved, blobs, recipe)?, mutations(solved, blobs, recipe, seed)?);
    let (validator, hollower) =
        (Validator::with_coverage(gate, options)?, Hollower::new(&graph, solved, blobs)?);
    let plans = plans(
        &graph,
        validator.fast.as_ref().map(|it| &it.coverage),
        &|id| gate.sites.get(id),
        seed,
    );
    let mut tally = Tally::open(gate, quota)?;
    tally.extend(plans.iter().map(|it| it.id.clone()));
    while !tally.is_done() {
        let (next, mut ends) = (
            Vec::from_iter(
                tally
                    .undecided()
                    .take(tally.lacking().min(2 * options.jobs.count()))
                    .map(|at| &plans[at]),
            ),
            Vec::new(),
        );
        pool::in_order(
            &next,
            options.jobs.count(),
            |plan| validate(gate, &graph, &hollower, plan),
            |_, end| {
                ends.push(end);
                Ok(ControlFlow::Continue(()))
            },
        )?;
        let sample = |functions: &BTreeSet<usize>| {
            let is_inside = |it: &&Candidate| {
                let symbol =
                    graph.at(&it.origin.path, it.range.start).filter(|it| functions.contains(it));
                symbol
                    .and_then(|it| graph.symbols[it].stub.as_ref())
                    .is_some_and(|stub| stub.span.start < it.range.end)
            };
            Vec::from_iter(mutants.iter().filter(is_inside).take(options.strength_mutants))
        };
        let samples = Vec::from_iter(
            ends.iter().map(|it| it.as_ref().map_or(Vec::new(), |it| sample(&it.1))),
        );
        let mut screenings = validator.screen(&samples.concat())?.into_iter();
        for ((plan, end), sample) in next.iter().zip(ends).zip(samples) {
            let decision = end.map(|(mut task, _)| {
                for screening in screenings.by_ref().take(sample.len()) {
                    let is_caught = match screening {
                        Ok(failures) => !failures.tests.is_disjoint(&task.fail_to_pass),
                        Err(Rejection::BuildFailed) => continue,
                        Err(reason) => {
                            ![Rejection::NotReached, Rejection::NoTestFails].contains(&reason)
                        }
                    };
                    task.hollow.iter_mut().for_each(|it| {
                        (it.mutants, it.caught) =
                            (it.mutants + 1, it.caught + usize::from(is_caught))
                    });
                }
                task
            });
            let first = plan.functions.first().copied().unwrap_or(0);
            let origin =
                graph.origin(Family::Build, plan.strategy, first, graph.symbols[first].span.start);
            let _ = tally.decide(
                &Candidate {
                    id: plan.id.clone(),
                    origin,
                    range: 0..0,
                    replacement: Vec::new(),
                    more: Vec::new(),
                },
                decision,
                None,
            )?;
        }
    }
    Ok(tally.made)
}

/// The task, with the functions that it lacks.
fn validate(
    gate: &Gate<'_>,
    graph: &Graph<'_>,
    hollower: &Hollower<'_>,
    plan: &Plan,
) -> Result<Result<(Task, BTreeSet<usize>), Rejected>> {
    let (mut spared, mut error) = (BTreeSet::new(), String::new());
    for _ in 0..=REPAIRS {
        let Some(skeleton) = hollower.skeleton(plan, &spared)? else { break };
        let tested = gate.tested(&skeleton.candidate)?;
        error = match gate.try_skeleton(&tested)? {
            Ok(run) => {
                let task = unless_rejected!(accept(gate, graph, &skeleton, run)?);
                return Ok(Ok((task, &skeleton.stubs | &skeleton.helpers)));
            }
            Err(error) => error,
        };
        let blamed = hollower.blamed(&skeleton, &tested, &error)?;
        // What is left of it would no longer be what it is called.
        if blamed.is_empty()
            || 2 * (&plan.functions & &(&spared | &blamed)).len() > plan.functions.len()
        {
            break;
        }
        spared.extend(blamed);
    }
    Ok(Err(Rejection::BuildFailed.because(format!("{error:.2000}"))))
}

fn accept(
    gate: &Gate<'_>,
    graph: &Graph<'_>,
    skeleton: &Skeleton,
    run: swemill_environment::TestRun,
) -> Result<Result<Task, Rejected>> {
    let (testbed, names) = (&gate.testbed, std::cell::Cell::default());
    let stub = |at: &usize| {
        let symbol = &graph.symbols[*at];
        Some(Stub {
            path: symbol.path,
            name: &symbol.name,
            text: &graph.files[symbol.path].text,
            span: symbol.span.clone(),
            body: symbol.stub.as_ref()?.span.clone(),
        })
    };
    let requirements = Requirements {
        project: &testbed.environment.repository.name,
        is_whole: skeleton.candidate.origin.strategy == "repository",
        stubs: &Vec::from_iter(skeleton.stubs.iter().filter_map(stub)),
        defines: &|name| {
            graph.named(name.as_bytes()).iter().any(|it| !skeleton.helpers.contains(it))
        },
    };
    let outfit: Outfit<'_> = &|[start, solved, tested], hidden, answer| {
        let (text, needed) = requirements.write(
            &Fix {
                start,
                solved,
                tested,
                layout: &testbed.layout,
                blobs: &testbed.workspace.objects,
            },
            hidden,
            answer,
        )?;
        names.set(needed);
        Ok(text.into())
    };
    let task = unless_rejected!(gate.validate_skeleton(&skeleton.candidate, run, outfit)?);
    let hollow = Hollow {
        functions: skeleton.stubs.len(),
        helpers: skeleton.helpers.len(),
        names: names.take(),
        ..Hollow::default()
    };
    Ok(Ok(Task { hollow: Some(hollow), ..task }))
}
