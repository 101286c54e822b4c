//! The fast path for JavaScript: only some files of tests, with the runner's caches filled.
//! A file is the unit, since starting it costs more than its tests, and they share its state.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_syntax::{Edit, lines};
use swemill_task::{Site, TestId, Tree};

use crate::instrumented::{Fault, Function, InstrumentedRunner, Programs, WARM, chosen};
use crate::{Run, TestPlan, run_tests};

pub struct JavaScript {
    /// The file of each stable test that has one.
    files: BTreeMap<TestId, String>,
    listed: BTreeSet<TestId>,
}

impl JavaScript {
    pub fn new(solved: &Tree, sites: &BTreeMap<TestId, Site>, listed: &BTreeSet<TestId>) -> Self {
        let known = sites.iter().filter(|(_, site)| solved.contains(&site.path));
        Self {
            files: known.map(|(id, site)| (id.clone(), site.path.clone())).collect(),
            listed: listed.clone(),
        }
    }

    /// Each runner picks files in its own way, and a command can name them. So the others are removed.
    fn run_files(&self, run: &mut Run<'_>, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        let others = BTreeSet::from_iter(self.files.values().filter(|file| !is_kept(file)));
        let others: String = others.into_iter().map(|file| format!("./{file}\0")).collect();
        run.shell.provide("others", others.as_bytes())?;
        let mut recipe = run.plan.recipe.clone();
        let cache = crate::abilities(&recipe.test)?.cache_option;
        let cache = cache.map_or(String::new(), |option| format!(" {option}={WARM}/runner"));
        recipe.test.command = format!(
            "xargs -0 rm -f </swemill/others\nexport NODE_COMPILE_CACHE={WARM}/node\n{}{cache}",
            recipe.test.command
        );
        (run.report, run.log) = run_tests(run.shell, &TestPlan { recipe: &recipe, ..*run.plan })?;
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

    fn warm_up(&self, run: &mut Run<'_>) -> Result<()> {
        self.run_files(run, |_| true)
    }

    fn compile(&self, _: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        Ok(Ok(Programs::default()))
    }

    fn run_compiled(&self, run: &mut Run<'_>, _: &Programs) -> Result<()> {
        self.run_written(run)
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        let chosen = chosen(self, run.plan);
        self.run_files(run, |file| chosen.contains_key(file))
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let is_edited = |file: &str| files.iter().any(|it| it == file);
        self.run_files(run, is_edited)?;
        let mut tests = self.listed.iter().filter(|id| is_edited(self.place(id).0));
        let is_emptied = tests.clone().all(|id| gone.contains(id));
        let report = &run.report;
        let is_right =
            |id| if gone.contains(id) { report.outcome(id).is_none() } else { report.passed(id) };

        let is_whole = report.broken.keys().all(|what| !is_edited(what)) && tests.all(is_right);
        Ok((!is_emptied).then_some(is_whole))
    }
}
