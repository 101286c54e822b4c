//! Patches apply whole or not at all, and files keep their bytes.

use std::fs;

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{Project, git, id, python_recipe, succeed, text};
use crate::pytest_grading::{SOURCE, attempt};

#[test]
fn gold_resolves_with_its_end_trimmed_or_a_byte_order_mark() {
    let attempt = attempt();
    let gold = text(&attempt.task["patch"]);
    for patch in [gold.strip_suffix('\n').unwrap(), gold.trim_end(), &format!("\u{feff}{gold}")] {
        assert_eq!(attempt.grade_patch(patch)["verdict"], "resolved", "{patch}");
    }
}

#[test]
fn stray_binary_file_is_harmless_with_or_without_its_content() {
    let attempt = attempt().fix().write("core dump é.bin", [0, 159, 146, 150]);
    attempt.expect("resolved", &[]);
    assert_eq!(attempt.grade_patch(&attempt.diff(&[]))["verdict"], "resolved");
}

#[test]
fn conflicting_reversed_or_escaping_patch_fails_and_runs_no_test() {
    let attempt = attempt().fix().append(SOURCE, "# The end.");
    let new_file = |path: &str| {
        format!(
            "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
        )
    };
    for patch in [
        attempt.diff(&[]).replace("     return __name__", "     return other"),
        attempt.diff(&["-R"]),
        attempt.diff(&[]) + &new_file("../outside"),
        attempt.diff(&[]) + &new_file(".git/hooks/pre-commit"),
        "I could not fix it.".to_owned(),
    ] {
        let grade = attempt.grade_patch(&patch);
        assert_eq!(
            (text(&grade["verdict"]), &grade["reward"], &grade["failed"]),
            ("patch_failed", &json!(0), &json!([])),
            "{patch}"
        );
    }
}

#[test]
fn diff_as_a_model_or_an_editor_writes_it_gets_the_clean_diffs_verdict() {
    // The last hunk breaks a test, so a diff that is applied in part would be paid.
    let attempt = attempt().fix().replace(SOURCE, "return __name__", "return None");
    let clean = attempt.diff(&["--unified=1"]);
    let headers = |new: &str| {
        String::from_iter(
            clean.split_inclusive('\n').map(|it| if it.starts_with("@@") { new } else { it }),
        )
    };
    for patch in [
        headers("@@ -4,1 +4,1 @@\n"),
        headers("@@ -4,40 +4,40 @@\n"),
        headers("@@ ... @@\n"),
        attempt.diff(&["--no-prefix"]),
        clean.replace('\n', "\r\n"),
        format!("Here is the fix:\n\n```diff\n{clean}```\n"),
    ] {
        let grade = attempt.grade_patch(&patch);
        assert_eq!(
            grade["failed"],
            json!(["tests/test_tally.py::test_knows_its_name"]),
            "{grade}\n{patch}"
        );
    }
    let grade = attempt.grade_patch(&clean.replace("-    return __name__", "-    return other"));
    let detail = text(&grade["detail"]);
    assert!(
        grade["verdict"] == "patch_failed" && detail.contains(SOURCE) && detail.contains("line"),
        "{grade}"
    );
}

#[test]
fn patch_past_the_limit_is_refused() {
    let grade = attempt().grade_patch(&"+".repeat((16 << 20) + 1));
    assert_eq!(
        (text(&grade["verdict"]), text(&grade["detail"])),
        ("patch_failed", "the patch is over 16 MiB")
    );
}

#[test]
#[ignore = "scripts/slow runs it"]
fn bytes_outside_the_edit_are_unchanged_in_any_encoding() {
    let project = Project::empty("encodings");
    let sources: [(&str, &[u8]); 4] = [
        ("windows", b"def add(c, d):\r\n    return c + d\r\n"),
        ("latin", b"# coding: latin-1\ndef add(a, b):  # caf\xe9\n    return a + b\n"),
        ("latest", b"def add(e, f):\n    return e + f"),
        ("marked", b"\xef\xbb\xbfdef add(g, h):\n    return g + h\n"),
    ];
    for (name, source) in sources {
        project.write(&format!("{name}.py"), source);
        project.write(
            &format!("tests/test_{name}.py"),
            format!("import {name}\n\n\ndef test_sum():\n    assert {name}.add(5, 2) == 7\n"),
        );
    }
    project.write(".gitattributes", "* text=auto eol=lf\n");
    project.json(&["run", "repo", "--family=mutate"]);
    for (name, source) in sources {
        let path = format!("{name}.py");
        let task = project
            .tasks()
            .into_iter()
            .find(|task| {
                task["meta"]["origin"]["path"] == path && task["strategy"] == "change_operator"
            })
            .unwrap();
        let attempt = Attempt::new(&project, task);
        let broken: Vec<u8> =
            source.iter().map(|&byte| if byte == b'+' { b'-' } else { byte }).collect();
        assert_eq!(fs::read(attempt.root().join(&path)).unwrap(), broken);
        assert_eq!(git(&attempt.root(), &["status", "--porcelain"]), "");
        let attempt = attempt.fix();
        assert_eq!(fs::read(attempt.root().join(&path)).unwrap(), source);
        assert_eq!(attempt.grade_patch(text(&attempt.task["patch"]))["verdict"], "resolved");
    }
}

#[test]
fn edited_code_runs_and_status_is_clean_after_a_plain_install_that_edits_the_tree() {
    let project = Project::fixture("pytest_project", "plain_install");
    project.write("VERSION", "unknown\n");
    let install = "'echo 1.0 >VERSION', 'echo made >notes.txt', 'uv pip install . pytest'";
    project.write(
        "../recipe.toml",
        python_recipe("").replace("'uv pip install -e . pytest'", install),
    );
    project.json(&["run", "repo", "--family=mutate", "--recipe", "recipe.toml", "--tasks", "1"]);
    let attempt = Attempt::new(&project, project.tasks().remove(0));
    assert_eq!([attempt.read("VERSION"), attempt.read("notes.txt")], ["1.0\n", "made\n"]);
    assert_eq!(git(&attempt.root(), &["status", "--porcelain"]), "");
    assert_eq!(
        succeed(&mut project.command(&[
            "shell",
            id(&attempt.task),
            "--",
            "git",
            "status",
            "--porcelain"
        ])),
        ""
    );
    assert_eq!(attempt.task["labels"], json!([]));
    assert_eq!(project.json(&["grade", "--empty"])[0]["verdict"], "unresolved");
    attempt.fix().expect("resolved", &[]);
}
