//! `label`: what one cold run of the whole suite says of each candidate. No decision is stored.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_gate::{Gate, pool};
use swemill_task::{CandidateId, Family, ModelStage, Rejection, TestId, refuse};

use crate::cli::Labelling;
use crate::output::{Output, counted};

#[derive(Serialize)]
struct Labelled<'a> {
    id: &'a CandidateId,
    /// Null where the run is none that a task could rest on.
    failing: Option<&'a BTreeSet<TestId>>,
    rejection: Option<Rejection>,
}

pub fn label(root: &Path, options: &Labelling, engine: EngineKind, output: Output) -> Result<()> {
    if options.selection.families() != [Family::Mutate] {
        refuse!("`label` takes only --family mutate");
    }
    let settings = options.setup.models.settings(|it| it == ModelStage::Setup)?;
    super::setup::each(
        root,
        (&options.setup, &settings, swemill_task::Shard::WHOLE),
        engine,
        output,
        |job| {
            let gate = Gate::new(job.set_up()?)?;
            let (solved, recipe) = (&gate.testbed.solved, &gate.testbed.environment.recipe);
            let mut all = swemill_families::mutations(
                solved,
                &gate.testbed.workspace.objects,
                recipe,
                options.selection.seed,
            )?;
            all.truncate(options.selection.most());
            let candidates = Vec::from_iter(all.iter().step_by(options.every.into()));
            pool::in_order(
                &candidates,
                options.jobs.count(),
                |it| gate.label(it),
                |candidate, label| {
                    let rejection = label.as_ref().err().map(|it| it.reason);
                    let labelled =
                        Labelled { id: &candidate.id, failing: label.as_ref().ok(), rejection };
                    output.print(&labelled, || {
                        let result = match &label {
                            Ok(tests) => counted(tests.len(), "failing test"),
                            Err(rejected) => rejected.reason.to_string(),
                        };
                        format!(
                            "{}:{}  {}  {result}",
                            candidate.origin.path, candidate.origin.line, candidate.origin.strategy
                        )
                    })?;
                    Ok(ControlFlow::Continue(()))
                },
            )
        },
    )
}
