//! Reads the files of tests as steps, and points imports at public names.

use std::sync::LazyLock;

use regex::Regex;
use swemill_syntax::lines;
use swemill_task::path::folder_of;

use super::{decorator, name_of, plugins, undecorated};
use crate::code::Code;
use crate::names::defined;
use crate::pattern::regex;
use crate::project::{Project, folders_above};
use crate::step::{Need, Place, Source, Step};
use crate::walk::Walk;

static SETTINGS: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"DJANGO_SETTINGS_MODULE\s*=\s*['"]?([\w.]+)"#));
static FIXTURE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^@(?:\w+\.)?fixture\b"));

/// Files that import each other more than once would double their steps at each level.
const MOST_STEPS: usize = 3000;
const FOR_TESTS: [&str; 4] = ["pytest", "_pytest", "hypothesis", "unittest"];

/// The name that one entry of an import brings.
pub fn bound_name(entry: &Code) -> String {
    entry.field("alias").map_or_else(
        || entry.raw().split('.').next().unwrap_or_default().to_owned(),
        |it| it.text(),
    )
}

/// The dotted name of the module at `path`.
fn module_at(project: &Project<'_>, path: &str) -> String {
    let is_package =
        |folder: &&str| !folder.is_empty() && project.has(&format!("{folder}__init__.py"));
    let root = folders_above(path).find(|it| !is_package(it)).unwrap_or_default();
    path[root.len()..].trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".")
}

/// The file that an import of `module` in the file at `from` finds.
fn file_of(project: &Project<'_>, from: &str, module: &str) -> Option<String> {
    let name = module.trim_start_matches('.').replace('.', "/");
    let roots = match module.len() - name.len() {
        0 => Vec::from_iter(["", "src/", "lib/"].into_iter().chain(folders_above(from))),
        dots => Vec::from_iter(folders_above(from).nth(dots - 1)),
    };
    let files = |root: &str| {
        [format!("{root}{name}.py"), format!("{root}{name}/__init__.py").replace("//", "/")]
    };
    roots.into_iter().flat_map(files).find(|it| project.has(it))
}

/// Whether only the test's own folder has the module of an import.
pub fn is_beside(project: &Project<'_>, test: &str, import: &Step) -> bool {
    let line = import.around.as_ref().map_or(&import.text, |it| &it.0);
    let module = line.split(' ').nth(1).unwrap_or_default();
    file_of(project, "", module).is_none()
        && file_of(project, test, module).is_some_and(|it| it.starts_with(folder_of(test)))
}

/// The shortest way to a name of `module`: a package above it can offer the name too.
fn public_module<'m>(project: &Project<'_>, from: &str, module: &'m str, name: &str) -> &'m str {
    let offers = |package: &&str| {
        let file = file_of(project, from, package).and_then(|it| project.code(&it));
        let imports =
            file.iter().flat_map(Code::children).filter(|it| it.kind() == "import_from_statement");
        let below = module[package.len() + 1..].split('.').next().unwrap_or_default();
        let mut imports =
            imports.filter(|it| it.text_of("module_name").split('.').any(|it| it == below));
        imports.any(|it| {
            it.child("wildcard_import").is_some() && !name.starts_with('_')
                || it.fields("name").iter().any(|it| bound_name(it) == name)
        })
    };
    module.match_indices('.').map(|(dot, _)| &module[..dot]).find(offers).unwrap_or(module)
}

fn source_of(project: &Project<'_>, from: &str, module: &str, name: &str) -> Source {
    let is_private =
        module.split('.').chain([name]).any(|it| it.starts_with('_') && !it.ends_with("__"));
    match file_of(project, from, module) {
        Some(path) if project.layout.is_test(&path) => Source::Tests,
        Some(_) if is_private => Source::Internal,
        Some(_) => Source::Library,
        None if FOR_TESTS.contains(&module.split('.').next().unwrap_or_default()) => Source::Tests,
        None => Source::Other,
    }
}

