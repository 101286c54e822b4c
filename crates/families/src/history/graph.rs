//! Groups commits into the changes that were merged.

use std::collections::{HashMap, HashSet};

use swemill_store::Commit;
use swemill_task::Landing;

use super::messages::{joins_branches, pull_request};

/// A branch with more commits is no one piece of work: with a pull request, and without.
const LONGEST_PULL: usize = 250;
const LONGEST_BRANCH: usize = 20;
/// A branch on which this many pull requests have landed lives on, whatever merges it.
const PULLS_ON_BRANCH: usize = 3;

/// What a host knows of the pull request that a commit landed.
pub struct Landed {
    pub number: u64,
    /// The first lines of its own commits' messages, oldest first, if they were asked for.
    pub subjects: Vec<String>,
}

pub struct Group {
    /// Positions in the list of commits. The one that landed comes first.
    pub commits: Vec<usize>,
    pub parent: Option<usize>,
    pub landing: Landing,
    pub pull_request: Option<u64>,
    /// Whether it is a merge whose commits are in groups of their own.
    pub is_opened: bool,
}

struct Graph<'a> {
    commits: &'a [Commit],
    parents: Vec<Vec<usize>>,
    numbers: Vec<Option<u64>>,
    taken: Vec<bool>,
}

/// Every commit is in one group. `commits` and the groups come newest first. The merges of the pull
/// requests in `wanted` are never opened.
pub fn groups(commits: &[Commit], landed: &HashMap<String, Landed>, wanted: &[u64]) -> Vec<Group> {
    let places: HashMap<&str, usize> =
        commits.iter().enumerate().map(|(at, it)| (&*it.id, at)).collect();
    let parents =
        |it: &Commit| it.parents.iter().filter_map(|id| places.get(&**id).copied()).collect();
    let number =
        |it: &Commit| landed.get(&it.id).map(|it| it.number).or_else(|| pull_request(&it.message));
    let mut graph = Graph {
        commits,
        parents: commits.iter().map(parents).collect(),
        numbers: commits.iter().map(number).collect(),
        taken: vec![false; commits.len()],
    };
    let mut groups: Vec<Group> = Vec::new();
    // The oldest is on top, so that a merge's branch holds only what nothing earlier has merged.
    let mut open = if commits.is_empty() { Vec::new() } else { graph.line(0) };
    while let Some(at) = open.pop() {
        if std::mem::replace(&mut graph.taken[at], true) {
            continue;
        }
        let (pull_request, parent) = (graph.numbers[at], graph.parents[at].first().copied());
        let landing = if pull_request.is_some() { Landing::Squash } else { Landing::Commit };
        let mut group =
            Group { commits: vec![at], parent, landing, pull_request, is_opened: false };
        if graph.parents[at].len() > 1 {
            group.landing = Landing::Merge;
            match graph.one_piece(at, pull_request.is_some_and(|it| wanted.contains(&it))) {
                Some(branch) => {
                    branch.iter().for_each(|it| graph.taken[*it] = true);
                    group.commits.extend(branch);
                }
                None => {
                    group.is_opened = true;
                    open.extend(graph.parents[at][1..].iter().flat_map(|tip| graph.line(*tip)));
                }
            }
        } else if let Some(Landed { subjects, .. }) = landed.get(&commits[at].id) {
            absorb_rebased(&mut group, &mut groups, subjects, commits);
        }
        groups.push(group);
    }
    groups.sort_by_key(|it| it.commits[0]);
    groups
}

/// A pull request that was rebased left its commits in a row, with their messages.
fn absorb_rebased(
    group: &mut Group,
    earlier: &mut Vec<Group>,
    subjects: &[String],
    commits: &[Commit],
) {
    let Some(first) =
        (earlier.len() + 1).checked_sub(subjects.len()).filter(|_| subjects.len() > 1)
    else {
        return;
    };
    let row = Vec::from_iter(earlier[first..].iter().chain([&*group]));
    let is_same = |(it, subject): (&&Group, &String)| {
        it.landing != Landing::Merge
            && commits[it.commits[0]].message.lines().next() == Some(subject)
    };
    if row.iter().zip(subjects).all(is_same)
        && row.windows(2).all(|it| it[1].parent == Some(it[0].commits[0]))
    {
        (group.parent, group.landing) = (earlier[first].parent, Landing::Rebase);
        group.commits.extend(earlier.drain(first..).rev().flat_map(|it| it.commits));
    }
}

impl Graph<'_> {
    /// `tip` and its first parents, as far as none is taken.
    fn line(&self, tip: usize) -> Vec<usize> {
        let line = std::iter::successors(Some(tip), |at| self.parents[*at].first().copied());
        line.take_while(|at| !self.taken[*at]).collect()
    }

    /// The commits that a merge brings, if they are one piece of work.
    fn one_piece(&self, merge: usize, is_wanted: bool) -> Option<Vec<usize>> {
        let is_pull = self.numbers[merge].is_some();
        let longest = if is_wanted {
            usize::MAX
        } else if is_pull {
            LONGEST_PULL
        } else {
            LONGEST_BRANCH
        };
        let (mut branch, mut open) = (HashSet::new(), self.parents[merge][1..].to_vec());
        while let Some(at) = open.pop().filter(|_| branch.len() <= longest) {
            if !self.taken[at] && branch.insert(at) {
                open.extend(&self.parents[at]);
            }
        }
        let pulls = branch.iter().filter(|at| self.numbers[**at].is_some()).count();
        let is_one = match is_pull {
            true => is_wanted || pulls < PULLS_ON_BRANCH,
            false => pulls == 0 && !joins_branches(&self.commits[merge].message),
        };
        let mut branch = Vec::from_iter(branch);
        branch.sort();
        (is_one && branch.len() <= longest).then_some(branch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pull_request_is_one_change_also_on_a_branch_that_is_merged_later() {
        let commits = [
            ("r2", "r1", "Second"),
            ("r1", "j", "First"),
            ("j", "s m", "Merge branch '1.x'"),
            ("s", "a", "Squashed (#2)"),
            ("m", "a f2", "Merge pull request #1 from a/b"),
            ("f2", "f1", "Test it"),
            ("f1", "a", "Fix it"),
            ("a", "", "Start"),
        ];
        let commits = commits.map(|(id, parents, message)| Commit {
            id: id.into(),
            parents: parents.split_whitespace().map(Into::into).collect(),
            time: 0,
            written: 0,
            message: message.into(),
        });
        let landed =
            [("r2".into(), Landed { number: 3, subjects: vec!["First".into(), "Second".into()] })];
        let found = groups(&commits, &landed.into(), &[]).into_iter().map(|it| {
            let ids =
                Vec::from_iter(it.commits.iter().chain(&it.parent).map(|at| &*commits[*at].id));
            format!("{} {} {:?} {}", it.landing, ids.join(","), it.pull_request, it.is_opened)
        });
        let expected = [
            "rebase r2,r1,j Some(3) false",
            "merge j,s None true",
            "squash s,a Some(2) false",
            "merge m,f2,f1,a Some(1) false",
            "commit a None false",
        ];
        assert_eq!(Vec::from_iter(found), expected);
    }
}
