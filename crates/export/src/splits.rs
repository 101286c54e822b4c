//! Divides tasks into splits that share no repository, or no function. A task stays in the split that it
//! was first given.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_store::{Splits, Workspace};
use swemill_task::{BadInput, Origin, TaskId, Tree, digest, refuse};

use crate::selection::project;
use crate::{DEFAULT_PREFIX, Export};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Repository,
    Function,
}

/// Each split's name and weight.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shares(BTreeMap<String, f64>);

/// One way of dividing a workspace's tasks.
#[derive(Clone, Serialize, Deserialize)]
pub struct Division {
    shares: Shares,
    grouping: Grouping,
}

impl FromStr for Shares {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let mut shares = BTreeMap::new();
        for part in text.split(',') {
            let (name, weight) = part.split_once('=').unwrap_or((part, "1"));
            let (name, weight) =
                (name.trim(), weight.trim().trim_end_matches('%').parse().unwrap_or(0.0));
            let is_name = !name.is_empty()
                && name != "all"
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !(is_name && weight > 0.0 && weight < 1e15)
                || shares.insert(name.to_owned(), weight).is_some()
            {
                refuse!("give each split once, with its share, as in `train=90,test=10`");
            }
        }
        Ok(Self(shares))
    }
}

impl Shares {
    /// A split for each new group, given the groups' sizes and how many tasks each split has. Large groups
    /// are placed first, each where most is lacking, and no split stays empty.
    fn assign<'a>(
        &self,
        sizes: &'a BTreeMap<String, usize>,
        held: &BTreeMap<&str, usize>,
    ) -> BTreeMap<&'a str, &str> {
        let scale = sizes.values().chain(held.values()).sum::<usize>() as f64
            / self.0.values().sum::<f64>();
        let lack =
            |name: &str, weight: f64| weight * scale - held.get(name).copied().unwrap_or(0) as f64;
        let mut lacking: Vec<_> = self
            .0
            .iter()
            .map(|(name, it)| (name.as_str(), lack(name, *it), !held.contains_key(name.as_str())))
            .collect();
        let mut groups: Vec<_> = sizes.iter().collect();
        groups.sort_by_cached_key(|(key, size)| (std::cmp::Reverse(**size), digest([key])));
        let mut assigned = BTreeMap::new();
        for (index, (key, size)) in groups.iter().enumerate() {
            let is_needed = groups.len() - index <= lacking.iter().filter(|it| it.2).count();
            let open = lacking.iter_mut().filter(|(.., is_empty)| *is_empty || !is_needed);
            if let Some((name, lack, is_empty)) = open.max_by(|a, b| a.1.total_cmp(&b.1)) {
                (*lack, *is_empty) = (*lack - **size as f64, false);
                assigned.insert(key.as_str(), *name);
            }
        }
        assigned
    }
}

impl Division {
    pub fn new(Shares(weights): &Shares, grouping: Grouping) -> Self {
        // 9 to 1 is the same division as 90 to 10.
        let sum: f64 = weights.values().sum();
        let share = |(name, it): (&String, &f64)| (name.clone(), (it / sum * 1e9).round().max(1.0));
        Self { shares: Shares(weights.iter().map(share).collect()), grouping }
    }

    /// The one that was named last, to `export` or to `serve`.
    pub fn last(workspace: &Workspace) -> Result<Option<Self>> {
        Ok(workspace.database.last_division()?.map(|it| serde_json::from_str(&it)).transpose()?)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.shares.0.keys().map(String::as_str)
    }

    /// For one that an export holds. A split's name becomes that of a file.
    pub(crate) fn check(&self, splits: &BTreeMap<TaskId, String>) -> Result<()> {
        let typed = Vec::from_iter(self.shares.0.iter().map(|(name, it)| format!("{name}={it}")));
        let is_whole = typed.join(",").parse::<Shares>()?.0.keys().eq(self.shares.0.keys());
        anyhow::ensure!(
            is_whole && splits.values().all(|it| self.shares.0.contains_key(it)),
            "a split has no share"
        );
        Ok(())
    }

