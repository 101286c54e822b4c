//! The fast path for JavaScript: only some files of tests, with the runner's caches filled or the runner started.
//! A file is the unit, since starting it costs more than its tests, and they share its state.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_syntax::{Edit, lines};
use swemill_task::path::{folder_of, normalised};
use swemill_task::{Blobs, Recipe, Script, Site, TestId, Tree};

use crate::instrumented::{Function, InstrumentedRunner, chosen};
use crate::{Abilities, Run, TestPlan, Warmth, abilities, quote, run_tests};

const WORKER: [(&str, &str); 5] = [
    ("worker.cjs", include_str!("../../scripts/worker.cjs")),
    ("worker_jest.cjs", include_str!("../../scripts/worker_jest.cjs")),
    ("worker_mocha.cjs", include_str!("../../scripts/worker_mocha.cjs")),
    ("worker_vitest.cjs", include_str!("../../scripts/worker_vitest.cjs")),
    ("worker_vitest.mjs", include_str!("../../scripts/worker_vitest.mjs")),
];

pub struct JavaScript {
    /// The file of each stable test that has one.
    files: BTreeMap<TestId, String>,
    listed: BTreeSet<TestId>,
    /// The files among those that another file of tests loads.
    helpers: BTreeSet<String>,
}

static RELATIVE_PATH: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"['"](\.\.?/[^'"\n]+)['"]"#).ok());

impl JavaScript {
    pub fn new(
        solved: &Tree,
        blobs: &dyn Blobs,
        sites: &BTreeMap<TestId, Site>,
        listed: &BTreeSet<TestId>,
    ) -> Result<Self> {
        let known = sites.iter().filter(|(_, site)| solved.contains(&site.path));
        let files = BTreeMap::from_iter(known.map(|(id, site)| (id.clone(), site.path.clone())));
        let paths = BTreeSet::from_iter(files.values());
        let mut loaded = BTreeSet::new();
        for path in &paths {
            let text = solved.read(path, blobs)?.unwrap_or_default();
            let text = String::from_utf8_lossy(&text);
            let named = RELATIVE_PATH.iter().flat_map(|it| it.captures_iter(&text));
            loaded.extend(named.map(|it| normalised(&format!("{}{}", folder_of(path), &it[1]))));
        }
        let is_loaded = |path: &&String| {
            loaded.contains(*path) || path.rsplit_once('.').is_some_and(|it| loaded.contains(it.0))
        };
        let helpers = paths.into_iter().filter(is_loaded).cloned().collect();
        Ok(Self { files, listed: listed.clone(), helpers })
    }

    fn run_files(&self, run: &mut Run<'_>, kept: BTreeSet<&str>) -> Result<()> {
        let (mut recipe, mut selection) = (run.plan.recipe.clone(), run.plan.selection.clone());
        let Abilities { parts, reuse, .. } = abilities(&recipe.test)?;
        let is_worker = run.plan.warmth == Warmth::Worker;
        let is_spare = |it: &&String| !kept.contains(it.as_str()) && !self.helpers.contains(*it);
        let others = BTreeSet::from_iter(self.files.values().filter(is_spare));
        let others: String = others.into_iter().map(|file| format!("./{file}\0")).collect();
        run.shell.provide("others", others.as_bytes())?;
        let command = &mut recipe.test.command;
        if is_worker || parts.is_some() && reuse.is_none() {
            // A test's id starts with the file that runs it, which need not be the one that it is written in.
            let ids = run.plan.only.into_iter().flatten().map(TestId::first_name);
            selection.only = Some(ids.chain(kept).map(str::to_owned).collect());
        } else {
            // Each runner picks files in its own way, and a command can name them.
            *command = format!("xargs -0 rm -f </swemill/others\n{command}");
        }
        if is_worker {
            WORKER.iter().try_for_each(|(name, text)| run.shell.provide(name, text.as_bytes()))?;
            let options = r#"export NODE_OPTIONS="${NODE_OPTIONS-} --require /swemill/worker.cjs""#;
            *command =
                format!("/swemill/ask.sh {}", quote(&format!("{options}\n{}", command.trim_end())));
        }
        let plan = TestPlan { recipe: &recipe, selection: &selection, ..*run.plan };
        (run.report, run.log) = run_tests(run.shell, &plan)?;
        Ok(())
    }
}

impl InstrumentedRunner for JavaScript {
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str) {
        let file = self.files.get(test).map_or("", String::as_str);
        (file, file)
    }

    fn probe(
        &self,
        _: &str,
        _: &[u8],
        Function { body, .. }: &Function,
        number: usize,
    ) -> Vec<Edit> {
        let (start, end) = (body.span.start..body.span.start, body.span.end..body.span.end);
        match body.is_expression {
            true => vec![
                Edit::replace(start, format!("(__swemill({number}), ")),
                Edit::replace(end, ")"),
            ],
            false => vec![Edit::replace(start, format!("__swemill({number});"))],
        }
    }

    fn is_compiled(&self) -> bool {
        false
    }

    fn support(&self, _: &str, text: &[u8]) -> Vec<Edit> {
        let at = if text.starts_with(b"#!") { lines::end(text, 0) } else { 0 };
        let end = format!("\n;{}", include_str!("../../scripts/probe.cjs"));
        vec![
            Edit::replace(at..at, "/* eslint-disable */ // @ts-nocheck\n"),
            Edit::replace(text.len()..text.len(), end),
        ]
    }

    /// A build writes beside the source.
    fn keeps(&self, path: &Path, _: bool) -> bool {
        path.starts_with("testbed")
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        self.run_files(run, chosen(self, run.plan).into_keys().collect())
    }

    fn rehearses(&self, recipe: &Recipe, script: &Script) -> bool {
        let has_processes = abilities(&recipe.test).is_ok_and(|it| it.has_process_for_each_file);
        // An example that is no test lies at the root.
        let is_test = script.path.contains('/') || script.command.starts_with(&recipe.test.command);
        has_processes && !script.path.is_empty() && is_test
    }

    fn rehearse(&self, run: &mut Run<'_>, script: &Script) -> Result<bool> {
        self.run_files(run, [script.path.as_str()].into())?;
        let report = &run.report;
        Ok(report.passes() > 0
            && report.broken.is_empty()
            && report.tests.values().all(|it| !it.outcome.is_failure()))
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let is_edited = |file: &str| files.iter().any(|it| it == file);
        self.run_files(run, files.iter().map(String::as_str).collect())?;
        let mut tests = self.listed.iter().filter(|id| is_edited(self.place(id).0));
        let is_emptied = tests.clone().all(|id| gone.contains(id));
        let report = &run.report;
        let is_right =
            |id| if gone.contains(id) { report.outcome(id).is_none() } else { report.passed(id) };

        let is_whole = report.broken.keys().all(|what| !is_edited(what)) && tests.all(is_right);
        Ok((!is_emptied).then_some(is_whole))
    }
}
