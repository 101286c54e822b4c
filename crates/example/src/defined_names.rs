//! The names that a source file defines. They are remembered, since the trees of a repository share
//! most files, and parsing a large one takes most of a minute.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use swemill_syntax::{ItemKind, Language, Outline, defined_names};
use swemill_task::{BlobId, Blobs, Tree, locked};

/// How many files are remembered.
const REMEMBERED: usize = 50_000;

static KNOWN: Mutex<BTreeMap<(&str, BlobId), Arc<DefinedNames>>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
pub struct DefinedNames {
    /// Its functions and classes, at any depth.
    pub entities: Vec<String>,
    /// All that it defines at its top level.
    pub at_top: Vec<String>,
}

impl DefinedNames {
    pub fn of(tree: &Tree, path: &str, blobs: &dyn Blobs) -> Result<Arc<Self>> {
        let (Some(language), Some(file)) = (Language::of_path(path), tree.get(path)) else {
            return Ok(Arc::default());
        };
        let key = (language.name, file.blob.clone());
        if let Some(names) = locked(&KNOWN).get(&key) {
            return Ok(names.clone());
        }
        let text = tree.read(path, blobs)?.unwrap_or_default();
        let outline = Outline::read(language, &text);
        let items = outline.iter().flat_map(|it| &it.root.children);
        let definitions = items.filter(|it| it.kind == ItemKind::Definition);
        let names = Arc::new(Self {
            entities: defined_names(language, &text),
            at_top: definitions.map(|it| String::from_utf8_lossy(&it.name).into_owned()).collect(),
        });
        let mut known = locked(&KNOWN);
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(key, names.clone());
        Ok(names)
    }
}
