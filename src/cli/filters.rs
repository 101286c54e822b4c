//! The flags that choose tasks.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use swemill_export::{Filter, Repositories, Share};
use swemill_families::Registration;
use swemill_store::license::AllowList;
use swemill_task::limits::DOCUMENT_BYTES;
use swemill_task::{Band, Difficulty, Horizon, label_name};

use super::history::{first_second, last_second};
use crate::user_file;

pub const HEADING: &str = "Filters";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Filters {
    /// The flags as they were typed, for the commands that need to know.
    #[arg(skip)]
    pub given: Vec<String>,
    /// Only these tasks
    #[arg(long = "task", value_name = "ID", value_delimiter = ',')]
    pub tasks: Vec<String>,
    /// Only these families
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = swemill_families::find)]
    pub family: Vec<&'static Registration>,
    /// Only these languages
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub language: Vec<String>,
    /// Only tasks with one of these labels. Tasks that leak their answer are taken only if named here or by --task
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = label_name)]
    pub label: Vec<String>,
    /// Only tasks with none of these labels
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = label_name)]
    pub without_label: Vec<String>,
    /// Only tasks of these horizons: short, medium, long
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub horizon: Vec<Horizon>,
    /// Only tasks of these difficulties: easy, medium, hard
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub difficulty: Vec<Difficulty>,
    /// Only these repositories
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub repo: Vec<String>,
    /// Leave out the repositories that this file lists, as names, URLs or task ids
    #[arg(long, value_name = "FILE")]
    pub exclude_repos: Option<PathBuf>,
    /// Only tasks whose fix or commit is of this day or later
    #[arg(long, value_name = "DATE", value_parser = first_second)]
    pub since: Option<u64>,
    /// Only tasks whose fix or commit is of this day or earlier
    #[arg(long, value_name = "DATE", value_parser = last_second)]
    pub until: Option<u64>,
    /// Leave out real fixes that change more lines of source
    #[arg(long, value_name = "N")]
    pub max_lines: Option<usize>,
    /// Only code under these SPDX ids, or `permissive`
    #[arg(long, value_name = "A,B")]
    pub license: Option<AllowList>,
    /// Only tasks with a measured pass rate in this band, as in 0.2..0.8
    #[arg(long, value_name = "LOW..HIGH")]
    pub pass_rate: Option<Band>,
    /// Only tasks whose tests reject at least this share of near misses of the fix, as in 0.75
    #[arg(long, value_name = "SHARE")]
    pub min_strength: Option<Share>,
    /// Count and take only the attempts of these models
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub attempts_of: Vec<String>,
}

impl Filters {
    pub fn filter(&self) -> Result<Filter> {
        let excluded = self.exclude_repos.as_deref().map(|path| {
            Repositories::parse(&user_file::read(path, DOCUMENT_BYTES)?)
                .with_context(|| format!("cannot use {}", path.display()))
        });
        let named = (!self.repo.is_empty())
            .then(|| Repositories::parse(&self.repo.join("\n")).context("cannot use --repo"));
        Ok(Filter {
            families: self.family.iter().map(|it| it.name.clone()).collect(),
            languages: self.language.clone(),
            labels: self.label.clone(),
            without_labels: self.without_label.clone(),
            repositories: named.transpose()?.unwrap_or_default(),
            excluded: excluded.transpose()?.unwrap_or_default(),
            since: self.since,
            until: self.until,
            horizons: self.horizon.clone(),
            difficulties: self.difficulty.clone(),
            most_lines: self.max_lines,
            licenses: self.license.clone(),
            pass_rate: self.pass_rate,
            models: self.attempts_of.clone(),
            least_strength: self.min_strength,
            takes_leaks: !self.tasks.is_empty(),
            takes_set_aside: false,
        })
    }
}
