//! Finds the bundled, minified or compiled copies of its source that a JavaScript package has committed.
//! An agent could read the answer to any injected bug there.

use std::collections::HashSet;

use anyhow::Result;
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Blobs, Tree};

const BUILT: [&str; 4] = [".js", ".mjs", ".cjs", ".map"];
const WRITTEN: [&str; 7] = [".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".coffee"];
/// Where a compiler puts one file for each file of `src`.
const OUTPUTS: [&str; 5] = ["lib/", "es/", "esm/", "cjs/", "build/"];
/// A path with one of these words is a test, a program of its own, or other people's code.
const APART: [&str; 7] = ["test", "tests", "spec", "specs", "fixtures", "bin", "vendor"];
/// The first of these that has code is a package's source.
const SOURCES: [&str; 4] = ["src/", "source/", "lib/", "modules/"];
/// With fewer names than this, any file could seem to be a copy.
const FEWEST_NAMES: usize = 4;

/// The names after dots, which outlive both compiling and minifying.
type Names = HashSet<Vec<u8>>;

struct Package<'a> {
    tree: &'a Tree,
    blobs: &'a dyn Blobs,
    folder: &'a str,
    /// From `folder`, without those that are [`APART`].
    paths: Vec<&'a str>,
}

/// A file has to be both where a build would put it, and hold much of the source.
pub fn bundles(tree: &Tree, blobs: &dyn Blobs) -> Result<Vec<String>> {
    let is_apart = |path: &str| {
        path.contains("_modules/") || path.split(['/', '.', '_', '-']).any(|it| APART.contains(&it))
    };
    let mut found = Vec::new();
    let is_manifest = |path: &&str| &path[folder_of(path).len()..] == "package.json";
    for folder in tree.paths().filter(is_manifest).map(folder_of).filter(|it| !is_apart(it)) {
        let all = match folder.strip_suffix('/') {
            Some(folder) => Vec::from_iter(tree.below(folder)),
            None => tree.paths().collect(),
        };
        let paths = all.into_iter().map(|it| &it[folder.len()..]);
        let paths = paths.filter(|it| it.starts_with("dist/") || !is_apart(it)).collect();
        let package = Package { tree, blobs, folder, paths };
        let own = package.of_whole_source()?.into_iter().chain(package.of_each_file()?);
        found.extend(own.map(|it| format!("{folder}{it}")));
    }
    found.sort();
    found.dedup();
    Ok(found)
}

fn ends_with_any(path: &str, endings: &[&str]) -> bool {
    endings.iter().any(|it| path.ends_with(it))
}

impl<'a> Package<'a> {
    fn read(&self, path: &str) -> Result<std::sync::Arc<[u8]>> {
        Ok(self.tree.read(&format!("{}{path}", self.folder), self.blobs)?.unwrap_or_default())
    }

    fn names(&self, paths: &[&str]) -> Result<Names> {
        let mut names = Names::new();
        for path in paths {
            let text = self.read(path)?;
            let starts = text.split(|it| *it == b'.').skip(1);
            let words = starts.filter_map(|it| it.split(|it| !it.is_ascii_alphanumeric()).next());
            names.extend(words.filter(|it| it.len() > 3).map(<[u8]>::to_vec));
        }
        Ok(names)
    }

