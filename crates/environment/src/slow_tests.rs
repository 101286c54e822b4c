//! Finds the few tests that take most of a slow suite's time. To leave those out keeps more of the
//! suite than to leave out their files or packages.

use std::collections::{BTreeMap, BTreeSet};

use swemill_harness::Parts;
use swemill_task::{Report, TestId};

/// A slow test takes more than this share of the time that the suite is cut to.
const SLOW: f64 = 1.0 / 40.0;
/// The largest share of the tests that may go.
const MOST: f64 = 0.2;

#[derive(Default)]
pub struct SlowTests {
    pub tests: BTreeSet<TestId>,
    /// What the run would have taken less.
    pub seconds: f64,
}

/// The test that has to be left out for `id` to go. In Go, that is the function around a subtest.
pub fn outermost(id: &TestId, parts: Parts) -> TestId {
    if parts == Parts::Packages { TestId(id.outermost().to_owned()) } else { id.clone() }
}

/// The slowest tests of a run of `seconds`, until the rest fit into `budget`.
pub fn find(report: &Report, parts: Parts, seconds: f64, budget: f64) -> SlowTests {
    let mut counts = BTreeMap::<TestId, usize>::new();
    report.tests.keys().for_each(|id| *counts.entry(outermost(id, parts)).or_default() += 1);
    // The time of an example is that of compiling it, and a test that hangs is left out already.
    let timed = counts.iter().filter_map(|(id, count)| {
        let test = report.tests.get(id).filter(|it| it.site.example.is_none())?;
        (!report.survey.hung.contains(id)).then_some((id, *count, test.seconds))
    });
    let mut timed = Vec::from_iter(timed);
    timed.sort_by(|a, b| b.2.total_cmp(&a.2));
    // Tests that run side by side report more time than the run has taken.
    let scale = (seconds / timed.iter().map(|it| it.2).sum::<f64>()).min(1.0);
    let most = (MOST * report.tests.len() as f64).ceil() as usize;
    let (mut slow, mut left) = (SlowTests::default(), most.min(report.passes().saturating_sub(1)));
    for (id, count, own) in timed.into_iter().take_while(|it| it.2 > SLOW * budget) {
        if count <= left && seconds - slow.seconds > budget {
            left -= count;
            slow.seconds += scale * own;
            slow.tests.insert(id.clone());
        }
    }
    slow
}

#[cfg(test)]
mod tests {
    use swemill_task::{Outcome, TestResult};

    use super::*;

    fn slow_of(tests: &[(&str, f64)], quick: usize, seconds: f64) -> (String, f64) {
        let quick = (0..quick).map(|it| (format!("p::Quick{it}"), 0.0));
        let mut report = Report::default();
        for (id, seconds) in tests.iter().map(|it| (it.0.to_owned(), it.1)).chain(quick) {
            let (outcome, site) = (Outcome::Passed, Default::default());
            report.record(TestId(id), TestResult { outcome, seconds, site, failure: None });
        }
        let slow = find(&report, Parts::Packages, seconds, 20.0);
        (Vec::from_iter(slow.tests.iter().map(TestId::as_str)).join(" "), slow.seconds)
    }

    #[test]
    fn no_more_tests_go_than_the_time_needs_or_than_a_fifth() {
        let tests = [("p::A", 30.0), ("p::B", 20.0), ("p::C", 10.0)];
        assert_eq!(slow_of(&tests, 20, 60.0), ("p::A p::B".to_owned(), 50.0));
        assert_eq!(slow_of(&tests, 2, 60.0), ("p::A".to_owned(), 30.0));
    }

    #[test]
    fn subtests_count_with_their_function_and_parallel_tests_share_their_time() {
        let tests = [("p::A", 60.0), ("p::A/x", 30.0), ("p::A/y", 30.0), ("p::B", 60.0)];
        assert_eq!(slow_of(&tests, 6, 60.0), ("p::B".to_owned(), 30.0));
    }
}
