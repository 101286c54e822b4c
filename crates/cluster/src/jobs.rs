//! Sees orders through: submits those that no Job has, watches, and splits those that keep failing.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use swemill_task::{check_interrupt, digest};

use crate::image::Ready;
use crate::trouble::{self, Trouble, indexes, list, text};
use crate::{Cluster, DryRun};

/// The most orders of one Job.
const BATCH: usize = 10_000;
/// With this many orders split and none done, the fault is not one item's.
const HOPELESS: usize = 8;
/// How much longer a pod may take to start once it has a node, as when its image is large.
const STARTING: Duration = Duration::from_secs(600);
/// Asking costs a process, so it grows rarer the longer the work takes.
const GLANCE: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(15));

/// An order in the store. Its result will be at [`Self::result`].
#[derive(Clone)]
pub struct Work {
    key: String,
    /// The image, and whether it needs the package indexes.
    kind: (Ready, bool),
}

impl Work {
    pub fn result(&self) -> String {
        Self::result_of(&self.key)
    }

    pub fn result_of(order: &str) -> String {
        format!("{order}.result")
    }
}

/// The one item of an order that kept failing.
#[derive(Clone)]
pub struct Failed {
    pub item: Value,
    pub reason: String,
}

/// An order's result, or the results of its parts in their order.
type Ends = Vec<Result<Work, Failed>>;

#[derive(Default)]
struct Board {
    /// The orders that have no result yet.
    open: BTreeMap<String, Work>,
    halves: HashMap<String, Vec<Work>>,
    failed: HashMap<String, Failed>,
    done: usize,

    /// The orders of each Job that has been seen.
    batches: HashMap<String, Vec<String>>,
    told: HashSet<String>,
}

impl Board {
    fn ends(&self, work: &Work) -> Ends {
        match (self.halves.get(&work.key).cloned(), self.failed.get(&work.key).cloned()) {
            (Some(halves), _) => halves.iter().flat_map(|it| self.ends(it)).collect(),
            (None, Some(failed)) => vec![Err(failed)],
            (None, None) => vec![Ok(work.clone())],
        }
    }
}

