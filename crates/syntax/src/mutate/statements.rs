//! Mutators that move or remove statements.

use crate::{Edit, Kind, lines, siblings};

use super::scope::{Edits, Found, Scope};

pub fn remove(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    Some(vec![scope.removal(found.node)?])
}

/// Only a value that replaces another is removed: without its first, a name is a plain error.
pub fn remove_assignment(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let target = found.part("target").map(|target| target.byte_range()).unwrap_or_default();
    let mut names = scope.names(&target, Kind::Variable);
    let is_first =
        scope.entity.is_function && names.any(|name| !scope.is_bound_before(name, target.start));
    remove(scope, found).filter(|_| !is_first)
}

pub fn invert_if_else(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (then, otherwise) = (found.part("then")?, found.part("else")?);
    let text = scope.code.text;
    let margin = |at: usize| {
        let before = &text[lines::start(text, at)..at];
        lines::is_blank(before).then_some(before)
    };
    // A comment that stays behind would describe the wrong branch.
    let has_comment = [Some(found.node), otherwise.parent()]
        .into_iter()
        .flatten()
        .any(|node| node.children(&mut node.walk()).any(|child| child.is_extra()));
    let fits = margin(then.start_byte()) == margin(otherwise.start_byte());
    (fits && !has_comment)
        .then(|| vec![Edit::swap(text, then.byte_range(), otherwise.byte_range())])
}

/// Exchanges a statement with the next, where the two share a name and neither introduces one
/// that the other needs.
pub fn shuffle(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let [before, next] = siblings(found.node);
    let next = next.filter(|&next| scope.entity.is(next, Kind::Statement))?;
    let (first, second) = (found.span(), next.byte_range());
    let has_attribute = before.is_some_and(|it| scope.text(it).starts_with(b"#["));
    if !scope.entity.is_function
        || has_attribute
        || scope.has_comment(found.node)
        || scope.has_comment(next)
    {
        return None;
    }
    let later: Vec<&[u8]> = scope.names(&second, Kind::Identifier).collect();
    let mut introduced = scope
        .names(&first, Kind::Variable)
        .filter(|name| scope.manifest.typed || !scope.is_bound_before(name, first.start));
    let assigned = |span| scope.names(span, Kind::Variable).next().is_some();
    let changes_state = |span| !assigned(span) || !scope.manifest.typed;
    let is_variable = |name: &&[u8]| scope.is_bound_before(name, second.start) && *name != b"self";
    let shares =
        scope.names(&first, Kind::Identifier).filter(is_variable).any(|name| later.contains(&name));
    let is_between_comments = !lines::is_blank(&scope.code.text[first.end..second.start]);
    (shares
        && (changes_state(&first) || changes_state(&second))
        && !is_between_comments
        && !introduced.any(|name| later.contains(&name)))
    .then(|| vec![Edit::swap(scope.code.text, first.clone(), second.clone())])
}

/// Leaves the body of a `try` or `with` in its place.
pub fn unwrap(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let (body, text) = (found.part("body")?, scope.code.text);
    scope.lines(body)?;
    let depth = |at| lines::indentation(text, at).len();
    let inner = scope.text(body);
    // Dedenting would change a string that spans lines.
    let has_long_string = inner.windows(3).any(|quotes| quotes == b"\"\"\"" || quotes == b"'''");
    let width = depth(body.start_byte()).checked_sub(depth(found.node.start_byte()))?;
    let own = scope.lines(found.node)?;
    let top = lines::with_comment(text, own.clone(), &scope.manifest.comment).start;
    let unwrapped = [lines::indentation(text, own.start), &lines::dedent(inner, width)].concat();
    (!has_long_string).then(|| vec![Edit::replace(top..found.node.end_byte(), unwrapped)])
}

/// `which` is 0 for `break` and 1 for `continue`.
pub fn jump(scope: &Scope<'_>, found: &Found<'_>, which: usize) -> Edits {
    let keyword =
        scope.manifest.jumps.as_ref().map_or(["break", "continue"][which], |own| &own[which]);
    Some(vec![Edit::replace(found.span(), keyword)])
}
