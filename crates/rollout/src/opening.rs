//! The first message of an attempt, which also gives the attempt its id.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::{Models, Request};
use swemill_task::{Attempt, AttemptId, Call, ModelStage, Recipe, Rejection, Task, digest};

pub struct Opening<'a> {
    pub models: &'a Models<'a>,
    pub task: &'a Task,
    pub recipe: &'a Recipe,
    /// Among the attempts at its task.
    pub number: usize,
    /// For one command.
    pub time: Duration,
}

impl<'a> Opening<'a> {
    fn values(&self, has_tools: bool) -> Value {
        let Self { models, task, recipe, number, time } = self;
        let statements = Vec::from_iter(task.problem.statements());
        json!({
            "statement": statements[number % statements.len()].trim(), "language": recipe.language,
            "test_command": recipe.visible_test_command(), "seconds": time.as_secs(),
            "steps": models.settings.steps, "has_tools": has_tools,
            "asks_for_tests": task.tests.are_to_be_written(),
        })
    }

    pub(crate) fn text(&self, has_tools: bool) -> Result<String> {
        self.models.settings.prompts.render(ModelStage::Rollout.name(), self.values(has_tools))
    }

    pub(crate) fn request(&self, has_tools: bool) -> Result<(Request<'a>, AttemptId)> {
        let mut request = self.models.request(ModelStage::Rollout, self.values(has_tools))?;
        request.tools.extend(has_tools.then(Call::shell_definition));
        // Tasks can have the same statement, and each is to get answers of its own.
        let draw = digest([self.task.id.as_str(), &self.number.to_string()]);
        request.draw = usize::from_str_radix(&draw[..15], 16)?;
        let id = AttemptId(digest([request.key()])[..32].to_owned());
        Ok((request, id))
    }

    /// The attempt, if the workspace has it with a reward.
    pub fn stored(&self, has_tools: bool) -> Result<Option<Attempt>> {
        Ok(self.models.database.attempt(&self.request(has_tools)?.1)?.filter(stands))
    }
}

/// Whether a repeat leaves it as it is. Another limit on tokens can take one that has ended at that further.
pub fn stands(attempt: &Attempt) -> bool {
    let limits = [Rejection::CutOff, Rejection::ContextOverflow].map(Rejection::name);
    attempt.grade.reward.is_some() && !limits.contains(&&*attempt.ending)
}
