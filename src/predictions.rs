//! Reads predictions: JSON Lines, a JSON list, or an object keyed by task id.

use serde_json::{Map, Value};
use swemill_task::{BadInput, TaskId, refuse};

#[derive(Debug, PartialEq)]
pub struct Prediction {
    pub id: TaskId,
    pub model: Option<String>,
    /// Empty if nothing was submitted.
    pub patch: String,
}

pub fn parse(text: &str) -> Result<Vec<Prediction>, BadInput> {
    if text.trim_start().starts_with("diff --git") {
        refuse!("this is a patch. Wrap it as {{\"instance_id\": ID, \"model_patch\": PATCH}}.");
    }
    let mut predictions = Vec::new();
    // Files that are joined keep their byte-order marks, each at the start of a line.
    let text = text.replace("\n\u{feff}", "\n");
    for value in serde_json::Deserializer::from_str(&text).into_iter() {
        let value =
            value.map_err(|error| BadInput(format!("it is not JSON or JSON Lines: {error}")))?;
        add(value, None, &mut predictions)?;
    }
    if predictions.is_empty() {
        refuse!("it holds no predictions");
    }
    Ok(predictions)
}

fn add(value: Value, key: Option<&str>, predictions: &mut Vec<Prediction>) -> Result<(), BadInput> {
    let place = key.map_or_else(
        || format!("prediction {}", predictions.len() + 1),
        |key| format!("the prediction under `{key}`"),
    );
    match value {
        Value::Array(attempts) => {
            attempts.into_iter().try_for_each(|attempt| add(attempt, key, predictions))
        }
        Value::Object(tasks)
            if key.is_none() && tasks.values().all(|it| it.is_object() || it.is_array()) =>
        {
            tasks.into_iter().try_for_each(|(id, attempts)| add(attempts, Some(&id), predictions))
        }
        Value::Object(fields) => {
            predictions.push(
                prediction(fields, key).map_err(|fault| BadInput(format!("{place} {fault}")))?,
            );
            Ok(())
        }
        _ => refuse!("{place} is not an object with `instance_id` and `model_patch`"),
    }
}

fn prediction(fields: Map<String, Value>, key: Option<&str>) -> Result<Prediction, BadInput> {
    let count = fields.len();
    let mut fields: Map<_, _> =
        fields.into_iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
    if fields.len() < count {
        refuse!("has two fields whose names differ only in case");
    }
    let id = match (
        fields.get("instance_id").and_then(Value::as_str).map(str::trim),
        key.map(str::trim),
    ) {
        (Some(id), Some(key)) if !id.eq_ignore_ascii_case(key) => {
            refuse!("has another `instance_id`, `{id}`")
        }
        (Some(id), _) | (None, Some(id)) => TaskId(id.to_lowercase()),
        (None, None) => refuse!("has no `instance_id`"),
    };
    let patch = match fields.remove("model_patch") {
        Some(Value::String(patch)) => patch,
        Some(Value::Null) => String::new(),
        Some(_) => refuse!("has a `model_patch` that is not text"),
        // Falling back on `patch` would give full marks for handing in the task itself.
        None if fields.contains_key("fail_to_pass") => refuse!(
            "is a task, with no `model_patch`. To grade the tasks' own patches, use --gold."
        ),
        None => refuse!("has no `model_patch`"),
    };
    Ok(Prediction {
        id,
        model: fields.get("model_name_or_path").and_then(Value::as_str).map(str::to_owned),
        patch,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_three_layouts_read_alike() {
        let (a, b) = (
            r#"{"instance_id":"a","model_patch":"x"}"#,
            r#"{"Instance_ID":" B ","model_patch":null}"#,
        );
        let expected = parse(&format!("{a}\r\n\r\n\u{feff}{b}")).unwrap();
        assert_eq!(
            expected[1],
            Prediction { id: TaskId("b".into()), model: None, patch: String::new() }
        );
        assert_eq!(parse(&format!("[{a},\n{b}]")).unwrap(), expected);
        assert_eq!(
            parse(&format!(r#"{{"a":[{{"model_patch":"x"}}],"b":{b}}}"#)).unwrap(),
            expected
        );
    }

    #[test]
    fn what_is_not_a_prediction_is_refused_with_its_cause() {
        for (text, cause) in [
            ("", "no predictions"),
            ("Results\n{}", "line 1"),
            (r#"{"instance_id":"a","patch":"x","FAIL_TO_PASS":[]}"#, "--gold"),
            (r#"{"a":{"instance_id":"b","model_patch":""}}"#, "another"),
            (&"[".repeat(1000), "recursion limit"),
        ] {
            assert!(parse(text).unwrap_err().0.contains(cause), "{text}");
        }
    }
}
