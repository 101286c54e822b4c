//! Streams the merged pull requests out of a GH Archive file: events as JSON Lines, perhaps gzipped.

use std::io::{BufRead, BufReader, Read};

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;
use swemill_task::check_interrupt;
use swemill_task::limits::{EVENT_BYTES, MIB};

use crate::{Project, text};

const KIND: &str = "PullRequestEvent";

pub struct Merged {
    /// As much as the event says of it.
    pub project: Project,
    pub number: u64,
}

/// Returns what is wrong with the file, if anything. All that could be read has been handed over.
pub fn read_archive(file: impl Read, mut take: impl FnMut(Merged)) -> Result<Vec<String>> {
    let mut file = BufReader::new(file);
    let mut lines: Box<dyn BufRead> = match file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => Box::new(BufReader::new(MultiGzDecoder::new(file))),
        false => Box::new(file),
    };
    let (mut line, mut number, mut events, mut unread, mut faults) =
        (Vec::new(), 0, 0, Vec::new(), Vec::new());
    loop {
        check_interrupt()?;
        line.clear();
        number += 1;
        match lines.by_ref().take(EVENT_BYTES).read_until(b'\n', &mut line) {
            Ok(0) => break,
            Ok(length) if length as u64 == EVENT_BYTES => {
                faults.push(format!(
                    "line {number} is past the limit of {} MiB, and the rest was not read",
                    EVENT_BYTES / MIB
                ));
                break;
            }
            Ok(_) => {}
            Err(error) => {
                faults.push(format!(
                    "it is truncated or damaged in line {number} ({error}). Download it again"
                ));
                break;
            }
        }
        let text = String::from_utf8_lossy(&line);
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_event = text.starts_with('{') && text.ends_with('}');
        events += usize::from(is_event);
        // The oldest files have several events on a line.
        let mut values =
            serde_json::Deserializer::from_str(if text.contains(KIND) { text } else { "" })
                .into_iter();
        let is_read = values
            .all(|it| it.ok().and_then(|it| merged(&it)).map(|it| it.map(&mut take)).is_some());
        if !(text.is_empty() || is_event && is_read) {
            match line.ends_with(b"\n") {
                true => unread.extend((unread.len() < 1_000_000).then_some(number)),
                false => {
                    faults.push(format!("it is truncated in line {number}. Download it again"))
                }
            }
        }
    }
    if events == 0 {
        faults.push("it holds no events".to_owned());
    } else if let Some(first) = unread.first() {
        faults.push(format!(
            "{} of its lines cannot be read, the first being line {first}",
            unread.len()
        ));
    }
    Ok(faults)
}

/// `None` for a merged pull request that cannot be named, and `Some(None)` for any other event.
fn merged(event: &Value) -> Option<Option<Merged>> {
    let (payload, pull) = (&event["payload"], &event["payload"]["pull_request"]);
    let is_merged = payload["action"] == "merged"
        || payload["action"] == "closed"
            && (pull["merged"] == true || pull["merged_at"].is_string());
    if event["type"] != KIND || !is_merged {
        return Some(None);
    }
    // Before 2015 an event has `repository`, with its owner apart.
    let project = match (event["repo"]["name"].as_str(), &event["repository"]) {
        (Some(name), _) => Project::read(name, &pull["base"]["repo"]),
        (None, old) => {
            Project::read(&format!("{}/{}", text(&old["owner"]), text(&old["name"])), old)
        }
    };
    Some(Some(Merged {
        project: project?,
        number: payload["number"].as_u64().or(pull["number"].as_u64())?,
    }))
}