impl Cluster<'_> {
    /// Puts an order into the store, under a hash of itself. Its `items` are what it can be split by.
    pub fn order(&self, order: &Value, image: &Ready, sets_up: bool) -> Result<Work> {
        let text = order.to_string();
        let name = digest([&image.name, &text])[..32].to_owned();
        self.object(&Work::result_of(&name))?;
        let work = Work { key: self.object(&name)?, kind: (image.clone(), sets_up) };
        self.store.put_bytes(&work.key, text.as_bytes()).map(|()| work)
    }

    /// Returns once each has ended. `progress` hears how many orders have, and how many have not.
    pub fn run(
        &self,
        orders: &[Work],
        mut progress: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<Vec<Ends>> {
        let mut board = Board::default();
        orders.iter().try_for_each(|it| self.pin(&mut board, it))?;
        let (started, mut moved) = (Instant::now(), Instant::now());
        while !board.open.is_empty() {
            let jobs = if self.settings.is_dry {
                Vec::new()
            } else {
                self.kubectl.list("jobs", &self.selector())?
            };
            let (done, mut live) = (board.done, Vec::new());
            for job in jobs.into_iter().filter(|it| it["metadata"]["deletionTimestamp"].is_null()) {
                live.extend(self.review(&mut board, &job)?.then_some(job));
            }
            let has_submitted = self.submit(&mut board, &live)?;
            if has_submitted
                || board.done > done
                || live.iter().any(|it| it["status"]["ready"].as_u64() > Some(0))
            {
                moved = Instant::now();
            }
            self.look_for_trouble(&mut board, &live, moved.elapsed())?;
            progress(board.done, board.open.len())?;
            let until = Instant::now() + (started.elapsed() / 3).clamp(GLANCE.0, GLANCE.1);
            while !board.open.is_empty() && Instant::now() < until {
                check_interrupt()?;
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        Ok(orders.iter().map(|it| board.ends(it)).collect())
    }

    fn pin(&self, board: &mut Board, work: &Work) -> Result<()> {
        match self.store.has(&work.result())? {
            true => board.done += 1,
            false => drop(board.open.insert(work.key.clone(), work.clone())),
        }
        Ok(())
    }

    /// Takes in what a Job has come to, and removes it once it has ended. Says whether it goes on.
    fn review(&self, board: &mut Board, job: &Value) -> Result<bool> {
        let (name, status) = (text(&job["metadata"]["name"]), &job["status"]);
        if !board.batches.contains_key(name) {
            let batch = self
                .store
                .get_bytes(&self.key(name))?
                .map(|it| serde_json::from_slice(&it))
                .transpose()?;
            board.batches.insert(name.to_owned(), batch.unwrap_or_default());
        }
        let keys = board.batches[name].clone();
        for key in indexes(&status["completedIndexes"]).filter_map(|it| keys.get(it)) {
            if let Some(work) = board.open.remove(key) {
                ensure!(
                    self.store.has(&work.result())?,
                    "a pod's result is not in the store. Is --store the place that the pods write to?"
                );
                board.done += 1;
            }
        }
        let condition = |kind: &str| {
            list(&status["conditions"])
                .iter()
                .find(|it| it["type"] == kind && it["status"] == "True")
        };
        let is_settled = condition("Failed").is_some_and(|it| it["reason"] == "PodFailurePolicy");
        let failed = Vec::from_iter(
            indexes(&status["failedIndexes"])
                .filter(|it| keys.get(*it).is_some_and(|it| board.open.contains_key(it))),
        );
        if is_settled || !failed.is_empty() {
            let mut pods =
                self.kubectl.pods_in("Failed", &format!("batch.kubernetes.io/job-name={name}"))?;
            pods.sort_by(|a, b| {
                text(&b["metadata"]["creationTimestamp"])
                    .cmp(text(&a["metadata"]["creationTimestamp"]))
            });
            let reason = |is_it: &dyn Fn(&&Value) -> bool| {
                trouble::last_words(pods.iter().find(is_it).unwrap_or(&Value::Null))
            };
            if is_settled {
                let is_it = |pod: &&Value| {
                    list(&pod["status"]["containerStatuses"])
                        .iter()
                        .any(|it| it["state"]["terminated"]["exitCode"] == crate::SETTLED)
                };
                return self.give_up(name, format!("a pod cannot work: {}", reason(&is_it)));
            }
            for index in failed {
                let why = reason(&|it| trouble::index_of(it) == Some(index));
                self.split(board, &keys[index], why.clone())?;
                if board.done == 0 && board.halves.len() >= HOPELESS {
                    return self.give_up(name, format!("every pod fails: {why}"));
                }
            }
        }
        let has_ended = condition("Complete").or(condition("Failed")).is_some();
        if has_ended {
            self.kubectl.delete(&["job", name])?;
        }
        // One with no open order can be of a later wave, from before a kill.
        Ok(!has_ended && keys.iter().any(|it| board.open.contains_key(it)))
    }

    fn give_up<T>(&self, job: &str, why: String) -> Result<T> {
        self.kubectl.delete(&["job", job])?;
        bail!("{why}\nNothing is lost: repeating the command continues.")
    }

    fn split(&self, board: &mut Board, key: &str, reason: String) -> Result<()> {
        let Some(work) = board.open.remove(key) else { return Ok(()) };
        // A pod can be lost after it has written its result.
        if self.store.has(&work.result())? {
            board.done += 1;
            return Ok(());
        }
        let mut order: Value = serde_json::from_slice(
            &self.store.get_bytes(key)?.context("the store has lost an order")?,
        )?;
        let items = list(&order["items"]).to_vec();
        if items.len() < 2 {
            board.failed.insert(
                key.to_owned(),
                Failed { item: items.into_iter().next().unwrap_or_default(), reason },
            );
            return Ok(());
        }
        (self.note)(&format!("A shard of {} keeps failing, and is split: {reason}", items.len()));
        for half in items.chunks(items.len().div_ceil(2)) {
            order["items"] = half.into();
            let half = self.order(&order, &work.kind.0, work.kind.1)?;
            self.pin(board, &half)?;
            board.halves.entry(key.to_owned()).or_default().push(half);
        }
        Ok(())
    }

    /// Gives Jobs to the open orders that have none, as far as `--parallelism` has room.
    fn submit(&self, board: &mut Board, live: &[Value]) -> Result<bool> {
        let (mut room, mut taken, mut waiting) =
            (self.settings.parallelism, HashSet::new(), BTreeMap::<_, Vec<_>>::new());
        for job in live {
            let keys = Vec::from_iter(
                board.batches[text(&job["metadata"]["name"])]
                    .iter()
                    .filter(|it| board.open.contains_key(*it)),
            );
            room = room.saturating_sub(
                keys.len().min(job["spec"]["parallelism"].as_u64().unwrap_or(1) as usize),
            );
            taken.extend(keys);
        }
        for work in board.open.values().filter(|it| !taken.contains(&it.key)) {
            waiting.entry(&work.kind).or_default().push(&work.key);
        }
        let mut manifests = Vec::new();
        for (kind, keys) in
            waiting.iter().flat_map(|(kind, keys)| keys.chunks(BATCH).map(move |it| (kind, it)))
        {
            // A Job keeps its parallelism, so a large one waits until it can have most.
            if room < keys.len().min(self.settings.parallelism.div_ceil(2)) {
                continue;
            }
            let (name, parallelism) =
                (format!("swemill-{:016x}", getrandom::u64()?), room.min(keys.len()));
            self.store.put_bytes(&self.object(&name)?, &serde_json::to_vec(keys)?)?;
            manifests.push(self.job(&name, kind, keys.len(), parallelism)?);
            room -= parallelism;
        }
        let has_jobs = !manifests.is_empty();
        manifests.splice(0..0, has_jobs.then(|| self.config_map()).transpose()?);
        if self.settings.is_dry {
            bail!(DryRun(manifests));
        }
        manifests.iter().try_for_each(|it| self.kubectl.create(it)).map(|()| has_jobs)
    }

    /// Says at once why a pod waits. Stops if that will not pass, or if nothing has run for too long.
    fn look_for_trouble(&self, board: &mut Board, live: &[Value], still: Duration) -> Result<()> {
        let count = |job: &Value, field: &str| job["status"][field].as_u64().unwrap_or(0);
        let mut troubles = Vec::new();
        if live.iter().any(|it| count(it, "active") > count(it, "ready")) {
            troubles.extend(
                self.kubectl.pods_in("Pending", &self.selector())?.iter().filter_map(trouble::of),
            );
        }
        for job in live.iter().filter(|it| count(it, "active") == 0) {
            troubles.extend(self.kubectl.refusal(job)?.map(|it| Trouble {
                job: text(&job["metadata"]["name"]).to_owned(),
                is_lasting: it.contains("violates") || it.contains("must specify"),
                text: format!("a pod cannot be created: {it}"),
                is_of_image: false,
            }));
        }
        if let Some(job) = live.first().filter(|_| still > self.settings.patience + STARTING) {
            return self.give_up(
                text(&job["metadata"]["name"]),
                "no pod starts. `kubectl get events` says why.".to_owned(),
            );
        }
        for Trouble { job, text, is_lasting, is_of_image } in troubles {
            let Some(keys) = board.batches.get(&job) else { continue };
            let advice = keys
                .iter()
                .find_map(|it| board.open.get(it))
                .filter(|_| is_of_image)
                .map(|it| format!("\n{}", it.kind.0.advice));
            if is_lasting || still > self.settings.patience {
                return self.give_up(&job, text + &advice.unwrap_or_default());
            } else if board.told.insert(text.chars().take(60).collect()) {
                (self.note)(&format!("note: {text}"));
            }
        }
        Ok(())
    }
}