    /// Those of one of [`SOURCES`], or else those beside the manifest.
    fn sources(&self) -> Vec<&'a str> {
        let is_code = |it: &&str| ends_with_any(it, &WRITTEN) && !it.ends_with(".d.ts");
        let code = || self.paths.iter().copied().filter(is_code);
        let under = |folder| Vec::from_iter(code().filter(|it| it.starts_with(folder)));
        let is_beside = |it: &&str| {
            !it.contains('/')
                && !it.starts_with('.')
                && ![".min.", ".conf", "file."].iter().any(|mark| it.contains(mark))
        };
        let in_folder = SOURCES.into_iter().map(under).find(|it| !it.is_empty());
        in_folder.unwrap_or_else(|| code().filter(is_beside).collect())
    }

    /// What is in `dist`, and what is named after the package.
    fn of_whole_source(&self) -> Result<Vec<&'a str>> {
        let manifest = self.read("package.json")?;
        let manifest = String::from_utf8_lossy(&manifest);
        let manifest: serde_json::Value =
            serde_json::from_str(manifest.trim_start_matches('\u{feff}')).unwrap_or_default();
        let name = stem_of(manifest["name"].as_str().unwrap_or_default()).trim_end_matches("-js");
        let sources = self.sources();
        let is_source = HashSet::<_>::from_iter(&sources);
        let built = self.paths.iter().filter(|it| ends_with_any(it, &BUILT));
        let (in_dist, mut named): (Vec<&str>, Vec<&str>) =
            built.filter(|it| !is_source.contains(it)).partition(|it| it.starts_with("dist/"));
        named.retain(|it| !name.is_empty() && stem_of(it).to_lowercase().starts_with(name));
        if in_dist.is_empty() && named.is_empty() {
            return Ok(Vec::new());
        }
        let own = self.names(&sources)?;
        let holds_thirds = |paths: &[&str], thirds: usize| -> Result<bool> {
            let held = own.intersection(&self.names(paths)?).count();
            Ok(own.len() >= FEWEST_NAMES && 3 * held >= thirds * own.len())
        };
        let mut found = if holds_thirds(&in_dist, 1)? { in_dist } else { Vec::new() };
        for path in named {
            let thirds = if path.contains(".min.") { 1 } else { 2 };
            found.extend(holds_thirds(&[path], thirds)?.then_some(path));
        }
        Ok(found)
    }

    /// The files of each folder that mirrors `src`.
    fn of_each_file(&self) -> Result<Vec<&'a str>> {
        let mut found = Vec::new();
        for output in OUTPUTS {
            let original = |path: &'a str| {
                let stem = path.strip_prefix(output)?.trim_end_matches(".map").rsplit_once('.')?.0;
                let mut paths = WRITTEN.iter().map(|ending| format!("src/{stem}{ending}"));
                Some((path, paths.find(|it| self.tree.contains(&format!("{}{it}", self.folder)))?))
            };
            let built = self.paths.iter().copied().filter(|it| ends_with_any(it, &BUILT));
            let (copies, originals): (Vec<_>, Vec<_>) = built.filter_map(original).unzip();
            let own = self.names(&Vec::from_iter(originals.iter().map(String::as_str)))?;
            let held = own.intersection(&self.names(&copies)?).count();
            if own.len() >= FEWEST_NAMES && 3 * held >= 2 * own.len() {
                found.extend(copies);
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use swemill_task::InMemory;

    use super::*;

    const SOURCE: &str =
        "export const sum = cart => cart.items.filter(it => it.price).length + cart.taxes";
    const MINIFIED: &str = "var s=function(c){return c.items.filter(i=>i.price).length+c.taxes}";

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let mut tree = Tree::default();
        files.iter().for_each(|(path, text)| tree.write(path, text.as_bytes().to_vec()));
        let found = bundles(&tree, &InMemory).unwrap();
        found.iter().for_each(|it| tree.remove(it));
        assert!(bundles(&tree, &InMemory).unwrap().is_empty());
        found
    }

    #[test]
    fn built_copies_are_found_and_what_people_wrote_is_not() {
        let files = [
            ("p/package.json", "\u{feff}{\"name\": \"@town/shop.js\"}"),
            ("p/src/cart.ts", SOURCE),
            ("p/dist/index.js", MINIFIED),
            ("p/dist/index.js.map", ""),
            ("p/dist/theme.css", ""),
            ("p/docs/Shop.min.js", MINIFIED),
            ("p/lib/cart.js", MINIFIED),
            ("p/lib/jquery.js", MINIFIED),
            ("p/build/cart.js", "config.output.path = 1"),
            ("p/shop.js", "module.exports = require('./src/cart')"),
            ("p/test/shop.js", MINIFIED),
        ];
        assert_eq!(
            found(&files),
            ["p/dist/index.js", "p/dist/index.js.map", "p/docs/Shop.min.js", "p/lib/cart.js"]
        );
    }

    #[test]
    fn only_copy_of_the_code_stays_wherever_it_is() {
        let manifest = ("package.json", r#"{"name": "shop"}"#);
        assert_eq!(
            found(&[manifest, ("shop.js", SOURCE), ("shop.min.js", MINIFIED)]),
            ["shop.min.js"]
        );
        let in_modules = [manifest, ("modules/sum.js", SOURCE), ("shop-umd.js", MINIFIED)];
        assert_eq!(found(&in_modules), ["shop-umd.js"]);
        assert!(found(&[manifest, ("dist/shop.js", SOURCE), ("Gruntfile.js", SOURCE)]).is_empty());
        assert!(found(&[manifest, ("lib/shop.js", SOURCE), ("src/addon.cc", SOURCE)]).is_empty());
    }
}
