//! Takes releases of a project's own packages out of `node_modules`.

use std::collections::BTreeMap;
use std::path::Path;

use swemill_harness::quote;
use swemill_task::{Recipe, Tree};
use walkdir::WalkDir;

use super::suites::Workspace;
use super::workspace::Package;

/// If `layer` has releases of the project's own packages: `recipe` with a step that removes them, and
/// with one that replaces them by links to the project.
pub fn without_releases(recipe: &Recipe, tree: &Tree, layer: &Path) -> Vec<Recipe> {
    let workspace = Workspace::of(tree);
    let named = workspace.with_root().filter(|it| !it.name().is_empty());
    let own = BTreeMap::from_iter(named.map(|it| (it.name(), it)));
    if own.is_empty() {
        return Vec::new();
    }
    let folders = WalkDir::new(layer.join("testbed")).into_iter().flatten();
    let released = folders.filter(|it| it.file_type().is_dir()).filter_map(|it| {
        own.get(it.path().to_str()?.rsplit_once("/node_modules/")?.1).map(|it| (it.name(), *it))
    });
    let found = BTreeMap::from_iter(released);
    let with = |script: &str| {
        let step = |package: &Package| {
            let pattern = quote(&format!("*/node_modules/{}", package.name()));
            let folder = quote(&format!("/testbed/{}", package.folder));
            format!(
                "find . -type d -path {pattern} -prune -exec sh -c '{script}' {folder} {{}} \\;"
            )
        };
        let install =
            recipe.install.iter().cloned().chain(found.values().copied().map(step)).collect();
        Recipe { install, ..recipe.clone() }
    };
    let scripts = [r#"rm -r "$1""#, r#"rm -r "$1" && ln -s "$0" "$1""#];
    scripts.into_iter().filter(|_| !found.is_empty()).map(with).collect()
}
