//! What a family is opened with, and how it is registered.

use anyhow::{Context as _, Result};
use swemill_gate::{Context, Fast};
use swemill_task::{Blobs, Difficulty, FamilyName, ModelStage, Mutant, Recipe, Shard, Tree};

use crate::family::Family;
use crate::history::Changes;
use crate::job::Job;
use crate::options::Options;

/// The single edits of a tree, in the order that a seed gives them.
type Preview = fn(&Tree, &dyn Blobs, &Recipe, u64) -> Result<Vec<Mutant>>;

pub struct Registration {
    pub name: FamilyName,
    pub material: Material,
    /// How many candidates it may try for each task, in a mix that the user did not choose.
    pub patience: usize,
    /// The stage whose model it cannot do without.
    pub needs_model: Option<ModelStage>,
    /// Its candidates, if they are known without running anything.
    pub preview: Option<Preview>,
    /// Whether those are all plain bugs, so that pods can share them out.
    pub is_divisible: bool,
    /// Whether its candidates share costly work, such as environments, which each shard would repeat.
    pub is_one_piece: bool,
    /// The estimates that many of its tasks have.
    pub difficulties: &'static [Difficulty],
    /// Whether a run that names no family makes it.
    pub is_in_mix: bool,
    pub open: for<'a> fn(Inputs<'a>) -> Result<Box<dyn Family + 'a>>,
}

/// What a family makes its tasks of.
#[derive(Clone, Copy, PartialEq)]
pub enum Material {
    /// The revision that the user named.
    Tree,
    /// That revision, and the fixes in its history.
    TreeAndHistory,
    /// Past commits, each with its own tree.
    History,
}

impl Registration {
    /// For a family that edits the named revision, and needs no model.
    pub const fn new(
        name: &'static str,
        patience: usize,
        open: for<'a> fn(Inputs<'a>) -> Result<Box<dyn Family + 'a>>,
    ) -> Self {
        Self {
            name: FamilyName::new(name),
            material: Material::Tree,
            patience,
            needs_model: None,
            preview: None,
            is_divisible: false,
            is_one_piece: false,
            is_in_mix: true,
            difficulties: Difficulty::ALL,
            open,
        }
    }

    pub const fn made_of(mut self, material: Material) -> Self {
        self.material = material;
        self
    }

    pub const fn with_model(mut self, stage: ModelStage) -> Self {
        self.needs_model = Some(stage);
        self
    }

    pub const fn with_preview(mut self, preview: Preview) -> Self {
        self.preview = Some(preview);
        self
    }

    pub const fn divisible(mut self) -> Self {
        self.is_divisible = true;
        self
    }

    pub const fn in_one_piece(mut self) -> Self {
        self.is_one_piece = true;
        self
    }

    pub const fn mostly(mut self, difficulties: &'static [Difficulty]) -> Self {
        self.difficulties = difficulties;
        self
    }

    pub const fn only_by_name(mut self) -> Self {
        self.is_in_mix = false;
        self
    }

    /// Whether its fixes are ones that people made.
    pub fn is_real(&self) -> bool {
        self.material != Material::Tree
    }
}

/// The environment of the revision that the user named.
pub trait Base: Sync {
    fn context(&self) -> &Context<'_>;

    /// It takes the coverage on first use. `None` if no selection of tests is safe.
    fn fast(&self) -> Result<Option<&Fast<'_>>>;
}

/// A family's share of a run.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Quota {
    pub tasks: usize,
    /// Of all shards together.
    pub candidates: usize,
    /// Whether near-duplicates are dropped.
    pub is_mixed: bool,
    pub shard: Shard,
}

impl Quota {
    pub const ALL: Self =
        Self { tasks: usize::MAX, candidates: usize::MAX, is_mixed: false, shard: Shard::WHOLE };
}

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub job: &'a Job<'a>,
    pub options: &'a Options,
    pub quota: Quota,
    /// How many sandboxes may run at once.
    pub jobs: usize,
    /// A family gets those that its [`Material`] names.
    pub base: Option<&'a dyn Base>,
    pub changes: Option<&'a Changes<'a>>,
}

impl<'a> Inputs<'a> {
    pub fn base(&self) -> Result<&'a dyn Base> {
        self.base.context("the family is not registered as one that edits the tree")
    }

    pub fn changes(&self) -> Result<&'a Changes<'a>> {
        self.changes.context("the family is not registered as one that reads the history")
    }
}
