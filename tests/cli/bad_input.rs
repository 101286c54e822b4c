//! Each mistake gets a message of one screen that says what to do, and a status.

use crate::project::{PYTEST, Project, id, python_recipe, write};

#[test]
fn missing_path_empty_folder_and_other_languages_are_refused_before_a_workspace_is_made() {
    let project = Project::empty("no_repository");
    assert!(project.refusal(&["run", "nowhere"], 2).contains("nowhere does not exist"));
    assert!(project.refusal(&["run", "repo"], 2).contains("holds no files"));
    project.write("notes.txt", "no code");
    assert!(project.refusal(&["run", "repo"], 2).contains("--recipe"));
    assert!(project.refusal(&["list"], 2).contains("no workspace"));
    assert!(!project.workspace().exists());
}

#[test]
fn repository_with_no_tests_says_so() {
    let project = Project::empty("no_tests");
    project.write("subject.py", "def add(a, b):\n    return a + b\n");
    assert!(project.refusal(&["run", "repo"], 1).contains("ran no test"));
}

#[test]
fn broken_recipe_is_refused_with_its_fault() {
    let (project, good) = (Project::fixture("pytest_project", "broken_recipe"), python_recipe(""));
    for (recipe, fault) in [
        (good.replace("[test]", "[test"), "line 5"),
        (good.replace("install", "instal"), "unknown field `instal`"),
        (good.replace("'pytest'", "'nose'"), "pytest, cargo"),
        (good.replace("uv=0.12", "other::uv"), "`other::uv`"),
        (good.replace("'src'", "'src/[a'"), "src/[a"),
        (python_recipe("[limits]\nseconds = 0"), "above 0"),
        (python_recipe("[services.oracle]"), "postgresql"),
        (python_recipe("[services.mysql]\nuser = \"a'b\""), "no quote"),
        (String::new(), "missing field"),
    ] {
        project.write("../recipe.toml", recipe);
        let message = project.refusal(&["run", "repo", "--recipe", "recipe.toml"], 2);
        assert!(message.contains(fault) && message.contains("recipe.toml"), "{message}");
    }
}

#[test]
fn failed_set_up_shows_the_command_the_end_of_its_log_and_what_to_try() {
    let project = Project::fixture("pytest_project", "failed_setup");
    project.write(
        "../recipe.toml",
        python_recipe("").replace("uv pip install -e . pytest", "seq 1000; false"),
    );
    let message = project.refusal(&["setup", "repo", "--recipe", "recipe.toml"], 1);
    assert!(
        ["`seq 1000; false` failed", "999\n", "Edit the recipe"]
            .iter()
            .all(|part| message.contains(part)),
        "{message}"
    );
}

#[test]
fn suite_that_never_loads_the_source_fails_the_control() {
    let project = Project::empty("blind_suite");
    project.write("subject.py", "def add(a, b):\n    return a + b\n");
    project.write("test_nothing.py", "def test_nothing():\n    assert True\n");
    assert!(
        project.refusal(&["run", "repo"], 1).contains("still pass with every source file broken")
    );
}

#[test]
fn unknown_task_id_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("predictions.jsonl");
    write(&file, r#"{"instance_id": "nothing", "model_patch": ""}"#);
    for command in [
        &["show", "nothing"][..],
        &["checkout", "nothing", "folder"],
        &["shell", "nothing"],
        &["verify", "nothing"],
        &["grade", "--gold", "--task", "nothing"],
        &["grade", file.to_str().unwrap()],
    ] {
        assert!(PYTEST.refusal(command, 2).contains("`nothing`"));
    }
}

#[test]
fn folder_with_other_files_is_never_written_to() {
    assert!(
        PYTEST.refusal(&["checkout", id(&PYTEST.tasks()[0]), "repo"], 2).contains("in the way")
    );
    assert!(PYTEST.refusal(&["--workspace", "repo", "run", "repo"], 2).contains("not a workspace"));
}

#[test]
fn toolchain_that_does_not_exist_is_named_with_the_solvers_reason() {
    let project = Project::fixture("pytest_project", "no_such_toolchain");
    project.write("../recipe.toml", python_recipe("").replace("python=3.12", "python=0.1"));
    assert!(
        project
            .refusal(&["setup", "repo", "--recipe", "recipe.toml"], 1)
            .contains("does not exist")
    );
}

#[test]
fn clone_that_lacks_one_file_is_used_without_it_and_one_that_lacks_many_is_refused() {
    let project = Project::fixture("pytest_project", "partial_clone");
    (0..20).for_each(|it| project.write(&format!("pictures/{it}.gif"), format!("picture {it}")));
    let repo = project.root.join("repo");
    for command in [&["init"][..], &["add", "."], &["commit", "-m", "all"]] {
        crate::project::git(&repo, command);
    }
    let lose = |number: usize| {
        let blob =
            crate::project::git(&repo, &["rev-parse", &format!("HEAD:pictures/{number}.gif")]);
        let (folder, name) = blob.trim().split_at(2);
        std::fs::remove_file(repo.join(".git/objects").join(folder).join(name)).unwrap();
    };
    lose(0);
    let output = project.output(&["candidates", "repo"]);
    let notes = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && notes.contains("left out pictures/0.gif"), "{notes}");
    (1..20).for_each(lose);
    assert!(project.refusal(&["candidates", "repo"], 1).contains("partial clone"));
}
