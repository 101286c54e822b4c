//! Finds the tests that an edit fails, and repeats those failures under other conditions.

use std::collections::HashSet;

use anyhow::Result;
use swemill_syntax::lines;
use swemill_task::{Conditions, Group, Mutant, Reach, Rejected, Rejection, Report, Route, Tree};

use super::backend::Order;
use super::{Fast, is_written};
use crate::failures::Failing;

/// The most that a test may usually take to run beside those that fail, and the most for all such tests.
const NEIGHBOUR_SECONDS: f64 = 0.25;
const NEIGHBOURS_SECONDS: f64 = 1.5;

impl Fast<'_> {
    /// The tests that fail under both conditions, or why there is no task in it.
    pub(crate) fn run_twice(
        &self,
        candidate: &Mutant,
        tested: &Tree,
    ) -> Result<Option<Result<Failing, Rejected>>> {
        let (groups, reach) = self.coverage.affected(&candidate.origin.path, &candidate.range);
        let seconds: f64 = groups
            .iter()
            .flat_map(|it| &it.tests)
            .map(|id| self.context.environment.baseline.tests[id].seconds)
            .sum();
        tracing::info!(seconds = format_args!("{seconds:.3}"), "selected");
        let order = self.order(Some(candidate), candidate, tested, &groups, reach);
        let (Failing { tests, mut report, log }, route) = match self.failing_by_route(&order)? {
            Some(Ok(first)) => first,
            Some(Err(rejected)) => return Ok(Some(Err(rejected))),
            None => return Ok(None),
        };

        let has_failed = |group: &&Group| group.tests.iter().any(|id| tests.contains(id));
        let failed = Vec::from_iter(groups.iter().copied().filter(has_failed));
        let witnesses = if is_written(route) {
            failed.clone()
        } else {
            self.backend.witnesses(&candidate.origin.path, &failed)
        };
        let beside = self.with_neighbours(&failed);
        let repeats = if route != Route::Switched && witnesses.len() == failed.len() {
            vec![(&beside, true)]
        } else if beside.len() == witnesses.len() {
            vec![(&witnesses, true)]
        } else {
            vec![(&witnesses, true), (&beside, false)]
        };
        for (groups, as_written) in repeats {
            let (conditions, reach) = (Conditions::VARIED, Reach::Called);
            let order = Order { groups, conditions, as_written, reach, ..order };
            let (Some(again), chosen) = (self.backend.run(&order)?, order.tests()) else {
                return Ok(None);
            };
            match self.context.failing(&again.report, &chosen, 0) {
                Ok(repeated) if repeated == &chosen & &tests => {}
                Err(rejected) if rejected.reason == Rejection::NewWarning => {
                    return Ok(Some(Err(rejected)));
                }
                _ => return Ok(None),
            }
        }
        if !is_written(route) {
            self.move_lines(&mut report, candidate, route == Route::Switched)?;
        }
        Ok(Some(Ok(Failing { tests, report, log })))
    }

    /// These groups, and the quick ones of their files. A test that fails does not clean up, and so can
    /// fail a later one that never reaches the edit.
    fn with_neighbours(&self, failed: &[&Group]) -> Vec<&Group> {
        let file = |group: &Group| Some(&self.context.sites.get(group.tests.first()?)?.path);
        let firsts = HashSet::<_>::from_iter(failed.iter().map(|it| it.tests.first()));
        let files = HashSet::<_>::from_iter(failed.iter().filter_map(|it| file(it)));
        let baseline = &self.context.environment.baseline;
        let mut left = NEIGHBOURS_SECONDS;
        let is_chosen = |group: &&Group| {
            if firsts.contains(&group.tests.first()) {
                return true;
            }
            let is_near = file(group).is_some_and(|it| files.contains(it));
            let tests =
                group.tests.iter().filter(|_| is_near).filter_map(|id| baseline.tests.get(id));
            let seconds: f64 = tests.map(|it| it.seconds).sum();
            let fits = is_near && seconds <= NEIGHBOUR_SECONDS.min(left);
            left -= if fits { seconds } else { 0.0 };
            fits
        };
        self.coverage.groups.iter().filter(is_chosen).collect()
    }

    /// Turns lines of the solved file into those of the edited one.
    fn move_lines(&self, report: &mut Report, candidate: &Mutant, in_frames: bool) -> Result<()> {
        let path = &candidate.origin.path;
        let text =
            self.context.solved.read(path, &self.context.workspace.objects)?.unwrap_or_default();
        let breaks = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
        let (last, removed) =
            (lines::number(&text, candidate.range.end), breaks(&text[candidate.range.clone()]));
        let moved = |line: &mut usize| {
            if *line >= last {
                *line = *line + breaks(&candidate.replacement) - removed;
            }
        };
        for test in report.tests.values_mut() {
            test.site.example.iter_mut().filter(|_| test.site.path == *path).for_each(moved);
            let frames = test.failure.iter_mut().flat_map(|it| &mut it.frames);
            frames
                .filter(|(file, _)| in_frames && path.ends_with(file))
                .for_each(|(_, line)| moved(line));
        }
        Ok(())
    }
}
