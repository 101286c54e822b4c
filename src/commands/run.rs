//! `run`, the main job: set up, propose, validate, and write the tasks.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_gate::{Describe, Fast, Gate, Step, pool};
use swemill_statement::Writer;
use swemill_store::{Audits, Funnel};
use swemill_task::{Candidate, CandidateId, Environment, Rejection};

use super::inspect::{audit_text, baseline_text, funnel_text, mismatch_text};
use crate::cli::{Confirm, Run};
use crate::output::{Output, counted, note};
use crate::progress::Progress;

const DEFAULT_TASKS: usize = 100;
/// The least and the most edits that are compiled into one build.
const BATCH: (usize, usize) = (20, 500);

#[derive(Serialize)]
struct Outcome<'a> {
    repo: &'a str,
    #[serde(flatten)]
    funnel: &'a Funnel,
    /// Of the whole environment.
    audit: &'a Audits,
    workspace_tasks: usize,
    tasks_file: &'a str,
}

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    super::setup::each(root, &options.setup, engine, output, |testbed| {
        make_tasks(&Gate::new(testbed)?, options, output)
    })
}

fn make_tasks(gate: &Gate<'_>, options: &Run, output: Output) -> Result<()> {
    let workspace = gate.testbed.workspace;
    let Environment { repository, recipe, baseline, .. } = &gate.testbed.environment;
    note(&format!("{}: {}", repository.name, baseline_text(baseline)));

    let candidates = super::candidates::select(
        &options.selection,
        &gate.testbed.solved,
        &workspace.objects,
        recipe,
    )?;
    let default = if options.selection.candidates.is_some() { usize::MAX } else { DEFAULT_TASKS };
    let wanted = options.tasks.map_or(default, usize::from);
    let funnel = validate(gate, &candidates, wanted, options)?;
    let audit = workspace.database.audits(&gate.testbed.environment.id)?;

    let workspace_tasks = super::refresh_tasks_file(workspace)?;
    let file = workspace.tasks_file().display().to_string();
    let outcome = Outcome {
        repo: &repository.name,
        funnel: &funnel,
        audit: &audit,
        workspace_tasks,
        tasks_file: &file,
    };
    let text = funnel_text(&funnel) + &audit_text(&audit);
    output.print(&outcome, || match workspace_tasks {
        0 => text,
        count => format!("{text}\n\n{} in {file}", counted(count, "task")),
    })?;
    if workspace_tasks == 0 && candidates.is_empty() {
        bail!(
            "there is nothing to mutate. Check `paths.source` in {}.",
            workspace.recipe_file(&repository.name).display()
        );
    } else if workspace_tasks == 0 {
        bail!(
            "no candidate became a task. The reasons are above; more --candidates or another --seed may give some."
        );
    } else if funnel.tasks < wanted && options.selection.candidates.is_none() {
        note("Every candidate has been tried.");
    }
    Ok(())
}

/// Decides candidates in their order, so that any interruption or number of jobs gives the same tasks.
fn validate(
    gate: &Gate<'_>,
    candidates: &[Candidate],
    wanted: usize,
    options: &Run,
) -> Result<Funnel> {
    let (testbed, workspace) = (&gate.testbed, gate.testbed.workspace);
    let (environment, database, jobs) =
        (&testbed.environment, &workspace.database, options.jobs.count());
    let mut tally = Tally::new(candidates, wanted, database.decisions(&environment.id)?);
    if tally.is_done() {
        return Ok(tally.funnel);
    }
    let fast = match options.confirm {
        Confirm::Audit => Fast::open(gate, jobs, &note)?,
        Confirm::Full => None,
    };
    if fast.is_none() && options.confirm == Confirm::Audit {
        note("No selection of tests is safe here, so each candidate runs the whole suite");
    }
    let writer = Writer::new(
        &environment.repository.name,
        &environment.recipe,
        &testbed.solved,
        &testbed.layout,
        &workspace.objects,
    )?;
    let decide = |step: &Step<'_>| {
        let seed = step.candidate.id.as_str();
        let describe: Describe<'_> =
            &|tree, failures, answer| writer.write(seed, tree, failures, answer);
        match &fast {
            Some(fast) => fast.decide(step, describe),
            None => Ok((gate.validate(step.candidate, describe)?, None)),
        }
    };
    let mut progress = Progress::new();
    progress.skip_to(tally.share());
    while !tally.is_done() {
        let undecided = tally.undecided();
        let batch =
            wanted.saturating_sub(tally.funnel.tasks).saturating_mul(2).clamp(BATCH.0, BATCH.1);
        let steps = match &fast {
            Some(fast) => fast.plan(&undecided, &database.audits(&environment.id)?, batch),
            None => undecided.into_iter().map(Step::cold).collect(),
        };
        pool::in_order(&steps, jobs, decide, |step, (decision, trail)| {
            database.decide(&environment.id, step.candidate, &decision, trail.as_ref())?;
            if let Some(mismatch) = trail.as_ref().and_then(|it| it.mismatch.as_ref()) {
                progress.above(|| note(&mismatch_text(mismatch)));
                // The results of its kind are withdrawn.
                tally = Tally::new(candidates, wanted, database.decisions(&environment.id)?);
            } else {
                tally.add(step.candidate, decision.err().map(|rejected| rejected.reason));
            }
            let Funnel { tasks, candidates, .. } = tally.funnel;
            let text =
                format!("{} from {}", counted(tasks, "task"), counted(candidates, "candidate"));
            progress.update(tally.share(), &text);
            let stops = tally.is_done() || trail.is_some_and(|it| step.upsets_plan(&it));
            Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    Ok(tally.funnel)
}

/// Counts a run's candidates in their order, up to the first that is undecided or not needed.
struct Tally<'a> {
    candidates: &'a [Candidate],
    wanted: usize,
    decided: HashMap<CandidateId, Option<Rejection>>,
    funnel: Funnel,
}

impl<'a> Tally<'a> {
    fn new(
        candidates: &'a [Candidate],
        wanted: usize,
        decided: HashMap<CandidateId, Option<Rejection>>,
    ) -> Self {
        let mut tally = Self { candidates, wanted, decided, funnel: Funnel::default() };
        tally.advance();
        tally
    }

    fn add(&mut self, candidate: &Candidate, rejection: Option<Rejection>) {
        self.decided.insert(candidate.id.clone(), rejection);
        self.advance();
    }

    fn advance(&mut self) {
        while !self.is_done()
            && let Some(rejection) = self.decided.get(&self.candidates[self.funnel.candidates].id)
        {
            self.funnel.count(*rejection);
        }
    }

    fn is_done(&self) -> bool {
        self.funnel.tasks == self.wanted || self.funnel.candidates == self.candidates.len()
    }

    fn undecided(&self) -> Vec<&'a Candidate> {
        self.candidates.iter().filter(|it| !self.decided.contains_key(&it.id)).collect()
    }

    fn share(&self) -> f64 {
        (self.funnel.tasks as f64 / self.wanted as f64)
            .max(self.funnel.candidates as f64 / self.candidates.len() as f64)
    }
}
