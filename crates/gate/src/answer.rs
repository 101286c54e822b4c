//! What must not reach the agent of a task.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_leak::Answer;
use swemill_task::{Detail, Origin, Site, Task, TestId, Tests, Trees};

use crate::context::Context;

impl Context<'_> {
    pub fn answer_of(&self, task: &Task) -> Result<Answer> {
        let trees = self.workspace.objects.load_all(&task.trees)?;
        self.answer(&task.origin, &task.detail, &trees, &task.tests)
    }

    pub(crate) fn answer(
        &self,
        origin: &Origin,
        detail: &Detail,
        Trees { start, solved, tested }: &Trees,
        tests: &Tests,
    ) -> Result<Answer> {
        let objects = &self.workspace.objects;
        let is_injected = detail.change().is_none() && !detail.lacks_code();
        if let Some(suite) = tests.suite.as_ref().filter(|_| !is_injected) {
            let mut answer = Answer::of_change(start, solved, tested, objects)?;
            answer.keep_secret(suite.hidden_names.iter().cloned());
            answer.keep_secret(detail.change().map(|it| it.commit.clone()));
            return Ok(answer);
        }
        let mut answer = if detail.change().is_some() {
            let mut undone = self.solved.clone();
            start.differences(solved).iter().for_each(|path| undone.take_from(start, path));
            Answer::of_change(start, solved, &undone, objects)?
        } else if tests.are_to_be_written() {
            Answer::new(start, solved, objects)?.without_lines()
        } else {
            Answer::new(start, solved, objects)?
        };
        answer.keep_secret(self.hidden_names(&tests.fail_to_pass)?);
        answer.keep_secret(self.environment.repository.commit.clone());
        if detail.distance().is_some() {
            answer.keep_secret(origin.telling_words().map(str::to_owned));
        }
        Ok(answer)
    }

    pub(crate) fn hidden_names(&self, failing: &BTreeSet<TestId>) -> Result<BTreeSet<String>> {
        let words = self.words()?;
        let name = |site: &Site| {
            // A name that the library has too does not point at a test.
            let own_mentions = usize::from(self.layout.is_source(&site.path));
            telling_name(site).filter(|it| words.count_in_source(it) <= own_mentions)
        };
        Ok(failing.iter().filter_map(|id| name(self.sites.get(id)?)).collect())
    }
}

/// A test's own name, unless it is a plain word.
pub(crate) fn telling_name(site: &Site) -> Option<String> {
    let is_telling = |name: &&String| {
        name.trim_matches('_').contains('_')
            || name.to_lowercase().starts_with("test") && name.len() > 5
    };
    site.names.last().filter(|_| site.example.is_none()).filter(is_telling).cloned()
}
