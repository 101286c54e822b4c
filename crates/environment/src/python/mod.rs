//! Python projects, installed by uv into a virtual environment and tested by pytest.

mod automation;
mod layout;
mod names;
mod optional;
mod requirements;

use anyhow::Result;
use pep440_rs::{Version, VersionSpecifiers};
use regex::Regex;
use swemill_harness::{Shell, quote};
use swemill_task::{Layout, Recipe, TestCommand, Tree};

pub use self::optional::with_optional;
use crate::ci;
use crate::ecosystem::{Ecosystem, Installed};
use crate::manifest::{at, text, toml_file};

pub struct Python;

const DJANGO: &str = "DJANGO_SETTINGS_MODULE";
/// Minor versions, in the order in which one is picked.
const VERSIONS: [u64; 8] = [12, 13, 11, 14, 10, 9, 8, 15];

impl Ecosystem for Python {
    fn languages(&self) -> Vec<&str> {
        vec!["python"]
    }

    fn detect(&self, tree: &Tree) -> Result<Vec<Recipe>> {
        let pyproject = toml_file(tree, "pyproject.toml");
        let is_package = is_package(tree);
        let found =
            layout::find(tree, at(&pyproject, &["project", "name"]).and_then(|it| it.as_str()));
        if found.paths.source.is_empty()
            || !is_package
                && ["Cargo.toml", "go.mod", "pom.xml", "CMakeLists.txt"]
                    .iter()
                    .any(|it| tree.contains(it))
        {
            return Ok(Vec::new());
        }
        let mut toolchain =
            vec![format!("python=3.{}", version(tree, &pyproject)?), "uv=0.12".into()];
        let layout = Layout::new(&found.paths)?;
        if tree.paths().any(|path| {
            layout.is_source(path) && [".c", ".cpp", ".pyx"].iter().any(|it| path.ends_with(it))
        }) {
            toolchain.extend(["gcc".into(), "gxx".into()]);
        }
        let mut command = "python -m pytest".to_owned();
        if !found.unusual_tests.is_empty()
            && !requirements::pytest_settings(tree).contains("python_files")
        {
            command += &format!(
                " -o {}",
                quote(&format!(
                    "python_files=test_*.py *_test.py {}",
                    found.unusual_tests.join(" ")
                ))
            );
        }
        command.extend(found.programs.iter().map(|it| format!(" --ignore={it}")));
        command += &automation::pytest_options(tree);
        let (settings, variables) = (django_settings(tree), requirements::tox_variables(tree));
        let recipe = |project: Option<String>, needs: &[String]| {
            let words =
                project.iter().flat_map(|it| ["-e", it]).chain(needs.iter().map(String::as_str));
            let install =
                format!("uv pip install {}", words.map(quote).collect::<Vec<_>>().join(" "));
            // Unlike PYTHONPATH, this comes after the standard library, which the source must not shadow.
            let import_path = project.is_none().then(|| {
                format!(r"printf '%s\n' {} >$(ls -d $VIRTUAL_ENV/lib/python3*/site-packages)/testbed.pth", found.import_path)
            });
            Recipe {
                language: "python".into(),
                toolchain: toolchain.clone(),
                install: [install].into_iter().chain(import_path).collect(),
                env: variables
                    .clone()
                    .into_iter()
                    .chain(settings.clone().map(|it| (DJANGO.to_owned(), it)))
                    .collect(),
                test: TestCommand::new("pytest", &command),
                paths: found.paths.clone(),
                ..Recipe::default()
            }
        };
        let mut needs = requirements::find(tree, &pyproject, is_package);
        let uses_django =
            settings.is_some() || variables.contains_key(DJANGO) || command.contains(" --ds=");
        needs.runner.extend(uses_django.then(|| "pytest-django".to_owned()));
        let extras = if needs.extras.is_empty() {
            String::new()
        } else {
            format!("[{}]", Vec::from_iter(needs.extras).join(","))
        };
        let mut recipes = vec![
            recipe(
                is_package.then(|| format!(".{extras}")),
                &[&needs.words[..], &needs.runner].concat(),
            ),
            recipe(is_package.then(|| ".".to_owned()), &needs.runner),
        ];
        // The lists of a project's several test environments can contradict each other.
        let unpinned = needs.words.iter().map(|it| match it.contains([';', '@']) {
            true => it.clone(),
            false => it.split(['=', '<', '>', '~', '!', ' ']).next().unwrap_or_default().to_owned(),
        });
        let unpinned = Vec::from_iter(
            unpinned.filter(|it| !needs.runner.contains(it)).chain(needs.runner.clone()),
        );
        recipes.insert(1, recipe(is_package.then(|| format!(".{extras}")), &unpinned));
        if ["uv.lock", "poetry.lock", "pdm.lock"].iter().any(|it| tree.contains(it)) {
            let mut locked = recipes[0].clone();
            // The script before the commands writes the second file.
            locked.install[0] += " -c /swemill/lock -c /tmp/locked.txt";
            recipes.insert(0, locked);
        }
        // An application has a manifest, and yet is nothing that can be installed.
        let declared = at(&pyproject, &["project", "dependencies"]).and_then(|it| it.as_array());
        let declared = declared.into_iter().flatten().filter_map(|it| it.as_str());
        let poetry =
            at(&pyproject, &["tool", "poetry", "dependencies"]).and_then(|it| it.as_table());
        let poetry = poetry
            .into_iter()
            .flat_map(|it| it.keys())
            .map(String::as_str)
            .filter(|it| *it != "python");
        let declared: Vec<_> = declared.chain(poetry).map(str::to_owned).collect();
        recipes.extend(
            is_package
                .then(|| recipe(None, &[&declared[..], &needs.words, &needs.runner].concat())),
        );
        recipes.dedup();
        Ok(recipes)
    }

