//! The JSON events of `dart test`.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;
use swemill_task::Outcome;

use super::{Case, REPORTS};
use crate::run::Run;

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    run.test(&format!(
        "{} --file-reporter json:{REPORTS}/dart.json",
        run.plan.recipe.test.command
    ))?;
    Ok(read(&run.step(&format!("cat {REPORTS}/dart.json"))?.stdout))
}

pub(super) fn read(events: &[u8]) -> Vec<Case> {
    let (mut files, mut tests) = (HashMap::new(), HashMap::<String, (Case, bool)>::new());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for event in events.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Value>) {
        let (suite, test, id) = (&event["suite"], &event["test"], event["testID"].to_string());
        match (event["type"].as_str(), tests.get_mut(&id)) {
            (Some("suite"), _) => drop(files.insert(suite["id"].to_string(), text(&suite["path"]))),
            (Some("testStart"), _) => {
                let file = files.get(&test["suiteID"].to_string()).cloned().unwrap_or_default();
                let case = Case { file, ..Case::new(vec![text(&test["name"])], Outcome::Crashed) };
                tests.insert(test["id"].to_string(), (case, false));
            }
            // An error can come after the test that caused it has passed.
            (Some("error"), Some((case, _))) => {
                case.outcome = Outcome::Failed;
                case.text += &text(&event["error"]);
            }
            (Some("testDone"), Some((case, is_hidden))) => {
                *is_hidden = event["hidden"] == true;
                case.outcome = match event["result"] == "success" && case.outcome != Outcome::Failed
                {
                    true if event["skipped"] == true => Outcome::Skipped,
                    true => Outcome::Passed,
                    false => Outcome::Failed,
                };
            }
            _ => {}
        }
    }
    let mut cases = Vec::from_iter(tests.into_values().filter(|it| !it.1).map(|it| it.0));
    cases.sort_by(|a, b| a.names.cmp(&b.names));
    cases
}
