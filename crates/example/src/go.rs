//! Go: a test becomes a `main` package that imports the one under test.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use swemill_harness::quote;
use swemill_syntax::lines;
use swemill_task::{ExampleKind, Relation, Script};

use crate::bindings::Value;
use crate::code::{Code, indented};
use crate::dialect::{Check, Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing, paragraphs};
use crate::names::{Binds, defined, references};
use crate::pattern::{Holes, regex};
use crate::project::{Project, folder_of};
use crate::step::{Need, Place, Source, Step};
use crate::walk::Walk;

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::read(include_str!("../languages/go.toml")));
static DEFINED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^(?:(?:func|var|type|const) |\t)(\w+)(?: +=|\(|\[| \S)"));
static PACKAGE: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^package (\w+)"));
static MODULE: LazyLock<Regex> = LazyLock::new(|| regex(r#"(?m)^module "?([^\s"]+)"#));
static CONVERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"^(?:u?int|float)\d*\((-?[\w.]+)\)$"));
static VERSION: LazyLock<Regex> = LazyLock::new(|| regex(r"[/.]v\d+$"));

pub struct Go;

fn package_of(project: &Project<'_>, path: &str) -> String {
    PACKAGE.captures(&project.text(path)).map(|it| it[1].to_owned()).unwrap_or_default()
}

/// The folder of the module that a file is in, and that module's name.
fn module_of<'p>(project: &Project<'_>, path: &'p str) -> Option<(&'p str, String)> {
    let root = project.folder_with(path, "go.mod")?;
    Some((root, MODULE.captures(&project.text(&format!("{root}go.mod")))?[1].to_owned()))
}

/// The names that a package's source defines. Outside the package, those in lower case cannot be had.
fn package_names(project: &Project<'_>, test: &str, is_outside: bool) -> Vec<Step> {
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
    let is_sibling = |it: &&str| {
        it.ends_with("_test.go") && package_of(project, it) == package_of(project, test)
    };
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

/// Gives the names that nothing uses to `_`, and declares those that are new. Go insists on both.
fn settle_variables(listing: &mut Listing, like: &Code) {
    let mut declared = BTreeSet::new();
    for at in 0..listing.0.len() {
        let (step, later) = (&listing.0[at], &listing.0[at + 1..]);
        let code = like
            .parse(&step.text)
            .into_iter()
            .next()
            .filter(|it| it.is(&["short_var_declaration", "assignment_statement"]));
        let (Some(code), true) =
            (code, step.binds != Binds::Nothing && step.place == Place::Statement)
        else {
            declared.extend(step.defines.clone());
            continue;
        };
        let is_used = |name: &String| {
            later.iter().any(|it| it.uses.contains(name)) || !step.defines.contains(name)
        };
        let left = code.field("left").map(|it| it.children()).unwrap_or_default();
        let left = Vec::from_iter(
            left.iter().map(|it| Some(it.text()).filter(is_used).unwrap_or("_".to_owned())),
        );
        let new = Vec::from_iter(
            left.iter()
                .filter(|it| *it != "_" && step.defines.contains(it) && !declared.contains(*it))
                .cloned(),
        );
        listing.0[at].text = format!(
            "{} {} {}",
            left.join(", "),
            if new.is_empty() { "=" } else { ":=" },
            code.text_of("right")
        );
        declared.extend(new);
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
        let name = site.names.first().filter(|it| it.starts_with("Test"))?;
        let test = project
            .code(&site.path)?
            .children()
            .into_iter()
            .find(|it| it.text_of("name") == *name)?;
        if !package_of(project, &site.path).ends_with("_test") {
            walk.steps.extend(package_names(project, &site.path, walk.is_script()));
        }
        files_for(project, &site.path).iter().for_each(|it| walk.steps.extend(load(walk, it)));
        Some(test.body())
    }

    fn shape(&self, statement: &Code) -> Shape {
        if let Some(body) = statement.field("body").filter(|_| statement.kind() == "for_statement")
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
            it.kind() == "func_literal" && call.callee().is_some_and(|it| it.ends_with(".Run"))
        }) {
            Some(function) => Shape::Scope { body: function.body(), function: Some(function) },
            None => common_shape(statement),
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        let module = module_of(walk.project, statement.path())
            .map(|it| it.1)
            .filter(|_| statement.kind() == "import_declaration");
        let step = |entry: Code| {
            let path = entry.field("path")?.content().to_owned();
            let last = VERSION.replace(&path, "");
            let last = last.rsplit('/').next()?.trim_start_matches("go-").trim_end_matches("-go");
            let name = entry.field("name").map_or(last.to_owned(), |it| it.text());
            let source = match module.as_ref().is_some_and(|it| path.starts_with(it)) {
                true => Source::Library,
                false
                    if path == "testing" || path.contains("testify") || path.contains("assert") =>
                {
                    Source::Runner
                }
                false => Source::Other,
            };
            let need = match &*name {
                "." => Need::Likely,
                "_" => Need::Unlikely,
                _ => Need::Never,
            };
            Some(Step { need, ..Step::import(&name, &entry.text(), source) })
        };
        let entries = statement.descendants().filter(|it| it.kind() == "import_spec");
        (statement.kind() == "import_declaration").then(|| entries.filter_map(step).collect())
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        if statement.kind() != "if_statement" {
            return simple_check(statement);
        }
        let body = statement.field("consequence")?.statements();
        let complaint = body.iter().find_map(|it| simple_check(it).filter(|it| it.is_whole))?;
        let condition = statement.text_of("condition");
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
        Some(Check { before: statement.text_of("initializer"), holes, ..check })
    }

    fn parts(&self, walk: &Walk<'_>, value: &Code) -> Option<Vec<(String, Value)>> {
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

    fn scripts(
        &self,
        project: &Project<'_>,
        draft: &Draft<'_>,
        mut listing: Listing,
    ) -> Vec<Script> {
        let test = &draft.test.site.path;
        let (Some(like), Some((root, module))) = (project.code(test), module_of(project, test))
        else {
            return Vec::new();
        };
        let (package, folder) = (package_of(project, test), folder_of(test));
        settle_variables(&mut listing, &like);
        let mut imports = listing.imports();
        let own = BTreeSet::from_iter(
            listing
                .0
                .iter()
                .filter(|it| it.is_import() && it.text.is_empty())
                .flat_map(|it| it.defines.clone()),
        );
        if draft.kind == ExampleKind::Test {
            imports.push("\"testing\"".to_owned());
        } else if !own.is_empty() {
            let is_taken = listing.0.iter().any(|it| {
                it.defines.contains(&package) || it.is_late() && it.words.contains(&package)
            });
            let alias = if is_taken { "lib" } else { &package };
            let path = format!("{module}/{}", &folder[root.len()..]);
            let path = path.trim_end_matches('/');
            imports.push(if path.ends_with(&format!("/{alias}")) {
                format!("{path:?}")
            } else {
                format!("{alias} {path:?}")
            });
            for step in
                listing.0.iter_mut().filter(|it| !it.is_import() && !it.uses.is_disjoint(&own))
            {
                step.text = qualified(&like, step, &own, alias);
            }
        }
        imports.sort_by_key(|it| (it.contains('.'), it.rsplit(' ').next().map(str::to_owned)));
        imports.dedup();
        if let Some(at) = imports.iter().position(|it| it.contains('.')).filter(|at| *at > 0) {
            imports.insert(at, String::new());
        }
        let imports = match &imports[..] {
            [] => String::new(),
            [only] => format!("import {only}"),
            _ => format!("import (\n{}\n)", indented(&imports.join("\n"), "\t")),
        };
        let body = indented(&listing.statements("\t"), "\t");
        let file = |package: &str, head: &str| {
            paragraphs([
                format!("package {package}"),
                imports.clone(),
                listing.definitions(),
                format!("func {head} {{\n{body}\n}}"),
            ])
        };
        if draft.kind == ExampleKind::Test {
            let path = |name: &str| format!("{folder}{name}_test.go");
            let command = format!(
                "go test -vet=off -run TestRepro {}",
                quote(&format!("./{}", folder.trim_end_matches('/')))
            );
            return vec![Script {
                path: path(project.free_name(path)),
                code: file(&package, "TestRepro(t *testing.T)"),
                command,
            }];
        }
        // Only code beside an `internal` folder may import from it.
        let parent = folder.rfind("internal/").map_or(root, |at| &folder[..at]);
        let folder =
            format!("{parent}{}", project.free_name(|name| format!("{parent}{name}/main.go")));
        let command = format!("go run {}", quote(&format!("./{folder}")));
        vec![Script { path: format!("{folder}/main.go"), code: file("main", "main()"), command }]
    }
}

/// A step's text, with the package before each of `names`.
fn qualified(like: &Code, step: &Step, names: &BTreeSet<String>, package: &str) -> String {
    let closer = if let Place::Opening(closer) = &step.place {
        format!("\n{closer}")
    } else {
        String::new()
    };
    let Some(file) = like.parse(&format!("{}{closer}", step.text)).first().and_then(Code::parent)
    else {
        return step.text.clone();
    };
    let places = references(&file).into_iter().filter(|it| names.contains(it.raw()));
    let text = file.edited(
        file.span(),
        places.map(|it| (it.span(), format!("{package}.{}", it.raw()))).collect(),
    );
    text.strip_suffix(&closer).unwrap_or(&text).to_owned()
}
