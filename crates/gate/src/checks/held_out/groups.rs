//! Chooses the checks among the copies that were tried, gives them decoys, and proves all of them by a run
//! of the whole suite on the solved tree, with another clock and seed.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_grader::{CopyResults, Member};
use swemill_syntax::copies::{LiteralKind, Role, rivals};
use swemill_task::{
    Conditions, CopiedTest, CopyGroup, CopyPlace, Gated, Purpose, Rejected, TestCopy, digest,
};

use super::recorded;
use super::search::{Search, Slice, Texts, Tried, Variation};
use super::trials::Trials;

/// How many groups of each purpose a task keeps. A few more of the recorded ones are tried.
const RECORDED: usize = 4;
const CHANGED: usize = 4;
const COUNTEREXAMPLES: usize = 6;
const SPARE: usize = 12;
/// A test with more cases than this costs too much to be copied whole.
const WHOLE_CASES: usize = 8;

#[derive(Default)]
pub(super) struct Found {
    /// For each subject.
    pub copied: Vec<CopiedTest>,
    /// Checks that hold and are not needed, unless a near miss shows otherwise.
    pub spare: Vec<CopiedTest>,
    /// For each failing case that no statement shows, the number of its subject.
    pub unshown: Vec<usize>,
    /// How many of the groups have a value that a patch could only guess.
    pub secrets: usize,
}

/// A copy that could be a check.
struct Choice<'a> {
    purpose: Purpose,
    slice: &'a Slice<'a>,
    literal: usize,
    /// More than one if they are guesses.
    copies: Vec<&'a Tried>,
    /// Whether a run has shown that the result depends on the changed input.
    matters: bool,
}

/// A group that the last run is to prove.
struct Planned {
    test: usize,
    group: CopyGroup,
    is_spare: bool,
    is_secret: bool,
    /// From this one on, its decoys fail by a statement of their own. One is kept if no other holds.
    last_resort: usize,
}

/// Nothing is run if the copies would not be enough even if all of them held.
pub(super) fn prove(
    trials: &Trials<'_>,
    search: &Search<'_>,
    is_injected: bool,
    check_enough: &dyn Fn(&Found) -> Result<(), Rejected>,
) -> Gated<Found> {
    let (planned, hoped) = plan(trials, search, is_injected, usize::MAX);
    let needed = || planned.iter().filter(|it| !it.is_spare);
    let secrets = needed().filter(|it| it.is_secret).count();
    check_enough(&Found {
        copied: by_test(search, needed()),
        unshown: unshown(search),
        secrets,
        spare: Vec::new(),
    })?;
    let mut found = prove_plan(trials, search, planned)?;
    // With fewer groups than were hoped for, each needs more decoys.
    if found.secrets > 0 && secret_decoys(found.secrets) > secret_decoys(hoped) {
        found = prove_plan(trials, search, plan(trials, search, is_injected, found.secrets).0)?;
    }
    check_enough(&found)?;
    Ok(found)
}

fn by_test<'p>(search: &Search<'_>, planned: impl Iterator<Item = &'p Planned>) -> Vec<CopiedTest> {
    let mut tests = Vec::from_iter(search.subjects.iter().map(|it| it.with_groups(Vec::new())));
    planned.for_each(|it| tests[it.test].groups.push(it.group.clone()));
    tests
}

/// A patch that reads the tests has to guess the right one in each group whose value it cannot know.
/// These many decoys leave it less than one chance in 200, or in 16 with a single group.
fn secret_decoys(secrets: usize) -> usize {
    match secrets {
        0..=2 => 15,
        3 => 5,
        4 => 3,
        _ => 2,
    }
}

