//! What differs between languages: the forms of their tests, and how a script is written and run.
//!
//! Each has a file in `languages/`, whose patterns are described in `pattern.rs`.

use std::collections::BTreeMap;

use regex::Regex;
use serde::Deserialize;
use swemill_syntax::{Language, Span};
use swemill_task::{Relation, Script};

use crate::bindings::Value;
use crate::code::Code;
use crate::draft::{Draft, Listing};
use crate::pattern::{Holes, Pattern, Tokens, regex};
use crate::project::{FailingTest, Project};
use crate::step::Step;
use crate::walk::Walk;
use crate::{go, java, javascript, python, rust};

pub fn for_test(project: &Project<'_>, test: &FailingTest) -> Option<&'static dyn Dialect> {
    // Python's examples can be in any kind of file.
    for_path(if project.is_python() { ".py" } else { &test.site.path })
}

pub fn for_path(path: &str) -> Option<&'static dyn Dialect> {
    Some(match Language::of_path(path)?.name {
        "python" => &python::Python,
        "javascript" | "typescript" | "tsx" => &javascript::JavaScript,
        "go" => &go::Go,
        "rust" => &rust::Rust,
        "java" => &java::Java,
        _ => return None,
    })
}

#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Expression(Regex);

impl From<String> for Expression {
    fn from(text: String) -> Self {
        Self(regex(&text))
    }
}

impl std::ops::Deref for Expression {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// What ends a statement.
    pub terminator: String,
    /// What stands in the place of a statement that is dropped from a block.
    #[serde(default)]
    pub filler: String,
    /// Whether each run has to compile first.
    #[serde(default)]
    pub compiles: bool,
    #[serde(default)]
    pub has_overloads: bool,
    /// Whether an example may be a test, where no script can be made.
    #[serde(default)]
    pub has_test_form: bool,
    /// Gives the variable `$V` the value `$A`. The second has the type `$T` too.
    pub declaration: String,
    pub typed_declaration: Option<String>,
    /// Fails the script for the condition `$C`.
    pub assertion: String,
    /// The same, and prints the variable `$A`. It is absent where `assertion` prints it anyway.
    pub telling_assertion: Option<String>,
    /// What it prints in place of `$A`, for a check whose template starts in this way.
    #[serde(default)]
    pub printed: BTreeMap<String, String>,
    /// Matches code that may check something.
    pub mentions_check: Expression,
    /// The names that a test runner gives to tests.
    pub runner_names: Expression,
    /// Finds the `type` and the `message` of the error in a script's output. The last one counts.
    pub error: Expression,
    /// Matches the output of a script that has to be started in another way.
    pub another_way: Option<Expression>,
    /// Matches the output of a script that is not even valid.
    pub invalid: Expression,
    /// Each is a check, what it says of `$A`, and its condition, or else whole statements with a line break.
    pub checks: Vec<(Pattern, Relation, String)>,
    /// Statements that only a test runner has a use for.
    #[serde(default)]
    pub dropped: Vec<Pattern>,
    /// They are made before checks are looked for.
    #[serde(default)]
    pub rewrites: Vec<(Pattern, String)>,
    /// What brings each name that the templates use.
    #[serde(default)]
    pub imports: BTreeMap<String, String>,
    /// What stands for each of the runner's own fixtures.
    #[serde(default)]
    pub fixtures: BTreeMap<String, String>,
}

impl Rules {
    pub fn read(text: &str) -> Self {
        toml::from_str(text).expect("a test reads the rules of every language")
    }

    pub fn check(&self, statement: &Code) -> Option<Check> {
        let tokens = Tokens::new(statement);
        self.checks.iter().find_map(|(pattern, relation, template)| {
            Some(Check::new(*relation, tokens.fit(pattern)?, template))
        })
    }
}

/// A statement that checks something. Its holes are `$A` for the result and `$B` for the expectation.
pub struct Check {
    pub relation: Relation,
    pub holes: Holes,
    pub template: String,
    /// Whether `template` is a whole statement, and no condition.
    pub is_whole: bool,
    /// A statement that the check starts with.
    pub before: String,
}

impl Check {
    pub fn new(relation: Relation, holes: Holes, template: &str) -> Self {
        let is_whole = template.contains('\n');
        Self { relation, holes, template: template.to_owned(), is_whole, before: String::new() }
    }
}

/// What a statement is to the test that fails inside it.
pub enum Shape {
    /// A test or a group of tests, of which only the statements matter.
    Scope {
        function: Option<Code>,
        body: Vec<Code>,
    },
    /// It runs before the tests of its group.
    Hook(Vec<Code>),
    /// It runs right before each of them, after the hooks of inner groups too.
    LateHook(Vec<Code>),
    /// One of these blocks runs, after a statement.
    Branches(Option<Code>, Vec<Code>),
    Loop(Loop),
    /// A block whose head stays, with what closes it.
    Opening(Code, &'static str),
    Plain,
}

pub struct Loop {
    pub table: Code,
    /// The patterns that get each row, and its key or number.
    pub row: Vec<Code>,
    pub key: Option<Code>,
    /// Whether a row that is a list gives one value to each pattern.
    pub spreads: bool,
    pub body: Code,
    /// What closes it, if it can stay a loop.
    pub closer: Option<&'static str>,
}

impl Loop {
    /// One that gives its body each row whole, and no key.
    pub fn over(table: Code, row: Vec<Code>, body: Code, closer: &'static str) -> Self {
        Self { table, row, key: None, spreads: false, body, closer: Some(closer) }
    }
}

pub trait Dialect: Sync {
    fn rules(&self) -> &'static Rules;

    /// Adds the steps that come before the test, and gives the statements among which it fails.
    fn enter(&self, walk: &mut Walk<'_>) -> Option<Vec<Code>>;

    fn shape(&self, statement: &Code) -> Shape;

    /// The steps of a statement that imports something.
    fn imports(&self, _: &Walk<'_>, _statement: &Code) -> Option<Vec<Step>> {
        None
    }

    /// The changes that let a statement run outside its file and its class.
    fn moved(&self, _: &Walk<'_>, _statement: &Code) -> Vec<(Span, String)> {
        Vec::new()
    }

    fn check(&self, statement: &Code) -> Option<Check> {
        self.rules().check(statement)
    }

    /// The elements of a list, or the fields of a record, if `value` is written out as one.
    fn parts(&self, _: &Walk<'_>, value: &Code) -> Option<Vec<(String, Value)>> {
        crate::bindings::parts(value)
    }

    fn scripts(&self, project: &Project<'_>, draft: &Draft<'_>, listing: Listing) -> Vec<Script>;
}

/// The shape of the statements that most languages have.
pub fn common_shape(statement: &Code) -> Shape {
    let code = if statement.kind() == "expression_statement" {
        statement.bare()
    } else {
        statement.clone()
    };
    if code.is(&["if_statement", "if_expression", "elif_clause"]) {
        let bodies = code.field("consequence").into_iter().chain(code.fields("alternative"));
        return Shape::Branches(
            code.field("initializer"),
            bodies
                .map(|it| it.field("body").filter(|_| it.kind() == "else_clause").unwrap_or(it))
                .collect(),
        );
    }
    match code.is(&["block", "statement_block"]) {
        true => Shape::Scope { function: None, body: code.statements() },
        false => Shape::Plain,
    }
}
