//! The `write_tests` family: the agent is to write the tests that catch a bug, or a module's mutants.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_gate::checks::ask_for_tests;
use swemill_gate::{Changes, Context, Draft, Phase, Proposal, Screener};
use swemill_statement::{report, test_request};
use swemill_syntax::{Edit, Language, disguises};
use swemill_task::{
    CandidateId, Gated, Mutant, Origin, Rejection, StatementDetail, Task, TestId, Trees, digest,
};

use crate::candidate::{Candidate, Cost, Subject, Submit};
use crate::family::{Decisions, Family};
use crate::inputs::{Inputs, Registration};
use crate::mutate::mutations;

/// Of a `mutants` task: how many edits are tried, and the least and the most that it gets.
const TRIED: usize = 16;
const BUGS: (usize, usize) = (3, 4);
/// An edit that more tests fail would take much of the suite with it, and any test would catch it.
const FEW: usize = 8;
/// Every third candidate is a module.
const TURN: usize = 3;
/// The most candidates that are offered at once.
const AT_ONCE: usize = 200;

pub static WRITE_TESTS: Registration =
    Registration::new("write_tests", usize::MAX, open).only_by_name();

struct WriteTests<'a> {
    screener: Screener<'a>,
    plans: Vec<Plan>,
}

/// One edit for a task that gives its symptom, or several of one file for a task that names the file.
struct Plan {
    id: CandidateId,
    origin: Origin,
    edits: Vec<Mutant>,
}

impl Plan {
    fn new(strategy: &str, edits: Vec<Mutant>) -> Option<Self> {
        let family = WRITE_TESTS.name.clone();
        let origin =
            Origin { family, strategy: strategy.to_owned(), ..edits.first()?.origin.clone() };
        let ids = [WRITE_TESTS.name.as_str(), strategy]
            .into_iter()
            .chain(edits.iter().map(|it| it.id.as_str()));
        Some(Self { id: CandidateId(digest(ids)[..16].to_owned()), origin, edits })
    }
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let (context, fast) = (inputs.base()?.context(), inputs.base()?.fast()?);
    let Context { solved, workspace, environment, .. } = context;
    let mut edits =
        mutations(solved, &workspace.objects, &environment.recipe, inputs.options.seed)?;
    edits.retain(|it| fast.is_none_or(|fast| fast.is_reached(it)));

    let (mut files, mut modules) = (BTreeMap::<_, Vec<Mutant>>::new(), Vec::new());
    for edit in &edits {
        let own = files.entry(&edit.origin.path).or_default();
        own.push(edit.clone());
        modules.extend((own.len() == TRIED).then(|| std::mem::take(own)));
    }
    modules.extend(files.into_values().filter(|it| it.len() >= BUGS.0));
    let mut modules = modules.into_iter().filter_map(|it| Plan::new("mutants", it));
    let mut plans = Vec::new();
    for (at, edit) in edits.into_iter().enumerate() {
        plans.extend(Plan::new("symptom", vec![edit]));
        plans.extend((at % (TURN - 1) == 0).then(|| modules.next()).flatten());
    }
    Ok(Box::new(WriteTests { screener: Screener { context, fast }, plans }))
}

impl Family for WriteTests<'_> {
    fn propose(&mut self, decided: &dyn Decisions, _: usize) -> Result<Vec<Candidate<'_>>> {
        let this = &*self;
        let next = this.plans.iter().skip(decided.position()).take(AT_ONCE);
        Ok(next
            .map(|plan| {
                let offer = move |submit: Submit<'_>| match &plan.edits[..] {
                    [edit] => this.offer_symptom(plan, edit, submit),
                    _ => this.offer_module(plan, submit),
                };
                Candidate {
                    cost: Cost::High,
                    ..Candidate::new(
                        plan.id.clone(),
                        Subject::Code(Cow::Borrowed(&plan.origin)),
                        offer,
                    )
                }
            })
            .collect())
    }
}

