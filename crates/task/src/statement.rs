//! What an agent is told.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::Label;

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
        Model = "model",
    }
}

#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub text: String,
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
}

impl Problem {
    pub fn new(statement: &Statement) -> Self {
        Self {
            statement: statement.whole(),
            interface: statement.interface.clone(),
            source: statement.source,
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

    /// Returns whether it has taken the place of `statement`.
    pub(crate) fn add_written(&mut self, written: Written) -> bool {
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

/// It has failed on the start tree and passed on the solved one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Script {
    pub path: String,
    pub code: String,
    pub command: String,
}
