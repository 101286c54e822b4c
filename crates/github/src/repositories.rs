//! Finds repositories, and tells those that are used enough to have a history of fixes.

use anyhow::{Context, Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;

use crate::{GitHub, is_name, text};

/// These have so many repositories that the bar can be high.
const COMMON: &[&str] = &["python", "java", "go"];

#[derive(Clone, Default, Serialize)]
pub struct Project {
    pub repo: String,
    pub language: Option<String>,
    pub stars: Option<u64>,
    pub closed_issues: Option<u64>,
    pub license: Option<String>,
    #[serde(skip)]
    pub is_fork: bool,
}

#[derive(Clone, Copy)]
pub struct Thresholds {
    pub stars: u64,
    pub closed_issues: u64,
}

impl Thresholds {
    pub fn of(language: Option<&str>) -> Self {
        match language.is_some_and(|it| COMMON.contains(&it)) {
            true => Self { stars: 25, closed_issues: 15 },
            false => Self { stars: 10, closed_issues: 1 },
        }
    }
}

impl Project {
    /// From a repository as the API or an archive has it.
    pub(crate) fn read(name: &str, value: &Value) -> Option<Self> {
        let language = value["language"]
            .as_str()
            .map(|it| it.to_lowercase().replace("c++", "cpp").replace("c#", "csharp"));
        is_name(name).then(|| Self {
            repo: name.to_owned(),
            language,
            stars: ["stargazers_count", "stargazers", "watchers"]
                .iter()
                .find_map(|key| value[key].as_u64()),
            closed_issues: None,
            license: value["license"]["spdx_id"]
                .as_str()
                .filter(|it| *it != "NOASSERTION")
                .map(str::to_owned),
            is_fork: value["fork"] == true,
        })
    }
}

fn encoded(query: &str) -> String {
    utf8_percent_encode(query, NON_ALPHANUMERIC).to_string()
}

impl GitHub<'_> {
    /// `None` if it is gone.
    pub fn project(&self, name: &str) -> Result<Option<Project>> {
        let reply = self.get(&format!("/repos/{name}"))?;
        let project = Project::read(&text(&reply.body["full_name"]), &reply.body);
        ensure!(
            project.is_some() || reply.status != 200,
            "GitHub's reply about {name} has no name"
        );
        Ok(project)
    }

    pub fn closed_issues(&self, name: &str) -> Result<u64> {
        let query = encoded(&format!("repo:{name} is:issue is:closed"));
        let reply = self.get(&format!("/search/issues?q={query}&per_page=1"))?;
        reply.body["total_count"]
            .as_u64()
            .with_context(|| format!("GitHub does not count the issues of {name}"))
    }

    /// The most starred first, and how many match in all. GitHub gives at most 1,000.
    pub fn search(&self, query: &str) -> Result<(Vec<Project>, u64)> {
        let (mut found, mut total) = (Vec::new(), 0);
        self.pages(
            &format!("/search/repositories?q={}&sort=stars&per_page=100", encoded(query)),
            |page| {
                total = page["total_count"].as_u64().unwrap_or(0);
                let items = page["items"].as_array().into_iter().flatten();
                found.extend(items.filter_map(|it| Project::read(&text(&it["full_name"]), it)));
                Ok(true)
            },
        )
        .and_then(|is_there| {
            ensure!(is_there, "this server has no search for repositories");
            Ok((found, total))
        })
    }
}
