//! Reads a table that the user names: CSV, JSON Lines, a JSON list or Parquet.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;
use swemill_task::limits::PREDICTIONS_BYTES;
use swemill_task::{BadInput, refuse};

use crate::user_file;

/// By the column's name, in lower case and with `_` between words.
pub type Row = BTreeMap<String, String>;

/// How many lines can stand above a header.
const TITLE: usize = 5;

fn column(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

/// It must have one of the columns `keys`.
pub fn read(path: &Path, keys: &[&str]) -> Result<Vec<Row>> {
    let rows = if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("parquet")) {
        let named = |row: Row| row.into_iter().map(|(name, it)| (column(&name), it)).collect();
        swemill_export::read_parquet(path)
            .map(|it| it.into_iter().map(named).collect())
            .map_err(|it| BadInput(format!("{it:#}")))
    } else {
        let text = user_file::read(path, PREDICTIONS_BYTES)?;
        if text.trim_start().starts_with(['{', '[']) {
            json_rows(&text, keys[0])
        } else {
            csv_rows(&text, keys)
        }
    };
    let rows = rows.with_context(|| format!("cannot read {}", path.display()))?;
    if !rows.iter().any(|row| keys.iter().any(|it| row.contains_key(*it))) {
        refuse!("{} has no row with the column {}", path.display(), keys.join(" or "));
    }
    Ok(rows)
}

/// A value that is only a text is taken as the column `key`.
pub fn json_rows(text: &str, key: &str) -> Result<Vec<Row>, BadInput> {
    let text = text.replace("\n\u{feff}", "\n");
    let values =
        serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Value>, _>>();
    let values = values.map_err(|error| BadInput(format!("it is not JSON Lines: {error}")))?;
    let cell = |(name, it): (&String, &Value)| {
        let other = (!it.is_null() && !it.is_object()).then(|| it.to_string());
        Some((column(name), it.as_str().map(str::to_owned).or(other)?))
    };
    let row = |value: &Value| match value.as_str() {
        Some(text) => Row::from([(key.to_owned(), text.to_owned())]),
        None => value.as_object().into_iter().flatten().filter_map(cell).collect(),
    };
    Ok(values
        .iter()
        .flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
        .map(row)
        .collect())
}

fn csv_rows(text: &str, keys: &[&str]) -> Result<Vec<Row>, BadInput> {
    for separator in *b",;\t|" {
        let mut records = csv::ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes())
            .into_records()
            .flatten();
        let mut headers =
            records.by_ref().take(TITLE).map(|it| Vec::from_iter(it.iter().map(column)));
        let Some(header) = headers.find(|it| it.iter().any(|name| keys.contains(&&**name))) else {
            continue;
        };
        let filled = records.filter(|it| it.iter().any(|cell| !cell.trim().is_empty()));
        let row = |(index, record): (usize, csv::StringRecord)| {
            if record.iter().skip(header.len()).any(|it| !it.trim().is_empty()) {
                refuse!("row {} has more cells than the header", index + 1);
            }
            Ok(header
                .iter()
                .cloned()
                .zip(record.iter().map(|it| it.replace("\r\n", "\n")))
                .collect())
        };
        return filled.enumerate().map(row).collect();
    }
    Ok(Vec::new())
}
