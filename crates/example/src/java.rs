//! Java: a JUnit test becomes a class with a `main` method and plain `assert`s.

use std::sync::LazyLock;

use regex::Regex;
use swemill_harness::quote;
use swemill_syntax::Span;
use swemill_task::Script;
use swemill_task::path::folder_of;

use crate::bindings::{Value, numbered};
use crate::code::{Code, indented};
use crate::dialect::{Check, Dialect, Loop, Rules, Shape, common_shape};
use crate::draft::{Draft, Listing, paragraphs};
use crate::names::{Binds, FUNCTIONS};
use crate::pattern::regex;
use crate::project::Project;
use crate::step::{Need, Place, Source, Step};
use crate::walk::{Walk, parameters};

const MARGIN: &str = "    ";
const SET_UP: [&str; 4] = ["BeforeAll", "BeforeClass", "BeforeEach", "Before"];
const FOR_TESTS: [&str; 6] = ["junit", "testng", "assertj", "hamcrest", "mockito", "truth"];

static RULES: LazyLock<Rules> =
    LazyLock::new(|| Rules::read(include_str!("../languages/java.toml")));
static CASE: LazyLock<Regex> = LazyLock::new(|| regex(r"\[(\d+)\]"));
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| regex(r"(?s)<dependency>.*?</dependency>"));

pub struct Java;

fn annotation(member: &Code, name: &str) -> Option<Code> {
    member
        .child("modifiers")?
        .children()
        .into_iter()
        .find(|it| it.text_of("name").rsplit('.').next() == Some(name))
}

fn package_of(file: &Code) -> String {
    file.child("package_declaration")
        .and_then(|it| it.children().pop())
        .map(|it| it.text())
        .unwrap_or_default()
}

/// The folder in which the library's packages start, for a test in the usual place.
fn source_root(test: &str) -> Option<String> {
    Some(format!("{}src/main/java/", &test[..test.rfind("src/test/")?]))
}

/// Adds the fields and methods of a class, after those of the test class that it extends. Gives what sets it up.
fn add_members(walk: &mut Walk<'_>, class: &Code, depth: usize) -> Vec<Code> {
    let base = class.field("superclass").and_then(|it| it.children().pop()).filter(|_| depth < 4);
    let base = base
        .and_then(|it| walk.project.code(&format!("{}{}.java", folder_of(class.path()), it.raw())));
    let mut set_up = base.map(|it| add_file(walk, &it, &[], depth + 1).1).unwrap_or_default();
    let first = walk.steps.len();
    for member in class.field("body").iter().flat_map(Code::children) {
        let modifiers = member.child("modifiers").map(|it| it.text()).unwrap_or_default();
        if SET_UP.iter().any(|it| annotation(&member, it).is_some())
            || member.text_of("name") == "setUp"
        {
            set_up.extend(member.body());
        } else if !["Test", "Nested", "After", "Rule"].iter().any(|it| modifiers.contains(it))
            && member.kind().ends_with("_declaration")
        {
            walk.earlier(&member);
        }
    }
    walk.as_definitions(first);
    set_up
}

/// Gives the innermost of the classes that `names` lead through, and the statements that set them up.
fn add_file(
    walk: &mut Walk<'_>,
    file: &Code,
    names: &[String],
    depth: usize,
) -> (Option<Code>, Vec<Code>) {
    file.children()
        .iter()
        .filter(|it| it.kind() == "import_declaration")
        .for_each(|it| walk.earlier(it));
    let (mut class, mut set_up) = (None, Vec::new());
    let mut next = file.child("class_declaration");
    for at in 1.. {
        let Some(found) = next else { break };
        set_up.extend(add_members(walk, &found, depth));
        next = found.field("body").iter().flat_map(Code::children).find(|it| {
            it.kind() == "class_declaration" && Some(&it.text_of("name")) == names.get(at)
        });
        class = Some(found);
    }
    (class, set_up)
}

/// A value of a `@CsvSource`, as code of this type.
fn cell(text: &str, type_name: &str) -> String {
    let text = text.trim();
    match type_name {
        _ if text.is_empty() => "null".to_owned(),
        "String" => format!("\"{}\"", text.trim_matches('\'')),
        _ if type_name.starts_with(char::is_lowercase) => text.to_owned(),
        _ => format!("{type_name}.valueOf(\"{text}\")"),
    }
}

/// The cases of a parameterised test, each with a value for each parameter.
fn cases(walk: &Walk<'_>, test: &Code, types: &[String]) -> Option<Vec<Vec<String>>> {
    let values = |source: &Code| {
        Some(
            source
                .descendants()
                .find(|it| it.kind() == "element_value_array_initializer")?
                .children(),
        )
    };
    if let Some(source) = annotation(test, "ValueSource") {
        return Some(values(&source)?.iter().map(|it| vec![it.text()]).collect());
    } else if let Some(source) = annotation(test, "CsvSource") {
        let row = |it: &Code| {
            it.content()
                .split(',')
                .zip(types)
                .map(|(text, type_name)| cell(text, type_name))
                .collect()
        };
        return Some(values(&source)?.iter().map(row).collect());
    }
    let name = annotation(test, "MethodSource")?.tokens().into_iter().find(Code::is_string);
    let name = name.map_or(test.text_of("name"), |it| it.content().to_owned());
    let method = walk
        .steps
        .iter()
        .rev()
        .filter_map(|it| it.origin.clone())
        .find(|it| it.text_of("name") == name)?;
    let row =
        |it: &Code| match it.callee().is_some_and(|it| it.to_lowercase().contains("arguments")) {
            true => it.arguments().iter().map(Code::text).collect(),
            false => vec![it.text()],
        };
    Some(method.body().last()?.bare().arguments().iter().map(row).collect())
}

