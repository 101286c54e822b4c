//! The flags for real changes and for GitHub.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use clap::Args;
use swemill_families::ChangeOptions;
use swemill_github::GitHub;
use swemill_store::license::AllowList;

use crate::output::note;

pub const HEADING: &str = "History and mirror";

#[derive(Args)]
pub struct Changes {
    /// Only the changes among the newest N commits
    #[arg(long, value_name = "N", help_heading = HEADING)]
    pub commits: Option<NonZeroUsize>,
    /// Only changes of this day or later, as in 2024-01-31
    #[arg(long, value_name = "DATE", value_parser = first_second, help_heading = HEADING)]
    pub since: Option<u64>,
    /// Only changes of this day or earlier
    #[arg(long, value_name = "DATE", value_parser = last_second, help_heading = HEADING)]
    pub until: Option<u64>,
    /// Only these pull requests
    #[arg(long = "pr", value_name = "N,M", value_delimiter = ',', value_parser = number, help_heading = HEADING)]
    pub pull_requests: Vec<u64>,
    /// The most source files that a fix may change
    #[arg(long, value_name = "N", default_value_t = 15, help_heading = HEADING)]
    pub max_files: usize,
    /// The most lines of source that a fix may add and remove
    #[arg(long, value_name = "N", default_value_t = 1000, help_heading = HEADING)]
    pub max_lines: usize,
    /// The repository's name on GitHub [default: that of its remote]
    #[arg(long, value_name = "OWNER/NAME", help_heading = "GitHub")]
    pub github_repo: Option<String>,
    #[command(flatten)]
    pub hosting: Hosting,
}

impl Changes {
    pub fn options(&self) -> ChangeOptions {
        ChangeOptions {
            commits: self.commits.map(usize::from),
            since: self.since,
            until: self.until,
            pull_requests: self.pull_requests.clone(),
            most_files: self.max_files,
            most_lines: self.max_lines,
            asks_github: self.hosting.is_wanted() || self.github_repo.is_some(),
            github_url: self.hosting.github_url.clone(),
            github_repo: self.github_repo.clone(),
            github_wait: self.hosting.github_wait,
        }
    }
}

#[derive(Args)]
pub struct Hosting {
    /// Ask GitHub, with the token in GITHUB_TOKEN if there is one
    #[arg(long, help_heading = "GitHub")]
    github: bool,
    /// Ask this GitHub Enterprise server
    #[arg(long, value_name = "URL", help_heading = "GitHub")]
    github_url: Option<String>,
    /// The longest wait for a rate limit, in seconds. Past it the command stops
    #[arg(long, value_name = "N", default_value_t = 3700, help_heading = "GitHub")]
    github_wait: u64,
}

impl Hosting {
    fn is_wanted(&self) -> bool {
        self.github || self.github_url.is_some()
    }

    /// `None` unless the user has asked for it, by these flags or by one that `is_implied` by.
    pub fn open(&self, is_implied: bool) -> Result<Option<GitHub<'static>>> {
        (self.is_wanted() || is_implied)
            .then(|| GitHub::new(self.github_url.as_deref(), self.github_wait, &note))
            .transpose()
    }
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("where").required(true).multiple(true).args(["archives", "search"]))]
pub struct Discover {
    /// GH Archive files, gzipped or not; - for standard input
    pub archives: Vec<PathBuf>,
    /// A search for repositories, in GitHub's syntax
    #[arg(long, value_name = "QUERY")]
    pub search: Option<String>,
    /// Only these languages
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub language: Vec<String>,
    /// [default: 25 for Python, Java and Go, and 10 for rarer languages]
    #[arg(long, value_name = "N")]
    pub min_stars: Option<u64>,
    /// Needs GitHub [default: 15 for Python, Java and Go, and 1 for rarer languages]
    #[arg(long, value_name = "N")]
    pub min_closed_issues: Option<u64>,
    /// Only code under these SPDX ids, or `permissive`
    #[arg(long, value_name = "A,B")]
    pub license: Option<AllowList>,
    /// Stop at N repositories
    #[arg(long, value_name = "N")]
    pub limit: Option<NonZeroUsize>,
    /// Also write them as a list that `run` takes
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub hosting: Hosting,
}

fn number(text: &str) -> Result<u64, std::num::ParseIntError> {
    text.trim().trim_start_matches('#').parse()
}

/// A day is one of UTC.
fn second(text: &str, of_day: &str) -> Result<u64, &'static str> {
    let text = text.trim();
    let time = humantime::parse_rfc3339_weak(text)
        .or_else(|_| humantime::parse_rfc3339_weak(&format!("{text} {of_day}")));
    let seconds = time.ok().and_then(|it| it.duration_since(UNIX_EPOCH).ok());
    seconds
        .map(|it| it.as_secs())
        .ok_or("give a day such as 2024-01-31, or a time such as 2024-01-31T12:00:00Z")
}

pub fn first_second(text: &str) -> Result<u64, &'static str> {
    second(text, "00:00:00")
}

pub fn last_second(text: &str) -> Result<u64, &'static str> {
    second(text, "23:59:59")
}
