//! Makes tasks of real changes, each in an environment that serves its commit.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use anyhow::Result;
use swemill_environment::{detect, license_of};
use swemill_families::history::{Found, pair};
use swemill_gate::{Describe, Gate, Tryout, pool};
use swemill_sandbox::check_interrupt;
use swemill_statement::{Fix, Writer};
use swemill_store::Imported;
use swemill_task::{
    BadInput, Change, EnvironmentId, Family, Layout, Pair, Rejected, Rejection, Task, digest,
    locked, unless_rejected,
};

use super::changes::Changes;
use super::environments::{Environments, Needs};
use super::ledger::Ledger;
use super::{Made, Quota};
use crate::cli::Run;
use crate::job::Job;

/// How far back a set-up is made that can serve only later commits.
const REACH_SECONDS: u64 = 365 * 24 * 3600;

type Decision = Result<Task, Rejected>;

struct Maker<'a> {
    job: &'a Job<'a>,
    changes: &'a Changes<'a>,
    options: &'a Run,
    /// Work goes on while an earlier change turns out to need a set-up, and is not to be done twice.
    /// By commit and environment: the decision, or why the environment does not serve.
    known: Mutex<HashMap<(String, EnvironmentId), Result<Decision, String>>>,
}

/// A change with its trees.
struct Assembled {
    change: Change,
    pair: Pair,
    needs: Needs,
}

