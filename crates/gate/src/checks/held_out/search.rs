//! Finds the failing cases of some tests, changes their inputs, and runs the changed copies on both trees.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use swemill_grader::{CopyResult, Member};
use swemill_harness::Restored;
use swemill_syntax::copies::{Change, LiteralKind, Role, rivals, values_in};
use swemill_task::{CopyGroup, Purpose, TestCopy};

use super::proposed::ProposedInputs;
use super::recorded;
use super::subjects::Subject;
use super::trials::Trials;

/// For one test: how many cases are run alone, how many failing ones are kept, and how many of those
/// are varied.
const CASES: usize = 30;
const KEPT: usize = 4;
const VARIED: usize = 2;
/// How many more rows are run where the first ones all pass.
const MORE_ROWS: usize = 200;

/// Other texts for some literals, by their numbers.
pub(super) type Texts = BTreeMap<usize, String>;

/// A copy, with what it did on each tree that it was run on.
#[derive(Default)]
pub(super) struct Tried {
    pub texts: Texts,
    pub solved: Option<CopyResult>,
    pub start: Option<CopyResult>,
}

impl Tried {
    pub fn of(texts: Texts) -> Self {
        Self { texts, ..Self::default() }
    }

    pub fn passes_with_fix(&self) -> bool {
        self.solved.as_ref().is_some_and(|it| it.passes(1))
    }

    pub fn fails_with_fix(&self) -> bool {
        self.solved.as_ref().is_some_and(|it| it.failures > 0 && !it.has_crashed)
    }

    pub fn passes_without_fix(&self) -> bool {
        self.start.as_ref().is_some_and(|it| it.passes(1))
    }

    pub fn fails_without_fix(&self) -> bool {
        self.start.as_ref().is_some_and(|it| it.failures > 0)
    }

    pub fn message_without_fix(&self) -> &str {
        self.start.as_ref().map_or("", |it| &it.message)
    }

    pub fn message_with_fix(&self) -> &str {
        self.solved.as_ref().map_or("", |it| &it.message)
    }

    /// Whether the fix makes no difference to what its failure tells.
    pub fn is_untouched(&self) -> bool {
        self.message_with_fix() == self.message_without_fix()
            && compared(&self.solved) == compared(&self.start)
    }
}

fn compared(result: &Option<CopyResult>) -> &[String] {
    result.as_ref().and_then(|it| it.compared.as_ref()).map_or(&[], |it| it)
}

/// One input of a case, changed.
pub(super) struct Variation {
    pub literal: usize,
    pub change: Change,
    /// With the author's expectation.
    pub alone: Tried,
    /// The same, with the change made wherever else the case has that word.
    pub wherever: Option<Tried>,
    /// With guesses at what the solved tree gives.
    pub recorded: Vec<Tried>,
}

/// One case of a test, with its other cases turned off.
pub(super) struct Slice<'a> {
    pub subject: &'a Subject,
    /// The number of its subject, and that of its case.
    pub test: usize,
    pub case: usize,
    pub plain: Tried,
    /// Each changes one literal that may be the expectation.
    probes: Vec<(usize, Tried)>,
    /// The literals of the value that it expects.
    pub expected: Vec<usize>,
    pub variations: Vec<Variation>,
    /// Each has an input of another test. They can only be counterexamples.
    pub strangers: Vec<Tried>,
}

pub(super) struct Search<'a> {
    pub subjects: &'a [Subject],
    /// For each subject, a copy that differs only in its name.
    pub wholes: Vec<Tried>,
    /// Those that pass with the fix, and fail without it.
    pub slices: Vec<Slice<'a>>,
}

/// A copy that is to run: its subject, its case, and the place for its result.
type Order<'t> = (usize, Option<usize>, &'t mut Tried);

#[derive(Clone, Copy, PartialEq)]
enum On {
    Start,
    Solved,
}