fn prove_plan(
    trials: &Trials<'_>,
    search: &Search<'_>,
    mut planned: Vec<Planned>,
) -> Result<Found> {
    let others = trials.neighbours(search.subjects)?;
    let mut is_first = true;
    // Those that were left out in the search for a test that disturbs others. They get one more turn.
    let mut suspected = Vec::new();
    let mut is_second_turn = false;
    // Whenever a test's copies are left out, the rest are proved again, since they may have leant on those.
    while let Some(last) = planned.iter().map(|it| it.test).max() {
        let mut tests = by_test(search, planned.iter());
        tests.iter_mut().for_each(end_with_a_decoy);
        let mut conditions = Conditions::VARIED;
        let mut trial = trials.batch(&trials.gold, &tests, conditions, others.as_ref())?;
        if std::mem::take(&mut is_first) && !trial.others_pass {
            conditions = Conditions::THIRD;
            trial = trials.batch(&trials.gold, &tests, conditions, others.as_ref())?;
        }
        if trial.others_pass {
            let unfit = trials.unsteady(&tests, conditions, &trial.results)?;
            if unfit.is_empty() {
                return Ok(keep(search, planned, &trial.results));
            }
            planned.retain(|it| !unfit.contains(&it.test));
            continue;
        }
        // Copies that disturb other tests go a test at a time. If the first is to blame, the rest may be fine.
        let left_out = Vec::from_iter(planned.extract_if(.., |it| it.test == last));
        if !planned.is_empty() {
            suspected.splice(..0, left_out);
        } else if !std::mem::replace(&mut is_second_turn, true) {
            planned = std::mem::take(&mut suspected);
        }
    }
    Ok(Found { unshown: unshown(search), ..Found::default() })
}

/// Each bug of a task needs a check of its own.
fn at_least_one_each(search: &Search<'_>, count: usize) -> usize {
    count.max(search.subjects.iter().filter(|it| it.is_varied).count())
}

/// In a grade a decoy can come last, and the tests after it get what it leaves behind.
fn end_with_a_decoy(test: &mut CopiedTest) {
    let is_program = test.pieces.iter().any(|it| it.place == CopyPlace::Program);
    if let Some(decoy) = test.groups.iter().find_map(|it| it.decoys.first()).filter(|_| !is_program)
    {
        let decoys = vec![decoy.clone()];
        test.groups.push(CopyGroup { purpose: Purpose::Case, check: None, cases: 1, decoys });
    }
}

fn unshown(search: &Search<'_>) -> Vec<usize> {
    search.slices.iter().filter(|it| it.is_unshown()).map(|it| it.test).collect()
}

fn choice<'a>(slice: &'a Slice<'a>, variation: &'a Variation) -> Option<Choice<'a>> {
    let Variation { literal, change, alone, wherever, recorded } = variation;
    let mut same = slice.variations.iter().filter(|it| it.literal == *literal);
    let is_sensitive = same.any(|it| it.alone.fails_with_fix() || it.alone.passes_without_fix());
    let choose = |purpose, copies, matters| {
        Some(Choice { purpose, slice, literal: *literal, copies, matters })
    };
    if let Some(copy) = [alone].into_iter().chain(wherever).find(|it| it.passes_with_fix()) {
        let message = copy.message_without_fix().replace(&change.new, &change.old);
        let matters = is_sensitive || message != slice.plain.message_without_fix();
        let is_argument = slice.subject.parts.literals[*literal].role == Role::Argument;
        return match (copy.fails_without_fix(), copy.passes_without_fix()) {
            (true, _) if matters || is_argument => {
                choose(Purpose::ChangedInput, vec![copy], matters)
            }
            (_, true) => choose(Purpose::NearMiss, vec![copy], matters),
            _ => None,
        };
    }
    // A second guess can be wrong in just the way that the bug is.
    let mut likely = recorded.iter().take(if alone.is_untouched() { recorded.len() } else { 1 });
    if let Some(copy) = likely.find(|it| it.passes_without_fix()) {
        return choose(Purpose::NearMiss, vec![copy], true);
    }
    let copies = Vec::from_iter(recorded.iter().filter(|it| it.fails_without_fix()));
    if copies.is_empty() { None } else { choose(Purpose::Recorded, copies, true) }
}

