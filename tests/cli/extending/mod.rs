//! A new family is one file and one line of registration, and so is a new check.

mod check;
mod family;

use serde_json::json;
use swemill_environment::EngineKind;
use swemill_families::FAMILIES;
use swemill_gate::CHECKS;
use swemill_pipeline::{Finding, Registry, Resources, Venue, verify_all};
use swemill_store::Workspace;
use swemill_task::Confirmation;

use crate::project::{PYTEST, id};

#[test]
fn new_family_gives_tasks_and_a_new_check_sees_them_and_those_that_are_verified() {
    let families = [FAMILIES, &[&family::FORGETFUL]].concat();
    let checks = [CHECKS, &[&check::NoCeiling]].concat();

    let project = PYTEST.duplicate("extending");
    let workspace = &Workspace::open(&project.workspace()).unwrap();
    let registry = Registry { families: &families, checks: &checks };
    let funnel = project.run_with(registry, family::FORGETFUL.name.clone(), Confirmation::Audit);
    let rejected = json!({ "too_near": 1, "no_held_out_check": 1 });
    assert_eq!((&funnel["tasks"], &funnel["rejected"]), (&json!(2), &rejected), "{funnel}");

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
