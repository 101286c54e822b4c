//! Where each stable test is written in the solved tree.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_harness::locate;
use swemill_task::{Blobs, Environment, Layout, Site, TestId, Tree};

pub(crate) struct Sites {
    pub tests: BTreeMap<TestId, Site>,
    /// The files that hold tests and are no source.
    pub files: BTreeSet<String>,
}

impl Sites {
    pub fn of(
        environment: &Environment,
        solved: &Tree,
        layout: &Layout,
        blobs: &dyn Blobs,
    ) -> Result<Self> {
        let reported = &environment.baseline.tests;
        let sites = reported.values().map(|test| test.site.clone()).collect();
        let sites = locate(&environment.recipe.test.runner, sites, solved, layout, blobs)?;
        let files = sites
            .iter()
            .map(|site| &site.path)
            .filter(|path| !layout.is_source(path))
            .cloned()
            .collect();
        Ok(Self { tests: reported.keys().cloned().zip(sites).collect(), files })
    }
}
