//! JavaScript and TypeScript, whose tests are callbacks inside callbacks.

use std::sync::LazyLock;

use serde_json::Value;
use swemill_syntax::{Language, Outline, Span, encloses};
use swemill_task::path::{folder_of, normalised};
use swemill_task::{ExampleKind, Script};

use crate::code::{Code, indented};
use crate::dialect::{Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing, paragraphs};
use crate::evidence::ranked;
use crate::names::{FUNCTIONS, defined};
use crate::one_file::{command_for, from_test_folder};
use crate::project::Project;
use crate::step::{Need, Place, Source, Step};
use crate::walk::{Walk, parameters};

const MARGIN: &str = "  ";
const RUNNERS: [&str; 9] =
    ["vitest", "@jest/globals", "node:test", "mocha", "tape", "tap", "ava", "bun:test", "uvu"];
const SCOPES: [&str; 6] = ["it", "test", "specify", "describe", "context", "suite"];
const HOOKS: [&str; 5] = ["before", "beforeAll", "beforeEach", "setup", "suiteSetup"];
const EXTENSIONS: [&str; 6] = ["js", "ts", "mjs", "cjs", "mts", "tsx"];
/// A package that loads other kinds of source, and the command that uses it.
const LOADERS: [(&str, &str); 6] = [
    ("tsx", "node --import tsx"),
    ("ts-node", "node_modules/.bin/ts-node --transpile-only"),
    ("vitest", "node_modules/.bin/vite-node"),
    ("@babel/register", "node --require @babel/register"),
    ("babel-register", "node --require babel-register"),
    ("should", "node --require should"),
];

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::read(include_str!("../languages/javascript.toml")));

pub struct JavaScript;

/// The strings that name modules.
fn specifiers(code: &Code) -> Vec<Code> {
    let is_specifier = |it: &Code| {
        let callee = it.ancestors().nth(1).and_then(|it| it.callee());
        it.is_string()
            && (it.role() == "source" || callee.is_some_and(|it| it == "require" || it == "import"))
    };
    code.descendants().filter(is_specifier).collect()
}

/// The path from the root that a relative specifier in the file at `from` stands for.
fn joined(from: &str, specifier: &str) -> Option<String> {
    specifier.starts_with('.').then(|| normalised(&format!("{}{specifier}", folder_of(from))))
}

/// The file that an import of `path` finds. TypeScript's imports name the files that it will write.
fn file_of(project: &Project<'_>, path: &str) -> Option<String> {
    let manifest = || serde_json::from_str::<Value>(&project.text("package.json")).ok();
    let main = path
        .is_empty()
        .then(|| joined("", &format!("./{}", manifest()?["main"].as_str()?)))
        .flatten();
    let stems = [
        path.to_owned(),
        path.trim_end_matches(".js").to_owned(),
        format!("{path}/index").trim_start_matches('/').to_owned(),
    ];
    let stems = Vec::from_iter(main.into_iter().chain(stems));
    let files = stems.iter().flat_map(|stem| {
        [stem.clone()].into_iter().chain(EXTENSIONS.map(|it| format!("{stem}.{it}")))
    });
    files.into_iter().find(|it| project.has(it))
}

/// For a test that a function of its file makes from a table: the call with the failing row.
fn call_of_generator(walk: &Walk<'_>, file: &Code) -> Option<Code> {
    let way = file.way_down(|it| walk.fails_in(it));
    let name = defined(way.iter().find(|it| Step::is_function(it))?).names.pop()?;
    let is_call = |it: &Code| {
        it.kind() == "expression_statement" && it.raw().starts_with(&format!("{}(", name.raw()))
    };
    let calls = Vec::from_iter(file.descendants().filter(is_call));
    let order = ranked(&Vec::from_iter(calls.iter().map(Code::tokens)), &walk.told());
    calls.get(*order.first()?).cloned()
}

