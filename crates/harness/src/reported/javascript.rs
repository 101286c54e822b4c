//! jest and vitest by their JSON, and the other runners of JavaScript by reporters of our own.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;
use swemill_task::limits::RESTARTS;
use swemill_task::{Failure, Outcome, TestId};

use super::{Case, REPORTS};
use crate::Warmth;
use crate::instrumented::WARM;
use crate::run::Run;
use crate::{Ended, Step, quote};

/// The status of a line that one of our reporters writes before a file or a test runs.
const STARTED: &str = "started";

/// How many places the error of a file that does not load keeps.
const FRAMES: usize = 4;

/// A file of tests, as jest reports it. Our reporters write one such line for each test.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    /// In milliseconds.
    duration: Option<f64>,
    failure_messages: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

impl File {
    fn path(&self) -> &str {
        self.name.trim_start_matches("/testbed/")
    }

    /// That of its test, if it tells of one only, and else its path.
    fn id(&self) -> String {
        let names =
            if let [test] = &self.assertion_results[..] { test.names() } else { Vec::new() };
        let all = [self.path()].into_iter().chain(names.iter().map(String::as_str));
        Vec::from_iter(all.filter(|it| !it.is_empty())).join("::")
    }
}

impl Test {
    fn names(&self) -> Vec<String> {
        self.ancestor_titles.iter().chain([&self.title]).cloned().collect()
    }
}

pub fn jest(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_reporter(run, "jest.cjs", include_bytes!("../../scripts/jest.cjs"))?;
    run.shell.provide("jest_filter.cjs", include_bytes!("../../scripts/jest_filter.cjs"))?;
    let options = "--ci --runInBand --coverage=false --bail=0 --forceExit --json \
                   --reporters=default --reporters=/swemill/jest.cjs";
    let is_cold = run.plan.warmth == Warmth::Cold;
    let cache = if is_cold { String::new() } else { format!(" --cacheDirectory={WARM}/runner") };
    with_restarts(run, |run, skip| {
        let is_whole = skip.is_empty() && run.plan.selection.only.is_none();
        let filter = if is_whole { "" } else { " --filter=/swemill/jest_filter.cjs" };
        let start = run.log.len();
        let result = with_options(run, &format!("{options}{cache}{filter}"))?;
        let log = String::from_utf8_lossy(&run.log[start..]);
        if !result.0.is_empty() || !log.contains("Unrecognized option \"filter\"") {
            return Ok(result);
        }
        run.log.truncate(start);
        let files = path_pattern(run.plan.selection.only.as_ref(), skip);
        with_options(run, &format!("{options}{cache} --testPathPattern={}", quote(&files)))
    })
}

/// Before version 23, jest takes no filter, and picks its files by a regular expression.
fn path_pattern(only: Option<&BTreeSet<String>>, skip: &BTreeSet<String>) -> String {
    let any_of = |names: &BTreeSet<String>| {
        let paths = names.iter().filter_map(|it| it.split("::").next()).map(regex::escape);
        format!("({})$", Vec::from_iter(paths).join("|"))
    };
    format!("^/testbed/(?!{}){}", any_of(skip), only.map(any_of).unwrap_or_default())
}

/// It runs files in workers, and outlives their crashes by itself.
pub fn vitest(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let mut options = "--run --no-coverage --reporter=json".to_owned();
    // A worker waits for the same command each time, and reads the files to run.
    let is_worker = run.plan.warmth == Warmth::Worker;
    if run.plan.patience.is_some() || run.plan.warmth != Warmth::Cold {
        provide_reporter(run, "vitest.mjs", include_bytes!("../../scripts/vitest.mjs"))?;
        options += " --reporter=/swemill/vitest.mjs";
    }
    let selection = run.plan.selection;
    let files = BTreeSet::from_iter(selection.skip.keys().map(TestId::first_name));
    options
        .extend(files.iter().map(|it| format!(" --exclude={}", quote(&format!("/testbed/{it}")))));
    if is_worker {
        provide_selection(run, &BTreeSet::new())?;
        options += " --reporter=/swemill/worker_vitest.mjs";
    } else {
        let only = selection.only.iter().flatten();
        options.extend(only.map(|it| format!(" {}", quote(&format!("/testbed/{it}")))));
    }
    // Early versions refuse these, the last one first.
    let (mut later, start) = (vec!["--bail=0", "--retry=0"], run.log.len());
    loop {
        let (files, ended) = with_options(run, &format!("{options} {}", later.join(" ")))?;
        let log = String::from_utf8_lossy(&run.log[start..]);
        let is_refused = |it: &&str| {
            log.contains(&format!("CACError: Unknown option `{}`", it.trim_end_matches("=0")))
        };
        if !files.is_empty() || !later.iter().any(is_refused) {
            return Ok(read(run, files, ended).0);
        }
        later.pop();
        run.log.truncate(start);
    }
}

