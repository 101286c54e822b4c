//! Splits a suite into the smallest groups that pass on their own, and gathers what each reaches.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_environment::TestRun;
use swemill_harness::{Reached, Trace};
use swemill_task::{Activity, Coverage, Events, Group, Region, TestId, digest};

use crate::context::Context;
use crate::pool;

type Tracer<'a> = &'a (dyn Fn(&[TestId], bool) -> Result<Vec<Trace>> + Sync);
type Runner<'a> = &'a (dyn Fn(&BTreeSet<TestId>) -> Result<Option<TestRun>> + Sync);

pub struct Covering<'a> {
    pub jobs: usize,
    pub events: Events<'a>,
    /// A hash of what the coverage depends on, beside its environment.
    pub key: &'a str,
}

/// What one part's tests reach. It is stored, so that an interruption loses only the parts under way.
#[derive(Serialize, Deserialize)]
struct Traced {
    traces: Vec<Trace>,
    is_dependent: bool,
}

pub(super) struct Survey<'a> {
    pub regions: BTreeMap<String, Vec<Region>>,
    /// The files, targets or packages, each with its tests.
    pub parts: Vec<Vec<TestId>>,
    /// Whether each part has a process of its own in a cold run too.
    pub has_separate_parts: bool,
    /// Whether a part is the least that can be run.
    pub runs_whole_parts: bool,
    /// Runs tests of the solved tree, each alone or all together. Those that fail give no trace.
    pub trace: Tracer<'a>,
    /// Runs tests of the solved tree together, where nothing watches them.
    pub run_written: Runner<'a>,
}

/// A suite that is quicker than this, in seconds, and has few tests is always run whole, which
/// costs nothing and sees what one test leaves to the next.
const TINY: (f64, usize) = (0.02, 30);
/// The least that a process for one test costs.
const START_SECONDS: f64 = 0.01;

impl Survey<'_> {
    pub fn take(self, context: &Context<'_>, covering: &Covering<'_>) -> Result<Coverage> {
        let Context { environment, workspace, .. } = context;
        let baseline = &environment.baseline;
        let all = self.parts.concat();
        let mut coverage = Coverage { regions: self.regions.clone(), ..Coverage::default() };
        let seconds: f64 = baseline.passing().map(|(_, test)| test.seconds).sum();
        let is_tiny = !self.has_separate_parts && seconds < TINY.0 && all.len() <= TINY.1;

        // A slow fixture is set up for each test anew. Past this time, parts are taken whole.
        let started = Instant::now();
        let time = environment.timeouts().tracing_alone(all.len());
        let survey = |tests: &Vec<TestId>| {
            let first = tests.first().map_or("", TestId::as_str);
            let key = digest([covering.key, first, &tests.len().to_string()]);
            if let Some(known) = workspace.database.traced_part(&environment.id, &key)? {
                return Ok(Some(known));
            }
            let traced =
                self.trace_part(tests, !self.runs_whole_parts && started.elapsed() < time)?;
            if let Some(traced) = &traced {
                workspace.database.add_traced_part(&environment.id, &key, traced)?;
            }
            Ok(traced)
        };
        let usual = |tests: &[TestId]| -> f64 {
            let own = tests.iter().filter_map(|id| baseline.tests.get(id));
            own.map(|it| it.seconds + START_SECONDS).sum()
        };
        // Each part can have to load the whole project, which a cold run does once.
        let may_join = self.runs_whole_parts && !self.has_separate_parts && !is_tiny;
        let quickest = self.parts.iter().min_by(|a, b| usual(a).total_cmp(&usual(b)));
        let traced = quickest.filter(|_| may_join).map(survey).transpose()?.flatten();
        let start_seconds = traced.and_then(|it| Some(it.traces.first()?.seconds));
        let joined = joined(&self.parts, start_seconds.unwrap_or(0.0), time.as_secs_f64());
        // The slowest go first, so that no job is left alone with one of them at the end.
        let mut parts = Vec::from_iter(joined.iter().enumerate().filter(|_| !is_tiny));
        parts.sort_by_cached_key(|it| Reverse((1000.0 * usual(it.1)) as u64));
        let (mut is_entangled, mut done, mut found) = (is_tiny, 0, BTreeMap::new());
        let survey = |(_, tests): &(usize, &Vec<TestId>)| survey(tests);
        pool::in_order(&parts, covering.jobs, survey, |&(place, tests), traced| {
            let Some(traced) = traced else {
                is_entangled = true;
                return Ok(ControlFlow::Break(()));
            };
            found.insert(place, traced);
            done += tests.len();
            (covering.events)(Activity::Covering { done, total: all.len() }.at(done, all.len()));
            Ok(ControlFlow::Continue(()))
        })?;
        found.into_values().for_each(|it| add(&mut coverage, it));
        if is_entangled {
            coverage = Coverage { regions: self.regions, ..Coverage::default() };
            let traces = (self.trace)(&all, false)?;
            if untraced(&traces, &all).is_empty() {
                add(&mut coverage, Traced { traces, is_dependent: true });
            }
        }
        // Tests that reach no source at all run a copy of it.
        let is_useful = coverage.regions.values().flatten().any(Region::is_reached);
        Ok(if is_useful { coverage } else { Coverage::default() })
    }

    /// `None` if its tests need much of the suite.
    fn trace_part(&self, tests: &[TestId], isolates: bool) -> Result<Option<Traced>> {
        let mut alone = if isolates { (self.trace)(tests, true)? } else { Vec::new() };
        let left = untraced(&alone, tests);
        if !left.is_empty() {
            let together = (self.trace)(tests, false)?;
            if untraced(&together, tests).is_empty() {
                return Ok(Some(Traced { traces: together, is_dependent: !self.runs_whole_parts }));
            } else if !self.pass_unwatched(&left)? {
                tracing::info!(
                    tests = swemill_task::some_of(&left),
                    "these need tests of other parts"
                );
                let Some(group) = self.with_earlier(&left)? else { return Ok(None) };
                return Ok(Some(Traced {
                    traces: alone.into_iter().chain(group).collect(),
                    is_dependent: true,
                }));
            }
            alone.push(Trace { tests: left, is_opaque: true, ..Trace::default() });
        }
        Ok(Some(Traced { traces: alone, is_dependent: false }))
    }

    /// A test can notice that it is traced.
    fn pass_unwatched(&self, tests: &[TestId]) -> Result<bool> {
        let run = (self.run_written)(&tests.iter().cloned().collect())?;
        Ok(run.is_some_and(|it| tests.iter().all(|id| it.report.passed(id))))
    }

    /// The trace of tests together with the few others that they need, such as one that imports a module
    /// for them. Those are found by halving. `None` if they need much of the suite.
    fn with_earlier(&self, tests: &[TestId]) -> Result<Option<Vec<Trace>>> {
        let mut others =
            Vec::from_iter(self.parts.iter().flatten().filter(|it| !tests.contains(it)).cloned());
        let mut found = None;
        'halving: while others.len() > 1 {
            for half in others.clone().chunks(others.len().div_ceil(2)) {
                let all = [half, tests].concat();
                let traces = (self.trace)(&all, false)?;
                if untraced(&traces, tests).is_empty() {
                    (others, found) = (half.to_vec(), Some(traces));
                    continue 'halving;
                }
            }
            break;
        }
        Ok(found)
    }
}

