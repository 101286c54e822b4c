//! The issues that a pull request closes, as they stood before the fix.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{GitHub, seconds, text};

const PAGES_OF_EDITS: usize = 10;

pub struct Issue {
    pub title: String,
    pub body: String,
    /// Whether it is known to be as it was. Only a token gives an issue's edits.
    pub is_checked: bool,
}

impl GitHub<'_> {
    fn query(&self, query: &str, repository: &str, number: u64, after: &Value) -> Result<Value> {
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let variables = json!({ "owner": owner, "name": name, "number": number, "after": after });
        let mut reply =
            self.send(&self.graphql, Some(&json!({ "query": query, "variables": variables })))?;
        Ok(reply.body.pointer_mut("/data/repository").map(Value::take).unwrap_or_default())
    }

    /// Also those that were linked by hand. Only a token gives them.
    pub fn linked_issues(&self, repository: &str, pull: u64) -> Result<Vec<u64>> {
        if !self.has_token() {
            return Ok(Vec::new());
        }
        let found = self.query(include_str!("closing.graphql"), repository, pull, &Value::Null)?;
        let issues = found["pullRequest"]["closingIssuesReferences"]["nodes"]
            .as_array()
            .into_iter()
            .flatten();
        // A repository that was renamed answers under its new name.
        let name = found["nameWithOwner"].as_str().unwrap_or(repository);
        let own =
            issues.filter(|it| text(&it["repository"]["nameWithOwner"]).eq_ignore_ascii_case(name));
        Ok(own.filter_map(|it| it["number"].as_u64()).collect())
    }

    /// GitHub redirects alike for an issue that was transferred and for a repository that was renamed.
    fn is_elsewhere(&self, issue: &Value, repository: &str) -> Result<bool> {
        let Some(home) = issue["repository_url"].as_str().map(str::to_lowercase) else {
            return Ok(false);
        };
        let is_in = |name: &str| home.ends_with(&format!("/repos/{}", name.to_lowercase()));
        Ok(!is_in(repository) && !self.project(repository)?.is_some_and(|it| is_in(&it.repo)))
    }

    /// The issue as it stood when the work on the fix `began`, or why it cannot be used.
    pub fn issue(
        &self,
        repository: &str,
        number: u64,
        began: u64,
        landed: u64,
    ) -> Result<Result<Issue, &'static str>> {
        let reply = self.get(&format!("/repos/{repository}/issues/{number}"))?;
        let (now, opened) = (&reply.body, seconds(&reply.body["created_at"]).unwrap_or(0));
        match reply.status {
            410 => return Ok(Err("was deleted")),
            200 if now.get("pull_request").is_some() => return Ok(Err("is a pull request")),
            200 if self.is_elsewhere(now, repository)? => return Ok(Err("was moved")),
            200 if opened > landed => return Ok(Err("was opened after the fix")),
            200 => {}
            _ => return Ok(Err("does not exist, or was deleted or moved")),
        }
        let is_checked = seconds(&now["updated_at"]).is_some_and(|it| it <= began.max(opened));
        let mut issue = Issue { title: text(&now["title"]), body: text(&now["body"]), is_checked };
        if is_checked || !self.has_token() {
            return Ok(Ok(issue));
        }

        let (mut edits, mut after) = (Vec::new(), Value::Null);
        for _ in 0..PAGES_OF_EDITS {
            let found =
                &self.query(include_str!("issue.graphql"), repository, number, &after)?["issue"];
            let Some(page) = found["userContentEdits"]["nodes"].as_array() else { break };
            edits.extend(page.iter().map(|it| {
                (
                    seconds(&it["editedAt"]).unwrap_or(u64::MAX),
                    it["diff"].as_str().map(str::to_owned),
                )
            }));
            let mut renames = found["timelineItems"]["nodes"].as_array().into_iter().flatten();
            if let Some(later) =
                renames.find(|it| seconds(&it["createdAt"]).is_some_and(|it| it > began))
            {
                issue.title = text(&later["previousTitle"]);
            }
            let info = &found["userContentEdits"]["pageInfo"];
            (issue.is_checked, after) = (info["hasNextPage"] != true, info["endCursor"].clone());
            if issue.is_checked {
                break;
            }
        }
        // Each holds the whole text, and the oldest is the issue as it was opened.
        edits.sort();
        let then = edits.iter().rfind(|it| it.0 <= began).or(edits.first());
        match then.map(|it| it.1.clone()) {
            Some(Some(body)) => issue.body = body,
            Some(None) => return Ok(Err("has had its text of that time deleted")),
            None => {}
        }
        Ok(Ok(issue))
    }
}
