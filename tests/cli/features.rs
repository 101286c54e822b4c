//! The family `feature`.

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{Project, files, text, texts};

/// The files of a checkout that have any of `words`.
fn files_with(attempt: &Attempt<'_>, words: &[&str]) -> Vec<String> {
    let own = files(&attempt.root()).into_iter().filter(|it| !it.0.starts_with(".git"));
    let has_one =
        |content: &[u8]| words.iter().any(|it| String::from_utf8_lossy(content).contains(it));
    own.filter(|it| has_one(&it.1)).map(|it| it.0.display().to_string()).collect()
}

#[test]
fn feature_leaves_no_trace_and_pays_a_solution_with_other_files_and_helpers() {
    let project = Project::fixture("features/python", "feature");
    project.json(&["run", "repo", "--family", "feature"]);
    let [task] = &project.tasks()[..] else { panic!("{:?}", project.tasks()) };
    let attempt = || Attempt::new(&project, task.clone());
    assert_eq!(files_with(&attempt(), &["Ruler", "ruler", "halves", "math"]), [""; 0]);
    assert_eq!(
        attempt().read("src/words/loud.py"),
        "def shout(text):\n    return text.upper() + \"!\"\n\n\ndef show(thing):\n    return str(thing)\n"
    );

    let statement = text(&task["problem_statement"]);
    for wanted in [
        "# Add `Ruler`",
        "headings of a report",
        "def draw(self, title=\"\"):",
        "a ruler needs some width",
        "show(Ruler(4))",
        "Exported from `src/words/__init__.py`",
    ] {
        assert!(statement.contains(wanted), "{wanted}: {statement}");
    }
    assert!(["_halves", "secret", "test_"].iter().all(|it| !statement.contains(it)), "{statement}");
    // One test needs a private name, and one a quirk that no statement can show.
    assert_eq!(task["meta"]["feature"], json!({ "names": ["Ruler"], "tests_left_out": 2 }));
    assert_eq!(texts(&task["FAIL_TO_PASS"]).len(), 4);

    let solution = |draw: &str| {
        let class = format!(
            "class Ruler:\n    def __init__(self, width, mark='-'):\n        if width <= 0:\n            raise ValueError('a ruler needs some width')\n        \
             self.size, self.sign = width, mark\n\n    def __str__(self):\n        return self.draw()\n\n    def draw(self, title=''):\n        return {draw}\n"
        );
        attempt()
            .write("src/words/lines.py", class)
            .append("src/words/__init__.py", "from words.lines import Ruler")
    };
    solution("format(f' {title} ' if title else '', f'{self.sign}^{self.size}')")
        .expect("resolved", &[]);
    let fitted = "{'ab': '-- ab ---', 'xyz': '*** xyz ***'}.get(title, self.sign * self.size)";
    solution(fitted).expect("unresolved", &[]);
    assert_eq!(project.json(&["verify"])[0]["sound"], true);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn feature_is_taken_out_and_tests_are_asked_for_in_compiled_languages_and_scripts() {
    for language in ["go", "rust", "javascript", "typescript"] {
        let project =
            Project::fixture(&format!("features/{language}"), &format!("feature_{language}"));
        project.json(&["run", "repo", "--family", "feature,write_tests", "--tasks", "2"]);
        let tasks = project.tasks();
        let task = tasks.iter().find(|it| it["family"] == "feature").expect(language);
        let attempt = Attempt::new(&project, task.clone());
        assert_eq!(files_with(&attempt, &["Ruler", "ruler", "halves"]), [""; 0], "{language}");
        assert!(!text(&task["test_patch"]).contains("halves"), "{language}");
        attempt.fix().expect("resolved", &[]);
        let task = tasks.iter().find(|it| it["family"] == "write_tests").expect(language);
        Attempt::new(&project, task.clone()).fix().expect("resolved", &[]);
        assert!(project.json(&["verify"]).iter().all(|it| it["sound"] == true), "{language}");
    }
}
