//! The gate's decisions, on a machine that reads each run's result off the tree.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::json;
use swemill_environment::{Executor, RunPlan, TestRun, compare};
use swemill_store::Workspace;
use swemill_task::{
    Base, Clock, Conditions, Detail, Failure, Gated, Isolation, Label, Layers, Limit, Lock,
    Outcome, Part, Recipe, Rejection, Site, Stop, Task, TestId, TestResult, Tree, Trees, locked,
};

use crate::{
    Changes, Check, Cold, Context, Draft, Expects, Machine, Pair, Paired, Phase, Proposal, Prover,
    accept, adopt, try_out, verify,
};

/// The fake machine knows tests by their names, so it cannot run examples or copies of them.
const CHECKS: &[&dyn Check] = crate::CHECKS.split_at(crate::CHECKS.len() - 4).0;
const SOURCE: &str = "src/a.py";
const TESTS: &str = "tests/test_a.py";
const NAMES: [&str; 6] = ["one", "two", "three", "four", "five", "six"];
const SOLVED: &str = "def answer(first_amount):\n    return first_amount + 1000\n";

/// A test runs if the tree has it. Words in the source say how: `fails_one` fails the test `one`.
struct Fake<'a> {
    workspace: &'a Workspace,
    /// Words that hold for every tree, and for how many more runs.
    fault: Mutex<(&'static str, usize)>,
    runs: Mutex<usize>,
    whole_runs: Mutex<usize>,
}

impl Executor for Fake<'_> {
    fn run(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun> {
        *locked(&self.runs) += 1;
        *locked(&self.whole_runs) += usize::from(plan.only.is_none());
        let read = |path| {
            let text = tree.read(path, &self.workspace.objects).unwrap().unwrap_or_default();
            String::from_utf8_lossy(&text).into_owned()
        };
        let mut fault = locked(&self.fault);
        let words = read(SOURCE) + if fault.1 > 0 { fault.0 } else { "" };
        fault.1 = fault.1.saturating_sub(1);
        anyhow::ensure!(!words.contains("cannot_start"), "cannot start the sandbox");
        let mut run = TestRun { seconds: 1.0, ..TestRun::default() };
        run.report.stopped = words.contains("hangs").then_some(Limit::Time);
        run.report.killed = words.contains("killed");
        run.report.warnings.extend(words.contains("warns").then(String::new));
        run.report
            .broken
            .extend(words.contains("breaks").then(|| (TESTS.into(), "no import".into())));
        if run.report.stopped.is_some() || run.report.killed || !run.report.broken.is_empty() {
            return Ok(run);
        }
        let tests = read(TESTS);
        for name in NAMES
            .into_iter()
            .chain(["new", "timed", "waiting"])
            .filter(|it| tests.contains(&format!("test_{it}(")))
        {
            if name == "waiting" {
                let is_skipped = plan.selection.is_some_and(|it| it.skip.contains_key(&id(name)));
                assert!(is_skipped || plan.patience.is_some(), "the run would not end");
                run.report.survey.hung.extend((!is_skipped).then(|| id(name)));
                continue;
            }
            let says = |word: &str| words.contains(&format!("{word}_{name}"));
            let fails = says("fails")
                || says("follows") && plan.only.is_none()
                || says("flakes") && plan.conditions == Conditions::STANDARD
                || says("alternates")
                    && words.contains("other(")
                    && locked(&self.runs).is_multiple_of(2)
                || name == "timed" && plan.is_under_load;
            let outcome = match fails {
                true => Outcome::Failed,
                false if says("skips") => Outcome::Skipped,
                false => Outcome::Passed,
            };
            let site =
                Site { path: TESTS.into(), names: vec![format!("test_{name}")], example: None };
            let failure = fails.then(Failure::default);
            run.report.record(id(name), TestResult { outcome, seconds: 0.0, site, failure });
        }
        Ok(run)
    }
}

impl Machine for Fake<'_> {
    fn isolation(&self) -> Result<Isolation> {
        Ok(Isolation::Bubblewrap)
    }
}

fn id(name: &str) -> TestId {
    TestId(format!("{TESTS}::test_{name}"))
}

