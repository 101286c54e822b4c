//! Python: pytest's and unittest's tests, and examples in documentation.

mod classes;
mod decorators;
mod doctest;
mod fixtures;
mod modules;
mod plugins;
mod raises;
pub mod recorded;

use std::sync::LazyLock;

use swemill_harness::quote;
use swemill_syntax::{Language, Span};
use swemill_task::Script;
use swemill_task::path::folder_of;

use crate::code::{Code, indented};
use crate::dialect::{Check, Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing, paragraphs};
use crate::names::{FUNCTIONS, defined};
use crate::project::Project;
use crate::step::{Place, Source, Step};
use crate::walk::Walk;

const MARGIN: &str = "    ";

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::read(include_str!("../../languages/python.toml")));

pub struct Python;

/// A function or a class without its decorators.
fn undecorated(definition: &Code) -> Code {
    definition.field("definition").unwrap_or(definition.clone())
}

fn decorators(definition: &Code) -> Vec<Code> {
    let all = definition.children().into_iter().filter(|it| it.kind() == "decorator");
    all.filter_map(|it| it.children().pop()).collect()
}

/// The decorator whose name ends so.
fn decorator(definition: &Code, ending: &str) -> Option<Code> {
    decorators(definition).into_iter().find(|it| it.callee().unwrap_or(it.text()).ends_with(ending))
}

fn name_of(definition: &Code) -> String {
    undecorated(definition).text_of("name")
}

/// Whether a value, as Python has shown it, is code that gives that value again.
fn is_literal(like: &Code, shown: &str) -> bool {
    like.parse_expression(shown)
        .is_some_and(|it| it.descendants().all(|it| !it.is(&["identifier", "ellipsis"])))
}

/// The names that a `try`, an `if` or a `with` leaves behind.
pub fn defined_inside(statements: &[Code]) -> Vec<String> {
    let is_outer =
        |it: &Code| !it.ancestors().any(|it| it.is(FUNCTIONS) || it.kind() == "class_definition");
    let names = |code: Code| match code.kind() {
        "as_pattern_target" => vec![code.text()],
        "import_statement" | "import_from_statement" => {
            code.fields("name").iter().map(modules::bound_name).collect()
        }
        _ => defined(&code).names.iter().map(Code::text).collect(),
    };
    statements.iter().flat_map(Code::descendants).filter(is_outer).flat_map(names).collect()
}

/// The variables of a test become global ones.
fn at_top_level(statements: String) -> String {
    let python = Language::named("python").filter(|_| statements.contains("nonlocal "));
    let Some(file) = python.and_then(|it| Code::file(it, "", &statements)) else {
        return statements;
    };
    let is_of_test = |it: &Code| {
        it.kind() == "nonlocal_statement"
            && it.ancestors().filter(|it| it.is(FUNCTIONS)).count() == 1
    };
    let edit = |it: Code| (it.span(), it.raw().replacen("nonlocal", "global", 1));
    file.edited(file.span(), file.descendants().filter(is_of_test).map(edit).collect())
}

impl Dialect for Python {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>> {
        modules::add_framework(walk);
        if let Some(code) = walk.written.clone().or_else(|| doctest::as_statements(walk)) {
            let file = Code::file(Language::named("python")?, "", &code)?;
            if walk.written.is_none() {
                modules::add_globals(walk);
            }
            return Some(file.children());
        }
        // An inherited test runs with the fixtures and the members of another class than it is written in.
        let id = walk.test.id.as_str().split('[').next()?.to_owned();
        let mut names = Vec::from_iter(id.split("::"));
        let (path, name) = (names.remove(0), names.pop()?);
        // The name of a row can go on after that of its function.
        let name =
            walk.test.site.names.last().filter(|it| name.starts_with(*it)).map_or(name, |it| it);
        modules::add_conftests(walk, path);
        walk.steps.extend(modules::load(walk, path));
        let class = match names.is_empty() {
            true => classes::Class::default(),
            false => classes::Class::find(walk, &names)?,
        };
        let test = class.member(name).or_else(|| classes::definition(walk, name))?;
        if decorator(&test, "given").is_some() {
            return None;
        }
        class.add_members(walk);
        fixtures::add(walk, &class, &test)?;
        Some(undecorated(&test).body())
    }

