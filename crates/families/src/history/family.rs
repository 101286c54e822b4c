//! Proposes each change in the nearest environment that serves it, and sets one up where none does.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;

use anyhow::Result;
use swemill_environment::{detect, license_of};
use swemill_gate::checks::HunksNeeded;
use swemill_gate::{Gate, Pair, Phase, Proposal, Tryout, try_out};
use swemill_statement::request::within_limit;
use swemill_store::Imported;
use swemill_task::{
    BadInput, CandidateId, Change, Detail, Difficulty, EnvironmentId, Gated, Layout, Origin,
    Rejected, Rejection, Stage, Stop, check_interrupt, digest, locked,
};

use super::changes::{Absent, Changes, candidates};
use super::entries::list_entries;
use super::environments::{Environments, Needs};
use super::find::Found;
use super::pair::{NAME, Revision, pair};
use super::releases::Releases;
use crate::bugs::retelling;
use crate::candidate::{Candidate, Cost, Decision, Offer, Submit};
use crate::family::{Decisions, Family, HistoryScope};
use crate::inputs::{Inputs, Material, Registration};

/// How far back a set-up is made that can serve only later commits.
const REACH_SECONDS: u64 = 365 * 24 * 3600;

pub static HISTORY: Registration =
    Registration::new(NAME, 2, open).made_of(Material::History).in_one_piece();

pub static RELEASE: Registration = Registration::new("release", 2, open_releases)
    .made_of(Material::History)
    .in_one_piece()
    .mostly(&[Difficulty::Hard]);

struct History<'a> {
    inputs: Inputs<'a>,
    changes: &'a Changes<'a>,
    /// Set if the candidates are these, and not the single changes.
    releases: Option<Releases>,
    scope: String,
    environments: Environments<'a>,
    /// Work goes on while an earlier change turns out to need a set-up, and is not to be done twice.
    /// By commit and environment: the decision, or why the environment does not serve.
    known: Mutex<HashMap<(String, EnvironmentId), Result<Decision, String>>>,
    /// The commits that have asked for a set-up since the last one.
    unserved: Mutex<HashSet<String>>,
}

/// The repository before and after a change.
struct Revisions {
    parent: Imported,
    changed: Imported,
}

/// A change with its trees.
struct Assembled<'a> {
    found: &'a Found,
    change: Change,
    origin: Origin,
    pair: Pair,
    needs: Needs,
}

/// A change that has been run once in an environment.
struct Tried<'a> {
    gate: &'a Gate<'a>,
    pair: Pair,
    tryout: Tryout,
}

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    open_with(inputs, None)
}

fn open_releases(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    open_with(inputs, Some(Releases::find(inputs.changes()?)?))
}

fn open_with(inputs: Inputs<'_>, releases: Option<Releases>) -> Result<Box<dyn Family + '_>> {
    let job = inputs.job;
    let recipe = job.given.recipe.as_ref().map(|it| it.to_toml()).transpose()?;
    let base = job.base.as_ref().map(|it| it.id.to_string());
    let scope =
        digest([recipe, job.given.imported.folder.clone(), base].map(Option::unwrap_or_default));
    Ok(Box::new(History {
        inputs,
        changes: inputs.changes()?,
        releases,
        scope: scope[..16].to_owned(),
        environments: Environments::open(job, inputs.changes()?)?,
        known: Mutex::default(),
        unserved: Mutex::default(),
    }))
}

impl Family for History<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        let is_open = |commit: &String| !decided.is_decided(&CandidateId(commit.clone()));
        locked(&self.known).retain(|(commit, _), _| is_open(commit));
        let unserved = std::mem::take(&mut *locked(&self.unserved));
        let (found, absent) = self.order();
        let next = found.iter().skip(decided.position().saturating_sub(absent.len()));
        let next = next.filter(|found| found.split.is_ok()).take(most).map(|it| &it.change);
        let undecided = Vec::from_iter(next.filter(|it| is_open(&it.commit)).cloned());
        if let Some(first) = undecided.first().filter(|it| unserved.contains(&it.commit)) {
            self.set_up(first, &undecided)?;
        }
        let this = &*self;
        let offer = |found| Offer::Open(Box::new(move |submit| this.offer(found, submit)));
        let (found, absent) = this.order();
        let cost = if this.releases.is_some() { Cost::High } else { Cost::Low };
        Ok(candidates(found, absent, decided.position(), offer)
            .map(|it| Candidate { cost, ..it })
            .collect())
    }

    fn history_scope(&self) -> Option<HistoryScope> {
        Some(HistoryScope { hash: self.scope.clone(), redone_up_to: Stage::Filtered })
    }

    fn environments_built(&self) -> usize {
        self.environments.built
    }
}

