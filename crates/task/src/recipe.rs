//! The editable description of how a repository is set up and tested.

use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};

use crate::{BadInput, Service, ServiceKind, refuse};

/// A script that starts those of a recipe's services that are not running.
pub const START_SERVICES: &str = "/opt/swemill/services/start";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub language: String,
    /// The project's folder in a repository of several. Tasks hold it alone, as their root.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// Packages of the base image's own package manager.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub system: Vec<String>,
    /// conda-forge packages.
    pub toolchain: Vec<String>,
    /// Shell commands that run once, with a network.
    #[serde(default)]
    pub install: Vec<String>,
    /// Shell commands that run offline before every test run.
    #[serde(default)]
    pub build: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub services: BTreeMap<ServiceKind, Service>,
    pub test: TestCommand,
    pub paths: Paths,
    #[serde(default)]
    pub limits: Limits,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestCommand {
    /// Decides how the report is asked for and read.
    pub runner: String,
    pub command: String,
    /// A suite that takes much longer is cut to parts that take about this long.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u32>,
    /// For `junit` and `maven`: a glob of the files that the command writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// For `lines`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lines: Option<Lines>,
}

impl TestCommand {
    pub fn new(runner: &str, command: &str) -> Self {
        Self { runner: runner.to_owned(), command: command.to_owned(), ..Self::default() }
    }
}

/// Regular expressions for the lines in which a runner gives an outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub passed: String,
    pub failed: String,
    pub skipped: Option<String>,
    /// A line that says that the build failed.
    pub broken: Option<String>,
}

/// Globs from the repository's root. A path that matches both lists is a test.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paths {
    pub source: Vec<String>,
    pub tests: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub seconds: u32,
    pub memory_mb: u32,
    pub processes: u32,
    pub disk_mb: u32,
    pub output_mb: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { seconds: 1800, memory_mb: 4096, processes: 1024, disk_mb: 4096, output_mb: 64 }
    }
}

impl Recipe {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let mut recipe: Self = toml::from_str(text).map_err(|e| BadInput(e.to_string()))?;
        recipe.language = recipe.language.trim().to_lowercase();
        recipe.test.runner = recipe.test.runner.trim().to_lowercase();
        recipe.test.command = recipe.test.command.trim().to_owned();
        let folder = recipe
            .folder
            .as_deref()
            .map(|it| it.trim().trim_start_matches("./").trim_end_matches('/'));
        recipe.folder = folder.filter(|it| !["", "."].contains(it)).map(str::to_owned);
        let commands = recipe.install.iter_mut().chain(&mut recipe.build);
        for command in commands.chain([&mut recipe.test.command]) {
            *command = command.replace("\r\n", "\n");
        }
        recipe.check()?;
        Ok(recipe)
    }

    pub fn check(&self) -> Result<(), BadInput> {
        Layout::new(&self.paths)?;
        if self.test.command.is_empty() {
            refuse!("test.command is empty");
        }
        // A channel, a URL or an option would fetch something other than conda-forge's package.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.=<>!*,|+ ".contains(c);
        for package in &self.toolchain {
            let starts_with_name = package.starts_with(|c: char| c.is_alphanumeric() || c == '_');
            if !starts_with_name || !package.chars().all(is_plain) {
                refuse!("toolchain entry `{package}` is not a package such as `python=3.12`");
            }
        }
        for package in &self.system {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.=+:~".contains(c);
            if !package.starts_with(char::is_alphanumeric) || !package.chars().all(is_plain) {
                refuse!("system entry `{package}` is not a package such as `libxml2-dev`");
            }
        }
        for name in self.env.keys() {
            if !Self::is_variable_name(name) {
                refuse!("`{name}` under [env] is not the name of a variable");
            }
        }
        self.services.iter().try_for_each(|(kind, service)| service.check(*kind))?;
        if self.test.seconds == Some(0) {
            refuse!("test.seconds must be above 0; without it, the whole suite is run");
        }
        let Limits { seconds, memory_mb, processes, disk_mb, output_mb } = self.limits;
        if [seconds, memory_mb, processes, disk_mb, output_mb].contains(&0) {
            refuse!("every value under [limits] must be above 0");
        }
        Ok(())
    }

    /// Whether it can stand under `[env]`.
    pub fn is_variable_name(name: &str) -> bool {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    }

    /// A script with the services started first. A sandbox ends them with each of its scripts.
    pub fn with_services(&self, script: &str) -> String {
        match self.services.is_empty() {
            true => script.to_owned(),
            false => format!("{START_SERVICES}\n{script}"),
        }
    }

    /// What someone who works in the repository runs to test it.
    pub fn visible_test_command(&self) -> String {
        [&self.build[..], std::slice::from_ref(&self.test.command)].concat().join(" && ")
    }

    pub fn to_toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string_pretty(self)
    }
}

/// Compiles globs in which `*` stays within one folder. A folder's name stands for all inside it.
pub fn glob_set<S: AsRef<str>>(patterns: &[S]) -> Result<GlobSet, BadInput> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        let pattern = pattern.as_ref().trim().trim_start_matches("./").trim_end_matches('/');
        let pattern = if pattern == "." { "**" } else { pattern };
        let names_files = pattern.rsplit('/').next().is_some_and(|last| last.contains('*'));
        let inside = (!names_files).then(|| format!("{pattern}/**"));
        for pattern in [pattern].into_iter().chain(inside.as_deref()) {
            let glob = GlobBuilder::new(pattern).literal_separator(true).build();
            set.add(glob.map_err(|error| BadInput(error.to_string()))?);
        }
    }
    set.build().map_err(|error| BadInput(error.to_string()))
}

/// Tells source from tests by a recipe's [`Paths`].
#[derive(Clone)]
pub struct Layout {
    source: GlobSet,
    tests: GlobSet,
}

impl Layout {
    pub fn new(paths: &Paths) -> Result<Self, BadInput> {
        Ok(Self { source: glob_set(&paths.source)?, tests: glob_set(&paths.tests)? })
    }

    pub fn is_test(&self, path: &str) -> bool {
        self.tests.is_match(path)
    }

    pub fn is_source(&self, path: &str) -> bool {
        self.source.is_match(path) && !self.is_test(path)
    }
}
