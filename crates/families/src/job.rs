//! One repository of a command, with what it is worked on by.

use anyhow::Result;
use swemill_environment::{Agent, Host, Packages, SetupOptions, Testbed, detect, set_up};
use swemill_model::Models;
use swemill_store::{Imported, Workspace};
use swemill_task::{BaseImage, Event, Events, ModelStage, Recipe, Shard};

use crate::mutate::mutations;

/// A repository as the user gave it.
pub struct Given {
    pub imported: Imported,
    /// `None` if it is to be detected.
    pub recipe: Option<Recipe>,
    /// Those that a list names for it.
    pub pull_requests: Vec<u64>,
}

impl Given {
    /// The user's, or the first that would be tried.
    pub fn likely_recipe(&self) -> Result<Recipe> {
        self.recipe.clone().map_or_else(|| Ok(detect(&self.imported.tree)?.remove(0)), Ok)
    }
}

pub struct Job<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub base: Option<BaseImage>,
    pub given: Given,
    pub models: &'a Models<'a>,
    /// The part of the repository's candidates that it takes.
    pub shard: Shard,
    pub events: Events<'a>,
}

impl<'a> Job<'a> {
    pub fn name(&self) -> &str {
        &self.given.imported.repository.name
    }

    pub fn note(&self, text: &str) {
        (self.events)(Event::Note(text));
    }

    /// The environment of the revision that the user named.
    pub fn set_up(&self) -> Result<Testbed<'a>> {
        self.set_up_at(&self.given.imported, Packages::Newest)
    }

    pub fn set_up_at(&self, imported: &Imported, packages: Packages) -> Result<Testbed<'a>> {
        let agent = Agent {
            models: self.models,
            bugs: &|tree, blobs, recipe| mutations(tree, blobs, recipe, 0),
        };
        let agent = self.models.of(ModelStage::Setup).map(|_| agent);
        let options = SetupOptions {
            recipe: self.given.recipe.clone(),
            image: self.base.clone(),
            packages,
            agent,
        };
        set_up(self.host, self.workspace, imported, options, &|text| self.note(text))
    }
}
