//! Divides a suite into parts, such as files or packages, and chooses among them by what they cost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_harness::{DOCTESTS, FastPath, Parts, abilities, locate};
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Outcome, Report, Selection, TestId, Timeouts};

use crate::Testbed;
use crate::slow_tests::outermost;
use crate::survey::needs_network;

/// In seconds, the most that compiling or starting one part is taken to cost.
const START_UP: f64 = 4.0;
/// In seconds, the most that a runner is taken to spend on a test beside the time that it reports.
const AROUND_A_TEST: f64 = 0.004;
/// How many files stand for a suite that is too large to load.
const SAMPLE: usize = 24;

static SUITE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(^|/)test_[^/]*\.py$|_test\.py$|[.-](test|spec)\.[cm]?[jt]sx?$").ok()
});

/// Some files of a suite that takes all the time to load. They are spread over the smaller half, which
/// has the quicker ones. `None` if the suite has few files, or if its time can have gone to a build.
pub fn sample(testbed: &Testbed<'_>) -> Option<BTreeSet<String>> {
    let Testbed { environment, solved, layout, workspace, .. } = testbed;
    let path = abilities(&environment.recipe.test).ok()?.fast_path;
    if ![FastPath::Forks, FastPath::ScriptFiles].contains(&path) {
        return None;
    }
    let is_suite =
        |path: &&str| layout.is_test(path) && SUITE.as_ref().is_some_and(|it| it.is_match(path));
    let size =
        |path: &&str| solved.read(path, &workspace.objects).ok().flatten().map(|it| it.len());
    let mut files = Vec::from_iter(solved.paths().filter(is_suite));
    files.sort_by_cached_key(size);
    files.truncate(files.len() / 2);
    files.sort_unstable();
    let spread = (0..SAMPLE).map(|it| files[it * files.len() / SAMPLE].to_owned());
    (files.len() >= SAMPLE / 2).then(|| spread.collect())
}

#[derive(Default)]
pub struct Cost {
    pub part: String,
    /// What its tests report, and what it is known to take to compile.
    seconds: f64,
    pub start_up: f64,
    passes: usize,
    is_unfinished: bool,
    /// When its module was built. A later one needs more to be built before it.
    turn: usize,
}

impl Cost {
    /// Of a part that has not been run.
    pub fn guessed(part: &str, seconds: f64, tests: usize) -> Self {
        Self { part: part.to_owned(), seconds, passes: tests, ..Self::default() }
    }

    pub fn total(&self) -> f64 {
        self.seconds + self.start_up
    }
}

/// Each part's share of the time of a run that its tests do not account for.
pub fn start_up(report: &Report, seconds: f64, parts: usize) -> f64 {
    let reported: f64 = report.tests.values().map(|it| it.seconds).sum();
    (seconds - reported).max(0.0) / parts.max(1) as f64
}

