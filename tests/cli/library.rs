//! Runs the pipeline as a library, with other families or checks than the program has.

use std::fs;

use serde_json::Value;
use swemill_environment::{EngineKind, Host};
use swemill_families::{FAMILIES, Job, Options};
use swemill_gate::{CHECKS, Phase};
use swemill_model::{Models, Settings};
use swemill_pipeline::{Config, Registry, Source, StatementOptions, run};
use swemill_store::Workspace;
use swemill_task::{Confirmation, FamilyName, Recipe, Shard};

use crate::project::Project;

impl Project {
    /// What `run --json` would print. The program itself has to have set the repository up.
    pub fn run_with(
        &self,
        registry: Registry<'_>,
        family: FamilyName,
        confirm: Confirmation,
    ) -> Value {
        let workspace = &Workspace::create(&self.workspace()).unwrap();
        let settings = Settings::without_models().unwrap();
        let recipe = fs::read_to_string(self.root.join("recipe.toml")).ok();
        let recipe = recipe.map(|it| Recipe::parse(&it).unwrap());
        let repo = self.root.join("repo").display().to_string();
        let source = Source { repo, rev: None, recipe, pull_requests: Vec::new() };
        let job = Job {
            host: &Host::open(EngineKind::Bubblewrap, &|_| {}).unwrap(),
            workspace,
            base: None,
            given: source.read(false, &|_| {}).unwrap(),
            models: &Models::new(&settings, &workspace.database, &|_| {}),
            shard: Shard::WHOLE,
            events: &|_| {},
        };
        let config = Config {
            families: vec![family],
            tasks: None,
            candidates: None,
            confirm,
            retry: false,
            difficulty: None,
            options: Options::default(),
        };
        let outcome = run(&job, &config, &StatementOptions::default(), registry, 2).unwrap();
        serde_json::to_value(outcome).unwrap()
    }

    /// Makes a task of each `mutate` candidate that is proved, also if its tests give no example and have no input to hold out.
    pub fn run_provers(&self, confirm: Confirmation) -> Value {
        let statement = Phase::Symptoms.check(|draft, _| {
            draft.set_statement("Something is wrong.".to_owned().into());
            Ok(())
        });
        let spared = ["HasInputs", "ExampleRuns", "HeldOut", "TestStrength"];
        let mut checks =
            Vec::from_iter(CHECKS.iter().copied().filter(|it| !spared.contains(&it.name())));
        checks.push(&statement);
        let checks = &checks;
        self.run_with(Registry { families: FAMILIES, checks }, FamilyName::new("mutate"), confirm)
    }
}
