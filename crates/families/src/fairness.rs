//! Keeps out of a long task's reward the hidden tests that need what nobody could learn.

use std::collections::{BTreeMap, BTreeSet};

use swemill_gate::Draft;
use swemill_statement::HiddenTest;
use swemill_syntax::Span;
use swemill_task::{Coverage, Gated, Rejection, Site, some_of};

/// One for each place where tests of `FAIL_TO_PASS` are written. `is_missing` tells the code to write.
pub fn hidden_tests(
    draft: &Draft<'_>,
    coverage: Option<&Coverage>,
    is_missing: impl Fn(&str, &Span) -> bool,
) -> Vec<HiddenTest> {
    let reached = coverage.map(|it| it.reached(is_missing)).unwrap_or_default();
    let is_traced = coverage.is_some_and(Coverage::follows_statements);
    let mut tests = BTreeMap::new();
    for (id, site, failure) in draft.cases() {
        let test = tests.entry(site).or_insert_with(|| HiddenTest {
            site: site.clone(),
            parameters: failure.map(|it| it.parameters).unwrap_or_default(),
            needs: BTreeSet::new(),
            is_traced,
        });
        test.needs.extend(reached.get(id).into_iter().flatten());
    }
    tests.into_values().collect()
}

/// Returns how many tests that takes out. A task that keeps under a third of its tests is too weak.
pub fn leave_out(draft: &mut Draft<'_>, unfair: &BTreeSet<Site>) -> Gated<usize> {
    let all = BTreeSet::from_iter(draft.cases().map(|it| it.1)).len();
    let tests = BTreeSet::from_iter(
        draft.cases().filter(|it| unfair.contains(it.1)).map(|it| it.0.clone()),
    );
    if 3 * all.saturating_sub(unfair.len()) < all.max(1) {
        return Err(Rejection::Unfair.because(some_of(&tests)).into());
    }
    draft.leave_out(&tests);
    Ok(tests.len())
}