/// Every input gives one before any gives a second.
fn choices<'a>(search: &'a Search<'a>) -> Vec<Choice<'a>> {
    let all = search
        .slices
        .iter()
        .flat_map(|slice| slice.variations.iter().filter_map(move |it| choice(slice, it)));
    let mut by_input = BTreeMap::<_, usize>::new();
    let mut turns = BTreeMap::<_, usize>::new();
    let mut ranked = Vec::from_iter(all.map(|it| {
        let round = by_input.entry((it.purpose, it.slice.test, it.literal)).or_default();
        *round += 1;
        let turn = turns.entry((it.purpose, it.slice.test, *round)).or_default();
        *turn += 1;
        ((*round, !it.matters, *turn), it)
    }));
    ranked.sort_by_key(|it| it.0);
    ranked.into_iter().map(|it| it.1).collect()
}

/// Also returns how many secret groups it counts on, which is at most `most_secrets`.
fn plan(
    trials: &Trials<'_>,
    search: &Search<'_>,
    is_injected: bool,
    most_secrets: usize,
) -> (Vec<Planned>, usize) {
    let choices = choices(search);
    let with = |purpose| choices.iter().filter(move |it| it.purpose == purpose);
    let is_slow = search.subjects.iter().all(|it| it.is_slow);
    let scaled = |count: usize| if is_slow { count.div_ceil(4) } else { count };
    let room = |count: usize| at_least_one_each(search, scaled(count));
    // Code that is to be written is not held to recorded results while anything else guards it.
    let may_record = is_injected || with(Purpose::ChangedInput).next().is_none();
    let recorded = Vec::from_iter(with(Purpose::Recorded).take(if may_record {
        room(RECORDED) + scaled(2)
    } else {
        0
    }));
    let changed = Vec::from_iter(with(Purpose::ChangedInput));
    let (changed, more) = changed.split_at(changed.len().min(room(CHANGED)));
    let is_secret =
        |it: &Choice<'_>| it.slice.expected.iter().any(|at| it.copies[0].texts.contains_key(at));
    // A yes or a no is no secret, since the start tree gives the wrong one of the two.
    let has_value = |slice: &Slice<'_>| {
        slice
            .expected
            .iter()
            .any(|it| slice.subject.parts.literals[*it].kind != LiteralKind::Boolean)
    };
    let mut hidden = Vec::from_iter(
        search.slices.iter().filter(|it| it.is_unshown() && has_value(it)).map(|it| it.test),
    );
    hidden.dedup();
    let others =
        recorded.iter().take(room(RECORDED)).chain(changed.iter().filter(|it| is_secret(it)));
    let secrets = most_secrets.min(hidden.len() + others.filter(|it| has_value(it.slice)).count());

    let secret = trials.gold.tree.digest();
    let decoys = |slice: &Slice<'_>, tried: &Tried, is_secret: bool| {
        let count = if slice.subject.is_slow {
            1
        } else if is_secret {
            secret_decoys(secrets)
        } else {
            1
        };
        wrong_texts(slice, tried, count, &secret)
    };
    let group = |purpose, slice: &Slice<'_>, tried: &Tried, decoys: Vec<Texts>, is_spare| {
        let cases = tried.solved.as_ref().or(slice.plain.solved.as_ref());
        let group = CopyGroup {
            purpose,
            check: Some(slice.copy(&tried.texts)),
            cases: cases.map_or(1, |it| it.passed.len() + it.failures),
            decoys: decoys.iter().map(|it| slice.copy(it)).collect(),
        };
        let is_secret = decoys.len() > 1 && has_value(slice);
        Planned { test: slice.test, group, is_spare, is_secret, last_resort: usize::MAX }
    };

    let mut planned = Vec::new();
    for test in 0..search.subjects.len() {
        let mut own = search.slices.iter().filter(|it| it.test == test);
        let slice =
            own.clone().find(|it| it.is_unshown() && !it.expected.is_empty()).or(own.next());
        let wrong = slice.map(|it| decoys(it, &it.plain, it.is_unshown())).unwrap_or_default();
        planned.extend(original(search, test, slice, &wrong));
    }
    for Choice { slice, copies, .. } in &recorded {
        planned.extend(
            copies
                .iter()
                .map(|it| group(Purpose::Recorded, slice, it, decoys(slice, it, true), false)),
        );
    }
    for choice @ Choice { slice, copies, .. } in changed {
        planned.push(group(
            Purpose::ChangedInput,
            slice,
            copies[0],
            decoys(slice, copies[0], is_secret(choice)),
            false,
        ));
    }
    // Where every check expects the same, a patch could give that for whatever a copy asks.
    if is_injected && secrets < 2 && !(changed.is_empty() && recorded.is_empty()) {
        let unchanged = with(Purpose::NearMiss)
            .filter(|it| !it.slice.expected.is_empty() && !has_value(it.slice));
        for Choice { slice, copies, .. } in unchanged.take(scaled(COUNTEREXAMPLES)) {
            planned.push(group(
                Purpose::Counterexample,
                slice,
                copies[0],
                decoys(slice, copies[0], false),
                false,
            ));
        }
        let is_untouched =
            |it: &&Tried| it.fails_with_fix() && it.fails_without_fix() && it.is_untouched();
        let all = search
            .slices
            .iter()
            .flat_map(|slice| slice.variations.iter().map(move |it| (slice, &it.alone)));
        let all = all.chain(
            search
                .slices
                .iter()
                .flat_map(|slice| slice.strangers.iter().map(move |it| (slice, it))),
        );
        let room = scaled(COUNTEREXAMPLES).saturating_sub(
            planned.iter().filter(|it| it.group.purpose == Purpose::Counterexample).count(),
        );
        for (slice, tried) in all.filter(|it| is_untouched(&it.1)).take(room) {
            let mut counterexample =
                group(Purpose::Counterexample, slice, tried, decoys(slice, tried, false), false);
            counterexample.group.decoys.extend(counterexample.group.check.take());
            planned.push(counterexample);
        }
    }
    let spare = with(Purpose::NearMiss).filter(|it| is_injected || it.copies[0].solved.is_some());
    for Choice { purpose, slice, copies, .. } in
        spare.chain(more.iter().copied()).take(scaled(SPARE))
    {
        planned.push(group(*purpose, slice, copies[0], Vec::new(), true));
    }
    (planned, secrets)
}

