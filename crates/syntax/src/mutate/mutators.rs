//! The list of the mutators. Each is written once, against shared captures.

use std::collections::HashSet;

use crate::{Code, Kind, Language, Reparser, Span, lines};
use swemill_task::{CandidateId, FamilyName, Mutant, Origin, check_interrupt, digest};

use super::layout;
use super::scope::{Edits, Found, Scope};
use super::{classes, expressions, literals, statements};

pub struct Weighted {
    pub mutant: Mutant,
    /// How soon its kind is tried, beside the usual 1.
    pub weight: f64,
}

/// The family that a mutant's origin names.
pub const NAME: &str = "mutate";

pub struct Mutator {
    pub name: &'static str,
    /// The construct that it works on, and so the tag that an entity needs.
    needs: Kind,
    min_complexity: usize,
    weight: f64,
    edits: fn(&Scope<'_>, &Found<'_>) -> Edits,
}

const fn on(
    needs: Kind,
    name: &'static str,
    edits: fn(&Scope<'_>, &Found<'_>) -> Edits,
) -> Mutator {
    Mutator { name, needs, min_complexity: 1, weight: 1.0, edits }
}

/// Where two mutators make the same edit, it goes by the earlier one's name.
pub const MUTATORS: &[Mutator] = &[
    on(Kind::Ternary, "swap_ternary_arms", expressions::swap_arms),
    on(Kind::Ternary, "remove_ternary_arm", expressions::remove_arm),
    on(Kind::IfElse, "invert_if_else", statements::invert_if_else),
    on(Kind::Statement, "shuffle_statements", statements::shuffle),
    on(Kind::Assignment, "remove_assignment", statements::remove_assignment),
    on(Kind::NullCheck, "remove_null_check", statements::remove),
    on(Kind::Conditional, "remove_conditional", statements::remove),
    // Without its only branch, a function would be an obvious stub.
    Mutator { min_complexity: 3, ..on(Kind::Loop, "remove_loop", statements::remove) },
    on(Kind::Wrapper, "remove_wrapper", statements::unwrap),
    on(Kind::Break, "swap_break_continue", |scope, found| statements::jump(scope, found, 1)),
    on(Kind::Continue, "swap_break_continue", |scope, found| statements::jump(scope, found, 0)),
    on(Kind::Binary, "change_operator", expressions::change_operator),
    on(Kind::Binary, "flip_operator", expressions::flip_operator),
    on(Kind::Binary, "swap_operands", expressions::swap_operands),
    on(Kind::Binary, "off_by_one", expressions::off_by_one),
    on(Kind::Bound, "off_by_one", expressions::move_bound),
    on(Kind::Binary, "break_chain", expressions::drop_operand),
    on(Kind::Chain, "break_chain", expressions::drop_call),
    on(Kind::Arguments, "swap_arguments", expressions::swap_arguments),
    on(Kind::Compound, "swap_compound_assignment", expressions::swap_compound),
    on(Kind::Negation, "negate_boolean", expressions::drop_negation),
    on(Kind::Condition, "negate_boolean", expressions::negate),
    on(Kind::Boolean, "negate_boolean", literals::flip_boolean),
    on(Kind::Number, "shift_constant", literals::shift_number),
    Mutator { weight: 0.5, ..on(Kind::String, "alter_string", literals::alter_string) },
    Mutator { min_complexity: 2, ..on(Kind::Nullable, "return_null", literals::return_null) },
    Mutator { weight: 0.5, ..on(Kind::Bases, "remove_base_class", classes::remove_base) },
    Mutator { weight: 0.5, ..on(Kind::Method, "remove_method", classes::remove_method) },
    // The order of methods seldom matters.
    Mutator { weight: 0.05, ..on(Kind::Method, "reorder_methods", classes::reorder_methods) },
];

/// Each edit has its whole entity parsed again. So that the cost of a very long one does not grow with
/// the square of its length, a mutator takes only so many of its places that they parse this many bytes.
const PARSED_BYTES: usize = 1 << 20;

/// After an interruption the list is not whole.
pub fn mutants_of(path: &str, language: &'static Language, text: &[u8]) -> Vec<Weighted> {
    mutants_near(path, language, text, std::slice::from_ref(&(0..text.len())))
}

/// Those of the constructs that touch one of `spans`.
pub fn mutants_near(
    path: &str,
    language: &'static Language,
    text: &[u8],
    spans: &[Span],
) -> Vec<Weighted> {
    let is_near = |span: &Span| spans.iter().any(|it| it.start <= span.end && span.start <= it.end);
    let Some(tree) = language.parse(text) else { return Vec::new() };
    let code = Code::read(language, text, &tree);
    let file = digest([path.as_bytes(), text]);
    let line_starts = lines::spans(text, &(0..text.len()));
    let (mut mutants, width) = (Vec::new(), layout::line_width(text));
    for entity in code.entities.iter().filter(|it| is_near(&it.span)) {
        let (scope, complexity) = (Scope::new(&code, entity), entity.complexity());
        let tags: Vec<String> = entity.tags().into_iter().map(Kind::tag).collect();
        let (mut reparser, mut seen) = (None, HashSet::new());
        for mutator in MUTATORS.iter().filter(|mutator| complexity >= mutator.min_complexity) {
            if check_interrupt().is_err() {
                return mutants;
            }
            let places = entity.all(mutator.needs).filter(|it| is_near(&it.node.byte_range()));
            let places = Vec::from_iter(places);
            let stride = (places.len() * entity.span.len()).div_ceil(PARSED_BYTES).max(1);
            let edits =
                places.into_iter().step_by(stride).filter_map(|found| {
                    let edits = (mutator.edits)(&scope, found)?.into_iter();
                    Some(edits.filter(move |it| {
                        !layout::needs_wrapping_anew(text, width, found.node, it)
                    }))
                });
            for edit in edits.flatten().filter(|edit| !scope.leaves_loose_ends(edit)) {
                let reparser = reparser.get_or_insert_with(|| Reparser::new(&code, entity));
                let Some(edited) = reparser.as_mut().and_then(|it| it.edited(&edit)) else {
                    continue;
                };
                let id = digest([file.as_bytes(), &entity.span.start.to_le_bytes(), &edited]);
                if !seen.insert(id.clone()) {
                    continue;
                }
                let origin = Origin {
                    family: FamilyName::new(NAME),
                    strategy: mutator.name.to_owned(),
                    path: path.to_owned(),
                    line: line_starts.partition_point(|line| line.start <= edit.span.start),
                    entity: entity.name.clone(),
                    tags: tags.clone(),
                    model: None,
                    complexity,
                };
                let id = CandidateId(id[..16].to_owned());
                let mutant = Mutant { id, origin, range: edit.span, replacement: edit.text };
                mutants.push(Weighted { mutant, weight: mutator.weight });
            }
        }
    }
    mutants
}
