//! Lets a process with no key, such as a pod's, ask models through the command that has the keys.
//! The cache, the budget and the limit on requests at once then stay in one place.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use swemill_task::{ModelStage, Rejected, Reply, locked};

use crate::{Message, Model, Models, Prompts, Request, Settings};

/// Carries a question to the command, and waits for its answer.
pub type Relay<'a> = &'a (dyn Fn(&[u8]) -> Result<Vec<u8>> + Sync);

/// All of [`Settings`] that decides what is asked. It has no key and no address.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Delegation {
    models: BTreeMap<ModelStage, String>,
    /// The user's own, by name.
    prompts: BTreeMap<String, String>,
    most_tokens: u32,
    steps: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Question {
    Ask { stage: ModelStage, name: String, messages: Vec<Message>, tools: Vec<Value>, draw: usize },
    Recall { key: String },
    Record { key: String, observation: String },
}

#[derive(Serialize, Deserialize)]
struct Answered {
    reply: Result<Reply, Rejected>,
    takes_no_tools: bool,
    halt: Option<Rejected>,
}

impl Delegation {
    pub fn of(settings: &Settings) -> Self {
        let first =
            |(stage, all): (&ModelStage, &Vec<Model>)| Some((*stage, all.first()?.name.clone()));
        Self {
            models: settings.models.iter().filter_map(first).collect(),
            prompts: settings.prompts.own.clone(),
            most_tokens: settings.most_tokens,
            steps: settings.steps,
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        let models = self.models.iter().map(|(stage, name)| (*stage, vec![Model::relayed(name)]));
        Ok(Settings {
            models: models.collect(),
            prompts: Prompts::new(|name| Ok(self.prompts.get(name).cloned()))?,
            most_tokens: self.most_tokens,
            steps: self.steps,
            ..Settings::without_models()?
        })
    }
}

pub(crate) fn pass<T: serde::de::DeserializeOwned>(
    relay: Relay<'_>,
    question: &Question,
) -> Result<T> {
    Ok(serde_json::from_slice(&relay(&serde_json::to_vec(question)?)?)?)
}

impl Models<'_> {
    pub(crate) fn ask_through(
        &self,
        relay: Relay<'_>,
        request: &Request<'_>,
    ) -> Result<Result<Reply, Rejected>> {
        let Request { stage, model, messages, tools, draw } = request.clone();
        let Answered { reply, takes_no_tools, halt } =
            pass(relay, &Question::Ask { stage, name: model.name.clone(), messages, tools, draw })?;
        reply.iter().try_for_each(|it| self.database.add_reply(&request.key(), it))?;
        let mut state = locked(&self.state);
        state.takes_no_tools = takes_no_tools;
        // Answers that are paid for already can still be had after a halt.
        state.halt = halt.filter(|_| reply.is_err());
        Ok(reply)
    }

    /// The command's side of a [`Relay`].
    pub fn answer(&self, question: &[u8]) -> Result<Vec<u8>> {
        match serde_json::from_slice(question)? {
            Question::Ask { stage, name, messages, tools, draw } => {
                let reply = match self.of(stage).filter(|it| it.name == name) {
                    Some(model) => self.reply(&Request { stage, model, messages, tools, draw })?,
                    // A pod of a command that was killed, and is repeated with other models.
                    None => Err(swemill_task::Rejection::ModelFailed
                        .because("its model is no longer named")),
                };
                serde_json::to_vec(&Answered {
                    reply,
                    takes_no_tools: self.takes_no_tools(),
                    halt: self.halt(),
                })
            }
            Question::Recall { key } => serde_json::to_vec(&self.observation(&key)?),
            Question::Record { key, observation } => {
                self.record(&key, &observation)?;
                serde_json::to_vec(&())
            }
        }
        .context("cannot answer a pod")
    }
}