impl History<'_> {
    fn order(&self) -> (&[Found], &[Absent]) {
        match &self.releases {
            Some(releases) => (&releases.found, &[]),
            None => (&self.changes.found, &self.changes.absent),
        }
    }

    /// Sets up an environment for `change`, which is the newest of the `undecided` ones.
    fn set_up(&mut self, change: &Change, undecided: &[Change]) -> Result<()> {
        let job = self.inputs.job;
        let is_in_reach = |it: &&Change| change.time.saturating_sub(it.time) <= REACH_SECONDS;
        let soon = undecided.iter().take(self.inputs.quota.tasks.saturating_mul(2));
        let oldest =
            soon.take_while(is_in_reach).last().filter(|_| self.environments.look_forward_only());
        let mut anchors = oldest.into_iter().chain([change]);
        let anchor = anchors.find(|it| self.environments.take_turn(it)).unwrap_or(change);
        if let Ok(Revisions { parent, changed }) = Stop::split(self.import(anchor))? {
            job.note(&format!("Setting up {} as it was at {}", job.name(), anchor.name()));
            self.environments.build(parent, &changed)?.inspect(|failure| job.note(failure));
        }
        Ok(())
    }

    fn import(&self, change: &Change) -> Gated<Revisions> {
        let job = self.inputs.job;
        let import = |commit: &str| -> Result<Imported> {
            let mut imported = self.changes.history.import(commit)?;
            job.given.imported.folder.iter().try_for_each(|it| imported.narrow(it))?;
            job.name().clone_into(&mut imported.repository.name);
            job.given.recipe.is_none().then(|| detect(&imported.tree)).transpose()?;
            Ok(imported)
        };
        let both = || {
            anyhow::Ok(Revisions {
                parent: import(&change.parent)?,
                changed: import(&change.commit)?,
            })
        };
        both().or_else(|error| {
            Err(Rejection::NoEnvironment.because(error.downcast::<BadInput>()?.0).into())
        })
    }

    fn assemble<'f>(&self, found: &'f Found) -> Gated<Assembled<'f>> {
        let Revisions { parent, changed } = self.import(&found.change)?;
        let recipe = |imported: &Imported| {
            let detected = || anyhow::Ok(detect(&imported.tree)?.remove(0));
            self.inputs.job.given.recipe.clone().map_or_else(detected, Ok)
        };
        let before = Revision { tree: &parent.tree, recipe: &recipe(&parent)? };
        let after = Revision { tree: &changed.tree, recipe: &recipe(&changed)? };
        let mut change = Change {
            license: license_of(&changed, after.recipe)?,
            version: parent.repository.version.clone(),
            ..found.change.clone()
        };
        let allowed = self.inputs.options.license.as_ref();
        if allowed.is_some_and(|it| !it.allows(change.license.as_deref())) {
            let detail = change.license.unwrap_or("none was found".to_owned());
            return Err(Rejection::License.because(detail).into());
        }
        let most = self.releases.as_ref().map_or(self.changes.most, |it| it.most);
        let (mut origin, pair) = pair(&mut change, before, after, most)?;
        self.releases.iter().for_each(|_| origin.family = RELEASE.name.clone());
        Ok(Assembled { found, needs: Needs::of(&changed.tree, change.time), change, origin, pair })
    }

    /// `None` if the change needs an environment of its own first.
    fn offer(&self, found: &Found, submit: Submit<'_>) -> Result<Option<Decision>> {
        let assembled = match Stop::split(self.assemble(found))? {
            Ok(assembled) => assembled,
            Err(rejected) => return Ok(Some(Err(rejected))),
        };
        let Assembled { change, needs, .. } = &assembled;
        let environments = &self.environments;
        let may_build = environments.is_worth_building(change, needs);
        let mut best = None::<Tried<'_>>;
        let mut first_complaint = None;
        for served in environments.nearest(change, needs) {
            let key = (change.commit.clone(), served.environment.id.clone());
            let earlier = locked(&self.known).get(&key).cloned();
            match earlier {
                Some(Ok(decision)) => return Ok(Some(decision)),
                Some(Err(_)) if may_build || best.is_some() => continue,
                _ => {}
            }
            let Some(gate) = environments.gate(served)? else { continue };
            let pair = environments.carry(gate, &assembled.pair)?;
            let tryout = try_out(&gate.context, &pair, &|text| self.inputs.job.note(text))?;
            let tried = Tried { gate, tryout, pair };
            let Some(complaint) = tried.tryout.complaint.clone() else {
                let decision = self.submit(&assembled, tried, submit)?;
                check_interrupt()?;
                locked(&self.known).insert(key, Ok(decision.clone()));
                return Ok(Some(decision));
            };
            locked(&self.known).insert(key, Err(complaint.clone()));
            first_complaint.get_or_insert((complaint, gate));
            if tried.tryout.passes > best.as_ref().map_or(0, |it| it.tryout.passes) {
                best = Some(tried);
            }
        }
        if environments.is_worth_building(change, needs) {
            locked(&self.unserved).insert(change.commit.clone());
            return Ok(None);
        }
        // What fails with the fix is listed nowhere, so an environment that serves in part will do.
        match best.map(|tried| self.submit(&assembled, tried, submit)).transpose()? {
            Some(Err(Rejected { reason: Rejection::NoTestFails, .. })) | None => {}
            decision => return Ok(decision),
        }
        first_complaint.iter().try_for_each(|(_, gate)| gate.context.check_machine())?;
        let failure = environments.failure(needs).and_then(|it| it.lines().next());
        let why = failure.map(str::to_owned).or(first_complaint.map(|(complaint, _)| complaint));
        Ok(Some(Err(Rejection::NoEnvironment.because(why.unwrap_or_default()))))
    }

    fn submit(
        &self,
        assembled: &Assembled<'_>,
        tried: Tried<'_>,
        submit: Submit<'_>,
    ) -> Result<Decision> {
        let Inputs { options, .. } = self.inputs;
        let context = &tried.gate.context;
        let layout = &Layout::new(&tried.pair.paths)?;
        let mut change = assembled.change.clone();
        let told = self.changes.told(assembled.found, &mut change)?;

        let changes = swemill_gate::Changes::Pair(Box::new((tried.pair, tried.tryout)));
        let proposal = Proposal::new(context, assembled.origin.clone(), changes);
        let parts = self.releases.as_ref().and_then(|it| it.parts.get(&change.commit));
        let proposal = Proposal { detail: Detail::Change(change), ..proposal };
        let proposal = match parts {
            Some(parts) => proposal
                .with_check(Phase::Symptoms.check(|draft, context| {
                    list_entries(self.changes, parts, layout, draft, context)
                }))
                .with_check(Phase::Requirements.check(|draft, _| within_limit(&mut draft.problem))),
            None => proposal
                .with_check(retelling(&told, layout))
                .with_check(HunksNeeded(options.hunk_runs)),
        };
        let decision = Stop::split(submit(proposal))?;
        // The pipeline watches only the environment of the revision that the user named.
        if decision.as_ref().is_err_and(|it| it.reason.can_be_the_machines()) {
            context.check_machine()?;
        }
        Ok(decision)
    }
}