    fn shape(&self, statement: &Code) -> Shape {
        match (statement.kind(), statement.field("body")) {
            ("with_statement", Some(body)) if statement.header(&body).contains("subTest(") => {
                Shape::Scope { function: None, body: body.statements() }
            }
            ("with_statement", Some(body)) => Shape::Opening(body, ""),
            ("try_statement", Some(body)) if statement.child("except_clause").is_none() => {
                Shape::Scope { function: None, body: body.statements() }
            }
            ("for_statement", Some(body)) => match statement.field("right") {
                Some(table) => Shape::Loop(Loop::over(table, statement.fields("left"), body, "")),
                None => Shape::Plain,
            },
            _ => common_shape(statement),
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        statement.kind().contains("import_").then(|| modules::imports(walk, statement))
    }

    fn moved(&self, _: &Walk<'_>, statement: &Code) -> Vec<(Span, String)> {
        let own_file =
            statement.descendants().filter(|it| it.raw() == "__file__" && !it.path().is_empty());
        let own_file = own_file.map(|it| (it.span(), format!("os.path.abspath({:?})", it.path())));
        own_file
            .chain(classes::without_self(statement))
            .chain(raises::without_wrapper(statement))
            .collect()
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        raises::check(statement).or_else(|| RULES.check(statement))
    }

    fn scripts(
        &self,
        project: &Project<'_>,
        draft: &Draft<'_>,
        mut listing: Listing,
    ) -> Vec<Script> {
        let mut statements = listing.statements(MARGIN);
        let is_awaited = |it: &Step| {
            let is_waiting = |text: &str| {
                text.contains("await ")
                    || text.starts_with("async with")
                    || text.starts_with("async for")
            };
            it.place != Place::Definition && !it.is_late() && is_waiting(&it.text)
        };
        if listing.0.iter().any(is_awaited) {
            statements = format!(
                "async def main():\n{}\n\n\nasyncio.run(main())",
                indented(&statements, MARGIN)
            );
            listing.0.push(Step::import("asyncio", "import asyncio", Source::Other));
        } else {
            statements = at_top_level(statements);
        }
        let imports = listing.0.iter().filter(|it| it.is_import());
        let is_beside = |it: &Step| modules::is_beside(project, &draft.test.site.path, it);
        let folder = folder_of(&draft.test.site.path).trim_end_matches('/');
        let variable = match imports.clone().any(is_beside) {
            true => format!("PYTHONPATH={}:$PYTHONPATH ", quote(folder)),
            false => String::new(),
        };
        let mut imports = listing.imports();
        let all = imports.clone();
        // `import a.b` binds `a` too, and `import a.b as c` does not.
        let binds_too = |line: &str, other: &str| {
            other.starts_with(&format!("{line}.")) && !other.contains(" as ")
        };
        imports.retain(|line| !all.iter().any(|it| binds_too(line, it)));
        let is_own = |line: &str| {
            listing.0.iter().any(|it| {
                it.is_import()
                    && it.source != Source::Other
                    && line.starts_with(it.around.as_ref().map_or(&it.text, |it| &it.0))
            })
        };
        imports.sort_by_cached_key(|it| {
            (
                !it.contains("__future__"),
                !it.contains("django.setup"),
                is_own(it),
                it.starts_with("from"),
                it.clone(),
            )
        });
        let path = format!("{}.py", project.free_name(|name| format!("{name}.py")));
        let code = paragraphs([imports.join("\n"), listing.definitions(), statements]);
        vec![Script { command: format!("{variable}python {path}"), path, code }]
    }
}
