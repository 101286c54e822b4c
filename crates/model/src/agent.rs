//! The one agent loop: ask, act on the answer, say what came of it, and ask again.
//!
//! What a model was told is stored. A repeat tells it the same, finds its answers in the cache, and
//! acts only from the first answer that is new.

use anyhow::Result;
use serde_json::json;
use swemill_task::{Rejected, Rejection, digest};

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

impl Models<'_> {
    /// `scope` stands for all that the world's responses depend on, beside the conversation.
    pub fn converse<W: World>(
        &self,
        mut request: Request<'_>,
        scope: &str,
        steps: usize,
        world: &mut W,
    ) -> Result<Result<W::Goal, Rejected>> {
        let (mut owed, mut useless, mut last) = (Vec::new(), 0, Rejection::OutOfSteps.because(""));
        for left in (0..steps).rev() {
            let answer = swemill_task::unless_rejected!(self.ask(&request)?);
            let key = digest([scope, &request.key(), &answer]);
            let is_final;
            (last, is_final) = match self.observation(&key)? {
                Some(record) => {
                    let (observed, is_final): (Rejected, bool) = serde_json::from_str(&record)?;
                    owed.push((answer.clone(), observed.clone()));
                    (observed, is_final)
                }
                None => {
                    owed.drain(..)
                        .try_for_each(|(answer, observed)| world.redo(&answer, &observed))?;
                    let observed = match world.act(&answer)? {
                        Outcome::Done(goal) => return Ok(Ok(goal)),
                        Outcome::Again(observed) => (observed, false),
                        Outcome::GiveUp(observed) => (observed, true),
                    };
                    swemill_sandbox::check_interrupt()?;
                    self.database.add_observation(&key, &serde_json::to_string(&observed)?)?;
                    observed
                }
            };
            useless = if last.reason == Rejection::NoAnswer { useless + 1 } else { 0 };
            if is_final || useless == USELESS {
                break;
            }
            let told = self
                .settings
                .prompts
                .render("observation", json!({ "result": last.detail, "steps_left": left }))?;
            request.messages.extend([
                Message { role: "assistant", content: answer.trim().to_owned() },
                Message { role: "user", content: told },
            ]);
        }
        Ok(Err(last))
    }
}
