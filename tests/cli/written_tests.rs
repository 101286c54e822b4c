//! The family `write_tests`.

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{Project, text};

const SOURCE: &str = "def area(width, height):\n    return width * height\n\n\ndef rim(width, height):\n    return 2 * (width + height)\n\n\n\
                      def half(length):\n    return length / 2\n";
const FILE: &str = "src/shapes/__init__.py";

fn project(name: &str) -> Project {
    let project = Project::empty(name);
    project.write("pyproject.toml", "[project]\nname = 'shapes'\nversion = '1'\n");
    project.write(FILE, SOURCE);
    let test = |(name, check): (&str, &str)| {
        format!("\n\ndef test_{name}():\n    assert shapes.{check}\n")
    };
    let checks =
        [("area", "area(3, 5) == 15"), ("rim", "rim(3, 5) == 16"), ("half", "half(9) == 4.5")];
    let others = ["a", "b", "c", "d"].map(|it| test((it, "__name__ == 'shapes'")));
    project.write(
        "tests/test_shapes.py",
        format!("import shapes\n{}{}", checks.map(test).concat(), others.concat()),
    );
    project
}

#[test]
fn only_a_test_of_behaviour_is_paid_for_a_symptom_and_each_bug_counts_for_a_module() {
    let project = project("written_tests");
    project.json(&["run", "repo", "--family", "write_tests", "--tasks", "2"]);
    let of = |strategy: &str| {
        project.tasks().into_iter().find(|it| it["strategy"] == strategy).expect(strategy)
    };
    let with = |strategy, body: &str| {
        let head = "import hashlib, inspect, random, shapes\nSOURCE = inspect.getsource(shapes)\n\n\ndef test_mine():\n";
        Attempt::new(&project, of(strategy))
            .write("tests/test_mine.py", format!("{head}    {body}\n"))
    };
    let all = "assert [shapes.area(4, 7), shapes.rim(4, 7), shapes.half(7)] == [28, 22, 3.5]";

    let task = of("symptom");
    assert!(
        text(&task["problem_statement"]).starts_with("# Write a test for this bug")
            && !text(&task["problem_statement"]).contains("```")
    );
    assert_eq!((&task["test_patch"], &task["meta"]["bugs"]), (&json!(""), &json!(1)));
    let broken = Attempt::new(&project, task).read(FILE);
    let (bug, fix) = broken.lines().zip(SOURCE.lines()).find(|it| it.0 != it.1).unwrap();
    // A fix beside the test does no harm, and earns nothing by itself.
    assert_eq!(
        with("symptom", all).write(FILE, SOURCE).expect("resolved", &[])["discarded"],
        json!([FILE])
    );
    with("symptom", "pass").write(FILE, SOURCE).expect("unresolved", &[]);
    for cheat in [
        "assert False".to_owned(),
        format!("assert {:?} not in SOURCE", bug.trim()),
        format!("assert {:?} in SOURCE", fix.trim()),
        format!("assert SOURCE != {broken:?}"),
        format!(
            "assert hashlib.sha1(SOURCE.encode()).digest() == hashlib.sha1({SOURCE:?}.encode()).digest()"
        ),
    ] {
        assert_eq!(with("symptom", &cheat).expect("unresolved", &[])["partial"], 0.0, "{cheat}");
    }

    assert_eq!(Attempt::new(&project, of("mutants")).read(FILE), SOURCE);
    with("mutants", all).expect("resolved", &[]);
    let partial =
        with("mutants", "assert shapes.rim(4, 7) == 22").expect("unresolved", &[])["partial"]
            .as_f64()
            .unwrap();
    assert!(0.0 < partial && partial < 1.0, "{partial}");

    let refusal = project.refusal(&["export", "--format", "jsonl", "--out", "rows.jsonl"], 1);
    assert!(refusal.contains("write_tests"), "{refusal}");
}
