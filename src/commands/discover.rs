//! `discover`: repositories that are worth a run, with their merged pull requests.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use swemill_github::{Denied, GitHub, Merged, Project, Thresholds, read_archive};
use swemill_task::{BadInput, counted, refuse};

use crate::cli::Discover;
use crate::output::{Output, note};
use crate::user_file;

#[derive(Default, Serialize)]
struct Row {
    #[serde(flatten)]
    project: Project,
    url: String,
    pull_requests: BTreeSet<u64>,
}

pub fn discover(options: &Discover, output: Output) -> Result<ExitCode> {
    let github = options
        .hosting
        .open(options.search.is_some() || options.min_closed_issues.is_some_and(|it| it > 0))?;
    let (mut rows, mut is_whole) = (BTreeMap::<String, Row>::new(), true);
    for path in &options.archives {
        let take = |Merged { project, number }| {
            let row = rows.entry(project.repo.to_lowercase()).or_default();
            row.pull_requests.insert(number);
            if project.stars.is_some() || row.project.stars.is_none() {
                row.project = project;
            }
        };
        let unreadable = |error| BadInput(format!("cannot read {}: {error}", path.display()));
        let faults = match path.as_os_str() == "-" {
            true => read_archive(std::io::stdin().lock(), take),
            false => read_archive(File::open(path).map_err(unreadable)?, take),
        };
        for fault in faults.with_context(|| format!("cannot read {}", path.display()))? {
            note(&format!("error: {}: {fault}. What could be read is used.", path.display()));
            is_whole = false;
        }
    }
    let mut searched = BTreeSet::new();
    if let Some((github, query)) = github.as_ref().zip(options.search.as_ref()) {
        let (found, total) = github.search(query)?;
        if (found.len() as u64) < total {
            note(&format!(
                "note: GitHub gives {} of the {total} that match. Split the search, as with stars:10..50",
                found.len()
            ));
        }
        for project in found {
            let name = project.repo.to_lowercase();
            rows.entry(name.clone()).or_default().project = project;
            searched.insert(name);
        }
    }

    let mut rows = Vec::from_iter(rows.into_values());
    rows.sort_by_key(|it| std::cmp::Reverse((it.project.stars, it.pull_requests.len())));
    let unknown = rows.iter().filter(|it| it.project.stars.is_none()).count();
    if unknown > 0 && github.is_none() && options.license.is_some() {
        refuse!(
            "the events of {unknown} of these repositories name no licence, as is usual since 2025. Add --github, which asks for it."
        );
    }
    let (total, mut kept, mut left_out) =
        (rows.len(), Vec::new(), BTreeMap::<_, [usize; 2]>::new());
    for mut row in rows {
        let is_current = searched.contains(&row.project.repo.to_lowercase());
        let objection = match options.limit.is_some_and(|it| it.get() == kept.len()) {
            true => Some("past --limit"),
            false => match objection(&mut row.project, is_current, github.as_ref(), options) {
                Err(error) if error.is::<Denied>() => {
                    note(&format!("error: {}: {error}", row.project.repo));
                    is_whole = false;
                    Some("that GitHub would not tell about")
                }
                other => other?,
            },
        };
        if let Some(why) = objection {
            let [repositories, pulls] = left_out.entry(why).or_default();
            (*repositories, *pulls) = (*repositories + 1, *pulls + row.pull_requests.len());
            continue;
        }
        row.url = format!(
            "{}/{}",
            github.as_ref().map_or("https://github.com", |it| &it.web),
            row.project.repo
        );
        output.print(&row, || {
            let Project { repo, language, stars, license, .. } = &row.project;
            let facts = [language.clone(), stars.map(|it| format!("{it} stars")), license.clone()]
                .into_iter()
                .flatten();
            let pulls = (!row.pull_requests.is_empty())
                .then(|| counted(row.pull_requests.len(), "pull request"));
            format!("{repo}  {}", Vec::from_iter(facts.chain(pulls)).join(", "))
        })?;
        kept.push(row);
    }
    if let Some(path) = &options.out {
        user_file::write(path, |out| {
            kept.iter().try_for_each(|it| Ok(writeln!(out, "{}", serde_json::to_string(it)?)?))
        })?;
    }
    note(&format!("{} of {total} repositories kept", kept.len()));
    for (why, [repositories, pulls]) in left_out {
        note(&format!("{repositories:>7} {why}, with {}", counted(pulls, "pull request")));
    }
    let unknown = kept.iter().filter(|it| it.project.stars.is_none()).count();
    if unknown > 0 {
        note(&format!(
            "note: the events of {unknown} say nothing to filter them by, so they are kept. --github asks."
        ));
    }
    Ok(if is_whole { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Why a repository is left out, if it is. GitHub is asked only about what nothing else rules out.
fn objection(
    project: &mut Project,
    is_current: bool,
    github: Option<&GitHub<'_>>,
    options: &Discover,
) -> Result<Option<&'static str>> {
    let has_language = |project: &Project| {
        let is_it = |name: &String| {
            project.language.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(name.trim()))
        };
        options.language.is_empty() || project.stars.is_none() || options.language.iter().any(is_it)
    };
    if let Some(github) = github.filter(|_| !is_current && has_language(project)) {
        let Some(now) = github.project(&project.repo)? else {
            return Ok(Some("no longer on GitHub"));
        };
        *project = now;
    }
    let least = Thresholds::of(project.language.as_deref());
    if !has_language(project) {
        return Ok(Some("in another language"));
    } else if project.is_fork {
        return Ok(Some("forks"));
    } else if project.stars.is_some_and(|it| it < options.min_stars.unwrap_or(least.stars)) {
        return Ok(Some("with too few stars"));
    } else if options.license.as_ref().is_some_and(|it| !it.allows(project.license.as_deref())) {
        return Ok(Some("with another licence, or none that is known"));
    }
    let least = options.min_closed_issues.unwrap_or(least.closed_issues);
    project.closed_issues =
        github.filter(|_| least > 0).map(|it| it.closed_issues(&project.repo)).transpose()?;
    Ok(project.closed_issues.filter(|it| *it < least).map(|_| "with too few closed issues"))
}