impl<'a> Search<'a> {
    /// With no `proposed`, not even an empty one, the inputs stay as they are.
    pub fn run(
        trials: &Trials<'_>,
        subjects: &'a [Subject],
        proposed: Option<&ProposedInputs>,
    ) -> Result<Self> {
        let mut slices = failing_slices(trials, subjects)?;
        let mut counts = BTreeMap::<_, usize>::new();
        for slice in &mut slices {
            let count = counts.entry((slice.test, slice.is_row())).or_default();
            *count += 1;
            slice.add_probes();
            if let Some(proposed) = proposed
                && slice.subject.is_varied
                && *count <= VARIED
                && !slice.subject.parts.generates_inputs
            {
                slice.add_variations(proposed);
                slice.add_passed_through();
                slice.add_shifted();
                slice.add_strangers();
            }
        }
        let mut wholes = Vec::from_iter(subjects.iter().map(|_| Tried::default()));
        let mut orders =
            Vec::from_iter(wholes.iter_mut().enumerate().map(|(test, it)| (test, None, it)));
        for Slice { test, case, plain, probes, variations, strangers, .. } in &mut slices {
            let changed = variations
                .iter_mut()
                .flat_map(|it| [&mut it.alone].into_iter().chain(&mut it.wherever));
            let all = [plain]
                .into_iter()
                .chain(probes.iter_mut().map(|it| &mut it.1))
                .chain(changed)
                .chain(strangers);
            orders.extend(all.map(|it| (*test, Some(*case), it)));
        }
        run(trials, subjects, On::Solved, orders)?;

        for lost in slices.extract_if(.., |it| !it.plain.passes_with_fix()) {
            let (test, why) = (&lost.subject.site.names, lost.plain.message_with_fix());
            tracing::debug!(?test, case = lost.case, why, "a case does not pass alone");
        }
        // Where rows can be run alone, the check in their loop adds nothing.
        let with_rows = Vec::from_iter(slices.iter().filter(|it| it.is_row()).map(|it| it.test));
        slices.retain(|it| it.is_row() || !with_rows.contains(&it.test));
        let mut orders = Vec::new();
        for slice in &mut slices {
            slice.find_expected();
            slice.add_recorded();
            slice.strangers.retain(Tried::fails_with_fix);
            let Slice { test, case, plain, variations, strangers, .. } = slice;
            let changed = variations.iter_mut().flat_map(|it| {
                let tried = [&mut it.alone].into_iter().chain(&mut it.wherever);
                tried
                    .filter(|it| it.passes_with_fix() || it.fails_with_fix())
                    .chain(&mut it.recorded)
            });
            let all = Some(plain)
                .filter(|it| it.start.is_none())
                .into_iter()
                .chain(changed)
                .chain(strangers);
            orders.extend(all.map(|it| (*test, Some(*case), it)));
        }
        run(trials, subjects, On::Start, orders)?;
        for slice in &slices {
            let recorded = slice.variations.iter().map(|it| it.recorded.len()).sum::<usize>();
            tracing::debug!(
                test = ?slice.subject.site.names,
                fails = slice.plain.fails_without_fix(),
                expected = slice.expected.len(),
                variations = slice.variations.len(),
                recorded,
                "a case was tried"
            );
        }
        slices.retain(|it| it.plain.fails_without_fix());
        Ok(Self { subjects, wholes, slices })
    }
}

