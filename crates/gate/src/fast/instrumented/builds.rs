//! Builds that many runs share: the suite with probes, and with a batch of edits behind switches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun, Testbed};
use swemill_harness::Run;
use swemill_harness::instrumented::{
    self as runners, Function, Insert, Instrumented, Programs, WARM, within,
};
use swemill_store::Scratch;
use swemill_syntax::{Edit, Language, encloses};
use swemill_task::{CandidateId, Conditions, Event, Events, Mutant, Tree, locked};

use super::workers::Workers;
use crate::checks::near_misses::near_misses;
use crate::context::Context;
use crate::fast::Batching;

/// Where tools keep what they have built.
const KEPT: [&str; 4] =
    [WARM, "/opt/swemill/target", "/opt/swemill/go/cache", "/testbed/node_modules"];

/// A suite that is compiled with probes or arms.
pub struct Build {
    pub tree: Tree,
    pub layer: Scratch,
    pub programs: Programs,
    /// The inserts that it holds.
    pub numbers: BTreeSet<usize>,
}

struct Batch {
    candidates: Vec<Mutant>,
    with_near_misses: bool,
    /// Made on first use. The inner one is `None` where the switches cannot be trusted.
    switches: Mutex<Option<Option<Switches>>>,
}

struct Switches {
    build: Arc<Build>,
    /// The choice that turns each edit on.
    choices: HashMap<CandidateId, usize>,
}

/// Runs `work` on a tree, and keeps what it builds.
fn keeping<T>(
    context: &Context<'_>,
    testbed: &Testbed<'_>,
    runner: &dyn runners::InstrumentedRunner,
    tree: &Tree,
    layers: &[&Path],
    work: impl FnOnce(&mut Run<'_>) -> Result<T>,
) -> Result<(Option<T>, Scratch)> {
    let mut result = None;
    let (draft, layer) = (testbed.workspace.scratch()?, testbed.workspace.scratch()?);
    let cold = RunPlan::cold(Conditions::STANDARD, testbed.environment.timeouts().first_run());
    let run_plan =
        RunPlan { warm: true, keep: Some(&draft), layers, only: Some(&context.listed), ..cold };
    let run = testbed.run_with(tree, run_plan, |shell, plan| {
        let (value, report, log) = within(shell, plan, usize::MAX, work)?;
        result = Some(value);
        Ok((report, log))
    })?;
    if run.report.stopped.is_some() {
        return Ok((None, layer));
    }
    swemill_image::prune(&draft.join("upper"), &|path, is_folder| {
        let mut kept = KEPT.iter().map(|it| Path::new(&it[1..]));
        kept.any(|it| path.starts_with(it) || it.starts_with(path)) || runner.keeps(path, is_folder)
    })?;
    std::fs::rename(draft.join("upper"), &*layer)?;
    Ok((result, layer))
}

pub struct InstrumentedBackend<'a> {
    pub(super) context: &'a Context<'a>,
    pub(super) testbed: &'a Testbed<'a>,
    pub(super) runner: Box<dyn runners::InstrumentedRunner>,
    /// What a build of the solved tree left.
    pub(super) warm: Scratch,
    /// What a cold run is taken to need for one of its larger parts.
    pub(super) part_seconds: f64,
    pub(super) workers: Workers,
    /// Each expected candidate's batch.
    batches: Mutex<HashMap<CandidateId, Arc<Batch>>>,
}

impl<'a> InstrumentedBackend<'a> {
    pub fn open(
        context: &'a Context<'a>,
        testbed: &'a Testbed<'a>,
        events: Events<'_>,
    ) -> Result<Option<Self>> {
        let runner = runners::open(
            &testbed.environment.recipe,
            &testbed.solved,
            &testbed.workspace.objects,
            &context.sites,
            &context.listed,
        )?;
        let Some(runner) = runner else { return Ok(None) };
        if runner.is_compiled() {
            events(Event::Note("Building the project for quick runs"));
        }
        let (done, warm) =
            keeping(context, testbed, &*runner, &testbed.solved, &[], |run| runner.warm_up(run))?;
        let parts = BTreeSet::from_iter(context.listed.iter().map(|id| runner.place(id).0)).len();
        let part_seconds = testbed.environment.baseline.seconds / (parts.max(1) as f64).sqrt();
        let workers = Workers::new(testbed)?;
        Ok(done.map(|()| Self {
            context,
            testbed,
            runner,
            warm,
            part_seconds,
            workers,
            batches: Mutex::default(),
        }))
    }

    pub(super) fn run_switched(
        &self,
        build: &Build,
        choice: usize,
        tree: &Tree,
        run_plan: RunPlan<'_>,
        most_failures: usize,
    ) -> Result<TestRun> {
        let run_plan = RunPlan { warm: true, layers: &[&self.warm, &build.layer], ..run_plan };
        self.testbed.run_with(tree, run_plan, |shell, plan| {
            shell.provide("choice", choice.to_string().as_bytes())?;
            let work = |run: &mut Run<'_>| self.runner.run_compiled(run, &build.programs);
            within(shell, plan, most_failures, work).map(|((), report, log)| (report, log))
        })
    }

