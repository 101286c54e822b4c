//! Draws the pipeline's events.

use std::sync::Mutex;

use swemill_task::{Activity, Event, counted, locked};

use crate::output::note;
use crate::progress::Progress;
use crate::texts::{baseline_text, mismatch_text, outcome_text};

/// The activity that is under way, by its name.
static CURRENT: Mutex<Option<(String, Progress)>> = Mutex::new(None);

pub fn draw(event: Event<'_>) {
    match event {
        Event::Note(text) => note(text),
        Event::Baseline { repository, baseline } => {
            note(&format!("{repository}: {}", baseline_text(baseline)))
        }
        Event::Mismatch(mismatch) => note(&mismatch_text(mismatch)),
        Event::ChangeDecided { name, outcome } => {
            note(&format!("{name}: {}", outcome_text(outcome)))
        }
        Event::Progress { activity, share } => {
            let (name, text) = describe(activity);
            let mut current = locked(&CURRENT);
            match current.as_mut().filter(|(current, _)| *current == name) {
                Some((_, progress)) => progress.update(share, &text),
                None => {
                    *current = None;
                    *current = Some((name, Progress::starting_at(share)));
                }
            }
        }
    }
}

/// Takes the bar away, before a result is printed.
pub fn finish() {
    *locked(&CURRENT) = None;
}

/// An activity's name, and the line that tells how far it is.
fn describe(activity: Activity<'_>) -> (String, String) {
    let (name, text) = match activity {
        Activity::Deciding { family, tasks, candidates } => {
            let (tasks, candidates) = (counted(tasks, "task"), counted(candidates, "candidate"));
            (family.as_str(), format!("{family}: {tasks} from {candidates}"))
        }
        Activity::Covering { done, total } => {
            ("covering", format!("Traced {done} of {}", counted(total, "test")))
        }
        Activity::Screening { done, total } => {
            ("screening", format!("Tried {done} of {total} single edits"))
        }
        Activity::WritingStatements { written } => {
            ("statements", format!("{} written", counted(written, "statement")))
        }
        Activity::Proving { done, total } => {
            ("proving", format!("Proved {done} of {} again", counted(total, "task")))
        }
        Activity::Grading { done, total } => ("grading", format!("Graded {done} of {total}")),
        Activity::Verifying { done, total } => ("verifying", format!("Verified {done} of {total}")),
        Activity::Judging { done, total } => ("judging", format!("Judged {done} of {total}")),
        Activity::Attempting { done, total } => {
            ("attempting", format!("{done} of {}", counted(total, "attempt")))
        }
        Activity::Cluster { done, total, noun } => {
            (noun, format!("The cluster has done {done} of {}", counted(total, noun)))
        }
    };
    (name.to_owned(), text)
}
