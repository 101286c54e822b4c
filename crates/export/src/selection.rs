//! Which tasks are exported, served or attempted.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_store::Workspace;
use swemill_store::license::AllowList;
use swemill_task::{BadInput, Band, Difficulty, FamilyName, Horizon, KEPT, Label, TaskId, refuse};

use crate::TaskSummary;

/// An empty list lets every task through.
#[derive(Default)]
pub struct Filter {
    pub families: Vec<FamilyName>,
    pub languages: Vec<String>,
    /// A task needs one of these.
    pub labels: Vec<String>,
    pub without_labels: Vec<String>,
    pub repositories: Repositories,
    pub excluded: Repositories,
    /// In seconds since 1970.
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// Of a real fix.
    pub most_lines: Option<usize>,
    pub licenses: Option<AllowList>,
    pub horizons: Vec<Horizon>,
    pub difficulties: Vec<Difficulty>,
    pub pass_rate: Option<Band>,
    /// Whose attempts count.
    pub models: Vec<String>,
    /// The least share of near misses that a task's tests must reject.
    pub least_strength: Option<Share>,
    /// Whether a task passes that has a label of a leak which `labels` does not name.
    pub takes_leaks: bool,
    pub takes_set_aside: bool,
}

/// From 0 to 1.
#[derive(Clone, Copy)]
pub struct Share(f64);

impl std::str::FromStr for Share {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let scale = if text.contains('%') { 100.0 } else { 1.0 };
        let share = text.trim().trim_end_matches('%').parse::<f64>().map(|it| it / scale);
        match share {
            Ok(share) if (0.0..=1.0).contains(&share) => Ok(Self(share)),
            _ => refuse!("give a share from 0 to 1, as in 0.75"),
        }
    }
}

fn is_leak(label: &str) -> bool {
    label.parse().is_ok_and(Label::is_leak)
}

impl Filter {
    pub fn may_take_leaks(&self) -> bool {
        self.takes_leaks || self.labels.iter().any(|it| is_leak(it))
    }

    /// A misspelt label must not let every task through, or none.
    pub fn check_labels(&self, workspace: &Workspace) -> Result<()> {
        let named = self.labels.iter().chain(&self.without_labels);
        for name in named.filter(|it| it.parse::<Label>().is_err() && *it != KEPT) {
            let used = workspace.database.label_names()?;
            if !used.contains(name) {
                let own = Label::ALL.iter().map(|it| it.name());
                let known = BTreeSet::from_iter(own.chain(used.iter().map(String::as_str)));
                refuse!("the label `{name}` is not one of: {}", Vec::from_iter(known).join(", "));
            }
        }
        Ok(())
    }

    pub fn fits(&self, task: &TaskSummary) -> bool {
        fn among<T: PartialEq>(list: &[T], own: T) -> bool {
            list.is_empty() || list.contains(&own)
        }
        let has = |label| task.labels.contains(label);
        !self.excluded.contains(&task.repo)
            && (self.families.is_empty() || self.families.contains(&task.origin.family))
            && (self.languages.is_empty()
                || self.languages.iter().any(|it| it.trim().eq_ignore_ascii_case(&task.language)))
            && (self.labels.is_empty() || self.labels.iter().any(has))
            && !self.without_labels.iter().any(has)
            && (self.repositories.0.is_empty() || self.repositories.contains(&task.repo))
            && (self.since.unwrap_or(0)..=self.until.unwrap_or(u64::MAX)).contains(&task.time)
            && task.lines.zip(self.most_lines).is_none_or(|(lines, most)| lines <= most)
            && self.licenses.as_ref().is_none_or(|it| it.allows(task.license.as_deref()))
            && (self.takes_leaks
                || task.labels.iter().all(|it| !is_leak(it) || self.labels.contains(it)))
            && (self.takes_set_aside || task.set_aside.is_none())
            && self.least_strength.is_none_or(|least| task.strength.is_some_and(|it| it >= least.0))
            && among(&self.horizons, task.effort.horizon())
            && among(&self.difficulties, task.effort.level())
            && self.pass_rate.is_none_or(|it| it.contains(task.score(&self.models)))
    }

