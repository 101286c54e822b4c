//! The real changes of a repository that the user asks for, with what people wrote about them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use swemill_github::{GitHub, Pull, is_name};
use swemill_statement::Told;
use swemill_store::{Commit, History};
use swemill_task::{CandidateId, Change, Note, Recipe, Rejection, counted, refuse};

use super::find::{Finder, Found, Window};
use super::graph::Landed;
use super::messages::{closed_issues, pull_request};
use super::split::Size;
use crate::candidate::{Candidate, Offer, Subject};
use crate::job::Given;
use crate::options::ChangeOptions;

/// A change that names more issues is asked about for these alone.
const MOST_ISSUES: usize = 5;

/// A pull request that has no change in the history.
pub struct Absent {
    pub number: u64,
    pub time: u64,
    pub why: &'static str,
}

pub struct Changes<'a> {
    pub history: &'a History,
    pub head: &'a str,
    /// That of `head`.
    pub recipe: Recipe,
    pub most: Size,
    /// How many commits were looked at.
    pub commits: usize,
    /// Newest first.
    pub found: Vec<Found>,
    pub absent: Vec<Absent>,
    /// With the repository's name there.
    host: Option<(GitHub<'a>, String)>,
    pulls: HashMap<u64, Pull>,
}

impl<'a> Changes<'a> {
    /// Whether there is a history, and a recipe that tells its source from its tests.
    pub fn can_be_found(given: &Given) -> Result<bool> {
        let known = given.imported.history.as_ref().zip(given.imported.repository.commit.as_ref());
        let Some((history, head)) = known.filter(|_| given.likely_recipe().is_ok()) else {
            return Ok(false);
        };
        Ok(!history.is_shallow() || history.commits(head)?.len() > 1)
    }

    pub fn find(given: &'a Given, options: &ChangeOptions, note: Note<'a>) -> Result<Self> {
        let repository = &given.imported.repository;
        let (Some(history), Some(head)) = (&given.imported.history, &repository.commit) else {
            refuse!(
                "{} is a plain folder, and `history` and `mirror` need a git repository with commits",
                repository.name
            );
        };
        let commits = history.commits(head)?;
        if history.is_shallow() {
            let message = format!(
                "{} is a shallow clone, with {}. `git fetch --unshallow` gets the rest",
                repository.name,
                counted(commits.len(), "commit")
            );
            if commits.len() == 1 {
                refuse!("{message}.");
            }
            note(&format!("note: {message}"));
        }
        let window = Window {
            commits: options.commits.unwrap_or(usize::MAX),
            times: options.since.unwrap_or(0)..=options.until.unwrap_or(u64::MAX),
            pull_requests: if options.pull_requests.is_empty() {
                &given.pull_requests
            } else {
                &options.pull_requests
            }
            .clone(),
            most: Size { files: options.most_files, lines: options.most_lines },
        };
        if window.times.is_empty() {
            refuse!("--since is after --until");
        }
        let name = options.github_repo.as_ref().unwrap_or(&repository.name);
        let connect = || GitHub::new(options.github_url.as_deref(), options.github_wait, note);
        let host = options.asks_github.then(connect).transpose()?.map(|it| (it, name.clone()));
        if host.is_some()
            && (!is_name(name) || options.github_repo.is_none() && name.starts_with("local/"))
        {
            refuse!("the repository's name on GitHub is not known. Pass --github-repo OWNER/NAME.");
        }
        let within = Vec::from_iter(
            commits.iter().take(window.commits).filter(|it| window.times.contains(&it.time)),
        );
        let oldest = within.iter().map(|it| it.time).min().filter(|_| within.len() < commits.len());
        let mut changes = Self {
            history,
            head,
            host,
            recipe: given.likely_recipe()?,
            most: window.most,
            commits: within.len(),
            found: Vec::new(),
            absent: Vec::new(),
            pulls: HashMap::new(),
        };
        let landed =
            changes.ask_for_pulls(&within, &window.pull_requests, oldest.unwrap_or(0), note)?;
        let folder = given.imported.folder.as_deref();
        changes.found =
            Finder { history, repository: name, recipe: &changes.recipe, folder, window: &window }
                .find(&commits, &landed)?;
        changes.account_for_pulls(&commits, &window, oldest.unwrap_or(0));
        Ok(changes)
    }