/// The hidden test among decoys of its own form, or else one of its cases.
fn original(
    search: &Search<'_>,
    test: usize,
    slice: Option<&Slice<'_>>,
    wrong: &[Texts],
) -> Option<Planned> {
    let (subject, whole) = (&search.subjects[test], &search.wholes[test]);
    let passed = whole.solved.as_ref().filter(|it| it.passes(1)).map(|it| &it.passed);
    let is_whole = passed.is_some_and(|it| it.len() <= WHOLE_CASES || slice.is_none());
    let (case, passed) = match (is_whole, slice) {
        (true, _) => (None, passed?),
        (false, slice) => (Some(slice?.case), &slice?.plain.solved.as_ref()?.passed),
    };
    let keeps_ids = is_whole && !subject.parts.is_named_elsewhere && subject.ids.is_subset(passed);
    let check = subject.parts.copy(case, &Texts::new());
    let with = |edit: &swemill_task::CopyEdit| {
        TestCopy([&check.0[..], std::slice::from_ref(edit)].concat())
    };
    let mut decoys = Vec::from_iter(wrong.iter().map(|it| subject.parts.copy(case, it)));
    if decoys.is_empty() {
        let contradictions = &subject.parts.cases[slice.map_or(0, |it| it.case)].contradictions;
        decoys.extend(contradictions.iter().take(if subject.is_slow { 1 } else { 3 }).map(with));
    }
    let last_resort = decoys.len();
    decoys.extend(subject.parts.failures.iter().filter(|_| wrong.is_empty()).map(with));
    let purpose = if keeps_ids { Purpose::Original } else { Purpose::Case };
    let group = CopyGroup { purpose, cases: passed.len(), check: Some(check), decoys };
    Some(Planned { test, group, is_spare: false, is_secret: wrong.len() > 1, last_resort })
}

