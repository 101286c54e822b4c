//! Builds that many runs share: the suite with probes, and with a batch of edits behind switches.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use swemill_environment::Trial;
use swemill_harness::Run;
use swemill_harness::probed::{
    self as runners, Function, Insert, Instrumented, Programs, WARM, within,
};
use swemill_store::Scratch;
use swemill_syntax::{Edit, Language, encloses};
use swemill_task::{Candidate, Conditions, Tree};

use super::Probed;
use crate::Gate;
use crate::fast::locked;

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

pub struct Batch<'a> {
    pub candidates: Vec<&'a Candidate>,
    /// Made on first use. The inner one is `None` where the switches cannot be trusted.
    pub build: Mutex<Option<Option<Arc<Build>>>>,
}

/// Runs `work` on a tree, and keeps what it builds.
pub fn keeping<T>(
    gate: &Gate<'_>,
    tree: &Tree,
    layers: &[&Path],
    work: impl FnOnce(&mut Run<'_>) -> Result<T>,
) -> Result<(Option<T>, Scratch)> {
    let (testbed, mut result) = (&gate.testbed, None);
    let (draft, layer) = (testbed.workspace.scratch()?, testbed.workspace.scratch()?);
    let cold = Trial::cold(Conditions::STANDARD, testbed.environment.recipe.limits.seconds);
    let trial = Trial { warm: true, keep: Some(&draft), layers, only: Some(&gate.listed), ..cold };
    let run = testbed.run_with(tree, trial, |shell, plan| {
        let (value, report, log) = within(shell, plan, usize::MAX, work)?;
        result = Some(value);
        Ok((report, log))
    })?;
    if run.report.stopped.is_some() {
        return Ok((None, layer));
    }
    swemill_image::prune(&draft.join("upper"), &|path, _| {
        let mut kept = KEPT.iter().map(|it| Path::new(&it[1..]));
        kept.any(|it| path.starts_with(it) || it.starts_with(path))
    })?;
    std::fs::rename(draft.join("upper"), &*layer)?;
    Ok((result, layer))
}

impl Probed<'_> {
    pub(super) fn functions(&self, path: &str) -> Result<(Arc<[u8]>, Vec<Function>)> {
        let testbed = &self.gate.testbed;
        let text = testbed.solved.read(path, &testbed.workspace.objects)?.unwrap_or_default();
        let language = Language::of_path_in(path, &testbed.environment.recipe.language);
        Ok((text.clone(), language.map_or(Vec::new(), |it| runners::functions(it, &text))))
    }

    /// Compiles the suite with as many of `inserts` as the compiler takes.
    pub(super) fn build(&self, mut inserts: BTreeMap<usize, Insert<'_>>) -> Result<Option<Build>> {
        let (solved, objects) = (&self.gate.testbed.solved, &self.gate.testbed.workspace.objects);
        // Errors of one kind or in one package hide the later ones.
        loop {
            let made = Instrumented::new(&*self.runner, solved, objects, &inserts)?;
            let (outcome, layer) =
                keeping(self.gate, &made.tree, &[&self.warm], |run| self.runner.compile(run))?;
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
    fn switches(&self, batch: &Batch<'_>) -> Result<Option<Build>> {
        let (mut files, mut inserts) = (HashMap::new(), BTreeMap::new());
        for (candidate, choice) in batch.candidates.iter().zip(1..) {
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
                let edits = vec![Edit::replace(body.span.start..body.span.start, arm)];
                inserts.insert(choice, Insert { path, function: span.clone(), edits });
            }
        }
        let Some(build) = self.build(inserts)? else { return Ok(None) };
        let (gate, trial) = (self.gate, self.gate.trial(Conditions::STANDARD));
        let control = self.run_switched(
            &build,
            0,
            &gate.testbed.solved,
            Trial { only: Some(&gate.listed), ..trial },
        )?;
        Ok(gate.listed.iter().all(|id| control.report.passed(id)).then_some(build))
    }

    /// The build that holds a candidate, and its choice there.
    pub(super) fn switch(&self, candidate: &Candidate) -> Result<Option<(Arc<Build>, usize)>> {
        let Some((batch, choice)) = locked(&self.batches).get(&candidate.id).cloned() else {
            return Ok(None);
        };
        let mut build = locked(&batch.build);
        if build.is_none() {
            *build = Some(self.switches(&batch)?.map(Arc::new));
        }
        Ok(build.clone().flatten().filter(|it| it.numbers.contains(&choice)).map(|it| (it, choice)))
    }
}
