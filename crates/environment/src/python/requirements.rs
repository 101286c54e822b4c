//! Gathers what a Python project says that its tests need.

use std::collections::{BTreeMap, BTreeSet};

use configparser::ini::Ini;
use swemill_task::Tree;
use toml::Value;

use super::automation;
use crate::manifest::{at, text, toml_file};

/// Tools that a list for developers holds and no test imports. A name stands for its plug-ins too.
const NOT_FOR_TESTS: &[&str] = &[
    "bandit",
    "black",
    "build",
    "bump2version",
    "bumpversion",
    "cibuildwheel",
    "codecov",
    "codespell",
    "coveralls",
    "flake8",
    "flit",
    "furo",
    "hatch",
    "ipdb",
    "ipython",
    "isort",
    "jupyter",
    "mkdocs",
    "mkdocstrings",
    "mypy",
    "myst",
    "nox",
    "pdm",
    "pip",
    "poetry",
    "pre-commit",
    "pylint",
    "pyright",
    "ruff",
    "sphinx",
    "sphinxcontrib",
    "towncrier",
    "tox",
    "twine",
    "ty",
    "types",
    "uv",
];
/// Options in a project's settings, and the plug-ins without which pytest refuses them.
const PLUG_INS: &[(&str, &str)] = &[
    ("--cov", "pytest-cov"),
    ("--numprocesses", "pytest-xdist"),
    ("-n auto", "pytest-xdist"),
    ("--timeout", "pytest-timeout"),
    ("--benchmark", "pytest-benchmark"),
    ("asyncio_mode", "pytest-asyncio"),
];

#[derive(Default)]
pub struct Needs {
    pub extras: BTreeSet<String>,
    /// Arguments for `pip install`.
    pub words: Vec<String>,
    /// pytest, and the plug-ins that the project's settings call for.
    pub runner: Vec<String>,
}

pub fn find(tree: &Tree, pyproject: &Value, is_package: bool) -> Needs {
    let is_for_tests = |name: &str| {
        name.split(|c: char| !c.is_alphabetic()).any(|it| it.starts_with("test") && it.len() <= 7)
    };
    let mut needs = named(tree, pyproject, &is_for_tests);
    needs.add_tox(tree, pyproject);
    let for_developers = named(tree, pyproject, &|name| {
        name.split(|c: char| !c.is_alphabetic()).any(|it| it.starts_with("dev"))
    });
    if needs.extras.is_empty() && needs.words.is_empty() {
        needs = for_developers;
        automation::requirements(tree).iter().for_each(|line| needs.add(tree, "", line, 0));
    } else if needs.has_pytest(pyproject) == Some(false)
        && for_developers.has_pytest(pyproject) == Some(true)
    {
        // The lists for tests only add to the one that has the runner.
        for_developers.words.iter().for_each(|line| needs.add(tree, "", line, 0));
        needs.extras.extend(for_developers.extras);
    }
    // A list that installs the project itself is the one that its developers use.
    let own_list = text(tree, "requirements.txt");
    if is_package && own_list.lines().any(|it| it.trim().starts_with("-e .")) {
        needs.add(tree, "", "-r requirements.txt", 0);
    }
    if !is_package && tree.contains("requirements.txt") {
        needs.words.extend(["-r".into(), "requirements.txt".into()]);
    }
    let settings = pytest_settings(tree);
    let plug_ins =
        PLUG_INS.iter().filter(|(option, _)| settings.contains(option)).map(|(_, name)| *name);
    needs.runner = ["pytest"].into_iter().chain(plug_ins).map(str::to_owned).collect();
    needs.words.retain(|word| !needs.runner.contains(word));
    needs
}

/// Those that tox sets for all its environments, and that have to do with the project itself.
pub fn tox_variables(tree: &Tree) -> BTreeMap<String, String> {
    let tox = ini(tree, "tox.ini");
    let lines = tox.get("testenv", "setenv").or(tox.get("testenv", "set_env")).unwrap_or_default();
    let variable = |line: &str| {
        let (name, value) = line.split_once('=')?;
        let (name, value) = (name.trim(), value.trim().replace("{toxinidir}", "/testbed"));
        let is_plain =
            !name.is_empty() && name.chars().all(|it| it.is_ascii_uppercase() || it == '_');
        let is_for_tools = ["COV", "LANG", "LC_", "PATH", "PIP_", "PYT", "UV_"]
            .iter()
            .any(|it| name.starts_with(it));
        (is_plain && !is_for_tools && !value.contains('{')).then(|| (name.to_owned(), value))
    };
    lines.lines().filter_map(variable).collect()
}

