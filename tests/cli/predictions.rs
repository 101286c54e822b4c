//! Files of predictions, and the summary.

use serde_json::{Value, json};

use crate::project::{PYTEST, id, lines, succeed, text, write};
use crate::pytest_grading::{SOURCE, attempt};

fn verdicts(grades: &[Value]) -> Vec<&str> {
    grades.iter().map(|grade| text(&grade["verdict"])).collect()
}

#[test]
fn every_layout_grades_its_task_and_leaves_the_others_without_a_prediction() {
    let (task, folder) = (attempt().task, tempfile::tempdir().unwrap());
    let prediction = json!({ "instance_id": id(&task), "model_name_or_path": "m", "model_patch": task["patch"] });
    let (line, list) =
        (format!("\u{feff}{prediction}\r\n\r\n"), format!("{:#}", json!([prediction])));
    for content in [line, list, json!({ id(&task): prediction }).to_string()] {
        let file = folder.path().join("predictions.json");
        write(&file, content);
        let grades = PYTEST.json(&["grade", file.to_str().unwrap()]);
        assert_eq!(
            (grades.len(), id(&grades[0]), verdicts(&grades)[0]),
            (PYTEST.tasks().len(), id(&task), "resolved")
        );
        assert!(
            grades[1..]
                .iter()
                .all(|grade| grade["verdict"] == "no_prediction" && grade["reward"] == 0)
        );
    }
}

#[test]
fn attempts_at_one_task_get_their_own_verdicts_and_a_pass_rate() {
    let (wrong, folder) = (attempt().append(SOURCE, "# No fix."), tempfile::tempdir().unwrap());
    let patches = [json!(wrong.diff(&[])), wrong.task["patch"].clone(), json!(""), Value::Null];
    let predictions =
        patches.map(|patch| json!({ "instance_id": id(&wrong.task), "model_patch": patch }));
    let [file, summary] = ["predictions", "summary"].map(|name| folder.path().join(name));
    write(&file, json!(predictions).to_string());
    let mut command = PYTEST.command(&["--json", "grade", "--task", id(&wrong.task), "--summary"]);
    let grades = lines(&succeed(command.arg(&summary).arg(&file)));
    assert_eq!(verdicts(&grades), ["unresolved", "resolved", "no_prediction", "no_prediction"]);
    let summary = lines(&std::fs::read_to_string(summary).unwrap()).remove(0);
    assert_eq!(summary["pass_at"], json!({ "1": 0.25, "2": 0.5, "3": 0.75, "4": 1.0 }));
}

#[test]
fn the_tasks_file_is_not_taken_for_predictions() {
    assert!(PYTEST.refusal(&["grade", "swemill.out/tasks.jsonl"], 2).contains("--gold"));
}
