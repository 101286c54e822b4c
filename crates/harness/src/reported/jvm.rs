//! What the runners for Maven and Gradle share.

use swemill_task::Selection;

use super::{Case, junit};
use crate::run::Run;
use crate::{Ended, Step};

/// How many that fail to build are named.
pub const MODULES: usize = 200;

/// Reads in `output` in which order the classes have started, and blames the last one if the run has hung.
pub fn note_order(run: &mut Run<'_>, step: &Step, output: &str) {
    let started =
        output.lines().filter_map(|it| it.trim_start_matches("[INFO] ").strip_prefix("Running "));
    let order = Vec::from_iter(
        started.filter_map(|it| Some(it.rsplit('.').next()?.split('$').next()?.to_owned())),
    );
    if let Some(last) = order.last().filter(|_| step.ended == Some(Ended::Hung)) {
        run.blame(last.clone());
    }
    run.report.survey.order = order;
}

/// The cases that our own listener has reported, each method under the name that `rename` gives it.
pub fn reported_cases(
    run: &mut Run<'_>,
    step: &Step,
    rename: impl Fn(&str) -> String,
) -> Vec<Case> {
    let mut cases = junit::read_or_name_error(run, &step.report, junit::read);
    for name in cases.iter_mut().filter_map(|it| it.names.get_mut(1)) {
        *name = rename(name);
    }
    cases
}

/// Of a test that is named in full, its whole class goes.
pub fn skipped_classes(selection: &Selection) -> impl Iterator<Item = &str> {
    selection.skipped().filter_map(|it| it.split("::").next()?.rsplit('.').next())
}

/// The JUnit Platform puts round brackets after a method that has no parameters.
pub fn method_name(name: &str, keeps_them_before_a_case: bool) -> String {
    let name = name.strip_suffix("()").unwrap_or(name);
    if keeps_them_before_a_case { name.to_owned() } else { name.replace("()[", "[") }
}
