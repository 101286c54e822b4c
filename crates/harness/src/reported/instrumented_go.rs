//! The fast path for Go: programs that are compiled once, and builds of single packages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use swemill_syntax::{Body, Edit};
use swemill_task::{Conditions, TestId, digest};

use super::go::{self, OPTIONS, pattern, run_packages, skipping, without_packages};
use super::go_suites::{STARTER, provide_scripts};
use crate::instrumented::{
    Fault, Function, InstrumentedRunner, MOST_NAMES, Programs, WARM, chosen,
};
use crate::{Run, quote};

const IMPORTS: &str = r#"; import (swemillOS "os"; swemillStrconv "strconv"; swemillSync "sync")"#;
/// Go's tools spend much of their time on collecting garbage and on idle threads.
const THRIFTY: &str = "export GOGC=off GOMEMLIMIT=1GiB GOMAXPROCS=1";
/// It is quicker to compile, and the compiler names every copy of a test that it refuses.
const UNOPTIMISED: &str = "-gcflags='-N -l -e'";
const UNTHRIFTY: &str = "env -u GOGC -u GOMEMLIMIT -u GOMAXPROCS";

static PACKAGE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)^\u{feff}?(package\s+\w+)[ \t]*(?:/[/*]|;|\r?$)").ok());
static ERROR: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?m)(?:^|"Output":")(?:\./)?([^\s":]+\.go):(\d+):(\d+): "#).ok()
});

pub struct Go;

/// What tells one file's support from that of the others in its package.
fn suffix(path: &str) -> String {
    digest([path])[..12].to_owned()
}

fn may_set_result(line: &[u8]) -> bool {
    let line = line.trim_ascii_start();
    line.starts_with(b"defer func") || line.starts_with(b"defer ") && line.contains(&b'&')
}

fn command(run: &Run<'_>) -> String {
    format!("{THRIFTY}\n{} {OPTIONS}", without_packages(&run.plan.recipe.test.command))
}

fn selection(names: &BTreeSet<&str>) -> String {
    if names.len() <= MOST_NAMES { pattern(names.iter().copied()) } else { ".".to_owned() }
}

fn words<'a>(packages: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(packages.map(quote)).join(" ")
}

impl InstrumentedRunner for Go {
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str) {
        super::go::function_of(test).unwrap_or_default()
    }

    fn probe(
        &self,
        path: &str,
        _: &[u8],
        Function { body, .. }: &Function,
        number: usize,
    ) -> Vec<Edit> {
        let at = body.span.start;
        vec![Edit::replace(at..at, format!("swemillReach{}({number});", suffix(path)))]
    }

    fn arm(&self, path: &str, body: &Body, edited: &[u8], choice: usize) -> Option<Vec<u8>> {
        // In a block of its own, `:=` hides a named result from the deferred function that sets it.
        if body.has_result && edited.split(|&byte| byte == b'\n').any(may_set_result) {
            return None;
        }
        let test = format!("if swemillChoice{} == {choice} {{", suffix(path));
        let end = if body.has_result { "\n};" } else { "\nreturn\n};" };
        Some([test.as_bytes(), edited, end.as_bytes()].concat())
    }

    fn is_compiled(&self) -> bool {
        true
    }

    fn support(&self, path: &str, text: &[u8]) -> Vec<Edit> {
        let at = PACKAGE.as_ref().and_then(|it| it.captures(text)?.get(1)).map_or(0, |it| it.end());
        let end =
            format!("\n{}", include_str!("../../scripts/probe.go")).replace("FILE", &suffix(path));
        vec![Edit::replace(at..at, IMPORTS), Edit::replace(text.len()..text.len(), end)]
    }

    fn warm_up(&self, run: &mut Run<'_>) -> Result<()> {
        let copy = format!("mkdir -p {WARM}\ncp \"$(go tool -n test2json)\" {WARM}/");
        run.step(&format!("{THRIFTY}\n{copy}"))?;
        let packages = words(chosen(self, run.plan).into_keys());
        run.step(&format!("{} {UNOPTIMISED} -exec true {packages}", command(run))).map(drop)
    }

    fn compile(&self, run: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        provide_scripts(run)?;
        run.shell.provide("keep_go_test.sh", include_bytes!("../../scripts/keep_go_test.sh"))?;
        let packages = words(chosen(self, run.plan).into_keys());
        // Without `-e`, the compiler stops at its tenth error.
        let step = run.step(&format!(
            "{} -gcflags=-e -exec /swemill/keep_go_test.sh {packages}",
            command(run)
        ))?;
        if !step.succeeded {
            let output = step.output();
            let fault = |found: regex::bytes::Captures<'_>| {
                let [path, line, column] = found.extract().1.map(String::from_utf8_lossy);
                let bytes = column.parse::<usize>().ok()?.checked_sub(1)?;
                Some(Fault { path: path.into_owned(), line: line.parse().ok()?, bytes })
            };
            return Ok(Err(ERROR
                .iter()
                .flat_map(|it| it.captures_iter(&output))
                .filter_map(fault)
                .collect()));
        }
        let mut packages = BTreeMap::new();
        go::read(&step.stdout, &mut packages);
        let kept = |(name, package): (String, go::Package)| {
            let script = package.output.lines().find_map(|it| it.strip_prefix("swemill keeps "))?;
            Some((name, script.to_owned()))
        };
        Ok(Ok(Programs {
            parts: packages.into_iter().filter_map(kept).collect(),
            ..Programs::default()
        }))
    }

    fn run_compiled(&self, run: &mut Run<'_>, programs: &Programs) -> Result<()> {
        for (package, names) in chosen(self, run.plan) {
            let Some(script) = programs.parts.get(package).filter(|_| !run.has_failed_enough())
            else {
                continue;
            };
            let command = format!(
                "bash {} {} -test.run={}",
                quote(script),
                quote(package),
                selection(&names)
            );
            let first = format!("{command}{}", skipping(run, "-test.skip"));
            let cases =
                run_packages(run, &first, &|_, skip| format!("{command} -test.skip={skip}"))?;
            run.record(cases);
        }
        Ok(())
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        let chosen = chosen(self, run.plan);
        let names = chosen.values().flatten().copied().collect();
        // Neither copies of tests nor a failure that is only to be repeated need optimised code.
        let is_first = run.plan.conditions == Conditions::STANDARD && run.plan.patience.is_none();
        let plain = if is_first { "" } else { UNOPTIMISED };
        provide_scripts(run)?;
        let command = format!(
            "{} {plain} -exec='{UNTHRIFTY} {STARTER}' -run {}",
            command(run),
            selection(&names)
        );
        let all = format!("{command}{} {}", skipping(run, "-skip"), words(chosen.into_keys()));
        let cases =
            run_packages(run, &all, &|package, skip| format!("{command} -skip {skip} {package}"))?;
        run.record(cases);
        Ok(())
    }

    /// The edited package needs no other of the project's to be built again.
    fn cost(&self, part: &str, path: &str) -> usize {
        let is_edited = part.ends_with(path.rsplit_once('/').map_or("", |it| it.0));
        if is_edited { part.len() } else { usize::MAX }
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let packages = BTreeSet::from_iter(gone.iter().map(|id| self.place(id).0));
        let folder = |file: &String| file.rsplit_once('/').map_or(".", |it| it.0).to_owned();
        let folders = BTreeSet::from_iter(files.iter().map(folder));
        // A test is located by its name, which another package can have too.
        if packages.len() != folders.len() {
            return Ok(None);
        }
        run.shell.provide("stop_go.sh", include_bytes!("../../scripts/stop_go.sh"))?;
        let stop = format!("/swemill/stop_go.sh {}", words(files.iter().map(String::as_str)));
        let step = run.step(&format!(
            "{stop}\n{} -run '^$' {}",
            command(run),
            words(packages.into_iter())
        ))?;
        let output = step.output();
        let errors = ERROR.iter().flat_map(|it| it.captures_iter(&output));
        let (stops, others): (Vec<_>, Vec<_>) =
            errors.partition(|it| it[1].ends_with(b"swemill_stop_test.go"));
        Ok((others.is_empty() && (step.succeeded || !stops.is_empty())).then_some(true))
    }
}
