//! GitHub, played by a scripted server, and GH Archive files.

use std::io::Write;

use serde_json::{Value, json};

use crate::project::{Project, lines, text, write};
use crate::server::{Server, reply};

const OLD: &str = "2001-01-01T00:00:00Z";
const LATER: &str = "2090-01-01T00:00:00Z";

fn pull(number: u64, commit: &str, body: &str) -> Value {
    json!({ "number": number, "title": "Fix", "body": body, "created_at": "2002-01-01T00:00:00Z",
            "merged_at": "2003-01-01T00:00:00Z", "updated_at": LATER, "merge_commit_sha": commit })
}

#[test]
fn statement_is_the_issue_as_it_stood_and_no_limit_or_cut_reply_drops_a_pull_request() {
    let (project, fix) = Project::with_a_fix("github", "A message that names no number");
    let report = "Calling `mean([])` raises a ZeroDivisionError. An empty report should show an average of zero.";
    let server = Server::start(move |request, url| {
        let path = request.path.trim_start_matches("/api/v3/repos/a/b/");
        match (path.split('?').next().unwrap(), request.repeats) {
            ("pulls", 0) => {
                reply(403, "x-ratelimit-remaining: 0\r\nx-ratelimit-reset: 1\r\n", "{}")
            }
            ("pulls", _) => {
                let next = format!("link: <{url}/api/v3/repos/a/b/more>; rel=\"next\"\r\n");
                reply(
                    200,
                    &next,
                    json!([pull(3, "elsewhere", ""), { "number": 4, "merged_at": null }]),
                )
            }
            ("more", 0) => reply(429, "retry-after: 1\r\n", "{}"),
            ("more", 1) => reply(200, "", json!([pull(5, &fix, "")])).replace("]", ""),
            ("more", _) => reply(200, "", json!([pull(5, &fix, "Closes #2 and fixes #3")])),
            ("pulls/5/commits", _) => reply(200, "", "[]"),
            ("issues/1", _) => {
                let home = format!("{url}/api/v3/repos/a/renamed");
                let issue = json!({ "title": "Solved", "body": "Edited", "created_at": OLD, "updated_at": LATER, "repository_url": home });
                reply(200, "", issue)
            }
            ("issues/2", _) => reply(410, "", "{}"),
            // An issue that was transferred: docs.github.com, "Get an issue".
            ("issues/3", _) => reply(301, &format!("location: {url}/api/v3/moved\r\n"), "{}"),
            ("/api/v3/moved", _) => {
                let home = format!("{url}/api/v3/repos/c/d");
                reply(
                    200,
                    "",
                    json!({ "title": "Other", "created_at": OLD, "repository_url": home }),
                )
            }
            ("/api/v3/repos/a/b", _) => reply(200, "", json!({ "full_name": "a/renamed" })),
            // As in githubkit's issue 271.
            ("/api/graphql", 0) => {
                let errors = json!([{ "type": "RATE_LIMIT", "code": "graphql_rate_limit" }]);
                reply(200, "retry-after: 0\r\n", json!({ "errors": errors }))
            }
            ("/api/graphql", 1) => reply(
                200,
                "",
                json!({ "data": null, "errors": [{ "message": "Something went wrong" }] }),
            ),
            ("/api/graphql", _) if text(&request.body["query"]).contains("closing") => {
                let nodes =
                    json!([{ "number": 1, "repository": { "nameWithOwner": "a/renamed" } }]);
                let pull = json!({ "closingIssuesReferences": { "nodes": nodes } });
                let found = json!({ "nameWithOwner": "a/renamed", "pullRequest": pull });
                reply(200, "", json!({ "data": { "repository": found } }))
            }
            ("/api/graphql", _) => {
                let edits = json!([{ "editedAt": LATER, "diff": "Edited" }, { "editedAt": OLD, "diff": report }]);
                let renames =
                    json!([{ "createdAt": LATER, "previousTitle": "Crash on no values" }]);
                let issue = json!({ "userContentEdits": { "nodes": edits }, "timelineItems": { "nodes": renames } });
                reply(200, "", json!({ "data": { "repository": { "issue": issue } } }))
            }
            _ => reply(404, "", "{}"),
        }
    });
    let run = || {
        let flags = [
            "--json",
            "run",
            "repo",
            "--family",
            "history",
            "--github-repo",
            "a/b",
            "--github-url",
            &server.url,
        ];
        let output =
            project.command(&flags).env("GH_ENTERPRISE_TOKEN", "secret-token").output().unwrap();
        let notes = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.success(), "{notes}");
        notes
    };
    let notes = run();
    for said in
        ["hourly rate limit", "secondary rate limit", "issue #2 was deleted", "issue #3 was moved"]
    {
        assert!(notes.contains(said) && !notes.contains("secret-token"), "{notes}");
    }
    let task = &project.tasks()[0];
    assert!(
        text(&task["problem_statement"]).starts_with(&format!("Crash on no values\n\n{report}"))
    );
    assert_eq!(
        (&task["meta"]["statement_source"], &task["meta"]["change"]["pull_request"]),
        (&json!("issue"), &json!(5))
    );
    assert_eq!(project.json(&["changes", "--reason", "not_in_history"])[0]["pull_request"], 3);

    let asked = server.requests();
    assert!(asked.iter().all(|it| it.headers.contains("bearer secret-token")));
    assert!(asked.iter().all(|it| it.headers.contains("x-github-api-version: 2022-11-28")));
    run();
    assert_eq!(server.requests().len(), asked.len());
}

