//! Reads the package that a test is in: the names of its source, and what its tests share.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use swemill_syntax::lines;
use swemill_task::path::folder_of;

use crate::code::Code;
use crate::names::defined;
use crate::pattern::regex;
use crate::project::Project;
use crate::step::{Source, Step};
use crate::walk::Walk;

static DEFINED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(?:(?:func|var|type|const) |\t)(\w+)(?: +=|\(|\[| \S)"));
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^package (\w+)"));
static MODULE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?m)^module "?([^\s"]+)"#));

pub fn package_of(project: &Project<'_>, path: &str) -> String {
    PACKAGE.captures(&project.text(path)).map(|it| it[1].to_owned()).unwrap_or_default()
}

/// The folder of the module that a file is in, and that module's name.
pub fn module_of<'p>(project: &Project<'_>, path: &'p str) -> Option<(&'p str, String)> {
    let root = project.folder_with(path, "go.mod")?;
    Some((root, MODULE.captures(&project.text(&format!("{root}go.mod")))?[1].to_owned()))
}

/// The names that a package's source defines. Outside the package, those in lower case cannot be had.
pub fn package_names(project: &Project<'_>, test: &str, is_outside: bool) -> Vec<Step> {
    project.steps(format!("{} source {is_outside}", folder_of(test)), || {
        let mut steps = Vec::new();
        for path in project
            .files_in(folder_of(test))
            .into_iter()
            .filter(|it| it.ends_with(".go") && !it.ends_with("_test.go"))
        {
            let statements = project.code(path).map(|it| it.children()).unwrap_or_default();
            for name in statements
                .iter()
                .filter(|it| it.kind() != "method_declaration")
                .flat_map(|it| defined(it).names)
            {
                let source = match name.raw().starts_with(char::is_uppercase) {
                    true => Source::Library,
                    false if is_outside => Source::Runner,
                    false => Source::Internal,
                };
                steps.push(Step::import(name.raw(), "", source));
            }
        }
        steps
    })
}

fn load(walk: &Walk<'_>, path: &str) -> Vec<Step> {
    let project = walk.project;
    project.steps(format!("{path} {}", walk.is_script()), || {
        let mut own = Walk::new(project, walk.dialect, walk.test, walk.choice);
        let visible = project.text_in(&project.trees.start, path);
        for statement in project.code(path).iter().flat_map(Code::children) {
            let name = statement.text_of("name");
            if ["Test", "Benchmark", "Example", "Fuzz"].iter().any(|it| name.starts_with(it))
                || ["init", "main"].contains(&&*name)
                || statement.kind() == "package_clause"
            {
                continue;
            }
            let first = own.steps.len();
            own.earlier(&statement);
            for step in own.steps[first..].iter_mut().filter(|it| !it.is_import()) {
                // A method comes with its type, unless it is there to run checks.
                if let Some(receiver) = statement.field("receiver") {
                    let owner = receiver
                        .descendants()
                        .find(|it| it.kind() == "type_identifier")
                        .map(|it| it.text());
                    let checks = statement.text_of("parameters").contains("testing.");
                    step.goes_with.extend(if checks { Some(name.clone()) } else { owner });
                    step.defines.clear();
                }
                // A test is compiled with the other tests of its package.
                if !walk.is_script() && visible.contains(statement.raw()) {
                    *step = Step {
                        defines: step.defines.clone(),
                        value: step.value.clone(),
                        origin: step.origin.clone(),
                        ..Step::default()
                    };
                }
            }
        }
        own.as_definitions(0);
        own.steps
    })
}

/// The test's file, after those of its package's tests that may define something for it.
fn files_for(project: &Project<'_>, test: &str) -> Vec<String> {
    let mut files = vec![test.to_owned()];
    let package = package_of(project, test);
    let is_sibling = |it: &&str| it.ends_with("_test.go") && package_of(project, it) == package;
    let siblings = Vec::from_iter(project.files_in(folder_of(test)).into_iter().filter(is_sibling));
    for _ in 0..2 {
        let text = String::from_iter(files.iter().map(|it| project.text(it)));
        let words = BTreeSet::from_iter(lines::words(text.as_bytes()));
        let defines = |path: &&&str| {
            DEFINED.captures_iter(&project.text(path)).any(|it| {
                it[1].len() > 3
                    && words.contains(it[1].as_bytes())
                    && (!it[0].starts_with('\t') || it[0].ends_with('='))
            })
        };
        let more = Vec::from_iter(
            siblings.iter().filter(|it| !files.iter().any(|file| file == *it)).filter(defines),
        );
        files.splice(0..0, more.into_iter().map(|it| (*it).to_owned()));
    }
    files
}

/// All that a test can use of its package's tests.
pub fn shared_steps(walk: &Walk<'_>) -> Vec<Step> {
    let (project, test) = (walk.project, &walk.test.site.path);
    let steps = || files_for(project, test).iter().flat_map(|it| load(walk, it)).collect();
    project.steps(format!("{test} with others {}", walk.is_script()), steps)
}
