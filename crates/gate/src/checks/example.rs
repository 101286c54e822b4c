//! A bug's statement has an example that fails on the start tree and passes on the solved one.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use swemill_environment::RunPlan;
use swemill_example::{FailingTest, Project, Search, Vocabulary, output};
use swemill_leak::Answer;
use swemill_statement::report;
use swemill_task::{
    Example, Gated, HiddenChecks, Layout, Part, Rejection, Script, ScriptRunner, Site, Stop,
    TestId, Tree, Trees, Voice, digest, some_of,
};

use crate::check::{Check, Phase};
use crate::checks::held_out;
use crate::context::Context;
use crate::draft::{Draft, Occasion};
use crate::fast::{Fast, Rehearsal};

pub struct ExampleRuns;

impl Check for ExampleRuns {
    fn phase(&self) -> Phase {
        Phase::Requirements
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        if draft.occasion == Occasion::Import
            || draft.detail.hollow().is_some()
            || draft.problem.source == Voice::User
        {
            return Ok(());
        }
        let _span = tracing::info_span!("example").entered();
        // A request for new work shows checks of its own, and can do without an example.
        let is_request = draft.is_request();
        let mut runner = context.machine.scripts(draft.fast().is_some())?;
        if draft.occasion != Occasion::New {
            if draft.problem.examples.is_empty() && is_request {
                return Ok(());
            } else if draft.problem.examples.is_empty() {
                let words = draft.detail.change().map(|_| report::words_of(&draft.problem));
                draft.problem.words = words.unwrap_or_default().to_owned();
                draft.problem.words_suffice = draft.problem.source == Voice::Issue;
            }
            drop_failing_written(draft, &mut *runner)?;
            let mut holds = !draft.problem.examples.is_empty();
            for example in &draft.problem.examples {
                let Trees { start, solved, .. } = draft.trees();
                holds = holds && shows_bug(&mut *runner, start, solved, &example.script)?.is_ok();
            }
            if holds {
                return Ok(());
            }
        }
        let started = Instant::now();
        let examples = find(draft, context, &mut *runner);
        tracing::info!(
            seconds = format_args!("{:.3}", started.elapsed().as_secs_f64()),
            "searched for examples"
        );
        draft.problem.examples = match examples {
            // A stored task whose statement is a real issue loses nothing by staying as it is.
            Err(Stop::Rejected(_))
                if is_request || draft.occasion != Occasion::New && draft.problem.words_suffice =>
            {
                Vec::new()
            }
            examples => examples?,
        };
        restate(draft, context)?;
        drop_shown_checks(draft);
        Ok(())
    }
}

/// Each example that a user's text prints shows the bug.
pub(crate) fn check_edited(draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
    let mut runner = context.machine.scripts(false)?;
    // People's own words on a real change were never run.
    let scripts = |text| report::scripts_like(text, &draft.problem.examples);
    let theirs = scripts(&draft.problem.words);
    for script in scripts(draft.problem.told()).into_iter().filter(|it| !theirs.contains(it)) {
        let name = if script.path.is_empty() { "its command" } else { &script.path };
        let Trees { start, solved, .. } = draft.trees();
        if let Err(flaw) = shows_bug(&mut *runner, start, solved, &script)? {
            return Err(Rejection::BadScript.because(format!("{name} {flaw}").trim_end()).into());
        }
    }
    drop_shown_checks(draft);
    Ok(())
}

/// The held-out checks were chosen beside another statement.
fn drop_shown_checks(draft: &mut Draft<'_>) {
    let problem = &draft.problem;
    let scripts = String::from_iter(problem.example_texts());
    if problem.statements().chain([scripts]).any(|it| draft.tests.checks.are_shown_by(&it)) {
        draft.tests.checks = HiddenChecks::default();
    }
}

/// Writes the plain statement again from a task's words and examples.
pub(crate) fn restate(draft: &mut Draft<'_>, context: &Context<'_>) -> Result<()> {
    let start = draft.tree_ids(context)?.start;
    report::write(&mut draft.problem, &context.environment, &start)
}

/// What a script prints on `broken`, or else how it falls short of failing there and passing on `solved`.
fn shows_bug(
    runner: &mut dyn ScriptRunner,
    broken: &Tree,
    solved: &Tree,
    script: &Script,
) -> Result<Result<String, String>> {
    let mut run = |tree| {
        // The script may have written files.
        runner.reset();
        runner.run(tree, script)
    };
    let failing = run(broken)?;
    if failing.passed != Some(false) {
        return Ok(Err(format!("does not fail without the fix\n{:.1000}", failing.output)));
    }
    let passing = run(solved)?;
    Ok(match passing.passed {
        Some(true) => Ok(failing.output),
        _ => Err(format!("does not pass with the fix\n{:.1000}", passing.output)),
    })
}

/// A model's statement stays if its script is printed with its command, and still shows the bug.
fn drop_failing_written(draft: &mut Draft<'_>, runner: &mut dyn ScriptRunner) -> Result<()> {
    let mut kept = Vec::new();
    for written in &draft.problem.written {
        let is_printed = |script: &&Script| {
            written.evidence == "symptom"
                || written.text.contains(script.code.trim())
                    && written.text.contains(&script.command)
        };
        if let Some(script) = written.script.as_ref().filter(is_printed) {
            let Trees { start, solved, .. } = draft.trees();
            kept.extend(shows_bug(runner, start, solved, script)?.map(|_| written.clone()));
        }
    }
    if kept.len() < draft.problem.written.len() {
        let source = match draft.detail.change().filter(|_| !draft.problem.words.is_empty()) {
            Some(change) if change.pull_request.is_some() => Voice::PullRequest,
            Some(_) => Voice::Commit,
            None => Voice::Template,
        };
        draft.problem.set_written(kept, draft.problem.plain_source.unwrap_or(source));
    }
    Ok(())
}