    fn license(&self, tree: &Tree) -> Option<String> {
        let pyproject = toml_file(tree, "pyproject.toml");
        let places = [
            &["project", "license"][..],
            &["project", "license", "text"],
            &["tool", "poetry", "license"],
        ];
        let declared =
            places.iter().find_map(|keys| at(&pyproject, keys)?.as_str()).map(str::to_owned);
        let field = Regex::new(
            r#"(?mi)^\s*license(?:-expression)?\s*[:=]\s*['"]?(\w[\w .+-]*)['"]?,?\s*$"#,
        )
        .ok()?;
        let in_file = |name: &&str| Some(field.captures(&text(tree, name))?[1].trim().to_owned());
        declared
            .or_else(|| ["PKG-INFO", "setup.cfg", "setup.py"].iter().find_map(in_file))
            .filter(|it| it.len() <= 80)
    }

    fn variables(&self, installing: bool) -> Vec<(&str, &str)> {
        let always = [
            ("VIRTUAL_ENV", "/opt/swemill/env"),
            ("UV_PROJECT_ENVIRONMENT", "/opt/swemill/env"),
            ("PYTHONHASHSEED", "0"),
        ];
        let install = [
            ("UV_CACHE_DIR", "/var/cache/uv"),
            ("UV_LINK_MODE", "copy"),
            ("UV_PYTHON_DOWNLOADS", "never"),
            ("UV_COMPILE_BYTECODE", "1"),
            ("PYC_INVALIDATION_MODE", "CHECKED_HASH"),
            ("UV_CONSTRAINT", "/swemill/lock"),
            ("PIP_CONSTRAINT", "/swemill/lock"),
            ("PIP_NO_CACHE_DIR", "1"),
        ];
        always.into_iter().chain(install.into_iter().filter(|_| installing)).collect()
    }

    fn before_install(&self) -> &str {
        include_str!("../../scripts/python_before.sh")
    }

    fn after_install(&self, shell: &mut dyn Shell) -> Result<Result<Installed, Vec<u8>>> {
        shell.provide("installed.py", include_bytes!("../../scripts/python_installed.py"))?;
        let step = shell.run("python -I -B /swemill/installed.py")?;
        Ok(serde_json::from_slice(&step.report).map_err(|_| step.output()))
    }

    fn clock_probe(&self) -> &'static str {
        include_str!("../../scripts/python_probe.sh")
    }

    /// pytest takes longer to rewrite a suite's assertions than Python takes to compile its source.
    fn is_product(&self, path: &str, layout: &Layout) -> bool {
        let original = || {
            let (folder, name) = path.strip_prefix("testbed/")?.rsplit_once("__pycache__/")?;
            Some(format!("{folder}{}.py", name.split_once(".cpython-")?.0))
        };
        path.contains("-pytest-") && original().is_some_and(|path| layout.is_test(&path))
    }

    fn products_hold_answer(&self) -> bool {
        false
    }
}

pub fn is_package(tree: &Tree) -> bool {
    let pyproject = toml_file(tree, "pyproject.toml");
    tree.contains("setup.py")
        || ["project", "build-system"].iter().any(|key| pyproject.get(key).is_some())
        || at(&pyproject, &["tool", "poetry"]).is_some()
}

/// The module of settings that a Django project's own scripts name, unless pytest is told of one.
fn django_settings(tree: &Tree) -> Option<String> {
    let setting =
        Regex::new(&format!(r#"{DJANGO}['"\]]*\s*[,=:]\s*['"]?([A-Za-z_][\w.]*)"#)).ok()?;
    let files = ["manage.py", "runtests.py", "tests/manage.py", "tox.ini", "Makefile"];
    let found =
        files.iter().find_map(|it| Some(setting.captures(&text(tree, it))?[1].to_owned()))?;
    let stem = found.replace('.', "/");
    let exists =
        [format!("{stem}.py"), format!("{stem}/__init__.py")].iter().any(|it| tree.contains(it));
    (exists && !requirements::pytest_settings(tree).contains(DJANGO)).then_some(found)
}

fn version(tree: &Tree, pyproject: &toml::Value) -> Result<u64> {
    let field = Regex::new(r#"python_requires\s*=\s*['"]?([<>=!~][<>=!~\d.*, ]*)"#)?;
    let declared = at(pyproject, &["project", "requires-python"])
        .and_then(|it| it.as_str())
        .map(str::to_owned);
    let in_file = |name: &&str| {
        Some(field.captures(&text(tree, name))?[1].trim_end_matches([',', ' ']).to_owned())
    };
    let range = declared.or_else(|| ["setup.cfg", "setup.py"].iter().find_map(in_file));
    let range = range.and_then(|range| range.parse::<VersionSpecifiers>().ok());
    let fits = |minor: &u64| {
        range.as_ref().is_none_or(|range| range.contains(&Version::new([3, *minor, 99])))
    };
    let pinned = Regex::new(r"\b3\.(\d+)")?;
    let pinned = pinned.captures(&text(tree, ".python-version")).and_then(|it| it[1].parse().ok());
    let newest_tested = ci::versions(tree, "python", r"\b3\.(\d+)").into_iter().max();
    let tested =
        VERSIONS.into_iter().filter(|it| newest_tested.is_some_and(|newest| *it <= newest.into()));
    let mut preferred =
        pinned.into_iter().filter(|it| VERSIONS.contains(it)).chain(tested).chain(VERSIONS);
    Ok(preferred.find(fits).unwrap_or(VERSIONS[0]))
}

#[cfg(test)]
mod tests;
