//! Where each stable test is written in a solved tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_harness::{locate, test_only_code};
use swemill_task::{Baseline, Blobs, Layout, Paths, Site, Suite, TestId, Tree};

pub struct Sites {
    pub tests: BTreeMap<TestId, Site>,
    /// The files that hold tests and are no source, and the code that only tests use.
    files: BTreeSet<String>,
}

impl Sites {
    pub fn of(
        runner: &str,
        baseline: &Baseline,
        solved: &Tree,
        layout: &Layout,
        blobs: &dyn Blobs,
    ) -> Result<Self> {
        let sites = baseline.tests.values().map(|test| test.site.clone()).collect();
        let sites = locate(runner, sites, solved, layout, blobs)?;
        let files = sites
            .iter()
            .map(|site| &site.path)
            .filter(|path| !layout.is_source(path))
            .cloned()
            .chain(test_only_code(solved, layout, blobs)?)
            .collect();
        Ok(Self { tests: baseline.tests.keys().cloned().zip(sites).collect(), files })
    }

    /// All but the tests that only run a suite of methods or of specs, as Go's `TestSuite` does for
    /// `TestSuite/TestMethod`. They have nothing to hide, to show or to copy.
    pub fn with_checks(&self) -> BTreeMap<TestId, Site> {
        let is_runner = |id: &TestId| {
            let start = format!("{id}/");
            let inner = self.tests.range(TestId(start.clone())..);
            let mut inner = inner.map_while(|(id, site)| Some((id.0.strip_prefix(&start)?, site)));
            let is_method = |(rest, site): (&str, &Site)| {
                let name = rest.split('/').next().and_then(|it| it.rsplit('.').next());
                Some(site) != self.tests.get(id)
                    && (site.is_spec() || site.names.last().map(String::as_str) == name)
            };
            inner.any(is_method)
        };
        let tests = self.tests.iter().filter(|it| !is_runner(it.0));
        tests.map(|(id, site)| (id.clone(), site.clone())).collect()
    }

    pub fn suite(&self, paths: &Paths, baseline: &Baseline) -> Suite {
        Suite {
            paths: paths.clone(),
            test_files: self.files.clone(),
            with_examples: baseline.has_examples(),
            baseline: baseline.without_tests(),
            not_loaded: BTreeSet::new(),
            hidden_names: BTreeSet::new(),
            entries: Vec::new(),
            assignment: Default::default(),
        }
    }
}
