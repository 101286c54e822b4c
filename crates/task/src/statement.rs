//! What an agent is told.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Example, Label, Script};

crate::named_enum! {
    /// Where a statement's words come from.
    #[derive(Default)]
    Voice {
        /// A template, filled in from a failure.
        #[default]
        Template = "template",
        Issue = "issue",
        PullRequest = "pull_request",
        Commit = "commit",
        /// The entries of a changelog, or the subjects of commits where it has none.
        Changelog = "changelog",
        Model = "model",
        /// Someone has edited it, and swemill leaves it as it is.
        User = "user",
    }
}

crate::named_enum! {
    /// How much of its examples a statement shows.
    #[derive(Default)]
    StatementDetail {
        /// What goes wrong, in words. The example has been run all the same.
        Symptom = "symptom",
        /// The example and its output, without a stack trace.
        #[default]
        Example = "example",
        Traceback = "traceback",
    }
}

/// What a family has to say of its task. A bug's examples come after it.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub text: String,
    /// Whether it says enough with no example.
    pub suffices: bool,
    /// The new names that the hidden tests need.
    pub interface: String,
    pub source: Voice,
    pub labels: BTreeSet<Label>,
}

const INTERFACE: &str = "\n## Interface\n\n";

impl Statement {
    /// The text, with the interface as its last section.
    pub fn whole(&self) -> String {
        match self.interface.is_empty() {
            true => self.text.clone(),
            false => format!("{}{INTERFACE}{}", self.text, self.interface),
        }
    }
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

/// All the statements of a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Problem {
    pub statement: String,
    /// The last section of `statement`, if it has one on new names.
    pub interface: String,
    #[serde(rename = "statement_source")]
    pub source: Voice,
    /// The first of these is in `statement`.
    pub written: Vec<Written>,
    /// What `statement` said before a model wrote it.
    pub plain: Option<String>,
    /// Where `plain` comes from. The first release did not keep that.
    #[serde(default)]
    pub plain_source: Option<Voice>,
    /// What people wrote about a real change.
    #[serde(default)]
    pub words: String,
    #[serde(default)]
    pub words_suffice: bool,
    /// One for each bug. A requirements document has none, and nor has a task of an earlier version.
    #[serde(default)]
    pub examples: Vec<Example>,
    #[serde(default)]
    pub statement_detail: StatementDetail,
    /// Whether showing the examples would leave no input to hold out.
    #[serde(default)]
    pub hides_examples: bool,
}

impl Problem {
    pub fn new(statement: &Statement) -> Self {
        Self {
            statement: statement.whole(),
            interface: statement.interface.clone(),
            source: statement.source,
            words: statement.text.clone(),
            words_suffice: statement.suffices,
            ..Self::default()
        }
    }

    /// The statement without its interface section.
    pub fn told(&self) -> &str {
        let text = self.statement.strip_suffix(&self.interface);
        text.and_then(|it| it.strip_suffix(INTERFACE)).unwrap_or(&self.statement)
    }

    /// Every statement, with its interface section. The first is `statement`.
    pub fn statements(&self) -> impl Iterator<Item = String> {
        let others = self.written.iter().skip(1).map(|it| self.with_interface(&it.text));
        [self.statement.clone()].into_iter().chain(others)
    }

    fn with_interface(&self, text: &str) -> String {
        Statement { interface: self.interface.clone(), ..text.to_owned().into() }.whole()
    }

    pub fn shown_detail(&self) -> StatementDetail {
        if self.hides_examples { StatementDetail::Symptom } else { self.statement_detail }
    }

    /// The code and the commands that a statement shows, now or at another level of detail.
    pub fn example_texts(&self) -> impl Iterator<Item = &str> {
        let examples = self.examples.iter().filter(|_| !self.hides_examples);
        examples.flat_map(|it| [&*it.script.code, &it.script.command])
    }

    /// Whether neither a model nor a user has written `statement`.
    pub fn is_plain(&self) -> bool {
        self.written.is_empty() && self.source != Voice::User
    }

    /// Sets the text that needs no model. One that a model or a user wrote stays in `statement`.
    pub fn set_plain(&mut self, text: &str) {
        match self.is_plain() {
            true => (self.statement, self.plain) = (self.with_interface(text), None),
            false => self.plain = Some(text.to_owned()),
        }
    }

    /// A user's text takes the place of all others. The interface section stays.
    pub fn edit(&mut self, text: &str) {
        let interface = format!("{INTERFACE}{}", self.interface);
        let text = text.trim().strip_suffix(interface.trim_end()).unwrap_or(text).trim();
        self.plain = self.plain.take().or_else(|| Some(self.told().to_owned()));
        (self.statement, self.source) = (self.with_interface(&format!("{text}\n")), Voice::User);
        self.written.clear();
    }

    /// Keeps these of the statements that a model wrote. With none, the plain one comes back.
    pub fn set_written(&mut self, written: Vec<Written>, plain_source: Voice) {
        let plain = self.plain.take().unwrap_or(self.told().to_owned());
        (self.statement, self.source) = (self.with_interface(&plain), plain_source);
        self.written.clear();
        written.into_iter().for_each(|it| _ = self.add_written(it));
    }

    /// Returns whether it has taken the place of `statement`.
    pub(crate) fn add_written(&mut self, written: Written) -> bool {
        if self.source == Voice::User {
            return false;
        } else if self.source != Voice::Model {
            self.plain_source = Some(self.source);
        }
        self.plain = self.plain.take().or_else(|| Some(self.told().to_owned()));
        let at = self.written.partition_point(|it| it.number < written.number);
        if at == 0 {
            self.statement = self.with_interface(&written.text);
            self.source = Voice::Model;
        }
        self.written.insert(at, written);
        at == 0
    }
}

/// A statement that a model wrote, without its interface section.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    /// Which of a task's statements it is, counted from 0.
    pub number: usize,
    pub text: String,
    pub model: String,
    pub voice: String,
    pub evidence: String,
    /// A requirements document has none.
    pub script: Option<Script>,
}

/// A statement's first line.
pub fn title_of(statement: &str) -> String {
    let line = statement.trim_start().lines().next().unwrap_or_default();
    format!("{:.140}", line.trim_start_matches(['#', ' ']))
}
