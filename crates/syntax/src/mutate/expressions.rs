//! Mutators of operators, operands and calls.

use std::collections::BTreeMap;

use crate::{Edit, Kind, Node, lines};

use super::layout;
use super::scope::{Edits, Found, Scope};

fn operands<'a>(scope: &Scope<'a>, found: &Found<'a>) -> Option<(Node<'a>, &'a str, Node<'a>)> {
    let (left, right) = (found.part("left")?, found.part("right")?);
    let operator = scope.str(found.part("operator")?)?;
    // `a < b < c` is one node, and a condition that binds names cannot be rearranged.
    let between = &scope.code.text[left.end_byte()..right.start_byte()];
    let binds = lines::words(scope.text(found.node)).any(|word| word == b"let");
    (between.trim_ascii() == operator.as_bytes() && !binds).then_some((left, operator, right))
}

fn look_up(scope: &Scope<'_>, operator: Node<'_>, table: &BTreeMap<String, String>) -> Edits {
    Some(vec![Edit::replace(operator.byte_range(), table.get(scope.str(operator)?)?)])
}

/// Whether it joins or formats text, where arithmetic would be a plain error.
fn is_textual(scope: &Scope<'_>, found: &Found<'_>) -> bool {
    let is_text = |part| scope.text(part).ends_with(b"\"") || scope.text(part).ends_with(b"'");
    [found.part("left"), found.part("right")].into_iter().flatten().any(is_text)
}

pub fn change_operator(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let edits = look_up(scope, found.part("operator")?, &scope.manifest.operators.change);
    edits.filter(|_| !is_textual(scope, found))
}

pub fn flip_operator(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    look_up(scope, found.part("operator")?, &scope.manifest.operators.flip)
}

pub fn swap_compound(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    look_up(scope, found.node, &scope.manifest.operators.compound)
}

/// Makes a bound inclusive or exclusive, or forgets a `+ 1` or `- 1`.
pub fn off_by_one(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    match operands(scope, found)? {
        (left, "+" | "-", right) if scope.text(right) == b"1" => {
            Some(vec![keep_only(scope, found.node, left)])
        }
        _ => look_up(scope, found.part("operator")?, &scope.manifest.operators.bound),
    }
}

/// Replaces `whole` by one of its parts, and drops brackets that only `whole` needed.
fn keep_only(scope: &Scope<'_>, whole: Node<'_>, part: Node<'_>) -> Edit {
    let is_atom = |node| !scope.text(node).iter().any(|byte| b" \n*&!-".contains(byte));
    let is_own = |brackets: &Node| {
        brackets.parent().and_then(|it| it.child_by_field_name("condition")) != Some(*brackets)
    };
    let brackets = whole
        .parent()
        .filter(|it| it.kind().starts_with("parenthesized") && is_atom(part) && is_own(it));
    let is_operand = whole
        .parent()
        .is_some_and(|it| it.kind().ends_with("_operator") || it.kind().contains("ary_expression"));
    let is_bracketed = part.kind().starts_with("parenthesized")
        && !is_operand
        && !scope.text(part).iter().any(|it| b"\n,:".contains(it));
    let part = part.named_child(0).filter(|_| is_bracketed).unwrap_or(part);
    layout::replacing(scope.code.text, brackets.unwrap_or(whole), scope.text(part))
}

pub fn move_bound(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let moved = |step: &[u8]| {
        layout::replacing(scope.code.text, found.node, &[scope.text(found.node), step].concat())
    };
    Some(vec![moved(b" - 1"), moved(b" + 1")])
}

pub fn swap_operands(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (left, operator, right) = operands(scope, found)?;
    let is_ordered = scope.manifest.operators.ordered.iter().any(|it| it == operator);
    // Authors write `x < 0`, not `0 < x`. A sum has an order only if it joins text.
    let is_natural = match operator {
        "+" => is_textual(scope, found),
        _ => !scope.is_literal(left) && !scope.is_literal(right) && !is_textual(scope, found),
    };
    let ends_in_cast = lines::words(scope.text(right)).any(|word| word == b"as");
    (is_ordered && is_natural && !ends_in_cast)
        .then(|| vec![Edit::swap(scope.code.text, left.byte_range(), right.byte_range())])
}

pub fn drop_operand(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (left, operator, right) = operands(scope, found)?;
    scope.manifest.operators.chained.iter().find(|it| *it == operator)?;
    let is_logical = scope.manifest.operators.flip.contains_key(operator);
    let kept = [Some(left), is_logical.then_some(right)].into_iter().flatten();
    Some(
        kept.filter(|&part| !scope.is_literal(part))
            .map(|part| keep_only(scope, found.node, part))
            .collect(),
    )
}

