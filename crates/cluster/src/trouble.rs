//! Reads from pods why they do not start, and why they failed.

use serde_json::Value;

/// No wait mends these, or a secret that is not found.
const LASTING: [&str; 2] = ["ErrImageNeverPull", "InvalidImageName"];
/// The node tries these again, and often with success. It throttles its own pulls.
const PASSING: [&str; 4] =
    ["ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError", "CreateContainerError"];

pub struct Trouble {
    pub job: String,
    pub text: String,
    pub is_lasting: bool,
    pub is_of_image: bool,
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn job_of(pod: &Value) -> &str {
    text(&pod["metadata"]["labels"]["batch.kubernetes.io/job-name"])
}

pub fn index_of(pod: &Value) -> Option<usize> {
    text(&pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"]).parse().ok()
}

/// Of a pod that is pending, unless it is being deleted.
pub fn of(pod: &Value) -> Option<Trouble> {
    let job = pod["metadata"]["deletionTimestamp"].is_null().then(|| job_of(pod).to_owned())?;
    if let Some(it) =
        list(&pod["status"]["conditions"]).iter().find(|it| it["reason"] == "Unschedulable")
    {
        return Some(Trouble {
            job,
            text: format!("a pod cannot be scheduled: {}", text(&it["message"])),
            is_lasting: false,
            is_of_image: false,
        });
    }
    let mut waits =
        list(&pod["status"]["containerStatuses"]).iter().map(|it| &it["state"]["waiting"]);
    let wait =
        waits.find(|it| LASTING.iter().chain(&PASSING).any(|reason| it["reason"] == *reason))?;
    let (reason, message) = (text(&wait["reason"]), text(&wait["message"]));
    let is_of_image = reason.contains("Image");
    let what = if is_of_image { "cannot pull its image" } else { "cannot start" };
    Some(Trouble {
        job,
        text: format!("a pod {what}: {message:.600}"),
        is_lasting: LASTING.contains(&reason)
            || message.starts_with("secret ") && message.ends_with("not found"),
        is_of_image,
    })
}

/// Of a pod that has failed.
pub fn last_words(pod: &Value) -> String {
    let ends = Vec::from_iter(
        list(&pod["status"]["containerStatuses"]).iter().map(|it| &it["state"]["terminated"]),
    );
    // The worker comes last by name, and a slot knows better why it ended.
    let said = ends
        .iter()
        .filter_map(|it| Some(text(&it["message"]).rsplit_once("error: ")?.1.trim().to_owned()))
        .next();
    let killed = ends
        .iter()
        .any(|it| it["reason"] == "OOMKilled")
        .then(|| "it ran past --memory-limit".to_owned());
    let evicted = pod["status"]["message"].as_str().map(str::to_owned);
    let status = ends.iter().find(|it| it["exitCode"].as_i64() > Some(0)).map(|it| {
        format!("a container ended with status {}. {}", it["exitCode"], text(&it["message"]))
    });
    format!(
        "{:.1000}",
        killed.or(evicted).or(said).or(status).unwrap_or("its pod was lost".to_owned()).trim()
    )
}

/// Of a Job's status, which writes them as in `1,3-5`.
pub fn indexes(ranges: &Value) -> impl Iterator<Item = usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    };
    text(ranges).split(',').filter_map(range).flatten()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_fault_that_no_wait_mends_stops_the_command() {
        let is_lasting = |reason: &str, message: &str, deleted: Option<&str>| {
            let waiting = json!({ "reason": reason, "message": message });
            let status = json!({ "containerStatuses": [{ "state": { "waiting": waiting } }] });
            of(&json!({ "metadata": { "deletionTimestamp": deleted }, "status": status }))
                .map(|it| it.is_lasting)
        };
        let config = "CreateContainerConfigError";
        assert_eq!(is_lasting(config, "secret \"keys\" not found", None), Some(true));
        assert_eq!(is_lasting(config, "failed to create subPath directory", None), Some(false));
        assert_eq!(is_lasting("ImagePullBackOff", "pull QPS exceeded", None), Some(false));
        assert_eq!(is_lasting("ImagePullBackOff", "", Some("now")), None);
        assert_eq!(is_lasting("ContainerCreating", "", None), None);
    }
}