/// `seconds` is the whole run's time. The tests of `slow` will be left out.
pub fn costs(
    testbed: &Testbed<'_>,
    report: &Report,
    parts: Parts,
    seconds: f64,
    slow: &BTreeSet<TestId>,
) -> Result<Vec<Cost>> {
    let longest = testbed.environment.recipe.test.seconds.map_or(f64::MAX, Timeouts::longest_uncut);
    if seconds <= longest && !report.survey.is_stuck {
        return Ok(Vec::new());
    }
    let mut all = BTreeMap::<String, Cost>::new();
    // What a runner spends around each test counts where there are thousands, even if they are skipped.
    let around = start_up(report, seconds, report.tests.len()).min(AROUND_A_TEST);
    for (id, part) in parts_of_tests(testbed, report, parts)? {
        let test = &report.tests[id];
        let cost = all.entry(part.clone()).or_insert_with(|| Cost { part, ..Cost::default() });
        // The time of a test holds that of its subtests, and that of one which is left out goes.
        let outer = outermost(id, parts);
        let (is_inner, is_slow) = (outer != *id, slow.contains(&outer));
        cost.seconds += if is_inner || is_slow || needs_network(test) { 0.0 } else { test.seconds };
        cost.seconds += around;
        cost.passes += usize::from(test.outcome == Outcome::Passed);
        cost.is_unfinished |= report.survey.unfinished.contains(&cost.part)
            || test.outcome == Outcome::Crashed && !report.survey.hung.contains(id);
    }
    let most = if parts == Parts::Files { START_UP / 100.0 } else { START_UP };
    let rest = seconds - around * report.tests.len() as f64;
    let unreported = start_up(report, rest, 1);
    let start_up = start_up(report, rest, all.len()).min(most);
    let module = |part: &'_ str| part.split("src/").next().unwrap_or_default().to_owned();
    let mut turns = BTreeMap::new();
    for (turn, class) in report.survey.order.iter().enumerate().rev() {
        turns.extend(all.keys().filter(|it| stem_of(it) == class).map(|it| (module(it), turn)));
    }
    let first = turns.values().min();
    let finish = |cost: Cost| {
        let turn = turns.get(&module(&cost.part));
        // The first module is built however few of its classes are run.
        let is_free = parts == Parts::Classes && turn == first;
        let compiling = report.survey.compiling.get(&cost.part).map(|share| share * unreported);
        let start_up = if is_free || compiling.is_some() { 0.0 } else { start_up };
        let seconds = cost.seconds + compiling.unwrap_or_default();
        Cost { seconds, start_up, turn: turn.copied().unwrap_or_default(), ..cost }
    };
    Ok(all.into_values().map(finish).collect())
}

/// Selections that have all the tests of a run between them, and take about equally long. There is
/// only one if the suite cannot be divided, or if each would spend its time on building the project.
pub fn shares(testbed: &Testbed<'_>, report: &Report, count: usize) -> Result<Vec<Selection>> {
    let whole = &testbed.environment.baseline.selection;
    let parts = swemill_harness::parts(&testbed.environment.recipe)?;
    let reported: f64 = report.tests.values().map(|it| it.seconds).sum();
    let is_mostly_built =
        |it: &Parts| *it == Parts::Classes && 2.0 * reported < testbed.environment.baseline.seconds;
    let parts = parts.filter(|it| {
        count > 1 && !is_mostly_built(it) && testbed.environment.recipe.build.is_empty()
    });
    let known =
        parts.map(|it| parts_of_tests(testbed, report, it)).transpose()?.unwrap_or_default();
    if known.len() < report.tests.len() {
        return Ok(vec![whole.clone()]);
    }
    let mut seconds = BTreeMap::<String, f64>::new();
    known.into_iter().for_each(|(id, part)| {
        *seconds.entry(part).or_insert(START_UP / 10.0) += report.tests[id].seconds
    });
    let (mut seconds, mut shares) = (Vec::from_iter(seconds), vec![(0.0, BTreeSet::new()); count]);
    seconds.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (part, seconds) in seconds {
        shares.sort_by(|a, b| f64::total_cmp(&a.0, &b.0));
        shares[0].0 += seconds;
        shares[0].1.insert(part);
    }
    let shares = shares.into_iter().filter(|it| !it.1.is_empty());
    Ok(shares.map(|it| Selection { only: Some(it.1), ..whole.clone() }).collect())
}

