//! Asks models, through the cache and within the budget.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::Result;
use serde::Serialize;
use swemill_store::Database;
use swemill_task::{
    Ending, ModelStage, Permits, Rejected, Rejection, Reply, Usage, locked, refuse,
};

use crate::provider::Model;
use crate::relay::{Question, Relay, pass};
use crate::request::{Message, Request};
use crate::settings::Settings;
use crate::transport::{Fault, Transport};
use crate::{answer, wire};

/// After this many requests in a row with no answer, no more are sent.
pub(crate) const FAILURES: usize = 5;

/// What one command asked of models.
#[derive(Clone, Default, Serialize)]
pub struct Account {
    /// What it paid for.
    #[serde(flatten)]
    pub usage: Usage,
    pub cached: usize,
    pub pending: usize,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) account: Account,
    /// By model and key.
    pub(crate) pending: BTreeMap<String, BTreeMap<String, String>>,
    pub(crate) failures: usize,
    pub(crate) takes_no_tools: bool,
    pub(crate) halt: Option<Rejected>,
}

pub struct Models<'a> {
    pub settings: &'a Settings,
    pub database: &'a Database,
    pub(crate) transport: Transport<'a>,
    pub(crate) turns: Permits,
    pub(crate) state: Mutex<State>,
    relay: Option<Relay<'a>>,
}

impl<'a> Models<'a> {
    /// Nothing is sent yet.
    pub fn new(
        settings: &'a Settings,
        database: &'a Database,
        note: &'a (dyn Fn(&str) + Sync),
    ) -> Self {
        Self {
            settings,
            database,
            transport: Transport::new(settings.timeout, note),
            turns: Permits::new(settings.jobs),
            state: Mutex::default(),
            relay: None,
        }
    }

    /// Has another process send the requests, and keep what agents are told.
    pub fn through(self, relay: Relay<'a>) -> Self {
        Self { relay: Some(relay), ..self }
    }

    pub fn of(&self, stage: ModelStage) -> Option<&'a Model> {
        self.settings.models.get(&stage)?.first()
    }

    /// The start of a conversation, from the template that is named for the stage.
    pub fn request(&self, stage: ModelStage, values: impl Serialize) -> Result<Request<'a>> {
        let Some(model) = self.of(stage) else {
            refuse!("`{stage}` needs a model. Name one with --model.");
        };
        let content = self.settings.prompts.render(stage.name(), values)?;
        Ok(Request {
            stage,
            model,
            messages: vec![Message::new("user", content)],
            tools: Vec::new(),
            draw: 0,
        })
    }

    /// The answer, without its reasoning. An `Err` is swemill's own fault or an interruption.
    pub fn ask(&self, request: &Request<'_>) -> Result<Result<String, Rejected>> {
        Ok(self.ask_for_message(request)?.map(|it| it.content))
    }

    /// The same, with the answer's calls of tools.
    pub fn ask_for_message(&self, request: &Request<'_>) -> Result<Result<Message, Rejected>> {
        let reply = swemill_task::unless_rejected!(self.reply(request)?);
        let text = answer::without_reasoning(&reply.text);
        Ok(match reply.ending {
            Ending::Overflow => Err(Rejection::ContextOverflow.because(reply.text)),
            Ending::CutOff => Err(Rejection::CutOff.because("a larger --max-tokens asks again")),
            Ending::Whole if text.trim().is_empty() && reply.calls.is_empty() => {
                Err(Rejection::NoAnswer.because("it is empty"))
            }
            Ending::Whole => Ok(Message {
                calls: reply.calls,
                as_given: reply.message,
                ..Message::new("assistant", text.replace("\r\n", "\n"))
            }),
        })
    }

    pub(crate) fn reply(&self, request: &Request<'_>) -> Result<Result<Reply, Rejected>> {
        if let Some(relay) = self.relay {
            return self.ask_through(relay, request);
        }
        let (key, limit) = (request.key(), self.settings.most_tokens);
        Ok(Ok(
            match self
                .database
                .reply(&key)?
                .filter(|it| it.ending == Ending::Whole || it.limit == limit)
            {
                Some(reply) => {
                    locked(&self.state).account.cached += 1;
                    reply
                }
                None if self.settings.is_batch => {
                    let (mut state, line) =
                        (locked(&self.state), wire::batch_line(request, &key, limit));
                    let is_new = state
                        .pending
                        .entry(request.model.name.clone())
                        .or_default()
                        .insert(key, line)
                        .is_none();
                    state.account.pending += usize::from(is_new);
                    return Ok(Err(Rejection::Pending.because("")));
                }
                None => swemill_task::unless_rejected!(self.send(request, &key)?),
            },
        ))
    }

    pub(crate) fn send(&self, request: &Request<'_>, key: &str) -> Result<Result<Reply, Rejected>> {
        let _turn = self.turns.take();
        if let Some(halt) = self.halt() {
            return Ok(Err(halt));
        }
        let sent =
            self.transport.send(request, self.settings.most_tokens, &self.settings.budget)?;
        let mut state = locked(&self.state);
        let (rejected, is_final) = match sent {
            Ok(reply) => {
                self.database.add_reply(key, &reply)?;
                state.account.usage.add(&reply.usage);
                state.failures = 0;
                return Ok(Ok(reply));
            }
            Err(Fault::Budget(why)) => (Rejection::OverBudget.because(why), true),
            Err(Fault::Lasting(why)) => (Rejection::ModelFailed.because(why), true),
            Err(Fault::NoTools(why)) => {
                state.takes_no_tools = true;
                (Rejection::ModelFailed.because(why), false)
            }
            // Where other requests are answered, a refusal is about this one.
            Err(Fault::Refused(why))
                if state.account.cached > 0 || state.account.usage.requests > 0 =>
            {
                (Rejection::ModelFailed.because(why), false)
            }
            Err(Fault::Passing(why) | Fault::Refused(why)) => {
                state.failures += 1;
                (Rejection::ModelFailed.because(why), state.failures >= FAILURES)
            }
        };
        if is_final {
            state.halt.get_or_insert(rejected.clone());
        }
        Ok(Err(rejected))
    }

    /// What an agent was told before under this key.
    pub fn observation(&self, key: &str) -> Result<Option<String>> {
        match self.relay {
            Some(relay) => pass(relay, &Question::Recall { key: key.to_owned() }),
            None => Ok(self.database.observation(key)?.filter(|_| !self.settings.retries)),
        }
    }

    pub fn record(&self, key: &str, observation: &str) -> Result<()> {
        match self.relay {
            Some(relay) => pass(
                relay,
                &Question::Record { key: key.to_owned(), observation: observation.to_owned() },
            ),
            None => self.database.add_observation(key, observation),
        }
    }

    /// Whether a server has refused a request for offering tools.
    pub fn takes_no_tools(&self) -> bool {
        locked(&self.state).takes_no_tools
    }

    /// Why no more requests are sent, if none are.
    pub fn halt(&self) -> Option<Rejected> {
        locked(&self.state).halt.clone()
    }

    pub fn account(&self) -> Account {
        locked(&self.state).account.clone()
    }
}