    /// Groups the edits that have no batch yet.
    pub(super) fn add_batches(&self, mutants: &[&Mutant], batching: Batching) {
        let Batching { size, with_near_misses } = batching;
        let mut batches = locked(&self.batches);
        let new =
            Vec::from_iter(mutants.iter().copied().filter(|it| !batches.contains_key(&it.id)));
        for mutants in new.chunks(size) {
            let candidates = mutants.iter().copied().cloned().collect();
            let batch =
                Arc::new(Batch { candidates, with_near_misses, switches: Mutex::default() });
            batches.extend(mutants.iter().map(|it| (it.id.clone(), batch.clone())));
        }
    }

    /// A batch's build is freed when its last edit has left.
    pub(super) fn leave_batch(&self, mutant: &Mutant) {
        locked(&self.batches).remove(&mutant.id);
    }

    pub(super) fn functions(&self, path: &str) -> Result<(Arc<[u8]>, Vec<Function>)> {
        let testbed = self.testbed;
        let text = testbed.solved.read(path, &testbed.workspace.objects)?.unwrap_or_default();
        let language = Language::of_path_in(path, &testbed.environment.recipe.language);
        Ok((text.clone(), language.map_or(Vec::new(), |it| runners::functions(it, &text))))
    }

    /// Compiles the suite with as many of `inserts` as the compiler takes.
    pub(super) fn build(&self, mut inserts: BTreeMap<usize, Insert<'_>>) -> Result<Option<Build>> {
        let (solved, objects) = (&self.testbed.solved, &self.testbed.workspace.objects);
        // Errors of one kind or in one package hide the later ones.
        loop {
            let made = Instrumented::new(&*self.runner, solved, objects, &inserts)?;
            let (outcome, layer) = keeping(
                self.context,
                self.testbed,
                &*self.runner,
                &made.tree,
                &[&self.warm],
                |run| self.runner.compile(run),
            )?;
            let blamed = match outcome {
                Some(Ok(programs)) => {
                    let numbers = inserts.into_keys().collect();
                    return Ok(Some(Build { tree: made.tree, layer, programs, numbers }));
                }
                Some(Err(faults)) => made.to_blame(&faults, &inserts, objects)?,
                None => BTreeSet::new(),
            };
            if blamed.is_empty() {
                return Ok(None);
            }
            inserts.retain(|number, _| !blamed.contains(number));
        }
    }

    /// A build of the batch's edits, if it passes every test with none of them switched on.
    fn switches(&self, batch: &Batch) -> Result<Option<Switches>> {
        let Context { solved, layout, workspace, .. } = self.context;
        let mut edits = batch.candidates.clone();
        for candidate in batch.candidates.iter().filter(|_| batch.with_near_misses) {
            let broken = candidate.applied_to(solved, &workspace.objects)?;
            edits.extend(near_misses(&broken, solved, layout, &workspace.objects)?);
        }
        let (mut files, mut inserts, mut choices) =
            (HashMap::new(), BTreeMap::new(), HashMap::new());
        for (candidate, choice) in edits.iter().zip(1..) {
            if *choices.entry(candidate.id.clone()).or_insert(choice) != choice {
                continue;
            }
            let (path, range) = (&*candidate.origin.path, &candidate.range);
            if !files.contains_key(path) {
                files.insert(path, self.functions(path)?);
            }
            let (text, functions) = &files[path];
            let Some(Function { span, body }) =
                functions.iter().find(|it| encloses(&it.body.span, range))
            else {
                continue;
            };
            let edited = [
                &text[body.span.start..range.start],
                &candidate.replacement,
                &text[range.end..body.span.end],
            ];
            if let Some(arm) = self.runner.arm(path, body, &edited.concat(), choice) {
                let (start, end) = (body.span.start..body.span.start, body.span.end..body.span.end);
                let mut edits = vec![Edit::replace(start, arm)];
                edits.extend(self.runner.end_of_arm().map(|it| Edit::replace(end, it)));
                inserts.insert(choice, Insert { path, function: span.clone(), edits });
            }
        }
        let Some(build) = self.build(inserts)? else { return Ok(None) };
        let context = self.context;
        let run_plan = context.warm_plan();
        let control = self.run_switched(
            &build,
            0,
            &context.solved,
            RunPlan { only: Some(&context.listed), ..run_plan },
            0,
        )?;
        choices.retain(|_, choice| build.numbers.contains(choice));
        let is_sound = context.listed.iter().all(|id| control.report.passed(id));
        Ok(is_sound.then(|| Switches { build: Arc::new(build), choices }))
    }

    /// The build of `host`, if it holds an edit, and that edit's choice there.
    pub(super) fn switch(
        &self,
        host: &Mutant,
        edit: &Mutant,
    ) -> Result<Option<(Arc<Build>, usize)>> {
        let Some(batch) = locked(&self.batches).get(&host.id).cloned() else { return Ok(None) };
        let mut switches = locked(&batch.switches);
        if switches.is_none() {
            *switches = Some(self.switches(&batch)?);
        }
        let switches = switches.as_ref().and_then(Option::as_ref);
        Ok(switches.and_then(|it| Some((it.build.clone(), *it.choices.get(&edit.id)?))))
    }
}
