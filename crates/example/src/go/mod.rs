//! Go: a test becomes a `main` package that imports the one under test.

mod ginkgo;
mod package;
mod program;

use std::sync::LazyLock;

use regex::Regex;
use swemill_syntax::{Language, Receiver, Span};
use swemill_task::{Relation, Script};

use self::package::{module_of, package_names, package_of, shared_steps};
use crate::bindings::Value;
use crate::code::Code;
use crate::dialect::{Check, Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing};
use crate::pattern::{Holes, regex};
use crate::project::Project;
use crate::step::{Need, Source, Step};
use crate::walk::Walk;

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::read(include_str!("../../languages/go.toml")));
static CONVERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:u?int|float)\d*\((-?[\w.]+)\)$"));

const TESTIFY: &str = "\"github.com/stretchr/testify/assert\"";

/// Parts of the paths of the packages that run tests or check things.
const RUNNERS: [&str; 6] =
    ["testify", "assert", "onsi/ginkgo", "onsi/gomega", "/check.v1", "goconvey/convey"];

pub struct Go;

fn receiver_around(code: &Code) -> Option<Receiver> {
    let language = Language::named("go").filter(|_| code.kind() == "method_declaration")?;
    Receiver::of(language, code.raw().as_bytes())
}

fn zero(type_name: &str) -> Option<&'static str> {
    let is_any = |starts: &[&str]| starts.iter().any(|it| type_name.starts_with(it));
    match type_name {
        "string" => Some("\"\""),
        "bool" => Some("false"),
        _ if is_any(&["*", "[]", "map[", "error", "interface", "any", "func"]) => Some("nil"),
        _ => is_any(&["int", "uint", "float"]).then_some("0"),
    }
}

/// An element as it has to be written outside its list, where its type is no longer implied.
fn typed(element: &str, type_name: &str) -> Value {
    let is_number = element.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        && !element.contains(['(', '*']);
    let is_implied = ["int", "any", "interface{}"].contains(&type_name)
        || type_name == "float64" && element.contains('.');
    let text = match type_name.strip_prefix('*') {
        Some(target) if element.starts_with('{') => format!("&{target}{element}"),
        _ if element.starts_with('{') => format!("{type_name}{element}"),
        None if is_number && !is_implied => format!("{type_name}({element})"),
        _ => element.to_owned(),
    };
    Value { type_name: if text == "nil" { type_name.to_owned() } else { String::new() }, text }
}

/// The condition of an `if` and the statement before it. A difference of go-cmp is read as its comparison.
fn condition_of(statement: &Code) -> (String, String) {
    let [condition, before] = ["condition", "initializer"].map(|it| statement.text_of(it));
    match before.split_once(" := cmp.Diff(") {
        Some((name, rest)) if condition == format!("{name} != \"\"") => {
            (format!("!cmp.Equal({rest}"), String::new())
        }
        _ => (condition, before),
    }
}

/// A check that is one call.
fn simple_check(statement: &Code) -> Option<Check> {
    let mut check = RULES.check(statement)?;
    let (format, expected) = (check.holes.text('R'), check.holes.text('B'));
    let first = statement
        .bare()
        .arguments()
        .into_iter()
        .next()
        .filter(|it| it.raw().starts_with('"') && it.is_string());
    if let Some(first) = first.filter(|_| check.template.starts_with("fmt.Printf")) {
        let line = format!("{}\\n\"", first.raw().strip_suffix('"')?.trim_end_matches("\\n"));
        check.holes =
            check.holes.with('R', &format.replacen(first.raw(), &line, 1).replace("%w", "%v"));
    } else if let Some(number) =
        CONVERSION.captures(&expected).filter(|_| check.template.starts_with("$A "))
    {
        check.holes = check.holes.with('B', &number[1]);
    }
    Some(check)
}

impl Dialect for Go {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>> {
        let (project, site) = (walk.project, &walk.test.site);
        let name = site.names.first().filter(|it| it.starts_with("Test") || site.is_spec())?;
        if !package_of(project, &site.path).ends_with("_test") {
            walk.steps.extend(package_names(project, &site.path, walk.is_script()));
        }
        walk.steps.extend(shared_steps(walk));
        if site.is_spec() {
            return Some(vec![ginkgo::enter(walk)?]);
        }
        let all = project.code(&site.path)?.children();
        let test = all.into_iter().find(|it| it.text_of("name") == *name)?;
        if receiver_around(&test).is_some() {
            walk.steps.push(Step::import("assert", TESTIFY, Source::Runner));
        }
        Some(test.body())
    }

