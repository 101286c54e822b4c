//! One conversation, as it is sent to a model.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use swemill_task::{Call, ModelStage, digest};

use crate::provider::Model;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub role: Cow<'static, str>,
    pub content: String,
    pub calls: Vec<Call>,
    /// For one with calls, what is sent in its place.
    pub as_given: Option<Value>,
    /// The id of the call whose result it is.
    pub answers: Option<String>,
}

impl Message {
    pub fn new(role: &'static str, content: String) -> Self {
        Self { role: role.into(), content, calls: Vec::new(), as_given: None, answers: None }
    }

    /// All that it says, as one text.
    pub(crate) fn whole(&self) -> String {
        self.as_given.as_ref().map_or_else(|| self.content.clone(), Value::to_string)
    }
}

#[derive(Clone)]
pub struct Request<'a> {
    pub stage: ModelStage,
    pub model: &'a Model,
    pub messages: Vec<Message>,
    /// Those that the model may call, in OpenAI's notation.
    pub tools: Vec<Value>,
    /// Tells apart requests that are the same and are each to get an answer.
    pub draw: usize,
}

impl Request<'_> {
    /// It holds no URL, so answers stay valid when a server moves, or a batch takes its place.
    pub fn key(&self) -> String {
        let texts =
            self.messages.iter().map(Message::whole).chain(self.tools.iter().map(Value::to_string));
        let start = [self.model.name.clone(), self.draw.to_string()];
        format!("{}-{:.40}", self.stage, digest(start.into_iter().chain(texts)))
    }
}
