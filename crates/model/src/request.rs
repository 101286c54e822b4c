//! One conversation, as it is sent to a model.

use serde::Serialize;
use swemill_task::{ModelStage, digest};

use crate::provider::Model;

#[derive(Clone, Debug, Serialize)]
pub struct Message {
    pub role: &'static str,
    pub content: String,
}

#[derive(Clone)]
pub struct Request<'a> {
    pub stage: ModelStage,
    pub model: &'a Model,
    pub messages: Vec<Message>,
    /// Tells apart requests that are the same and are each to get an answer.
    pub draw: usize,
}

impl Request<'_> {
    /// It holds no URL, so answers stay valid when a server moves, or a batch takes its place.
    pub fn key(&self) -> String {
        let (draw, texts) = (self.draw.to_string(), self.messages.iter().map(|it| &*it.content));
        format!(
            "{}-{:.40}",
            self.stage,
            digest([&*self.model.name, &draw].into_iter().chain(texts))
        )
    }
}
