//! Rust: a test becomes an example program of its crate.

mod paths;
mod runtime;

use std::sync::LazyLock;

use regex::Regex;
use swemill_harness::quote;
use swemill_syntax::{Language, Span, example_excerpt};
use swemill_task::{ExampleKind, Relation, Script};

use self::paths::Crate;
use self::runtime::Runtime;
use crate::code::{Code, indented};
use crate::command::here_document;
use crate::dialect::{Check, Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing, paragraphs};
use crate::pattern::{Holes, regex};
use crate::project::Project;
use crate::step::{Need, Source, Step};
use crate::walk::Walk;

const MARGIN: &str = "    ";

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::read(include_str!("../../languages/rust.toml")));
static FEATURES: LazyLock<Regex> =
    LazyLock::new(|| regex(r" (?:--all-features|--no-default-features|--features[ =]\S+)"));

pub struct Rust;

/// The attributes that stand before an item.
fn attributes(item: &Code) -> Vec<Code> {
    let siblings = item.parent().map(|it| it.children()).unwrap_or_default();
    let before = siblings.iter().take_while(|it| *it != item).collect::<Vec<_>>();
    before.into_iter().rev().take_while(|it| it.kind() == "attribute_item").cloned().collect()
}

fn has_attribute(item: &Code, word: &str) -> bool {
    attributes(item).iter().any(|it| it.tokens().iter().any(|it| it.raw() == word))
}

/// Whether an item is compiled only with some flag or on some other system.
fn is_for_another_build(item: &Code) -> bool {
    let is_usual = |word: &Code| {
        ["test", "not", "feature", "unix", "any", "debug_assertions"].contains(&word.raw())
    };
    attributes(item)
        .iter()
        .any(|it| it.raw().starts_with("#[cfg(") && !it.tokens().iter().any(is_usual))
}

/// Adds the items of a module of tests, or only the imports and the names of one of the library.
fn add_items(walk: &mut Walk<'_>, items: &[Code], is_library: bool) {
    let first = walk.steps.len();
    for item in
        items.iter().filter(|it| !it.kind().contains("attribute_item") && !is_for_another_build(it))
    {
        let is_own = !is_library || has_attribute(item, "test") && item.kind() != "mod_item";
        let name = item.text_of("name");
        if item.is(&["use_declaration", "extern_crate_declaration"]) {
            walk.earlier(item);
        } else if !is_own || !walk.is_script() && is_library {
            walk.steps.extend(Crate::of(walk).and_then(|it| it.import_of(item)));
        } else if item.kind() == "mod_item" && item.field("body").is_none() {
            let Some((file, module)) = paths::module_of_tests(walk, item) else { continue };
            walk.steps.push(module);
            // What the tests import from it is written out, since a user does not have it.
            let imports = |it: &Code| {
                it.kind() == "use_declaration"
                    && !is_for_another_build(it)
                    && it.tokens().iter().any(|it| it.raw() == name)
            };
            if items.iter().any(imports) {
                let inner = file.children().into_iter().filter(|it| it.kind() != "mod_item");
                add_items(walk, &Vec::from_iter(inner), false);
            }
        } else if item.kind() == "mod_item"
            || item.kind() == "function_item"
                && attributes(item)
                    .iter()
                    .any(|it| it.raw().ends_with("test]") || it.raw().contains("::test("))
        {
            walk.steps.push(Step::of_runner(&name));
        } else if !item.is(&["macro_invocation", "expression_statement"])
            || item.raw().starts_with("lazy_static")
        {
            let at = walk.steps.len();
            walk.earlier(item);
            let kept = attributes(item)
                .into_iter()
                .rev()
                .filter(|it| !it.raw().starts_with("#[cfg") && it.raw() != "#[track_caller]");
            let marks = String::from_iter(kept.map(|it| it.text() + "\n"));
            for step in &mut walk.steps[at..] {
                let visibility =
                    item.child("visibility_modifier").map(|it| it.text()).unwrap_or_default();
                step.text = format!(
                    "{marks}{}",
                    step.text.strip_prefix(&visibility).unwrap_or(&step.text).trim_start()
                );
                let owner = item.field("type").filter(|_| item.kind() == "impl_item");
                step.goes_with.extend(
                    owner
                        .and_then(|it| {
                            it.tokens().into_iter().find(|it| it.kind() == "type_identifier")
                        })
                        .map(|it| it.text()),
                );
                step.defines.extend(
                    item.tokens()
                        .iter()
                        .filter(|it| it.before() == "ref" && item.raw().starts_with("lazy_static"))
                        .map(Code::text),
                );
                step.need = Need::Never;
            }
        }
    }
    walk.as_definitions(first);
}