/// If to start each of `parts` would take more than `seconds`, neighbours are joined until half of that is enough.
fn joined(parts: &[Vec<TestId>], start_seconds: f64, seconds: f64) -> Vec<Vec<TestId>> {
    let share = parts.len() as f64 * start_seconds / seconds;
    let size = if share > 1.0 { (2.0 * share).ceil() as usize } else { 1 };
    parts.chunks(size).map(<[_]>::concat).collect()
}

fn untraced(traces: &[Trace], tests: &[TestId]) -> Vec<TestId> {
    let traced = BTreeSet::from_iter(traces.iter().flat_map(|it| &it.tests));
    tests.iter().filter(|id| !traced.contains(id)).cloned().collect()
}

fn add(coverage: &mut Coverage, Traced { traces, is_dependent }: Traced) {
    let first = coverage.groups.len();
    let mut mark = |reached: &Reached, mark: &dyn Fn(&mut Region)| {
        for (path, positions) in reached {
            let Some(regions) = coverage.regions.get_mut(path) else { continue };
            positions.iter().for_each(|at| regions.get_mut(*at).into_iter().for_each(mark));
        }
    };
    for (group, trace) in (first..).zip(&traces) {
        mark(&trace.ran, &|it| it.ran.add(group..=group));
    }
    for trace in &traces {
        mark(&trace.loaded, &|it| it.loaded.add(first..=first + traces.len() - 1));
    }
    coverage.groups.extend(traces.into_iter().map(
        |Trace { tests, seconds, is_opaque, .. }| Group {
            is_dependent: is_dependent && tests.len() > 1,
            tests,
            seconds,
            is_opaque,
        },
    ));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_joined_only_where_their_starts_would_take_too_long() {
        let parts = Vec::from_iter((0..300).map(|it| vec![TestId(format!("{it:03}"))]));
        assert_eq!(joined(&parts, 0.4, 150.0), parts);
        let few = joined(&parts, 6.0, 150.0);
        assert_eq!((few.len(), few.concat()), (13, parts.concat()));
    }
}
