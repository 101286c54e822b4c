//! Every time limit of a run of tests, and when a run is made again.

use std::time::Duration;

use crate::{Baseline, Limit, Limits, Patience, Report};

/// Limits in seconds, each a multiple of the suite's usual time plus some slack. They count a run's
/// own time, which leaves out the time that it waits for a processor.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    suite_seconds: f64,
    /// The recipe's limit, which no other passes.
    most: u32,
}

impl Timeouts {
    /// How often a test that passes with the gold patch is run again before a failure of it counts.
    pub const REPEATS: usize = 3;
    /// However long a run has waited for a processor, it ends at this many times its limit.
    pub const WALL_FACTOR: u32 = 6;

    /// A suite that may be cut gets this many times that time in its first run.
    const FIRST_RUN: f64 = 4.0;

    pub fn new(suite_seconds: f64, limits: &Limits) -> Self {
        Self { suite_seconds, most: limits.seconds }
    }

    /// For a suite that takes another time than the baseline's.
    pub fn with_suite_seconds(self, suite_seconds: f64) -> Self {
        Self { suite_seconds, ..self }
    }

    fn limit(self, times: f64, slack: f64) -> u32 {
        ((times * self.suite_seconds + slack) as u32).min(self.most)
    }

    /// A run whose usual time is not known yet.
    pub fn first_run(self) -> u32 {
        self.most
    }

    /// For that run, of a suite that may be cut to `seconds`.
    pub fn patience(seconds: Option<u32>) -> Patience {
        let times = |times| seconds.map(|it| Duration::from_secs(it.into()).mul_f64(times));
        Patience {
            idle: times(0.7).unwrap_or(Duration::from_secs(60)),
            silent: times(3.0).unwrap_or(Duration::MAX),
            looping: Duration::MAX,
            total: times(Self::FIRST_RUN).unwrap_or(Duration::MAX),
        }
    }

    /// For the first run of a real change, whose tests can wait for a network but are not cut.
    pub fn patience_with_changes(seconds: Option<u32>) -> Patience {
        Patience { silent: Duration::MAX, total: Duration::MAX, ..Self::patience(seconds) }
    }

    /// When a first run that may be cut begins to leave its slow files. `None` for any other run.
    pub fn leaving_files(patience: Patience) -> Option<f64> {
        patience
            .may_cut()
            .then(|| patience.total.as_secs_f64() / Self::FIRST_RUN * Self::longest_uncut(1))
    }

    /// A suite that may be cut to `seconds` is left whole up to this time.
    pub fn longest_uncut(seconds: u32) -> f64 {
        1.5 * f64::from(seconds)
    }

    /// After one whole run of such a suite, only the tests that are in doubt are repeated.
    pub fn is_slow_suite(seconds: f64) -> bool {
        seconds > 3.0
    }

    /// A tree with an injected bug.
    pub fn candidate(self) -> u32 {
        self.limit(3.0, 5.0)
    }

    /// A tree with many copies of a few of its tests.
    pub fn copies(self) -> u32 {
        self.limit(4.0, 8.0)
    }

    /// A patch that is graded.
    pub fn patch(self) -> u32 {
        self.limit(5.0, 15.0)
    }

    /// A patch in an exported image, which can be on a slow machine and has no gold patch beside it.
    pub fn exported_patch(self) -> u32 {
        self.limit(20.0, 120.0)
    }

    /// A tree that has ended in its usual time before.
    pub fn repeat(self) -> u32 {
        self.limit(5.0, 30.0)
    }

    /// The run that is slowed down to find the tests that depend on timing.
    pub fn under_load(self) -> u32 {
        self.limit(20.0, 30.0)
    }

    /// The tree of another commit, or a script that a model has written.
    pub fn unfamiliar(self) -> u32 {
        self.limit(10.0, 60.0)
    }

    /// For an example, which can wait for what never comes.
    pub fn patience_with_examples(baseline: &Baseline) -> Patience {
        let slowest_test = baseline.tests.values().map(|it| it.seconds).fold(0.0, f64::max);
        let idle = Duration::from_secs_f64((3.0 * slowest_test).clamp(4.0, 600.0));
        Patience { idle, silent: Duration::MAX, looping: Duration::MAX, total: Duration::MAX }
    }

    /// For changed copies of tests, one of which can also loop. No one test takes longer than the suite.
    pub fn patience_with_copies(baseline: &Baseline) -> Patience {
        let looping = Duration::from_secs_f64((baseline.seconds + 6.0).clamp(6.0, 3600.0));
        Patience { looping, ..Self::patience_with_examples(baseline) }
    }

    /// A tree with stubs. Where a stub ends the process, each of the tests costs a start of its own.
    pub fn skeleton(self, tests: usize) -> u32 {
        self.limit(5.0, 30.0 + tests.min(600) as f64)
    }

    /// Tests that usually take `seconds` together, traced in `units` processes.
    pub fn coverage(self, seconds: f64, units: usize) -> u32 {
        self.limit(10.0, 30.0 + 30.0 * seconds + 0.2 * units as f64)
    }

    /// Selected tests that usually take `seconds`, in programs that are built already.
    pub fn compiled_tests(self, seconds: f64) -> u32 {
        self.candidate().min(self.with_suite_seconds(seconds).limit(4.0, 1.0))
    }

    /// Selected tests that usually take `seconds`, in an interpreter that has yet to start.
    pub fn interpreted_tests(self, seconds: f64) -> u32 {
        self.candidate().min(self.with_suite_seconds(seconds).limit(4.0, 3.0))
    }

    /// Selected tests that usually take `seconds`, in a fork. All the suite's tests take `all_seconds`.
    pub fn forked_tests(self, seconds: f64, all_seconds: f64) -> u32 {
        let start_up = (self.suite_seconds - all_seconds).clamp(0.0, 10.0);
        self.candidate().min(self.with_suite_seconds(seconds).limit(10.0, 3.0 * start_up + 15.0))
    }

    /// The processor's time for one test in a fork. Alone, a test pays for the fixtures and caches
    /// that it otherwise finds ready, which `group_seconds` includes.
    pub fn forked_test(seconds: f64, group_seconds: f64) -> f64 {
        10.0 * seconds + 2.0 * group_seconds + 0.5
    }

    /// How long tests are traced one by one, before the rest are traced a file at a time.
    pub fn tracing_alone(self, tests: usize) -> Duration {
        Duration::from_secs_f64(6.0 * self.suite_seconds + 0.02 * tests as f64 + 30.0)
    }

    /// How long decisions are made before the machine is checked again.
    pub fn between_controls(self) -> Duration {
        Duration::from_secs_f64(20.0 * self.suite_seconds + 10.0)
    }

    /// Whether the machine may have ended a run, which is then made once more. `was_held_up` says
    /// that the run may not have had its own time.
    pub fn is_inconclusive(report: &Report, was_held_up: bool) -> bool {
        match report.stopped {
            Some(Limit::Time) => was_held_up,
            Some(limit) => limit == Limit::Lost,
            None => report.killed,
        }
    }
}
