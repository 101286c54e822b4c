//! The file that holds a run's settings. Its keys are the flags of `run`.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use swemill_store::redacted;
use swemill_task::limits::DOCUMENT_BYTES;
use swemill_task::{BadInput, refuse};
use toml::{Table, Value};

use crate::table::Row;
use crate::user_file;

const REPOS: &str = "repos";
const ENTRY_KEYS: [&str; 4] = ["repo", "rev", "recipe", "pr"];
/// These say how one command behaves, and nothing of the run.
const NO_SETTINGS: [&str; 5] = ["config", "help", "json", "verbose", "dry_run"];

pub struct ConfigFile {
    path: PathBuf,
    settings: BTreeMap<String, Value>,
}

fn key_of(flag: &Arg) -> String {
    flag.get_long().unwrap_or(flag.get_id().as_str()).replace('-', "_")
}

fn flags(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|it| !NO_SETTINGS.contains(&&*key_of(it)))
}

fn is_path(flag: &Arg) -> bool {
    let name = flag.get_value_names().unwrap_or_default().first();
    name.is_some_and(|it| ["FILE", "DIR", "PATH"].contains(&it.as_str()))
}

fn normalised(table: Table) -> Result<BTreeMap<String, Value>, BadInput> {
    let mut settings = BTreeMap::new();
    for (key, value) in table {
        if settings.insert(key.to_lowercase().replace('-', "_"), value).is_some() {
            refuse!("it has `{key:.60}` twice");
        }
    }
    Ok(settings)
}

fn unknown(key: &str, known: impl Iterator<Item = String>) -> BadInput {
    let likeness = |it: &String| strsim::jaro_winkler(key, it);
    let nearest = known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default();
    BadInput(format!("there is no setting `{key:.60}`. The nearest is `{nearest}`."))
}

/// As they would be typed.
fn texts(key: &str, value: &Value) -> Result<Vec<String>, BadInput> {
    let one = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Datetime(date) => Ok(date.to_string()),
        Value::Array(_) | Value::Table(_) => refuse!("`{key}` takes a value, or a list of values"),
        other => Ok(other.to_string()),
    };
    match value {
        Value::Array(all) => all.iter().map(one).collect(),
        Value::Table(all) => {
            all.iter().map(|(name, it)| Ok(format!("{name}={}", one(it)?))).collect()
        }
        other => Ok(vec![one(other)?]),
    }
}

