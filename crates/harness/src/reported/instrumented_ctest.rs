//! The fast path for C and C++ under CTest: programs that are compiled once, of which only some are run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use swemill_syntax::{Body, Edit};
use swemill_task::{Selection, Site, TestId, Tree};

use super::ctest;
use crate::instrumented::{Fault, Function, InstrumentedRunner, Programs, chosen, reached, within};
use crate::{Run, TestPlan};

const PROBE: &[u8] = include_bytes!("../../scripts/probe.h");

static ERROR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)^/testbed/([^:\n]+):(\d+):\d+: error: ").ok());

pub struct CTest {
    /// The file of each test whose place is known.
    files: BTreeMap<TestId, String>,
}

impl CTest {
    pub fn new(sites: &BTreeMap<TestId, Site>, solved: &Tree) -> Self {
        let known = sites.iter().filter(|it| solved.contains(&it.1.path));
        Self { files: known.map(|(id, site)| (id.clone(), site.path.clone())).collect() }
    }

    /// The files of the tests that run in these programs, unless `tests` has one that lies elsewhere.
    fn files_of(&self, tests: &BTreeSet<TestId>) -> Option<BTreeSet<String>> {
        let programs = BTreeSet::from_iter(tests.iter().map(TestId::first_name));
        let are_known = !tests.is_empty() && tests.iter().all(|it| self.files.contains_key(it));
        are_known.then(|| self.files_in(&programs))
    }

    fn files_in(&self, programs: &BTreeSet<&str>) -> BTreeSet<String> {
        let own = self.files.iter().filter(|it| programs.contains(it.0.first_name()));
        own.map(|it| it.1.clone()).collect()
    }
}

impl InstrumentedRunner for CTest {
    /// A test of CTest's is the unit, be it a program or one case of it.
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str) {
        let name = test.first_name();
        (name, name)
    }

    fn probe(
        &self,
        _: &str,
        text: &[u8],
        Function { span, body }: &Function,
        number: usize,
    ) -> Vec<Edit> {
        // Projects write `constexpr` as a macro of their own too.
        let header = String::from_utf8_lossy(&text[span.start..body.span.start]).to_lowercase();
        let is_constant = header.contains("constexpr") || header.contains("consteval");
        let at = body.span.start;
        Vec::from_iter(
            (!is_constant).then(|| Edit::replace(at..at, format!("swemill_reach({number});"))),
        )
    }

    fn arm(&self, _: &str, _: &Body, edited: &[u8], choice: usize) -> Option<Vec<u8>> {
        Some(
            [format!("if (swemill_choice() == {choice}) {{").as_bytes(), edited, b"\n} else {"]
                .concat(),
        )
    }

    fn end_of_arm(&self) -> Option<&'static str> {
        Some("}")
    }

    fn is_compiled(&self) -> bool {
        true
    }

    /// A build can write its programs beside the source.
    fn keeps(&self, path: &Path, _: bool) -> bool {
        path.starts_with("opt/swemill/build") || path.starts_with("testbed")
    }

    fn support(&self, _: &str, text: &[u8]) -> Vec<Edit> {
        let at = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
        vec![Edit::replace(at..at, "#include \"/swemill/probe.h\"\n")]
    }

    fn compile(&self, run: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        run.shell.provide("probe.h", PROBE)?;
        let build = &run.plan.recipe.build;
        let uses_ninja = build.iter().any(|it| it.contains("Ninja"));
        for command in build {
            // Ninja would stop at the first file with an error.
            let is_ninja =
                uses_ninja && command.starts_with("cmake --build") && !command.contains(" -- ");
            let step =
                run.build_step(&format!("{command}{}", if is_ninja { " -- -k 0" } else { "" }))?;
            if !step.succeeded {
                return Ok(Err(Fault::all(&ERROR, &step.output())));
            }
        }
        Ok(Ok(Programs { reached: reached(run)?, ..Programs::default() }))
    }

    fn run_written(&self, run: &mut Run<'_>) -> Result<()> {
        // A test can compile the source itself, as one of the project's packaging does.
        run.shell.provide("probe.h", PROBE)?;
        let Selection { only: all, skip } = run.plan.selection.clone();
        let needed = run.plan.only.and_then(|it| self.files_of(it));
        let selection = &Selection { only: needed.or(all), skip };
        let (plan, programs) = (TestPlan { selection, ..*run.plan }, chosen(self, run.plan));
        ((), run.report, run.log) = within(run.shell, &plan, run.most_failures, |run| {
            if run.build()? {
                let cases = ctest::run_some(run, &|name| {
                    programs.contains_key(TestId(name.to_owned()).first_name())
                })?;
                run.record(cases);
            }
            Ok(())
        })?;
        Ok(())
    }

    /// A copy can be a program of its own.
    fn runs_copies(&self) -> bool {
        false
    }

    fn cost(&self, part: &str, _: &str) -> usize {
        self.files_in(&[part].into()).len()
    }

    fn survives(
        &self,
        run: &mut Run<'_>,
        _: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        // CTest would still list a test of its own whose code has gone.
        let are_cases = gone.iter().all(|id| self.place(id).0 != id.as_str());
        Ok((are_cases && run.build()?).then_some(true))
    }
}