fn from_import(project: &Project<'_>, from: &str, module: &str, entry: &str, bound: &str) -> Step {
    let name = entry.split(' ').next().unwrap_or_default();
    let is_hidden = module.contains("._") || project.layout.is_source(from);
    let module = if is_hidden { public_module(project, from, module, name) } else { module };
    Step::import(bound, entry, source_of(project, from, module, name))
        .within(&format!("from {module} import "), "")
}

/// A package, and each of its modules that has to be imported by itself before it can be named.
fn plain_import(project: &Project<'_>, from: &str, entry: &Code) -> Vec<Step> {
    let step = |module: &str, text: &str| {
        Step::import(
            &bound_name(entry),
            &format!("import {text}"),
            source_of(project, from, module, ""),
        )
    };
    if let Some(module) = entry.field("name") {
        return vec![step(module.raw(), entry.raw())];
    }
    let package = bound_name(entry);
    let folder = file_of(project, from, &package)
        .and_then(|it| Some(it.strip_suffix("__init__.py")?.to_owned()));
    let files = folder.iter().flat_map(|folder| {
        project.files_in(folder).into_iter().filter_map(|it| it[folder.len()..].strip_suffix(".py"))
    });
    let private = files
        .filter(|it| it.starts_with('_') && !it.ends_with("__"))
        .map(|it| format!("{package}.{it}"));
    let part = |module: String| {
        let goes_with = Vec::from_iter(module.rsplit_once('.').map(|it| it.1.to_owned()));
        Step { goes_with, defines: Vec::new(), ..step(&module, &module) }
    };
    [step(&package, &package)].into_iter().chain(private.chain([entry.text()]).map(part)).collect()
}

pub fn imports(walk: &Walk<'_>, statement: &Code) -> Vec<Step> {
    let project = walk.project;
    let from = if statement.path().is_empty() { &walk.test.site.path } else { statement.path() };
    let entries = statement.fields("name");
    if statement.kind() == "import_statement" {
        return entries.iter().flat_map(|it| plain_import(project, from, it)).collect();
    } else if statement.kind() == "future_import_statement" {
        return vec![Step {
            need: Need::Unlikely,
            ..Step::import("", &statement.text(), Source::Other)
        }];
    }
    let written = statement.text_of("module_name");
    let file = file_of(project, from, &written);
    let module = file
        .as_ref()
        .filter(|_| written.starts_with('.'))
        .map_or(written, |it| module_at(project, it));
    // What the tests share is written out, since a user does not have it.
    let mut steps = match &file {
        Some(path) if project.layout.is_test(path) => load(walk, path),
        Some(path) if has_fixtures(project, path) => load_fixtures(walk, path),
        _ => Vec::new(),
    };
    if statement.child("wildcard_import").is_some() && steps.is_empty() {
        let step = Step::import(
            "",
            &format!("from {module} import *"),
            source_of(project, from, &module, ""),
        );
        return vec![Step { need: Need::Likely, ..step }];
    }
    let is_written = |it: &Code| {
        it.field("alias").is_none() && steps.iter().any(|step| step.defines.contains(&it.text()))
    };
    let own = Vec::from_iter(entries.iter().filter(|it| !is_written(it)));
    steps.extend(
        own.into_iter().map(|it| from_import(project, from, &module, &it.text(), &bound_name(it))),
    );
    steps
}

/// Tests and fixtures have no text, since only their parts are ever written out.
pub fn load(walk: &Walk<'_>, path: &str) -> Vec<Step> {
    walk.project.steps(path.to_owned(), || {
        let mut own = Walk::new(walk.project, walk.dialect, walk.test, walk.choice);
        for statement in walk.project.code(path).iter().flat_map(Code::children) {
            let (name, definition) = (name_of(&statement), undecorated(&statement));
            let is_test = name.starts_with("test")
                || definition.kind() == "class_definition"
                    && (definition.text_of("superclasses").contains("Test")
                        || definition.body().iter().any(|it| name_of(it).starts_with("test")));
            if is_test && definition.kind().ends_with("_definition")
                || decorator(&statement, "fixture").is_some()
            {
                let step = if is_test { Step::of_runner(&name) } else { Step::default() };
                own.steps.push(Step { origin: Some(statement), ..step });
            } else if !statement.raw().starts_with("if __name__") {
                own.earlier(&statement);
            }
        }
        own.as_definitions(0);
        own.steps.split_off(own.steps.len().saturating_sub(MOST_STEPS))
    })
}

