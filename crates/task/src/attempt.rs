//! An agent's try at a task: what it did, and how that was graded.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{AttemptId, Grade, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Attempt {
    pub id: AttemptId,
    /// Only an attempt that names one counts towards pass rates.
    pub model: Option<String>,
    /// The program that drove the model.
    pub agent: String,
    pub agent_version: String,
    /// Why it stopped, in the agent's own word.
    pub ending: String,
    pub usage: Usage,
    /// How many of its requests the model's server failed to answer, if it ran inside its episode.
    #[serde(default)]
    pub model_faults: usize,
    pub patch: String,
    pub grade: Grade,
}

impl Attempt {
    /// An empty list takes everybody's.
    pub fn is_by(&self, models: &[String]) -> bool {
        models.is_empty() || self.model.as_ref().is_some_and(|it| models.contains(it))
    }
}

crate::named_enum! {
    Speaker {
        System = "system",
        User = "user",
        Agent = "agent",
    }
}

/// One message, with the actions in it and what came of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub speaker: Speaker,
    /// As it was said.
    pub text: String,
    /// Where `text` spells out its calls, or how to make them: the same without that.
    pub bare: Option<String>,
    pub calls: Vec<Call>,
    pub results: Vec<CallResult>,
    /// Set on the first turn of a conversation that was recorded on its way to a model, with the tools
    /// that were offered, in OpenAI's notation. An agent can hold several conversations in one attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tools: Option<Vec<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<Tokens>,
}

/// What a model's server has told of the tokens of one answer. A list that it has not given is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub prompt_token_ids: Vec<u64>,
    pub completion_token_ids: Vec<u64>,
    pub logprobs: Vec<f64>,
}

impl Turn {
    pub fn new(speaker: Speaker, text: String) -> Self {
        Self {
            speaker,
            text,
            bare: None,
            calls: Vec::new(),
            results: Vec::new(),
            tools: None,
            tokens: None,
        }
    }

    /// Adds a command of the shell, with what the agent was told of it.
    pub fn with_command(mut self, number: usize, command: &str, told: Option<String>) -> Self {
        let id = format!("call_{number}");
        self.results.extend(told.map(|text| CallResult { call: Some(id.clone()), text }));
        let arguments = Map::from_iter([("command".to_owned(), command.into())]);
        self.calls.push(Call { id, name: Call::SHELL.to_owned(), arguments });
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: Map<String, Value>,
}

impl Call {
    pub const SHELL: &str = "bash";

    /// The tool of that name, in OpenAI's notation.
    pub fn shell_definition() -> Value {
        let command = json!({ "type": "string", "description": "A bash script" });
        json!({ "type": "function", "function": {
            "name": Self::SHELL,
            "description": "Runs a command in the repository, and returns its output",
            "parameters": { "type": "object", "properties": { "command": command }, "required": ["command"] },
        }})
    }

    /// The script, if it is a call of a shell.
    pub fn command(&self) -> Option<&str> {
        let is_shell = [Self::SHELL, "shell", "execute_bash", "run_shell_command"]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(&self.name));
        self.arguments.get("command")?.as_str().filter(|_| is_shell)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CallResult {
    /// The id of a call of the same turn.
    pub call: Option<String>,
    pub text: String,
}
