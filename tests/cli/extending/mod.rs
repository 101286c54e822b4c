//! A new family is one file and one line of registration, and so is a new check.

mod check;
mod family;

use std::fs;

use swemill_environment::{EngineKind, Host};
use swemill_families::{FAMILIES, Job, Options};
use swemill_gate::CHECKS;
use swemill_model::{Models, Settings};
use swemill_pipeline::{
    Config, Finding, Registry, Resources, Source, StatementOptions, Venue, run, verify_all,
};
use swemill_store::Workspace;
use swemill_task::{Confirmation, Recipe, Rejection, Shard};

use crate::project::{PYTEST, id};

#[test]
fn new_family_gives_tasks_and_a_new_check_sees_them_and_those_that_are_verified() {
    let families = [FAMILIES, &[&family::FORGETFUL]].concat();
    let checks = [CHECKS, &[&check::NoCeiling]].concat();

    let project = PYTEST.duplicate("extending");
    let workspace = &Workspace::open(&project.workspace()).unwrap();
    let settings = Settings::without_models().unwrap();
    let recipe = Recipe::parse(&fs::read_to_string(project.root.join("recipe.toml")).unwrap()).ok();
    let repo = project.root.join("repo").display().to_string();
    let job = Job {
        host: &Host::open(EngineKind::Bubblewrap, &|_| {}).unwrap(),
        workspace,
        base: None,
        given: Source { repo, rev: None, recipe, pull_requests: Vec::new() }
            .read(false, &|_| {})
            .unwrap(),
        models: &Models::new(&settings, &workspace.database, &|_| {}),
        shard: Shard::WHOLE,
        events: &|_| {},
    };
    let config = Config {
        families: vec![family::FORGETFUL.name.clone()],
        tasks: None,
        candidates: None,
        confirm: Confirmation::Audit,
        retry: false,
        options: Options::default(),
    };
    let registry = Registry { families: &families, checks: &checks };
    let funnel = run(&job, &config, &StatementOptions::default(), registry, 2).unwrap().mix.funnel;
    assert_eq!(
        (funnel.candidates, funnel.tasks, funnel.rejected[&Rejection::TooNear]),
        (4, 3, 1),
        "{funnel:?}"
    );

    // The rest of the program needs to know nothing of the family.
    let made = project.tasks().into_iter().find(|task| task["family"] == "forgetful").unwrap();
    assert_eq!(project.json(&["grade", "--gold", "--task", id(&made)])[0]["verdict"], "resolved");

    let stored = project
        .tasks()
        .into_iter()
        .find(|task| task["FAIL_TO_PASS"].to_string().contains("ceiling"));
    let ids = [swemill_task::TaskId(id(&stored.unwrap()).to_owned())];
    let resources = Resources { workspace, jobs: 1, events: &|_| {} };
    let mut findings = Vec::new();
    let take = |_: &_, finding| {
        findings.push(finding);
        Ok(())
    };
    verify_all(resources, &Venue::Here(EngineKind::Bubblewrap), &ids, &checks, None, take).unwrap();
    assert!(
        matches!(&findings[..], [Finding::Unsound(reason)] if reason == "it is about the ceiling")
    );
}
