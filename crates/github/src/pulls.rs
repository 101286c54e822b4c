//! A repository's merged pull requests.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;
use swemill_task::refuse;

use crate::{GitHub, seconds, text};

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    pub title: String,
    pub body: String,
    /// In seconds since 1970.
    pub opened: u64,
    pub merged: u64,
    /// The commit that landed it.
    pub commit: String,
}

impl Pull {
    /// `None` for one that was not merged.
    fn read(value: &Value) -> Option<Self> {
        let merged = seconds(&value["merged_at"])?;
        Some(Self {
            number: value["number"].as_u64()?,
            title: text(&value["title"]),
            body: text(&value["body"]),
            opened: seconds(&value["created_at"]).unwrap_or(merged),
            merged,
            commit: text(&value["merge_commit_sha"]),
        })
    }
}

impl GitHub<'_> {
    /// All that were merged at or after `since`, and perhaps some more.
    pub fn merged_pulls(&self, repository: &str, since: u64) -> Result<Vec<Pull>> {
        // One that is touched while the pages are read moves, in any order but that of creation.
        let order =
            if since == 0 { "sort=created&direction=asc" } else { "sort=updated&direction=desc" };
        let mut pulls = BTreeMap::new();
        let is_there = self.pages(
            &format!("/repos/{repository}/pulls?state=closed&{order}&per_page=100"),
            |page| {
                let page = page.as_array().map_or(&[][..], Vec::as_slice);
                pulls.extend(page.iter().filter_map(Pull::read).map(|it| (it.number, it)));
                Ok(page
                    .last()
                    .is_some_and(|it| seconds(&it["updated_at"]).is_none_or(|it| it >= since)))
            },
        )?;
        if !is_there {
            refuse!(
                "GitHub has no repository {repository}. A private one needs GITHUB_TOKEN, and --github-repo names another."
            );
        }
        Ok(pulls.into_values().collect())
    }

    /// `None` if there is none with that number, or it was not merged.
    pub fn pull(&self, repository: &str, number: u64) -> Result<Option<Pull>> {
        Ok(Pull::read(&self.get(&format!("/repos/{repository}/pulls/{number}"))?.body))
    }

    /// The first lines of its commits' messages, oldest first, without those of merges.
    pub fn subjects(&self, repository: &str, number: u64) -> Result<Vec<String>> {
        let mut subjects = Vec::new();
        self.pages(&format!("/repos/{repository}/pulls/{number}/commits?per_page=100"), |page| {
            let own = page.as_array().into_iter().flatten().filter(|it| it["parents"][1].is_null());
            subjects.extend(own.map(|it| {
                text(&it["commit"]["message"]).lines().next().unwrap_or_default().to_owned()
            }));
            Ok(true)
        })?;
        Ok(subjects)
    }
}
