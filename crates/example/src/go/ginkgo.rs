//! Ginkgo's specs, which are callbacks inside the callbacks of their containers.

use swemill_syntax::{Language, Outline, Span, encloses};

use crate::bindings::Value;
use crate::code::Code;
use crate::dialect::{Loop, Shape};
use crate::names::{defined, targets};
use crate::step::{Need, Step};
use crate::walk::{Walk, parameters};

const SCOPES: [&str; 8] =
    ["Describe", "Context", "When", "It", "Specify", "AfterEach", "JustAfterEach", "AfterAll"];

/// What a call of Ginkgo's is called, without its package.
fn name_of(call: &Code) -> String {
    call.callee().unwrap_or_default().trim_start_matches("ginkgo.").to_owned()
}

/// Makes the spec the walk's target, and gives the outermost container around it.
pub fn enter(walk: &mut Walk<'_>) -> Option<Code> {
    let site = &walk.test.site;
    let file = walk.project.code(&site.path)?;
    let text = walk.project.text(&site.path).trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let outline = Outline::read(Language::of_path(&site.path)?, text.as_bytes())?;
    let spec = &outline.find(&site.names)?.definition;
    let way = file.way_down(|it| encloses(&it.span(), spec));
    let is_spec = |it: &&Code| it.span() == *spec && it.kind() != "statement_list";
    walk.target = Some(way.iter().find(is_spec)?.clone());
    if !walk.is_script() {
        // Outside a suite, Gomega has to be told whom its failures go to.
        let package = if text.contains(". \"github.com/onsi/gomega\"") { "" } else { "gomega." };
        let step = Step::of_text(&file, &format!("{package}RegisterTestingT(t)"));
        walk.steps.push(Step { need: Need::Always, ..step });
    }
    file.children().into_iter().find(|it| encloses(&it.span(), spec))
}

pub fn shape(statement: &Code) -> Option<Shape> {
    let call = match statement.kind() {
        "var_declaration" => defined(statement).value?,
        _ => statement.bare(),
    };
    let function = call.arguments().into_iter().find(|it| it.kind() == "func_literal")?;
    Some(match &*name_of(&call) {
        "BeforeEach" | "BeforeAll" => Shape::Hook(function.body()),
        "JustBeforeEach" => Shape::LateHook(function.body()),
        "DescribeTable" => Shape::Loop(Loop {
            row: parameters(&function).iter().flat_map(targets).collect(),
            key: None,
            spreads: true,
            body: function.field("body")?,
            closer: None,
            table: call,
        }),
        name if SCOPES.contains(&name) => {
            Shape::Scope { body: function.body(), function: Some(function) }
        }
        _ => return None,
    })
}

/// Edits after which Gomega's functions have the bare names by which the rules know them.
pub fn unqualified(statement: &Code) -> Vec<(Span, String)> {
    let is_its = |it: &Code| {
        it.kind() == "selector_expression"
            && (it.text_of("operand") == "gomega" || it.raw() == "g.Expect")
    };
    statement.descendants().filter(is_its).map(|it| (it.span(), it.text_of("field"))).collect()
}

/// The entries of a `DescribeTable` by their titles, each as a list of its values.
pub fn entries(table: &Code) -> Option<Vec<(String, Value)>> {
    let entry = |call: Code| {
        let arguments = Vec::from_iter(call.arguments().iter().map(Code::text));
        let (title, values) = arguments.split_first().filter(|_| name_of(&call) == "Entry")?;
        Some((title.clone(), format!("[]any{{{}}}", values.join(", ")).into()))
    };
    (name_of(table) == "DescribeTable")
        .then(|| table.arguments().into_iter().filter_map(entry).collect())
}