impl Dialect for JavaScript {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>> {
        let site = &walk.test.site;
        let file = walk.project.code(&site.path)?;
        let text =
            walk.project.text(&site.path).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let outline = Outline::read(Language::of_path(&site.path)?, text.as_bytes())?;
        let written = outline.find(&site.names);
        let is_loop = written.is_some_and(|it| it.titles.is_some());
        let test = written.and_then(|test| {
            file.way_down(|it| encloses(&it.span(), &test.definition))
                .into_iter()
                .find(|it| it.span() == test.definition)
        });
        // Two tests can have one title, and a title that is made at run time leads to none.
        let is_at_failure = |it: &Code| walk.fails_in(it);
        let failing = file
            .way_down(|it| is_at_failure(it) && !Step::is_function(it))
            .into_iter()
            .rfind(|it| {
                it.kind() == "expression_statement"
                    && matches!(
                        self.shape(it),
                        Shape::Scope { function: Some(_), .. }
                            | Shape::Loop(Loop { spreads: true, .. })
                    )
            });
        let test = test
            .filter(|it| !it.ancestors().any(|it| Step::is_function(&it)))
            .or_else(|| call_of_generator(walk, &file));
        walk.target = Some(
            test.clone()
                .filter(|it| !is_loop && is_at_failure(it))
                .or(failing.filter(|it| !it.raw().starts_with("describe")))
                .or(test)?,
        );

        let assert = match file.child("import_statement") {
            Some(_) => "import assert from 'node:assert';",
            None => "const assert = require('node:assert');",
        };
        walk.steps.push(Step::import("assert", assert, Source::Other));
        if walk.is_script() {
            walk.steps.extend(RULES.fixtures.values().map(|it| Step::of_text(&file, it)));
        }
        Some(file.children())
    }