fn tree(source: &str, tests: &[&str]) -> Tree {
    let mut tree = Tree::default();
    tree.write(SOURCE, source.into());
    let test = |name: &&str| format!("def test_{name}():\n    assert answer(0)\n");
    tree.write(TESTS, Vec::from_iter(tests.iter().map(test)).join("\n\n").into());
    tree
}

fn bug(words: &str) -> String {
    SOLVED.replace("first_amount + 1000", &format!("other({words})"))
}

struct World<'a> {
    context: Context<'a>,
    machine: Arc<Fake<'a>>,
}

fn in_a_world(test: impl FnOnce(&World<'_>)) {
    with_suite_of(1.0, test);
}

fn with_suite_of(seconds: f64, test: impl FnOnce(&World<'_>)) {
    let folder = tempfile::tempdir().unwrap();
    let workspace = Workspace::create(folder.path()).unwrap();
    let machine = Arc::new(Fake {
        workspace: &workspace,
        fault: Mutex::default(),
        runs: Mutex::default(),
        whole_runs: Mutex::default(),
    });
    let solved = tree(SOLVED, &NAMES);
    let run = machine.run(&solved, &RunPlan::cold(Conditions::STANDARD, 1)).unwrap();
    let recipe = "language = 'python'\ntoolchain = []\ntest = { runner = 'pytest', command = 'pytest' }\n\
                  paths = { source = ['src'], tests = ['tests'] }";
    let environment = json!({
        "id": "e", "repository": { "name": "a/b", "time": 0 }, "source": "",
        "solved": workspace.objects.save(&solved).unwrap(), "recipe": Recipe::parse(recipe).unwrap(),
        "detected": false, "base": Base::default(), "layers": Layers::default(), "lock": Lock::default(),
        "untracked": [], "modules": [], "copies": [], "clock": Clock::default(),
        "baseline": compare(&[TestRun { seconds, ..run }]), "is_neutral": true,
    });
    let environment = serde_json::from_value(environment).unwrap();
    workspace.database.add_environment(&environment).unwrap();
    let context = Context::new(&workspace, environment, solved, machine.clone()).unwrap();
    test(&World { context, machine });
}

impl World<'_> {
    fn proposal(&self, changes: Changes<'static>, statement: &'static str) -> Proposal<'_> {
        let origin = json!({
            "family": "any", "strategy": "", "path": SOURCE, "line": 1, "entity": "answer", "tags": [], "complexity": 1,
        });
        let describe = Phase::Symptoms.check(move |draft, _| {
            draft.set_statement(statement.to_owned().into());
            Ok(())
        });
        Proposal::new(&self.context, serde_json::from_value(origin).unwrap(), changes)
            .with_check(describe)
    }

    fn with_bug(&self, words: &str) -> Proposal<'_> {
        self.proposal(Changes::Files(tree(&bug(words), &NAMES)), "The answer is wrong.")
    }

    fn decide(&self, proposal: Proposal<'_>) -> Gated<Task> {
        let evidence = Cold.prove(&proposal)?;
        accept(proposal, evidence, CHECKS)
    }

    fn strike(&self, words: &'static str, runs: usize) {
        *locked(&self.machine.fault) = (words, runs);
    }

    fn has_test(&self, tree: &swemill_task::TreeId, name: &str) -> bool {
        let objects = &self.context.workspace.objects;
        let tests = objects.load(tree).unwrap().read(TESTS, objects).unwrap().unwrap();
        String::from_utf8_lossy(&tests).contains(&format!("test_{name}("))
    }
}

fn reason(decision: Gated<Task>) -> Option<Rejection> {
    Stop::split(decision).unwrap().err().map(|it| it.reason)
}

#[test]
fn bug_becomes_a_task_whose_failing_test_is_hidden_and_which_verifies() {
    in_a_world(|world| {
        let task = world.decide(world.with_bug("fails_two")).unwrap();
        assert_eq!(task.tests.fail_to_pass, [id("two")].into());
        assert_eq!(task.tests.pass_to_pass().count(), 5);
        assert_eq!(task.trees.all().map(|it| world.has_test(it, "two")), [false, false, true]);
        assert_eq!((task.review.labels.len(), task.proof.failures().len()), (0, 1));
        assert_eq!(verify(&task, &world.context, CHECKS).unwrap().err(), None);
    });
}

