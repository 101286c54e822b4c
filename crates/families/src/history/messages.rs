//! What the messages of commits say about pull requests, issues and branches.

use std::sync::LazyLock;

use regex::Regex;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

/// As GitHub, GitLab, Bitbucket, Azure DevOps, Gitea and bors write it.
static MERGED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\A(?:merged? (?:pull request|PR) #?|(?:auto|rollup) merge of #|merge #|pull request #)(\d{1,9})\b",
        r"|\A.*\((?:pull request )?[#!](\d{1,9})\)(?: from .*|\.?\s*)(?m:$)",
        r"|(?m:^)(?:see merge request \S*!|PR-URL: \S+/pull/|reviewed-on: \S+/pulls/)(\d{1,9})\b",
    ))
});
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)\b(?: issue| bug)?:?\s+((?:(?:[\w.-]+/[\w.-]+)?#|gh-|https?://\S+/issues/)\d{1,9}\b(?:(?:,\s*|,? and )#\d{1,9}\b)*)",
    )
});
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)(?:([\w.-]+/[\w.-]+?)(?:#|(?:/-)?/issues/)|#|gh-)(\d+)"));
static OF_BRANCH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\Amerge (?:tag |remote|branch '[^']*' of |(?:branch )?'?(?:\w+/)?(?:main|master|trunk|dev|develop|stable|next|release\S*|maint|maintenance\S*|v?\d+\.[\w.-]+)(?:'|\s|$))",
    )
});

/// The number of the pull request that a commit says it lands.
pub fn pull_request(message: &str) -> Option<u64> {
    MERGED.captures(message)?.iter().skip(1).flatten().next()?.as_str().parse().ok()
}

/// The issues of `repository` that a text says it closes.
pub fn closed_issues(text: &str, repository: &str) -> Vec<u64> {
    let mut numbers = Vec::new();
    for found in CLOSES.captures_iter(text) {
        for reference in REFERENCE.captures_iter(&found[1]) {
            let is_own =
                reference.get(1).is_none_or(|it| it.as_str().eq_ignore_ascii_case(repository));
            numbers.extend(
                reference[2].parse::<u64>().ok().filter(|it| is_own && !numbers.contains(it)),
            );
        }
    }
    numbers
}

/// Whether a merge brings in a branch that lives on, and not one piece of work.
pub fn joins_branches(message: &str) -> bool {
    OF_BRANCH.is_match(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn number_is_found_in_each_hosts_message_and_a_mention_is_none() {
        for message in [
            "Merge pull request #12 from a/b\n\nFix #3",
            "Fix the #3 crash (#7) (#12)\n\nMore (#4)",
            "Merge branch 'x' into 'main'\n\nTitle\n\nSee merge request a/b!12",
            "Merged in x (pull request #12)",
            "Merged PR 12: Title",
            "Auto merge of #12 - a:b, r=c",
            "Merge pull request 'Title' (#12) from x into main",
        ] {
            assert_eq!(pull_request(message), Some(12), "{message}");
        }
        assert_eq!(pull_request("Fix #12\n\nAs in (#4)"), None);
        assert!(
            joins_branches("Merge branch '2.x-line' into dev")
                && !joins_branches("Merge branch 'maintain-order'")
        );
    }

    #[test]
    fn only_this_repositorys_issues_are_closed() {
        let text = "Fixes #1, #2 and #3. See #4. Closes c/d#5; resolves: https://example.org/a/b/issues/6, fixed A/B#1";
        assert_eq!(closed_issues(text, "a/b"), [1, 2, 3, 6]);
    }
}
