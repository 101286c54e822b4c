//! Finds the stretches of a history that make one task each: from a tag to the next, or a few changes in a row.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use swemill_task::{Change, Landing, check_interrupt};

use super::changes::Changes;
use super::find::Found;
use super::split::{Size, Split};

/// How many changes with tests a stretch has at least, and at most if it is to end at a tag or not.
const LEAST: usize = 2;
const MOST: (usize, usize) = (8, 4);
/// A stretch may be this many times as large as one change.
const GROWTH: usize = 2;

pub struct Releases {
    /// Newest first.
    pub found: Vec<Found>,
    /// By the commit that ends a stretch: the positions of its changes among all, oldest first.
    pub parts: HashMap<String, Vec<usize>>,
    pub most: Size,
}

impl Releases {
    pub fn find(changes: &Changes<'_>) -> Result<Self> {
        let Size { files, lines } = changes.most;
        let most =
            Size { files: files.saturating_mul(GROWTH), lines: lines.saturating_mul(GROWTH) };
        let mut releases = Self { found: Vec::new(), parts: HashMap::new(), most };
        let all = &changes.found;
        let tags = changes.history.tagged()?;
        let commits = changes.history.commits(changes.head)?;
        let parents = HashMap::<_, _>::from_iter(commits.iter().map(|it| (&*it.id, &it.parents)));
        let places = HashMap::<_, _>::from_iter(
            all.iter().enumerate().map(|(at, it)| (&*it.change.commit, at)),
        );

        // The main line, newest first, with the changes that each of its steps brought in.
        let mut line = Vec::new();
        let mut next = all.first().map(|_| 0);
        while let Some(at) = next.filter(|_| line.len() < all.len()) {
            line.push(at);
            next = places.get(&*all[at].change.parent).copied();
        }
        let mut seen = BTreeSet::new();
        let mut steps = Vec::new();
        for at in line.into_iter().rev() {
            check_interrupt()?;
            let Change { commit, parent, .. } = &all[at].change;
            // All before the oldest step is behind its parent.
            let mut open = if steps.is_empty() { vec![&**parent] } else { Vec::new() };
            let mut walk = |open: &mut Vec<_>, brought: &mut Vec<usize>| {
                while let Some(id) = open.pop() {
                    if seen.insert(id) {
                        brought.extend(places.get(id).filter(|it| all[**it].split.is_ok()));
                        open.extend(
                            parents.get(id).into_iter().copied().flatten().map(String::as_str),
                        );
                    }
                }
            };
            walk(&mut open, &mut Vec::new());
            let mut brought = Vec::new();
            walk(&mut vec![&**commit], &mut brought);
            brought.sort_by(|a, b| b.cmp(a));
            steps.push(Step { at, brought });
        }

        for between_tags in steps.split_inclusive(|it| tags.contains(&all[it.at].change.commit)) {
            let is_tagged =
                between_tags.last().is_some_and(|it| tags.contains(&all[it.at].change.commit));
            if is_tagged && releases.fits(all, between_tags, MOST.0) {
                releases.add(all, between_tags, Landing::Tag);
                continue;
            }
            let mut rest = between_tags;
            while let Some(first) = rest.iter().position(|it| !it.brought.is_empty()) {
                rest = &rest[first..];
                let ends = (1..=rest.len()).filter(|it| !rest[it - 1].brought.is_empty());
                let end = ends
                    .take_while(|it| releases.fits(all, &rest[..*it], MOST.1))
                    .last()
                    .unwrap_or(1);
                releases.add(all, &rest[..end], Landing::Series);
                rest = &rest[end..];
            }
        }
        releases.found.reverse();
        Ok(releases)
    }

    fn fits(&self, all: &[Found], steps: &[Step], most: usize) -> bool {
        let parts = Vec::from_iter(steps.iter().flat_map(|it| &it.brought));
        parts.len() <= most
            && parts.iter().map(|it| all[**it].change.lines).sum::<usize>() <= self.most.lines
    }

    fn add(&mut self, all: &[Found], steps: &[Step], landing: Landing) {
        let parts = Vec::from_iter(steps.iter().flat_map(|it| &it.brought).copied());
        let (Some(first), Some(last)) = (steps.first(), steps.last()) else { return };
        let (first, last) = (&all[first.at], &all[last.at]);
        if !(LEAST..=MOST.0).contains(&parts.len()) || first.change.parent.is_empty() {
            return;
        }
        let change = Change {
            parent: first.change.parent.clone(),
            landing,
            pull_request: None,
            issues: Vec::new(),
            ..last.change.clone()
        };
        self.parts.insert(change.commit.clone(), parts);
        // Its fix and its tests are told apart once its trees are read.
        self.found.push(Found {
            change,
            messages: Vec::new(),
            written: first.written,
            split: Ok(Split::default()),
        });
    }
}

/// A change of the main line.
struct Step {
    at: usize,
    /// The changes with a fix and tests that it is, or merges.
    brought: Vec<usize>,
}
