//! The `mirror` family: today's tree with a real past fix undone.

mod revert;

use std::collections::HashSet;

use anyhow::Result;
use swemill_gate::{Context, Proposal};
use swemill_model::Models;
use swemill_statement::Told;
use swemill_task::{Detail, Gated, ModelStage, Rejection, Stage, Stop, Task};

use self::revert::revert_by_model;
pub use self::revert::{Today, revert};
use crate::bugs::retelling;
use crate::candidate::{Candidate, Cost, Offer, Submit};
use crate::family::{Decisions, Family, HistoryScope};
use crate::history::{Changes, Found, HISTORY};
use crate::inputs::{Inputs, Material, Registration};

pub static MIRROR: Registration =
    Registration::new(revert::NAME, 10, open).made_of(Material::TreeAndHistory);

struct Mirror<'a> {
    context: &'a Context<'a>,
    changes: &'a Changes<'a>,
    models: &'a Models<'a>,
    /// In a mix, the commits that `history` has made tasks of.
    taken: HashSet<String>,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let Inputs { job, quota, .. } = inputs;
    let mut earlier = job.workspace.database.changes(Some(job.name()))?;
    earlier.retain(|it| quota.is_mixed && it.family == HISTORY.name && it.outcome.is_ok());
    Ok(Box::new(Mirror {
        context: inputs.base()?.context(),
        changes: inputs.changes()?,
        models: job.models,
        taken: earlier.into_iter().filter_map(|it| it.commit).collect(),
    }))
}

impl Family for Mirror<'_> {
    fn propose(&mut self, decided: &dyn Decisions, _: usize) -> Result<Vec<Candidate<'_>>> {
        let this = &*self;
        let cost = if this.has_model() { Cost::High } else { Cost::Low };
        let candidates = crate::history::candidates(
            &this.changes.found,
            &this.changes.absent,
            decided.position(),
            |found| match this.taken.contains(&found.change.commit) {
                true => Offer::Rejected(
                    Rejection::NearDuplicate.because("`history` has a task of this change"),
                ),
                false => Offer::Open(Box::new(move |submit| {
                    Stop::split(this.offer(found, submit)).map(Some)
                })),
            },
        );
        Ok(candidates.map(|candidate| Candidate { cost, ..candidate }).collect())
    }

    fn history_scope(&self) -> Option<HistoryScope> {
        let hash = self.context.environment.id.to_string();
        Some(HistoryScope { hash, redone_up_to: Stage::Prepared })
    }
}

impl Mirror<'_> {
    fn has_model(&self) -> bool {
        self.models.of(ModelStage::Mirror).is_some()
    }

    fn offer(&self, found: &Found, submit: Submit<'_>) -> Gated<Task> {
        let Context { solved, layout, workspace, .. } = self.context;
        let blobs = &workspace.objects;
        let today = Today { tree: solved, layout, blobs };
        let split = found.split.as_ref().map_err(Clone::clone)?;
        let past = self.changes.history;
        let reverted = match revert(&found.change, split, past, today) {
            Err(Stop::Rejected(_)) if self.has_model() => {
                revert_by_model(self.models, &found.change, split, past, today)?
            }
            reverted => reverted?,
        };
        let mut change = found.change.clone();
        let told = Told { is_dated: true, ..self.changes.told(found, &mut change)? };

        let changes = swemill_gate::Changes::Files(reverted.tree);
        let proposal = Proposal::new(self.context, reverted.origin, changes);
        submit(
            Proposal { detail: Detail::Change(change), ..proposal }
                .with_check(retelling(&told, layout)),
        )
    }
}