    /// Takes an export's splits for the tasks that the workspace has, unless it has been divided so itself.
    pub(crate) fn adopt(
        &self,
        workspace: &Workspace,
        splits: &BTreeMap<TaskId, String>,
    ) -> Result<()> {
        let known = workspace.database.task_ids(true)?.into_iter();
        let own = known.filter_map(|id| splits.get(&id).map(|it| (id, Some(it.clone()))));
        workspace.database.add_splits(&serde_json::to_string(self)?, 0, &own.collect()).map(drop)
    }

    /// The splits of `tasks`, and of all that have been divided before. New ones are stored.
    pub fn splits(&self, workspace: &Workspace, tasks: &[TaskId]) -> Result<Splits> {
        let (database, name) = (&workspace.database, serde_json::to_string(self)?);
        loop {
            let mut known = database.splits(&name)?;
            let new = Vec::from_iter(tasks.iter().filter(|it| !known.contains_key(it)).cloned());
            let added =
                if new.is_empty() { Splits::new() } else { self.place(workspace, &known, new)? };
            let is_unchanged =
                added.is_empty() && database.last_division()?.as_ref() == Some(&name);
            if is_unchanged
                || workspace.is_read_only()
                || database.add_splits(&name, known.len(), &added)?
            {
                known.extend(added);
                return Ok(known);
            }
        }
    }

    fn place(&self, workspace: &Workspace, known: &Splits, new: Vec<TaskId>) -> Result<Splits> {
        let old = known.iter().filter_map(|(id, split)| {
            Some((id.clone(), split.as_deref())).filter(|it| it.1.is_some())
        });
        let (ids, stored): (Vec<_>, Vec<_>) =
            old.chain(new.into_iter().map(|id| (id, None))).unzip();
        let places = Export::new(workspace, ids.clone(), DEFAULT_PREFIX)?.places(self.grouping)?;
        let groups = joined(&places).into_iter().collect::<BTreeSet<_>>().len();
        if known.is_empty() && groups < self.shares.0.len() {
            let advice = match self.grouping {
                Grouping::Repository => "repositories. Add some, or pass --split-by function",
                Grouping::Function => {
                    "groups of functions that share no task. A `build` task joins many, and a real fix \
                     joins each task whose tree has that fix. Add repositories, or leave those families out"
                }
            };
            refuse!("there are more splits than {advice}.");
        }
        let all = ids.into_iter().zip(&stored).zip(self.shares.divide(places, &stored));
        Ok(all.filter(|it| it.0.1.is_none()).map(|((id, _), split)| (id, split)).collect())
    }
}

impl Shares {
    /// A split for each task, given its places and the split that it has. A new task gets none if it
    /// would join two splits.
    fn divide(&self, mut places: Vec<Vec<String>>, stored: &[Option<&str>]) -> Vec<Option<String>> {
        let splits_by_group = |keys: &[String]| {
            let mut splits = BTreeMap::<String, BTreeSet<&str>>::new();
            keys.iter()
                .zip(stored)
                .for_each(|(key, split)| splits.entry(key.clone()).or_default().extend(split));
            splits
        };
        let keys = joined(&places);
        let splits = splits_by_group(&keys);
        // A task of many places must not take the others of its group with it.
        for ((own, key), split) in places.iter_mut().zip(&keys).zip(stored) {
            let is_wide = own.iter().any(|it| it.ends_with('/') || *it != own[0]);
            if split.is_none() && is_wide && splits[key].len() > 1 {
                own.clear();
            }
        }
        let keys = joined(&places);
        let (splits, mut sizes, mut held) =
            (splits_by_group(&keys), BTreeMap::new(), BTreeMap::new());
        for key in keys.iter().filter(|it| !it.is_empty()) {
            match splits[key].first() {
                Some(split) => *held.entry(*split).or_default() += 1,
                None => *sizes.entry(key.clone()).or_default() += 1,
            }
        }
        let assigned = self.assign(&sizes, &held);
        let split = |key: &String| match splits[key].len() {
            0 => assigned.get(key.as_str()).map(|it| it.to_string()),
            1 => splits[key].first().map(|it| it.to_string()),
            _ => None,
        };
        keys.iter().map(split).collect()
    }
}

