//! One import, definition or statement that an example may need.

use std::collections::BTreeSet;

use crate::code::Code;
use crate::names::{Binds, FUNCTIONS, defined, references};

#[derive(Clone, Default, PartialEq)]
pub enum Place {
    Import,
    /// Outside the main function, if the example has one.
    Definition,
    #[default]
    Statement,
    /// The head of a block that holds all later statements, with what closes it.
    Opening(String),
}

/// When a step is kept although no other needs a name of it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Need {
    #[default]
    Never,
    /// Only if the example does not work without it.
    Unlikely,
    /// Also at the first try, if it touches a name that is needed.
    IfRelated,
    /// At the first try.
    Likely,
    Always,
}

/// Where the names of a step come from.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Source {
    #[default]
    Other,
    Library,
    /// A part of the library that users are not meant to reach.
    Internal,
    /// The project's tests, or a library for testing.
    Tests,
    /// Only a test has it.
    Runner,
}

#[derive(Clone, Default)]
pub struct Step {
    pub text: String,
    pub place: Place,
    pub need: Need,
    pub source: Source,
    pub binds: Binds,
    pub defines: Vec<String>,
    pub uses: BTreeSet<String>,
    /// All its names, with those of members.
    pub words: BTreeSet<String>,
    /// It is kept if another step has one of these words, as a method is with its type.
    pub goes_with: Vec<String>,
    /// What its names are given.
    pub value: Option<Code>,
    /// The function or class as it stands in its file.
    pub origin: Option<Code>,
    /// For an import that can share a line with others: what stands before and after `text`.
    pub around: Option<(String, String)>,
}

impl Step {
    pub fn of(code: &Code) -> Self {
        let own = defined(code);
        let text = |name: &Code| name.raw().to_owned();
        let words = code
            .descendants()
            .filter(|it| it.kind().contains("identifier") && it.children().is_empty());
        Self {
            text: code.text(),
            binds: own.binds,
            defines: own.names.iter().map(text).collect(),
            uses: references(code).iter().filter(|it| !own.names.contains(it)).map(text).collect(),
            words: words.map(|it| text(&it)).collect(),
            value: own.value,
            ..Self::default()
        }
    }

    /// Several statements as one step. `like` gives the language.
    pub fn of_text(like: &Code, text: &str) -> Self {
        let mut parts = like.parse(text).into_iter().map(|it| Self::of(&it));
        let mut step = parts.next().unwrap_or_default();
        for part in parts {
            step.uses.extend(part.uses.into_iter().filter(|it| !step.defines.contains(it)));
            step.words.extend(part.words);
            step.defines.extend(part.defines);
            step.value = None;
        }
        Self { text: text.to_owned(), ..step }
    }

    pub fn import(name: &str, text: &str, source: Source) -> Self {
        Self {
            text: text.to_owned(),
            place: Place::Import,
            defines: vec![name.to_owned()],
            source,
            ..Self::default()
        }
    }

    pub fn within(self, before: &str, after: &str) -> Self {
        Self { around: Some((before.to_owned(), after.to_owned())), ..self }
    }

    /// A name that only a test has.
    pub fn of_runner(name: &str) -> Self {
        Self {
            defines: vec![name.to_owned()],
            source: Source::Runner,
            place: Place::Definition,
            ..Self::default()
        }
    }

    /// Whether a statement only defines a function or a type.
    pub fn is_function(statement: &Code) -> bool {
        let own = defined(statement);
        own.binds == Binds::Definition || own.value.is_some_and(|it| it.is(FUNCTIONS))
    }

    pub fn is_import(&self) -> bool {
        self.place == Place::Import
    }

    /// Whether some of it can run later, and change what it names.
    pub fn has_function(&self) -> bool {
        let mut parts = self.value.iter().flat_map(Code::descendants);
        self.is_late() || parts.any(|it| it.is(FUNCTIONS))
    }

    /// Whether it looks its names up later, when it is called.
    pub fn is_late(&self) -> bool {
        self.binds == Binds::Definition || self.value.as_ref().is_some_and(|it| it.is(FUNCTIONS))
    }
}
