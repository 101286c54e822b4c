//! The one way to a model: through a cache, under a budget, to a server or a batch file.

pub mod agent;
pub mod answer;
mod batch;
mod budget;
mod permits;
mod prompts;
mod provider;
mod transport;
mod wire;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use swemill_store::Database;
use swemill_task::{Ending, ModelStage, Rejected, Rejection, Reply, Usage, digest, locked, refuse};

pub use self::budget::{Budget, Price, amount};
pub use self::permits::Permits;
pub use self::prompts::{PROMPTS, Prompts};
pub use self::provider::Model;
use self::transport::{Fault, Transport};

/// After this many requests in a row with no answer, no more are sent.
const FAILURES: usize = 5;

/// What the user has asked for.
pub struct Settings {
    /// Only `judge` uses more than the first.
    pub models: BTreeMap<ModelStage, Vec<Model>>,
    pub prompts: Prompts,
    pub jobs: usize,
    pub timeout: Duration,
    /// Of one answer, with its reasoning.
    pub most_tokens: u32,
    /// Of the set-up agent, and of an attempt.
    pub steps: usize,
    pub budget: Budget,
    /// If so, nothing is sent, and a request that the cache cannot answer waits.
    pub is_batch: bool,
    /// Whether what an agent was told before is found out anew, since the machine may have been at fault.
    pub retries: bool,
}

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
struct State {
    account: Account,
    /// By model and key.
    pending: BTreeMap<String, BTreeMap<String, String>>,
    failures: usize,
    halt: Option<Rejected>,
}

pub struct Models<'a> {
    pub settings: &'a Settings,
    pub database: &'a Database,
    transport: Transport<'a>,
    turns: Permits,
    state: Mutex<State>,
}

impl Settings {
    /// For work in which no model is asked.
    pub fn without_models() -> Result<Self> {
        Ok(Self {
            models: BTreeMap::new(),
            prompts: Prompts::new(|_| Ok(None))?,
            jobs: 1,
            timeout: Duration::ZERO,
            most_tokens: 0,
            steps: 0,
            budget: Budget::new(None, None, Vec::new()),
            is_batch: false,
            retries: false,
        })
    }

    pub fn check(&self) -> Result<()> {
        for model in self.models.values().flatten().filter(|_| !self.is_batch) {
            model.server()?;
            if self.budget.cost.is_some() && self.budget.price(&model.name).is_none() {
                refuse!(
                    "--budget needs the price of {0}. Pass --price {0}=INPUT,OUTPUT, for a million tokens each, or use --token-budget.",
                    model.name
                );
            }
        }
        Ok(())
    }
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
        }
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
        Ok(Request { stage, model, messages: vec![Message { role: "user", content }], draw: 0 })
    }

    /// The answer, without its reasoning. An `Err` is swemill's own fault or an interruption.
    pub fn ask(&self, request: &Request<'_>) -> Result<Result<String, Rejected>> {
        let (key, limit) = (request.key(), self.settings.most_tokens);
        let reply = match self
            .database
            .reply(&key)?
            .filter(|it| it.ending == Ending::Whole || it.limit == limit)
        {
            Some(reply) => {
                locked(&self.state).account.cached += 1;
                reply
            }
            None if self.settings.is_batch => {
                let (mut state, line) = (locked(&self.state), batch::line(request, &key, limit));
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
        };
        let text = answer::without_reasoning(&reply.text);
        Ok(match reply.ending {
            Ending::Overflow => Err(Rejection::ContextOverflow.because(reply.text)),
            Ending::CutOff => Err(Rejection::CutOff.because("a larger --max-tokens asks again")),
            Ending::Whole if text.trim().is_empty() => {
                Err(Rejection::NoAnswer.because("it is empty"))
            }
            Ending::Whole => Ok(text.replace("\r\n", "\n")),
        })
    }

    fn send(&self, request: &Request<'_>, key: &str) -> Result<Result<Reply, Rejected>> {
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
        Ok(self.database.observation(key)?.filter(|_| !self.settings.retries))
    }

    /// Why no more requests are sent, if none are.
    pub fn halt(&self) -> Option<Rejected> {
        locked(&self.state).halt.clone()
    }

    pub fn account(&self) -> Account {
        locked(&self.state).account.clone()
    }
}