/// Returns how many environments it built, too.
pub fn make(
    job: &Job<'_>,
    changes: &Changes<'_>,
    quota: Quota,
    options: &Run,
) -> Result<(Made, usize)> {
    let recipe = job.given.recipe.as_ref().map(|it| it.to_toml()).transpose()?;
    let scope = digest(
        [recipe, job.given.imported.folder.clone(), job.base.as_ref().map(|it| it.id.to_string())]
            .map(Option::unwrap_or_default),
    );
    let mut ledger =
        Ledger::open(job, changes, (Family::History, scope[..16].to_owned()), quota, options)?;
    let (maker, mut environments) = (
        Maker { job, changes, options, known: Mutex::default() },
        Environments::open(job, changes)?,
    );
    while !ledger.is_done() {
        let (undecided, mut unserved) = (ledger.undecided(), None);
        pool::in_order(
            &undecided,
            options.jobs.count(),
            |it| maker.decide(it, &environments),
            |found, decision| {
                match decision {
                    Some(decision) => ledger.decide(found, decision)?,
                    None => unserved = Some(*found),
                }
                maker.known().retain(|key, _| unserved.is_some() || key.0 != found.change.commit);
                Ok(if ledger.is_done() || unserved.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        )?;
        let Some(found) = unserved else { continue };
        let is_in_reach =
            |it: &&&Found| found.change.time.saturating_sub(it.change.time) <= REACH_SECONDS;
        let soon = undecided
            .iter()
            .skip_while(|it| it.change.commit != found.change.commit)
            .take(quota.tasks.saturating_mul(2));
        let oldest =
            soon.take_while(is_in_reach).last().filter(|_| environments.look_forward_only());
        let anchor = oldest
            .into_iter()
            .chain([&found])
            .find(|it| environments.take_turn(&it.change))
            .unwrap_or(&found);
        if let Ok([parent, changed]) = maker.import(&anchor.change)? {
            ledger.tell(&format!(
                "Setting up {} as it was at {}",
                job.name(),
                anchor.change.name()
            ));
            environments.build(parent, &changed)?.inspect(|failure| ledger.tell(failure));
        }
    }
    Ok((ledger.made, environments.built))
}

impl Maker<'_> {
    fn known(
        &self,
    ) -> std::sync::MutexGuard<'_, HashMap<(String, EnvironmentId), Result<Decision, String>>> {
        locked(&self.known)
    }

    /// The repository before and after a change.
    fn import(&self, change: &Change) -> Result<Result<[Imported; 2], Rejected>> {
        let one = |commit: &str| -> Result<Imported> {
            let mut imported = self.changes.history.import(commit)?;
            self.job.given.imported.folder.iter().try_for_each(|it| imported.narrow(it))?;
            self.job.name().clone_into(&mut imported.repository.name);
            self.job.given.recipe.is_none().then(|| detect(&imported.tree)).transpose()?;
            Ok(imported)
        };
        match one(&change.parent).and_then(|parent| Ok([parent, one(&change.commit)?])) {
            Ok(both) => Ok(Ok(both)),
            Err(error) => {
                Ok(Err(Rejection::NoEnvironment.because(error.downcast::<BadInput>()?.0)))
            }
        }
    }

    fn assemble(&self, found: &Found) -> Result<Result<Assembled, Rejected>> {
        let (mut change, [parent, changed]) =
            (found.change.clone(), unless_rejected!(self.import(&found.change)?));
        let recipe = |it: &Imported| {
            self.job
                .given
                .recipe
                .clone()
                .map_or_else(|| anyhow::Ok(detect(&it.tree)?.remove(0)), Ok)
        };
        let recipes = [recipe(&parent)?, recipe(&changed)?];
        (change.license, change.version) =
            (license_of(&changed, &recipes[1])?, parent.repository.version);
        if self.options.license.as_ref().is_some_and(|it| !it.allows(change.license.as_deref())) {
            return Ok(Err(
                Rejection::License.because(change.license.unwrap_or("none was found".to_owned()))
            ));
        }
        let pair = unless_rejected!(pair(
            &mut change,
            [&parent.tree, &changed.tree],
            recipes.each_ref(),
            self.changes.most
        )?);
        Ok(Ok(Assembled { needs: Needs::of(&changed.tree, change.time), change, pair }))
    }

    /// `None` if the change needs an environment of its own first.
    fn decide(&self, found: &Found, environments: &Environments<'_>) -> Result<Option<Decision>> {
        let Assembled { change, pair, needs } = match self.assemble(found)? {
            Ok(assembled) => assembled,
            Err(rejected) => return Ok(Some(Err(rejected))),
        };
        let may_build = environments.is_worth_building(&change, &needs);
        let (mut best, mut first_complaint) = (None::<(&Gate<'_>, Pair, Tryout)>, None);
        for served in environments.nearest(&change, &needs) {
            let key = (change.commit.clone(), served.environment.id.clone());
            let earlier = self.known().get(&key).cloned();
            match earlier {
                Some(Ok(decision)) => return Ok(Some(decision)),
                Some(Err(_)) if may_build || best.is_some() => continue,
                _ => {}
            }
            let Some(gate) = environments.gate(served)? else { continue };
            let pair = environments.carry(gate, &pair)?;
            let tryout = gate.try_out(&pair)?;
            let Some(complaint) = tryout.complaint.clone() else {
                let decision = self.validate(gate, found, &change, &pair, tryout)?;
                check_interrupt()?;
                self.known().insert(key, Ok(decision.clone()));
                return Ok(Some(decision));
            };
            self.known().insert(key, Err(complaint.clone()));
            first_complaint.get_or_insert(complaint);
            if tryout.passes > best.as_ref().map_or(0, |it| it.2.passes) {
                best = Some((gate, pair, tryout));
            }
        }
        if environments.is_worth_building(&change, &needs) {
            return Ok(None);
        }
        // What fails with the fix is listed nowhere, so an environment that serves in part will do.
        let decision = best
            .map(|(gate, pair, tryout)| self.validate(gate, found, &change, &pair, tryout))
            .transpose()?;
        let why = environments
            .failure(&needs)
            .and_then(|it| it.lines().next())
            .map(str::to_owned)
            .or(first_complaint);
        Ok(Some(match decision {
            Some(Err(Rejected { reason: Rejection::NoTestFails, .. })) | None => {
                Err(Rejection::NoEnvironment.because(why.unwrap_or_default()))
            }
            Some(decision) => decision,
        }))
    }

    fn validate(
        &self,
        gate: &Gate<'_>,
        found: &Found,
        change: &Change,
        pair: &Pair,
        tryout: Tryout,
    ) -> Result<Decision> {
        let (mut change, layout, blobs) =
            (change.clone(), &Layout::new(&pair.paths)?, &self.job.workspace.objects);
        let told = self.changes.told(found, &mut change)?;
        let describe: Describe<'_> = &|tested, failures, answer| {
            let writer = Writer::new(
                self.job.name(),
                &gate.testbed.environment.recipe,
                &pair.solved,
                layout,
                blobs,
            )?;
            writer.retell(
                &told,
                &Fix { start: &pair.start, solved: &pair.solved, tested, layout, blobs },
                failures,
                answer,
            )
        };
        gate.validate_pair(pair, change, tryout, self.options.hunk_runs, describe)
    }
}