    /// Those of `ids` that pass, and the repositories that were excluded.
    pub fn apply(
        &self,
        workspace: &Workspace,
        ids: Vec<TaskId>,
    ) -> Result<(Vec<TaskId>, BTreeSet<String>)> {
        self.check_labels(workspace)?;
        let summaries = TaskSummary::of_any(workspace, &ids, &[])?;
        let excluded = summaries
            .iter()
            .map(|it| &it.repo)
            .filter(|it| self.excluded.contains(it))
            .cloned()
            .collect();
        Ok((summaries.into_iter().filter(|it| self.fits(it)).map(|it| it.id).collect(), excluded))
    }
}

/// What copies of one project have in common: `toolz` for `pytoolz/toolz` and `local/Toolz-1.2`.
pub(crate) fn project(repository: &str) -> String {
    let name = repository.rsplit('/').next().unwrap_or_default().to_lowercase().replace('_', "-");
    let is_version =
        |part: &&str| part.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let mut parts = name.split('-');
    Vec::from_iter(parts.next().into_iter().chain(parts.take_while(|part| !is_version(part))))
        .join("-")
}

/// Each is an owner, if one was given, and a name.
#[derive(Debug, Default, PartialEq)]
pub struct Repositories(BTreeSet<(Option<String>, String)>);

impl Repositories {
    /// Reads names, URLs or task ids, with any separator between them and `#` before a comment.
    /// Another word, such as a column's title, names no repository that there is.
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let lines = text
            .split(['\n', '\r'])
            .map(|line| line.split('#').next().unwrap_or_default().to_lowercase());
        let mut found = BTreeSet::new();
        for line in lines {
            for word in line.split(|c: char| !c.is_alphanumeric() && !"._-/:@".contains(c)) {
                // A web address can go on after the name.
                let path = word
                    .split_once("://")
                    .and_then(|it| it.1.split_once('/'))
                    .map_or(word, |it| it.1);
                let path = path.rsplit(':').next().unwrap_or_default().replace("__", "/");
                let parts: Vec<_> = path
                    .split('/')
                    .map(|it| it.trim_end_matches(".git"))
                    .filter(|it| !it.is_empty())
                    .collect();
                let parts = if parts.len() > 2 && parts[0].contains('.') {
                    &parts[1..]
                } else {
                    &parts[..]
                };
                let is_id = word.contains("__") && !word.contains('/');
                for pair in parts.windows(2) {
                    let bare = pair[1].rsplit_once('-').filter(|_| is_id).map(|it| it.0);
                    found.extend(
                        [pair[1]]
                            .into_iter()
                            .chain(bare)
                            .map(|name| (Some(pair[0].to_owned()), name.to_owned())),
                    );
                }
                found.extend(
                    parts.first().filter(|_| parts.len() == 1).map(|name| (None, name.to_string())),
                );
            }
        }
        if found.is_empty() {
            refuse!("it names no repository. Give one on each line, as `owner/name` or a URL.");
        }
        Ok(Self(found))
    }

    /// A repository with no remote has no known owner, and goes by its name alone.
    fn contains(&self, repository: &str) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let (repository, own) = (repository.to_lowercase(), project(repository));
        let (owner, name) = repository.split_once('/').unwrap_or(("local", &repository));
        self.0.iter().any(|(listed_owner, listed)| match listed_owner.as_deref() {
            Some(listed_owner) if owner != "local" || listed_owner == "local" => {
                (listed_owner, &**listed) == (owner, name)
            }
            _ => listed == name || listed.replace('_', "-") == own,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repository_is_found_however_a_list_spells_it() {
        for text in [
            "Owner/Some-Name",
            "repo;stars\r\n\r\n\"owner/some-name\";12\r\n",
            "https://example.org/owner/some-name.git/",
            "https://example.org/owner/some-name/pull/1",
            "git@example.org:owner/some-name.git",
            "example.org/owner/some-name",
            "[\"a/b\", \"owner__some-name-1234\"]",
            "some-name # why",
        ] {
            let list = Repositories::parse(text).unwrap();
            assert!(
                list.contains("owner/some-name") && list.contains("local/Some_Name-1.2.0"),
                "{text}"
            );
            assert!(
                !list.contains("owner/some") && !list.contains("owner/some-name-too"),
                "{text}"
            );
        }
        assert!(!Repositories::parse("a/utils").unwrap().contains("b/utils"));
        assert!(Repositories::parse("# a/b\n\n").is_err());
    }
}