fn bind_case(walk: &mut Walk<'_>, test: &Code) -> Option<()> {
    let own = parameters(test);
    let types = Vec::from_iter(own.iter().map(|it| it.text_of("type")));
    let cases = cases(walk, test, &types)?;
    let number = CASE
        .captures(walk.test.id.as_str())
        .and_then(|it| it[1].parse::<usize>().ok()?.checked_sub(1));
    let rows = Vec::from_iter(cases.iter().map(|it| format!("f({})", it.join(", "))));
    let case = cases.get(
        number
            .filter(|_| walk.choice.guess == 0)
            .or_else(|| walk.guess_row(test, &rows, &walk.told()))?,
    )?;
    for ((parameter, text), type_name) in own.iter().zip(case).zip(types) {
        walk.bind(
            &parameter.text_of("name"),
            Value { text: text.clone(), type_name },
            &test.field("body")?,
        );
    }
    Some(())
}

impl Dialect for Java {
    fn rules(&self) -> &'static Rules {
        &RULES
    }

    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>> {
        let (project, site) = (walk.project, &walk.test.site);
        let file = project.code(&site.path)?;
        let package = package_of(&file);
        let folder = format!("{}{}/", source_root(&site.path)?, package.replace('.', "/"));
        for (folder, source) in
            [(folder_of(&site.path), Source::Runner), (&folder, Source::Library)]
        {
            let names = project
                .files_in(folder)
                .into_iter()
                .filter_map(|it| it[folder.len()..].strip_suffix(".java"));
            walk.steps.extend(
                names.map(|name| Step::import(name, &format!("import {package}.{name};"), source)),
            );
        }
        let (class, set_up) = add_file(walk, &file, &site.names, 0);
        let members = class?.field("body")?.children();
        let test = members
            .iter()
            .filter(|it| it.is(FUNCTIONS) && Some(&it.text_of("name")) == site.names.last())
            .max_by_key(|it| it.raw().starts_with('@'))?;
        set_up.iter().for_each(|it| walk.earlier(it));
        if !parameters(test).is_empty() {
            bind_case(walk, test)?;
        }
        let error = annotation(test, "Test")
            .and_then(|it| it.descendants().find(|it| it.kind() == "class_literal"));
        match error {
            Some(error) => Some(test.parse(&format!(
                "assertThrows({}, () -> {});",
                error.text(),
                test.text_of("body")
            ))),
            None => Some(test.body()),
        }
    }

    fn shape(&self, statement: &Code) -> Shape {
        match (statement.kind(), statement.field("body"), statement.field("value")) {
            ("enhanced_for_statement", Some(body), Some(table)) => {
                Shape::Loop(Loop::over(table, statement.fields("name"), body, "}"))
            }
            ("for_statement", Some(body), _) => Shape::Opening(body, "}"),
            _ => common_shape(statement),
        }
    }

    fn imports(&self, walk: &Walk<'_>, statement: &Code) -> Option<Vec<Step>> {
        let path = statement
            .children()
            .into_iter()
            .next()
            .filter(|_| statement.kind() == "import_declaration")?
            .text();
        let root = source_root(&walk.test.site.path)?;
        let is_own = path.match_indices('.').map(|it| &path[..it.0]).chain([&*path]).any(|it| {
            let stem = format!("{root}{}", it.replace('.', "/"));
            walk.project.has(&format!("{stem}.java"))
                || it == path && !walk.project.files_in(&format!("{stem}/")).is_empty()
        });
        let source = match FOR_TESTS.iter().any(|it| path.contains(it)) {
            _ if is_own => Source::Library,
            true => Source::Runner,
            false => Source::Other,
        };
        let step = Step::import(path.rsplit('.').next()?, &statement.text(), source);
        Some(match statement.child("asterisk") {
            Some(_) if source == Source::Runner => Vec::new(),
            Some(_) => vec![Step { need: Need::Likely, defines: Vec::new(), ..step }],
            None => vec![step],
        })
    }

    fn moved(&self, walk: &Walk<'_>, statement: &Code) -> Vec<(Span, String)> {
        let is_member = statement.parent().is_some_and(|it| it.kind() == "class_body");
        let modifiers = statement.child("modifiers").filter(|_| is_member);
        let mut edits =
            Vec::from_iter(modifiers.map(|it| (it.span().start..it.span().end + 1, String::new())));
        let has_message_first = || !walk.project.text(&walk.test.site.path).contains("jupiter");
        for call in statement.descendants().filter(|it| it.kind() == "method_invocation") {
            let (name, arguments) = (call.text_of("name"), call.arguments());
            let needed =
                if ["True", "False", "Null"].iter().any(|it| name.ends_with(it)) { 1 } else { 2 };
            if name.starts_with("assert")
                && arguments.len() > needed
                && arguments[0].raw().contains('"')
                && has_message_first()
            {
                edits.push((arguments[0].span().start..arguments[1].span().start, String::new()));
            }
        }
        edits
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        // An exception that is looked at afterwards.
        let own = crate::names::defined(statement);
        let Some(value) = own.value.filter(|it| it.raw().starts_with("assertThrows")) else {
            let mut check = RULES.check(statement)?;
            let block = Some(check.holes.text('C'))
                .filter(|it| it.starts_with('{'))
                .and_then(|it| statement.parse(&it).pop());
            let inner =
                block.map(|it| Vec::from_iter(it.statements().iter().map(Code::text)).join("\n"));
            check.holes = inner
                .into_iter()
                .fold(check.holes, |holes, it| holes.with('C', it.trim_end_matches(';')));
            return Some(check);
        };
        let check = self.check(&statement.parse(&format!("{};", value.text())).pop()?)?;
        let template = "$B $V = null;\ntry {\n    $C;\n} catch ($B caught) {\n    $V = caught;\n}\nassert $V != null : \"no exception\";";
        Some(Check::new(check.relation, check.holes.with('V', own.names.first()?.raw()), template))
    }

    fn parts(&self, _: &Walk<'_>, value: &Code) -> Option<Vec<(String, Value)>> {
        let is_list =
            value.callee().is_some_and(|it| it.ends_with("asList") || it.ends_with("List.of"));
        match is_list {
            true => Some(numbered(&value.arguments())),
            false => crate::bindings::parts(&value.field("value").unwrap_or(value.clone())),
        }
    }

    fn scripts(
        &self,
        project: &Project<'_>,
        draft: &Draft<'_>,
        mut listing: Listing,
    ) -> Vec<Script> {
        let test = &draft.test.site.path;
        let (Some(file), Some(root)) = (project.code(test), source_root(test)) else {
            return Vec::new();
        };
        let has_methods = listing
            .0
            .iter()
            .any(|it| it.place == Place::Definition && it.binds == Binds::Definition);
        for step in listing.0.iter_mut().filter(|it| it.place == Place::Definition) {
            match has_methods {
                true => step.text.insert_str(0, "static "),
                false => step.place = Place::Statement,
            }
        }
        listing.declare_with("var");
        let main = format!(
            "public static void main(String[] args) throws Exception {{\n{}\n}}",
            indented(&listing.statements(MARGIN), MARGIN)
        );
        let class = format!(
            "public class Repro {{\n{}\n}}",
            indented(&paragraphs([listing.definitions(), main]), MARGIN)
        );
        let mut imports = listing.imports();
        imports.sort_by_key(|it| (!it.contains(" static "), it.clone()));

        // With no other library to find, `javac` compiles what is needed in a fraction of Maven's time.
        let module = root.trim_end_matches("src/main/java/");
        let pom = project.text(&format!("{module}pom.xml"));
        let pom = pom.split("<build>").next().unwrap_or_default();
        let has_dependencies = DEPENDENCY.find_iter(pom).any(|it| {
            !it.as_str().contains("<scope>test")
                && !it.as_str().contains("<scope>import")
                && !it.as_str().contains("junit")
        });
        let resources = format!("{module}src/main/resources");
        let only =
            module.strip_suffix('/').map_or(String::new(), |it| format!(" -am -pl {}", quote(it)));
        let compile = format!("mvn -o -q{only} compile && ");
        let (build, classes, more) = match has_dependencies {
            true => {
                (&*compile, format!("{module}target/classes"), format!(":{module}target/classes"))
            }
            false if project.trees.solved.below(&resources).next().is_some() => {
                ("", root.trim_end_matches('/').to_owned(), format!(":{resources}"))
            }
            false => ("", root.trim_end_matches('/').to_owned(), String::new()),
        };
        // The oldest javac makes no folder for its classes.
        let is_old = project.recipe.toolchain.iter().any(|it| it == "openjdk=8");
        let build = format!("{build}{}", if is_old { "mkdir -p /tmp/repro && " } else { "" });

        let script = |package: &str| {
            let (line, prefix) = if package.is_empty() {
                Default::default()
            } else {
                (format!("package {package};"), format!("{package}."))
            };
            let path = quote(&format!("/tmp/repro{more}"));
            let command = format!(
                "{build}javac -d /tmp/repro -cp {} Repro.java && java -ea -cp {path} {}",
                quote(&classes),
                quote(&format!("{prefix}Repro"))
            );
            Script {
                path: "Repro.java".to_owned(),
                code: paragraphs([line, imports.join("\n"), class.clone()]),
                command,
            }
        };
        vec![script(""), script(&package_of(&file))]
    }
}