/// The text of every section that configures pytest.
pub fn pytest_settings(tree: &Tree) -> String {
    let mut settings = text(tree, "pytest.toml");
    for name in ["pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"] {
        let file = format!("\n{}", text(tree, name));
        let is_pytest = |section: &&str| {
            ["pytest]", "tool:pytest]", "tool.pytest"].iter().any(|it| section.starts_with(it))
        };
        settings.extend(file.split("\n[").filter(is_pytest));
    }
    settings
}

/// The extras, groups and files whose names `is_wanted` picks.
fn named(tree: &Tree, pyproject: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Needs {
    let mut needs = Needs::default();
    let table = |keys: &[&str]| at(pyproject, keys).and_then(Value::as_table).into_iter().flatten();
    for (name, list) in
        table(&["project", "optional-dependencies"]).filter(|(name, _)| is_wanted(name))
    {
        match strings(Some(list)).any(is_tool) {
            true => strings(Some(list)).for_each(|it| needs.add(tree, "", it, 0)),
            false => needs.extras.extend([name.clone()]),
        }
    }
    let in_setup_cfg = ini(tree, "setup.cfg").get_map_ref().get("options.extras_require").cloned();
    needs.extras.extend(
        in_setup_cfg.into_iter().flatten().map(|(name, _)| name).filter(|name| is_wanted(name)),
    );
    // setup.py is a program, so this is a guess. An extra that does not exist is only a warning.
    let setup = text(tree, "setup.py");
    let is_declared = |name: &&str| {
        ["\"", "'"].iter().any(|mark| setup.contains(&format!("{mark}{name}{mark}:")))
            || setup.contains(&format!("{name}=["))
    };
    let guesses = ["test", "tests", "testing", "dev"]
        .into_iter()
        .filter(|name| is_wanted(name) && setup.contains("extras_require"));
    needs.extras.extend(guesses.filter(is_declared).map(str::to_owned));
    if let Some(list) = setup
        .split_once("tests_require")
        .and_then(|it| it.1.trim_start_matches([' ', '=']).strip_prefix('['))
    {
        let list =
            list.split("],").next().unwrap_or_default().split("]\n").next().unwrap_or_default();
        list.split(['"', '\'']).skip(1).step_by(2).for_each(|it| needs.add(tree, "", it, 0));
    }

    for (name, _) in table(&["dependency-groups"]).filter(|(name, _)| is_wanted(name)) {
        needs.add_group(tree, pyproject, name, 0);
    }
    let poetry = table(&["tool", "poetry", "group"])
        .filter(|(name, _)| is_wanted(name))
        .filter_map(|it| it.1.get("dependencies"));
    let poetry = poetry
        .chain(at(pyproject, &["tool", "poetry", "dev-dependencies"]).filter(|_| is_wanted("dev")));
    poetry.filter_map(Value::as_table).flatten().for_each(|(name, _)| needs.add(tree, "", name, 0));
    let others = table(&["tool", "pdm", "dev-dependencies"])
        .filter(|(name, _)| is_wanted(name))
        .map(|it| it.1);
    let others = others.chain(
        table(&["tool", "hatch", "envs"])
            .filter(|it| is_wanted(it.0))
            .filter_map(|it| it.1.get("dependencies")),
    );
    let others = others
        .chain(at(pyproject, &["tool", "uv", "dev-dependencies"]).filter(|_| is_wanted("dev")));
    others.flat_map(|list| strings(Some(list))).for_each(|it| needs.add(tree, "", it, 0));

    let is_list = |path: &&str| {
        path.ends_with(".txt") && path.contains("requirements") && path.matches('/').count() <= 1
    };
    let lists: Vec<&str> = tree
        .paths()
        .filter(is_list)
        .filter(|path| is_wanted(path) && !path.starts_with("doc"))
        .collect();
    // Of `tests.txt` and `tests-min.txt`, the longer name is a variant that conflicts with the other.
    if let Some(path) = lists.into_iter().min_by_key(|path| path.len()) {
        needs.add(tree, "", &format!("-r {path}"), 0);
    }
    needs
}

impl Needs {
    /// `None` if only an extra that `pyproject` does not list could have it.
    fn has_pytest(&self, pyproject: &Value) -> Option<bool> {
        let list = |name: &String| at(pyproject, &["project", "optional-dependencies", name]);
        let of_extras = self.extras.iter().flat_map(|it| strings(list(it)));
        let mut all = self.words.iter().map(String::as_str).chain(of_extras);
        let has_it = all.any(|it| super::names::package_in(it) == "pytest");
        (has_it || self.extras.iter().all(|it| list(it).is_some())).then_some(has_it)
    }

    /// Adds one line of a list of requirements, which lies in `folder`.
    fn add(&mut self, tree: &Tree, folder: &str, line: &str, depth: usize) {
        let line =
            line.split(" #").next().unwrap_or_default().split(" --hash").next().unwrap_or_default();
        let line = line.trim().trim_end_matches('\\').trim();
        if let Some(file) =
            line.strip_prefix("--requirement").or(line.strip_prefix("-r")).filter(|_| depth < 4)
        {
            let file = file
                .trim_start_matches([' ', '='])
                .trim_start_matches("{toxinidir}/")
                .trim_start_matches("./");
            let path =
                file.strip_prefix("../").map_or_else(|| format!("{folder}{file}"), str::to_owned);
            let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            text(tree, &path).lines().for_each(|line| self.add(tree, folder, line, depth + 1));
        } else if let Some(extras) = line.trim_start_matches("-e ").strip_prefix(".[") {
            self.extras
                .extend(extras.trim_end_matches(']').split(',').map(|it| it.trim().to_owned()));
        } else if line.starts_with(char::is_alphanumeric)
            && !is_tool(line)
            && !self.words.iter().any(|it| it == line)
        {
            self.words.push(line.to_owned());
        }
    }

    fn add_group(&mut self, tree: &Tree, pyproject: &Value, name: &str, depth: usize) {
        for entry in at(pyproject, &["dependency-groups", name])
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
        {
            match (entry.as_str(), entry.get("include-group").and_then(Value::as_str)) {
                (Some(line), _) => self.add(tree, "", line, 0),
                (_, Some(inner)) if depth < 4 => self.add_group(tree, pyproject, inner, depth + 1),
                _ => {}
            }
        }
    }

    fn add_tox(&mut self, tree: &Tree, pyproject: &Value) {
        let (tox, tox_toml) = (ini(tree, "tox.ini"), toml_file(tree, "tox.toml"));
        let entries = |key: &str| -> Vec<String> {
            let in_ini = tox.get("testenv", key).unwrap_or_default();
            let in_toml = at(pyproject, &["tool", "tox", "env_run_base", key])
                .or(at(&tox_toml, &["env_run_base", key]));
            // An entry with a condition or a substitution belongs to some environments only.
            let is_plain = |line: &&str| {
                !line.contains(": ") && !line.replace("{toxinidir}", "").contains('{')
            };
            in_ini.lines().chain(strings(in_toml)).filter(is_plain).map(str::to_owned).collect()
        };
        let names = |key| {
            entries(key)
                .join(",")
                .split(',')
                .map(|it| it.trim().to_owned())
                .filter(|it| !it.is_empty())
                .collect::<Vec<_>>()
        };
        entries("deps").iter().for_each(|line| self.add(tree, "", line, 0));
        names("dependency_groups").iter().for_each(|name| self.add_group(tree, pyproject, name, 0));
        self.extras.extend(names("extras"));
    }
}

fn is_tool(requirement: &str) -> bool {
    let name = requirement.to_lowercase().replace('_', "-");
    NOT_FOR_TESTS.iter().any(|tool| {
        name.strip_prefix(tool).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
    })
}

fn strings(list: Option<&Value>) -> impl Iterator<Item = &str> {
    list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

fn ini(tree: &Tree, path: &str) -> Ini {
    let mut ini = Ini::new();
    ini.set_multiline(true);
    // A semicolon starts a requirement's marker.
    ini.set_inline_comment_symbols(Some(&['#']));
    let _ = ini.read(text(tree, path));
    ini
}
