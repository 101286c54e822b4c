//! A workspace over time: lost layers, the lock, `gc` and later formats.

use std::fs;
use std::path::PathBuf;

use crate::project::{PYTEST, Project, id, lines, python_recipe};

fn layers(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.workspace().join("layers")).unwrap().map(|it| it.unwrap().path()).collect()
}

#[test]
fn missing_environment_is_an_error_with_no_reward_and_repeating_the_run_restores_it() {
    let project = PYTEST.duplicate("lost_layers");
    layers(&project).iter().for_each(|layer| fs::remove_dir_all(layer).unwrap());
    let output = project.output(&["--json", "grade", "--gold"]);
    let grades = lines(&String::from_utf8_lossy(&output.stdout));
    assert_eq!((output.status.code(), grades.len()), (Some(1), project.tasks().len()));
    assert!(grades.iter().all(|grade| grade["verdict"] == "error" && grade["reward"].is_null()));
    assert_eq!(project.output(&["verify"]).status.code(), Some(1));
    assert_eq!(project.tasks(), PYTEST.tasks());

    project.json(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml"]);
    assert_eq!(project.tasks(), PYTEST.tasks());
    assert!(project.json(&["grade", "--gold"]).iter().all(|grade| grade["verdict"] == "resolved"));
}

#[test]
fn rebuilding_obeys_the_lock_though_a_later_release_exists() {
    let project = Project::fixture("pytest_project", "lock");
    // Only a first set-up, which has no lock, is held back, as if the later release were not out.
    let install =
        "'test -s /swemill/lock || uv pip install six==1.15.0', 'uv pip install -e . pytest six'";
    project.write(
        "../recipe.toml",
        python_recipe("").replace("'uv pip install -e . pytest'", install),
    );
    let lock =
        || project.json(&["setup", "repo", "--recipe", "recipe.toml"]).remove(0)["lock"].clone();
    let first = lock();
    assert!(first.to_string().contains("six==1.15.0"));
    layers(&project).iter().for_each(|layer| fs::remove_dir_all(layer).unwrap());
    assert_eq!(lock(), first);
}

#[test]
fn gc_frees_what_nothing_uses_and_every_task_still_verifies() {
    let project = PYTEST.duplicate("gc");
    let used = layers(&project).len();
    crate::project::write(&project.workspace().join("layers/orphan/file"), vec![0; 1 << 20]);
    let freed = project.json(&["gc"]).remove(0);
    assert!(freed["layers"] == 1 && freed["bytes"].as_u64() > Some(1 << 20), "{freed}");
    assert_eq!(layers(&project).len(), used);
    project.json(&["verify", id(&project.tasks()[0])]);
    assert_eq!(project.tasks(), PYTEST.tasks());
}

#[test]
fn workspace_of_a_later_format_is_refused_and_left_alone() {
    let project = PYTEST.duplicate("later_format");
    project.json(&["status"]);
    // SQLite keeps `user_version` at this offset of its header.
    let path = project.workspace().join("swemill.sqlite");
    let mut database = fs::read(&path).unwrap();
    database[60..64].copy_from_slice(&99_u32.to_be_bytes());
    fs::write(&path, &database).unwrap();
    assert!(project.refusal(&["list"], 2).contains("newer swemill"));
    assert_eq!(fs::read(path).unwrap(), database);
}
