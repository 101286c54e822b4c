//! The environments of one repository, as the changes of its history share them.

use std::collections::HashSet;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use swemill_environment::{NoEnvironment, Packages, is_manifest, reopen};
use swemill_gate::{Gate, Pair};
use swemill_store::Imported;
use swemill_task::{Change, Environment, Tree, Trees, digest};

use super::changes::Changes;
use crate::job::Job;

/// With the same manifests, and dated no further apart, two set-ups give much the same.
const ALIKE_SECONDS: u64 = 180 * 24 * 3600;
/// How often such a set-up may fail before it is not tried again.
const FAILURES: usize = 2;
/// How many environments a change is tried in.
const TRIES: usize = 2;

/// What an environment is chosen by.
#[derive(Clone)]
pub struct Needs {
    manifests: String,
    time: u64,
}

impl Needs {
    pub fn of(tree: &Tree, time: u64) -> Self {
        let manifests = tree.files().filter(|it| is_manifest(it.0));
        Self {
            manifests: digest(manifests.flat_map(|(path, file)| [path, file.blob.as_str()])),
            time,
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        self.manifests == other.manifests && self.time.abs_diff(other.time) <= ALIKE_SECONDS
    }
}

pub struct Served<'a> {
    pub environment: Environment,
    needs: Needs,
    /// The only commits that may start from it, if its layers hold something of its own.
    descendants: Option<HashSet<String>>,
    gate: OnceLock<Result<Option<Gate<'a>>>>,
}

pub struct Environments<'a> {
    job: &'a Job<'a>,
    changes: &'a Changes<'a>,
    all: Vec<Served<'a>>,
    failures: Vec<(Needs, String)>,
    /// The changes that have had their own set-up.
    tried: HashSet<String>,
    pub built: usize,
}

impl<'a> Environments<'a> {
    pub fn open(job: &'a Job<'a>, changes: &'a Changes<'a>) -> Result<Self> {
        let mut environments = Self {
            job,
            changes,
            all: Vec::new(),
            failures: Vec::new(),
            tried: HashSet::new(),
            built: 0,
        };
        let base = job.base.as_ref().map_or(&job.host.fingerprint, |it| &it.id.0);
        for it in job.workspace.database.environments()? {
            let has_recipe = job.given.recipe.as_ref().map_or(it.detected, |own| *own == it.recipe);
            if it.repository.name == job.name()
                && it.base.fingerprint == *base
                && has_recipe
                && it.recipe.folder == job.given.imported.folder
            {
                environments.add(it)?;
            }
        }
        Ok(environments)
    }

    fn add(&mut self, environment: Environment) -> Result<()> {
        let (repository, history) = (&environment.repository, self.changes.history);
        let descendants = |commit: &String| history.descendants(commit, self.changes.head);
        self.all.push(Served {
            needs: Needs::of(
                &self.job.workspace.objects.load(&environment.source)?,
                repository.time,
            ),
            descendants: (!environment.is_neutral)
                .then(|| repository.commit.as_ref().map(descendants).unwrap_or_default()),
            gate: OnceLock::new(),
            environment,
        });
        Ok(())
    }

    fn usable(&self, change: &Change) -> impl DoubleEndedIterator<Item = &Served<'a>> {
        self.all
            .iter()
            .filter(|it| it.descendants.as_ref().is_none_or(|it| it.contains(&change.parent)))
    }

    /// Those that are most likely to serve, best first.
    pub fn nearest(&self, change: &Change, needs: &Needs) -> Vec<&Served<'a>> {
        let mut usable = Vec::from_iter(self.usable(change).rev());
        usable.sort_by_key(|it| {
            (it.needs.manifests != needs.manifests, it.needs.time.abs_diff(needs.time))
        });
        usable.truncate(TRIES);
        usable
    }

    /// `None` if it has lost a layer that cannot be built again.
    pub fn gate<'s>(&self, served: &'s Served<'a>) -> Result<Option<&'s Gate<'a>>> {
        let open = || {
            reopen(self.job.host, self.job.workspace, &served.environment, &|text| {
                self.job.note(text)
            })?
            .map(Gate::new)
            .transpose()
        };
        served
            .gate
            .get_or_init(open)
            .as_ref()
            .map(Option::as_ref)
            .map_err(|error| anyhow!("{error:#}"))
    }

    /// The pair with what set-up edited or generated, wherever it has the files that set-up started from.
    pub fn carry(&self, gate: &Gate<'_>, Pair { trees: pair, paths }: &Pair) -> Result<Pair> {
        let (source, solved) = (
            self.job.workspace.objects.load(&gate.testbed.environment.source)?,
            &gate.testbed.solved,
        );
        let mut trees = [pair.start.clone(), pair.solved.clone(), pair.tested.clone()];
        for path in source.differences(solved) {
            let [start, fixed, tested] =
                trees.each_ref().map(|it| it.get(&path) == source.get(&path));
            if start && fixed && tested {
                trees.iter_mut().for_each(|it| it.take_from(solved, &path));
            } else if tested && pair.start.get(&path) == pair.solved.get(&path) {
                trees[2].take_from(solved, &path);
            }
        }
        let [start, solved, tested] = trees;
        Ok(Pair { trees: Trees { start, solved, tested }, paths: paths.clone() })
    }

    /// Whether a new set-up could do better than those that there have been.
    pub fn is_worth_building(&self, change: &Change, needs: &Needs) -> bool {
        let is_whole = |it: &&Served<'_>| !matches!(it.gate.get(), Some(Ok(None)));
        !self.tried.contains(&change.commit)
            && !self.usable(change).filter(is_whole).any(|it| it.needs.is_like(needs))
            && self.failures.iter().filter(|it| it.0.is_like(needs)).count() < FAILURES
    }

    /// Why the last set-up like this one failed.
    pub fn failure(&self, needs: &Needs) -> Option<&str> {
        self.failures.iter().rfind(|it| it.0.is_like(needs)).map(|it| &*it.1)
    }

    /// Whether set-up leaves something of the project behind, so that it serves only later commits.
    pub fn look_forward_only(&self) -> bool {
        self.all.last().is_some_and(|it| !it.environment.is_neutral)
    }

    /// Whether `change` has yet to have a set-up of its own, which it is then taken to have had.
    pub fn take_turn(&mut self, change: &Change) -> bool {
        self.tried.insert(change.commit.clone())
    }

    /// Sets up a change's parent with the dependencies that the change asks for, and none of its code.
    /// Returns why that failed, if it did.
    pub fn build(&mut self, mut parent: Imported, changed: &Imported) -> Result<Option<String>> {
        for path in parent.tree.differences(&changed.tree).iter().filter(|it| is_manifest(it)) {
            parent.tree.take_from(&changed.tree, path);
        }
        parent.repository.time = parent.repository.time.max(changed.repository.time);
        match self.job.set_up_at(&parent, Packages::OfItsDay) {
            Ok(testbed) => {
                self.all.retain(|it| it.environment.id != testbed.environment.id);
                self.built += 1;
                self.add(testbed.environment).map(|()| None)
            }
            Err(error) => {
                let NoEnvironment(message) = error.downcast()?;
                self.failures
                    .push((Needs::of(&parent.tree, parent.repository.time), message.clone()));
                Ok(Some(message))
            }
        }
    }
}
