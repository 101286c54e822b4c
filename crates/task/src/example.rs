//! The example of a statement: code that has failed on the start tree and passed on the solved one.

use serde::{Deserialize, Serialize};

use crate::Tree;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Script {
    /// Where `code` is saved. Both are empty for a command that carries its own input.
    pub path: String,
    pub code: String,
    /// For bash, in the repository's root.
    pub command: String,
}

impl Script {
    /// In bytes.
    pub fn size(&self) -> usize {
        self.code.len() + self.command.len()
    }
}

crate::named_enum! {
    /// From the most to the least like what a user would write.
    ExampleKind {
        /// A program of its own, made from a failing test.
        Script = "script",
        /// The same, made from a call that a failing test was seen to make.
        RecordedCall = "recorded_call",
        /// One small test, since the code is private or only the test runner can load it.
        Test = "test",
        /// A command that adds one test and runs it.
        Command = "command",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Example {
    pub kind: ExampleKind,
    pub script: Script,
    /// What it printed on the start tree, with any stack trace.
    pub output: String,
    pub claim: Claim,
}

crate::named_enum! {
    /// What an example demands of its result.
    #[derive(Default)]
    Relation {
        Equals = "equals",
        Differs = "differs",
        IsTrue = "is_true",
        IsFalse = "is_false",
        Contains = "contains",
        Lacks = "lacks",
        Matches = "matches",
        IsInstance = "is_instance",
        Raises = "raises",
        Warns = "warns",
        /// It returns no error, in a language that returns them.
        Succeeds = "succeeds",
        /// A condition of another shape holds.
        Holds = "holds",
        /// It only has to come to its end.
        #[default]
        Runs = "runs",
    }
}

/// What an example is about. Each text is code, and is empty if it is not known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Claim {
    pub relation: Relation,
    /// The expression that is checked.
    pub actual: String,
    /// Whether that makes sense without the rest of the example.
    pub stands_alone: bool,
    /// The other side of the relation, or the whole condition.
    pub expected: String,
    /// The value that the start tree gave.
    pub seen: String,
    /// The type of the error that it ended with, and that error's message.
    pub error: String,
    pub message: String,
    /// The public function or type that the example is about.
    pub subject: String,
    /// The arguments that set this use of it apart.
    pub inputs: Vec<String>,
}

pub struct ScriptRun {
    /// `None` if it ran past a limit.
    pub passed: Option<bool>,
    pub output: String,
}

/// Runs scripts as an agent would: one after another in one sandbox, whose files change in between.
pub trait ScriptRunner {
    fn run(&mut self, tree: &Tree, script: &Script) -> anyhow::Result<ScriptRun>;

    /// The next script finds nothing that earlier ones have left.
    fn reset(&mut self);
}