/// The cases that fail without the fix. A run finds them, unless each test's failure has told.
fn failing_slices<'a>(trials: &Trials<'_>, subjects: &'a [Subject]) -> Result<Vec<Slice<'a>>> {
    let (mut slices, mut later) = (Vec::new(), Vec::new());
    let mut is_known = true;
    for (test, subject) in subjects.iter().enumerate() {
        let cases = &subject.parts.cases;
        let frames = subject.failure.frames.iter().filter(|it| subject.site.path.ends_with(&it.0));
        let is_pointed_at =
            |case: usize| frames.clone().any(|it| cases[case].lines.contains(&it.1));
        let mut order = Vec::from_iter(0..cases.len());
        order.sort_by_cached_key(|it| (!is_pointed_at(*it), Reverse(subject.mentions(*it))));
        is_known &= cases.len() == 1
            || is_pointed_at(order[0]) && cases.iter().all(|it| it.table.is_none());
        let mut all = order.into_iter().map(|case| Slice {
            subject,
            test,
            case,
            plain: Tried::default(),
            probes: Vec::new(),
            expected: Vec::new(),
            variations: Vec::new(),
            strangers: Vec::new(),
        });
        slices.extend(all.by_ref().take(if subject.is_slow { KEPT } else { CASES }));
        later.extend(all.filter(|it| it.is_row() && !subject.is_slow).take(MORE_ROWS));
    }
    if !is_known {
        let keep_failing = |slices: &mut Vec<Slice<'a>>| -> Result<()> {
            let orders = slices.iter_mut().map(|it| (it.test, Some(it.case), &mut it.plain));
            run(trials, subjects, On::Start, orders.collect())?;
            slices.retain(|it| it.plain.fails_without_fix());
            Ok(())
        };
        keep_failing(&mut slices)?;
        // A changed input in a row that passes would hold nothing out.
        later.retain(|row| !slices.iter().any(|it| it.test == row.test && it.is_row()));
        keep_failing(&mut later)?;
        slices.extend(later);
        // Rows that are nearly empty come first in a table, and have nothing to change or to guess.
        slices.sort_by_key(|it| (it.test, it.is_row() && it.words() < 2));
    }
    let mut counts = BTreeMap::<_, usize>::new();
    slices.retain(|slice| {
        let count = counts.entry((slice.test, slice.is_row())).or_default();
        *count += 1;
        *count <= KEPT
    });
    Ok(slices)
}

fn run(trials: &Trials<'_>, subjects: &[Subject], on: On, orders: Vec<Order<'_>>) -> Result<()> {
    let mut tests = Vec::from_iter(subjects.iter().map(|it| it.with_groups(Vec::new())));
    let mut placed = Vec::new();
    for (test, case, tried) in orders {
        if on == On::Start && subjects[test].needs_fix_to_load {
            tried.start = Some(CopyResult { failures: 1, ..CopyResult::default() });
            continue;
        } else if tests[test].groups.len() == subjects[test].most_copies {
            continue;
        }
        let check = Some(subjects[test].parts.telling_copy(case, &tried.texts));
        let groups = &mut tests[test].groups;
        placed.push((Member { test, group: groups.len(), decoy: None }, tried));
        groups.push(CopyGroup { purpose: Purpose::Case, check, cases: 1, decoys: Vec::new() });
    }
    let tree: &Restored = if on == On::Start { &trials.start } else { &trials.gold };
    let mut results = trials.probe(tree, &tests)?;
    for (member, tried) in placed {
        *(if on == On::Start { &mut tried.start } else { &mut tried.solved }) =
            results.remove(&member);
    }
    Ok(())
}

/// Whether a value is the same as `written`, to as many decimals as that has.
fn rounds_to(value: &str, written: &str) -> bool {
    let decimals = written.split_once('.').map(|it| it.1.len());
    value == written
        || decimals
            .zip(value.parse::<f64>().ok())
            .is_some_and(|(decimals, it)| format!("{it:.decimals$}") == written)
}

