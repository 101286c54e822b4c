//! Reads what the pytest plug-in wrote. A line that is no event is passed over.

use serde::Deserialize;
use swemill_task::{Failure, Outcome, Report, Site, TestId, TestResult};

use crate::Attempt;

#[derive(Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum Event {
    Collecting { id: String },
    Broken { id: String, message: String },
    Collected { count: usize },
    Unfinished { id: String },
    Skipped { reason: String, count: usize },
    Hung { id: TestId },
    Linting { id: TestId },
    Started { id: String, site: Site },
    Ended { outcome: Outcome, seconds: f64, failure: Option<Failure> },
}

pub fn read(events: &[u8], report: &mut Report) -> Attempt {
    let (mut collecting, mut expected, mut running, mut done) = (None, None, None, Vec::new());
    let was_stopped = report.stopped.is_some();
    let mut record =
        |(id, site): (String, Site), outcome: Outcome, seconds, failure: Option<Failure>| {
            let failure = failure.filter(|_| outcome.is_failure());
            report.record(TestId(id.clone()), TestResult { outcome, seconds, site, failure });
            done.push(id);
        };
    let (mut skips, mut linting) = (Vec::new(), Vec::new());
    let (mut broken, mut unfinished, mut hung) = (Vec::new(), Vec::new(), Vec::new());
    for event in events.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
        match event {
            Event::Collecting { id } => collecting = Some(id),
            Event::Broken { id, message } => broken.push((id, crate::tail(message.as_bytes(), 15))),
            Event::Collected { count } => (collecting, expected) = (None, Some(count)),
            Event::Unfinished { id } => unfinished.push(id),
            Event::Skipped { reason, count } => skips.push((reason, count)),
            Event::Hung { id } => hung.push(id),
            Event::Linting { id } => linting.push(id),
            Event::Started { id, site } => running = Some((id, site)),
            Event::Ended { outcome, seconds, failure } => {
                running
                    .take()
                    .into_iter()
                    .for_each(|test| record(test, outcome, seconds, failure.clone()));
            }
        }
    }
    if let Some(test) = running.filter(|_| !was_stopped) {
        record(test, Outcome::Crashed, 0.0, Some(Failure::crash("")));
    }
    let is_complete = expected.is_some_and(|count| done.len() >= count);
    if let Some(file) = collecting.filter(|_| !was_stopped) {
        broken.push((file.clone(), "the process ended while this was loaded".into()));
        done.push(file);
    }
    report.broken.extend(broken);
    report.survey.unfinished.extend(unfinished);
    report.survey.hung.extend(hung);
    report.survey.linting.extend(linting);
    for (reason, count) in skips {
        let known = report.survey.skips.entry(reason).or_default();
        *known = known.saturating_add(count);
    }
    Attempt { done, is_complete }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LINES: &[&str] = &[
        r#"{"event":"collecting","id":"a.py"}"#,
        r#"{"event":"collected","count":18446744073709551615}"#,
        r#"{"event":"started","id":"a.py::t","site":{"path":"a.py","names":["t"]}}"#,
        r#"{"event":"ended","outcome":"passed","seconds":0.0,"failure":null}"#,
        r#"{"event":"ended","outcome":"failed","seconds":0.0,"failure":{}}"#,
    ];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_are_read_and_a_pass_needs_its_start_and_end(
            lines in prop::collection::vec(prop_oneof![
                prop::sample::select(LINES).prop_map(|line| line.as_bytes().to_vec()),
                any::<Vec<u8>>(),
            ], 0..12),
        ) {
            let mut report = Report::default();
            read(&lines.join(&b'\n'), &mut report);
            let has = |index: usize| lines.iter().any(|line| line == LINES[index].as_bytes());
            prop_assert!(!report.passed(&TestId("a.py::t".into())) || has(2) && has(3));
        }
    }
}
