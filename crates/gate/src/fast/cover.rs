//! Splits a suite into the smallest groups that pass on their own, and gathers what each reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use swemill_harness::Trace;
use swemill_task::{Coverage, Environment, Group, Region, TestId};

use crate::pool;

type Tracer<'a> = &'a (dyn Fn(&[TestId], bool) -> Result<Vec<Trace>> + Sync);

pub(super) struct Survey<'a> {
    pub regions: BTreeMap<String, Vec<Region>>,
    /// The files, targets or packages, each with its tests.
    pub parts: Vec<Vec<TestId>>,
    /// Whether each part has a process of its own in a cold run too.
    pub has_separate_parts: bool,
    /// Runs tests of the solved tree, each alone or all together. Those that fail give no trace.
    pub trace: Tracer<'a>,
    /// Whether tests that give no trace pass together where nothing watches them.
    pub passes_as_written: &'a (dyn Fn(&[TestId]) -> Result<bool> + Sync),
}

/// A suite that is quicker than this, in seconds, and has few tests is always run whole, which
/// costs nothing and sees what one test leaves to the next.
const TINY: (f64, usize) = (0.02, 30);

impl Survey<'_> {
    pub fn take(self, environment: &Environment, jobs: usize) -> Result<Coverage> {
        let baseline = &environment.baseline;
        let all = self.parts.concat();
        let mut coverage = Coverage { regions: self.regions.clone(), ..Coverage::default() };
        let seconds: f64 = baseline.passing().map(|(_, test)| test.seconds).sum();
        let is_tiny = !self.has_separate_parts && seconds < TINY.0 && all.len() <= TINY.1;

        // A slow fixture is set up for each test anew. Past this time, parts are taken whole.
        let started = Instant::now();
        let survey = |tests: &Vec<TestId>| {
            let has_time = started.elapsed() < environment.timeouts().tracing_alone();
            let mut alone = if has_time { (self.trace)(tests, true)? } else { Vec::new() };
            let left = untraced(&alone, tests);
            if left.is_empty() {
                return Ok(Some((alone, false)));
            }
            let together = (self.trace)(tests, false)?;
            if untraced(&together, tests).is_empty() {
                return Ok(Some((together, true)));
            } else if !(self.passes_as_written)(&left)? {
                return Ok(None);
            }
            alone.push(Trace { tests: left, is_opaque: true, ..Trace::default() });
            Ok(Some((alone, false)))
        };
        let mut is_entangled = is_tiny;
        pool::in_order(if is_tiny { &[] } else { &self.parts }, jobs, survey, |_, found| {
            let Some((traces, is_dependent)) = found else {
                is_entangled = true;
                return Ok(ControlFlow::Break(()));
            };
            traces.into_iter().for_each(|it| add(&mut coverage, it, is_dependent));
            Ok(ControlFlow::Continue(()))
        })?;
        if is_entangled {
            coverage = Coverage { regions: self.regions, ..Coverage::default() };
            let traces = (self.trace)(&all, false)?;
            if untraced(&traces, &all).is_empty() {
                traces.into_iter().for_each(|it| add(&mut coverage, it, true));
            }
        }
        // Tests that reach no source at all run a copy of it.
        let is_useful = coverage.regions.values().flatten().any(Region::is_reached);
        Ok(if is_useful { coverage } else { Coverage::default() })
    }
}

fn untraced(traces: &[Trace], tests: &[TestId]) -> Vec<TestId> {
    let traced = BTreeSet::from_iter(traces.iter().flat_map(|it| &it.tests));
    tests.iter().filter(|id| !traced.contains(id)).cloned().collect()
}

fn add(coverage: &mut Coverage, trace: Trace, is_dependent: bool) {
    let Trace { tests, seconds, is_opaque, ran, loaded } = trace;
    let group = coverage.groups.len();
    for (reached, is_loading) in [(&ran, false), (&*loaded, true)] {
        for (path, positions) in reached {
            let Some(regions) = coverage.regions.get_mut(path) else { continue };
            for at in positions {
                if let Some(region) = regions.get_mut(*at) {
                    if is_loading { &mut region.loaded } else { &mut region.ran }.add(group);
                }
            }
        }
    }
    let is_dependent = is_dependent && tests.len() > 1;
    coverage.groups.push(Group { tests, seconds, is_opaque, is_dependent });
}