impl Slice<'_> {
    fn is_row(&self) -> bool {
        self.subject.parts.cases[self.case].table.is_some()
    }

    /// How many of its literals have a letter or a digit.
    fn words(&self) -> usize {
        let parts = &self.subject.parts;
        let own = parts.cases[self.case].literals.iter().map(|it| &parts.literals[*it]);
        own.filter(|it| it.text.contains(char::is_alphanumeric)).count()
    }

    pub fn copy(&self, texts: &Texts) -> TestCopy {
        self.subject.parts.copy(Some(self.case), texts)
    }

    /// Whether an input of the author's own is in no statement.
    pub fn is_unshown(&self) -> bool {
        self.subject.parts.generates_inputs || self.unshown_input().is_some()
    }

    pub fn unshown_input(&self) -> Option<&str> {
        let subject = self.subject;
        let doubtful = &subject.parts.cases[self.case].doubtful;
        let is_sure = |at: &usize| !self.expected.contains(at) && !doubtful.contains(at);
        let inputs = subject.inputs(self.case).filter(|it| is_sure(&it.0));
        let inputs = Vec::from_iter(inputs.map(|it| it.1));
        if subject.parts.generates_inputs || subject.is_visible(inputs.iter().map(|it| &*it.text)) {
            return None;
        }
        // A text before the other cells of a row is often only its name.
        let has_name = self.is_row() && inputs.len() > 1 && inputs[0].kind == LiteralKind::Text;
        let found = inputs.into_iter().skip(usize::from(has_name)).find(|it| !subject.shows(it));
        found.map(|it| &*it.text)
    }

    fn add_probes(&mut self) {
        let literals = &self.subject.parts.literals;
        let own = &self.subject.parts.cases[self.case].literals;
        let with = |role| own.iter().copied().filter(move |it| literals[*it].role == role);
        let mut suspects = Vec::from_iter(with(Role::Expected));
        suspects.dedup_by_key(|it| literals[*it].value);
        suspects.truncate(3);
        // A cell could be a bound, so it is changed both ways.
        let count = if suspects.is_empty() { 2 } else { 1 };
        if suspects.is_empty() {
            suspects.extend(with(Role::Unknown).rev());
            suspects.dedup_by_key(|it| literals[*it].value);
            suspects.truncate(3);
        }
        for index in suspects {
            let others = rivals(literals[index].kind, &literals[index].text, "", count, 1);
            self.probes
                .extend(others.into_iter().map(|it| (index, Tried::of([(index, it)].into()))));
        }
    }

    fn find_expected(&mut self) {
        let literals = &self.subject.parts.literals;
        let is_expected = |index: &usize| {
            let literal = &literals[*index];
            // The failure has to give the cell's own value as the result.
            let tells = |message: &str| match literal.kind {
                LiteralKind::Text => !literal.text.is_empty() && message.contains(&literal.text),
                LiteralKind::Boolean => {
                    values_in(message).into_iter().any(|it| message[it.1] == literal.text)
                }
                LiteralKind::Number => {
                    recorded::numbers_in(message).iter().any(|it| rounds_to(it, &literal.text))
                }
            };
            let mut probes = self.probes.iter().filter(|it| it.0 == *index).map(|it| &it.1);
            probes.all(|it| {
                it.fails_with_fix()
                    && (literal.role == Role::Expected
                        || tells(it.message_with_fix())
                        || compared(&it.solved).iter().any(|it| tells(it)))
            })
        };
        let Some(found) = self.probes.iter().map(|it| it.0).find(is_expected) else { return };
        let own = self.subject.parts.cases[self.case].literals.iter().copied();
        let is_part = |it: &usize| {
            literals[*it].value == literals[found].value
                && literals[*it].role == literals[found].role
        };
        self.expected = own.filter(is_part).collect();
        self.variations.retain(|it| !self.expected.contains(&it.literal));
        self.strangers.retain(|it| !self.expected.iter().any(|at| it.texts.contains_key(at)));
    }

    fn add_recorded(&mut self) {
        let parts = &self.subject.parts;
        for Variation { alone, wherever, recorded, .. } in &mut self.variations {
            // An input that the author's own expectation holds for needs no other.
            if !alone.fails_with_fix() || wherever.as_ref().is_some_and(Tried::passes_with_fix) {
                continue;
            }
            let Some(failure) = &alone.solved else { continue };
            for values in recorded::guesses(parts, self.case, &self.expected, &alone.texts, failure)
            {
                let texts = alone
                    .texts
                    .clone()
                    .into_iter()
                    .chain(self.expected.iter().copied().zip(values));
                recorded.push(Tried::of(texts.collect()));
            }
        }
    }
}
