//! Tells a script that hangs from one that works in silence.

use std::time::{Duration, Instant};

use swemill_harness::Ended;
use swemill_task::Patience;

/// A script that uses less of a processor than this is idle.
const BUSY: f64 = 0.05;

pub struct Silence {
    patience: Patience,
    started: Instant,
    /// How much output there has been, and when the last of it came.
    heard: (usize, Duration),
    /// The processor's time when the last output came.
    cpu_when_heard: f64,
    /// When it was last known to be alive, and the processor's time until then.
    alive: (Duration, f64),
}

impl Silence {
    pub fn start(patience: Patience, cpu_seconds: f64) -> Self {
        let zero = Duration::ZERO;
        Self {
            patience,
            started: Instant::now(),
            heard: (0, zero),
            cpu_when_heard: cpu_seconds,
            alive: (zero, cpu_seconds),
        }
    }

    /// `cpu_seconds` is 0 where it cannot be measured, and then no script counts as idle.
    pub fn ending(&mut self, output: usize, cpu_seconds: f64) -> Option<Ended> {
        self.ending_at(self.started.elapsed(), output, cpu_seconds)
    }

    fn ending_at(&mut self, now: Duration, output: usize, cpu_seconds: f64) -> Option<Ended> {
        let Patience { idle, silent, looping, total } = self.patience;
        let has_worked =
            cpu_seconds == 0.0 || cpu_seconds - self.alive.1 > BUSY * idle.as_secs_f64();
        if output > self.heard.0 || has_worked {
            self.alive = (now, cpu_seconds);
        }
        if output > self.heard.0 {
            self.heard = (output, now);
            self.cpu_when_heard = cpu_seconds;
        }
        let silence = now - self.heard.1;
        let loops = silence > looping && cpu_seconds - self.cpu_when_heard > looping.as_secs_f64();
        if now - self.alive.0 > idle || silence > silent || loops {
            return Some(Ended::Hung);
        }
        (now > total).then_some(Ended::OutOfTime)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn end(bytes_a_second: usize, cores: f64) -> (u64, Ended) {
        let [idle, silent, looping, total] = [10, 30, 15, 60].map(Duration::from_secs);
        let mut silence = Silence::start(Patience { idle, silent, looping, total }, 1.0);
        let ending = |second: u64| {
            let (output, cpu) = (bytes_a_second * second as usize, 1.0 + cores * second as f64);
            Some((second, silence.ending_at(Duration::from_secs(second), output, cpu)?))
        };
        (0..).find_map(ending).unwrap()
    }

    #[test]
    fn waiting_is_ended_soon_silent_work_later_and_a_suite_that_goes_on_last() {
        assert_eq!(end(0, 0.01), (11, Ended::Hung));
        assert_eq!(end(0, 0.25), (31, Ended::Hung));
        assert_eq!(end(0, 0.75), (21, Ended::Hung));
        assert_eq!(end(0, 8.0), (16, Ended::Hung));
        assert_eq!(end(1, 0.0), (61, Ended::OutOfTime));
    }
}
