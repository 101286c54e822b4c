//! Counts a run's own time: the time on the wall, less the time that it has waited for a processor.
//!
//! So a run that loops or sleeps reaches its limit, and one that other runs hold up does not.

use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use swemill_task::Timeouts;

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));

/// A run is looked at many times a second. After a longer gap than this, the machine or swemill itself
/// has been paused.
const GAP: Duration = Duration::from_secs(2);

/// How often a run that is far from its limit has its threads looked at.
const EARLY_LOOKS: Duration = Duration::from_millis(500);

/// What a sandbox has had of the processors, and what it asks of them now.
#[derive(Clone, Copy, Default)]
pub struct Demand {
    pub cpu_seconds: f64,
    pub runnable_threads: usize,
}

pub struct OwnClock {
    started: Instant,
    limit: Duration,
    /// The time of the last look, and the processor's time until then.
    last: Option<(Duration, f64)>,
    /// The last time at which the clock was asked, and the gaps before it.
    asked: Duration,
    paused: Duration,
    /// In seconds: for how long some thread was runnable, the processor's time that those threads
    /// could have used, and the time that they got.
    busy: f64,
    wanted: f64,
    got: f64,
    /// Whether the limit was reached by a run that may not have had its own time.
    pub was_held_up: bool,
}

impl OwnClock {
    pub fn start(limit: Duration) -> Self {
        let started = Instant::now();
        Self {
            started,
            limit,
            last: None,
            asked: Duration::ZERO,
            paused: Duration::ZERO,
            busy: 0.0,
            wanted: 0.0,
            got: 0.0,
            was_held_up: false,
        }
    }

    pub fn wall(&self) -> Duration {
        self.started.elapsed()
    }

    /// `demand` gives `None` where it cannot be measured, and then the time on the wall counts.
    pub fn is_over(&mut self, demand: impl FnOnce() -> Option<Demand>) -> bool {
        let wall = self.without_pauses(self.wall());
        // Most runs end early, and need not pay for a look at each of their threads.
        let looked = self.last.map_or(Duration::ZERO, |it| it.0);
        (wall > self.limit / 5 || wall > looked + EARLY_LOOKS)
            && self.is_over_at(wall, demand(), *CORES)
    }

    /// In seconds, as far as that can be measured.
    pub fn waited(&self) -> f64 {
        if self.got < self.wanted { self.busy * (1.0 - self.got / self.wanted) } else { 0.0 }
    }

    fn without_pauses(&mut self, wall: Duration) -> Duration {
        let gap = wall.saturating_sub(std::mem::replace(&mut self.asked, wall));
        self.paused += gap.saturating_sub(GAP);
        wall - self.paused
    }

    fn is_over_at(&mut self, wall: Duration, demand: Option<Demand>, cores: usize) -> bool {
        if let Some(Demand { cpu_seconds, runnable_threads }) = demand {
            let (looked, used) = self.last.unwrap_or((wall, cpu_seconds));
            let interval = (wall - looked).as_secs_f64();
            self.busy += if runnable_threads > 0 { interval } else { 0.0 };
            self.wanted += interval * runnable_threads.min(cores) as f64;
            self.got += (cpu_seconds - used).max(0.0);
            self.last = Some((wall, cpu_seconds.max(used)));
        }
        let has_had_its_time = wall.as_secs_f64() - self.waited() > self.limit.as_secs_f64();
        let is_over = has_had_its_time || wall > self.limit * Timeouts::WALL_FACTOR;
        self.was_held_up = is_over && (!has_had_its_time || self.last.is_none());
        is_over
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which a limit of 10 s is reached on 2 cores, and whether the run was held up.
    fn end(runnable_threads: usize, cores_given: Option<f64>) -> (u64, bool) {
        let mut clock = OwnClock::start(Duration::from_secs(10));
        let is_over = |second: &u64| {
            let cpu_seconds = cores_given.map(|it| it * *second as f64);
            let demand = cpu_seconds.map(|cpu_seconds| Demand { cpu_seconds, runnable_threads });
            clock.is_over_at(Duration::from_secs(*second), demand, 2)
        };
        ((0..).find(is_over).unwrap(), clock.was_held_up)
    }

    #[test]
    fn looping_and_sleeping_use_up_the_limit_and_waiting_for_a_processor_does_not() {
        assert_eq!(end(1, Some(1.0)), (11, false));
        assert_eq!(end(100, Some(2.0)), (11, false));
        assert_eq!(end(0, Some(0.0)), (11, false));
        assert_eq!(end(1, Some(0.25)), (41, false));
        assert_eq!(end(1, Some(0.01)), (61, true));
        assert_eq!(end(1, None), (11, true));
    }

    #[test]
    fn pause_of_the_whole_machine_does_not_use_up_the_limit() {
        let mut clock = OwnClock::start(Duration::from_secs(10));
        let seen =
            [1, 2, 600, 601].map(|it| clock.without_pauses(Duration::from_secs(it)).as_secs());
        assert_eq!(seen, [1, 2, 4, 5]);
    }
}
