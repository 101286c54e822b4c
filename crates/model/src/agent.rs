//! The one agent loop: ask, act on the answer, say what came of it, and ask again.
//!
//! What a model was told is stored. A repeat tells it the same, finds its answers in the cache, and
//! acts only from the first answer that is new.

use anyhow::Result;
use serde_json::json;
use swemill_task::{Call, Rejected, Rejection, Usage, digest};

use crate::{Message, Models, Request};

/// After this many answers in a row with no action in them, a model is given up.
const USELESS: usize = 3;

pub enum Outcome<T> {
    Done(T),
    /// What the model is told. It is also the result, if this was the last step.
    Again(Rejected),
    GiveUp(Rejected),
}

/// An answer with no call is one, and so is each call of any other.
#[derive(Clone)]
pub enum Act {
    Words(String),
    Call(Call),
}

impl Act {
    pub fn on<W: World>(&self, world: &mut W) -> Result<Outcome<W::Goal>> {
        match self {
            Self::Words(answer) => world.act(answer),
            Self::Call(call) => world.call(call),
        }
    }
}

/// What answers act on.
pub trait World {
    type Goal;

    fn act(&mut self, answer: &str) -> Result<Outcome<Self::Goal>>;

    /// For a world whose model is offered tools.
    fn call(&mut self, _: &Call) -> Result<Outcome<Self::Goal>> {
        Ok(Outcome::Again(Rejection::NoAnswer.because("There are no tools. Answer in words.")))
    }

    /// Brings about again what an answer did in an earlier command, where later ones depend on it.
    fn redo(&mut self, _act: &Act, _observed: &Rejected) -> Result<()> {
        Ok(())
    }
}

impl<T, F: FnMut(&str) -> Result<Outcome<T>>> World for F {
    type Goal = T;

    fn act(&mut self, answer: &str) -> Result<Outcome<T>> {
        self(answer)
    }
}

/// A conversation that has ended, or that waits for an answer.
pub struct Talk<T> {
    pub end: Result<T, Rejected>,
    /// With the last answer, and what the model would have been told of it.
    pub messages: Vec<Message>,
    /// Of all its answers, those from the cache too.
    pub usage: Usage,
    /// The last answers of an earlier command, whose effects the world lacks.
    pub owed: Vec<(Act, Rejected)>,
}

impl Models<'_> {
    /// `scope` stands for all that the world's responses depend on, beside the conversation.
    pub fn converse<W: World>(
        &self,
        request: Request<'_>,
        scope: &str,
        steps: usize,
        world: &mut W,
    ) -> Result<Result<W::Goal, Rejected>> {
        Ok(self.talk(request, scope, steps, world)?.end)
    }

    /// The same, for those who need more than its end.
    pub fn talk<W: World>(
        &self,
        mut request: Request<'_>,
        scope: &str,
        steps: usize,
        world: &mut W,
    ) -> Result<Talk<W::Goal>> {
        let (mut owed, mut useless, mut usage) = (Vec::new(), 0, Usage::default());
        let mut end = Err(Rejection::OutOfSteps.because(""));
        'steps: for left in (0..steps).rev() {
            let (answer, asked) = (self.ask_for_message(&request)?, request.key());
            self.database.reply(&asked)?.inspect(|it| usage.add(&it.usage));
            let answer = match answer {
                Ok(answer) => answer,
                Err(rejected) => {
                    end = Err(rejected);
                    break;
                }
            };
            let words = answer.calls.is_empty().then(|| Act::Words(answer.content.clone()));
            let acts = Vec::from_iter(answer.calls.iter().cloned().map(Act::Call).chain(words));
            request.messages.push(Message { content: answer.content.trim().to_owned(), ..answer });
            let mut is_useless = true;
            for (number, act) in acts.iter().enumerate() {
                let (key, answers) = match act {
                    Act::Words(words) => (digest([scope, &asked, words]), None),
                    Act::Call(call) => (
                        digest([scope, &asked, &json!([number, call]).to_string()]),
                        Some(call.id.clone()),
                    ),
                };
                let (observed, is_final) = match self.observe(&key, act, world, &mut owed)? {
                    Outcome::Done(goal) => {
                        end = Ok(goal);
                        break 'steps;
                    }
                    Outcome::Again(observed) => (observed, false),
                    Outcome::GiveUp(observed) => (observed, true),
                };
                is_useless &= observed.reason == Rejection::NoAnswer;
                let told = json!({ "result": observed.detail, "steps_left": left });
                let content = match number + 1 == acts.len() {
                    true => self.settings.prompts.render("observation", told)?,
                    false => observed.detail.clone(),
                };
                let role = if answers.is_some() { "tool" } else { "user" };
                request.messages.push(Message { answers, ..Message::new(role, content) });
                end = Err(observed);
                if is_final {
                    break 'steps;
                }
            }
            useless = if is_useless { useless + 1 } else { 0 };
            if useless == USELESS {
                break;
            }
        }
        Ok(Talk { end, messages: request.messages, usage, owed })
    }

    /// What came of an act before, or else what comes of it now, once the `owed` ones are done again.
    fn observe<W: World>(
        &self,
        key: &str,
        act: &Act,
        world: &mut W,
        owed: &mut Vec<(Act, Rejected)>,
    ) -> Result<Outcome<W::Goal>> {
        if let Some(record) = self.observation(key)? {
            let (observed, is_final): (Rejected, bool) = serde_json::from_str(&record)?;
            owed.push((act.clone(), observed.clone()));
            return Ok(if is_final { Outcome::GiveUp(observed) } else { Outcome::Again(observed) });
        }
        owed.drain(..).try_for_each(|(act, observed)| world.redo(&act, &observed))?;
        let outcome = act.on(world)?;
        if let Outcome::Again(observed) | Outcome::GiveUp(observed) = &outcome {
            swemill_task::check_interrupt()?;
            let record = (observed, matches!(outcome, Outcome::GiveUp(_)));
            self.record(key, &serde_json::to_string(&record)?)?;
        }
        Ok(outcome)
    }
}