impl Export<'_> {
    /// Returns how many tasks it leaves out, since each would join two splits.
    pub fn split(&mut self, division: &Division) -> Result<usize> {
        let (count, ids) = (self.count(), Vec::from_iter(self.tasks.iter().map(|it| it.0.clone())));
        let mut splits = division.splits(self.workspace, &ids)?;
        self.tasks =
            ids.into_iter().filter_map(|id| splits.remove(&id)?.map(|split| (id, split))).collect();
        self.division = Some(division.clone());
        Ok(count - self.count())
    }

    /// For each task. Tasks that share a place belong to one split.
    fn places(&self, grouping: Grouping) -> Result<Vec<Vec<String>>> {
        let mut places = Vec::new();
        self.each(|task, _| {
            let project = project(&self.environment(task)?.repository.name);
            let file =
                |path: &str| format!("{project}/{}/", path.rsplit('/').next().unwrap_or_default());
            // An edit to a class can move or remove any of its methods, so they stay together.
            let function = |it: &Origin| {
                file(&it.path) + it.entity.split(['.', ':']).next().unwrap_or_default()
            };
            places.push(match grouping {
                Grouping::Repository => vec![project],
                Grouping::Function if task.detail.lacks_code() => {
                    let objects = &self.workspace.objects;
                    objects
                        .load(&task.trees.start)?
                        .differences(&objects.load(&task.trees.solved)?)
                        .iter()
                        .map(|it| file(it))
                        .collect()
                }
                Grouping::Function => task
                    .detail
                    .parts()
                    .iter()
                    .map(|it| &it.origin)
                    .chain([&task.origin])
                    .map(function)
                    .collect(),
            });
            Ok(())
        })?;
        if matches!(grouping, Grouping::Function) {
            self.join_by_answers(&mut places)?;
        }
        Ok(places)
    }

    /// Gives one place to a real fix and to each task whose start tree has it, as a later one's does.
    fn join_by_answers(&self, places: &mut [Vec<String>]) -> Result<()> {
        let objects = &self.workspace.objects;
        let lines = |tree: &Tree, path: &str| -> Result<BTreeSet<String>> {
            let text = tree.read(path, objects)?.unwrap_or_default();
            Ok(String::from_utf8_lossy(&text)
                .lines()
                .map(|it| it.split_whitespace().collect())
                .collect())
        };
        let mut fixes = Vec::new();
        let mut index = 0;
        self.each(|task, _| {
            if task.detail.change().is_some() {
                let trees = objects.load_all(&task.trees)?;
                let path = task.origin.path.clone();
                let (old, new) = (lines(&trees.start, &path)?, lines(&trees.solved, &path)?);
                let project = project(&self.environment(task)?.repository.name);
                let time = task.repository(&self.environment(task)?.repository).time;
                let (added, removed) = (&new - &old, &old - &new);
                fixes.push(RealFix {
                    place: format!("{project}/{}", task.id),
                    project,
                    path,
                    time,
                    added,
                    removed,
                });
                places[index].extend(fixes.last().map(|it| it.place.clone()));
            }
            index += 1;
            Ok(())
        })?;
        let mut places = places.iter_mut();
        self.each(|task, _| {
            let (Some(own), false) = (places.next(), fixes.is_empty()) else { return Ok(()) };
            let repository = &self.environment(task)?.repository;
            let (project, start) = (project(&repository.name), objects.load(&task.trees.start)?);
            let time = if task.is_of_past_commit() {
                task.repository(repository).time
            } else {
                repository.time
            };
            let mut read = BTreeMap::new();
            for fix in fixes.iter().filter(|it| it.project == project) {
                if !read.contains_key(&fix.path) {
                    read.insert(&fix.path, lines(&start, &fix.path)?);
                }
                // A later tree has the fix even if its lines have been reworded or moved since.
                own.extend(
                    (fix.time < time || fix.is_in(&read[&fix.path])).then(|| fix.place.clone()),
                );
            }
            Ok(())
        })
    }
}

