//! Finds the files of data from which a failing case is made, and which of them holds its result.

use anyhow::Result;
use swemill_grader::CopyResult;
use swemill_harness::is_test_data;
use swemill_syntax::Language;
use swemill_syntax::copies::{DataCase, Literal, TestParts};
use swemill_task::{Failure, Site, TestId, Tree};

use super::recorded;
use crate::context::Context;

/// In bytes, of one file.
const LONGEST: usize = 40_000;

pub(super) fn case_of<'t>(
    context: &Context<'_>,
    tree: &'t Tree,
    test: &TestId,
    site: &Site,
) -> Result<Option<DataCase<'t>>> {
    let code = tree.read(&site.path, &context.workspace.objects)?.unwrap_or_default();
    let is_data =
        |path: &&str| *path != site.path && (is_test_data(path) || context.layout.is_test(path));
    Ok(DataCase::find(test, &String::from_utf8_lossy(&code), tree.paths().filter(is_data)))
}

/// `None` unless the names of the files, or the values that the failure has compared, tell which is
/// the result. A decoy with another input would contradict nothing.
pub(super) fn read(
    context: &Context<'_>,
    tree: &Tree,
    test: &TestId,
    site: &Site,
    failure: &Failure,
) -> Result<Option<TestParts>> {
    let language = Language::named(&context.environment.recipe.language);
    let Some((case, language)) = case_of(context, tree, test, site)?.zip(language) else {
        return Ok(None);
    };
    let mut texts = Vec::new();
    for path in &case.paths {
        let bytes = tree.read(path, &context.workspace.objects)?.unwrap_or_default();
        match str::from_utf8(&bytes).ok().filter(|it| it.len() <= LONGEST) {
            Some(text) => texts.push(text.to_owned()),
            None => return Ok(None),
        }
    }
    let Failure { message, compared, .. } = failure.clone();
    let failure = CopyResult { message, compared, ..CopyResult::default() };
    let given = |at: &usize| {
        recorded::results(&[&Literal::of_file(*at, &texts[*at])], &failure, language).pop()?.pop()
    };
    let mut results = case.results();
    if results.is_empty() {
        results.extend((0..texts.len()).filter(|at| given(at).is_some()));
    }
    if results.is_empty() || results.len() == texts.len() {
        return Ok(None);
    }
    let lost = |at: &usize| {
        let given = given(at)?;
        let lines = texts[*at].lines().filter(|it| !given.lines().any(|other| other == *it));
        Some(Vec::from_iter(lines).join("\n"))
    };
    let wrong = results.iter().find_map(lost).unwrap_or(failure.message.clone());
    Ok(Some(TestParts::read_data(language, &case, &texts, &results, &wrong)))
}
