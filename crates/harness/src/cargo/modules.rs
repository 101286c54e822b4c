//! Follows Rust's module declarations from file to file.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_syntax::{Item, ItemKind, Language, Outline, Role};
use swemill_task::limits::NESTING;
use swemill_task::path::normalised;
use swemill_task::{Blobs, Site, Tree};

/// The file of the module that `path`, a way through the items of `file`, ends in.
fn file_of(tree: &Tree, file: &str, text: &[u8], path: &[&Item]) -> Option<String> {
    let module = path.last().filter(|item| item.kind == ItemKind::Module)?;
    let folder = format!("{file}/..");
    let attributes = String::from_utf8_lossy(&text[module.span.start..module.definition.start]);
    if let Some((_, rest)) = attributes.split_once("path")
        && let Some(named) = rest.split('"').nth(1)
    {
        return Some(normalised(&format!("{folder}/{named}"))).filter(|path| tree.contains(path));
    }
    let names: Vec<_> =
        path.iter().map(|item| String::from_utf8_lossy(&item.name).replace("r#", "")).collect();
    let names = names.join("/");
    // A crate's root or a `mod.rs` has its modules beside it, any other file in a folder of its name.
    let folders = [file.trim_end_matches(".rs"), &folder];
    let files = folders
        .into_iter()
        .flat_map(|it| [format!("{it}/{names}.rs"), format!("{it}/{names}/mod.rs")]);
    files.map(|path| normalised(&path)).find(|path| tree.contains(path) && path != file)
}

pub fn locate(site: &Site, tree: &Tree, blobs: &dyn Blobs) -> Result<Site> {
    let mut site = Site { path: normalised(&site.path), ..site.clone() };
    while site.example.is_none()
        && let (Some(language), Some(text)) =
            (Language::of_path(&site.path), tree.read(&site.path, blobs)?)
        && let Some(outline) = Outline::read(language, &text)
    {
        let path = outline.path(&site.names);
        let Some(file) = file_of(tree, &site.path, &text, &path) else { break };
        site.names.drain(..path.len());
        site.path = file;
    }
    Ok(site)
}

/// The function from which a macro, such as `rstest`, makes the tests under a located site.
pub fn generator(site: &Site, tree: &Tree, blobs: &dyn Blobs) -> Result<Option<Site>> {
    let text = tree.read(&site.path, blobs)?.unwrap_or_default();
    let language = Language::of_path(&site.path).filter(|_| site.example.is_none());
    let Some(outline) = language.and_then(|it| Outline::read(it, &text)) else { return Ok(None) };
    let path = outline.path(&site.names);
    let is_test = path.last().is_some_and(|it| it.kind == ItemKind::Function);
    Ok(is_test.then(|| Site { names: site.names[..path.len()].to_vec(), ..site.clone() }))
}

/// Those of `files`, and the modules under them, that are compiled only for tests.
pub fn test_only_files(files: &[&str], tree: &Tree, blobs: &dyn Blobs) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    let mut queue: Vec<(String, bool)> =
        files.iter().map(|file| (file.to_string(), false)).collect();
    while let Some((file, is_test)) = queue.pop() {
        let (Some(language), Some(text)) = (Language::of_path(&file), tree.read(&file, blobs)?)
        else {
            continue;
        };
        let mentions_tests = text.windows(5).any(|word| word == b"test)" || word == b"test,");
        let Some(outline) =
            (is_test || mentions_tests).then(|| Outline::read(language, &text)).flatten()
        else {
            continue;
        };
        if (is_test || outline.root.role == Role::TestOnly) && !found.insert(file.clone()) {
            continue;
        }
        let mut paths = vec![vec![&outline.root]];
        while let Some(path) = paths.pop() {
            let is_test = is_test || path.iter().any(|item| item.role == Role::TestOnly);
            queue.extend(
                file_of(tree, &file, &text, &path[1..])
                    .filter(|_| is_test)
                    .map(|file| (file, true)),
            );
            let inner =
                path.last().filter(|it| it.kind == ItemKind::Container && path.len() < NESTING);
            paths.extend(
                inner
                    .into_iter()
                    .flat_map(|it| &it.children)
                    .map(|child| [&path[..], &[child]].concat()),
            );
        }
    }
    Ok(found)
}
