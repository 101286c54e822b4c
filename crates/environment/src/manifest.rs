//! Reads a project's own files of settings.

use swemill_task::{InMemory, Tree};

/// A file of a tree that is held in memory; empty if there is none.
pub fn text(tree: &Tree, path: &str) -> String {
    let content = tree.read(path, &InMemory).ok().flatten().unwrap_or_default();
    encoding_rs::UTF_8.decode(&content).0.into_owned()
}

/// A file that does not parse is empty here. The package manager then says what is wrong with it.
pub fn toml_file(tree: &Tree, path: &str) -> toml::Value {
    toml::Value::Table(text(tree, path).parse().unwrap_or_default())
}

pub fn at<'a>(value: &'a toml::Value, keys: &[&str]) -> Option<&'a toml::Value> {
    keys.iter().try_fold(value, |value, key| value.get(key))
}

/// Null if it does not parse.
pub fn yaml_file(tree: &Tree, path: &str) -> serde_json::Value {
    serde_saphyr::from_str(&text(tree, path)).unwrap_or_default()
}
