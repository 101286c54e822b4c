//! The TAP that Node's `tap` writes, where each file is a subtest and each assertion a point.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::Outcome;

use super::failure::plain;
use super::javascript::{after_module, provide_selection};
use super::{Case, tap};
use crate::run::Run;

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let mut command = run.plan.recipe.test.command.clone();
    if run.plan.selection.only.is_some() {
        provide_selection(run, &BTreeSet::new())?;
        command = after_module(run, "node_tap.cjs", include_bytes!("../../scripts/node_tap.cjs"))?;
    }
    let output = plain(&run.test(&command)?.stdout);
    let (tests, broken) = tests_of(tap::read(&output, false));
    broken.iter().for_each(|it| run.broke(&it.names.concat(), it.text.as_bytes()));
    Ok(tests)
}

/// What has come of the points right inside one subtest.
#[derive(Default)]
struct Inside {
    has_assertions: bool,
    /// What its failing assertions say.
    failures: Option<String>,
    has_failing_subtest: bool,
}

/// The subtests that assert something themselves, and the files that fail though none of those does.
/// The points come after those inside them.
fn tests_of(points: Vec<Case>) -> (Vec<Case>, Vec<Case>) {
    let (mut tests, mut broken, mut open) = (Vec::new(), Vec::new(), Vec::<Inside>::new());
    for point in points {
        let depth = point.names.len();
        let inside = open.drain(depth.min(open.len())..).next();
        open.resize_with(depth, Inside::default);
        let (Some(around), fails) = (open.last_mut(), point.outcome.is_failure()) else { continue };
        let Some(inside) = inside.or_else(|| (depth == 1).then(Inside::default)) else {
            around.has_assertions |= point.outcome != Outcome::Skipped;
            if fails {
                let said = format!("{}\n{}", point.names[depth - 1], point.text);
                around.failures.get_or_insert_default().push_str(&said);
            }
            continue;
        };
        around.has_failing_subtest |= fails;
        let fails_itself = fails && (inside.failures.is_some() || !inside.has_failing_subtest);
        if inside.has_assertions || fails_itself && depth > 1 {
            let outcome = if fails && !fails_itself { Outcome::Passed } else { point.outcome };
            tests.push(Case {
                file: point.names[0].clone(),
                seconds: point.seconds,
                text: inside.failures.unwrap_or(point.text),
                ..Case::new(point.names[usize::from(depth > 1)..].to_vec(), outcome)
            });
        } else if fails_itself {
            broken.push(point);
        }
    }
    (tests, broken)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn assertions_belong_to_their_subtest_and_a_file_is_a_test_only_if_it_has_some() {
        let output = "\
# Subtest: a.js
    # Subtest: outer
        # Subtest: inner
            ok 1 - should be equal
            not ok 2 - should be equal
              ---
              found: 3
              ...
        not ok 1 - inner # time=1ms
        ok 2 - is set
    not ok 1 - outer
    ok 2 - later # SKIP
not ok 1 - a.js
# Subtest: b.js
    ok 1 - is set
ok 2 - b.js
# Subtest: c.js
    # Subtest: fine
        ok 1 - is set
    ok 1 - fine
not ok 3 - c.js
";
        let (tests, broken) = tests_of(tap::read(output, false));
        let shown = |it: &Case| format!("{} {} {:?}", it.file, it.names.join("/"), it.outcome);
        let expected = [
            "a.js outer/inner Failed",
            "a.js outer Passed",
            "b.js b.js Passed",
            "c.js fine Passed",
        ];
        assert_eq!(Vec::from_iter(tests.iter().map(shown)), expected);
        assert!(tests[0].text.contains("found: 3") && tests[0].seconds == 0.001);
        assert_eq!(Vec::from_iter(broken.iter().map(|it| it.names.concat())), ["c.js"]);
    }
}