pub fn drop_call(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (name, receiver) = (scope.str(found.part("name")?)?, found.part("receiver")?);
    let is_link = scope.manifest.chain_links.iter().any(|link| link == name);
    let is_whole_statement = found
        .node
        .parent()
        .is_some_and(|it| scope.entity.is(it, Kind::Statement) && it.named_child_count() == 1);
    // With no argument, `max` and `min` reduce an iterator and so change the type.
    let reduces = matches!(name, "max" | "min") && scope.text(found.node).ends_with(b"()");
    let edit = Edit::remove(receiver.end_byte()..found.node.end_byte());
    (is_link && !is_whole_statement && !reduces && !assigns_to_itself(scope, &edit))
        .then(|| vec![edit])
}

/// Whether an edit leaves `x = x`.
fn assigns_to_itself(scope: &Scope<'_>, edit: &Edit) -> bool {
    let text = scope.code.text;
    let line = [
        &text[lines::start(text, edit.span.start)..edit.span.start],
        &text[edit.span.end..lines::end(text, edit.span.end)],
    ];
    let line = String::from_utf8_lossy(&line.concat()).into_owned();
    let sides = line.trim().trim_start_matches("let ").trim_end_matches(';').split_once(" = ");
    sides.is_some_and(|(left, right)| left == right)
}

pub fn swap_arguments(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let callee = scope.text(found.part("callee")?);
    let name = lines::words(callee).last()?;
    // The order makes no difference to the first few, and the wrong one is absurd for the rest.
    let is_pointless = [
        "min",
        "max",
        "isinstance",
        "issubclass",
        "getattr",
        "setattr",
        "hasattr",
        "super",
        "cast",
    ];
    if is_pointless.iter().any(|it| it.as_bytes() == name) {
        return None;
    }
    let arguments: Vec<Node> =
        found.node.named_children(&mut found.node.walk()).filter(|it| !it.is_extra()).collect();
    let declared = declared_types(scope, name, arguments.len());
    let pairs = arguments.windows(2).enumerate().filter(|(index, pair)| {
        let is_free =
            |&node: &Node| !scope.entity.is(node, Kind::Pinned) && scope.text(node) != b"self";
        let kinds = [pair[0], pair[1]].map(|node| kind_of(scope, node));
        let agree = match &declared {
            Some(types) => types[*index] == types[index + 1],
            None => kinds[0] == kinds[1] && (kinds[0].is_some() || !scope.manifest.typed),
        };
        pair.iter().all(is_free) && agree
    });
    Some(
        pairs
            .map(|(_, pair)| {
                Edit::swap(scope.code.text, pair[0].byte_range(), pair[1].byte_range())
            })
            .collect(),
    )
}

/// The parameter types of the one function of that name in the file.
fn declared_types<'a>(scope: &Scope<'a>, name: &[u8], count: usize) -> Option<Vec<&'a [u8]>> {
    let mut named =
        scope.code.entities.iter().filter(|it| scope.manifest.typed && it.name.as_bytes() == name);
    let function = named.next().filter(|_| named.next().is_none())?;
    let types: Vec<_> =
        function.all(Kind::Parameter).filter_map(|it| Some(scope.text(it.part("type")?))).collect();
    (types.len() == count).then_some(types)
}

/// What is known of an argument's type: that of the parameter it names, or its kind of literal.
fn kind_of<'a>(scope: &Scope<'a>, node: Node<'a>) -> Option<&'a [u8]> {
    if scope.is_literal(node) {
        return Some(node.kind().as_bytes());
    }
    let is_named =
        |it: &&Found<'_>| it.part("name").is_some_and(|name| scope.text(name) == scope.text(node));
    Some(scope.text(scope.entity.all(Kind::Parameter).find(is_named)?.part("type")?))
}

pub fn swap_arms(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (then, otherwise) = (found.part("then")?, found.part("else")?);
    let is_bare =
        scope.entity.is(otherwise, Kind::Ternary) || scope.text(otherwise).starts_with(b"lambda");
    (!is_bare).then(|| vec![Edit::swap(scope.code.text, then.byte_range(), otherwise.byte_range())])
}

pub fn remove_arm(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let arms = [found.part("then")?, found.part("else")?];
    let edits = arms
        .into_iter()
        .filter(|&arm| !scope.is_literal(arm))
        .map(|arm| keep_only(scope, found.node, arm));
    let is_self_assignment = |edit: &Edit| {
        let before =
            &scope.code.text[lines::start(scope.code.text, edit.span.start)..edit.span.start];
        before.trim_ascii().strip_suffix(b" =") == Some(&edit.text)
    };
    Some(edits.filter(|edit| !is_self_assignment(edit)).collect())
}

pub fn drop_negation(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    Some(vec![Edit::replace(found.span(), scope.text(found.part("operand")?))])
}

pub fn negate(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let start = found.node.start_byte();
    Some(vec![Edit::replace(start..start, &scope.manifest.not)])
}
