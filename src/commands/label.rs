//! `label`: what one cold run of the whole suite says of each candidate. No decision is stored.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_pipeline::label_all;
use swemill_task::{
    CandidateId, ModelStage, Mutant, Rejected, Rejection, Shard, TestId, counted, refuse,
};

use super::setup::Repositories;
use crate::cli::Labelling;
use crate::output::Output;

#[derive(Serialize)]
struct Labelled<'a> {
    id: &'a CandidateId,
    /// Null where the run is none that a task could rest on.
    failing: Option<&'a BTreeSet<TestId>>,
    rejection: Option<Rejection>,
}

pub fn label(root: &Path, options: &Labelling, engine: EngineKind, output: Output) -> Result<()> {
    if options.selection.families().iter().any(|it| !it.is_divisible) {
        refuse!("`label` takes only --family mutate");
    }
    let settings = options.setup.models.settings(|it| it == ModelStage::Setup)?;
    let choose = |all: Vec<Mutant>| {
        all.into_iter().take(options.selection.most()).step_by(options.every.into()).collect()
    };
    let print = |Mutant { id, origin, .. }: &Mutant, label: Result<BTreeSet<TestId>, Rejected>| {
        let rejection = label.as_ref().err().map(|it| it.reason);
        output.print(&Labelled { id, failing: label.as_ref().ok(), rejection }, || {
            let result = match &label {
                Ok(tests) => counted(tests.len(), "failing test"),
                Err(rejected) => rejected.reason.to_string(),
            };
            format!("{}:{}  {}  {result}", origin.path, origin.line, origin.strategy)
        })
    };
    let repositories = Repositories { root, options: &options.setup, engine, shard: Shard::WHOLE };
    repositories.each(&settings, output, |job| {
        label_all(job, options.selection.seed, options.jobs.count(), choose, print)
    })
}