/// What a real fix does to the file that most of it lies in.
struct RealFix {
    place: String,
    project: String,
    path: String,
    time: u64,
    added: BTreeSet<String>,
    removed: BTreeSet<String>,
}

impl RealFix {
    fn is_in(&self, lines: &BTreeSet<String>) -> bool {
        match self.added.is_empty() {
            true => {
                !lines.is_empty() && !self.removed.is_empty() && self.removed.is_disjoint(lines)
            }
            false => 2 * self.added.intersection(lines).count() > self.added.len(),
        }
    }
}

/// One key for all the tasks that share a place. A place that ends in `/` is a whole file.
fn joined(places: &[Vec<String>]) -> Vec<String> {
    let all = BTreeSet::from_iter(places.iter().flatten().map(String::as_str));
    let mut leads = BTreeMap::new();
    fn root<'a>(leads: &BTreeMap<&'a str, &'a str>, place: &'a str) -> &'a str {
        std::iter::successors(Some(place), |it| leads.get(it).copied()).last().unwrap_or(place)
    }
    let files = all.iter().filter_map(|it| Some((*it, *all.get(&it[..=it.rfind('/')?])?)));
    for (one, other) in
        places.iter().flat_map(|it| it.windows(2).map(|it| (&*it[0], &*it[1]))).chain(files)
    {
        let (one, other) = (root(&leads, one), root(&leads, other));
        leads.extend((one != other).then_some((one.max(other), one.min(other))));
    }
    places.iter().map(|it| root(&leads, it.first().map_or("", String::as_str)).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_of_several_functions_or_of_a_whole_file_hold_those_together() {
        let places = ["a/f a/g", "a/g", "a/h", "b/", "b/f"]
            .map(|it| it.split(' ').map(str::to_owned).collect());
        assert_eq!(joined(&places), ["a/f", "a/f", "a/h", "b/", "b/"]);
    }

    #[test]
    fn new_task_follows_its_group_and_one_that_joins_two_splits_gets_none() {
        let shares: Shares = "train=3,test=1".parse().unwrap();
        let places = ["a/f", "a/g", "a/f", "a/g", "a/f a/g", "a/", "a/h", "b/f"];
        let places = places.map(|it| it.split(' ').map(str::to_owned).collect()).into();
        let stored = [[Some("test"), Some("train")], [None; 2], [None; 2], [None; 2]].concat();
        let splits = shares.divide(places, &stored).into_iter().map(Option::unwrap_or_default);
        assert_eq!(
            Vec::from_iter(splits),
            ["test", "train", "test", "train", "", "", "train", "train"]
        );
    }

    #[test]
    fn splits_come_near_their_shares_and_none_is_empty() {
        let shares: Shares = "train=90, test=10%".parse().unwrap();
        let in_test = |sizes: &[usize]| -> usize {
            let sizes =
                sizes.iter().enumerate().map(|(index, size)| (index.to_string(), *size)).collect();
            shares
                .assign(&sizes, &BTreeMap::new())
                .iter()
                .filter(|it| *it.1 == "test")
                .map(|it| sizes[*it.0])
                .sum()
        };
        assert_eq!((in_test(&[1; 100]), in_test(&[50, 3]), in_test(&[5, 5, 5])), (10, 3, 5));
        for text in ["", "a=0", "a=1,a=2", "../a=1", "a=NaN", "a=inf"] {
            assert!(text.parse::<Shares>().is_err(), "{text}");
        }
    }
}
