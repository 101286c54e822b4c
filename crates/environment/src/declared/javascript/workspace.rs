//! The packages of an npm, pnpm, yarn or bun workspace.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use swemill_harness::quote;
use swemill_task::path::{folder_of, normalised};
use swemill_task::{Tree, glob_set};

use super::manifest;
use crate::manifest::yaml_file;

const MOST_PACKAGES: usize = 1000;
/// What a script that builds has in its command, and what one that does not has there or in its name.
static BUILDS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\b(tsc|tsup|tsdown|rollup|esbuild|babel|swc|webpack|unbuild|bunchee|build)\b").ok()
});
static DOES_NOT_BUILD: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?i)watch|\s-w\b|noEmit|^dev|^start|serve|clean|lint|test|check|docs|publish|release",
    )
    .ok()
});
/// In the name of a step of a build whose product tests seldom load.
static FOR_OTHERS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i)dist|bundle|browser|\bmin|umd|iife|\bdocs?\b|types|dts|site|lint|size|demo")
        .ok()
});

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

    /// Whether its manifest names another package as a dependency.
    pub fn lists(&self, other: &Package) -> bool {
        let lists = ["dependencies", "devDependencies", "peerDependencies"];
        lists.iter().any(|list| self.manifest[list].get(other.name()).is_some())
    }

    fn visit<'a>(&self, all: &'a [Package], seen: &mut Vec<String>, found: &mut Vec<&'a Package>) {
        for other in all.iter().filter(|it| self.lists(it)) {
            if !seen.contains(&other.folder) {
                seen.push(other.folder.clone());
                other.visit(all, seen, found);
                found.push(other);
            }
        }
    }

    /// The name of the script that compiles or bundles it.
    fn build_script(&self) -> Option<&str> {
        let scripts = self.manifest["scripts"].as_object()?;
        let (tool, other) = (BUILDS.as_ref()?, DOES_NOT_BUILD.as_ref()?);
        let builders = Vec::from_iter(scripts.iter().filter_map(|(name, command)| {
            let command = command.as_str().filter(|it| tool.is_match(it))?;
            (!other.is_match(name) && !other.is_match(command)).then_some((name.as_str(), command))
        }));
        let is_a_step = |name: &str| {
            builders.iter().any(|it| it.0 != name && it.1.split_whitespace().any(|it| it == name))
        };
        self.usual_build_script().or(builders.iter().map(|it| it.0).find(|it| !is_a_step(it)))
    }

    pub fn usual_build_script(&self) -> Option<&'static str> {
        ["build", "compile"].into_iter().find(|it| self.manifest["scripts"].get(it).is_some())
    }

    /// The steps of a script, without those that make bundles, types or documentation. `None` if it
    /// has no such steps, or no others.
    pub fn steps_for_tests(&self, script: &str) -> Option<Vec<&str>> {
        let (scripts, for_others) = (self.manifest["scripts"].as_object()?, FOR_OTHERS.as_ref()?);
        let named = |word: &str| {
            let word = word.trim_matches(['"', '\'']);
            let start = word.strip_suffix('*').filter(|it| it.ends_with(':'));
            let fits = |it: &&str| start.map_or(*it == word, |start| it.starts_with(start));
            Vec::from_iter(scripts.keys().map(String::as_str).filter(fits))
        };
        let all = scripts.get(script)?.as_str()?.split_whitespace().flat_map(named);
        let (spared, steps): (Vec<_>, Vec<_>) = all.partition(|it| for_others.is_match(it));
        let builds = steps.iter().any(|it| !it.contains("clean"));
        (builds && !spared.is_empty()).then_some(steps)
    }

    /// The command that makes a file of it which other packages load, if that file is missing.
    pub fn needed_build(&self, tree: &Tree) -> Option<String> {
        let exported =
            self.manifest["exports"].get(".").unwrap_or(&self.manifest["exports"]).to_string();
        let entries = exported.split('"').filter(|it| it.starts_with("./") && !it.contains('*'));
        let exists = |entry: &str| {
            let path = normalised(&format!("{}{entry}", self.folder));
            tree.contains(&path)
                || tree.contains(&format!("{path}.js"))
                || tree.below(&path).next().is_some()
        };
        let is_whole = entries.chain(self.manifest["main"].as_str()).all(exists);
        let script = || Some(format!("npm run {}", quote(self.build_script()?)));
        let is_typed = tree.contains(&format!("{}tsconfig.json", self.folder));
        (!is_whole).then(|| script().or(is_typed.then(|| "npx --no-install tsc -b".to_owned())))?
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bundles_are_left_out_of_a_build_that_has_other_steps() {
        let steps = |build: &str| {
            let scripts = json!({"build": build, "clean": "", "build:lib": "", "build:umd": ""});
            let package =
                Package { folder: String::new(), manifest: json!({ "scripts": scripts }) };
            package.steps_for_tests("build").map(|it| it.join(" "))
        };
        assert_eq!(
            steps("yarn clean && yarn build:lib && yarn build:umd").unwrap(),
            "clean build:lib"
        );
        assert_eq!(steps("run-p 'build:*'").unwrap(), "build:lib");
        assert_eq!(steps("npm run clean && npm run build:umd").or(steps("tsc")), None);
    }

    #[test]
    fn script_that_builds_is_found_under_any_name() {
        let script = |scripts: Value| {
            let manifest = json!({ "main": "dist/a.js", "scripts": scripts });
            let package = Package { folder: "p/".into(), manifest };
            package.needed_build(&Tree::default()).map(|it| it.replace("npm run ", ""))
        };
        assert_eq!(
            script(json!({"a": "tsc --noEmit", "b": "tsc -w", "ready": "tsc"})).unwrap(),
            "ready"
        );
        let steps = json!({"build:a": "tsc", "build:b": "rollup -c", "ready": "pnpm build:a && pnpm build:b"});
        assert_eq!(script(steps).unwrap(), "ready");
        assert_eq!(script(json!({"all": "tsc", "build": "make"})).unwrap(), "build");
        assert_eq!(script(json!({"clean": "rimraf build", "lint": "eslint ."})), None);
    }
}
