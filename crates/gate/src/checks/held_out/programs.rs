//! Finds the part of a test program that fails, where the program has crashed without naming one.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_grader::Member;
use swemill_syntax::copies::TestParts;
use swemill_task::{CopyGroup, Purpose};

use super::subjects::Subject;
use super::trials::Trials;

/// Runs each of the subject's suspects alone, and makes the first that fails without the fix its part.
pub(super) fn find_failing_part(trials: &Trials<'_>, subject: &mut Subject) -> Result<()> {
    let suspects = std::mem::take(&mut subject.suspects);
    let alone = |it: &TestParts| CopyGroup {
        purpose: Purpose::Case,
        check: Some(it.copy(None, &BTreeMap::new())),
        cases: 1,
        decoys: Vec::new(),
    };
    let copies = subject.with_groups(suspects.iter().map(alone).collect());
    let results = trials.probe(&trials.start, &[copies])?;
    let fails = |group| {
        results.get(&Member { test: 0, group, decoy: None }).is_some_and(|it| it.failures > 0)
    };
    if let Some((_, parts)) = suspects.into_iter().enumerate().find(|it| fails(it.0)) {
        subject.parts = parts;
    }
    Ok(())
}
