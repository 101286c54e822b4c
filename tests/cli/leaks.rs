//! Nothing that an agent can read holds the answer or points at it.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::attempt::Attempt;
use crate::project::{
    CARGO, PYTEST, Project, SWEMILL, files, git, id, python_recipe, succeed, text, texts,
};
use crate::pytest_grading::SOURCE;

const FIX: &str = "first_amount + second_amount";

#[test]
fn history_and_build_products_of_the_repository_do_not_reach_the_agent() {
    let project = Project::fixture("pytest_project", "history");
    let (repository, solved) =
        (project.root.join("repo"), fs::read(project.root.join("repo").join(SOURCE)).unwrap());
    for path in [
        "src/tally/__pycache__/__init__.cpython-312.pyc",
        "build/lib/tally/__init__.py",
        ".mypy_cache/tally.json",
        "dist/tally-1.0.0.whl",
    ] {
        project.write(path, &solved);
    }
    for arguments in [
        &["init", "-q"][..],
        &["add", "."],
        &["commit", "-qm", "One"],
        &["tag", "v1.0"],
        &["branch", "other"],
        &["gc", "-q"],
    ] {
        git(&repository, arguments);
    }
    project.json(&["run", "repo", "--family=mutate"]);
    let attempt = Attempt::new(&project, project.task("add", "change_operator"));

    let root = attempt.root();
    assert_eq!(
        git(&root, &["log", "--all", "--reflog", "--format=%H%P%d"]),
        format!("{} (HEAD -> main)\n", text(&attempt.task["base_commit"]))
    );
    let objects = git(&root, &["cat-file", "--batch-all-objects", "--batch"]);
    let source_commit = git(&repository, &["rev-parse", "HEAD"]);
    for secret in [FIX, "test_adds_two_amounts", source_commit.trim()] {
        assert!(!objects.contains(secret));
        assert!(
            files(&root)
                .iter()
                .all(|(_, content)| !String::from_utf8_lossy(content).contains(secret))
        );
    }
    let search = format!(
        "grep -rlF -e '{FIX}' -e test_adds_two_amounts /testbed /opt/swemill/env /root /tmp /var/ /etc/hosts /swemill/*.sh; true"
    );
    assert_eq!(
        succeed(&mut project.command(&["shell", id(&attempt.task), "--", "sh", "-c", &search])),
        ""
    );
}

#[test]
fn no_file_time_blank_or_comment_points_at_the_edit() {
    let attempt = Attempt::new(&PYTEST, PYTEST.task("clamp", "remove_conditional"));
    assert!(attempt.read(SOURCE).contains("def clamp(amount, ceiling):\n    return amount\n"));
    let times = succeed(&mut PYTEST.command(&[
        "shell",
        id(&attempt.task),
        "--",
        "sh",
        "-c",
        "git ls-files | xargs stat -c '%Y'",
    ]));
    assert_eq!(times.lines().collect::<BTreeSet<_>>().len(), 1);
}

#[test]
fn statement_and_id_name_no_hidden_test_and_no_changed_line() {
    for task in [PYTEST.tasks(), CARGO.tasks()].concat() {
        let statement = text(&task["problem_statement"]);
        let tests =
            texts(&task["FAIL_TO_PASS"]).into_iter().filter_map(|id| Some(id.rsplit_once("::")?.1));
        let changed = text(&task["patch"])
            .lines()
            .filter_map(|line| line.strip_prefix("+ ").or(line.strip_prefix("- ")));
        assert!(
            statement.len() > 80
                && tests.chain(changed).all(|secret| !statement.contains(secret.trim())),
            "{statement}"
        );
        assert!(
            id(&task).strip_prefix("local__repo-").unwrap().chars().all(|c| c.is_ascii_hexdigit())
        );
    }
}

#[test]
fn candidate_whose_fix_stands_elsewhere_or_that_cannot_be_described_is_rejected() {
    let project = Project::empty("told");
    let copied = "def add(first_amount, second_amount):\n    return first_amount + second_amount\n";
    project.write("copied.py", copied);
    project.write("docs/listing.txt", copied);
    project.write("quoted.py", "def add(left, right):\n    return left + right\n");
    let tests = "import copied\nimport quoted\n\n\ndef test_copied():\n    assert copied.add(5, 2) == 7\n\n\n\
                 def test_quoted():\n    assert quoted.add('return left + right', '!') == 'return left + right!'\n";
    project.write("test_both.py", tests);
    assert!(
        project
            .refusal(&["run", "repo", "--family=mutate"], 1)
            .contains("no candidate became a task")
    );
    let rejected = &project.json(&["status"])[0]["rejected"];
    assert_eq!([&rejected["leak"], &rejected["no_statement"]], [2, 2]);
    assert!(project.tasks().is_empty());
}

#[test]
fn dependency_that_holds_a_copy_of_the_project_gets_the_task_labelled() {
    let project = Project::fixture("pytest_project", "vendored");
    let install = "'uv pip install -e . pytest', 'cp src/tally/__init__.py /opt/swemill/env/lib/python3.12/site-packages/other.py'";
    project.write(
        "../recipe.toml",
        python_recipe("").replace("'uv pip install -e . pytest'", install),
    );
    project.json(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml", "--tasks", "1"]);
    assert_eq!(
        texts(&project.json(&["export", "--out=-", "--label=answer_in_dependency"])[0]["labels"]),
        ["answer_in_dependency"]
    );
    assert!(project.tasks().is_empty());
}

#[test]
fn hosts_own_copy_of_the_project_is_masked() {
    let project = Project::fixture("pytest_project", "host_copy");
    // The copy is in a mount namespace that is made here, so the machine's own folder is untouched.
    let script = "mount -t tmpfs copies /usr/share && cp -r repo/src /usr/share/python && touch /usr/share/other
        \"$0\" run repo --tasks 1 >&2 && \"$0\" shell \"$(\"$0\" list | cut -d' ' -f1)\" -- find /usr/share -type f";
    let mut command = Command::new("unshare");
    command.current_dir(&project.root).args([
        "--user",
        "--map-root-user",
        "--mount",
        "sh",
        "-ec",
        script,
        SWEMILL,
    ]);
    assert_eq!(succeed(&mut command), "/usr/share/other\n");
}

#[test]
fn verify_sets_aside_a_task_whose_answer_has_come_into_reach_and_takes_it_back() {
    let project = PYTEST.duplicate("leak_found_later");
    let task = project.task("add", "change_operator");
    let layers = fs::read_dir(project.workspace().join("layers")).unwrap().flatten();
    let copy = layers
        .map(|layer| layer.path().join("opt/swemill/env"))
        .find(|path| path.exists())
        .unwrap()
        .join("old.py");
    fs::copy(project.root.join("repo").join(SOURCE), &copy).unwrap();

    let output = project.output(&["verify", id(&task)]);
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stdout).contains("old.py holds the fixed code"),
        "{output:?}"
    );
    assert!(!project.tasks().contains(&task));
    assert!(!succeed(&mut project.command(&["export", "--out", "-"])).contains(id(&task)));

    fs::remove_file(copy).unwrap();
    project.json(&["verify", id(&task)]);
    assert!(project.tasks().contains(&task));
}
