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
        // The tests of one module lie in one file, so a file is parsed once and not once per test.
        let (mut modules, mut tests) = (BTreeMap::<Site, Site>::new(), BTreeMap::new());
        for (id, test) in &environment.baseline.tests {
            let mut module = Site { example: test.site.example.map(|_| 0), ..test.site.clone() };
            let name = module.names.pop();
            if !modules.contains_key(&module) {
                modules.insert(
                    module.clone(),
                    locate(&environment.recipe.test.runner, &module, solved, blobs)?,
                );
            }
            let mut site = Site { example: test.site.example, ..modules[&module].clone() };
            site.names.extend(name);
            tests.insert(id.clone(), site);
        }
        let files =
            modules.into_values().map(|site| site.path).filter(|path| !layout.is_source(path));
        Ok(Self { tests, files: files.collect() })
    }
}