/// A test whose part is not known is missing.
fn parts_of_tests<'a>(
    testbed: &Testbed<'_>,
    report: &'a Report,
    parts: Parts,
) -> Result<Vec<(&'a TestId, String)>> {
    let Testbed { environment, solved, layout, workspace, .. } = testbed;
    let mut modules = Vec::new();
    for path in solved.paths().filter(|it| parts == Parts::Packages && it.ends_with("go.mod")) {
        let text = solved.read(path, &workspace.objects)?.unwrap_or_default();
        let name = String::from_utf8_lossy(&text).lines().find_map(|it| {
            Some(
                it.strip_prefix("module ")?.split_whitespace().next()?.trim_matches('"').to_owned(),
            )
        });
        modules.extend(name.map(|it| (it + "/", folder_of(path))));
    }
    modules.sort_by_key(|it| std::cmp::Reverse(it.0.len()));
    let (mut known, mut ids, mut sites) = (Vec::new(), Vec::new(), Vec::new());
    for (id, test) in &report.tests {
        let start = id.first_name();
        let package = format!("{start}/");
        let in_module = |(name, folder): &(String, &str)| {
            Some(format!("./{folder}{}", package.strip_prefix(name)?))
        };
        if let Some(folder) = modules.iter().find_map(in_module) {
            known.push((id, folder));
        } else if solved.contains(start) {
            known.push((id, start.to_owned()));
        } else if test.site.example.is_some() {
            known.push((id, DOCTESTS.to_owned()));
        } else {
            ids.push(id);
            sites.push(test.site.clone());
        }
    }
    let sites = locate(&environment.recipe.test.runner, sites, solved, layout, &workspace.objects)?;
    known.extend(
        ids.into_iter()
            .zip(sites)
            .map(|(id, site)| (id, site.path))
            .filter(|it| solved.contains(&it.1)),
    );
    Ok(known)
}

/// Many quick parts reach more of the code than a few slow ones, and a part with many tests reaches more
/// than one with few, though not in proportion. There is at least one, if any passes.
pub fn quickest(all: &[Cost], budget: f64) -> BTreeSet<String> {
    let mut all = Vec::from_iter(all.iter().filter(|it| it.passes > 0 && !it.is_unfinished));
    let turn = |it: &Cost| if it.total() > budget / 6.0 { usize::MAX } else { it.turn };
    let is_too_slow = |it: &Cost| it.total() > budget;
    let price = |it: &Cost| match is_too_slow(it) {
        true => it.total(),
        false => it.total() / (it.passes as f64).sqrt(),
    };
    let rank = |it: &Cost| (turn(it), is_too_slow(it));
    all.sort_by(|a, b| rank(a).cmp(&rank(b)).then(price(a).total_cmp(&price(b))));
    let (mut chosen, mut spent) = (BTreeSet::new(), 0.0);
    for cost in all {
        spent += cost.total();
        if spent > budget && !chosen.is_empty() {
            break;
        }
        chosen.insert(cost.part.clone());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(part: &str, seconds: f64, turn: usize) -> Cost {
        Cost { part: part.to_owned(), seconds, passes: 1, turn, ..Cost::default() }
    }

    #[test]
    fn part_with_many_tests_goes_before_a_slightly_quicker_one_with_few() {
        let mut all = Vec::from_iter((0..20).map(|it| cost(&format!("few {it}"), 1.0, 0)));
        all.push(Cost { passes: 100, ..cost("many", 1.5, 0) });
        assert!(quickest(&all, 10.0).contains("many"));
        let large =
            [cost("a", 4.0, 0), cost("b", 4.0, 0), Cost { passes: 100, ..cost("many", 9.0, 0) }];
        assert_eq!(quickest(&large, 10.0), ["many".to_owned()].into());
    }

    #[test]
    fn quick_parts_of_early_modules_are_kept_and_one_part_always_is() {
        let all = vec![
            cost("slow", 20.0, 0),
            cost("late", 4.0, 9),
            Cost { passes: 0, ..cost("failing", 0.1, 0) },
            Cost { is_unfinished: true, ..cost("cut short", 0.1, 0) },
        ];
        let early = (0..6).map(|it| cost(&format!("early {it}"), 4.5, 0));
        let chosen = quickest(&Vec::from_iter(all.into_iter().chain(early)), 30.0);
        assert!(chosen.len() == 6 && chosen.iter().all(|it| it.starts_with("early")), "{chosen:?}");
        assert_eq!(
            quickest(&[cost("a", 90.0, 0), cost("b", 50.0, 0)], 30.0),
            ["b".to_owned()].into()
        );
    }
}