    fn shape(&self, statement: &Code) -> Shape {
        if let (Some(body), Some(table)) = (statement.field("body"), statement.field("right")) {
            let row = if statement.text_of("operator") == "of" {
                statement.fields("left")
            } else {
                Vec::new()
            };
            return Shape::Loop(Loop::over(table, row, body, "}"));
        } else if let Some(body) =
            statement.field("body").filter(|_| statement.kind() == "for_statement")
        {
            return Shape::Opening(body, "}");
        }
        let call = statement.bare();
        let callback = call.arguments().into_iter().rfind(|it| it.is(FUNCTIONS));
        let (Some(callee), Some(function)) = (call.field("function"), callback) else {
            return common_shape(statement);
        };
        let Some(body) = function.field("body") else { return Shape::Plain };
        let (own, name) = (parameters(&function), callee.text());
        let first = name.split(['.', '(', '`']).next().unwrap_or_default();
        if let Some(table) = callee
            .arguments()
            .pop()
            .filter(|_| callee.callee().is_some_and(|it| it.ends_with(".each")))
        {
            Shape::Loop(Loop { table, row: own, key: None, spreads: true, body, closer: None })
        } else if let Some(table) = callee.field("object").filter(|_| name.ends_with(".forEach")) {
            let (row, key) = (own.iter().take(1).cloned().collect(), own.get(1).cloned());
            let closer = Some(if body.kind() == "statement_block" { "});" } else { ");" });
            Shape::Loop(Loop { table, row, key, spreads: false, body, closer })
        } else if HOOKS.contains(&name.rsplit('.').next().unwrap_or_default()) {
            Shape::Hook(body.statements())
        } else if SCOPES.contains(&first) || name.ends_with(".test") || first.starts_with("after") {
            Shape::Scope { body: body.statements(), function: Some(function) }
        } else {
            Shape::Plain
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        let is_required =
            defined(statement).value.unwrap_or(statement.bare()).raw().starts_with("require(");
        if !is_required && statement.kind() != "import_statement" {
            return None;
        }
        let specifier = specifiers(statement).pop()?;
        let path = joined(&walk.test.site.path, specifier.content());
        let source = match path.map(|it| file_of(walk.project, &it)) {
            Some(Some(file)) if walk.project.layout.is_test(&file) => Source::Tests,
            Some(_) => Source::Library,
            None if RUNNERS.contains(&specifier.content()) => Source::Runner,
            None if ["chai", "should", "expect.js", "sinon"].contains(&specifier.content()) => {
                Source::Tests
            }
            None => Source::Other,
        };
        let code = walk.resolved(statement).pop()?;
        let module = specifiers(&code).pop()?.text();
        let mut steps = Vec::new();
        let entries = code.descendants().filter(|it| {
            it.parent()
                .is_some_and(|it| it.is(&["import_clause", "named_imports", "object_pattern"]))
        });
        let kind = if code.raw().starts_with("import type") { "import type" } else { "import" };
        for entry in entries.filter(|it| {
            it.kind().contains('_') && it.kind() != "named_imports" || it.kind() == "identifier"
        }) {
            let step = Step::import(entry.tokens().last()?.raw(), &entry.text(), source);
            steps.push(match entry.kind() {
                "import_specifier" => {
                    step.within(&format!("{kind} {{ "), &format!(" }} from {module};"))
                }
                _ if is_required => {
                    step.within("const { ", &format!(" }} = {};", defined(&code).value?.text()))
                }
                _ => Step { text: format!("{kind} {} from {module};", entry.text()), ..step },
            });
        }
        if steps.is_empty() {
            let step = Step::of(&code);
            let need = if step.defines.is_empty() { Need::Unlikely } else { Need::Never };
            steps.push(Step {
                place: Place::Import,
                source,
                need,
                uses: Default::default(),
                value: None,
                ..step
            });
        }
        // Node has an `assert` of its own.
        steps.retain(|it| {
            !walk.is_script() || it.source != Source::Runner || it.defines != ["assert"]
        });
        // The header of an example that is a test names the runner's function.
        steps.iter_mut().filter(|it| !walk.is_script() && it.source == Source::Runner).for_each(
            |it| {
                if it.defines.iter().any(|it| ["it", "test"].contains(&&**it)) {
                    it.need = Need::Always;
                }
            },
        );
        Some(steps)
    }

    fn moved(&self, walk: &Walk<'_>, statement: &Code) -> Vec<(Span, String)> {
        if !walk.is_script() {
            return Vec::new();
        }
        let from = &walk.test.site.path;
        let rebased = |string: Code| {
            let path = joined(from, string.content())?;
            // An import needs the whole name of its file.
            let path = if string.before() == "(" {
                path
            } else {
                file_of(walk.project, &path).unwrap_or(path)
            };
            let quote = string.raw().chars().next()?;
            Some((string.span(), format!("{quote}./{path}{quote}")))
        };
        let folders = statement.descendants().filter(|it| it.raw() == "__dirname");
        let folders = folders.map(|it| {
            (it.span(), format!("(process.cwd() + '/{}')", folder_of(from).trim_end_matches('/')))
        });
        specifiers(statement).into_iter().filter_map(rebased).chain(folders).collect()
    }

    fn scripts(
        &self,
        project: &Project<'_>,
        draft: &Draft<'_>,
        mut listing: Listing,
    ) -> Vec<Script> {
        listing.declare_with("let");
        let (test, imports) = (&draft.test.site.path, listing.imports().join("\n"));
        let statements = listing.statements(MARGIN);
        if draft.kind == ExampleKind::Test {
            let name = &test[folder_of(test).len()..];
            let ending = name
                .find(".test.")
                .or(name.find(".spec."))
                .or(name.rfind('.'))
                .map_or("", |at| &name[at..]);
            let path = |name: &str| format!("{}{name}{ending}", folder_of(test));
            let path = path(project.free_name(path));
            let body = format!("{}\n{}\n}});", draft.header, indented(&statements, MARGIN));
            let code = paragraphs([imports, listing.definitions(), body]);
            let recipe = project.recipe;
            let appended =
                || format!("{} {}", recipe.test.command, from_test_folder(recipe, &path));
            let command = command_for(recipe, &project.trees.tested, test, &path);
            return vec![Script { command: command.unwrap_or_else(appended), path, code }];
        }
        let is_awaited = listing.0.iter().any(|it| !it.is_late() && it.text.contains("await "));
        // The hook that would close a server is left out.
        let is_serving = listing.0.iter().any(|it| it.text.contains(".listen("));
        let exit = if is_serving { ".then(() => process.exit())" } else { "" };
        let statements = match is_awaited {
            true => format!(
                "async function main() {{\n{}\n}}\n\nmain(){exit};",
                indented(&statements, MARGIN)
            ),
            false => statements,
        };
        let code = paragraphs([imports.clone(), listing.definitions(), statements]);
        let manifest: Value =
            serde_json::from_str(&project.text("package.json")).unwrap_or_default();
        let is_typed = !test.ends_with("js") && !test.ends_with("jsx") || imports.contains(".ts");
        let has_imports = imports.lines().any(|it| it.starts_with("import"));
        let script = |program: &str| {
            let extension = match (has_imports, manifest["type"] == "module") {
                _ if is_typed => "ts",
                (true, false) if !program.contains("register") => "mjs",
                (false, true) => "cjs",
                _ => "js",
            };
            let path =
                format!("{}.{extension}", project.free_name(|name| format!("{name}.{extension}")));
            Script { command: format!("{program} {path}"), path, code: code.clone() }
        };
        let node =
            if is_typed { "node --experimental-transform-types --no-warnings" } else { "node" };
        let loaders = LOADERS.iter().filter(|it| manifest["devDependencies"].get(it.0).is_some());
        [node].into_iter().chain(loaders.map(|it| it.1)).map(script).collect()
    }
}