    fn ask_for_pulls(
        &mut self,
        within: &[&Commit],
        wanted: &[u64],
        since: u64,
        note: Note<'_>,
    ) -> Result<HashMap<String, Landed>> {
        let Some((github, name)) = &self.host else { return Ok(HashMap::new()) };
        note(&format!("Asking GitHub for the pull requests of {name}"));
        let mut pulls =
            if wanted.is_empty() { github.merged_pulls(name, since)? } else { Vec::new() };
        for number in wanted {
            pulls.extend(github.pull(name, *number)?);
        }
        let (within, mut landed): (HashMap<_, _>, _) =
            (within.iter().map(|it| (&it.id, it)).collect(), HashMap::new());
        for pull in &pulls {
            // Neither a merge nor a squash leaves a plain commit with no number.
            let may_be_rebased = within
                .get(&pull.commit)
                .is_some_and(|it| it.parents.len() == 1 && pull_request(&it.message).is_none());
            let subjects =
                if may_be_rebased { github.subjects(name, pull.number)? } else { Vec::new() };
            landed.insert(pull.commit.clone(), Landed { number: pull.number, subjects });
        }
        self.pulls = pulls.into_iter().map(|it| (it.number, it)).collect();
        Ok(landed)
    }

    /// Finds the pull requests that were asked for, or merged at the time, and have no change.
    fn account_for_pulls(&mut self, commits: &[Commit], window: &Window, oldest: u64) {
        let numbers: HashSet<u64> =
            self.found.iter().filter_map(|it| it.change.pull_request).collect();
        let places: HashMap<&String, usize> =
            commits.iter().enumerate().map(|(at, it)| (&it.id, at)).collect();
        let is_within = |at: usize| at < window.commits && window.times.contains(&commits[at].time);
        let newest = commits.first().map_or(0, |it| it.time).min(*window.times.end());
        let merged = self.pulls.values().filter(|it| {
            places
                .get(&it.commit)
                .map_or((oldest..=newest).contains(&it.merged), |at| is_within(*at))
        });
        let mut lacking = Vec::from_iter(
            merged
                .map(|it| it.number)
                .chain(window.pull_requests.iter().copied())
                .filter(|it| !numbers.contains(it)),
        );
        lacking.sort();
        lacking.dedup();
        for number in lacking {
            let pull = self.pulls.get(&number);
            let named = || commits.iter().position(|it| pull_request(&it.message) == Some(number));
            let why = match pull.and_then(|it| places.get(&it.commit).copied()).or_else(named) {
                Some(at) if is_within(at) => "it landed as part of another pull request",
                Some(_) => "it is outside --commits, --since or --until",
                None if pull.is_some() => "its commit is not behind this revision",
                None if self.host.is_some() => "GitHub has no merged pull request with that number",
                None => "no commit's message names it. --github asks for its commit",
            };
            self.absent.push(Absent { number, time: pull.map_or(0, |it| it.merged), why });
        }
    }

    /// Fills in the change's issues, and notes those that cannot be had.
    pub fn told(&self, found: &Found, change: &mut Change) -> Result<Told> {
        let mut told = Told {
            commit: change.commit.clone(),
            messages: found.messages.clone(),
            ..Told::default()
        };
        let Some((github, name)) = &self.host else { return Ok(told) };
        let pull = change.pull_request.and_then(|it| self.pulls.get(&it));
        if let Some(pull) = pull {
            told.pull_request = Some(format!("{}\n\n{}", pull.title, pull.body));
            let linked = [
                closed_issues(&format!("{}\n{}", pull.title, pull.body), name),
                github.linked_issues(name, pull.number)?,
            ];
            for number in linked.concat() {
                change.issues.extend((!change.issues.contains(&number)).then_some(number));
            }
        }
        let began = pull.map_or(u64::MAX, |it| it.opened).min(found.written);
        for number in change.issues.iter().take(MOST_ISSUES) {
            match github.issue(name, *number, began, change.time)? {
                Ok(issue) => {
                    told.issues.push(format!("{}\n\n{}", issue.title, issue.body));
                    told.is_unchecked |= !issue.is_checked;
                }
                Err(why) => change
                    .notes
                    .push(format!("issue #{number} {why}, so the statement does without it")),
            }
        }
        Ok(told)
    }
}

/// The order of a family of real changes, from `position` on. `offer` is asked about those that
/// have passed the filters.
pub(crate) fn candidates<'s>(
    found: &'s [Found],
    absent: &'s [Absent],
    position: usize,
    offer: impl Fn(&'s Found) -> Offer<'s>,
) -> impl Iterator<Item = Candidate<'s>> {
    let absent = absent.iter().map(|&Absent { number, time, why }| {
        let offer = Offer::Rejected(Rejection::NotInHistory.because(why));
        Candidate::with(CandidateId(number.to_string()), Subject::Absent { number, time }, offer)
    });
    let found = found.iter().map(move |found| {
        let offer = match &found.split {
            Ok(_) => offer(found),
            Err(rejected) => Offer::Rejected(rejected.clone()),
        };
        Candidate::with(
            CandidateId(found.change.commit.clone()),
            Subject::Change(&found.change),
            offer,
        )
    });
    absent.chain(found).skip(position)
}