/// The statements of an example in documentation.
fn documented(walk: &mut Walk<'_>, line: usize) -> Option<Vec<Code>> {
    let (site, rust) = (&walk.test.site, Language::named("rust")?);
    let code = example_excerpt(rust, walk.project.text(&site.path).as_bytes(), &site.names, line)?
        .steps
        .join("\n");
    let items = Code::file(rust, "", &code)?.children();
    let main = items.iter().find(|it| {
        it.text_of("name") == "main" || it.kind() == "function_item" && it.raw().contains("assert")
    });
    if code.contains("?;") || code.contains("?.") || code.contains("?,") || code.contains("?)") {
        walk.header = " -> Result<(), Box<dyn std::error::Error>>".to_owned();
    }
    let Some(main) = main else { return Some(items) };
    add_items(walk, &Vec::from_iter(items.iter().filter(|it| *it != main).cloned()), false);
    Some(main.body())
}

impl Dialect for Rust {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>> {
        let (site, own) = (&walk.test.site, Crate::of(walk)?);
        if !walk.is_script() && (site.example.is_some() || !own.holds(&site.path)) {
            return None;
        } else if let Some(line) = site.example {
            return documented(walk, line);
        }
        let mut module = walk.project.code(&site.path)?;
        let mut is_library = walk.project.layout.is_source(&site.path)
            && module.children().iter().all(|it| {
                it.kind() != "function_item"
                    || !attributes(it).iter().any(|it| it.raw() == "#[test]")
            });
        let (name, around) = site.names.split_last()?;
        let named = |module: &Code, name: &str| {
            module.children().into_iter().find(|it| it.text_of("name") == name)
        };
        for name in around {
            let Some(inner) = named(&module, name).and_then(|it| it.field("body")) else {
                continue;
            };
            add_items(walk, &module.children(), is_library);
            is_library &= inner.parent().is_some_and(|it| !has_attribute(&it, "test"));
            module = inner;
        }
        let test = named(&module, name).filter(|it| it.kind() == "function_item")?;
        // A test can stand between the items of the library.
        let is_among_source = around.is_empty()
            && module.children().iter().any(|it| it.child("visibility_modifier").is_some())
            && own.holds(&site.path);
        add_items(walk, &module.children(), is_library || is_among_source);
        walk.header =
            test.field("return_type").map(|it| format!(" -> {}", it.text())).unwrap_or_default();
        match has_attribute(&test, "should_panic") {
            true => Some(test.parse(&format!("panics!({});", test.text_of("body")))),
            false => Some(test.body()),
        }
    }

