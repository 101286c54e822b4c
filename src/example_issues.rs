//! Reads the issues whose manner a model is to follow.

use std::path::Path;

use anyhow::Result;
use swemill_task::limits::{DOCUMENT_BYTES, RECIPE_BYTES};
use swemill_task::refuse;

use crate::{table, user_file};

const TEXTS: &[&str] = &["problem_statement", "body", "text", "issue"];

/// A folder of texts, one text, or a table.
pub fn read(path: &Path) -> Result<Vec<String>> {
    let is_text = |path: &Path| {
        path.extension().is_some_and(|it| {
            ["md", "markdown", "txt"].iter().any(|kind| it.eq_ignore_ascii_case(kind))
        })
    };
    let texts = if path.is_dir() {
        let mut files =
            Vec::from_iter(path.read_dir()?.flatten().map(|it| it.path()).filter(|it| is_text(it)));
        files.sort();
        files.iter().map(|it| user_file::read(it, RECIPE_BYTES)).collect::<Result<_>>()?
    } else if is_text(path) {
        vec![user_file::read(path, DOCUMENT_BYTES)?]
    } else {
        let text = |row: &table::Row| {
            let title = row.get("title").map_or(String::new(), |it| format!("# {it}\n\n"));
            Some(title + TEXTS.iter().find_map(|it| row.get(*it))?)
        };
        table::read(path, TEXTS)?.iter().filter_map(text).collect()
    };
    let texts = Vec::from_iter(
        texts.iter().map(|it| it.trim().replace("\r\n", "\n")).filter(|it| !it.is_empty()),
    );
    if texts.is_empty() {
        refuse!("{} holds no issue. In a folder, each is a .md or .txt file.", path.display());
    }
    Ok(texts)
}
