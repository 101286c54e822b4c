//! The one agent loop: ask, act on the answer, say what came of it, and ask again.
//!
//! What a model was told is stored. A repeat tells it the same, finds its answers in the cache, and
//! acts only from the first answer that is new.

use anyhow::Result;
use serde_json::json;
use swemill_task::{Rejected, Rejection, Usage, digest};

use crate::{Message, Models, Request};

/// After this many answers in a row with no action in them, a model is given up.
const USELESS: usize = 3;

pub enum Outcome<T> {
    Done(T),
    /// What the model is told. It is also the result, if this was the last step.
    Again(Rejected),
    GiveUp(Rejected),
}

/// What answers act on.
pub trait World {
    type Goal;

    fn act(&mut self, answer: &str) -> Result<Outcome<Self::Goal>>;

    /// Brings about again what an answer did in an earlier command, where later ones depend on it.
    fn redo(&mut self, _answer: &str, _observed: &Rejected) -> Result<()> {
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
    pub owed: Vec<(String, Rejected)>,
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
        for left in (0..steps).rev() {
            let (answer, asked) = (self.ask(&request)?, request.key());
            self.database.reply(&asked)?.inspect(|it| usage.add(&it.usage));
            let answer = match answer {
                Ok(answer) => answer,
                Err(rejected) => {
                    end = Err(rejected);
                    break;
                }
            };
            request.messages.push(Message { role: "assistant", content: answer.trim().to_owned() });
            let key = digest([scope, &asked, &answer]);
            let (observed, is_final): (Rejected, bool) = match self.observation(&key)? {
                Some(record) => {
                    let (observed, is_final): (Rejected, bool) = serde_json::from_str(&record)?;
                    owed.push((answer, observed.clone()));
                    (observed, is_final)
                }
                None => {
                    owed.drain(..)
                        .try_for_each(|(answer, observed)| world.redo(&answer, &observed))?;
                    let observed = match world.act(&answer)? {
                        Outcome::Done(goal) => {
                            end = Ok(goal);
                            break;
                        }
                        Outcome::Again(observed) => (observed, false),
                        Outcome::GiveUp(observed) => (observed, true),
                    };
                    swemill_task::check_interrupt()?;
                    self.database.add_observation(&key, &serde_json::to_string(&observed)?)?;
                    observed
                }
            };
            useless = if observed.reason == Rejection::NoAnswer { useless + 1 } else { 0 };
            let told = json!({ "result": observed.detail, "steps_left": left });
            request.messages.push(Message {
                role: "user",
                content: self.settings.prompts.render("observation", told)?,
            });
            end = Err(observed);
            if is_final || useless == USELESS {
                break;
            }
        }
        Ok(Talk { end, messages: request.messages, usage, owed })
    }
}
