//! Reads a repository as the user gave it.

use anyhow::{Context, Result};
use swemill_environment::{detect, inner_projects};
use swemill_families::Given;
use swemill_store::{import, redacted};
use swemill_task::{Note, Recipe};

pub struct Source {
    /// A git URL, a local repository or a plain folder.
    pub repo: String,
    pub rev: Option<String>,
    /// `None` if it is to be detected.
    pub recipe: Option<Recipe>,
    /// Those that a list names for it.
    pub pull_requests: Vec<u64>,
}

impl Source {
    /// Everything that the user can have got wrong is found here, before a workspace is made.
    /// With a set-up agent, no rule has to fit.
    pub fn read(&self, has_agent: bool, note: Note<'_>) -> Result<Given> {
        let mut imported = import(&self.repo, self.rev.as_deref())?;
        imported.notes.iter().take(5).for_each(|text| note(&format!("note: {text}")));
        if let Some(folder) = self.recipe.as_ref().and_then(|it| it.folder.as_ref()) {
            imported.narrow(folder)?;
        } else if self.recipe.is_none() {
            if let [largest, others @ ..] = &inner_projects(&imported.tree)?[..] {
                let others =
                    String::from_iter(others.iter().take(5).map(|it| format!(", not {it}")));
                note(&format!(
                    "note: using the project in {largest}{others}. `folder` in a recipe picks one"
                ));
                imported.narrow(largest)?;
            }
            if !has_agent {
                detect(&imported.tree)
                    .with_context(|| format!("cannot use {}", redacted(&self.repo)))?;
            }
        }
        Ok(Given {
            imported,
            recipe: self.recipe.clone(),
            pull_requests: self.pull_requests.clone(),
        })
    }
}