impl WriteTests<'_> {
    /// The tests that an edit fails, if a test that only reads the source could be exposed.
    fn screen(&self, edit: &Mutant) -> Gated<BTreeSet<TestId>> {
        let Context { solved, workspace, .. } = self.screener.context;
        let path = &edit.origin.path;
        let right = solved.read(path, &workspace.objects)?.unwrap_or_default();
        let wrong = Edit::replace(edit.range.clone(), &edit.replacement).apply(&right);
        if Language::of_path(path).is_none_or(|it| disguises(it, &right, &wrong, 0).is_empty()) {
            return Err(Rejection::NoRewrite.because("the edit lies in no function's body").into());
        }
        Ok(self.screener.screen(edit)?.map_err(|it| it.because(""))?.tests)
    }

    fn offer_symptom(&self, plan: &Plan, edit: &Mutant, submit: Submit<'_>) -> Gated<Task> {
        let context = self.screener.context;
        self.screen(edit)?;
        let broken = edit.applied_to(&context.solved, &context.workspace.objects)?;
        let proposal = Proposal::new(context, plan.origin.clone(), Changes::Files(broken));
        submit(proposal.with_check(Phase::Requirements.check(ask_for_a_test)))
    }

    fn offer_module(&self, plan: &Plan, submit: Submit<'_>) -> Gated<Task> {
        let context = self.screener.context;
        self.screener.fast.iter().for_each(|it| it.expect(&Vec::from_iter(&plan.edits), TRIED));
        let (mut bugs, mut hidden) = (Vec::<&Mutant>::new(), BTreeSet::new());
        for edit in &plan.edits {
            let is_apart = bugs
                .iter()
                .all(|it| it.range.end <= edit.range.start || edit.range.end <= it.range.start);
            if is_apart
                && bugs.len() < BUGS.1
                && let Ok(tests) = swemill_task::Stop::split(self.screen(edit))?
                && BTreeSet::from_iter(tests.iter().map(|it| context.sites.get(it))).len() <= FEW
                && (&hidden | &tests).len() <= context.most_failures()
            {
                hidden.extend(tests);
                bugs.push(edit);
            }
        }
        if bugs.len() < BUGS.0 {
            return Err(Rejection::NoTestFails
                .because("too few edits of the module fail a few tests each")
                .into());
        }
        let path = &plan.origin.path;
        let right = context.solved.read(path, &context.workspace.objects)?.unwrap_or_default();
        let mut broken = context.solved.clone();
        broken.write(
            path,
            Edit::apply_all(
                bugs.iter().map(|it| Edit::replace(it.range.clone(), &it.replacement)).collect(),
                &right,
            ),
        );
        let origin = Origin {
            entity: bugs[0].origin.entity.clone(),
            line: bugs[0].origin.line,
            ..plan.origin.clone()
        };
        let proposal = Proposal::new(context, origin, Changes::Files(broken));
        submit(proposal.with_check(
            Phase::Hiding.check(|draft, context| ask_for_a_suite(&bugs, draft, context)),
        ))
    }
}

/// The start tree keeps the bug, and the statement tells what its example has shown.
fn ask_for_a_test(draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
    if !draft.problem.examples.iter().all(test_request::can_be_told) {
        return Err(Rejection::NoStatement
            .because("its symptom cannot be told without the test")
            .into());
    }
    draft.problem.statement_detail = StatementDetail::Symptom;
    let start = draft.tree_ids(context)?.start;
    report::write(&mut draft.problem, &context.environment, &start)?;
    let text = test_request::for_bug(draft.problem.told(), &context.environment.recipe)?;
    draft.problem.set_plain(&text);

    let Trees { start, solved, tested } = draft.trees().clone();
    let read =
        |tree: &swemill_task::Tree| tree.read(&draft.origin.path, &context.workspace.objects);
    let (right, wrong) = (read(&solved)?.unwrap_or_default(), read(&start)?.unwrap_or_default());
    let trees = Trees { solved: tested, tested: start.clone(), start };
    ask_for_tests(draft, context, trees, &right, &[wrong.to_vec()])
}

/// The start tree has right code, and lacks the tests that the bugs fail.
fn ask_for_a_suite(bugs: &[&Mutant], draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
    let (path, start) = (draft.origin.path.clone(), draft.trees().solved.clone());
    let read = |tree: &swemill_task::Tree| {
        tree.read(&path, &context.workspace.objects).map(Option::unwrap_or_default)
    };
    // The grader puts the agent's tests into each text, in place of any that it has.
    let right = read(&context.solved)?;
    let wrong = Vec::from_iter(
        bugs.iter().map(|it| Edit::replace(it.range.clone(), &it.replacement).apply(&right)),
    );
    if Language::of_path(&path).is_some_and(|it| !it.manifest.inline_tests)
        && read(&start)? != right
    {
        return Err(Rejection::NoRewrite.because("the file holds examples that are tests").into());
    }
    let functions = Vec::from_iter(BTreeSet::from_iter(bugs.iter().map(|it| &*it.origin.entity)));
    draft.set_statement(
        test_request::for_module(&path, &functions, &context.environment.recipe)?.into(),
    );
    let trees = Trees { solved: context.solved.clone(), tested: start.clone(), start };
    ask_for_tests(draft, context, trees, &right, &wrong)
}
