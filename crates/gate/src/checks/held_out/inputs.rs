//! Gives a failing case other inputs to try.

use std::collections::BTreeSet;

use swemill_syntax::copies::{Change, Literal, LiteralKind, Role, TestParts, changes};

use super::proposed::ProposedInputs;
use super::search::{Slice, Texts, Tried, Variation};

/// For one case.
const CHANGES: usize = 12;
const CHANGES_IF_SLOW: usize = 4;
const STRANGERS: usize = 8;
const PASSED_THROUGH: usize = 3;

/// Its marks, with one letter for all letters and one digit for all digits.
fn sorts(text: &str) -> BTreeSet<char> {
    let sort = |it: char| {
        if it.is_alphabetic() {
            'a'
        } else if it.is_numeric() {
            '0'
        } else {
            it
        }
    };
    text.chars().map(sort).collect()
}

impl Slice<'_> {
    pub(super) fn add_variations(&mut self, proposed: &ProposedInputs) {
        let literals = &self.subject.parts.literals;
        let inputs = Vec::from_iter(self.subject.inputs(self.case).take(CHANGES));
        let mut all = Vec::new();
        for (index, literal) in &inputs {
            let others = proposed.get(&literal.text).into_iter().flatten();
            let whole = others.filter_map(|it| Change::whole(literal.kind, &literal.text, it));
            let mut near = changes(literal.kind, &literal.text);
            // A long statement has most small numbers somewhere.
            let is_unseen = |it: &Change| {
                !self.subject.shows_value(literal.kind, &it.applied_to(&literal.text))
            };
            if let Some(at) = near.iter().position(is_unseen) {
                near[..=at].rotate_right(1);
            }
            let near = near.into_iter().enumerate();
            all.extend(whole.enumerate().chain(near).map(|(rank, it)| (rank, *index, it)));
        }
        all.sort_by_key(|it| it.0);
        for (_, index, change) in all {
            let alone = Texts::from([(index, change.applied_to(&literals[index].text))]);
            let values =
                inputs.iter().map(|(at, it)| (it.kind, alone.get(at).unwrap_or(&it.text).as_str()));
            if self.subject.shows_together(&Vec::from_iter(values))
                || self.subject.shows_in_another_case(self.case, index, &alone[&index])
            {
                continue;
            }
            let own =
                self.subject.parts.cases[self.case].literals.iter().map(|it| (*it, &literals[*it]));
            let changed = own.map(|(at, it)| (at, change.applied_wherever(it.kind, &it.text)));
            let wherever =
                Texts::from_iter(changed.filter(|(at, text)| *text != literals[*at].text));
            let is_new = wherever != alone
                && wherever.contains_key(&index)
                && self
                    .variations
                    .iter()
                    .flat_map(|it| &it.wherever)
                    .all(|it| it.texts != wherever);
            self.variations.push(Variation {
                literal: index,
                change,
                wherever: is_new.then(|| Tried::of(wherever)),
                alone: Tried::of(alone),
                recorded: Vec::new(),
            });
            if self.variations.len() == if self.subject.is_slow { CHANGES_IF_SLOW } else { CHANGES }
            {
                break;
            }
        }
    }

    /// In a large case the nearest inputs are keys and headings, and a near value is often in use already.
    /// A value that it has several times may only be passed through, and can be another one throughout.
    pub(super) fn add_passed_through(&mut self) {
        let TestParts { cases, literals, .. } = &self.subject.parts;
        let own = &cases[self.case].literals;
        if own.len() <= CHANGES {
            return;
        }
        let places = |text: &str| {
            Vec::from_iter(
                own.iter()
                    .copied()
                    .filter(|it| literals[*it].text == text && literals[*it].role != Role::Ignored),
            )
        };
        let mut seen = BTreeSet::new();
        let mut inputs =
            Vec::from_iter(self.subject.inputs(self.case).filter(|it| seen.insert(&it.1.text)));
        inputs.retain(|it| places(&it.1.text).len() > 1);
        inputs.sort_by_key(|it| std::cmp::Reverse(it.1.text.len()));
        // The longest values can all be of one sort, such as a word for a missing value.
        let mut kinds = BTreeSet::new();
        inputs.sort_by_cached_key(|it| !kinds.insert(sorts(&it.1.text)));
        let vary = |(_, literal): (usize, &Literal)| {
            let is_fresh = |new: &str| {
                places(new).is_empty() && !self.subject.shows_together(&[(literal.kind, new)])
            };
            let change = changes(literal.kind, &literal.text)
                .into_iter()
                .find(|it| is_fresh(&it.applied_to(&literal.text)))?;
            let (new, places) = (change.applied_to(&literal.text), places(&literal.text));
            let first =
                self.subject.inputs(self.case).filter(|it| it.1.text == literal.text).last()?.0;
            Some(Variation {
                literal: first,
                change,
                alone: Tried::of([(first, new.clone())].into()),
                wherever: Some(Tried::of(places.into_iter().map(|it| (it, new.clone())).collect())),
                recorded: Vec::new(),
            })
        };
        let found = Vec::from_iter(inputs.into_iter().filter_map(vary).take(PASSED_THROUGH));
        self.variations.extend(found);
    }

    /// Adds the same amount to each small number. A list then keeps its order, and a result its length.
    pub(super) fn add_shifted(&mut self) {
        let TestParts { cases, literals, .. } = &self.subject.parts;
        let small = |at: usize| {
            let literal = Some(&literals[at])
                .filter(|it| it.kind == LiteralKind::Number && it.role != Role::Ignored)?;
            Some((at, literal.text.parse::<u8>().ok().filter(|it| *it <= 100)?))
        };
        let inputs = Vec::from_iter(self.subject.inputs(self.case).filter_map(|it| small(it.0)));
        let all = Vec::from_iter(cases[self.case].literals.iter().filter_map(|it| small(*it)));
        for by in [9, 23].into_iter().filter(|_| inputs.len() > 2 && !self.subject.is_slow) {
            let shifted = |numbers: &[(usize, u8)]| {
                Texts::from_iter(numbers.iter().map(|(at, it)| (*at, (it + by).to_string())))
            };
            let (literal, alone) = (inputs[0].0, shifted(&inputs));
            let values =
                Vec::from_iter(alone.values().map(|it| (LiteralKind::Number, it.as_str())));
            let change =
                Change::whole(LiteralKind::Number, &literals[literal].text, &alone[&literal]);
            if let Some(change) = change.filter(|_| !self.subject.shows_together(&values)) {
                let wherever = (all != inputs).then(|| Tried::of(shifted(&all)));
                let variation = Variation {
                    literal,
                    change,
                    alone: Tried::of(alone),
                    wherever,
                    recorded: Vec::new(),
                };
                self.variations.insert(0, variation);
            }
        }
    }

    /// A small change seldom makes a bad input good, or a true condition false.
    pub(super) fn add_strangers(&mut self) {
        let inputs = Vec::from_iter(self.subject.inputs(self.case).take(3));
        for (index, literal) in inputs.iter().filter(|_| !self.subject.is_slow) {
            let mut others =
                Vec::from_iter(self.subject.neighbours.iter().filter(|it| it.0 == literal.kind));
            // A text with the same sorts of characters is likelier to be an input of the same sort.
            others.sort_by_cached_key(|it| (&sorts(&it.1) ^ &sorts(&literal.text)).len());
            let decimals = if literal.kind == LiteralKind::Number && literal.text.contains('.') {
                ".0"
            } else {
                ""
            };
            let others = others
                .into_iter()
                .take(STRANGERS / inputs.len())
                .map(|it| format!("{}{decimals}", it.1));
            self.strangers.extend(others.map(|it| Tried::of([(*index, it)].into())));
        }
    }
}
