//! Finds the files of C or C++ that hold some tests, so that a run of those need not compile the others.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_harness::locate;
use swemill_task::{Report, Selection, TestId, Tree};

use crate::Testbed;

/// Whether the linker has missed something, which a file that was left out can define.
pub fn lacks_symbol(report: &Report) -> bool {
    report
        .broken
        .values()
        .any(|it| it.contains("undefined reference") || it.contains("ld returned"))
}

impl Testbed<'_> {
    /// The file of each of the baseline's tests whose place is known.
    fn files_of_tests(&self) -> Result<&BTreeMap<TestId, String>> {
        if let Some(files) = self.files_of_tests.get() {
            return Ok(files);
        }
        let (tests, runner) =
            (&self.environment.baseline.tests, &self.environment.recipe.test.runner);
        let sites = tests.values().map(|it| it.site.clone()).collect();
        let sites = locate(runner, sites, &self.solved, &self.layout, &self.workspace.objects)?;
        let files = tests.keys().cloned().zip(sites.into_iter().map(|it| it.path));
        let files = files.filter(|it| self.solved.contains(&it.1)).collect();
        Ok(self.files_of_tests.get_or_init(|| files))
    }

    /// The part of `selection` that `tests` need in `tree`. `None` if the file of one is not known.
    pub(crate) fn sources_of(
        &self,
        selection: &Selection,
        tests: &BTreeSet<TestId>,
        tree: &Tree,
    ) -> Result<Option<Selection>> {
        let files = self.files_of_tests()?;
        let (known, others): (Vec<_>, Vec<_>) = tests.iter().partition(|it| files.contains_key(it));
        // A copy is named after its original, and stands in a file that `tree` has changed.
        let is_copy = |id: &&TestId| {
            !self.environment.baseline.tests.contains_key(id)
                && known.iter().any(|it| id.as_str().starts_with(it.without_parameters().as_str()))
        };
        let is_run = |path: &String| selection.only.as_ref().is_none_or(|it| it.contains(path));
        let mut only = BTreeSet::from_iter(known.iter().map(|it| files[it].clone()));
        if only.is_empty() || !only.iter().all(is_run) || !others.iter().all(is_copy) {
            return Ok(None);
        }
        let changed = self.solved.differences(tree).into_iter();
        only.extend(changed.filter(|it| self.layout.is_test(it)).filter(is_run));
        Ok(Some(Selection { only: Some(only), skip: selection.skip.clone() }))
    }
}