#[test]
fn verify_repeats_only_the_failing_tests_of_a_slow_suite_unless_they_need_the_others() {
    with_suite_of(10.0, |world| {
        let whole_runs = |words| {
            let task = world.decide(world.with_bug(words)).unwrap();
            let before = *locked(&world.machine.whole_runs);
            assert_eq!(verify(&task, &world.context, CHECKS).unwrap().err(), None);
            *locked(&world.machine.whole_runs) - before
        };
        // The first task also pays for the three runs of gold.
        assert_eq!(["fails_one", "fails_two", "follows_three"].map(whole_runs), [4, 1, 3]);
    });
}

#[test]
fn each_unfit_bug_has_its_reason() {
    in_a_world(|world| {
        for (words, expected) in [
            ("harmless", Rejection::NoTestFails),
            ("breaks", Rejection::BuildFailed),
            ("hangs", Rejection::Timeout),
            ("fails_one, fails_two, fails_three, fails_four", Rejection::MostlyBroken),
            ("fails_one, skips_two", Rejection::TestsNotRun),
            ("fails_one, warns", Rejection::NewWarning),
            ("flakes_one", Rejection::Flaky),
            ("fails_one, flakes_two", Rejection::Flaky),
        ] {
            assert_eq!(reason(world.decide(world.with_bug(words))), Some(expected), "{words}");
        }
    });
}

#[test]
fn statement_that_is_empty_or_tells_the_fix_or_a_hidden_name_is_a_leak() {
    in_a_world(|world| {
        for statement in ["", "Write `return first_amount + 1000`.", "Make test_one pass."] {
            let proposal =
                world.proposal(Changes::Files(tree(&bug("fails_one"), &NAMES)), statement);
            assert_eq!(reason(world.decide(proposal)), Some(Rejection::Leak), "{statement}");
        }
    });
}

#[test]
fn skeleton_may_fail_every_test() {
    in_a_world(|world| {
        let words = NAMES.map(|it| format!("fails_{it}")).join(", ");
        let task = world
            .decide(Proposal { expects: Expects::ManyFail, ..world.with_bug(&words) })
            .unwrap();
        assert_eq!(task.tests.fail_to_pass, *world.context.listed);
        assert_eq!(verify(&task, &world.context, CHECKS).unwrap().err(), None);
    });
}

#[test]
fn pair_lists_its_new_test_and_leaves_out_those_that_depend_on_timing_or_hang() {
    in_a_world(|world| {
        let start = bug("fails_new");
        let tested = tree(&start, &[&NAMES[..], &["new", "timed", "waiting"]].concat());
        let trees = Trees { start: tree(&start, &NAMES), solved: tree(SOLVED, &NAMES), tested };
        let pair = Pair { trees, paths: world.context.environment.recipe.paths.clone() };
        let tryout = try_out(&world.context, &pair, &|_| {}).unwrap();
        assert_eq!(tryout.complaint, None);
        let proposal = world.proposal(Changes::Pair(Box::new((pair, tryout))), "It is wrong.");
        let evidence = Paired.prove(&proposal).unwrap();
        let task = accept(proposal, evidence, CHECKS).unwrap();
        assert_eq!(task.tests.fail_to_pass, [id("new")].into());
        assert!(!task.tests.listed.contains(&id("timed")));
        assert_eq!(verify(&task, &world.context, CHECKS).unwrap().err(), None);
    });
}

#[test]
fn part_with_no_hidden_test_of_its_own_is_idle() {
    in_a_world(|world| {
        let proposal = world.with_bug("fails_one");
        let origin = proposal.origin.clone();
        let part =
            Part { origin, range: 0..0, replacement: Vec::new(), witnesses: [id("two")].into() };
        let proposal = Proposal { detail: Detail::Parts(vec![part]), ..proposal };
        assert_eq!(reason(world.decide(proposal)), Some(Rejection::IdlePart));
    });
}

