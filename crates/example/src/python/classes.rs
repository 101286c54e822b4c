//! Takes a class of tests apart: its attributes become variables, and its methods functions.

use swemill_syntax::Span;

use super::{decorator, decorators, name_of, undecorated};
use crate::code::Code;
use crate::names::{FUNCTIONS, defined};
use crate::walk::{Walk, parameters};

/// In the order in which they run.
const SET_UP: [&str; 6] =
    ["setUpClass", "setup_class", "setUp", "asyncSetUp", "setup_method", "setup"];
/// How many classes of a family are read.
const MOST_CLASSES: usize = 16;

/// A class and those that it inherits from, nearest first. A test outside any class has none.
#[derive(Default)]
pub struct Class(pub Vec<Code>);

/// The last function or class of this name in the files that are loaded.
pub fn definition(walk: &Walk<'_>, name: &str) -> Option<Code> {
    walk.steps.iter().rev().filter_map(|it| it.origin.clone()).find(|it| name_of(it) == name)
}

impl Class {
    /// `names` lead through the classes around it.
    pub fn find(walk: &Walk<'_>, names: &[&str]) -> Option<Self> {
        let mut class = definition(walk, names.first()?)?;
        for name in &names[1..] {
            class = Self(vec![class]).member(name)?;
        }
        let (mut family, mut open) = (Vec::new(), vec![class]);
        for _ in 0..MOST_CLASSES {
            let Some(class) = open.pop() else { break };
            let bases = undecorated(&class)
                .field("superclasses")
                .map(|it| it.children())
                .unwrap_or_default();
            open.extend(
                bases.iter().rev().filter_map(|it| definition(walk, it.raw().rsplit('.').next()?)),
            );
            // A class can have the name of its base, as in `class TestCase(unittest.TestCase)`.
            open.retain(|it| *it != class);
            family.retain(|it| *it != class);
            family.push(class);
        }
        Some(Self(family))
    }

    /// Those of the nearest class come last.
    pub fn members(&self) -> Vec<Code> {
        self.0.iter().rev().flat_map(|it| undecorated(it).body()).collect()
    }

    pub fn member(&self, name: &str) -> Option<Code> {
        self.members().into_iter().rfind(|it| defined(it).names.iter().any(|it| it.raw() == name))
    }

    pub fn add_members(&self, walk: &mut Walk<'_>) {
        let first = walk.steps.len();
        for member in self.members() {
            let name = defined(&member).names.first().map(Code::text).unwrap_or_default();
            let is_runners = name.starts_with("test") && undecorated(&member).is(FUNCTIONS)
                || SET_UP.contains(&&*name)
                || decorator(&member, "fixture").is_some();
            if !is_runners && self.member(&name).is_some_and(|it| it == member) {
                walk.earlier(&member);
            }
        }
        walk.as_definitions(first);
        SET_UP.into_iter().for_each(|name| self.add_set_up(walk, name, 0));
    }

    /// Writes out a method that runs before the test. `from` is the first class that is searched.
    fn add_set_up(&self, walk: &mut Walk<'_>, name: &str, from: usize) {
        let own = |at: usize| Some((at, Self(vec![self.0[at].clone()]).member(name)?));
        let Some((at, method)) = (from..self.0.len()).find_map(own) else { return };
        for statement in undecorated(&method).body() {
            match statement.bare().callee().is_some_and(|it| it.ends_with(&format!(".{name}"))) {
                true => self.add_set_up(walk, name, at + 1),
                false => walk.earlier(&statement),
            }
        }
    }
}

/// The edits that take a statement, or a whole method, out of its class.
pub fn without_self(statement: &Code) -> Vec<(Span, String)> {
    let is_self = |it: &Code| ["self", "cls"].contains(&it.raw());
    let function = undecorated(statement);
    let is_method = function.is(FUNCTIONS)
        && statement.ancestors().nth(1).is_some_and(|it| it.kind() == "class_definition");
    // A class that the statement defines has a `self` of its own.
    let is_others = |name: &Code| {
        let mut around = name
            .ancestors()
            .take_while(|it| statement.holds(it))
            .filter(|it| !is_method || *it != function);
        around.any(|it| it.is(FUNCTIONS) && parameters(&it).iter().any(|it| it.raw() == name.raw()))
    };
    let attributes = statement.descendants().filter(|it| it.kind() == "attribute");
    let prefix = |attribute: Code| {
        let object = attribute.field("object").filter(|it| is_self(it) && !is_others(it))?;
        Some((object.span().start..attribute.field("attribute")?.span().start, String::new()))
    };
    let mut edits = Vec::from_iter(attributes.filter_map(prefix));
    if is_method {
        let own = parameters(&function);
        let end = |first: &Code| own.get(1).map_or(first.span().end, |it| it.span().start);
        edits.extend(
            own.first()
                .filter(|it| is_self(it))
                .map(|it| (it.span().start..end(it), String::new())),
        );
        let is_plain = decorators(statement).iter().all(|it| it.raw().ends_with("method"));
        edits.extend(
            is_plain.then(|| (statement.span().start..function.span().start, String::new())),
        );
    }
    edits
}