impl ConfigFile {
    pub fn is_one(path: &Path) -> bool {
        path.is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let table = user_file::read(path, DOCUMENT_BYTES)?.parse::<Table>().map_err(|error| {
            // The error's own text quotes the line, which can hold a password.
            let text = error.to_string();
            BadInput(format!("{}: {}", text.lines().next().unwrap_or_default(), error.message()))
        });
        let settings = table.and_then(normalised);
        let settings = settings.with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { path: path.to_owned(), settings })
    }

    /// A path in it is taken from its own folder.
    fn beside(&self, text: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(text)
    }

    fn place(&self, text: &str) -> OsString {
        Some(self.beside(text)).filter(|it| it.exists()).map_or(text.into(), Into::into)
    }

    /// The entries of `repos`, as the rows of a list of repositories.
    pub fn repositories(&self) -> Result<Vec<Row>, BadInput> {
        let Some(Value::Array(entries)) = self.settings.get(REPOS) else {
            refuse!("`{REPOS}` has to be a list of repositories");
        };
        let cell = |(key, value): (String, Value)| match &*key {
            "repo" | "recipe" => Ok((
                key.clone(),
                self.place(&texts(&key, &value)?.join(",")).to_string_lossy().into_owned(),
            )),
            "rev" | "pr" => Ok((key.clone(), texts(&key, &value)?.join(","))),
            _ => {
                let BadInput(nearest) = unknown(&key, ENTRY_KEYS.into_iter().map(str::to_owned));
                refuse!("in `{REPOS}`, {nearest} An entry has only {}.", ENTRY_KEYS.join(", "))
            }
        };
        let row = |entry: &Value| match entry {
            Value::Table(table) => normalised(table.clone())?.into_iter().map(cell).collect(),
            other => [cell(("repo".to_owned(), other.clone()))].into_iter().collect(),
        };
        entries.iter().map(row).collect()
    }

    /// What it adds to a command line that has `given`.
    pub(super) fn words(
        &self,
        run: &Command,
        given: &ArgMatches,
    ) -> Result<Vec<OsString>, BadInput> {
        let is_given = |id: &str| given.value_source(id) == Some(ValueSource::CommandLine);
        let mut words = Vec::new();
        for (key, value) in &self.settings {
            if key == REPOS && self.settings.contains_key("repo") {
                refuse!("it has both `repo` and `{REPOS}`. Keep one");
            } else if key == REPOS && !Self::is_one(&self.path) {
                refuse!("`{REPOS}` needs a file whose name ends in .toml");
            } else if key == REPOS {
                self.repositories()?;
                words.extend(
                    (!is_given("repo"))
                        .then(|| std::path::absolute(&self.path).unwrap_or_default().into()),
                );
                continue;
            }
            let Some(flag) = flags(run).find(|it| key_of(it) == *key) else {
                if value.is_table() {
                    refuse!(
                        "it has the header [{key:.60}]. Settings stand at the top, under no header"
                    );
                }
                return Err(unknown(key, flags(run).map(key_of).chain([REPOS.to_owned()])));
            };
            let name = OsString::from(format!("--{}", flag.get_long().unwrap_or_default()));
            let with = |value: OsString| [name.clone(), value].join("=".as_ref());
            match (flag.get_action(), value) {
                _ if is_given(flag.get_id().as_str()) => {}
                (ArgAction::SetTrue, Value::Boolean(is_set)) => {
                    words.extend(is_set.then(|| name.clone()))
                }
                (ArgAction::SetTrue, _) => refuse!("`{key}` is true or false"),
                (_, Value::String(text)) if flag.is_positional() => words.push(self.place(text)),
                _ if flag.is_positional() => refuse!("`repo` is one text. `{REPOS}` takes a list"),
                (action, _) => {
                    let mut all = texts(key, value)?;
                    if matches!(action, ArgAction::Set) {
                        all = vec![all.join(",")];
                    }
                    let full = |it: &String| {
                        if is_path(flag) { self.beside(it).into() } else { it.into() }
                    };
                    words.extend(all.iter().map(full).map(with));
                }
            }
        }
        if !is_given("repo") && !["repo", REPOS].iter().any(|it| self.settings.contains_key(*it)) {
            refuse!("it has neither `repo` nor `{REPOS}`, and the command names no repository");
        }
        Ok(words)
    }
}

/// Every setting of a command, as a file that repeats it from any folder. It has no password.
pub(super) fn recorded(run: &Command, given: &ArgMatches) -> Result<String> {
    let is_local = given
        .get_raw("engine")
        .into_iter()
        .flatten()
        .all(|it| !it.eq_ignore_ascii_case("kubernetes"));
    let mut table = Table::new();
    for flag in flags(run).filter(|it| it.get_id() != "workspace") {
        let (id, key) = (flag.get_id().as_str(), key_of(flag));
        let is_default = given.value_source(id) == Some(ValueSource::DefaultValue);
        if is_default && is_local && flag.get_help_heading() == Some(super::cluster::HEADING) {
            continue;
        }
        let value = |raw: &std::ffi::OsStr| {
            let is_file = is_path(flag) || flag.is_positional() && Path::new(raw).exists();
            let path = std::path::absolute(raw).ok().filter(|_| is_file);
            let text = redacted(&path.as_ref().map_or(raw, |it| it.as_os_str()).to_string_lossy());
            match (flag.get_action(), text.parse::<i64>()) {
                (ArgAction::SetTrue, _) => Value::Boolean(text == "true"),
                (_, Ok(number)) if number.to_string() == text => Value::Integer(number),
                _ => Value::String(text),
            }
        };
        let mut values = Vec::from_iter(given.get_raw(id).into_iter().flatten().map(value));
        let is_list = matches!(flag.get_action(), ArgAction::Append) && !values.is_empty();
        table.extend(
            if is_list { Some(Value::Array(values)) } else { values.pop() }.map(|it| (key, it)),
        );
    }
    let list = table.get("repo").and_then(Value::as_str).map(PathBuf::from);
    if let Some(path) = list.filter(|it| ConfigFile::is_one(it)) {
        let entry = |row: Row| {
            Value::Table(row.into_iter().map(|(key, it)| (key, redacted(&it).into())).collect())
        };
        table.remove("repo");
        let rows = ConfigFile::read(&path)?.repositories()?;
        table.insert(REPOS.to_owned(), Value::Array(rows.into_iter().map(entry).collect()));
    }
    Ok(table.to_string())
}