    fn shape(&self, statement: &Code) -> Shape {
        if let Some(shape) = ginkgo::shape(statement) {
            return shape;
        } else if let Some(body) =
            statement.field("body").filter(|_| statement.kind() == "for_statement")
        {
            let range = statement.child("range_clause");
            let names = range
                .as_ref()
                .and_then(|it| it.field("left"))
                .map(|it| it.children())
                .unwrap_or_default();
            return match range.and_then(|it| it.field("right")) {
                Some(table) => Shape::Loop(Loop {
                    table,
                    row: names.iter().skip(1).cloned().collect(),
                    key: names.first().cloned(),
                    spreads: false,
                    body,
                    closer: Some("}"),
                }),
                None => Shape::Opening(body, "}"),
            };
        }
        let call = statement.bare();
        match call.arguments().pop().filter(|it| {
            it.kind() == "func_literal"
                && call.callee().is_some_and(|it| it.ends_with(".Run") || it == "Convey")
        }) {
            Some(function) => Shape::Scope { body: function.body(), function: Some(function) },
            None => common_shape(statement),
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        if statement.kind() != "import_declaration" {
            return None;
        }
        let module = module_of(walk.project, statement.path()).map(|it| it.1);
        let step = |entry: Code| {
            let path = entry.field("path")?.content().to_owned();
            let last = &path[swemill_syntax::imported_name(path.as_bytes(), 0..path.len())];
            let name = entry.field("name").map_or(last.to_owned(), |it| it.text());
            let source = match module.as_ref().is_some_and(|it| path.starts_with(it)) {
                true => Source::Library,
                false if path == "testing" || RUNNERS.iter().any(|it| path.contains(it)) => {
                    Source::Runner
                }
                false => Source::Other,
            };
            let need = match &*name {
                "." if source == Source::Runner
                    && (walk.is_script() || path.contains("ginkgo")) =>
                {
                    Need::Never
                }
                "." => Need::Likely,
                "_" => Need::Unlikely,
                _ => Need::Never,
            };
            Some(Step { need, ..Step::import(&name, &entry.text(), source) })
        };
        let entries = statement.descendants().filter(|it| it.kind() == "import_spec");
        Some(entries.filter_map(step).collect())
    }

    /// A method of a suite checks things as a function would.
    fn moved(&self, walk: &Walk<'_>, statement: &Code) -> Vec<(Span, String)> {
        let Some(receiver) = statement.ancestors().find_map(|it| receiver_around(&it)) else {
            return if walk.is_script() { ginkgo::unqualified(statement) } else { Vec::new() };
        };
        let edit = |call: Code| {
            let callee = call.callee()?;
            let is_state =
                receiver.plain(&format!("{callee}().Name")).is_some_and(|it| it == "t.Name");
            if is_state && call.parent()?.kind() == "argument_list" {
                return Some((call.span(), "t".to_owned()));
            }
            let plain = receiver.plain(&callee)?;
            let first = if plain.starts_with("assert.") { "t, " } else { "" };
            let opening = call.field("arguments")?.span().start;
            Some((call.span().start..opening + 1, format!("{plain}({first}")))
        };
        statement.descendants().filter_map(edit).collect()
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        if statement.kind() != "if_statement" {
            return simple_check(statement);
        }
        let body = statement.field("consequence")?.statements();
        let complaint = body.iter().find_map(|it| simple_check(it).filter(|it| it.is_whole))?;
        let (condition, before) = condition_of(statement);
        let known = statement.parse(&format!("unless({condition})")).first().and_then(simple_check);
        let check = known.unwrap_or_else(|| {
            let holes = Holes::default()
                .with('D', &condition)
                .with('R', &complaint.holes.fill(&complaint.template));
            Check::new(Relation::Holds, holes, "if $D {\n\t$R\n}")
        });
        let holes =
            if condition.starts_with("err ") && condition.ends_with(" nil") && !check.is_whole {
                check.holes.with('A', "err")
            } else {
                check.holes
            };
        Some(Check { before, holes, ..check })
    }

    fn parts(&self, walk: &Walk<'_>, value: &Code) -> Option<Vec<(String, Value)>> {
        if let Some(entries) = ginkgo::entries(value) {
            return Some(entries);
        }
        let value = value
            .field("operand")
            .filter(|_| value.kind() == "unary_expression")
            .unwrap_or(value.clone());
        let (mut shape, elements) = (value.field("type")?, value.field("body")?.children());
        if shape.kind() == "type_identifier" {
            shape =
                walk.steps.iter().rev().find(|it| it.defines == [shape.raw()])?.value.clone()?;
        }
        let keyed = |element: &Code| match &element.children()[..] {
            [key, value] if element.kind() == "keyed_element" => (Some(key.text()), value.text()),
            _ => (None, element.text()),
        };
        if let Some(inner) = shape.field("element").or(shape.field("value")) {
            let row = |(at, (key, text)): (usize, (Option<String>, String))| {
                (key.unwrap_or(at.to_string()), typed(&text, &inner.text()))
            };
            return Some(elements.iter().map(keyed).enumerate().map(row).collect());
        }
        let declarations = shape.child("field_declaration_list")?.children();
        let fields = declarations.iter().flat_map(|it| {
            it.fields("name").into_iter().map(|name| (name.text(), it.text_of("type")))
        });
        let given = Vec::from_iter(elements.iter().map(keyed));
        let field = |(at, (name, type_name)): (usize, (String, String))| {
            let own = given
                .iter()
                .enumerate()
                .find(|(place, it)| it.0.as_ref().map_or(*place == at, |key| *key == name));
            let text = own.map(|it| &*it.1.1).or(zero(&type_name))?;
            Some((name, typed(text, &type_name)))
        };
        Some(fields.enumerate().filter_map(field).collect())
    }

    fn scripts(&self, project: &Project<'_>, draft: &Draft<'_>, listing: Listing) -> Vec<Script> {
        program::scripts(project, draft, listing)
    }
}
