//! Gives a test's parameters their values: those of its case, and what its fixtures make.

use std::collections::BTreeSet;

use super::classes::Class;
use super::decorators::{as_context, mocks, rows};
use super::{decorator, decorators, is_literal, name_of, undecorated};
use crate::bindings::{Binding, Value};
use crate::code::Code;
use crate::names::{FUNCTIONS, targets};
use crate::step::{Need, Step};
use crate::walk::{Walk, parameters};

/// How long a chain of fixtures is followed.
const DEPTH: usize = 12;

struct Fixtures {
    /// Those that take the place of others come last.
    all: Vec<(String, Code)>,
    done: BTreeSet<String>,
    /// The values of the test's case.
    given: Vec<(String, String)>,
}

pub fn add(walk: &mut Walk<'_>, class: &Class, test: &Code) -> Option<()> {
    let definitions = walk.steps.iter().filter_map(|it| it.origin.clone()).chain(class.members());
    let named = |definition: Code| {
        let name =
            decorator(&definition, "fixture")?.keyword("name").map(|it| it.content().to_owned());
        Some((name.unwrap_or(name_of(&definition)), definition))
    };
    let marks = Vec::from_iter([test].into_iter().chain(&class.0).flat_map(decorators));
    let mut fixtures = Fixtures {
        all: definitions.filter_map(named).collect(),
        done: BTreeSet::new(),
        given: Vec::new(),
    };
    let is_called = |mark: &Code, name: &str| mark.callee().is_some_and(|it| it.ends_with(name));
    for mark in marks.iter().filter(|it| is_called(it, "parametrize")) {
        fixtures.given.extend(case(walk, mark)?);
    }
    let mut own = inputs(test);
    let mocks = mocks(&marks, &mut own);
    fixtures.given.extend(
        marks
            .iter()
            .find_map(rows)
            .and_then(|table| Some(own.clone().into_iter().zip(row(walk, &table, "", own.len())?)))
            .into_iter()
            .flatten(),
    );
    let is_automatic = |it: &&(String, Code)| {
        decorator(&it.1, "fixture").and_then(|it| it.keyword("autouse")).is_some()
    };
    let automatic = Vec::from_iter(fixtures.all.iter().filter(is_automatic).map(|it| it.0.clone()));
    let used = marks.iter().filter(|it| is_called(it, "usefixtures")).flat_map(Code::arguments);
    for name in
        automatic.into_iter().chain(used.map(|it| it.content().to_owned())).chain(own.clone())
    {
        fixtures.provide(walk, &name, usize::MAX, 0);
    }
    let body = undecorated(test).field("body")?;
    for name in own.iter().filter(|it| !fixtures.is_indirect(it)) {
        fixtures.value(walk, name).inspect(|it| walk.bind(name, it.clone().into(), &body));
    }
    walk.steps.extend(mocks);
    for (mark, head) in marks.iter().filter_map(|it| Some((it, as_context(it)?))) {
        walk.open_with(mark, &head, "", Vec::new(), Need::Likely);
    }
    Some(())
}

fn inputs(definition: &Code) -> Vec<String> {
    let own =
        parameters(&undecorated(definition)).into_iter().filter(|it| it.field("value").is_none());
    own.flat_map(|it| targets(&it))
        .map(|it| it.text())
        .filter(|it| it != "self" && it != "cls")
        .collect()
}

fn shown(walk: &Walk<'_>, name: &str) -> Option<String> {
    walk.test.failure.parameters.iter().find(|it| it.0 == name).map(|it| it.1.clone())
}

/// The row of `table` whose values pytest has shown as `told`.
fn row(walk: &mut Walk<'_>, table: &Code, told: &str, width: usize) -> Option<Vec<String>> {
    let rows = Vec::from_iter(walk.rows(table)?.into_iter().map(|it| it.1.text));
    let id = walk.test.id.as_str().split_once('[').map_or("", |it| it.1);
    let row =
        table.parse_expression(&rows[walk.guess_row(table, &rows, &format!("{told}\n{id}"))?])?;
    let values = match row.callee().is_some_and(|it| it.ends_with("param")) {
        true => row
            .arguments()
            .iter()
            .filter(|it| it.kind() != "keyword_argument")
            .map(Code::text)
            .collect(),
        false if width == 1 => vec![row.text()],
        false => Vec::from_iter(walk.parts_of(table, &row.text())?.into_iter().map(|it| it.1.text)),
    };
    Some(values).filter(|it| it.len() == width)
}

/// The names and values that one `parametrize` gives the failing case.
fn case(walk: &mut Walk<'_>, mark: &Code) -> Option<Vec<(String, String)>> {
    let arguments = mark.arguments();
    let [names, table] = [("argnames", 0), ("argvalues", 1)]
        .map(|(name, at)| mark.keyword(name).or(arguments.get(at).cloned()));
    let strings = Vec::from_iter(names?.tokens().into_iter().filter(Code::is_string));
    let names =
        strings.iter().flat_map(|it| it.content().split(',')).map(|it| it.trim().to_owned());
    let names = Vec::from_iter(names.filter(|it| !it.is_empty()));
    let told = Vec::from_iter(names.iter().filter_map(|it| shown(walk, it)));
    // A list can have been changed by the time that it was shown.
    let is_exact = told.iter().all(|it| is_literal(mark, it));
    if told.len() == names.len() && is_exact && walk.choice.guess == 0 {
        return Some(names.into_iter().zip(told).collect());
    }
    let values = row(walk, &table?, &told.join("\n"), names.len());
    Some(values.map(|values| names.into_iter().zip(values).collect()).unwrap_or_default())
}

