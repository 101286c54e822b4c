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

    /// Undoes [`Self::whole`].
    pub fn text_of<'a>(whole: &'a str, interface: &str) -> &'a str {
        whole.strip_suffix(interface).and_then(|it| it.strip_suffix(INTERFACE)).unwrap_or(whole)
    }
}

impl From<String> for Statement {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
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