/// A copy's texts with other values for what it expects.
fn wrong_texts(slice: &Slice<'_>, tried: &Tried, count: usize, secret: &str) -> Vec<Texts> {
    let literals = &slice.subject.parts.literals;
    let own = Vec::from_iter(slice.expected.iter().map(|it| {
        let text = tried.texts.get(it).unwrap_or(&literals[*it].text).clone();
        swemill_syntax::copies::Literal { text, ..literals[*it].clone() }
    }));
    let language = slice.subject.parts.language;
    let seen =
        tried.start.as_ref().map(|it| recorded::results(&Vec::from_iter(&own), it, language));
    let seen = seen.unwrap_or_default();
    let likeness = |values: &&Vec<String>| {
        let pairs = values.iter().zip(&own).map(|(seen, it)| seen.bytes().zip(it.text.bytes()));
        pairs.flat_map(|it| it.take_while(|(seen, own)| seen == own)).count()
    };
    let seen = seen.iter().rev().max_by_key(likeness).cloned().unwrap_or_default();
    let rank =
        |at: &usize| (own[*at].kind == LiteralKind::Boolean, seen.get(*at) == Some(&own[*at].text));
    let Some(at) = (0..own.len()).min_by_key(rank) else { return Vec::new() };
    let hash = digest([secret, &format!("{} {:?}", slice.expected[at], tried.texts)]);
    let secret = usize::from_str_radix(&hash[..7], 16).unwrap_or_default();
    let others =
        rivals(own[at].kind, &own[at].text, seen.get(at).map_or("", String::as_str), count, secret);
    let with = |text| tried.texts.clone().into_iter().chain([(slice.expected[at], text)]).collect();
    others.into_iter().map(with).collect()
}

/// The checks that have passed, with those of their decoys that have failed.
fn keep(search: &Search<'_>, planned: Vec<Planned>, results: &CopyResults) -> Found {
    let empty = by_test(search, std::iter::empty());
    tracing::debug!(planned = planned.len(), results = results.len(), "copies were proved");
    let mut found =
        Found { copied: empty.clone(), spare: empty, unshown: unshown(search), secrets: 0 };
    let mut numbers = vec![0; search.subjects.len()];
    let mut recorded = 0;
    for Planned { test, mut group, is_spare, is_secret, last_resort } in planned {
        let check = Member { test, group: numbers[test], decoy: None };
        numbers[test] += 1;
        if group.check.is_some() && !results.get(&check).is_some_and(|it| it.passes(group.cases)) {
            continue;
        }
        let fires = |index: &usize| {
            let result = results.get(&Member { decoy: Some(*index), ..check });
            // A crash would cost each grade a restart, which is worth it only where nothing else fires.
            result.is_some_and(|it| it.failures > 0 && (!it.has_crashed || *index >= last_resort))
        };
        let firing = Vec::from_iter((0..group.decoys.len()).filter(fires));
        let is_kept = |(rank, index): &(usize, &usize)| **index < last_resort || *rank == 0;
        group.decoys = firing
            .iter()
            .enumerate()
            .filter(is_kept)
            .map(|it| group.decoys[*it.1].clone())
            .collect();
        recorded += usize::from(group.purpose == Purpose::Recorded);
        let is_spare = is_spare
            || group.purpose == Purpose::Recorded && recorded > at_least_one_each(search, RECORDED);
        let is_idle = group.decoys.is_empty()
            && [Purpose::Original, Purpose::Case, Purpose::Counterexample].contains(&group.purpose);
        found.secrets += usize::from(is_secret && !is_spare && !group.decoys.is_empty());
        if !is_idle {
            let tests = if is_spare { &mut found.spare } else { &mut found.copied };
            tests[test].groups.push(group);
        }
    }
    found
}
