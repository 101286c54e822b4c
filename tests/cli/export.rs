//! Exports that need no container engine, and workspaces rebuilt from them.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::project::{CARGO, PYTEST, Project, files, git, id, succeed, text};

/// The tasks of both shared projects, in one workspace.
fn both(name: &str) -> Project {
    let project = PYTEST.duplicate(name);
    let export = project.root.join("cargo");
    CARGO.json(&["export", "--format", "git", "--out", export.to_str().unwrap()]);
    let imported = project.json(&["import", "cargo"]);
    assert_eq!(imported, [json!({ "tasks": CARGO.tasks().len(), "left_out": 0 })]);
    project
}

#[test]
fn filters_choose_tasks_and_splits_share_no_repository_or_function() {
    let project = both("export_filters");
    let rows = |options: &[&str]| project.json(&[&["export", "--out", "-"], options].concat());
    let languages = |options: &[&str]| {
        let mut languages: Vec<Value> =
            rows(options).iter().map(|it| it["language"].clone()).collect();
        languages.sort_by_key(Value::to_string);
        languages.dedup();
        languages
    };
    assert_eq!(languages(&["--family", "mutate"]), ["python", "rust"]);
    assert_eq!(languages(&["--language", "Rust"]), ["rust"]);
    assert_eq!(languages(&["--label", "tests_in_solution_file"]), ["rust"]);
    assert_eq!(languages(&["--without-label", "tests_in_solution_file"]), ["python"]);
    project.write(
        "../seen.csv",
        "\u{feff}Repository;Stars\r\n\r\nhttps://example.org/Someone/Repo.git;3\r\n",
    );
    assert!(
        project
            .refusal(&["export", "--out", "-", "--exclude-repos", "seen.csv"], 1)
            .contains("Excluded local/repo")
    );
    assert!(
        project.refusal(&["export", "--out", "-", "--repo", "other"], 1).contains("no task passes")
    );

    // Both are called `local/repo`.
    let split = ["--split", "train=2,test=1"];
    assert!(
        project
            .refusal(&[&["export", "--out", "-"][..], &split].concat(), 2)
            .contains("--split-by function")
    );
    let rows = rows(&[&split[..], &["--split-by", "function"]].concat());
    let function =
        |row: &Value| [&row["language"], &row["meta"]["origin"]["entity"]].map(Value::clone);
    assert!(
        rows.iter().any(|it| it["split"] == "train") && rows.iter().any(|it| it["split"] == "test")
    );
    assert!(
        rows.iter()
            .all(|a| rows.iter().all(|b| function(a) != function(b) || a["split"] == b["split"]))
    );
}

#[test]
fn dataset_is_reproducible_and_rebuilds_a_workspace_that_grades() {
    let project = Project::empty("export_dataset");
    let out = |name: &str| project.root.join(name).display().to_string();
    let export =
        |format, name| PYTEST.json(&["export", "--format", format, "--out", &out(name)]).remove(0);
    let digest = export("jsonl", "rows.jsonl")["digest"].clone();
    assert_eq!(
        succeed(Command::new("sha256sum").arg(out("rows.jsonl")))[..64],
        text(&digest)["sha256:".len()..]
    );
    assert!(["a", "b", "a"].into_iter().all(|name| export("parquet", name)["digest"] == digest));
    assert_eq!(files(&project.root.join("a")), files(&project.root.join("b")));
    let card = fs::read_to_string(out("a/README.md")).unwrap();
    assert!(
        card.contains(text(&digest))
            && card.contains("| local/repo |")
            && card.contains("no_test_fails"),
        "{card}"
    );

    project.write("../b/README.md", "Mine.");
    assert!(
        PYTEST
            .refusal(&["export", "--format", "parquet", "--out", &out("b")], 2)
            .contains("in the way")
    );
    assert!(
        project.refusal(&["import", "rows.jsonl"], 2).contains("no export that can be imported")
    );
    project.json(&["import", "a"]);
    assert_eq!(project.tasks(), PYTEST.tasks());
    assert!(project.json(&["grade", "--gold"]).iter().all(|grade| grade["verdict"] == "resolved"));

    let records = fs::read_to_string(out("b/.swemill/records.jsonl")).unwrap();
    project.write(
        "../b/.swemill/records.jsonl",
        records.replace("\"untracked\":[", "\"untracked\":[\"../outside\""),
    );
    assert!(project.refusal(&["import", "b"], 2).contains("a path leads outside"));
}

#[test]
fn git_export_has_each_checkouts_commit_as_an_orphan_branch() {
    let root = Project::empty("export_git").root.join("repo");
    PYTEST.json(&["export", "--format", "git", "--out", root.to_str().unwrap()]);
    git(&root, &["fsck", "--strict"]);
    for task in PYTEST.tasks() {
        assert_eq!(git(&root, &["rev-list", id(&task)]).trim(), task["base_commit"]);
    }
}

#[test]
fn bad_base_or_prefix_is_refused_with_its_cause() {
    let project = Project::fixture("pytest_project", "bad_base");
    project.write("../notes.tar", "This is no archive.");
    for (base, cause) in [
        ("./missing.tar", "is no file"),
        ("repo", "neither an OCI layout"),
        ("notes.tar", "no tar archive"),
    ] {
        assert!(project.refusal(&["setup", "repo", "--base", base], 2).contains(cause), "{base}");
    }
    project
        .write("../recipe.toml", format!("system = ['bc']\n{}", crate::project::python_recipe("")));
    assert!(project.refusal(&["setup", "repo", "--recipe", "recipe.toml"], 2).contains("--base"));
    assert!(
        PYTEST.refusal(&["export", "--format", "images", "--push"], 2).contains("--image-prefix")
    );
    assert!(
        PYTEST
            .refusal(&["export", "--out", "-", "--image-prefix", "A B"], 2)
            .contains("--image-prefix")
    );
}

#[test]
fn completions_are_a_script_that_bash_reads() {
    let project = Project::empty("completions");
    project.write("../script", succeed(&mut project.command(&["completions", "bash"])));
    let script = "source ./script; COMP_WORDS=(swemill ver) COMP_CWORD=1; _swemill swemill ver swemill; echo $COMPREPLY";
    assert_eq!(
        succeed(Command::new("bash").args(["-c", script]).current_dir(&project.root)),
        "verify\n"
    );
}