pub(super) fn provide_selection(run: &mut Run<'_>, skip: &BTreeSet<String>) -> Result<()> {
    let selection = serde_json::json!({ "only": run.plan.selection.only, "skip": skip });
    run.shell.provide("selection.json", selection.to_string().as_bytes())
}

fn provide_reporter(run: &mut Run<'_>, name: &str, code: &[u8]) -> Result<()> {
    run.shell.provide("compared.cjs", include_bytes!("../../scripts/compared.cjs"))?;
    run.shell.provide(name, code)
}

/// The runner's own report comes only at its end. Without one, the lines of our reporter are used.
fn with_options(run: &mut Run<'_>, options: &str) -> Result<(Vec<File>, Option<Ended>)> {
    let (command, report) = (&run.plan.recipe.test.command, format!("{REPORTS}/report.json"));
    let step = run.test(&format!("rm -f {report}\n{command} {options} --outputFile={report}"))?;
    let whole = serde_json::from_slice::<Report>(&run.step(&format!("cat {report}"))?.stdout);
    Ok((whole.map_or_else(|_| lines(&step), |it| it.test_results), step.ended))
}

pub fn mocha(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_reporter(run, "mocha.cjs", include_bytes!("../../scripts/mocha.cjs"))?;
    run.shell.provide("mocha_files.cjs", include_bytes!("../../scripts/mocha_files.cjs"))?;
    run.shell.provide("mocha_options.sh", include_bytes!("../../scripts/mocha_options.sh"))?;
    run.shell.provide("mocha_entry.cjs", include_bytes!("../../scripts/mocha_entry.cjs"))?;
    let options = "--reporter /swemill/mocha_entry.cjs $(. /swemill/mocha_options.sh)";
    with_restarts(run, |run, _| {
        let step = run.test(&format!("{} {options}", run.plan.recipe.test.command))?;
        Ok((lines(&step), step.ended))
    })
}