#[test]
fn long_wait_a_reply_that_stays_cut_and_a_link_to_another_server_each_stop_the_command() {
    let (project, _) = Project::with_a_fix("github_faults", "Fix");
    let server = Server::start(|request, _| match request.path.split('/').nth(5).unwrap() {
        "limited" => reply(403, "retry-after: 5000\r\n", "{}"),
        "cut" => reply(200, "", "[{"),
        "away" => reply(
            200,
            "link: <http://localhost.invalid/more>; rel=\"next\"\r\n",
            json!([pull(1, "", "")]),
        ),
        _ => reply(404, "", "{}"),
    });
    for (name, status, said) in [
        ("limited", 1, "repeat the command in 1h"),
        ("cut", 1, "cut off"),
        ("away", 1, "another server"),
        ("gone", 2, "no repository"),
    ] {
        let name = format!("a/{name}");
        let flags = [
            "candidates",
            "repo",
            "--family",
            "history",
            "--github-wait",
            "1",
            "--github-repo",
            &name,
            "--github-url",
            &server.url,
        ];
        assert!(project.refusal(&flags, status).contains(said), "{name}");
    }
}

#[test]
fn archives_of_every_shape_give_pull_requests_and_a_truncated_one_says_so() {
    let project = Project::empty("archives");
    let event = |name: &str, number: u64, language: &str, stars: u64| {
        let base = json!({ "repo": { "language": language, "stargazers_count": stars } });
        let payload = json!({ "action": "closed", "number": number, "pull_request": { "merged": true, "base": base } });
        json!({ "type": "PullRequestEvent", "repo": { "name": name }, "payload": payload })
    };
    let events = [
        event("a/common", 1, "Python", 30),
        event("a/small", 2, "Python", 12),
        event("a/rare", 3, "Elixir", 12),
        json!({ "type": "PushEvent", "repo": { "name": "a/pushed" } }),
        json!({ "type": "PullRequestEvent", "repo": { "name": "a/common" }, "payload": { "action": "merged", "number": 4 } }),
        json!({ "type": "PullRequestEvent", "repository": { "owner": "a", "name": "old", "watchers": 11, "language": "Ruby" },
                "payload": { "action": "closed", "number": 5, "pull_request": { "merged": true } } }),
    ];
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    events.iter().for_each(|it| writeln!(gzip, "{it}").unwrap());
    let gzip = gzip.finish().unwrap();
    write(&project.root.join("whole.json.gz"), &gzip);
    write(&project.root.join("cut.json.gz"), &gzip[..gzip.len() - 40]);
    let found = |rows: Vec<Value>| {
        Vec::from_iter(
            rows.iter().map(|it| format!("{} {}", text(&it["repo"]), it["pull_requests"])),
        )
    };
    assert_eq!(
        found(project.json(&["discover", "whole.json.gz"])),
        ["a/common [1,4]", "a/rare [3]", "a/old [5]"]
    );
    let cut = project.output(&["--json", "discover", "cut.json.gz"]);
    assert!(
        cut.status.code() == Some(1)
            && String::from_utf8(cut.stderr).unwrap().contains("truncated")
    );
    assert_eq!(
        found(lines(&String::from_utf8(cut.stdout).unwrap())),
        ["a/common [1,4]", "a/rare [3]"]
    );

    write(&project.root.join("trimmed.json"), events[4].to_string());
    assert!(
        project.refusal(&["discover", "trimmed.json", "--license=MIT"], 2).contains("--github")
    );

    let server = Server::start(|request, _| match request.path.strip_prefix("/api/v3/repos/") {
        // As in PyGithub's issue 1015.
        Some("a/old") => reply(
            403,
            "",
            json!({ "message": "Repository access blocked", "block": { "reason": "tos" } }),
        ),
        Some(name) => {
            let language = if name == "a/rare" { "Elixir" } else { "Python" };
            reply(
                200,
                "",
                json!({ "full_name": name, "language": language, "stargazers_count": 99, "license": { "spdx_id": "MIT" } }),
            )
        }
        None => reply(200, "", json!({ "total_count": 3 })),
    });
    let rows = project.json(&[
        "discover",
        "whole.json.gz",
        "--github-url",
        &server.url,
        "--license",
        "MIT",
    ]);
    assert_eq!(
        (found(rows.clone()), text(&rows[0]["url"])),
        (vec!["a/rare [3]".to_owned()], &*format!("{}/a/rare", server.url))
    );
}
