//! The packages of an npm, pnpm, yarn or bun workspace.

use serde_json::Value;
use swemill_task::path::{folder_of, normalised};
use swemill_task::{Tree, glob_set};

use super::manifest;
use crate::manifest::yaml_file;

const MOST_PACKAGES: usize = 1000;

pub struct Package {
    /// With its slash.
    pub folder: String,
    pub manifest: Value,
}

pub fn packages(tree: &Tree) -> Vec<Package> {
    let (root, pnpm) = (manifest(tree, ""), yaml_file(tree, "pnpm-workspace.yaml"));
    let lists = [&root["workspaces"], &root["workspaces"]["packages"], &pnpm["packages"]];
    let patterns =
        lists.into_iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let patterns = patterns
        .filter(|it| !it.starts_with('!'))
        .map(|it| format!("{}/package.json", it.trim_end_matches('/')));
    let Ok(members) = glob_set(&Vec::from_iter(patterns)) else { return Vec::new() };
    let folders = tree
        .paths()
        .filter(|it| it.ends_with("/package.json") && members.is_match(it))
        .map(folder_of);
    folders
        .take(MOST_PACKAGES)
        .map(|it| Package { folder: it.to_owned(), manifest: manifest(tree, it) })
        .collect()
}

impl Package {
    pub fn name(&self) -> &str {
        self.manifest["name"].as_str().unwrap_or_default()
    }

    /// The workspace's packages that it needs, each after those that it needs itself.
    pub fn needs<'a>(&self, all: &'a [Package]) -> Vec<&'a Package> {
        let (mut seen, mut found) = (vec![self.folder.clone()], Vec::new());
        self.visit(all, &mut seen, &mut found);
        found
    }

    fn visit<'a>(&self, all: &'a [Package], seen: &mut Vec<String>, found: &mut Vec<&'a Package>) {
        let lists =
            ["dependencies", "devDependencies", "peerDependencies"].map(|it| &self.manifest[it]);
        for other in all.iter().filter(|it| lists.iter().any(|list| list.get(it.name()).is_some()))
        {
            if !seen.contains(&other.folder) {
                seen.push(other.folder.clone());
                other.visit(all, seen, found);
                found.push(other);
            }
        }
    }

    /// Whether other packages load a file of it that only its script `build` makes.
    pub fn must_be_built(&self, tree: &Tree) -> bool {
        let exported =
            self.manifest["exports"].get(".").unwrap_or(&self.manifest["exports"]).to_string();
        let entries = exported.split('"').filter(|it| it.starts_with("./") && !it.contains('*'));
        let exists = |entry: &str| {
            let path = normalised(&format!("{}{entry}", self.folder));
            tree.contains(&path)
                || tree.contains(&format!("{path}.js"))
                || tree.below(&path).next().is_some()
        };
        self.manifest["scripts"].get("build").is_some()
            && !entries.chain(self.manifest["main"].as_str()).all(exists)
    }
}
