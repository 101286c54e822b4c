//! Mutators of a class's bases and methods.

use crate::{Edit, Kind, Node, lines, siblings};

use super::scope::{Edits, Found, Scope};

pub fn remove_base(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let bases: Vec<Node> = found.node.named_children(&mut found.node.walk()).collect();
    let removal = |&base: &Node| {
        let span = match siblings(base) {
            _ if base.is_extra()
                || scope.entity.is(base, Kind::Pinned)
                || scope.text(base) == b"object" =>
            {
                None?
            }
            [_, Some(next)] => base.start_byte()..next.start_byte(),
            [Some(previous), None] => previous.end_byte()..base.end_byte(),
            [None, None] => found.span(),
        };
        Some(Edit::remove(span))
    };
    Some(bases.iter().filter_map(removal).collect())
}

/// A method that its own file still calls would be missed at a glance, unless a base class or
/// the language supplies another.
pub fn remove_method(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let method = scope.code.entities.iter().find(|it| crate::encloses(&found.span(), &it.span))?;
    let name = method.name.rsplit('.').next()?;
    let namesakes =
        scope.code.entities.iter().filter(|it| it.name.rsplit('.').next() == Some(name));
    let is_called =
        || lines::words(scope.code.text).filter(|word| *word == name.as_bytes()).nth(1).is_some();
    if namesakes.count() == 1 && !name.starts_with("__") && is_called() {
        return None;
    }
    // Its imports may lose their last use.
    let is_sole_user = method.all(Kind::Identifier).any(|it| {
        let name = scope.text(it.node);
        let own =
            || method.all(Kind::Identifier).filter(|other| scope.text(other.node) == name).count();
        scope.code.imported.get(name).is_some_and(|&uses| uses <= own())
    });
    Some(vec![scope.removal(found.node)?]).filter(|_| !is_sole_user)
}

pub fn reorder_methods(scope: &Scope<'_>, found: &Found<'_>) -> Edits {
    let next = siblings(found.node)[1].filter(|&next| scope.entity.is(next, Kind::Method))?;
    let is_bare = !scope.has_comment(found.node) && !scope.has_comment(next);
    is_bare.then(|| vec![Edit::swap(scope.code.text, found.span(), next.byte_range())])
}
