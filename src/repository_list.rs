//! Reads a list of repositories: one on each line, CSV with a header, or JSON Lines.

use std::path::Path;

use anyhow::{Context, Result};
use swemill_task::limits::DOCUMENT_BYTES;
use swemill_task::{BadInput, refuse};

use crate::cli::{ConfigFile, Source};
use crate::table::{self, Row};
use crate::user_file;

const REPOSITORY: &[&str] = &["url", "repo", "repository", "path"];
const REVISION: &[&str] = &["rev", "commit", "revision"];
const END: &str = "end";

pub fn is_list(path: &Path) -> bool {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    ConfigFile::is_one(path)
        || path.is_file()
            && ["", "txt", "list", "csv", "tsv", "jsonl", "ndjson", "json"]
                .iter()
                .any(|it| ending == *it)
}

/// What a row leaves out comes from `defaults`.
pub fn read(path: &Path, defaults: &Source) -> Result<Vec<Source>> {
    let rows = match ConfigFile::is_one(path) {
        true => ConfigFile::read(path)?.repositories(),
        false => rows(&user_file::read(path, DOCUMENT_BYTES)?),
    };
    let rows = rows.with_context(|| format!("cannot read {}", path.display()))?;
    let beside = |name: &str| {
        Some(path.with_file_name(name)).filter(|it| it.exists() && !Path::new(name).exists())
    };
    let mut sources = Vec::new();
    for (number, row) in rows.iter().enumerate() {
        let field = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| row.get(*name))
                .map(|it| it.trim())
                .find(|it| !it.is_empty())
        };
        let Some(repo) = field(REPOSITORY) else {
            refuse!(
                "entry {} of {} has none of: {}",
                number + 1,
                path.display(),
                REPOSITORY.join(", ")
            );
        };
        let is_short = repo.split('/').count() == 2
            && !repo.starts_with(['.', '/'])
            && !repo.contains(':')
            && !Path::new(repo).exists();
        sources.push(Source {
            repo: match beside(repo) {
                Some(folder) => folder.display().to_string(),
                None if is_short => format!("https://github.com/{repo}"),
                None => repo.to_owned(),
            },
            rev: field(REVISION).map(str::to_owned).or(defaults.rev.clone()),
            recipe: field(&["recipe"])
                .map(|it| beside(it).unwrap_or(it.into()))
                .or(defaults.recipe.clone()),
            pull_requests: numbers(field(&["pull_requests", "pr"]).unwrap_or_default())
                .with_context(|| {
                    format!(
                        "entry {} of {} has a pull request that is no number",
                        number + 1,
                        path.display()
                    )
                })?,
        });
    }
    if sources.is_empty() {
        refuse!("{} lists no repository", path.display());
    }
    Ok(sources)
}

fn numbers(text: &str) -> Result<Vec<u64>, BadInput> {
    let words = text.split([' ', ',', ';', '#', '[', ']', '"']).filter(|it| !it.is_empty());
    words.map(|it| it.parse().map_err(|_| BadInput(format!("`{it:.40}`")))).collect()
}

/// A comment, a fence of Markdown, or a row with empty cells.
fn is_idle(line: &str) -> bool {
    let line = line.trim();
    line.starts_with(['#', '`'])
        || line.starts_with("//")
        || line.chars().all(|c| ",;\t".contains(c))
}

/// The rows of a table with this separator, if it has a header. A quoted cell can hold any text.
fn table_rows(text: &str, separator: u8) -> Result<Option<Vec<Row>>, BadInput> {
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).comment(Some(b'#'));
    let records = reader.from_reader(text.as_bytes()).into_records().flatten();
    let mut records = records
        .map(|it| Vec::from_iter(it.iter().map(str::to_owned)))
        .filter(|cells| !is_idle(&cells.join(",")));
    let is_header = |cells: &Vec<String>| {
        cells.iter().any(|name| REPOSITORY.contains(&&*name.trim().to_lowercase()))
            && (cells.len() > 1 || !Path::new(cells[0].trim()).is_dir())
    };
    // A title can stand above the header.
    let Some(header) = records.by_ref().take(5).find(is_header) else { return Ok(None) };
    let header = Vec::from_iter(header.iter().map(|name| name.trim().to_lowercase()));
    let row = |mut cells: Vec<String>| {
        if header.len() == 1 {
            cells = vec![cells.join(&char::from(separator).to_string())];
        }
        Row::from_iter(header.iter().cloned().zip(cells))
    };
    let rows = Vec::from_iter(records.map(row));
    // With one more row after it, a quote that is never closed takes that row into its cell.
    let ended = format!("{text}\n{END}");
    let last = reader.from_reader(ended.as_bytes()).into_records().flatten().last();
    if last.is_none_or(|cells| cells.get(0) != Some(END)) {
        refuse!("row {} has a quote that is never closed", rows.len());
    }
    Ok(Some(rows))
}

fn rows(text: &str) -> Result<Vec<Row>, BadInput> {
    let lines =
        Vec::from_iter(text.split(['\n', '\r']).map(str::trim).filter(|line| !is_idle(line)));
    let named = |repo: &str| Row::from([("repo".to_owned(), repo.to_owned())]);
    if lines.first().is_some_and(|line| line.starts_with(['{', '['])) {
        return table::json_rows(&lines.join("\n"), REPOSITORY[1]);
    }
    // The reader of tables ends a comment only at a line feed.
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for separator in *b",;\t" {
        if let Some(rows) = table_rows(&text, separator)? {
            return Ok(rows);
        }
    }
    if let Some(line) =
        lines.iter().find(|line| line.contains([',', ';', '\t']) && !Path::new(line).exists())
    {
        refuse!(
            "`{line:.80}` has several columns, and no header names one of them: {}",
            REPOSITORY.join(", ")
        );
    }
    Ok(lines.into_iter().map(named).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_gives_the_same_repositories() {
        for text in [
            "# Mine\r\na/b\r\n\r\n c/d \r\n",
            "My list;;\nStars;Repo;Note\n1;a/b;\"x; y\"\n;;\n2;c/d;\n",
            "note,repo\r\n\"two\r\n\r\n# lines, e/f\",a/b\r\n# it's \"left, out\r\n\"x\"\"\",c/d",
            "URL\trev\na/b\tv1\nc/d\n",
            "{\"Repo\": \"a/b\", \"stars\": 1}\n\n{\"url\": \"c/d\"}",
            "[\"a/b\", {\"repo\": \"c/d\"}]",
        ] {
            let rows = rows(text).unwrap();
            let found: Vec<_> = rows
                .iter()
                .map(|row| REPOSITORY.iter().find_map(|name| row.get(*name)).unwrap())
                .collect();
            assert_eq!(found, ["a/b", "c/d"], "{text}");
        }
        assert!(rows("repo,note\na/b,\"open\nc/d,\n").unwrap_err().0.contains("row 1 has a quote"));
        assert!(rows("a/b,v1\n").unwrap_err().0.contains("no header"));
    }
}
