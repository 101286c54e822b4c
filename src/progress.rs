//! Progress with a time estimate: a bar on a terminal, and otherwise a line now and then.

use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::output::{note, show_bar};

const STEPS: u64 = 1000;
const LINE_EVERY: Duration = Duration::from_secs(20);
/// A rate means little until the work has advanced this often, and for this long.
const KNOWN_AFTER: (usize, Duration) = (5, Duration::from_secs(5));

/// A candidate is less than this of a run that has no limit on candidates, and tells nothing of its end.
const LEAST_ADVANCE: f64 = 1e-9;

pub struct Progress {
    bar: ProgressBar,
    started: Instant,
    /// The share that earlier commands did.
    head_start: f64,
    share: f64,
    /// How often the share has grown.
    advances: usize,
    last_line: Option<Instant>,
}

impl Progress {
    /// `head_start` is the share of the work that is done already, which the estimate leaves out.
    pub fn starting_at(head_start: f64) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(STEPS).with_style(style);
        show_bar(Some(bar.clone()));
        Self {
            bar,
            started: Instant::now(),
            head_start,
            share: head_start,
            advances: 0,
            last_line: None,
        }
    }

    /// `share` is how much of the work is done, from 0 to 1.
    pub fn update(&mut self, share: f64, text: &str) {
        let rate = (share - self.head_start) / self.started.elapsed().as_secs_f64();
        self.advances += usize::from(share > self.share + LEAST_ADVANCE);
        self.share = share;
        let is_known = self.advances >= KNOWN_AFTER.0 && self.started.elapsed() >= KNOWN_AFTER.1;
        let line = match Duration::try_from_secs_f64((1.0 - share) / rate) {
            Ok(left) if share < 1.0 && is_known => {
                format!("{text}; about {} left", HumanDuration(left))
            }
            _ => text.to_owned(),
        };
        if !self.bar.is_hidden() {
            self.bar.set_position((share * STEPS as f64) as u64);
            self.bar.set_message(line);
        } else if share < 1.0 && self.last_line.is_none_or(|last| last.elapsed() > LINE_EVERY) {
            self.last_line = Some(Instant::now());
            note(&line);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        show_bar(None);
        self.bar.finish_and_clear();
    }
}