    fn shape(&self, statement: &Code) -> Shape {
        let code = statement.bare();
        match (code.field("body"), code.field("value").filter(|_| code.kind() == "for_expression"))
        {
            (Some(body), Some(table)) => {
                Shape::Loop(Loop::over(table, code.fields("pattern"), body, "}"))
            }
            // A pattern's variables would be lost.
            _ if code.field("condition").is_some_and(|it| it.kind().starts_with("let_")) => {
                Shape::Plain
            }
            _ => common_shape(statement),
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        if statement.kind() == "extern_crate_declaration" {
            let has_macros =
                has_attribute(statement, "macro_use") && !Crate::of(walk)?.holds(statement.path());
            let step =
                Step::import("", &format!("#[macro_use]\n{}", statement.text()), Source::Other);
            return Some(Vec::from_iter(has_macros.then_some(Step { need: Need::Always, ..step })));
        }
        let argument =
            statement.field("argument").filter(|_| statement.kind() == "use_declaration")?;
        Some(Crate::of(walk)?.imports(&argument))
    }

    fn moved(&self, walk: &Walk<'_>, statement: &Code) -> Vec<(Span, String)> {
        Crate::of(walk)
            .filter(|it| walk.is_script() && it.holds(&walk.test.site.path))
            .map(|it| it.public_paths(statement))
            .unwrap_or_default()
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        let Some(body) = statement
            .raw()
            .strip_prefix("panics!(")
            .and_then(|_| statement.text().get(8..).map(str::to_owned))
        else {
            return RULES.check(statement);
        };
        let template = "let outcome = std::panic::catch_unwind(|| $C);\nassert!(outcome.is_err(), \"no panic\");";
        let holes = Holes::default()
            .with('C', body.trim_end_matches(';').strip_suffix(')')?)
            .with('B', "panic");
        Some(Check::new(Relation::Raises, holes, template))
    }

    fn scripts(
        &self,
        project: &Project<'_>,
        draft: &Draft<'_>,
        mut listing: Listing,
    ) -> Vec<Script> {
        let test = &draft.test.site.path;
        let Some(own) = Crate::at(project, test, true) else { return Vec::new() };
        listing.declare_with("let mut");
        let features = String::from_iter(
            FEATURES.find_iter(&project.recipe.test.command).map(|it| it.as_str()),
        );
        let package = if own.folder.is_empty() {
            String::new()
        } else {
            format!(" -p {}", quote(&own.package))
        };
        let ending = if draft.header.is_empty() { "" } else { "\nOk(())" };
        let body = indented(&(listing.statements(MARGIN) + ending), MARGIN);
        let mut imports = listing.imports();
        imports
            .iter_mut()
            .filter(|it| !it.contains(','))
            .for_each(|it| *it = it.replace(['{', '}'], ""));
        let runtime = Runtime::of(project, &draft.test.site, &body);
        if draft.kind == ExampleKind::Test {
            let head = runtime.map_or("#[test]\n".to_owned(), |it| it.before_test());
            let function = format!("{head}fn repro(){} {{\n{body}\n}}", draft.header);
            let items = paragraphs([
                format!("use super::*;\n{}", imports.join("\n")).trim().to_owned(),
                listing.definitions(),
                function,
            ]);
            let code = format!("#[cfg(test)]\nmod repro {{\n{}\n}}\n", indented(&items, MARGIN));
            let target = if own.has_library { " --lib" } else { "" };
            let command = format!(
                "{}cargo test -q{package}{features}{target} repro::repro",
                here_document(&format!("cat >> {}", quote(test)), &code)
            );
            let is_runnable = project.trees.start.contains(test) && !code.contains("panics!");
            return Vec::from_iter(is_runnable.then(|| Script { command, ..Script::default() }));
        }
        if own.is_of_2015
            && !imports.iter().any(|it| it.contains(&format!("extern crate {}", own.name)))
        {
            imports.insert(0, format!("extern crate {};", own.name));
        }
        let path = |name: &str| format!("{}examples/{name}.rs", own.folder);
        let name = project.free_name(path);
        let head = runtime.map(|it| it.before_main()).unwrap_or_default();
        let code = paragraphs([
            imports.join("\n"),
            listing.definitions(),
            format!("{head}fn main(){} {{\n{body}\n}}", draft.header),
        ]);
        // The dependencies are compiled for tests, and any other profile would compile them again.
        let manifest = project.manifest("Cargo.toml");
        let has_profile = manifest.get("profile").is_some_and(|it| it.get("test").is_some());
        let profile = if has_profile { " --profile test" } else { "" };
        let command = format!("cargo run -q{profile}{package}{features} --example {name}");
        Vec::from_iter(own.has_library.then(|| Script { path: path(name), code, command }))
    }
}