/// The failing tests of one of several bugs. A stored task has kept only a few failures.
fn witnesses(
    part: &Part,
    known: &[FailingTest],
    draft: &Draft<'_>,
    context: &Context<'_>,
) -> Result<Vec<FailingTest>> {
    let own = Vec::from_iter(known.iter().filter(|it| part.witnesses.contains(&it.id)).cloned());
    if !own.is_empty() {
        return Ok(own);
    }
    let plan = RunPlan { only: Some(&part.witnesses), is_narrow: true, ..context.warm_plan() };
    let report = context.run(&draft.trees().tested, plan)?.report;
    Ok(part.witnesses.iter().filter_map(|id| context.failing_test(id, &report)).collect())
}

/// One for each bug.
fn find(
    draft: &Draft<'_>,
    context: &Context<'_>,
    runner: &mut dyn ScriptRunner,
) -> Gated<Vec<Example>> {
    let (trees, blobs) = (draft.trees(), &context.workspace.objects);
    let own_suite = draft.tests.suite.as_ref().filter(|_| draft.detail.change().is_some());
    let own_layout = own_suite.map(|it| Layout::new(&it.paths)).transpose()?;
    let own_vocabulary =
        own_layout.as_ref().map(|it| Vocabulary::read(&trees.solved, it, blobs)).transpose()?;
    let vocabulary = own_vocabulary.as_ref().map_or_else(|| context.vocabulary(), Ok)?;
    let project = Project {
        layout: own_layout.as_ref().unwrap_or(&context.layout),
        is_real: draft.detail.change().is_some() || draft.detail.lacks_code(),
        lacks_feature: draft.detail.feature().is_some(),
        ..context.project(trees, vocabulary)?
    };
    let (answer, mut tests) = (draft.answer(context)?, draft.failing_tests());
    if tests.is_empty() {
        // A stored task has kept nothing of tests that do not get to run without the fix.
        let test = |(site, ids): (Site, BTreeSet<TestId>)| {
            Some(FailingTest { id: ids.first()?.clone(), site, failure: Default::default() })
        };
        tests.extend(held_out::sites(draft, context)?.into_iter().filter_map(test));
    }
    let untold = |tests| Rejection::NoStatement.because(some_of(tests));
    let searching =
        Searching { project: &project, answer: &answer, hidden: &tests, fast: draft.fast() };
    if draft.detail.parts().is_empty() {
        let example = searching.find(runner, &trees.start, &tests)?;
        return Ok(vec![example.ok_or_else(|| untold(&draft.tests.fail_to_pass))?]);
    }
    let mut examples = Vec::new();
    for (at, part) in draft.detail.parts().iter().enumerate() {
        let untold = || untold(&part.witnesses).of_part(at);
        // With the other bugs there, a cut could turn this one's example into one of theirs.
        let alone = alone(part, trees, context)?;
        let own = witnesses(part, &tests, draft, context)?;
        let example = searching.find(runner, &alone, &own)?.ok_or_else(untold)?;
        examples.push(on_start(example, &project, runner, &answer)?.ok_or_else(untold)?);
    }
    // Their order says nothing about where the bugs are.
    examples.sort_by_cached_key(|it| digest([&it.script.code, &it.script.command]));
    Ok(examples)
}

struct Searching<'a> {
    project: &'a Project<'a>,
    answer: &'a Answer,
    /// All the task's failing tests.
    hidden: &'a [FailingTest],
    fast: Option<&'a Fast<'a>>,
}

impl Searching<'_> {
    /// An example that has failed on `broken` and passed on the solved tree, both as it is printed.
    fn find(
        &self,
        real: &mut dyn ScriptRunner,
        broken: &Tree,
        tests: &[FailingTest],
    ) -> Result<Option<Example>> {
        let Self { project, answer, hidden, fast } = *self;
        let search = |runner: &mut dyn ScriptRunner| {
            Search::new(project, runner, broken, answer).find(tests, hidden)
        };
        let Some(fast) = fast else { return search(real) };
        let example = match search(&mut Rehearsal { fast, real })? {
            Some(example) if fast.rehearses(&example.script) => example,
            other => return Ok(other),
        };
        let shown = shows_bug(real, broken, &project.trees.solved, &example.script)?;
        let example = shown.ok().and_then(|it| output::with_output(example, &it, answer));
        example.map_or_else(|| search(real), |it| Ok(Some(it)))
    }
}

/// The solved tree with one of the bugs.
fn alone(part: &Part, trees: &Trees, context: &Context<'_>) -> Result<Tree> {
    let mut tree = trees.solved.clone();
    tree.take_from(
        &part.applied_to(&context.solved, &context.workspace.objects)?,
        &part.origin.path,
    );
    Ok(tree)
}

/// The same example, with what it prints when all the bugs are there.
fn on_start(
    example: Example,
    project: &Project<'_>,
    runner: &mut dyn ScriptRunner,
    answer: &Answer,
) -> Result<Option<Example>> {
    runner.reset();
    let run = runner.run(&project.trees.start, &example.script)?;
    Ok((run.passed == Some(false))
        .then(|| output::with_output(example, &run.output, answer))
        .flatten())
}