fn has_fixtures(project: &Project<'_>, path: &str) -> bool {
    FIXTURE.is_match(&project.text(path))
}

/// The fixtures of a source file. Its other names are imported, since a user has them.
fn load_fixtures(walk: &Walk<'_>, path: &str) -> Vec<Step> {
    let project = walk.project;
    project.steps(path.to_owned(), || {
        let module = module_at(project, path);
        let steps = |statement: Code| match decorator(&statement, "fixture") {
            Some(_) => vec![Step { origin: Some(statement), ..Step::default() }],
            None => globals_of(walk, path, &module, &statement),
        };
        let mut all =
            Vec::from_iter(project.code(path).iter().flat_map(Code::children).flat_map(steps));
        all.split_off(all.len().saturating_sub(MOST_STEPS))
    })
}

/// The project's own plug-ins come first, and then each `conftest.py` from the top, as in pytest.
pub fn add_conftests(walk: &mut Walk<'_>, test: &str) {
    let project = walk.project;
    let folders = Vec::from_iter(folders_above(test)).into_iter().rev();
    let conftests = Vec::from_iter(folders.map(|it| format!("{it}conftest.py")));
    let files = conftests.iter().map(String::as_str).chain([test]);
    for module in plugins::named(project, files) {
        walk.steps.extend(match file_of(project, test, &module) {
            Some(path) if project.layout.is_test(&path) => load(walk, &path),
            Some(path) => load_fixtures(walk, &path),
            None => Vec::new(),
        });
    }
    for path in &conftests {
        walk.steps.extend(load(walk, path));
    }
}

/// The imports that give an example the names which a statement of a source file binds.
fn globals_of(walk: &Walk<'_>, path: &str, module: &str, statement: &Code) -> Vec<Step> {
    let names = defined(statement).names;
    let mut steps = Vec::from_iter(
        names.iter().map(|it| from_import(walk.project, path, module, it.raw(), it.raw())),
    );
    if statement.kind().starts_with("import_")
        && lines::words(statement.raw().as_bytes()).count() > 1
    {
        steps.extend(imports(walk, statement));
    }
    steps
}

/// An example in documentation has the names of its module.
pub fn add_globals(walk: &mut Walk<'_>) {
    let (project, path) = (walk.project, &walk.test.site.path);
    let module = module_at(project, path);
    for statement in project.code(path).iter().flat_map(Code::children) {
        walk.steps.extend(globals_of(walk, path, &module, &statement));
    }
}

/// What pytest's plug-in for Django does before any test: it loads the settings, and makes a database.
pub fn add_framework(walk: &mut Walk<'_>) {
    let project = walk.project;
    let told = ["pytest.ini", "tox.ini", "setup.cfg", "pyproject.toml"]
        .map(|it| project.text(it))
        .concat();
    let named = SETTINGS.captures(&told).map(|it| it[1].to_owned());
    let Some(module) = project.recipe.env.get("DJANGO_SETTINGS_MODULE").cloned().or(named) else {
        return;
    };
    let Some(like) = project.code(&walk.test.site.path) else { return };
    let setup = format!(
        "import os, django\nos.environ[\"DJANGO_SETTINGS_MODULE\"] = {module:?}\ndjango.setup()"
    );
    walk.steps.push(Step { need: Need::Always, ..Step::import("", &setup, Source::Other) });
    walk.steps.push(Step::import("connection", "from django.db import connection", Source::Other));
    let database = Step::of_text(&like, "connection.creation.create_test_db(verbosity=0)");
    walk.steps.push(Step { need: Need::Likely, place: Place::Definition, ..database });
}
