//! Turns a proved bug into a task that asks for tests, and proves that only good tests earn its reward.

use std::collections::BTreeSet;

use swemill_grader::{GoldFails, WrittenTests, explain};
use swemill_syntax::{Language, disguises};
use swemill_task::{
    Assignment, CHECKS_VERSION, Gated, Label, NearMisses, Rejection, TaskId, TestTargets, Tree,
    Trees, Verdict, digest,
};

use crate::check::Check;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

/// `trees.solved` is `trees.start` with the project's own tests. `right` and `bugs` are texts of the
/// file `path`. Each gets rewrites, which [`OnlyGoodTestsEarn`] proves by those tests.
pub fn ask_for_tests(
    draft: &mut Draft<'_>,
    context: &Context<'_>,
    trees: Trees,
    right: &[u8],
    bugs: &[Vec<u8>],
) -> Gated<()> {
    let path = draft.origin.path.clone();
    let no_rewrite = || Rejection::NoRewrite.because("");
    let language = Language::of_path(&path).ok_or_else(no_rewrite)?;
    if draft.labels.contains(&Label::TestsVisible) {
        return Err(Rejection::Leak.because("a test that catches the bug cannot be hidden").into());
    }
    let baseline = &context.environment.baseline;
    let failing = baseline.tests.iter().filter(|it| it.1.outcome.is_failure()).map(|it| it.0);
    let unreliable = failing.chain(baseline.left_out.keys()).cloned().collect();
    let mut targets = TestTargets { path, unreliable, ..TestTargets::default() };
    let text = |bytes: &[u8]| String::from_utf8(bytes.to_vec()).map_err(|_| no_rewrite());
    targets.right.push(text(right)?);

    for (at, bug) in bugs.iter().enumerate() {
        let number = u32::from_str_radix(&digest([bug])[..5], 16)?;
        // One bug gets both forms of rewrite, and several share them out.
        let forms = |own: &[u8], other: &[u8]| {
            let all = disguises(language, own, other, number).into_iter().enumerate();
            Vec::from_iter(all.filter(|it| bugs.len() == 1 || it.0 == at % 2).map(|it| it.1))
        };
        let mut wrong = vec![text(bug)?];
        for (harmless, harmful) in forms(right, bug).iter().zip(&forms(bug, right)) {
            targets.right.push(text(harmless)?);
            wrong.push(text(harmful)?);
        }
        if wrong.len() == 1 {
            return Err(no_rewrite().into());
        }
        targets.bugs.push(wrong);
    }

    let mut suite = context.grader.suite_of(&draft.tests).clone();
    suite.not_loaded = BTreeSet::new();
    suite.assignment = Assignment::Tests(targets);
    draft.tests.suite = Some(suite);
    draft.tests.checks.version = CHECKS_VERSION;
    draft.tests.checks.near_misses = NearMisses::default();
    draft.labels.remove(&Label::TestsInSolutionFile);
    draft.set_trees(trees);
    Ok(())
}

/// The project's own tests earn the reward. No test does not, and nor do tests that always fail.
pub struct OnlyGoodTestsEarn;

impl Check for OnlyGoodTestsEarn {
    fn serves_written_tests(&self) -> bool {
        true
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        let Some(targets) = draft.tests.targets() else { return Ok(()) };
        if draft.occasion == Occasion::Import {
            return Ok(());
        }
        let (id, trees) = (TaskId::default(), draft.trees());
        let spec = context.grader.spec(&id, trees, &draft.tests)?;
        let grade = |tree: &Tree| -> Gated<_> {
            context.grader.grade_tree(&spec, tree, false).or_else(|error| {
                let GoldFails(shortfall) = error.downcast()?;
                Err(Rejection::GoldFails.because(explain(&shortfall)).into())
            })
        };
        let gold = grade(&trees.solved)?;
        if gold.verdict != Verdict::Resolved {
            let why = gold.detail.unwrap_or_default();
            return Err(Rejection::GoldFails
                .because(format!("the project's own tests earn nothing: {why}"))
                .into());
        }
        // The grader spares a patch with no test all runs, so the visible tests are run here.
        let runner = WrittenTests { spec: &spec, targets, on: &*context.machine };
        for text in targets.bugs.iter().filter_map(|it| it.first()) {
            if runner.failures_on(&trees.start, text)?.is_none_or(|it| !it.is_empty()) {
                return Err(Rejection::Leak
                    .because("a test that the agent has catches a bug")
                    .into());
            }
        }
        // Where the bug is all that there is, the project's own tests are tests that always fail.
        let mut suite = spec.suite.clone();
        let right = targets.bugs.first().cloned().unwrap_or_default();
        suite.assignment = Assignment::Tests(TestTargets { right, ..targets.clone() });
        let failing = swemill_grader::GradeSpec { suite: &suite, gold: None, ..spec.clone() };
        if context.grader.grade_tree(&failing, &trees.solved, false)?.partial != Some(0.0) {
            return Err(Rejection::Flaky.because("tests that always fail earn a reward").into());
        }
        draft.grading_seconds = gold.seconds.unwrap_or_default();
        Ok(())
    }
}