/// After a crash, the runner is started again for the files or tests that are left.
fn with_restarts(
    run: &mut Run<'_>,
    attempt: impl Fn(&mut Run<'_>, &BTreeSet<String>) -> Result<(Vec<File>, Option<Ended>)>,
) -> Result<Vec<Case>> {
    let selection = run.plan.selection;
    let (mut skip, mut all) =
        (BTreeSet::from_iter(selection.skipped().map(str::to_owned)), Vec::new());
    for _ in 0..=RESTARTS {
        provide_selection(run, &skip)?;
        let (files, ended) = attempt(run, &skip)?;
        let before = skip.len();
        skip.extend(files.iter().filter(|it| it.status == STARTED).map(File::id));
        let (cases, has_crashed) = read(run, files, ended);
        all.extend(cases);
        if !has_crashed || skip.len() == before || run.report.stopped.is_some() {
            break;
        }
    }
    Ok(all)
}

pub fn ava(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_selection(run, &BTreeSet::new())?;
    with_module(run, "ava.cjs", include_bytes!("../../scripts/ava.cjs"))
}

pub fn uvu(run: &mut Run<'_>) -> Result<Vec<Case>> {
    with_module(run, "uvu.cjs", include_bytes!("../../scripts/uvu.cjs"))
}

pub fn jasmine_node(run: &mut Run<'_>) -> Result<Vec<Case>> {
    with_module(run, "jasmine_node.cjs", include_bytes!("../../scripts/jasmine_node.cjs"))
}

/// For a runner that takes no reporter, a module that is loaded before it reports.
fn with_module(run: &mut Run<'_>, name: &str, code: &[u8]) -> Result<Vec<Case>> {
    let command = after_module(run, name, code)?;
    with_reporter(run, &command)
}

/// The test command, in which each Node loads this module first.
pub(super) fn after_module(run: &mut Run<'_>, name: &str, code: &[u8]) -> Result<String> {
    run.shell.provide(name, code)?;
    let options = format!("export NODE_OPTIONS=\"${{NODE_OPTIONS-}} --require /swemill/{name}\"");
    Ok(format!("{options}\n{}", run.plan.recipe.test.command.trim_end()))
}

pub fn jasmine(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_reporter(run, "jasmine.cjs", include_bytes!("../../scripts/jasmine.cjs"))?;
    run.shell.provide("jasmine_helper.js", include_bytes!("../../scripts/jasmine_helper.js"))?;
    // Version 2 takes no reporter, and ignores that option.
    let options = "--reporter=/swemill/jasmine.cjs --random=false \
                   $(grep -qs '\"version\": *\"2\\.' node_modules/jasmine/package.json && echo --helper=/swemill/jasmine_helper.js)";
    with_reporter(run, &format!("{} {options}", run.plan.recipe.test.command))
}

pub fn lab(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_reporter(run, "lab.cjs", include_bytes!("../../scripts/lab.cjs"))?;
    // lab takes a reporter for a file only if its path starts with a dot.
    with_reporter(run, &format!("{} --reporter ../swemill/lab.cjs", run.plan.recipe.test.command))
}

pub fn node(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_reporter(run, "node.mjs", include_bytes!("../../scripts/node.mjs"))?;
    run.shell.provide("node_file.cjs", include_bytes!("../../scripts/node_file.cjs"))?;
    provide_selection(run, &BTreeSet::new())?;
    // Node takes no option after the files.
    let options = " --require=/swemill/node_file.cjs --test-reporter=/swemill/node.mjs --test";
    with_reporter(run, &run.plan.recipe.test.command.replacen(" --test", options, 1))
}

fn with_reporter(run: &mut Run<'_>, command: &str) -> Result<Vec<Case>> {
    let step = run.test(command)?;
    Ok(cases(run, lines(&step)))
}

fn lines(step: &Step) -> Vec<File> {
    step.report.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()
}

/// The cases, and whether the process died in a file or a test that it had started.
fn read(run: &mut Run<'_>, files: Vec<File>, ended: Option<Ended>) -> (Vec<Case>, bool) {
    let (mut started, files): (Vec<_>, Vec<_>) =
        files.into_iter().partition(|it| it.status == STARTED);
    let finished = BTreeSet::from_iter(files.iter().flat_map(|it| [it.path().to_owned(), it.id()]));
    // A test whose hook fails has started too, and gets no result.
    let has_ended = run.report.stopped.is_some() || files.iter().any(|it| it.status == "ended");
    started.retain(|it| !has_ended && !finished.contains(&it.id()));
    let mut cases = cases(run, files);
    for file in &started {
        if ended == Some(Ended::Hung) {
            run.blame(file.id());
        }
        match &file.assertion_results[..] {
            [test] => cases.push(Case {
                file: file.name.clone(),
                text: Failure::crash("").message,
                ..Case::new(test.names(), Outcome::Crashed)
            }),
            _ => run.broke(file.path(), b"the process ended while this ran"),
        }
    }
    (cases, !started.is_empty())
}

/// The message, and the outermost places of the project that it names. Those call all the others.
fn load_error(text: &str) -> String {
    let Failure { message, frames, .. } = super::failure::read(text, &[]);
    let own = frames.iter().filter(|it| !it.0.contains("node_modules/")).take(FRAMES);
    own.fold(message, |error, (path, line)| format!("{error}\n    at {path}:{line}"))
}

fn cases(run: &mut Run<'_>, files: Vec<File>) -> Vec<Case> {
    let mut cases = Vec::new();
    for File { name, status, message, assertion_results } in files {
        // A hook after the last test fails its file, and no test.
        if status == "failed" && assertion_results.iter().all(|it| it.status != "failed") {
            run.broke(name.trim_start_matches("/testbed/"), load_error(&message).as_bytes());
        }
        cases.extend(assertion_results.into_iter().map(|test| {
            let outcome = match &*test.status {
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            Case {
                file: name.clone(),
                seconds: test.duration.unwrap_or_default() / 1000.0,
                text: test.failure_messages.as_deref().unwrap_or_default().join("\n"),
                ..Case::new(test.names(), outcome)
            }
        }));
    }
    cases
}