#[test]
fn rejection_by_the_symptoms_costs_one_run() {
    in_a_world(|world| {
        let too_near = Phase::Symptoms.check(|_, _| Err(Rejection::TooNear.because("").into()));
        let before = *locked(&world.machine.runs);
        let decision = world.decide(world.with_bug("fails_one").with_check(too_near));
        assert_eq!(
            (reason(decision), *locked(&world.machine.runs) - before),
            (Some(Rejection::TooNear), 1)
        );
    });
}

#[test]
fn run_that_the_machine_ends_once_is_made_again_and_one_that_cannot_start_decides_nothing() {
    in_a_world(|world| {
        world.strike("killed", 1);
        assert_eq!(reason(world.decide(world.with_bug("fails_one"))), None);
        world.strike("cannot_start", 1);
        assert!(matches!(world.decide(world.with_bug("fails_one")), Err(Stop::Fault(_))));
    });
}

#[test]
fn verify_finds_a_task_whose_lists_or_commit_are_wrong() {
    in_a_world(|world| {
        let task = world.decide(world.with_bug("fails_one")).unwrap();
        let mut wrong_list = task.clone();
        wrong_list.tests.fail_to_pass.insert(id("two"));
        let wrong_commit = Task { base_commit: "0".repeat(40), ..task };
        for (task, words) in [(wrong_list, "exactly FAIL_TO_PASS"), (wrong_commit, "base_commit")] {
            assert!(verify(&task, &world.context, CHECKS).unwrap().unwrap_err().contains(words));
        }
    });
}

#[test]
fn verify_keeps_a_task_whose_other_test_fails_only_now_and_then() {
    in_a_world(|world| {
        let task = world.decide(world.with_bug("fails_one")).unwrap();
        world.strike("alternates_two", usize::MAX);
        assert_eq!(verify(&task, &world.context, CHECKS).unwrap().err(), None);
    });
}

#[test]
fn fault_of_the_machine_is_never_a_finding_however_long_it_lasts() {
    for fault in ["fails_three", "breaks", "hangs", "killed", "cannot_start"] {
        in_a_world(|world| {
            let task = world.decide(world.with_bug("fails_one")).unwrap();
            for runs in [1, 2, 3, 4, 5, usize::MAX] {
                world.strike(fault, runs);
                let finding = verify(&task, &world.context, CHECKS);
                assert!(!matches!(finding, Ok(Err(_))), "{fault} for {runs} runs: {finding:?}");
                assert!(runs < usize::MAX || finding.is_err());
                world.strike(fault, runs);
                assert!(
                    !matches!(adopt(&task, &world.context, CHECKS), Ok(Err(_))),
                    "{fault} for {runs} runs"
                );
            }
        });
    }
}

struct Labelling;

impl Check for Labelling {
    fn check(&self, draft: &mut Draft<'_>, _: &Context<'_>) -> Gated<()> {
        draft.labels.insert(Label::Ambiguous);
        Ok(())
    }
}

#[test]
fn task_that_is_moved_gets_what_the_checks_add() {
    in_a_world(|world| {
        let task = world.decide(world.with_bug("fails_one")).unwrap();
        let moved =
            adopt(&task, &world.context, &[CHECKS, &[&Labelling]].concat()).unwrap().unwrap();
        assert_eq!(
            (moved.id, moved.review.labels),
            (task.id, [Label::Ambiguous, Label::OldChecks].into())
        );
    });
}

#[test]
fn bug_with_no_check_to_hold_out_is_rejected_and_an_old_task_with_none_is_unsound() {
    in_a_world(|world| {
        let proposal = world.with_bug("fails_one");
        let evidence = Cold.prove(&proposal).unwrap();
        let checks = &[CHECKS, &[&crate::checks::held_out::HeldOut]].concat();
        assert_eq!(reason(accept(proposal, evidence, checks)), Some(Rejection::NoHeldOutCheck));
        let old = world.decide(world.with_bug("fails_one")).unwrap();
        let finding = verify(&old, &world.context, checks).unwrap().unwrap_err();
        assert!(finding.contains("an agent cannot see"), "{finding}");
    });
}