/// A class or a function by its name, and any other value as Python has shown it.
fn as_code(shown: &str) -> &str {
    let class = shown.strip_prefix("<class '").and_then(|rest| rest.strip_suffix("'>"));
    let function = shown.strip_prefix("<function ").or(shown.strip_prefix("<built-in function "));
    class.or(function.and_then(|it| it.split([' ', '>']).next())).unwrap_or(shown)
}

impl Fixtures {
    fn value(&self, walk: &Walk<'_>, name: &str) -> Option<String> {
        let given = self.given.iter().find(|it| it.0 == name).map(|it| it.1.clone());
        given.or_else(|| shown(walk, name).map(|it| as_code(&it).to_owned()))
    }

    /// Whether a value of this name goes to a fixture, and not to the test.
    fn is_indirect(&self, name: &str) -> bool {
        self.all.iter().any(|it| it.0 == name && it.1.raw().contains("request.param"))
    }

    /// Adds the steps that give `name` its value. Only the first `before` fixtures are searched.
    fn provide(&mut self, walk: &mut Walk<'_>, name: &str, before: usize, depth: usize) {
        if before == usize::MAX && !self.done.insert(name.to_owned())
            || depth > DEPTH
            || name == "request"
        {
            return;
        }
        let found = self.all.iter().take(before).rposition(|it| it.0 == name);
        let value = self.value(walk, name);
        let Some(at) = found.filter(|_| value.is_none() || self.is_indirect(name)) else {
            return of_pytest(walk, name, value);
        };
        let fixture = self.all[at].1.clone();
        for input in inputs(&fixture) {
            self.provide(walk, &input, if input == name { at } else { usize::MAX }, depth + 1);
        }
        let table = decorator(&fixture, "fixture").and_then(|it| it.keyword("params"));
        let of_table =
            table.and_then(|it| row(walk, &it, &shown(walk, name).unwrap_or_default(), 1)?.pop());
        let parts =
            Vec::from_iter(of_table.or(value).map(|it| ("param".to_owned(), Value::from(it))));
        walk.bindings = vec![Binding { name: "request".to_owned(), value: None, parts }];
        write_out(walk, name, &undecorated(&fixture).body(), 0);
        walk.bindings.clear();
    }
}

/// A value of the test's case, one of pytest's own fixtures, or one of a plug-in.
fn of_pytest(walk: &mut Walk<'_>, name: &str, value: Option<String>) {
    let Some(like) = walk.project.code(&walk.test.site.path) else { return };
    let own = walk.dialect.rules().fixtures.get(name).cloned();
    let seen =
        walk.test.failure.fixtures.iter().find(|it| it.0 == name && is_literal(&like, &it.1));
    let given = |value: &String| format!("{name} = {value}");
    match value.as_ref().map(given).or(own).or(seen.map(|it| given(&it.1))) {
        Some(head) if head.starts_with("with ") => {
            let names = super::defined_inside(&like.parse(&format!("{head} pass")));
            walk.open_with(&like, &head, "", names, Need::Never);
        }
        Some(text) => walk.steps.push(Step::of_text(&like, &text)),
        None => walk.steps.push(Step::of_runner(name)),
    }
}

/// Each `yield` and `return` of a statement, without those of the functions that it defines.
fn exits(statement: &Code) -> impl DoubleEndedIterator<Item = Code> {
    statement.descendants().filter(|exit| {
        exit.is(&["yield", "return_statement"])
            && !exit.ancestors().take_while(|it| statement.holds(it)).any(|it| it.is(FUNCTIONS))
    })
}

/// Adds a fixture's statements up to the one that gives its value.
fn write_out(walk: &mut Walk<'_>, name: &str, statements: &[Code], depth: usize) {
    let last = statements.iter().rposition(|it| exits(it).next().is_some());
    statements[..last.unwrap_or(statements.len())].iter().for_each(|it| walk.earlier(it));
    let Some(last) = last.map(|at| &statements[at]) else { return };
    if let Some(body) = last.field("body").filter(|_| depth < DEPTH) {
        if last.kind() == "with_statement" {
            walk.open(last, &body, "");
        }
        return write_out(walk, name, &body.statements(), depth + 1);
    }
    let giving = exits(last).rfind(|it| !it.children().is_empty());
    if let Some(value) = giving.and_then(|it| it.children().pop()).filter(|it| it.raw() != name) {
        let text = walk.moved_text(&value);
        last.parse(&format!("{name} = {text}")).iter().for_each(|it| walk.earlier(it));
    }
}
